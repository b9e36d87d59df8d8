//! Which recent transactions drew an ID.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

const SLOTS: usize = 512;

/// A set of transaction IDs that is exact for the latest 16,384, and errs towards yes.
#[repr(C)]
pub struct GeneratingXids {
    /// Nothing is known of transactions before this, which may have been prepared before a restart.
    since: AtomicU64,
    /// One past the highest member.
    end: AtomicU64,
    /// Each has a round of the array in its high half, and a bit for each of 32 IDs in its low.
    slots: [AtomicU64; SLOTS],
}

impl Default for GeneratingXids {
    fn default() -> Self {
        Self { since: 0.into(), end: 0.into(), slots: std::array::from_fn(|_| 0.into()) }
    }
}

impl GeneratingXids {
    /// Starts the record at the `first` transaction ID, unless it has started. Precedes any other use.
    pub fn start(&self, first: impl FnOnce() -> u64) {
        if self.since.load(SeqCst) == 0 {
            let _ = self.since.compare_exchange(0, first(), SeqCst, SeqCst);
        }
    }

    fn place(&self, xid: u64) -> (&AtomicU64, u64, u64) {
        (&self.slots[(xid / 32) as usize % SLOTS], xid / 32 / SLOTS as u64, 1 << (xid % 32))
    }

    /// Adds a transaction.
    pub fn insert(&self, xid: u64) {
        self.end.fetch_max(xid + 1, SeqCst);
        let (slot, round, bit) = self.place(xid);
        let _ = slot.fetch_update(SeqCst, SeqCst, |old| {
            (old >> 32 <= round).then_some(old.max(round << 32) | bit)
        });
    }

    /// False only if the transaction has not been added.
    pub fn may_contain(&self, xid: u64) -> bool {
        let (slot, round, bit) = self.place(xid);
        let slot = slot.load(SeqCst);
        xid < self.since.load(SeqCst)
            || slot >> 32 > round
            || slot >> 32 == round && slot & bit != 0
    }

    /// No transaction from this one on has been added.
    pub fn end(&self) -> u64 {
        self.end.load(SeqCst).max(self.since.load(SeqCst))
    }
}

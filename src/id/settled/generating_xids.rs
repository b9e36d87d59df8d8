//! Remembers which recent transactions generated an ID.
//!
//! `snowflake_settled()` asks this about each transaction that its snapshot cannot see. A wrong yes
//! only lowers the result, but a wrong no could make a feed skip rows. So the set is exact for the
//! latest 16,384 xids, and says yes for any xid that it has forgotten or never knew.
//!
//! The set is a ring of bits in shared memory.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

const WORDS: usize = 512;
const XIDS_PER_WORD: u64 = 32;

/// A set of 64-bit xids.
#[repr(C)]
pub struct GeneratingXids {
    /// Nothing is known about earlier xids, which may have been prepared before a restart.
    first_known: AtomicU64,
    /// One more than the highest member.
    end: AtomicU64,
    /// The low half of a word has a bit for each of 32 xids. The high half says which lap around the
    /// ring those xids belong to.
    words: [AtomicU64; WORDS],
}

impl Default for GeneratingXids {
    fn default() -> Self {
        Self { first_known: 0.into(), end: 0.into(), words: std::array::from_fn(|_| 0.into()) }
    }
}

impl GeneratingXids {
    /// Sets the first xid that the set knows about, unless that is done. Call this before any other
    /// method.
    pub fn start(&self, first_known: impl FnOnce() -> u64) {
        if self.first_known.load(SeqCst) == 0 {
            let _ = self.first_known.compare_exchange(0, first_known(), SeqCst, SeqCst);
        }
    }

    /// The word, lap and bit of an xid.
    fn locate(&self, xid: u64) -> (&AtomicU64, u64, u64) {
        let position = xid / XIDS_PER_WORD;
        (
            &self.words[position as usize % WORDS],
            position / WORDS as u64,
            1 << (xid % XIDS_PER_WORD),
        )
    }

    /// Adds a transaction.
    pub fn insert(&self, xid: u64) {
        self.end.fetch_max(xid + 1, SeqCst);
        let (word, lap, bit) = self.locate(xid);
        let _ = word.fetch_update(SeqCst, SeqCst, |old| match (old >> 32).cmp(&lap) {
            std::cmp::Ordering::Less => Some(lap << 32 | bit),
            std::cmp::Ordering::Equal => Some(old | bit),
            // The word has moved on, so this xid already counts as a member.
            std::cmp::Ordering::Greater => None,
        });
    }

    /// False only if the transaction has certainly not been added.
    pub fn may_contain(&self, xid: u64) -> bool {
        let (word, lap, bit) = self.locate(xid);
        let word = word.load(SeqCst);
        let is_unknown = xid < self.first_known.load(SeqCst) || word >> 32 > lap;
        is_unknown || (word >> 32 == lap && word & bit != 0)
    }

    /// No transaction from this xid on has been added.
    pub fn end(&self) -> u64 {
        self.end.load(SeqCst).max(self.first_known.load(SeqCst))
    }
}

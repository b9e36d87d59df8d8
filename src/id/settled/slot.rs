//! A place in shared memory where a transaction publishes which ID lock it has taken.
//!
//! A slot is only a pointer into PostgreSQL's lock table, and the lock itself says whether the
//! transaction is still running. So a writer never has to clear its slot, however it ends. A reader
//! that finds the lock gone clears the slot, which spares later readers the lookup.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
#[cfg(not(feature = "loom"))]
use std::sync::atomic::{AtomicI64, AtomicU64};

#[cfg(feature = "loom")]
use loom::sync::atomic::{AtomicI64, AtomicU64};

/// The advisory lock that a transaction takes before it generates its first ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IdLock {
    /// The OID of the transaction's database, which is never 0.
    pub database: u32,
    /// The server's last ID at that moment. All of the transaction's IDs are higher.
    pub last_id: i64,
}

/// The slot of one process or prepared transaction. It has one writer at a time, and many readers.
#[derive(Default)]
#[repr(C)]
pub struct Slot {
    /// The low half is the lock's database, or 0 in an empty slot. The high half counts writes, so
    /// that a reader cannot clear a newer lock than the one that it looked up.
    header: AtomicU64,
    last_id: AtomicI64,
}

impl Slot {
    /// Publishes `lock`, which the caller already holds.
    #[inline]
    pub fn publish(&self, lock: IdLock) {
        let writes = (self.header.load(Relaxed) >> 32) + 1;
        self.last_id.store(lock.last_id, Release);
        self.header.swap(writes << 32 | u64::from(lock.database), Release);
    }

    /// The published lock, if `is_held` finds it in the lock table.
    ///
    /// During a write, this may pair the old database with the new ID. That does no harm: the old
    /// lock has been released or moved, and the new transaction has generated no ID yet.
    pub fn read(&self, is_held: impl FnOnce(IdLock) -> bool) -> Option<IdLock> {
        let header = self.header.load(Acquire);
        let lock = IdLock { database: header as u32, last_id: self.last_id.load(Acquire) };
        if lock.database == 0 {
            return None;
        }
        if is_held(lock) {
            return Some(lock);
        }
        let _ = self.header.compare_exchange(header, header >> 32 << 32, Release, Relaxed);
        None
    }
}

//! The calling statement's snapshot, and transaction IDs widened to 64 bits.

use pgrx::pg_sys::{self, TransactionId};

use crate::id::error::{Kind, Result};

/// `ProcArrayLock`'s place among the built-in locks, the same in PostgreSQL 14 to 18.
const PROC_ARRAY_LOCK: usize = 4;

/// What a statement cannot see.
pub struct Snapshot {
    /// Transactions from this one on.
    pub xmax: u64,
    /// Earlier ones that were running. Valid during the call that asked.
    running: &'static [TransactionId],
    /// When the statement, or the cursor that it fetches from, began.
    began: i64,
}

impl Snapshot {
    pub fn active() -> Result<Self> {
        // SAFETY: an active snapshot and portal outlive the call, and the counts are of their arrays.
        unsafe {
            if pg_sys::ParallelWorkerNumber >= 0 || !pg_sys::ActiveSnapshotSet() {
                return Err(Kind::NotReady
                    .error(
                        "cannot call snowflake_settled() in a parallel worker or outside a query",
                    )
                    .hint("Mark the function that calls it PARALLEL RESTRICTED."));
            }
            let snapshot = &*pg_sys::GetActiveSnapshot();
            // A snapshot from before a promotion keeps them elsewhere.
            let (first, count) = match snapshot.takenDuringRecovery {
                true => (snapshot.subxip, snapshot.subxcnt as usize),
                false => (snapshot.xip, snapshot.xcnt as usize),
            };
            let running = if count == 0 { &[] } else { std::slice::from_raw_parts(first, count) };
            let began = pg_sys::ActivePortal.as_ref().map_or(0, |portal| portal.creation_time);
            // The latest is at most half a wrap away, or the snapshot would be of no use.
            let latest = counters().latestCompletedXid.value;
            Ok(Self { xmax: widen(snapshot.xmax, latest), running, began })
        }
    }

    pub fn running(&self) -> impl Iterator<Item = u64> {
        self.running.iter().map(|&xid| widen(xid, self.xmax))
    }

    /// The same throughout a statement. Under one `xmax`, running transactions only become fewer.
    pub fn identity(&self) -> (u64, usize, i64) {
        (self.xmax, self.running.len(), self.began)
    }

    /// No snapshot of this session has an `xmax` below this.
    pub fn oldest_in_use(&self) -> u64 {
        // SAFETY: every backend has its slot, and only it writes this field.
        widen(unsafe { (*pg_sys::MyProc).xmin }, self.xmax)
    }
}

fn widen(xid: TransactionId, near: u64) -> u64 {
    near.wrapping_add_signed((xid.into_inner().wrapping_sub(near as u32) as i32).into())
}

#[cfg(any(feature = "pg14", feature = "pg15", feature = "pg16"))]
use pg_sys::{ShmemVariableCache as COUNTERS, VariableCacheData as Counters};
#[cfg(not(any(feature = "pg14", feature = "pg15", feature = "pg16")))]
use pg_sys::{TransamVariables as COUNTERS, TransamVariablesData as Counters};

/// A copy that may be out of date, unless the caller holds a lock.
fn counters() -> Counters {
    // SAFETY: this is in shared memory from the server's start, and its fields are aligned words.
    unsafe { COUNTERS.read_volatile() }
}

/// The `xmax` that a snapshot would get now.
pub fn latest_xmax() -> u64 {
    // SAFETY: this is the lock that snapshots are taken under.
    unsafe {
        let lock = &raw mut (*pg_sys::MainLWLockArray.add(PROC_ARRAY_LOCK)).lock;
        pg_sys::LWLockAcquire(lock, pg_sys::LWLockMode::LW_SHARED);
        let latest = counters().latestCompletedXid.value;
        pg_sys::LWLockRelease(lock);
        latest + 1
    }
}

/// The oldest ID that a session's running transaction has, or else the next to be given out.
///
/// Transactions from before the server's start or promotion are all older.
pub fn oldest_in_a_session() -> u64 {
    // SAFETY: the array has that many slots, and leaves out prepared transactions. An ID is one
    // aligned word, so it can be read without a lock.
    unsafe {
        let (next, all) = (pg_sys::ReadNextFullTransactionId().value, pg_sys::ProcGlobal);
        let xid = |n| (&raw const (*(*all).allProcs.add(n)).xid).read_volatile();
        let running = (0..(*all).allProcCount as usize).map(xid).filter(|it| it.into_inner() != 0);
        running.map(|it| widen(it, next)).fold(next, u64::min)
    }
}

/// This transaction's ID, if it has written anything.
pub fn own_xid() -> Option<u64> {
    // SAFETY: it reads a variable of this process.
    Some(unsafe { pg_sys::GetTopFullTransactionIdIfAny().value }).filter(|&xid| xid != 0)
}

/// Whether a transaction that the active snapshot cannot see has committed.
pub fn committed(xid: u64) -> bool {
    // SAFETY: the snapshot keeps the status of such a transaction from being truncated away.
    unsafe { pg_sys::TransactionIdDidCommit(TransactionId::from_inner(xid as u32)) }
}

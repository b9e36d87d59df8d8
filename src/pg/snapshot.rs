//! The calling statement's snapshot, with xids widened to 64 bits so that they never wrap.

use pgrx::pg_sys::{self, LWLockMode, TransactionId};

use super::lwlock::BuiltinLock;
use super::{proc_array, process};

/// A copy of a snapshot: which transactions a statement cannot see.
pub struct Snapshot {
    /// The statement sees no transaction from this xid on.
    pub xmax: u64,
    /// Nor does it see these earlier transactions, which were running.
    running: Vec<TransactionId>,
    /// When the statement, or the cursor that it fetches from, began.
    pub statement_start: i64,
}

/// Tells the statements of one transaction apart, and sorts them by the age of their snapshots.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct StatementKey {
    xmax: u64,
    /// While `xmax` stays the same, running transactions only become fewer. So the two numbers
    /// identify the contents of a snapshot.
    running_count: usize,
    statement_start: i64,
}

impl Snapshot {
    /// The active snapshot, or `None` in a parallel worker or outside a query.
    pub fn active() -> Option<Self> {
        // SAFETY: the active snapshot and portal outlive this call, and each count is the length
        // of its array.
        unsafe {
            if process::is_parallel_worker() || !pg_sys::ActiveSnapshotSet() {
                return None;
            }
            let snapshot = &*pg_sys::GetActiveSnapshot();
            // A snapshot from before a promotion keeps all running xids in `subxip`.
            let (array, count) = match snapshot.takenDuringRecovery {
                true => (snapshot.subxip, snapshot.subxcnt as usize),
                false => (snapshot.xip, snapshot.xcnt as usize),
            };
            Some(Self {
                xmax: widen(snapshot.xmax, latest_completed_xid()),
                running: (0..count).map(|n| *array.add(n)).collect(),
                statement_start: pg_sys::ActivePortal.as_ref().map_or(0, |it| it.creation_time),
            })
        }
    }

    /// The transactions before `xmax` that were running when the snapshot was taken.
    pub fn running_xids(&self) -> impl Iterator<Item = u64> {
        self.running.iter().map(|&xid| widen(xid, self.xmax))
    }

    /// Whether `xid`, which this snapshot cannot see, has committed by now.
    pub fn has_committed_since(&self, xid: u64) -> bool {
        // SAFETY: the snapshot keeps the status of such a transaction from being truncated away.
        unsafe { pg_sys::TransactionIdDidCommit(TransactionId::from_inner(xid as u32)) }
    }

    /// A key that stays the same throughout the statement.
    pub fn statement_key(&self) -> StatementKey {
        let (running_count, statement_start) = (self.running.len(), self.statement_start);
        StatementKey { xmax: self.xmax, running_count, statement_start }
    }

    /// No statement that is still running in this session has a lower key than this.
    pub fn oldest_statement_key(&self) -> StatementKey {
        // SAFETY: every backend has its `PGPROC`, and no other process writes this field.
        let xmin = widen(unsafe { (*pg_sys::MyProc).xmin }, self.xmax);
        StatementKey { xmax: xmin, running_count: 0, statement_start: i64::MIN }
    }
}

/// The 64-bit form of `xid`, given a 64-bit xid that is less than half a wraparound away.
fn widen(xid: TransactionId, near: u64) -> u64 {
    near.wrapping_add_signed((xid.into_inner().wrapping_sub(near as u32) as i32).into())
}

/// The result may be out of date, unless the caller holds `ProcArrayLock`.
fn latest_completed_xid() -> u64 {
    #[cfg(any(feature = "pg14", feature = "pg15", feature = "pg16"))]
    use pg_sys::ShmemVariableCache as TransamVariables;
    #[cfg(not(any(feature = "pg14", feature = "pg15", feature = "pg16")))]
    use pg_sys::TransamVariables;

    // SAFETY: this is in shared memory from the server's start, and the field is an aligned word.
    unsafe { (&raw const (*TransamVariables).latestCompletedXid.value).read_volatile() }
}

/// When the client's latest command arrived.
pub fn latest_statement_start() -> i64 {
    // SAFETY: the function reads a variable of this process.
    unsafe { pg_sys::GetCurrentStatementStartTimestamp() }
}

/// The `xmax` that a snapshot would get now.
pub fn latest_xmax() -> u64 {
    BuiltinLock::ProcArray.with(LWLockMode::LW_SHARED, latest_completed_xid) + 1
}

/// The oldest xid that a session is running, or else the next xid to be assigned.
///
/// Transactions from before the server's start or promotion are all older than this.
pub fn oldest_xid_in_a_session() -> u64 {
    // SAFETY: the function takes the lock that it needs.
    let next = unsafe { pg_sys::ReadNextFullTransactionId().value };
    proc_array::running_xids().map(|xid| widen(xid, next)).fold(next, u64::min)
}

//! Tells whether the running statement sees the same rows as an earlier one did.

use pgrx::pg_sys::{self, TransactionId};

// pgrx guards each call against errors, which would take longer than these do. Each of them only
// reads a variable of this process.
unsafe extern "C" {
    fn ActiveSnapshotSet() -> bool;
    fn GetActiveSnapshot() -> pg_sys::Snapshot;
    fn GetCurrentSubTransactionId() -> pg_sys::SubTransactionId;
}

/// All that decides which rows a statement sees. While it stays the same, so does any table that the
/// transaction has locked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Visibility {
    /// These two show the commits of others. While `xmax` stays the same, the running transactions
    /// before it only become fewer.
    xmax: TransactionId,
    running_counts: (u32, i32),
    /// This shows our own writes.
    command: pg_sys::CommandId,
    /// These two show our own rollbacks, since a subtransaction that has ended is never current again.
    transaction: pg_sys::LocalTransactionId,
    subtransaction: pg_sys::SubTransactionId,
}

impl Visibility {
    /// That of the active snapshot, or `None` if there is no such snapshot.
    #[inline]
    pub fn current() -> Option<Self> {
        // SAFETY: an active snapshot outlives this call, and every backend has its `PGPROC`.
        unsafe {
            let snapshot = ActiveSnapshotSet().then(|| &*GetActiveSnapshot())?;
            Some(Self {
                xmax: snapshot.xmax,
                // On a standby, all running transactions are in the second count.
                running_counts: (snapshot.xcnt, snapshot.subxcnt),
                command: snapshot.curcid,
                #[cfg(any(feature = "pg14", feature = "pg15", feature = "pg16"))]
                transaction: (*pg_sys::MyProc).lxid,
                #[cfg(not(any(feature = "pg14", feature = "pg15", feature = "pg16")))]
                transaction: (*pg_sys::MyProc).vxid.lxid,
                subtransaction: GetCurrentSubTransactionId(),
            })
        }
    }
}

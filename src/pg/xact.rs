//! The current transaction and session: their database, what they may write, and how they end.

use std::ffi::c_void;
use std::time::Duration;

use once_cell::sync::OnceCell;
use pgrx::pg_guard;
use pgrx::pg_sys::{self, Oid, XactEvent};

/// The database that this backend is connected to.
#[inline]
pub fn database() -> Oid {
    // SAFETY: a plain global, read on the main thread.
    unsafe { pg_sys::MyDatabaseId }
}

/// Whether the transaction is read-only. On a standby it always is.
#[inline(always)]
pub fn is_read_only() -> bool {
    // SAFETY: a plain global, read on the main thread.
    unsafe { pg_sys::XactReadOnly }
}

/// Whether the server is in recovery.
pub fn is_standby() -> bool {
    // SAFETY: callable in any process that has shared memory.
    unsafe { pg_sys::RecoveryInProgress() }
}

/// Whether a parallel query or index build is running, in its leader or in a worker.
pub fn is_in_parallel_mode() -> bool {
    // SAFETY: the function reads a variable of this process.
    unsafe { pg_sys::IsInParallelMode() }
}

/// How long ago the transaction began, by the wall clock.
pub fn age() -> Duration {
    // SAFETY: a reading of the clock, and a variable of this process.
    let us =
        unsafe { pg_sys::GetCurrentTimestamp() - pg_sys::GetCurrentTransactionStartTimestamp() };
    Duration::from_micros(us.max(0) as u64)
}

/// The 64-bit xid of the top-level transaction, which has one only once it has written something.
pub fn own_xid() -> Option<u64> {
    // SAFETY: the function reads a variable of this process.
    Some(unsafe { pg_sys::GetTopFullTransactionIdIfAny().value }).filter(|&xid| xid != 0)
}

/// Flushes the WAL that this transaction has written so far.
pub fn flush_wal() {
    // SAFETY: flushing up to our own last record is valid anywhere in a transaction.
    unsafe { pg_sys::XLogFlush(pg_sys::XactLastRecEnd) }
}

/// How a transaction has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TransactionEnd {
    /// Other backends can already see the commit.
    Committed,
    /// It is prepared, and no other backend can finish it yet.
    Prepared,
    /// It was rolled back.
    Aborted,
}

/// Calls `callback` at the end of each transaction, before the transaction's locks are released.
///
/// By then it is too late to fail, so `callback` must not raise an error.
pub fn register_end_callback(callback: fn(TransactionEnd)) {
    static CALLBACK: OnceCell<fn(TransactionEnd)> = OnceCell::new();

    #[pg_guard]
    extern "C-unwind" fn on_event(event: XactEvent::Type, _argument: *mut c_void) {
        let end = match event {
            XactEvent::XACT_EVENT_COMMIT => TransactionEnd::Committed,
            XactEvent::XACT_EVENT_PREPARE => TransactionEnd::Prepared,
            XactEvent::XACT_EVENT_ABORT => TransactionEnd::Aborted,
            _ => return,
        };
        CALLBACK.get().expect("set before the callback is registered")(end);
    }

    CALLBACK.get_or_init(|| callback);
    // SAFETY: the callback raises no error, and libraries are never unloaded.
    unsafe { pg_sys::RegisterXactCallback(Some(on_event), std::ptr::null_mut()) }
}

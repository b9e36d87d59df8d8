//! PostgreSQL's array of `PGPROC`s, which has an entry for each process and then an entry for each
//! prepared transaction. The position of an entry is its *proc number*.

use std::ffi::CStr;

use pgrx::pg_sys::{self, TransactionId};

/// The number of entries that belong to processes.
pub fn process_count() -> usize {
    // SAFETY: the postmaster fills this structure before it runs any extension's startup hook.
    unsafe { (*pg_sys::ProcGlobal).allProcCount as usize }
}

/// The setting `max_prepared_transactions`.
pub fn max_prepared_transactions() -> usize {
    unsafe extern "C" {
        static max_prepared_xacts: std::ffi::c_int;
    }
    // SAFETY: a plain global, which cannot change once libraries can be loaded.
    unsafe { max_prepared_xacts as usize }
}

/// [`process_count`] less a few dozen server processes. Unlike that count, this is known while
/// libraries are preloaded.
pub fn max_connections_and_workers() -> usize {
    // SAFETY: plain globals, which cannot change while the server runs.
    unsafe { (pg_sys::MaxConnections + pg_sys::max_worker_processes) as usize }
}

/// This process's proc number.
#[inline]
pub fn my_number() -> usize {
    // SAFETY: `MyProc` points into the array in every process that can run a transaction.
    unsafe { number_of(pg_sys::MyProc) }
}

/// The proc number of the prepared transaction `xid`. It is an error if there is none.
pub fn prepared_transaction_number(xid: u64) -> usize {
    unsafe extern "C-unwind" {
        fn TwoPhaseGetDummyProc(xid: TransactionId, lock_held: bool) -> *mut pg_sys::PGPROC;
    }
    let xid = TransactionId::from_inner(xid as u32);
    // SAFETY: the lookup returns an entry of the array, and the boundary catches its error.
    unsafe { number_of(pg_sys::ffi::pg_guard_ffi_boundary(|| TwoPhaseGetDummyProc(xid, false))) }
}

/// # Safety
///
/// `entry` must point into the array.
#[inline]
unsafe fn number_of(entry: *const pg_sys::PGPROC) -> usize {
    // SAFETY: the caller vouches for the pointer.
    unsafe { entry.offset_from_unsigned((*pg_sys::ProcGlobal).allProcs) }
}

/// The xids that processes are running now. Prepared transactions are left out.
pub fn running_xids() -> impl Iterator<Item = TransactionId> {
    // SAFETY: the array has that many entries. An xid is one aligned word, so it can be read
    // without a lock.
    let xid =
        |n| unsafe { (&raw const (*(*pg_sys::ProcGlobal).allProcs.add(n)).xid).read_volatile() };
    (0..process_count()).map(xid).filter(|xid| xid.into_inner() != 0)
}

/// Whether one of this server's processes has this `application_name` right now.
pub fn has_session_named(name: &str) -> bool {
    #[cfg(any(feature = "pg14", feature = "pg15"))]
    use pg_sys::pgstat_fetch_stat_local_beentry as session_at;
    #[cfg(not(any(feature = "pg14", feature = "pg15")))]
    use pg_sys::pgstat_get_local_beentry_by_index as session_at;

    // SAFETY: the sessions are this process's own copy of `pg_stat_activity`. They are numbered
    // from 1, each has a name, and they last until the copy is cleared.
    unsafe {
        pg_sys::pgstat_clear_backend_activity_snapshot();
        (1..=pg_sys::pgstat_fetch_stat_numbackends())
            .map(|number| CStr::from_ptr((*session_at(number)).backendStatus.st_appname))
            .any(|found| found.to_bytes() == name.as_bytes())
    }
}

/// Wakes the process with this ID from a wait on its latch, if that process exists.
pub fn set_latch(pid: i32) {
    // SAFETY: the lookup gives null or an entry in shared memory, and any latch may be set.
    unsafe {
        let entry = pg_sys::BackendPidGetProc(pid);
        if !entry.is_null() {
            pg_sys::SetLatch(&raw mut (*entry).procLatch);
        }
    }
}

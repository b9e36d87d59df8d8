//! This process: sleeping, its wait event, interrupts, threads, and whether it is preloading libraries.

use std::thread::JoinHandle;
use std::time::Duration;

use pgrx::pg_sys;

/// Whether the postmaster is loading the libraries of `shared_preload_libraries` right now.
pub fn is_preloading() -> bool {
    // SAFETY: a plain global, read on the main thread.
    unsafe { pg_sys::process_shared_preload_libraries_in_progress }
}

/// Whether this process is a worker of a parallel query or index build.
pub fn is_parallel_worker() -> bool {
    // SAFETY: a plain global, read on the main thread.
    unsafe { pg_sys::ParallelWorkerNumber >= 0 }
}

/// Sleeps for `time`, or until this process's latch is set, as it is by a cancel request.
pub fn sleep(time: Duration) {
    if time < Duration::from_millis(2) {
        // A latch counts whole milliseconds, which is too coarse here.
        return with_wait_event(|| std::thread::sleep(time));
    }
    let events = pg_sys::WL_LATCH_SET | pg_sys::WL_TIMEOUT | pg_sys::WL_EXIT_ON_PM_DEATH;
    let ms = time.as_millis() as libc::c_long;
    // SAFETY: every backend and background worker owns `MyLatch`.
    unsafe {
        pg_sys::WaitLatch(pg_sys::MyLatch, events as i32, ms, pg_sys::PG_WAIT_EXTENSION);
        pg_sys::ResetLatch(pg_sys::MyLatch);
    }
}

/// Shows the wait event `Extension` in `pg_stat_activity` while `f` runs.
pub fn with_wait_event<T>(f: impl FnOnce() -> T) -> T {
    // SAFETY: this points to the process's own wait event, which only the main thread writes.
    unsafe {
        pg_sys::my_wait_event_info.write_volatile(pg_sys::PG_WAIT_EXTENSION);
        let result = f();
        pg_sys::my_wait_event_info.write_volatile(0);
        result
    }
}

/// Runs `f` with interrupts held off, so that a cancel cannot stop it halfway.
pub fn without_interrupts(f: impl FnOnce()) {
    // SAFETY: a counter of the main thread, which an error resets.
    unsafe {
        pg_sys::InterruptHoldoffCount += 1;
        f();
        pg_sys::InterruptHoldoffCount -= 1;
    }
}

/// Starts a thread that takes no signals, since their handlers belong on the main thread.
///
/// `f` must not call PostgreSQL, or anything in `pg` except the methods in [`super::libpq`].
pub fn spawn_thread<T: Send + 'static>(
    f: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<JoinHandle<T>> {
    // SAFETY: both signal sets are initialised before they are read. A thread inherits the mask.
    unsafe {
        let (mut all, mut before) = (std::mem::zeroed(), std::mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        let thread = std::thread::Builder::new().spawn(f);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, std::ptr::null_mut());
        thread
    }
}

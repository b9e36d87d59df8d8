//! Runs a closure as a background worker.
//!
//! The library can register one worker. The postmaster keeps the closure, and each worker process
//! inherits it through `fork`.

use std::ffi::{CStr, c_int};
use std::time::Duration;

use parking_lot::Mutex;
use pgrx::bgworkers::{BackgroundWorker, BackgroundWorkerBuilder, SignalWakeFlags};
use pgrx::{pg_guard, pg_sys};

use super::libpq;

type Main = Box<dyn FnOnce() + Send>;

/// libpq's default connect timeout, and the closure. A worker takes them from its own copy.
static MAIN: Mutex<Option<(Duration, Main)>> = Mutex::new(None);

/// Has the postmaster run `main` once recovery has ended, and again whenever the worker exits.
///
/// In the worker, libpq ignores the server's environment, and its timeout defaults to `connect_timeout`.
pub fn register(name: &str, connect_timeout: Duration, main: impl FnOnce() + Send + 'static) {
    *MAIN.lock() = Some((connect_timeout, Box::new(main)));
    BackgroundWorkerBuilder::new(name)
        .set_library("snowflake_id")
        .set_function("snowflake_id_worker_main")
        .enable_spi_access()
        .set_restart_time(Some(Duration::from_secs(1)))
        .load();
}

#[pg_guard]
#[unsafe(no_mangle)]
extern "C-unwind" fn snowflake_id_worker_main(_argument: pg_sys::Datum) {
    /// The C library's exit handlers would tear down OpenSSL under a thread that still uses it.
    extern "C-unwind" fn skip_exit_handlers(code: c_int, _: pg_sys::Datum) {
        // SAFETY: PostgreSQL has left shared memory cleanly by the time it calls this.
        unsafe { libc::_exit(code) }
    }

    // SAFETY: the callback has the signature that PostgreSQL expects.
    unsafe { pg_sys::on_proc_exit(Some(skip_exit_handlers), pg_sys::Datum::null()) };
    BackgroundWorker::attach_signal_handlers(SignalWakeFlags::SIGHUP | SignalWakeFlags::SIGTERM);
    // Connecting to no database is enough to be listed in pg_stat_activity.
    BackgroundWorker::connect_worker_to_spi(None, None);
    let main = MAIN.lock().take();
    if let Some((connect_timeout, main)) = main {
        // SAFETY: only `main` starts threads.
        unsafe { libpq::reset_environment(connect_timeout) };
        main();
    }
    // SAFETY: nothing is left to drop. After status 0 the worker would not be restarted.
    unsafe { pg_sys::proc_exit(1) }
}

/// Whether the worker has been told to stop.
pub fn is_stopping() -> bool {
    // SAFETY: a `sig_atomic_t` that a signal handler sets, hence the volatile read.
    unsafe { (&raw const pg_sys::ShutdownRequestPending).read_volatile() != 0 }
}

/// This server's `host:port`.
pub fn host_and_port() -> String {
    let mut name = [0u8; 256];
    // SAFETY: the length leaves the last byte a terminator. The port is a plain global.
    let port = unsafe {
        libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1);
        pg_sys::PostPortNumber
    };
    format!("{}:{port}", CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy())
}

//! Named blocks of shared memory, with or without preloading.
//!
//! PostgreSQL allocates all shared memory at start, and leaves some room to spare. A preloaded
//! library adds its needs to the total. Any other library takes its blocks from the spare room, as
//! the lock table also does when it grows. A block is never freed.

use std::ffi::CStr;
use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;

use once_cell::sync::OnceCell;
use pgrx::pg_sys::{self, LWLockMode};
use pgrx::{PgSqlErrorCode, PgTryBuilder, pg_guard};

use super::hook::PreviousHook;
use super::lwlock::BuiltinLock;

/// The alignment of every block.
pub const ALIGNMENT: usize = 128;

/// Finds the block called `name`, or allocates `bytes` for it and calls `initialize`.
///
/// Returns `None` if there is no room. No other process sees a block before it is initialized, and
/// the block stays mapped for the life of a backend.
pub fn find_or_create<T>(
    name: &CStr,
    bytes: usize,
    initialize: impl FnOnce(NonNull<T>),
) -> Option<NonNull<T>> {
    BuiltinLock::AddinShmemInit.with(LWLockMode::LW_EXCLUSIVE, || {
        let mut found = false;
        // SAFETY: this is PostgreSQL's protocol for add-in memory. `ShmemInitStruct` releases its
        // own lock before it reports a lack of room, so that error can be caught without an abort.
        // Raising an error zeroes the count of interrupt holds, which the lock that we still hold
        // is part of, so the count is put back.
        let block = unsafe {
            let interrupt_holds = pg_sys::InterruptHoldoffCount;
            let allocate = || pg_sys::ShmemInitStruct(name.as_ptr(), bytes, &mut found);
            let block = PgTryBuilder::new(AssertUnwindSafe(allocate))
                .catch_when(PgSqlErrorCode::ERRCODE_OUT_OF_MEMORY, |_| std::ptr::null_mut())
                .execute();
            pg_sys::InterruptHoldoffCount = interrupt_holds;
            NonNull::new(block.cast())?
        };
        if !found {
            initialize(block);
        }
        Some(block)
    })
}

type Hook = unsafe extern "C-unwind" fn();

/// Has the postmaster add `bytes()` to its shared memory, and call `create` each time that it
/// creates that memory. Only for a library that is being preloaded.
pub fn create_at_start(bytes: fn() -> usize, create: fn()) {
    static PREVIOUS: PreviousHook<Hook> = PreviousHook::new();
    static CREATE: OnceCell<fn()> = OnceCell::new();

    #[pg_guard]
    extern "C-unwind" fn startup_hook() {
        call_previous(&PREVIOUS);
        CREATE.get().expect("set before the hook is installed")();
    }

    request_room(bytes);
    CREATE.get_or_init(|| create);
    // SAFETY: this is a hook variable, and our hook calls the previous one.
    unsafe { PREVIOUS.install(&raw mut pg_sys::shmem_startup_hook, startup_hook) }
}

#[cfg(feature = "pg14")]
fn request_room(bytes: fn() -> usize) {
    // SAFETY: PostgreSQL 14 takes requests while libraries are preloaded.
    unsafe { pg_sys::RequestAddinShmemSpace(bytes()) }
}

#[cfg(not(feature = "pg14"))]
fn request_room(bytes: fn() -> usize) {
    static PREVIOUS: PreviousHook<Hook> = PreviousHook::new();
    static BYTES: OnceCell<fn() -> usize> = OnceCell::new();

    #[pg_guard]
    extern "C-unwind" fn request_hook() {
        call_previous(&PREVIOUS);
        let bytes = BYTES.get().expect("set before the hook is installed")();
        // SAFETY: this hook is where PostgreSQL takes requests.
        unsafe { pg_sys::RequestAddinShmemSpace(bytes) }
    }

    BYTES.get_or_init(|| bytes);
    // SAFETY: this is a hook variable, and our hook calls the previous one.
    unsafe { PREVIOUS.install(&raw mut pg_sys::shmem_request_hook, request_hook) }
}

fn call_previous(previous: &PreviousHook<Hook>) {
    if let Some(hook) = previous.get() {
        // SAFETY: PostgreSQL would have called the hook here, and the boundary catches its errors.
        unsafe { pg_sys::ffi::pg_guard_ffi_boundary(|| hook()) }
    }
}

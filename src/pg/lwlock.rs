//! Lightweight locks: PostgreSQL's built-in ones, and our own in shared memory.
//!
//! If the code under a lock raises an error or panics, the abort of the transaction releases the
//! lock. Interrupts are held off while a lock is held, so that code must be short.

use std::cell::UnsafeCell;
use std::ffi::CStr;

use pgrx::pg_sys::{self, LWLockMode};

/// A built-in lock. Its value is its place in `MainLWLockArray`, the same in PostgreSQL 14 to 18.
#[derive(Clone, Copy)]
pub enum BuiltinLock {
    /// `ProcArrayLock`, under which snapshots are taken.
    ProcArray = 4,
    /// `AddinShmemInitLock`, under which extensions create their shared memory.
    AddinShmemInit = 21,
}

impl BuiltinLock {
    /// Runs `f` while holding this lock in `mode`.
    pub fn with<T>(self, mode: LWLockMode::Type, f: impl FnOnce() -> T) -> T {
        // SAFETY: the array is in shared memory from the server's start, and has this entry.
        unsafe { with_lock(&raw mut (*pg_sys::MainLWLockArray.add(self as usize)).lock, mode, f) }
    }
}

/// A lock in a block of shared memory that an extension has created.
#[derive(Default)]
#[repr(transparent)]
pub struct LwLock(UnsafeCell<pg_sys::LWLock>);

impl LwLock {
    /// Prepares the lock for use. The creator of the block calls this, once.
    pub fn initialize(&mut self) {
        // SAFETY: the reference is exclusive, so no process uses the lock yet.
        unsafe { pg_sys::LWLockInitialize(self.0.get(), pg_sys::LWLockNewTrancheId()) }
    }

    /// Gives the lock the name that this process shows in `pg_stat_activity.wait_event`.
    pub fn register_name(&self, name: &'static CStr) {
        // SAFETY: the tranche never changes after `initialize`, and the name is static.
        unsafe { pg_sys::LWLockRegisterTranche((*self.0.get()).tranche.into(), name.as_ptr()) }
    }

    /// Runs `f` while holding the lock exclusively.
    pub fn with_exclusive<T>(&self, f: impl FnOnce() -> T) -> T {
        // SAFETY: the lock is in shared memory, where its creator has initialized it.
        unsafe { with_lock(self.0.get(), LWLockMode::LW_EXCLUSIVE, f) }
    }
}

/// # Safety
///
/// `lock` must point to an initialized lock.
unsafe fn with_lock<T>(
    lock: *mut pg_sys::LWLock,
    mode: LWLockMode::Type,
    f: impl FnOnce() -> T,
) -> T {
    // SAFETY: the caller vouches for the lock.
    unsafe {
        pg_sys::LWLockAcquire(lock, mode);
        let result = f();
        pg_sys::LWLockRelease(lock);
        result
    }
}

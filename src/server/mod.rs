//! What ties the generator to one PostgreSQL server. All of the crate's `unsafe` is here.
//!
//! A PostgreSQL process has one thread that runs its code, and everything here must stay on that
//! thread. Many safety comments rely on this.

pub mod backend;
pub mod call;
mod database;
mod file;
pub mod planner;
pub mod report;
pub mod settings;
mod shared;
pub mod timestamp;
pub mod worker;

use std::cell::Cell;
use std::ffi::CStr;
use std::ops::Deref;

use pgrx::pg_sys;

/// The schema of the objects that users do not name.
const INTERNAL_SCHEMA: &CStr = c"snowflake_id_internal";

/// Runs once in each process that loads the library, or once in the postmaster if it is preloaded.
pub fn init() {
    // SAFETY: a plain global, read on the main thread.
    let preloading = unsafe { pg_sys::process_shared_preload_libraries_in_progress };
    settings::define(preloading);
    database::watch();
    if preloading {
        shared::reserve();
    }
}

/// A variable of one process. A `thread_local!` would cost a call per access in a shared library.
struct Local<T>(Cell<T>);

// SAFETY: only the process's main thread uses these; the registry's threads never enter `server`.
unsafe impl<T> Sync for Local<T> {}

impl<T> Local<T> {
    const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }
}

impl<T> Deref for Local<T> {
    type Target = Cell<T>;

    fn deref(&self) -> &Cell<T> {
        &self.0
    }
}

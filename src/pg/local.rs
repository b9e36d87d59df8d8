//! A process-local variable that costs nothing to access, for code that runs for every row.
//!
//! A `thread_local!` would cost a call per access in a shared library, and a mutex two atomic
//! operations. Anything off the hot path uses `once_cell` or `parking_lot` instead.

use std::cell::Cell;
use std::ops::Deref;

/// A cell that only the main thread uses.
pub struct Local<T>(Cell<T>);

// SAFETY: only the process's main thread uses these; other threads only call libpq.
unsafe impl<T> Sync for Local<T> {}

impl<T> Local<T> {
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }
}

impl<T> Deref for Local<T> {
    type Target = Cell<T>;

    fn deref(&self) -> &Cell<T> {
        &self.0
    }
}

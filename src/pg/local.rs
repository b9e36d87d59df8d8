//! A process-local variable that costs nothing to access, for code that runs for every row.
//!
//! A `thread_local!` would cost a call per access in a shared library, and a mutex two atomic
//! operations. Anything off the hot path uses `once_cell` or `parking_lot` instead.

use std::cell::Cell;
use std::ops::Deref;

/// A cell that only the main thread uses.
pub struct Local<T>(Cell<T>);

// SAFETY: the caller of `new` has promised that only one thread uses the cell.
unsafe impl<T: Copy + Send> Sync for Local<T> {}

impl<T> Local<T> {
    /// # Safety
    ///
    /// Only the process's main thread may use the cell.
    pub const unsafe fn new(value: T) -> Self {
        Self(Cell::new(value))
    }
}

impl<T> Deref for Local<T> {
    type Target = Cell<T>;

    fn deref(&self) -> &Cell<T> {
        &self.0
    }
}

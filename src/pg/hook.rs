//! Installing a hook in front of the one that another extension may have installed.
//!
//! Each of PostgreSQL's hooks is one global function pointer. Whoever replaces the pointer must
//! remember its old value, and call that function from the new hook.

use once_cell::sync::OnceCell;

/// The function that one of our hooks replaced. `F` is the hook's function pointer type.
pub struct PreviousHook<F>(OnceCell<Option<F>>);

impl<F: Copy> PreviousHook<F> {
    /// The state before our hook is installed.
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// Stores `ours` in the hook variable, and remembers what was there.
    ///
    /// A second call does nothing, so a retried `_PG_init` cannot make a hook call itself.
    ///
    /// # Safety
    ///
    /// `variable` must point to one of PostgreSQL's hook variables, and `ours` must keep the
    /// contract of that hook.
    pub unsafe fn install(&self, variable: *mut Option<F>, ours: F) {
        // SAFETY: the pointer is valid, and only the main thread reads or writes hook variables.
        self.0.get_or_init(|| unsafe { variable.replace(Some(ours)) });
    }

    /// The function that our hook must call, if there was one.
    pub fn get(&self) -> Option<F> {
        self.0.get().copied().flatten()
    }
}

//! What a session keeps from one call to the next: its permit and its last ID.

use crate::id::generator::last_id::Permit;
use crate::pg::discard;
use crate::pg::local::Local;

// SAFETY: only SQL functions and PostgreSQL's callbacks use this, on the main thread.
pub(super) static PERMIT: Local<Option<Permit>> = unsafe { Local::new(None) };
// SAFETY: as above.
pub(super) static LAST_ID: Local<Option<i64>> = unsafe { Local::new(None) };

/// The latest ID that this session generated.
pub fn last_id() -> Option<i64> {
    LAST_ID.get()
}

/// Makes the next call check the settings and the horizons again.
pub(super) fn drop_permit() {
    PERMIT.set(None);
}

/// Makes `DISCARD` forget the last ID whenever it forgets `lastval()`.
pub(super) fn install_discard_hook() {
    discard::install_hook(|| LAST_ID.set(None));
}

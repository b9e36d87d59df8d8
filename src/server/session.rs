//! What a session keeps from call to call: its permit and its last ID.

use super::local::Local;
use crate::id::generator::word::Permit;

pub(super) static PERMIT: Local<Option<Permit>> = Local::new(None);
pub(super) static LAST_ID: Local<Option<i64>> = Local::new(None);

/// This session's latest ID.
pub fn last_id() -> Option<i64> {
    LAST_ID.get()
}

/// Sends the next call down the slow path.
pub(super) fn drop_permit() {
    PERMIT.set(None);
}

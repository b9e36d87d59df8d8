//! The settings that decide the next ID, and which process's view of them counts.
//!
//! Each backend applies a reload in its own time, and not at all during a statement. So each view
//! carries the time at which it was current, and [`super::state::State::sync_settings`] keeps the newest.

use std::time::Duration;

use crate::id::format::layout::Layout;

/// The values of the settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Settings {
    /// `snowflake_id.layout`.
    pub layout: Layout,
    /// `snowflake_id.max_wait`, in milliseconds.
    pub max_wait: i64,
    /// `snowflake_id.max_lead`, in milliseconds.
    pub max_lead: i64,
    /// `snowflake_id.worker_id`, negative if unset.
    pub worker: i32,
    /// Whether the worker ID must be leased from a registry.
    pub leased: bool,
}

/// The settings as one process sees them.
#[derive(Clone, Copy, Debug)]
pub struct SettingsSnapshot {
    /// The values.
    pub settings: Settings,
    /// When these values were current, on the monotonic clock. Zero if the process cannot tell.
    pub at: Duration,
    /// Whether the process has yet to apply a reload, so that the values may no longer be current.
    pub reload_is_pending: bool,
}

/// The [`SettingsSnapshot::at`] of values that may be of any age. Every known time is later.
pub const UNKNOWN_AGE: Duration = Duration::from_micros(1);

/// The [`SettingsSnapshot::at`] of a process that loads the library `now`, and read its
/// configuration `age` ago. Later reloads are timed as they happen.
///
/// If a reload is `pending`, the values may be of any age. Otherwise they were current a second ago
/// at the latest, since the signal for a reload arrives sooner than that. This limit also bounds the
/// error in `age`, which comes from the wall clock.
pub fn current_at(now: Duration, age: Duration, pending: bool) -> Duration {
    let at = now.saturating_sub(age.min(Duration::from_secs(1)));
    if pending { UNKNOWN_AGE } else { at.max(UNKNOWN_AGE) }
}

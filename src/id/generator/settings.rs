//! The settings that decide the next ID.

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
    /// When they were the server's, on the monotonic clock. The latest snapshot wins. Never zero.
    pub at: Duration,
}

/// The [`SettingsSnapshot::at`] of a process that has had its configuration for `age`, and loads the
/// library only `now`. From then on it sees each reload happen.
///
/// With a reload `pending`, its values may be of any age. Otherwise they were current a second ago,
/// since a signal takes less to arrive. That bounds the harm of `age` being read off the wall clock.
pub fn current_at(now: Duration, age: Duration, pending: bool) -> Duration {
    let oldest = Duration::from_micros(1);
    if pending { oldest } else { now.saturating_sub(age.min(Duration::from_secs(1))).max(oldest) }
}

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
    /// When the process read them, on the monotonic clock. Never zero.
    pub at: Duration,
    /// A reload has been signalled that the process cannot act on until its statement ends.
    pub outdated: bool,
}

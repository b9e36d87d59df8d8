//! Looking into PostgreSQL's table of settings (GUCs), and reloading the configuration.

use std::ffi::{CStr, CString};
use std::ptr::NonNull;
use std::time::Duration;

use pgrx::GucFlags;
use pgrx::pg_sys::{self, GucContext, GucSource};

/// Lets a setting be defined during a parallel query or index build. pgrx does not name this flag,
/// and older headers lack it.
pub const ALLOW_IN_PARALLEL: GucFlags = GucFlags::from_bits_retain(if cfg!(feature = "pg14") {
    0x20_0000
} else if cfg!(feature = "pg15") {
    0x40_0000
} else {
    0x8000
});

/// A copy of what PostgreSQL knows about a setting.
#[derive(Clone, Copy)]
pub struct GucInfo {
    /// No library has defined the setting yet, so PostgreSQL only stores its text.
    pub is_placeholder: bool,
    /// Where the current value came from.
    pub source: GucSource::Type,
    /// Where the value that `RESET` would restore came from.
    pub reset_source: GucSource::Type,
    /// The context in which that value was set.
    pub reset_context: GucContext::Type,
}

/// Looks up a setting or placeholder.
pub fn find(name: &CStr) -> Option<GucInfo> {
    // SAFETY: the entry is valid, and is only read here.
    let entry = unsafe { find_entry(name)?.as_ref() };
    Some(GucInfo {
        is_placeholder: entry.flags & pg_sys::GUC_CUSTOM_PLACEHOLDER as i32 != 0,
        source: entry.source,
        reset_source: entry.reset_source,
        reset_context: entry.reset_scontext,
    })
}

/// PostgreSQL's own entry for a setting. That of a built-in setting is never moved or freed.
pub(super) fn find_entry(name: &CStr) -> Option<NonNull<pg_sys::config_generic>> {
    // SAFETY: PostgreSQL's table of settings is valid, and is only read here.
    unsafe {
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        let found = {
            let count = pg_sys::GetNumConfigOptions() as usize;
            let all = std::slice::from_raw_parts(pg_sys::get_guc_variables(), count);
            // The table is sorted by name, in ASCII lower case.
            let sort_key = |name: *const std::ffi::c_char| {
                let bytes = CStr::from_ptr(name).to_bytes().iter();
                bytes.map(|byte| byte.to_ascii_lowercase() as std::ffi::c_char)
            };
            all.binary_search_by(|&entry| sort_key((*entry).name).cmp(sort_key(name.as_ptr())))
                .ok()
                .and_then(|index| NonNull::new(all[index]))
        };
        #[cfg(not(any(feature = "pg14", feature = "pg15")))]
        let found = NonNull::new(pg_sys::find_option(name.as_ptr(), false, true, 0));
        found
    }
}

/// The current value, whether or not the current role may see it.
pub fn value(name: &CStr) -> Option<String> {
    // SAFETY: the result is a C string or null, and is copied at once.
    unsafe {
        let value = pg_sys::GetConfigOption(name.as_ptr(), true, false);
        (!value.is_null()).then(|| CStr::from_ptr(value).to_string_lossy().into_owned())
    }
}

/// The value that `RESET` would restore.
pub fn reset_value(name: &CStr) -> Option<CString> {
    // SAFETY: the result is a C string or null, and is copied at once.
    unsafe {
        let value = pg_sys::GetConfigOptionResetString(name.as_ptr());
        (!value.is_null()).then(|| CStr::from_ptr(value).to_owned())
    }
}

/// Sets a value and its default, in the one way that every minor release allows in parallel mode.
pub fn set(name: &CStr, value: &CStr, context: GucContext::Type, source: GucSource::Type) {
    let (action, quiet) = (pg_sys::GucAction::GUC_ACTION_SAVE, pg_sys::DEBUG1 as i32);
    let (name, value) = (name.as_ptr(), value.as_ptr());
    // SAFETY: both are C strings, which PostgreSQL copies.
    unsafe { pg_sys::set_config_option(name, value, context, source, action, true, quiet, false) };
}

/// Warns of any remaining placeholder that starts with `prefix`, since it must be a typo.
pub fn reserve_prefix(prefix: &CStr) {
    // SAFETY: the function takes a C string, and is meant for a library's `_PG_init`.
    unsafe {
        #[cfg(feature = "pg14")]
        pg_sys::EmitWarningsOnPlaceholders(prefix.as_ptr());
        #[cfg(not(feature = "pg14"))]
        pg_sys::MarkGUCPrefixReserved(prefix.as_ptr());
    }
}

/// How long ago this process read its configuration, or inherited it from the postmaster.
pub fn configuration_age() -> Duration {
    // SAFETY: plain globals, and a reading of the clock.
    let us = unsafe {
        pg_sys::GetCurrentTimestamp() - pg_sys::PgReloadTime.max(pg_sys::MyStartTimestamp)
    };
    Duration::from_micros(us.max(0) as u64)
}

/// Whether a reload has been signalled and not yet applied.
pub fn reload_is_pending() -> bool {
    // SAFETY: a `sig_atomic_t` that a signal handler sets, hence the volatile read.
    unsafe { (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0 }
}

/// Applies a pending reload, and says whether there was one. Only for a background worker.
pub fn reload_if_pending() -> bool {
    if !reload_is_pending() {
        return false;
    }
    // SAFETY: this is how every background worker reloads, outside any transaction.
    unsafe {
        (&raw mut pg_sys::ConfigReloadPending).write_volatile(0);
        pg_sys::ProcessConfigFile(GucContext::PGC_SIGHUP);
    }
    true
}

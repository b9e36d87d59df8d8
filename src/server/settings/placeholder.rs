//! Notices configured values that are lost when the library loads.
//!
//! Until then a setting is an untyped placeholder, which `PGOPTIONS` or `ALTER ROLE SET` can
//! overwrite. PostgreSQL later rejects that value, or a mistyped one from the file, and falls back
//! to the built-in default instead of the server's value. Such a session must not generate.

use std::ffi::CStr;

use parking_lot::Mutex;
use pgrx::pg_sys::{self, GucSource};

use crate::id::error::{Kind, Result};

/// A setting whose value was rejected.
struct Lost {
    name: &'static CStr,
    /// The value came from a role, database or connection rather than from the server.
    overridden: bool,
}

static LOST: Mutex<Vec<Lost>> = Mutex::new(Vec::new());

/// A setting or placeholder.
fn find(name: &CStr) -> Option<&pg_sys::config_generic> {
    // SAFETY: PostgreSQL's table of settings is valid, and callers are done before it changes.
    unsafe {
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        let found = {
            let count = pg_sys::GetNumConfigOptions() as usize;
            let all = std::slice::from_raw_parts(pg_sys::get_guc_variables(), count);
            let named = |it: &&pg_sys::config_generic| {
                CStr::from_ptr(it.name).to_bytes().eq_ignore_ascii_case(name.to_bytes())
            };
            all.iter().map(|&it| &*it).find(named)
        };
        #[cfg(not(any(feature = "pg14", feature = "pg15")))]
        let found = pg_sys::find_option(name.as_ptr(), false, true, 0).as_ref();
        found
    }
}

/// Whether a setting has a value that is not the built-in one, leaving `SET` aside.
fn configured(name: &CStr) -> bool {
    find(name).is_some_and(|it| it.reset_source >= GucSource::PGC_S_FILE)
}

/// Sets a value and its default, in the one way that every minor release allows in parallel mode.
fn set(name: &CStr, value: &CStr, context: pg_sys::GucContext::Type, source: GucSource::Type) {
    let (action, quiet) = (pg_sys::GucAction::GUC_ACTION_SAVE, pg_sys::DEBUG1 as i32);
    let (name, value) = (name.as_ptr(), value.as_ptr());
    // SAFETY: both are C strings, which PostgreSQL copies.
    unsafe { pg_sys::set_config_option(name, value, context, source, action, true, quiet, false) };
}

/// Runs `define`, which replaces the placeholder `name` with a real setting, unless an earlier
/// attempt to load the library got that far.
pub fn replace(name: &'static CStr, define: impl FnOnce()) {
    let Some(placeholder) = find(name) else { return define() };
    if placeholder.flags & pg_sys::GUC_CUSTOM_PLACEHOLDER as i32 != 0 {
        // SAFETY: plain globals; a placeholder's default is a C string or null.
        let (worker, parallel, value) = unsafe {
            let value = pg_sys::GetConfigOptionResetString(name.as_ptr());
            let value = (!value.is_null()).then(|| CStr::from_ptr(value).to_owned());
            (pg_sys::ParallelWorkerNumber >= 0, pg_sys::IsInParallelMode(), value)
        };
        // A parallel worker is sent only the leader's current value, so there `SET` hides one too.
        let source = if worker { placeholder.source } else { placeholder.reset_source };
        let context = placeholder.reset_scontext;
        // Noted first, since `define` may fail after it has dropped the value.
        if source >= GucSource::PGC_S_FILE {
            LOST.lock().push(Lost { name, overridden: source > GucSource::PGC_S_ARGV });
        }
        define();
        // Minor releases before August 2024 do not know ALLOW_IN_PARALLEL.
        let from_server = (GucSource::PGC_S_FILE..=GucSource::PGC_S_ARGV).contains(&source);
        if let Some(value) = value.filter(|_| parallel && from_server && !configured(name)) {
            set(name, &value, context, source);
        }
    }
    if configured(name) {
        LOST.lock().retain(|it| it.name != name);
    }
}

/// Follows the last [`replace`].
pub fn finish() {
    if check(|name| name == super::LAYOUT_NAME).is_err() {
        // Parallel workers copy this session's settings, and must not decode by the default.
        let (context, source) = (pg_sys::GucContext::PGC_SIGHUP, GucSource::PGC_S_DYNAMIC_DEFAULT);
        set(super::LAYOUT_NAME, c"overridden", context, source);
    }
    // SAFETY: this takes a C string, and is meant for a library's start-up.
    unsafe {
        #[cfg(feature = "pg14")]
        pg_sys::EmitWarningsOnPlaceholders(c"snowflake_id".as_ptr());
        #[cfg(not(feature = "pg14"))]
        pg_sys::MarkGUCPrefixReserved(c"snowflake_id".as_ptr());
    }
}

/// Fails if one of the `needed` settings lost its value, and no reload has brought it back.
pub fn check(needed: impl Fn(&CStr) -> bool) -> Result<()> {
    let lost = LOST.lock();
    let error = lost.iter().find(|it| needed(it.name) && !configured(it.name)).map(|it| {
        let name = it.name.to_string_lossy();
        if it.overridden {
            Kind::NotReady
                .error(format!("{name} cannot be set for a role, database or connection"))
                .detail("The attempt hides the server's value from this session.")
                .hint(
                    "Remove it from SET, PGOPTIONS, ALTER ROLE ... SET or ALTER DATABASE ... SET, \
                     and reconnect.",
                )
        } else {
            Kind::NotReady
                .error(format!("{name} has an invalid value in the server's configuration"))
                .hint("Give it a valid value, and reload. The server's log has the rejected one.")
        }
    });
    error.map_or(Ok(()), Err)
}

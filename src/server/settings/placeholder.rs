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

/// Where the value of a setting or placeholder came from, leaving `SET` aside.
fn source(name: &CStr) -> GucSource::Type {
    // SAFETY: PostgreSQL's table of settings is valid, and nothing changes it while we look.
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
        found.map_or(GucSource::PGC_S_DEFAULT, |setting| setting.reset_source)
    }
}

fn configured(name: &CStr) -> bool {
    source(name) >= GucSource::PGC_S_FILE
}

/// Runs `define`, which replaces the placeholder `name` with a real setting.
pub fn replace(name: &'static CStr, define: impl FnOnce()) {
    let before = source(name);
    define();
    if before >= GucSource::PGC_S_FILE && !configured(name) {
        LOST.lock().push(Lost { name, overridden: before > GucSource::PGC_S_ARGV });
    }
}

/// Follows the last [`replace`].
pub fn finish() {
    // SAFETY: both calls take C strings, and are meant for a library's start-up.
    unsafe {
        if check(|name| name == super::LAYOUT_NAME).is_err() {
            // Parallel workers copy this session's settings, and must not decode by the default.
            pg_sys::SetConfigOption(
                super::LAYOUT_NAME.as_ptr(),
                c"overridden".as_ptr(),
                pg_sys::GucContext::PGC_SIGHUP,
                GucSource::PGC_S_DYNAMIC_DEFAULT,
            );
        }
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
                    "Remove it from PGOPTIONS, ALTER ROLE ... SET or ALTER DATABASE ... SET, and \
                     reconnect.",
                )
        } else {
            Kind::NotReady
                .error(format!("{name} has an invalid value in the server's configuration"))
                .hint("Give it a valid value, and reload. The server's log has the rejected one.")
        }
    });
    error.map_or(Ok(()), Err)
}

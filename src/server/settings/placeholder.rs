//! Notices a configured value that is lost when the library loads.
//!
//! Until the library defines a setting, PostgreSQL stores it as an untyped *placeholder*, which
//! `PGOPTIONS` or `ALTER ROLE SET` can overwrite. When the setting is defined, PostgreSQL rejects
//! such a value, as it does a mistyped one from the configuration file. It then falls back to the
//! built-in default instead of the server's value. A session in that state would use the wrong
//! layout, or ignore the registry, so it must not generate IDs.

use std::ffi::CStr;

use parking_lot::Mutex;
use pgrx::pg_sys::{GucContext, GucSource};

use crate::id::error::{Kind, Result};
use crate::pg::guc::{self, GucInfo};
use crate::pg::{process, xact};

/// A setting whose value was rejected.
struct LostValue {
    name: &'static CStr,
    /// The value came from a role, database or connection rather than from the server.
    overridden: bool,
}

static LOST_VALUES: Mutex<Vec<LostValue>> = Mutex::new(Vec::new());

/// Whether a setting has a value other than the built-in default, leaving `SET` aside.
fn is_configured(name: &CStr) -> bool {
    guc::find(name).is_some_and(|setting| setting.reset_source >= GucSource::PGC_S_FILE)
}

/// Calls `define` to define the setting `name`, and notes whether that loses a value.
///
/// If an earlier attempt to load the library has defined the setting, `define` is not called.
pub fn define_once(name: &'static CStr, define: impl FnOnce()) {
    let Some(existing) = guc::find(name) else { return define() };
    if existing.is_placeholder {
        replace_placeholder(name, existing, define);
    }
    if is_configured(name) {
        LOST_VALUES.lock().retain(|lost| lost.name != name);
    }
}

fn replace_placeholder(name: &'static CStr, placeholder: GucInfo, define: impl FnOnce()) {
    let value = guc::reset_value(name);
    // A parallel worker gets only the leader's current value, so there `SET` hides a value too.
    let source =
        if process::is_parallel_worker() { placeholder.source } else { placeholder.reset_source };
    // The value counts as lost until `define` has kept it, since `define` may fail halfway.
    if source >= GucSource::PGC_S_FILE {
        LOST_VALUES.lock().push(LostValue { name, overridden: source > GucSource::PGC_S_ARGV });
    }
    define();

    // Minor releases from before August 2024 ignore ALLOW_IN_PARALLEL, and drop a good value.
    let from_server = (GucSource::PGC_S_FILE..=GucSource::PGC_S_ARGV).contains(&source);
    if xact::is_in_parallel_mode()
        && from_server
        && !is_configured(name)
        && let Some(value) = value
    {
        guc::set(name, &value, placeholder.reset_context, source);
    }
}

/// Runs once all settings are defined.
pub fn finish() {
    if check(|name| name == super::LAYOUT_NAME).is_err() {
        // Parallel workers copy this session's settings. An invalid layout keeps them from decoding
        // IDs with the default one.
        let (context, source) = (GucContext::PGC_SIGHUP, GucSource::PGC_S_DYNAMIC_DEFAULT);
        guc::set(super::LAYOUT_NAME, c"overridden", context, source);
    }
    guc::reserve_prefix(c"snowflake_id");
}

/// Fails if a setting that `is_needed` has lost its value, and no reload has brought it back.
pub fn check(is_needed: impl Fn(&CStr) -> bool) -> Result<()> {
    let all = LOST_VALUES.lock();
    let Some(lost) = all.iter().find(|lost| is_needed(lost.name) && !is_configured(lost.name))
    else {
        return Ok(());
    };
    let name = lost.name.to_string_lossy();
    if lost.overridden {
        return Err(Kind::NotReady
            .error(format!("{name} cannot be set for a role, database or connection"))
            .detail("The attempt hides the server's value from this session.")
            .hint(
                "Remove it from SET, PGOPTIONS, ALTER ROLE ... SET or ALTER DATABASE ... SET, and \
                 reconnect.",
            ));
    }
    Err(Kind::NotReady
        .error(format!("{name} has an invalid value in the server's configuration"))
        .hint("Give it a valid value, and reload. The server's log has the rejected one."))
}

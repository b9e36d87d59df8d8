//! The hooks that PostgreSQL calls when it checks, assigns or shows one of our settings.
//!
//! The parent module defines the settings, and names these hooks in the definitions.

use std::ffi::{CStr, CString, c_char, c_int, c_void};

use parking_lot::Mutex;
use pgrx::pg_guard;
use pgrx::pg_sys::{self, AsPgCStr};

use crate::id::format::layout::Layout;
use crate::pg::{report, role};

pub extern "C-unwind" fn assign_integer(_: c_int, _: *mut c_void) {
    super::changed();
}

pub extern "C-unwind" fn assign_string(_: *const c_char, _: *mut c_void) {
    super::changed();
}

/// Also discards cached plans when the layout changes. The plan of a filter by time leaves out the
/// test for an ID that is too wide, if the layout has no such IDs.
#[pg_guard]
pub unsafe extern "C-unwind" fn assign_layout(value: *const c_char, _extra: *mut c_void) {
    static ASSIGNED: Mutex<Option<CString>> = Mutex::new(None);

    super::changed();
    // SAFETY: PostgreSQL passes a C string or null.
    let value = if value.is_null() { c"" } else { unsafe { CStr::from_ptr(value) } };
    // Each reload assigns the setting again, changed or not.
    let previous = ASSIGNED.lock().replace(value.into());
    if previous.is_some_and(|previous| *previous != *value) {
        // SAFETY: this only marks plans as invalid, and needs no transaction.
        unsafe { pg_sys::ResetPlanCache() };
    }
}

/// Discards cached plans, so that a prepared statement follows the setting too.
#[pg_guard]
pub extern "C-unwind" fn assign_enable_rewrites(value: bool, _extra: *mut c_void) {
    if value != super::rewrites_are_enabled() {
        // SAFETY: this only marks plans as invalid, and needs no transaction.
        unsafe { pg_sys::ResetPlanCache() };
    }
}

/// Refuses a bad layout in `ALTER SYSTEM`, and accepts it everywhere else.
///
/// PostgreSQL answers a refusal from the configuration file by using the default, and IDs of the
/// wrong layout are worse than an error at first use.
#[pg_guard]
pub unsafe extern "C-unwind" fn check_layout(
    value: *mut *mut c_char,
    _extra: *mut *mut c_void,
    _source: pg_sys::GucSource::Type,
) -> bool {
    // SAFETY: the active portal, if any, is alive, and PostgreSQL passes a C string or null.
    unsafe {
        let altering = (pg_sys::ActivePortal.as_ref())
            .is_some_and(|portal| portal.commandTag == pg_sys::CommandTag::CMDTAG_ALTER_SYSTEM);
        if altering
            && !(*value).is_null()
            && let Err(error) = CStr::from_ptr(*value).to_string_lossy().parse::<Layout>()
        {
            report::raise(error);
        }
    }
    true
}

/// Shows the registry's URL only to superusers, and its password to nobody. `GUC_SUPERUSER_ONLY` is
/// not enough, because it also admits the members of `pg_read_all_settings`.
#[pg_guard]
pub extern "C-unwind" fn show_registry() -> *const c_char {
    match super::registry_url() {
        Some(url) if role::is_superuser() => without_password(&url).as_pg_cstr(),
        Some(_) => c"***".as_ptr(),
        None => c"".as_ptr(),
    }
}

/// Masks every part of the URL that could be a password, even in a mistyped URL.
fn without_password(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| !scheme.contains(':'))
    else {
        return "***".into();
    };
    let (login, place) = rest.rsplit_once('@').unwrap_or(("", rest));
    let (place, options) = place.split_once('?').unwrap_or((place, ""));
    if login.contains('?') {
        return format!("{scheme}://***");
    }
    let login = if login.is_empty() { "" } else { "***@" };
    let options = if options.is_empty() { "" } else { "?***" };
    format!("{scheme}://{login}{place}{options}")
}

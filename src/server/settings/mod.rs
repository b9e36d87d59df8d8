//! Defines and reads the `snowflake_id.*` settings.
//!
//! `hooks` has the functions that PostgreSQL calls for them. `placeholder` notices a value that is
//! lost when the library is loaded in a running session.

mod hooks;
mod placeholder;

use std::ffi::{CStr, CString};
use std::time::Duration;

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use pgrx::GucContext::{Postmaster, Sighup, Userset};
use pgrx::{GucFlags, GucRegistry, GucSetting};

use super::session;
use crate::id::error::{Kind, Result};
use crate::id::format::layout::Layout;
use crate::id::generator::settings::{Settings, SettingsSnapshot, current_at};
use crate::pg::guc::{self, ALLOW_IN_PARALLEL};
use crate::pg::local::Local;
use crate::pg::{clock, process};

static WORKER_ID: GucSetting<i32> = GucSetting::<i32>::new(-1);
static LAYOUT: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(Some(c"twitter"));
static MAX_WAIT: GucSetting<i32> = GucSetting::<i32>::new(2000);
static MAX_LEAD: GucSetting<i32> = GucSetting::<i32>::new(0);
static REGISTRY: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(Some(c""));
static REGISTRY_FILE: GucSetting<Option<CString>> = GucSetting::<Option<CString>>::new(Some(c""));
static LEASE_TTL: GucSetting<i32> = GucSetting::<i32>::new(60);
static ENABLE_REWRITES: GucSetting<bool> = GucSetting::<bool>::new(true);

const LAYOUT_NAME: &CStr = c"snowflake_id.layout";

static PRELOADED: OnceCell<bool> = OnceCell::new();
/// When this process last learned of its settings, on the monotonic clock.
static CHANGED_AT: Mutex<Duration> = Mutex::new(Duration::ZERO);
// SAFETY: settings are assigned and read only on the main thread.
static CHANGE_COUNT: Local<u64> = unsafe { Local::new(0) };

/// Defines the settings. Only `enable_rewrites` can be set for a role, database or connection.
pub(super) fn define(preloading: bool) {
    PRELOADED.get_or_init(|| preloading);
    // Defining a restart-only setting in a running server would end the session.
    let needs_restart = || if preloading { Postmaster } else { Sighup };
    let none = GucFlags::empty();

    let integer = |name, description, setting, min, context, flags: GucFlags| {
        // SAFETY: the hook cannot panic.
        placeholder::define_once(name, || unsafe {
            let assign = Some(hooks::assign_integer as _);
            GucRegistry::define_int_guc_with_hooks(
                name,
                description,
                c"",
                setting,
                min,
                i32::MAX,
                context,
                flags | ALLOW_IN_PARALLEL,
                None,
                assign,
                None,
            );
        });
    };
    let description = c"This server's worker ID, or -1 for none.";
    integer(c"snowflake_id.worker_id", description, &WORKER_ID, -1, Sighup, none);
    let description = c"Longest time that a call waits for a clock that is behind.";
    integer(c"snowflake_id.max_wait", description, &MAX_WAIT, 0, Sighup, GucFlags::UNIT_MS);
    let description = c"How far IDs may run ahead of the clock instead of waiting.";
    integer(c"snowflake_id.max_lead", description, &MAX_LEAD, 0, Sighup, GucFlags::UNIT_MS);
    let description = c"Length of a lease on the worker ID.";
    integer(
        c"snowflake_id.lease_ttl",
        description,
        &LEASE_TTL,
        1,
        needs_restart(),
        GucFlags::UNIT_S,
    );

    let string = |name, description, setting, context, flags: GucFlags, check, assign, show| {
        // SAFETY: the hooks that can panic are guarded.
        placeholder::define_once(name, || unsafe {
            GucRegistry::define_string_guc_with_hooks(
                name,
                description,
                c"",
                setting,
                context,
                flags | ALLOW_IN_PARALLEL,
                check,
                assign,
                show,
            );
        });
    };
    let description = c"Bit layout and epoch of IDs.";
    let (check, assign) = (Some(hooks::check_layout as _), Some(hooks::assign_layout as _));
    string(LAYOUT_NAME, description, &LAYOUT, Sighup, none, check, assign, None);
    let assign = Some(hooks::assign_string as _);
    // pg_settings would show the password in `reset_val`, which no hook can mask.
    let secret = GucFlags::SUPERUSER_ONLY | GucFlags::NO_SHOW_ALL;
    let description = c"URL of the PostgreSQL or Redis server that leases worker IDs.";
    let show = Some(hooks::show_registry as _);
    string(
        c"snowflake_id.registry",
        description,
        &REGISTRY,
        needs_restart(),
        secret,
        None,
        assign,
        show,
    );
    let description = c"File that holds the URL of the server that leases worker IDs.";
    let (name, flags) = (c"snowflake_id.registry_file", GucFlags::SUPERUSER_ONLY);
    string(name, description, &REGISTRY_FILE, needs_restart(), flags, None, assign, None);

    // No ID depends on this one, so a value that is lost here need not be noticed.
    let name = c"snowflake_id.enable_rewrites";
    if guc::find(name).is_none_or(|setting| setting.is_placeholder) {
        // SAFETY: the hook is guarded.
        unsafe {
            GucRegistry::define_bool_guc_with_hooks(
                name,
                c"Lets the planner answer queries by time from the key.",
                c"",
                &ENABLE_REWRITES,
                Userset,
                ALLOW_IN_PARALLEL,
                None,
                Some(hooks::assign_enable_rewrites),
                None,
            );
        }
    }

    placeholder::finish();
    *CHANGED_AT.lock() =
        current_at(clock::monotonic(), guc::configuration_age(), guc::reload_is_pending());
}

/// Notes that a value is about to be assigned.
fn changed() {
    *CHANGED_AT.lock() = clock::monotonic();
    CHANGE_COUNT.set(CHANGE_COUNT.get() + 1);
    session::drop_permit();
}

fn text(setting: &GucSetting<Option<CString>>) -> String {
    setting.get().unwrap_or_default().to_string_lossy().into_owned()
}

/// A number that differs after any change to a setting.
#[inline]
pub fn change_count() -> u64 {
    CHANGE_COUNT.get()
}

/// The configured layout.
pub fn layout() -> Result<Layout> {
    static PARSED: Mutex<Option<(u64, Layout)>> = Mutex::new(None);
    if let Some((_, layout)) = PARSED.lock().filter(|&(at, _)| at == change_count()) {
        return Ok(layout);
    }
    placeholder::check(|name| name == LAYOUT_NAME)?;
    let layout = text(&LAYOUT).parse::<Layout>().map_err(|error| {
        error.detail("This is the value of snowflake_id.layout. Correct it and reload.")
    })?;
    *PARSED.lock() = Some((change_count(), layout));
    Ok(layout)
}

/// Whether the planner code may change queries and add paths.
pub fn rewrites_are_enabled() -> bool {
    ENABLE_REWRITES.get()
}

/// Where the registry's URL is.
pub enum RegistrySetting {
    /// In `snowflake_id.registry`.
    Url(String),
    /// In the file that `snowflake_id.registry_file` names.
    File(String),
}

/// The registry, if one is set. It is an error if this server cannot use it.
pub fn registry() -> Result<Option<RegistrySetting>> {
    let file = Some(text(&REGISTRY_FILE)).filter(|path| !path.is_empty());
    let (name, setting) = match (registry_url(), file) {
        (None, None) => return Ok(None),
        (Some(url), None) => ("registry", RegistrySetting::Url(url)),
        (None, Some(path)) => ("registry_file", RegistrySetting::File(path)),
        (Some(_), Some(_)) => {
            return Err(Kind::NotReady
                .error("snowflake_id.registry and snowflake_id.registry_file are both set")
                .hint("Remove one of them, and restart the server."));
        }
    };
    if PRELOADED.get() != Some(&true) {
        return Err(Kind::NotReady
            .error(format!("snowflake_id.{name} is set, but the library is not preloaded"))
            .hint("Add snowflake_id to shared_preload_libraries, and restart the server."));
    }
    Ok(Some(setting))
}

/// The length of a lease.
pub fn lease_ttl() -> Duration {
    Duration::from_secs(LEASE_TTL.get() as u64)
}

fn registry_url() -> Option<String> {
    Some(text(&REGISTRY).trim().to_owned()).filter(|url| !url.is_empty())
}

/// This process's view of the settings that decide the next ID.
pub(super) fn snapshot() -> Result<SettingsSnapshot> {
    placeholder::check(|_| true)?;
    let leased = registry()?.is_some();
    let settings = Settings {
        layout: layout()?,
        max_wait: MAX_WAIT.get().into(),
        max_lead: MAX_LEAD.get().into(),
        worker: WORKER_ID.get(),
        leased,
    };
    // A parallel worker has a copy of its leader's settings, and cannot tell how old they are.
    let at = if process::is_parallel_worker() { Duration::ZERO } else { *CHANGED_AT.lock() };
    Ok(SettingsSnapshot { settings, at, reload_is_pending: guc::reload_is_pending() })
}

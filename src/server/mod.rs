//! The generator inside a PostgreSQL server. Start with [`backend`].
//!
//! [`crate::id`] has the logic, and this module gives it its settings, shared memory, state file
//! and sequences. Everything here runs on the process's main thread.

pub mod backend;
pub mod call_cache;
mod horizon_sequences;
mod origin;
pub mod public_id_key;
pub mod session;
pub mod settings;
mod settled;
mod shared;
mod state_file_io;

use std::ffi::CStr;

use crate::pg::{catalog, process, restore};

/// The schema of the extension's objects that users do not name.
pub const INTERNAL_SCHEMA: &CStr = c"snowflake_id_internal";

/// Runs in each process that loads the library, or in the postmaster if it is preloaded.
///
/// If loading fails, PostgreSQL runs this again at the next use. Only defining the settings can
/// fail, and that goes on from where it stopped.
pub fn init() {
    let preloading = process::is_preloading();
    settings::define(preloading);
    catalog::register_invalidation_callback(|relation| {
        horizon_sequences::note_change(relation);
        settled::plan_check::note_change(relation);
    });
    settled::plan_check::note_load();
    session::install_discard_hook();
    restore::replan_on_change();
    settled::register_xact_callback();
    if preloading {
        shared::create_at_start();
    }
}

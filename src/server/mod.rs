//! What ties the generator to one PostgreSQL server. All of the crate's `unsafe` is here.
//!
//! A PostgreSQL process has one thread that runs its code, and everything here must stay on that
//! thread. Many safety comments rely on this.

pub mod backend;
pub mod call_cache;
mod horizon_sequences;
pub mod session;
pub mod settings;
mod settled;
mod shared;
mod state_file_io;

use std::ffi::CStr;

use crate::pg::process;

/// The schema of the extension's objects that users do not name.
pub const INTERNAL_SCHEMA: &CStr = c"snowflake_id_internal";

/// Runs in each process that loads the library, or in the postmaster if it is preloaded.
///
/// If it fails, PostgreSQL runs it again at the next use. Only the settings can fail, and they
/// carry on where they stopped.
pub fn init() {
    let preloading = process::is_preloading();
    settings::define(preloading);
    horizon_sequences::register_invalidation_callback();
    session::install_discard_hook();
    settled::register_xact_callback();
    if preloading {
        shared::create_at_start();
    }
}

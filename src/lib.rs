//! Time-ordered 64-bit IDs for PostgreSQL that never repeat.
//!
//! Each module imports only from those below it:
//!
//! - `api` has the SQL functions.
//! - `planner` speeds up queries by time and by public ID, `registry` leases the worker ID, and
//!   `adoption` reads the catalog's trees for the survey.
//! - `server` runs the generator inside a PostgreSQL server.
//! - `pg` wraps PostgreSQL's C API, and has most of the `unsafe` code.
//! - [`id`] has the logic, and needs no PostgreSQL.
//!
//! docs/internals/design.md explains why no ID repeats.

#![deny(unsafe_code)]

#[cfg(feature = "server")]
mod adoption;
#[cfg(feature = "server")]
mod api;
pub mod id;
#[cfg(feature = "server")]
#[allow(unsafe_code)]
mod pg;
#[cfg(feature = "server")]
#[allow(unsafe_code)]
mod planner;
#[cfg(feature = "server")]
mod registry;
#[cfg(feature = "server")]
#[allow(unsafe_code)]
mod server;

#[cfg(feature = "server")]
#[allow(unsafe_code, missing_docs, reason = "the symbols that PostgreSQL looks for")]
mod entry {
    use pgrx::pg_guard;

    use crate::{planner, registry, server};

    pgrx::pg_module_magic!();

    #[pg_guard]
    pub extern "C-unwind" fn _PG_init() {
        server::init();
        planner::install_hooks();
        registry::init();
    }
}

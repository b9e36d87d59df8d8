//! All of the logic that needs no PostgreSQL.
//!
//! - [`format`] is what an ID looks like.
//! - [`generator`] decides the next ID, and makes sure that it never repeats.
//! - [`lease`] is the protocol by which a registry hands out worker IDs.
//! - [`settled`] has the records behind `snowflake_settled()`.
//!
//! Each of these imports only from those above it. Clocks, locks and storage come in through
//! [`generator::host::Host`], so a server runs the same code as the simulation and the loom models.
//! Times are Unix milliseconds, and lengths of time are milliseconds, unless a name says otherwise.

pub mod error;
pub mod format;
pub mod generator;
pub mod lease;
pub mod settled;

#[cfg(test)]
mod tests;

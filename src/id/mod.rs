//! Everything that needs no PostgreSQL. Imports run one way: `lease` and `settled`, then
//! `generator`, then `format`.
//!
//! Clocks, locks and storage come in through [`generator::host::Host`], so the code that runs in a
//! server is the code that the simulation and the loom models exercise. Times are Unix milliseconds
//! unless a name says otherwise.

pub mod error;
pub mod format;
pub mod generator;
pub mod lease;
pub mod settled;

#[cfg(test)]
mod tests;

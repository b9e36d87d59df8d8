//! Everything that needs no PostgreSQL: layouts, codes, the generator and what keeps it safe.
//!
//! Clocks, locks and storage come in through [`host::Host`], so the code that runs in a server is
//! the code that the simulation and the loom models exercise. Times are Unix milliseconds unless
//! a name says otherwise.

pub mod code;
pub mod error;
pub mod generator;
pub mod horizon;
pub mod host;
pub mod layout;
pub mod lease;
pub mod mask;
pub mod operator;
pub mod registry;
pub mod rule;
pub mod session;
pub mod spelling;
pub mod state;
pub mod state_file;
pub mod status;

#[cfg(test)]
mod tests;

//! The locks that the generator needs, and what they guard.

use super::machine::Machine;
use super::state::{DatabaseHorizon, State};
use crate::id::error::Result;

/// One process's view of its server and database.
///
/// Locks are taken database first, then state, and neither is held across [`Machine::sleep`].
pub trait Host: Machine {
    /// Runs `f` under the server-wide lock.
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T>;

    /// Runs `f` under the database's lock, and stores what it changed: layout, horizon, then seal.
    fn with_database<T>(&self, f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>) -> Result<T>;
}

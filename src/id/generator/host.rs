//! The locks that the generator needs, and what they guard.

use super::environment::Environment;
use super::state::{DatabaseHorizon, State};
use crate::id::error::Result;

/// One process's view of its server and database.
///
/// Locks are taken in the order database, file, state, and none is held across [`Environment::sleep`].
/// Nobody queues for the first two: if one is taken, `f` does not run and the answer is `None`. An
/// error or the end of the process lets go of all three.
pub trait Host: Environment {
    /// Runs `f` under the server-wide lock, which is never held during a flush.
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T>;

    /// Reads the database's horizon with no lock, so it may be half of a change.
    fn read_database(&self) -> Result<DatabaseHorizon>;

    /// Runs `f` under the database's lock, and stores what it changed: layout, horizon, then seal.
    fn try_database_lock<T>(
        &self,
        f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>,
    ) -> Result<Option<T>>;

    /// Runs `f` as the only writer of the state file.
    fn try_file_lock<T>(&self, f: impl FnOnce() -> Result<T>) -> Result<Option<T>>;

    /// Has the process that keeps the lease look at it now.
    fn wake_lease_worker(&self) {}

    /// Is told just before each attempt at an ID, once the floors are passed.
    fn before_generating(&self) {}
}

//! The locks that the generator needs, and access to what they protect.
//!
//! A real server implements [`Host`] in `server::backend`, and the tests have fake ones.

use super::environment::Environment;
use super::state::{DatabaseHorizon, State};
use crate::id::error::Result;

/// One process's access to its server and database.
///
/// There are three locks, which are taken in this order: the database's, the file's, the state's.
/// None is held during [`Environment::sleep`], and an error or the end of the process releases all
/// three. Nobody queues for the first two: if such a lock is taken, the method returns `None`
/// without running `f`.
pub trait Host: Environment {
    /// Runs `f` under the state's lock. That lock is server-wide, and is not held during a flush.
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T>;

    /// Reads the database's horizon without a lock, so the result may be half of a change.
    fn read_database(&self) -> Result<DatabaseHorizon>;

    /// Runs `f` under the database's lock, and stores its changes: owner, layout, horizon, then seal.
    fn try_database_lock<T>(
        &self,
        f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>,
    ) -> Result<Option<T>>;

    /// Runs `f` as the only writer of the state file.
    fn try_file_lock<T>(&self, f: impl FnOnce() -> Result<T>) -> Result<Option<T>>;

    /// The worker ID of the server that this one has taken over from, if that still answers as a
    /// primary. This takes at most [`super::old_primary::ANSWER_TIME`], and cannot be cancelled: if it
    /// could, a short `statement_timeout` would keep every call from ever getting an answer.
    fn ask_old_primary(&self) -> Option<i32>;

    /// Asks the background worker that renews the lease to look at it now.
    fn wake_lease_worker(&self) {}

    /// Is called before each attempt at an ID, when the last ID is already past the floors.
    fn before_generating(&self) {}
}

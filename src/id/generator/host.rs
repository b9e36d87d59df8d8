//! What the generator needs from the server that it runs in.

use std::io;
use std::time::Duration;

use super::error::Result;
use super::generator::Generator;
use super::layout::Layout;
use super::state::State;

/// The settings that decide the next ID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Settings {
    /// `snowflake_id.layout`.
    pub layout: Layout,
    /// `snowflake_id.max_wait`, in milliseconds.
    pub max_wait: i64,
    /// `snowflake_id.max_lead`, in milliseconds.
    pub max_lead: i64,
    /// `snowflake_id.worker_id`, negative if unset.
    pub worker: i32,
    /// Whether the worker ID must be leased from a registry.
    pub leased: bool,
}

/// The settings as one process sees them.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// The values.
    pub settings: Settings,
    /// When the process read them, on the monotonic clock. Never zero.
    pub at: Duration,
    /// A reload has been signalled that the process cannot act on until its statement ends.
    pub outdated: bool,
}

/// What a database stores, so that it travels with the data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stored {
    /// The packed layout of its IDs, or 0.
    pub layout: i64,
    /// The time of every ID that it issued is before this.
    pub horizon: i64,
    /// Tells whether the running server wrote this horizon. See [`State::seal`].
    pub seal: i64,
}

/// One process's view of its server and database.
///
/// Locks are taken database first, then state, and neither is held across [`Host::sleep`].
pub trait Host {
    /// The wall clock, in Unix microseconds.
    fn now_us(&self) -> i64;

    /// The wall clock, in Unix milliseconds.
    fn now(&self) -> i64 {
        self.now_us().div_euclid(1000)
    }

    /// A clock that never steps, the same for all processes.
    fn monotonic(&self) -> Duration;

    /// Sleeps for at most `time`. The call may be cancelled here.
    fn sleep(&self, time: Duration) -> Result<()>;

    /// 64 random bits.
    fn random(&self) -> i64;

    /// This process's settings.
    fn settings(&self) -> Result<Reading>;

    /// The server's one generator.
    fn generator(&self) -> &Generator;

    /// Runs `f` under the server-wide lock.
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T>;

    /// Runs `f` under the database's lock, and stores what it changed: layout, horizon, then seal.
    fn with_database<T>(&self, f: impl FnOnce(&mut Stored) -> Result<T>) -> Result<T>;

    /// The state file's contents.
    fn read_file(&self) -> io::Result<Vec<u8>>;

    /// Replaces the state file's contents durably. After a failure it holds the old or the new.
    fn write_file(&self, contents: &[u8]) -> io::Result<()>;
}

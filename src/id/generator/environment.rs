//! What the generator needs from its process that takes no lock: clocks, settings and the disk.
//!
//! [`super::host::Host`] adds the locks. Code that already holds the state's lock is given only an
//! [`Environment`], so it cannot take that lock again.

use std::io;
use std::time::Duration;

use super::last_id::Generator;
use super::origin::{DataDirectory, Timeline};
use super::owner::BirthTime;
use super::settings::SettingsSnapshot;
use super::state_file::ServerHorizon;
use crate::id::error::Result;

/// One process's clocks, settings and state file.
pub trait Environment {
    /// The wall clock, in Unix microseconds.
    fn now_us(&self) -> i64;

    /// The wall clock, in Unix milliseconds.
    fn now(&self) -> i64 {
        self.now_us().div_euclid(1000)
    }

    /// A clock that never steps, the same for all processes.
    fn monotonic(&self) -> Duration;

    /// Sleeps for at most `time`. Fails if the user has cancelled the call.
    fn sleep(&self, time: Duration) -> Result<()>;

    /// Ends the call if the user has cancelled it.
    fn check_for_cancel(&self) -> Result<()> {
        Ok(())
    }

    /// 64 random bits.
    fn random(&self) -> i64;

    /// This process's settings.
    fn settings(&self) -> Result<SettingsSnapshot>;

    /// The server's one generator.
    fn generator(&self) -> &Generator;

    /// The timeline of a primary, or the default on a standby.
    fn timeline(&self) -> Timeline;

    /// What the data directory shows of a copy or a restore.
    fn data_directory(&self) -> DataDirectory;

    /// The state file's contents, and when it was created.
    fn read_file(&self) -> io::Result<(Vec<u8>, BirthTime)>;

    /// Replaces the state file's contents durably. After a failure, the file has either version.
    fn write_file(&self, contents: &ServerHorizon) -> io::Result<()>;

    /// Replaces the contents without a flush. After a loss of power, the file has either version.
    fn write_file_lazily(&self, contents: &ServerHorizon) -> io::Result<()>;
}

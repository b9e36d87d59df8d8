//! What the generator needs from a process that takes no lock: clocks, settings and the disk.

use std::io;
use std::time::Duration;

use super::last_id::Generator;
use super::settings::SettingsSnapshot;
use crate::id::error::Result;

/// One process's view of its server.
pub trait Environment {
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

    /// The state file's contents.
    fn read_file(&self) -> io::Result<Vec<u8>>;

    /// Replaces the state file's contents durably. After a failure it holds the old or the new.
    fn write_file(&self, contents: &[u8]) -> io::Result<()>;

    /// Replaces them with no flush. After a loss of power it may hold the old.
    fn write_file_lazily(&self, contents: &[u8]) -> io::Result<()>;
}

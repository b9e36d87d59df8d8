//! A server with one database and a clock that moves only when told, or slept on.

use std::io;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

#[cfg(feature = "loom")]
use loom::sync::Mutex;
#[cfg(not(feature = "loom"))]
use std::sync::Mutex;

use crate::id::error::Result;
use crate::id::generator::environment::Environment;
use crate::id::generator::host::Host;
use crate::id::generator::last_id::Generator;
use crate::id::generator::origin::{DataDirectory, Timeline};
use crate::id::generator::owner::BirthTime;
use crate::id::generator::settings::{Settings, SettingsSnapshot};
use crate::id::generator::state::{DatabaseHorizon, State};
use crate::id::generator::state_file::ServerHorizon;

pub const START: i64 = 1_800_000_000_000;

#[derive(Default)]
pub struct Fake {
    pub settings: Settings,
    pub clock_us: AtomicI64,
    pub slept_us: AtomicI64,
    pub clock_is_stuck: bool,
    pub write_takes_us: i64,
    pub cancel_checks: AtomicI64,
    pub cancel_check_takes_us: i64,
    pub file: std::sync::Mutex<Option<Vec<u8>>>,
    pub flushes: AtomicI64,
    pub database_lock: Mutex<()>,
    pub file_lock: Mutex<()>,
    pub generator: Generator,
    pub state: Mutex<State>,
    pub stored: Mutex<DatabaseHorizon>,
}

impl Fake {
    pub fn new(settings: Settings) -> Self {
        Self { settings, clock_us: AtomicI64::new(START * 1000), ..Self::default() }
    }

    pub fn stored_file(&self) -> ServerHorizon {
        ServerHorizon::decode(&self.read_file().unwrap().0, 0).unwrap()
    }
}

impl Environment for Fake {
    fn now_us(&self) -> i64 {
        self.clock_us.load(Relaxed)
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.slept_us.load(Relaxed) as u64)
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        #[cfg(feature = "loom")]
        loom::thread::yield_now();
        self.slept_us.fetch_add(time.as_micros() as i64, Relaxed);
        if !self.clock_is_stuck {
            self.clock_us.fetch_add(time.as_micros() as i64, Relaxed);
        }
        Ok(())
    }

    fn check_for_cancel(&self) -> Result<()> {
        self.cancel_checks.fetch_add(1, Relaxed);
        self.clock_us.fetch_add(self.cancel_check_takes_us, Relaxed);
        Ok(())
    }

    fn random(&self) -> i64 {
        fastrand::i64(..)
    }

    fn settings(&self) -> Result<SettingsSnapshot> {
        Ok(SettingsSnapshot {
            settings: self.settings,
            at: Duration::from_secs(1),
            reload_is_pending: false,
        })
    }

    fn generator(&self) -> &Generator {
        &self.generator
    }

    fn timeline(&self) -> Timeline {
        Timeline { id: 1, ..Timeline::default() }
    }

    fn data_directory(&self) -> DataDirectory {
        DataDirectory::default()
    }

    fn read_file(&self) -> io::Result<(Vec<u8>, BirthTime)> {
        Ok((self.file.lock().unwrap().clone().ok_or(io::ErrorKind::NotFound)?, 0))
    }

    fn write_file(&self, contents: &ServerHorizon) -> io::Result<()> {
        self.clock_us.fetch_add(self.write_takes_us, Relaxed);
        self.slept_us.fetch_add(self.write_takes_us, Relaxed);
        self.flushes.fetch_add(1, Relaxed);
        self.write_file_lazily(contents)
    }

    fn write_file_lazily(&self, contents: &ServerHorizon) -> io::Result<()> {
        *self.file.lock().unwrap() = Some(contents.encode(0));
        Ok(())
    }
}

impl Host for Fake {
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        f(&mut self.state.lock().unwrap())
    }

    fn read_database(&self) -> Result<DatabaseHorizon> {
        Ok(*self.stored.lock().unwrap())
    }

    fn try_database_lock<T>(
        &self,
        f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>,
    ) -> Result<Option<T>> {
        let Ok(_held) = self.database_lock.try_lock() else { return Ok(None) };
        let mut new = self.read_database()?;
        let result = f(&mut new)?;
        let seal = self.read_database()?.seal;
        *self.stored.lock().unwrap() = DatabaseHorizon { seal, ..new };
        self.stored.lock().unwrap().seal = new.seal;
        Ok(Some(result))
    }

    fn ask_old_primary(&self) -> Option<i32> {
        None
    }

    fn try_file_lock<T>(&self, f: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.file_lock.try_lock().ok().map(|_held| f()).transpose()
    }
}

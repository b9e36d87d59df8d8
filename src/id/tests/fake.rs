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
use crate::id::generator::host::Host;
use crate::id::generator::machine::Machine;
use crate::id::generator::settings::{Settings, SettingsSnapshot};
use crate::id::generator::state::{DatabaseHorizon, State};
use crate::id::generator::word::Generator;

pub const START: i64 = 1_800_000_000_000;

#[derive(Default)]
pub struct Fake {
    pub settings: Settings,
    pub clock_us: AtomicI64,
    pub slept_us: AtomicI64,
    pub clock_is_stuck: bool,
    pub write_takes_us: i64,
    pub file: std::sync::Mutex<Vec<Vec<u8>>>,
    pub generator: Generator,
    pub state: Mutex<State>,
    pub stored: Mutex<DatabaseHorizon>,
}

impl Fake {
    pub fn new(settings: Settings) -> Self {
        Self { settings, clock_us: AtomicI64::new(START * 1000), ..Self::default() }
    }
}

impl Machine for Fake {
    fn now_us(&self) -> i64 {
        self.clock_us.load(Relaxed)
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.slept_us.load(Relaxed) as u64)
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        self.slept_us.fetch_add(time.as_micros() as i64, Relaxed);
        if !self.clock_is_stuck {
            self.clock_us.fetch_add(time.as_micros() as i64, Relaxed);
        }
        Ok(())
    }

    fn random(&self) -> i64 {
        fastrand::i64(..)
    }

    fn settings(&self) -> Result<SettingsSnapshot> {
        Ok(SettingsSnapshot {
            settings: self.settings,
            at: Duration::from_secs(1),
            outdated: false,
        })
    }

    fn generator(&self) -> &Generator {
        &self.generator
    }

    fn read_file(&self) -> io::Result<Vec<u8>> {
        self.file.lock().unwrap().last().cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn write_file(&self, contents: &[u8]) -> io::Result<()> {
        self.clock_us.fetch_add(self.write_takes_us, Relaxed);
        self.file.lock().unwrap().push(contents.to_vec());
        Ok(())
    }
}

impl Host for Fake {
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        f(&mut self.state.lock().unwrap())
    }

    fn with_database<T>(&self, f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>) -> Result<T> {
        f(&mut self.stored.lock().unwrap())
    }
}

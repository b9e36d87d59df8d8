//! A simulated server: what survives a crash, what does not, and a session as a [`Host`].

use std::cell::{Cell, RefCell, RefMut};
use std::io;
use std::rc::Rc;
use std::time::Duration;

use super::world::World;
use crate::id::error::{Error, Kind, Result};
use crate::id::generator::environment::Environment;
use crate::id::generator::host::Host;
use crate::id::generator::last_id::{Generator, Permit};
use crate::id::generator::origin::{DataDirectory, Timeline};
use crate::id::generator::owner::{BirthTime, Owner};
use crate::id::generator::settings::{Settings, SettingsSnapshot};
use crate::id::generator::state::{DatabaseHorizon, State};
use crate::id::generator::state_file::ServerHorizon;
use crate::id::lease::claim::LeaseClient;

/// A database after one WAL record: its sequences, and the highest ID in its rows.
#[derive(Clone, Copy, Default)]
pub struct DatabaseVersion {
    pub stored: DatabaseHorizon,
    pub highest: i64,
}

impl DatabaseVersion {
    /// The same version, as a server in another data directory finds it.
    pub fn moved(mut self) -> Self {
        self.stored.owner = self.stored.owner.map(|it| Owner { is_elsewhere: true, ..it });
        self
    }
}

pub struct Database {
    pub wal: RefCell<Vec<DatabaseVersion>>,
    lock: RefCell<()>,
}

impl Database {
    pub fn from(snapshot: DatabaseVersion) -> Rc<Self> {
        Rc::new(Self { wal: RefCell::new(vec![snapshot]), lock: RefCell::default() })
    }

    pub fn now(&self) -> DatabaseVersion {
        *self.wal.borrow().last().unwrap()
    }

    pub fn write(&self, change: impl FnOnce(&mut DatabaseVersion)) {
        let mut snapshot = self.now();
        change(&mut snapshot);
        self.wal.borrow_mut().push(snapshot);
    }
}

/// Shared memory.
#[derive(Default)]
pub struct SharedMemory {
    generator: Generator,
    state: RefCell<State>,
    file_lock: RefCell<()>,
    /// The latest reload whose worker ID has been used, counted as in [`Server::reloads`].
    pub newest_used: Cell<usize>,
    pub dead: Cell<bool>,
}

/// What a crash leaves.
#[derive(Default)]
pub struct Server {
    /// The state file as last flushed, and as each later write left it. Losing power keeps any one.
    pub file: RefCell<Vec<Option<Vec<u8>>>>,
    pub birth: Cell<BirthTime>,
    pub timeline: Cell<Timeline>,
    /// The worker ID that the server which this one was promoted from answers with.
    pub old_primary: Cell<Option<i32>>,
    /// It has the worker ID of a server that goes on using it.
    pub has_inherited_worker: Cell<bool>,
    pub flush_us: Cell<i64>,
    pub clock_offset_us: Cell<i64>,
    pub settings: Cell<Settings>,
    /// The worker ID that each reload set, and when.
    pub reloads: RefCell<Vec<(i32, Duration)>>,
    pub holder: Cell<u64>,
    /// The highest ID returned from this data directory.
    pub highest: Cell<i64>,
}

/// A process.
pub struct Session {
    pub server: Rc<Server>,
    pub memory: Rc<SharedMemory>,
    pub database: Rc<Database>,
    pub permit: Cell<Option<Permit>>,
    /// The process's configuration, and when it got it.
    pub settings: Cell<(Settings, Duration)>,
    /// The same time as the library knows it, once it is loaded.
    pub current_at: Cell<Option<Duration>>,
    pub client: RefCell<LeaseClient>,
    pub busy: Cell<bool>,
}

/// A session in the middle of a call.
pub struct ActiveCall<'a> {
    pub world: &'a World,
    pub session: &'a Session,
    pub latest_reading_us: Cell<i64>,
    /// It found a lock taken by a call further up the stack, which cannot go on until this one ends.
    pub blocked: Cell<bool>,
    /// The registry's restart time, as this call last read it.
    pub registry_restarted: Cell<Option<i64>>,
}

/// A call that would block on a lock, or whose server has died, gives up as if cancelled.
fn cancelled() -> Error {
    Kind::NotReady.error("cancelled")
}

impl ActiveCall<'_> {
    fn try_lock<'a>(&self, lock: &'a RefCell<()>) -> Option<RefMut<'a, ()>> {
        lock.try_borrow_mut().inspect_err(|_| self.blocked.set(true)).ok()
    }

    pub fn yield_to_others(&self) -> Result<()> {
        self.world.interleave_events();
        if self.session.memory.dead.get() { Err(cancelled()) } else { Ok(()) }
    }
}

impl Environment for ActiveCall<'_> {
    fn now_us(&self) -> i64 {
        self.world.interleave_events();
        let now = self.world.time_us.get() + self.session.server.clock_offset_us.get();
        self.latest_reading_us.set(self.latest_reading_us.get().max(now));
        self.world.interleave_events();
        now
    }

    fn monotonic(&self) -> Duration {
        Duration::from_micros(self.world.time_us.get() as u64)
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        if self.blocked.get() {
            return Err(cancelled());
        }
        // Oversleeping keeps long waits cheap, and is allowed of any process.
        self.world.pass_time(time.as_micros() as i64 * self.world.pick(1..8));
        self.yield_to_others()
    }

    fn random(&self) -> i64 {
        self.world.pick(i64::MIN..i64::MAX)
    }

    fn settings(&self) -> Result<SettingsSnapshot> {
        let (settings, at) =
            (self.session.settings.get().0, self.session.current_at.get().unwrap());
        Ok(SettingsSnapshot {
            settings,
            at,
            reload_is_pending: self.world.reload_is_pending(self.session),
        })
    }

    fn generator(&self) -> &Generator {
        &self.session.memory.generator
    }

    fn timeline(&self) -> Timeline {
        self.session.server.timeline.get()
    }

    /// No simulated server goes on following its source, and each recovery is from a backup.
    fn data_directory(&self) -> DataDirectory {
        DataDirectory { filled_at: i64::MAX / 2, was_restored: true, ..DataDirectory::default() }
    }

    fn read_file(&self) -> io::Result<(Vec<u8>, BirthTime)> {
        if self.world.fault(20) {
            return Err(io::ErrorKind::Other.into());
        }
        let server = &self.session.server;
        let bytes = server.file.borrow().last().cloned().flatten();
        Ok((bytes.ok_or(io::ErrorKind::NotFound)?, server.birth.get()))
    }

    fn write_file(&self, contents: &ServerHorizon) -> io::Result<()> {
        self.write_file_lazily(contents)?;
        for _ in 0..2 {
            self.world.pass_time(self.session.server.flush_us.get() / 2);
            if self.yield_to_others().is_err() || self.world.fault(60) {
                return Err(io::ErrorKind::Other.into());
            }
        }
        let mut versions = self.session.server.file.borrow_mut();
        let older = versions.len() - 1;
        versions.drain(..older);
        Ok(())
    }

    fn write_file_lazily(&self, contents: &ServerHorizon) -> io::Result<()> {
        if self.yield_to_others().is_err() || self.world.fault(15) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let server = &self.session.server;
        server.file.borrow_mut().push(Some(contents.encode(server.birth.get())));
        Ok(())
    }
}

impl Host for ActiveCall<'_> {
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.yield_to_others()?;
        f(&mut *self.session.memory.state.try_borrow_mut().map_err(|_| cancelled())?)
    }

    fn read_database(&self) -> Result<DatabaseHorizon> {
        let read = || self.yield_to_others().map(|()| self.session.database.now().stored);
        Ok(DatabaseHorizon {
            layout: read()?.layout,
            horizon: read()?.horizon,
            seal: read()?.seal,
            owner: read()?.owner,
        })
    }

    fn ask_old_primary(&self) -> Option<i32> {
        self.world.interleave_events();
        self.session.server.old_primary.get()
    }

    fn try_file_lock<T>(&self, f: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.yield_to_others()?;
        self.try_lock(&self.session.memory.file_lock).map(|_held| f()).transpose()
    }

    fn try_database_lock<T>(
        &self,
        f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>,
    ) -> Result<Option<T>> {
        let database = &self.session.database;
        let Some(_held) = self.try_lock(&database.lock) else { return Ok(None) };
        let mut new = database.now().stored;
        let result = f(&mut new)?;
        if new != database.now().stored {
            let steps: [&dyn Fn(&mut DatabaseVersion); 4] = [
                &|it| it.stored.owner = new.owner,
                &|it| it.stored.layout = new.layout,
                &|it| it.stored.horizon = new.horizon,
                &|it| it.stored.seal = new.seal,
            ];
            for step in steps {
                self.yield_to_others()?;
                if self.world.fault(40) {
                    return Err(cancelled());
                }
                database.write(step);
            }
        }
        Ok(Some(result))
    }
}

//! The schedule, and the promises that are checked at every ID.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::machine::{ActiveCall, Database, DatabaseVersion, Server, Session, SharedMemory};
use super::registry::Store;
use crate::id::error::Result;
use crate::id::format::shard::Sharding;
use crate::id::generator::host::Host;
use crate::id::generator::origin::{Timeline, TimelineStart};
use crate::id::generator::owner::Owner;
use crate::id::generator::settings::{Settings, current_at};
use crate::id::generator::state_file::ServerHorizon;
use crate::id::generator::{admin, call};
use crate::id::lease::claim::LeaseClient;
use crate::id::tests::fake::START;

const EVENTS: usize = 120;
const TTL: i64 = 3000;

/// Each server has two sessions in each of two databases, and then its lease worker.
const LEASE_WORKER: usize = 4;

pub struct World {
    rng: RefCell<fastrand::Rng>,
    pub time_us: Cell<i64>,
    pub registry: RefCell<Store>,
    sessions: [RefCell<Vec<Rc<Session>>>; 2],
    leased: bool,
    /// The registry loses data. That is safe if no clock is ahead, and servers agree on `max_lead`.
    registry_loses_data: bool,
    faults_are_off: Cell<bool>,
    depth: Cell<u32>,
    /// A source of worker IDs and holders that nobody has used.
    fresh: Cell<i32>,
    issued: RefCell<HashSet<i64>>,
}

impl World {
    /// Runs one schedule, and returns how many IDs were issued under faults.
    pub fn run(seed: u64) -> u64 {
        let world = Self {
            rng: RefCell::new(fastrand::Rng::with_seed(seed)),
            time_us: Cell::new(START * 1000),
            registry: RefCell::default(),
            sessions: Default::default(),
            leased: seed % 2 == 1,
            registry_loses_data: seed % 4 == 3,
            faults_are_off: Cell::new(false),
            depth: Cell::new(0),
            fresh: Cell::new(0),
            issued: RefCell::default(),
        };
        let fields = world.one_of(["worker=12 sequence=2", "sequence=3 worker=12"]);
        let unit = world.one_of(["1ms", "1ms", "10ms", "1s"]);
        let layout = format!("epoch=0 time=42 {fields} unit={unit}").parse().unwrap();
        let leads = [(); 2].map(|()| world.one_of([0, 0, 50, 20_000]));
        for n in 0..2 {
            let server = Rc::new(Server { file: vec![None].into(), ..Server::default() });
            world.move_to_new_directory(&server, Some(TimelineStart::NewCluster));
            let max_wait = world.one_of([0, 2000]);
            let max_lead = leads[if world.registry_loses_data { 0 } else { n }];
            server.settings.set(Settings {
                layout,
                max_wait,
                max_lead,
                worker: 0,
                leased: world.leased,
            });
            world.change_worker(&server);
            world.start_server(n, server, [DatabaseVersion::default(); 2], true);
        }
        for _ in 0..EVENTS {
            world.event();
        }
        let issued = world.issued.borrow().len() as u64;
        world.check_recovery();
        issued
    }

    pub fn pick(&self, range: Range<i64>) -> i64 {
        self.rng.borrow_mut().i64(range)
    }

    fn one_of<T: Copy, const N: usize>(&self, choices: [T; N]) -> T {
        choices[self.pick(0..N as i64) as usize]
    }

    /// True one time in `odds`.
    pub fn fault(&self, odds: i64) -> bool {
        !self.faults_are_off.get() && self.pick(0..odds) == 0
    }

    /// The true time, which is also the registry's clock.
    pub fn time_ms(&self) -> i64 {
        self.time_us.get() / 1000
    }

    pub fn pass_time(&self, us: i64) {
        self.time_us.set(self.time_us.get() + us);
    }

    /// Lets anything at all happen in the middle of a call.
    pub fn interleave_events(&self) {
        self.pass_time(self.pick(0..30));
        while self.depth.get() < 3 && self.fault(10) {
            self.event();
        }
    }

    fn event(&self) {
        self.depth.set(self.depth.get() + 1);
        let (n, slot) = (self.one_of([0, 0, 1]), self.pick(0..4) as usize);
        let session = self.session(n, slot);
        let server = session.server.clone();
        let scale_us = self.one_of([500, 20_000, 1_500_000, 8_000_000]);
        match self.pick(0..100) {
            0..44 => _ = self.generate(&session),
            44..47 => {
                let fresh = self.connect(&server, &session.memory, &session.database);
                self.sessions[n].borrow_mut()[slot] = fresh;
            }
            47..49 => server.flush_us.set(self.one_of([0, 0, 200_000, 1_100_000, 9_000_000])),
            49..51 if self.registry_loses_data => {
                let mut registry = self.registry.borrow_mut();
                match self.pick(0..4) {
                    0 => registry.take_copy(),
                    1 => registry.fail_back(),
                    _ => registry.restart(self.fault(2)),
                }
            }
            49..62 => self.pass_time(self.pick(0..scale_us)),
            62..70 => {
                let offset = self.one_of([0, server.clock_offset_us.get()]);
                self.set_clock(&server, offset + self.pick(-scale_us..scale_us));
            }
            70..74 => {
                let databases = [self.any_moment(n, 0), self.any_moment(n, 1)];
                if self.fault(2) {
                    let mut versions = server.file.borrow_mut();
                    let kept = self.pick(0..versions.len() as i64) as usize;
                    *versions = vec![versions[kept].clone()];
                }
                self.start_server(n, server, databases, self.fault(2));
            }
            74..76 => self.change_worker(&server),
            76..78 => self.advance(&session, scale_us),
            78..80 => self.restore(n, slot % 2),
            80 => self.clone_other(n),
            86 => self.fail_over(n),
            81..83 => self.registry.borrow_mut().deliver_late(self.time_ms()),
            83..86 => self.lease(n, false),
            _ => self.lease(n, true),
        }
        self.depth.set(self.depth.get() - 1);
    }

    fn session(&self, n: usize, slot: usize) -> Rc<Session> {
        self.sessions[n].borrow()[slot].clone()
    }

    /// A database as some prefix of its WAL leaves it.
    fn any_moment(&self, n: usize, database: usize) -> DatabaseVersion {
        let session = self.session(n, database);
        let wal = session.database.wal.borrow();
        let last = wal.len() as i64 - 1;
        wal[self.one_of([last, self.pick(0..last + 1)]) as usize]
    }

    fn next_fresh(&self) -> i32 {
        self.fresh.replace(self.fresh.get() + 1)
    }

    fn change_worker(&self, server: &Server) {
        let worker =
            if self.leased { self.one_of([0, 0, 1, -1]) } else { 4095 - self.next_fresh() };
        server.settings.set(Settings { worker, ..server.settings.get() });
        server.reloads.borrow_mut().push((worker, self.next_moment()));
        server.has_inherited_worker.set(false);
    }

    /// A moment that is later than every one before.
    fn next_moment(&self) -> Duration {
        self.pass_time(1);
        Duration::from_micros(self.time_us.get() as u64)
    }

    fn set_clock(&self, server: &Server, offset_us: i64) {
        server.clock_offset_us.set(if self.registry_loses_data {
            offset_us.min(0)
        } else {
            offset_us
        });
    }

    /// Has a process take a reload, or be in a statement that began before it, and load the library.
    fn configure(&self, session: &Session) {
        let (settings, now) = (session.server.settings.get(), self.next_moment());
        if session.settings.get().0 != settings && !self.fault(2) {
            session.settings.set((settings, now));
            session.current_at.set(session.current_at.get().and(Some(now)));
            session.permit.set(None);
        }
        if session.current_at.get().is_none() {
            let (age, pending) = (now - session.settings.get().1, self.reload_is_pending(session));
            session.current_at.set(Some(current_at(now, age, pending)));
        }
    }

    /// Whether a process has had the signal for a reload that it has not taken. Only the latest signal
    /// can still be on its way, because the postmaster signals every process before it reloads again.
    pub fn reload_is_pending(&self, session: &Session) -> bool {
        let (own, since) = session.settings.get();
        let reloads = session.server.reloads.borrow();
        let mut missed = reloads.iter().filter(|(_, at)| *at > since);
        own != session.server.settings.get()
            && missed.next().is_some_and(|(_, at)| {
                let waited_ms = self.time_ms() - at.as_millis() as i64;
                missed.next().is_some() || waited_ms > 500 || self.fault(2)
            })
    }

    fn connect(
        &self,
        server: &Rc<Server>,
        memory: &Rc<SharedMemory>,
        database: &Rc<Database>,
    ) -> Rc<Session> {
        Rc::new(Session {
            server: server.clone(),
            memory: memory.clone(),
            database: database.clone(),
            permit: Cell::new(None),
            settings: Cell::new((server.settings.get(), self.next_moment())),
            current_at: Cell::new(None),
            client: LeaseClient::new(server.holder.get().to_string(), TTL).into(),
            busy: Cell::new(false),
        })
    }

    /// Kills whatever runs as server `n`, and starts `server` there.
    fn start_server(
        &self,
        n: usize,
        server: Rc<Server>,
        databases: [DatabaseVersion; 2],
        new_postmaster: bool,
    ) {
        if let Some(session) = self.sessions[n].borrow().first() {
            session.memory.dead.set(true);
        }
        if new_postmaster {
            server.holder.set(self.next_fresh() as u64);
        }
        let (memory, databases) = (Rc::default(), databases.map(Database::from));
        let sessions =
            (0..=LEASE_WORKER).map(|slot| self.connect(&server, &memory, &databases[slot % 2]));
        self.sessions[n].replace(sessions.collect());
    }

    /// Replaces one database of the running server `n` with a dump from either server.
    fn restore(&self, n: usize, database: usize) {
        let mut dump = self.any_moment(self.one_of([0, 1]), self.one_of([0, 1]));
        // A dump leaves the record of the owner alone.
        dump.stored.owner = self.session(n, database).database.now().stored.owner;
        let dump = Database::from(dump);
        for slot in [database, database + 2] {
            let old = self.session(n, slot);
            self.sessions[n].borrow_mut()[slot] = self.connect(&old.server, &old.memory, &dump);
        }
    }

    /// Replaces server `n` with a copy of the other, with or without its state file.
    fn clone_other(&self, n: usize) {
        let (original, copy) = (self.session(1 - n, 0).server.clone(), Rc::new(Server::default()));
        let file = original.file.borrow().last().cloned().flatten();
        copy.file.replace(vec![file.filter(|_| self.fault(2))]);
        self.set_clock(&copy, self.pick(-5_000_000..1_000_000));
        copy.settings.set(original.settings.get());
        copy.timeline.set(original.timeline.get());
        let start =
            self.one_of([None, Some(TimelineStart::Promotion), Some(TimelineStart::Recovery)]);
        self.move_to_new_directory(&copy, start);

        // An operator gives a new worker ID only to the copies that the manual says cannot be told.
        let worker = original.settings.get().worker;
        let file = copy.file.borrow()[0].as_deref().map(|it| ServerHorizon::decode(it, 0).unwrap());
        let databases = [0, 1].map(|it| self.any_moment(1 - n, it).moved());
        let names_original =
            |owner: Owner| (owner.worker, owner.timeline) == (worker, original.timeline.get().id);
        if start == Some(TimelineStart::Promotion) {
            copy.old_primary.set(Some(worker));
        }
        if copy.old_primary.get().is_some()
            || names_original(file.unwrap_or_default().owner.owner())
            || databases.iter().all(|it| it.stored.owner.is_some_and(names_original))
        {
            copy.reloads.borrow_mut().push((worker, self.next_moment()));
            copy.has_inherited_worker.set(true);
        } else if !self.leased {
            self.change_worker(&copy);
        }
        self.start_server(n, copy, databases, true);
    }

    /// Replaces server `n` with a promoted standby that has all of its data, and its worker ID.
    fn fail_over(&self, n: usize) {
        let server = self.session(n, 0).server.clone();
        if !server.has_inherited_worker.get() {
            server.old_primary.set(None);
            self.move_to_new_directory(&server, Some(TimelineStart::Promotion));
            let databases = [0, 1].map(|it| self.session(n, it).database.now().moved());
            self.start_server(n, server, databases, true);
        }
    }

    /// Gives the state file a new birth time, and the server a new timeline if something starts one.
    fn move_to_new_directory(&self, server: &Server, start: Option<TimelineStart>) {
        server.birth.set(self.next_moment().as_nanos() as i64);
        if let Some(start) = start {
            server.timeline.set(Timeline { id: server.timeline.get().id + 1, start });
        }
    }

    /// Runs a call in an idle session. Its result counts only if the server is still up.
    fn call<T>(&self, session: &Session, f: impl FnOnce(&ActiveCall) -> Result<T>) -> Option<T> {
        if session.busy.replace(true) {
            return None;
        }
        self.configure(session);
        let (latest_reading_us, blocked, registry_restarted) = Default::default();
        let host =
            ActiveCall { world: self, session, latest_reading_us, blocked, registry_restarted };
        let result = f(&host);
        session.busy.set(false);
        result.ok().filter(|_| !session.memory.dead.get())
    }

    fn generate(&self, session: &Session) -> Option<i64> {
        let (on_server, in_database) =
            (session.server.highest.get(), session.database.now().highest);
        let newest_used = session.memory.newest_used.get();
        let shard = self.fault(5).then(|| Sharding::new(2, b"hash").unwrap().shard(1).unwrap());
        let (id, clock_us) = self.call(session, |host| {
            Ok((call::next_id(host, &session.permit, shard)?, host.latest_reading_us.get()))
        })?;
        let Settings { layout, max_lead, .. } = session.server.settings.get();
        assert!(id > on_server, "{id} is not above the server's {on_server}");
        assert!(id > in_database, "{id} is not above the database's {in_database}");
        assert!(self.issued.borrow_mut().insert(id), "{id} was issued twice");
        assert!(layout.split(id).time <= clock_us / 1000 + max_lead, "{id} is from the future");
        let time = layout.split(id).time;
        assert!(time < session.database.now().stored.horizon, "the database does not cover {id}");
        for version in session.server.file.borrow().iter() {
            let stored = ServerHorizon::decode(version.as_deref().unwrap(), 0).unwrap();
            assert!(time < stored.horizon, "a loss of power could leave {id} uncovered");
        }
        if !self.leased {
            let reloads = session.server.reloads.borrow();
            let used = reloads.iter().position(|it| it.0 == layout.split(id).worker).unwrap();
            assert!(used >= newest_used, "{id} has a worker ID that was given up");
            session.memory.newest_used.set(session.memory.newest_used.get().max(used));
        }
        self.record(session, id);
        Some(id)
    }

    fn record(&self, session: &Session, id: i64) {
        session.server.highest.set(session.server.highest.get().max(id));
        session.database.write(|it| it.highest = it.highest.max(id));
    }

    fn advance(&self, session: &Session, scale_us: i64) {
        let time = (self.time_us.get() + self.pick(-scale_us..scale_us)) / 1000;
        let ids = session.server.settings.get().layout.ids_at(time);
        let id = self.pick(*ids.start()..*ids.end() + 1);
        if self.call(session, |host| admin::advance(host, id)).is_some() {
            self.record(session, id);
        }
    }

    /// Has the lease worker renew, or release as at a shutdown while sessions are still generating.
    fn lease(&self, n: usize, renew: bool) {
        let session = self.session(n, LEASE_WORKER);
        self.call(&session, |mut host| {
            let mut client = session.client.borrow_mut();
            if self.leased && renew {
                let _ = client.renew(host, &mut { host });
            } else if let Some(lease) = host.with_state(|state| Ok(state.give_up_lease(host)))? {
                let _ = client.release(&mut host, lease);
            }
            Ok(())
        });
    }

    /// Once the faults stop and time has passed, every session gets an ID. Only a copy needs an
    /// operator for that.
    fn check_recovery(&self) {
        self.faults_are_off.set(true);
        for n in 0..2 {
            let server = self.session(n, 0).server.clone();
            server.flush_us.set(0);
            if server.has_inherited_worker.get() && !self.leased {
                self.change_worker(&server);
            }
            // The first renewal may only start the wait for a competitor, or for a registry that restarted.
            for _ in 0..2 {
                self.pass_time(3_600_000_000);
                self.lease(n, true);
            }
            for slot in 0..LEASE_WORKER {
                assert!(
                    self.generate(&self.session(n, slot)).is_some(),
                    "server {n} did not recover"
                );
            }
        }
    }
}

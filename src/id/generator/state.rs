//! The generator's server-wide state, which the slow path reads and changes under one lock.
//!
//! [`State`] lives in shared memory, so it holds no pointer and has a fixed (`repr(C)`) shape.

use std::io;

use super::environment::Environment;
use super::layout_check;
use super::lease_state::{LeaseState, RenewalState};
use super::old_primary::OldPrimary;
use super::origin::Timeline;
use super::owner::Owner;
use super::reserve::FlushDuration;
use super::settings::{Settings, UNKNOWN_AGE};
use super::state_file::{self, ServerHorizon};
use crate::id::error::{Kind, Result};
use crate::id::format::layout::Layout;

/// The three highest bits of every seal. With them, monitoring tools see the seal's sequence as less
/// than half used, whether they count from its minimum or from zero.
const SEAL_PREFIX: i64 = -1 << 62;

/// What is stored as the seal of a horizon that must not have a valid one.
pub const NO_SEAL: i64 = SEAL_PREFIX;

/// What each database stores, so that it reaches standbys and backups with the data. A dump has the
/// layout and the horizon.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DatabaseHorizon {
    /// The packed layout of the database's IDs, or 0.
    pub layout: i64,
    /// The time of every ID that the database generated is before this.
    pub horizon: i64,
    /// Tells whether the running server wrote this horizon. See [`State::seal`].
    pub seal: i64,
    /// The server that last generated IDs in the database, if that was one of this cluster.
    pub owner: Option<Owner>,
}

/// What the next ID depends on, beside the state and the database's horizon.
#[derive(Clone, Copy)]
pub(in crate::id) struct Reading {
    pub settings: Settings,
    pub last_id: i64,
    pub now: i64,
}

/// The server-wide state. It starts afresh whenever shared memory does.
#[derive(Debug, Default)]
#[repr(C)]
pub struct State {
    /// What the state file is known to cover, once `loaded`.
    pub(in crate::id) file: ServerHorizon,
    /// The file's horizon when it was loaded. Earlier times may have been used before a restart.
    pub(in crate::id) floor: i64,
    /// A random number from which seals are made. Each restart and reset picks a new one.
    pub(in crate::id) seal_key: i64,
    /// The newest settings that any process has read, and when (monotonic microseconds).
    settings: Settings,
    settings_at: u64,
    /// The lease on the worker ID, if a registry is set.
    pub lease: LeaseState,
    /// The `errno` of the last write if it failed, else 0.
    pub(in crate::id) write_errno: i32,
    pub(in crate::id) loaded: bool,
    pub(in crate::id) flush: FlushDuration,
    /// The server's timeline, once `loaded`.
    pub(super) timeline: Timeline,
    pub(super) old_primary: OldPrimary,
    /// The state of the background worker that renews the lease.
    pub renewal: RenewalState,
}

impl State {
    /// Reads the state file, once. Callers first check that the server is not in recovery, since a
    /// standby's state must start from the file as it is at the promotion.
    pub(in crate::id) fn load(&mut self, host: &impl Environment) -> Result<()> {
        if !self.loaded {
            self.file = match host.read_file() {
                Ok((bytes, birth)) => ServerHorizon::decode(&bytes, birth)?,
                Err(error) if error.kind() == io::ErrorKind::NotFound => ServerHorizon::default(),
                Err(error) => return Err(state_file::io_error("read", &error)),
            };
            self.start_from_file(host);
        }
        Ok(())
    }

    /// Makes the file's horizon the floor, and invalidates all seals.
    pub(in crate::id) fn start_from_file(&mut self, host: &impl Environment) {
        self.floor = self.file.horizon;
        self.timeline = host.timeline();
        self.seal_key = SEAL_PREFIX | (host.random() as u64 >> 3) as i64;
        self.loaded = true;
    }

    /// The seal, which shows that this run of the server wrote a database's `horizon`.
    ///
    /// Under a sealed horizon, no ID of the database is above the server's last ID, so the rest of
    /// the reserved time is free to use. Under any other horizon, IDs may reach all the way up to it.
    pub fn seal(&self, horizon: i64) -> i64 {
        self.seal_key ^ horizon
    }

    /// Whether this run of the server wrote the database's horizon.
    pub(in crate::id) fn has_sealed(&self, database: &DatabaseHorizon) -> bool {
        self.loaded && database.seal == self.seal(database.horizon)
    }

    /// Whether the database has the file's layout, horizon and owner, under a valid seal.
    pub(super) fn has_sealed_file_horizon(&self, database: &DatabaseHorizon) -> bool {
        self.has_sealed(database)
            && database.horizon >= self.file.horizon
            && database.layout == self.file.layout
            && database.owner == Some(self.file.owner.owner())
    }

    /// The floor that a database's horizon sets: the horizon itself, unless it is sealed.
    pub(in crate::id) fn database_floor(&self, database: &DatabaseHorizon) -> i64 {
        if self.has_sealed(database) { 0 } else { database.horizon }
    }

    /// The time of every ID that this server has generated is before this.
    pub fn used_until(&mut self, host: &impl Environment) -> Result<i64> {
        self.load(host)?;
        let Some(layout) = Layout::unpack(self.file.layout) else { return Ok(self.floor) };
        let last_time = layout.split(host.generator().last()).time;
        Ok(last_time.saturating_add(1).max(self.floor))
    }

    /// Publishes this process's settings if they are the newest, and returns the newest. A change
    /// ends all permits.
    ///
    /// A statement that is running during a reload cannot read the new values itself, so it follows
    /// the processes that have.
    pub fn sync_settings(&mut self, host: &impl Environment) -> Result<Settings> {
        let snapshot = host.settings()?;
        let at = snapshot.at.as_micros() as u64;
        // Settings of unknown age may be the newer ones, so they yield only to settings that are current.
        let cannot_tell =
            snapshot.reload_is_pending && self.settings_at == UNKNOWN_AGE.as_micros() as u64;
        if at > self.settings_at && !cannot_tell {
            if snapshot.settings != self.settings {
                host.generator().revoke();
            }
            (self.settings, self.settings_at) = (snapshot.settings, at);
        }
        Ok(if self.settings_at == 0 { snapshot.settings } else { self.settings })
    }

    /// The worker ID to generate under: the leased one, or the setting, which is -1 if unset.
    pub(in crate::id) fn worker(&self, settings: &Settings) -> Result<i32> {
        let worker = if settings.leased { self.lease.held()?.worker } else { settings.worker };
        if worker < 0 {
            return Err(Kind::NotReady.error("snowflake_id.worker_id is not set").hint(format!(
                "Pick a number from 0 to {} that no other server uses, and run as a superuser: \
                 LOAD 'snowflake_id'; ALTER SYSTEM SET snowflake_id.worker_id = {}; \
                 SELECT pg_reload_conf();",
                settings.layout.max_worker(),
                settings.layout.max_worker().min(1),
            )));
        }
        check_worker(&settings.layout, worker)?;
        Ok(worker)
    }

    /// Brings the state up to date with this process's settings and the state file, and reads the
    /// last ID and the clock.
    pub(in crate::id) fn refresh(&mut self, host: &impl Environment) -> Result<Reading> {
        let settings = self.sync_settings(host)?;
        self.load(host)?;
        // The clock comes last. Otherwise another session's newer ID could make it look behind.
        Ok(Reading { settings, last_id: host.generator().last(), now: host.now() })
    }

    /// This server, as the owner of IDs that it generates under these settings.
    pub(super) fn this_server(&self, settings: &Settings) -> Owner {
        let worker = if settings.leased { -1 } else { settings.worker };
        Owner { worker, timeline: self.timeline.id, is_elsewhere: false }
    }

    /// Fails if this server or database has IDs of another layout.
    pub(in crate::id) fn check_layout(
        &self,
        database: &DatabaseHorizon,
        layout: &Layout,
    ) -> Result<()> {
        layout_check::check_server(self.file.layout, layout)?;
        layout_check::check_database(database.layout, layout)
    }
}

/// Fails if the layout has too few bits for `worker`.
pub(in crate::id) fn check_worker(layout: &Layout, worker: i32) -> Result<()> {
    let max = layout.max_worker();
    if worker > max {
        return Err(Kind::NotReady
            .error(format!("worker ID {worker} is too wide for layout \"{layout}\""))
            .hint(format!("Set snowflake_id.worker_id to a number from 0 to {max}, and reload.")));
    }
    Ok(())
}

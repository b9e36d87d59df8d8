//! Connects the generator in [`crate::id`] to this PostgreSQL process.
//!
//! [`Backend`] gives the generator its clocks, locks and storage. The functions below it are what
//! the SQL functions call.

use std::io;
use std::time::Duration;

use pgrx::pg_sys::{ExtensionRelationId, InvalidOid};

use super::session::{LAST_ID, PERMIT};
use super::{horizon_sequences, origin, settings, settled, shared, state_file_io};
use crate::id::error::{Kind, Result};
use crate::id::format::shard::Shard;
use crate::id::generator::call;
use crate::id::generator::environment::Environment;
use crate::id::generator::host::Host;
use crate::id::generator::last_id::{Attempt, Generator};
use crate::id::generator::origin::{DataDirectory, Timeline};
use crate::id::generator::owner::BirthTime;
use crate::id::generator::settings::SettingsSnapshot;
use crate::id::generator::state::{DatabaseHorizon, State};
use crate::id::generator::state_file::ServerHorizon;
use crate::id::settled::highest_id::highest_id;
use crate::pg::lock::ObjectLock;
use crate::pg::{clock, proc_array, process, role, xact};

/// The current process, which is a backend or the background worker for the lease.
pub struct Backend;

impl Environment for Backend {
    fn now_us(&self) -> i64 {
        clock::now_us()
    }

    #[inline(always)]
    fn now(&self) -> i64 {
        clock::now()
    }

    fn monotonic(&self) -> Duration {
        clock::monotonic()
    }

    fn sleep(&self, time: Duration) -> Result<()> {
        process::sleep(time);
        self.check_for_cancel()
    }

    fn check_for_cancel(&self) -> Result<()> {
        pgrx::check_for_interrupts!();
        Ok(())
    }

    fn random(&self) -> i64 {
        getrandom::u64().expect("the operating system provides random numbers") as i64
    }

    fn settings(&self) -> Result<SettingsSnapshot> {
        settings::snapshot()
    }

    fn generator(&self) -> &Generator {
        shared::get().generator()
    }

    fn timeline(&self) -> Timeline {
        origin::timeline()
    }

    fn data_directory(&self) -> DataDirectory {
        origin::data_directory()
    }

    fn read_file(&self) -> io::Result<(Vec<u8>, BirthTime)> {
        state_file_io::read()
    }

    fn write_file(&self, contents: &ServerHorizon) -> io::Result<()> {
        process::with_wait_event(|| state_file_io::write(contents))
    }

    fn write_file_lazily(&self, contents: &ServerHorizon) -> io::Result<()> {
        state_file_io::write_lazily(contents)
    }
}

impl Host for Backend {
    fn with_state<T>(&self, f: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        shared::get().with_state(f)
    }

    fn read_database(&self) -> Result<DatabaseHorizon> {
        horizon_sequences::read()
    }

    fn try_database_lock<T>(
        &self,
        f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>,
    ) -> Result<Option<T>> {
        horizon_sequences::try_change(f)
    }

    fn try_file_lock<T>(&self, f: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        // No real extension lies outside every database, so nothing else takes this lock.
        let name = u32::from_be_bytes(*b"snow").into();
        ObjectLock::new(InvalidOid, ExtensionRelationId, name).try_with(f).transpose()
    }

    fn ask_old_primary(&self) -> Option<i32> {
        origin::ask_old_primary()
    }

    fn before_generating(&self) {
        settled::take_id_lock();
    }

    fn wake_lease_worker(&self) {
        proc_array::set_latch(shared::get().with_state(|state| state.renewal.pid));
    }
}

/// The fast path: the next ID, if it takes no lock, wait or call into PostgreSQL. Never panics.
#[inline(always)]
pub fn try_next(shard: Option<Shard>) -> Option<i64> {
    // SAFETY: nothing below changes `PERMIT` while this reference lives. A copy would cost more.
    let permit = unsafe { (*PERMIT.as_ptr()).as_ref() }?;
    if !settled::has_id_lock() || xact::is_read_only() {
        return None;
    }
    match shared::attached()?.generator().attempt(permit, shard, || Backend.now()) {
        Attempt::Issued(id) => {
            LAST_ID.set(Some(id));
            Some(id)
        }
        Attempt::TooEarly(_) | Attempt::Searching { .. } | Attempt::Uncovered => None,
    }
}

/// The next ID, in `shard` if one is given.
#[inline(always)]
pub fn next(shard: Option<Shard>) -> Result<i64> {
    match try_next(shard) {
        Some(id) => Ok(id),
        None => next_slowly(shard),
    }
}

fn next_slowly(shard: Option<Shard>) -> Result<i64> {
    check_writable("generate an ID")
        .and_then(|()| call::next_id(&Backend, &PERMIT, shard))
        .inspect(|&id| LAST_ID.set(Some(id)))
        .inspect_err(|_| Backend.generator().errors.count())
}

/// The result of `snowflake_settled()`.
pub fn settled() -> Result<i64> {
    check_primary("call snowflake_settled()")?;
    settled::bound(|| highest_id(&Backend))
}

/// The generator, unless this backend cannot attach to the shared memory.
pub fn try_generator() -> Result<&'static Generator> {
    Ok(shared::attach()?.generator())
}

/// Fails on a standby. `action` completes the message "cannot …".
pub fn check_primary(action: &str) -> Result<()> {
    if xact::is_standby() {
        return Err(Kind::ReadOnly
            .error(format!("cannot {action} on a standby"))
            .hint("Connect to the primary."));
    }
    Ok(())
}

fn check_writable(action: &str) -> Result<()> {
    if xact::is_read_only() {
        check_primary(action)?;
        return Err(Kind::ReadOnly.error(format!("cannot {action} in a read-only transaction")));
    }
    Ok(())
}

/// Runs a superuser's change to the horizons, and makes it durable even if no commit follows.
pub fn change_horizons<T>(function: &str, f: impl FnOnce(&Backend) -> Result<T>) -> Result<T> {
    if !role::is_superuser() {
        return Err(Kind::Forbidden.error(format!("must be superuser to call {function}")));
    }
    check_writable(&format!("call {function}"))?;
    let result = f(&Backend)?;
    xact::flush_wal();
    Ok(result)
}

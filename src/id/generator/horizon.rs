//! The slow path: making time durable before any ID uses it, without holding anyone up.
//!
//! Invariants:
//!
//! 1. An ID's time is before the horizon in the state file, before the horizon of the database that
//!    issues it, and before the end of the lease. A [`Permit`] exists only after all three are
//!    stored, so a crash at any step loses reserved time and nothing else.
//! 2. An ID's time is not before any *floor*: the file's horizon at start, a database horizon that
//!    this server did not write, and the start of the lease.
//! 3. A floor enters the shared word only once the clock allows passing it. So a database whose
//!    horizon is far ahead holds up no other.
//!
//! A permit ends a margin before the horizon. The first call to get there flushes, and the others
//! find the file's lock taken and go on within the margin.

use super::environment::Environment;
use super::host::Host;
use super::last_id::Permit;
use super::next_id::TooEarly;
use super::plan::{NextIdPlan, plan};
use super::settings::Settings;
use super::state::{DatabaseHorizon, State};
use super::state_file::{self, ServerHorizon};
use crate::id::error::Result;
use crate::id::format::shard::Shard;

/// The outcome of [`permit`].
pub enum PermitAnswer {
    /// Go ahead.
    Permit(Permit),
    /// Wait for the clock, then ask again.
    TooEarly(Settings, TooEarly),
    /// The time is not covered yet, and someone else is seeing to it. Ask again soon.
    Busy,
}

/// What the horizons allow as they stand.
struct Offer {
    answer: PermitAnswer,
    /// The file's horizon is within the margin, or passed.
    flush: bool,
}

/// Covers the next ID, moving the horizons if it is near them.
pub fn request_permit(host: &impl Host, shard: Option<Shard>) -> Result<PermitAnswer> {
    let (Offer { answer, flush }, stored) = offer(host, shard)?;
    if !flush {
        return Ok(answer);
    }
    match host.try_file_lock(|| move_file(host, &stored, shard)) {
        Ok(None) => Ok(answer),
        Err(error) if matches!(answer, PermitAnswer::Busy) => Err(error),
        // A flush ahead of need may fail: `snowflake_status` shows that, and the margin still serves.
        Ok(Some(())) | Err(_) => Ok(offer(host, shard)?.0.answer),
    }
}

/// Brings the database's horizon up to the file's, and says what the two allow.
fn offer(host: &impl Host, shard: Option<Shard>) -> Result<(Offer, DatabaseHorizon)> {
    // Most calls find that done, and need no lock on the database. A sealed reading is whole.
    let seen = host.read_database()?;
    let (ready, behind) = host.with_state(|state| {
        let plan = state.has_sealed(&seen).then(|| plan(host, state, &seen, shard)).transpose()?;
        let behind = seen.horizon < state.file.horizon || seen.layout != state.file.layout;
        Ok((plan.map(|plan| assess(host, state, &seen, &plan)), behind))
    })?;
    let ready = match ready {
        Some(offer) if !behind => return Ok((offer, seen)),
        ready => ready.unwrap_or(Offer { answer: PermitAnswer::Busy, flush: false }),
    };

    let moved = host.try_database_lock(|stored| {
        host.with_state(|state| {
            let plan = plan(host, state, stored, shard)?;
            if plan.too_early().is_none() && plan.next.time < file_horizon(state, &plan) {
                let ServerHorizon { layout, horizon } = state.file;
                *stored = DatabaseHorizon { layout, horizon, seal: state.seal(horizon) };
            }
            Ok((assess(host, state, stored, &plan), *stored))
        })
    })?;
    Ok(moved.unwrap_or((ready, seen)))
}

/// The file covers nothing until it has the layout.
fn file_horizon(state: &State, plan: &NextIdPlan) -> i64 {
    if state.file.layout == plan.settings.layout.pack() { state.file.horizon } else { 0 }
}

fn flush_is_due(state: &State, plan: &NextIdPlan) -> bool {
    plan.too_early().is_none() && plan.next.time >= file_horizon(state, plan) - state.flush.margin()
}

fn assess(
    host: &impl Environment,
    state: &State,
    stored: &DatabaseHorizon,
    plan: &NextIdPlan,
) -> Offer {
    let (settings, time) = (plan.settings, plan.next.time);
    let covered = stored.horizon.min(file_horizon(state, plan));
    let answer = if let Some(early) = plan.too_early() {
        PermitAnswer::TooEarly(settings, early)
    } else if time >= covered || stored.layout != state.file.layout {
        PermitAnswer::Busy
    } else {
        // A seal tells other sessions that the floor is passed, so this comes before one is stored.
        host.generator().raise(plan.floor_id);
        // Within the margin, look again halfway: the flush may be done by then, or given up.
        let renew_at = covered - state.flush.margin();
        let until = if time < renew_at { renew_at } else { time.midpoint(covered) + 1 };
        let until = if settings.leased { until.min(state.lease.current.until) } else { until };
        let revocations = host.generator().revocations();
        PermitAnswer::Permit(Permit { settings, worker: plan.worker, until, revocations })
    };
    Offer { answer, flush: flush_is_due(state, plan) }
}

/// Moves the file's horizon, unless another call just has. The caller holds the file's lock.
///
/// How long a flush takes is known only afterwards. So a call that is waiting for it stores a
/// generous horizon, and then lowers that to fit the disk. The lowering needs no flush: both values
/// cover all that will be issued.
fn move_file(host: &impl Host, stored: &DatabaseHorizon, shard: Option<Shard>) -> Result<()> {
    let due = host.with_state(|state| {
        let plan = plan(host, state, stored, shard)?;
        let time = plan.next.time.max(plan.now);
        let horizon = if plan.next.time < file_horizon(state, &plan) {
            state.flush.horizon(time)
        } else {
            state.flush.generous_horizon(time)
        };
        let (layout, before) = (plan.settings.layout.pack(), state.file.horizon);
        let bid = ServerHorizon { layout, horizon: horizon.max(before) };
        Ok(flush_is_due(state, &plan).then_some((bid, time, before)))
    })?;
    let Some((bid, time, before)) = due else { return Ok(()) };

    save(host, bid, |state| {
        state.file.horizon = state.flush.horizon(time).clamp(before, bid.horizon);
    })?;
    let kept = host.with_state(|state| Ok(state.file))?;
    if kept != bid {
        // If this fails, the next restart waits a little longer.
        let _ = host.write_file_lazily(&kept.encode());
    }
    Ok(())
}

/// Writes the state file under its lock, which the caller holds, but not under the state's.
///
/// Memory follows only once the disk has it, in one step with `then`. So a failure or a crash here
/// leaves at worst a horizon on disk that nothing was issued under.
pub(super) fn save(
    host: &impl Host,
    contents: ServerHorizon,
    then: impl FnOnce(&mut State),
) -> Result<()> {
    let start = host.monotonic();
    let written = host.write_file(&contents.encode());
    let took = (host.monotonic() - start).as_millis() as i64;
    host.with_state(|state| {
        if let Err(error) = &written {
            state.write_errno = error.raw_os_error().unwrap_or(0);
            return Err(state_file::io_error("write", error));
        }
        (state.write_errno, state.file) = (0, contents);
        state.flush.record(took);
        then(state);
        Ok(())
    })
}

//! The slow path: makes a span of time durable, and then grants a permit to use it.
//!
//! **The problem.** The last ID lives in shared memory, which a restart, failover or restore loses.
//! If the clock is then behind, the same IDs would be generated again. Storing each ID durably
//! would be far too slow.
//!
//! **The rule.** We store a *horizon*, a time somewhat ahead of the IDs, as `nextval` logs a
//! sequence ahead of its value. The server has a horizon in its state file, and each database has
//! one in a sequence.
//!
//! 1. An ID's time is before the file's horizon, before its database's horizon, and before the end
//!    of the lease. A [`Permit`] is granted only after all three are stored.
//! 2. An ID's time is not before any *floor*. The floors are the file's horizon as it was at server
//!    start, a database's horizon that has no valid seal, and the start of the lease.
//!    [`super::plan`] works out the next ID above these floors, and within the lease.
//!
//! **Why that is enough.** By rule 1, whatever survives a crash or a move includes a horizon above
//! its IDs. By rule 2, the next server to use that data starts at that horizon. A crash between any
//! two steps here only wastes reserved time.
//!
//! **Keeping calls from waiting.** A permit normally ends a margin before the horizon. The first call
//! that reaches the margin flushes a later horizon. Other calls find the file's lock taken, and go on
//! generating within the margin. A floor is applied to the server's last ID only once the clock
//! allows it, so a database whose horizon is far ahead does not hold up other databases.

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

/// The outcome of [`request_permit`].
pub enum PermitAnswer {
    /// The caller may generate.
    Permit(Permit),
    /// The caller must wait for the clock, and then ask again.
    TooEarly(Settings, TooEarly),
    /// No horizon covers the next ID yet, and another call is storing one. Ask again soon.
    Busy,
}

/// What the two horizons allow as they stand.
struct Coverage {
    answer: PermitAnswer,
    /// The next ID is within the margin of the file's horizon, or past that horizon.
    flush_is_due: bool,
    /// The database's horizon that the answer is based on.
    database: DatabaseHorizon,
}

/// Asks for a permit that covers the next ID, and moves the horizons if that ID is near them.
pub fn request_permit(host: &impl Host, shard: Option<Shard>) -> Result<PermitAnswer> {
    let coverage = update_database_horizon(host, shard)?;
    if !coverage.flush_is_due {
        return Ok(coverage.answer);
    }
    let flush = host.try_file_lock(|| move_file_horizon(host, &coverage.database, shard));
    let another_call_is_flushing = matches!(flush, Ok(None));
    if another_call_is_flushing {
        return Ok(coverage.answer);
    }
    // A failed flush fails only a call that has no time covered. Within the margin the call goes on,
    // and `snowflake_status` shows the error.
    if matches!(coverage.answer, PermitAnswer::Busy) {
        flush?;
    }
    Ok(update_database_horizon(host, shard)?.answer)
}

/// Brings the database's horizon up to the file's, and reports what the two allow.
fn update_database_horizon(host: &impl Host, shard: Option<Shard>) -> Result<Coverage> {
    // Most calls find that done already, and need no lock on the database. The seal is written last,
    // so a reading with a valid seal cannot be half of a change. Any other reading is not used.
    let first_reading = host.read_database()?;
    let mut is_up_to_date = false;
    let first_coverage = host.with_state(|state| {
        if !state.has_sealed(&first_reading) {
            return Ok(None);
        }
        let plan = plan(host, state, &first_reading, shard)?;
        is_up_to_date = first_reading.horizon >= state.file.horizon
            && first_reading.layout == state.file.layout;
        Ok(Some(permit_if_covered(host, state, &first_reading, &plan)))
    })?;
    if is_up_to_date && let Some(coverage) = first_coverage {
        return Ok(coverage);
    }

    let updated = host.try_database_lock(|database| {
        host.with_state(|state| {
            let plan = plan(host, state, database, shard)?;
            // The planned ID is above the database's floor. So if the file covers that ID, copying
            // the file's horizon cannot lower a floor. Under this very condition a permit is granted
            // below, which moves the last ID past the floor before the new seal is written.
            if plan.too_early().is_none() && plan.next.time < file_horizon(state, &plan) {
                let ServerHorizon { layout, horizon } = state.file;
                *database = DatabaseHorizon { layout, horizon, seal: state.seal(horizon) };
            }
            Ok(permit_if_covered(host, state, database, &plan))
        })
    })?;
    // If another call has the database's lock, the first reading has to do.
    let busy =
        Coverage { answer: PermitAnswer::Busy, flush_is_due: false, database: first_reading };
    Ok(updated.or(first_coverage).unwrap_or(busy))
}

/// The file's horizon counts only once the file has the layout too, so that the first ID after a
/// reset stores the layout.
fn file_horizon(state: &State, plan: &NextIdPlan) -> i64 {
    if state.file.layout == plan.settings.layout.pack() { state.file.horizon } else { 0 }
}

fn flush_is_due(state: &State, plan: &NextIdPlan) -> bool {
    plan.too_early().is_none() && plan.next.time >= file_horizon(state, plan) - state.flush.margin()
}

/// Grants a permit if both horizons cover the planned ID.
fn permit_if_covered(
    host: &impl Environment,
    state: &State,
    database: &DatabaseHorizon,
    plan: &NextIdPlan,
) -> Coverage {
    let covered_until = database.horizon.min(file_horizon(state, plan));
    let answer = if let Some(too_early) = plan.too_early() {
        PermitAnswer::TooEarly(plan.settings, too_early)
    } else if plan.next.time >= covered_until || database.layout != state.file.layout {
        PermitAnswer::Busy
    } else {
        PermitAnswer::Permit(grant_permit(host, state, plan, covered_until))
    };
    Coverage { answer, flush_is_due: flush_is_due(state, plan), database: *database }
}

fn grant_permit(
    host: &impl Environment,
    state: &State,
    plan: &NextIdPlan,
    covered_until: i64,
) -> Permit {
    // A seal tells other sessions that the last ID is past the database's floor. This makes it so.
    host.generator().raise(plan.floor_id);

    let margin_start = covered_until - state.flush.margin();
    let mut until = if plan.next.time < margin_start {
        margin_start
    } else {
        // Within the margin, come back halfway: the flush may have finished or failed by then.
        // `until` is exclusive, and must be past the planned ID.
        plan.next.time.midpoint(covered_until) + 1
    };
    if plan.settings.leased {
        until = until.min(state.lease.current.until);
    }
    let revocations = host.generator().revocations();
    Permit { settings: plan.settings, worker: plan.worker, until, revocations }
}

/// Moves the file's horizon, unless another call just did. The caller holds the file's lock.
///
/// The new horizon must outlast the flush, and how long a flush takes is known only afterwards. So
/// a call that has to wait for the flush stores a generous horizon, and then lowers it to suit the
/// disk. Lowering needs no flush, because no permit is based on the higher value.
fn move_file_horizon(
    host: &impl Host,
    database: &DatabaseHorizon,
    shard: Option<Shard>,
) -> Result<()> {
    let change = host.with_state(|state| {
        let plan = plan(host, state, database, shard)?;
        if !flush_is_due(state, &plan) {
            return Ok(None);
        }
        let time = plan.next.time.max(plan.now);
        let horizon = if plan.next.time < file_horizon(state, &plan) {
            state.flush.horizon(time)
        } else {
            state.flush.generous_horizon(time)
        };
        let (layout, old_horizon) = (plan.settings.layout.pack(), state.file.horizon);
        Ok(Some((ServerHorizon { layout, horizon: horizon.max(old_horizon) }, time, old_horizon)))
    })?;
    let Some((contents, time, old_horizon)) = change else { return Ok(()) };

    save(host, contents, |state| {
        // By now `state.flush` includes the flush that has just ended.
        state.file.horizon = state.flush.horizon(time).clamp(old_horizon, contents.horizon);
    })?;
    let lowered = host.with_state(|state| Ok(state.file))?;
    if lowered != contents {
        // If this write fails, the next restart only waits a little longer.
        let _ = host.write_file_lazily(&lowered.encode());
    }
    Ok(())
}

/// Writes and flushes the state file. The caller holds the file's lock, but not the state's.
///
/// Shared memory is updated only after the flush, in one step with `after_flush`. So a failure or a
/// crash here leaves at worst a horizon on disk that no ID has used.
pub(super) fn save(
    host: &impl Host,
    contents: ServerHorizon,
    after_flush: impl FnOnce(&mut State),
) -> Result<()> {
    let start = host.monotonic();
    let written = host.write_file(&contents.encode());
    let took_ms = (host.monotonic() - start).as_millis() as i64;
    host.with_state(|state| {
        if let Err(error) = &written {
            state.write_errno = error.raw_os_error().unwrap_or(0);
            return Err(state_file::io_error("write", error));
        }
        (state.write_errno, state.file) = (0, contents);
        state.flush.record(took_ms);
        after_flush(state);
        Ok(())
    })
}

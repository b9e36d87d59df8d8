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
//!    [`super::plan`] works out the next ID above these floors, and [`super::decision`] what
//!    has to be stored for it.
//!
//! **Why that is enough.** By rule 1, whatever survives a crash or a move includes a horizon above
//! its IDs. By rule 2, the next server to use that data starts at that horizon. A crash between any
//! two steps here only wastes reserved time.
//!
//! **Keeping calls from waiting.** A permit normally ends a margin before the horizon. The first call
//! that reaches the margin flushes a later horizon. Other calls find the file's lock taken, and go on
//! generating within the margin. A floor is applied to the server's last ID only once the clock
//! allows it, so a database whose horizon is far ahead does not hold up other databases.

use super::copies;
use super::decision::{Decision, Flush, PermitAnswer, decide};
use super::host::Host;
use super::plan::plan;
use super::save::save;
use super::state::DatabaseHorizon;
use super::worker_claim::claim_worker;
use crate::id::error::Result;
use crate::id::format::shard::Shard;

/// Asks for a permit that covers the next ID, and moves the horizons if that ID is near them.
pub fn request_permit(host: &impl Host, shard: Option<Shard>) -> Result<PermitAnswer> {
    let mut has_flushed = false;
    loop {
        let database = host.read_database()?;
        // One question to the old primary is enough for a call.
        if !has_flushed && copies::gather_evidence(host, &database)?.is_none() {
            return Ok(PermitAnswer::Busy);
        }
        let Some(Decision { answer, flush, .. }) = decide_for_database(host, database, shard)?
        else {
            return Ok(PermitAnswer::Busy);
        };
        let Some(flush) = flush.filter(|_| !has_flushed) else { return Ok(answer) };
        match host.try_file_lock(|| move_file_horizon(host, flush)) {
            // Another call is flushing.
            Ok(None) => return Ok(answer),
            // A failed flush fails only a call that has no time covered. Within the margin the call
            // goes on, and `snowflake_status` shows the error.
            Err(error) if matches!(answer, PermitAnswer::Busy) => return Err(error),
            _ => has_flushed = true,
        }
    }
}

/// Decides, and carries out all of the decision but the flush. Returns `None` if another call is in
/// the middle of changing the database's horizon. `unlocked` is a reading of that without its lock.
fn decide_for_database(
    host: &impl Host,
    mut unlocked: DatabaseHorizon,
    shard: Option<Shard>,
) -> Result<Option<Decision>> {
    let carry_out = |database: &mut DatabaseHorizon, is_locked: bool| {
        host.with_state(|state| {
            // The seal is written last, so a reading with a valid seal cannot be half of a change.
            if !is_locked && !state.has_sealed(database) {
                return Ok(None);
            }
            let reading = state.refresh(host)?;
            let plan = plan(state, reading, database, shard)?;
            let owner = claim_worker(host, state, &plan, database)?;
            let revocations = host.generator().revocations();
            let decision = decide(state, &plan, owner, database, is_locked, revocations);
            if matches!(decision.answer, PermitAnswer::Permit(_)) {
                // A seal tells other sessions that the last ID is past the database's floor. This
                // makes it so, before the seal is written.
                host.generator().raise(plan.floor_id);
            }
            *database = decision.database;
            Ok(Some(decision))
        })
    };

    // Most calls find the database's horizon up to date, and need no lock on it.
    if !host.with_state(|state| Ok(state.has_sealed_file_horizon(&unlocked)))?
        && let Some(decision) = host.try_database_lock(|database| carry_out(database, true))?
    {
        return Ok(decision);
    }
    carry_out(&mut unlocked, false)
}

/// Moves the file's horizon, unless another call just did. The caller holds the file's lock.
///
/// The new horizon must outlast the flush, and how long a flush takes is known only afterwards. So
/// a call that has to wait for the flush stores a generous horizon, and then lowers it to suit the
/// disk. Lowering needs no flush, because no permit is based on the higher value.
fn move_file_horizon(host: &impl Host, Flush { old, new, time }: Flush) -> Result<()> {
    if host.with_state(|state| Ok(state.file))? != old {
        return Ok(());
    }
    save(host, new, |state| {
        // By now `state.flush` includes the flush that has just ended.
        state.file.horizon = state.flush.horizon(time).clamp(old.horizon, new.horizon);
    })?;
    let lowered = host.with_state(|state| Ok(state.file))?;
    if lowered != new {
        // If this write fails, the next restart only waits a little longer.
        let _ = host.write_file_lazily(&lowered);
    }
    Ok(())
}

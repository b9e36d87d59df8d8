//! A superuser's changes to the horizons: `snowflake_advance()`, `snowflake_reset()` and
//! `snowflake_keep_worker_id()`.

use super::host::Host;
use super::owner::{FileOwner, Overrides};
use super::save::save;
use super::state::{DatabaseHorizon, NO_SEAL, Reading};
use super::state_file::ServerHorizon;
use super::{plan, reserve, wait};
use crate::id::error::{Kind, Result, format_duration, format_time};

/// Runs `f` as the only writer of both horizons.
fn with_both_locks<T>(
    host: &impl Host,
    f: impl Fn(&mut DatabaseHorizon) -> Result<T>,
) -> Result<T> {
    wait::retry_while_locked(host, || {
        Ok(host.try_database_lock(|database| host.try_file_lock(|| f(database)))?.flatten())
    })
}

/// Makes all later IDs of this server and database higher than `id`, durably.
pub fn advance(host: &impl Host, id: i64) -> Result<()> {
    with_both_locks(host, |database| {
        let (file, after_id) = host.with_state(|state| {
            let Reading { settings, now, .. } = state.refresh(host)?;
            let time = settings.layout.parse(id)?.time;
            state.check_layout(database, &settings.layout)?;
            let ahead = time.saturating_sub(now);
            let allowed = settings.max_lead + settings.max_wait;
            if ahead > allowed {
                return Err(Kind::NotReady
                    .error(format!("ID {id} is {} ahead of the clock", format_duration(ahead)))
                    .detail(format!(
                        "Its time is {}. max_lead and max_wait together allow {}.",
                        format_time(time),
                        format_duration(allowed)
                    ))
                    .hint("Check the ID and the clock, or raise snowflake_id.max_lead."));
            }

            let after_id = reserve::first_unmarked(time + 1);
            let horizon = after_id.max(state.file.horizon).max(state.used_until(host)?);
            Ok((ServerHorizon { layout: settings.layout.pack(), horizon, ..state.file }, after_id))
        })?;
        save(host, file, |state| {
            host.generator().raise(id);
            let horizon = database.horizon.max(after_id);
            // A horizon without a seal is a floor that the IDs have yet to pass. It must stay one.
            let seal = if state.has_sealed(database) { state.seal(horizon) } else { NO_SEAL };
            *database = DatabaseHorizon { layout: file.layout, horizon, seal, ..*database };
        })
    })
}

/// Makes this server and database forget their layout and all time ahead of the clock.
///
/// Returns the end of the time that was forgotten, or `None` if the state file was unreadable.
pub fn reset(host: &impl Host) -> Result<Option<i64>> {
    with_both_locks(host, |database| {
        let (forgotten, owner) = host.with_state(|state| {
            // A reset is a way out of an invalid setting or a damaged file, so neither may stop it.
            // Publishing our settings keeps a statement that is still running under the old ones
            // from storing the old layout again.
            let _ = state.sync_settings(host);
            host.generator().revoke();
            let used_until = state.used_until(host).ok();
            // The file is about to cover less time, so no permit may rely on it until it is written.
            state.file.horizon = 0;
            let forgotten = used_until.map(|it| it.max(plan::highest_floor(state, database).0));
            Ok((forgotten, state.file.owner))
        })?;
        let horizon = host.now().max(0) + 1;
        save(host, ServerHorizon { layout: 0, horizon, owner }, |state| {
            host.generator().clear();
            state.start_from_file(host);
            state.lease.clear_floor(horizon);
        })?;
        *database = DatabaseHorizon { layout: 0, horizon, seal: NO_SEAL, ..*database };
        Ok(forgotten)
    })
}

/// Makes this server the owner of its state file and all databases, durably, so that it may use its
/// worker ID.
pub fn keep_worker_id(host: &impl Host) -> Result<()> {
    with_both_locks(host, |database| {
        let file = host.with_state(|state| {
            let settings = state.refresh(host)?.settings;
            let owner = FileOwner::new(state.this_server(&settings), Overrides::AllRecords);
            Ok(ServerHorizon { owner, ..state.file })
        })?;
        save(host, file, |_| database.owner = Some(file.owner.owner()))
    })
}

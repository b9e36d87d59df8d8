//! Keeps a copy of a server from generating IDs under its source's worker ID.
//!
//! [`super::verdict`] tells what the server is, and this file acts on that:
//!
//! - A *copy* may use any worker ID but its source's.
//! - A *standby that has taken over* may use any worker ID but the one that its old primary still
//!   answers with.
//!
//! The flush before its first ID makes the server the state file's owner, which ends the checks for
//! all databases whose records the file overrides. A server with a registry needs none of them.

use super::environment::Environment;
use super::host::Host;
use super::owner::{FileOwner, Overrides, Owner};
use super::save::save;
use super::settings::Settings;
use super::state::{DatabaseHorizon, NO_SEAL, State};
use super::state_file::ServerHorizon;
use super::verdict::{self, Evidence, Verdict};
use crate::id::error::{Error, Kind, Result};

/// Collects the evidence, and judges it. The state file must have been loaded.
fn find_verdict(
    host: &impl Environment,
    state: &State,
    settings: &Settings,
    database: &DatabaseHorizon,
) -> Verdict {
    // The usual case needs no look at the data directory.
    let this_server = state.this_server(settings);
    if state.file.owner.owner() == this_server && database.owner.is_none_or(|it| it == this_server)
    {
        return Verdict::Same;
    }
    // Only generating an ID seals a horizon. A dump brings none, and so leaves `NO_SEAL`.
    let has_earlier_ids = database.seal != NO_SEAL && !state.has_sealed(database);
    verdict::verdict(&Evidence {
        worker: settings.worker,
        max_lead: settings.max_lead,
        timeline: state.timeline,
        directory: host.data_directory(),
        file: state.file.owner,
        file_horizon: state.file.horizon,
        file_horizon_at_start: state.floor,
        record: database.owner,
        earlier_horizon: has_earlier_ids.then_some(database.horizon),
    })
}

/// Fails if this server has only inherited its worker ID from a server that may still use it.
/// Otherwise returns what the state file must say of its owner before an ID is generated.
pub(super) fn check_not_copied(
    host: &impl Environment,
    state: &State,
    settings: &Settings,
    database: &DatabaseHorizon,
) -> Result<FileOwner> {
    let (verdict, worker) = (find_verdict(host, state, settings, database), settings.worker);
    if verdict == (Verdict::Copy { worker }) {
        return Err(refusal(format!("this server is a copy of one with worker ID {worker}"))
            .detail(
                "Its data directory was copied or restored, so both could generate the same IDs.",
            ));
    }
    if verdict.has_old_primary() && !state.old_primary.has_given_up(worker) {
        return Err(refusal(format!("the old primary still runs with worker ID {worker}"))
            .detail("Inserts resume by themselves once it is down or is a standby."));
    }
    Ok(FileOwner::new(state.this_server(settings), verdict.overrides(state.file.owner)))
}

fn refusal(message: String) -> Error {
    Kind::NotReady.error(message).hint(
        "Set snowflake_id.worker_id to a number that no other server uses, and reload. Or, if the \
         other server is gone or their IDs will never meet, run SELECT snowflake_keep_worker_id() \
         as a superuser.",
    )
}

/// What has to be done before [`check_not_copied`] can be trusted.
enum Task {
    AskOldPrimary,
    WaitForAnswer,
    /// Only the state file can tell the other databases that this is a copy. And after a restart,
    /// a recovery to the end of the archive would look like a promotion.
    MarkAsCopy {
        old: ServerHorizon,
        new: ServerHorizon,
    },
}

/// Picks the task. It also claims the question, so that only one call asks.
fn next_task(
    host: &impl Environment,
    state: &mut State,
    database: &DatabaseHorizon,
) -> Result<Option<Task>> {
    let settings = state.sync_settings(host)?;
    state.load(host)?;
    if settings.leased {
        return Ok(None);
    }
    let verdict = find_verdict(host, state, &settings, database);
    if let Verdict::Copy { worker } = verdict {
        let (old, source) =
            (state.file, Owner { worker, timeline: state.timeline.id, is_elsewhere: true });
        let new = ServerHorizon { owner: FileOwner::new(source, Overrides::NoRecord), ..old };
        // A needless write would move the file's change time, which is evidence for other databases.
        return Ok((old.owner.owner() != source).then_some(Task::MarkAsCopy { old, new }));
    }
    if !verdict.has_old_primary() || state.old_primary.has_given_up(settings.worker) {
        return Ok(None);
    }
    if state.old_primary.claim_question(host.monotonic()) {
        return Ok(Some(Task::AskOldPrimary));
    }
    Ok((!state.old_primary.has_answered()).then_some(Task::WaitForAnswer))
}

/// Finds out whether this server is a copy. Returns `None` while another call is doing that.
pub(super) fn gather_evidence(host: &impl Host, database: &DatabaseHorizon) -> Result<Option<()>> {
    match host.with_state(|state| next_task(host, state, database))? {
        None => {}
        Some(Task::WaitForAnswer) => return Ok(None),
        Some(Task::AskOldPrimary) => {
            let worker = host.ask_old_primary();
            host.with_state(|state| {
                state.old_primary.set_answer(worker);
                Ok(())
            })?;
        }
        Some(Task::MarkAsCopy { old, new }) => {
            host.try_file_lock(|| mark_as_copy(host, old, new))?;
        }
    }
    Ok(Some(()))
}

/// Stores `new` and ends all permits, unless another call has just changed the file.
fn mark_as_copy(host: &impl Host, old: ServerHorizon, new: ServerHorizon) -> Result<()> {
    if host.with_state(|state| Ok(state.file))? != old {
        return Ok(());
    }
    save(host, new, |_| host.generator().revoke())
}

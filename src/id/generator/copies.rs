//! Keeps a copy of a server from generating IDs under its source's worker ID.
//!
//! The state file records its [`Owner`]. A server that finds another's file has one of two origins:
//!
//! - It is a *copy* if it is on the file's timeline but the file was created anew, or if a recovery
//!   from a backup has started its timeline. It may use any worker ID but the file's.
//! - It is a *promoted standby* if a promotion has started its timeline. It may use any worker ID
//!   but the one that its old primary still answers with.
//!
//! The flush before its first ID makes the server the file's owner, and that ends all checks. A
//! server with a registry needs none of them.

use std::time::Duration;

use super::horizon;
use super::host::Host;
use super::settings::Settings;
use super::state::State;
use super::state_file::ServerHorizon;
use crate::id::error::{Error, Kind, Result};

/// How long the old primary has to answer.
pub const ANSWER_TIME: Duration = Duration::from_millis(900);

/// The old primary is asked at most this often.
const QUESTION_INTERVAL: Duration = Duration::from_secs(1);

/// The server that last generated IDs with a state file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Owner {
    /// Its worker ID, or -1 if it had none of its own.
    pub worker: i32,
    /// Its timeline, or 0 if the file does not say.
    pub timeline: u32,
    /// The file has been copied or restored since.
    pub is_elsewhere: bool,
}

impl Default for Owner {
    fn default() -> Self {
        Self { worker: -1, timeline: 0, is_elsewhere: false }
    }
}

/// The timeline that a primary is on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Timeline {
    /// Its number.
    pub id: u32,
    /// What started it.
    pub start: TimelineStart,
}

/// What can start a timeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum TimelineStart {
    /// `initdb` or `pg_upgrade`.
    #[default]
    NewCluster,
    /// A promotion, or anything that cannot be told from one.
    Promotion,
    /// The end of a recovery from a backup.
    Recovery,
}

/// What a promoted standby knows of its old primary.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct OldPrimary {
    /// When the latest question was put, on the monotonic clock.
    asked_at: Option<Duration>,
    has_answered: bool,
    /// Its worker ID, if it was still a primary.
    worker: Option<i32>,
}

impl State {
    /// The owner that the file must have before an ID is generated under these settings.
    pub(super) fn own_name(&self, settings: &Settings) -> Owner {
        let worker = if settings.leased { -1 } else { settings.worker };
        Owner { worker, timeline: self.timeline.id, is_elsewhere: false }
    }

    fn left_files_timeline_by(&self, start: TimelineStart) -> bool {
        self.timeline.id > self.file.owner.timeline && self.timeline.start == start
    }

    /// Fails if this server has only inherited `worker` from a server that may still use it.
    pub(super) fn check_not_copied(&self, worker: i32) -> Result<()> {
        let (owner, old_primary) = (self.file.owner, self.old_primary);
        if self.left_files_timeline_by(TimelineStart::Promotion) {
            if !old_primary.has_answered || old_primary.worker == Some(worker) {
                return Err(refusal(format!("the old primary still runs with worker ID {worker}"))
                    .detail("Inserts resume by themselves once it is down or is a standby."));
            }
        } else if owner.worker == worker
            && (owner.is_elsewhere || self.left_files_timeline_by(TimelineStart::Recovery))
        {
            return Err(refusal(format!("this server is a copy of one with worker ID {worker}"))
                .detail("Its data directory was copied or restored, so both could generate the same IDs."));
        }
        Ok(())
    }
}

fn refusal(message: String) -> Error {
    Kind::Copied.error(message).hint(
        "Set snowflake_id.worker_id to a number that no other server uses, and reload. Or, if the \
         other server is gone or their IDs will never meet, run SELECT snowflake_keep_worker_id() \
         as a superuser.",
    )
}

/// What has to be done before [`State::check_not_copied`] can be trusted.
enum Task {
    AskOldPrimary,
    WaitForAnswer,
    /// After a restart, a recovery to the end of the archive would look like a promotion.
    StoreRecovery,
}

/// Picks the task. It also claims the question, so that only one call asks.
fn next_task(state: &mut State, settings: &Settings, now: Duration) -> Option<Task> {
    if settings.leased {
        return None;
    }
    if state.file.owner.worker >= 0 && state.left_files_timeline_by(TimelineStart::Recovery) {
        return Some(Task::StoreRecovery);
    }
    let OldPrimary { asked_at, has_answered, worker } = state.old_primary;
    let is_no_rival = has_answered && worker != Some(settings.worker);
    if is_no_rival || !state.left_files_timeline_by(TimelineStart::Promotion) {
        return None;
    }
    if asked_at.is_some_and(|at| now < at + QUESTION_INTERVAL) {
        return (!has_answered).then_some(Task::WaitForAnswer);
    }
    state.old_primary.asked_at = Some(now);
    Some(Task::AskOldPrimary)
}

/// Finds out whether this server is a copy. Returns `None` while another call is doing that.
pub(super) fn gather_evidence(host: &impl Host) -> Result<Option<()>> {
    let task = host.with_state(|state| {
        let settings = state.sync_settings(host)?;
        state.load(host)?;
        Ok(next_task(state, &settings, host.monotonic()))
    })?;
    match task {
        None => Ok(Some(())),
        Some(Task::WaitForAnswer) => Ok(None),
        Some(Task::AskOldPrimary) => {
            let worker = host.ask_old_primary();
            host.with_state(|state| {
                (state.old_primary.has_answered, state.old_primary.worker) = (true, worker);
                Ok(Some(()))
            })
        }
        Some(Task::StoreRecovery) => {
            host.try_file_lock(|| store_recovery(host))?;
            Ok(Some(()))
        }
    }
}

fn store_recovery(host: &impl Host) -> Result<()> {
    let (file, timeline) = host.with_state(|state| Ok((state.file, state.timeline.id)))?;
    if file.owner.timeline == timeline {
        return Ok(());
    }
    let owner = Owner { timeline, is_elsewhere: true, ..file.owner };
    horizon::save(host, ServerHorizon { owner, ..file }, |_| {})
}

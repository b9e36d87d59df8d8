//! The rule that tells a copy of a server from a failover: [`verdict`], a pure function.
//!
//! **The problem.** A copy and a standby both have another server's data directory and worker ID.
//! The standby must go on where that server stopped, and the copy must not run beside it.
//!
//! **The rule.** The state file and the database each name an [`Owner`]. For each of the two:
//!
//! | the server is on | and | so it is |
//! |---|---|---|
//! | a later timeline, begun by a promotion | | a standby that has taken over |
//! | a later timeline, begun by a recovery | nothing was restored, and no newer ID replayed | restarted |
//! | a later timeline, begun by a recovery | otherwise | a copy |
//! | the owner's timeline, in its directory | | the same server |
//! | the owner's timeline, in another directory | it has IDs from after it was copied | a standby that has taken over |
//! | the owner's timeline, in another directory | otherwise | a copy |
//!
//! The stricter of the two findings counts. Once the file names this server, it overrides the
//! records of idle databases, as far as [`Overrides`] says.
//!
//! **Why that is enough.** A copy stops at the moment at which it is made, while a standby goes on
//! receiving its primary's IDs. A long recovery from the archive does that too, which is why the
//! timeline is looked at first. Where the evidence fits both, the verdict is the one that generates:
//! docs/worker-ids.md lists those copies.

use super::origin::{DataDirectory, Timeline, TimelineStart};
use super::owner::{FileOwner, Overrides, Owner};
use super::reserve::max_reserved;

/// How far past the time of a copy its IDs may seem to be, since two clocks are compared.
const CLOCK_TOLERANCE_MS: i64 = 5000;

/// All that is known of a server's origin, as one database sees it. Times are Unix milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    /// The worker ID that the server is set to use.
    pub worker: i32,
    /// How far IDs may be ahead of the clock.
    pub max_lead: i64,
    /// The server's timeline.
    pub timeline: Timeline,
    /// The server's data directory.
    pub directory: DataDirectory,
    /// What the state file says of its owner.
    pub file: FileOwner,
    /// The state file's horizon now.
    pub file_horizon: i64,
    /// The state file's horizon when the server started, or 0 if it had no file.
    pub file_horizon_at_start: i64,
    /// The database's record of who last generated IDs in it.
    pub record: Option<Owner>,
    /// The database's horizon, if generating an ID set it before this run of the server.
    pub earlier_horizon: Option<i64>,
}

/// What a server is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Nothing names a worker ID that was used before.
    Unknown,
    /// The server that generated the last IDs.
    Same,
    /// That server, on a new timeline because it was started with a leftover `recovery.signal`.
    Restarted,
    /// A standby that was promoted.
    Promoted,
    /// A standby that was started without its `standby.signal`.
    Followed,
    /// A copy of a server that had this worker ID.
    Copy {
        /// The worker ID that the copy must not use.
        worker: i32,
    },
}

/// Tells what the server is.
pub fn verdict(evidence: &Evidence) -> Verdict {
    let by_file = judge(evidence, evidence.file.owner());
    let by_record = match evidence.record {
        None => Verdict::Unknown,
        Some(record) if evidence.file.is_here() => judge_beside_own_file(evidence, record),
        Some(record) => judge(evidence, record),
    };
    let strictness = |verdict: &Verdict| match *verdict {
        Verdict::Unknown => 0,
        Verdict::Same => 1,
        Verdict::Restarted => 2,
        Verdict::Copy { worker } if worker != evidence.worker => 3,
        Verdict::Promoted => 4,
        Verdict::Followed => 5,
        Verdict::Copy { .. } => 6,
    };
    std::cmp::max_by_key(by_file, by_record, strictness)
}

/// What the server is in relation to one owner. This is the table at the top of the file.
fn judge(evidence: &Evidence, owner: Owner) -> Verdict {
    let is_on_later_timeline = evidence.timeline.id > owner.timeline;
    match evidence.timeline.start {
        TimelineStart::Promotion if is_on_later_timeline => Verdict::Promoted,
        _ if owner.timeline == 0 => Verdict::Unknown,
        TimelineStart::Recovery if is_on_later_timeline => judge_recovery(evidence, owner),
        _ if !owner.is_elsewhere => Verdict::Same,
        _ if has_followed(evidence) => Verdict::Followed,
        _ => copy_of(owner),
    }
}

/// What a server is whose recovery has left the owner's timeline.
///
/// A promotion removes only `standby.signal`. If there was a `recovery.signal` too, the next start
/// is a recovery, although nothing was restored.
fn judge_recovery(evidence: &Evidence, owner: Owner) -> Verdict {
    let has_been_standby = owner.is_elsewhere || evidence.record.is_some_and(|it| it.is_elsewhere);
    if evidence.directory.was_restored {
        copy_of(owner)
    } else if !owner.is_elsewhere && !has_replayed_newer_ids(evidence) {
        Verdict::Restarted
    } else if has_been_standby && evidence.directory.replayed_timeline > owner.timeline {
        // It had left that timeline before this recovery, and was restarted before its first ID.
        Verdict::Promoted
    } else {
        copy_of(owner)
    }
}

/// What a database's record adds to a state file that this server has generated IDs with.
fn judge_beside_own_file(evidence: &Evidence, record: Owner) -> Verdict {
    let file_timeline = evidence.file.owner().timeline;
    let is_overridden = match evidence.file.overrides() {
        Overrides::AllRecords => record.timeline <= file_timeline,
        Overrides::EarlierTimelines => record.is_elsewhere && record.timeline < file_timeline,
        Overrides::NoRecord => false,
    };
    let verdict = if is_overridden {
        // Our own IDs are all before our file's horizon. So later ones reached us as a standby.
        let has_later_ids = evidence.earlier_horizon > Some(evidence.file_horizon);
        if record.is_elsewhere && has_later_ids { Verdict::Followed } else { Verdict::Unknown }
    } else if record.is_elsewhere && record.timeline < file_timeline {
        // If a promotion had led from that timeline to the file's, the file would override it.
        copy_of(record)
    } else {
        judge(evidence, record)
    };
    // What started the timeline is for the file to judge, and another worker ID is no concern.
    match verdict {
        Verdict::Copy { worker } if worker != evidence.worker => Verdict::Unknown,
        Verdict::Promoted | Verdict::Restarted => Verdict::Unknown,
        _ => verdict,
    }
}

/// A server with a registry has no worker ID that a copy could inherit.
fn copy_of(owner: Owner) -> Verdict {
    if owner.worker < 0 { Verdict::Unknown } else { Verdict::Copy { worker: owner.worker } }
}

/// Whether the database has IDs from clearly after the data directory was copied.
fn has_followed(evidence: &Evidence) -> bool {
    let Evidence { directory, max_lead, .. } = *evidence;
    let mut copied_ids_until = directory.filled_at + max_lead;
    // A file that this server has written itself says nothing of when it was copied.
    if evidence.file.is_elsewhere {
        copied_ids_until = copied_ids_until
            .max(directory.state_file_changed_at + max_lead)
            .max(evidence.file_horizon);
    }
    let last_id_time = evidence.earlier_horizon.map(|horizon| horizon - max_reserved(horizon));
    last_id_time > Some(copied_ids_until + CLOCK_TOLERANCE_MS)
}

/// Whether the database has IDs that the state file did not cover when the server started. They
/// were then generated by another server with the same files, such as a snapshot's source.
fn has_replayed_newer_ids(evidence: &Evidence) -> bool {
    let horizon = evidence.file_horizon_at_start;
    horizon > 0 && evidence.earlier_horizon > Some(horizon)
}

impl Verdict {
    /// Whether the server has taken over from a primary that may still be running.
    pub fn has_old_primary(self) -> bool {
        matches!(self, Self::Promoted | Self::Followed)
    }

    /// What the state file overrides once the server has generated an ID under this verdict.
    pub fn overrides(self, file: FileOwner) -> Overrides {
        match self {
            Self::Unknown | Self::Copy { .. } => Overrides::NoRecord,
            Self::Promoted => Overrides::EarlierTimelines,
            Self::Followed => Overrides::AllRecords,
            // The file was deleted, and the database's record shows that this server had one.
            Self::Same | Self::Restarted if !file.is_here() => Overrides::AllRecords,
            Self::Restarted if file.overrides() != Overrides::NoRecord => {
                Overrides::EarlierTimelines
            }
            Self::Same | Self::Restarted => file.overrides(),
        }
    }
}

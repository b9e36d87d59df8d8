//! Which cluster and timeline a primary is on, and how its recovery ended.
//!
//! None of these functions raises an error.

use pgrx::pg_sys::{TimeLineID, XLogRecPtr};

// pgrx has bindings for these only in some versions.
unsafe extern "C-unwind" {
    fn GetSystemIdentifier() -> u64;
    fn GetXLogReplayRecPtr(timeline: *mut TimeLineID) -> XLogRecPtr;
    fn PromoteIsTriggered() -> bool;
    #[cfg(not(feature = "pg14"))]
    fn GetWALInsertionTimeLine() -> TimeLineID;
}

/// The number that `initdb` gave the cluster, which its standbys and physical copies share.
pub fn system_identifier() -> u64 {
    // SAFETY: the function reads shared memory.
    unsafe { GetSystemIdentifier() }
}

/// The timeline of new WAL. Only after `xact::is_standby` has returned false.
pub fn current_timeline() -> u32 {
    // SAFETY: a plain global, which that call has set.
    #[cfg(feature = "pg14")]
    return unsafe { pgrx::pg_sys::ThisTimeLineID };
    // SAFETY: the function reads shared memory, and recovery has ended.
    #[cfg(not(feature = "pg14"))]
    return unsafe { GetWALInsertionTimeLine() };
}

/// Whether the current timeline began since the server started, without anyone asking for a
/// promotion. That is how a recovery from a backup ends.
pub fn ended_without_promotion() -> bool {
    // SAFETY: the function reads shared memory.
    let was_promoted = unsafe { PromoteIsTriggered() };
    (1..current_timeline()).contains(&replayed_timeline()) && !was_promoted
}

/// The timeline of the last WAL record that was replayed since the server started, or 0.
pub fn replayed_timeline() -> u32 {
    let mut timeline = 0;
    // SAFETY: the function reads shared memory.
    unsafe { GetXLogReplayRecPtr(&mut timeline) };
    timeline
}

//! Computes the ID that comes after the last one, and decides whether the clock allows that ID.
//!
//! There is one rule for time. An ID that is at most `max_lead` ahead of the clock is generated at
//! once. If it is at most `max_wait` further ahead, the call waits. Otherwise the call fails.
//!
//! These are pure functions, which the fast path and the slow path both use.

use super::settings::Settings;
use crate::id::error::{Error, Kind, Result, format_duration, format_time};
use crate::id::format::layout::{Layout, Parts};
use crate::id::format::shard::Shard;

/// The ID that would be generated next.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// Always above the last ID.
    pub id: i64,
    /// The start of its tick.
    pub time: i64,
}

impl Candidate {
    /// Whether this is only where a step of the search for `shard` has stopped. Such an ID is
    /// skipped, not returned.
    #[inline(always)]
    pub fn is_outside(self, shard: Shard, layout: &Layout) -> bool {
        // In most layouts a step covers a whole tick, so there is no need to hash the ID again.
        layout.max_sequence() >= SEARCH_STEP && !shard.contains(self.id)
    }
}

/// The most IDs of one tick that one step of the search for a shard tries. A step cannot be
/// cancelled, and takes well under a millisecond.
pub const SEARCH_STEP: i32 = 1 << 16;

/// The next ID: the [`successor`], or the first from there on that is in `shard`.
///
/// A long search for the shard stops early: see [`Candidate::is_outside`].
///
/// `None` outside the layout's span, and for a shard that [`Shard::check`] refuses.
#[inline(always)]
pub fn next(
    layout: &Layout,
    worker: i32,
    last: i64,
    now: i64,
    shard: Option<Shard>,
) -> Option<Candidate> {
    let first = successor(layout, worker, last, now)?;
    // A closure here would not be inlined, and would slow every call.
    match shard {
        None => Some(first),
        Some(shard) => search_shard(shard, layout, worker, last, first),
    }
}

/// One step of the search for an ID in `shard`.
///
/// A whole tick has at least four IDs for each shard on average, so few ticks are tried.
fn search_shard(
    shard: Shard,
    layout: &Layout,
    worker: i32,
    last: i64,
    first: Candidate,
) -> Option<Candidate> {
    shard.check(layout, worker).ok()?;
    let mut time = first.time;
    // A new tick is searched from sequence 0, so that all of it can be used.
    let mut id = if time == layout.split(last).time {
        first.id
    } else {
        layout.join(Parts { time, worker, sequence: 0 })?
    };
    loop {
        let left_in_tick = layout.max_sequence() - layout.split(id).sequence;
        let ids = (0..left_in_tick.min(SEARCH_STEP - 1) + 1).map(|n| layout.add_sequence(id, n));
        if let Some(id) = shard.first_of(ids) {
            return Some(Candidate { id, time });
        }
        if left_in_tick >= SEARCH_STEP {
            return Some(Candidate { id: layout.add_sequence(id, SEARCH_STEP - 1), time });
        }
        time += layout.unit;
        id = layout.join(Parts { time, worker, sequence: 0 })?;
    }
}

/// The lowest ID above `last` that `worker` may use at `now`, or `None` outside the layout's span.
#[inline(always)]
pub fn successor(layout: &Layout, worker: i32, last: i64, now: i64) -> Option<Candidate> {
    let before = layout.split(last);
    let tick_end = before.time.saturating_add(layout.unit);
    if now < layout.epoch {
        None
    } else if now < tick_end && before.worker == worker && before.sequence < layout.max_sequence() {
        Some(Candidate { id: layout.add_sequence(last, 1), time: before.time })
    } else {
        first_of_tick(layout, now.max(tick_end), worker, before.sequence)
    }
}

/// The first ID of a new tick.
///
/// If each tick started at sequence 0, all IDs of a quiet server would have the same low bits, and
/// `id % 16` would put them all in one shard. So the sequence goes on counting, within the lowest
/// quarter of its range. After a full tick it wraps to 0, so a busy server can use whole ticks.
#[cold]
fn first_of_tick(layout: &Layout, time: i64, worker: i32, last_sequence: i32) -> Option<Candidate> {
    let sequence = last_sequence.wrapping_add(1) & (layout.max_sequence() >> 2);
    let id = layout.join(Parts { time, worker, sequence })?;
    Some(Candidate { id, time: layout.split(id).time })
}

/// The error for a clock at which [`successor`] finds no ID.
pub fn out_of_span(layout: &Layout, now: i64) -> Error {
    let (place, hint) = if now < layout.epoch {
        ("before the epoch", "Correct the clock, or choose an earlier epoch.")
    } else {
        ("past the end", "Correct the clock. If it is right, this layout has no IDs left.")
    };
    Kind::OutOfSpan
        .error(format!("the clock, at {}, is {place} of layout \"{layout}\"", format_time(now)))
        .detail(layout.describe_span())
        .hint(hint)
}

/// Fails while the current tick has small keys, which the short forms would refuse to decode.
pub fn check_past_small_keys(layout: &Layout, now: i64) -> Result<()> {
    let usable_from = layout.split(layout.first_large_key() - 1).time + layout.unit;
    if now >= usable_from {
        return Ok(());
    }
    Err(Kind::OutOfSpan
        .error(format!("the epoch of layout \"{layout}\" is too recent"))
        .detail("Its first IDs could not be told from the keys of a serial column.")
        .hint(format!("Wait {}, or choose an earlier epoch.", format_duration(usable_from - now))))
}

/// Where we know from that a time has been used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UsedBy {
    /// The last ID since the server started.
    LastId,
    /// The state file.
    Server,
    /// A horizon that came with the database.
    Database,
    /// The previous holder of the worker ID.
    Registry,
}

/// The latest time that is known to have been used.
#[derive(Clone, Copy, Debug)]
pub struct UsedTime {
    /// Time that was only reserved is left out, so that it does not count against `max_wait`.
    pub time: i64,
    /// Where we know it from, which an error message names.
    pub used_by: UsedBy,
}

impl UsedTime {
    /// How long the clock needs to come within `max_lead` of this time.
    pub fn shortfall(&self, settings: &Settings, now: i64) -> i64 {
        self.time.saturating_sub(now).saturating_sub(settings.max_lead)
    }

    /// Fails if the clock is too far behind to wait for.
    pub fn check(&self, settings: &Settings, now: i64) -> Result<()> {
        if self.shortfall(settings, now) > settings.max_wait {
            return Err(self.clock_behind_error(settings, now));
        }
        Ok(())
    }

    pub(super) fn clock_behind_error(&self, settings: &Settings, now: i64) -> Error {
        let (what, cause) = match self.used_by {
            UsedBy::LastId => ("the last ID", "IDs were generated while it ran ahead"),
            UsedBy::Server => ("this server's horizon", "IDs were generated while it ran ahead"),
            UsedBy::Database => (
                "this database's horizon",
                "this database was last used under a clock that ran ahead",
            ),
            UsedBy::Registry => (
                "the time granted to the previous holder of this worker ID",
                "that holder's clock ran ahead",
            ),
        };
        let gap = format_duration(self.time.saturating_sub(now));
        Kind::NotReady
            .error(format!("the clock is {gap} behind {what}"))
            .detail(format!(
                "The clock reads {}, and time is used up to {}. max_lead is {} and max_wait is {}.",
                format_time(now),
                format_time(self.time),
                format_duration(settings.max_lead),
                format_duration(settings.max_wait),
            ))
            .hint(format!(
                "Correct the clock, wait for it, or raise snowflake_id.max_lead to let IDs run \
                 ahead of it. If the clock is right and {cause}, change \
                 snowflake_id.worker_id once, to a value that no server has used. Then call \
                 snowflake_reset() in each database that has this error."
            ))
    }
}

/// A candidate that is more than `max_lead` ahead of the clock.
#[derive(Clone, Copy, Debug)]
pub struct TooEarly {
    /// The candidate's time.
    pub due: i64,
    /// The used time that keeps the candidate from being earlier.
    pub used: UsedTime,
    /// A reading of the clock, taken after the last ID was loaded.
    pub now: i64,
}

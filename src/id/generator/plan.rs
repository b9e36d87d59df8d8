//! Works out what the next ID would be, as a pure function of the state.
//!
//! Both [`super::horizon`] and [`super::status`] use this and [`super::worker_claim`], so the status
//! view agrees with real calls.

use super::next_id::{self, Candidate, TooEarly, UsedBy, UsedTime};
use super::reserve;
use super::settings::Settings;
use super::state::{DatabaseHorizon, Reading, State};
use crate::id::error::Result;
use crate::id::format::shard::Shard;

/// The next ID, and what it was worked out from.
pub(super) struct NextIdPlan {
    pub settings: Settings,
    pub worker: i32,
    /// The highest ID that is below the floors, or is a small key.
    pub floor_id: i64,
    pub next: Candidate,
    pub now: i64,
    used: UsedTime,
}

impl NextIdPlan {
    /// The wait that the ID needs, if it is more than `max_lead` ahead of the clock.
    pub fn too_early(&self) -> Option<TooEarly> {
        let Self { next, used, now, .. } = *self;
        (next.time - now > self.settings.max_lead).then_some(TooEarly { due: next.time, used, now })
    }
}

/// The highest of the three floors, and where it comes from.
pub(super) fn highest_floor(state: &State, database: &DatabaseHorizon) -> (i64, UsedBy) {
    // On a tie the server's own horizon is reported, since it explains a refusal best.
    let mut highest = (state.floor, UsedBy::Server);
    for floor in [
        (state.database_floor(database), UsedBy::Database),
        (state.lease.floor(), UsedBy::Registry),
    ] {
        if floor.0 > highest.0 {
            highest = floor;
        }
    }
    highest
}

/// Plans the next ID. The state file must have been loaded.
pub(super) fn plan(
    state: &State,
    Reading { settings, last_id, now }: Reading,
    database: &DatabaseHorizon,
    shard: Option<Shard>,
) -> Result<NextIdPlan> {
    let layout = &settings.layout;
    state.check_layout(database, layout)?;
    let worker = state.worker(&settings)?;
    if let Some(shard) = shard {
        shard.check(layout, worker)?;
    }

    let (floor, used_by) = highest_floor(state, database);
    let floor_id = layout.last_before(floor).max(layout.first_large_key() - 1);
    let last_time = layout.split(last_id).time;
    let used = if floor_id > last_id {
        // The end of a floor may have been only reserved. Waiting for that part is normal after a
        // restart, and is no sign of a wrong clock.
        let reserved = match used_by {
            UsedBy::Registry => reserve::SHORT_RESERVE_MS,
            _ => reserve::max_reserved(floor),
        };
        UsedTime { time: last_time.max(floor - reserved), used_by }
    } else {
        UsedTime { time: last_time, used_by: UsedBy::LastId }
    };

    if !layout.span().contains(&now) {
        return Err(next_id::out_of_span(layout, now));
    }
    next_id::check_past_small_keys(layout, now)?;
    used.check(&settings, now)?;
    let next = next_id::next(layout, worker, last_id.max(floor_id), now, shard)
        .ok_or_else(|| next_id::out_of_span(layout, now))?;
    Ok(NextIdPlan { settings, worker, floor_id, next, used, now })
}

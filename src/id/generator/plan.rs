//! Works out what the next ID would be, without generating it or writing anything.
//!
//! Every reason to refuse an ID, apart from a failed write, is checked here. Both
//! [`super::horizon`] and [`super::status`] use this, so the status view agrees with real calls.

use super::environment::Environment;
use super::next_id::{self, Candidate, TooEarly, UsedBy, UsedTime};
use super::reserve;
use super::settings::Settings;
use super::state::{DatabaseHorizon, State};
use crate::id::error::Result;
use crate::id::format::shard::Shard;

/// The next ID, and what it was worked out from.
pub(super) struct NextIdPlan {
    pub settings: Settings,
    pub worker: i32,
    /// The highest ID below the floors.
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

/// Plans the next ID. The caller holds the state's lock.
pub(super) fn plan(
    host: &impl Environment,
    state: &mut State,
    database: &DatabaseHorizon,
    shard: Option<Shard>,
) -> Result<NextIdPlan> {
    let settings = state.sync_settings(host)?;
    let layout = &settings.layout;
    state.load_and_check_layout(host, database, layout)?;
    let worker = state.worker(&settings)?;
    if let Some(shard) = shard {
        shard.check(layout, worker)?;
    }

    let (floor, used_by) = highest_floor(state, database);
    let floor_id = layout.last_before(floor);
    let last_id = host.generator().last();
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

    let now = host.now();
    if !layout.span().contains(&now) {
        return Err(next_id::out_of_span(layout, now));
    }
    used.check(&settings, now)?;
    let next = next_id::next(layout, worker, last_id.max(floor_id), now, shard)
        .ok_or_else(|| next_id::out_of_span(layout, now))?;
    if settings.leased {
        let time = next.time.min(now + settings.max_lead);
        if let Err(error) = state.lease.check_covers(time) {
            // The lease worker will ask the registry for a lease that reaches this time.
            state.renewal.wanted = time;
            return Err(error);
        }
    }
    Ok(NextIdPlan { settings, worker, floor_id, next, used, now })
}

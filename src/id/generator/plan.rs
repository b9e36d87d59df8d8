//! What the next ID would be, and every reason to refuse it that needs no write.

use super::environment::Environment;
use super::next_id::{self, Candidate, TooEarly, UsedBy, UsedTime};
use super::reserve;
use super::settings::Settings;
use super::state::{DatabaseHorizon, State};
use crate::id::error::Result;
use crate::id::format::shard::Shard;

/// The next ID, and what stands before it.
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
    /// The wait that the ID needs, if any.
    pub fn too_early(&self) -> Option<TooEarly> {
        let Self { next, used, now, .. } = *self;
        (next.time - now > self.settings.max_lead).then_some(TooEarly { due: next.time, used, now })
    }
}

/// The highest floor, and whose it is.
pub(super) fn floor(state: &State, stored: &DatabaseHorizon) -> (i64, UsedBy) {
    let foreign = if state.has_sealed(stored) { 0 } else { stored.horizon };
    // Of equals the last wins, and the server's own horizon is the best explanation.
    [
        (state.lease.floor(), UsedBy::Registry),
        (foreign, UsedBy::Database),
        (state.floor, UsedBy::Server),
    ]
    .into_iter()
    .max_by_key(|(time, _)| *time)
    .unwrap_or((0, UsedBy::Server))
}

/// Plans the next ID. The caller holds the state lock.
pub(super) fn plan(
    host: &impl Environment,
    state: &mut State,
    stored: &DatabaseHorizon,
    shard: Option<Shard>,
) -> Result<NextIdPlan> {
    let settings = state.settings(host)?;
    let layout = &settings.layout;
    state.check_layout(host, stored, layout)?;
    let worker = state.worker(&settings)?;
    shard.map_or(Ok(()), |shard| shard.check(layout, worker))?;

    let (floor, used_by) = floor(state, stored);
    let floor_id = layout.last_before(floor);
    let last = host.generator().last();
    let last_time = layout.split(last).time;
    let used = if floor_id > last {
        let reserved = if used_by == UsedBy::Registry {
            reserve::SHORT_RESERVE_MS
        } else {
            reserve::max_reserved(floor)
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
    let next = next_id::next(layout, worker, last.max(floor_id), now, shard)
        .ok_or_else(|| next_id::out_of_span(layout, now))?;
    if settings.leased {
        let time = next.time.min(now + settings.max_lead);
        state.lease.check_covers(time).inspect_err(|_| state.renewal.wanted = time)?;
    }
    Ok(NextIdPlan { settings, worker, floor_id, next, used, now })
}

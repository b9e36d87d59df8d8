//! The slow path: making time durable before any ID uses it.
//!
//! Invariants:
//!
//! 1. An ID's time is before the horizon in the state file, before the horizon of the database that
//!    issues it, and before the end of the lease. A [`Permit`] exists only after all three are
//!    stored, so a crash at any step loses reserved time and nothing else.
//! 2. An ID's time is not before any *floor*: the file's horizon at start, a database horizon that
//!    this server did not write, and the start of the lease.
//! 3. A floor enters the shared word only once the clock allows passing it. So a database whose
//!    horizon is far ahead holds up no other.

use super::host::Host;
use super::rule::{self, Candidate, Early, HighWater, Source};
use super::settings::Settings;
use super::state::{DatabaseHorizon, State};
use super::state_file::ServerHorizon;
use super::word::Permit;
use crate::id::error::Result;

/// How far the horizon moves at a time: the gap between fsyncs, and the wait after a restart.
pub const RESERVE: i64 = 1000;

/// The outcome of [`permit`].
pub enum Answer {
    /// Go ahead.
    Permit(Permit),
    /// Wait, then ask again.
    Early(Settings, Early),
}

/// What the next ID would be, and what stands before it.
pub(super) struct NextIdPlan {
    settings: Settings,
    worker: i32,
    /// The highest ID below the floors.
    floor_id: i64,
    next: Candidate,
    used: HighWater,
    now: i64,
}

/// The highest floor, and whose it is.
pub(super) fn floor(state: &State, stored: &DatabaseHorizon) -> (i64, Source) {
    let foreign = if state.wrote(stored) { 0 } else { stored.horizon };
    // Of equals the last wins, and the server's own horizon is the best explanation.
    [
        (state.lease.floor(), Source::Registry),
        (foreign, Source::Database),
        (state.floor, Source::Server),
    ]
    .into_iter()
    .max_by_key(|(time, _)| *time)
    .unwrap_or((0, Source::Server))
}

/// Finds every reason to refuse that needs no write.
pub(super) fn plan(
    host: &impl Host,
    state: &mut State,
    stored: &DatabaseHorizon,
) -> Result<NextIdPlan> {
    let settings = state.settings(host)?;
    let layout = &settings.layout;
    let worker = state.worker(&settings)?;
    state.open(host, stored, layout)?;

    let (floor, source) = floor(state, stored);
    let floor_id = layout.last_before(floor);
    let last = host.generator().last();
    let last_time = layout.split(last).time;
    let used = if floor_id > last {
        HighWater { time: last_time.max(floor - RESERVE), source }
    } else {
        HighWater { time: last_time, source: Source::LastId }
    };

    let now = host.now();
    if !layout.span().contains(&now) {
        return Err(rule::out_of_span(layout, now));
    }
    used.check(&settings, now)?;
    let next = rule::successor(layout, worker, last.max(floor_id), now)
        .ok_or_else(|| rule::out_of_span(layout, now))?;
    if settings.leased {
        state.lease.check_covers(next.time.min(now + settings.max_lead))?;
    }
    Ok(NextIdPlan { settings, worker, floor_id, next, used, now })
}

/// Covers the next ID, moving the horizons if it is past them.
pub fn permit(host: &impl Host) -> Result<Answer> {
    host.with_database(|stored| {
        host.with_state(|state| {
            let NextIdPlan { settings, worker, floor_id, next, used, now } =
                plan(host, state, stored)?;
            if next.time - now > settings.max_lead {
                return Ok(Answer::Early(settings, Early { due: next.time, used, now }));
            }

            let layout = settings.layout.pack();
            if next.time >= state.file.horizon || state.file.layout != layout {
                let horizon = state.file.horizon.max(next.time + RESERVE);
                state.save(host, ServerHorizon { layout, horizon })?;
            }
            // Sealing tells other sessions that the floor is passed, so it must be passed first.
            host.generator().raise(floor_id);
            if next.time >= stored.horizon || stored.layout != layout {
                let horizon = state.file.horizon;
                *stored = DatabaseHorizon { layout, horizon, seal: state.seal(horizon) };
            }

            let lease_end = if settings.leased { state.lease.held()?.until } else { i64::MAX };
            let until = stored.horizon.min(state.file.horizon).min(lease_end);
            let generation = host.generator().generation();
            Ok(Answer::Permit(Permit { settings, worker, until, generation }))
        })
    })
}

//! Finds an ID that separates the IDs that a database has generated from those that it will generate.
//!
//! That is normally the server's last ID. But after a restart or a restore, and before the first new
//! ID, the database's old IDs are above the last ID. They are all below a floor, so the ID just
//! below that floor is used instead.

use crate::id::error::Result;
use crate::id::generator::host::Host;
use crate::id::generator::settings::Settings;
use crate::id::generator::state::{DatabaseHorizon, Reading, State};
use crate::id::generator::wait;

/// Every later ID will be above the result. No ID so far is, except for restored IDs that are ahead
/// of the clock.
pub fn highest_id(host: &impl Host) -> Result<i64> {
    let unlocked = host.read_database()?;
    let if_sealed = host.with_state(|state| {
        if !state.has_sealed(&unlocked) {
            return Ok(None);
        }
        last_id_or_floor(host, state, &unlocked).map(Some)
    })?;
    if let Some(id) = if_sealed {
        return Ok(id);
    }
    // A reading without a seal may be half of another session's change. It would look like a floor
    // that later IDs do not respect, so the horizon is read again under its lock.
    wait::retry_while_locked(host, || {
        host.try_database_lock(|database| {
            host.with_state(|state| last_id_or_floor(host, state, database))
        })
    })
}

fn last_id_or_floor(
    host: &impl Host,
    state: &mut State,
    database: &DatabaseHorizon,
) -> Result<i64> {
    let Reading { settings: Settings { layout, .. }, last_id, now } = state.refresh(host)?;
    state.check_layout(database, &layout)?;
    let (generator, database_floor) = (host.generator(), state.database_floor(database));
    if last_id == 0 {
        // A permit from before a restore or a `setval` would still generate below the floor. Ending
        // it costs nothing, since no session is generating.
        generator.revoke();
        return Ok(layout.last_before(database_floor.max(state.floor)).max(0));
    }
    // A database's owner can set its horizon, so that must not disturb other databases. Moving the
    // last ID up to the current tick ends no permit, and makes nobody wait.
    let before_this_tick = layout.ids_at(now).start() - 1;
    generator.raise(layout.last_before(database_floor).min(before_this_tick));
    Ok(generator.last().max(layout.last_before(state.floor)))
}

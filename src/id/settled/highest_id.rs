//! Finds an ID that separates the IDs that a database has generated from those that it will generate.
//!
//! That is normally the server's last ID. But after a restart or a restore, and before the first new
//! ID, the database's old IDs are above the last ID. They are all below a floor, so the ID just
//! below that floor is used instead.

use crate::id::error::Result;
use crate::id::generator::host::Host;
use crate::id::generator::state::{DatabaseHorizon, State};
use crate::id::generator::wait;

/// No ID so far is above the result, and every later ID will be.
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
    let layout = state.sync_settings(host)?.layout;
    state.load_and_check_layout(host, database, &layout)?;
    let floor_id = layout.last_before(state.database_floor(database).max(state.floor));
    let last_id = host.generator().last();
    if floor_id > last_id {
        // A permit from before a restore or a `setval` would still generate below this floor.
        host.generator().revoke();
    }
    Ok(floor_id.max(last_id))
}

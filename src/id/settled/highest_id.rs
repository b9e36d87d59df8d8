//! The ID that parts all that a database has drawn from all that it will draw.

use crate::id::error::Result;
use crate::id::generator::host::Host;
use crate::id::generator::state::{DatabaseHorizon, State};
use crate::id::generator::wait::Wait;

/// The last ID, or just below the floors if nothing has passed them since a restart or a move.
pub fn highest_id(host: &impl Host) -> Result<i64> {
    let seen = host.read_database()?;
    let mut found = host
        .with_state(|state| state.has_sealed(&seen).then(|| at(host, state, &seen)).transpose())?;
    let mut wait = Wait::default();
    // Half of a change looks like a floor that no ID will respect, so that is read under the lock.
    loop {
        if found.is_none() {
            found =
                host.try_database_lock(|stored| host.with_state(|state| at(host, state, stored)))?;
        }
        match found {
            Some(id) => return Ok(id),
            None => wait.for_other_call(host)?,
        }
    }
}

fn at(host: &impl Host, state: &mut State, stored: &DatabaseHorizon) -> Result<i64> {
    let layout = state.settings(host)?.layout;
    state.check_layout(host, stored, &layout)?;
    let foreign = if state.has_sealed(stored) { 0 } else { stored.horizon };
    let (floor_id, last) = (layout.last_before(foreign.max(state.floor)), host.generator().last());
    if floor_id > last {
        // A permit from before a restore or a `setval` knows nothing of this floor.
        host.generator().revoke();
    }
    Ok(floor_id.max(last))
}

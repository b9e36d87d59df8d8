//! What the view `snowflake_status` shows.
//!
//! It generates nothing, and waits only where a call would to find out whether the server is a copy.

use std::io;

use super::host::Host;
use super::plan::{highest_floor, plan};
use super::state::State;
use super::worker_claim::claim_worker;
use super::{copies, state_file, wait};
use crate::id::error::{Kind, Result};
use crate::id::format::layout::Layout;

/// The generator as one session finds it.
#[derive(Debug, Default)]
pub struct Status {
    /// Why the next ID would be refused, or why the lease could not be renewed.
    pub problem: Option<String>,
    /// The configured or leased worker ID.
    pub worker: Option<i32>,
    /// The configured layout, if it is valid.
    pub layout: Option<Layout>,
    /// How many milliseconds the last ID or the highest floor is ahead of the clock.
    pub lead: i64,
    /// The end of the time that the registry has granted.
    pub lease_end: Option<i64>,
}

/// Inspects the generator. On a standby, `primary` is the error that a call would get.
pub fn inspect(host: &impl Host, primary: Result<()>) -> Status {
    let mut status = Status::default();
    let renewal_error = read_settings_and_lease(host, &mut status);
    // A standby must not load the state file, so there the next ID is not checked.
    let next_id = primary.and_then(|()| check_next_id(host, &mut status));
    status.problem = match (next_id, renewal_error) {
        (Err(error), _) | (_, Err(error)) => Some(error.message),
        (Ok(()), Ok(renewal_error)) => renewal_error,
    };
    status
}

/// Fills in the layout, the worker ID and the lease. Returns why the last renewal failed, if it did.
fn read_settings_and_lease(host: &impl Host, status: &mut Status) -> Result<Option<String>> {
    host.with_state(|state| {
        let settings = state.sync_settings(host)?;
        status.layout = Some(settings.layout);
        if let Ok(lease) = state.lease.held() {
            (status.worker, status.lease_end) = (Some(lease.worker), Some(lease.until));
        } else if !settings.leased && settings.worker >= 0 {
            status.worker = Some(settings.worker);
        }
        Ok(state.lease.last_error())
    })
}

/// Fills in the lead, and fails as the next call for an ID would.
fn check_next_id(host: &impl Host, status: &mut Status) -> Result<()> {
    let database = host.read_database()?;
    let evidence = wait::retry_while_locked(host, || copies::gather_evidence(host, &database));
    host.with_state(|state| {
        if let Ok(used_until) = state.used_until(host) {
            let last_used = used_until.max(highest_floor(state, &database).0) - 1;
            status.lead = last_used.saturating_sub(host.now()).max(0);
        }
        evidence?;
        let reading = state.refresh(host)?;
        let plan = plan(state, reading, &database, None)?;
        claim_worker(host, state, &plan, &database)?;
        match state.write_errno {
            0 => Ok(()),
            errno => Err(state_file::io_error("write", &io::Error::from_raw_os_error(errno))),
        }
    })
}

/// What would stop a standby's first ID, if it were promoted now.
pub fn problem_if_promoted(host: &impl Host) -> Option<String> {
    // This uses a state of its own, since the shared one must not be loaded before recovery ends.
    let mut state = State::default();
    let reading = state.refresh(host);
    let planned = reading.and_then(|reading| plan(&state, reading, &host.read_database()?, None));
    match planned {
        // A standby asks for its lease only once it is promoted.
        Err(error) if error.kind != Kind::LeasePending => Some(error.message),
        _ => None,
    }
}

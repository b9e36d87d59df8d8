//! What `snowflake_status` shows. Nothing here writes or waits.

use std::io;

use super::host::Host;
use super::plan::{self, plan};
use super::state::State;
use super::state_file;
use crate::id::error::{Kind, Result};
use crate::id::format::layout::Layout;

/// The server as one session finds it.
#[derive(Debug, Default)]
pub struct Status {
    /// What stops the next ID, or soon will.
    pub problem: Option<String>,
    /// The configured or leased worker ID.
    pub worker: Option<i32>,
    /// The configured layout, if it is valid.
    pub layout: Option<Layout>,
    /// How many milliseconds the used and inherited time is ahead of the clock.
    pub lead: i64,
    /// The end of the time that the registry has granted.
    pub lease_end: Option<i64>,
}

/// Inspects the server. `primary` is an error on a standby, which must not load the state file.
pub fn inspect(host: &impl Host, primary: Result<()>) -> Status {
    let mut status = Status::default();
    let trouble = host.with_state(|state| {
        let settings = state.settings(host)?;
        let lease = state.lease.held().ok();
        let configured = (!settings.leased && settings.worker >= 0).then_some(settings.worker);
        status.layout = Some(settings.layout);
        status.worker = lease.map(|lease| lease.worker).or(configured);
        status.lease_end = lease.map(|lease| lease.until);
        Ok(state.lease.last_error())
    });
    let ready = primary.and_then(|()| {
        host.read_database().and_then(|stored| {
            let stored = &stored;
            host.with_state(|state| {
                if let Ok(used) = state.used_until(host) {
                    let used = used.max(plan::floor(state, stored).0) - 1;
                    status.lead = used.saturating_sub(host.now()).max(0);
                }
                plan(host, state, stored, None)?;
                match state.write_errno {
                    0 => Ok(()),
                    errno => {
                        Err(state_file::io_error("write", &io::Error::from_raw_os_error(errno)))
                    }
                }
            })
        })
    });
    status.problem = ready.and(trouble).unwrap_or_else(|error| Some(error.message));
    status
}

/// What would stop a standby's first ID, were it promoted now.
pub fn problem_if_promoted(host: &impl Host) -> Option<String> {
    // A state of our own, since the shared one must not be loaded before recovery ends.
    let plan = host.read_database().and_then(|it| plan(host, &mut State::default(), &it, None));
    plan.err().filter(|error| error.kind != Kind::LeasePending).map(|error| error.message)
}

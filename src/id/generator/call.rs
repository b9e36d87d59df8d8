//! One call for an ID, from start to end.
//!
//! The call makes an attempt with the session's permit ([`super::last_id`]). If the permit does not
//! cover the next ID, the call asks for a new one ([`super::horizon`]). If that has to wait for
//! something, the call sleeps ([`super::wait`]) and starts over.

use std::cell::Cell;

use super::decision::PermitAnswer;
use super::horizon;
use super::host::Host;
use super::last_id::{Attempt, Permit};
use super::wait::Wait;
use crate::id::error::{Kind, Result};
use crate::id::format::shard::Shard;

/// Generates an ID, in `shard` if one is given. `session_permit` lasts from call to call.
pub fn next_id(
    host: &impl Host,
    session_permit: &Cell<Option<Permit>>,
    shard: Option<Shard>,
) -> Result<i64> {
    let mut wait = Wait::default();
    // A long search for a shard keeps its first clock reading. Otherwise it would start again with
    // each new tick, and might never end.
    let mut search_time = None;
    loop {
        host.check_for_cancel()?;
        if let Some(permit) = session_permit.get() {
            host.before_generating();
            let old_time = search_time.take();
            match host
                .generator()
                .attempt(&permit, shard, || old_time.unwrap_or_else(|| host.now()))
            {
                Attempt::Issued(id) => return Ok(id),
                Attempt::Searching { now } => {
                    search_time = Some(now);
                    continue;
                }
                // Only a fresh reading can tell whether the clock is behind.
                Attempt::TooEarly(_) if old_time.is_some() => continue,
                Attempt::TooEarly(early) => {
                    wait.for_clock(host, &permit.settings, early)?;
                    continue;
                }
                Attempt::Uncovered => session_permit.set(None),
            }
        }
        match horizon::request_permit(host, shard) {
            Ok(PermitAnswer::Permit(permit)) => session_permit.set(Some(permit)),
            Ok(PermitAnswer::TooEarly(settings, early)) => {
                wait.for_clock(host, &settings, early)?
            }
            Ok(PermitAnswer::Busy) => wait.for_other_call(host)?,
            Err(error) if error.kind == Kind::LeasePending => wait.for_lease(host, error)?,
            Err(error) => return Err(error),
        }
    }
}

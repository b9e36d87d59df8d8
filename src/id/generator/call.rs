//! One call for an ID, from start to end: attempt, get a permit, wait.

use std::cell::Cell;

use super::horizon::{self, PermitAnswer};
use super::host::Host;
use super::last_id::{Attempt, Permit};
use super::wait::Wait;
use crate::id::error::{Kind, Result};
use crate::id::format::shard::Shard;

/// Issues an ID, in `shard` if one is given, keeping the session's permit in `cache`.
pub fn next_id(
    host: &impl Host,
    cache: &Cell<Option<Permit>>,
    shard: Option<Shard>,
) -> Result<i64> {
    let mut wait = Wait::default();
    loop {
        if let Some(permit) = cache.get() {
            host.before_generating();
            match host.generator().attempt(&permit, shard, || host.now()) {
                Attempt::Issued(id) => return Ok(id),
                Attempt::TooEarly(early) => {
                    wait.for_clock(host, &permit.settings, early)?;
                    continue;
                }
                Attempt::Uncovered => cache.set(None),
            }
        }
        match horizon::request_permit(host, shard) {
            Ok(PermitAnswer::Permit(permit)) => cache.set(Some(permit)),
            Ok(PermitAnswer::TooEarly(settings, early)) => {
                wait.for_clock(host, &settings, early)?
            }
            Ok(PermitAnswer::Busy) => wait.for_other_call(host)?,
            Err(error) if error.kind == Kind::LeasePending => wait.for_lease(host, error)?,
            Err(error) => return Err(error),
        }
    }
}

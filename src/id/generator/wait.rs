//! The three things that a call may wait for: the clock, another call, and the lease.
//!
//! Each method sleeps once, holding no lock, and [`super::call`] then tries again. [`Wait`] remembers
//! enough between those tries to know when to give up.

use std::time::Duration;

use super::host::Host;
use super::next_id::{TooEarly, UsedBy};
use super::settings::Settings;
use crate::id::error::{Error, Result};

/// The longest single sleep.
const MAX_SLEEP: Duration = Duration::from_millis(50);

/// The waiting that one call has done so far. Durations here are readings of the monotonic clock.
#[derive(Default)]
pub struct Wait {
    clock: Option<ClockWait>,
    /// When the call first had to wait for another call.
    other_call_since: Option<Duration>,
    /// When the call first had to wait for the lease.
    lease_since: Option<Duration>,
}

#[derive(Clone, Copy)]
struct ClockWait {
    /// The time of the ID that the call is waiting for.
    due: i64,
    /// When a working clock would have got there.
    deadline: Duration,
}

impl Wait {
    /// Gives the call that holds a lock time to finish, however long that takes.
    pub fn for_other_call(&mut self, host: &impl Host) -> Result<()> {
        let now = host.monotonic();
        back_off(host, now - *self.other_call_since.get_or_insert(now))
    }

    /// Gives the lease worker up to `max_wait` to get a lease, and then fails with `refusal`.
    pub fn for_lease(&mut self, host: &impl Host, refusal: Error) -> Result<()> {
        let max_wait = host.with_state(|state| state.sync_settings(host))?.max_wait;
        let now = host.monotonic();
        let waited = now - *self.lease_since.get_or_insert(now);
        if waited >= Duration::from_millis(max_wait as u64) {
            return Err(refusal);
        }
        host.wake_lease_worker();
        back_off(host, waited)
    }

    /// Sleeps towards the time at which an ID is due. Fails if the clock is too far behind.
    pub fn for_clock(
        &mut self,
        host: &impl Host,
        settings: &Settings,
        too_early: TooEarly,
    ) -> Result<()> {
        let TooEarly { due, used, now } = too_early;
        used.check(settings, now)?;

        if self.clock.is_none() {
            let tick_is_full = used.used_by == UsedBy::LastId && used.shortfall(settings, now) <= 0;
            let generator = host.generator();
            if tick_is_full { &generator.sequence_waits } else { &generator.clock_waits }.count();
        }
        match self.clock {
            Some(wait) if wait.due == due => {
                // Past the deadline, the clock must be standing still or stepping back. It is read
                // again, because this process may only have been paused since the last reading.
                if host.monotonic() > wait.deadline && due - host.now() > settings.max_lead {
                    return Err(used.clock_behind_error(settings, now));
                }
            }
            // If `due` has changed, another session got an ID. So the clock does move, and the
            // wait starts afresh.
            _ => {
                let allowed = Duration::from_millis((settings.max_wait + due - used.time) as u64);
                let deadline = host.monotonic() + allowed + MAX_SLEEP;
                self.clock = Some(ClockWait { due, deadline });
            }
        }
        let left_us = (due - settings.max_lead) * 1000 - host.now_us();
        host.sleep(Duration::from_micros(left_us.max(0) as u64).min(MAX_SLEEP))
    }
}

/// Calls `try_locked` until it gets its lock, which it shows by returning a value.
pub fn retry_while_locked<T>(
    host: &impl Host,
    try_locked: impl Fn() -> Result<Option<T>>,
) -> Result<T> {
    let mut wait = Wait::default();
    loop {
        if let Some(result) = try_locked()? {
            return Ok(result);
        }
        wait.for_other_call(host)?;
    }
}

/// Sleeps for an eighth of the time waited so far. A short wait then ends promptly, and hundreds
/// of sessions in a long wait use little processor time.
fn back_off(host: &impl Host, waited: Duration) -> Result<()> {
    host.sleep((waited / 8).clamp(Duration::from_millis(1), MAX_SLEEP))
}

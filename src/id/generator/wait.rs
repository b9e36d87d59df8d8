//! The three things that a call may wait for: the clock, another call, and the lease.

use std::time::Duration;

use super::host::Host;
use super::next_id::{TooEarly, UsedBy};
use super::settings::Settings;
use crate::id::error::{Error, Result};

/// A wait looks again at least this often.
const POLL: Duration = Duration::from_millis(50);

/// The waiting that one call has done.
#[derive(Default)]
pub struct Wait {
    /// The time waited for, and when on the monotonic clock to give up on it.
    goal: Option<(i64, Duration)>,
    /// When the call first had to wait for another.
    busy_since: Option<Duration>,
    /// When it first had to wait for the lease.
    unleased_since: Option<Duration>,
}

impl Wait {
    /// Gives the call that holds a lock time to finish, however long that takes.
    pub fn for_other_call(&mut self, host: &impl Host) -> Result<()> {
        let now = host.monotonic();
        back_off(host, now - *self.busy_since.get_or_insert(now))
    }

    /// Gives a lease that is on its way up to `max_wait`, and then fails with `refusal`.
    pub fn for_lease(&mut self, host: &impl Host, refusal: Error) -> Result<()> {
        let max_wait = host.with_state(|state| state.settings(host))?.max_wait;
        let now = host.monotonic();
        let waited = now - *self.unleased_since.get_or_insert(now);
        if waited >= Duration::from_millis(max_wait as u64) {
            return Err(refusal);
        }
        host.wake_lease_worker();
        back_off(host, waited)
    }

    /// Sleeps towards the time at which an early ID is due.
    pub fn for_clock(
        &mut self,
        host: &impl Host,
        settings: &Settings,
        early: TooEarly,
    ) -> Result<()> {
        let TooEarly { due, used, now } = early;
        used.check(settings, now)?;

        if self.goal.is_none() {
            let generator = host.generator();
            if used.used_by == UsedBy::LastId && used.shortfall(settings, now) <= 0 {
                generator.sequence_waits.count();
            } else {
                generator.clock_waits.count();
            }
        }
        match self.goal {
            // The clock stands still or keeps stepping back. It is read again because this process
            // may merely have been paused since the last reading.
            Some((goal, deadline)) if goal == due => {
                if host.monotonic() > deadline && due - host.now() > settings.max_lead {
                    return Err(used.behind(settings, now));
                }
            }
            // A new goal means that another session got an ID, so the clock does move.
            _ => {
                let allowed = Duration::from_millis((settings.max_wait + due - used.time) as u64);
                self.goal = Some((due, host.monotonic() + allowed + POLL));
            }
        }
        let left_us = (due - settings.max_lead) * 1000 - host.now_us();
        host.sleep(Duration::from_micros(left_us.max(0) as u64).min(POLL))
    }
}

/// Short waits end promptly, and hundreds of long ones cost little.
fn back_off(host: &impl Host, waited: Duration) -> Result<()> {
    host.sleep((waited / 8).clamp(Duration::from_millis(1), POLL))
}

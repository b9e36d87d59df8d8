//! One call for an ID, from start to end: attempt, get a permit, wait.

use std::cell::Cell;
use std::time::Duration;

use super::horizon::{self, Answer};
use super::host::Host;
use super::rule::{Early, Source};
use super::settings::Settings;
use super::word::{Attempt, Permit};
use crate::id::error::Result;

/// A wait looks at the clock this often, in case it was corrected.
const POLL: Duration = Duration::from_millis(50);

/// Issues an ID, keeping the session's permit in `cache`.
pub fn next(host: &impl Host, cache: &Cell<Option<Permit>>) -> Result<i64> {
    let mut wait = Wait::default();
    let mut latest = i64::MAX;
    loop {
        if let Some(permit) = cache.get() {
            let cap = std::mem::replace(&mut latest, i64::MAX);
            match host.generator().attempt(&permit, || host.now().min(cap)) {
                Attempt::Issued(id) => return Ok(id),
                Attempt::Early(early) => {
                    wait.sleep(host, &permit.settings, early)?;
                    continue;
                }
                Attempt::Uncovered => cache.set(None),
            }
        }
        match horizon::permit(host)? {
            Answer::Permit(permit) => {
                // If the fsync took longer than the time it reserved, use the last of that time.
                // Asking again could go on for as long as the disk is slow.
                latest = permit.until - 1;
                cache.set(Some(permit));
            }
            Answer::Early(settings, early) => wait.sleep(host, &settings, early)?,
        }
    }
}

/// The waiting that one call has done.
#[derive(Default)]
struct Wait {
    /// The time waited for, and when on the monotonic clock to give up on it.
    goal: Option<(i64, Duration)>,
}

impl Wait {
    fn sleep(&mut self, host: &impl Host, settings: &Settings, early: Early) -> Result<()> {
        let Early { due, used, now } = early;
        used.check(settings, now)?;

        if self.goal.is_none() {
            let generator = host.generator();
            if used.source == Source::LastId && used.shortfall(settings, now) <= 0 {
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

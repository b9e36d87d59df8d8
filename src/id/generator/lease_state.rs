//! A server's side of its lease.
//!
//! A lease grants *time*: its holder may issue IDs from `from` up to `until`, and the next holder
//! starts at that `until`. Uniqueness rests on one invariant: the `until` in [`Tenure`] is never
//! above the one in the registry. So it is raised after the registry is, and lowered before.

use super::error::{Error, Kind, Result, instant};
use super::host::{Host, Settings};
use super::state::State;

const TROUBLE_BYTES: usize = 400;

/// A worker ID and the time for which it is ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Lease {
    /// The worker ID.
    pub worker: i32,
    /// Earlier holders may have used any time before this.
    pub from: i64,
    /// We may use times before this.
    pub until: i64,
}

/// The lease that a server holds, and why it could not renew or get one.
#[derive(Debug)]
#[repr(C)]
pub struct Tenure {
    /// No lease is held while `until` is 0.
    lease: Lease,
    /// A `from` that a reset has forgotten, though the registry may still have it.
    forgiven: i64,
    /// ASCII, padded with zeros.
    trouble: [u8; TROUBLE_BYTES],
}

impl Default for Tenure {
    fn default() -> Self {
        Self { lease: Lease::default(), forgiven: 0, trouble: [0; TROUBLE_BYTES] }
    }
}

impl Tenure {
    /// The lease, even if its time has run out.
    pub fn held(&self) -> Result<Lease> {
        if self.lease.until == 0 {
            return Err(self.refusal("no worker ID is leased"));
        }
        Ok(self.lease)
    }

    pub(super) fn floor(&self) -> i64 {
        self.lease.from
    }

    pub(super) fn check_covers(&self, time: i64) -> Result<()> {
        let Lease { worker, until, .. } = self.held()?;
        if time >= until {
            let ended = format!("the lease on worker ID {worker} ended at {}", instant(until));
            return Err(self.refusal(&ended));
        }
        Ok(())
    }

    fn refusal(&self, what: &str) -> Error {
        let why = self.trouble().unwrap_or_else(|| "waiting for the registry".into());
        Kind::NotReady.error(format!("{what}: {why}")).hint(
            "Generating resumes by itself once the registry grants a lease. Check \
             snowflake_id.registry, and give each running server its own snowflake_id.worker_id, \
             or none.",
        )
    }

    /// Why the last renewal failed, if it did.
    pub fn trouble(&self) -> Option<String> {
        let text: String =
            self.trouble.iter().take_while(|&&b| b != 0).map(|&b| b as char).collect();
        (!text.is_empty()).then_some(text)
    }

    /// Records why a renewal failed, or with an empty text that it worked. Says whether that is new.
    pub fn set_trouble(&mut self, text: &str) -> bool {
        let before = std::mem::replace(&mut self.trouble, [0; TROUBLE_BYTES]);
        for (slot, byte) in self.trouble.iter_mut().zip(text.bytes()) {
            *slot = if byte.is_ascii_graphic() { byte } else { b' ' };
        }
        self.trouble != before
    }

    /// Forgets the time of earlier holders if it reaches past `now`.
    pub(super) fn forgive(&mut self, now: i64) {
        if self.lease.from > now {
            self.forgiven = std::mem::take(&mut self.lease.from);
        }
    }

    pub(super) fn unless_forgiven(&self, from: i64) -> i64 {
        if from == self.forgiven { 0 } else { from }
    }
}

impl State {
    /// The `until` that a lease starting at `from` should reach now.
    fn reach(&mut self, host: &impl Host, settings: &Settings, from: i64, ttl: i64) -> i64 {
        let now = host.now();
        let next = self.used_until(host).unwrap_or(0).max(from);
        next.clamp(now, now + settings.max_lead) + ttl
    }

    /// The lowest `until` that covers all that was issued under `lease`, by anyone.
    fn spent(&mut self, host: &impl Host, lease: &Lease) -> i64 {
        self.used_until(host).unwrap_or(i64::MAX).min(lease.until).max(lease.from)
    }

    /// The lease to ask for, given the one that the registry has on record.
    ///
    /// It may end earlier than that one, if the clock was ahead when that one was granted.
    pub(super) fn extend(
        &mut self,
        host: &impl Host,
        settings: &Settings,
        recorded: Lease,
        ttl: i64,
    ) -> Lease {
        let reach = self.reach(host, settings, recorded.from, ttl);
        if self.tenure.lease.worker == recorded.worker && self.tenure.lease.until > reach {
            host.generator().revoke();
            self.tenure.lease.until = reach.max(self.spent(host, &self.tenure.lease.clone()));
        }
        Lease { until: reach.max(self.spent(host, &recorded)), ..recorded }
    }

    /// Whether the clock or the IDs have jumped so far that under half of the lease is left.
    pub fn lease_runs_short(&mut self, host: &impl Host, ttl: i64) -> Result<bool> {
        let (settings, lease) = (self.settings(host)?, self.tenure.held()?);
        Ok(self.reach(host, &settings, lease.from, ttl / 2) > lease.until)
    }

    /// Starts using a lease that the registry has stored. Returns one to give back, if any.
    pub(super) fn accept(&mut self, host: &impl Host, lease: Lease) -> Option<Lease> {
        let other = self.tenure.lease.worker != lease.worker;
        let old = if other { self.surrender(host) } else { None };
        self.tenure.lease = Lease { from: self.tenure.unless_forgiven(lease.from), ..lease };
        old
    }

    /// Stops using the lease, and returns it cut down to the time that was used.
    pub fn surrender(&mut self, host: &impl Host) -> Option<Lease> {
        let lease = self.tenure.held().ok()?;
        self.tenure.lease = Lease::default();
        host.generator().revoke();
        Some(Lease { until: self.spent(host, &lease), ..lease })
    }
}

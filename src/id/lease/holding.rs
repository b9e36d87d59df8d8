//! Taking, extending and giving up a lease in the server's state, under its lock.

use crate::id::error::Result;
use crate::id::generator::environment::Environment;
use crate::id::generator::lease_state::Lease;
use crate::id::generator::settings::Settings;
use crate::id::generator::state::State;

impl State {
    /// The `until` that a lease starting at `from` should reach now.
    fn wanted_lease_end(
        &mut self,
        host: &impl Environment,
        settings: &Settings,
        from: i64,
        ttl: i64,
    ) -> i64 {
        let now = host.now();
        let next = self.used_until(host).unwrap_or(0).max(from).max(self.renewal.wanted);
        next.clamp(now, now + settings.max_lead) + ttl
    }

    /// The lowest `until` that covers all that was issued under `lease`, by anyone.
    fn used_part_end(&mut self, host: &impl Environment, lease: &Lease) -> i64 {
        self.used_until(host).unwrap_or(i64::MAX).min(lease.until).max(lease.from)
    }

    /// The lease to ask for, given the one that the registry has on record.
    ///
    /// It may end earlier than that one, if the clock was ahead when that one was granted.
    pub(in crate::id) fn lease_to_request(
        &mut self,
        host: &impl Environment,
        settings: &Settings,
        recorded: Lease,
        ttl: i64,
    ) -> Lease {
        let reach = self.wanted_lease_end(host, settings, recorded.from, ttl);
        if self.lease.current.worker == recorded.worker && self.lease.current.until > reach {
            host.generator().revoke();
            self.lease.current.until =
                reach.max(self.used_part_end(host, &self.lease.current.clone()));
        }
        Lease { until: reach.max(self.used_part_end(host, &recorded)), ..recorded }
    }

    /// Whether the clock or the IDs have jumped so far that under half of the lease is left.
    pub fn lease_needs_extending(&mut self, host: &impl Environment, ttl: i64) -> Result<bool> {
        let (settings, lease) = (self.settings(host)?, self.lease.held()?);
        Ok(self.wanted_lease_end(host, &settings, lease.from, ttl / 2) > lease.until)
    }

    /// Starts using a lease that the registry has stored. Returns one to give back, if any.
    pub(in crate::id) fn start_using_lease(
        &mut self,
        host: &impl Environment,
        lease: Lease,
        expires: i64,
    ) -> Option<Lease> {
        let other = self.lease.current.worker != lease.worker;
        let old = if other { self.give_up_lease(host) } else { None };
        self.lease.current = Lease { from: self.lease.floor_unless_cleared(lease.from), ..lease };
        self.renewal.expires = expires;
        old
    }

    /// Stops using the lease, and returns it cut down to the time that was used.
    pub fn give_up_lease(&mut self, host: &impl Environment) -> Option<Lease> {
        let lease = self.lease.held().ok()?;
        self.lease.current = Lease::default();
        host.generator().revoke();
        Some(Lease { until: self.used_part_end(host, &lease), ..lease })
    }
}

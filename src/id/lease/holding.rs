//! Starting, extending and giving up a lease in the server's shared state, for [`super::claim`].
//!
//! The caller holds the state's lock. The `until` in shared memory must never be above the one in
//! the registry. So a shorter lease takes effect here before the registry is asked, and a longer
//! lease only after the registry has stored it.

use crate::id::error::Result;
use crate::id::generator::environment::Environment;
use crate::id::generator::lease_state::Lease;
use crate::id::generator::settings::Settings;
use crate::id::generator::state::State;

impl State {
    /// Where a lease that starts at `from` should end: `ttl` after the time of the next ID.
    fn wanted_lease_end(
        &mut self,
        host: &impl Environment,
        settings: &Settings,
        from: i64,
        ttl: i64,
    ) -> i64 {
        let now = host.now();
        let next_id_time = self.used_until(host).unwrap_or(0).max(from).max(self.renewal.wanted);
        next_id_time.clamp(now, now + settings.max_lead) + ttl
    }

    /// The lowest `until` that `lease` can be cut down to, and still cover its IDs and those of
    /// earlier holders. If the state file is unreadable, all of the lease counts as used.
    fn used_part_end(&mut self, host: &impl Environment, lease: Lease) -> i64 {
        self.used_until(host).unwrap_or(i64::MAX).min(lease.until).max(lease.from)
    }

    /// The lease to ask for, given the one that has been granted so far.
    ///
    /// The new lease may end earlier, if the clock was ahead when the old one was granted.
    pub(in crate::id) fn lease_to_request(
        &mut self,
        host: &impl Environment,
        settings: &Settings,
        granted: Lease,
        ttl: i64,
    ) -> Lease {
        let wanted_end = self.wanted_lease_end(host, settings, granted.from, ttl);
        let current = self.lease.current;
        if current.worker == granted.worker && current.until > wanted_end {
            host.generator().revoke();
            self.lease.current.until = wanted_end.max(self.used_part_end(host, current));
        }
        Lease { until: wanted_end.max(self.used_part_end(host, granted)), ..granted }
    }

    /// Whether the clock or the IDs have jumped so far that less than half of the lease is left.
    pub fn lease_needs_extending(&mut self, host: &impl Environment, ttl: i64) -> Result<bool> {
        let (settings, lease) = (self.sync_settings(host)?, self.lease.held()?);
        Ok(self.wanted_lease_end(host, &settings, lease.from, ttl / 2) > lease.until)
    }

    /// Starts using a lease that the registry has stored. If that replaces a lease on another
    /// worker ID, returns the old lease for the caller to release.
    pub(in crate::id) fn start_using_lease(
        &mut self,
        host: &impl Environment,
        lease: Lease,
        expires: i64,
    ) -> Option<Lease> {
        let worker_changes = self.lease.current.worker != lease.worker;
        let replaced = if worker_changes { self.give_up_lease(host) } else { None };
        self.lease.current = Lease { from: self.lease.floor_unless_cleared(lease.from), ..lease };
        self.renewal.expires = expires;
        replaced
    }

    /// Stops using the lease, and returns it cut down to the time that was used.
    pub fn give_up_lease(&mut self, host: &impl Environment) -> Option<Lease> {
        let lease = self.lease.held().ok()?;
        self.lease.current = Lease::default();
        host.generator().revoke();
        Some(Lease { until: self.used_part_end(host, lease), ..lease })
    }
}

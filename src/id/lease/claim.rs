//! Claiming, renewing and releasing a worker ID in a registry.
//!
//! **The problem.** A lock with a timeout cannot protect a worker ID. A holder that is paused, or
//! whose clock is wrong, would wake up and generate the same IDs as its successor.
//!
//! **The rule.** A lease grants a span of *ID time*. Its holder generates only IDs whose time lies
//! from `from` up to `until`, and stores a later `until` in the registry before it uses that time.
//! The next holder's `from` is the `until` of the record that it replaces. Every write is a
//! compare-and-swap on the record that the writer has read.
//!
//! **Why that is enough.** The spans of two holders cannot overlap, so their IDs differ whatever
//! their clocks say. A request that arrives late finds another record, and changes nothing. The
//! expiry time only decides when another server may try to claim.
//!
//! A Redis registry can lose records, and [`LeaseClient::propose`] has an extra rule for that. Only
//! that rule makes assumptions: that all servers have the same `lease_ttl` and `max_lead`, and that
//! no server's clock is ahead of the registry's.

use super::competitor::Competitor;
use super::registry::{LeaseError, Record, Registry, RegistryContents};
use crate::id::error::format_time;
use crate::id::generator::host::Host;
use crate::id::generator::lease_state::Lease;
use crate::id::generator::reserve::SHORT_RESERVE_MS;
use crate::id::generator::settings::Settings;
use crate::id::generator::state::{State, check_worker};

/// How often one renewal or release may lose a swap to other servers before it gives up.
const ATTEMPTS: usize = 32;

fn too_many_conflicts() -> LeaseError {
    LeaseError::Unavailable("other servers keep changing the registry".into())
}

/// One server's side of the protocol.
pub struct LeaseClient {
    /// This server's name in the registry. It is new at each start, so a clone cannot inherit it.
    pub holder: String,
    /// The length of a lease, in milliseconds.
    pub ttl: i64,
    /// What we have seen of another server that holds our configured worker ID.
    competitor: Competitor,
}

impl LeaseClient {
    /// A client that has not read the registry yet.
    pub fn new(holder: String, ttl: i64) -> Self {
        Self { holder, ttl, competitor: Competitor::default() }
    }

    /// Renews the server's lease, or claims a new one.
    pub fn renew(
        &mut self,
        host: &impl Host,
        registry: &mut impl Registry,
    ) -> Result<Lease, LeaseError> {
        for _ in 0..ATTEMPTS {
            let contents = registry.read()?;
            let proposal = host.with_state(|state| Ok(self.propose(host, state, &contents)))?;
            let lease = proposal?;
            let Lease { worker, from, until } = lease;
            let expires = contents.registry_now + self.ttl;
            let old = contents.records.get(&worker);
            let version = old.map_or(1, |old| old.version + 1);
            let record = Record { holder: self.holder.clone(), from, until, expires, version };
            if !registry.swap(worker, old, &record)? {
                continue;
            }
            self.competitor = Competitor::default();
            let replaced =
                host.with_state(|state| Ok(state.start_using_lease(host, lease, expires)))?;
            // If the worker ID has changed, the old one goes back. Should that fail, the new lease
            // stays in use, and the old one expires.
            if let Some(replaced) = replaced {
                self.release(registry, replaced)?;
            }
            return Ok(lease);
        }
        Err(too_many_conflicts())
    }

    /// Gives back a lease that came from [`State::give_up_lease`].
    ///
    /// That lease ends just after our last ID, so the next holder need not wait for unused time.
    /// `until` stays at least `from`, since it must also cover the earlier holders.
    pub fn release(&self, registry: &mut impl Registry, lease: Lease) -> Result<(), LeaseError> {
        // A renewal that timed out may still arrive between the read and the swap.
        for _ in 0..ATTEMPTS {
            let contents = registry.read()?;
            let Some(old) = contents.records.get(&lease.worker) else { return Ok(()) };
            if old.holder != self.holder {
                return Ok(());
            }
            let (from, until, version) = (old.from, lease.until.max(old.from), old.version + 1);
            let released = Record { holder: String::new(), from, until, expires: 0, version };
            if registry.swap(lease.worker, Some(old), &released)? {
                return Ok(());
            }
        }
        Err(too_many_conflicts())
    }

    /// Works out the lease to write to the registry. The caller holds the state's lock.
    ///
    /// If another server has taken over our worker ID, this also stops using our old lease.
    fn propose(
        &mut self,
        host: &impl Host,
        state: &mut State,
        contents: &RegistryContents,
    ) -> Result<Lease, LeaseError> {
        let settings = state.sync_settings(host)?;
        if state.lease.held().is_ok_and(|held| self.is_held_by_other(contents, held.worker)) {
            state.give_up_lease(host);
        }
        let local_now = host.now();
        let in_use = state.lease.held().ok();
        let worker = self.choose_worker(&settings, contents, local_now, in_use)?;
        let being_renewed = in_use.filter(|lease| lease.worker == worker);

        // Only other holders' time is a floor. The state file keeps our own IDs apart.
        // `snowflake_reset()` may have cleared the floor that our own record still has.
        let (mut from, until) = match contents.records.get(&worker) {
            Some(own) if own.holder == self.holder => {
                (state.lease.floor_unless_cleared(own.from), own.until)
            }
            Some(other) => (other.until, 0),
            None => (0, 0),
        };

        // A registry that has restarted may have lost records, or gone back to older ones. A server
        // whose lease has not expired may write it back at once, since nobody else can have claimed
        // its worker ID. The lease's `until` cannot show that, as `max_lead` puts it past the expiry.
        let is_unexpired = being_renewed.is_some() && state.renewal.expires > contents.registry_now;
        if !is_unexpired && let Some(restarted) = contents.restarted {
            // Any other claim waits until each lost lease has been written back or has expired.
            let claims_allowed = restarted + self.ttl;
            if contents.registry_now < claims_allowed {
                return Err(LeaseError::Refused(format!(
                    "the registry is new or has restarted, and grants no new lease before {}",
                    format_time(claims_allowed)
                )));
            }
            // A lost lease may have granted time up to `max_lead` past its expiry.
            from = from.max(claims_allowed + settings.max_lead);
        }

        let old = being_renewed.unwrap_or_default();
        let known = Lease { worker, from: from.max(old.from), until: until.max(old.until) };
        Ok(state.lease_to_request(host, &settings, known, self.ttl))
    }

    fn is_held_by_other(&self, contents: &RegistryContents, worker: i32) -> bool {
        contents.other_holder(worker, &self.holder).is_some()
    }

    /// The worker ID to ask for: the configured one, or else any that is ours or free.
    fn choose_worker(
        &mut self,
        settings: &Settings,
        contents: &RegistryContents,
        local_now: i64,
        in_use: Option<Lease>,
    ) -> Result<i32, LeaseError> {
        if settings.worker >= 0 {
            check_worker(&settings.layout, settings.worker)?;
            self.competitor.check(contents, settings.worker, &self.holder, self.ttl)?;
            return Ok(settings.worker);
        }
        let all = 0..=settings.layout.max_worker();

        // Keep the worker ID that is in use, or one that the registry has under our name.
        let recorded = contents.records.iter().filter(|(_, record)| record.holder == self.holder);
        let mut own =
            in_use.map(|lease| lease.worker).into_iter().chain(recorded.map(|(&id, _)| id));
        if let Some(worker) = own.find(|worker| all.contains(worker)) {
            return Ok(worker);
        }

        // Otherwise take the lowest free one that is usable now, or else the one that is usable first.
        // A wait of up to a second counts as now, since any restart costs that much.
        let free = all.clone().filter(|&worker| !self.is_held_by_other(contents, worker));
        let used_until = |worker: &i32| contents.records.get(worker).map_or(0, |it| it.until);
        let usable_now =
            free.clone().find(|worker| used_until(worker) <= local_now + SHORT_RESERVE_MS);
        usable_now.or_else(|| free.min_by_key(used_until)).ok_or_else(|| {
            let (count, layout) = (i64::from(*all.end()) + 1, settings.layout);
            LeaseError::Refused(format!("all {count} worker IDs of layout \"{layout}\" are leased"))
        })
    }
}

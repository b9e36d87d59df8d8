//! Claiming, renewing and releasing worker IDs in a store that can compare and swap.
//!
//! Expiry only decides who may try. Whoever wins the swap starts above the time in the record that
//! it replaced, so a paused machine, a late packet or a wrong clock cannot cause a duplicate.

use super::competitor::Competitor;
use super::registry::{LeaseError, Record, Registry, RegistryContents};
use crate::id::error::format_time;
use crate::id::generator::host::Host;
use crate::id::generator::lease_state::Lease;
use crate::id::generator::reserve;
use crate::id::generator::settings::Settings;
use crate::id::generator::state::{State, check_worker};

/// How often one renewal or release may lose a swap to other servers before it gives up.
const ATTEMPTS: usize = 32;

fn contended() -> LeaseError {
    LeaseError::Unavailable("other servers keep changing the registry".into())
}

/// One server's dealings with a registry.
pub struct LeaseClient {
    /// Unique to one run of one server, so that a clone does not inherit it.
    pub holder: String,
    /// The length of a lease, in milliseconds.
    pub ttl: i64,
    competitor: Competitor,
}

impl LeaseClient {
    /// A client that has seen nothing yet.
    pub fn new(holder: String, ttl: i64) -> Self {
        Self { holder, ttl, competitor: Competitor::default() }
    }

    /// Renews the server's lease, or claims one.
    pub fn renew(
        &mut self,
        host: &impl Host,
        registry: &mut impl Registry,
    ) -> Result<Lease, LeaseError> {
        for _ in 0..ATTEMPTS {
            let pool = registry.read()?;
            let lease = host.with_state(|state| Ok(self.propose(host, state, &pool)))??;
            let Lease { worker, from, until } = lease;
            let expires = pool.now + self.ttl;
            let old = pool.records.get(&worker);
            let version = old.map_or(1, |old| old.version + 1);
            let record = Record { holder: self.holder.clone(), from, until, expires, version };
            if registry.swap(worker, old, &record)? {
                self.competitor = Competitor::default();
                if let Some(old) =
                    host.with_state(|state| Ok(state.start_using_lease(host, lease, expires)))?
                {
                    self.release(registry, old)?;
                }
                return Ok(lease);
            }
        }
        Err(contended())
    }

    /// Gives back a lease that came from [`State::give_up_lease`].
    pub fn release(&self, registry: &mut impl Registry, lease: Lease) -> Result<(), LeaseError> {
        // A renewal that was abandoned may land in between, and make the swap miss.
        for _ in 0..ATTEMPTS {
            let pool = registry.read()?;
            let own = pool.records.get(&lease.worker).filter(|it| it.holder == self.holder);
            let Some(old) = own else { return Ok(()) };
            let (from, until, version) = (old.from, lease.until.max(old.from), old.version + 1);
            let released = Record { holder: String::new(), from, until, expires: 0, version };
            if registry.swap(lease.worker, Some(old), &released)? {
                return Ok(());
            }
        }
        Err(contended())
    }

    fn propose(
        &mut self,
        host: &impl Host,
        state: &mut State,
        pool: &RegistryContents,
    ) -> Result<Lease, LeaseError> {
        let settings = state.settings(host)?;
        if state.lease.held().is_ok_and(|held| self.held_by_other(pool, held.worker).is_some()) {
            state.give_up_lease(host);
        }
        let now = host.now();
        let held = state.lease.held().ok();
        let worker = self.choose(&settings, pool, now, held)?;
        let held = held.filter(|held| held.worker == worker);
        let record = pool.records.get(&worker);

        // Our own earlier IDs are kept apart by the state file, so only others' time is a floor.
        let (mut from, until) = match record {
            Some(own) if own.holder == self.holder => {
                (state.lease.floor_unless_cleared(own.from), own.until)
            }
            Some(other) => (other.until, 0),
            None => (0, 0),
        };
        // Only the expiry shows that nobody else has had the ID. Under `max_lead` the granted time
        // outlasts it, and a record may be from an old snapshot.
        let running = held.is_some() && state.renewal.expires > pool.now;
        if let Some(restarted) = pool.restarted.filter(|_| !running) {
            // Leases that the registry forgot are reasserted or over one lease length later.
            let opens = restarted + self.ttl;
            if pool.now < opens {
                return Err(LeaseError::Refused(format!(
                    "the registry is new or has restarted, and grants no new lease before {}",
                    format_time(opens)
                )));
            }
            // Their time may reach `max_lead` beyond that.
            from = from.max(opens + settings.max_lead);
        }
        let held = held.unwrap_or_default();
        let recorded = Lease { worker, from: from.max(held.from), until: until.max(held.until) };
        Ok(state.lease_to_request(host, &settings, recorded, self.ttl))
    }

    /// The record of another server that holds `worker` now.
    fn held_by_other<'a>(&self, pool: &'a RegistryContents, worker: i32) -> Option<&'a Record> {
        pool.records.get(&worker).filter(|it| it.holder != self.holder && it.expires > pool.now)
    }

    fn choose(
        &mut self,
        settings: &Settings,
        pool: &RegistryContents,
        now: i64,
        held: Option<Lease>,
    ) -> Result<i32, LeaseError> {
        if settings.worker >= 0 {
            let worker = settings.worker;
            check_worker(&settings.layout, worker)?;
            return self.competitor.check(pool, worker, &self.holder, self.ttl).map(|()| worker);
        }
        let max = settings.layout.max_worker();
        let own = pool.records.iter().filter(|(_, it)| it.holder == self.holder).map(|(&w, _)| w);
        let free = (0..=max).filter(|&worker| self.held_by_other(pool, worker).is_none());
        let until = |worker: &i32| pool.records.get(worker).map_or(0, |record| record.until);
        // Keep the ID that we have; else take the lowest that is usable now, or soonest.
        (held.map(|held| held.worker).into_iter().chain(own).find(|w| (0..=max).contains(w)))
            .or_else(|| {
                free.clone().find(|worker| until(worker) <= now + reserve::SHORT_RESERVE_MS)
            })
            .or_else(|| free.min_by_key(until))
            .ok_or_else(|| {
                let (size, layout) = (i64::from(max) + 1, settings.layout);
                LeaseError::Refused(format!(
                    "all {size} worker IDs of layout \"{layout}\" are leased"
                ))
            })
    }
}

//! Claiming, renewing and releasing worker IDs in a store that can compare and swap.
//!
//! Expiry only decides who may try. Whoever wins the swap starts above the time in the record that
//! it replaced, so a paused machine, a late packet or a wrong clock cannot cause a duplicate.

use super::record::{Pool, Record, Registry, Trouble};
use crate::id::error::instant;
use crate::id::generator::horizon::RESERVE;
use crate::id::generator::host::Host;
use crate::id::generator::lease_state::Lease;
use crate::id::generator::settings::Settings;
use crate::id::generator::state::{State, check_worker};

/// How often one renewal may lose a swap to other servers before it gives up.
const ATTEMPTS: usize = 32;

/// One server's dealings with a registry.
pub struct Claimant {
    /// Unique to one run of one server, so that a clone does not inherit it.
    pub holder: String,
    /// The length of a lease, in milliseconds.
    pub ttl: i64,
}

impl Claimant {
    /// Renews the server's lease, or claims one.
    pub fn renew(&self, host: &impl Host, registry: &mut impl Registry) -> Result<Lease, Trouble> {
        for _ in 0..ATTEMPTS {
            let pool = registry.read()?;
            let lease = host.with_state(|state| Ok(self.propose(host, state, &pool)))??;
            let Lease { worker, from, until } = lease;
            let expires = pool.now + self.ttl;
            let old = pool.records.get(&worker);
            let version = old.map_or(1, |old| old.version + 1);
            let record = Record { holder: self.holder.clone(), from, until, expires, version };
            if registry.swap(worker, old, &record)? {
                if let Some(old) = host.with_state(|state| Ok(state.accept(host, lease)))? {
                    self.release(registry, old)?;
                }
                return Ok(lease);
            }
        }
        Err(Trouble::Unavailable("other servers keep changing the registry".into()))
    }

    /// Gives back a lease that came from [`State::surrender`].
    pub fn release(&self, registry: &mut impl Registry, lease: Lease) -> Result<(), Trouble> {
        // A renewal that was abandoned may land in between, and make the swap miss.
        while let Some(old) = registry.read()?.records.get(&lease.worker)
            && old.holder == self.holder
        {
            let (from, until, version) = (old.from, lease.until.max(old.from), old.version + 1);
            let released = Record { holder: String::new(), from, until, expires: 0, version };
            if registry.swap(lease.worker, Some(old), &released)? {
                break;
            }
        }
        Ok(())
    }

    fn propose(&self, host: &impl Host, state: &mut State, pool: &Pool) -> Result<Lease, Trouble> {
        let settings = state.settings(host)?;
        let held = state.lease.held().ok();
        if held.is_some_and(|held| self.rival(pool, held.worker).is_some()) {
            state.surrender(host);
        }
        let now = host.now();
        let worker = self.choose(&settings, pool, now, state.lease.held().ok())?;
        let held = held.filter(|held| held.worker == worker);
        let record = pool.records.get(&worker);

        // Our own earlier IDs are kept apart by the state file, so only others' time is a floor.
        let (mut from, until) = match record {
            Some(own) if own.holder == self.holder => {
                (state.lease.unless_forgiven(own.from), own.until)
            }
            Some(other) => (other.until, 0),
            None => (0, 0),
        };
        let running = held.is_some_and(|held| held.until > now)
            || record.is_some_and(|own| own.holder == self.holder && own.expires > pool.now);
        if let Some(restarted) = pool.restarted.filter(|_| !running) {
            // Leases that the registry forgot are reasserted or over one lease length later.
            let opens = restarted + self.ttl;
            if pool.now < opens {
                return Err(Trouble::Refused(format!(
                    "the registry is new or has restarted, and grants no new lease before {}",
                    instant(opens)
                )));
            }
            from = from.max(opens);
        }
        let held = held.unwrap_or_default();
        let recorded = Lease { worker, from: from.max(held.from), until: until.max(held.until) };
        Ok(state.extend(host, &settings, recorded, self.ttl))
    }

    /// The record of another server that holds `worker` now.
    fn rival<'a>(&self, pool: &'a Pool, worker: i32) -> Option<&'a Record> {
        pool.records.get(&worker).filter(|it| it.holder != self.holder && it.expires > pool.now)
    }

    fn choose(
        &self,
        settings: &Settings,
        pool: &Pool,
        now: i64,
        held: Option<Lease>,
    ) -> Result<i32, Trouble> {
        if settings.worker >= 0 {
            let worker = settings.worker;
            check_worker(&settings.layout, worker)?;
            return match self.rival(pool, worker) {
                Some(Record { holder, .. }) => {
                    Err(Trouble::Refused(format!("worker ID {worker} is held by \"{holder}\"")))
                }
                None => Ok(worker),
            };
        }
        let max = settings.layout.max_worker();
        let own = pool.records.iter().filter(|(_, it)| it.holder == self.holder).map(|(&w, _)| w);
        let free = (0..=max).filter(|&worker| self.rival(pool, worker).is_none());
        let until = |worker: &i32| pool.records.get(worker).map_or(0, |record| record.until);
        // Keep the ID that we have; else take the lowest that is usable now, or soonest.
        (held.map(|held| held.worker).into_iter().chain(own).find(|w| (0..=max).contains(w)))
            .or_else(|| free.clone().find(|worker| until(worker) <= now + RESERVE))
            .or_else(|| free.min_by_key(until))
            .ok_or_else(|| {
                let (size, layout) = (i64::from(max) + 1, settings.layout);
                Trouble::Refused(format!("all {size} worker IDs of layout \"{layout}\" are leased"))
            })
    }
}

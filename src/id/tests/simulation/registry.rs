//! A simulated registry whose requests and answers get lost or arrive late, and that may lose its
//! data as Redis does.

use std::collections::BTreeMap;

use super::machine::ActiveCall;
use crate::id::lease::registry::{LeaseError, Record, Registry, RegistryContents};

/// A request to replace a record.
struct Swap {
    /// The restart time that the sender had read.
    restarted: Option<i64>,
    worker: i32,
    old: Option<Record>,
    new: Record,
}

/// What `INFO` says of a Redis process.
#[derive(Clone, Copy, Default, PartialEq)]
struct Identity {
    run_id: u32,
    master_replid: u32,
}

/// The stored data.
#[derive(Clone, Default)]
struct Hash {
    records: BTreeMap<i32, Record>,
    last_seen: Identity,
    restarted: Option<i64>,
}

#[derive(Default)]
pub struct Store {
    identity: Identity,
    hash: Hash,
    /// An older state of the hash, in a snapshot file or on a replica.
    copy: Hash,
    in_flight: Vec<Swap>,
}

impl Store {
    /// Saves a snapshot, or promotes a replica that hears of no later write.
    pub fn take_copy(&mut self) {
        self.copy = self.hash.clone();
    }

    /// Starts a new process, from the copy or with no data.
    pub fn restart(&mut self, empty: bool) {
        self.hash = if empty { Hash::default() } else { self.copy.clone() };
        self.identity.run_id += 1;
    }

    /// Makes this process a replica of the copy, and then promotes it again.
    pub fn fail_back(&mut self) {
        self.hash = self.copy.clone();
        self.identity.master_replid += 1;
    }

    fn detect_restart(&mut self, now: i64) {
        if self.hash.last_seen != self.identity {
            (self.hash.last_seen, self.hash.restarted) = (self.identity, Some(now));
        }
    }

    fn read(&mut self, now: i64) -> RegistryContents {
        self.detect_restart(now);
        RegistryContents {
            registry_now: now,
            restarted: self.hash.restarted,
            records: self.hash.records.clone(),
        }
    }

    fn apply(&mut self, swap: Swap, now: i64) -> bool {
        self.detect_restart(now);
        let unchanged = swap.restarted == self.hash.restarted
            && self.hash.records.get(&swap.worker) == swap.old.as_ref();
        if unchanged {
            self.hash.records.insert(swap.worker, swap.new);
        }
        unchanged
    }

    pub fn deliver_late(&mut self, now: i64) {
        if let Some(swap) = self.in_flight.pop() {
            self.apply(swap, now);
        }
    }
}

fn lost() -> LeaseError {
    LeaseError::Unavailable("lost".into())
}

impl Registry for &ActiveCall<'_> {
    fn read(&mut self) -> Result<RegistryContents, LeaseError> {
        if self.world.fault(10) {
            return Err(lost());
        }
        let contents = self.world.registry.borrow_mut().read(self.world.time_ms());
        self.registry_restarted.set(contents.restarted);
        self.yield_to_others()?;
        Ok(contents)
    }

    fn swap(
        &mut self,
        worker: i32,
        old: Option<&Record>,
        new: &Record,
    ) -> Result<bool, LeaseError> {
        self.yield_to_others()?;
        let restarted = self.registry_restarted.get();
        let swap = Swap { restarted, worker, old: old.cloned(), new: new.clone() };
        if self.world.fault(10) {
            self.world.registry.borrow_mut().in_flight.push(swap);
            return Err(lost());
        }
        let swapped = self.world.registry.borrow_mut().apply(swap, self.world.time_ms());
        self.yield_to_others()?;
        if self.world.fault(10) { Err(lost()) } else { Ok(swapped) }
    }
}

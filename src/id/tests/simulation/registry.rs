//! A simulated registry whose requests and answers get lost or arrive late, and that may lose its data.

use std::collections::BTreeMap;

use super::machine::Running;
use crate::id::lease::registry::{LeaseError, Record, Registry, RegistryContents};

/// The losses of data that the sender had seen, a worker ID, and its old and new records.
type Swap = (u32, i32, Option<Record>, Record);

#[derive(Default)]
pub struct Store {
    records: BTreeMap<i32, Record>,
    in_flight: Vec<Swap>,
    snapshot: BTreeMap<i32, Record>,
    losses: u32,
    /// When it was first read after the last loss.
    restarted: Option<i64>,
}

impl Store {
    fn apply(&mut self, (losses, worker, old, new): Swap) -> bool {
        let matches = losses == self.losses && self.records.get(&worker) == old.as_ref();
        if matches {
            self.records.insert(worker, new);
        }
        matches
    }

    /// Restarts from the records that it had at the loss before, or from none.
    pub fn lose_data(&mut self, all: bool) {
        std::mem::swap(&mut self.records, &mut self.snapshot);
        self.records.retain(|_, _| !all);
        (self.losses, self.restarted) = (self.losses + 1, None);
    }

    fn read(&mut self, now: i64) -> RegistryContents {
        let restarted = (self.losses > 0).then(|| *self.restarted.get_or_insert(now));
        RegistryContents { now, restarted, records: self.records.clone() }
    }

    pub fn deliver_late(&mut self) {
        if let Some(swap) = self.in_flight.pop() {
            self.apply(swap);
        }
    }
}

fn lost() -> LeaseError {
    LeaseError::Unavailable("lost".into())
}

impl Registry for &Running<'_> {
    fn read(&mut self) -> Result<RegistryContents, LeaseError> {
        if self.world.fault(10) {
            return Err(lost());
        }
        let pool = self.world.registry.borrow_mut().read(self.world.time_us.get() / 1000);
        self.losses_seen.set(self.world.registry.borrow().losses);
        self.pause()?;
        Ok(pool)
    }

    fn swap(
        &mut self,
        worker: i32,
        old: Option<&Record>,
        new: &Record,
    ) -> Result<bool, LeaseError> {
        self.pause()?;
        let swap = (self.losses_seen.get(), worker, old.cloned(), new.clone());
        if self.world.fault(10) {
            self.world.registry.borrow_mut().in_flight.push(swap);
            return Err(lost());
        }
        let swapped = self.world.registry.borrow_mut().apply(swap);
        self.pause()?;
        if self.world.fault(10) { Err(lost()) } else { Ok(swapped) }
    }
}

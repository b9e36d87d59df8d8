//! A simulated registry whose requests and answers get lost or arrive late.

use std::collections::BTreeMap;

use super::machine::Running;
use crate::id::lease::record::{Pool, Record, Registry, Trouble};

type Swap = (i32, Option<Record>, Record);

#[derive(Default)]
pub struct Store {
    records: BTreeMap<i32, Record>,
    in_flight: Vec<Swap>,
}

impl Store {
    fn apply(&mut self, (worker, old, new): Swap) -> bool {
        let matches = self.records.get(&worker) == old.as_ref();
        if matches {
            self.records.insert(worker, new);
        }
        matches
    }

    pub fn deliver_late(&mut self) {
        if let Some(swap) = self.in_flight.pop() {
            self.apply(swap);
        }
    }
}

fn lost() -> Trouble {
    Trouble::Unavailable("lost".into())
}

impl Registry for &Running<'_> {
    fn read(&mut self) -> Result<Pool, Trouble> {
        if self.world.fault(10) {
            return Err(lost());
        }
        let records = self.world.registry.borrow().records.clone();
        let pool = Pool { now: self.world.time_us.get() / 1000, restarted: None, records };
        self.pause()?;
        Ok(pool)
    }

    fn swap(&mut self, worker: i32, old: Option<&Record>, new: &Record) -> Result<bool, Trouble> {
        self.pause()?;
        let swap = (worker, old.cloned(), new.clone());
        if self.world.fault(10) {
            self.world.registry.borrow_mut().in_flight.push(swap);
            return Err(lost());
        }
        let swapped = self.world.registry.borrow_mut().apply(swap);
        self.pause()?;
        if self.world.fault(10) { Err(lost()) } else { Ok(swapped) }
    }
}

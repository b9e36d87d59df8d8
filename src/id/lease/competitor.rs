//! Another server with the same fixed worker ID: a clone of this one, or its original.
//!
//! The one that was refused asks every second, and would win the ID whenever the other restarts. So
//! once it has seen the other renew, it waits until the ID has been free for a whole lease.

use super::registry::{LeaseError, RegistryContents};
use crate::id::error::format_time;

/// What a server has seen of the worker ID that it is configured for.
#[derive(Default)]
pub struct Competitor {
    worker: i32,
    /// The last holder that was seen, or empty.
    holder: String,
    /// The last version of the record that was seen.
    version: i64,
    /// A holder was seen alive, unlike this server's own run before a crash.
    has_renewed: bool,
    /// When that version was first seen free, on the registry's clock.
    free_since: Option<i64>,
}

impl Competitor {
    /// Takes in a reading of the registry, and fails unless `us` may claim `worker` now.
    pub fn check(
        &mut self,
        pool: &RegistryContents,
        worker: i32,
        us: &str,
        ttl: i64,
    ) -> Result<(), LeaseError> {
        let record = pool.records.get(&worker);
        if worker != self.worker || record.is_some_and(|it| it.holder == us) {
            *self = Self { worker, ..Self::default() };
        }
        let version = record.map_or(0, |it| it.version);
        let before = std::mem::replace(&mut self.version, version);
        if let Some(other) = record.filter(|it| it.holder != us && it.expires > pool.now) {
            self.has_renewed |= other.holder == self.holder && version > before;
            (self.holder, self.free_since) = (other.holder.clone(), None);
            let holder = &self.holder;
            return Err(LeaseError::Refused(format!("worker ID {worker} is held by \"{holder}\"")));
        }
        let since = self.free_since.filter(|_| version == before).unwrap_or(pool.now);
        self.free_since = Some(since);
        if self.has_renewed && pool.now < since + ttl {
            return Err(LeaseError::Refused(format!(
                "worker ID {worker} was held by \"{}\", which may be restarting and has until {}",
                self.holder,
                format_time(since + ttl)
            )));
        }
        Ok(())
    }
}

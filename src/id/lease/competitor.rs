//! Decides when a server may claim a fixed worker ID that another server has been holding.
//!
//! A clone inherits `snowflake_id.worker_id` from its original. The clone is refused, but asks again
//! every second, so it would win the worker ID whenever the original restarts. To prevent that, a
//! server that has seen the other one renew waits until the worker ID has been free for a whole lease.
//!
//! A holder that never renews may be this server itself, from before a crash. That needs no extra wait.

use super::registry::{LeaseError, RegistryContents};
use crate::id::error::format_time;

/// What a server has seen of the other holder of its configured worker ID.
#[derive(Default)]
pub struct Competitor {
    worker: i32,
    /// The last other holder that was seen, or empty.
    holder: String,
    /// The last version of the record that was seen.
    version: i64,
    /// The other holder has renewed its lease while we watched.
    has_renewed: bool,
    /// When that version of the record was first seen free, on the registry's clock.
    free_since: Option<i64>,
}

impl Competitor {
    /// Takes note of the registry's contents, and fails unless we may claim `worker` now.
    pub fn check(
        &mut self,
        contents: &RegistryContents,
        worker: i32,
        own_name: &str,
        ttl: i64,
    ) -> Result<(), LeaseError> {
        let record = contents.records.get(&worker);
        if worker != self.worker || record.is_some_and(|record| record.holder == own_name) {
            *self = Self { worker, ..Self::default() };
        }
        let version = record.map_or(0, |record| record.version);
        let previous_version = std::mem::replace(&mut self.version, version);

        if let Some(holder) = contents.other_holder(worker, own_name) {
            self.has_renewed |= holder == self.holder && version > previous_version;
            (self.holder, self.free_since) = (holder.to_owned(), None);
            return Err(LeaseError::Refused(format!("worker ID {worker} is held by \"{holder}\"")));
        }

        if version != previous_version {
            self.free_since = None;
        }
        let claim_allowed = *self.free_since.get_or_insert(contents.registry_now) + ttl;
        if self.has_renewed && contents.registry_now < claim_allowed {
            return Err(LeaseError::Refused(format!(
                "worker ID {worker} was held by \"{}\", which may be restarting and has until {}",
                self.holder,
                format_time(claim_allowed)
            )));
        }
        Ok(())
    }
}

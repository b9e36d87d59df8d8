//! What a registry stores, and the two operations that it must offer.
//!
//! The top-level module `registry` implements them for PostgreSQL and Redis.

use std::collections::BTreeMap;
use std::fmt;

use crate::id::error::Error;

/// What a registry stores for one worker ID. See docs/internals/registry-protocol.md.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The server that holds the worker ID, or last held it. Empty after a release.
    pub holder: String,
    /// Earlier holders may have used any time before this.
    pub from: i64,
    /// This holder may have used any time before this.
    pub until: i64,
    /// When others may take over, on the registry's clock.
    pub expires: i64,
    /// Rises with each write, so that a swap that arrives late never finds the record it expects.
    pub version: i64,
}

/// All that one read of a registry returns.
#[derive(Clone, Debug, Default)]
pub struct RegistryContents {
    /// The registry's clock.
    pub registry_now: i64,
    /// The last time that the registry may have lost records, on its clock. Only Redis has this.
    pub restarted: Option<i64>,
    /// The records by worker ID.
    pub records: BTreeMap<i32, Record>,
}

impl RegistryContents {
    /// The server, other than `own_name`, that has an unexpired lease on `worker`.
    pub fn other_holder(&self, worker: i32, own_name: &str) -> Option<&str> {
        let record = self.records.get(&worker)?;
        (record.holder != own_name && record.expires > self.registry_now).then_some(&record.holder)
    }
}

/// Why a lease was not granted. The text never contains a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseError {
    /// The registry could not be asked.
    Unavailable(String),
    /// The registry is reachable, or was not needed to see that no lease is possible now.
    Refused(String),
}

impl fmt::Display for LeaseError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(cause) => write!(f, "could not use the registry: {cause}"),
            Self::Refused(reason) => f.write_str(reason),
        }
    }
}

impl From<Error> for LeaseError {
    fn from(error: Error) -> Self {
        Self::Refused(error.message)
    }
}

/// A store of [`Record`]s.
pub trait Registry {
    /// Reads all records, and the registry's clock.
    fn read(&mut self) -> Result<RegistryContents, LeaseError>;

    /// Atomically stores `new` if the record is still `old`, and says whether it did.
    fn swap(&mut self, worker: i32, old: Option<&Record>, new: &Record)
    -> Result<bool, LeaseError>;
}

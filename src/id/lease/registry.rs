//! What a registry keeps, and the two things that it must be able to do.

use std::collections::BTreeMap;
use std::fmt;

use crate::id::error::Error;

/// What a registry keeps for one worker ID. See "Record format" in docs/registry.md.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Who holds it, or last held it. Empty after a release.
    pub holder: String,
    /// Earlier holders may have used any time before this.
    pub from: i64,
    /// This holder may have used any time before this.
    pub until: i64,
    /// When others may take over, on the registry's clock.
    pub expires: i64,
    /// One more with each write. Were a record ever stored twice, a late swap could land on it.
    pub version: i64,
}

/// A registry's contents.
#[derive(Clone, Debug, Default)]
pub struct RegistryContents {
    /// The registry's clock.
    pub now: i64,
    /// When the registry last may have lost records, on its clock.
    pub restarted: Option<i64>,
    /// The records by worker ID.
    pub records: BTreeMap<i32, Record>,
}

/// Why a lease was not granted. No text holds a password.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LeaseError {
    /// The registry could not be asked.
    Unavailable(String),
    /// It answered, and the answer is no.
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
    /// All records.
    fn read(&mut self) -> Result<RegistryContents, LeaseError>;

    /// Atomically stores `new` if the record is still `old`, and says whether it did.
    fn swap(&mut self, worker: i32, old: Option<&Record>, new: &Record)
    -> Result<bool, LeaseError>;
}

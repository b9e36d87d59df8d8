//! Locks that are only ever tried, so `lock_timeout` never sees them.
//!
//! They are PostgreSQL's own, so that an error or the end of a process lets go of them.

use pgrx::pg_sys::{self, Oid};

/// A lock on an object, which conflicts with no lock on a relation.
pub struct Lock(pg_sys::LOCKTAG);

impl Lock {
    /// The lock of one database's horizon.
    pub fn on_sequence(sequence: Oid) -> Self {
        // SAFETY: a plain global, read on the main thread.
        Self::new(unsafe { pg_sys::MyDatabaseId }, pg_sys::RelationRelationId, sequence)
    }

    /// The server's lock on the state file. No real extension lies outside every database.
    pub fn on_state_file() -> Self {
        let name = u32::from_be_bytes(*b"snow");
        Self::new(pg_sys::InvalidOid, pg_sys::ExtensionRelationId, name.into())
    }

    fn new(database: Oid, class: Oid, object: Oid) -> Self {
        Self(pg_sys::LOCKTAG {
            locktag_field1: database.into(),
            locktag_field2: class.into(),
            locktag_field3: object.into(),
            locktag_field4: 0,
            locktag_type: pg_sys::LockTagType::LOCKTAG_OBJECT as u8,
            locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
        })
    }

    /// Runs `f` under the lock, unless it is taken.
    pub fn try_with<T>(self, f: impl FnOnce() -> T) -> Option<T> {
        let mode = pg_sys::ExclusiveLock as pg_sys::LOCKMODE;
        // SAFETY: we are in a transaction; the lock is released below, or by the abort after an error.
        unsafe {
            let outcome = pg_sys::LockAcquire(&self.0, mode, false, true);
            (outcome != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL).then(|| {
                let result = f();
                pg_sys::LockRelease(&self.0, mode, false);
                result
            })
        }
    }
}

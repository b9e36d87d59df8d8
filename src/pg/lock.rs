//! Locks in PostgreSQL's lock table, the kind that `pg_locks` shows.
//!
//! An error or the end of a process releases them, so a failed call cannot leave one behind.

use pgrx::pg_sys::{self, LockTagType, Oid};

/// A lock on a database object, which conflicts with no lock on a relation.
pub struct ObjectLock(pg_sys::LOCKTAG);

impl ObjectLock {
    /// The lock on `object` of the catalog `class`. A shared object has no `database`.
    pub fn new(database: Oid, class: Oid, object: Oid) -> Self {
        Self(pg_sys::LOCKTAG {
            locktag_field1: database.into(),
            locktag_field2: class.into(),
            locktag_field3: object.into(),
            locktag_field4: 0,
            locktag_type: LockTagType::LOCKTAG_OBJECT as u8,
            locktag_lockmethodid: pg_sys::DEFAULT_LOCKMETHOD as u8,
        })
    }

    /// Runs `f` under the lock, or returns `None` at once if another backend holds it. Since this
    /// never waits, `lock_timeout` does not apply.
    pub fn try_with<T>(self, f: impl FnOnce() -> T) -> Option<T> {
        let mode = pg_sys::ExclusiveLock as pg_sys::LOCKMODE;
        // SAFETY: we are in a transaction. The lock is released below, or by the abort after an error.
        unsafe {
            let outcome = pg_sys::LockAcquire(&self.0, mode, false, true);
            if outcome == pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL {
                return None;
            }
            let result = f();
            pg_sys::LockRelease(&self.0, mode, false);
            Some(result)
        }
    }
}

/// Whether this transaction has a reader's lock on a relation of this database.
pub fn is_read_by_me(relation: Oid) -> bool {
    [pg_sys::AccessShareLock, pg_sys::RowShareLock].into_iter().any(|mode| i_hold(relation, mode))
}

/// Whether this transaction has a writer's lock on a relation of this database.
pub fn is_written_by_me(relation: Oid) -> bool {
    i_hold(relation, pg_sys::RowExclusiveLock)
}

fn i_hold(relation: Oid, mode: u32) -> bool {
    let tag = pg_sys::LOCKTAG {
        locktag_type: LockTagType::LOCKTAG_RELATION as u8,
        ..ObjectLock::new(super::xact::database(), relation, pg_sys::InvalidOid).0
    };
    // SAFETY: this only looks into the backend's own table of locks, at any time.
    unsafe {
        pg_sys::LockHeldByMe(
            &tag,
            mode as pg_sys::LOCKMODE,
            #[cfg(any(feature = "pg17", feature = "pg18"))]
            false,
        )
    }
}

/// An advisory lock on a 64-bit key.
#[derive(Clone, Copy)]
pub struct AdvisoryLock {
    /// The OID of the database that the lock belongs to.
    pub database: u32,
    /// `pg_locks` shows the high half as `classid` and the low half as `objid`.
    pub key: i64,
    /// Keeps different uses of a key apart. Locks that are taken from SQL have 1 or 2.
    pub objsubid: u16,
}

impl AdvisoryLock {
    fn tag(self) -> pg_sys::LOCKTAG {
        pg_sys::LOCKTAG {
            locktag_field1: self.database,
            locktag_field2: (self.key >> 32) as u32,
            locktag_field3: self.key as u32,
            locktag_field4: self.objsubid,
            locktag_type: LockTagType::LOCKTAG_ADVISORY as u8,
            locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
        }
    }

    /// Takes the lock in shared mode until the top-level transaction ends. A rollback to a
    /// savepoint does not release it.
    pub fn share_until_transaction_ends(self) {
        // SAFETY: we are in a transaction. The resource owner is put back below, or by the abort
        // after an error.
        unsafe {
            let owner = (&raw mut pg_sys::CurrentResourceOwner)
                .replace(pg_sys::TopTransactionResourceOwner);
            pg_sys::LockAcquire(&self.tag(), pg_sys::ShareLock as pg_sys::LOCKMODE, false, false);
            pg_sys::CurrentResourceOwner = owner;
        }
    }

    /// Whether any transaction holds the lock. This takes one hash lookup.
    pub fn is_held(self) -> bool {
        // SAFETY: the function only reads the tag. Despite its name, it counts holders too.
        unsafe { pg_sys::LockWaiterCount(&self.tag()) > 0 }
    }

    /// The advisory locks with this `objsubid` that prepared transactions hold.
    ///
    /// This copies the whole lock table, and blocks all other use of the table meanwhile.
    pub fn of_prepared_transactions(objsubid: u16) -> Vec<Self> {
        // SAFETY: the copy has `nelements` locks, and is ours to free.
        unsafe {
            let copy = pg_sys::GetLockStatusData();
            let mut found = Vec::new();
            for lock in std::slice::from_raw_parts((*copy).locks, (*copy).nelements as usize) {
                let tag = lock.locktag;
                if tag.locktag_type == LockTagType::LOCKTAG_ADVISORY as u8
                    && tag.locktag_field4 == objsubid
                    && lock.pid == 0
                {
                    let key = i64::from(tag.locktag_field2) << 32 | i64::from(tag.locktag_field3);
                    found.push(Self { database: tag.locktag_field1, key, objsubid });
                }
            }
            pg_sys::pfree((*copy).locks.cast());
            pg_sys::pfree(copy.cast());
            found
        }
    }
}

//! Holds, as shared advisory locks. They conflict with nothing, and show in `pg_locks`.

use pgrx::pg_sys;

/// Their `objsubid`. Advisory locks from SQL have 1 or 2.
const MARK: u16 = 21_318;

/// Says, until the top transaction ends, that it draws IDs above `id`.
pub fn take(id: i64) {
    // SAFETY: we are in a transaction. The owner is put back below, or by the abort after an error.
    unsafe {
        let tag = pg_sys::LOCKTAG {
            locktag_field1: pg_sys::MyDatabaseId.into(),
            locktag_field2: (id >> 32) as u32,
            locktag_field3: id as u32,
            locktag_field4: MARK,
            locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
            locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
        };
        // An ID outlives the savepoint that it was drawn in.
        let owner =
            (&raw mut pg_sys::CurrentResourceOwner).replace(pg_sys::TopTransactionResourceOwner);
        pg_sys::LockAcquire(&tag, pg_sys::ShareLock as pg_sys::LOCKMODE, false, false);
        pg_sys::CurrentResourceOwner = owner;
    }
}

/// The database and ID of every hold in the server.
pub fn all() -> Vec<(u32, i64)> {
    // SAFETY: the copy has that many locks, and is ours to free.
    unsafe {
        let copy = pg_sys::GetLockStatusData();
        let tags = std::slice::from_raw_parts((*copy).locks, (*copy).nelements as usize)
            .iter()
            .map(|it| it.locktag);
        let holds = tags
            .filter(|it| {
                it.locktag_type == pg_sys::LockTagType::LOCKTAG_ADVISORY as u8
                    && it.locktag_field4 == MARK
            })
            .map(|it| {
                (
                    it.locktag_field1,
                    i64::from(it.locktag_field2) << 32 | i64::from(it.locktag_field3),
                )
            })
            .collect();
        pg_sys::pfree((*copy).locks.cast());
        pg_sys::pfree(copy.cast());
        holds
    }
}

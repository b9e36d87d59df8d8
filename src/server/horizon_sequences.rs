//! A database's horizon, kept in three ordinary sequences.
//!
//! `setval` is not undone by a rollback, and its WAL record comes before that of any row with an ID
//! that it covers. So standbys, backups and dumps never have such a row without the horizon.

use std::ffi::CStr;

use parking_lot::Mutex;
use pgrx::{IntoDatum, direct_function_call, pg_sys};

use super::INTERNAL_SCHEMA;
use super::session;
use crate::id::error::{Kind, Result};
use crate::id::generator::state::DatabaseHorizon;
use crate::pg::lock::ObjectLock;
use crate::pg::role::as_superuser;
use crate::pg::xact;

/// The horizon sequence that this session's permit rests on.
static HORIZON: Mutex<pg_sys::Oid> = Mutex::new(pg_sys::InvalidOid);

/// Drops the session's permit whenever the extension is dropped, or its creation rolled back.
pub fn register_invalidation_callback() {
    extern "C-unwind" fn changed(_: pg_sys::Datum, relation: pg_sys::Oid) {
        if relation == pg_sys::InvalidOid || relation == *HORIZON.lock() {
            session::drop_permit();
        }
    }

    // SAFETY: the callback only writes process-local cells, and libraries are never unloaded.
    unsafe { pg_sys::CacheRegisterRelcacheCallback(Some(changed), pg_sys::Datum::null()) }
}

/// The three sequences, locked like `nextval`'s: until the transaction ends, and only against DDL.
fn open_all() -> Result<[pg_sys::Oid; 3]> {
    let sequences = [open(c"layout")?, open(c"horizon")?, open(c"seal")?];
    *HORIZON.lock() = sequences[1];
    Ok(sequences)
}

fn read_all(sequences: [pg_sys::Oid; 3]) -> DatabaseHorizon {
    let [layout, horizon, seal] = sequences.map(read);
    DatabaseHorizon { layout, horizon, seal }
}

/// The three values, each as it is when it is read.
pub fn horizon() -> Result<DatabaseHorizon> {
    as_superuser(|| open_all().map(read_all))
}

/// Runs `f` and stores what it changed, unless another session is doing so.
pub fn try_change<T>(f: impl FnOnce(&mut DatabaseHorizon) -> Result<T>) -> Result<Option<T>> {
    as_superuser(|| {
        let sequences = open_all()?;
        // Keeps two sessions from lowering each other's horizon. 0.1.0 takes the same lock.
        let lock = ObjectLock::new(xact::database(), pg_sys::RelationRelationId, sequences[1]);
        let changed = lock.try_with(|| {
            let before = read_all(sequences);
            let mut after = before;
            let result = f(&mut after)?;
            let values = |it: DatabaseHorizon| [it.layout, it.horizon, it.seal];
            // A horizon that a cancel left without its seal would have to be waited out by all.
            uninterrupted(|| {
                for ((sequence, old), new) in
                    sequences.into_iter().zip(values(before)).zip(values(after))
                {
                    if new != old {
                        write(sequence, new);
                    }
                }
            });
            Ok(result)
        });
        changed.transpose()
    })
}

/// The packed layout of this database's IDs, or 0. A standby and a parallel worker can read it too.
pub fn stored_layout() -> Result<i64> {
    as_superuser(|| open(c"layout").map(read))
}

fn uninterrupted(f: impl FnOnce()) {
    // SAFETY: a counter of the main thread. An error resets it.
    unsafe {
        pg_sys::InterruptHoldoffCount += 1;
        f();
        pg_sys::InterruptHoldoffCount -= 1;
    }
}

fn open(name: &CStr) -> Result<pg_sys::Oid> {
    let relation = pg_sys::RangeVar {
        type_: pg_sys::NodeTag::T_RangeVar,
        schemaname: INTERNAL_SCHEMA.as_ptr().cast_mut(),
        relname: name.as_ptr().cast_mut(),
        ..Default::default()
    };
    // SAFETY: we are in a transaction, and the lookup only reads the names.
    let oid = unsafe {
        pg_sys::RangeVarGetRelidExtended(
            &relation,
            pg_sys::RowExclusiveLock as pg_sys::LOCKMODE,
            pg_sys::RVROption::RVR_MISSING_OK,
            None,
            std::ptr::null_mut(),
        )
    };
    if oid == pg_sys::InvalidOid {
        let (schema, name) = (INTERNAL_SCHEMA.to_string_lossy(), name.to_string_lossy());
        return Err(Kind::NotReady
            .error(format!("sequence {schema}.{name} is missing"))
            .hint("Give it its name back if it was renamed, or create the extension again."));
    }
    Ok(oid)
}

fn read(sequence: pg_sys::Oid) -> i64 {
    // SAFETY: the function takes a regclass and returns a bigint, or NULL if it was never set.
    unsafe { direct_function_call(pg_sys::pg_sequence_last_value, &[sequence.into_datum()]) }
        .unwrap_or(0)
}

fn write(sequence: pg_sys::Oid, value: i64) {
    let arguments = [sequence.into_datum(), value.into_datum()];
    // SAFETY: the function takes a regclass and a bigint, and returns a bigint.
    unsafe { direct_function_call::<i64>(pg_sys::setval_oid, &arguments) };
}

//! Reading and setting a sequence, and noticing when one is dropped.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Oid};
use pgrx::{IntoDatum, direct_function_call};

/// A sequence that this transaction has opened.
#[derive(Clone, Copy)]
pub struct Sequence(Oid);

impl Sequence {
    /// Finds a sequence, and locks it as `nextval` does: until the transaction ends, and only
    /// against DDL.
    pub fn open(schema: &CStr, name: &CStr) -> Option<Self> {
        let relation = pg_sys::RangeVar {
            type_: pg_sys::NodeTag::T_RangeVar,
            schemaname: schema.as_ptr().cast_mut(),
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
        (oid != pg_sys::InvalidOid).then_some(Self(oid))
    }

    pub fn oid(self) -> Oid {
        self.0
    }

    /// The last value, or `None` if the sequence has never been used.
    pub fn last_value(self) -> Option<i64> {
        // SAFETY: the function takes a regclass, and returns a bigint or NULL.
        unsafe { direct_function_call(pg_sys::pg_sequence_last_value, &[self.0.into_datum()]) }
    }

    /// Calls `setval`, which a rollback does not undo.
    pub fn set_value(self, value: i64) {
        let arguments = [self.0.into_datum(), value.into_datum()];
        // SAFETY: the function takes a regclass and a bigint, and returns a bigint.
        unsafe { direct_function_call::<i64>(pg_sys::setval_oid, &arguments) };
    }
}

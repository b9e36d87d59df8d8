//! Reading a user's table without a query, and finding its indexes.
//!
//! A query can run code that the table's owner wrote: a view, a policy, a cast, or an index's
//! expression, which the planner simplifies. A plain scan runs none, and has no plan to show.

use std::ffi::CStr;
use std::ptr;

use pgrx::pg_sys::{self, InvalidOid, Oid};

use super::role::as_superuser;
use super::values::Varlena;

const READ_LOCK: pg_sys::LOCKMODE = pg_sys::AccessShareLock as pg_sys::LOCKMODE;

/// A relation of any kind that this transaction has locked, as `SELECT` does.
#[derive(Clone, Copy)]
pub struct Table(Oid);

impl Table {
    /// Finds and locks a relation, whatever privileges the current role has.
    pub fn open(schema: &CStr, name: &CStr) -> Option<Self> {
        let relation = pg_sys::RangeVar {
            type_: pg_sys::NodeTag::T_RangeVar,
            schemaname: schema.as_ptr().cast_mut(),
            relname: name.as_ptr().cast_mut(),
            ..Default::default()
        };
        let options = pg_sys::RVROption::RVR_MISSING_OK;
        // SAFETY: we are in a transaction, and the lookup only reads the names.
        let oid = as_superuser(|| unsafe {
            pg_sys::RangeVarGetRelidExtended(&relation, READ_LOCK, options, None, ptr::null_mut())
        });
        (oid != InvalidOid).then_some(Self(oid))
    }

    /// Converts a `bytea` column in the first `limit` rows that the calling statement sees. A null
    /// gives `None`. The whole result is `None` unless this is an ordinary table with such a column.
    pub fn read_bytea<T>(
        self,
        column: &CStr,
        limit: usize,
        convert: impl Fn(Varlena<'_>) -> Option<T>,
    ) -> Option<Vec<Option<T>>> {
        // SAFETY: the relation is locked, and is scanned only if it is a table. A value is used only
        // while the scan is at its row. After an error, the transaction's end closes the scan.
        unsafe {
            let number = pg_sys::get_attnum(self.0, column.as_ptr());
            if pg_sys::get_rel_relkind(self.0) as u8 != pg_sys::RELKIND_RELATION
                || pg_sys::get_atttype(self.0, number) != pg_sys::BYTEAOID
            {
                return None;
            }
            let snapshot = pg_sys::RegisterSnapshot(match pg_sys::ActiveSnapshotSet() {
                true => pg_sys::GetActiveSnapshot(),
                false => pg_sys::GetTransactionSnapshot(),
            });
            let table = pg_sys::table_open(self.0, pg_sys::NoLock as pg_sys::LOCKMODE);
            // Despite its name, this scans any table.
            let scan =
                pg_sys::systable_beginscan(table, InvalidOid, false, snapshot, 0, ptr::null_mut());
            let mut values = Vec::new();
            while values.len() < limit
                && let Some(row) = pg_sys::systable_getnext(scan).as_mut()
            {
                let mut is_null = false;
                let value =
                    pg_sys::SPI_getbinval(row, (*table).rd_att, number.into(), &mut is_null);
                values.push(if is_null { None } else { convert(Varlena::from_datum(value)) });
            }
            pg_sys::systable_endscan(scan);
            pg_sys::table_close(table, pg_sys::NoLock as pg_sys::LOCKMODE);
            pg_sys::UnregisterSnapshot(snapshot);
            Some(values)
        }
    }
}

/// The column number under which an index lists a key that is an expression.
pub const EXPRESSION_COLUMN: i16 = 0;

/// Whether any index of a table has the column with this number among its keys.
///
/// # Safety
///
/// The transaction must hold a lock on the table.
pub unsafe fn is_indexed(table: Oid, column: i16) -> bool {
    let has_column = |index: Oid| {
        // SAFETY: the cached row is a `pg_index` row, whose `indkey` has at least `indnkeyatts`
        // entries. It is read only while we hold a reference to it.
        unsafe {
            let cache = pg_sys::SysCacheIdentifier::INDEXRELID as i32;
            let row = pg_sys::SearchSysCache1(cache, index.into());
            if row.is_null() {
                return false;
            }
            let fields = pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_index>(row);
            let keys = (*fields).indkey.values.as_slice((*fields).indnkeyatts as usize);
            let answer = (*fields).indisvalid && keys.contains(&column);
            pg_sys::ReleaseSysCache(row);
            answer
        }
    };
    // SAFETY: the table is locked. The list is null, or our own copy of a list of OIDs.
    unsafe {
        let relation = pg_sys::relation_open(table, pg_sys::NoLock as pg_sys::LOCKMODE);
        let indexes = pg_sys::RelationGetIndexList(relation);
        pg_sys::relation_close(relation, pg_sys::NoLock as pg_sys::LOCKMODE);
        indexes.as_ref().is_some_and(|list| {
            (0..list.length as usize).any(|n| has_column((*list.elements.add(n)).oid_value))
        })
    }
}

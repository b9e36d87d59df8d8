//! Finds users' own indexes and partition keys on `snowflake_time(id, layout)`.
//!
//! They are matched against the call, so a rewrite must leave it in the query for them.

use pgrx::pg_sys::{self, Oid};

const PG_DEPEND: u32 = 2608;
const PG_DEPEND_BY_REFERENCE: u32 = 2674;

/// How a table uses the function, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OwnIndex {
    None,
    /// In a later column, a predicate, a partial index or a partition key.
    Partial,
    /// In an index of all rows that starts with an expression, which serves as well as the key's.
    Leading,
}

/// The start of a row of `pg_depend`.
#[repr(C)]
struct Dependent {
    class: Oid,
    object: Oid,
    column: i32,
}

/// Looks at `tables` and their partitions.
///
/// It starts from the function, which few objects use, since a table may have thousands of partitions.
pub fn find(function: Oid, tables: &[Oid]) -> OwnIndex {
    if tables.is_empty() {
        return OwnIndex::None;
    }
    let (mut most, lock) = (OwnIndex::None, pg_sys::AccessShareLock as pg_sys::LOCKMODE);
    // SAFETY: an ordinary scan of a catalog by its index on `refclassid` and `refobjid`, which are
    // columns 4 and 5. An error ends it with the transaction.
    unsafe {
        let mut keys = [(4, pg_sys::ProcedureRelationId), (5, function)].map(|(column, value)| {
            let (mut key, equal) = (Default::default(), pg_sys::BTEqualStrategyNumber as u16);
            pg_sys::ScanKeyInit(&mut key, column, equal, pg_sys::F_OIDEQ.into(), value.into());
            key
        });
        let catalog = pg_sys::table_open(PG_DEPEND.into(), lock);
        let (index, snapshot) = (PG_DEPEND_BY_REFERENCE.into(), std::ptr::null_mut());
        let scan = pg_sys::systable_beginscan(catalog, index, true, snapshot, 2, keys.as_mut_ptr());
        while most != OwnIndex::Leading
            && let Some(row) = pg_sys::systable_getnext(scan).as_mut()
        {
            let dependent = &*pg_sys::heap_tuple_get_struct::<Dependent>(row);
            if dependent.class == pg_sys::RelationRelationId && dependent.column == 0 {
                let (table, kind) = describe(dependent.object);
                if tables.iter().any(|&top| is_part_of(table, top)) {
                    most = most.max(kind);
                }
            }
        }
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(catalog, lock);
    }
    most
}

/// The table of an index, and the kind of use. Any other relation is there for its partition key.
fn describe(relation: Oid) -> (Oid, OwnIndex) {
    // SAFETY: the cached row is read before it is released. An index has at least one column.
    unsafe {
        let row =
            pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::INDEXRELID as i32, relation.into());
        let Some(index) = pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_index>(row).as_ref()
        else {
            return (relation, OwnIndex::Partial);
        };
        let whole =
            pg_sys::heap_attisnull(row, pg_sys::Anum_pg_index_indpred as i32, std::ptr::null_mut());
        let leading = whole && index.indisvalid && index.indkey.values.as_ptr().read() == 0;
        let table = index.indrelid;
        pg_sys::ReleaseSysCache(row);
        (table, if leading { OwnIndex::Leading } else { OwnIndex::Partial })
    }
}

fn is_part_of(table: Oid, top: Oid) -> bool {
    unsafe extern "C-unwind" {
        fn get_partition_ancestors(table: Oid) -> *mut pg_sys::List;
    }
    // SAFETY: a catalog lookup that gives a list of OIDs; the boundary catches its errors.
    table == top
        || unsafe {
            pg_sys::list_member_oid(
                pg_sys::ffi::pg_guard_ffi_boundary(|| get_partition_ancestors(table)),
                top,
            )
        }
}

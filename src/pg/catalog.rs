//! Lookups in the system catalogs, none of which depends on `search_path`.
//!
//! All of them must run inside a transaction.

use std::ffi::CStr;

use once_cell::sync::OnceCell;
use pgrx::pg_sys::{self, Datum, InvalidOid, Oid};

/// The B-tree operator family of `date`, `timestamp` and `timestamptz`.
pub const DATETIME_FAMILY: Oid = Oid::from_u32(434);

/// The function with exactly this name and these argument types, if there is one.
pub fn find_function(schema: &CStr, name: &CStr, types: &[Oid]) -> Option<Oid> {
    // SAFETY: the cache is keyed by name, argument types and schema.
    let function = unsafe {
        pg_sys::GetSysCacheOid(
            pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as i32,
            pg_sys::Anum_pg_proc_oid as i16,
            name.as_ptr().into(),
            pg_sys::buildoidvector(types.as_ptr(), types.len() as i32).into(),
            pg_sys::get_namespace_oid(schema.as_ptr(), true).into(),
            Datum::null(),
        )
    };
    (function != InvalidOid).then_some(function)
}

/// Whether a function is in the schema with this name.
pub fn is_function_in(schema: &CStr, function: Oid) -> bool {
    // SAFETY: both lookups take any value.
    unsafe {
        pg_sys::get_func_namespace(function) == pg_sys::get_namespace_oid(schema.as_ptr(), true)
    }
}

/// Whether the current role has the `EXECUTE` privilege on a function.
pub fn may_execute(function: Oid) -> bool {
    // SAFETY: the check raises an error if there is no such function.
    let verdict = unsafe {
        let (user, mode) = (pg_sys::GetUserId(), pg_sys::ACL_EXECUTE as pg_sys::AclMode);
        #[cfg(any(feature = "pg14", feature = "pg15"))]
        let verdict = pg_sys::pg_proc_aclcheck(function, user, mode);
        #[cfg(not(any(feature = "pg14", feature = "pg15")))]
        let verdict = pg_sys::object_aclcheck(pg_sys::ProcedureRelationId, function, user, mode);
        verdict
    };
    verdict == pg_sys::AclResult::ACLCHECK_OK
}

/// Whether `accept` holds for any table that uses `function` in an index, in its partition key or
/// in a constraint.
pub fn any_table_using(function: Oid, accept: impl Fn(Oid) -> bool) -> bool {
    const PG_CONSTRAINT: Oid = Oid::from_u32(2606);

    any_dependent_of(pg_sys::ProcedureRelationId, function, |row| match row.classid {
        pg_sys::RelationRelationId if row.objsubid == 0 => accept(table_of_relation(row.objid)),
        PG_CONSTRAINT => any_dependency_of(PG_CONSTRAINT, row.objid, |row| {
            row.refclassid == pg_sys::RelationRelationId && accept(row.refobjid)
        }),
        _ => false,
    })
}

const PG_INHERITS: Oid = Oid::from_u32(2611);
const PG_INHERITS_RELID_SEQNO_INDEX: Oid = Oid::from_u32(2680);

/// Whether `accept` holds for any pair of a partition or inheritance child and its parent.
pub fn any_child_and_parent(accept: impl Fn([Oid; 2]) -> bool) -> bool {
    // SAFETY: a row starts with `inhrelid` and `inhparent`.
    unsafe { any_row(PG_INHERITS, PG_INHERITS_RELID_SEQNO_INDEX, [], accept) }
}

/// Whether `table` is one of `ancestors`, or is a partition or inheritance child of one at any depth.
pub fn is_or_descends_from(table: Oid, ancestors: &[Oid]) -> bool {
    if ancestors.contains(&table) {
        return true;
    }
    let has_such_parent = |[_, inhparent]: [Oid; 2]| is_or_descends_from(inhparent, ancestors);
    // SAFETY: the index starts with `inhrelid`, and a row starts with that and `inhparent`.
    unsafe { any_row(PG_INHERITS, PG_INHERITS_RELID_SEQNO_INDEX, [(1, table)], has_such_parent) }
}

/// Whether a table has partitions or inheritance children, or had some lately.
pub fn has_had_children(table: Oid) -> bool {
    // SAFETY: the cached row is a `pg_class` row, and is read only while we hold a reference to it.
    unsafe {
        let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::RELOID as i32, table.into());
        if row.is_null() {
            return false;
        }
        let answer =
            (*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(row)).relhassubclass;
        pg_sys::ReleaseSysCache(row);
        answer
    }
}

/// Whether `accept` holds for any foreign table.
pub fn any_foreign_table(accept: impl Fn(Oid) -> bool) -> bool {
    const PG_FOREIGN_TABLE: Oid = Oid::from_u32(3118);
    const PG_FOREIGN_TABLE_RELID_INDEX: Oid = Oid::from_u32(3119);
    // SAFETY: a row starts with `ftrelid`.
    unsafe { any_row(PG_FOREIGN_TABLE, PG_FOREIGN_TABLE_RELID_INDEX, [], accept) }
}

/// Whether this process has heard of any change to the catalog since it started.
pub fn has_received_invalidations() -> bool {
    // SAFETY: a plain global, read on the main thread.
    unsafe { pg_sys::SharedInvalidMessageCounter != 0 }
}

/// Catches up with the changes to the catalog that other transactions have announced.
pub fn accept_invalidations() {
    // SAFETY: PostgreSQL does the same whenever it takes a lock.
    unsafe { pg_sys::AcceptInvalidationMessages() }
}

/// Calls `callback` whenever a relation may have been changed or dropped, or its creation rolled
/// back. `InvalidOid` stands for all relations. `callback` must not panic or read the catalog.
pub fn register_invalidation_callback(callback: fn(Oid)) {
    static CALLBACK: OnceCell<fn(Oid)> = OnceCell::new();

    extern "C-unwind" fn on_invalidation(_: pg_sys::Datum, relation: Oid) {
        if let Some(callback) = CALLBACK.get() {
            callback(relation);
        }
    }

    CALLBACK.get_or_init(|| callback);
    // SAFETY: the callback does not unwind, and libraries are never unloaded.
    unsafe { pg_sys::CacheRegisterRelcacheCallback(Some(on_invalidation), pg_sys::Datum::null()) }
}

/// The table of an index, or else the relation itself.
fn table_of_relation(relation: Oid) -> Oid {
    // SAFETY: the second argument allows a relation that is not an index.
    let table = unsafe { pg_sys::IndexGetRelation(relation, true) };
    if table == InvalidOid { relation } else { table }
}

const PG_DEPEND: Oid = Oid::from_u32(2608);

/// The first columns of `pg_depend`, which says that one object depends on another.
#[derive(Clone, Copy)]
#[repr(C)]
struct DependRow {
    classid: Oid,
    objid: Oid,
    objsubid: i32,
    refclassid: Oid,
    refobjid: Oid,
}

/// Whether `accept` holds for any row that says what an object depends on.
fn any_dependency_of(class: Oid, object: Oid, accept: impl Fn(DependRow) -> bool) -> bool {
    const DEPENDER_INDEX: Oid = Oid::from_u32(2673);
    // SAFETY: the index starts with `classid` and `objid`.
    unsafe { any_row(PG_DEPEND, DEPENDER_INDEX, [(1, class), (2, object)], accept) }
}

/// Whether `accept` holds for any row that says what depends on an object.
fn any_dependent_of(class: Oid, object: Oid, accept: impl Fn(DependRow) -> bool) -> bool {
    const REFERENCE_INDEX: Oid = Oid::from_u32(2674);
    // SAFETY: the index starts with `refclassid` and `refobjid`.
    unsafe { any_row(PG_DEPEND, REFERENCE_INDEX, [(4, class), (5, object)], accept) }
}

/// Whether `accept` holds for any row of a catalog that has the given OIDs in the given columns.
///
/// # Safety
///
/// `index` must be an index of `catalog` that starts with those columns, and each row of the
/// catalog must start with a `Row`.
unsafe fn any_row<Row: Copy, const N: usize>(
    catalog: Oid,
    index: Oid,
    columns: [(i16, Oid); N],
    accept: impl Fn(Row) -> bool,
) -> bool {
    let lock = pg_sys::AccessShareLock as pg_sys::LOCKMODE;
    // SAFETY: an ordinary index scan of a catalog. After an error, the transaction's end closes it.
    unsafe {
        let mut keys = columns.map(|(column, value)| {
            let (mut key, equal) = (Default::default(), pg_sys::BTEqualStrategyNumber as u16);
            pg_sys::ScanKeyInit(&mut key, column, equal, pg_sys::F_OIDEQ.into(), value.into());
            key
        });
        let (table, snapshot) = (pg_sys::table_open(catalog, lock), std::ptr::null_mut());
        let scan =
            pg_sys::systable_beginscan(table, index, true, snapshot, N as i32, keys.as_mut_ptr());
        let mut found = false;
        while !found && let Some(row) = pg_sys::systable_getnext(scan).as_mut() {
            found = accept(*pg_sys::heap_tuple_get_struct::<Row>(row));
        }
        pg_sys::systable_endscan(scan);
        pg_sys::table_close(table, lock);
        found
    }
}

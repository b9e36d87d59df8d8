//! The current role, and running code as another role.

use std::ffi::{CStr, CString};
use std::panic::UnwindSafe;
use std::ptr;

use pgrx::pg_sys::{self, Oid};
use pgrx::{PgSqlErrorCode, PgTryBuilder, ereport};

/// Whether the current role is a superuser. Outside a transaction the catalog cannot be read, and
/// the answer is no.
pub fn is_superuser() -> bool {
    // SAFETY: `superuser` reads the catalog, which a transaction allows.
    unsafe { pg_sys::IsTransactionState() && pg_sys::superuser() }
}

/// Runs `f` as the bootstrap superuser. `f` must not run any code that a user wrote.
pub fn as_superuser<T>(f: impl FnOnce() -> T) -> T {
    let (mut user, mut context) = (pg_sys::InvalidOid, 0);
    // SAFETY: the caller's identity is restored below, or by the abort that follows an error.
    unsafe {
        pg_sys::GetUserIdAndSecContext(&mut user, &mut context);
        let local = context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32;
        pg_sys::SetUserIdAndSecContext(pg_sys::BOOTSTRAP_SUPERUSERID.into(), local);
        let result = f();
        pg_sys::SetUserIdAndSecContext(user, context);
        result
    }
}

/// Runs a query as the owner of `table`, rolls it back, and returns the first value of its result as
/// text. Fails unless the current role has the owner's rights. As with any rollback, the effects of
/// `nextval` and session-level advisory locks remain.
///
/// A query on a table can call functions that the table's owner wrote, even while it is planned.
/// They must not run with the rights of a more powerful caller, so we switch to the owner as
/// `ANALYZE` does. The caller gains nothing by the switch: with the owner's rights, it could already
/// put any function into an index and have `ANALYZE` run it in the same way.
pub fn query_as_owner(table: Oid, query: &CStr) -> Option<CString> {
    let owner = require_owner(table);
    let (mut caller, mut context) = (pg_sys::InvalidOid, 0);
    // SAFETY: both outputs are writable, and a function call is always inside a transaction.
    let bypasses_rls = unsafe {
        pg_sys::GetUserIdAndSecContext(&mut caller, &mut context);
        pg_sys::has_bypassrls_privilege(caller)
    };
    // This forbids SET ROLE, and session state that a rollback may keep, such as prepared statements.
    context |= pg_sys::SECURITY_RESTRICTED_OPERATION as i32;
    if bypasses_rls {
        // FORCE ROW LEVEL SECURITY must not hide rows from the owner that the caller would see.
        context |= pg_sys::SECURITY_NOFORCE_RLS as i32;
    }
    in_rolled_back_subtransaction(|| {
        // SAFETY: the rollback restores the role and the security context.
        unsafe { pg_sys::SetUserIdAndSecContext(owner, context) };
        first_value(query)
    })
}

/// Returns the owner of `table`, or fails if the current role lacks that role's rights.
fn require_owner(table: Oid) -> Oid {
    // SAFETY: we are in a transaction. The cached row is a `pg_class` row, and is read only while we
    // hold a reference to it.
    unsafe {
        let row = pg_sys::SearchSysCache1(pg_sys::SysCacheIdentifier::RELOID as i32, table.into());
        if row.is_null() {
            let message = format!("relation with OID {} does not exist", table.to_u32());
            ereport!(ERROR, PgSqlErrorCode::ERRCODE_UNDEFINED_TABLE, message);
        }
        let class = pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_class>(row);
        let (owner, name) = ((*class).relowner, (*class).relname);
        pg_sys::ReleaseSysCache(row);
        if !pg_sys::has_privs_of_role(pg_sys::GetUserId(), owner) {
            let refusal = pg_sys::AclResult::ACLCHECK_NOT_OWNER;
            pg_sys::aclcheck_error(refusal, pg_sys::ObjectType::OBJECT_TABLE, name.data.as_ptr());
        }
        owner
    }
}

/// Runs `f` in a subtransaction that is rolled back, whether `f` returns or fails.
///
/// A subtransaction has its own GUC nest level. So the rollback undoes every `SET`, as well as writes,
/// locks and a change of the current role.
fn in_rolled_back_subtransaction<T>(f: impl FnOnce() -> T + UnwindSafe) -> T {
    // SAFETY: we are in a transaction, and the subtransaction is ended below on every path.
    let (memory, resources) = unsafe {
        let outer = (pg_sys::CurrentMemoryContext, pg_sys::CurrentResourceOwner);
        pg_sys::BeginInternalSubTransaction(ptr::null());
        outer
    };
    // SAFETY: `f` has ended any subtransaction of its own, so the current one is ours. The outer
    // memory context and resource owner outlive it.
    let roll_back = || unsafe {
        pg_sys::RollbackAndReleaseCurrentSubTransaction();
        pg_sys::CurrentMemoryContext = memory;
        pg_sys::CurrentResourceOwner = resources;
    };
    PgTryBuilder::new(f).finally(roll_back).execute()
}

/// Runs a query, and returns the first column of its first row in the database's encoding.
fn first_value(query: &CStr) -> Option<CString> {
    // SAFETY: the result is copied before `SPI_finish` frees it. After an error, the rollback of the
    // subtransaction closes the SPI connection.
    unsafe {
        pg_sys::SPI_connect();
        let status = pg_sys::SPI_execute(query.as_ptr(), false, 1);
        if status < 0 {
            let message = "cannot run COPY or a transaction command as a table's owner";
            ereport!(ERROR, PgSqlErrorCode::ERRCODE_FEATURE_NOT_SUPPORTED, message);
        }
        let rows = pg_sys::SPI_tuptable;
        let mut text = ptr::null_mut();
        if !rows.is_null() && (*rows).numvals > 0 {
            text = pg_sys::SPI_getvalue(*(*rows).vals, (*rows).tupdesc, 1);
        }
        let value = if text.is_null() { None } else { Some(CStr::from_ptr(text).to_owned()) };
        pg_sys::SPI_finish();
        value
    }
}

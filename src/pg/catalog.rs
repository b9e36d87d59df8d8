//! Finding the extension's own objects, whatever `search_path` says.

use std::ffi::CStr;

use pgrx::pg_sys::{self, Datum, Oid};

const INTERNAL_SCHEMA: &CStr = c"snowflake_id_internal";

/// One of our internal functions, unless this database has a version of the SQL that lacks it.
pub fn internal_function(name: &CStr, types: &[Oid]) -> Option<Oid> {
    // SAFETY: we are in a transaction, and the cache is keyed by name, argument types and schema.
    let function = unsafe {
        pg_sys::GetSysCacheOid(
            pg_sys::SysCacheIdentifier::PROCNAMEARGSNSP as i32,
            pg_sys::Anum_pg_proc_oid as i16,
            name.as_ptr().into(),
            pg_sys::buildoidvector(types.as_ptr(), types.len() as i32).into(),
            pg_sys::get_namespace_oid(INTERNAL_SCHEMA.as_ptr(), true).into(),
            Datum::null(),
        )
    };
    (function != pg_sys::InvalidOid).then_some(function)
}

/// Whether a function is one of our internal ones.
pub fn is_internal(function: Oid) -> bool {
    // SAFETY: catalog lookups, inside a transaction.
    unsafe {
        pg_sys::get_func_namespace(function)
            == pg_sys::get_namespace_oid(INTERNAL_SCHEMA.as_ptr(), true)
    }
}

/// Whether the caller may call `function`. The executor checks only what a rewrite leaves of it.
pub fn may_execute(function: Oid) -> bool {
    // SAFETY: a catalog lookup, inside a transaction.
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

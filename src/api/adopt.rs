//! The one step of adoption and partition maintenance that SQL cannot do: running a query as a
//! table's owner. It is declared in `sql/install/70-catalog.sql`, and the rest is PL/pgSQL.

use std::ffi::CString;

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use crate::pg::role;

/// The query and the result are `text`. They are passed as bytes, since they may be in any encoding.
#[pg_extern(sql = false)]
fn query_as_owner(table: Oid, query: &[u8]) -> Option<Vec<u8>> {
    let query = CString::new(query).expect("text has no zero byte");
    role::query_as_owner(table, &query).map(CString::into_bytes)
}

//! The two steps of adoption that SQL cannot do: running a query as a table's owner, and following a
//! key through a stored tree. The rest is in `sql/install/75-adoption`.

use std::ffi::CString;

use pgrx::pg_extern;
use pgrx::pg_sys::Oid;

use crate::adoption::key_flow;
use crate::pg::node::StoredTree;
use crate::pg::role;

/// The query and the result are `text`. They are passed as bytes, since they may be in any encoding.
#[pg_extern(sql = false)]
fn query_as_owner(table: Oid, query: &[u8]) -> Option<Vec<u8>> {
    let query = CString::new(query).expect("text has no zero byte");
    role::query_as_owner(table, &query).map(CString::into_bytes)
}

#[pg_extern(sql = false)]
fn computes_with(tree: StoredTree<'_>, relation: Oid, tables: Vec<Oid>, numbers: Vec<i16>) -> bool {
    let keys = tables.into_iter().map(u32::from).zip(numbers).collect();
    tree.parse().is_some_and(|tree| key_flow::computes_with(tree, relation, keys))
}

//! Swaps a generating function for a twin that is not marked volatile, if `COPY FROM` is asking.
//!
//! COPY inserts rows one by one when a default is volatile, in case it reads the table. Ours does
//! not, and COPY evaluates a default for each row whatever its marking. Anywhere else the twin could
//! be evaluated once for many rows.
//!
//! COPY plans its defaults outside any query, directly in its own memory context. Triggers, functions
//! and domains all switch to another context first.

use std::ffi::CStr;

use pgrx::pg_sys::{self, FuncExpr, INT4OID, INT8OID, INTERNALOID, PlannerInfo, TEXTOID};

use crate::pg::catalog::may_execute;
use crate::pg::node::{Node, items};

pub fn rewrite(root: Option<&PlannerInfo>, call: &FuncExpr) -> Option<Node> {
    // SAFETY: the current memory context is alive and has a static name.
    let context = unsafe { CStr::from_ptr((*pg_sys::CurrentMemoryContext).name) };
    if root.is_some() || context != c"COPY" || !may_execute(call.funcid) {
        return None;
    }
    // The twin also takes an `internal`, which it never reads, and which no query can supply.
    let key = (Node::constant(INTERNALOID, 0), INTERNALOID);
    let arguments: Vec<_> =
        items(call.args).zip([INT4OID, INT4OID, TEXTOID]).chain([key]).collect();
    Node::call(c"next_for_copy", &arguments, INT8OID)
}

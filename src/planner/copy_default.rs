//! Lets `COPY FROM` insert rows in batches when a column's default generates an ID.
//!
//! COPY inserts rows one by one if a default is volatile, in case the default reads the table. Ours
//! does not. So while COPY plans its defaults, we replace the call with `next_for_copy`, which does
//! the same and is not marked volatile. COPY still evaluates a default for each row. Anywhere else,
//! `next_for_copy` could be evaluated once for many rows, which would repeat an ID.
//!
//! COPY is recognised by planning its defaults outside any query, directly in its own memory context.
//! Triggers, functions and domains all switch to another context first.

use std::ffi::CStr;

use pgrx::pg_sys::{self, FuncExpr};

use crate::pg::catalog::may_execute;
use crate::pg::node::{Node, Root};
use crate::server::INTERNAL_SCHEMA;

/// The call of `next_for_copy` that replaces `call`, if COPY is planning a default.
pub fn simplify<'a>(root: Option<Root<'a>>, call: Node<'a, FuncExpr>) -> Option<Node<'a>> {
    // SAFETY: the current memory context is alive and has a static name.
    let context = unsafe { CStr::from_ptr((*pg_sys::CurrentMemoryContext).name) };
    if root.is_some() || context != c"COPY" || !may_execute(call.funcid()) {
        return None;
    }
    let build = call.builder();
    // SAFETY: `next_for_copy` never reads this argument. It is there because SQL cannot supply one.
    let internal = unsafe { build.constant(pg_sys::INTERNALOID, 0) };
    let arguments: Vec<_> = call.args().chain([internal]).collect();
    build.call(INTERNAL_SCHEMA, c"next_for_copy", &arguments)
}

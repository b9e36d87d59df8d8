//! Remembers the OIDs of `snowflake_time`, `snowflake_within` and `snowflake_public_id`.
//!
//! The planner shows each call to the function's support function before any hook runs. So the hooks
//! need no catalog lookup to recognise a call, and do nothing to a query that has none.

use parking_lot::Mutex;
use pgrx::pg_sys::{FuncExpr, Oid};

use crate::pg::catalog::may_execute;
use crate::pg::node::{Node, Root};

/// The OIDs of the forms of one SQL function that this session has planned a call of.
pub struct KnownFunction(Mutex<Vec<Oid>>);

/// `snowflake_time`, with and without a layout.
pub static TIME: KnownFunction = KnownFunction(Mutex::new(Vec::new()));

/// `snowflake_within`, with and without a layout.
pub static WITHIN: KnownFunction = KnownFunction(Mutex::new(Vec::new()));

/// `snowflake_public_id`.
pub static PUBLIC_ID: KnownFunction = KnownFunction(Mutex::new(Vec::new()));

impl KnownFunction {
    /// Records the function of a call that its support function has been shown.
    pub fn remember<'a>(&self, root: Option<Root<'a>>, call: Node<'a, FuncExpr>) {
        if let Some(root) = root {
            root.record_dependency(call.funcid());
        }
        let mut forms = self.0.lock();
        if !forms.contains(&call.funcid()) {
            forms.push(call.funcid());
        }
    }

    /// Whether this session has planned any call of the function.
    pub fn is_known(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// Whether the query that is being planned has a call of the function, or had one.
    pub fn is_called_in(&self, root: Root<'_>) -> bool {
        let forms = self.0.lock().clone();
        forms.into_iter().any(|form| root.depends_on_function(form))
    }

    /// The expression as a call of this function, if it is one that the current role may make.
    ///
    /// The executor checks privileges only on the calls that a rewrite leaves in the plan.
    pub fn match_call<'a>(&self, expression: Node<'a>) -> Option<Node<'a, FuncExpr>> {
        let call = expression.cast::<FuncExpr>()?;
        let is_this_function = self.0.lock().contains(&call.funcid());
        (is_this_function && may_execute(call.funcid())).then_some(call)
    }
}

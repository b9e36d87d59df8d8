//! Which functions are ours. The planner shows each call to its support function before the hook
//! runs, so the hook needs no lookup, and does nothing in a session that never calls them.

use parking_lot::Mutex;
use pgrx::pg_sys::{FuncExpr, Oid};

use crate::pg::catalog::may_execute;
use crate::pg::node::Node;

/// The forms of one function that have been seen. There are two, unless the extension is made anew.
pub struct KnownFunction(Mutex<Vec<Oid>>);

pub static TIME: KnownFunction = KnownFunction(Mutex::new(Vec::new()));
pub static WITHIN: KnownFunction = KnownFunction(Mutex::new(Vec::new()));

impl KnownFunction {
    pub fn remember(&self, call: &FuncExpr) {
        let mut functions = self.0.lock();
        if !functions.contains(&call.funcid) {
            functions.push(call.funcid);
        }
    }

    pub fn is_known(&self) -> bool {
        !self.0.lock().is_empty()
    }

    /// The call that `node` is, if it is of this function and the caller may make it.
    pub fn match_call(&self, node: Node) -> Option<&'static FuncExpr> {
        let call = node.get::<FuncExpr>()?;
        let ours = self.0.lock().contains(&call.funcid);
        (ours && may_execute(call.funcid)).then_some(call)
    }
}

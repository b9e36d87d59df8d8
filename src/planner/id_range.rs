//! Conditions on an ID's time as conditions on the ID, which indexes and partition pruning understand.
//!
//! Each is true, false or null exactly when the original is, so it can stand anywhere. The one
//! difference is that an ID which does not fit the layout gives false, and no error.

use std::ffi::CStr;

use pgrx::pg_sys::{
    self, BOOLOID, FuncExpr, INT8OID, Oid, PlannerInfo, TEXTOID, TIMESTAMPTZOID, TSTZRANGEOID,
};

use crate::pg::catalog::may_execute;
use crate::pg::node::{Node, Operator, items};

/// The arguments of `snowflake_time`.
#[derive(Clone, Copy)]
pub struct TimeCall {
    pub id: Node,
    pub layout: Option<Node>,
}

/// `snowflake_within(id, during [, layout])` as a range.
pub fn within(call: &FuncExpr) -> Option<Node> {
    let mut arguments = items(call.args);
    // Each argument is about to be evaluated twice.
    if !arguments.clone().all(Node::is_repeatable) || !may_execute(call.funcid) {
        return None;
    }
    let (id, during) = (arguments.next()?, arguments.next()?);
    TimeCall { id, layout: arguments.next() }.during(during)
}

/// How an operator compares two times, if it is one of the five built-in ways.
pub fn comparison(operator: Oid) -> Option<Operator> {
    use Operator::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
    const DATETIME_FAMILY: u32 = 434;
    // SAFETY: a catalog lookup, inside a transaction.
    let strategy = unsafe { pg_sys::get_op_opfamily_strategy(operator, DATETIME_FAMILY.into()) };
    [Less, LessOrEqual, Equal, GreaterOrEqual, Greater]
        .get((strategy as usize).checked_sub(1)?)
        .copied()
}

impl TimeCall {
    /// The time is in a `tstzrange`.
    pub fn during(self, range: Node) -> Option<Node> {
        let bound = |name| self.bound(name, vec![(range, TSTZRANGEOID)]);
        Some(Node::all([
            self.id.compare(Operator::GreaterOrEqual, bound(c"first_id")?),
            self.id.compare(Operator::LessOrEqual, bound(c"last_id")?),
        ]))
    }

    /// The time compares with `at`, which is a `timestamptz`, `timestamp` or `date`.
    pub fn compared(self, root: &PlannerInfo, operator: Operator, at: Node) -> Option<Node> {
        // SAFETY: these take any expression and any type.
        let at = match unsafe { pg_sys::getBaseType(pg_sys::exprType(at.raw())) } {
            TIMESTAMPTZOID => at,
            other => Node::call(c"moment", &[(at, other)], TIMESTAMPTZOID)?,
        };
        let before = |at, or_at: bool| {
            self.bound(
                c"id_before",
                vec![(at, TIMESTAMPTZOID), (Node::constant(BOOLOID, or_at), BOOLOID)],
            )
        };
        let above = |id| self.id.compare(Operator::Greater, id);
        let up_to = |id| self.id.compare(Operator::LessOrEqual, id);
        Some(match operator {
            Operator::Equal => Node::all([above(before(at, false)?), up_to(before(at, true)?)]),
            Operator::Less | Operator::LessOrEqual => {
                let or_at = matches!(operator, Operator::LessOrEqual);
                Node::all([above(Node::constant(INT8OID, -1_i64)), up_to(before(at, or_at)?)])
            }
            Operator::Greater | Operator::GreaterOrEqual => {
                let later = above(before(at, matches!(operator, Operator::Greater))?);
                let highest = before(Node::constant(TIMESTAMPTZOID, i64::MAX), true)?;
                if is_no_limit(root, highest) { later } else { Node::all([later, up_to(highest)]) }
            }
        })
    }

    fn bound(self, name: &CStr, mut arguments: Vec<(Node, Oid)>) -> Option<Node> {
        arguments.extend(self.layout.map(|layout| (layout, TEXTOID)));
        Node::call(name, &arguments, INT8OID)
    }
}

/// Most layouts fill the type, and need no test for an ID that is too wide.
fn is_no_limit(root: &PlannerInfo, highest: Node) -> bool {
    let root = std::ptr::from_ref(root).cast_mut();
    // SAFETY: it takes any expression of this query.
    let value = Node::from_raw(unsafe { pg_sys::estimate_expression_value(root, highest.raw()) });
    value
        .get::<pg_sys::Const>()
        .is_some_and(|it| !it.constisnull && it.constvalue.value() as i64 == i64::MAX)
}

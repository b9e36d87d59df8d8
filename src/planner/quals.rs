//! Applies a rewrite to the conditions that a qual joins with `AND` and `OR`.
//!
//! There a null rejects a row just as false does, so a rewrite need not tell the two apart. Under
//! `NOT` that would not hold, but PostgreSQL has already pushed `NOT` into the comparisons.

use pgrx::pg_sys::{BoolExpr, BoolExprType};

use crate::pg::node::{List, Node};

/// The `AND` or `OR` with its operands rewritten. `None` if `rewrite` changes none of them.
pub fn rewrite_and_or<'a>(
    logic: Node<'a, BoolExpr>,
    rewrite: impl Fn(Node<'a>) -> Option<Node<'a>>,
) -> Option<Node<'a>> {
    match logic.boolop() {
        BoolExprType::AND_EXPR => Some(logic.builder().and(rewrite_list(logic.args(), rewrite)?)),
        BoolExprType::OR_EXPR => Some(logic.builder().or(rewrite_list(logic.args(), rewrite)?)),
        _ => None,
    }
}

/// All of the conditions, each rewritten if it can be. `None` if `rewrite` changes none of them.
pub fn rewrite_list<'a>(
    conditions: List<'a>,
    rewrite: impl Fn(Node<'a>) -> Option<Node<'a>>,
) -> Option<Vec<Node<'a>>> {
    let mut rewritten = None;
    for (position, condition) in conditions.clone().enumerate() {
        if let Some(new) = rewrite(condition) {
            rewritten.get_or_insert_with(|| Vec::from_iter(conditions.clone()))[position] = new;
        }
    }
    rewritten
}

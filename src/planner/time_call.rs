//! Recognises a call of `snowflake_time`, which is where every optimisation by time starts.

use pgrx::pg_sys::FuncExpr;

use super::known_functions::TIME;
use crate::pg::node::{Node, Rel};

/// A call of `snowflake_time(id)` or `snowflake_time(id, layout)`.
#[derive(Clone, Copy)]
pub struct TimeCall<'a> {
    /// The whole call.
    pub expression: Node<'a, FuncExpr>,
    pub id: Node<'a>,
    pub layout: Option<Node<'a>>,
}

impl<'a> TimeCall<'a> {
    /// The expression as a call of `snowflake_time`, on any arguments.
    pub fn of(expression: Node<'a>) -> Option<Self> {
        let expression = TIME.match_call(expression)?;
        let mut arguments = expression.args();
        Some(Self { expression, id: arguments.next()?, layout: arguments.next() })
    }

    /// Whether the ID is a column of `rel`, and the layout is the same for all rows of a scan.
    /// Then the time never falls as the column rises.
    pub fn follows_column_of(self, rel: Rel<'a>) -> bool {
        let is_fixed = |layout: Node| {
            layout.is_repeatable() && !layout.has_subplans() && !layout.reads_columns()
        };
        self.id.column().is_some_and(|column| column.belongs_to(rel))
            && self.layout.is_none_or(is_fixed)
    }
}

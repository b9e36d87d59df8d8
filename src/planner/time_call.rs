//! Recognises a call of `snowflake_time`, which is where every optimisation by time starts.

use pgrx::pg_sys::FuncExpr;

use super::known_functions::TIME;
use crate::pg::node::{Node, Rel};
use crate::pg::restore;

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

    /// Whether the time of a small key is null, where it would otherwise be an error. A range of IDs
    /// still stands for a comparison then, but no rewrite may take a null time for a null ID.
    ///
    /// Cached plans are discarded when this changes: see [`restore::replan_on_change`].
    pub fn is_null_for_small_keys(self) -> bool {
        self.layout.is_none() && restore::may_be_running()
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

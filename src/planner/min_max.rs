//! Turns `max(snowflake_time(id))` into `snowflake_time(max(id))`, and `min` likewise.
//!
//! PostgreSQL gets `min` and `max` from one end of an index, but only for an immutable argument. The
//! form of `snowflake_time` that takes a layout is immutable, and gets its index from
//! `ordered_scans`. The form without one needs this rewrite. The result is the same, because the
//! time never falls as the ID rises, and is null only for a null ID.
//!
//! The call stays in the plan, so it reads the layout and checks the database each time it runs.

use pgrx::pg_sys::{self, Aggref, MinMaxOp};

use super::source::Source;
use super::time_call::TimeCall;
use crate::pg::node::Node;

/// Rewrites the aggregates over the time of `table`, in a query that an index could answer.
pub fn rewrite_aggregates<'a>(table: &Source<'a>) {
    let query = table.root.parse();
    if !query.groupClause().is_empty() || !query.groupingSets().is_empty() || query.hasWindowFuncs()
    {
        return;
    }
    let replacement = |aggregate| time_of_aggregate(table, aggregate);
    if table.root.aggregates().any(|aggregate| replacement(aggregate).is_some()) {
        // SAFETY: the query has no grouping or window, and its base relations are being opened. The
        // aggregate that was found is not immutable, so the planner has not offered an index yet.
        unsafe { table.root.replace_aggregates(replacement) };
    }
}

/// `snowflake_time(max(id))` for `max(snowflake_time(id))`, and the same for `min`.
fn time_of_aggregate<'a>(table: &Source<'a>, aggregate: Node<'a, Aggref>) -> Option<Node<'a>> {
    let operation = match aggregate.aggfnoid().into() {
        pg_sys::F_MIN_TIMESTAMPTZ => MinMaxOp::IS_LEAST,
        pg_sys::F_MAX_TIMESTAMPTZ => MinMaxOp::IS_GREATEST,
        _ => return None,
    };
    let call = TimeCall::of(aggregate.args().next()?.expr())?;
    if call.layout.is_some()
        || call.is_null_for_small_keys()
        || !call.follows_column_of(table.rel)
        || !aggregate.aggorder().is_empty()
    {
        return None;
    }
    let build = aggregate.builder();
    Some(build.call_like(call.expression, &[build.bigint_min_max(operation, call.id, aggregate)]))
}

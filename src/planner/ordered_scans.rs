//! Offers the planner a table's index scans in ID order as scans in time order.
//!
//! For `ORDER BY snowflake_time(id) DESC, id DESC`, we ask PostgreSQL for the index scans that it
//! would make for `ORDER BY id DESC`, and label them with the query's own order. `time_order` says
//! why the label is true. The query is not changed, and the planner chooses among the paths as usual.
//! It also builds on them, for joins, subqueries, further sort keys, parallel scans and partitions.

use pgrx::pg_sys;

use super::time_order::TimeOrder;
use crate::pg::node::{Rel, Root};

/// Adds such scans to a table, a partition or a member of a `UNION ALL`.
pub fn add_paths<'a>(root: Root<'a>, rel: Rel<'a>) {
    if rel.rtekind() != pg_sys::RTEKind::RTE_RELATION || rel.indexlist().is_empty() {
        return;
    }
    // An index scan would miss the rows of a parent's children, and would ignore `TABLESAMPLE`.
    let entry = root.range_table_entry(rel.relid());
    if entry.inh() || entry.tablesample().is_some() {
        return;
    }
    let add = |order: &TimeOrder<'a>| {
        if !rel.is_dummy() {
            // SAFETY: this is a plain table, and `given_by` returns an order that follows from the
            // scan's own. We hold no handle to a path.
            unsafe { root.add_index_paths(rel, order.by_id(), |actual| order.given_by(actual)) };
        }
    };
    // SAFETY: the paths that are kept have only the query's own pathkeys. Index paths use only the
    // equivalence classes that are already there.
    unsafe { TimeOrder::with(root, rel, add) };
}

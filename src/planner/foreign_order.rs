//! Turns `ORDER BY snowflake_time(id) LIMIT n` into `ORDER BY id LIMIT n` for a foreign table.
//!
//! An FDW builds its remote query from the query's own sort keys, so the paths of `ordered_scans`
//! cannot serve it. An order by ID is one of the orders that the query allows, as long as the time
//! is the only sort key and nothing else in the query depends on the order.

use pgrx::pg_sys;

use super::call_usage::CallUsage;
use super::source::Source;
use super::time_call::TimeCall;
use crate::pg::catalog::DATETIME_FAMILY;
use crate::pg::node::{Comparison, Rel, Root};

/// Rewrites the sort key if it is the time of `foreign_table`, or of the table that it is a
/// partition or child of.
pub fn rewrite_sort_key<'a>(root: Root<'a>, foreign_table: Rel<'a>) {
    if !is_plain_sort_with_limit(root) {
        return;
    }
    let mut table = foreign_table;
    while let Some(parent) = root.parent_of(table) {
        table = parent;
    }
    if let Some((call, direction)) = first_sort_key(root)
        && call.follows_column_of(table)
        && !call.is_null_for_small_keys()
        && CallUsage::of(&Source::table(root, table), call) == CallUsage::Unused
    {
        // SAFETY: the query has the plain shape, the key reads the ID, and tables are still being
        // opened.
        unsafe { root.replace_sort_key(call.id, direction) };
    }
}

fn is_plain_sort_with_limit(root: Root<'_>) -> bool {
    let query = root.parse();
    let has_limit = query.limitCount().is_some()
        && query.limitOption() != pg_sys::LimitOption::LIMIT_OPTION_WITH_TIES;
    let has_grouping = query.hasAggs()
        || root.hasHavingQual()
        || !query.groupClause().is_empty()
        || !query.groupingSets().is_empty()
        || !query.distinctClause().is_empty();
    has_limit
        && query.sortClause().count() == 1
        && !(has_grouping || query.hasWindowFuncs() || query.hasTargetSRFs())
}

/// The query's first sort key and its direction, if the key is a call of `snowflake_time`.
fn first_sort_key(root: Root<'_>) -> Option<(TimeCall<'_>, Comparison)> {
    let key = root.parse().sortClause().next()?;
    let output =
        root.processed_tlist().find(|output| output.ressortgroupref() == key.tleSortGroupRef())?;
    Some((TimeCall::of(output.expr())?, Comparison::of(key.sortop(), DATETIME_FAMILY)?))
}

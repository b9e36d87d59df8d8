//! Has `snowflake_time` computed after a sort and its `LIMIT`, and so only for the rows that are returned.
//!
//! In `SELECT snowflake_time(id) FROM t ORDER BY id DESC LIMIT 5`, an index scan never meets the
//! table's small keys, for which the call is an error. A sort would compute the output of every row
//! first, unless that is expensive. So the call claims to be expensive in such a query. A `COST` on the
//! function would do the same, but would also turn on JIT and parallel workers in other queries.

use pgrx::pg_sys;

/// PostgreSQL postpones an output that costs more than ten operators.
const COST_IN_OPERATORS: f64 = 11.0;

/// Fills in the cost, if this is a request for one in a query that sorts and may stop early.
///
/// # Safety
///
/// `request` must be the node that the planner has passed to a support function.
pub unsafe fn answer(request: *mut pg_sys::Node) -> bool {
    // SAFETY: the tag says what the node is. Its root is null, or the planner's state for a query.
    unsafe {
        if !pgrx::is_a(request, pg_sys::NodeTag::T_SupportRequestCost) {
            return false;
        }
        let request = &mut *request.cast::<pg_sys::SupportRequestCost>();
        let Some(root) = request.root.as_ref() else { return false };
        let has_sort = root.parse.as_ref().is_some_and(|query| !query.sortClause.is_null());
        let may_stop_early = root.limit_tuples > 0.0 || root.tuple_fraction > 0.0;
        if !has_sort || !may_stop_early || reads_only_foreign_tables(root) {
            return false;
        }
        request.startup = 0.0;
        request.per_tuple = COST_IN_OPERATORS * pg_sys::cpu_operator_cost;
        true
    }
}

/// The other server then sorts. With a costly output, postgres_fdw would no longer send it the `LIMIT`.
///
/// # Safety
///
/// `root` must be the planner's state for a query.
unsafe fn reads_only_foreign_tables(root: &pg_sys::PlannerInfo) -> bool {
    // SAFETY: the array has that many entries, each of which is null or a relation.
    let relation = |index| unsafe { (*root.simple_rel_array.add(index)).as_ref() };
    (0..root.simple_rel_array_size as usize)
        .filter_map(relation)
        .filter(|rel| rel.reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL)
        .all(|rel| !rel.fdwroutine.is_null())
}

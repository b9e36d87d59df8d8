//! Lets the bounds of a range of IDs reach a foreign server.
//!
//! postgres_fdw does not send a bound that calls one of our functions, but it does send parameters.
//! So each such bound becomes `(SELECT bound)`, whose result is a parameter. We do this as late as
//! possible, and only for foreign tables, because statistics and partition pruning learn less from
//! a parameter than from the call.

use pgrx::pg_sys::panic::pgrx_extern_c_guard;
use pgrx::pg_sys::{self, Oid, PlannerInfo, RelOptInfo};

use super::quals::rewrite_and_or;
use crate::pg::catalog::is_function_in;
use crate::pg::node::{Node, Rel, Root};
use crate::server::INTERNAL_SCHEMA;

/// Wraps the FDW's `GetForeignRelSize`, so that we can rewrite the quals just before the FDW reads
/// them. We cannot rewrite them here, because a partition has not inherited its quals yet.
pub fn wrap_fdw(foreign_table: Rel<'_>) {
    // SAFETY: the wrapper ends by calling the FDW's own function.
    unsafe { foreign_table.wrap_fdw_get_rel_size(Some(get_foreign_rel_size)) }
}

unsafe extern "C-unwind" fn get_foreign_rel_size(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    table: Oid,
) {
    // SAFETY: the arguments are the planner's own. An error in the FDW jumps over nothing that has
    // to be dropped, and the guard catches ours.
    unsafe {
        let original = pgrx_extern_c_guard(|| {
            let rel = Node::from_raw(rel);
            rewrite_quals(Node::from_raw(root), rel);
            rel.fdw_get_rel_size().expect("the FDW had this function when it was wrapped")
        });
        original(root, rel, table);
    }
}

fn rewrite_quals<'a>(root: Root<'a>, foreign_table: Rel<'a>) {
    for restriction in foreign_table.baserestrictinfo() {
        if let Some(condition) = for_fdw(root, restriction.clause()) {
            // SAFETY: the condition accepts the same rows, and a table's size is estimated before it
            // has paths.
            unsafe { restriction.replace_clause(condition) };
        }
    }
}

/// The qual in a form that the FDW can send, or `None` if it needs no change.
fn for_fdw<'a>(root: Root<'a>, qual: Node<'a>) -> Option<Node<'a>> {
    pgrx::check_for_interrupts!();
    if let Some(logic) = qual.cast::<pg_sys::BoolExpr>() {
        return rewrite_and_or(logic, |operand| for_fdw(root, operand));
    }
    // `id_range` hides some comparisons in `IS TRUE`, which postgres_fdw does not send either.
    if let Some(test) = qual.cast::<pg_sys::BooleanTest>()
        && test.booltesttype() == pg_sys::BoolTestType::IS_TRUE
        && test.arg().cast::<pg_sys::OpExpr>().is_some()
    {
        return for_fdw(root, test.arg()).or(Some(test.arg()));
    }

    let operands = qual.cast::<pg_sys::OpExpr>()?.args();
    let bounds: Vec<_> = operands.filter(|&operand| is_our_bound(root, operand)).collect();
    if bounds.is_empty() {
        return None;
    }
    // SAFETY: a bound reads only what an InitPlan may read, and its parameter has the same type.
    Some(unsafe {
        qual.with_replacements(|node| bounds.contains(&node).then(|| root.add_init_plan(node)))
    })
}

/// Whether the expression calls one of our internal functions, and has one value for the statement.
fn is_our_bound<'a>(root: Root<'a>, expression: Node<'a>) -> bool {
    let nodes = expression.descendants();
    let mut calls = nodes.iter().filter_map(|node| node.cast::<pg_sys::FuncExpr>());
    let mut parameters = nodes.iter().filter_map(|node| node.cast::<pg_sys::Param>());
    // At the outermost level, the planner's own parameters are the results of `(SELECT …)`. Further
    // in, they may be columns of an outer query.
    let parameters_are_fixed = root.parent_root().is_none()
        || parameters.all(|it| it.paramkind() == pg_sys::ParamKind::PARAM_EXTERN);
    calls.any(|call| is_function_in(INTERNAL_SCHEMA, call.funcid()))
        && parameters_are_fixed
        && expression.is_repeatable()
        && !expression.reads_columns()
        && !expression.has_subplans()
}

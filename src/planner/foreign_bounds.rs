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

    let is_bound = |&operand: &Node| {
        calls_internal_function(operand) && is_constant(operand) && operand.is_repeatable()
    };
    let bounds: Vec<_> = qual.cast::<pg_sys::OpExpr>()?.args().filter(is_bound).collect();
    if bounds.is_empty() {
        return None;
    }
    // SAFETY: a bound reads nothing from the query, and its parameter has the same type.
    Some(unsafe {
        qual.with_replacements(|node| bounds.contains(&node).then(|| root.add_init_plan(node)))
    })
}

fn calls_internal_function(expression: Node<'_>) -> bool {
    let call = expression.cast::<pg_sys::FuncExpr>();
    call.is_some_and(|call| is_function_in(INTERNAL_SCHEMA, call.funcid()))
        || operands(expression).into_iter().flatten().any(calls_internal_function)
}

/// Whether the expression is built only from constants and the statement's parameters.
fn is_constant(expression: Node<'_>) -> bool {
    if let Some(parameter) = expression.cast::<pg_sys::Param>() {
        return parameter.paramkind() == pg_sys::ParamKind::PARAM_EXTERN;
    }
    expression.cast::<pg_sys::Const>().is_some()
        || expression.cast::<pg_sys::SQLValueFunction>().is_some()
        || operands(expression).is_some_and(|operands| operands.into_iter().all(is_constant))
}

/// The operands of a call, an operator or a cast. `None` for any other kind of expression.
fn operands(expression: Node<'_>) -> Option<Vec<Node<'_>>> {
    if let Some(call) = expression.cast::<pg_sys::FuncExpr>() {
        Some(call.args().collect())
    } else if let Some(operation) = expression.cast::<pg_sys::OpExpr>() {
        Some(operation.args().collect())
    } else if let Some(min_max) = expression.cast::<pg_sys::MinMaxExpr>() {
        Some(min_max.args().collect())
    } else if let Some(cast) = expression.cast::<pg_sys::RelabelType>() {
        Some(vec![cast.arg()])
    } else {
        expression.cast::<pg_sys::CoerceViaIO>().map(|cast| vec![cast.arg()])
    }
}

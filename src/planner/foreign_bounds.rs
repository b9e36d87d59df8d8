//! Lets the bounds of a range of IDs reach a foreign server.
//!
//! A bound that depends on a setting or on `now()` is not immutable, and postgres_fdw keeps those to
//! itself. It does send parameters, so each such bound becomes `(SELECT bound)`. That is done last,
//! and only for foreign tables, since statistics and pruning see less of a parameter.

use pgrx::pg_sys::{self, Oid, PlannerInfo, RelOptInfo};

use crate::pg::catalog::is_internal;
use crate::pg::node::{Node, items, list};

/// Steps in before the wrapper first sees a foreign table's conditions. A partition has none yet.
pub fn wrap_fdw(rel: &mut RelOptInfo) {
    // SAFETY: the table has its own copy of its wrapper's routines, and a server.
    unsafe {
        let Some(routines) = rel.fdwroutine.as_mut() else { return };
        let own = (*pg_sys::GetFdwRoutineByServerId(rel.serverid)).GetForeignRelSize;
        // If another extension has stepped in, we would not find our way back to it.
        if own.zip(routines.GetForeignRelSize).is_some_and(|(a, b)| std::ptr::fn_addr_eq(a, b)) {
            routines.GetForeignRelSize = Some(get_foreign_rel_size);
        }
    }
}

unsafe extern "C-unwind" fn get_foreign_rel_size(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    table: Oid,
) {
    // SAFETY: the arguments are the planner's own. The wrapper's errors jump over nothing that has
    // to be dropped; ours are caught by the guard.
    unsafe {
        let own = pg_sys::panic::pgrx_extern_c_guard(|| {
            for restriction in
                items((*rel).baserestrictinfo).filter_map(Node::get::<pg_sys::RestrictInfo>)
            {
                let condition = Node::from_raw(restriction.clause).copy();
                if lift_bounds(root, condition) {
                    restriction.clause = condition.raw();
                }
            }
            (*pg_sys::GetFdwRoutineByServerId((*rel).serverid)).GetForeignRelSize.expect("watched")
        });
        own(root, rel, table);
    }
}

/// Changes a condition in place, and says whether it did.
fn lift_bounds(root: *mut PlannerInfo, condition: Node) -> bool {
    if let Some(logic) = condition.get::<pg_sys::BoolExpr>() {
        return items(logic.args).filter(|&it| lift_bounds(root, it)).count() > 0;
    }
    let Some(comparison) = condition.get::<pg_sys::OpExpr>() else { return false };
    let is_bound = |side: Node| {
        side.get::<pg_sys::FuncExpr>().is_some_and(|call| is_internal(call.funcid))
            && is_constant(side)
    };
    let found = items(comparison.args).any(is_bound);
    if found {
        comparison.args = list(
            items(comparison.args).map(|it| if is_bound(it) { parameter(root, it) } else { it }),
        );
    }
    found
}

/// Whether an expression has one value for the whole statement.
fn is_constant(node: Node) -> bool {
    let arguments = (node.get::<pg_sys::FuncExpr>().map(|it| it.args))
        .or_else(|| node.get::<pg_sys::OpExpr>().map(|it| it.args));
    let inner = (node.get::<pg_sys::RelabelType>().map(|it| it.arg))
        .or_else(|| node.get::<pg_sys::CoerceViaIO>().map(|it| it.arg));
    node.is_repeatable()
        && (node.get::<pg_sys::Const>().is_some()
            || node.get::<pg_sys::SQLValueFunction>().is_some()
            || node
                .get::<pg_sys::Param>()
                .is_some_and(|it| it.paramkind == pg_sys::ParamKind::PARAM_EXTERN)
            || arguments.is_some_and(|it| items(it).all(is_constant))
            || inner.and_then(Node::from_nullable).is_some_and(is_constant))
}

/// Plans `(SELECT value)`, and returns the parameter that stands for it.
fn parameter(root: *mut PlannerInfo, value: Node) -> Node {
    unsafe extern "C-unwind" {
        fn SS_process_sublinks(
            root: *mut PlannerInfo,
            expression: *mut pg_sys::Node,
            condition: bool,
        ) -> *mut pg_sys::Node;
    }
    let (query, link) = (Node::blank::<pg_sys::Query>(), Node::blank::<pg_sys::SubLink>());
    query.commandType = pg_sys::CmdType::CMD_SELECT;
    query.jointree = Node::blank::<pg_sys::FromExpr>();
    // SAFETY: this is the tree that the parser makes of such a subquery, and the value reads nothing
    // from the outer one. The boundary catches errors.
    unsafe {
        query.targetList = list([Node::from_raw(pg_sys::makeTargetEntry(
            value.raw(),
            1,
            std::ptr::null_mut(),
            false,
        ))]);
        (link.subLinkType, link.subselect) =
            (pg_sys::SubLinkType::EXPR_SUBLINK, Node::from_raw(query).raw());
        let link = Node::from_raw(link).raw();
        Node::from_raw(pg_sys::ffi::pg_guard_ffi_boundary(|| {
            SS_process_sublinks(root, link, false)
        }))
    }
}

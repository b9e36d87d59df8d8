//! Rewrites of queries, a file for each.
//!
//! A support function sees one call, and is what loads the library when a connection's first query
//! is planned. A rewrite that needs more waits for `get_relation_info_hook`. By then views are merged
//! into the query, but its conditions and its order have not been looked at.

mod copy_default;
mod foreign_bounds;
mod id_range;
mod known_functions;
mod own_index;
mod source;
mod time_filter;
mod time_order;

use pgrx::Internal;
use pgrx::pg_sys::{self, Datum, Oid, PlannerInfo, RelOptInfo};

use self::source::Source;
use crate::pg::hook::PreviousHook;
use crate::pg::node::Node;

/// Answers the support function of `snowflake_next` and `snowflake_next_in_shard`.
pub fn support_next(request: Internal) -> Internal {
    simplify(request, copy_default::rewrite)
}

/// Answers the support function of `snowflake_within`.
pub fn support_within(request: Internal) -> Internal {
    simplify(request, |root, call| {
        known_functions::WITHIN.remember(call);
        // A grouping key must stay one piece. An AND would be merged with the expressions around it,
        // which would then no longer be seen to use the key. The hook takes such a query's conditions.
        let query = root.and_then(|root| Node::from_nullable(root.parse)?.get::<pg_sys::Query>());
        if query.is_some_and(|it| !it.groupClause.is_null() || !it.groupingSets.is_null()) {
            return None;
        }
        id_range::within(call).map(|range| range.simplified(root))
    })
}

/// Answers the support function of `snowflake_time`.
pub fn support_time(request: Internal) -> Internal {
    simplify(request, |_, call| {
        known_functions::TIME.remember(call);
        None
    })
}

/// Hands a request to simplify a call to `rewrite`. A support function is asked other things too.
fn simplify(
    request: Internal,
    rewrite: impl FnOnce(Option<&PlannerInfo>, &pg_sys::FuncExpr) -> Option<Node>,
) -> Internal {
    let request =
        request.unwrap().and_then(|it| Node::from_nullable(it.cast_mut_ptr::<pg_sys::Node>()));
    let answer = request.and_then(Node::get::<pg_sys::SupportRequestSimplify>).and_then(|it| {
        // SAFETY: the request points to the call, and to the query if there is one.
        unsafe { rewrite(it.root.as_ref(), &*it.fcall) }
    });
    Some(answer.map_or(Datum::null(), |node| node.raw::<pg_sys::Node>().into())).into()
}

/// Installs the hook.
pub fn install_hooks() {
    type Hook = unsafe extern "C-unwind" fn(*mut PlannerInfo, Oid, bool, *mut RelOptInfo);
    static PREVIOUS: PreviousHook<Hook> = PreviousHook::new();

    unsafe extern "C-unwind" fn hook(
        root: *mut PlannerInfo,
        table: Oid,
        parent: bool,
        rel: *mut RelOptInfo,
    ) {
        // SAFETY: the arguments are the planner's own, and go on as they came. Another extension's
        // error jumps over nothing that has to be dropped; ours are caught by the guard.
        unsafe {
            if let Some(previous) = PREVIOUS.get() {
                previous(root, table, parent, rel);
            }
            if known_functions::TIME.is_known() || known_functions::WITHIN.is_known() {
                pg_sys::panic::pgrx_extern_c_guard(|| rewrite(&mut *root, table, &mut *rel));
            }
        }
    }

    // SAFETY: this is a hook variable, and our hook calls the previous one.
    unsafe { PREVIOUS.install(&raw mut pg_sys::get_relation_info_hook, hook) }
}

fn rewrite(root: &mut PlannerInfo, table: Oid, rel: &mut RelOptInfo) {
    foreign_bounds::wrap_fdw(rel);
    if rel.reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL {
        let source = Source::of_table(root, rel, table);
        time_filter::rewrite_query(&source);
        time_order::rewrite(&source);
    } else if let Some((source, union)) = Source::of_union(root, rel) {
        time_filter::rewrite_restrictions(&source, union);
    }
}

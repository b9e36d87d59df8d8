//! Rewrites of queries, a file for each.
//!
//! A support function sees one call, and is what loads the library when a connection's first query
//! is planned. A rewrite that needs more waits for `get_relation_info_hook`. By then views are merged
//! into the query, but its conditions and its order have not been looked at.

mod copy_default;
mod foreign;
mod id_range;
mod key;
mod own_index;
mod seen;
mod time_filter;
mod time_order;

use pgrx::Internal;
use pgrx::pg_sys::{self, Datum, Oid, PlannerInfo, RelOptInfo};

use self::key::Scan;
use crate::pg::hook::PreviousHook;
use crate::pg::node::Node;

/// Answers the support function of `snowflake_next` and `snowflake_next_in_shard`.
pub fn support_next(request: Internal) -> Internal {
    simplify(request, copy_default::rewrite)
}

/// Answers the support function of `snowflake_within`.
pub fn support_within(request: Internal) -> Internal {
    simplify(request, |root, call| {
        seen::WITHIN.note(call);
        // A grouping key must stay one piece. An AND would be merged with the expressions around it,
        // which would then no longer be seen to use the key. The hook takes such a query's conditions.
        let query = root.and_then(|root| Node::of(root.parse)?.get::<pg_sys::Query>());
        if query.is_some_and(|it| !it.groupClause.is_null() || !it.groupingSets.is_null()) {
            return None;
        }
        id_range::within(call).map(|range| range.simplified(root))
    })
}

/// Answers the support function of `snowflake_time`.
pub fn support_time(request: Internal) -> Internal {
    simplify(request, |_, call| {
        seen::TIME.note(call);
        None
    })
}

/// Hands a request to simplify a call to `rewrite`. A support function is asked other things too.
fn simplify(
    request: Internal,
    rewrite: impl FnOnce(Option<&PlannerInfo>, &pg_sys::FuncExpr) -> Option<Node>,
) -> Internal {
    let request = request.unwrap().and_then(|it| Node::of(it.cast_mut_ptr::<pg_sys::Node>()));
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
            if seen::TIME.ever() || seen::WITHIN.ever() {
                pg_sys::panic::pgrx_extern_c_guard(|| rewrite(&mut *root, table, &mut *rel));
            }
        }
    }

    // SAFETY: this is a hook variable, and our hook calls the previous one.
    unsafe { PREVIOUS.install(&raw mut pg_sys::get_relation_info_hook, hook) }
}

fn rewrite(root: &mut PlannerInfo, table: Oid, rel: &mut RelOptInfo) {
    foreign::watch(rel);
    if rel.reloptkind == pg_sys::RelOptKind::RELOPT_BASEREL {
        let scan = Scan::of_table(root, rel, table);
        time_filter::rewrite_query(&scan);
        time_order::rewrite(&scan);
    } else if let Some((scan, union)) = Scan::of_union(root, rel) {
        time_filter::rewrite_restrictions(&scan, union);
    }
}

//! The planner's hooks and support functions. Each optimisation has a file of its own.
//!
//! A support function sees a single call. It is also what loads the library while a connection's
//! first query is planned, which is early enough for the three hooks:
//!
//! - `get_relation_info_hook` runs as each table is opened. Views have been merged into the query,
//!   but its quals have not been handed out. Here `time_filter`, `min_max`, and the `public_id_` and
//!   `foreign_` files rewrite the query.
//! - `set_rel_pathlist_hook` runs when a table has its paths. Here `ordered_scans` and
//!   `ordered_partitions` add paths that are sorted by time.
//! - `create_upper_paths_hook` lets `ordered_partitions` add its paths once more.
//!
//! docs/internals/planner.md gives an overview, and the designs that were rejected.

mod call_usage;
mod copy_default;
mod default_partition;
mod foreign_bounds;
mod foreign_order;
mod id_range;
mod known_functions;
mod min_max;
mod ordered_partitions;
mod ordered_scans;
mod public_id_filter;
mod public_id_union;
mod quals;
mod source;
mod time_call;
mod time_cost;
mod time_filter;
mod time_order;

use std::ffi::c_void;

use pgrx::Internal;
use pgrx::pg_sys::panic::pgrx_extern_c_guard;
use pgrx::pg_sys::{
    self, Datum, FuncExpr, Oid, PlannerInfo, RangeTblEntry, RelOptInfo, UpperRelationKind,
};

use self::known_functions::{PUBLIC_ID, TIME, WITHIN};
use self::source::Source;
use crate::pg::hook::PreviousHook;
use crate::pg::node::{Node, Rel, Root};
use crate::server::settings::rewrites_are_enabled;

/// Answers the support function of `snowflake_next` and `snowflake_next_in_shard`.
pub fn support_next(request: Internal) -> Internal {
    answer_simplify_request(request, copy_default::simplify)
}

/// Answers the support function of `snowflake_within`.
pub fn support_within(request: Internal) -> Internal {
    answer_simplify_request(request, |root, call| {
        WITHIN.remember(root, call);
        id_range::simplify_within(root, call)
    })
}

/// Answers the support function of `snowflake_time`.
pub fn support_time(request: Internal) -> Internal {
    let request = request.unwrap();
    // SAFETY: only the planner calls a support function.
    if request.is_some_and(|node| unsafe { time_cost::answer(node.cast_mut_ptr()) }) {
        return request.into();
    }
    answer_simplify_request(request.into(), |root, call| {
        TIME.remember(root, call);
        None
    })
}

/// Answers the support function of `snowflake_public_id`.
pub fn support_public_id(request: Internal) -> Internal {
    answer_simplify_request(request, |root, call| {
        PUBLIC_ID.remember(root, call);
        None
    })
}

/// Answers the support function of the wrapper that `public_id_union` puts around a qual.
pub fn support_member_qual(request: Internal) -> Internal {
    answer_simplify_request(request, |root, call| {
        let qual = call.args().next()?;
        public_id_filter::rewrite_for_member(root?, qual).or(Some(qual))
    })
}

/// Lets `simplify` replace a call, and declines every other kind of request.
fn answer_simplify_request(
    request: Internal,
    simplify: impl for<'a> FnOnce(Option<Root<'a>>, Node<'a, FuncExpr>) -> Option<Node<'a>>,
) -> Internal {
    let pointer = request.unwrap().unwrap_or(Datum::null()).cast_mut_ptr::<pg_sys::Node>();
    // SAFETY: only the planner calls a support function, and passes it a node that outlives the call.
    let request: Option<Node> = unsafe { Node::from_nullable(pointer) };
    let replacement = match request.and_then(Node::cast::<pg_sys::SupportRequestSimplify>) {
        Some(request) if rewrites_are_enabled() => simplify(request.root(), request.fcall()),
        _ => None,
    };
    Some(replacement.map_or(Datum::null(), |node| node.as_ptr::<pg_sys::Node>().into())).into()
}

static PREVIOUS_GET_RELATION_INFO: PreviousHook<
    unsafe extern "C-unwind" fn(*mut PlannerInfo, Oid, bool, *mut RelOptInfo),
> = PreviousHook::new();

static PREVIOUS_SET_REL_PATHLIST: PreviousHook<
    unsafe extern "C-unwind" fn(*mut PlannerInfo, *mut RelOptInfo, u32, *mut RangeTblEntry),
> = PreviousHook::new();

static PREVIOUS_CREATE_UPPER_PATHS: PreviousHook<
    unsafe extern "C-unwind" fn(
        *mut PlannerInfo,
        UpperRelationKind::Type,
        *mut RelOptInfo,
        *mut RelOptInfo,
        *mut c_void,
    ),
> = PreviousHook::new();

/// Installs the planner's hooks. They act only on a query in which a support function has seen a
/// call, so `snowflake_id.enable_rewrites` turns them off too.
pub fn install_hooks() {
    // SAFETY: these are hook variables, and each of our hooks calls the previous one.
    unsafe {
        PREVIOUS_GET_RELATION_INFO
            .install(&raw mut pg_sys::get_relation_info_hook, get_relation_info);
        PREVIOUS_SET_REL_PATHLIST.install(&raw mut pg_sys::set_rel_pathlist_hook, set_rel_pathlist);
        PREVIOUS_CREATE_UPPER_PATHS
            .install(&raw mut pg_sys::create_upper_paths_hook, create_upper_paths);
    }
}

unsafe extern "C-unwind" fn get_relation_info(
    root: *mut PlannerInfo,
    table: Oid,
    is_parent: bool,
    rel: *mut RelOptInfo,
) {
    // SAFETY: the arguments are the planner's own. An error in the previous hook jumps over nothing
    // that has to be dropped, and the guard catches ours.
    unsafe {
        if let Some(previous) = PREVIOUS_GET_RELATION_INFO.get() {
            previous(root, table, is_parent, rel);
        }
        if TIME.is_known() || WITHIN.is_known() || PUBLIC_ID.is_known() {
            pgrx_extern_c_guard(|| rewrite_query(Node::from_raw(root), Node::from_raw(rel)));
        }
    }
}

/// Applies the rewrites that concern the table `rel`, which the planner has just opened.
fn rewrite_query<'a>(root: Root<'a>, rel: Rel<'a>) {
    let has_public_ids = PUBLIC_ID.is_called_in(root);
    if !has_public_ids && !TIME.is_called_in(root) && !WITHIN.is_called_in(root) {
        return;
    }
    let table = Source::table(root, rel);
    // This comes first, because `time_filter` also applies `default_partition` to what it leaves.
    if has_public_ids {
        public_id_filter::rewrite_lookups(&table);
    }
    time_filter::rewrite_policies(&table);
    if rel.reloptkind() == pg_sys::RelOptKind::RELOPT_BASEREL {
        // This plans copies of the query, whose quals are then rewritten on their own.
        min_max::rewrite_aggregates(&table);
        time_filter::rewrite_join_tree(&table);
    } else if let Some(union) = Source::union_starting_with(root, rel) {
        time_filter::rewrite_restrictions(&union);
        if has_public_ids {
            public_id_union::wrap_restrictions(&union);
        }
    }
    if rel.is_foreign() {
        foreign_bounds::wrap_fdw(rel);
        foreign_order::rewrite_sort_key(root, rel);
    }
}

unsafe extern "C-unwind" fn set_rel_pathlist(
    root: *mut PlannerInfo,
    rel: *mut RelOptInfo,
    relid: u32,
    entry: *mut RangeTblEntry,
) {
    // SAFETY: as in `get_relation_info`.
    unsafe {
        // Our paths come first, so that an extension that replaces a table's scans replaces them too.
        if !(*root).query_pathkeys.is_null() && TIME.is_known() {
            pgrx_extern_c_guard(|| {
                let (root, rel) = (Node::from_raw(root), Node::from_raw(rel));
                if TIME.is_called_in(root) {
                    ordered_scans::add_paths(root, rel);
                    ordered_partitions::add_paths(root, rel);
                }
            });
        }
        if let Some(previous) = PREVIOUS_SET_REL_PATHLIST.get() {
            previous(root, rel, relid, entry);
        }
    }
}

unsafe extern "C-unwind" fn create_upper_paths(
    root: *mut PlannerInfo,
    stage: UpperRelationKind::Type,
    input: *mut RelOptInfo,
    output: *mut RelOptInfo,
    extra: *mut c_void,
) {
    // SAFETY: as in `get_relation_info`. This stage always has an input.
    unsafe {
        if stage == UpperRelationKind::UPPERREL_ORDERED && TIME.is_known() {
            pgrx_extern_c_guard(|| {
                let root = Node::from_raw(root);
                if TIME.is_called_in(root) {
                    let (input, ordered) = (Node::from_raw(input), Node::from_raw(output));
                    ordered_partitions::add_final_paths(root, input, ordered);
                }
            });
        }
        if let Some(previous) = PREVIOUS_CREATE_UPPER_PATHS.get() {
            previous(root, stage, input, output, extra);
        }
    }
}

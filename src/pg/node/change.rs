//! Every change that we make to a query while it is planned. Changes to paths are in `paths`.
//!
//! The planner and the executor trust a query tree, so each function is `unsafe`. Besides the terms
//! that a function states, a new expression must have the type of the one that it replaces, and may
//! read only columns that the old one could read.

use std::ffi::c_void;
use std::ptr;

use pgrx::pg_sys::ffi::pg_guard_ffi_boundary;
use pgrx::pg_sys::panic::pgrx_extern_c_guard;
use pgrx::pg_sys::{self, PlannerInfo};

use super::{Comparison, List, Node, Rel, Root, new_list};

// pgrx has no bindings for these.
unsafe extern "C-unwind" {
    fn SS_process_sublinks(
        root: *mut PlannerInfo,
        expression: *mut pg_sys::Node,
        is_qual: bool,
    ) -> *mut pg_sys::Node;
    fn preprocess_aggrefs(root: *mut PlannerInfo, clause: *mut pg_sys::Node);
}

impl<'a> Node<'a> {
    /// Replaces the quals of a `FromExpr` or a `JoinExpr`.
    ///
    /// # Safety
    ///
    /// The planner must not have handed the quals out to relations yet.
    pub unsafe fn replace_quals(self, quals: impl IntoIterator<Item = Self>) {
        let quals = new_list(quals).cast();
        // SAFETY: the casts check the type, and no reference to the node is alive.
        unsafe {
            if let Some(from) = self.cast::<pg_sys::FromExpr>() {
                (*from.pointer.as_ptr()).quals = quals;
            } else if let Some(join) = self.cast::<pg_sys::JoinExpr>() {
                (*join.pointer.as_ptr()).quals = quals;
            }
        }
    }

    /// A copy of this expression, in which `replace` has had the chance to replace each node.
    /// The children of a replaced node are not visited.
    ///
    /// # Safety
    ///
    /// Each replacement must have the type of the node that it replaces.
    pub unsafe fn with_replacements(self, mut replace: impl FnMut(Self) -> Option<Self>) -> Self {
        type Replace<'r, 'a> = &'r mut dyn FnMut(Node<'a>) -> Option<Node<'a>>;

        unsafe extern "C-unwind" fn mutator(
            node: *mut pg_sys::Node,
            context: *mut c_void,
        ) -> *mut pg_sys::Node {
            // SAFETY: PostgreSQL passes null or a node of the expression, and our own context. The
            // guard turns a panic into an error.
            unsafe {
                pgrx_extern_c_guard(|| {
                    let Some(old) = Node::from_nullable(node) else { return node };
                    if let Some(new) = (*context.cast::<Replace>())(old) {
                        return new.as_ptr();
                    }
                    // The headers of 14 and 15 declare the callback without its parameters.
                    #[cfg(any(feature = "pg14", feature = "pg15"))]
                    let new = {
                        type Untyped = unsafe extern "C-unwind" fn() -> *mut pg_sys::Node;
                        type Typed = unsafe extern "C-unwind" fn(
                            *mut pg_sys::Node,
                            *mut c_void,
                        )
                            -> *mut pg_sys::Node;
                        let mutator = std::mem::transmute::<Typed, Untyped>(mutator);
                        pg_sys::expression_tree_mutator(node, Some(mutator), context)
                    };
                    #[cfg(not(any(feature = "pg14", feature = "pg15")))]
                    let new = pg_sys::expression_tree_mutator_impl(node, Some(mutator), context);
                    new
                })
            }
        }

        let mut replace: Replace = &mut replace;
        // SAFETY: the context outlives the walk. The boundary catches the errors that the guard raises.
        unsafe {
            let context = (&raw mut replace).cast();
            Self::from_raw(pg_guard_ffi_boundary(|| mutator(self.as_ptr(), context)))
        }
    }
}

impl<'a> Node<'a, pg_sys::RestrictInfo> {
    /// Replaces the condition that this node holds.
    ///
    /// # Safety
    ///
    /// The new condition must accept the same rows, and the relation must have no paths yet.
    pub unsafe fn replace_clause(self, clause: Node<'a>) {
        // SAFETY: no reference to the node is alive.
        unsafe { (*self.pointer.as_ptr()).clause = clause.as_ptr() }
    }
}

impl<'a> Node<'a, pg_sys::RangeTblEntry> {
    /// Lets `rewrite` replace each list of conditions from a policy or a barrier view.
    ///
    /// # Safety
    ///
    /// The new conditions must accept the same rows, and the relation must still be being opened.
    pub unsafe fn replace_security_quals(
        self,
        rewrite: impl Fn(List<'a>) -> Option<Vec<Node<'a>>>,
    ) {
        let lists = self.read().securityQuals;
        // SAFETY: the planner has turned each element into a list of conditions, which may be empty.
        unsafe {
            for n in 0..List::<pg_sys::List>::from_raw(lists).remaining() {
                let list = &raw mut (*(*lists).elements.add(n)).ptr_value;
                if let Some(new) = rewrite(List::from_raw((*list).cast())) {
                    *list = new_list(new).cast();
                }
            }
        }
    }
}

impl<'a> Root<'a> {
    /// Records that the plan depends on a function, even if no call of it is left in the plan.
    pub fn record_dependency(self, function: pg_sys::Oid) {
        // SAFETY: this only appends to a list, as PostgreSQL does when it inlines a function.
        unsafe { pg_sys::record_plan_function_dependency(self.as_ptr(), function) }
    }

    /// Plans `(SELECT value)`, and returns the parameter that stands for its result.
    ///
    /// The subquery becomes an InitPlan of the outermost query level, whose parameters every level
    /// may use. The current level would not do. If it is one that PostgreSQL made up for `min` or
    /// `max`, it gets a Limit above its InitPlans, and the finished plan is rejected.
    ///
    /// # Safety
    ///
    /// `value` must read nothing from the query but the InitPlans of the outermost level, and those
    /// only at that level. The query must still be making its paths.
    pub unsafe fn add_init_plan(self, value: Node<'a>) -> Node<'a> {
        let build = self.builder();
        let mut outermost = self;
        while let Some(parent) = outermost.parent_root() {
            outermost = parent;
        }
        let (root, outermost) = (self.pointer.as_ptr(), outermost.pointer.as_ptr());
        // SAFETY: this is the tree that the parser makes of such a subquery. Planning it appends one
        // InitPlan to the level's list. The boundary catches errors.
        unsafe {
            let query = build.allocate(pg_sys::Query {
                commandType: pg_sys::CmdType::CMD_SELECT,
                jointree: build.allocate(pg_sys::FromExpr::default()).as_ptr(),
                targetList: new_list([build.target_entry(value, 1, false)]),
                ..Default::default()
            });
            let sublink = build.allocate(pg_sys::SubLink {
                subLinkType: pg_sys::SubLinkType::EXPR_SUBLINK,
                subselect: query.as_ptr(),
                ..Default::default()
            });
            let parameter =
                pg_guard_ffi_boundary(|| SS_process_sublinks(root, sublink.as_ptr(), false));
            let added = self.init_plans().last().expect("the subquery has become an InitPlan");
            (*root).init_plans = pg_sys::list_delete_last((*root).init_plans);
            (*outermost).init_plans = pg_sys::lappend((*outermost).init_plans, added.as_ptr());
            Node::from_raw(parameter)
        }
    }

    /// Makes the query sort by a `bigint` instead of its only sort key, with nulls at the same end.
    ///
    /// # Safety
    ///
    /// The query must have one sort key, which reads the columns that `value` reads. It must have no
    /// grouping, window or `DISTINCT`, and no paths yet.
    pub unsafe fn replace_sort_key(self, value: Node<'a>, direction: Comparison) {
        let build = self.builder();
        let labels = self.processed_tlist().map(|entry| entry.ressortgroupref());
        let label = labels.max().unwrap_or(0) + 1;
        let output = build.target_entry(value, self.processed_tlist().count() as i16 + 1, true);
        let key = build.copy(self.parse().sortClause().next().expect("the query has a sort key"));
        let (root, query) = (self.pointer.as_ptr(), self.parse().pointer.as_ptr());
        // SAFETY: the new output is junk and comes last, as PostgreSQL's own sort keys do. The list
        // of outputs is also the query's, and grows in place.
        unsafe {
            (*output.pointer.as_ptr()).ressortgroupref = label;
            pg_sys::lappend((*root).processed_tlist, output.as_ptr());

            let fields = &mut *key.pointer.as_ptr();
            fields.tleSortGroupRef = label;
            fields.sortop = direction.bigint_operator();
            fields.eqop = Comparison::Equal.bigint_operator();
            (*query).sortClause = new_list([key]);

            // Partitions are opened after the planner has turned the sort clause into pathkeys.
            if (*root).ec_merging_done {
                let (keys, outputs) = ((*query).sortClause, (*root).processed_tlist);
                let pathkeys = pg_sys::make_pathkeys_for_sortclauses(root, keys, outputs);
                ((*root).sort_pathkeys, (*root).query_pathkeys) = (pathkeys, pathkeys);
            }
        }
    }

    /// Replaces aggregate calls in the outputs and in `HAVING`, and repeats the two steps of
    /// `grouping_planner` that depend on them. The second offers to get `min` and `max` from an index.
    ///
    /// # Safety
    ///
    /// The query must have no grouping and no window, and the planner must not have offered an
    /// index for its aggregates already. It must still be opening the query's base relations.
    pub unsafe fn replace_aggregates(
        self,
        replace: impl Fn(Node<'a, pg_sys::Aggref>) -> Option<Node<'a>>,
    ) {
        let (root, query) = (self.pointer.as_ptr(), self.parse().pointer.as_ptr());
        let replace = |node: Node<'a>| node.cast().and_then(&replace);
        // SAFETY: nothing but the fields that are reset here has been derived from the aggregates.
        // The boundary catches errors.
        unsafe {
            for output in self.processed_tlist() {
                let new = output.expr().with_replacements(replace);
                (*output.pointer.as_ptr()).expr = new.as_ptr();
            }
            if let Some(having) = Node::from_nullable((*query).havingQual) {
                (*query).havingQual = having.with_replacements(replace).as_ptr();
            }

            ((*root).agginfos, (*root).aggtransinfos) = (ptr::null_mut(), ptr::null_mut());
            (*root).numOrderedAggs = 0;
            ((*root).hasNonPartialAggs, (*root).hasNonSerialAggs) = (false, false);
            for clause in [(*root).processed_tlist.cast(), (*query).havingQual] {
                pg_guard_ffi_boundary(|| preprocess_aggrefs(root, clause));
            }
            pg_sys::preprocess_minmax_aggregates(root);
        }
    }
}

impl Rel<'_> {
    /// Has the planner call `wrapper` in place of this foreign table's `GetForeignRelSize`.
    ///
    /// The relation gets its own copy of the routines, because the original can be the FDW's static
    /// data. Nothing happens if another extension has replaced the function, since the wrapper
    /// could not find that replacement again.
    ///
    /// # Safety
    ///
    /// `wrapper` must end by calling [`Rel::fdw_get_rel_size`].
    pub unsafe fn wrap_fdw_get_rel_size(self, wrapper: pg_sys::GetForeignRelSize_function) {
        // SAFETY: the pointer is null, or points to the routines of the table's FDW.
        let Some(routines) = (unsafe { self.read().fdwroutine.as_ref().copied() }) else { return };
        let functions = routines.GetForeignRelSize.zip(self.fdw_get_rel_size());
        if !functions.is_some_and(|(current, original)| ptr::fn_addr_eq(current, original)) {
            return;
        }
        let routines = pg_sys::FdwRoutine { GetForeignRelSize: wrapper, ..routines };
        // SAFETY: the copy lives as long as the relation, and no reference to that is alive.
        unsafe { (*self.pointer.as_ptr()).fdwroutine = self.builder().allocate(routines).as_ptr() }
    }
}

//! Sort orders, and the paths that deliver them.
//!
//! The planner describes a sort order as a list of pathkeys. A pathkey names a direction and an
//! equivalence class, which is a set of expressions that are known to be equal. The planner believes
//! the pathkeys of a path, and frees a path as soon as it has a better one. So the functions that
//! label or add a path are `unsafe`.

use std::ptr;

use pgrx::pg_sys::{self, INT8OID, InvalidOid};

use super::{Comparison, List, Node, Path, PathKey, Rel, Root, new_list};

impl<'a> PathKey<'a> {
    /// The expressions on the columns of `rel` alone that this pathkey sorts by.
    pub fn expressions_of(self, rel: Rel<'a>) -> Vec<Node<'a>> {
        let (class, relids) = (self.read().pk_eclass, rel.read().relids);
        let mut expressions = Vec::new();
        // SAFETY: a pathkey has a class, whose members each have an expression.
        unsafe {
            let mut visit = |member: *mut pg_sys::EquivalenceMember| {
                if same_relids((*member).em_relids, relids) {
                    expressions.push(Node::from_raw((*member).em_expr));
                }
            };
            #[cfg(not(feature = "pg18"))]
            for member in List::<pg_sys::EquivalenceMember>::from_raw((*class).ec_members) {
                visit(member.as_ptr());
            }
            // Since 18, the members for partitions are kept apart from the others.
            #[cfg(feature = "pg18")]
            {
                let mut members = pg_sys::EquivalenceMemberIterator::default();
                pg_sys::setup_eclass_member_iterator(&mut members, class, relids);
                while let Some(member) = pg_sys::eclass_member_iterator_next(&mut members).as_mut()
                {
                    visit(member);
                }
            }
        }
        expressions
    }
}

/// `bms_equal`, without the cost of a guarded call for each of thousands of partitions.
///
/// # Safety
///
/// Each pointer must be null or a `Bitmapset`.
unsafe fn same_relids(a: pg_sys::Relids, b: pg_sys::Relids) -> bool {
    let words = |set: pg_sys::Relids| {
        if set.is_null() {
            return &[][..];
        }
        // SAFETY: a set is followed by `nwords` words.
        let words: &[pg_sys::bitmapword] = unsafe {
            std::slice::from_raw_parts((&raw const (*set).words).cast(), (*set).nwords as usize)
        };
        &words[..words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)]
    };
    words(a) == words(b)
}

impl<'a> Root<'a> {
    /// Calls `f` with a pathkey for a `bigint` column of `rel`. The pathkey has the direction of
    /// `like`, and puts nulls at the same end.
    ///
    /// If the query has no equivalence class for the column, one exists only while `f` runs.
    /// PostgreSQL does not expect a partition's column to have a class of its own.
    ///
    /// # Safety
    ///
    /// `f` must not make an equivalence class. Afterwards, no path may refer to a pathkey that was
    /// made during the call.
    pub unsafe fn with_pathkey<R>(
        self,
        rel: Rel<'a>,
        column: Node<'a>,
        like: PathKey<'a>,
        f: impl FnOnce(PathKey<'a>) -> R,
    ) -> R {
        let (root, relids, like) = (self.pointer.as_ptr(), rel.read().relids, *like.read());
        #[cfg(not(feature = "pg18"))]
        let direction = like.pk_strategy;
        #[cfg(feature = "pg18")]
        let direction = like.pk_cmptype;
        // SAFETY: these are the arguments that the planner uses for an index column of type bigint.
        // While `ec_merging_done` is off, a new class is recorded only at the end of `eq_classes`.
        unsafe {
            let length = |list| List::<pg_sys::Node>::from_raw(list).remaining() as i32;
            let (classes, pathkeys) = (length((*root).eq_classes), length((*root).canon_pathkeys));

            let families = pg_sys::get_mergejoin_opfamilies(Comparison::Equal.bigint_operator());
            (*root).ec_merging_done = false;
            let class = pg_sys::get_eclass_for_sort_expr(
                root,
                column.as_ptr(),
                #[cfg(any(feature = "pg14", feature = "pg15"))]
                ptr::null_mut(),
                families,
                INT8OID,
                InvalidOid,
                0,
                relids,
                true,
            );
            (*root).ec_merging_done = true;

            let (family, nulls_first) = (pg_sys::INTEGER_BTREE_FAM_OID, like.pk_nulls_first);
            let pathkey =
                pg_sys::make_canonical_pathkey(root, class, family, direction, nulls_first);
            let result = f(Node::from_raw(pathkey));

            (*root).eq_classes = pg_sys::list_truncate((*root).eq_classes, classes);
            (*root).canon_pathkeys = pg_sys::list_truncate((*root).canon_pathkeys, pathkeys);
            result
        }
    }

    /// Makes the index scans that `rel` would have if the query asked for the order `wanted`.
    /// `relabel` gets the order of each scan, and returns the order to add the scan with, or `None`.
    ///
    /// # Safety
    ///
    /// `rel` must be a plain table whose own paths have just been made. Each order that `relabel`
    /// returns must follow from the order that it was given. Handles to the paths of `rel` become
    /// invalid.
    pub unsafe fn add_index_paths(
        self,
        rel: Rel<'a>,
        wanted: &[PathKey<'a>],
        relabel: impl Fn(&[PathKey<'a>]) -> Option<Vec<PathKey<'a>>>,
    ) {
        let workers_can_sort = self.workers_can_sort(rel);
        let (root, rel) = (self.pointer.as_ptr(), rel.pointer.as_ptr());
        // SAFETY: the fields are swapped only for the one call. Changing an index path's pathkeys does
        // not change the plan that is made from it. The exception is a scan that is ordered by a
        // distance operator, such as `<->`, but an order by a plain column never gives such a scan.
        unsafe {
            let wanted = new_list(wanted.iter().copied());
            let query_pathkeys = ptr::replace(&raw mut (*root).query_pathkeys, wanted);
            let serial = ptr::replace(&raw mut (*rel).pathlist, ptr::null_mut());
            let partial = ptr::replace(&raw mut (*rel).partial_pathlist, ptr::null_mut());
            pg_sys::create_index_paths(root, rel);
            (*root).query_pathkeys = query_pathkeys;
            let serial = ptr::replace(&raw mut (*rel).pathlist, serial);
            let partial = ptr::replace(&raw mut (*rel).partial_pathlist, partial);

            for (paths, is_partial) in [(serial, false), (partial, true)] {
                for path in List::<pg_sys::Path>::from_raw(paths) {
                    let order: Vec<_> = path.pathkeys().collect();
                    let Some(order) = relabel(&order) else { continue };
                    (*path.pointer.as_ptr()).pathkeys = new_list(order);
                    (*path.pointer.as_ptr()).parallel_safe &= workers_can_sort;
                    if !is_partial {
                        pg_sys::add_path(rel, path.as_ptr());
                    } else if workers_can_sort {
                        pg_sys::add_partial_path(rel, path.as_ptr());
                    }
                }
            }
        }
    }

    /// Whether a parallel worker may compute the query's sort keys for the rows of `rel`.
    ///
    /// The planner assumes that of a path's pathkeys, since its own come from an index or from a
    /// sort that it has checked. Ours may read a layout that only the leader has.
    fn workers_can_sort(self, rel: Rel<'a>) -> bool {
        let mut keys = self.query_pathkeys().flat_map(|key| key.expressions_of(rel));
        // SAFETY: the function only walks the expression.
        let is_safe = |key: Node| unsafe { pg_sys::is_parallel_safe(self.as_ptr(), key.as_ptr()) };
        rel.read().consider_parallel && keys.all(is_safe)
    }

    /// The partitions of `rel` that have not been pruned, arranged so that each one's rows come
    /// before the next one's in `order`. `None` if the partition bounds give no such arrangement.
    ///
    /// The test is the one in PostgreSQL's `generate_orderedappend_paths`.
    pub fn partitions_in_order(self, rel: Rel<'a>, order: &[PathKey<'a>]) -> Option<Vec<Rel<'a>>> {
        let fields = *rel.read();
        if fields.part_scheme.is_null() || fields.boundinfo.is_null() || fields.part_rels.is_null()
        {
            return None;
        }
        #[cfg(feature = "pg14")]
        let live = fields.nparts;
        #[cfg(not(feature = "pg14"))]
        let live = fields.live_parts;
        // SAFETY: the relation is partitioned, and its partitions have been opened.
        if !unsafe { pg_sys::partitions_are_ordered(fields.boundinfo, live) } {
            return None;
        }

        let follows_bounds = |direction| {
            let mut partial = true;
            // SAFETY: the partitions are ordered, and the result is a list of pathkeys.
            let keys: Vec<PathKey> = unsafe {
                let (root, rel) = (self.as_ptr(), rel.as_ptr());
                List::from_raw(pg_sys::build_partition_pathkeys(root, rel, direction, &mut partial))
                    .collect()
            };
            keys.starts_with(order) || (!partial && order.starts_with(&keys))
        };
        if follows_bounds(pg_sys::ScanDirection::ForwardScanDirection) {
            Some(rel.partitions())
        } else if follows_bounds(pg_sys::ScanDirection::BackwardScanDirection) {
            Some(rel.partitions().into_iter().rev().collect())
        } else {
            None
        }
    }

    /// A path that reads one path for each partition of `rel` in turn, and claims to be in `order`.
    /// PostgreSQL sorts the rows of any partition whose path is not in that order.
    ///
    /// # Safety
    ///
    /// The paths must be unparameterized, and arranged as [`Root::partitions_in_order`] says.
    pub unsafe fn append_path(
        self,
        rel: Rel<'a>,
        paths: Vec<Path<'a>>,
        order: &[PathKey<'a>],
    ) -> Path<'a> {
        let (paths, order) = (new_list(paths), new_list(order.iter().copied()));
        let (no_partial_paths, no_outer_rels, workers) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: these are the arguments of PostgreSQL's own ordered Append.
        unsafe {
            let append = pg_sys::create_append_path(
                self.as_ptr(),
                rel.as_ptr(),
                paths,
                no_partial_paths,
                order,
                no_outer_rels,
                workers,
                false,
                -1.0,
            );
            (*append).path.parallel_safe &= self.workers_can_sort(rel);
            Node::from_raw(append)
        }
    }

    /// Offers a path that is sorted by the first keys of `ORDER BY` as the query's sorted result.
    /// An Incremental Sort sees to any other keys, as in PostgreSQL's `create_ordered_paths`.
    ///
    /// # Safety
    ///
    /// `ordered` must be the query's `UPPERREL_ORDERED`, and `path` a new path for its input.
    /// Handles to `path` and to the paths of `ordered` become invalid.
    pub unsafe fn add_ordered_path(self, ordered: Rel<'a>, path: Path<'a>) {
        let (root, ordered, mut path) =
            (self.pointer.as_ptr(), ordered.as_ptr(), path.pointer.as_ptr());
        // SAFETY: the planner has set the targets of the upper relations before it makes their paths.
        unsafe {
            let (order, mut presorted) = ((*root).sort_pathkeys, 0);
            if !pg_sys::pathkeys_count_contained_in(order, (*path).pathkeys, &mut presorted) {
                if presorted == 0 || !pg_sys::enable_incremental_sort {
                    return;
                }
                let limit = (*root).limit_tuples;
                path = pg_sys::create_incremental_sort_path(
                    root, ordered, path, order, presorted, limit,
                )
                .cast();
            }
            let target =
                (*root).upper_targets[pg_sys::UpperRelationKind::UPPERREL_ORDERED as usize];
            if (*path).pathtarget != target {
                path = pg_sys::create_projection_path(root, ordered, path, target).cast();
            }
            pg_sys::add_path(ordered, path);
        }
    }
}

impl<'a> Rel<'a> {
    /// The cheapest unparameterized path in `order`, or else the cheapest path in any order.
    pub fn cheapest_path(
        self,
        order: &[PathKey<'a>],
        criterion: pg_sys::CostSelector::Type,
    ) -> Option<Path<'a>> {
        let (paths, unsorted) = (self.read().pathlist, self.read().cheapest_total_path);
        let order = new_list(order.iter().copied());
        // SAFETY: the function only searches the list. Both results are null or paths.
        unsafe {
            let sorted = pg_sys::get_cheapest_path_for_pathkeys(
                paths,
                order,
                ptr::null_mut(),
                criterion,
                false,
            );
            Node::from_nullable(sorted).or(Node::from_nullable(unsorted))
        }
    }

    /// Offers the planner a path for this relation.
    ///
    /// # Safety
    ///
    /// The path must be new, and no other relation may have built on this one's paths yet. Handles
    /// to `path` and to the relation's other paths become invalid.
    pub unsafe fn add_path(self, path: Path<'a>) {
        // SAFETY: the caller makes the same promise.
        unsafe { pg_sys::add_path(self.as_ptr(), path.as_ptr()) }
    }
}

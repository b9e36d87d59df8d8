//! Questions about nodes that take more than reading one field. Nothing here changes a query.

use std::ffi::c_void;
use std::ptr;

use pgrx::pg_sys::{self, Oid};

use super::{List, Node, Rel, Root, new_list};

impl<'a> Node<'a> {
    /// Whether two trees have the same contents.
    pub fn equals(self, other: Self) -> bool {
        // SAFETY: any two nodes can be compared.
        unsafe { pg_sys::equal(self.as_ptr(), other.as_ptr()) }
    }

    /// The type of this expression, or the base type if that is a domain.
    pub fn base_type(self) -> Oid {
        // SAFETY: `exprType` raises an error for a node that is not an expression.
        unsafe { pg_sys::getBaseType(pg_sys::exprType(self.as_ptr())) }
    }

    /// The column of this query level that the expression is, apart from casts that change no bits.
    pub fn column(self) -> Option<Node<'a, pg_sys::Var>> {
        self.without_relabeling().cast::<pg_sys::Var>().filter(|column| column.varlevelsup() == 0)
    }

    /// The expression inside any casts and `COLLATE` clauses that change no bits.
    pub fn without_relabeling(self) -> Self {
        match self.cast::<pg_sys::RelabelType>() {
            Some(relabel) => relabel.arg().without_relabeling(),
            None => self,
        }
    }

    /// The elements of an array, if they are known while planning, and number from 1 to `limit`.
    pub fn elements_up_to(self, limit: usize) -> Option<Vec<Self>> {
        let elements: Vec<_> = match self.cast::<pg_sys::ArrayExpr>() {
            Some(array) if array.multidims() => return None,
            Some(array) => array.elements().take(limit + 1).collect(),
            None => self.cast::<pg_sys::Const>()?.array_elements()?.take(limit + 1).collect(),
        };
        (1..=limit).contains(&elements.len()).then_some(elements)
    }

    /// Whether the expression may be evaluated more often, or less often, with the same result.
    pub fn is_repeatable(self) -> bool {
        // SAFETY: both functions only walk the expression.
        unsafe {
            !pg_sys::contain_volatile_functions(self.as_ptr())
                && !pg_sys::expression_returns_set(self.as_ptr())
        }
    }

    /// Whether the expression has a subquery that runs for each row.
    pub fn has_subplans(self) -> bool {
        // SAFETY: the function only walks the expression.
        unsafe { pg_sys::contain_subplans(self.as_ptr()) }
    }

    /// Whether the expression reads a column of this query level.
    pub fn reads_columns(self) -> bool {
        // SAFETY: the function only walks the expression.
        unsafe { pg_sys::contain_vars_of_level(self.as_ptr(), 0) }
    }

    /// Whether the expression reads a column of `rel`.
    pub fn reads_relation(self, root: Root<'a>, rel: Rel<'a>) -> bool {
        self.reads_range_table_entry(root, rel.relid())
    }

    /// Whether the expression reads a column of the range table entry with this index.
    pub fn reads_range_table_entry(self, root: Root<'a>, relid: u32) -> bool {
        // SAFETY: `pull_varnos` only walks the expression.
        unsafe {
            let relids = pg_sys::pull_varnos(root.as_ptr(), self.as_ptr());
            pg_sys::bms_is_member(relid as i32, relids)
        }
    }

    /// The nodes directly below this one, with the elements of any list in its place.
    pub fn operands(self) -> Vec<Self> {
        unsafe extern "C-unwind" fn collect(node: *mut pg_sys::Node, nodes: *mut c_void) -> bool {
            // SAFETY: PostgreSQL passes null or a node of the tree, and our own vector.
            unsafe { (*nodes.cast::<Vec<Node>>()).extend(Node::from_nullable(node)) };
            false
        }

        let mut nodes: Vec<Self> = Vec::new();
        // SAFETY: the vector outlives the walk, which raises an error for a node that it does not know.
        unsafe {
            let (node, context) = (self.as_ptr(), (&raw mut nodes).cast());
            match self.cast::<pg_sys::Query>() {
                Some(query) => pg_sys::query_tree_walker(query.as_ptr(), Some(collect), context, 0),
                None => pg_sys::expression_tree_walker(node, Some(collect), context),
            };
        }
        let flattened = |node: Self| {
            if node.cast::<pg_sys::List>().is_some() { node.operands() } else { vec![node] }
        };
        nodes.into_iter().flat_map(flattened).collect()
    }

    /// This expression and all nodes below it.
    pub fn descendants(self) -> Vec<Self> {
        let (mut nodes, mut visited) = (vec![self], 0);
        while let Some(node) = nodes.get(visited) {
            nodes.extend(node.operands());
            visited += 1;
        }
        nodes
    }

    /// Whether PostgreSQL can prove that this condition is true for no row in which `value` is null.
    pub fn rejects_null_in(self, value: Self) -> bool {
        let test = self.builder().null_test(value, pg_sys::NullTestType::IS_NOT_NULL);
        // SAFETY: the function only reads the two lists of conditions.
        unsafe { pg_sys::predicate_implied_by(new_list([test]), new_list([self]), false) }
    }

    /// The conditions that this condition joins with `AND`, or else the condition itself.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.cast::<pg_sys::BoolExpr>() {
            Some(and) if and.boolop() == pg_sys::BoolExprType::AND_EXPR => and.args().collect(),
            _ => vec![self],
        }
    }

    /// A copy of the expression with its constants folded.
    pub fn simplified(self, root: Option<Root<'a>>) -> Self {
        let root = root.map_or(ptr::null_mut(), Node::as_ptr);
        // SAFETY: `root` may be null, and the result is a new expression.
        unsafe { Self::from_raw(pg_sys::eval_const_expressions(root, self.as_ptr())) }
    }

    /// The value that this expression has under the current settings, if the planner can tell.
    pub fn estimate(self, root: Root<'a>) -> Option<Node<'a, pg_sys::Const>> {
        // SAFETY: the result is a new expression.
        unsafe { Self::from_raw(pg_sys::estimate_expression_value(root.as_ptr(), self.as_ptr())) }
            .cast()
    }

    /// [`Node::estimate`] of a `bigint` expression, unless that is null.
    pub fn estimate_bigint(self, root: Root<'a>) -> Option<i64> {
        let constant = self.estimate(root).filter(|constant| !constant.constisnull())?;
        Some(constant.read().constvalue.value() as i64)
    }
}

impl<'a> Node<'a, pg_sys::Var> {
    /// The index of the range table entry that this is a column of.
    pub fn relid(self) -> u32 {
        self.read().varno as _
    }

    /// Whether this is a column of `rel`.
    pub fn belongs_to(self, rel: Rel<'a>) -> bool {
        self.relid() == rel.relid()
    }
}

impl<'a> Node<'a, pg_sys::Const> {
    /// The elements of a constant array, as constants. `None` if this is null or not an array.
    pub fn array_elements(self) -> Option<impl ExactSizeIterator<Item = Node<'a>>> {
        let pg_sys::Const { consttype, constcollid, constvalue, constisnull, .. } = *self.read();
        // SAFETY: a catalog lookup, inside the planner's transaction.
        let element_type = unsafe { pg_sys::get_element_type(consttype) };
        if constisnull || element_type == pg_sys::InvalidOid {
            return None;
        }
        let (mut length, mut by_value, mut alignment) = (0, false, 0);
        let (mut values, mut nulls, mut count) = (ptr::null_mut(), ptr::null_mut(), 0);
        // SAFETY: the datum is an array of `element_type`.
        unsafe {
            pg_sys::get_typlenbyvalalign(element_type, &mut length, &mut by_value, &mut alignment);
            pg_sys::deconstruct_array(
                pg_sys::pg_detoast_datum(constvalue.cast_mut_ptr()).cast(),
                element_type,
                length.into(),
                by_value,
                alignment,
                &mut values,
                &mut nulls,
                &mut count,
            );
        }
        // SAFETY: `values` and `nulls` have `count` entries, in memory that lasts for `'a`.
        Some((0..count as usize).map(move |n| unsafe {
            let (value, is_null) = (*values.add(n), *nulls.add(n));
            let length = length.into();
            Node::from_raw(pg_sys::makeConst(
                element_type,
                -1,
                constcollid,
                length,
                value,
                is_null,
                by_value,
            ))
        }))
    }
}

impl<'a> Node<'a, pg_sys::AppendRelInfo> {
    /// The member's expression for each column of its parent. A dropped column has none.
    pub fn translated_vars(self) -> Vec<Option<Node<'a>>> {
        // SAFETY: the list is null, or holds expressions and null pointers.
        unsafe {
            let Some(list) = self.read().translated_vars.as_ref() else { return Vec::new() };
            let cells = (0..list.length as usize).map(|n| *list.elements.add(n));
            cells.map(|cell| Node::from_nullable(cell.ptr_value)).collect()
        }
    }
}

impl<'a> Node<'a, pg_sys::Query> {
    /// Calls `visit` with each `FromExpr` and `JoinExpr` of the join tree, and the node's quals.
    pub fn for_each_join(self, visit: &mut impl FnMut(Node<'a>, List<'a>)) {
        fn walk<'a>(node: Node<'a>, visit: &mut impl FnMut(Node<'a>, List<'a>)) {
            if let Some(from) = node.cast::<pg_sys::FromExpr>() {
                from.fromlist().for_each(|item| walk(item, visit));
                visit(node, from.quals());
            } else if let Some(join) = node.cast::<pg_sys::JoinExpr>() {
                walk(join.larg(), visit);
                walk(join.rarg(), visit);
                visit(node, join.quals());
            }
        }
        // The query that `CREATE INDEX` and `CLUSTER` make up for the planner has no join tree.
        if let Some(tree) = self.jointree() {
            walk(tree, visit);
        }
    }
}

impl<'a> Root<'a> {
    /// The range table entry with this index.
    pub fn range_table_entry(self, relid: u32) -> Node<'a, pg_sys::RangeTblEntry> {
        self.parse().rtable().nth(relid as usize - 1).expect("the index is in the range table")
    }

    /// Whether the plan depends on this function, at any level of the query.
    pub fn depends_on_function(self, function: Oid) -> bool {
        let (cache, unused) = (pg_sys::SysCacheIdentifier::PROCOID as i32, 0.into());
        // SAFETY: this cache has one key, which is an OID.
        let hash =
            unsafe { pg_sys::GetSysCacheHashValue(cache, function.into(), unused, unused, unused) };
        self.glob().invalItems().any(|item| item.hashValue() == hash)
    }

    /// The partitioned table, inheritance parent or `UNION ALL` that `rel` is a direct member of.
    pub fn parent_of(self, rel: Rel<'a>) -> Option<Rel<'a>> {
        let root = self.read();
        if root.append_rel_array.is_null() || rel.relid() >= root.simple_rel_array_size as u32 {
            return None;
        }
        // SAFETY: both arrays have an entry, which may be null, for each range table index.
        unsafe {
            let link = (*root.append_rel_array.add(rel.relid() as usize)).as_ref()?;
            Node::from_nullable(*root.simple_rel_array.add(link.parent_relid as usize))
        }
    }

    /// The aggregate calls of this query level. Of several equal calls, only one is listed.
    pub fn aggregates(self) -> impl Iterator<Item = Node<'a, pg_sys::Aggref>> {
        // SAFETY: `agginfos` is a list of `AggInfo`, and each has at least one call.
        unsafe {
            List::<pg_sys::AggInfo>::from_raw(self.read().agginfos).map(|info| {
                #[cfg(any(feature = "pg14", feature = "pg15"))]
                let call = info.read().representative_aggref;
                #[cfg(not(any(feature = "pg14", feature = "pg15")))]
                let call = (*(*info.read().aggrefs).elements).ptr_value;
                Node::from_raw(call)
            })
        }
    }
}

impl<'a> Rel<'a> {
    /// The partitions that have not been pruned, in the order of their bounds.
    pub fn partitions(self) -> Vec<Self> {
        let pg_sys::RelOptInfo { part_rels, nparts, .. } = *self.read();
        (0..if part_rels.is_null() { 0 } else { nparts as usize })
            // SAFETY: the array has `nparts` entries, which are null if pruned.
            .filter_map(|n| unsafe { Rel::from_nullable(*part_rels.add(n)) })
            .filter(|partition| !partition.is_dummy())
            .collect()
    }

    /// Whether this is a foreign table.
    pub fn is_foreign(self) -> bool {
        !self.read().fdwroutine.is_null()
    }

    /// Whether this is a partitioned table.
    pub fn is_partitioned(self) -> bool {
        !self.read().part_scheme.is_null()
    }

    /// Whether the planner has proved that the relation has no rows.
    pub fn is_dummy(self) -> bool {
        // SAFETY: the function only reads the relation's paths.
        unsafe { pg_sys::is_dummy_rel(self.as_ptr()) }
    }

    /// The `GetForeignRelSize` that the FDW of this foreign table supplies.
    pub fn fdw_get_rel_size(self) -> pg_sys::GetForeignRelSize_function {
        let server = self.read().serverid;
        // SAFETY: the lookup returns an `FdwRoutine`, or raises an error if there is no such server.
        unsafe { (*pg_sys::GetFdwRoutineByServerId(server)).GetForeignRelSize }
    }
}

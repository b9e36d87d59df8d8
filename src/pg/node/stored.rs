//! Reading the trees that the catalog stores. Nothing here opens or locks a relation.

use std::ffi::CStr;
use std::marker::PhantomData;

use pgrx::callconv::{Arg, ArgAbi};
use pgrx::impl_sql_translatable;
use pgrx::pg_sys::{self, Datum, NodeTag, Oid, Query};

use super::{List, Node};

/// An argument of type `pg_node_tree`. SQL cannot forge one, so it is a tree that PostgreSQL wrote.
pub struct StoredTree<'a>(Datum, PhantomData<&'a ()>);

impl_sql_translatable!(StoredTree<'_>, "pg_node_tree");

// SAFETY: the SQL declares a `pg_node_tree` in this place, and the function is strict.
unsafe impl<'a> ArgAbi<'a> for StoredTree<'a> {
    unsafe fn unbox_arg_unchecked(argument: Arg<'_, 'a>) -> Self {
        // SAFETY: any argument can be read as a plain datum.
        Self(
            unsafe { argument.unbox_arg_using_from_datum() }.expect("the function is strict"),
            PhantomData,
        )
    }
}

impl<'a> StoredTree<'a> {
    /// The tree, in the memory of the current call. A rule without a condition has none.
    pub fn parse(self) -> Option<Node<'a>> {
        // SAFETY: the datum is the text of a well-formed tree.
        unsafe {
            Node::from_nullable(pg_sys::stringToNode(pg_sys::text_to_cstring(
                self.0.cast_mut_ptr(),
            )))
        }
    }
}

impl<'a> Node<'a, Query> {
    /// The query of a view or materialized view.
    pub fn stored_view(relation: Oid) -> Option<Self> {
        const EV_ACTION: i16 = 8;
        let cache = pg_sys::SysCacheIdentifier::RULERELNAME as i32;
        // SAFETY: the cache is keyed by relation and name. The row is read while we hold a reference.
        unsafe {
            let row = pg_sys::SearchSysCache2(cache, relation.into(), c"_RETURN".as_ptr().into());
            if row.is_null() {
                return None;
            }
            let actions =
                StoredTree(pg_sys::SysCacheGetAttr(cache, row, EV_ACTION, &mut false), PhantomData)
                    .parse();
            pg_sys::ReleaseSysCache(row);
            actions?.operands().first()?.cast()
        }
    }
}

impl<'a> Node<'a> {
    /// The node's type.
    pub fn tag(self) -> NodeTag {
        self.read().type_
    }

    /// Fails if the stack is nearly full, or the user has cancelled.
    pub fn check_depth(self) {
        pgrx::check_for_interrupts!();
        // SAFETY: the function only compares two addresses.
        unsafe { pg_sys::check_stack_depth() }
    }

    /// The function of a call, an aggregate or a window function.
    pub fn function(self) -> Option<Oid> {
        let call = self.cast::<pg_sys::FuncExpr>().map(|it| it.funcid());
        let aggregate = self.cast::<pg_sys::Aggref>().map(|it| it.aggfnoid());
        call.or(aggregate).or(self.cast::<pg_sys::WindowFunc>().map(|it| it.winfnoid()))
    }

    /// Whether this is `=`, `<>` or an inequality, also in `IN`, `ANY` or `IS DISTINCT FROM`.
    pub fn is_comparison(self) -> bool {
        // SAFETY: all three kinds of node start with the operator. The name is null or a C string.
        unsafe {
            let operator = match self.tag() {
                NodeTag::T_OpExpr | NodeTag::T_DistinctExpr => {
                    (*self.as_ptr::<pg_sys::OpExpr>()).opno
                }
                NodeTag::T_ScalarArrayOpExpr => (*self.as_ptr::<pg_sys::ScalarArrayOpExpr>()).opno,
                _ => return false,
            };
            let name = pg_sys::get_opname(operator);
            !name.is_null()
                && [c"=", c"<>", c"<", c"<=", c">", c">="].contains(&CStr::from_ptr(name))
        }
    }

    /// Whether the expression has the bits of a `bigint`, or is an array of such values.
    pub fn is_bigint_or_array_of_them(self) -> bool {
        // SAFETY: catalog lookups, inside a transaction.
        unsafe {
            let element = pg_sys::get_element_type(self.base_type());
            let scalar = if element == pg_sys::InvalidOid { self.base_type() } else { element };
            pg_sys::IsBinaryCoercible(scalar, pg_sys::INT8OID)
        }
    }
}

impl Node<'_, pg_sys::Var> {
    /// The place of the column's relation in its query's range table, from 1.
    pub fn range_table_index(self) -> usize {
        self.read().varno as usize
    }
}

impl<'a> Node<'a, pg_sys::RangeTblEntry> {
    /// The query of the `WITH` that this entry of the last query in `scope` refers to.
    pub fn cte_query(self, scope: &[Node<'a, Query>]) -> Option<Node<'a, Query>> {
        let pg_sys::RangeTblEntry { ctename, ctelevelsup, .. } = *self.read();
        // SAFETY: both names are C strings, where they are not null.
        let is_named = |cte: &Node<pg_sys::CommonTableExpr>| unsafe {
            !ctename.is_null() && CStr::from_ptr(cte.read().ctename) == CStr::from_ptr(ctename)
        };
        Some(scope.iter().rev().nth(ctelevelsup as usize)?.cteList().find(is_named)?.ctequery())
    }

    /// The expressions that may give a column of a join, a grouping or `VALUES`, or for 0 any column.
    pub fn expressions_for(self, number: i16) -> Vec<Node<'a>> {
        let entry = *self.read();
        // SAFETY: each row is null, or a list of expressions in which a dropped column is null.
        unsafe {
            let rows = List::<pg_sys::List>::from_raw(entry.values_lists).map(Node::as_ptr);
            let rows = rows.chain([
                entry.joinaliasvars,
                #[cfg(feature = "pg18")]
                entry.groupexprs,
            ]);
            let cells = rows.filter_map(|row: *mut pg_sys::List| row.as_ref()).flat_map(|row| {
                let wanted =
                    (0..row.length as usize).filter(|&n| number == 0 || n + 1 == number as usize);
                wanted.map(|n| (*row.elements.add(n)).ptr_value)
            });
            cells.filter_map(|cell| Node::from_nullable(cell)).collect()
        }
    }
}

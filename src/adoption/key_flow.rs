//! Whether a view, rule, policy, index or default can compute with a key.
//!
//! A key may be passed on, counted, or compared with another `bigint`. Any other node that gets it as
//! an operand counts as computing, so a kind of node that is unknown here errs on the safe side.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use pgrx::pg_sys::{self, NodeTag, Oid, Query, RTEKind, SubLinkType, Var};

use crate::pg::node::Node;

/// Columns, as the OID of a relation and a column's number.
pub type Columns = BTreeSet<(u32, i16)>;

/// Follows `keys` through `tree`. The columns of an expression outside any query belong to `relation`.
pub fn computes_with(tree: Node<'_>, relation: Oid, keys: Columns) -> bool {
    let (outputs, views) = Default::default();
    let mut flow = Flow { keys, relation, outputs, views, sublinks: Vec::new(), computes: false };
    flow.follow(tree);
    flow.computes
}

struct Flow<'a> {
    keys: Columns,
    relation: Oid,
    /// The outputs that are known to hold a key, each as the address of its query and its number.
    outputs: BTreeSet<(usize, i16)>,
    /// The query of each relation that has been read, if it is a view.
    views: BTreeMap<u32, Option<Node<'a, Query>>>,
    /// The subqueries of the `IN` and similar tests around the current node.
    sublinks: Vec<Node<'a, Query>>,
    computes: bool,
}

fn address(query: Node<'_, Query>) -> usize {
    query.as_ptr::<Query>().addr()
}

impl<'a> Flow<'a> {
    /// An output can be used before it is reached, as in a recursive query. So this goes on until a
    /// pass finds no new one, and only that pass can tell whether a comparison is of two keys.
    fn follow(&mut self, tree: Node<'a>) {
        loop {
            let known = self.outputs.len();
            self.computes = false;
            self.holds_key(tree, &[]);
            if self.outputs.len() == known {
                return;
            }
        }
    }

    /// Whether the value of `node` is a key. `scope` is the queries around it, from the outermost.
    fn holds_key(&mut self, node: Node<'a>, scope: &[Node<'a, Query>]) -> bool {
        node.check_depth();
        if let Some(column) = node.cast::<Var>() {
            return self.column_holds_key(column, scope);
        } else if let Some(query) = node.cast::<Query>() {
            self.visit_query(query, scope);
            return false;
        } else if let Some(parameter) = node.cast::<pg_sys::Param>() {
            let number = parameter.paramid() as i16;
            return self.sublinks.last().is_some_and(|&query| self.has_output(query, number));
        } else if let Some(sublink) = node.cast::<pg_sys::SubLink>() {
            self.visit_query(sublink.subselect(), scope);
            self.sublinks.push(sublink.subselect());
            sublink.testexpr().map(|test| self.holds_key(test, scope));
            self.sublinks.pop();
            let gives_value = [SubLinkType::EXPR_SUBLINK, SubLinkType::ARRAY_SUBLINK];
            return gives_value.contains(&sublink.subLinkType())
                && self.has_output(sublink.subselect(), 1);
        }

        let operands = node.operands();
        let (keys, others): (Vec<_>, Vec<_>) =
            operands.iter().partition(|&&it| self.holds_key(it, scope));
        if keys.is_empty() {
            return false;
        }
        let is_wide = |&value: &Node<'a>| value.is_bigint_or_array_of_them() && !is_widening(value);
        match (node.tag(), node.function().map(u32::from)) {
            // A junk entry is only a sort key, as in `string_agg(name, ',' ORDER BY id)`.
            (NodeTag::T_TargetEntry, _) => {
                return node.cast().is_some_and(|it: Node<pg_sys::TargetEntry>| !it.resjunk());
            }
            (NodeTag::T_RelabelType | NodeTag::T_CoalesceExpr | NodeTag::T_ArrayExpr, _) => {
                return true;
            }
            (
                _,
                Some(
                    pg_sys::F_MIN_INT8
                    | pg_sys::F_MAX_INT8
                    | pg_sys::F_MIN_INT4
                    | pg_sys::F_MAX_INT4,
                ),
            ) => return true,
            _ if is_widening(node) => return true,
            (NodeTag::T_NullTest | NodeTag::T_List, _) | (_, Some(pg_sys::F_COUNT_ANY)) => {}
            _ => self.computes |= !(node.is_comparison() && others.iter().all(is_wide)),
        }
        false
    }

    fn visit_query(&mut self, query: Node<'a, Query>, scope: &[Node<'a, Query>]) {
        let scope = [scope, &[query]].concat();
        for part in query.untyped().operands() {
            if self.holds_key(part, &scope)
                && let Some(output) = part.cast::<pg_sys::TargetEntry>()
            {
                self.outputs.insert((address(query), output.resno()));
            }
        }
        // The outputs of a `UNION` name only its first member.
        for member in query
            .rtable()
            .filter_map(|it| it.subquery())
            .filter(|_| query.setOperations().is_some())
        {
            let numbers = 1..=member.targetList().count() as i16;
            let found: Vec<_> = numbers.filter(|&number| self.has_output(member, number)).collect();
            self.outputs.extend(found.into_iter().map(|number| (address(query), number)));
        }
    }

    /// The number 0 stands for the whole row, here and below.
    fn has_output(&self, query: Node<'a, Query>, number: i16) -> bool {
        let last = if number == 0 { i16::MAX } else { number };
        self.outputs.range((address(query), number)..=(address(query), last)).next().is_some()
    }

    fn column_holds_key(&mut self, column: Node<'a, Var>, scope: &[Node<'a, Query>]) -> bool {
        let (scope, number) = (
            &scope[..scope.len().saturating_sub(column.varlevelsup() as usize)],
            column.varattno(),
        );
        let Some(entry) =
            scope.last().and_then(|query| query.rtable().nth(column.range_table_index() - 1))
        else {
            return self.relation_holds_key(self.relation, number);
        };
        match entry.rtekind() {
            RTEKind::RTE_RELATION => self.relation_holds_key(entry.relid(), number),
            RTEKind::RTE_SUBQUERY | RTEKind::RTE_CTE => entry
                .subquery()
                .or_else(|| entry.cte_query(scope))
                .is_some_and(|query| self.has_output(query, number)),
            _ => entry.expressions_for(number).into_iter().any(|it| self.holds_key(it, scope)),
        }
    }

    fn relation_holds_key(&mut self, relation: Oid, number: i16) -> bool {
        let (oid, last) = (u32::from(relation), if number == 0 { i16::MAX } else { number });
        if let Entry::Vacant(unread) = self.views.entry(oid) {
            let view = *unread.insert(Node::stored_view(relation));
            // What the view computes is a risk of the view's own.
            let computes = self.computes;
            view.inspect(|view| self.follow(view.untyped()));
            self.computes = computes;
        }
        self.keys.range((oid, number)..=(oid, last)).next().is_some()
            || self.views[&oid].is_some_and(|view| self.has_output(view, number))
    }
}

/// Whether this is a cast from `smallint` or `integer` to a wider integer.
fn is_widening(node: Node<'_>) -> bool {
    let casts = [pg_sys::F_INT8_INT4, pg_sys::F_INT8_INT2, pg_sys::F_INT4_INT2];
    node.function().is_some_and(|function| casts.contains(&function.into()))
}

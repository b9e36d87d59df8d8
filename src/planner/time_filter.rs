//! Turns a query's comparisons of `snowflake_time(id)` into ranges of `id`.

use pgrx::pg_sys::{self, BoolExprType, Oid, RelOptInfo};

use super::id_range::{self, TimeCall};
use super::known_functions;
use super::own_index::OwnIndex;
use super::source::{ColumnTime, Source};
use crate::pg::node::{Node, Operator, items, list};

/// A longer `IN` list stays a filter, as PostgreSQL proves nothing from one either.
const LONGEST_LIST: usize = 100;

/// Rewrites the conditions of `WHERE` and of every join.
pub fn rewrite_query(source: &Source) {
    fn visit(source: &Source, node: Node) {
        let conditions = if let Some(from) = node.get::<pg_sys::FromExpr>() {
            items(from.fromlist).for_each(|item| visit(source, item));
            &mut from.quals
        } else if let Some(join) = node.get::<pg_sys::JoinExpr>() {
            [join.larg, join.rarg]
                .into_iter()
                .filter_map(Node::from_nullable)
                .for_each(|side| visit(source, side));
            &mut join.quals
        } else {
            return;
        };
        // By now these are lists.
        if let Some(all) = rewrite_each(source, conditions.cast()) {
            *conditions = list(all.into_iter().flat_map(Node::conjuncts)).cast();
        }
    }
    // The query that `CREATE INDEX` and `CLUSTER` make up for the planner has no tree.
    if let Some(tree) = Node::from_nullable(source.query().jointree) {
        visit(source, tree);
    }
}

/// Rewrites the conditions that a `UNION ALL` hands to its members, who make their own from them.
pub fn rewrite_restrictions(source: &Source, union: &RelOptInfo) {
    for restriction in items(union.baserestrictinfo).filter_map(Node::get::<pg_sys::RestrictInfo>) {
        if let Some(new) = rewrite(source, Node::from_raw(restriction.clause)) {
            restriction.clause = new.raw();
        }
    }
}

/// All of the conditions, if any of them changes.
fn rewrite_each(source: &Source, conditions: *mut pg_sys::List) -> Option<Vec<Node>> {
    let (first, new) =
        items(conditions).enumerate().find_map(|(n, it)| Some((n, rewrite(source, it)?)))?;
    let rest = items(conditions).skip(first + 1).map(|it| rewrite(source, it).unwrap_or(it));
    Some(items(conditions).take(first).chain([new]).chain(rest).collect())
}

fn rewrite(source: &Source, condition: Node) -> Option<Node> {
    let new = if let Some(logic) = condition.get::<pg_sys::BoolExpr>() {
        match logic.boolop {
            BoolExprType::AND_EXPR => Node::all(rewrite_each(source, logic.args)?),
            BoolExprType::OR_EXPR => Node::any(rewrite_each(source, logic.args)?),
            _ => return None,
        }
    } else if let Some(call) = known_functions::WITHIN.match_call(condition) {
        let mut arguments = items(call.args).map(|it| source.without_placeholder(it));
        let (id, during, layout) = (arguments.next()?, arguments.next()?, arguments.next());
        let bounds = [during].into_iter().chain(layout).all(|it| source.relations_in(it).is_some());
        (source.has_column(id) && bounds).then(|| TimeCall { id, layout }.during(during))??
    } else if let Some(rows) = condition.get::<pg_sys::RowCompareExpr>() {
        Node::all([condition, first_column(source, rows)?])
    } else {
        let (key, range) = match condition.get::<pg_sys::OpExpr>() {
            Some(operation) => {
                let mut sides = items(operation.args);
                compare(source, operation.opno, [sides.next()?, sides.next()?], |it| it)?
            }
            None => in_list(source, condition.get()?)?,
        };
        match key.own_index {
            OwnIndex::None => range,
            // Partitions are pruned by the range, and read by whichever index is better.
            OwnIndex::Leading if !source.partitioned => return None,
            _ => Node::all([condition, range]),
        }
    };
    Some(new.simplified(Some(source.root())))
}

/// The range for an operator that has a key on one side. `adjust` may loosen the comparison.
fn compare(
    source: &Source,
    operator: Oid,
    [left, right]: [Node; 2],
    adjust: fn(Operator) -> Operator,
) -> Option<(ColumnTime, Node)> {
    let (key, operator, other) = match source.column_time(left) {
        Some(key) => (key, operator, right),
        // SAFETY: a catalog lookup, inside a transaction.
        None => (source.column_time(right)?, unsafe { pg_sys::get_commutator(operator) }, left),
    };
    let joins = source.relations_in(other)?;
    let range = match id_range::comparison(operator) {
        // A join on equality has better ways than a range, and a full join has no other.
        Some(Operator::Equal) if joins => return None,
        Some(comparison) => key.time.compared(source.root(), adjust(comparison), other)?,
        None if operator == pg_sys::OID_RANGE_ELEM_CONTAINED_OP.into() && is_time_range(other) => {
            key.time.during(other)?
        }
        None => return None,
    };
    Some((key, range))
}

fn is_time_range(node: Node) -> bool {
    // SAFETY: it takes any expression.
    unsafe { pg_sys::exprType(node.raw()) == pg_sys::TSTZRANGEOID }
}

/// What `(time, ...) < (at, ...)` implies of its first column, as pages by key are asked for.
fn first_column(source: &Source, rows: &pg_sys::RowCompareExpr) -> Option<Node> {
    // SAFETY: this is a list of OIDs, one for each column.
    let operator = unsafe { (*(*rows.opnos).elements).oid_value };
    let or_equal = |operator| match operator {
        Operator::Less => Operator::LessOrEqual,
        Operator::Greater => Operator::GreaterOrEqual,
        other => other,
    };
    let (key, range) = compare(
        source,
        operator,
        [items(rows.largs).next()?, items(rows.rargs).next()?],
        or_equal,
    )?;
    (key.own_index != OwnIndex::Leading).then_some(range)
}

/// The ranges for `time IN (...)`.
fn in_list(source: &Source, test: &mut pg_sys::ScalarArrayOpExpr) -> Option<(ColumnTime, Node)> {
    let mut sides = items(test.args);
    let (key, array) = (source.column_time(sides.next()?).filter(|_| test.useOr)?, sides.next()?);
    let comparison =
        id_range::comparison(test.opno).filter(|_| source.relations_in(array) == Some(false))?;
    let ranges =
        elements(array)?.into_iter().map(|at| key.time.compared(source.root(), comparison, at));
    let ranges: Vec<_> = ranges.collect::<Option<_>>()?;
    (!ranges.is_empty()).then(|| (key, Node::any(ranges)))
}

/// The elements of a short array of times.
fn elements(array: Node) -> Option<Vec<Node>> {
    if let Some(listed) = array.get::<pg_sys::ArrayExpr>() {
        let short = !listed.multidims && items(listed.elements).count() <= LONGEST_LIST;
        return short.then(|| items(listed.elements).collect());
    }
    let value = array.get::<pg_sys::Const>().filter(|it| !it.constisnull)?.constvalue;
    let (mut values, mut nulls, mut count) = (std::ptr::null_mut(), std::ptr::null_mut(), 0);
    // SAFETY: the constant is an array of one of the three types of time, all passed by value.
    unsafe {
        let array = pg_sys::pg_detoast_datum(value.cast_mut_ptr()).cast::<pg_sys::ArrayType>();
        let (kind, mut length, mut by_value, mut align) = ((*array).elemtype, 0, false, 0);
        pg_sys::get_typlenbyvalalign(kind, &mut length, &mut by_value, &mut align);
        pg_sys::deconstruct_array(
            array,
            kind,
            length.into(),
            by_value,
            align,
            &mut values,
            &mut nulls,
            &mut count,
        );
        let element = |n| (!*nulls.add(n)).then(|| Node::constant(kind, *values.add(n)));
        (count as usize <= LONGEST_LIST).then(|| (0..count as usize).map(element).collect())?
    }
}

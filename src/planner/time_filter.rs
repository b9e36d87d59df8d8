//! Finds a query's conditions on `snowflake_time(id)`, and replaces them with ranges of `id`.
//!
//! Only quals are rewritten, as `quals` describes. `id_range` builds the ranges, and `call_usage`
//! says when the original condition must stay.

use pgrx::pg_sys::BoolExprType::NOT_EXPR;
use pgrx::pg_sys::{self, FuncExpr, NullTest, OpExpr, RowCompareExpr};

use super::call_usage::CallUsage;
use super::default_partition;
use super::id_range::{FitTest, IdRange};
use super::known_functions::WITHIN;
use super::quals::{rewrite_and_or, rewrite_list};
use super::source::Source;
use super::time_call::TimeCall;
use crate::pg::catalog::DATETIME_FAMILY;
use crate::pg::node::Comparison::Equal;
use crate::pg::node::{Comparison, List, Node};

/// A longer `IN` list stays a filter. PostgreSQL proves nothing from a longer one either.
const LONGEST_LIST: usize = 100;

/// A condition on an ID that stands for a condition on its time.
struct IdCondition<'a> {
    call: TimeCall<'a>,
    condition: Node<'a>,
    /// If not, the condition accepts more rows than the original, which must then stay.
    is_exact: bool,
}

impl<'a> IdCondition<'a> {
    fn exact(call: TimeCall<'a>, condition: Node<'a>) -> Self {
        Self { call, condition, is_exact: true }
    }
}

/// Rewrites the conditions on a table in the query's `WHERE` and in every `ON`.
pub fn rewrite_join_tree(table: &Source<'_>) {
    table.root.parse().for_each_join(&mut |join, quals| {
        if let Some(quals) = rewrite_quals(table, quals) {
            // SAFETY: the planner opens all base relations before it hands out the quals.
            unsafe { join.replace_quals(quals) };
        }
    });
}

/// Rewrites the conditions of a table's row-level security policies.
pub fn rewrite_policies(table: &Source<'_>) {
    let entry = table.root.range_table_entry(table.rel.relid());
    // SAFETY: the conditions accept the same rows, and the table is being opened.
    unsafe { entry.replace_security_quals(|quals| rewrite_quals(table, quals)) };
}

/// Rewrites the conditions that a `UNION ALL` is about to hand down to its members.
pub fn rewrite_restrictions(union: &Source<'_>) {
    for restriction in union.rel.baserestrictinfo() {
        if let Some(condition) = rewrite_qual(union, restriction.clause()) {
            // SAFETY: the condition accepts the same rows, and the union is still being opened.
            unsafe { restriction.replace_clause(condition) };
        }
    }
}

fn rewrite_quals<'a>(source: &Source<'a>, quals: List<'a>) -> Option<Vec<Node<'a>>> {
    let quals = rewrite_list(quals, |qual| rewrite_qual(source, qual))?;
    Some(quals.into_iter().flat_map(Node::conjuncts).collect())
}

/// The replacement for one of the conditions that all rows must meet, or `None` if it stays.
fn rewrite_qual<'a>(source: &Source<'a>, qual: Node<'a>) -> Option<Node<'a>> {
    let rewritten = rewrite_condition(source, qual);
    let parts = rewritten.unwrap_or(qual).conjuncts();
    let added: Vec<_> =
        parts.iter().flat_map(|&it| default_partition::comparisons_beside(source, it)).collect();
    if added.is_empty() {
        return rewritten;
    }
    Some(qual.builder().and(parts.into_iter().chain(added)).simplified(Some(source.root)))
}

/// The replacement for one condition, or `None` if it stays as it is.
fn rewrite_condition<'a>(source: &Source<'a>, condition: Node<'a>) -> Option<Node<'a>> {
    pgrx::check_for_interrupts!();
    let build = condition.builder();
    let logic = condition.cast::<pg_sys::BoolExpr>();
    let new = if let Some(logic) = logic.filter(|logic| logic.boolop() != NOT_EXPR) {
        rewrite_and_or(logic, |operand| rewrite_condition(source, operand))?
    } else if let Some(call) = WITHIN.match_call(condition) {
        range_for_within(source, call)?
    } else if let Some(test) = default_partition::replace_not_null_test(source, condition) {
        test
    } else if let Some(on_id) = condition_on_id(source, condition) {
        let original = match CallUsage::of(source, on_id.call) {
            CallUsage::LeadsIndex => return None,
            CallUsage::Possible => Some(condition),
            CallUsage::Unused if on_id.is_exact => None,
            CallUsage::Unused => IdRange::from(on_id.call).guarding(source.root, condition),
        };
        build.and([on_id.condition].into_iter().chain(original))
    } else {
        skip_refused_ids(source, condition)?
    };
    Some(new.simplified(Some(source.root)))
}

/// Makes a comparison of the time that has no range, such as `<>` or `NOT IN`, skip the IDs that
/// have no time, as a range does.
fn skip_refused_ids<'a>(source: &Source<'a>, condition: Node<'a>) -> Option<Node<'a>> {
    let negated = condition.cast::<pg_sys::BoolExpr>().and_then(|not| not.args().next());
    let operands = negated.unwrap_or(condition).operands();
    let call = operands.into_iter().find_map(|operand| source.time_of_column(operand))?;
    // A condition such as `IS DISTINCT FROM` accepts a null time.
    if call.is_null_for_small_keys() {
        return None;
    }
    // The planner must still recognise a join on equality, and a user's index.
    let is_join = |it: Node<OpExpr>| {
        Comparison::of(it.opno(), DATETIME_FAMILY) == Some(Equal)
            && it.args().all(Node::reads_columns)
    };
    if condition.cast().is_some_and(is_join) || CallUsage::of(source, call) != CallUsage::Unused {
        return None;
    }
    IdRange::from(call).guarding(source.root, condition)
}

/// The range for a `snowflake_within` that its support function had to leave alone.
fn range_for_within<'a>(source: &Source<'a>, call: Node<'a, FuncExpr>) -> Option<Node<'a>> {
    let mut arguments = call.args().map(|argument| source.without_placeholder(argument));
    let (id, during, layout) = (arguments.next()?, arguments.next()?, arguments.next());
    let is_bound = |argument| source.can_be_bounded_by(argument);
    if !source.has_column(id) || !is_bound(during) || !layout.is_none_or(is_bound) {
        return None;
    }
    IdRange { id, layout }.during(during)
}

fn condition_on_id<'a>(source: &Source<'a>, condition: Node<'a>) -> Option<IdCondition<'a>> {
    if let Some(operation) = condition.cast() {
        for_operator(source, operation)
    } else if let Some(rows) = condition.cast() {
        for_row_comparison(source, rows)
    } else if let Some(test) = condition.cast() {
        for_null_test(source, test)
    } else {
        for_in_list(source, condition.cast()?)
    }
}

/// Handles `time < at` and the other comparisons, and `time <@ range`, either way round.
fn for_operator<'a>(source: &Source<'a>, operation: Node<'a, OpExpr>) -> Option<IdCondition<'a>> {
    let mut operands = operation.args();
    let (left, right) = (operands.next()?, operands.next()?);
    let (call, bound, is_commuted) = match source.time_of_column(left) {
        Some(call) => (call, right, false),
        None => (source.time_of_column(right)?, left, true),
    };
    if !source.can_be_bounded_by(bound) {
        return None;
    }

    let in_range = [pg_sys::OID_RANGE_ELEM_CONTAINED_OP, pg_sys::OID_RANGE_CONTAINS_ELEM_OP];
    if in_range.contains(&operation.opno().into()) && bound.base_type() == pg_sys::TSTZRANGEOID {
        return Some(IdCondition::exact(call, IdRange::from(call).during(bound)?));
    }

    let comparison = Comparison::of(operation.opno(), DATETIME_FAMILY)?;
    // A join on equality has better methods than a range, and a full join has no other method.
    if comparison == Equal && bound.reads_columns() {
        return None;
    }
    let comparison = if is_commuted { comparison.commuted() } else { comparison };
    Some(IdCondition::exact(call, IdRange::from(call).compared(source.root, comparison, bound)?))
}

/// Handles `(time, id) < (at, tie_break)`, which is how applications ask for the next page, and any
/// other inequality of rows that has the time in it.
fn for_row_comparison<'a>(
    source: &Source<'a>,
    rows: Node<'a, RowCompareExpr>,
) -> Option<IdCondition<'a>> {
    let find_time = |columns: List<'a>| {
        columns.enumerate().find_map(|(n, column)| Some((n, source.time_of_column(column)?)))
    };
    let ((position, call), mut columns, mut bounds, is_commuted) = match find_time(rows.largs()) {
        Some(time) => (time, rows.largs(), rows.rargs(), false),
        None => (find_time(rows.rargs())?, rows.rargs(), rows.largs(), true),
    };
    // The columns before the time can accept a row whose time is null.
    if position > 0 && call.is_null_for_small_keys() {
        return None;
    }
    let (range, at, operators) = (IdRange::from(call), bounds.nth(position)?, rows.opnos());
    // The columns before the time are evaluated twice if the original stays.
    if !source.can_be_bounded_by(at) || !rows.untyped().is_repeatable() {
        return None;
    }
    let inequality = Comparison::of(operators[position], DATETIME_FAMILY)?;
    let inequality = if is_commuted { inequality.commuted() } else { inequality };

    let next_column = columns.nth(position + 1).map(|column| source.without_placeholder(column));
    let tie_break = bounds.next().filter(|&bound| {
        next_column.is_some_and(|column| column.equals(call.id))
            && Comparison::of(operators[position + 1], pg_sys::INTEGER_BTREE_FAM_OID).is_some()
            && source.can_be_bounded_by(bound)
    });

    // If further columns decide, the new condition must accept the rows that are equal so far.
    let is_exact = operators.len() == position + 1 + usize::from(tie_break.is_some());
    let inequality = if is_exact { inequality } else { inequality.or_equal() };
    let split = match tie_break {
        Some(tie_break) => range.split_with_tie_break(source.root, inequality, at, tie_break)?,
        None => range.split(inequality, at)?,
    };

    let condition = if position == 0 {
        // A page has few rows to filter, and a second bound takes longer to plan.
        range.beside(source.root, inequality, split, FitTest::Filter)?
    } else {
        let side =
            if inequality.accepts_less() { Comparison::LessOrEqual } else { Comparison::Greater };
        let (side, last_columns) = if is_commuted {
            (side.commuted(), [split, call.id])
        } else {
            (side, [call.id, split])
        };
        let build = rows.builder();
        let comparison = build.compare_rows(rows, position, side, last_columns)?;
        build.and([comparison, range.is_not_refused(source.root)?])
    };
    Some(IdCondition { call, condition, is_exact })
}

/// Handles `time IS NULL`.
fn for_null_test<'a>(source: &Source<'a>, test: Node<'a, NullTest>) -> Option<IdCondition<'a>> {
    let call = source.time_of_column(test.arg())?;
    if call.is_null_for_small_keys() {
        return None;
    }
    // The time is also null if the layout is.
    let is_not_null =
        |layout: Node| layout.cast::<pg_sys::Const>().is_some_and(|layout| !layout.constisnull());
    if test.nulltesttype() != pg_sys::NullTestType::IS_NULL || !call.layout.is_none_or(is_not_null)
    {
        return None;
    }
    Some(IdCondition::exact(call, test.builder().null_test(call.id, test.nulltesttype())))
}

/// Handles `time IN (…)`, and any other comparison with `ANY` of a short array.
fn for_in_list<'a>(
    source: &Source<'a>,
    test: Node<'a, pg_sys::ScalarArrayOpExpr>,
) -> Option<IdCondition<'a>> {
    let mut operands = test.args();
    let (call, array) = (source.time_of_column(operands.next()?)?, operands.next()?);
    if !test.useOr() || !source.can_be_bounded_by(array) || array.reads_columns() {
        return None;
    }
    let comparison = Comparison::of(test.opno(), DATETIME_FAMILY)?;
    let mut ranges = Vec::new();
    for at in array.elements_up_to(LONGEST_LIST)? {
        ranges.push(IdRange::from(call).compared(source.root, comparison, at)?);
    }
    Some(IdCondition::exact(call, test.builder().or(ranges)))
}

//! Turns a look-up by public ID into a look-up by the ID, which can use an index and prune partitions.
//!
//! ```text
//! snowflake_public_id(id, 'inv') = $1   becomes   id = snowflake_id_internal.decode_exact($1, 'inv')
//! ```
//!
//! Each ID has one public ID, and `decode_exact` takes no other spelling, so both accept the same
//! rows. For a text that is no public ID, the first is false and the second is null. Only quals are
//! rewritten, where that makes no difference, as `quals` describes. The text is decoded when the plan
//! runs, so a cached plan holds nothing that depends on the key.

use pgrx::pg_sys::BoolExprType::OR_EXPR;
use pgrx::pg_sys::{self, FuncExpr, Oid, OpExpr, ScalarArrayOpExpr, Var};

use super::known_functions::PUBLIC_ID;
use super::quals::{rewrite_and_or, rewrite_list};
use super::source::Source;
use crate::pg::collation;
use crate::pg::node::Comparison::{Equal, GreaterOrEqual, LessOrEqual};
use crate::pg::node::{List, Node, Root};
use crate::pg::table::{EXPRESSION_COLUMN, is_indexed};
use crate::server::INTERNAL_SCHEMA;

/// A list of up to this many texts is always rewritten. A filter decodes each of them for each row,
/// so a longer list is rewritten only if an index can take it.
const LONGEST_FILTER: usize = 10;

/// A list of up to this many texts stays a list, so that PostgreSQL can prune by each element.
const LONGEST_LIST: usize = 100;

/// Rewrites the look-ups on a table in the query's `WHERE`, in every `ON`, and in the table's policies.
pub fn rewrite_lookups(table: &Source<'_>) {
    let lookups = Lookups { root: table.root, table: Some(table) };
    let entry = table.root.range_table_entry(table.rel.relid());
    // SAFETY: the conditions accept the same rows, and the table is being opened.
    unsafe { entry.replace_security_quals(|quals| lookups.rewrite_quals(quals)) };
    if table.rel.reloptkind() != pg_sys::RelOptKind::RELOPT_BASEREL {
        return;
    }
    table.root.parse().for_each_join(&mut |join, quals| {
        if let Some(quals) = lookups.rewrite_quals(quals) {
            // SAFETY: the planner opens all base relations before it hands out the quals.
            unsafe { join.replace_quals(quals) };
        }
    });
}

/// The replacement for a qual that a `UNION ALL` is handing down to a member, or `None` if it stays.
pub fn rewrite_for_member<'a>(root: Root<'a>, qual: Node<'a>) -> Option<Node<'a>> {
    Some(Lookups { root, table: None }.rewrite(qual, Place::Required)?.simplified(Some(root)))
}

/// Where a condition stands in its qual.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Every row must meet it.
    Required,
    /// It is inside an `OR`, which may well become a filter.
    Alternative,
}

/// A call of `snowflake_public_id` on a column.
#[derive(Clone, Copy)]
struct PublicIdCall<'a> {
    /// The column as an integer that an index can match: without any cast that widens it.
    id: Node<'a>,
    column: Node<'a, Var>,
    prefix: Node<'a>,
}

struct Lookups<'a, 's> {
    root: Root<'a>,
    /// The table whose look-ups are rewritten. A member's qual has only one table anyway.
    table: Option<&'s Source<'a>>,
}

impl<'a> Lookups<'a, '_> {
    fn rewrite_quals(&self, quals: List<'a>) -> Option<Vec<Node<'a>>> {
        let rewrite = |qual| Some(self.rewrite(qual, Place::Required)?.simplified(Some(self.root)));
        Some(rewrite_list(quals, rewrite)?.into_iter().flat_map(Node::conjuncts).collect())
    }

    /// The replacement for one condition, or `None` if it stays as it is.
    fn rewrite(&self, condition: Node<'a>, place: Place) -> Option<Node<'a>> {
        pgrx::check_for_interrupts!();
        if let Some(logic) = condition.cast::<pg_sys::BoolExpr>() {
            let place = if logic.boolop() == OR_EXPR { Place::Alternative } else { place };
            rewrite_and_or(logic, |operand| self.rewrite(operand, place))
        } else if let Some(operation) = condition.cast::<OpExpr>() {
            let mut operands = operation.args();
            let (left, right) = (operands.next()?, operands.next()?);
            self.for_equality(operation, left, right)
                .or_else(|| self.for_equality(operation, right, left))
        } else {
            self.for_list(condition.cast()?, place)
        }
    }

    /// Handles `public_id = text`, where the text may come from another table.
    fn for_equality(
        &self,
        operation: Node<'a, OpExpr>,
        public_id: Node<'a>,
        text: Node<'a>,
    ) -> Option<Node<'a>> {
        let call = self.looked_up_by(public_id, text)?;
        if !is_equality_of_bytes(operation.opno(), operation.inputcollid()) {
            return None;
        }
        let build = operation.builder();
        // A join of two views. Without this, only one of the two tables could use its index.
        if let Some(other) = self.call_on_column(text)
            && call.prefix.cast::<pg_sys::Const>().is_some()
            && call.prefix.equals(other.prefix)
        {
            return Some(build.compare_integers(call.id, Equal, other.id));
        }
        let lookup = build.compare_integers(call.id, Equal, call.decoded(text)?);
        if self.may_have_own_index(text) {
            return Some(build.and([lookup, operation.untyped()]));
        }
        Some(lookup)
    }

    /// Handles `public_id IN (…)` and `public_id = ANY (array)`.
    fn for_list(&self, test: Node<'a, ScalarArrayOpExpr>, place: Place) -> Option<Node<'a>> {
        let mut operands = test.args();
        let (public_id, texts) = (operands.next()?, operands.next()?);
        let call = self.looked_up_by(public_id, texts)?;
        if !test.useOr() || !is_equality_of_bytes(test.opno(), test.inputcollid()) {
            return None;
        }

        let build = test.builder();
        let can_use_index =
            place == Place::Required && self.has_index(call.column, call.column.varattno());
        let longest = if can_use_index { LONGEST_LIST } else { LONGEST_FILTER };
        if let Some(texts) = texts.elements_up_to(longest) {
            let ids = texts.into_iter().map(|text| call.decoded(text)).collect::<Option<_>>()?;
            return Some(build.equals_any(call.id, build.bigint_array(ids)));
        }
        if !can_use_index {
            return None;
        }

        let ids = build.call(INTERNAL_SCHEMA, c"decode_each", &[texts, call.prefix])?;
        let mut conditions = vec![build.equals_any(call.id, ids)];
        // PostgreSQL does not prune by an array that is computed, but it does by its two ends.
        if self.table.is_some_and(Source::may_have_partitions) {
            for (comparison, is_highest) in [(GreaterOrEqual, false), (LessOrEqual, true)] {
                let arguments = [texts, call.prefix, build.boolean(is_highest)];
                let end = build.call(INTERNAL_SCHEMA, c"decode_extreme", &arguments)?;
                conditions.push(build.compare_integers(call.id, comparison, end));
            }
        }
        Some(build.and(conditions))
    }

    /// `public_id` as a call on the table's column, if `wanted` can be decoded before the table's scan.
    fn looked_up_by(&self, public_id: Node<'a>, wanted: Node<'a>) -> Option<PublicIdCall<'a>> {
        let call = self.call_on_column(public_id)?;
        let is_known_before_scan = |value: Node<'a>| {
            value.is_repeatable()
                && !value.has_subplans()
                && !value.reads_range_table_entry(self.root, call.column.relid())
        };
        // `default_partition` guards only a `bigint` against PostgreSQL's fault in pruning.
        let suits_table = |table: &Source<'a>| {
            call.column.belongs_to(table.rel)
                && (call.id.base_type() == pg_sys::INT8OID || !table.may_have_partitions())
        };
        (self.table.is_none_or(suits_table)
            && is_known_before_scan(wanted)
            && is_known_before_scan(call.prefix))
        .then_some(call)
    }

    fn call_on_column(&self, expression: Node<'a>) -> Option<PublicIdCall<'a>> {
        let unwrapped = |node| self.table.map_or(node, |table| table.without_placeholder(node));
        let call = PUBLIC_ID.match_call(unwrapped(expression).without_relabeling())?;
        let mut arguments = call.args().map(unwrapped);
        let (id, prefix) = (arguments.next()?, arguments.next()?);
        let id = match id.cast::<FuncExpr>() {
            Some(cast) if is_widening(cast.funcid()) => unwrapped(cast.args().next()?),
            _ => id,
        };
        Some(PublicIdCall { id, column: id.column()?, prefix })
    }

    /// Whether an index of another table may match `text`. A join that starts from our table would use
    /// that index, and so needs the original condition.
    fn may_have_own_index(&self, text: Node<'a>) -> bool {
        if let Some(column) = text.column() {
            return self.has_index(column, column.varattno());
        }
        let mut columns = text.descendants().into_iter().filter_map(Node::column);
        columns.any(|column| self.has_index(column, EXPRESSION_COLUMN))
    }

    /// Whether the table that `column` is from has an index on the column with this number.
    fn has_index(&self, column: Node<'a, Var>, number: i16) -> bool {
        let entry = self.root.range_table_entry(column.relid());
        // SAFETY: every table in a query's range table is locked.
        entry.rtekind() == pg_sys::RTEKind::RTE_RELATION
            && unsafe { is_indexed(entry.relid(), number) }
    }
}

impl<'a> PublicIdCall<'a> {
    /// The ID whose public ID is exactly `text`, or null.
    fn decoded(self, text: Node<'a>) -> Option<Node<'a>> {
        text.builder().call(INTERNAL_SCHEMA, c"decode_exact", &[text, self.prefix])
    }
}

/// Whether an operator is the `=` of `text`, under a collation that tells all texts apart.
fn is_equality_of_bytes(operator: Oid, collation: Oid) -> bool {
    operator == pg_sys::TextEqualOperator.into() && collation::is_deterministic(collation)
}

/// Whether a function is the cast from `integer` or `smallint` to `bigint`.
fn is_widening(function: Oid) -> bool {
    [pg_sys::F_INT8_INT4, pg_sys::F_INT8_INT2].contains(&function.into())
}

//! Keeps our rewrites clear of a fault in PostgreSQL's partition pruning.
//!
//! Given `id IS NOT NULL AND (id < 5 OR id > 150)`, PostgreSQL 15 prunes the default partition of a
//! table that is partitioned by ranges of `id`, and so loses rows. We write such `OR`s, and the
//! `IS NOT NULL` can come from a policy, from `max(id)` or from `id = id`.
//!
//! PostgreSQL prunes by an `IS NOT NULL` only if no plain comparison of the column stands beside it.
//! So we put `id >= -9223372036854775808` beside each such `OR`. An `IS NOT NULL` inside an `OR` is
//! out of that comparison's reach, so we replace it with the same comparison.

use pgrx::pg_sys::{self, NullTest};

use super::source::Source;
use crate::pg::node::{Comparison, Node};

/// The replacement for `condition`, if it is an `IS NOT NULL` that could lose rows.
pub fn replace_not_null_test<'a>(source: &Source<'a>, condition: Node<'a>) -> Option<Node<'a>> {
    let test = condition.cast::<NullTest>()?;
    if test.nulltesttype() != pg_sys::NullTestType::IS_NOT_NULL || !source.may_have_partitions() {
        return None;
    }
    id_column(source, source.without_placeholder(test.arg())).map(at_least_lowest_bigint)
}

/// The comparisons that must stand beside `qual`. They accept every row that it does.
pub fn comparisons_beside<'a>(source: &Source<'a>, qual: Node<'a>) -> Vec<Node<'a>> {
    let has_alternatives = qual.cast::<pg_sys::BoolExpr>().is_some()
        || qual.cast::<pg_sys::ScalarArrayOpExpr>().is_some();
    if !has_alternatives || !source.may_have_partitions() {
        return Vec::new();
    }
    let mut ids: Vec<Node> = Vec::new();
    for id in qual.descendants().into_iter().filter_map(|node| id_column(source, node)) {
        if !ids.iter().any(|known| known.equals(id)) {
            ids.push(id);
        }
    }
    ids.into_iter().filter(|&id| qual.rejects_null_in(id)).map(at_least_lowest_bigint).collect()
}

/// The expression as a `bigint`, if it is a column of `source` that has the bits of one.
fn id_column<'a>(source: &Source<'a>, expression: Node<'a>) -> Option<Node<'a>> {
    let column = expression.column().filter(|column| column.belongs_to(source.rel))?;
    expression.builder().to_bigint(column.untyped()).filter(|id| id.column().is_some())
}

fn at_least_lowest_bigint(id: Node<'_>) -> Node<'_> {
    let build = id.builder();
    build.compare(id, Comparison::GreaterOrEqual, build.bigint(i64::MIN))
}

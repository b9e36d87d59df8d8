//! Keeps our rewrites clear of a fault in PostgreSQL's partition pruning.
//!
//! Given `id IS NOT NULL AND (id < 5 OR id > 150)`, PostgreSQL 15.18 prunes the default partition
//! of a table that is partitioned by ranges of `id`, and so loses rows. 18.6 does not. The fault takes an
//! `IS NOT NULL` beside an `OR` or an `IN` list on the same column. A query that has neither could
//! get both from us: `time_filter` turns an `OR` of times into an `OR` of IDs, and PostgreSQL adds `id IS NOT NULL`
//! to compute the `max(id)` that `min_max` asks for.
//!
//! So in a query of that shape we write the test as `id >= -9223372036854775808`. That accepts the
//! same rows, and is pruned correctly.

use pgrx::pg_sys::{self, NullTest, Var};

use super::source::Source;
use crate::pg::node::{Comparison, Node};

/// The replacement for `condition`, if it is an `IS NOT NULL` that could lose rows.
pub fn safe_not_null_test<'a>(source: &Source<'a>, condition: Node<'a>) -> Option<Node<'a>> {
    let test = condition.cast::<NullTest>()?;
    let may_have_partitions = source.rel.is_partitioned() || source.is_union();
    if test.nulltesttype() != pg_sys::NullTestType::IS_NOT_NULL || !may_have_partitions {
        return None;
    }
    let column = source.without_placeholder(test.arg()).column()?;
    if !column.belongs_to(source.rel) || !may_have_alternatives(source, column) {
        return None;
    }
    // Only a bigint, or a type with the same bits, can be an ID.
    let build = condition.builder();
    let id = build.to_bigint(column.untyped()).filter(|id| id.column().is_some())?;
    Some(build.compare(id, Comparison::GreaterOrEqual, build.bigint(i64::MIN)))
}

/// Whether the query may have an `OR` or an `IN` list on the column, now or once it is rewritten.
fn may_have_alternatives<'a>(source: &Source<'a>, column: Node<'a, Var>) -> bool {
    let has_alternatives = |qual: Node<'a>| {
        qual.cast::<pg_sys::BoolExpr>().is_some()
            || qual.cast::<pg_sys::ScalarArrayOpExpr>().is_some()
    };
    if source.is_union() {
        // In a union, the time of the column is another column.
        return source.rel.baserestrictinfo().any(|qual| has_alternatives(qual.clause()));
    }
    let policies = source.root.range_table_entry(source.rel.relid()).securityQuals();
    let mut found = policies.is_some_and(|policies| policies.reads_column(column));
    source.root.parse().for_each_join(&mut |_, mut quals| {
        found |= quals.any(|qual| has_alternatives(qual) && qual.reads_column(column));
    });
    found
}

//! Finds out whether a user's index, partition key or constraint needs `snowflake_time(id, layout)`.
//!
//! PostgreSQL matches these against the call as it is written. If a rewrite took the call out of the
//! query, the index would go unused, and the partition or child table would no longer be excluded.

use pgrx::pg_sys;

use super::source::Source;
use super::time_call::TimeCall;
use crate::pg::catalog;

/// What the tables of a [`Source`] do with a call.
#[derive(Clone, Copy, PartialEq)]
pub enum CallUsage {
    /// Nothing, so the call may be replaced.
    Unused,
    /// Some index, partition key or constraint has the function in it, and may match the call.
    Possible,
    /// A B-tree index of all rows starts with this very call, and serves as well as the key's index.
    LeadsIndex,
}

impl CallUsage {
    /// How `source`, its partitions and its inheritance children use `call`.
    pub fn of<'a>(source: &Source<'a>, call: TimeCall<'a>) -> Self {
        // The form without a layout is not immutable, so PostgreSQL never matches it.
        if call.layout.is_none() {
            return Self::Unused;
        }
        if leads_index(source, call) {
            return Self::LeadsIndex;
        }
        // The search starts from the function, which few objects use, because a table can have
        // thousands of partitions.
        let tables = source.tables();
        let is_read = |table| {
            pgrx::check_for_interrupts!();
            catalog::is_or_descends_from(table, &tables)
        };
        if catalog::any_table_using(call.expression.funcid(), is_read) {
            return Self::Possible;
        }
        Self::Unused
    }
}

fn leads_index<'a>(source: &Source<'a>, call: TimeCall<'a>) -> bool {
    // An index of a parent says nothing of how its children are best pruned or read.
    if source.root.range_table_entry(source.rel.relid()).inh() {
        return false;
    }
    source.rel.indexlist().any(|index| {
        let first_column = index.indextlist().next();
        index.relam() == pg_sys::BTREE_AM_OID
            && index.indpred().is_empty()
            && first_column.is_some_and(|column| column.expr().equals(call.expression.untyped()))
    })
}

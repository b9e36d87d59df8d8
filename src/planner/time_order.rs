//! Turns `ORDER BY snowflake_time(id) LIMIT n` into an order by `id`, which its index gives.
//!
//! That is one of the orders that the query allows, as long as nothing in it looks at ties.

use pgrx::pg_sys::{self, SortGroupClause, TargetEntry};

use super::id_range;
use super::own_index::OwnIndex;
use super::source::Source;
use crate::pg::node::{Node, Operator, items, list};

pub fn rewrite(source: &Source) -> Option<()> {
    let (query, root) = (source.query(), source.root());
    let plain = !query.limitCount.is_null()
        && query.limitOption != pg_sys::LimitOption::LIMIT_OPTION_WITH_TIES
        && items(query.sortClause).count() == 1
        && [query.distinctClause, query.groupClause, query.groupingSets]
            .iter()
            .all(|it| it.is_null())
        && !(query.hasAggs || query.hasWindowFuncs || query.hasTargetSRFs || root.hasHavingQual);
    let old = items(query.sortClause).next().filter(|_| plain)?;

    let outputs = || items(root.processed_tlist).filter_map(Node::get::<TargetEntry>);
    let by = old.get::<SortGroupClause>()?;
    let sorted = outputs().find(|it| it.ressortgroupref == by.tleSortGroupRef)?;
    let key = source
        .column_time(Node::from_raw(sorted.expr))
        .filter(|key| key.own_index == OwnIndex::None)?;
    // A layout that turns out to be null makes every time null.
    if key.time.layout.is_some_and(|it| it.get::<pg_sys::Const>().is_none()) {
        return None;
    }
    let direction = id_range::comparison(by.sortop)?;

    let (place, label) = (outputs().count() + 1, outputs().map(|it| it.ressortgroupref).max()? + 1);
    // SAFETY: the new output is hidden and comes last, as PostgreSQL's own sort keys do. The list is
    // the query's too, and grows in place.
    unsafe {
        let id = pg_sys::makeTargetEntry(
            key.time.id.copy().raw(),
            place as i16,
            std::ptr::null_mut(),
            true,
        );
        (*id).ressortgroupref = label;
        pg_sys::lappend(root.processed_tlist, id.cast());
    }
    let new = old.copy();
    let by = new.get::<SortGroupClause>()?;
    (by.tleSortGroupRef, by.sortop, by.eqop) = (label, direction.oid(), Operator::Equal.oid());
    query.sortClause = list([new]);
    Some(())
}

//! Reads range partitions one after another for an order by time, as PostgreSQL does for the key.
//!
//! From the scans of `ordered_scans`, PostgreSQL builds a Merge Append, which reads from every
//! partition before it returns a row. If the partitions are ranges of the ID, an Append in the order
//! of their bounds gives the same order, and a `LIMIT` then reads only the partitions that it needs.

use pgrx::pg_sys::{self, CostSelector};

use super::time_order::TimeOrder;
use crate::pg::node::{Path, PathKey, Rel, Root};

/// Adds such paths to a partitioned table. Joins, `min` and `max` can then build on them.
pub fn add_paths<'a>(root: Root<'a>, table: Rel<'a>) {
    for path in ordered_appends(root, table) {
        // SAFETY: the path is new and built on the partitions' paths, not on the table's. Joins have
        // not been planned yet.
        unsafe { table.add_path(path) };
    }
}

/// Adds such paths to the sorted result of a query that reads only a partitioned table.
///
/// In that case PostgreSQL discards the table's paths and builds them anew, to compute the query's
/// outputs in each partition. No hook runs between that and the sort.
pub fn add_final_paths<'a>(root: Root<'a>, input: Rel<'a>, ordered: Rel<'a>) {
    for path in ordered_appends(root, input) {
        // SAFETY: the path is new, and is one for the input of the sort.
        unsafe { root.add_ordered_path(ordered, path) };
    }
}

/// An Append for each order by time that a partition has a path for, if its partitions allow one.
fn ordered_appends<'a>(root: Root<'a>, table: Rel<'a>) -> Vec<Path<'a>> {
    if table.reloptkind() != pg_sys::RelOptKind::RELOPT_BASEREL || !table.is_partitioned() {
        return Vec::new();
    }
    let mut orders: Vec<Vec<PathKey>> = Vec::new();
    // The table's own paths must not be read. The final sort has already freed those that lost.
    let scans = table.partitions().into_iter().flat_map(Rel::pathlist);
    for path in scans.filter(|path| path.param_info().is_none()) {
        let order: Vec<_> = path.pathkeys().collect();
        if !order.is_empty() && !orders.contains(&order) {
            orders.push(order);
        }
    }

    let mut paths = Vec::new();
    for order in &orders {
        for criterion in [CostSelector::STARTUP_COST, CostSelector::TOTAL_COST] {
            paths.extend(ordered_append(root, table, order, criterion));
        }
    }
    paths
}

/// An Append of the partitions of `rel` that is sorted in `order`, if their bounds allow one.
fn ordered_append<'a>(
    root: Root<'a>,
    rel: Rel<'a>,
    order: &[PathKey<'a>],
    criterion: CostSelector::Type,
) -> Option<Path<'a>> {
    if !rel.is_partitioned() {
        return None;
    }
    let arrange = |time: &TimeOrder<'a>| root.partitions_in_order(rel, time.needed_for(order)?);
    // SAFETY: no path is made while the order by ID exists. The pathkeys of the partition key use
    // only the equivalence classes that are already there.
    let partitions = unsafe { TimeOrder::with(root, rel, arrange) }.flatten()?;

    let mut paths = Vec::new();
    for partition in partitions {
        pgrx::check_for_interrupts!();
        let subpartitions = ordered_append(root, partition, order, criterion);
        let path = subpartitions.or_else(|| partition.cheapest_path(order, criterion))?;
        if path.param_info().is_some() {
            return None;
        }
        paths.push(path);
    }
    // SAFETY: the paths are unparameterized. Partitions that follow each other in the order by ID
    // also follow each other in the order by time that it gives.
    Some(unsafe { root.append_path(rel, paths, order) })
}

//! Notices a statement that reads less than its snapshot would let it see.
//!
//! The settled ID speaks of the snapshot, but two things are fixed before that is taken:
//!
//! - A foreign table is read under the other server's snapshot, which the transaction may have taken
//!   long before. Nothing here can date that, so the call is refused.
//! - A plan reads the partitions that existed when it was made. Attaching one does not wait for
//!   readers, but tells them that the table has changed. The statement then gets the bound 0.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pgrx::pg_sys::{InvalidOid, Oid};

use crate::id::error::{Kind, Result};
use crate::pg::{catalog, lock, snapshot};

/// The tables that changed while this transaction had them locked, each with the start of the
/// statement that heard of it. `InvalidOid` stands for all tables.
static CHANGED: Mutex<BTreeMap<u32, i64>> = Mutex::new(BTreeMap::new());

/// Is told of each relation that may have changed.
pub fn note_change(relation: Oid) {
    if relation == InvalidOid || lock::is_read_by_me(relation) || lock::is_written_by_me(relation) {
        CHANGED.lock().insert(relation.into(), snapshot::latest_statement_start());
    }
}

pub(super) fn end_transaction() {
    CHANGED.lock().clear();
}

pub(super) fn refuse_foreign_tables() -> Result<()> {
    if !catalog::any_foreign_table(lock::is_read_by_me) {
        return Ok(());
    }
    Err(Kind::NotReady
        .error("cannot call snowflake_settled() in a transaction that reads a foreign table")
        .detail("The other server's snapshot may lack rows up to the settled ID.")
        .hint("Use two steps: get the bound in a transaction of its own, and then read the page in another."))
}

/// Whether the plan of the statement that began at `start` may lack a partition or child table.
///
/// Call this after listing the ID locks. A transaction announces its changes before it releases its
/// lock, so by then we hear of every partition that has a row up to the bound.
pub(super) fn may_lack_a_partition(start: i64) -> bool {
    catalog::accept_invalidations();
    let changed = CHANGED.lock().clone();
    changed.into_iter().any(|(table, heard_at)| {
        heard_at >= start && (table == 0 || catalog::has_had_children(table.into()))
    })
}

//! Notices a statement that reads less than its snapshot would let it see.
//!
//! The settled ID speaks of the snapshot, but two things are fixed before that is taken:
//!
//! - A foreign table is read under the other server's snapshot, which the transaction may have taken
//!   long before. Nothing here can date that, so the call is refused.
//! - A plan reads the partitions that existed when it was made. Attaching one does not wait for
//!   readers, but tells them that the table has changed. The statement then gets the bound 0.
//!
//! The library hears of such changes only once it is loaded. A call inside another function loads it
//! after the plan was made. That statement gets a bound from before its transaction, since 0 would
//! never let a client advance that connects anew for each poll.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use pgrx::pg_sys::{InvalidOid, Oid};

use crate::id::error::{Kind, Result};
use crate::pg::{catalog, lock, snapshot};

/// The tables that changed while this transaction had them locked, each with the start of the
/// statement that heard of it. `InvalidOid` stands for all tables.
static CHANGED: Mutex<BTreeMap<u32, i64>> = Mutex::new(BTreeMap::new());

/// The start of the statement that loaded the library, if the process had heard of changes before.
static LOADED_LATE_AT: Mutex<Option<i64>> = Mutex::new(None);

/// Is called once [`note_change`] is told of all changes.
pub fn note_load() {
    *LOADED_LATE_AT.lock() =
        catalog::has_received_invalidations().then(snapshot::latest_statement_start);
}

/// Is told of each relation that may have changed.
pub fn note_change(relation: Oid) {
    if relation == InvalidOid || lock::is_read_by_me(relation) || lock::is_written_by_me(relation) {
        CHANGED.lock().insert(relation.into(), snapshot::latest_statement_start());
    }
}

pub(super) fn end_transaction() {
    CHANGED.lock().clear();
    *LOADED_LATE_AT.lock() = None;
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

/// Whether that plan may lack a partition or child table of which the library never heard.
pub(super) fn may_have_missed_a_change(start: i64) -> bool {
    let is_used = |table| lock::is_read_by_me(table) || lock::is_written_by_me(table);
    let was_loaded_late = *LOADED_LATE_AT.lock() >= Some(start);
    was_loaded_late && catalog::any_child_and_parent(|[_, parent]| is_used(parent))
}

//! Taking ID locks, and listing them without reading PostgreSQL's whole lock table.
//!
//! An ID lock is a shared advisory lock, so it blocks nobody. The lock table can only be searched
//! by key, or copied whole, and a copy is slow beside a session that holds many locks. So each
//! transaction also publishes its key in a [`Slot`]. Writers never clear their slots: a reader looks
//! each key up in the lock table, and ignores the slot if the lock is gone.
//!
//! There are three groups of slots:
//!
//! 1. Each process has a slot, at its proc number.
//! 2. Each prepared transaction has a slot, at its own proc number. `PREPARE TRANSACTION` copies
//!    the key there before the process can reuse its slot. Readers go through the slots in order,
//!    so a reader that finds the process's slot reused finds the key in the prepared transaction's.
//! 3. Transactions that were prepared before a restart or a promotion have their locks back, but
//!    no process has published them. One scan of the lock table fills the last group with them.
//!
//! [`Slot`]: crate::id::settled::slot::Slot

use std::sync::atomic::Ordering::{Acquire, Release};

use crate::id::settled::slot::IdLock;
use crate::pg::lock::AdvisoryLock;
use crate::pg::proc_array;
use crate::server::shared::SharedMemory;

/// Marks ID locks in `pg_locks`. The manual's query for them has this number too.
const OBJSUBID: u16 = 21_318;

fn advisory_lock(lock: IdLock) -> AdvisoryLock {
    AdvisoryLock { database: lock.database, key: lock.last_id, objsubid: OBJSUBID }
}

/// Takes `lock` until the top-level transaction ends, since an ID outlives its savepoint.
pub fn take(shared: &SharedMemory, lock: IdLock) {
    advisory_lock(lock).share_until_transaction_ends();
    shared.slots[proc_array::my_number()].publish(lock);
}

/// Publishes the lock of the transaction `xid`, which this backend has just prepared.
pub fn publish_prepared(shared: &SharedMemory, lock: IdLock, xid: u64) {
    shared.slots[proc_array::prepared_transaction_number(xid)].publish(lock);
}

/// Every ID lock in the server. Only for a primary.
pub fn list(shared: &SharedMemory) -> Vec<IdLock> {
    publish_recovered_locks(shared);
    shared.slots.iter().filter_map(|slot| slot.read(|lock| advisory_lock(lock).is_held())).collect()
}

/// Fills the last group of slots, unless another backend has done so.
fn publish_recovered_locks(shared: &SharedMemory) {
    let (count, done) =
        (proc_array::max_prepared_transactions(), &shared.settled.recovered_locks_found);
    if count == 0 || done.load(Acquire) {
        return;
    }
    // A transaction has at most one ID lock, so all of these fit.
    let prepared = AdvisoryLock::of_prepared_transactions(OBJSUBID).into_iter();
    let prepared = prepared.map(|lock| IdLock { database: lock.database, last_id: lock.key });
    shared.with_lock(|| {
        if !done.load(Acquire) {
            for (slot, lock) in shared.slots[shared.slots.len() - count..].iter().zip(prepared) {
                slot.publish(lock);
            }
            done.store(true, Release);
        }
    });
}

//! `snowflake_settled()`: an ID up to which the calling statement sees every row that will ever exist.
//!
//! That holds for rows that are stored on this server, by the transaction that generated their ID.
//!
//! **The problem.** A transaction can generate an ID and commit much later. A reader that goes on
//! from the highest ID that it has seen would skip that transaction's rows.
//!
//! **The rule.**
//!
//! 1. Before its first ID, a transaction takes an *ID lock*: an advisory lock whose key is the
//!    server's last ID so far. PostgreSQL releases the lock only once the commit is visible, and
//!    keeps it through `PREPARE TRANSACTION` and a restart. See [`id_locks`].
//! 2. A reader first loads the last ID, and then lists the ID locks of its database. The lowest of
//!    all these values is the current bound.
//! 3. The reader returns the current bound, unless a transaction that generated an ID has committed
//!    since the statement's snapshot was taken.
//! 4. Otherwise the reader returns a *sample*: a bound that was computed before the snapshot.
//!    Writers save a sample twice a second, so a recent one exists however rarely readers come.
//!
//! **Why that is enough.** Take a transaction with an ID up to the current bound. It generated
//! that ID before the reader loaded the last ID, so it had taken its lock by then. The lock's key is
//! below the bound, and the reader did not find it, so the transaction has ended. By step 3, the
//! snapshot sees the transaction if it committed. A sample was a current bound once, and all that
//! had ended by then is visible to a later snapshot.

mod id_locks;
pub(super) mod plan_check;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::shared::{self, SharedMemory};
use crate::id::error::{Kind, Result};
use crate::id::settled::samples::Sample;
use crate::id::settled::slot::IdLock;
use crate::pg::clock;
use crate::pg::local::Local;
use crate::pg::snapshot::{self, Snapshot, StatementKey};
use crate::pg::xact::{self, TransactionEnd};

const SAMPLE_INTERVAL_MS: u64 = 500;

/// This transaction's ID lock, once it has taken one.
// SAFETY: only SQL functions and PostgreSQL's callbacks use this, on the main thread.
static OWN_LOCK: Local<Option<IdLock>> = unsafe { Local::new(None) };

/// The bounds that this transaction's statements have been given, so that each gets one value.
static STATEMENT_BOUNDS: Mutex<BTreeMap<StatementKey, i64>> = Mutex::new(BTreeMap::new());

/// Whether this transaction has its ID lock, and so may generate IDs.
#[inline(always)]
pub(super) fn has_id_lock() -> bool {
    OWN_LOCK.get().is_some()
}

/// Takes this transaction's ID lock, unless it has one.
pub(super) fn take_id_lock() {
    if has_id_lock() {
        return;
    }
    let shared = shared::get();
    start_tracking_xids(shared);
    save_sample_if_due(shared);
    let lock = IdLock { database: xact::database().into(), last_id: shared.generator().last() };
    id_locks::take(shared, lock);
    OWN_LOCK.set(Some(lock));
}

/// From its first use on, the set of xids learns of every running transaction that generates an ID.
/// Older transactions may have been prepared before a restart, so the set must not deny those.
fn start_tracking_xids(shared: &SharedMemory) {
    shared.settled.xids.start(snapshot::oldest_xid_in_a_session);
}

/// The number of the interval that has this time of the monotonic clock in it.
fn interval_at(time: Duration) -> u64 {
    time.as_millis() as u64 / SAMPLE_INTERVAL_MS
}

/// The first caller of each interval saves that interval's sample.
fn save_sample_if_due(shared: &SharedMemory) {
    let interval = interval_at(clock::monotonic());
    let sampled = &shared.settled.sampled_interval;
    if sampled.load(Relaxed) >= interval || sampled.fetch_max(interval, Relaxed) >= interval {
        return;
    }
    // The last ID comes before the locks, as in step 2. `xmax` comes last, so that it is past every
    // transaction whose lock was already gone.
    let last_id = shared.generator().last();
    let locks = id_locks::list(shared);
    let sample = Sample::new(last_id, &locks, snapshot::latest_xmax());
    shared.with_samples(|samples| {
        // `bound_before_this_transaction` relies on each sample being complete within its interval.
        if interval_at(clock::monotonic()) == interval {
            samples.push(sample);
        }
    });
}

/// A bound that was already valid when this transaction began, and so before any of its plans.
fn bound_before_this_transaction(shared: &SharedMemory, database: u32) -> i64 {
    let began_in = interval_at(clock::monotonic().saturating_sub(xact::age()));
    // If nobody writes any more, this is the sample from which a later poll gets the last rows.
    save_sample_if_due(shared);
    shared.with_samples(|samples| {
        // Each interval has at most one sample.
        let too_new = (shared.settled.sampled_interval.load(Relaxed) + 1).saturating_sub(began_in);
        samples.bound_without_newest(too_new, database)
    })
}

/// Records the end of each transaction that has an ID lock, before that lock is released.
pub(super) fn register_xact_callback() {
    xact::register_end_callback(|end| {
        STATEMENT_BOUNDS.lock().clear();
        plan_check::end_transaction();
        let Some(lock) = OWN_LOCK.take() else { return };
        // A transaction that has no xid, or has aborted, leaves no row on this server.
        let Some(xid) = xact::own_xid() else { return };
        if end == TransactionEnd::Aborted {
            return;
        }
        let shared = shared::get();
        shared.settled.xids.insert(xid);
        if end == TransactionEnd::Prepared {
            id_locks::publish_prepared(shared, lock, xid);
        }
    });
}

/// The settled ID, which is the same for every call in a statement. Only for a primary.
///
/// `highest_id` gives the last ID, or after a restart or restore an ID just above the old ones.
pub(super) fn bound(highest_id: impl FnOnce() -> Result<i64>) -> Result<i64> {
    let Some(snapshot) = Snapshot::active() else {
        return Err(Kind::NotReady
            .error("cannot call snowflake_settled() in a parallel worker or outside a query")
            .hint("Mark the function that calls it PARALLEL RESTRICTED."));
    };
    if let Some(&known) = STATEMENT_BOUNDS.lock().get(&snapshot.statement_key()) {
        return Ok(known);
    }
    plan_check::refuse_foreign_tables()?;
    let shared = shared::attach()?;
    start_tracking_xids(shared);

    let database = xact::database().into();
    let mut bound = highest_id()?;
    for lock in id_locks::list(shared) {
        if lock.database == database {
            bound = bound.min(lock.last_id);
        }
    }
    if let Some(xmax) = sample_xmax_limit(shared, &snapshot) {
        // If no sample is old enough, the bound falls to 0.
        bound = bound.min(shared.with_samples(|samples| samples.bound_before(xmax, database)));
    }
    if plan_check::may_lack_a_partition(snapshot.statement_start) {
        bound = 0;
    } else if plan_check::may_have_missed_a_change(snapshot.statement_start) {
        bound = bound.min(bound_before_this_transaction(shared, database));
    }

    let mut bounds = STATEMENT_BOUNDS.lock();
    // Forget the statements that have ended.
    *bounds = bounds.split_off(&snapshot.oldest_statement_key());
    bounds.insert(snapshot.statement_key(), bound);
    Ok(bound)
}

/// Step 3: returns `None` if `snapshot` may use the current bound.
///
/// Otherwise a sample from before the snapshot is needed. Samples are dated by the `xmax` of their
/// moment, which only grows. So the result is the limit that a sample's `xmax` must be below.
fn sample_xmax_limit(shared: &SharedMemory, snapshot: &Snapshot) -> Option<u64> {
    let xids = &shared.settled.xids;
    let committed_with_ids = |xid| {
        pgrx::check_for_interrupts!();
        // A wrong yes only leads to an older bound.
        xids.may_contain(xid) && snapshot.has_committed_since(xid)
    };
    if snapshot.running_xids().any(committed_with_ids) {
        // That commit need not have changed `xmax`, so a sample with the same `xmax` may be after it.
        return Some(snapshot.xmax);
    }
    if (snapshot.xmax..xids.end()).any(committed_with_ids) {
        // A sample with the snapshot's own `xmax` may be newer than the snapshot. But only the
        // snapshot's running transactions can have ended in between, and they were checked above.
        return Some(snapshot.xmax + 1);
    }
    None
}

//! `snowflake_settled()`: an ID up to which the statement sees every row that there will ever be.
//!
//! 1. Before its first draw, a transaction takes a *hold*: a lock that names the last ID so far.
//!    PostgreSQL lets go of it only once the commit is visible, and keeps it through `PREPARE`.
//! 2. A reader loads the last ID and then finds the lowest hold. Whoever drew an ID up to the lower
//!    of the two has ended.
//! 3. The statement's snapshot is older than that reading. So the reading counts only if no
//!    transaction that drew an ID has committed unseen by the snapshot.
//! 4. Otherwise an earlier reading counts, that was made before the snapshot. Writers make one twice
//!    a second, so there is a recent one however rarely readers come.

mod id_locks;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use pgrx::pg_guard;
use pgrx::pg_sys::{self, XactEvent};

use super::shared;
use crate::id::error::{Kind, Result};
use crate::id::settled::samples::Sample;
use crate::pg::clock;
use crate::pg::local::Local;
use crate::pg::snapshot::{self, Snapshot};

const SAMPLE_EVERY_MS: u64 = 500;

/// Whether this transaction has its hold.
static HOLDING: Local<bool> = Local::new(false);

/// What this transaction's statements were told, by [`Snapshot::identity`].
static ANSWERS: Mutex<BTreeMap<(u64, usize, i64), i64>> = Mutex::new(BTreeMap::new());

/// Whether this transaction may draw.
#[inline(always)]
pub(super) fn holding() -> bool {
    HOLDING.get()
}

/// Takes this transaction's hold, unless it has one.
pub(super) fn hold() {
    if holding() {
        return;
    }
    let (generator, settled_state) = (&shared::get().generator, shared::settled_state());
    settled_state.xids.start(snapshot::oldest_in_a_session);
    let period = clock::monotonic().as_millis() as u64 / SAMPLE_EVERY_MS;
    if settled_state.sampled.load(Relaxed) < period
        && settled_state.sampled.fetch_max(period, Relaxed) < period
    {
        let (last, holds) = (generator.last(), id_locks::all());
        let sample = Sample::new(last, &holds, snapshot::latest_xmax());
        settled_state.with_samples(|samples| samples.push(sample));
    }
    id_locks::take(generator.last());
    HOLDING.set(true);
}

/// Follows the end of each transaction.
pub(super) fn register_xact_callback() {
    /// These events come before the hold is released or handed over.
    #[pg_guard]
    extern "C-unwind" fn ended(event: XactEvent::Type, _argument: *mut c_void) {
        let lasts = [XactEvent::XACT_EVENT_COMMIT, XactEvent::XACT_EVENT_PREPARE].contains(&event);
        if lasts || event == XactEvent::XACT_EVENT_ABORT {
            if HOLDING.replace(false)
                && lasts
                && let Some(xid) = snapshot::own_xid()
            {
                shared::settled_state().xids.insert(xid);
            }
            ANSWERS.lock().clear();
        }
    }

    // SAFETY: the callback raises no error, and libraries are never unloaded.
    unsafe { pg_sys::RegisterXactCallback(Some(ended), std::ptr::null_mut()) }
}

/// The settled ID, the same for every call in a statement. `highest_id` gives the last ID so far.
pub(super) fn bound(highest_id: impl FnOnce() -> Result<i64>) -> Result<i64> {
    let snapshot = Snapshot::active()?;
    if let Some(&known) = ANSWERS.lock().get(&snapshot.identity()) {
        return Ok(known);
    }
    if shared::get().is_shared_with_0_1_0() {
        return Err(Kind::NotReady
            .error("snowflake_settled() cannot see the IDs that version 0.1.0 draws in this server")
            .hint("Restart the server to finish the upgrade."));
    }
    let settled_state = shared::settled_state();
    settled_state.xids.start(snapshot::oldest_in_a_session);
    // SAFETY: a plain global, read on the main thread.
    let database = unsafe { pg_sys::MyDatabaseId }.into();

    let last = highest_id()?;
    let fresh = id_locks::all()
        .into_iter()
        .filter(|it| it.0 == database)
        .map(|it| it.1)
        .fold(last, i64::min);

    let unseen = |xid| settled_state.xids.may_contain(xid) && snapshot::committed(xid);
    let among_running = snapshot.running().any(unseen);
    let among_later = (snapshot.xmax..settled_state.xids.end()).any(unseen);
    let bound = if among_running || among_later {
        // A sample with the snapshot's own `xmax` is newer by at most some that were running then.
        let limit = snapshot.xmax + u64::from(!among_running);
        settled_state.with_samples(|samples| samples.before(limit, database)).min(fresh)
    } else {
        fresh
    };

    let mut answers = ANSWERS.lock();
    *answers = answers.split_off(&(snapshot.oldest_in_use(), 0, i64::MIN));
    answers.insert(snapshot.identity(), bound);
    Ok(bound)
}

//! The fast path: the server's last ID, in one atomic variable that every new ID passes through.
//!
//! An ID is generated only by a compare-and-swap that replaces the last ID with a higher one. So
//! while shared memory lasts, IDs rise and never repeat, even if sessions disagree about the worker
//! ID. [`super::horizon`] deals with the loss of shared memory.

#[cfg(feature = "loom")]
use loom::sync::atomic::AtomicI64;
#[cfg(not(feature = "loom"))]
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::next_id::{self, TooEarly, UsedBy, UsedTime};
use super::settings::Settings;
use crate::id::format::shard::Shard;

/// One session's right to generate IDs without a lock, up to a time.
#[derive(Clone, Copy, Debug)]
pub struct Permit {
    pub(in crate::id) settings: Settings,
    pub(in crate::id) worker: i32,
    /// Times before this are covered by the state file, the database and the lease.
    pub(in crate::id) until: i64,
    /// [`Generator::revoke`] had been called this often. One more call ends the permit.
    pub(in crate::id) revocations: i64,
}

/// The outcome of [`Generator::attempt`].
#[derive(Clone, Copy, Debug)]
pub enum Attempt {
    /// The new ID.
    Issued(i64),
    /// The tick is full or the clock is behind.
    TooEarly(TooEarly),
    /// The search for a shard has not ended. To save its progress, the last ID has been moved past
    /// the IDs that it tried.
    Searching {
        /// The clock reading that chose the tick. The next attempt should use it again.
        now: i64,
    },
    /// The permit is revoked or used up, or there is no next ID. The slow path finds out which.
    Uncovered,
}

/// A counter for `snowflake_status`. No logic depends on it, so the loom models leave it out.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Counter(std::sync::atomic::AtomicI64);

impl Counter {
    /// Adds one.
    #[inline]
    pub fn count(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    /// The count since the server started.
    pub fn get(&self) -> i64 {
        self.0.load(Relaxed)
    }
}

/// The last ID and the counters, together on one cache line of shared memory.
#[derive(Debug, Default)]
#[repr(C, align(64))]
pub struct Generator {
    last: AtomicI64,
    revocations: AtomicI64,
    /// IDs returned.
    pub issued: Counter,
    /// Calls refused.
    pub errors: Counter,
    /// Calls that waited for a clock that was behind.
    pub clock_waits: Counter,
    /// Calls that waited for the next tick.
    pub sequence_waits: Counter,
}

#[cfg(not(feature = "loom"))]
const _: () = assert!(size_of::<Generator>() == 64);

impl Generator {
    /// Generates an ID if that takes no lock and no wait. Never panics.
    #[inline(always)]
    pub fn attempt(
        &self,
        permit: &Permit,
        shard: Option<Shard>,
        clock: impl Fn() -> i64,
    ) -> Attempt {
        let Settings { layout, max_lead, .. } = &permit.settings;
        let mut last = self.last.load(Acquire);
        let mut found: Option<next_id::Candidate> = None;
        loop {
            // This is checked first because after a reset, `last` may belong to another layout.
            if self.revocations.load(Relaxed) != permit.revocations {
                return Attempt::Uncovered;
            }
            // The clock is read after the last ID. Otherwise another session's newer ID could make
            // the clock look behind.
            let now = clock();
            if found.is_none() {
                found = next_id::next(layout, permit.worker, last, now, shard);
            }
            let next = match found {
                Some(next) if next.time < permit.until => next,
                _ => return Attempt::Uncovered,
            };
            if next.time - now > *max_lead {
                // The caller needs this to decide between waiting and failing.
                let used = UsedTime { time: layout.split(last).time, used_by: UsedBy::LastId };
                return Attempt::TooEarly(TooEarly { due: next.time, used, now });
            }
            match self.last.compare_exchange(last, next.id, AcqRel, Acquire) {
                // The caller of `revoke` may not have seen this ID, so the ID must not be used.
                // See `revoke` for why this check is enough.
                Ok(_) if self.revocations.load(Relaxed) != permit.revocations => {
                    return Attempt::Uncovered;
                }
                Ok(_) if shard.is_some_and(|shard| next.is_outside(shard, layout)) => {
                    return Attempt::Searching { now };
                }
                Ok(_) => {
                    self.issued.count();
                    return Attempt::Issued(next.id);
                }
                Err(newer) => {
                    last = newer;
                    // An ID in a shard takes long to find, and a call that searched again after each
                    // conflict might never win. So that ID is kept for as long as it is high enough.
                    if shard.is_none() || next.id <= newer {
                        found = None;
                    }
                }
            }
        }
    }

    /// The last ID, or 0.
    pub fn last(&self) -> i64 {
        self.last.load(Acquire)
    }

    pub(in crate::id) fn revocations(&self) -> i64 {
        self.revocations.load(Relaxed)
    }

    /// Makes all later IDs higher than `id`.
    pub(in crate::id) fn raise(&self, id: i64) {
        self.last.fetch_max(id, AcqRel);
    }

    /// Ends all permits. The caller holds the state's lock, without which no permit is granted. So
    /// until the caller releases that lock, no ID above [`Generator::last`] is returned.
    ///
    /// Adding zero orders this call among the writes to the last ID. An earlier swap is then visible
    /// to the caller, and a later swap sees that its permit has ended.
    pub(in crate::id) fn revoke(&self) {
        self.revocations.fetch_add(1, Relaxed);
        self.last.fetch_add(0, AcqRel);
    }

    /// Ends all permits and forgets the last ID. A swap keeps the order that `revoke` has set up.
    pub(in crate::id) fn clear(&self) {
        self.revoke();
        self.last.swap(0, Release);
    }
}

//! The lock-free word that every ID passes through.
//!
//! The word holds the last ID, worker bits included, and an ID is issued only by swapping it for a
//! higher one. So IDs rise and never repeat while the word lives, even if callers disagree about
//! the worker ID. What survives the word is the business of [`super::horizon`].

#[cfg(feature = "loom")]
use loom::sync::atomic::AtomicI64;
#[cfg(not(feature = "loom"))]
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::next_id::{self, TooEarly, UsedBy, UsedTime};
use super::settings::Settings;
use crate::id::format::shard::Shard;

/// One session's right to issue IDs without a lock, up to a time.
#[derive(Clone, Copy, Debug)]
pub struct Permit {
    pub(in crate::id) settings: Settings,
    pub(in crate::id) worker: i32,
    /// Times before this are covered by the state file, the database and the lease, with a margin.
    pub(in crate::id) until: i64,
    pub(in crate::id) revocations: i64,
}

/// The outcome of [`Generator::attempt`].
#[derive(Clone, Copy, Debug)]
pub enum Attempt {
    /// The new ID.
    Issued(i64),
    /// The tick is full or the clock is behind.
    TooEarly(TooEarly),
    /// The search for a shard has skipped some IDs, and has to go on.
    Searching {
        /// The clock reading that chose the tick.
        now: i64,
    },
    /// The permit is revoked or used up.
    Uncovered,
}

/// A statistic. It orders nothing, so the loom models leave it out.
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

/// The shared word and the counters, together on one cache line.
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
    /// Issues an ID if that takes no lock and no wait. Never panics.
    #[inline(always)]
    pub fn attempt(
        &self,
        permit: &Permit,
        shard: Option<Shard>,
        clock: impl Fn() -> i64,
    ) -> Attempt {
        let Settings { layout, max_lead, .. } = &permit.settings;
        let mut last = self.last.load(Acquire);
        let mut found = None;
        loop {
            // After a reset, `last` may belong to another layout.
            if self.revocations.load(Relaxed) != permit.revocations {
                return Attempt::Uncovered;
            }
            // The clock is read second, or another session's newer ID would make it look behind.
            let now = clock();
            if found.is_none() {
                found = next_id::next(layout, permit.worker, last, now, shard);
            }
            let next = match found {
                Some(next) if next.time < permit.until => next,
                _ => return Attempt::Uncovered,
            };
            if next.time - now > *max_lead {
                let used = UsedTime { time: layout.split(last).time, used_by: UsedBy::LastId };
                return Attempt::TooEarly(TooEarly { due: next.time, used, now });
            }
            match self.last.compare_exchange(last, next.id, AcqRel, Acquire) {
                // `revoke` may have missed this ID, so it becomes a gap.
                Ok(_) if self.revocations.load(Relaxed) != permit.revocations => {
                    return Attempt::Uncovered;
                }
                Ok(_) if next.skip => return Attempt::Searching { now },
                Ok(_) => {
                    self.issued.count();
                    return Attempt::Issued(next.id);
                }
                // A search for a shard takes long, so starting it anew each time could lose for ever.
                Err(newer) => {
                    (last, found) = (newer, shard.and(Some(next)).filter(|it| it.id > newer))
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

    /// Ends all permits. The caller holds the state lock, under which permits are made, so until it
    /// lets go no ID above [`Generator::last`] is returned.
    ///
    /// The empty addition takes a place in the word's order of writes. A swap before it is seen by
    /// `last`, and a swap after it sees the new revocations.
    pub(in crate::id) fn revoke(&self) {
        self.revocations.fetch_add(1, Relaxed);
        self.last.fetch_add(0, AcqRel);
    }

    /// Ends all permits and forgets the last ID.
    pub(in crate::id) fn clear(&self) {
        self.revoke();
        self.last.swap(0, Release);
    }
}

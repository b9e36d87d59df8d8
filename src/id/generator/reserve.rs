//! How far ahead of need a horizon is put, and how a reader of one can tell.
//!
//! After a restart or a move, time that was only reserved is waited out, and a clock that is behind
//! is refused. The stored formats have no field for the reserve, so a horizon with a long one ends in
//! the digits 990 + n: at most 2^n seconds of it were reserved. Misreading that is never unsafe.

/// The reserve on a good disk, and so the wait after a restart.
pub const SHORT_RESERVE_MS: i64 = 1000;

/// What is asked for when nothing says how long the flush will take.
const UNKNOWN_FLUSH_RESERVE_MS: i64 = 8000;

/// Longer flushes count as this long, which keeps a reserve within a minute.
const SLOWEST_FLUSH_MS: i64 = 10_000;

const MARKS: std::ops::RangeInclusive<i64> = 991..=996;

/// How many milliseconds a flush of the state file has lately taken.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct FlushDuration(i64);

impl FlushDuration {
    /// Takes in one more flush. A slow one counts at once, and fades within a few quick ones.
    pub fn record(&mut self, ms: i64) {
        self.0 = ms.max(self.0.min(SHORT_RESERVE_MS) / 2).min(SLOWEST_FLUSH_MS);
    }

    /// How long before a horizon is reached the next flush starts.
    pub fn margin(self) -> i64 {
        (2 * self.0).max(SHORT_RESERVE_MS / 4)
    }

    /// The horizon for IDs from `time` on. A lone session spends at most a quarter of it flushing.
    pub fn horizon(self, time: i64) -> i64 {
        reserve(time, 6 * self.0)
    }

    /// The same when calls are already waiting, and the disk may have turned slow unseen.
    pub fn generous_horizon(self, time: i64) -> i64 {
        reserve(time, (6 * self.0).max(UNKNOWN_FLUSH_RESERVE_MS))
    }
}

fn reserve(time: i64, length: i64) -> i64 {
    if length <= SHORT_RESERVE_MS {
        let horizon = time + SHORT_RESERVE_MS;
        return horizon - mark(horizon);
    }
    let n = (1..=6).find(|n| SHORT_RESERVE_MS << n >= length + 1000).unwrap_or(6);
    let end = time + length;
    end + (MARKS.start() - 1 + n - end).rem_euclid(1000)
}

fn mark(horizon: i64) -> i64 {
    let digits = horizon % 1000;
    if MARKS.contains(&digits) { digits - MARKS.start() + 1 } else { 0 }
}

/// The first horizon from `time` on that claims no long reserve.
pub fn first_unmarked(time: i64) -> i64 {
    (time..).find(|&horizon| mark(horizon) == 0).unwrap_or(time)
}

/// The most that may have been only reserved of a stored horizon.
pub fn max_reserved(horizon: i64) -> i64 {
    SHORT_RESERVE_MS << mark(horizon)
}

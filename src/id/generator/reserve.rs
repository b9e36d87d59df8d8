//! How far ahead of the IDs a new horizon is put. That distance is the horizon's *reserve*.
//!
//! A longer reserve means fewer flushes, but a longer wait after a restart. So the reserve is one
//! second on a good disk, and grows with the time that a flush takes.
//!
//! After a restart, the server waits for the time that was only reserved, but refuses a clock that
//! is behind the time that was really used. To tell the two apart it must know the reserve, and the
//! stored formats have no field for that. So a horizon with a long reserve is *marked*: its last
//! three digits are 990 + n, which means that at most 2^n seconds were reserved. A misread mark can
//! only turn a refusal into a wait.

/// The reserve on a good disk.
pub const SHORT_RESERVE_MS: i64 = 1000;

/// The reserve that is flushed when nothing says how long the flush will take.
const UNKNOWN_FLUSH_RESERVE_MS: i64 = 8000;

/// Slower flushes count as this slow, which keeps a reserve within a minute.
const SLOWEST_FLUSH_MS: i64 = 10_000;

/// The last three digits of a marked horizon are this plus n.
const MARK_BASE: i64 = 990;
const HIGHEST_MARK: i64 = 6;

/// How many milliseconds a flush of the state file has taken lately.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct FlushDuration(i64);

impl FlushDuration {
    /// Records one more flush. A slow flush counts at once, and a few quick ones make up for it.
    pub fn record(&mut self, ms: i64) {
        let faded = self.0.min(SHORT_RESERVE_MS) / 2;
        self.0 = ms.max(faded).min(SLOWEST_FLUSH_MS);
    }

    /// How long before the horizon the next flush starts.
    pub fn margin(self) -> i64 {
        (2 * self.0).max(SHORT_RESERVE_MS / 4)
    }

    /// The horizon for IDs from `time` on. With a reserve of six flushes and a margin of two, a
    /// single session spends at most a quarter of its time flushing.
    pub fn horizon(self, time: i64) -> i64 {
        horizon_with_reserve(time, 6 * self.0)
    }

    /// The horizon for when calls are already waiting. The disk may have become slow since the
    /// last flush.
    pub fn generous_horizon(self, time: i64) -> i64 {
        horizon_with_reserve(time, (6 * self.0).max(UNKNOWN_FLUSH_RESERVE_MS))
    }
}

fn horizon_with_reserve(time: i64, reserve: i64) -> i64 {
    if reserve <= SHORT_RESERVE_MS {
        // Step back if the last digits happen to look like a mark.
        let horizon = time + SHORT_RESERVE_MS;
        return horizon - mark_of(horizon);
    }
    // Moving on to the right digits adds up to a second, which the mark has to cover too.
    let covers_reserve = |n: &i64| SHORT_RESERVE_MS << n >= reserve + 1000;
    let mark = (1..=HIGHEST_MARK).find(covers_reserve).unwrap_or(HIGHEST_MARK);
    let unmarked = time + reserve;
    unmarked + (MARK_BASE + mark - unmarked).rem_euclid(1000)
}

/// The n of a marked horizon, or 0.
fn mark_of(horizon: i64) -> i64 {
    let mark = horizon % 1000 - MARK_BASE;
    if (1..=HIGHEST_MARK).contains(&mark) { mark } else { 0 }
}

/// The first horizon from `time` on that has no mark.
pub fn first_unmarked(time: i64) -> i64 {
    (time..).find(|&horizon| mark_of(horizon) == 0).unwrap_or(time)
}

/// The longest reserve that a stored horizon can have.
pub fn max_reserved(horizon: i64) -> i64 {
    SHORT_RESERVE_MS << mark_of(horizon)
}

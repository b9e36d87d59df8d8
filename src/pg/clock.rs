//! The operating system's wall clock and monotonic clock.
//!
//! These call `clock_gettime` directly. The standard library's `Instant` cannot be compared between
//! processes, and `SystemTime` costs more for each reading.

use std::time::Duration;

/// Reads a clock, in units of which a second has `PER_SECOND`.
#[inline(always)]
fn read<const PER_SECOND: u32>(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable. The call cannot fail for the two clocks that we pass.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec * i64::from(PER_SECOND)
        + i64::from(time.tv_nsec as u32 / (1_000_000_000 / PER_SECOND))
}

/// The wall clock, in Unix milliseconds.
#[inline(always)]
pub fn now() -> i64 {
    read::<1000>(libc::CLOCK_REALTIME)
}

/// The wall clock, in Unix microseconds.
pub fn now_us() -> i64 {
    read::<1_000_000>(libc::CLOCK_REALTIME)
}

/// A clock that never steps, the same for all processes.
pub fn monotonic() -> Duration {
    Duration::from_micros(read::<1_000_000>(libc::CLOCK_MONOTONIC) as u64)
}

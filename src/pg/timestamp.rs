//! Converts between `timestamptz` and Unix milliseconds.

use pgrx::pg_sys;

use crate::id::error::{Kind, Result, format_time};

/// PostgreSQL counts from 2000-01-01.
const POSTGRES_EPOCH: i64 = 946_684_800_000;

/// The first value past the last finite `timestamptz`, in the year 294277.
const END: i64 = 9_223_371_331_200_000_000;

/// A `timestamptz`: microseconds, with the infinities at the ends of the type.
#[derive(Clone, Copy)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// `infinity`.
    pub const INFINITY: Self = Self(i64::MAX);

    /// `-infinity`.
    pub const MINUS_INFINITY: Self = Self(i64::MIN);

    /// The timestamp of a time that is not before 1970.
    #[inline]
    pub fn from_unix_ms(ms: i64) -> Result<Self> {
        match (ms - POSTGRES_EPOCH).checked_mul(1000) {
            Some(us) if us < END => Ok(Self(us)),
            _ => {
                Err(Kind::Invalid
                    .error(format!("time {} does not fit timestamptz", format_time(ms))))
            }
        }
    }

    /// The start of a day in the session's time zone, or an infinity if it does not fit.
    pub fn from_date(day: pg_sys::DateADT) -> Self {
        // SAFETY: the flag is writable, and any date is valid.
        Self(unsafe { pg_sys::date2timestamptz_opt_overflow(day, &mut 0) })
    }

    /// A time in the session's time zone, or an infinity if it does not fit.
    pub fn from_local(local: pg_sys::Timestamp) -> Self {
        // SAFETY: the flag is writable, and any timestamp is valid.
        Self(unsafe { pg_sys::timestamp2timestamptz_opt_overflow(local, &mut 0) })
    }

    /// The exclusive end of the whole milliseconds that are before this time, or also at it if
    /// `or_at`. Milliseconds that are too late for `timestamptz` are left out.
    pub fn end_of_ms_before(self, or_at: bool) -> i64 {
        self.next_millisecond(!or_at).min(Self(END).to_unix_ms())
    }

    /// The millisecond that holds this time. The infinities stay at the ends of the type.
    pub fn to_unix_ms(self) -> i64 {
        match self.0 {
            i64::MIN | i64::MAX => self.0,
            us => us.div_euclid(1000) + POSTGRES_EPOCH,
        }
    }

    /// The first whole millisecond after this time, or at it if `or_at`.
    pub fn next_millisecond(self, or_at: bool) -> i64 {
        self.to_unix_ms().saturating_add((!or_at || self.0 % 1000 != 0).into())
    }
}

//! How time, worker ID and sequence share the bits of an ID.
//!
//! The time field counts *ticks* since the epoch. A tick is a millisecond in most layouts.
//! [`super::spelling`] reads and writes layouts as text.

use std::ops::{Range, RangeInclusive};

use crate::id::error::{Kind, Result, format_time};

/// The tick lengths that a layout may have. The position is part of the packed form.
pub const UNITS: [(&str, i64); 4] = [("1ms", 1), ("10ms", 10), ("100ms", 100), ("1s", 1000)];

/// Epochs are below this, in the year 2527, so that a layout packs into one `bigint`.
pub const EPOCH_LIMIT: i64 = 1 << 44;

/// The named layouts.
pub const PRESETS: [(&str, Layout); 7] = [
    ("twitter", Layout::preset(1_288_834_974_657, 41, 10, 12)),
    ("discord", Layout::preset(1_420_070_400_000, 41, 10, 12)),
    ("pgedge", Layout::preset(1_672_531_200_000, 41, 10, 12)),
    ("instagram", Layout::preset(1_314_220_021_721, 40, 13, 10)),
    (
        "sonyflake",
        Layout { unit: 10, sequence_first: true, ..Layout::preset(1_409_529_600_000, 39, 16, 8) },
    ),
    ("mastodon", Layout::preset(0, 47, 0, 16)),
    ("js53", Layout::preset(1_288_834_974_657, 41, 4, 8)),
];

/// A bit layout and its epoch. Time is always the highest field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Layout {
    pub(in crate::id) epoch: i64,
    /// The length of a tick, in milliseconds.
    pub(in crate::id) unit: i64,
    pub(in crate::id) time_bits: u8,
    pub(in crate::id) worker_bits: u8,
    pub(in crate::id) sequence_bits: u8,
    /// The sequence is above the worker ID.
    pub(in crate::id) sequence_first: bool,
}

/// The fields of an ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts {
    /// The start of the ID's tick.
    pub time: i64,
    /// The server that generated the ID.
    pub worker: i32,
    /// The ID's place in its tick.
    pub sequence: i32,
}

/// A number whose lowest `bits` bits are set.
const fn ones(bits: u8) -> i64 {
    ((1u64 << bits) - 1) as i64
}

impl Default for Layout {
    fn default() -> Self {
        PRESETS[0].1
    }
}

impl Layout {
    const fn preset(epoch: i64, time_bits: u8, worker_bits: u8, sequence_bits: u8) -> Self {
        Self { epoch, unit: 1, time_bits, worker_bits, sequence_bits, sequence_first: false }
    }

    pub(super) fn width(&self) -> u32 {
        [self.time_bits, self.worker_bits, self.sequence_bits].into_iter().map(u32::from).sum()
    }

    /// Checks the limits, and gives layouts that make the same IDs the same value.
    pub(in crate::id) fn checked(mut self) -> std::result::Result<Self, String> {
        let total = self.width();
        if self.time_bits == 0 {
            return Err("time needs at least 1 bit".into());
        }
        if self.worker_bits > 31 || self.sequence_bits > 31 {
            return Err("worker and sequence can have at most 31 bits each".into());
        }
        if total > 63 {
            return Err(format!("the widths total {total} bits, and an ID has 63 and a sign bit"));
        }
        if !(0..EPOCH_LIMIT).contains(&self.epoch) {
            return Err(format!(
                "the epoch {} is not between 1970 and 2527",
                format_time(self.epoch)
            ));
        }
        self.sequence_first &= self.worker_bits > 0 && self.sequence_bits > 0;
        Ok(self)
    }

    /// The stored form, never 0. See docs/internals/formats.md.
    pub fn pack(&self) -> i64 {
        let unit = UNITS.iter().take_while(|(_, ms)| *ms < self.unit).count() as i64;
        self.epoch << 19
            | unit << 17
            | i64::from(self.sequence_first) << 16
            | i64::from(self.time_bits) << 10
            | i64::from(self.worker_bits) << 5
            | i64::from(self.sequence_bits)
    }

    /// Reads the stored form.
    pub fn unpack(packed: i64) -> Option<Self> {
        let field = |shift: u8, bits: u8| (packed >> shift & ones(bits)) as u8;
        let layout = Self {
            epoch: packed >> 19,
            unit: UNITS[usize::from(field(17, 2))].1,
            sequence_first: field(16, 1) == 1,
            time_bits: field(10, 6),
            worker_bits: field(5, 5),
            sequence_bits: field(0, 5),
        };
        layout.checked().ok()
    }

    /// The highest worker ID.
    pub fn max_worker(&self) -> i32 {
        ones(self.worker_bits) as i32
    }

    /// The highest sequence.
    pub fn max_sequence(&self) -> i32 {
        ones(self.sequence_bits) as i32
    }

    /// The highest ID.
    pub fn max_id(&self) -> i64 {
        ones(self.time_bits + self.time_shift())
    }

    /// Lower numbers are *small keys*, such as a `serial` column gives, and are never generated.
    ///
    /// This is 2^40, or the end of the layout's first hour if that is lower.
    #[inline]
    pub fn first_large_key(&self) -> i64 {
        let first_hour = i128::from(3_600_000 / self.unit) << self.time_shift();
        first_hour.min(1 << 40) as i64
    }

    /// From the epoch to the end of the last tick.
    pub fn span(&self) -> Range<i64> {
        self.epoch..self.time_of(self.max_id()).saturating_add(self.unit)
    }

    fn time_shift(&self) -> u8 {
        self.worker_bits + self.sequence_bits
    }

    fn worker_shift(&self) -> u8 {
        if self.sequence_first { 0 } else { self.sequence_bits }
    }

    pub(super) fn sequence_shift(&self) -> u8 {
        if self.sequence_first { self.worker_bits } else { 0 }
    }

    fn time_of(&self, id: i64) -> i64 {
        (id >> self.time_shift()).saturating_mul(self.unit).saturating_add(self.epoch)
    }

    /// The lowest ID of the tick that holds `time`, if the layout has that tick.
    fn tick_at(&self, time: i64) -> Option<i64> {
        self.span().contains(&time).then(|| ((time - self.epoch) / self.unit) << self.time_shift())
    }

    /// Splits an ID that is known to fit.
    #[inline]
    pub(in crate::id) fn split(&self, id: i64) -> Parts {
        Parts {
            time: self.time_of(id),
            worker: (id >> self.worker_shift()) as i32 & self.max_worker(),
            sequence: (id >> self.sequence_shift()) as i32 & self.max_sequence(),
        }
    }

    /// Builds an ID from a worker ID and sequence that fit. `None` if the time is outside the span.
    pub(in crate::id) fn join(&self, parts: Parts) -> Option<i64> {
        let worker = i64::from(parts.worker) << self.worker_shift();
        let sequence = i64::from(parts.sequence) << self.sequence_shift();
        Some(self.tick_at(parts.time)? | worker | sequence)
    }

    /// The same ID with a sequence that is higher by `count`. That sequence must fit.
    #[inline]
    pub(in crate::id) fn add_sequence(&self, id: i64, count: i32) -> i64 {
        id + (i64::from(count) << self.sequence_shift())
    }

    /// Splits an ID into its fields.
    #[inline]
    pub fn parse(&self, id: i64) -> Result<Parts> {
        if !(0..=self.max_id()).contains(&id) {
            return Err(self.out_of_range("ID", id, self.max_id()));
        }
        Ok(self.split(id))
    }

    /// The inverse of [`Layout::parse`]. The time is rounded down to its tick.
    pub fn make(&self, parts: Parts) -> Result<i64> {
        for (name, value, max) in [
            ("worker ID", parts.worker, self.max_worker()),
            ("sequence", parts.sequence, self.max_sequence()),
        ] {
            if !(0..=max).contains(&value) {
                return Err(self.out_of_range(name, value.into(), max.into()));
            }
        }
        self.join(parts).ok_or_else(|| {
            Kind::Invalid
                .error(format!("time {} is outside layout \"{self}\"", format_time(parts.time)))
                .detail(self.describe_span())
        })
    }

    #[cold]
    fn out_of_range(&self, name: &str, value: i64, max: i64) -> crate::id::error::Error {
        Kind::Invalid
            .error(format!("{name} {value} is out of range for layout \"{self}\""))
            .detail(format!("It must be between 0 and {max}."))
    }

    pub(in crate::id) fn describe_span(&self) -> String {
        let span = self.span();
        format!("The layout runs from {} to {}.", format_time(span.start), format_time(span.end))
    }

    /// The IDs of the tick that holds `time`: only 0 before the span, only the highest after it.
    pub fn ids_at(&self, time: i64) -> RangeInclusive<i64> {
        match self.tick_at(time) {
            Some(first) => first..=first | ones(self.time_shift()),
            None if time < self.epoch => 0..=0,
            None => self.max_id()..=self.max_id(),
        }
    }

    /// The highest ID whose time is before `time`, or -1 if there is none.
    pub fn last_before(&self, time: i64) -> i64 {
        if time <= self.epoch { -1 } else { *self.ids_at(time - 1).end() }
    }

    /// Exactly the IDs whose time is in `times`. If there are none, the range is `1..=0`.
    pub fn ids_during(&self, times: Range<i64>) -> RangeInclusive<i64> {
        let (below, last) = (self.last_before(times.start), self.last_before(times.end));
        if below < last { below + 1..=last } else { RangeInclusive::new(1, 0) }
    }
}

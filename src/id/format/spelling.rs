//! Reads and writes a [`Layout`] as text, for the setting and for the `layout` arguments.
//!
//! The forms are `twitter`, `twitter epoch=2020-01-01`, or every field spelled out.

use std::fmt;
use std::str::FromStr;

use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

use super::layout::{Layout, PRESETS, UNITS};
use crate::id::error::{Error, Kind, format_time, quoted};

/// The longest layout text, in bytes.
pub const MAX_BYTES: usize = 256;

/// Unix seconds stay below this until the year 5138, and Unix milliseconds passed it in 1973.
const SECONDS_LIMIT: i64 = 100_000_000_000;

const FIELDS: [&str; 3] = ["time", "worker", "sequence"];

/// Why a text is not a layout. It becomes the end of the error message.
type Reason = String;

/// The error for a layout text of more than [`MAX_BYTES`].
pub fn too_long(bytes: usize) -> Error {
    Kind::Invalid.error(format!("layout text of {bytes} bytes is over the limit of {MAX_BYTES}"))
}

impl FromStr for Layout {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_BYTES {
            return Err(too_long(text.len()));
        }
        parse_layout(&text.to_ascii_lowercase()).map_err(|reason| {
            let presets = PRESETS.map(|(name, _)| name).join(", ");
            Kind::Invalid.error(format!("invalid layout {}: {reason}", quoted(text))).hint(format!(
                "Use a preset ({presets}), a preset with overrides such as \
                 \"twitter epoch=2020-01-01\", or a full spelling such as \
                 \"epoch=2020-01-01 time=41 worker=10 sequence=12 unit=1ms\"."
            ))
        })
    }
}

fn parse_layout(text: &str) -> Result<Layout, Reason> {
    let spaced = text.replace(',', " ").replace('=', " = ");
    let words: Vec<&str> = spaced.split_whitespace().collect();
    // A value runs up to the next key, so that `epoch=2020-01-01 12:00` and `unit=10 ms` read.
    let keys: Vec<usize> = (1..words.len()).filter(|&i| words[i] == "=").map(|i| i - 1).collect();
    let preset = match &words[..keys.first().copied().unwrap_or(words.len())] {
        [] if keys.is_empty() => return Err("it is empty".into()),
        [] => None,
        [name] => match PRESETS.iter().find(|(preset, _)| preset == name) {
            Some((_, layout)) => Some(*layout),
            None => return Err(format!("unknown preset {}", quoted(name))),
        },
        [_, extra, ..] => return Err(format!("expected key=value at {}", quoted(extra))),
    };

    let mut layout = preset.unwrap_or_default();
    let (mut seen, mut datacenter) = (Vec::new(), None);
    for (n, &at) in keys.iter().enumerate() {
        let key = words[at];
        let end = keys.get(n + 1).copied().unwrap_or(words.len());
        let value = words.get(at + 2..end).filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| format!("{} has no value", quoted(key)))?;
        if seen.contains(&key) {
            return Err(format!("{key} is given twice"));
        }
        seen.push(key);
        match key {
            "epoch" => layout.epoch = parse_epoch(value)?,
            "unit" => layout.unit = parse_unit(&value.concat())?,
            "time" => layout.time_bits = parse_width(key, value)?,
            "worker" => layout.worker_bits = parse_width(key, value)?,
            "sequence" => layout.sequence_bits = parse_width(key, value)?,
            "datacenter" | "datacentre" => datacenter = Some(parse_width(key, value)?),
            _ => return Err(format!("unknown key {}", quoted(key))),
        }
    }

    if let Some(bits) = datacenter {
        let low = if seen.contains(&"worker") { layout.worker_bits } else { 5 };
        return Err(format!(
            "datacenter and worker are one field here; write worker={}, and set \
             snowflake_id.worker_id to datacenter * {} + worker",
            u32::from(bits) + u32::from(low),
            2f64.powi(low.into())
        ));
    }
    if preset.is_none() {
        if let Some(key) = ["epoch"].iter().chain(&FIELDS).find(|key| !seen.contains(key)) {
            return Err(format!("{key} is missing"));
        }
        seen.retain(|key| FIELDS.contains(key));
        if seen[0] != "time" {
            return Err("time must be the first field".into());
        }
        layout.sequence_first = seen[1] == "sequence";
    }
    // Many systems count the sign bit with the time. Such a layout ends where IDs would turn negative.
    if layout.width() == 64 {
        layout.time_bits = layout.time_bits.saturating_sub(1);
    }
    layout.checked()
}

fn parse_width(key: &str, value: &[&str]) -> Result<u8, Reason> {
    let value = value.join(" ");
    value.parse().map_err(|_| format!("{key} must be from 0 to 63 bits, not {}", quoted(&value)))
}

fn parse_unit(value: &str) -> Result<i64, Reason> {
    match UNITS.iter().find(|(name, _)| *name == value) {
        Some((_, ms)) => Ok(*ms),
        None => Err(format!("unit must be 1ms, 10ms, 100ms or 1s, not {}", quoted(value))),
    }
}

fn parse_epoch(words: &[&str]) -> Result<i64, Reason> {
    let value = words.join(" ");
    if let Ok(number) = value.parse::<i64>() {
        if (1..SECONDS_LIMIT).contains(&number) {
            return Err(format!(
                "epoch {number} is probably in seconds; write milliseconds, or a date as YYYY-MM-DD"
            ));
        }
        return Ok(number);
    }
    let unreadable =
        || format!("epoch {} is neither Unix milliseconds nor an ISO 8601 date", quoted(&value));
    let iso = value.trim_end_matches("utc").trim_end().replacen(' ', "t", 1).replace(' ', "");
    let pieces = Pieces::parse(&iso).map_err(|_| unreadable())?;
    if pieces.time_zone_annotation().is_some() {
        return Err(format!("epoch {} names a time zone; give an offset", quoted(&value)));
    }
    let civil = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    let at = offset.to_timestamp(civil).map_err(|_| unreadable())?;
    if at.subsec_nanosecond() % 1_000_000 != 0 {
        return Err(format!("epoch {} is finer than a millisecond", quoted(&value)));
    }
    Ok(at.as_millisecond())
}

/// The shortest spelling, which reads back as the same layout.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, _)) = PRESETS.iter().find(|(_, preset)| preset == self) {
            return f.write_str(name);
        }
        let epoch = format_time(self.epoch);
        let epoch = epoch.trim_end_matches("T00:00:00Z");
        let same_fields = |preset: &Layout| Layout { epoch: self.epoch, ..*preset } == *self;
        if let Some((name, _)) = PRESETS.iter().find(|(_, preset)| same_fields(preset)) {
            return write!(f, "{name} epoch={epoch}");
        }
        let mut fields =
            [format!("worker={}", self.worker_bits), format!("sequence={}", self.sequence_bits)];
        if self.sequence_first {
            fields.reverse();
        }
        let unit = UNITS.iter().find(|(_, ms)| *ms == self.unit).ok_or(fmt::Error)?.0;
        write!(f, "epoch={epoch} time={} {} unit={unit}", self.time_bits, fields.join(" "))
    }
}

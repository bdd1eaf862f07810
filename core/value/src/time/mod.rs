//! Reading and writing dates and instants.

mod pattern;
mod pattern_reader;
mod scanner;
mod spelled;
mod stamp;
mod strftime;
#[cfg(test)]
mod tests;

use chrono::{MappedLocalTime, Offset, SecondsFormat, TimeZone};
use chrono_tz::Tz;

use crate::error::ValueError;
use crate::value::{Instant, Number, Value};
pub use pattern::Pattern;
pub use spelled::split_odata_date;
pub use stamp::ParsedTime;
pub use strftime::Strftime;

/// How a source spells a point in time.
#[derive(Debug, Clone, Default)]
pub enum StampFormat {
    #[default]
    Iso,
    EpochSeconds,
    EpochMillis,
    Pattern(Pattern),
    /// Read by the first that fits, or else as ISO 8601, and written by the first.
    Strftime(Vec<Strftime>),
}

impl StampFormat {
    /// Takes `iso`, `epochSeconds`, `epochMillis` or a Joda pattern. The error says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        match text {
            "iso" => Ok(Self::Iso),
            "epochSeconds" => Ok(Self::EpochSeconds),
            "epochMillis" => Ok(Self::EpochMillis),
            _ => Pattern::parse(text).and_then(Pattern::for_reading).map(Self::Pattern).map_err(|problem| {
                match crate::spelling::closest(text, ["iso", "epochSeconds", "epochMillis"]) {
                    Some(name) => format!("`{text}` is not a format. Did you mean `{name}`?"),
                    None => problem,
                }
            }),
        }
    }

    /// A stamp without a zone is read in `zone`.
    pub fn read(&self, stamp: &Value, zone: Tz) -> Result<Instant, ValueError> {
        self.read_stamp(stamp, zone)?.instant(zone)
    }

    /// Reads `value` without adding precision: a day stays a day. `zone` only gives meaning to names such as `CEST`.
    pub fn read_stamp(&self, value: &Value, zone: Tz) -> Result<ParsedTime, ValueError> {
        let text = match value {
            Value::Date(date) => return Ok(ParsedTime::Day(*date)),
            Value::Instant(instant) => return Ok(ParsedTime::Fixed(instant.fixed_offset())),
            Value::Text(_) | Value::Number(_) => value.to_key_text(),
            _ => return Err(ValueError::of_kind("not a date", value, "Point the expression at the date itself.")),
        };
        let text = text.trim();
        match self {
            Self::Iso if matches!(value, Value::Number(_)) => Err(spelled::bare_number(text)),
            Self::Iso => spelled::read(text),
            Self::EpochSeconds => from_epoch(text, 1_000_000_000),
            Self::EpochMillis => from_epoch(text, 1_000_000),
            Self::Strftime(formats) => match formats.iter().find_map(|format| format.read(text)) {
                Some(time) => Ok(ParsedTime::Fixed(time)),
                None => Self::Iso.read_stamp(value, zone),
            },
            // A spreadsheet's date cells come in ISO 8601, among the dates that were typed as text.
            Self::Pattern(pattern) => pattern.read(text, zone).or_else(|value_error| {
                let is_iso = text.as_bytes().get(4) == Some(&b'-') && !pattern.begins_with_year();
                is_iso.then(|| spelled::read(text).ok()).flatten().ok_or(value_error)
            }),
        }
    }

    /// A lower bound for a source, rounded down (ISO to seconds) and written in `zone`: a number for the epoch
    /// formats, else text. With `zoneless`, ISO text gets no offset.
    pub fn write_bound(&self, bound: Instant, zone: Tz, zoneless: bool) -> Value {
        match self {
            Self::EpochSeconds => bound.timestamp().into(),
            Self::EpochMillis => bound.timestamp_millis().into(),
            Self::Iso if zoneless => {
                clear_of_overlap(bound, zone).with_timezone(&zone).format("%Y-%m-%dT%H:%M:%S").to_string().into()
            }
            Self::Iso => bound
                .with_timezone(&with_writable_offset(bound, zone))
                .to_rfc3339_opts(SecondsFormat::Secs, true)
                .into(),
            Self::Strftime(formats) => {
                formats.first().and_then(|format| format.write(bound.fixed_offset())).unwrap_or_default().into()
            }
            Self::Pattern(pattern) if pattern.has_offset() => pattern.write(bound, zone).into(),
            Self::Pattern(pattern) => pattern.write(clear_of_overlap(bound, zone), zone).into(),
        }
    }
}

/// Takes an IANA name. The error says what is wrong with it.
pub fn parse_zone(name: &str) -> Result<Tz, String> {
    name.parse().map_err(|_| {
        match crate::spelling::closest(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name())) {
            Some(known) => format!("`{name}` is not a time zone. Did you mean `{known}`?"),
            None => format!("`{name}` is not a time zone. Use an IANA name such as `Europe/Berlin` or `UTC`."),
        }
    })
}

/// When clocks go back, a source may take a local time for its second occurrence. A bound in the first one
/// therefore moves to before the repeated stretch.
fn clear_of_overlap(bound: Instant, zone: Tz) -> Instant {
    match zone.from_local_datetime(&bound.with_timezone(&zone).naive_local()) {
        MappedLocalTime::Ambiguous(first, second) if second > bound => bound - (second - first),
        _ => bound,
    }
}

/// Some zones once had offsets with seconds, which `+hh:mm` can't say.
fn with_writable_offset(instant: Instant, zone: Tz) -> Tz {
    if instant.with_timezone(&zone).offset().fix().local_minus_utc() % 60 == 0 { zone } else { Tz::UTC }
}

fn from_epoch(text: &str, nanos_per_unit: i64) -> Result<ParsedTime, ValueError> {
    use bigdecimal::ToPrimitive;

    let shown = || Value::from(text).excerpt();
    let count: Number = text.parse().map_err(|_| {
        ValueError::new(
            "not an epoch time",
            format!("{} is not a number. Set `format` to the way it is written.", shown()),
        )
    })?;
    let nanos = count.to_big() * nanos_per_unit;
    if !nanos.is_integer() {
        return Err(stamp::too_fine(text));
    }
    let instant = nanos.to_i128().and_then(|nanos| {
        let seconds = nanos.div_euclid(1_000_000_000).try_into().ok()?;
        Instant::from_timestamp(seconds, nanos.rem_euclid(1_000_000_000).try_into().ok()?)
    });
    instant.filter(stamp::is_in_range).map(|instant| ParsedTime::Fixed(instant.fixed_offset())).ok_or_else(|| {
        let remedy = "Check its unit: `epochSeconds` counts seconds, `epochMillis` and fromEpoch() milliseconds.";
        ValueError::new("a date out of range", format!("{} is outside the years 0 to 9999. {remedy}", shown()))
    })
}

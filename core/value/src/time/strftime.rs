//! Python's formats for times, with the few that Airbyte's manifests add.

use std::fmt::Write;

use chrono::format::{Parsed, StrftimeItems};
use chrono::{DateTime, FixedOffset};

use super::{ParsedTime, from_epoch};

#[derive(Debug, Clone)]
pub enum Strftime {
    /// A count since 1970, of units that have this many nanoseconds.
    Epoch(i64),
    /// `%s_as_float`.
    EpochWithFraction,
    /// In chrono's spelling.
    Fields { reading: String, writing: String },
}

const SECOND: i64 = 1_000_000_000;

impl Strftime {
    pub fn new(format: &str) -> Self {
        match format {
            "%s" => Self::Epoch(SECOND),
            "%ms" => Self::Epoch(1_000_000),
            "%epoch_microseconds" => Self::Epoch(1_000),
            "%s_as_float" => Self::EpochWithFraction,
            _ => {
                let spelled = |text: String| text.replace("%f", "%6f").replace("%_ms", "%3f");
                let reading = spelled(format.replace(".%f", "%.f").replace("%z", "%#z"));
                Self::Fields { reading, writing: spelled(format.replace("%Z", "UTC")) }
            }
        }
    }

    /// A field that the format lacks is at its lowest, and a time without an offset is in UTC.
    pub fn read(&self, text: &str) -> Option<DateTime<FixedOffset>> {
        let epoch = |unit| match from_epoch(text, unit) {
            Ok(ParsedTime::Fixed(time)) => Some(time),
            _ => None,
        };
        let format = match self {
            Self::Epoch(unit) => return epoch(*unit),
            Self::EpochWithFraction => return epoch(SECOND),
            Self::Fields { reading, .. } => reading,
        };
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, StrftimeItems::new(format)).ok()?;
        // Each of these fails, and changes nothing, if the text has given the field.
        _ = (parsed.set_month(1), parsed.set_day(1), parsed.set_minute(0), parsed.set_offset(0));
        if parsed.hour_mod_12().is_none() {
            parsed.set_hour(0).ok()?;
        }
        parsed.to_datetime().ok()
    }

    /// `None` if the format has an unknown field.
    pub fn write(&self, time: DateTime<FixedOffset>) -> Option<String> {
        let mut text = String::new();
        match self {
            Self::Epoch(unit) => write!(text, "{}", time.timestamp_micros().div_euclid(unit / 1_000)),
            Self::EpochWithFraction => write!(text, "{:?}", time.timestamp_micros() as f64 / 1e6),
            Self::Fields { writing, .. } => write!(text, "{}", time.format(writing)),
        }
        .ok()?;
        Some(text)
    }
}

//! ISO 8601 durations, and times as templates see them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, LazyLock};

use chrono::{DateTime, Datelike, FixedOffset, Months, NaiveDate, NaiveTime, TimeDelta, Timelike};
use chrono_tz::Tz;
use inlet_value::time::{ParsedTime, StampFormat, Strftime};
use minijinja::value::{DynObject, Object, ObjectRepr};
use minijinja::{Error, ErrorKind, State, Value};
use regex::Regex;

#[derive(Debug, Clone, Copy, Default)]
pub struct IsoDuration {
    months: i32,
    pub exact: TimeDelta,
}

impl IsoDuration {
    pub fn parse(text: &str) -> Option<Self> {
        static PARTS: LazyLock<Regex> = LazyLock::new(|| {
            let part = |unit| format!("(?:([0-9]{{1,9}}(?:[.][0-9]+)?){unit})?");
            let (date, time) = (["Y", "M", "W", "D"].map(part).concat(), ["H", "M", "S"].map(part).concat());
            Regex::new(&format!("^(-?)P{date}(?:T{time})?$")).expect("a valid pattern")
        });
        let found = PARTS.captures(text.trim())?;
        let part = |group| found.get(group).and_then(|digits| digits.as_str().parse::<f64>().ok()).unwrap_or_default();
        let units = [604_800.0, 86_400.0, 3_600.0, 60.0, 1.0].into_iter().zip(4..);
        let seconds: f64 = units.map(|(seconds, group)| seconds * part(group)).sum();
        let exact = TimeDelta::microseconds((seconds * 1e6).round() as i64);
        Some(Self { months: (part(2) * 12.0 + part(3)) as i32, exact }.times(if found[1].is_empty() { 1 } else { -1 }))
    }

    /// `sign` is 1 or -1.
    pub fn times(self, sign: i32) -> Self {
        Self { months: self.months * sign, exact: self.exact * sign }
    }

    pub fn after(self, time: DateTime<FixedOffset>) -> Option<DateTime<FixedOffset>> {
        let months = Months::new(self.months.unsigned_abs());
        let time = if self.months < 0 { time.checked_sub_months(months) } else { time.checked_add_months(months) };
        time?.checked_add_signed(self.exact)
    }
}

/// A time without an offset is in UTC.
pub fn read_iso(text: &str) -> Option<DateTime<FixedOffset>> {
    match StampFormat::Iso.read_stamp(&text.into(), Tz::UTC).ok()? {
        ParsedTime::Fixed(time) => Some(time),
        other => Some(other.instant(Tz::UTC).ok()?.fixed_offset()),
    }
}

pub fn seconds(time: DateTime<FixedOffset>) -> Value {
    Value::from(time.timestamp_micros() as f64 / 1e6)
}

/// Python's `datetime` and `date`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Time {
    Moment(DateTime<FixedOffset>),
    Day(NaiveDate),
}

impl Time {
    fn start(self) -> DateTime<FixedOffset> {
        match self {
            Self::Moment(time) => time,
            Self::Day(day) => day.and_time(NaiveTime::MIN).and_utc().fixed_offset(),
        }
    }

    pub fn shifted(self, duration: IsoDuration) -> Option<Self> {
        let time = duration.after(self.start())?;
        Some(if let Self::Day(_) = self { Self::Day(time.date_naive()) } else { Self::Moment(time) })
    }

    fn iso(self, separator: &str, precision: &str) -> String {
        let Self::Moment(time) = self else { return self.start().date_naive().to_string() };
        let fraction = match precision {
            "milliseconds" => "%.3f",
            "microseconds" => "%.6f",
            "auto" if time.timestamp_subsec_micros() > 0 => "%.6f",
            _ => "",
        };
        format!("{}{separator}{}", time.date_naive(), time.format(&format!("%H:%M:%S{fraction}%:z")))
    }
}

impl Object for Time {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let time = self.start();
        let parts = [time.year().unsigned_abs(), time.month(), time.day(), time.hour(), time.minute(), time.second()];
        let names = ["year", "month", "day", "hour", "minute", "second"];
        names.into_iter().zip(parts).find(|(name, _)| Some(*name) == key.as_str()).map(|(_, part)| part.into())
    }

    fn call_method(self: &Arc<Self>, _: &mut State<'_, '_>, method: &str, given: &[Value]) -> Result<Value, Error> {
        let text = |position: usize| given.get(position).and_then(Value::as_str);
        let result = match method {
            "strftime" => text(0).and_then(|format| Strftime::new(format).write(self.start())).map(Value::from),
            "isoformat" => Some(self.iso(text(0).unwrap_or("T"), text(1).unwrap_or("auto")).into()),
            "timestamp" => Some(seconds(self.start())),
            "date" => Some(Value::from_object(Self::Day(self.start().date_naive()))),
            _ => None,
        };
        result.ok_or_else(|| ErrorKind::UnknownMethod.into())
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.start().cmp(&other.downcast_ref::<Self>()?.start()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iso(" ", "auto"))
    }
}

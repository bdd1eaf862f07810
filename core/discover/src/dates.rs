//! Detects a column's date format.

use chrono::Datelike;
use chrono_tz::UTC;
use inlet_value::time::{ParsedTime, StampFormat};
use inlet_value::{FieldType, Value};

use super::typing::Typing;
use super::words;

const TIME_WORDS: &str = "at on date day time timestamp datetime ts created updated modified changed since until dob";

const CLOCKS: [&str; 7] = ["", " H:mm", " H:mm:ss", " h:mm a", " h:mm:ss a", ", H:mm:ss", ", h:mm:ss a"];

/// Returns `None` unless all `values` are dates. `values` is not empty. Numbers and two-digit years count as dates only
/// if `is_expected`.
pub fn recognize(values: &[&Value], is_expected: bool) -> Option<Typing> {
    if values.iter().any(|value| value.to_text().trim().parse::<f64>().is_ok()) {
        return is_expected.then(|| counted(values))?;
    }
    if values.iter().any(|value| begins_with_day_or_month(&value.to_text())) {
        return year_last(values, is_expected);
    }
    let stamps = read_all("iso", values)?;
    let lacks_zone = stamps.iter().any(|stamp| matches!(stamp, ParsedTime::Local(_)));
    Some(Typing {
        note: lacks_zone.then(|| "no zone is given: UTC, unless you set `timezone`".into()),
        ..typed(&stamps)
    })
}

pub fn is_named_like_one(name: &[String]) -> bool {
    words::ends_in(name, TIME_WORDS) || words::has_any(name, "date timestamp")
}

fn counted(values: &[&Value]) -> Option<Typing> {
    let formats = [("yyyyMMdd", 1900), ("epochSeconds", 1990), ("epochMillis", 1990)];
    formats.into_iter().find_map(|(format, earliest)| {
        let stamps = read_all(format, values)?;
        let is_likely = stamps.iter().all(|stamp| (earliest..2100).contains(&stamp.local(UTC).year()));
        let note = Some("a time, by its name and size".to_owned());
        is_likely.then(|| Typing { format: Some(format.to_owned()), note, ..typed(&stamps) })
    })
}

/// Dates that end in the year always get a pattern: `31/01/2024` is unambiguous, but a later `01/02/2024` isn't.
fn year_last(values: &[&Value], is_expected: bool) -> Option<Typing> {
    let first = values.iter().map(|value| value.to_text()).find(|text| begins_with_day_or_month(text))?;
    let mark = first.chars().find(|letter| "/.-".contains(*letter))?;
    let years = if is_expected { &["yyyy", "yy"][..] } else { &["yyyy"] };
    let fitting = |order: String| {
        let mut patterns = years.iter().flat_map(|year| CLOCKS.map(|clock| format!("{order}{mark}{year}{clock}")));
        patterns
            .find_map(|pattern| Some(Typing { format: Some(pattern.clone()), ..typed(&read_all(&pattern, values)?) }))
    };
    match (fitting(format!("d{mark}M")), fitting(format!("M{mark}d"))) {
        (Some(Typing { format: Some(one), .. }), Some(Typing { format: Some(other), .. })) => {
            let note = format!("day or month first? A date field needs the `format` `{one}` or `{other}`");
            Some(Typing::of(FieldType::Text).because(note))
        }
        (one, other) => one.or(other),
    }
}

pub fn begins_with_day_or_month(text: &str) -> bool {
    text.trim().split_once(['/', '.', '-']).is_some_and(|(first, rest)| {
        first.len() <= 2 && first.parse::<u8>().is_ok() && rest.starts_with(|next: char| next.is_ascii_digit())
    })
}

fn read_all(format: &str, values: &[&Value]) -> Option<Vec<ParsedTime>> {
    let format = StampFormat::parse(format).ok()?;
    values.iter().map(|value| format.read_stamp(value, UTC).ok().filter(|stamp| stamp.instant(UTC).is_ok())).collect()
}

/// A column whose times are all midnight is still typed as instants, since a later row may have a time of day.
fn typed(stamps: &[ParsedTime]) -> Typing {
    let has_only_days = stamps.iter().all(|stamp| matches!(stamp, ParsedTime::Day(_)));
    Typing::of(if has_only_days { FieldType::Date } else { FieldType::DateTime })
}

//! Dates without a `format`: ISO 8601 as it is really sent, and other spellings that have only one reading.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, NaiveTime, Timelike};

use super::scanner::{MONTHS, Scanner, WEEKDAYS};
use super::stamp::{ParsedTime, too_fine};
use crate::error::ValueError;
use crate::value::Value;

const SEPARATORS: [char; 5] = [' ', '-', '/', '.', ','];

pub(super) fn read(text: &str) -> Result<ParsedTime, ValueError> {
    // Nearly every stamp is RFC 3339. chrono would cut a long fraction and let a leap second through.
    if let Ok(fixed) = DateTime::parse_from_rfc3339(text)
        && fixed.nanosecond() < 1_000_000_000
        && text.bytes().skip(20).take_while(u8::is_ascii_digit).count() <= 9
    {
        return Ok(ParsedTime::Fixed(fixed));
    }
    if let Some((millis, offset)) = split_odata_date(text) {
        return read_odata(text, millis, offset);
    }
    let mut scanner = Scanner::new(text);
    let days = day(&mut scanner);
    let stamp = days.and_then(|(day, _)| with_time(day, &mut scanner)).filter(|_| scanner.rest.is_empty());
    match (stamp, days) {
        (Some(_), Some((one, Some(other)))) if one != other => Err(ambiguous(text)),
        (Some(_), _) if scanner.lost_digits => Err(too_fine(text)),
        (Some(stamp), _) => Ok(stamp),
        (None, _) if text.parse::<crate::value::Number>().is_ok() => Err(bare_number(text)),
        (None, _) => Err(unreadable(text)),
    }
}

/// The day, and a second one if day and month could be the other way round.
fn day(scanner: &mut Scanner<'_>) -> Option<(NaiveDate, Option<NaiveDate>)> {
    let weekday = scanner.name(&WEEKDAYS);
    if weekday.is_some() {
        scanner.skip(&SEPARATORS);
    }
    let date = |year: u32, month, day| {
        NaiveDate::from_ymd_opt(year.try_into().ok()?, month, day)
            .filter(|date| weekday.is_none_or(|weekday| weekday == date.weekday().number_from_monday()))
    };
    let only = match scanner.digits_ahead() {
        8 => date(scanner.number(4, 4)?, scanner.number(2, 2)?, scanner.number(2, 2)?),
        4 => {
            let year = scanner.number(4, 4)?;
            let month = after_separator(scanner, |scanner| scanner.name(&MONTHS).or_else(|| scanner.number(1, 2)))?;
            date(year, month, after_separator(scanner, day_of_month)?)
        }
        0 => {
            let month = scanner.name(&MONTHS)?;
            let day = after_separator(scanner, day_of_month)?;
            date(after_separator(scanner, year)?, month, day)
        }
        1 | 2 => {
            let first = day_of_month(scanner)?;
            scanner.skip(&SEPARATORS);
            if let Some(month) = scanner.name(&MONTHS) {
                return Some((date(after_separator(scanner, year)?, month, first)?, None));
            }
            let second = scanner.number(1, 2)?;
            let year = after_separator(scanner, year)?;
            let (day_first, month_first) = (date(year, second, first), date(year, first, second));
            return Some((day_first.or(month_first)?, month_first));
        }
        _ => None,
    };
    Some((only?, None))
}

fn after_separator(scanner: &mut Scanner<'_>, part: impl Fn(&mut Scanner<'_>) -> Option<u32>) -> Option<u32> {
    let (digits_before, length_before) = (scanner.digits_ahead(), scanner.rest.len());
    scanner.skip(&SEPARATORS);
    if digits_before > 0 && scanner.rest.len() == length_before {
        return None;
    }
    part(scanner)
}

fn year(scanner: &mut Scanner<'_>) -> Option<u32> {
    scanner.number(4, 4)
}

fn day_of_month(scanner: &mut Scanner<'_>) -> Option<u32> {
    let day = scanner.number(1, 2)?;
    let _ = ["st", "nd", "rd", "th"].iter().any(|ending| scanner.eat(ending));
    Some(day)
}

fn with_time(day: NaiveDate, scanner: &mut Scanner<'_>) -> Option<ParsedTime> {
    if scanner.rest.is_empty() {
        return Some(ParsedTime::Day(day));
    }
    let local = if scanner.eat("T") || scanner.eat(" ") || scanner.eat(",") {
        scanner.skip(&[' ']);
        clock(day, scanner)?
    } else {
        day.into()
    };
    scanner.skip(&[' ']);
    if scanner.rest.is_empty() {
        return Some(ParsedTime::Local(local));
    }
    let offset = scanner.offset()?;
    // Java adds the zone's name in brackets, and Go after a blank. The offset is enough, so the name is ignored.
    if (scanner.eat("[") && scanner.rest.ends_with(']'))
        || (scanner.eat(" ") && scanner.rest.bytes().all(|byte| byte.is_ascii_uppercase()))
    {
        scanner.rest = "";
    }
    local.and_local_timezone(offset).single().map(ParsedTime::Fixed)
}

fn clock(day: NaiveDate, scanner: &mut Scanner<'_>) -> Option<NaiveDateTime> {
    let is_compact = matches!(scanner.digits_ahead(), 4 | 6);
    let mut hour = scanner.number(1, 2)?;
    let minute = if is_compact || scanner.eat(":") { scanner.number(2, 2)? } else { return None };
    let has_seconds = if is_compact { scanner.digits_ahead() > 0 } else { scanner.eat(":") };
    let second = if has_seconds { scanner.number(2, 2)? } else { 0 };
    let nanos = if has_seconds && (scanner.eat(".") || scanner.eat(",")) { scanner.fraction(usize::MAX)? } else { 0 };
    scanner.skip(&[' ', '\u{202f}']);
    if let Some(start) =
        [("AM", 0), ("PM", 12)].into_iter().find_map(|(name, start)| scanner.eat(name).then_some(start))
    {
        hour = (1..=12).contains(&hour).then_some(hour % 12 + start)?;
    }
    if (hour, minute, second, nanos) == (24, 0, 0, 0) {
        return day.succ_opt().map(Into::into);
    }
    Some(day.and_time(NaiveTime::from_hms_nano_opt(hour, minute, second, nanos)?))
}

/// The two parts of `/Date(milliseconds+offset)/`, unchecked. The offset has its sign, or is empty.
#[inline]
pub fn split_odata_date(text: &str) -> Option<(&str, &str)> {
    let inner = text.strip_prefix("/Date(")?.strip_suffix(")/")?;
    Some(inner.split_at(inner.rfind(['+', '-']).filter(|at| *at > 0).unwrap_or(inner.len())))
}

fn read_odata(text: &str, millis: &str, offset: &str) -> Result<ParsedTime, ValueError> {
    if millis.parse::<i64>().is_err() || !offset.bytes().skip(1).all(|byte| byte.is_ascii_digit()) {
        return Err(unreadable(text));
    }
    if offset.bytes().skip(1).any(|digit| digit != b'0') {
        let shown = Value::from(text).excerpt();
        let detail = format!(
            "{shown} has an offset, and services differ on what it means. Set `dateOffset` to `apply` or `ignore`."
        );
        return Err(ValueError::new("a /Date()/ with an offset", detail));
    }
    super::from_epoch(millis, 1_000_000)
}

fn ambiguous(text: &str) -> ValueError {
    let separator = text.chars().find(|character| SEPARATORS.contains(character)).unwrap_or('/');
    let detail = format!(
        "{} could have the day or the month first. Set `format` to a pattern such as `dd{separator}MM{separator}yyyy` \
         or `MM{separator}dd{separator}yyyy`, or use parseDate().",
        Value::from(text).excerpt()
    );
    ValueError::new("an ambiguous date", detail)
}

pub(super) fn bare_number(text: &str) -> ValueError {
    let remedy = "Set `format` to `epochSeconds`, `epochMillis` or a pattern such as `yyyyMMdd`, or use fromEpoch().";
    ValueError::new(
        "a number where a date belongs",
        format!("{} doesn't say what it counts. {remedy}", Value::from(text).excerpt()),
    )
}

fn unreadable(text: &str) -> ValueError {
    let remedy = if text.starts_with("0000-00-00") {
        "If it stands for \"no date\", turn it into null with `map` or in the expression."
    } else {
        "If it is one, set `format` to its pattern, such as `dd.MM.yy HH:mm`, or use parseDate()."
    };
    ValueError::new(
        "not a date",
        format!("{} can't be read as a date that exists. {remedy}", Value::from(text).excerpt()),
    )
}

//! Joda patterns: their syntax, and writing with them.

use chrono::{DateTime, Datelike, Offset, Timelike};
use chrono_tz::Tz;

use super::scanner::{MONTHS, WEEKDAYS};
use crate::value::Instant;

const LETTERS: &str = "GCYxweEyDMdaKhHkmsSzZ";
const MAX_LENGTH: usize = 200;

/// A Joda pattern.
#[derive(Debug, Clone)]
pub struct Pattern {
    pub(super) text: String,
    pub(super) parts: Vec<PatternPart>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum PatternPart {
    Literal(String),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

impl PatternPart {
    pub(super) fn starts_with_digit(&self) -> bool {
        match self {
            Self::Literal(text) => text.starts_with(|first: char| first.is_ascii_digit()),
            Self::Field('M', count) => *count < 3,
            Self::Field(letter, _) => !"GEazZ".contains(*letter),
        }
    }
}

impl Pattern {
    pub(super) fn begins_with_year(&self) -> bool {
        matches!(self.parts.first(), Some(PatternPart::Field('y' | 'Y' | 'x', _)))
    }

    /// The error says what is wrong with the pattern.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("The pattern is longer than the limit of {MAX_LENGTH} bytes."));
        }
        if text.contains("%Y") || text.contains("%d") || text.contains("%m") {
            return Err(format!("`{text}` is a strftime format. Write a Joda pattern, such as `yyyy-MM-dd HH:mm:ss`."));
        }
        let pattern = Self { text: text.to_owned(), parts: split(text)? };
        let has = |letters| pattern.has(letters);
        if !has(LETTERS) {
            return Err(format!("The pattern `{text}` has no part of a date. Write one such as `yyyy-MM-dd`."));
        }
        if has("D") && has("M") && !has("d") {
            return Err(format!("In `{text}`, `D` is the day of the year. Write `dd` for the day of the month."));
        }
        if has("m") && has("yYd") && !has("HhKk") {
            return Err(format!("In `{text}`, `m` is the minute. Write `MM` for the month."));
        }
        for window in pattern.parts.windows(3) {
            match window {
                [PatternPart::Field('H' | 'h', _), PatternPart::Literal(colon), PatternPart::Field('M', _)]
                    if colon == ":" =>
                {
                    return Err(format!("In `{text}`, `M` is the month. Write `mm` for the minute."));
                }
                [PatternPart::Field('m', _), PatternPart::Literal(colon), PatternPart::Field('S', _)]
                    if colon == ":" =>
                {
                    return Err(format!("In `{text}`, `S` is a fraction of a second. Write `ss` for the second."));
                }
                _ => {}
            }
        }
        Ok(pattern)
    }

    /// Refuses a pattern that says too little to tell one date from another.
    pub(super) fn for_reading(self) -> Result<Self, String> {
        let text = &self.text;
        if !self.has("yYx") {
            return Err(format!("`{text}` has no year, so no date can be read with it. Add `yyyy`."));
        }
        if self.has("d") && !self.has("MD") {
            return Err(format!("`{text}` has a day but no month. Write `MM` for the month; `mm` is the minute."));
        }
        if self.has("w") != self.has("x") && !self.has("dD") {
            return Err(format!("In `{text}`, a week and its year go together: `xxxx-'W'ww`."));
        }
        if self.has("hK") && !self.has("a") {
            return Err(format!("`{text}` has a 12-hour clock without AM or PM. Write `HH` for 0 to 23, or add `a`."));
        }
        Ok(self)
    }

    pub(super) fn has(&self, letters: &str) -> bool {
        self.parts.iter().any(|part| matches!(part, PatternPart::Field(letter, _) if letters.contains(*letter)))
    }

    pub(super) fn has_offset(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, PatternPart::Field('Z', 1 | 2)))
    }

    /// `instant` as a clock in `zone` shows it. What the pattern has no place for is dropped, never rounded up.
    pub fn write(&self, instant: Instant, zone: Tz) -> String {
        let zone = if self.has_offset() { super::with_writable_offset(instant, zone) } else { zone };
        let time = instant.with_timezone(&zone);
        let mut written = String::new();
        for part in &self.parts {
            match part {
                PatternPart::Literal(text) => written.push_str(text),
                PatternPart::Field(letter, count) => written.push_str(&write_field(*letter, *count, &time)),
            }
        }
        written
    }
}

fn split(text: &str) -> Result<Vec<PatternPart>, String> {
    let mut parts = Vec::new();
    let mut characters = text.chars().peekable();
    let mut is_quoted = false;
    while let Some(character) = characters.next() {
        if character == '\'' && characters.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !character.is_ascii_alphabetic() {
            match parts.last_mut() {
                Some(PatternPart::Literal(literal)) => literal.push(character),
                _ => parts.push(PatternPart::Literal(character.into())),
            }
        } else if LETTERS.contains(character) {
            let repeats = std::iter::from_fn(|| characters.next_if_eq(&character)).count();
            parts.push(PatternPart::Field(character, repeats + 1));
        } else {
            let remedy = match character {
                'X' | 'O' => "Write `Z` for an offset like +0100, or `ZZ` for +01:00.".to_owned(),
                'f' | 'F' | 'n' => "Write `SSS` for a fraction of a second.".to_owned(),
                'A' | 't' => "Write `a` for AM or PM.".to_owned(),
                'u' => "Write `yyyy` for the year.".to_owned(),
                _ => format!("Put plain text in single quotes: '{character}'."),
            };
            return Err(format!("`{character}` in `{text}` is not a letter of Joda patterns. {remedy}"));
        }
    }
    if is_quoted {
        return Err(format!("A quote in `{text}` is never closed. Write '' for the quote itself."));
    }
    Ok(parts)
}

fn write_field(letter: char, count: usize, time: &DateTime<Tz>) -> String {
    let name = |name: &str| if count >= 4 { name } else { &name[..3] }.to_owned();
    let year = |year: i32| if count == 2 { year.rem_euclid(100) } else { year }.unsigned_abs();
    let number = match letter {
        'G' => return if time.year() > 0 { "AD" } else { "BC" }.to_owned(),
        'E' => return name(WEEKDAYS[time.weekday().num_days_from_monday() as usize]),
        'M' if count >= 3 => return name(MONTHS[time.month0() as usize]),
        'a' => return if time.hour() < 12 { "AM" } else { "PM" }.to_owned(),
        'S' => return format!("{:0<count$.count$}", format!("{:09}", time.nanosecond())),
        'z' => return time.offset().to_string(),
        'Z' if count >= 3 => return time.timezone().name().to_owned(),
        'Z' if count == 2 => return time.offset().fix().to_string(),
        'Z' => return time.format("%z").to_string(),
        'C' => time.year().unsigned_abs() / 100,
        'y' | 'Y' => year(time.year()),
        'x' => year(time.iso_week().year()),
        'w' => time.iso_week().week(),
        'e' => time.weekday().number_from_monday(),
        'D' => time.ordinal(),
        'M' => time.month(),
        'd' => time.day(),
        'K' => time.hour() % 12,
        'h' => time.hour12().1,
        'H' => time.hour(),
        'k' => (time.hour() + 23) % 24 + 1,
        'm' => time.minute(),
        _ => time.second(),
    };
    format!("{number:0count$}")
}

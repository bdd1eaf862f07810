//! Reads a value as text, a number or a boolean. Fields and expressions share these rules.

use std::borrow::Cow;

use crate::error::ValueError;
use crate::value::{Number, NumberError, Value};

/// The decimal marks, and whatever else may group digits.
pub const DIGIT_SEPARATORS: &str = ".,'’ \u{a0}\u{202f}";

/// Empty, or text of blanks only.
pub fn is_blank(value: &Value) -> bool {
    value.is_empty() || value.as_str().is_some_and(|text| text.trim_start().is_empty())
}

pub fn text(value: &Value) -> Result<Cow<'_, str>, ValueError> {
    match value {
        Value::List(_) => Err(ValueError::of_kind("not text", value, "Use join() or first(), or text() for its JSON.")),
        Value::Object(_) => {
            Err(ValueError::of_kind("not text", value, "Name one of its properties, or use text() for its JSON."))
        }
        _ => Ok(value.to_text()),
    }
}

pub fn boolean(value: &Value) -> Option<bool> {
    let is_among = |text: &str, words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text.trim()));
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::Number(number) => number.to_i64().filter(|number| matches!(number, 0 | 1)).map(|number| number == 1),
        Value::Text(text) if is_among(text, ["true", "1", "yes", "y", "t", "on"]) => Some(true),
        Value::Text(text) if is_among(text, ["false", "0", "no", "n", "f", "off"]) => Some(false),
        _ => None,
    }
}

pub fn integer(value: &Value) -> Result<i64, ValueError> {
    let number = number(value)?;
    // Excel shows a number of 12 digits or more like this, and saves it so in CSV.
    let is_cut = |(digits, power): (&str, &str)| digits.len() <= 7 && power.parse().is_ok_and(|power: u32| power >= 11);
    if value.as_str().and_then(|text| text.trim().split_once("E+")).is_some_and(is_cut) {
        let detail = format!(
            "{} has lost its last digits, as when a spreadsheet saves a long number as CSV. Have it saved as text.",
            value.excerpt()
        );
        return Err(ValueError::new("a number that was cut short", detail));
    }
    number.to_i64().ok_or_else(|| {
        let shown = value.excerpt();
        if number.is_whole() {
            return ValueError::new(
                "too large for an integer",
                format!("{shown} needs more than 64 bits. Make the field a decimal or text."),
            );
        }
        ValueError::new(
            "not a whole number",
            format!("{shown} has a fraction. Round it in the expression, or make the field a decimal."),
        )
    })
}

/// Text with separators is accepted if it has only one reading: `1,234.5` and `12,50`, but not `1,234`.
pub fn number(value: &Value) -> Result<Number, ValueError> {
    let text = match value {
        Value::Number(number) => return Ok(number.clone()),
        Value::Text(text) => text.trim(),
        Value::Bool(_) => return Err(ValueError::of_kind("not a number", value, "Write `… ? 1 : 0` to count it.")),
        Value::List(_) => return Err(ValueError::of_kind("not a number", value, "Use sum(), count() or first().")),
        _ => return Err(ValueError::of_kind("not a number", value, "Point the expression at a number.")),
    };
    match text.parse() {
        Ok(number) => return Ok(number),
        Err(NumberError::TooLong) => return Err(too_long()),
        Err(NumberError::Malformed) => {}
    }
    match (with_decimal_mark(text, '.'), with_decimal_mark(text, ',')) {
        (Some(one), Some(other)) if one != other => Err(ambiguous(text)),
        (one, other) => one.or(other).ok_or_else(|| not_a_number(value)),
    }
}

/// Reads digits that may be grouped by blanks, apostrophes or the mark that isn't the decimal one.
pub fn with_decimal_mark(text: &str, mark: char) -> Option<Number> {
    let unsigned = text.strip_prefix(['-', '+', '−']).unwrap_or(text);
    let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
    let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
    let Some(separator) = whole.chars().find(|character| DIGIT_SEPARATORS.contains(*character)) else {
        return format!("{sign}{whole}.{fraction}")
            .trim_end_matches('.')
            .parse()
            .ok()
            .filter(|_| !fraction.contains('.'));
    };
    let (head, groups) = whole.split_once(separator)?;
    let (middle, last) = groups.rsplit_once(separator).unwrap_or(("000", groups));
    // India groups by two before the last three.
    let is_even = |width| middle.split(separator).all(|group| group.len() == width);
    let is_grouped =
        (1..=3).contains(&head.len()) && !head.starts_with('0') && last.len() == 3 && (is_even(3) || is_even(2));
    let digits = whole.replace(separator, "");
    if !is_grouped || !digits.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    format!("{sign}{digits}.{fraction}").parse().ok()
}

pub(crate) fn ambiguous(text: &str) -> ValueError {
    let [one, other] = ['.', ','].map(|mark| with_decimal_mark(text, mark).map(Value::Number).unwrap_or_default());
    let remedy = "Name the decimal mark in the expression: number(…, '.') or number(…, ',').";
    ValueError::new(
        "an ambiguous number",
        format!("{} could be {one} or {other}. {remedy}", Value::from(text).excerpt()),
    )
}

pub fn not_a_number(value: &Value) -> ValueError {
    let remedy = "Remove what doesn't belong with replace(), or translate it with `map`.";
    ValueError::new("not a number", format!("{} can't be read as a number. {remedy}", value.excerpt()))
}

pub fn too_long() -> ValueError {
    let detail =
        format!("A number has more than the limit of {} digits. Round it, or keep it as text.", Number::MAX_DIGITS);
    ValueError::new("a number with too many digits", detail)
}

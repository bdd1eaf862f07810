//! What Inlet notes in a row: the properties that it adds at the end of one that comes from a file or a table, and the
//! stand-in for a value that it hasn't parsed.

use std::borrow::Cow;

use crate::{Value, ValueError, scalar};

pub const FILE: &str = "_file";

pub const LINE: &str = "_line";

/// Counts the equal rows of one table, from 1.
pub const OCCURRENCE: &str = "_occurrence";

/// For each of the row's numerals that has two readings, such as `1.340`, the decimal mark of its column. It is null
/// where the table doesn't show one. The cells stay text, since only a mapping knows which are meant as numbers.
pub const DECIMAL_MARKS: &str = "@decimalMarks";

/// The text that stands in for a large property of a row, if nothing reads that property.
pub const UNREAD: &str = "@unread";

pub fn has_unread(row: &Value) -> bool {
    matches!(row, Value::Object(object) if object.iter().any(|(_, value)| value.as_str() == Some(UNREAD)))
}

pub fn is_annotation(name: &str) -> bool {
    [LINE, FILE, OCCURRENCE, DECIMAL_MARKS].contains(&name)
}

/// The file and the line of a row, or of the parent that it carries.
pub fn place(row: &Value) -> Option<(&str, i64)> {
    let Value::Object(object) = row else { return None };
    let own = || Some((row.get(FILE)?.as_str()?, scalar::integer(row.get(LINE)?).ok()?));
    own().or_else(|| object.iter().find_map(|(_, parent)| place(parent)))
}

/// The row as its source has it, wherever it stands.
pub fn stripped(row: &Value) -> Cow<'_, Value> {
    match row {
        Value::Object(object) if object.iter().next_back().is_some_and(|(name, _)| is_annotation(name)) => {
            let own = object.iter().filter(|(name, _)| !is_annotation(name));
            Cow::Owned(Value::Object(own.map(|(name, value)| (name, value.clone())).collect()))
        }
        _ => Cow::Borrowed(row),
    }
}

/// Whether unsigned digits read as a number both with a decimal point and with a decimal comma.
pub fn has_two_readings(numeral: &str) -> bool {
    let Some((head, [b'.' | b',', tail @ ..])) = numeral.as_bytes().split_last_chunk::<4>() else { return false };
    matches!(head, [b'1'..=b'9', ..]) && head.len() <= 3 && head.iter().chain(tail).all(u8::is_ascii_digit)
}

/// The decimal mark that `row`, or a parent that it carries, notes for this text.
pub fn decimal_mark<'a>(row: &'a Value, numeral: &str) -> Option<&'a Value> {
    let Value::Object(object) = row else { return None };
    let in_parent = || object.iter().find_map(|(_, parent)| parent.get(DECIMAL_MARKS)?.get(numeral));
    row.get(DECIMAL_MARKS).and_then(|marks| marks.get(numeral)).or_else(in_parent)
}

/// For a value from `row` that is wanted as a number: reads it by its column's decimal mark, if it needs one.
pub fn as_number<'a>(value: Cow<'a, Value>, row: &Value) -> Result<Cow<'a, Value>, ValueError> {
    let Some(text) = value.as_str().map(str::trim) else { return Ok(value) };
    let numeral = text.trim_start_matches(['-', '+', '−']);
    let Some(mark) = has_two_readings(numeral).then(|| decimal_mark(row, numeral)).flatten() else { return Ok(value) };
    let number = mark.as_str().and_then(|mark| scalar::with_decimal_mark(text, mark.chars().next()?));
    number.map(|number| Cow::Owned(Value::Number(number))).ok_or_else(|| scalar::ambiguous(text))
}

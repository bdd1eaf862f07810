//! JSON Lines.

use std::io::{BufRead, BufReader};

use bytes::Bytes;
use inlet_value::json::{self, JsonError};
use inlet_value::path::{find, items};
use inlet_value::{Fault, Result, Value};

use super::text::{Metered, not_utf8};
use super::{Envelope, RowOutput, malformed};

/// `records` leads to the row, or rows, within each line.
pub fn decode(mut text: BufReader<Metered<'_>>, records: &[String], output: &mut RowOutput<'_>) -> Result<Envelope> {
    let mut buffer = Vec::new();
    for number in 1.. {
        let unreadable = |cause: String| {
            Fault::permanent(format!("line {number} of the answer can't be read: {cause}"))
                .remedy("Each line must be one whole JSON value. For a single document, set `format: json`.")
        };
        buffer.clear();
        if text.read_until(b'\n', &mut buffer).map_err(|error| unreadable(error.to_string()))? == 0 {
            break;
        }
        text.get_mut().end_row();
        let line = buffer.trim_ascii();
        if line.is_empty() {
            continue;
        }
        let marked;
        let (line, value) = match json::parse(line) {
            Err(_)
                if str::from_utf8(line).is_ok()
                    && let Some(text) = malformed::marked(line) =>
            {
                marked = text;
                (&marked[..], json::parse(&marked))
            }
            value => (line, value),
        };
        let value = value.map_err(|error| match error {
            _ if str::from_utf8(line).is_err() => not_utf8(&format!("line {number} of the answer")),
            JsonError::Syntax(error) => unreadable(format!("{} at column {}", error.error_type, error.index + 1)),
            other => unreadable(other.to_string()),
        })?;
        if records.is_empty() && !matches!(value, Value::List(_)) {
            output.push(value, Some(Bytes::copy_from_slice(line)), number)?;
            continue;
        }
        let rows = find(&value, records).ok_or_else(|| {
            Fault::permanent(format!("line {number} of the answer has nothing at `{}`", records.join(".")))
                .remedy("Leave `records` out if each line is a row.")
        })?;
        items(Some(rows)).iter().try_for_each(|row| output.push(row.clone(), None, number))?;
    }
    Ok(Envelope { has_list: true, ..Envelope::default() })
}

//! JSON in one pass, in memory that depends on the largest row and the envelope, not on the number of rows.

mod room;
mod stream;
#[cfg(test)]
mod tests;
mod values;
mod window;

use encoding_rs::Encoding;
use inlet_value::json::{self, JsonError};
use inlet_value::path::behind;
use inlet_value::{Fault, Result, Value, to_utf8};
use jiter::{JiterErrorType, JsonErrorType, Peek};

use super::xml::ANY;
use super::{Decoding, Envelope, Input, LongLists, RowOutput};
use stream::TextStream;
use values::Cut;
pub use window::Sizes;
use window::{Buffer, Misread, Stop, Window};

/// The most text that [`beginnings`] keeps of one list.
const BEGINNING_BYTES: usize = 8 << 20;

/// Leaves an empty list in the envelope where the rows were.
pub fn decode(input: &Input<'_>, decoding: Decoding<'_>, sizes: Sizes, output: &mut RowOutput<'_>) -> Result<Envelope> {
    let read = |window: &mut Window<'_>| {
        output.rewind();
        let mut walk = Walk { decoding, output, has_list: false };
        let value = document(window, |window, next| walk.towards(window, decoding.records, next, 0))?;
        Ok(Envelope { value, has_list: walk.has_list, ..Envelope::default() })
    };
    read_leniently(input, decoding.charset, sizes, read, fault)
}

/// Reads a second time, with malformed values marked, if the text isn't valid JSON as it is.
fn read_leniently<T>(
    input: &Input<'_>,
    charset: Option<&'static Encoding>,
    sizes: Sizes,
    mut read: impl FnMut(&mut Window<'_>) -> Result<T, Stop>,
    fault: impl FnOnce(Misread) -> Fault,
) -> Result<T> {
    let mut window = open(input, charset, sizes)?;
    let mut outcome = read(&mut window);
    if matches!(outcome, Err(Stop::Json(_))) {
        let marked = TextStream::of(input, charset, sizes.window)?.marking_malformed();
        window = Window::new(Buffer::Sliding(Vec::new(), Box::new(marked)), sizes);
        outcome = read(&mut window);
    }
    settle(outcome, &mut window, fault)
}

/// The whole document, except that a long list keeps only its first `items`, or fewer if they are large.
pub fn beginnings(input: &Input<'_>, charset: Option<&'static Encoding>, items: usize) -> Result<Value> {
    let cut = Cut { items, bytes: BEGINNING_BYTES };
    let read = |window: &mut Window<'_>| document(window, |window, next| window.beginnings(next, 0, cut));
    read_leniently(input, charset, Sizes::default(), read, |Misread { error, .. }| {
        Fault::permanent("the JSON can't be read").caused_by(error).remedy("Give a whole answer.")
    })
}

/// Text that is in memory anyway is one window, of which the rows' texts are slices.
fn open<'a>(input: &Input<'a>, charset: Option<&'static Encoding>, sizes: Sizes) -> Result<Window<'a>> {
    let buffer = match input.in_memory() {
        Some(bytes) => Buffer::Whole(to_utf8(bytes, charset.or(input.declared_charset))?),
        None => Buffer::Sliding(Vec::new(), Box::new(TextStream::of(input, charset, sizes.window)?)),
    };
    Ok(Window::new(buffer, sizes))
}

fn document(
    window: &mut Window<'_>,
    read: impl FnOnce(&mut Window<'_>, Peek) -> Result<Value, Stop>,
) -> Result<Value, Stop> {
    let next = window.step(|parser| parser.peek())?;
    let value = read(window, next)?;
    window.step(|parser| parser.finish())?;
    Ok(value)
}

/// Damage or a wrong charset anywhere in the input is the likelier cause than the JSON's own error.
fn settle<T>(outcome: Result<T, Stop>, window: &mut Window<'_>, fault: impl FnOnce(Misread) -> Fault) -> Result<T> {
    outcome.map_err(|stop| match stop {
        Stop::Json(misread) => window.check_rest().err().unwrap_or_else(|| fault(*misread)),
        Stop::Fault(fault) => fault,
    })
}

fn fault(Misread { error, position, is_at_end }: Misread) -> Fault {
    let JsonError::Syntax(error) = error else {
        return Fault::permanent(format!("the answer can't be read: {error}"))
            .remedy("Ask the source for fewer or flatter properties.");
    };
    let remedy = match error.error_type {
        JiterErrorType::JsonError(JsonErrorType::TrailingCharacters) => "If each line is a row, set `format: jsonl`.",
        _ if is_at_end => "It seems to be cut off: run again, or ask for smaller pages.",
        _ => "Check the action's `path` and `format`.",
    };
    Fault::permanent(format!("the answer isn't valid JSON: {} at {position}", error.error_type)).remedy(remedy)
}

/// Follows `records` to the rows, and hands them on.
struct Walk<'a, 'o> {
    decoding: Decoding<'a>,
    output: &'a mut RowOutput<'o>,
    has_list: bool,
}

impl Walk<'_, '_> {
    /// Reads the current value, from which `path` leads to the rows.
    fn towards(&mut self, window: &mut Window<'_>, path: &[String], next: Peek, depth: usize) -> Result<Value, Stop> {
        match (next, path) {
            (Peek::Array, []) => self.read_rows(window, depth + 1).map(|()| Value::List(Vec::new())),
            (Peek::Object | Peek::Array, [any]) if any == ANY => {
                self.read_values(window, next, depth + 1).map(|()| Value::List(Vec::new()))
            }
            (Peek::Array, [index, rest @ ..]) => {
                let mut items = Vec::new();
                window.items(|window, next| {
                    let rest = (index.parse() == Ok(items.len())).then_some(rest);
                    items.push(self.read_member(window, rest, next, depth + 1)?);
                    Ok(())
                })?;
                Ok(Value::List(items))
            }
            (Peek::Object, [_, ..]) => {
                let mut properties = Vec::new();
                window.properties(|window, name, next| {
                    let value = self.read_member(window, behind(name.as_str(), path), next, depth + 1)?;
                    properties.push((name, value));
                    Ok(())
                })?;
                Ok(Value::Object(properties.into()))
            }
            _ if self.decoding.long_lists == LongLists::Cut => self.read_member(window, None, next, depth),
            _ => window.whole(next, depth),
        }
    }

    fn read_member(
        &mut self,
        window: &mut Window<'_>,
        path: Option<&[String]>,
        next: Peek,
        depth: usize,
    ) -> Result<Value, Stop> {
        match path {
            Some(path) => self.towards(window, path, next, depth),
            None if self.decoding.long_lists == LongLists::Kept => window.whole(next, depth),
            None => window.beginnings(next, depth, Cut { items: usize::MAX, bytes: window.sizes.small_value }),
        }
    }

    fn line(&self, window: &mut Window<'_>) -> u64 {
        if self.output.wants_lines() { window.line() } else { 1 }
    }

    /// Reads the values of an object as rows.
    fn read_values(&mut self, window: &mut Window<'_>, holder: Peek, depth: usize) -> Result<(), Stop> {
        self.has_list = true;
        let (envelope, first_line, mut keys) = (window.held(), self.line(window), 0u64..);
        let mut read = |window: &mut Window<'_>, key: &str, next| {
            let line = if holder == Peek::Object { self.line(window) } else { first_line };
            let row = window.row(next, depth, 0, None)?;
            window.release_row(envelope);
            self.push_keyed(key, row, line)
        };
        match holder {
            Peek::Object => window.properties(|window, key, next| read(window, &key, next)),
            // PHP writes an object without properties, or with the keys 0, 1 and so on, as a list.
            _ => window.items(|window, next| read(window, &keys.next().unwrap_or_default().to_string(), next)),
        }
    }

    fn push_keyed(&mut self, key: &str, row: Value, line: u64) -> Result<(), Stop> {
        let mut row = match row {
            Value::Null => return Ok(()),
            Value::Object(row) => row,
            plain => [("value", plain)].into_iter().collect(),
        };
        self.decoding.key_as.into_iter().for_each(|name| row.insert(name, key.into()));
        Ok(self.output.push(Value::Object(row), None, line)?)
    }

    fn read_rows(&mut self, window: &mut Window<'_>, depth: usize) -> Result<(), Stop> {
        self.has_list = true;
        let (envelope, mut width) = (window.held(), 0);
        window.items(|window, next| {
            let line = self.line(window);
            window.begin_row();
            let value = window.row(next, depth, width, self.decoding.only)?;
            width = json::width(&value) + 2 * usize::from(self.output.wants_lines());
            window.release_row(envelope);
            Ok(self.output.push(value, Some(window.end_row()), line)?)
        })
    }
}

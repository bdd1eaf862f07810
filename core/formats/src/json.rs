//! JSON in one pass, with each row's text as a slice of the answer.

use bytes::Bytes;
use inlet_value::json::{self, JsonError};
use inlet_value::path::behind;
use inlet_value::{Fault, Result, Text, Value, memory};
use jiter::{Jiter, JiterErrorType, JsonErrorType, Peek};

use super::text::line_breaks;
use super::xml::ANY;
use super::{Envelope, RowOutput, malformed};

/// A value takes about this many times its text's size, once it is parsed and staged.
const VALUE_FACTOR: u64 = 4;
/// Values of up to this size fit into what a step has in reserve.
const SMALL_VALUE_BYTES: usize = 1 << 20;

/// Leaves an empty list in the envelope where the rows were.
pub fn decode(body: &Bytes, records: &[String], key_as: Option<&str>, output: &mut RowOutput<'_>) -> Result<Envelope> {
    let mut read = |body: &Bytes| {
        output.rewind();
        let mut walk = Walk { body, parser: Jiter::new(body), key_as, output, has_list: false, counted: 0, line: 1 };
        walk.document(records).map(|value| Envelope { value, has_list: walk.has_list, ..Envelope::default() })
    };
    let marked;
    let (body, outcome) = match read(body) {
        Err(Stop::Json(_)) if let Some(text) = malformed::marked(body) => {
            marked = Bytes::from(text);
            (&marked, read(&marked))
        }
        outcome => (body, outcome),
    };
    outcome.map_err(|stop| match stop {
        Stop::Json(error) => fault(&error, body),
        Stop::Fault(fault) => fault,
    })
}

enum Stop {
    Json(JsonError),
    Fault(Fault),
}

impl<E: Into<JsonError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Json(error.into())
    }
}

fn fault(error: &JsonError, text: &[u8]) -> Fault {
    let JsonError::Syntax(error) = error else {
        return Fault::permanent(format!("the answer can't be read: {error}"))
            .remedy("Ask the source for fewer or flatter properties.");
    };
    let position = jiter::LinePosition::find(text, error.index);
    let remedy = match error.error_type {
        JiterErrorType::JsonError(JsonErrorType::TrailingCharacters) => "If each line is a row, set `format: jsonl`.",
        _ if error.index + 1 >= text.len() => "It seems to be cut off: run again, or ask for smaller pages.",
        _ => "Check the action's `path` and `format`.",
    };
    Fault::permanent(format!("the answer isn't valid JSON: {} at {position}", error.error_type)).remedy(remedy)
}

struct Walk<'a, 'o> {
    body: &'a Bytes,
    parser: Jiter<'a>,
    key_as: Option<&'a str>,
    output: &'a mut RowOutput<'o>,
    has_list: bool,
    /// The byte up to which lines are counted, and the line that it is on.
    counted: usize,
    line: u64,
}

impl Walk<'_, '_> {
    /// The line on which the parser stands.
    fn line(&mut self) -> u64 {
        if self.output.wants_lines() {
            let before = std::mem::replace(&mut self.counted, self.parser.current_index());
            self.line += line_breaks(&self.body[before..self.counted]);
        }
        self.line
    }

    /// Reads the current value whole, unless the host hasn't the memory for that. See [`json::read_item`] for `width`.
    fn read(&mut self, next: Peek, depth: usize, width: usize) -> Result<Value, Stop> {
        let needed = |length: usize| self.body.len() as u64 + VALUE_FACTOR * length as u64;
        if needed(self.body.len()) > memory::room() {
            let mut ahead = self.parser.clone();
            ahead.known_skip(next)?;
            let length = ahead.current_index() - self.parser.current_index();
            if length > SMALL_VALUE_BYTES {
                let what = format!("a row or list of {} MB", length >> 20);
                memory::require_or(needed(length), &what, "have its nested lists sent apart").map_err(Stop::Fault)?;
            }
        }
        Ok(json::read_item(&mut self.parser, next, depth, width)?)
    }

    fn document(&mut self, records: &[String]) -> Result<Value, Stop> {
        let next = self.parser.peek()?;
        let envelope = self.towards(records, next, 0)?;
        self.parser.finish()?;
        Ok(envelope)
    }

    /// Reads the current value, from which `path` leads to the rows.
    fn towards(&mut self, path: &[String], next: Peek, depth: usize) -> Result<Value, Stop> {
        match (next, path) {
            (Peek::Array, []) => self.read_rows(depth + 1).map(|()| Value::List(Vec::new())),
            (Peek::Object, [any]) if any == ANY => self.read_values(depth + 1).map(|()| Value::List(Vec::new())),
            // PHP writes an object without properties, or with the keys 0, 1 and so on, as a list.
            (Peek::Array, [any]) if any == ANY => {
                self.line();
                let Value::List(items) = self.read(next, depth, 0)? else { return Ok(Value::Null) };
                self.has_list = true;
                let mut rows = items.into_iter().enumerate();
                rows.try_for_each(|(key, row)| self.push_keyed(&key.to_string(), row)).map(|()| Value::List(Vec::new()))
            }
            (Peek::Array, [index, rest @ ..]) => {
                let mut items = Vec::new();
                let mut item = self.parser.known_array()?;
                while let Some(next) = item {
                    let rest = (index.parse() == Ok(items.len())).then_some(rest);
                    items.push(self.read_member(rest, next, depth + 1)?);
                    item = self.parser.array_step()?;
                }
                Ok(Value::List(items))
            }
            (Peek::Object, [_, ..]) => {
                let mut properties = Vec::new();
                let mut property = self.parser.known_object()?.map(Text::from);
                while let Some(name) = property {
                    let rest = behind(name.as_str(), path);
                    let next = self.parser.peek()?;
                    properties.push((name, self.read_member(rest, next, depth + 1)?));
                    property = self.parser.next_key()?.map(Text::from);
                }
                Ok(Value::Object(properties.into()))
            }
            _ => self.read(next, depth, 0),
        }
    }

    fn read_member(&mut self, path: Option<&[String]>, next: Peek, depth: usize) -> Result<Value, Stop> {
        match path {
            Some(path) => self.towards(path, next, depth),
            None => self.read(next, depth, 0),
        }
    }

    /// Reads the values of an object as rows.
    fn read_values(&mut self, depth: usize) -> Result<(), Stop> {
        self.has_list = true;
        let mut property = self.parser.known_object()?.map(Text::from);
        while let Some(key) = property {
            let next = self.parser.peek()?;
            self.line();
            let row = self.read(next, depth, 0)?;
            self.push_keyed(&key, row)?;
            property = self.parser.next_key()?.map(Text::from);
        }
        Ok(())
    }

    fn push_keyed(&mut self, key: &str, row: Value) -> Result<(), Stop> {
        let mut row = match row {
            Value::Null => return Ok(()),
            Value::Object(row) => row,
            plain => [("value", plain)].into_iter().collect(),
        };
        self.key_as.into_iter().for_each(|name| row.insert(name, key.into()));
        self.output.push(Value::Object(row), None, self.line).map_err(Stop::Fault)
    }

    fn read_rows(&mut self, depth: usize) -> Result<(), Stop> {
        self.has_list = true;
        let (mut item, mut width) = (self.parser.known_array()?, 0);
        while let Some(next) = item {
            let (start, line) = (self.parser.current_index(), self.line());
            let value = self.read(next, depth, width)?;
            width = json::width(&value) + 2 * usize::from(self.output.wants_lines());
            let text = self.body.slice(start..self.parser.current_index());
            self.output.push(value, Some(text), line).map_err(Stop::Fault)?;
            item = self.parser.array_step()?;
        }
        Ok(())
    }
}

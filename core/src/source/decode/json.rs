//! JSON in one pass, with each row's text as a slice of the answer.

use bytes::Bytes;
use jiter::{Jiter, JiterErrorType, JsonErrorType, Peek};

use super::Decoded;
use crate::fault::Fault;
use crate::source::Row;
use crate::value::json::{self, JsonError};
use crate::value::{Text, Value};

pub fn decode(body: &Bytes, records: &[String]) -> Result<Decoded, JsonError> {
    let mut walk = Walk { body, parser: Jiter::new(body), rows: None };
    let next = walk.parser.peek()?;
    let envelope = walk.towards(records, next, 0)?;
    walk.parser.finish()?;
    Ok(Decoded { rows: walk.rows, envelope })
}

pub fn fault(error: &JsonError, text: &[u8]) -> Fault {
    let JsonError::Syntax(error) = error else {
        return Fault::permanent(format!("the answer can't be read: {error}"))
            .remedy("Ask the source for fewer or flatter properties.");
    };
    let position = jiter::LinePosition::find(text, error.index);
    let remedy = match error.error_type {
        JiterErrorType::JsonError(JsonErrorType::TrailingCharacters) => "Check the action's `path`.",
        _ if error.index + 1 >= text.len() => "It seems to be cut off: run again, or ask for smaller pages.",
        _ => "Check the action's `path`.",
    };
    Fault::permanent(format!("the answer isn't valid JSON: {} at {position}", error.error_type)).remedy(remedy)
}

struct Walk<'a> {
    body: &'a Bytes,
    parser: Jiter<'a>,
    rows: Option<Vec<Row>>,
}

impl Walk<'_> {
    /// Reads the value at hand, from which `path` leads to the rows.
    fn towards(&mut self, path: &[String], next: Peek, depth: usize) -> Result<Value, JsonError> {
        match (next, path) {
            (Peek::Array, []) => self.read_rows(depth + 1).map(|()| Value::List(Vec::new())),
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
                    let rest = path.split_at_checked(name.split('.').count());
                    let rest = rest.filter(|(start, _)| name.split('.').eq(*start)).map(|(_, rest)| rest);
                    let next = self.parser.peek()?;
                    properties.push((name, self.read_member(rest, next, depth + 1)?));
                    property = self.parser.next_key()?.map(Text::from);
                }
                Ok(Value::Object(properties.into()))
            }
            _ => json::read(&mut self.parser, next, depth),
        }
    }

    fn read_member(&mut self, path: Option<&[String]>, next: Peek, depth: usize) -> Result<Value, JsonError> {
        match path {
            Some(path) => self.towards(path, next, depth),
            None => json::read(&mut self.parser, next, depth),
        }
    }

    fn read_rows(&mut self, depth: usize) -> Result<(), JsonError> {
        let rows = self.rows.get_or_insert_default();
        let mut item = self.parser.known_array()?;
        while let Some(next) = item {
            let start = self.parser.current_index();
            let value = json::read(&mut self.parser, next, depth)?;
            rows.push(Row { value, json: self.body.slice(start..self.parser.current_index()) });
            item = self.parser.array_step()?;
        }
        Ok(())
    }
}

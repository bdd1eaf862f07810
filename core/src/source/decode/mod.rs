//! Turns an answer into rows and the envelope around them.

mod json;

use super::Row;
use crate::fault::{Fault, Result};
use crate::http::{Answer, Redactor};
use crate::value::Value;

#[derive(Debug, Default)]
pub struct Decoded {
    /// `None` if there is no list at `records`.
    pub rows: Option<Vec<Row>>,
    /// The rest of the answer, with an empty list where the rows were.
    pub envelope: Value,
}

pub fn decode(answer: &Answer, records: &[String], redactor: &Redactor) -> Result<Decoded> {
    let body = answer.utf8()?;
    json::decode(&body, records).map_err(|error| match body.trim_ascii_start().first() {
        None => Fault::permanent("the answer is empty, where JSON was expected").remedy("Check the action's `path`."),
        Some(b'<') => Fault::permanent(format!(
            "the answer is HTML or XML, where JSON was expected: {}",
            redactor.excerpt(&answer.explanation())
        ))
        .remedy("If it is a login page, check `auth`. Otherwise check `baseUrl` and the action's `path`."),
        Some(_) => json::fault(&error, &body),
    })
}

/// The value at a dotted path. A name may itself hold dots, as `@odata.count` does.
pub fn find<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    let Some((first, rest)) = path.split_first() else { return Some(value) };
    if let Value::List(items) = value {
        return find(items.get(first.parse::<usize>().ok()?)?, rest);
    }
    (1..=path.len()).find_map(|length| find(value.get(&path[..length].join("."))?, &path[length..]))
}

/// The dotted paths of the lists in `value` that could be rows.
pub fn lists_in(value: &Value) -> Vec<String> {
    let Value::Object(object) = value else { return Vec::new() };
    let paths = object.iter().flat_map(|(name, value)| match value {
        Value::List(items) if items.iter().all(|item| matches!(item, Value::Object(_))) => vec![name.to_owned()],
        _ => lists_in(value).iter().map(|path| format!("{name}.{path}")).collect(),
    });
    paths.collect()
}

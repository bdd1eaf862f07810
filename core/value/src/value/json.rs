//! JSON in and out, without a detour through floating point.

use jiter::{Jiter, JiterError, Peek};
use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Number, NumberError, Object, Value};

/// How deeply lists and objects may nest.
pub const MAX_DEPTH: usize = 100;

/// The only property of the object that stands in for a malformed value.
pub const MALFORMED: &str = "@malformed";

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("{0}")]
    Syntax(JiterError),
    #[error("it nests deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("a number can't be read: {0}")]
    Number(#[from] NumberError),
}

impl From<JiterError> for JsonError {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

/// Reads one whole document of UTF-8.
pub fn parse(text: &[u8]) -> Result<Value, JsonError> {
    let mut parser = Jiter::new(text);
    let next = parser.peek()?;
    let value = read(&mut parser, next, 0)?;
    parser.finish()?;
    Ok(value)
}

/// Reads the value that `parser` stands at, `depth` levels into its document.
pub fn read(parser: &mut Jiter<'_>, next: Peek, depth: usize) -> Result<Value, JsonError> {
    Ok(match next {
        Peek::Null => parser.known_null().map(|()| Value::Null)?,
        Peek::True | Peek::False => Value::Bool(parser.known_bool(next)?),
        Peek::String => parser.known_str()?.into(),
        Peek::Array | Peek::Object if depth >= MAX_DEPTH => return Err(JsonError::TooDeep),
        Peek::Array => {
            let mut items = Vec::new();
            let mut item = parser.known_array()?;
            while let Some(next) = item {
                items.push(read_item(parser, next, depth + 1, items.last().map_or(0, width))?);
                item = parser.array_step()?;
            }
            Value::List(items)
        }
        Peek::Object => Value::Object(read_object(parser, depth, 0)?),
        _ => Value::Number(Number::from_ascii(parser.known_number_bytes(next)?)?),
    })
}

/// Like [`read`], for an item of a list. If it is an object, room is reserved for `expected` properties.
pub fn read_item(parser: &mut Jiter<'_>, next: Peek, depth: usize, expected: usize) -> Result<Value, JsonError> {
    match next {
        Peek::Object if depth < MAX_DEPTH => Ok(Value::Object(read_object(parser, depth, expected)?)),
        _ => read(parser, next, depth),
    }
}

/// The number of an object's properties.
pub fn width(value: &Value) -> usize {
    if let Value::Object(object) = value { object.iter().len() } else { 0 }
}

fn read_object(parser: &mut Jiter<'_>, depth: usize, expected: usize) -> Result<Object, JsonError> {
    let mut properties = Vec::with_capacity(expected);
    let mut property = parser.known_object()?.map(Into::into);
    while let Some(name) = property {
        let next = parser.peek()?;
        properties.push((name, read(parser, next, depth + 1)?));
        property = parser.next_key()?.map(Into::into);
    }
    Ok(properties.into())
}

/// Appends the value as compact JSON.
pub fn write(value: &Value, json: &mut Vec<u8>) {
    match value {
        Value::Text(text) => write_text(text, json),
        Value::Number(_) => json.extend_from_slice(value.spelled().as_bytes()),
        Value::Object(object) => {
            json.push(b'{');
            object.iter().for_each(|(name, value)| write_property(name, value, json));
            json.push(b'}');
        }
        _ => serde_json::to_writer(json, &Json(value)).expect("every value has a form in JSON"),
    }
}

/// Appends a property to an object that is still open.
pub fn write_property(name: &str, value: &Value, json: &mut Vec<u8>) {
    if json.last() != Some(&b'{') {
        json.push(b',');
    }
    write_text(name, json);
    json.push(b':');
    write(value, json);
}

fn write_text(text: &str, json: &mut Vec<u8>) {
    // Without an early exit, the compiler tests many bytes at once.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return serde_json::to_writer(json, text).expect("memory takes any text");
    }
    json.push(b'"');
    json.extend_from_slice(text.as_bytes());
    json.push(b'"');
}

/// Serializes a value as the JSON it stands for, with every digit. For `serde_json`'s writers only.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a>(pub &'a Value);

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => serializer.serialize_unit(),
            Value::Bool(flag) => serializer.serialize_bool(*flag),
            Value::Number(number) => {
                RawValue::from_string(number.to_string()).map_err(S::Error::custom)?.serialize(serializer)
            }
            Value::Text(_) | Value::Date(_) | Value::Instant(_) => serializer.serialize_str(&self.0.to_text()),
            Value::List(items) => serializer.collect_seq(items.iter().map(Json)),
            Value::Object(object) => serializer.collect_map(object.iter().map(|(name, value)| (name, Json(value)))),
        }
    }
}

/// For `#[serde(serialize_with)]` on a [`Value`] in a type that is printed as JSON.
pub fn serialize<S: Serializer>(value: &Value, serializer: S) -> Result<S::Ok, S::Error> {
    Json(value).serialize(serializer)
}

/// As [`serialize`], for a list.
pub fn serialize_all<S: Serializer>(values: &[Value], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(values.iter().map(Json))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_comes_back_with_every_digit_and_character() {
        let text = r#"{"id":9007199254740993,"sum":1234567890123456.78,"of":[1.50,null,true,"Grüße \"\n"],"o":{}}"#;
        assert_eq!(parse(text.as_bytes()).unwrap().to_string(), text);
    }

    #[test]
    fn the_order_of_properties_makes_no_difference() {
        let (a, b) = (parse(br#"{"a":1.0,"b":[2]}"#).unwrap(), parse(br#"{"b":[2],"a":1}"#).unwrap());
        assert_eq!((&a, a.digest()), (&b, b.digest()));
        assert_ne!(a.digest(), parse(br#"{"a":[2],"b":1}"#).unwrap().digest());
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert!(matches!(parse("[".repeat(100_000).as_bytes()), Err(JsonError::TooDeep)));
    }
}

//! JSON in requests and answers, where serde's own reading would lose something.

use inlet_value::{Fault, Value, json};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Parses JSON without rounding its numbers.
pub fn exact(json: &RawValue) -> Result<Value, Fault> {
    json::parse(json.get().as_bytes()).map_err(|error| Fault::usage(format!("the JSON can't be read: {error}")))
}

/// Writes JSON without rounding its numbers.
pub fn raw(value: &Value) -> Box<RawValue> {
    RawValue::from_string(value.to_string()).unwrap_or_default()
}

/// For a field where a null differs from leaving it out.
pub fn even_if_null<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

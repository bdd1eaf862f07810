//! Fits a value to a field's type, exactly or not at all.

use chrono_tz::Tz;

use crate::plan::FieldType;
use crate::time::StampFormat;
use crate::value::Value;

/// A field's `format` and `timezone`.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    pub format: StampFormat,
    /// `None` is UTC.
    pub timezone: Option<Tz>,
}

/// Why a value can't be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Misfit {
    /// The kind of trouble, with no value in it, so that rows with the same trouble stand together:
    /// "not a whole number".
    pub cause: String,
    /// The value and what to do: "2.5 has a fraction. Round it in the expression, or make the field a decimal."
    pub detail: String,
}

impl FieldType {
    /// Null fits every type, and so does empty text, which becomes null except in `text` and `json`.
    /// Dates and instants inside `json` and `array` values become text, as any target would give them back.
    pub fn fit(&self, _value: Value, _reading: &Reading) -> Result<Value, Misfit> {
        todo!()
    }

    /// A value that a target holds, as this type if it can be read so, and as it is otherwise.
    pub fn recognize(&self, _stored: Value) -> Value {
        todo!()
    }
}

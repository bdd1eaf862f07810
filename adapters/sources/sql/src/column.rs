//! A result's columns, and their exact values.

use inlet_plan::DatabaseKind;
use inlet_value::{FieldType, Text, Value, json};

#[derive(Debug, Clone)]
pub struct SourceColumn {
    pub name: Text,
    pub kind: ColumnKind,
    /// What stands before and behind the column so that it is selected in a form that the driver reads.
    pub wrapping: (&'static str, &'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnKind {
    Text,
    Integer,
    Decimal,
    Float,
    Boolean,
    Date,
    /// A date and a time of day, without a zone.
    LocalTime,
    Instant,
    /// As hexadecimal digits.
    Binary,
    Json,
    Array,
    /// Text that isn't sorted as it is compared, such as an enum's.
    Other,
    /// SQLite lets the column hold anything.
    Any,
}

impl SourceColumn {
    pub fn new(name: &str, kind: ColumnKind) -> Self {
        Self { name: name.into(), kind, wrapping: ("", "") }
    }

    /// Gives the text of a number or of JSON its type. What Inlet has no value for, such as `NaN`, stays text.
    pub fn typed(&self, cell: Value) -> Value {
        let typed = match (self.kind, cell.as_str()) {
            (ColumnKind::Decimal | ColumnKind::Float, Some(text)) => text.parse().ok().map(Value::Number),
            (ColumnKind::Json | ColumnKind::Array, Some(text)) => json::parse(text.as_bytes()).ok(),
            _ => None,
        };
        typed.unwrap_or(cell)
    }

    /// Whether a value that was read from it finds its own place in the column's order again.
    pub fn can_be_paged_by(&self) -> bool {
        !matches!(self.kind, ColumnKind::Float | ColumnKind::Json | ColumnKind::Array | ColumnKind::Other)
    }

    /// What stands before and behind a parameter that is compared with the column.
    pub fn parameter_wrapping(&self, database: DatabaseKind) -> (&'static str, &'static str) {
        match (self.kind, database) {
            (ColumnKind::Binary, DatabaseKind::Postgres) => ("decode(", ", 'hex')"),
            (ColumnKind::Binary, _) => ("unhex(", ")"),
            (ColumnKind::Decimal, DatabaseKind::MySql) => ("CAST(", " AS DECIMAL(65, 30))"),
            (ColumnKind::Instant, DatabaseKind::MySql) => ("CAST(TRIM(TRAILING 'Z' FROM ", ") AS DATETIME(6))"),
            _ => ("", ""),
        }
    }

    pub fn field_type(&self) -> Option<FieldType> {
        Some(match self.kind {
            ColumnKind::Text | ColumnKind::Binary | ColumnKind::Other => FieldType::Text,
            ColumnKind::Integer => FieldType::Integer,
            ColumnKind::Decimal | ColumnKind::Float => FieldType::Decimal,
            ColumnKind::Boolean => FieldType::Boolean,
            ColumnKind::Date => FieldType::Date,
            ColumnKind::LocalTime | ColumnKind::Instant => FieldType::DateTime,
            ColumnKind::Json => FieldType::Json,
            ColumnKind::Array => FieldType::Array,
            ColumnKind::Any => return None,
        })
    }
}

/// Bytes that are meant as text.
pub fn utf8(bytes: &[u8]) -> Value {
    str::from_utf8(bytes)
        .map_or_else(|_| Value::malformed_as(&format!("text that isn't UTF-8: {}", bytes.escape_ascii())), Value::from)
}

/// The shortest digits that stand for the same binary number.
pub fn float(number: impl ToString) -> Value {
    let text = number.to_string();
    text.parse().map_or_else(|_| text.into(), Value::Number)
}

//! A column, and what its type can hold.

use inlet_value::FieldType;
use tokio_postgres::types::Type;

use crate::name::quoted;

#[derive(Clone)]
pub struct PostgresColumn {
    pub name: String,
    pub number: i16,
    /// As `CREATE TABLE` would say it.
    pub declared: String,
    /// The type without domains and sizes. A cast to `varchar(3)` would cut a value, where an assignment refuses it.
    pub base_type: String,
    /// For an array, the shape of its items.
    pub shape: ColumnShape,
    pub is_array: bool,
    /// It has a default, its own or its domain's, or is an identity or generated.
    pub fills_itself: bool,
    /// Its default as SQL, if that is a constant.
    pub constant: Option<String>,
    /// The value that existing rows got when the column was added, as SQL. Known until the table is rewritten.
    pub backfill: Option<String>,
    pub is_not_null: bool,
    pub is_identity: bool,
    pub is_generated: bool,
    pub may_select: bool,
    pub may_insert: bool,
    pub may_update: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum ColumnShape {
    Text {
        length: Option<usize>,
        is_padded: bool,
    },
    Whole {
        bits: u32,
    },
    Numeric {
        scale: Option<i64>,
    },
    Money,
    Real,
    Double,
    Boolean,
    Date,
    Timestamp {
        digits: u32,
        has_zone: bool,
    },
    /// A time of day or an interval.
    Clock {
        digits: u32,
        kind: ClockKind,
    },
    Json,
    Uuid,
    Enum(Vec<String>),
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClockKind {
    Time,
    TimeWithZone,
    Interval,
    /// An interval that is declared with units, such as `interval year`, and drops the smaller ones.
    CoarseInterval,
}

impl ColumnShape {
    /// `modifier` is `atttypmod`, which packs a type's sizes, and is -1 without any.
    pub fn of(oid: u32, modifier: i32, is_string: bool, labels: Option<Vec<String>>) -> Self {
        let size = (modifier >= 4).then(|| modifier - 4);
        let digits = if modifier < 0 { 6 } else { (modifier as u32 & 0xffff).min(6) };
        let length = size.map(|size| size as usize);
        match Type::from_oid(oid) {
            Some(Type::VARCHAR) => Self::Text { length, is_padded: false },
            Some(Type::BPCHAR) => Self::Text { length, is_padded: true },
            Some(Type::INT2) => Self::Whole { bits: 16 },
            Some(Type::INT4) => Self::Whole { bits: 32 },
            Some(Type::INT8) => Self::Whole { bits: 64 },
            // The scale is the low 11 bits, with a sign.
            Some(Type::NUMERIC) => {
                Self::Numeric { scale: size.map(|size| i64::from(((size & 0x7ff) ^ 0x400) - 0x400)) }
            }
            Some(Type::MONEY) => Self::Money,
            Some(Type::FLOAT4) => Self::Real,
            Some(Type::FLOAT8) => Self::Double,
            Some(Type::BOOL) => Self::Boolean,
            Some(Type::DATE) => Self::Date,
            Some(Type::TIMESTAMP) => Self::Timestamp { digits, has_zone: false },
            Some(Type::TIMESTAMPTZ) => Self::Timestamp { digits, has_zone: true },
            Some(Type::TIME) => Self::Clock { digits, kind: ClockKind::Time },
            Some(Type::TIMETZ) => Self::Clock { digits, kind: ClockKind::TimeWithZone },
            // The high half has a bit for each unit that is kept.
            Some(Type::INTERVAL) if modifier >= 0 && modifier >> 16 != 0x7fff => {
                Self::Clock { digits, kind: ClockKind::CoarseInterval }
            }
            Some(Type::INTERVAL) => Self::Clock { digits, kind: ClockKind::Interval },
            Some(Type::JSON | Type::JSONB) => Self::Json,
            Some(Type::UUID) => Self::Uuid,
            Some(Type::CHAR) => Self::Text { length: Some(1), is_padded: false },
            Some(Type::NAME) => Self::Text { length: Some(63), is_padded: false },
            _ if is_string => Self::Text { length: None, is_padded: false },
            _ => labels.map_or(Self::Other, Self::Enum),
        }
    }
}

impl PostgresColumn {
    /// The field type that reads the column as it is.
    pub fn field_type(&self) -> FieldType {
        match &self.shape {
            _ if self.is_array => FieldType::Array,
            ColumnShape::Whole { .. } => FieldType::Integer,
            ColumnShape::Numeric { .. } | ColumnShape::Money | ColumnShape::Real | ColumnShape::Double => {
                FieldType::Decimal
            }
            ColumnShape::Boolean => FieldType::Boolean,
            ColumnShape::Date => FieldType::Date,
            ColumnShape::Timestamp { .. } => FieldType::DateTime,
            ColumnShape::Json => FieldType::Json,
            ColumnShape::Enum(labels) => FieldType::Enum(labels.clone()),
            ColumnShape::Text { .. } | ColumnShape::Clock { .. } | ColumnShape::Uuid | ColumnShape::Other => {
                FieldType::Text
            }
        }
    }

    /// Whether a value of the field may come back in another spelling, as a UUID does in lower case.
    pub fn respells(&self, kind: &FieldType) -> bool {
        match (&self.shape, kind) {
            _ if self.is_array => true,
            (ColumnShape::Text { .. } | ColumnShape::Json | ColumnShape::Enum(_), _) => false,
            (ColumnShape::Whole { .. } | ColumnShape::Uuid, FieldType::Ref(_)) => false,
            (ColumnShape::Clock { .. } | ColumnShape::Uuid | ColumnShape::Other, _) => true,
            _ => self.field_type() != *kind,
        }
    }

    /// The column's name, qualified by the table alias `t`.
    pub fn reference(&self) -> String {
        format!("t.{}", quoted(&self.name))
    }

    /// An expression for the column's text, which [`Self::cast`] turns back into the same value.
    pub fn text(&self) -> String {
        format!("{}{}::text", self.reference(), self.intermediate_cast())
    }

    /// An expression for the text that [`crate::cell::decode`] reads.
    pub fn readable(&self) -> String {
        match self.shape {
            _ if self.is_array => format!("to_json({})::text", self.reference()),
            ColumnShape::Timestamp { has_zone: true, .. } => format!("({} AT TIME ZONE 'UTC')::text", self.reference()),
            _ => self.text(),
        }
    }

    /// A condition that the column holds its constant default or its backfill.
    pub fn is_default(&self) -> String {
        let texts =
            self.constant.iter().chain(&self.backfill).map(|constant| format!("({constant})::{}::text", self.declared));
        format!(
            "coalesce({}::text = ANY (ARRAY[{}]::text[]), false)",
            self.reference(),
            texts.collect::<Vec<_>>().join(", ")
        )
    }

    pub fn cast(&self, text: &str) -> String {
        format!("{text}{}::{}", self.intermediate_cast(), self.base_type)
    }

    /// The text of `money` depends on the server's locale, so it goes through `numeric` in both directions.
    fn intermediate_cast(&self) -> &'static str {
        if self.shape == ColumnShape::Money && !self.is_array { "::numeric" } else { "" }
    }

    /// A condition that the column holds `text`. Only the types whose text Inlet has checked are cast, because one key
    /// that fails its cast would fail the search for all keys.
    pub fn equals(&self, text: &str) -> String {
        match self.shape {
            _ if self.is_array => format!("to_jsonb({}) = to_jsonb({})", self.reference(), self.cast(text)),
            ColumnShape::Json => format!("{}::jsonb = {text}::jsonb", self.reference()),
            ColumnShape::Clock { .. } | ColumnShape::Other => format!("{} = {text}", self.text()),
            _ => format!("{} = {}", self.reference(), self.cast(text)),
        }
    }
}

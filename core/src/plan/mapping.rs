use std::sync::Arc;

use chrono::TimeDelta;

use super::{Connector, Entity, Stream};
use crate::expr::Expr;
use crate::fit::Reading;
use crate::value::Value;

#[derive(Debug, Clone)]
pub struct Mapping {
    pub key: String,
    pub importer: String,
    pub connector: Arc<Connector>,
    pub stream: Arc<Stream>,
    pub entity: Arc<Entity>,
    /// `match`, in its order.
    pub key_parts: Vec<KeyPart>,
    /// One per written field, match fields included.
    pub rules: Vec<Rule>,
    /// `where`.
    pub condition: Option<Expr>,
    pub write: WriteMode,
    pub absent_field: AbsentField,
    pub timestamp_is_change: bool,
    pub full_every: Option<TimeDelta>,
    /// Changes whenever the rows that are read or the values that are written could: with the mapping, the types
    /// of its fields, its stream, its action, the base URL and the target. It doesn't change with layout, comments,
    /// `x-` keys, the importer, clocks, auth, timeouts or retries.
    pub fingerprint: String,
}

#[derive(Debug, Clone)]
pub struct KeyPart {
    pub expr: Expr,
    /// The rule that writes this part's field: the `fields` entry if there is one, else one made from `expr`.
    pub rule: usize,
}

#[derive(Debug, Clone)]
pub struct Rule {
    /// A position in the entity's fields.
    pub field: usize,
    /// `None` for a field that has only a `default`.
    pub expr: Option<Expr>,
    /// From a value's key text (empty for null) to what is written, which fits the field already.
    pub map: Vec<(String, Value)>,
    /// Fits the field already.
    pub default: Option<Value>,
    pub reading: Reading,
    pub policy: Policy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Protected,
    Source,
    Empty,
    Create,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Patch,
    Replace,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AbsentField {
    Clear,
    Keep,
}

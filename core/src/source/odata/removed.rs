//! The entries of a list that are no entities: removed ones, and links that were added or deleted.

use crate::plan::Stream;
use crate::value::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Entry {
    Entity,
    Removed,
    /// It tells of a relation between two entities, both of which may live on.
    Link,
}

impl Entry {
    pub fn of(row: &Value) -> Self {
        let Value::Object(object) = row else { return Self::Entity };
        for (name, value) in object.iter().filter(|(name, _)| name.starts_with('@')) {
            match (name, value) {
                (_, Value::Null | Value::Bool(false)) => {}
                ("@removed" | "@odata.removed", _) => return Self::Removed,
                ("@context" | "@odata.context", Value::Text(context)) => match context.rsplit(['/', '#']).next() {
                    Some("$deletedEntity") => return Self::Removed,
                    Some("$link" | "$deletedLink") => return Self::Link,
                    _ => {}
                },
                _ => {}
            }
        }
        Self::Entity
    }
}

impl Stream {
    /// Whether `row` is an OData removed entry, which has only its key and stands for a delete.
    pub fn is_removed(&self, row: &Value) -> bool {
        Entry::of(row) == Entry::Removed
    }
}

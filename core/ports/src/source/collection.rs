//! What a source can say about itself.

use inlet_value::{FieldType, Value};

/// A table, a sheet, a file, or the stream of a program.
#[derive(Debug, Clone, Default)]
pub struct Collection {
    pub name: String,
    /// With its schema, which `name` may leave out.
    pub qualified_name: Option<String>,
    /// The keys of an action that reads it.
    pub settings: Vec<(&'static str, String)>,
    /// The file that it was found in.
    pub file: Option<String>,
    /// It repeats other collections, as a view does, and so is taken only by its name.
    pub is_derived: bool,
    /// With their types, where the source declares them.
    pub columns: Vec<(String, Option<FieldType>)>,
    /// The JSON Schema of its rows, where the source has one in place of columns.
    pub schema: Value,
    pub key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
}

#[derive(Debug, Clone)]
pub struct ForeignKey {
    /// The name of the collection that it refers to.
    pub collection: String,
    /// Each of its columns, with the other collection's.
    pub columns: Vec<(String, String)>,
}

//! A kind of record in the target, and its fields.

use inlet_expr::Expr;
use inlet_value::time::StampFormat;
use inlet_value::{FieldType, UuidStyle};

#[derive(Debug, Clone, Default)]
pub struct Entity {
    /// The key that the entity was first saved with, which links and Inlet's own table go on using after a rename.
    /// Users see [`Self::name`].
    pub key: String,
    pub renamed_to: Option<String>,
    pub was: Option<String>,
    /// The application's own table, collection path or Emporix type. If absent, the name comes from the key.
    pub table: Option<String>,
    /// The column or attribute that holds a record's id. It is not among `fields`.
    pub id_field: String,
    pub fields: Vec<Field>,
    /// The distinct sets of fields by which the package's mappings find existing records.
    pub lookups: Vec<Vec<usize>>,
    /// `onDelete.set`, by field. Each expression reads no row and fits its field. Empty where deletes are hard.
    pub on_delete: Vec<(usize, Expr)>,
    /// `onCreate.set` and `onUpdate.set`, likewise.
    pub on_create: Vec<(usize, Expr)>,
    pub on_update: Vec<(usize, Expr)>,
    /// `storedAs`, by field. Each suits its field's type.
    pub stored_as: Vec<(usize, StoredAs)>,
}

/// How a SQLite column spells its values.
#[derive(Debug, Clone)]
pub enum StoredAs {
    Time(StampFormat),
    /// `2030-01-02 03:04:05.678000` in UTC, without the fraction if that is zero.
    SqlTime,
    /// The words for true and for false.
    Boolean([String; 2]),
    Uuid(UuidStyle),
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Field {
    pub name: String,
    pub kind: FieldType,
    pub required: bool,
}

impl Entity {
    /// Its key in the package as written.
    pub fn name(&self) -> &str {
        self.renamed_to.as_ref().unwrap_or(&self.key)
    }

    /// Whether the entity takes its fields from its table's columns, and those haven't been read yet.
    pub fn is_undescribed(&self) -> bool {
        self.table.is_some() && self.fields.is_empty()
    }

    /// How many records with one key tell one match from several. Some of them may be marked as deleted.
    pub fn enough_hits(&self) -> usize {
        if self.on_delete.is_empty() { 2 } else { 100 }
    }

    pub fn is_delete_mark(&self, field: usize) -> bool {
        self.on_delete.iter().any(|(mark, _)| *mark == field)
    }

    /// The fields that `onCreate` or `onUpdate` gives a new record, with their expressions. `onCreate` takes precedence.
    pub fn set_on_create(&self) -> impl Iterator<Item = &(usize, Expr)> {
        let is_free = |(field, _): &&(usize, Expr)| self.on_create.iter().all(|(other, _)| other != field);
        self.on_create.iter().chain(self.on_update.iter().filter(is_free))
    }

    /// Whether a change to the field says nothing about the record. A delete mark always does.
    pub fn is_bookkeeping(&self, field: usize) -> bool {
        self.on_create.iter().chain(&self.on_update).any(|(other, _)| *other == field) && !self.is_delete_mark(field)
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|candidate| candidate.name == field)
    }
}

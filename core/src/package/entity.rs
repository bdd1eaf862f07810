//! The application's records and their fields.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::grammar::{Choice, keys};
use super::names::{Declared, Distinct, Key};
use super::report::{Report, Span};
use super::slot::{List, Named, Slot};
use crate::plan::{Entity, Field, FieldType, TargetKind};
use crate::value::Digest;

const DEFAULT_ID_FIELD: &str = "id";
const MAX_FIELDS: usize = 1000;

keys! {
    pub struct WrittenEntity is "an entity" {
        /// Names the entity, and its table unless `table` does.
        Required "key" => key: Key,
        /// The fields by name, each as a type or as a map with `type`.
        Required "fields" => fields: Named<WrittenField>,
        /// A table that the application has already. Inlet never alters it.
        Optional "table" => table: String,
        /// The column or attribute that holds a record's id. Default: `id`.
        Optional "idField" => id_field: String,
    }
    not built: ["onDelete", "path"]
}

keys! {
    pub struct WrittenField is "a field" {
        /// What the field holds. A value that doesn't fit rejects its row.
        Required "type" => kind: TypeName,
        /// Rejects a row that has no value for the field. Default: false.
        Optional "required" => required: bool,
        /// The values that the field may hold, as a list.
        Required "values" for ["enum"] => values: List<String>,
    }
    not built: ["entity"]
}

#[derive(Clone, Copy)]
pub enum TypeName {
    Text,
    Integer,
    Decimal,
    Boolean,
    Date,
    DateTime,
    Enum,
    Json,
    Array,
}

impl Choice for TypeName {
    const WHAT: &str = "field type";
    const WORDS: &[(&str, Self)] = &[
        ("text", Self::Text),
        ("integer", Self::Integer),
        ("decimal", Self::Decimal),
        ("boolean", Self::Boolean),
        ("date", Self::Date),
        ("datetime", Self::DateTime),
        ("enum", Self::Enum),
        ("json", Self::Json),
        ("array", Self::Array),
    ];
    const NOT_BUILT: &[&str] = &["ref"];
}

pub struct CheckedEntity<'a> {
    written: &'a WrittenEntity,
    /// In the order of the plan's.
    pub fields: Vec<CheckedField<'a>>,
    positions: HashMap<&'a str, usize>,
    /// Without lookups, which the mappings decide.
    pub plan: Arc<Entity>,
}

pub struct CheckedField<'a> {
    pub written: &'a Slot<WrittenField>,
    /// `None` if it couldn't be read.
    pub plan: Option<Field>,
}

pub fn check_entities<'a>(
    written: &'a Slot<List<WrittenEntity>>,
    is_whole: bool,
    target: Option<&TargetKind>,
    report: &mut Report,
) -> Declared<CheckedEntity<'a>> {
    let mut entities = Declared::new("entity", is_whole && written.is_whole());
    let mut tables = HashMap::new();
    for entity in written.values() {
        entities.declare(&entity.key, entity.check(report), report);
        let Some((table, at)) = entity.table() else { continue };
        check_table_name(table, entity.table.is_given(), target, at, report);
        let key = entity.key.text().unwrap_or_default();
        let first = *tables.entry(table.to_lowercase()).or_insert(key);
        if !first.eq_ignore_ascii_case(key) {
            let help = "Give each entity its own table. Several mappings can write one entity.";
            report.add(at, format!("the table `{table}` belongs to the entity `{first}` already"), help);
        }
    }
    entities
}

fn check_table_name(table: &str, is_given: bool, target: Option<&TargetKind>, at: Span, report: &mut Report) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let help = match target {
        Some(TargetKind::DynamoDb) => {
            if !is_given || (3..=255).contains(&table.len()) && table.bytes().all(is_plain) {
                return;
            }
            "DynamoDB takes 3 to 255 ASCII letters, digits and `_-.`."
        }
        _ if table.to_lowercase().starts_with("sqlite_") => "SQLite keeps names that begin with `sqlite_` for itself.",
        _ if table.contains(char::is_control) => "Remove its control characters.",
        _ => return,
    };
    report.add(at, format!("`{table}` can't be the name of a table"), help);
}

impl WrittenEntity {
    fn table(&self) -> Option<(&str, Span)> {
        if self.table.is_given() {
            return Some((self.table.get()?, self.table.at));
        }
        Some((self.key.text()?, self.key.at))
    }

    fn check(&self, report: &mut Report) -> CheckedEntity<'_> {
        let id_field = self.id_field.get().map_or(DEFAULT_ID_FIELD, String::as_str);
        let written = self.fields.get().map_or(&[][..], |fields| &fields.0);
        if written.len() > MAX_FIELDS {
            let message = format!("the entity has more than the limit of {MAX_FIELDS} fields");
            report.add(self.fields.name_at, message, "Keep the rarely used ones in a `json` field.");
        }
        let mut names = Distinct::new("field");
        let mut fields = Vec::new();
        for field in written {
            let name = &field.name;
            names.claim(name, field.name_at, report);
            if name.trim().is_empty() || name.contains(char::is_control) {
                report.add(field.name_at, format!("`{name}` can't be the name of a field"), "Give it a visible name.");
            } else if name.eq_ignore_ascii_case(id_field) && !self.id_field.is_broken() {
                let help =
                    "Every record has that field already. Give the source's id another name, such as `sourceId`.";
                report.add(field.name_at, format!("`{name}` collides with the id field `{id_field}`"), help);
            }
            fields.push(CheckedField { written: field, plan: field.get().and_then(|field| field.plan(name, report)) });
        }
        let plan = Entity {
            key: self.key.text().unwrap_or_default().into(),
            table: self.table.cloned(),
            id_field: id_field.into(),
            on_delete: Vec::new(),
            fields: fields.iter().filter_map(|field| field.plan.clone()).collect(),
            lookups: Vec::new(),
        };
        let positions = written.iter().enumerate().map(|(position, field)| (field.name.as_str(), position)).collect();
        CheckedEntity { written: self, fields, positions, plan: Arc::new(plan) }
    }
}

impl WrittenField {
    fn plan(&self, name: &str, report: &mut Report) -> Option<Field> {
        let kind = match self.kind.get()? {
            TypeName::Text => FieldType::Text,
            TypeName::Integer => FieldType::Integer,
            TypeName::Decimal => FieldType::Decimal,
            TypeName::Boolean => FieldType::Boolean,
            TypeName::Date => FieldType::Date,
            TypeName::DateTime => FieldType::DateTime,
            TypeName::Enum => FieldType::Enum(self.enum_values(report)?),
            TypeName::Json => FieldType::Json,
            TypeName::Array => FieldType::Array,
        };
        Some(Field { name: name.into(), kind, required: self.required.cloned().unwrap_or(false) })
    }

    fn enum_values(&self, report: &mut Report) -> Option<Vec<String>> {
        if !self.values.is_whole() {
            return None;
        }
        if self.values.items().is_empty() {
            report.add(self.values.at, "`values` is empty", "List the values that the field may hold.");
            return None;
        }
        let mut seen = HashSet::new();
        for item in self.values.items() {
            if let Some(value) = item.get().filter(|value| !seen.insert(*value)) {
                report.add(item.at, format!("the value `{value}` is listed twice"), "Keep one of them.");
            }
        }
        Some(self.values.values().cloned().collect())
    }
}

impl CheckedEntity<'_> {
    /// The position of the field that a mapping names.
    pub fn find(&self, reference: &Slot<String>, report: &mut Report) -> Option<usize> {
        let name = reference.get()?;
        let position = self.positions.get(name.as_str()).copied();
        if position.is_some() || self.written.fields.is_broken() {
            return position;
        }
        if *name == self.plan.id_field {
            let help = "Declare a field such as `sourceId` in the entity, and write the source's id there.";
            report.add(reference.at, format!("`{name}` is the record's own id, which no mapping can write"), help);
        } else {
            report.unknown(reference.at, "field", name, self.fields.iter().map(|field| field.written.name.as_str()));
        }
        None
    }

    /// Of where the records are, and of the fields at these positions.
    pub fn digest(&self, positions: impl IntoIterator<Item = usize>) -> Digest {
        let fields = positions.into_iter().map(|position| self.fields[position].written);
        let fields = super::tree::digest_by_name(fields.map(|field| (field.name.as_str(), field.digest)));
        self.written.origin.digest_without(&["fields"]).then(fields)
    }
}

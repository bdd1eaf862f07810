//! The application's records and their fields.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use inlet_plan::{Entity, Field, Mixin, TargetKind};
use inlet_value::{Digest, FieldType};

use super::bookkeeping::{self, WrittenSet};
use super::config_field::{ConfigField, List, Named};
use super::grammar::{Choice, keys};
use super::names::{Declared, Distinct, PackageKey};
use super::report::{Report, TextSpan};
use super::stored_as;

const DEFAULT_ID_FIELD: &str = "id";
const MAX_FIELDS: usize = 1000;

keys! {
    pub struct WrittenEntity is "an entity" {
        /// Names the entity, and its table unless `table` does.
        Required "key" => key: PackageKey,
        /// The key that it had before, where Inlet can't tell a rename by itself. Its records and links stay.
        Optional "was" => was: PackageKey,
        /// The fields by name, each as a type or as a map with `type`. Left out, they are the columns of `table`.
        Optional "fields" => fields: Named<WrittenField>,
        /// A table that the application has already. Inlet never alters it.
        Optional "table" => table: String,
        /// The column or attribute that holds a record's id. Default: `id`.
        Optional "idField" => id_field: String,
        /// Makes deletes soft: the record stays, and these fields are set.
        Optional "onDelete" => on_delete: WrittenSet,
        /// Bookkeeping fields that are set in each new record.
        Optional "onCreate" => on_create: WrittenSet,
        /// Bookkeeping fields that are set with each write, in a new record too.
        Optional "onUpdate" => on_update: WrittenSet,
        /// The entity's collection, behind an `http` target's `baseUrl`. Default: the key.
        Optional "path" => path: String,
        /// The Emporix mixin that holds the fields. Default: the key.
        Optional "mixin" => mixin: String,
        /// The URL of that mixin's schema.
        Optional "mixinUrl" => mixin_url: String,
    }
}

keys! {
    pub struct WrittenField is "a field" {
        /// What the field holds. A value that doesn't fit rejects its row.
        Required "type" => kind: TypeName,
        /// Rejects a row that has no value for the field. Default: false.
        Optional "required" => required: bool,
        /// The values that the field may hold, as a list.
        Required "values" for ["enum"] => values: List<String>,
        /// The entity whose records the field refers to.
        Required "entity" for ["ref"] => entity: PackageKey,
        /// How a SQLite column spells a date, an instant, a boolean or a UUID. Default: as the application does.
        Optional "storedAs" => stored_as: String,
    }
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
    Ref,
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
        ("ref", Self::Ref),
        ("json", Self::Json),
        ("array", Self::Array),
    ];
}

impl TypeName {
    /// `None` for a type that needs further keys.
    pub fn plain(self) -> Option<FieldType> {
        Some(match self {
            Self::Text => FieldType::Text,
            Self::Integer => FieldType::Integer,
            Self::Decimal => FieldType::Decimal,
            Self::Boolean => FieldType::Boolean,
            Self::Date => FieldType::Date,
            Self::DateTime => FieldType::DateTime,
            Self::Json => FieldType::Json,
            Self::Array => FieldType::Array,
            Self::Enum | Self::Ref => return None,
        })
    }
}

pub struct CheckedEntity<'a> {
    written: &'a WrittenEntity,
    /// In the same order as the fields of `plan`.
    pub fields: Vec<CheckedField<'a>>,
    positions: HashMap<&'a str, usize>,
    /// Without lookups, which the mappings decide.
    pub plan: Arc<Entity>,
}

pub struct CheckedField<'a> {
    pub written: &'a ConfigField<WrittenField>,
    /// `None` if it couldn't be read.
    pub plan: Option<Field>,
}

pub fn check_entities<'a>(
    written: &'a ConfigField<List<WrittenEntity>>,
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
    for field in entities.values().flat_map(|entity| &entity.fields).filter_map(|field| field.written.get()) {
        entities.find(&field.entity, report);
    }
    entities
}

fn check_table_name(table: &str, is_given: bool, target: Option<&TargetKind>, at: TextSpan, report: &mut Report) {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    let help = match target {
        Some(TargetKind::DynamoDb) => {
            if !is_given || (3..=255).contains(&table.len()) && table.bytes().all(is_plain) {
                return;
            }
            "DynamoDB takes 3 to 255 ASCII letters, digits and `_-.`."
        }
        None | Some(TargetKind::Sqlite { .. }) if table.to_lowercase().starts_with("sqlite_") => {
            "SQLite keeps names that begin with `sqlite_` for itself."
        }
        _ if table.contains(char::is_control) => "Remove its control characters.",
        _ => return,
    };
    report.add(at, format!("`{table}` can't be the name of a table"), help);
}

impl WrittenEntity {
    /// Reports keys that belong to another kind of target.
    pub fn check_suits(&self, target: Option<&TargetKind>, report: &mut Report) {
        if let Some(TargetKind::Http(_)) = target {
            self.table.refuse("is not for an `http` target", "Name the collection with `path`.", report);
            if self.path.get().is_some_and(|path| path.contains("://") || path.contains(['#', '{'])) {
                let help = "Put the server into the target's `baseUrl`. A record's id is appended by itself.";
                report.add(self.path.at, "this is not the path of a collection", help);
            }
        } else {
            self.path.refuse("is only for an `http` target", "Name an existing table with `table`.", report);
        }
        if let Some(TargetKind::Emporix(_)) = target {
            self.id_field.refuse("is not for an `emporix` target", "An instance's id is always `id`.", report);
        } else {
            for key in [&self.mixin, &self.mixin_url] {
                key.refuse("is only for an `emporix` target", "Remove it.", report);
            }
        }
        if !matches!(target, None | Some(TargetKind::Sqlite { .. })) {
            for field in self.fields.entries().iter().filter_map(ConfigField::get) {
                field.stored_as.refuse("is only for a `sqlite` target", "Remove it.", report);
            }
        }
        let has_columns = matches!(target, None | Some(TargetKind::Sqlite { .. } | TargetKind::Postgres(_)));
        if !(self.fields.is_given() || has_columns && self.table.is_given()) {
            let help = "Add them, each with its type. Only an SQLite or PostgreSQL `table` can give them by itself.";
            self.origin.report_missing("an entity needs `fields`", help, report);
        }
    }

    pub fn mixin(&self) -> Option<(String, Mixin)> {
        let key = self.key.text()?.to_owned();
        let type_id = self.table.cloned().unwrap_or_else(|| key.to_ascii_uppercase());
        Some((key.clone(), Mixin { type_id, name: self.mixin.cloned().unwrap_or(key), url: self.mixin_url.cloned() }))
    }

    /// Whether the fields come from the table's columns. [`super::tables`] gives those the position of the `table` key.
    fn has_its_tables_fields(&self) -> bool {
        self.table.is_given() && self.fields.name_at == self.table.name_at
    }

    fn table(&self) -> Option<(&str, TextSpan)> {
        let named = self.table.or(&self.path);
        if named.is_given() {
            return Some((named.get()?, named.at));
        }
        Some((self.key.text()?, self.key.at))
    }

    fn check(&self, report: &mut Report) -> CheckedEntity<'_> {
        let id_field = self.id_field.get().map_or(DEFAULT_ID_FIELD, String::as_str);
        let written = self.fields.entries();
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
            was: self.was.text().map(Into::into),
            table: self.table.or(&self.path).cloned(),
            id_field: id_field.into(),
            fields: fields.iter().filter_map(|field| field.plan.clone()).collect(),
            ..Entity::default()
        };
        let positions = written.iter().enumerate().map(|(position, field)| (field.name.as_str(), position)).collect();
        let mut entity = CheckedEntity { written: self, fields, positions, plan: Arc::new(plan) };
        let [on_delete, on_create, on_update] =
            bookkeeping::plan([&self.on_delete, &self.on_create, &self.on_update], &entity, report);
        let stored_as = entity.fields.iter().filter_map(|field| {
            let (written, plan) = (&field.written.get()?.stored_as, field.plan.as_ref()?);
            Some((entity.plan.position(&plan.name)?, stored_as::plan(written, &plan.kind, report)?))
        });
        let stored_as = stored_as.collect();
        entity.plan = Arc::new(Entity { on_delete, on_create, on_update, stored_as, ..Entity::clone(&entity.plan) });
        entity
    }
}

impl WrittenField {
    fn plan(&self, name: &str, report: &mut Report) -> Option<Field> {
        let kind = match self.kind.get()? {
            TypeName::Enum => FieldType::Enum(self.enum_values(report)?),
            TypeName::Ref => FieldType::Ref(self.entity.text()?.into()),
            other => other.plain()?,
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
    pub fn has(&self, field: &str) -> bool {
        self.positions.contains_key(field)
    }

    /// Whether the field is certainly absent.
    pub fn lacks(&self, field: &str) -> bool {
        !self.has(field) && self.written.fields.get().is_some()
    }

    pub fn requires(&self, field: &str) -> bool {
        self.plan.field(field).is_some_and(|field| field.required)
    }

    /// Whether it has the field that a mapping names.
    pub fn find(&self, reference: &ConfigField<String>, report: &mut Report) -> bool {
        let Some(name) = reference.get() else { return false };
        if !self.lacks(name) {
            return self.has(name);
        }
        if *name == self.plan.id_field {
            let help = "Declare a field such as `sourceId` in the entity, and write the source's id there.";
            report.add(reference.at, format!("`{name}` is the record's own id, which no mapping can write"), help);
        } else {
            let names = self.fields.iter().map(|field| field.written.name.as_str());
            if self.plan.table.is_some() && inlet_value::closest(name, names.clone()).is_none() {
                let help = "An entity with `fields` has only those. Check the name, or add it there.";
                report.add(reference.at, format!("unknown field `{name}`"), help);
            } else {
                report.unknown(reference.at, "field", name, names);
            }
        }
        false
    }

    /// A digest of where the records are stored, and of those named fields that the entity has.
    pub fn digest<'b>(&self, names: impl IntoIterator<Item = &'b str>) -> Digest {
        let fields = names.into_iter().filter_map(|name| Some(self.fields[*self.positions.get(name)?].written));
        // A column's new type must be detected as a schema change, and must not count as a change of the mapping.
        let fields = fields.filter(|_| !self.written.has_its_tables_fields());
        let fields = super::tree::digest_by_name(fields.map(|field| (field.name.as_str(), field.digest)));
        self.written.origin.digest_without(&["fields", "was", "onCreate", "onUpdate"]).then(fields)
    }
}

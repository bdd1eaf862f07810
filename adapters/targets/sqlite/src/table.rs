//! An entity's table as it is declared right now, and the reading of its records.

use inlet_plan::{Entity, Field};
use inlet_ports::{IdSource, Record};
use inlet_value::{Fault, FieldType, RecordId, Result, UuidStyle, Value};
use rusqlite::types::ValueRef;
use rusqlite::{CachedStatement, Connection, OptionalExtension, Row};

use super::cell::{self, Affinity, SqliteCell};
use super::own_table;
use crate::conventions::Conventions;
use crate::database::SqliteResult;
use crate::spelling::Spelling;

pub struct SqliteTable<'a> {
    pub entity: &'a Entity,
    /// Quoted, as is `id`.
    pub name: String,
    pub id: String,
    pub ids: Ids,
    /// The column that orders rows by arrival: a row whose id the table assigns has a higher value than all earlier
    /// rows.
    pub arrival: Option<String>,
    pub has_row_ids: bool,
    /// The id column is a foreign key.
    pub has_foreign_id: bool,
    pub id_column: SqliteColumn,
    /// The `CREATE` statement.
    pub sql: String,
    /// Empty until [`crate::conventions::KnownConventions`] has filled it in.
    pub conventions: Conventions,
    /// Per field.
    pub columns: Vec<Option<SqliteColumn>>,
    /// The names of all columns that aren't generated, the entity's or not.
    pub stored_columns: Vec<String>,
    /// The stored columns that are neither the id nor a field.
    pub unlisted: Vec<SqliteColumn>,
    pub indexes: Vec<SqliteIndex>,
    pub is_own: bool,
    /// The table is Inlet's own, and the application has added no constraint to it except unique indexes.
    pub is_plain: bool,
    pub has_triggers: bool,
    pub has_conflict_clause: bool,
}

#[derive(Clone)]
pub struct SqliteColumn {
    pub name: String,
    /// The default, as SQL.
    pub default: Option<String>,
    pub declared: String,
    pub affinity: Affinity,
    /// It has a default or is generated.
    pub fills_itself: bool,
    pub is_generated: bool,
    pub is_not_null: bool,
    is_primary: bool,
}

impl SqliteColumn {
    /// Django and SQLAlchemy declare a UUID so, and store it without hyphens.
    pub fn is_for_hex_uuids(&self) -> bool {
        self.declared.eq_ignore_ascii_case("char(32)")
    }

    pub fn is_for_times(&self) -> bool {
        self.declared.split('(').next().is_some_and(|name| name.eq_ignore_ascii_case("time"))
    }
}

pub struct SqliteIndex {
    pub is_unique: bool,
    /// Name and collation. An expression has no name.
    pub columns: Vec<(Option<String>, String)>,
}

/// Where a new record's id comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ids {
    Given,
    RowId {
        is_autoincrement: bool,
    },
    ColumnDefault,
    /// A column of numbers that SQLite doesn't fill, such as `BIGINT PRIMARY KEY`.
    NextNumber,
}

impl Ids {
    pub fn source(self) -> IdSource {
        match self {
            Self::Given => IdSource::Given,
            Self::RowId { is_autoincrement: true } | Self::ColumnDefault => IdSource::Assigned,
            Self::RowId { is_autoincrement: false } | Self::NextNumber => IdSource::Recycled,
        }
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn name_of(entity: &Entity) -> &str {
    entity.table.as_deref().map_or(&entity.key, |table| table.strip_prefix("main.").unwrap_or(table))
}

impl<'a> SqliteTable<'a> {
    pub fn inspect(connection: &Connection, entity: &'a Entity) -> SqliteResult<Option<Self>> {
        let name = name_of(entity);
        let found = connection
            .prepare_cached(
                "SELECT sql, (SELECT strict FROM pragma_table_list(?1) WHERE schema = 'main'),
                    EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE),
                    EXISTS (SELECT 1 FROM pragma_index_list(?1, 'main') WHERE origin = 'pk'),
                    (SELECT type = 'table' AND NOT wr FROM pragma_table_list(?1) WHERE schema = 'main')
                 FROM sqlite_schema WHERE type IN ('table', 'view') AND name = ?1 COLLATE NOCASE",
            )?
            .query_row([name], |row| <(String, bool, bool, bool, bool)>::try_from(row))
            .optional()?;
        let Some((sql, is_strict, has_triggers, has_key_index, has_row_ids)) = found else { return Ok(None) };
        let (columns, indexes) = (columns(connection, name, is_strict)?, indexes(connection, name)?);
        let named = |name: &str| columns.iter().find(|column| column.name.eq_ignore_ascii_case(name));
        let says = |keyword: &str| sql.split(|c: char| !is_word(c)).any(|word| word.eq_ignore_ascii_case(keyword));

        let is_row_id = |column: &SqliteColumn| column.is_primary && !has_key_index;
        let Some(id) = named(&entity.id_field).filter(|id| is_row_id(id) || is_unique(id, &indexes)) else {
            return Err(Fault::permanent(format!("the table `{name}` has no unique column `{}`", entity.id_field))
                .remedy("Set the entity's `idField` to the table's primary key or to another unique column.")
                .into());
        };
        let ids = match id.affinity {
            _ if is_row_id(id) => Ids::RowId { is_autoincrement: says("AUTOINCREMENT") },
            _ if id.declared.eq_ignore_ascii_case("BLOB") => {
                return Err(Fault::permanent(format!("the ids of the table `{name}` are blobs"))
                    .remedy("Set the entity's `idField` to a unique column of text or integers.")
                    .into());
            }
            _ if !id.declared.to_ascii_uppercase().contains("INT") => Ids::Given,
            _ if id.fills_itself => Ids::ColumnDefault,
            _ => Ids::NextNumber,
        };
        let arrival = match ids {
            Ids::RowId { .. } | Ids::NextNumber => Some(quoted(&entity.id_field)),
            Ids::ColumnDefault if has_row_ids => Some("_rowid_".to_owned()),
            Ids::ColumnDefault | Ids::Given => None,
        };
        let has_foreign_id = says("REFERENCES")
            && connection
                .prepare_cached(r#"SELECT 1 FROM pragma_foreign_key_list(?1, 'main') GROUP BY id HAVING count(*) = 1 AND "from" = ?2"#)?
                .exists([name, &id.name])?;
        let is_unlisted = |column: &&SqliteColumn| {
            let mut listed = entity.fields.iter().map(|field| &field.name).chain([&entity.id_field]);
            !column.is_generated && !listed.any(|name| name.eq_ignore_ascii_case(&column.name))
        };
        Ok(Some(Self {
            entity,
            unlisted: columns.iter().filter(is_unlisted).cloned().collect(),
            name: format!("main.{}", quoted(name)),
            id: quoted(&entity.id_field),
            ids,
            arrival,
            has_row_ids,
            has_foreign_id,
            id_column: id.clone(),
            conventions: Conventions::default(),
            columns: entity.fields.iter().map(|field| named(&field.name).cloned()).collect(),
            stored_columns: columns
                .iter()
                .filter(|column| !column.is_generated)
                .map(|column| column.name.clone())
                .collect(),
            indexes,
            is_own: sql.contains(own_table::MARK),
            is_plain: sql.contains(own_table::MARK) && !["CHECK", "REFERENCES", "AS"].into_iter().any(says),
            has_triggers,
            has_conflict_clause: says("CONFLICT"),
            sql,
        }))
    }

    pub fn require_every_column(&self) -> Result<()> {
        let fields = self.entity.fields.iter().zip(&self.columns);
        let missing: Vec<_> =
            fields.filter(|(_, column)| column.is_none()).map(|(field, _)| format!("`{}`", field.name)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(Fault::permanent(format!("the table `{}` has no column {}", name_of(self.entity), missing.join(", ")))
            .remedy(
                "Add the column or correct the entity's fields. Inlet doesn't alter a table that it didn't create.",
            ))
    }

    pub fn fields(&self, connection: &Connection) -> rusqlite::Result<Vec<Field>> {
        let is_id = |column: &SqliteColumn| column.name.eq_ignore_ascii_case(&self.entity.id_field);
        let columns = columns(connection, name_of(self.entity), false)?.into_iter();
        let field = |column: SqliteColumn| {
            // Django declares a `JSONField` as text with this check.
            let is_json = self.sql.contains(&format!("JSON_VALID({})", quoted(&column.name)));
            let kind = if is_json { FieldType::Json } else { cell::field_type(&column.declared)? };
            Some(Field { kind, name: column.name, required: false })
        };
        Ok(columns.filter(|column| !is_id(column) && !column.is_generated).filter_map(field).collect())
    }

    pub fn is_empty(&self, connection: &Connection) -> rusqlite::Result<bool> {
        Ok(!connection.prepare_cached(&format!("SELECT 1 FROM {}", self.name))?.exists([])?)
    }

    pub fn has(&self, connection: &Connection, ids: &[RecordId]) -> rusqlite::Result<Vec<bool>> {
        let mut select = connection.prepare_cached(&format!("SELECT 1 FROM {} WHERE {}", self.name, self.has_id()))?;
        let found = self.scan_for_ids(connection, ids)?;
        ids.iter().zip(found).map(|(id, is_found)| Ok(is_found || select.exists([id.as_str()])?)).collect()
    }

    /// Which of the ids are found by a short scan of the id index. A full run asks for derived ids in order, and
    /// stepping from one to the next is several times quicker than looking each up.
    fn scan_for_ids(&self, connection: &Connection, ids: &[RecordId]) -> rusqlite::Result<Vec<bool>> {
        let (Self { name, id, .. }, mut found) = (self, vec![false; ids.len()]);
        let Some(first) = ids.first().filter(|_| self.is_own) else { return Ok(found) };
        let mut walk = connection.prepare_cached(&format!("SELECT {id} FROM {name} WHERE {id} >= ? ORDER BY {id}"))?;
        let (mut rows, mut wanted) = (walk.query([first.as_str()])?, ids.iter().zip(&mut found).peekable());
        for _ in 0..2 * ids.len() {
            let Some(row) = rows.next()?.filter(|_| wanted.peek().is_some()) else { break };
            let ValueRef::Text(stored) = row.get_ref(0)? else { break };
            while let Some((id, is_found)) = wanted.next_if(|(id, _)| id.as_str().as_bytes() <= stored) {
                *is_found = id.as_str().as_bytes() == stored;
            }
        }
        Ok(found)
    }

    pub fn column(&self, field: usize) -> String {
        quoted(&self.entity.fields[field].name)
    }

    /// Selects the id and then `fields`, from rows that have an id.
    pub fn select(&self, fields: impl IntoIterator<Item = usize>) -> String {
        let column = |field: usize| if self.columns[field].is_some() { self.column(field) } else { "NULL".into() };
        let list: Vec<_> = std::iter::once(self.id.clone()).chain(fields.into_iter().map(column)).collect();
        format!("SELECT {} FROM {} WHERE {} IS NOT NULL", list.join(", "), self.name, self.id)
    }

    pub fn select_records(&self) -> String {
        self.select(0..self.columns.len())
    }

    /// The id in `?1`, as the column holds it.
    fn id_parameter(&self) -> &'static str {
        match self.id_column.affinity {
            Affinity::None => "iif(CAST(CAST(?1 AS INTEGER) AS TEXT) = ?1, CAST(?1 AS INTEGER), ?1)",
            _ => "?1",
        }
    }

    /// A condition on the id in `?1`.
    pub fn has_id(&self) -> String {
        let Self { name, id, .. } = self;
        match self.id_column.affinity {
            // A link may have the id from before it lost its hyphens.
            _ if self.has_hex_ids() => {
                format!(
                    "{id} = iif(length(?1) = 36, coalesce((SELECT {id} FROM {name} WHERE {id} = ?1), replace(?1, '-', '')), ?1)"
                )
            }
            Affinity::None => format!("{} IN (?1, {})", self.id, self.id_parameter()),
            _ => format!("{} = ?1", self.id),
        }
    }

    fn has_hex_ids(&self) -> bool {
        self.conventions.id_style == UuidStyle::Hex
    }

    /// The column by which the rows can be read without an index.
    pub fn scan_order(&self) -> &str {
        if self.has_row_ids { "_rowid_" } else { &self.id }
    }

    pub fn spelling(&self, field: usize) -> &Spelling {
        self.conventions.fields.get(field).unwrap_or(&Spelling::Plain)
    }

    /// A cell that reads back as the value, or `None` if the field's column would change it.
    pub fn encode<'v>(&self, field: usize, value: &'v Value) -> Option<SqliteCell<'v>> {
        let (kind, spelling) = (&self.entity.fields[field].kind, self.spelling(field));
        let affinity = self.columns[field].as_ref().map_or(Affinity::None, |column| column.affinity);
        if !spelling.applies_to(value) {
            return cell::encode(value, kind, affinity);
        }
        Some(match spelling.write(value)? {
            Value::Number(number) => SqliteCell::Owned(number.to_i64()?.into()),
            text => SqliteCell::Spelled(text.spelled()),
        })
    }

    pub fn decode(&self, field: usize, stored: ValueRef<'_>) -> Value {
        match (self.spelling(field), &self.entity.fields[field].kind) {
            (Spelling::Plain | Spelling::Uuid(_), kind) => cell::decode(stored, kind),
            (spelling, kind) => spelling.read(cell::plain(stored), kind),
        }
    }

    pub fn record(&self, row: &Row<'_>) -> rusqlite::Result<Record> {
        let mut values = Vec::with_capacity(self.columns.len());
        for field in 0..self.columns.len() {
            values.push(self.decode(field, row.get_ref(field + 1)?));
        }
        Ok(Record::new(record_id(row)?, values))
    }

    pub fn by_id(&'a self, connection: &'a Connection) -> rusqlite::Result<ById<'a>> {
        let select = connection.prepare_cached(&format!("{} AND {}", self.select_records(), self.has_id()))?;
        Ok(ById { table: self, select })
    }

    pub fn page(&self, connection: &Connection, after: Option<&str>, limit: usize) -> rusqlite::Result<Vec<Record>> {
        let behind = after.map_or_else(String::new, |_| format!("AND {} > {}", self.id, self.id_parameter()));
        connection
            .prepare_cached(&format!("{} {behind} ORDER BY {}", self.select_records(), self.id))?
            .query_map(rusqlite::params_from_iter(after), |row| self.record(row))?
            .take(limit)
            .collect()
    }
}

pub struct ById<'a> {
    table: &'a SqliteTable<'a>,
    select: CachedStatement<'a>,
}

impl ById<'_> {
    pub fn read(&mut self, id: &RecordId) -> rusqlite::Result<Option<Record>> {
        let record = self.select.query_row([id.as_str()], |row| self.table.record(row)).optional()?;
        Ok(record.map(|record| {
            if self.table.has_hex_ids() && record.id.is_same(id) { Record { id: id.clone(), ..record } } else { record }
        }))
    }
}

/// Reads the id from a row's first column.
pub fn record_id(row: &Row<'_>) -> rusqlite::Result<RecordId> {
    Ok(RecordId(match cell::plain(row.get_ref(0)?) {
        Value::Text(text) => text,
        other => other.to_text().into(),
    }))
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '"'
}

fn is_unique(column: &SqliteColumn, indexes: &[SqliteIndex]) -> bool {
    indexes.iter().any(|index| index.is_unique && matches!(&*index.columns, [(Some(only), _)] if *only == column.name))
}

fn columns(connection: &Connection, table: &str, is_strict: bool) -> rusqlite::Result<Vec<SqliteColumn>> {
    connection
        .prepare_cached(
            "SELECT name, type, dflt_value, hidden > 0, pk > 0, \"notnull\" FROM pragma_table_xinfo(?, 'main')",
        )?
        .query_map([table], |row| {
            let (name, declared, default, is_generated, is_primary, is_not_null): (_, String, Option<String>, _, _, _) =
                row.try_into()?;
            let fills_itself = default.is_some() || is_generated;
            Ok(SqliteColumn {
                name,
                default,
                affinity: Affinity::of(&declared, is_strict),
                declared,
                fills_itself,
                is_generated,
                is_not_null,
                is_primary,
            })
        })?
        .collect()
}

fn indexes(connection: &Connection, table: &str) -> rusqlite::Result<Vec<SqliteIndex>> {
    let mut columns =
        connection.prepare_cached("SELECT name, coll FROM pragma_index_xinfo(?, 'main') WHERE key ORDER BY seqno")?;
    connection
        .prepare_cached("SELECT name, \"unique\" FROM pragma_index_list(?, 'main') WHERE NOT partial")?
        .query_map([table], |index| {
            let columns = columns.query_map([index.get::<_, String>(0)?], |column| column.try_into())?;
            Ok(SqliteIndex { is_unique: index.get(1)?, columns: columns.collect::<Result<_, _>>()? })
        })?
        .collect()
}

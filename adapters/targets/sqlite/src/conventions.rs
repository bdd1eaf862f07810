//! Finds out how the application spells each column: by the values that it has stored there or, without any, by its
//! framework.

use std::collections::HashMap;

use chrono_tz::Tz;
use inlet_plan::Entity;
use inlet_value::time::StampFormat;
use inlet_value::{FieldType, UuidStyle, Value, scalar};
use rusqlite::{Connection, Result};

use crate::cell;
use crate::database::SqliteResult;
use crate::spelling::{ClockText, MILLIS_FROM, SECONDS_FROM, Spelling};
use crate::table::{Ids, SqliteColumn, SqliteTable, quoted};

/// How many rows are looked at, from each end of a table.
const SAMPLE: usize = 200;

const BOOLEANS: [[&str; 2]; 8] = [
    ["t", "f"],
    ["T", "F"],
    ["true", "false"],
    ["True", "False"],
    ["TRUE", "FALSE"],
    ["y", "n"],
    ["Y", "N"],
    ["yes", "no"],
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Framework {
    Django,
    Rails,
    Prisma,
    SqlAlchemy,
}

/// The tables in which frameworks keep their migrations.
const FRAMEWORKS: [(&str, Framework); 4] = [
    ("django_migrations", Framework::Django),
    ("ar_internal_metadata", Framework::Rails),
    ("_prisma_migrations", Framework::Prisma),
    ("alembic_version", Framework::SqlAlchemy),
];

#[derive(Clone, Default)]
pub struct Conventions {
    /// Per field.
    pub fields: Vec<Spelling>,
    pub id_style: UuidStyle,
    /// The sample has a value in another spelling than its column's.
    pub has_other_spellings: bool,
    /// The table is Django's, which fails on a whole query if it can't read one value.
    pub is_django: bool,
}

/// By entity, with the declarations that they were found for.
#[derive(Default)]
pub struct KnownConventions(HashMap<String, (String, Conventions)>);

impl KnownConventions {
    pub fn forget(&mut self, entity: &str) {
        self.0.remove(entity);
    }

    /// The entity's table, with its conventions.
    pub fn table<'a>(&mut self, connection: &Connection, entity: &'a Entity) -> SqliteResult<Option<SqliteTable<'a>>> {
        let mut table = match SqliteTable::inspect(connection, entity)? {
            Some(table) if !table.is_own || !entity.stored_as.is_empty() => table,
            plain => return Ok(plain),
        };
        let declarations = format!("{} {:?} {:?}", table.sql, entity.fields, entity.stored_as);
        if self.0.get(&entity.key).is_none_or(|(known, _)| *known != declarations) {
            self.0.insert(entity.key.clone(), (declarations, find(connection, &table)?));
        }
        table.conventions.clone_from(&self.0[&entity.key].1);
        Ok(Some(table))
    }
}

fn find(connection: &Connection, table: &SqliteTable<'_>) -> Result<Conventions> {
    let samples = sample(connection, table)?;
    let framework = FRAMEWORKS.iter().find(|(name, _)| connection.table_exists(Some("main"), name).unwrap_or(false));
    let framework = framework.map(|(_, framework)| *framework);
    let is_django = framework == Some(Framework::Django) && !table.is_own;
    let mut conventions = Conventions { is_django, ..Conventions::default() };
    if !table.is_own && table.ids == Ids::Given {
        conventions.id_style = uuid_style(&table.id_column, &samples[0]).unwrap_or_default();
        conventions.has_other_spellings =
            table.id_column.is_for_hex_uuids() && samples[0].iter().any(is_hyphenated_uuid);
    }
    for (position, (field, values)) in table.entity.fields.iter().zip(&samples[1..]).enumerate() {
        let stored_as = table.entity.stored_as.iter().find(|(other, _)| *other == position);
        let spelling = match (stored_as, table.columns[position].as_ref().filter(|_| !table.is_own), &field.kind) {
            (Some((_, stored_as)), ..) => Some(stored_as.into()),
            (_, Some(column), FieldType::Date | FieldType::DateTime) => {
                let framework =
                    framework.or_else(|| framework_by_declaration(table, column).filter(|_| values.is_empty()));
                time_spelling(connection, column, values, framework)?
            }
            (_, Some(_), FieldType::Boolean) => boolean_spelling(values),
            (_, Some(column), FieldType::Text) if framework.is_some() && column.is_for_times() => {
                Some(Spelling::TimeOfDay(if framework == Some(Framework::Rails) { "2000-01-01 " } else { "" }))
            }
            (_, Some(column), FieldType::Text | FieldType::Ref(_)) => uuid_style(column, values).map(Spelling::Uuid),
            _ => None,
        };
        let spelling = spelling.unwrap_or_default();
        conventions.has_other_spellings |=
            values.iter().any(|value| respelled(&spelling, &field.kind, value).is_some());
        conventions.fields.push(spelling);
    }
    Ok(conventions)
}

/// What a stored value should be replaced by, if anything.
pub fn respelled(spelling: &Spelling, kind: &FieldType, stored: &Value) -> Option<Value> {
    let right = match spelling {
        Spelling::Plain => None,
        Spelling::Uuid(style) => style.respell(stored.as_str().filter(|text| text.contains('-'))?).map(Value::Text),
        _ => spelling.write(&spelling.read(stored.clone(), kind)),
    };
    right.filter(|right| !right.is_null() && right.to_text() != stored.to_text())
}

/// The values that aren't empty: first of the id column, and then per field.
fn sample(connection: &Connection, table: &SqliteTable<'_>) -> Result<Vec<Vec<Value>>> {
    let (mut samples, order) = (vec![Vec::new(); 1 + table.columns.len()], table.scan_order());
    let select = table.select_records();
    let ends = format!(
        "SELECT * FROM ({select} ORDER BY {order} LIMIT {SAMPLE}) UNION SELECT * FROM ({select} ORDER BY {order} DESC LIMIT {SAMPLE})"
    );
    let mut statement = connection.prepare(&ends)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        for (position, values) in samples.iter_mut().enumerate() {
            values.extend(Some(cell::plain(row.get_ref(position)?)).filter(|value| !value.is_empty()));
        }
    }
    Ok(samples)
}

/// For a database without migrations, the framework that declares a column in this style.
fn framework_by_declaration(table: &SqliteTable<'_>, column: &SqliteColumn) -> Option<Framework> {
    let declares = |word: &str| table.sql.contains(&format!("{} {word}", quoted(&column.name)));
    match () {
        () if declares("datetime") => Some(Framework::Django),
        () if declares("DATETIME") && table.sql.contains("(\n    \"") => Some(Framework::Prisma),
        () => None,
    }
}

fn time_spelling(
    connection: &Connection,
    column: &SqliteColumn,
    values: &[Value],
    framework: Option<Framework>,
) -> Result<Option<Spelling>> {
    let framework = framework.filter(|_| cell::field_type(&column.declared) == Some(FieldType::DateTime));
    let is_prisma = framework == Some(Framework::Prisma);
    // A few rows that someone has inserted by hand don't outweigh the framework.
    let seen =
        most_used(values, is_prisma).filter(|(_, count)| framework.is_none() || is_prisma || count * 2 > values.len());
    Ok(match (seen.map(|(spelling, _)| spelling), framework) {
        (
            Some(Spelling::Clock(ClockText { separator: ' ', zone: "", .. })) | None,
            Some(Framework::Django | Framework::Rails),
        ) => Some(Spelling::Clock(ClockText::SQL)),
        (Some(Spelling::Clock(ClockText { separator: ' ', zone: "", .. })) | None, Some(Framework::Prisma)) => {
            Some(prisma_spelling_in_other_columns(connection)?.unwrap_or(Spelling::Format(StampFormat::EpochMillis)))
        }
        (None, Some(Framework::SqlAlchemy)) => Some(Spelling::Clock(ClockText { is_padded: true, ..ClockText::SQL })),
        (seen, _) => seen,
    })
}

/// Prisma's spelling depends on its driver, which only the values in other columns show.
fn prisma_spelling_in_other_columns(connection: &Connection) -> Result<Option<Spelling>> {
    let mut columns = connection.prepare(
        "SELECT t.name, c.name FROM sqlite_schema t JOIN pragma_table_info(t.name, 'main') c
         WHERE t.type = 'table' AND t.rootpage > 0 AND t.name <> '_prisma_migrations' AND c.type = 'DATETIME'",
    )?;
    let mut values = Vec::new();
    for column in columns.query_map([], |row| <(String, String)>::try_from(row))? {
        let (table, column) = column?;
        let mut first =
            connection.prepare(&format!("SELECT {} FROM main.{} LIMIT 10", quoted(&column), quoted(&table)))?;
        values.extend(first.query_map([], |row| Ok(cell::plain(row.get_ref(0)?)))?.collect::<Result<Vec<_>>>()?);
    }
    // This is the spelling of `DEFAULT CURRENT_TIMESTAMP`, and never Prisma's.
    values.retain(|value| value.as_str().is_none_or(|text| !text.contains(' ')));
    Ok(most_used(&values, true).map(|(spelling, _)| spelling))
}

/// The spelling that most values have, and their number. Values in Inlet's own spelling don't count.
fn most_used(values: &[Value], counts_millis: bool) -> Option<(Spelling, usize)> {
    let number = |value: &Value| if let Value::Number(number) = value { number.to_i64() } else { None };
    let numbers: Vec<_> = values.iter().filter_map(number).map(i64::unsigned_abs).collect();
    let epoch = match numbers.iter().max() {
        Some(largest) if counts_millis || *largest >= MILLIS_FROM => Some(StampFormat::EpochMillis),
        Some(largest) if *largest >= SECONDS_FROM => Some(StampFormat::EpochSeconds),
        _ => None,
    };
    let texts: Vec<_> = values.iter().filter_map(clock_text).collect();
    // JavaScript's spelling differs from Inlet's only in whole seconds.
    let is_all_millis = texts.iter().all(|(text, ..)| text.digits == 3);
    let texts: Vec<_> = texts.into_iter().filter(|(_, _, is_inlets)| is_all_millis || !is_inlets).collect();
    let alike = |one: &ClockText| {
        let style = (one.separator, one.zone);
        texts.iter().filter(move |(other, ..)| (other.separator, other.zone) == style)
    };
    let clock = texts.iter().map(|(text, ..)| text).max_by_key(|text| (alike(text).count(), text.zone)).map(|text| {
        let digits = alike(text).map(|(text, ..)| text.digits).max().filter(|digits| *digits > 0).unwrap_or(6);
        let is_padded = alike(text).all(|(text, ..)| text.digits > 0)
            && (digits == 3 || alike(text).any(|(_, is_whole, _)| *is_whole));
        (Spelling::Clock(ClockText { digits, is_padded, ..*text }), alike(text).count())
    });
    clock
        .into_iter()
        .chain(epoch.map(|format| (Spelling::Format(format), numbers.len())))
        .max_by_key(|(_, count)| *count)
}

/// How one value is spelled, whether it is a whole second, and whether Inlet's own spelling gives the same text.
fn clock_text(value: &Value) -> Option<(ClockText, bool, bool)> {
    let (text, instant) = (value.as_str()?, StampFormat::Iso.read(value, Tz::UTC).ok()?);
    let separator = text.get(10..)?.chars().next().filter(|separator| matches!(separator, ' ' | 'T'))?;
    let rest = text.get("2030-01-02 03:04:05".len()..)?;
    let zone = rest.trim_start_matches(|character: char| character == '.' || character.is_ascii_digit());
    let digits = (rest.len() - zone.len()).saturating_sub(1).min(9) as u16;
    let zone = ["", "Z"].into_iter().find(|known| *known == zone).unwrap_or("+00:00");
    let is_inlets = Value::Instant(instant).to_text() == text;
    Some((ClockText { separator, digits, is_padded: false, zone }, instant.timestamp_subsec_nanos() == 0, is_inlets))
}

fn boolean_spelling(values: &[Value]) -> Option<Spelling> {
    let count = |words: &[&str; 2]| values.iter().filter(|value| words.contains(&&*value.to_text())).count();
    let most = BOOLEANS.iter().max_by_key(|words| count(words)).filter(|words| count(words) > 0)?;
    values.iter().all(|value| scalar::boolean(value).is_some()).then(|| Spelling::Boolean(most.map(str::to_owned)))
}

/// Inlet writes text as it comes, so only a column that has a single style throughout shows the application's.
fn uuid_style(column: &SqliteColumn, values: &[Value]) -> Option<UuidStyle> {
    let mut styles = values.iter().map(|value| UuidStyle::of(value.as_str()?));
    let only = styles.next().flatten().filter(|first| styles.all(|other| other == Some(*first)));
    only.filter(|style| *style != UuidStyle::Hyphenated).or(column.is_for_hex_uuids().then_some(UuidStyle::Hex))
}

fn is_hyphenated_uuid(value: &Value) -> bool {
    value.as_str().and_then(UuidStyle::of) == Some(UuidStyle::Hyphenated)
}

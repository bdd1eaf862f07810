//! SQLite, opened read-only.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use inlet_plan::{Connector, DatabaseKind};
use inlet_value::{Fault, Result, Value};
use rusqlite::config::DbConfig;
use rusqlite::types::{Value as Parameter, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};

use crate::collector::Collector;
use crate::column::{ColumnKind, SourceColumn, float, utf8};
use crate::database::{ForeignKeyColumn, ListedTable, OpenTransaction, SourceDatabase, Table, text, texts, too_slow};
use crate::pool::SourcePool;
use crate::statement::Statement;

const KIND: DatabaseKind = DatabaseKind::Sqlite;

const TABLE: &str = "
    SELECT name, type = 'table' AND NOT wr FROM pragma_table_list
    WHERE schema = 'main' AND schema = coalesce(?, schema) AND name = ? COLLATE NOCASE";

const COLUMNS: &str = "SELECT name, upper(type), pk FROM pragma_table_xinfo(?) ORDER BY pk";

const TABLES: &str = "
    SELECT type, name FROM pragma_table_list
    WHERE schema = 'main' AND type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 2";

const FOREIGN_KEYS: &str = "SELECT id, `from`, `to`, `table` FROM pragma_foreign_key_list(?) ORDER BY id, seq";

pub struct Sqlite {
    path: PathBuf,
    timeout: Duration,
    pool: SourcePool<Connection>,
}

impl Sqlite {
    pub fn new(url: &str, connector: &Connector, folder: Option<&Path>) -> Result<Self> {
        let folder = folder.ok_or_else(|| {
            Fault::permanent("a stack has no files, so it can't read a SQLite database")
                .remedy("Run this package locally.")
        })?;
        let path = url.trim_start_matches("sqlite:");
        let path = folder.join(path.strip_prefix("//").unwrap_or(path));
        Ok(Self { path, timeout: connector.timeout, pool: SourcePool::new(connector) })
    }

    /// Does `work` on a thread that may block.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<Result<T>> + Send + 'static,
    ) -> Result<T> {
        let lent = async |idle: Option<Connection>| {
            let connection = idle.map_or_else(|| self.open(), Ok)?;
            let interrupt = Interrupt(Some(connection.get_interrupt_handle()));
            let working = tokio::task::spawn_blocking(move || (work(&connection), connection));
            let ended = tokio::time::timeout(self.timeout, working).await.map_err(|_| too_slow(self.timeout))?;
            interrupt.disarm();
            let (outcome, connection) =
                ended.map_err(|error| Fault::transient("the read was cut short").caused_by(error))?;
            Ok((outcome.map_err(fault)??, Some(connection)))
        };
        self.pool.lend(lent).await
    }

    fn open(&self) -> Result<Connection> {
        if !self.path.is_file() {
            return Err(Fault::permanent(format!("there is no database at {}", self.path.display()))
                .remedy("Check `baseUrl`. A path is relative to the package."));
        }
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags).map_err(fault)?;
        // Otherwise a misspelt name in double quotes is taken for a text.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_DQS_DML, false).map_err(fault)?;
        connection.busy_timeout(self.timeout / 4).map(|()| connection).map_err(fault)
    }
}

/// Ends a statement that nobody waits for any more.
struct Interrupt(Option<rusqlite::InterruptHandle>);

impl Interrupt {
    fn disarm(mut self) {
        self.0 = None;
    }
}

impl Drop for Interrupt {
    fn drop(&mut self) {
        self.0.iter().for_each(rusqlite::InterruptHandle::interrupt);
    }
}

fn fault(error: rusqlite::Error) -> Fault {
    let message = match &error {
        rusqlite::Error::SqlInputError { msg, .. } => format!("SQLite: {msg}"),
        other => format!("SQLite: {other}"),
    };
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Fault::transient(message),
        _ => Fault::permanent(message),
    }
}

#[async_trait]
impl SourceDatabase for Sqlite {
    fn kind(&self) -> DatabaseKind {
        KIND
    }

    async fn describe(&self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        let text = statement.text.clone();
        let column = |name: &str| SourceColumn::new(name, ColumnKind::Any);
        let columns: Vec<_> = self
            .with(move |connection| Ok(Ok(connection.prepare(&text)?.column_names().map(column).collect())))
            .await?;
        // SQLite renames a subquery's second `id` to `id:1`.
        let is_repeated = |first: &&SourceColumn| {
            columns.iter().any(|other| other.name.eq_ignore_ascii_case(&format!("{}:1", first.name)))
        };
        match columns.iter().find(is_repeated) {
            Some(twice) => {
                Err(Fault::permanent(format!("the query has two columns `{}`", twice.name))
                    .remedy("Rename one with `as`."))
            }
            None => Ok(columns),
        }
    }

    async fn select(&self, statement: &Statement, mut collector: Collector) -> Result<Collector> {
        let statement = statement.clone();
        self.with(move |connection| {
            let mut prepared = connection.prepare_cached(&statement.text)?;
            let width = prepared.column_count();
            let mut rows = prepared.query(params_from_iter(statement.parameters.iter().map(parameter)))?;
            while let Some(row) = rows.next()?.filter(|_| !collector.is_cut) {
                if let Err(fault) = collector.push((0..width).map(|at| value(row.get_ref_unwrap(at)))) {
                    return Ok(Err(fault));
                }
            }
            Ok(Ok(collector))
        })
        .await
    }

    async fn table(&self, name: &[String]) -> Result<Option<Table>> {
        let Some((own, schema)) = name.split_last() else { return Ok(None) };
        let schema = schema.first().map(|it| it.as_str().into()).unwrap_or_default();
        let found = self.ask(&Statement::with(KIND, TABLE, [schema, own.as_str().into()])).await?;
        let Some([name, has_row_id]) = found.first().map(Vec::as_slice) else { return Ok(None) };
        let name = vec![text(name)];
        let columns = self.ask_catalog(COLUMNS, &name).await?;
        let is_free = |alias: &&str| columns.iter().all(|column| !text(&column[0]).eq_ignore_ascii_case(alias));
        Ok(Some(Table {
            name,
            key: texts(columns.iter().filter(|column| column[2] != 0.into()).map(|column| &column[0])),
            row_id: ["rowid", "_rowid_", "oid"].into_iter().find(is_free).filter(|_| *has_row_id == 1.into()),
            declared: columns
                .iter()
                .map(|column| SourceColumn::new(&text(&column[0]), kind_of(&text(&column[1]))))
                .collect(),
        }))
    }

    async fn tables(&self) -> Result<Vec<ListedTable>> {
        Ok(self.ask_catalog(TABLES, &[]).await?.iter().map(|row| ListedTable::of(row)).collect())
    }

    async fn foreign_keys(&self, table: &Table) -> Result<Vec<ForeignKeyColumn>> {
        Ok(self.ask_catalog(FOREIGN_KEYS, &table.name).await?.iter().map(|row| ForeignKeyColumn::of(row)).collect())
    }

    /// There is one writer at a time, so what it has yet to commit is newer than all that can be read.
    async fn open_transactions(&self) -> Result<Option<Vec<OpenTransaction>>> {
        Ok(Some(Vec::new()))
    }
}

/// Dates are kept as text or as numbers, so only the values can show them.
fn kind_of(declared: &str) -> ColumnKind {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match () {
        () if has(&["INT"]) => ColumnKind::Integer,
        () if has(&["BOOL"]) => ColumnKind::Boolean,
        () if has(&["BLOB"]) => ColumnKind::Binary,
        () if has(&["REAL", "FLOA", "DOUB", "DEC", "NUMERIC"]) => ColumnKind::Float,
        () => ColumnKind::Any,
    }
}

fn parameter(value: &Value) -> Parameter {
    let text = value.to_key_text();
    match value {
        Value::Null => Parameter::Null,
        Value::Bool(flag) => Parameter::Integer((*flag).into()),
        Value::Number(_) if let Ok(whole) = text.parse() => Parameter::Integer(whole),
        Value::Number(_) if let Ok(real) = text.parse() => Parameter::Real(real),
        _ => Parameter::Text(text.into_owned()),
    }
}

fn value(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(whole) => whole.into(),
        ValueRef::Real(real) => float(real),
        ValueRef::Text(bytes) => utf8(bytes),
        ValueRef::Blob(bytes) => hex::encode(bytes).into(),
    }
}

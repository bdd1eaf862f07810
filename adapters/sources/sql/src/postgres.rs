//! PostgreSQL. Nothing outlasts a transaction, so a pooler may stand in between.

use std::error::Error;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::BytesMut;
use chrono::DateTime;
use futures::TryStreamExt;
use inlet_plan::{Connector, DatabaseKind};
use inlet_ports::Secrets;
use inlet_postgres_client::{PostgresConnection, Server, broken, connect};
use inlet_value::{Fault, Result, Value};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{Format, FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::collector::Collector;
use crate::column::{ColumnKind, SourceColumn, utf8};
use crate::database::{ForeignKeyColumn, ListedTable, OpenTransaction, SourceDatabase, Table, texts, too_slow};
use crate::pool::SourcePool;
use crate::statement::{Statement, quoted};

const KIND: DatabaseKind = DatabaseKind::Postgres;

/// PostgreSQL counts microseconds from 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;

const GRACE: std::time::Duration = std::time::Duration::from_secs(5);

/// The rows of a table that others inherit from aren't all covered by its indexes.
const TABLE: &str = "
    SELECT nspname::text, relname::text,
        (SELECT to_json(ARRAY(SELECT attname FROM unnest(indkey[0:indnkeyatts - 1]) WITH ORDINALITY k (number, n)
            JOIN pg_attribute ON attrelid = indrelid AND attnum = number ORDER BY n))::text
        FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
            AND NOT (relkind = 'r' AND relhassubclass)
            AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey) AND NOT attnotnull)
        ORDER BY indisprimary DESC, indexrelid LIMIT 1)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE c.oid = coalesce(to_regclass($1), to_regclass($2)) AND relkind IN ('r', 'p', 'v', 'm', 'f')
        AND (nspname <> 'pg_catalog' OR $1 LIKE '%.%')";

const TABLES: &str = "
    SELECT CASE WHEN relkind IN ('r', 'p') THEN 'table' ELSE 'view' END,
        CASE WHEN NOT pg_table_is_visible(c.oid) THEN nspname::text END, relname::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY nspname, relname";

const FOREIGN_KEYS: &str = "
    SELECT conname::text, own.attname::text, other.attname::text, nspname::text, relname::text
    FROM pg_constraint CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY k (own_number, other_number, n)
        JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = own_number
        JOIN pg_attribute other ON other.attrelid = confrelid AND other.attnum = other_number
        JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace s ON s.oid = relnamespace
    WHERE contype = 'f' AND conrelid = to_regclass($1) AND conparentid = 0 ORDER BY conname, n";

/// Every user sees the locks of all transactions, but only a privileged one their start. A replica knows of the
/// primary's transactions only by its snapshot.
const OPEN_TRANSACTIONS: &str = "
    SELECT virtualtransaction, extract(epoch FROM clock_timestamp() - xact_start)::int8
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'virtualxid' AND virtualxid = virtualtransaction AND pid <> pg_backend_pid()
        AND datname = current_database() AND usesysid IS NOT NULL AND NOT pg_is_in_recovery()
    UNION ALL SELECT gid, NULL FROM pg_prepared_xacts WHERE database = current_database()
    UNION ALL SELECT txid_snapshot_xmin(s)::text, NULL FROM txid_current_snapshot() s
    WHERE pg_is_in_recovery() AND txid_snapshot_xmin(s) < txid_snapshot_xmax(s)";

pub struct PostgresSource {
    connector: Arc<Connector>,
    secrets: Arc<dyn Secrets>,
    pool: SourcePool<PostgresConnection>,
}

impl PostgresSource {
    pub fn new(connector: &Arc<Connector>, secrets: &Arc<dyn Secrets>) -> Self {
        Self { connector: connector.clone(), secrets: secrets.clone(), pool: SourcePool::new(connector) }
    }

    async fn begin(&self, idle: Option<PostgresConnection>) -> Result<PostgresConnection> {
        let Connector { base_url, tls, timeout, .. } = &*self.connector;
        let connection = match idle {
            Some(connection) => connection,
            None => connect(Server { url: base_url, ca: tls.ca.as_ref(), key: "`baseUrl`" }, &*self.secrets).await?,
        };
        let schema = connection.schema.as_ref().map(|it| format!("SET LOCAL search_path = {}", quoted(KIND, [&**it])));
        let begin = format!(
            "BEGIN READ ONLY; SET LOCAL statement_timeout = {}; SET LOCAL lock_timeout = {}; SET LOCAL datestyle = 'ISO';
             SET LOCAL intervalstyle = 'iso_8601'; SET LOCAL extra_float_digits = 3; SET LOCAL jit = off; {}",
            timeout.as_millis(),
            timeout.as_millis() / 4,
            schema.unwrap_or_default()
        );
        self.answered(connection.client.batch_execute(&begin)).await?;
        Ok(connection)
    }

    async fn end(&self, connection: PostgresConnection) -> Option<PostgresConnection> {
        self.answered(connection.client.batch_execute("ROLLBACK")).await.ok().map(|()| connection)
    }

    async fn answered<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let timeout = self.connector.timeout;
        tokio::time::timeout(timeout + GRACE, call).await.map_err(|_| too_slow(timeout))?.map_err(|error| {
            let Some(said) = error.as_db_error() else { return broken(&error) };
            let message = format!("PostgreSQL: {}", said.message());
            match said.code().code().split_at_checked(2).unwrap_or_default() {
                _ if *said.code() == SqlState::QUERY_CANCELED => too_slow(timeout),
                ("08" | "40" | "53" | "57", _) | ("55", "P03") => Fault::transient(message),
                ("42", "501") => Fault::permanent(message).remedy("Grant that right to the URL's user."),
                _ => said.hint().into_iter().fold(Fault::permanent(message), Fault::remedy),
            }
        })
    }
}

#[async_trait]
impl SourceDatabase for PostgresSource {
    fn kind(&self) -> DatabaseKind {
        KIND
    }

    async fn describe(&self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        let work = async |idle| {
            let connection = self.begin(idle).await?;
            let prepared = self.answered(connection.client.prepare(&statement.text)).await?;
            let columns = prepared.columns().iter().map(|it| column_of(it.name(), it.type_())).collect();
            // The driver keeps statements of its own once it has looked a type up. Closing the connection within the
            // transaction makes a pooler drop them too.
            let mut types = prepared.columns().iter().map(|it| it.type_()).chain(prepared.params());
            let is_clean = types.all(|it| Type::from_oid(it.oid()).is_some());
            drop(types);
            drop(prepared);
            Ok((columns, if is_clean { self.end(connection).await } else { None }))
        };
        self.pool.lend(work).await
    }

    async fn select(&self, statement: &Statement, mut collector: Collector) -> Result<Collector> {
        let parameters: Vec<_> = statement.parameters.iter().map(|it| (AsText(it.clone()), Type::UNKNOWN)).collect();
        let work = async move |idle| {
            let connection = self.begin(idle).await?;
            let read = async {
                let mut rows = std::pin::pin!(connection.client.query_typed_raw(&statement.text, parameters).await?);
                while let Some(row) = rows.try_next().await? {
                    if let Err(fault) = collector.push((0..row.len()).map(|at| row.get::<_, Cell>(at).0)) {
                        return Ok(Err(fault));
                    }
                }
                Ok(Ok(()))
            };
            self.answered(read).await??;
            Ok((collector, self.end(connection).await))
        };
        self.pool.lend(work).await
    }

    async fn table(&self, name: &[String]) -> Result<Option<Table>> {
        let exact = quoted(KIND, name.iter().map(String::as_str));
        let rows = self.ask_catalog(TABLE, &[exact.clone(), exact.to_ascii_lowercase()]).await?;
        Ok(rows.first().map(|row| {
            let key = SourceColumn::new("", ColumnKind::Array).typed(row[2].clone());
            Table {
                name: texts(&row[..2]),
                key: texts(inlet_value::path::items(Some(&key))),
                row_id: None,
                declared: Vec::new(),
            }
        }))
    }

    async fn tables(&self) -> Result<Vec<ListedTable>> {
        Ok(self.ask_catalog(TABLES, &[]).await?.iter().map(|row| ListedTable::of(row)).collect())
    }

    async fn foreign_keys(&self, table: &Table) -> Result<Vec<ForeignKeyColumn>> {
        let name = quoted(KIND, table.name.iter().map(String::as_str));
        Ok(self.ask_catalog(FOREIGN_KEYS, &[name]).await?.iter().map(|row| ForeignKeyColumn::of(row)).collect())
    }

    async fn open_transactions(&self) -> Result<Option<Vec<OpenTransaction>>> {
        Ok(Some(self.ask_catalog(OPEN_TRANSACTIONS, &[]).await?.iter().map(|row| OpenTransaction::of(row)).collect()))
    }
}

/// The commonest types are read in their binary form, and the others as the server prints them.
fn column_of(name: &str, kind: &Type) -> SourceColumn {
    const AS_TEXT: (&str, &str) = ("", "::text");
    const AS_JSON: (&str, &str) = ("to_json(", ")::text");
    let (kind, wrapping) = match *kind {
        Type::BOOL => (ColumnKind::Boolean, ("", "")),
        Type::INT2 | Type::INT4 | Type::INT8 => (ColumnKind::Integer, ("", "")),
        Type::TEXT | Type::VARCHAR => (ColumnKind::Text, ("", "")),
        Type::TIMESTAMP => (ColumnKind::LocalTime, ("", "")),
        Type::TIMESTAMPTZ => (ColumnKind::Instant, ("", "")),
        Type::BYTEA => (ColumnKind::Binary, ("encode(", ", 'hex')")),
        Type::NUMERIC => (ColumnKind::Decimal, AS_TEXT),
        Type::MONEY => (ColumnKind::Float, ("", "::numeric::text")),
        Type::FLOAT4 | Type::FLOAT8 => (ColumnKind::Float, AS_TEXT),
        Type::DATE => (ColumnKind::Date, AS_TEXT),
        Type::JSON | Type::JSONB => (ColumnKind::Json, AS_TEXT),
        Type::RECORD => (ColumnKind::Json, AS_JSON),
        // The cast would give an address the length of its mask.
        Type::INET => (ColumnKind::Text, ("abbrev(", ")")),
        _ => match kind.kind() {
            Kind::Array(_) => (ColumnKind::Array, AS_JSON),
            Kind::Composite(_) => (ColumnKind::Json, AS_JSON),
            _ => (ColumnKind::Text, AS_TEXT),
        },
    };
    SourceColumn { name: name.into(), kind, wrapping }
}

type Coded<T> = Result<T, Box<dyn Error + Sync + Send>>;

/// A parameter that the server reads as whatever type its place demands.
#[derive(Debug)]
struct AsText(Value);

impl ToSql for AsText {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Coded<IsNull> {
        out.extend_from_slice(self.0.to_key_text().as_bytes());
        Ok(if self.0.is_null() { IsNull::Yes } else { IsNull::No })
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}

struct Cell(Value);

impl FromSql<'_> for Cell {
    fn from_sql(kind: &Type, raw: &[u8]) -> Coded<Self> {
        let whole = || {
            raw.iter()
                .skip(1)
                .fold(raw.first().map_or(0, |sign| i64::from(*sign as i8)), |all, byte| all << 8 | i64::from(*byte))
        };
        Ok(Self(match *kind {
            Type::BOOL => (whole() != 0).into(),
            Type::INT2 | Type::INT4 | Type::INT8 => whole().into(),
            Type::TIMESTAMP | Type::TIMESTAMPTZ => {
                match whole().checked_add(EPOCH_MICROS).and_then(DateTime::from_timestamp_micros) {
                    Some(instant) => {
                        let mut text = Value::Instant(instant).spelled();
                        text.truncate(text.len() - usize::from(*kind == Type::TIMESTAMP));
                        Value::Text(text)
                    }
                    None => if whole() < 0 { "-infinity" } else { "infinity" }.into(),
                }
            }
            _ => utf8(raw),
        }))
    }

    fn from_sql_null(_: &Type) -> Coded<Self> {
        Ok(Self(Value::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

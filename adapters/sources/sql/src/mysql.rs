//! MySQL and MariaDB.

use std::time::Duration;

use async_trait::async_trait;
use inlet_plan::{Connector, DatabaseKind};
use inlet_ports::{Secrets, look_up};
use inlet_value::{Fault, Redactor, Result, Value};
use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, Opts, OptsBuilder, SslOpts, Value as Cell};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::collector::Collector;
use crate::column::{ColumnKind, SourceColumn, float, utf8};
use crate::database::{ForeignKeyColumn, ListedTable, OpenTransaction, SourceDatabase, Table, text, texts, too_slow};
use crate::pool::SourcePool;
use crate::statement::Statement;

const KIND: DatabaseKind = DatabaseKind::MySql;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

const BINARY_CHARSET: u16 = 63;

/// Too many connections, a shutdown, a lock, a deadlock, an interrupted query, a killed connection.
const PASSING_ERRORS: [u16; 7] = [1040, 1203, 1053, 1205, 1213, 1317, 1927];

/// Exact names come first.
const TABLE: &str = "
    SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_schema = coalesce(?, database()) AND lower(table_name) = lower(?)
    ORDER BY CAST(table_name AS BINARY) = CAST(? AS BINARY) DESC";

const KEYS: &str = "
    SELECT index_name, column_name, nullable FROM information_schema.statistics
    WHERE table_schema = ? AND table_name = ? AND non_unique = 0
    ORDER BY index_name = 'PRIMARY' DESC, index_name, seq_in_index";

const TABLES: &str = "
    SELECT table_type, table_name FROM information_schema.tables
    WHERE table_schema = database() AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED', 'VIEW') ORDER BY 2";

const FOREIGN_KEYS: &str = "
    SELECT constraint_name, column_name, referenced_column_name, referenced_table_schema, referenced_table_name
    FROM information_schema.key_column_usage
    WHERE table_schema = ? AND table_name = ? AND referenced_table_name IS NOT NULL
    ORDER BY constraint_name, ordinal_position";

/// The server gives the start in its system's zone.
const OPEN_TRANSACTIONS: &str = "
    SELECT trx_id, timestampdiff(SECOND, trx_started, convert_tz(now(), '+00:00', 'SYSTEM'))
    FROM information_schema.innodb_trx WHERE trx_is_read_only = 0 AND trx_mysql_thread_id <> connection_id()";

pub struct MySql {
    options: Opts,
    timeout: Duration,
    pool: SourcePool<Conn>,
}

impl MySql {
    /// The connection is encrypted and verified unless it stays on this machine, or the URL says otherwise.
    pub async fn new(url: &str, connector: &Connector, secrets: &dyn Secrets) -> Result<Self> {
        let wrong = |what: &str| {
            Fault::permanent(format!("`baseUrl` {what}")).remedy(
                "Write it as mysql://USER:PASSWORD@HOST:PORT/DATABASE, with any of `@:/?%#` in the password percent-encoded.",
            )
        };
        let url = Url::parse(url).map_err(|_| wrong("can't be read"))?;
        let host = url.host_str().filter(|_| !url.path().contains('@')).ok_or_else(|| wrong("names no host"))?;
        let ca = match &connector.tls.ca {
            Some(ca) => Some(look_up(ca, secrets, &Redactor::default()).await?),
            None => None,
        };
        let mut is_encrypted = ca.is_some() || !inlet_postgres_client::is_this_machine(host);
        for (name, value) in url.query_pairs() {
            match (
                name.replace(['-', '_'], "").to_lowercase().as_str(),
                value.replace('-', "_").to_lowercase().as_str(),
            ) {
                ("sslmode", "disable" | "disabled") => is_encrypted = false,
                // The driver has no working way to verify a certificate without its name.
                ("sslmode", "require" | "required" | "verify_ca" | "verify_identity" | "verify_full") => {
                    is_encrypted = true
                }
                ("sslmode", "prefer" | "preferred") | ("charset", _) => {}
                _ => return Err(wrong("has a parameter that Inlet doesn't know. It takes `sslmode`")),
            }
        }
        let tls = SslOpts::default()
            .with_disable_built_in_roots(ca.is_some())
            .with_root_certs(ca.into_iter().map(|pem| pem.into_bytes().into()).collect());
        let decoded =
            |text: &str| Some(percent_decode_str(text).decode_utf8_lossy().into_owned()).filter(|it| !it.is_empty());
        let addresses = match secrets.address_rule() {
            Some(rule) => Some(rule.resolve(host).await?),
            None => None,
        };
        let options = OptsBuilder::default()
            .resolved_ips(addresses)
            .ip_or_hostname(host.trim_matches(['[', ']']))
            .tcp_port(url.port().unwrap_or(3306))
            .user(decoded(url.username()))
            .pass(url.password().and_then(decoded))
            .db_name(decoded(url.path().trim_start_matches('/')))
            .prefer_socket(false)
            .ssl_opts(is_encrypted.then_some(tls))
            .init(vec![
                "SET NAMES utf8mb4".to_owned(),
                format!(
                    "SET time_zone = '+00:00', sql_select_limit = {}, lock_wait_timeout = {}",
                    u64::MAX,
                    (connector.timeout.as_secs() / 4).max(1)
                ),
                "SET SESSION TRANSACTION READ ONLY, ISOLATION LEVEL READ COMMITTED".to_owned(),
            ]);
        Ok(Self { options: options.into(), timeout: connector.timeout, pool: SourcePool::new(connector) })
    }

    async fn connection(&self, idle: Option<Conn>) -> Result<Conn> {
        let Some(idle) = idle else {
            let connecting = tokio::time::timeout(CONNECT_TIMEOUT, Conn::new(self.options.clone())).await;
            let silence = |_| inlet_postgres_client::silence("can't connect to MySQL", CONNECT_TIMEOUT);
            return connecting.map_err(silence)?.map_err(|error| fault(&error, "can't connect to MySQL"));
        };
        Ok(idle)
    }

    async fn answered<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T> {
        let answer = tokio::time::timeout(self.timeout, call).await.map_err(|_| too_slow(self.timeout))?;
        answer.map_err(|error| fault(&error, "MySQL"))
    }
}

fn fault(error: &Error, place: &str) -> Fault {
    let cause = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    let message = format!("{place}: {}", cause.map(ToString::to_string).unwrap_or_default());
    match error {
        Error::Server(said) if PASSING_ERRORS.contains(&said.code) => {
            Fault::transient(format!("{place}: {}", said.message))
        }
        Error::Server(said) => Fault::permanent(format!("{place}: {}", said.message)),
        Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            Fault::permanent(format!("{place}: the server has no TLS"))
                .remedy("Turn TLS on there, or add `?sslmode=disable` to `baseUrl` if the network can be trusted.")
        }
        _ if message.contains("certificate") => Fault::permanent(message)
            .remedy("Check the host's name in `baseUrl`, and set `ca` beside it to your provider's certificates."),
        Error::Io(_) | Error::Driver(DriverError::ConnectionClosed) => Fault::transient(message)
            .remedy("Check the host and port in `baseUrl`, and that the server can be reached from here."),
        _ => Fault::permanent(message),
    }
}

#[async_trait]
impl SourceDatabase for MySql {
    fn kind(&self) -> DatabaseKind {
        KIND
    }

    async fn describe(&self, statement: &Statement) -> Result<Vec<SourceColumn>> {
        let work = async |idle| {
            let mut connection = self.connection(idle).await?;
            let prepared = self.answered(connection.prep(&statement.text)).await?;
            Ok((
                prepared.columns().iter().map(|it| SourceColumn::new(&it.name_str(), kind_of(it))).collect(),
                Some(connection),
            ))
        };
        self.pool.lend(work).await
    }

    async fn select(&self, statement: &Statement, mut collector: Collector) -> Result<Collector> {
        let work = async move |idle| {
            let mut connection = self.connection(idle).await?;
            let read = async {
                if statement.is_dirty {
                    connection.query_drop("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED").await?;
                }
                let parameters: Vec<_> = statement.parameters.iter().map(parameter).collect();
                let mut result = connection.exec_iter(&statement.text, parameters).await?;
                while let Some(row) = result.next().await? {
                    let columns = row.columns();
                    if let Err(fault) = collector.push(row.unwrap().into_iter().zip(&*columns).map(value)) {
                        return Ok(Err(fault));
                    }
                }
                Ok(Ok(()))
            };
            self.answered(read).await??;
            Ok((collector, Some(connection)))
        };
        self.pool.lend(work).await
    }

    async fn table(&self, name: &[String]) -> Result<Option<Table>> {
        let (schema, own) = match name {
            [own] => (Value::Null, Value::from(&**own)),
            [schema, own] => (Value::from(&**schema), Value::from(&**own)),
            _ => return Ok(None),
        };
        let found = self.ask(&Statement::with(KIND, TABLE, [schema, own.clone(), own])).await?;
        let Some(name) = found.first().map(texts) else { return Ok(None) };
        let parts = self.ask_catalog(KEYS, &name).await?;
        let has_no_nulls = |key: &&[Vec<Value>]| key.iter().all(|part| !part[1].is_null() && part[2].is_empty());
        let key = parts.chunk_by(|a, b| a[0] == b[0]).find(has_no_nulls).unwrap_or_default();
        Ok(Some(Table {
            name,
            key: key.iter().map(|part| text(&part[1])).collect(),
            row_id: None,
            declared: Vec::new(),
        }))
    }

    async fn tables(&self) -> Result<Vec<ListedTable>> {
        Ok(self.ask_catalog(TABLES, &[]).await?.iter().map(|row| ListedTable::of(row)).collect())
    }

    async fn foreign_keys(&self, table: &Table) -> Result<Vec<ForeignKeyColumn>> {
        Ok(self.ask_catalog(FOREIGN_KEYS, &table.name).await?.iter().map(|row| ForeignKeyColumn::of(row)).collect())
    }

    async fn open_transactions(&self) -> Result<Option<Vec<OpenTransaction>>> {
        match self.ask_catalog(OPEN_TRANSACTIONS, &[]).await {
            Err(fault) if fault.kind() == inlet_value::FaultKind::Permanent => Ok(None),
            rows => Ok(Some(rows?.iter().map(|row| OpenTransaction::of(row)).collect())),
        }
    }
}

fn kind_of(column: &mysql_async::Column) -> ColumnKind {
    match column.column_type() {
        _ if column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => ColumnKind::Other,
        ColumnType::MYSQL_TYPE_TINY | ColumnType::MYSQL_TYPE_BIT if column.column_length() == 1 => ColumnKind::Boolean,
        ColumnType::MYSQL_TYPE_DECIMAL | ColumnType::MYSQL_TYPE_NEWDECIMAL => ColumnKind::Decimal,
        ColumnType::MYSQL_TYPE_FLOAT | ColumnType::MYSQL_TYPE_DOUBLE => ColumnKind::Float,
        ColumnType::MYSQL_TYPE_DATE | ColumnType::MYSQL_TYPE_NEWDATE => ColumnKind::Date,
        ColumnType::MYSQL_TYPE_DATETIME => ColumnKind::LocalTime,
        ColumnType::MYSQL_TYPE_TIMESTAMP => ColumnKind::Instant,
        ColumnType::MYSQL_TYPE_TIME => ColumnKind::Text,
        ColumnType::MYSQL_TYPE_JSON => ColumnKind::Json,
        ColumnType::MYSQL_TYPE_BIT | ColumnType::MYSQL_TYPE_YEAR => ColumnKind::Integer,
        other if other.is_numeric_type() => ColumnKind::Integer,
        _ if column.character_set() == BINARY_CHARSET => ColumnKind::Binary,
        _ => ColumnKind::Text,
    }
}

/// Text would be compared with a large integer as a float.
fn parameter(value: &Value) -> Cell {
    let text = value.to_key_text();
    match value {
        Value::Null => Cell::NULL,
        Value::Bool(flag) => Cell::Int((*flag).into()),
        Value::Number(_) if let Ok(whole) = text.parse() => Cell::Int(whole),
        Value::Number(_) if let Ok(whole) = text.parse() => Cell::UInt(whole),
        _ => Cell::Bytes(text.into_owned().into_bytes()),
    }
}

fn value((cell, column): (Cell, &mysql_async::Column)) -> Value {
    let fraction = |micros: u32| if micros == 0 { String::new() } else { format!(".{micros:06}") };
    match cell {
        Cell::NULL | Cell::Date(0, 0, 0, ..) => Value::Null,
        Cell::Int(whole) => whole.into(),
        Cell::UInt(whole) => float(whole),
        Cell::Float(number) => float(number),
        Cell::Double(number) => float(number),
        Cell::Bytes(bits) if column.column_type() == ColumnType::MYSQL_TYPE_BIT => {
            float(bits.iter().fold(0, |all, byte| all << 8 | u64::from(*byte)))
        }
        Cell::Bytes(bytes) if kind_of(column) == ColumnKind::Binary => hex::encode(bytes).into(),
        Cell::Bytes(bytes) => utf8(&bytes),
        Cell::Date(year, month, day, hour, minute, second, micros) => {
            let (date, fraction) = (format!("{year:04}-{month:02}-{day:02}"), fraction(micros));
            match kind_of(column) {
                ColumnKind::Date => date,
                ColumnKind::Instant => format!("{date}T{hour:02}:{minute:02}:{second:02}{fraction}Z"),
                _ => format!("{date}T{hour:02}:{minute:02}:{second:02}{fraction}"),
            }
            .into()
        }
        Cell::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(micros)).into()
        }
    }
}

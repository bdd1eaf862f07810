//! A few connections, each lent for one transaction.
//!
//! Nothing outlasts a transaction: no setting, prepared statement or lock. That is what lets a pooler give each one
//! to another server process.

use std::sync::Arc;
use std::time::Duration;

use futures::SinkExt;
use inlet_plan::Postgres;
use inlet_ports::Secrets;
use inlet_postgres_client::{IdleConnections, PostgresConnection, Server, connect, silence};
use inlet_value::{Fault, Result};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use crate::failure::{self, PostgresResult};
use crate::key_filter::KeyFilters;
use crate::name::quoted;

const CONNECTIONS: usize = 4;

/// How much later than its own timeout a statement's answer may come.
const GRACE: Duration = Duration::from_secs(5);

/// How long a transaction waits for its turn before it starts over.
const LONGEST_TURN: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub enum Purpose {
    Read,
    Write,
    Define,
}

impl Purpose {
    fn statement_timeout(self) -> Duration {
        Duration::from_secs(if matches!(self, Self::Define) { 240 } else { 60 })
    }

    /// The server looks for a deadlock after a second, and aborts whichever side looked first. A shorter timeout makes
    /// Inlet retry instead of the application, whose statements would also queue behind a waiting `ALTER`.
    fn lock_timeout(self) -> Duration {
        Duration::from_millis(if matches!(self, Self::Read) { 10_000 } else { 200 })
    }
}

pub struct Pool {
    pub target: Postgres,
    pub filters: KeyFilters,
    secrets: Arc<dyn Secrets>,
    turns: Semaphore,
    idle: IdleConnections,
}

impl Pool {
    pub fn new(target: Postgres, secrets: Arc<dyn Secrets>) -> Self {
        Self {
            target,
            filters: KeyFilters::default(),
            secrets,
            turns: Semaphore::new(CONNECTIONS),
            idle: IdleConnections::default(),
        }
    }

    pub async fn begin(&self, purpose: Purpose) -> Result<Transaction<'_>> {
        let turn = self.turns.acquire().await.map_err(|error| Fault::permanent(error.to_string()))?;
        let timeout = purpose.statement_timeout();
        // The time zone is left alone, since the table's defaults and triggers may depend on it. At the default
        // cost of a page, the planner would scan a table of 200,000 rows for each batch of ids.
        let begin = format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {}; SET LOCAL lock_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = 30000; SET LOCAL datestyle = 'ISO';
             SET LOCAL extra_float_digits = 3; SET LOCAL jit = off; SET LOCAL random_page_cost = 1.1",
            timeout.as_millis(),
            purpose.lock_timeout().as_millis()
        );
        let begin_on = |connection: &PostgresConnection| match &connection.schema {
            Some(schema) => format!("{begin}; SET LOCAL search_path = {}", quoted(schema)),
            None => begin.clone(),
        };
        while let Some(connection) = self.idle.take() {
            if answered(GRACE, connection.client.batch_execute(&begin_on(&connection))).await.is_ok() {
                return Ok(Transaction { pool: self, connection, timeout, _turn: turn });
            }
        }
        let server = Server { url: &self.target.url, ca: self.target.ca.as_ref(), key: "the target's `url`" };
        let connection = connect(server, &*self.secrets).await?;
        let transaction = Transaction { pool: self, connection, timeout, _turn: turn };
        transaction.run(&begin_on(&transaction.connection)).await?;
        Ok(transaction)
    }
}

/// Dropping it closes its connection, which rolls it back.
pub struct Transaction<'a> {
    pool: &'a Pool,
    connection: PostgresConnection,
    timeout: Duration,
    _turn: SemaphorePermit<'a>,
}

/// A parameter: one column's cells for many rows, as PostgreSQL reads and prints them.
pub type Cells<'a> = Vec<Option<std::borrow::Cow<'a, str>>>;

impl Transaction<'_> {
    /// Each parameter is a `text[]`.
    pub async fn query(&self, sql: &str, parameters: &[Cells<'_>]) -> PostgresResult<Vec<Row>> {
        let typed: Vec<_> = parameters.iter().map(|cells| (cells as &(dyn ToSql + Sync), Type::TEXT_ARRAY)).collect();
        answered(self.timeout + GRACE, self.connection.client.query_typed(sql, &typed)).await
    }

    /// Feeds a `COPY … FROM STDIN` one row per cell of the columns.
    pub async fn copy(&self, sql: &str, columns: &[Cells<'_>]) -> PostgresResult<()> {
        let copy = async {
            let mut sink = std::pin::pin!(self.connection.client.copy_in(sql).await?);
            sink.send(std::io::Cursor::new(copy_text(columns))).await?;
            sink.finish().await.map(drop)
        };
        answered(self.timeout + GRACE, copy).await
    }

    pub async fn run(&self, statements: &str) -> PostgresResult<()> {
        answered(self.timeout + GRACE, self.connection.client.batch_execute(statements)).await
    }

    /// Waits for the lock under which Inlet's processes take turns to create rows in a table, and keeps it to the end.
    /// It must be the transaction's first lock: then a long wait holds up nobody else.
    pub async fn take_turn(&self, table: &str) -> PostgresResult<()> {
        self.run(&format!("SET LOCAL lock_timeout = {}", LONGEST_TURN.as_millis())).await?;
        let lock = "SELECT 1 FROM pg_advisory_xact_lock(hashtext('inlet creates'), $1[1]::regclass::oid::int)";
        self.query(lock, &[vec![Some(table.into())]]).await?;
        self.run(&format!("SET LOCAL lock_timeout = {}", Purpose::Write.lock_timeout().as_millis())).await
    }

    /// Commits if the work went well, and rolls back if not.
    pub async fn end<T>(self, work: PostgresResult<T>) -> PostgresResult<T> {
        if let Err(failure::PostgresFailure::Other(_)) = work {
            return work;
        }
        self.end_with(if work.is_ok() { "COMMIT" } else { "ROLLBACK" }).await?;
        work
    }

    pub async fn roll_back(self) -> PostgresResult<()> {
        self.end_with("ROLLBACK").await
    }

    async fn end_with(self, statement: &str) -> PostgresResult<()> {
        self.run(statement).await?;
        self.pool.idle.give_back(self.connection);
        Ok(())
    }
}

fn copy_text(columns: &[Cells<'_>]) -> Vec<u8> {
    let mut text = Vec::new();
    for row in 0..columns.first().map_or(0, Vec::len) {
        for cells in columns {
            match &cells[row] {
                None => text.extend_from_slice(b"\\N"),
                Some(cell) if !cell.bytes().fold(false, |found, byte| found | (byte == b'\\') | (byte < b' ')) => {
                    text.extend_from_slice(cell.as_bytes());
                }
                Some(cell) => cell.bytes().for_each(|byte| match byte {
                    b'\\' => text.extend_from_slice(b"\\\\"),
                    b'\t' => text.extend_from_slice(b"\\t"),
                    b'\n' => text.extend_from_slice(b"\\n"),
                    b'\r' => text.extend_from_slice(b"\\r"),
                    plain => text.push(plain),
                }),
            }
            text.push(b'\t');
        }
        text.pop();
        text.push(b'\n');
    }
    text
}

async fn answered<T>(
    timeout: Duration,
    call: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> PostgresResult<T> {
    Ok(tokio::time::timeout(timeout, call).await.map_err(|_| silence("PostgreSQL", timeout))??)
}

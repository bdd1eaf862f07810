//! Runs one statement as one transaction, in one round trip, and repeats it while the server is briefly away.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::StateDatabase;
use inlet_ports::Secrets;
use inlet_postgres_client::{IdleConnections, PostgresConnection, Server, broken, connect, quoted, silence, sql_state};
use inlet_value::{Fault, FaultKind, Result};
use tokio::sync::Semaphore;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Error, Row};

use crate::presence::{Enrolment, WorkerPresence, lapsed};

/// The heartbeat has one more.
const CONNECTIONS: usize = 4;
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
const GRACE: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub type Parameters<'a> = &'a [(&'a (dyn ToSql + Sync), Type)];

pub struct HostDatabase {
    pub settings: StateDatabase,
    pub presence: Arc<WorkerPresence>,
    secrets: Arc<dyn Secrets>,
    turns: Semaphore,
    idle: IdleConnections,
}

pub struct StatementResult {
    pub rows: Vec<Row>,
    /// An earlier attempt may have taken effect.
    pub follows_doubt: bool,
}

impl HostDatabase {
    pub fn new(settings: &StateDatabase, secrets: Arc<dyn Secrets>) -> Self {
        let (presence, turns) = (Arc::new(WorkerPresence::new()), Semaphore::new(CONNECTIONS));
        Self { settings: settings.clone(), presence, secrets, turns, idle: IdleConnections::default() }
    }

    pub async fn read(&self, statement: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        Ok(self.repeat(None, statement, parameters).await?.rows)
    }

    /// Takes effect only while this process is enrolled, so that one whose runs were taken over changes nothing. The
    /// statement must be safe to repeat.
    pub async fn write(&self, statement: &str, parameters: Parameters<'_>) -> Result<StatementResult> {
        self.repeat(Some(self.presence.enrolment().ok_or_else(lapsed)?), statement, parameters).await
    }

    async fn repeat(
        &self,
        writer: Option<Enrolment>,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<StatementResult> {
        let _turn = self.turns.acquire().await.map_err(|error| Fault::permanent(error.to_string()))?;
        let (enrolment, mut follows_doubt) = (writer.or(self.presence.enrolment()), false);
        let last_attempt = tokio::time::Instant::now() + self.settings.takeover;
        loop {
            match self.attempt(writer, statement, parameters).await {
                Err(fault)
                    if fault.kind() == FaultKind::Transient
                        && enrolment.is_some()
                        && self.presence.enrolment() == enrolment =>
                {
                    // A step that can't write can't release its claim either. A lapse releases all of this process's.
                    if tokio::time::Instant::now() > last_attempt {
                        writer.inspect(|writer| self.presence.lapse(*writer));
                        return Err(fault);
                    }
                    tracing::debug!(%fault, "a call to the state's database is repeated");
                    follows_doubt = true;
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                outcome => return outcome.map(|rows| StatementResult { rows, follows_doubt }),
            }
        }
    }

    /// Waits for no other call.
    pub async fn attempt_once(&self, statement: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        self.attempt(None, statement, parameters).await
    }

    pub async fn run_script(&self, statements: &str) -> Result<()> {
        let script = format!("{}; SET LOCAL statement_timeout = 0; {statements}; COMMIT", self.begin());
        self.connection().await?.client.batch_execute(&script).await.map_err(|error| fault_of(&error))
    }

    async fn attempt(
        &self,
        writer: Option<Enrolment>,
        statement: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<Row>> {
        let (connection, mut begin) = (self.connection().await?, self.begin());
        if let Some(Enrolment { number, token }) = writer {
            // Without the row, the division fails the transaction. With it, nobody can delete it before the commit.
            begin += &format!(
                "; SELECT 1 / count(*) FROM (SELECT FROM inlet_workers WHERE number = {number} AND token = {token} FOR KEY SHARE) me"
            );
        }
        let client = &connection.client;
        let pipelined = futures::future::join3(
            client.batch_execute(&begin),
            client.query_typed(statement, parameters),
            client.batch_execute("COMMIT"),
        );
        let timeout = STATEMENT_TIMEOUT + GRACE;
        let (begun, rows, committed) =
            tokio::time::timeout(timeout, pipelined).await.map_err(|_| silence("the state's database", timeout))?;
        if let (Err(error), Some(writer)) = (&begun, writer)
            && error.code() == Some(&SqlState::DIVISION_BY_ZERO)
        {
            self.presence.lapse(writer);
            return Err(lapsed());
        }
        let rows = begun.and(rows).and_then(|rows| committed.map(|()| rows)).map_err(|error| fault_of(&error))?;
        self.idle.give_back(connection);
        Ok(rows)
    }

    /// Every statement here has an index that suits it. After a first load, the planner's statistics don't know that yet.
    fn begin(&self) -> String {
        format!(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = {}; SET LOCAL statement_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = {}; SET LOCAL enable_seqscan = off;
             SET LOCAL enable_bitmapscan = off; SET LOCAL jit = off",
            quoted(&self.settings.schema),
            STATEMENT_TIMEOUT.as_millis(),
            self.settings.takeover.as_millis() / 2,
        )
    }

    async fn connection(&self) -> Result<PostgresConnection> {
        let server =
            Server { url: &self.settings.server.url, ca: self.settings.server.ca.as_ref(), key: "the state's `url`" };
        match self.idle.take() {
            Some(idle) => Ok(idle),
            None => connect(server, &*self.secrets).await,
        }
    }
}

fn fault_of(error: &Error) -> Fault {
    let Some(said) = error.as_db_error() else { return broken(error) };
    let message = format!("the state's database: {}", said.message());
    match sql_state(said) {
        ("53", "100") => Fault::permanent(message).remedy("Free some space on the server's disk, then run again."),
        ("08" | "40" | "53" | "57" | "58", _) | ("25", "P03") | ("55", "P03") => Fault::transient(message),
        // After a failover, a connection can still lead to the former primary.
        ("25", "006") => Fault::transient(message).remedy("Have the state's `url` lead to the primary server."),
        ("42", "501") => Fault::permanent(message)
            .remedy("Grant that right to the URL's user, or create the schema with that user as its owner."),
        _ => Fault::permanent(message),
    }
}

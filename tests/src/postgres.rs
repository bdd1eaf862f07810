//! A real PostgreSQL with PgBouncer before it, started on first use and stopped when the tests end.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

use inlet_plan::{Setting, StateDatabase};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

use crate::cli::repository;
use crate::servers::free_ports;

pub struct Postgres {
    pub port: u16,
    pub pooler_port: u16,
    /// The certificate that vouches for the server as `localhost`.
    pub ca: PathBuf,
    /// Stops the server at the end of its input, which comes however this process ends.
    keeper: Child,
}

impl Postgres {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Postgres> = LazyLock::new(Postgres::start);
        &SHARED
    }

    pub fn start() -> Self {
        let [port, pooler_port] = free_ports();
        let ports = [port, pooler_port].map(|port| port.to_string());
        // The zone and the style of dates are odd ones, so that nothing can rely on the usual.
        let options = ["--fsync=off", "--timezone=Asia/Kathmandu", "--datestyle=German", "--max_connections=200"];
        let (keeper, ca) = start_script("postgres-server", ports.iter().map(String::as_str).chain(options));
        Self { port, pooler_port, ca, keeper }
    }

    /// Without a clean shutdown.
    pub fn restart(&mut self) {
        writeln!(self.keeper.stdin.as_mut().unwrap()).unwrap();
        assert_eq!(BufReader::new(self.keeper.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "restarted");
    }

    pub async fn administer(&self, statements: &str) {
        Connection::open(&url("postgres", self.port)).await.run(statements).await;
    }
}

/// Starts a server's script in `tests/tools`. Returns it, and the certificate that it prints.
pub(crate) fn start_script<'a>(name: &str, arguments: impl IntoIterator<Item = &'a str>) -> (Child, PathBuf) {
    let mut keeper = Command::new(repository().join("tests/tools").join(name));
    keeper.args(arguments).process_group(0);
    let mut keeper = keeper.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("the script starts");
    let ca = BufReader::new(keeper.stdout.as_mut().expect("its output is piped")).lines().next();
    (keeper, ca.and_then(Result::ok).expect("the server starts; its script has said why not").into())
}

fn url(user: &str, port: u16) -> String {
    format!("postgres://{user}@127.0.0.1:{port}/postgres")
}

/// One test's part of the server: a user without special rights, and the schema of that name.
pub struct Database {
    pub user: String,
    /// The application's.
    pub connection: Connection,
}

impl Database {
    pub async fn with(schema: &str) -> Self {
        let (server, user) = (Postgres::shared(), format!("app_{:08x}", fastrand::u32(..)));
        server.administer(&format!("CREATE ROLE {user} LOGIN; CREATE SCHEMA AUTHORIZATION {user}")).await;
        let connection = Connection::open(&url(&user, server.port)).await;
        connection.run(schema).await;
        Self { user, connection }
    }

    pub fn url(&self) -> String {
        url(&self.user, Postgres::shared().port)
    }

    /// For Inlet's state, in the user's own schema.
    pub fn for_state(&self, url: String, takeover_seconds: u64) -> StateDatabase {
        let server = inlet_plan::Postgres { url: Setting::Literal(url), ca: None };
        StateDatabase { server, schema: self.user.clone(), takeover: Duration::from_secs(takeover_seconds) }
    }

    pub fn pooled_url(&self) -> String {
        url(&self.user, Postgres::shared().pooler_port)
    }

    pub async fn run(&self, statements: &str) {
        self.connection.run(statements).await;
    }

    pub async fn ask(&self, query: &str) -> Vec<String> {
        self.connection.ask(query).await
    }
}

pub struct Connection(Client);

impl Connection {
    pub async fn open(url: &str) -> Self {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.expect("PostgreSQL takes the connection");
        tokio::spawn(connection);
        Self(client)
    }

    pub async fn run(&self, statements: &str) {
        self.ask(statements).await;
    }

    /// Each row as its cells with `|` between them. A null is empty.
    pub async fn ask(&self, query: &str) -> Vec<String> {
        let messages = self.0.simple_query(query).await.unwrap_or_else(|error| panic!("{query}: {error:?}"));
        let line = |message| match message {
            SimpleQueryMessage::Row(row) => {
                Some((0..row.len()).map(|cell| row.get(cell).unwrap_or_default()).collect::<Vec<_>>().join("|"))
            }
            _ => None,
        };
        messages.into_iter().filter_map(line).collect()
    }
}

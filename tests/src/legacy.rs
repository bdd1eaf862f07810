//! A database that is a source, on a real server of each kind.

use std::path::PathBuf;
use std::process::Child;
use std::sync::{LazyLock, Mutex};

use inlet_plan::DatabaseKind;
use mysql_async::prelude::Queryable;
use tempfile::TempDir;

use crate::postgres::{Connection, Postgres, start_script};
use crate::servers::free_ports;

pub const PASSWORD: &str = "s3cret-of-the-source";

pub struct MariaDb {
    pub port: u16,
    pub ca: PathBuf,
    _keeper: Child,
}

impl MariaDb {
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<MariaDb> = LazyLock::new(|| {
            let [port] = free_ports();
            // Its zone and charset are odd ones, so that nothing can rely on the usual.
            let arguments = [&port.to_string(), "--default-time-zone=+05:45", "--character-set-server=latin1"];
            let (keeper, ca) = start_script("mariadb-server", arguments);
            MariaDb { port, ca, _keeper: keeper }
        });
        &SHARED
    }
}

/// A database of one test's own. Inlet's user may only read it.
pub struct Legacy {
    pub kind: DatabaseKind,
    /// Also the name of Inlet's user.
    pub name: String,
    owner: Option<Session>,
    folder: TempDir,
}

/// A connection of the application's, with every right.
pub enum Session {
    Postgres(Connection),
    MySql(tokio::sync::Mutex<mysql_async::Conn>),
    Sqlite(Mutex<rusqlite::Connection>),
}

impl Legacy {
    pub async fn with(kind: DatabaseKind, schema: &str) -> Self {
        let name = format!("legacy{}", std::iter::repeat_with(fastrand::lowercase).take(8).collect::<String>());
        let mut legacy = Self { kind, name: name.clone(), owner: None, folder: TempDir::new().unwrap() };
        match kind {
            DatabaseKind::Postgres => {
                Postgres::shared().administer(&format!("CREATE DATABASE {name}")).await;
                Postgres::shared()
                    .administer(&format!("CREATE ROLE {name} LOGIN PASSWORD '{PASSWORD}' IN ROLE pg_read_all_data"))
                    .await;
            }
            DatabaseKind::MySql => {
                let statements = format!(
                    "CREATE DATABASE {name} CHARACTER SET utf8mb4; GRANT SELECT ON {name}.* TO {name} IDENTIFIED BY '{PASSWORD}'"
                );
                legacy.session_in("").await.run(&statements).await;
            }
            DatabaseKind::Sqlite => {}
        }
        legacy.owner = Some(legacy.session().await);
        legacy.run(schema).await;
        legacy
    }

    /// For Inlet.
    pub fn url(&self) -> String {
        let name = &self.name;
        match self.kind {
            DatabaseKind::Postgres => {
                format!("postgres://{name}:{PASSWORD}@127.0.0.1:{}/{name}", Postgres::shared().port)
            }
            DatabaseKind::MySql => format!("mysql://{name}:{PASSWORD}@127.0.0.1:{}/{name}", MariaDb::shared().port),
            DatabaseKind::Sqlite => format!("sqlite:{}", self.folder.path().join("legacy.db").display()),
        }
    }

    pub async fn run(&self, statements: &str) {
        self.owner.as_ref().unwrap().run(statements).await;
    }

    pub async fn session(&self) -> Session {
        self.session_in(&self.name).await
    }

    async fn session_in(&self, database: &str) -> Session {
        match self.kind {
            DatabaseKind::Postgres => {
                let url = format!("postgres://postgres@127.0.0.1:{}/{database}", Postgres::shared().port);
                Session::Postgres(Connection::open(&url).await)
            }
            DatabaseKind::MySql => {
                let url = format!("mysql://root@127.0.0.1:{}/{database}?prefer_socket=false", MariaDb::shared().port);
                let mut connection = mysql_async::Conn::from_url(url).await.unwrap();
                connection
                    .query_drop("SET NAMES utf8mb4, sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT'")
                    .await
                    .unwrap();
                Session::MySql(connection.into())
            }
            DatabaseKind::Sqlite => {
                Session::Sqlite(rusqlite::Connection::open(self.folder.path().join("legacy.db")).unwrap().into())
            }
        }
    }
}

impl Session {
    pub async fn run(&self, statements: &str) {
        match self {
            Self::Postgres(connection) => connection.run(statements).await,
            Self::MySql(connection) => {
                let mut connection = connection.lock().await;
                let mut results = connection.query_iter(statements).await.unwrap();
                while !results.is_empty() {
                    results.collect::<mysql_async::Row>().await.unwrap();
                }
            }
            Self::Sqlite(connection) => connection.lock().unwrap().execute_batch(statements).unwrap(),
        }
    }
}

//! An application's own database, on SQLite or PostgreSQL, for tests that hold for both.

use std::sync::Arc;

use inlet_ports::{Ports, SystemClock};
use rusqlite::types::Value;
use tempfile::TempDir;

use crate::memory::Memory;
use crate::postgres::Database;
use crate::world::World;

pub enum Sql {
    Sqlite(TempDir, rusqlite::Connection),
    Postgres(Database),
}

impl Sql {
    pub async fn sqlite() -> Self {
        let folder = TempDir::new().unwrap();
        let connection = rusqlite::Connection::open(folder.path().join("app.db")).unwrap();
        Self::Sqlite(folder, connection)
    }

    pub async fn postgres() -> Self {
        Self::Postgres(Database::with("").await)
    }

    /// `SERIAL` stands for a primary key that the table counts up.
    pub async fn run(&self, statements: &str) {
        match self {
            Self::Sqlite(_, connection) => {
                connection.execute_batch(&statements.replace("SERIAL", "INTEGER PRIMARY KEY")).unwrap();
            }
            Self::Postgres(database) => database.run(&statements.replace("SERIAL", "serial PRIMARY KEY")).await,
        }
    }

    /// Each row as its cells with `|` between them. A null is empty.
    pub async fn ask(&self, query: &str) -> Vec<String> {
        let connection = match self {
            Self::Sqlite(_, connection) => connection,
            Self::Postgres(database) => return database.ask(query).await,
        };
        let mut statement = connection.prepare(query).unwrap();
        let cells = 0..statement.column_count();
        let text = |value| match value {
            Value::Null => String::new(),
            Value::Integer(number) => number.to_string(),
            Value::Text(text) => text,
            other => format!("{other:?}"),
        };
        let line = |row: &rusqlite::Row<'_>| Ok(cells.clone().map(|at| text(row.get_unwrap(at))).collect::<Vec<_>>());
        statement.query_map([], line).unwrap().map(|cells| cells.unwrap().join("|")).collect()
    }

    /// As a package's `target`.
    pub fn target(&self) -> String {
        match self {
            Self::Sqlite(folder, _) => format!("{{ type: sqlite, path: '{}/app.db' }}", folder.path().display()),
            Self::Postgres(database) => format!("{{ type: postgres, url: '{}' }}", database.url()),
        }
    }

    /// Those of a further process, with a state and connections of its own.
    pub fn ports(&self) -> Ports {
        let memory = Memory::new().ports();
        match self {
            Self::Sqlite(folder, _) => {
                Ports { targets: inlet_local::open(folder.path(), None).unwrap().ports.targets, ..memory }
            }
            Self::Postgres(_) => inlet_adapters::complete(Ports { clock: Arc::new(SystemClock), ..memory }),
        }
    }

    /// A further installation that writes to this database.
    pub async fn world(&self) -> World {
        World::over(self.ports(), None).await.with_target(self.target())
    }
}

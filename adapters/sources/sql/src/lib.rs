//! The Source port over a database: PostgreSQL, MySQL or MariaDB, and SQLite. It only reads, and no value is ever part
//! of a statement's text. It knows nothing about streams, mappings or runs.

mod catalog;
mod collector;
mod column;
mod database;
mod delta;
mod limits;
mod mysql;
mod pool;
mod postgres;
mod reader;
mod selection;
mod sqlite;
mod statement;

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{Action, DatabaseKind, Incremental, Query};
use inlet_ports::{
    AddressRule, Collection, ListSpec, Ports, ReadScope, RequestLog, Source, SourceList, Sources, SpillStore,
    look_up_url,
};
use inlet_value::{Fault, Redactor, Result};

use collector::Collector;
use database::SourceDatabase;
use statement::Statement;

const SHOWN_STATEMENTS: usize = 5;

pub struct SqlSources {
    /// What a SQLite file's path is relative to. `None` on a host without files.
    pub folder: Option<PathBuf>,
}

struct SqlSource(Arc<SqlShared>);

/// What all the lists of one step share.
struct SqlShared {
    database: Box<dyn SourceDatabase>,
    ports: Ports,
    scope: ReadScope,
    store: SpillStore,
    redactor: Redactor,
    statements: RequestLog,
}

#[async_trait]
impl Sources for SqlSources {
    fn applies_watermark(&self, _: &Query, _: &Incremental) -> bool {
        true
    }

    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>> {
        let (redactor, connector) = (Redactor::default(), &scope.connector);
        let url = look_up_url(&connector.base_url, &*ports.secrets, &redactor).await?;
        if let Some(password) = url::Url::parse(&url).ok().as_ref().and_then(url::Url::password) {
            redactor
                .learn("the database's password", &percent_encoding::percent_decode_str(password).decode_utf8_lossy());
        }
        let database: Box<dyn SourceDatabase> = match DatabaseKind::of_url(&url) {
            Some(DatabaseKind::Postgres) => Box::new(postgres::PostgresSource::new(connector, &ports.secrets)),
            Some(DatabaseKind::MySql) => Box::new(mysql::MySql::new(&url, connector, &*ports.secrets).await?),
            Some(DatabaseKind::Sqlite) if ports.secrets.address_rule().is_some() => {
                return Err(AddressRule::refuse_local());
            }
            Some(DatabaseKind::Sqlite) => Box::new(sqlite::Sqlite::new(&url, connector, self.folder.as_deref())?),
            None => {
                return Err(Fault::permanent("`baseUrl` is no database's URL")
                    .remedy("Begin it with postgres://, mysql:// or sqlite:."));
            }
        };
        let store = SpillStore::of(ports, &scope);
        let statements = RequestLog::new(SHOWN_STATEMENTS);
        let shared = SqlShared { database, ports: ports.clone(), scope, store, redactor, statements };
        Ok(Arc::new(SqlSource(Arc::new(shared))))
    }
}

#[async_trait]
impl Source for SqlSource {
    async fn prepare(&self, spec: ListSpec<'_>) -> Result<Arc<dyn SourceList>> {
        Ok(Arc::new(selection::SqlSelection::new(&self.0, spec).await?))
    }

    fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    fn requests(&self) -> Vec<String> {
        self.0.statements.lines()
    }

    async fn collections(&self, _: Arc<Action>) -> Result<Vec<Collection>> {
        catalog::collections(&*self.0.database).await.map_err(|fault| self.0.redactor.redact_fault(fault))
    }
}

impl SqlShared {
    /// Runs a statement for a list's rows, which a preview shows.
    async fn list(&self, statement: &Statement, collector: Collector) -> Result<Collector> {
        self.statements.note(|| self.redactor.redact(&statement.to_string()).into_owned());
        self.database.select(statement, collector).await
    }
}

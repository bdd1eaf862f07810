//! The SQLite target: a table per entity, in a database that the application uses at the same time. It must never know
//! the engine or a source. The local host shares its helpers for databases and files.

mod bulk;
mod cell;
mod constraints;
mod conventions;
mod database;
mod dependants;
mod folder;
mod image;
mod lookup;
mod own_table;
mod respell;
mod rules;
mod search;
mod spelling;
mod table;
mod turns;
mod unlisted;
mod write;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use inlet_plan::{Entity, Field, Plan, TargetKind};
use inlet_ports::{
    Capabilities, Constraints, IdSource, Outcome, Probe, Record, RecordFilter, RecordPage, Secrets, Target, Targets,
    UniqueCreates, Unlisted, Write, look_up,
};
use inlet_value::{Fault, Instant, RecordId, Redactor, Result, Value};
use rusqlite::{Connection, TransactionBehavior};

use conventions::KnownConventions;
pub use database::{SqliteDatabase, SqliteResult};
pub use folder::{Outlasts, StateFolder, blocking, file_fault, unless_missing};
use lookup::{Freshness, Lookups};
use table::SqliteTable;
use turns::Turns;
use unlisted::UnlistedReader;

pub struct SqliteTargets {
    package_folder: PathBuf,
    settings: Arc<dyn Secrets>,
    opened: Mutex<HashMap<PathBuf, Arc<SqliteTarget>>>,
}

impl SqliteTargets {
    /// `settings` must answer without waiting for anything but a file.
    pub fn new(package_folder: &Path, settings: Arc<dyn Secrets>) -> Self {
        Self { package_folder: package_folder.to_owned(), settings, opened: Mutex::default() }
    }
}

impl Targets for SqliteTargets {
    fn open(&self, plan: &Plan) -> Result<Arc<dyn Target>> {
        let path = match &plan.target {
            None => self.package_folder.join("inlet.db"),
            Some(TargetKind::Sqlite { path }) => self.package_folder.join(futures::executor::block_on(look_up(
                path,
                &*self.settings,
                &Redactor::default(),
            ))?),
            Some(TargetKind::DynamoDb) => {
                return Err(Fault::usage("the package's target is DynamoDB, which only a deployed stack writes to")
                    .remedy("Add `--stack NAME`, or leave `target` out to use SQLite here and DynamoDB there."));
            }
            Some(_) => return Err(Fault::usage("the package's target is not SQLite")),
        };
        let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
        let target =
            opened.entry(path.clone()).or_insert_with(|| Arc::new(SqliteTarget(SqliteDatabase::of_application(path))));
        Ok(target.clone())
    }
}

struct SqliteTarget(SqliteDatabase<SqliteSession>);

#[derive(Default)]
struct SqliteSession {
    lookups: Lookups,
    conventions: KnownConventions,
    turns: Turns,
}

impl SqliteTarget {
    /// Works on one snapshot of the entity's table, if there is such a table.
    fn reading<T>(
        &self,
        entity: &Entity,
        work: impl FnOnce(&Connection, &SqliteTable<'_>, &mut SqliteSession) -> SqliteResult<T>,
    ) -> Result<Option<T>> {
        let found = self.0.reading(|connection, session| {
            let snapshot = connection.transaction()?;
            let Some(table) = session.conventions.table(&snapshot, entity)? else { return Ok(None) };
            let result = work(&snapshot, &table, session)?;
            snapshot.commit()?;
            Ok(Some(result))
        });
        Ok(found?.flatten())
    }

    fn missing_table(&self, entity: &Entity) -> Fault {
        Fault::permanent(format!("{} has no table `{}`", self.0.path().display(), table::name_of(entity))).remedy(
            match entity.table {
                Some(_) => "Create it, correct the entity's `table`, or leave `table` out to have Inlet create one.",
                None => "Run again to have it created.",
            },
        )
    }
}

#[async_trait]
impl Target for SqliteTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            may_create_duplicates: false,
            max_batch_keys: None,
            has_schema: true,
            has_lagging_indexes: false,
            is_cheaper_to_list: false,
        }
    }

    async fn prepare(&self, entity: &Entity) -> Result<()> {
        let prepare = |connection: &mut Connection, session: &mut SqliteSession| {
            session.lookups.forget(connection, entity)?;
            own_table::prepare(connection, entity)
        };
        match entity.table {
            Some(_) => self.0.changing(prepare).map(drop),
            None => self.0.creating(prepare),
        }
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        self.0.reading(|_, session| {
            session.conventions.forget(&entity.key);
            Ok(())
        })?;
        let probe = self.reading(entity, |connection, table, _| {
            if !table.is_own {
                table.require_every_column()?;
            }
            let columns = table.columns.iter().map(|column| column.as_ref().map(|column| column.declared.clone()));
            Ok(Probe {
                is_empty: table.is_empty(connection)?,
                ids: table.ids.source(),
                columns: columns.collect(),
                rules: rules::of(table),
            })
        });
        match probe? {
            Some(probe) => Ok(probe),
            None if entity.table.is_some() => Err(self.missing_table(entity)),
            None => Ok(Probe::without_schema(entity, true, IdSource::Given)),
        }
    }

    async fn describe(&self, entity: &Entity) -> Result<Vec<Field>> {
        let fields = self.reading(entity, |connection, table, _| Ok(table.fields(connection)?));
        fields?.ok_or_else(|| self.missing_table(entity))
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let records = self.reading(entity, |connection, table, _| {
            let mut by_id = table.by_id(connection)?;
            Ok(ids.iter().map(|id| by_id.read(id)).collect::<Result<_, _>>()?)
        });
        Ok(records?.unwrap_or_else(|| vec![None; ids.len()]))
    }

    async fn has(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<bool>> {
        let found = self.reading(entity, |connection, table, _| Ok(table.has(connection, ids)?));
        Ok(found?.unwrap_or_else(|| vec![false; ids.len()]))
    }

    async fn unlisted(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Vec<Unlisted>>> {
        let columns = self.reading(entity, |connection, table, _| {
            let mut reader = UnlistedReader::new(connection, table)?;
            Ok(ids.iter().map(|id| reader.read(id)).collect::<Result<_, _>>()?)
        });
        Ok(columns?.unwrap_or_else(|| vec![Vec::new(); ids.len()]))
    }

    async fn constraints(&self, entity: &Entity) -> Result<Constraints> {
        Ok(self.reading(entity, |connection, table, _| Ok(constraints::of(connection, table)?))?.unwrap_or_default())
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        let images = self.reading(entity, |connection, table, _| Ok(image::take(connection, table, ids)?));
        Ok(images?.unwrap_or_else(|| vec![None; ids.len()]))
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let records = self.reading(entity, |connection, table, session| {
            Ok(session.lookups.find(connection, table, fields, keys, Freshness::Recent)?)
        });
        Ok(records?.unwrap_or_else(|| vec![Vec::new(); keys.len()]))
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        if writes.is_empty() {
            return Ok(Vec::new());
        }
        // Fill any private index before taking the write lock, so that its scan doesn't lock the application out.
        for UniqueCreates { fields, .. } in UniqueCreates::among(writes) {
            self.find(entity, fields, &[]).await?;
        }
        let outcomes = self.0.changing(|connection, session| write::all(connection, session, entity, writes));
        outcomes?.flatten().ok_or_else(|| self.missing_table(entity))
    }

    async fn write_together(&self, entity: &Entity, writes: &[Write], _: Instant) -> Result<Vec<Outcome>> {
        let outcomes = self.0.changing(|connection, session| write::together(connection, session, entity, writes));
        outcomes?.flatten().ok_or_else(|| self.missing_table(entity))
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        let records = self.reading(entity, |connection, table, _| Ok(table.page(connection, from, limit)?));
        let records = records?.unwrap_or_default();
        let next = records.last().filter(|_| records.len() == limit).map(|last| last.id.to_string());
        Ok(RecordPage { records, next })
    }

    async fn search(
        &self,
        entity: &Entity,
        filter: &RecordFilter,
        from: Option<&str>,
        limit: usize,
    ) -> Result<RecordPage> {
        let page =
            self.reading(entity, |connection, table, _| Ok(search::page(connection, table, filter, from, limit)?));
        Ok(page?.unwrap_or(RecordPage { records: Vec::new(), next: None }))
    }

    async fn respell(&self, entity: &Entity, ids: &[RecordId]) -> Result<()> {
        let respelled = self.0.changing(|connection, SqliteSession { lookups, conventions, turns }| {
            lookups.forget(connection, entity)?;
            turns.take(|| {
                let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
                if let Some(table) = conventions.table(&transaction, entity)? {
                    respell::records(&transaction, &table, ids)?;
                }
                Ok(transaction.commit()?)
            })
        });
        respelled.map(drop)
    }
}

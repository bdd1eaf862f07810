//! The PostgreSQL target: a table per entity, in a database that the application uses at the same time. It must never
//! know the engine, a source or a host.
//!
//! Values travel as text, one array per column, so that any type works and no statement holds a value.

mod catalog;
mod cell;
mod column;
mod delete;
mod duplicates;
mod failure;
mod key_filter;
mod name;
mod own_table;
mod pool;
mod probe;
mod search;
mod table;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use backon::{ExponentialBuilder, Retryable};
use inlet_plan::{Demands, Entity, Field, Plan, Postgres};
use inlet_ports::{
    Capabilities, Clock, Constraints, Outcome, Probe, Record, RecordFilter, RecordPage, Secrets, Target, Unlisted,
    Write,
};
use inlet_value::{Fault, Instant, RecordId, Result, Value};

use failure::{PostgresFailure, PostgresResult};
use pool::{Pool, Purpose, Transaction};
use table::{PostgresTable, RowDepth};
use write::PostgresWriter;

/// For a transaction that met a lock or a deadlock. After about ten seconds the engine's own retries take over.
const RETRIES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(20))
    .with_max_delay(Duration::from_millis(500))
    .with_max_times(12)
    .with_jitter();

/// A process may serve any number of targets in one database, whose connections are limited. So beside those in use,
/// only the latest keep theirs.
const KEPT_POOLS: usize = 2;

/// The databases that a process has connections to.
pub struct Databases {
    secrets: Arc<dyn Secrets>,
    clock: Arc<dyn Clock>,
    /// The latest first.
    pools: Mutex<Vec<Arc<Pool>>>,
}

impl Databases {
    pub fn new(secrets: Arc<dyn Secrets>, clock: Arc<dyn Clock>) -> Self {
        Self { secrets, clock, pools: Mutex::default() }
    }

    pub fn open(&self, target: &Postgres, plan: &Plan) -> Arc<dyn Target> {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        let known = pools.extract_if(.., |pool| pool.target == *target).next();
        let pool = known.unwrap_or_else(|| Arc::new(Pool::new(target.clone(), self.secrets.clone())));
        pools.insert(0, pool.clone());
        let mut positions = 0..;
        pools.retain(|pool| positions.next() < Some(KEPT_POOLS) || Arc::strong_count(pool) > 1);
        let demands = plan.entities.iter().map(|entity| (entity.key.clone(), plan.demands_on(entity))).collect();
        Arc::new(PostgresTarget { pool, clock: self.clock.clone(), demands })
    }
}

struct PostgresTarget {
    pool: Arc<Pool>,
    clock: Arc<dyn Clock>,
    demands: HashMap<String, Demands>,
}

impl PostgresTarget {
    /// Begins a transaction on the entity's table, if there is such a table.
    async fn on_table<'a>(&'a self, entity: &'a Entity) -> Result<Option<(Transaction<'a>, PostgresTable<'a>)>> {
        let transaction = self.pool.begin(Purpose::Read).await?;
        match PostgresTable::inspect(&transaction, entity).await? {
            Some(table) => Ok(Some((transaction, table))),
            None => Ok(transaction.end(Ok(None)).await?),
        }
    }

    async fn commit(
        &self,
        writer: &PostgresWriter<'_>,
        writes: &[Write],
        write_deadline: Instant,
    ) -> PostgresResult<Vec<Outcome>> {
        let attempt = || async {
            let transaction = self.pool.begin(Purpose::Write).await?;
            let outcomes = writer.apply(&transaction, writes).await;
            self.check_time(write_deadline)?;
            transaction.end(outcomes).await
        };
        attempt.retry(RETRIES).when(is_contention).await
    }

    async fn commit_together(
        &self,
        writer: &PostgresWriter<'_>,
        writes: &[Write],
        write_deadline: Instant,
    ) -> PostgresResult<Vec<Outcome>> {
        let transaction = self.pool.begin(Purpose::Write).await?;
        let outcomes = writer.apply_together(&transaction, writes).await;
        self.check_time(write_deadline)?;
        match outcomes.iter().flatten().find(|outcome| write::has_failed(outcome)) {
            Some(failed) => transaction.roll_back().await.map(|()| vec![failed.clone(); writes.len()]),
            None => transaction.end(outcomes).await,
        }
    }

    fn check_time(&self, write_deadline: Instant) -> Result<()> {
        if self.clock.now() > write_deadline {
            return Err(Fault::transient("a step ran out of time while PostgreSQL took its writes"));
        }
        Ok(())
    }

    async fn table_to_write<'a>(&'a self, entity: &'a Entity) -> Result<PostgresTable<'a>> {
        let (transaction, table) = self.on_table(entity).await?.ok_or_else(|| probe::missing_table(entity))?;
        Ok(transaction.end(Ok(table)).await?)
    }

    /// The outcome of a write that the server refused when it was sent alone. A create whose id is taken is stale.
    async fn refused(&self, table: &PostgresTable<'_>, write: &Write, cause: String) -> Result<Outcome> {
        let Write::Create { id: Some(id), .. } = write else { return Ok(Outcome::Refused(cause)) };
        let transaction = self.pool.begin(Purpose::Read).await?;
        let found = table.read(&transaction, &[id], RowDepth::Fields, "").await;
        let is_taken = transaction.end(found).await?.iter().any(Option::is_some);
        Ok(if is_taken { Outcome::Stale } else { Outcome::Refused(cause) })
    }
}

fn is_contention(failure: &PostgresFailure) -> bool {
    matches!(failure, PostgresFailure::Contention(_))
}

#[async_trait]
impl Target for PostgresTarget {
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
        self.pool.filters.forget(entity);
        let attempt = || async {
            let transaction = self.pool.begin(Purpose::Define).await?;
            let prepared = own_table::prepare(&transaction, entity).await;
            transaction.end(prepared).await
        };
        Ok(attempt.retry(RETRIES).when(is_contention).await?)
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        let demands = self.demands.get(&entity.key).cloned().unwrap_or_default();
        let transaction = self.pool.begin(Purpose::Read).await?;
        let probe = probe::probe(&transaction, entity, &demands).await;
        Ok(transaction.end(probe).await?)
    }

    async fn describe(&self, entity: &Entity) -> Result<Vec<Field>> {
        let (transaction, table) = self.on_table(entity).await?.ok_or_else(|| probe::missing_table(entity))?;
        let fields = table.fields();
        Ok(transaction.end(Ok(fields)).await?)
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let Some((transaction, table)) = self.on_table(entity).await? else { return Ok(vec![None; ids.len()]) };
        let records = table.read(&transaction, &ids.iter().collect::<Vec<_>>(), RowDepth::Fields, "").await;
        Ok(transaction.end(records).await?)
    }

    async fn has(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<bool>> {
        let Some((transaction, table)) = self.on_table(entity).await? else { return Ok(vec![false; ids.len()]) };
        let found = table.has(&transaction, ids).await;
        Ok(transaction.end(found).await?)
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let Some((transaction, table)) = self.on_table(entity).await? else { return Ok(vec![Vec::new(); keys.len()]) };
        let records = table.find(&transaction, fields, keys).await;
        Ok(transaction.end(records).await?)
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.write_until(entity, writes, Instant::MAX_UTC).await
    }

    async fn write_until(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        let table = self.table_to_write(entity).await?;
        let writer = PostgresWriter::new(&table, &self.pool.filters)?;
        let (mut outcomes, mut at_once) = (Vec::with_capacity(writes.len()), writes.len());
        while outcomes.len() < writes.len() {
            let rest = &writes[outcomes.len()..];
            let batch = &rest[..at_once.min(rest.len())];
            match (self.commit(&writer, batch, write_deadline).await, batch) {
                (Ok(done), _) => {
                    outcomes.extend(done);
                    at_once = at_once.saturating_mul(2);
                }
                (Err(PostgresFailure::Row(cause)), [write]) => outcomes.push(self.refused(&table, write, cause).await?),
                (Err(PostgresFailure::Row(_)), _) => at_once = batch.len() / 2,
                (Err(failure), _) => return Err(failure.into()),
            }
        }
        Ok(outcomes)
    }

    async fn constraints(&self, entity: &Entity) -> Result<Constraints> {
        let transaction = self.pool.begin(Purpose::Read).await?;
        let constraints = catalog::constraints(&transaction, entity).await;
        Ok(transaction.end(constraints).await?)
    }

    async fn write_together(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        let table = self.table_to_write(entity).await?;
        let writer = PostgresWriter::new(&table, &self.pool.filters)?;
        match (|| self.commit_together(&writer, writes, write_deadline)).retry(RETRIES).when(is_contention).await {
            Err(PostgresFailure::Row(cause)) => Ok(vec![Outcome::Refused(cause); writes.len()]),
            outcomes => Ok(outcomes?),
        }
    }

    async fn unlisted(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Vec<Unlisted>>> {
        let Some((transaction, table)) = self.on_table(entity).await? else { return Ok(vec![Vec::new(); ids.len()]) };
        let asked: Vec<_> = ids.iter().filter(|_| table.unlisted().next().is_some()).collect();
        let records = table.read(&transaction, &asked, RowDepth::Whole, "").await;
        let records = transaction.end(records).await?.into_iter();
        let mut columns: Vec<_> = records.map(|record| record.map(|it| it.unlisted).unwrap_or_default()).collect();
        columns.resize(ids.len(), Vec::new());
        Ok(columns)
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        let Some((transaction, table)) = self.on_table(entity).await? else { return Ok(vec![None; ids.len()]) };
        let images = table.images(&transaction, ids).await;
        Ok(transaction.end(images).await?)
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        self.search(entity, &RecordFilter::default(), from, limit).await
    }

    async fn search(
        &self,
        entity: &Entity,
        filter: &RecordFilter,
        from: Option<&str>,
        limit: usize,
    ) -> Result<RecordPage> {
        let Some((transaction, table)) = self.on_table(entity).await? else {
            return Ok(RecordPage { records: Vec::new(), next: None });
        };
        let records = table.page(&transaction, filter, from, limit).await;
        let records = transaction.end(records).await?;
        let next = records.last().filter(|_| records.len() == limit).map(|last| last.id.to_string());
        Ok(RecordPage { records, next })
    }
}

//! The DynamoDB target: a table per entity, keyed by the record's id, with a native attribute per field. It must never
//! know the engine or a source. The AWS host shares its client, retries and metering.

mod attribute;
mod call;
mod dynamo;
mod image;
mod lookup;
mod meter;
mod own_table;
mod table;
mod write;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{self, Duration};

use async_trait::async_trait;
use futures::{StreamExt, stream};
use inlet_plan::{Entity, Plan, TargetKind};
use inlet_ports::{
    Capabilities, INDEX_LAG, IdSource, Outcome, Probe, Record, RecordPage, Target, Targets, Unlisted, Write,
};
use inlet_value::{Fault, Instant, RecordId, Result, Value};

pub use call::{KMS_REMEDY, message_of, unless, until_done};
pub use dynamo::{
    CONDITION_FAILED, Dynamo, DynamoItem, NO_SUCH_TABLE, check_format, damaged, delete_request, malformed, own_item,
    put_request,
};
pub use meter::{Meter, Usage};
pub use own_table::{OWNER_TAG, protect};
pub use table::DynamoTable;

/// A batch can't carry conditions, and a transaction costs double, so each write is a request.
const WRITES_AT_ONCE: usize = 32;

/// For how long a table's description is trusted between the probes of runs.
const DESCRIPTION_LIFE: Duration = Duration::from_secs(60);

pub struct DynamoTargets {
    dynamo: Dynamo,
    stack: String,
    known: Arc<Mutex<KnownTables>>,
}

/// What the process has cached about tables, by name.
#[derive(Default)]
struct KnownTables {
    tables: HashMap<String, (time::Instant, Arc<DynamoTable>)>,
    /// Tables that were found to be Inlet's own and to have backups, each with its owner's tag.
    settled: HashSet<(String, String)>,
}

impl DynamoTargets {
    pub fn new(dynamo: &Dynamo, stack: &str) -> Self {
        Self { dynamo: dynamo.clone(), stack: stack.to_owned(), known: Arc::default() }
    }
}

impl Targets for DynamoTargets {
    fn open(&self, plan: &Plan) -> Result<Arc<dyn Target>> {
        if let Some(TargetKind::Sqlite { .. }) = plan.target {
            return Err(Fault::usage("the package's target is SQLite, which a stack's functions can't reach")
                .remedy("Leave `target` out to use SQLite locally and DynamoDB on a stack."));
        }
        let (dynamo, stack, known) = (self.dynamo.clone(), self.stack.clone(), self.known.clone());
        Ok(Arc::new(DynamoTarget { dynamo, stack, package: plan.key.clone(), known }))
    }
}

pub fn own_table_name(stack: &str, package: &str, entity: &str) -> String {
    format!("{stack}-{package}-{entity}")
}

struct DynamoTarget {
    dynamo: Dynamo,
    stack: String,
    package: String,
    known: Arc<Mutex<KnownTables>>,
}

impl DynamoTarget {
    fn table_name(&self, entity: &Entity) -> String {
        entity.table.clone().unwrap_or_else(|| own_table_name(&self.stack, &self.package, &entity.key))
    }

    fn known(&self) -> std::sync::MutexGuard<'_, KnownTables> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn describe(&self, entity: &Entity) -> Result<Option<Arc<DynamoTable>>> {
        let name = self.table_name(entity);
        self.known().tables.remove(&name);
        let Some(table) = DynamoTable::describe(&self.dynamo, &name).await?.map(Arc::new) else { return Ok(None) };
        table.check_key(entity)?;
        // A table that is changing isn't cached.
        if table.is_steady {
            self.known().tables.insert(name, (time::Instant::now(), table.clone()));
        }
        Ok(Some(table))
    }

    async fn table(&self, entity: &Entity) -> Result<Option<Arc<DynamoTable>>> {
        let known = self.known().tables.get(&self.table_name(entity)).cloned();
        match known.filter(|(described, _)| described.elapsed() < DESCRIPTION_LIFE) {
            Some((_, table)) => table.check_key(entity).map(|()| Some(table)),
            None => self.describe(entity).await,
        }
    }

    /// A cached table may have been deleted since, and then reads as empty.
    async fn or_empty<T>(&self, entity: &Entity, read: Result<T>, empty: impl FnOnce() -> T) -> Result<T> {
        match read {
            Err(_) if matches!(self.describe(entity).await, Ok(None)) => Ok(empty()),
            other => other,
        }
    }

    async fn items(&self, entity: &Entity, ids: &[RecordId]) -> Result<HashMap<RecordId, DynamoItem>> {
        self.read_items(entity, ids, true).await
    }

    async fn read_items(
        &self,
        entity: &Entity,
        ids: &[RecordId],
        is_consistent: bool,
    ) -> Result<HashMap<RecordId, DynamoItem>> {
        let Some(table) = self.table(entity).await? else { return Ok(HashMap::new()) };
        let keys = BTreeSet::from_iter(ids).into_iter().filter_map(|id| table.key(id)).collect();
        let items =
            self.or_empty(entity, self.dynamo.batch_get(&table.name, keys, is_consistent).await, Vec::new).await?;
        Ok(items.into_iter().map(|item| (attribute::id(entity, &item), item)).collect())
    }

    fn missing_table(&self, entity: &Entity) -> Fault {
        Fault::permanent(format!("there is no DynamoDB table `{}`", self.table_name(entity))).remedy(
            match entity.table {
                Some(_) => "Create it, correct the entity's `table`, or leave `table` out to have Inlet create one.",
                None => "Run again to have it created.",
            },
        )
    }
}

#[async_trait]
impl Target for DynamoTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            may_create_duplicates: false,
            max_batch_keys: None,
            has_schema: false,
            has_lagging_indexes: true,
            is_cheaper_to_list: false,
        }
    }

    async fn prepare(&self, entity: &Entity) -> Result<()> {
        match entity.table {
            Some(_) => Ok(()),
            None => self.prepare_own_table(entity).await,
        }
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        let table = match self.describe(entity).await? {
            Some(table) => table,
            None if entity.table.is_some() => return Err(self.missing_table(entity)),
            None => return Ok(Probe::without_schema(entity, true, IdSource::Given)),
        };
        table.check_indexed_types(entity)?;
        let is_empty = self.list(entity, None, 1).await?.records.is_empty();
        let ids = if table.has_numeric_ids() { IdSource::Assigned } else { IdSource::Given };
        Ok(Probe::without_schema(entity, is_empty, ids))
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let items = self.items(entity, ids).await?;
        Ok(ids.iter().map(|id| items.get(id).map(|item| attribute::record(entity, item))).collect())
    }

    /// A hit may be a record that was deleted a moment ago, which is no different from one deleted a moment later.
    async fn has(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<bool>> {
        let mut found = self.read_items(entity, ids, false).await?;
        let missed: Vec<_> = ids.iter().filter(|id| !found.contains_key(id)).cloned().collect();
        found.extend(self.items(entity, &missed).await?);
        Ok(ids.iter().map(|id| found.contains_key(id)).collect())
    }

    async fn unlisted(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Vec<Unlisted>>> {
        let items = self.items(entity, ids).await?;
        Ok(ids
            .iter()
            .map(|id| items.get(id).map(|item| attribute::unlisted(entity, item)).unwrap_or_default())
            .collect())
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        let items = self.items(entity, ids).await?;
        Ok(ids.iter().map(|id| items.get(id).map(image::of)).collect())
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let nothing = || vec![Vec::new(); keys.len()];
        let Some(table) = self.table(entity).await?.filter(|_| !keys.is_empty()) else { return Ok(nothing()) };
        self.or_empty(entity, self.look_up(&table, entity, fields, keys).await, nothing).await
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.write_until(entity, writes, Instant::MAX_UTC).await
    }

    async fn write_until(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        if writes.is_empty() {
            return Ok(Vec::new());
        }
        let table = self.table(entity).await?.ok_or_else(|| self.missing_table(entity))?;
        let writer = write::DynamoWriter { dynamo: &self.dynamo, table: &table, entity, write_deadline };
        // Wait for every request that was started, so that none lands after the step has given up its claim.
        let has_failed = AtomicBool::new(false);
        let apply = async |index: usize| {
            let outcome = writer.apply(&writes[index]).await;
            has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
            (index, outcome)
        };
        let started = stream::iter((0..writes.len()).take_while(|_| !has_failed.load(Ordering::Relaxed)));
        let outcomes: BTreeMap<_, _> = started.map(apply).buffer_unordered(WRITES_AT_ONCE).collect().await;
        let outcomes: Vec<_> = outcomes.into_values().collect::<Result<_>>()?;
        // After a stale create the engine searches for the existing record, which the index may not have yet.
        let is_duplicate = |it| matches!(it, (&Write::Create { id: None, .. }, &Outcome::Stale));
        if writes.iter().zip(&outcomes).any(is_duplicate) {
            tokio::time::sleep(INDEX_LAG).await;
        }
        Ok(outcomes)
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        let mut page = RecordPage { records: Vec::new(), next: None };
        let Some(table) = self.table(entity).await? else { return Ok(page) };
        let mut after = from.and_then(|id| table.key(&id.into()));
        while page.records.len() < limit {
            let scanned = self.dynamo.scan_page(&table.name, after, limit - page.records.len()).await;
            let Some(scanned) = unless(NO_SUCH_TABLE, scanned)? else { break };
            page.records.extend(scanned.items.iter().map(|item| attribute::record(entity, item)));
            page.next = scanned.next.as_ref().map(|key| attribute::id(entity, key).to_string());
            after = scanned.next;
            if after.is_none() {
                break;
            }
        }
        Ok(page)
    }
}

//! The REST target: an entity is a collection, and each record a resource under it. It must never know the engine, a
//! host or one vendor's API. The Emporix target shares its requests and its JSON properties.

mod collection;
mod listing;
pub mod property;
mod seen;
mod service;
mod write;

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use inlet_plan::{Entity, Plan, RateLimit, Rest};
use inlet_ports::{Capabilities, IdSource, Outcome, Probe, Record, RecordPage, RunId, Target, Write};
use inlet_value::{Digest, Instant, RecordId, Result, Value};

use collection::RestCollection;
pub use seen::SeenLists;
pub use service::{Attempts, Reply, TargetService};

pub struct RestTarget {
    service: TargetService,
    api: Arc<Rest>,
    /// The entities that a reference may lead to.
    entities: Vec<Arc<Entity>>,
    /// Per entity, whether its ids are JSON numbers, as far as has been seen.
    numbered: Mutex<HashMap<String, bool>>,
    /// The entities whose collections were found to take a derived id for malformed.
    refusing_derived_ids: Mutex<HashSet<String>>,
    /// The server compares `If-Match` strongly, as the standard says, but gives weak tags.
    weak_tags_fail: AtomicBool,
    seen: SeenLists,
}

impl RestTarget {
    pub fn new(service: TargetService, api: Arc<Rest>, plan: &Plan, seen: SeenLists) -> Self {
        let entities = plan.entities.clone();
        Self {
            service,
            api,
            entities,
            numbered: Mutex::default(),
            refusing_derived_ids: Mutex::default(),
            weak_tags_fail: AtomicBool::new(false),
            seen,
        }
    }

    fn collection<'a>(&'a self, entity: &'a Entity) -> RestCollection<'a> {
        RestCollection { target: self, entity }
    }
}

/// A step can't end in the middle of a batch, so a batch has to take seconds and not minutes.
fn max_batch_keys(rate_limit: Option<RateLimit>) -> usize {
    const KEYS: usize = 200;
    const SECONDS: f64 = 10.0;
    const REQUESTS_PER_KEY: f64 = 3.0;
    let affordable =
        |limit: RateLimit| f64::from(limit.requests) / limit.per.as_secs_f64() * SECONDS / REQUESTS_PER_KEY;
    rate_limit.map_or(KEYS, |limit| (affordable(limit) as usize).clamp(1, KEYS))
}

#[async_trait]
impl Target for RestTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            may_create_duplicates: !self.api.takes_ids,
            max_batch_keys: Some(max_batch_keys(self.api.endpoint.rate_limit)),
            has_schema: false,
            has_lagging_indexes: false,
            is_cheaper_to_list: true,
        }
    }

    async fn prepare(&self, _: &Entity) -> Result<()> {
        Ok(())
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        let page = self.collection(entity).first_page().await?;
        // An API that counts up from its highest id reuses a deleted record's id. Nothing shows whether it does, so
        // assume it for numeric ids.
        let ids = match page.records.first() {
            _ if self.api.takes_ids => IdSource::Given,
            Some(record) if record.id.as_str().parse::<u64>().is_err() => IdSource::Assigned,
            _ => IdSource::Recycled,
        };
        let is_empty = page.records.is_empty() && page.is_last();
        Ok(Probe::without_schema(entity, is_empty, ids))
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let resources = self.collection(entity).fetch_all(ids).await?;
        Ok(resources.into_iter().map(|resource| Some(resource?.record)).collect())
    }

    async fn lists(&self, entity: &Entity, run: &RunId, fields: &[usize], records: &[Digest]) -> Result<Vec<bool>> {
        Ok(self.collection(entity).lists(run, fields, records).await)
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        self.collection(entity).find(fields, keys).await
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.write_until(entity, writes, Instant::MAX_UTC).await
    }

    async fn write_until(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        let collection = self.collection(entity);
        let work: Vec<_> = writes.iter().map(|write| collection.write(write, write_deadline)).collect();
        self.service.each(work).await
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        let resources = self.collection(entity).fetch_all(ids).await?;
        Ok(resources.into_iter().map(|resource| Some(Value::Object(resource?.body))).collect())
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        self.collection(entity).list(from, limit).await
    }
}

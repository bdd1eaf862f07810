//! The Emporix target: an entity is a custom entity type, and its fields are one mixin of that type's instances. It
//! must never know the engine, a source or a host.

mod body;
mod instances;
mod query;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{Emporix, Entity};
use inlet_ports::{Capabilities, IdSource, Outcome, Probe, Record, RecordPage, Target, Write};
use inlet_rest::TargetService;
use inlet_value::{Fault, Instant, RecordId, Result, Value};

use instances::Instances;

/// The most items that a bulk call takes. Pages are as large.
const BULK: usize = 200;

pub struct EmporixTarget {
    service: TargetService,
    tenant: Arc<Emporix>,
}

impl EmporixTarget {
    pub fn new(service: TargetService, tenant: Arc<Emporix>) -> Self {
        Self { service, tenant }
    }
}

#[async_trait]
impl Target for EmporixTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            may_create_duplicates: false,
            max_batch_keys: None,
            has_schema: false,
            has_lagging_indexes: false,
            is_cheaper_to_list: false,
        }
    }

    async fn prepare(&self, _: &Entity) -> Result<()> {
        Ok(())
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        let instances = Instances::of(self, entity);
        let first = instances.page(None, 1, 1).await?.ok_or_else(|| {
            Fault::permanent(format!("the tenant has no custom entity type `{}`", instances.type_id()))
                .remedy("Create it in Emporix, or correct the entity's `table` or the target's `tenant`.")
        })?;
        Ok(Probe::without_schema(entity, first.is_empty(), IdSource::Given))
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let found = Instances::of(self, entity).by_id(ids).await?;
        Ok(ids.iter().map(|id| Some(found.get(id)?.record.clone())).collect())
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        Instances::of(self, entity).find(fields, keys).await
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.write_until(entity, writes, Instant::MAX_UTC).await
    }

    async fn write_until(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        let instances = Instances::of(self, entity);
        let work: Vec<_> = writes.chunks(BULK).map(|writes| instances.write(writes, write_deadline)).collect();
        Ok(self.service.each(work).await?.concat())
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        let found = Instances::of(self, entity).by_id(ids).await?;
        Ok(ids.iter().map(|id| Some(found.get(id)?.body.clone())).collect())
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        // A page's number means nothing without its size, so the size stays the same whatever the limit.
        let position = |from: &str| from.split_once('x').and_then(|(a, b)| a.parse().ok().zip(b.parse().ok()));
        let (number, seen): (usize, usize) = from.and_then(position).unwrap_or((1, 0));
        let page = Instances::of(self, entity).page(None, number, BULK).await?.unwrap_or_default();
        let end = seen.saturating_add(limit);
        let next = match page.len() {
            0 => None,
            listed if end < listed => Some(format!("{number}x{end}")),
            _ => Some(format!("{}x0", number.saturating_add(1))),
        };
        let records = page.into_iter().take(end).skip(seen).map(|instance| instance.record).collect();
        Ok(RecordPage { records, next })
    }
}

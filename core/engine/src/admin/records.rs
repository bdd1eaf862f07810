//! Listing and finding records.

use chrono::TimeDelta;
use inlet_plan::{Entity, Plan};
use inlet_ports::{Record, RecordFilter, RecordPage, Target};
use inlet_value::{Fault, ParseOptions, RecordId, Result, UuidStyle, Value};

use crate::Engine;
use crate::write::tenant;

/// A search that has found nothing after this long returns an empty page, from which the next call goes on.
const SEARCH_TIME: TimeDelta = TimeDelta::seconds(10);

/// What records have to meet. The default is met by all.
#[derive(Debug, Clone, Default)]
pub struct RecordQuery {
    pub search: Option<String>,
    /// Each is `FIELD=VALUE`.
    pub conditions: Vec<String>,
}

impl Engine {
    /// Leaves out the ids that have no record, or none of the plan's connection.
    pub async fn records_by_id(&self, plan: &Plan, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Record>> {
        let target = self.ports.targets.open(plan)?;
        let Some(own) = tenant::filter(plan, &*target, entity, self.now()).await? else { return Ok(Vec::new()) };
        let mut records = Vec::from_iter(target.read(entity, ids).await?.into_iter().flatten());
        own.apply(entity, &mut records);
        Ok(records)
    }

    pub async fn records(
        &self,
        plan: &Plan,
        entity: &str,
        query: &RecordQuery,
        from: Option<&str>,
        limit: usize,
    ) -> Result<RecordPage> {
        let (target, entity) = (self.ports.targets.open(plan)?, plan.entity_named(entity)?);
        let (mut filter, ids) = parse(query, entity, &*target).await?;
        let Some(own) = tenant::filter(plan, &*target, entity, self.now()).await? else {
            return Ok(RecordPage { records: Vec::new(), next: None });
        };
        filter.equals.extend(own.equals);
        if let Some(id) = ids.first() {
            let records = target.read(entity, std::slice::from_ref(id)).await?.into_iter().flatten();
            let mut records: Vec<_> = records.filter(|_| ids.iter().all(|other| other == id)).collect();
            filter.apply(entity, &mut records);
            return Ok(RecordPage { records, next: None });
        }
        let limit = limit.min(self.records_at_once(plan, entity).await?);
        if filter.text.is_none() && filter.equals.is_empty() {
            return target.list(entity, from, limit).await;
        }
        // The table may spell an id in another style than its application shows.
        if let Some(id) = filter.text.as_deref().filter(|text| from.is_none() && UuidStyle::of(text).is_some()) {
            let mut records = Vec::from_iter(target.read(entity, &[id.into()]).await?.pop().flatten());
            records.retain(|record| record.id.as_str() != id);
            RecordFilter { text: None, ..filter.clone() }.apply(entity, &mut records);
            if !records.is_empty() {
                return Ok(RecordPage { records, next: None });
            }
        }
        let (mut from, began) = (from.map(str::to_owned), self.now());
        loop {
            let page = tenant::page(&*target, entity, &filter, from.as_deref(), limit).await?;
            if !page.records.is_empty() || page.next.is_none() || self.now() > began + SEARCH_TIME {
                return Ok(page);
            }
            from = page.next;
        }
    }

    /// As far as the rows that were imported tell how large the entity's records are.
    async fn records_at_once(&self, plan: &Plan, entity: &Entity) -> Result<usize> {
        let mut most = usize::MAX;
        for mapping in plan.mappings.iter().filter(|it| it.destinations().any(|it| it.entity.key == entity.key)) {
            let state = self.store(&plan.partition_of(&mapping.connector)).mappings().get(&mapping.origin).await?;
            most = most.min(state.unwrap_or_default().row_sizes.records_at_once());
        }
        Ok(most)
    }
}

/// Also returns the values of the conditions on the id.
async fn parse(query: &RecordQuery, entity: &Entity, target: &dyn Target) -> Result<(RecordFilter, Vec<RecordId>)> {
    let text = query.search.as_deref().map(str::trim).filter(|text| !text.is_empty());
    if query.search.iter().chain(&query.conditions).any(|text| text.contains('\0')) {
        return Err(Fault::usage("a search can't hold the character U+0000"));
    }
    let (mut filter, mut ids) = (RecordFilter { text: text.map(str::to_owned), equals: Vec::new() }, Vec::new());
    for condition in &query.conditions {
        let malformed =
            || Fault::usage(format!("the condition `{condition}` has no `=`")).remedy("Write it as FIELD=VALUE.");
        let (name, text) = condition.split_once('=').ok_or_else(malformed)?;
        let position = match entity.position(name.trim()) {
            Some(position) => position,
            None if name == "id" || name == entity.id_field => {
                ids.push(text.into());
                continue;
            }
            None => return Err(Fault::unknown("field", name, entity.fields.iter().map(|field| field.name.as_str()))),
        };
        let field = &entity.fields[position];
        let value =
            if text.is_empty() { Ok(Value::Null) } else { field.kind.fit(text.into(), &ParseOptions::default()) };
        let mut value = value.map_err(|error| {
            Fault::usage(format!("`{text}` doesn't fit the {} field `{name}`: {}", field.kind.name(), error.cause))
        })?;
        if UuidStyle::of(text).is_some()
            && let Ok(probe) = target.probe(entity).await
        {
            value = probe.rules.key(&field.name, value);
        }
        filter.equals.push((position, value));
    }
    Ok((filter, ids))
}

//! Tells a connection's records from those of others, in an entity that several connections write.

use inlet_plan::{Entity, Plan, Tenant};
use inlet_ports::{Record, RecordFilter, RecordPage, Target};
use inlet_value::{Instant, ParseOptions, RecordId, Result, Value};

use super::layout::EntityLayout;

/// The position of the entity's tenant field, and what that holds for the plan's connection. `None` if no record can be
/// the connection's.
pub async fn value(
    plan: &Plan,
    target: &dyn Target,
    (entity, tenant): (&Entity, &Tenant),
    now: Instant,
) -> Result<Option<(usize, Value)>> {
    let fitted = |entity: &Entity, name: &str, text: &str| {
        let field = entity.position(name)?;
        Some((field, entity.fields[field].kind.fit(text.into(), &ParseOptions::default()).ok()?))
    };
    let Some(key) = &plan.connection else { return Ok(None) };
    let Some(lookup) = &tenant.lookup else { return Ok(fitted(entity, &tenant.field, key)) };
    let tenants = plan.linked_entity(&lookup.entity)?;
    let Some((by, key)) = fitted(tenants, &lookup.by[0], key) else { return Ok(None) };
    let layout = EntityLayout::new(plan, tenants, now)?;
    let mut hits = target.find(tenants, &[by], &[vec![key]]).await?.pop().unwrap_or_default();
    hits.retain(|hit| !layout.is_marked_deleted(hit));
    Ok(if let [only] = &hits[..] { fitted(entity, &tenant.field, only.id.as_str()) } else { None })
}

/// What the records of the plan's connection meet, which is nothing where there are no tenants. `None` if it can have none.
pub async fn filter(plan: &Plan, target: &dyn Target, entity: &Entity, now: Instant) -> Result<Option<RecordFilter>> {
    let Some(tenant) = plan.tenant_of(entity).filter(|_| plan.connection.is_some()) else {
        return Ok(Some(RecordFilter::default()));
    };
    Ok(value(plan, target, (entity, &tenant), now).await?.map(|own| RecordFilter { text: None, equals: vec![own] }))
}

/// A page of the records that meet `filter`. It may be short, or empty.
pub async fn page(
    target: &dyn Target,
    entity: &Entity,
    filter: &RecordFilter,
    from: Option<&str>,
    limit: usize,
) -> Result<RecordPage> {
    if filter.text.is_none() && filter.equals.is_empty() {
        return target.list(entity, from, limit).await;
    }
    let mut page = target.search(entity, filter, from, limit).await?;
    filter.apply(entity, &mut page.records);
    Ok(page)
}

/// The key of the connection that a record would belong to.
pub async fn key_of(plan: &Plan, target: &dyn Target, entity: &Entity, id: &RecordId) -> Result<Option<String>> {
    let Some(tenant) = plan.tenant_of(entity) else { return Ok(None) };
    let text_in = async |entity: &Entity, id: &RecordId, name: &str| {
        let record: Option<Record> = target.read(entity, std::slice::from_ref(id)).await?.pop().flatten();
        Result::Ok(
            record.zip(entity.position(name)).map(|(record, field)| record.values[field].to_key_text().into_owned()),
        )
    };
    match (text_in(entity, id, &tenant.field).await?.filter(|text| !text.is_empty()), &tenant.lookup) {
        (Some(id), Some(lookup)) => {
            text_in(plan.linked_entity(&lookup.entity)?, &id.as_str().into(), &lookup.by[0]).await
        }
        (key, _) => Ok(key),
    }
}

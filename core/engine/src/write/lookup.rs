//! `lookup`: finds records by their own fields, with one call of the target for all of a batch's values.

use inlet_plan::{Field, Lookup};
use inlet_value::{Fault, ParseOptions, RecordId, Result, RowKey, Value, ValueError};

use super::layout::EntityLayout;
use super::{JobContext, tenant};

/// Per key, the id of its record, or those of two of its records. Records that are marked as deleted don't count.
pub async fn find(context: &JobContext, lookup: &Lookup, keys: &[RowKey]) -> Result<Vec<Vec<RecordId>>> {
    let entity = context.plan.linked_entity(&lookup.entity)?;
    let part_of = |field: &usize| lookup.by.iter().position(|name| *name == entity.fields[*field].name);
    let is_named = |field: &usize| lookup.fields().any(|name| *name == entity.fields[*field].name);
    let fields =
        entity.lookups.iter().find(|fields| fields.len() == lookup.fields().count() && fields.iter().all(is_named));
    let own = match &lookup.tenant {
        Some(tenant) => tenant::value(&context.plan, &*context.target, (entity, tenant), context.now).await?,
        None => None,
    };
    let fields =
        fields.ok_or_else(|| Fault::permanent(format!("{} can't be searched by {}", entity.name(), names(lookup))))?;
    // No record has a value that doesn't fit its field.
    let values = |key: &RowKey| {
        let value = |field: &usize| match part_of(field) {
            Some(part) => {
                entity.fields[*field].kind.fit(key.0.get(part)?.as_str().into(), &ParseOptions::default()).ok()
            }
            None => own.clone().map(|(_, value)| value),
        };
        Some(context.stored_key(entity, fields, fields.iter().map(value).collect::<Option<Vec<Value>>>()?))
    };
    let (positions, values): (Vec<_>, Vec<_>) =
        keys.iter().enumerate().filter_map(|(at, key)| Some((at, values(key)?))).unzip();
    let (layout, mut found) = (EntityLayout::new(&context.plan, entity, context.now)?, vec![Vec::new(); keys.len()]);
    if !values.is_empty() {
        for (position, hits) in positions.into_iter().zip(context.target.find(entity, fields, &values).await?) {
            found[position].extend(hits.into_iter().filter(|hit| !layout.is_marked_deleted(hit)).map(|hit| hit.id));
            found[position].sort_unstable();
            found[position].truncate(2);
        }
    }
    Ok(found)
}

pub fn none(context: &JobContext, field: &Field, lookup: &Lookup, key: &RowKey) -> ValueError {
    let (entity, by) = (context.plan.entity_name(&lookup.entity), names(lookup));
    let value = key.to_string();
    let is_tenant = context.plan.connection.as_ref() == Some(&value);
    let advice = if is_tenant { "" } else { " `map` can translate the value, and `refElse` name a stand-in." };
    ValueError::new(
        format!("{}: no record of {entity} has that {by}", field.name),
        format!("The value is {value:?}. The row is written once a record has it.{advice}"),
    )
}

pub fn several(
    context: &JobContext,
    field: &Field,
    lookup: &Lookup,
    key: &RowKey,
    [first, second]: [&RecordId; 2],
) -> ValueError {
    let (entity, by) = (context.plan.entity_name(&lookup.entity), names(lookup));
    ValueError::new(
        format!("{}: several records of {entity} have that {by}", field.name),
        format!(
            "Records {first} and {second} both have {:?}. Correct all but one, or add a field to `by`.",
            key.to_string()
        ),
    )
}

fn names(lookup: &Lookup) -> String {
    lookup.by.join(" and ")
}

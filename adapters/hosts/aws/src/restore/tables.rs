//! DynamoDB restores a table only as a new one, without tags or backups. Its items are copied back from there.

use std::collections::HashMap;
use std::time::Duration;

use aws_sdk_dynamodb::primitives::DateTime;
use inlet_dynamodb::{Dynamo, DynamoItem, DynamoTable, OWNER_TAG, delete_request, put_request, unless};
use inlet_value::{Fault, Instant, Result};

use super::Restored;

const POLL: Duration = Duration::from_secs(5);

async fn describe(dynamo: &Dynamo, name: &str) -> Result<DynamoTable> {
    DynamoTable::describe(dynamo, name).await?.ok_or_else(|| Fault::permanent(format!("there is no table {name}")))
}

pub async fn created_at(dynamo: &Dynamo, name: &str) -> Result<Instant> {
    Ok(describe(dynamo, name).await?.created_at)
}

/// The tables whose names begin with the stack's and a dash.
async fn with_prefix(dynamo: &Dynamo, stack: &str) -> Result<Vec<String>> {
    let (prefix, mut names) = (format!("{stack}-"), Vec::new());
    let mut after = Some(format!("{stack}--"));
    while after.as_ref().is_some_and(|name| name.starts_with(&prefix)) {
        let list = || dynamo.client.list_tables().set_exclusive_start_table_name(after.clone()).send();
        let page = dynamo.meter.call("dynamodb:ListTables", stack, list).await?;
        names.extend(page.table_names().iter().filter(|name| name.starts_with(&prefix)).cloned());
        after = page.last_evaluated_table_name;
    }
    Ok(names)
}

/// The tables that Inlet has created for the stack's entities.
pub async fn of_entities(dynamo: &Dynamo, stack: &str) -> Result<Vec<String>> {
    let mut own = Vec::new();
    for name in with_prefix(dynamo, stack).await? {
        let owner = describe(dynamo, &name).await?.tag(dynamo, OWNER_TAG).await?;
        own.extend(owner.filter(|owner| owner.starts_with(&format!("{stack}/"))).map(|_| name));
    }
    Ok(own)
}

/// The copies that restores have made of `tables`.
pub async fn copies(dynamo: &Dynamo, stack: &str, tables: &[String]) -> Result<Vec<String>> {
    let is_copy = |name: &String| name.rsplit_once(".at-").is_some_and(|(of, _)| tables.iter().any(|it| it == of));
    Ok(with_prefix(dynamo, stack).await?.into_iter().filter(is_copy).collect())
}

/// The name of the copy, which an earlier attempt may have begun. `None` if the table didn't exist then.
pub async fn begin_copy(dynamo: &Dynamo, name: &str, at: Instant) -> Result<Option<String>> {
    if at < created_at(dynamo, name).await? {
        return Ok(None);
    }
    let copy = format!("{name}.at-{}", at.format("%Y%m%d-%H%M%S"));
    let restore = (dynamo.client.restore_table_to_point_in_time().source_table_name(name).target_table_name(&copy))
        .restore_date_time(DateTime::from_secs(at.timestamp()))
        .set_global_secondary_index_override(Some(Vec::new()));
    let sent = dynamo.meter.call("dynamodb:RestoreTableToPointInTime", name, || restore.clone().send()).await;
    match unless("TableAlreadyExistsException", sent) {
        Err(failure) if failure.is("InvalidRestoreTimeException") => {
            Err(Fault::from(failure).remedy("Nothing was changed. Name a time between 35 days and five minutes ago."))
        }
        Err(failure) if !failure.is("TableInUseException") => Err(failure.into()),
        _ => Ok(Some(copy)),
    }
}

pub async fn await_copy(dynamo: &Dynamo, copy: &str) -> Result<()> {
    while !describe(dynamo, copy).await?.is_ready {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Makes the table's items those of `copy`, or none. It writes only what differs.
pub async fn mirror(dynamo: &Dynamo, name: &str, copy: Option<&str>) -> Result<Restored> {
    let names = describe(dynamo, name).await?.key;
    let key_of = |item: &DynamoItem| -> DynamoItem {
        names.iter().filter_map(|name| Some((name.clone(), item.get(name)?.clone()))).collect()
    };
    let id_of = |item: &DynamoItem| format!("{:?}", Vec::from_iter(names.iter().map(|name| item.get(name))));
    let counterparts = async |table: Option<&str>, items: &[DynamoItem]| -> Result<HashMap<_, _>> {
        let Some(table) = table else { return Ok(HashMap::new()) };
        let found = dynamo.get_many(table, items.iter().map(key_of).collect()).await?;
        Ok(found.into_iter().map(|item| (id_of(&item), item)).collect())
    };
    let mut restored = Restored { name: name.to_owned(), written: 0, removed: 0 };
    let mut next = Some(None);
    while let Some((copy, after)) = copy.zip(next) {
        let page = dynamo.scan_page(copy, after, usize::MAX).await?;
        let present = counterparts(Some(name), &page.items).await?;
        let changed = page.items.into_iter().filter(|item| present.get(&id_of(item)) != Some(item));
        let requests = changed.map(put_request).collect::<Result<Vec<_>>>()?;
        restored.written += requests.len();
        dynamo.write_many(name, requests).await?;
        next = page.next.map(Some);
    }
    let mut next = Some(None);
    while let Some(after) = next {
        let page = dynamo.scan_page(name, after, usize::MAX).await?;
        let former = counterparts(copy, &page.items).await?;
        let added = page.items.iter().filter(|item| !former.contains_key(&id_of(item)));
        let requests = added.map(key_of).map(delete_request).collect::<Result<Vec<_>>>()?;
        restored.removed += requests.len();
        dynamo.write_many(name, requests).await?;
        next = page.next.map(Some);
    }
    Ok(restored)
}

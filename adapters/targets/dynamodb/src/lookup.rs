//! Finding records by their match fields: ids from an index, then the records themselves from the table.

use std::collections::{HashMap, HashSet};

use aws_sdk_dynamodb::types::AttributeValue;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_plan::Entity;
use inlet_ports::Record;
use inlet_value::{Fault, RecordId, Result, RowKey, Value};

use super::own_table::lacks_index;
use super::table::{DynamoIndex, DynamoTable};
use super::{DynamoTarget, attribute};

const QUERIES_AT_ONCE: usize = 32;
const RECORDS_PER_READ: usize = 1000;

/// A table without a suitable index is scanned for each batch of keys, which is acceptable only up to this size.
const MAX_SCANNED_PAGES: usize = 8;

/// The most records that an index on only some of the fields may return for one batch.
const MAX_CANDIDATES: usize = 20_000;

const MAX_KEY_BYTES: usize = 2048;

/// The records found so far, by each key that was asked for.
struct DynamoMatches<'a> {
    fields: &'a [usize],
    enough: usize,
    found: HashMap<RowKey, Vec<Record>>,
}

impl DynamoMatches<'_> {
    fn offer(&mut self, record: Record) {
        let key = RowKey::of(self.fields.iter().map(|&field| &record.values[field]));
        if let Some(records) = self.found.get_mut(&key).filter(|records| records.len() < self.enough) {
            records.push(record);
        }
    }
}

impl DynamoTarget {
    pub(super) async fn look_up(
        &self,
        table: &DynamoTable,
        entity: &Entity,
        fields: &[usize],
        keys: &[Vec<Value>],
    ) -> Result<Vec<Vec<Record>>> {
        let mut matches = DynamoMatches {
            fields,
            enough: entity.enough_hits(),
            found: keys.iter().map(|key| (RowKey::of(key), Vec::new())).collect(),
        };
        let names: Vec<_> = fields.iter().map(|&field| entity.fields[field].name.as_str()).collect();
        // An index with any other key attribute leaves out the records that lack it.
        let fitting = || table.indexes.iter().filter(|index| index.key.iter().all(|key| names.contains(&key.as_str())));
        let is_complete = match fitting().filter(|index| index.is_ready).max_by_key(|index| index.key.len()) {
            Some(index) => self.search_index(table, entity, index, &names, keys, &mut matches).await?,
            None => self.search_table(table, entity, &mut matches).await?,
        };
        if is_complete {
            return Ok(keys.iter().map(|key| matches.found[&RowKey::of(key)].clone()).collect());
        }
        let (table_name, names) = (&table.name, names.join("`, `"));
        if !table.is_steady {
            return Err(Fault::wait(format!("DynamoDB is still building an index of the table `{table_name}`")));
        }
        if entity.table.is_none() && lacks_index(table, entity) {
            let fault = Fault::transient(format!("the table `{table_name}` has no index on `{names}` yet"));
            return Err(fault.remedy("A run that isn't a dry run adds it."));
        }
        Err(Fault::permanent(format!("the table `{table_name}` is too large to search by `{names}` without an index"))
            .remedy(format!("Add a global secondary index that is keyed by `{names}` and nothing else.")))
    }

    async fn search_table(
        &self,
        table: &DynamoTable,
        entity: &Entity,
        matches: &mut DynamoMatches<'_>,
    ) -> Result<bool> {
        let mut after = None;
        for _ in 0..MAX_SCANNED_PAGES {
            let page = self.dynamo.scan_page(&table.name, after, usize::MAX).await?;
            page.items.iter().for_each(|item| matches.offer(attribute::record(entity, item)));
            after = page.next;
            if after.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn search_index(
        &self,
        table: &DynamoTable,
        entity: &Entity,
        index: &DynamoIndex,
        names: &[&str],
        keys: &[Vec<Value>],
        matches: &mut DynamoMatches<'_>,
    ) -> Result<bool> {
        let parts: Vec<_> = index.key.iter().filter_map(|key| names.iter().position(|name| name == key)).collect();
        let mut asked = HashSet::new();
        let queries: Vec<Vec<_>> = (keys.iter())
            .filter(|key| asked.insert(RowKey::of(parts.iter().map(|&part| &key[part]))))
            .filter_map(|key| parts.iter().map(|&part| index_value(&key[part])).collect())
            .collect();
        // Where the index has every field, further entries allow for those that are out of date.
        let is_exact = parts.len() == names.len();
        let limit = if is_exact { 8 * matches.enough } else { MAX_CANDIDATES + 1 };
        let queries = stream::iter(queries).map(|values| self.ids_in(table, entity, index, values, limit));
        let (mut answers, mut ids) = (queries.buffer_unordered(QUERIES_AT_ONCE), Vec::new());
        while let Some(answer) = answers.try_next().await? {
            ids.extend(answer);
            if !is_exact && ids.len() > MAX_CANDIDATES {
                return Ok(false);
            }
        }
        // A lagging index may list one record under two keys.
        ids.sort_unstable();
        ids.dedup();
        for ids in ids.chunks(RECORDS_PER_READ) {
            self.items(entity, ids).await?.values().for_each(|item| matches.offer(attribute::record(entity, item)));
        }
        Ok(true)
    }

    async fn ids_in(
        &self,
        table: &DynamoTable,
        entity: &Entity,
        index: &DynamoIndex,
        values: Vec<AttributeValue>,
        limit: usize,
    ) -> Result<Vec<RecordId>> {
        let conditions: Vec<_> = (0..values.len()).map(|part| format!("#k{part} = :k{part}")).collect();
        let mut query =
            self.dynamo.client.query().index_name(&index.name).key_condition_expression(conditions.join(" AND "));
        for (part, (name, value)) in index.key.iter().zip(values).enumerate() {
            query = query.expression_attribute_names(format!("#k{part}"), name);
            query = query.expression_attribute_values(format!(":k{part}"), value);
        }
        let items = self.dynamo.query(&table.name, query, limit).await?;
        Ok(items.iter().map(|item| attribute::id(entity, item)).collect())
    }
}

/// `None` for a value that no index can hold, and so no record in an indexed table has.
fn index_value(value: &Value) -> Option<AttributeValue> {
    attribute::encode(value).ok().filter(|attribute| match attribute {
        AttributeValue::S(text) => (1..=MAX_KEY_BYTES).contains(&text.len()),
        other => other.is_n(),
    })
}

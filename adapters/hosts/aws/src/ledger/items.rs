//! The ledger's entries in DynamoDB. Each is an item of `part` (the keyspace and the first digit of the hash), `hash`
//! and `value`. Format 1 kept a large value in the bucket instead, named by keyspace and hash.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use aws_sdk_dynamodb::types::AttributeValue::{self, B, S};
use aws_sdk_dynamodb::types::WriteRequest;
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_dynamodb::{Dynamo, DynamoItem, check_format, damaged, delete_request, own_item, put_request};
use inlet_ports::{Change, Entry, Ledger, Staging};
use inlet_value::{KeyHash, KeyRange, Result};

use super::pages::object_folder;
use crate::Resources;
use crate::staging::Bucket;

const TRANSFERS_AT_ONCE: usize = 8;

pub struct LedgerItems {
    dynamo: Dynamo,
    bucket: Arc<Bucket>,
    table: String,
    /// The large values that were read. A batch write doesn't say what it replaced, but steps read before they write.
    large_values: Mutex<HashSet<String>>,
}

/// Sixteen parts take 16,000 writes a second before DynamoDB splits any, and an empty keyspace is read in 16 queries.
fn part_of(hash: KeyHash) -> u8 {
    hash.to_bytes()[0] >> 4
}

pub fn end_of_part(hash: KeyHash) -> KeyHash {
    KeyHash::from_bytes((u128::from_be_bytes(hash.to_bytes()) | u128::MAX >> 4).to_be_bytes())
}

fn part_key(keyspace: &str, part: u8) -> AttributeValue {
    S(format!("{keyspace}#{part:x}"))
}

fn hash_key(hash: KeyHash) -> AttributeValue {
    B(hash.to_bytes().to_vec().into())
}

fn key(keyspace: &str, hash: KeyHash) -> DynamoItem {
    DynamoItem::from([("part".into(), part_key(keyspace, part_of(hash))), ("hash".into(), hash_key(hash))])
}

fn value_name(folder: &str, hash: KeyHash) -> String {
    format!("{folder}/{}.value", hex::encode(hash.to_bytes()))
}

fn request(keyspace: &str, change: &Change) -> Result<WriteRequest> {
    let key = key(keyspace, change.key);
    let Some(value) = &change.value else { return delete_request(key) };
    let mut item = own_item(key);
    item.insert("value".into(), B(value.to_vec().into()));
    put_request(item)
}

impl LedgerItems {
    pub fn new(dynamo: &Dynamo, bucket: &Arc<Bucket>, resources: &Resources) -> Self {
        Self {
            dynamo: dynamo.clone(),
            bucket: bucket.clone(),
            table: resources.ledger_table.clone(),
            large_values: Mutex::default(),
        }
    }

    async fn entries(&self, keyspace: &str, items: Vec<DynamoItem>) -> Result<Vec<Entry>> {
        let entries = stream::iter(items).map(|item| self.entry(keyspace, item)).buffered(TRANSFERS_AT_ONCE);
        Ok(entries.try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// `None` if the entry was removed before its value could be read.
    async fn entry(&self, keyspace: &str, mut item: DynamoItem) -> Result<Option<Entry>> {
        check_format(&self.table, &item)?;
        let hash = item.get("hash").and_then(|hash| hash.as_b().ok()?.as_ref().try_into().ok());
        let hash = KeyHash::from_bytes(hash.ok_or_else(|| damaged(&self.table))?);
        let value = match item.remove("value") {
            Some(B(value)) => Some(value.into_inner().into()),
            _ => Box::pin(self.large_value(keyspace, hash)).await?,
        };
        Ok(value.map(|value| Entry { key: hash, value }))
    }

    async fn large_value(&self, keyspace: &str, hash: KeyHash) -> Result<Option<Bytes>> {
        let name = value_name(&object_folder(keyspace), hash);
        if let Some(value) = self.bucket.get(&name).await? {
            self.large_values.lock().unwrap_or_else(PoisonError::into_inner).insert(name);
            return Ok(Some(value));
        }
        let Some(mut newer) = self.dynamo.get(&self.table, &key(keyspace, hash)).await? else { return Ok(None) };
        match newer.remove("value") {
            Some(B(value)) => Ok(Some(value.into_inner().into())),
            _ => Err(damaged(&self.table)),
        }
    }

    async fn scan_part(&self, keyspace: &str, part: u8, range: KeyRange, limit: usize) -> Result<Vec<DynamoItem>> {
        let query = (self.dynamo.client.query().consistent_read(true))
            .key_condition_expression("#part = :part AND #hash BETWEEN :first AND :last")
            .expression_attribute_names("#part", "part")
            .expression_attribute_names("#hash", "hash")
            .expression_attribute_values(":part", part_key(keyspace, part))
            .expression_attribute_values(":first", hash_key(range.first))
            .expression_attribute_values(":last", hash_key(range.last));
        Ok(self.dynamo.query(&self.table, query, limit).await?)
    }

    fn replaced_values(&self, keyspace: &str, changes: &[Change]) -> Vec<String> {
        let (folder, mut known) =
            (object_folder(keyspace), self.large_values.lock().unwrap_or_else(PoisonError::into_inner));
        changes.iter().filter_map(|change| known.take(&value_name(&folder, change.key))).collect()
    }
}

#[async_trait]
impl Ledger for LedgerItems {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let distinct = BTreeSet::from_iter(keys).into_iter().map(|hash| key(keyspace, *hash)).collect();
        let entries = self.entries(keyspace, self.dynamo.get_many(&self.table, distinct).await?).await?;
        let values: HashMap<_, _> = entries.into_iter().map(|entry| (entry.key, entry.value)).collect();
        Ok(keys.iter().map(|hash| values.get(hash).cloned()).collect())
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        let (mut parts, mut at_once) = (part_of(range.first)..=part_of(range.last), 1);
        while entries.len() < limit && !parts.is_empty() {
            let wanted = limit - entries.len();
            let queries = parts.by_ref().take(at_once).map(|part| self.scan_part(keyspace, part, range, wanted));
            let items: Vec<_> = try_join_all(queries).await?.into_iter().flatten().take(wanted).collect();
            // Parts are about equally full, so if these had few items, more parts can be read at once without reading
            // too much.
            let count = items.len();
            at_once = ((wanted - count) / count.max(1)).max(1).min(at_once * 4);
            let found = self.entries(keyspace, items).await?;
            if found.len() < count {
                return self.scan(keyspace, range, limit).await;
            }
            entries.extend(found);
        }
        Ok(entries)
    }

    async fn write(&self, keyspace: &str, changes: Vec<Change>) -> Result<()> {
        let requests = changes.iter().map(|change| request(keyspace, change)).collect::<Result<_>>()?;
        self.dynamo.write_many(&self.table, requests).await?;
        self.bucket.remove(&self.replaced_values(keyspace, &changes)).await
    }
}

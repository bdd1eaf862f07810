//! The ledger in DynamoDB. An entry is an item of `part` (the keyspace and the first digit of the hash), `hash` and
//! `value`. A large value is in the bucket instead, named by keyspace and hash.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_dynamodb::types::AttributeValue::{self, B, S};
use aws_sdk_dynamodb::types::{DeleteRequest, PutRequest, WriteRequest};
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_dynamodb::{Dynamo, DynamoItem, check_format, damaged, malformed, own_item};
use inlet_ports::{Change, Entry, Ledger, Staging};
use inlet_value::{KeyHash, KeyRange, Result};

use crate::Resources;
use crate::staging::{Bucket, LARGE_VALUE};

const TRANSFERS_AT_ONCE: usize = 8;

pub struct DynamoLedger {
    dynamo: Dynamo,
    bucket: Arc<Bucket>,
    table: String,
}

/// Sixteen parts take 16,000 writes a second before DynamoDB splits any, and an empty keyspace is read in 16 queries.
fn part_of(hash: KeyHash) -> u8 {
    hash.to_bytes()[0] >> 4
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

fn value_folder(keyspace: &str) -> String {
    format!("values/ledger/{}/", hex::encode(KeyHash::of([keyspace]).to_bytes()))
}

fn value_name(folder: &str, hash: KeyHash) -> String {
    format!("{folder}{}.value", hex::encode(hash.to_bytes()))
}

fn is_large(change: &Change) -> bool {
    change.value.as_ref().is_some_and(|value| value.len() >= LARGE_VALUE)
}

fn request(keyspace: &str, change: &Change) -> Result<WriteRequest> {
    let key = key(keyspace, change.key);
    let Some(value) = &change.value else {
        let delete = DeleteRequest::builder().set_key(Some(key)).build().map_err(malformed)?;
        return Ok(WriteRequest::builder().delete_request(delete).build());
    };
    let mut item = own_item(key);
    if !is_large(change) {
        item.insert("value".into(), B(value.to_vec().into()));
    }
    let put = PutRequest::builder().set_item(Some(item)).build().map_err(malformed)?;
    Ok(WriteRequest::builder().put_request(put).build())
}

impl DynamoLedger {
    pub fn new(dynamo: &Dynamo, bucket: &Arc<Bucket>, resources: &Resources) -> Self {
        Self { dynamo: dynamo.clone(), bucket: bucket.clone(), table: resources.ledger_table.clone() }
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
        if let Some(value) = self.bucket.get(&value_name(&value_folder(keyspace), hash)).await? {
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

    /// A batch write doesn't say what it replaced, so one listing finds the large values that are no longer used.
    async fn drop_replaced_values(&self, folder: &str, changes: &[Change]) -> Result<()> {
        let hashes = changes.iter().filter(|change| !is_large(change)).map(|change| change.key);
        let (Some(first), Some(last)) = (hashes.clone().min(), hashes.clone().max()) else { return Ok(()) };
        let before_first = format!("{folder}{}", hex::encode(first.to_bytes()));
        let mut names = self.bucket.names_between(folder, Some(before_first), Some(&value_name(folder, last))).await?;
        if !names.is_empty() {
            let replaced: HashSet<_> = hashes.map(|hash| value_name(folder, hash)).collect();
            names.retain(|name| replaced.contains(name));
        }
        self.bucket.remove(&names).await
    }
}

#[async_trait]
impl Ledger for DynamoLedger {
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
        let folder = value_folder(keyspace);
        let large: Vec<_> = changes.iter().filter(|change| is_large(change)).cloned().collect();
        let upload = async |change: Change| {
            self.bucket.put(&value_name(&folder, change.key), change.value.unwrap_or_default()).await
        };
        stream::iter(large).map(Ok).try_for_each_concurrent(TRANSFERS_AT_ONCE, upload).await?;
        let requests = changes.iter().map(|change| request(keyspace, change)).collect::<Result<_>>()?;
        self.dynamo.write_many(&self.table, requests).await?;
        self.drop_replaced_values(&folder, &changes).await
    }
}

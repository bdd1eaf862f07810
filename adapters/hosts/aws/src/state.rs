//! The state in DynamoDB. A document is an item of `folder`, `name`, `revision` and `body`. A body that would take more
//! than one write unit is `deflated`. One that is still large is in the bucket instead, named by its revision, so that a
//! writer whose condition fails can't overwrite another writer's body.

use std::io::Read;
use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_dynamodb::types::AttributeValue::{B, Bool, N, S};
use aws_sdk_dynamodb::types::{ReturnConsumedCapacity, ReturnValue};
use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::{DeflateDecoder, DeflateEncoder};
use futures::{StreamExt, TryStreamExt, stream};
use inlet_dynamodb::{CONDITION_FAILED, Dynamo, DynamoItem, check_format, damaged, own_item, unless};
use inlet_ports::{Document, ListOptions, Revision, Staging, State};
use inlet_value::{Fault, Result};

use crate::staging::{Bucket, LARGE_VALUE};
use crate::{PageStore, Resources};

const DELETES_AT_ONCE: usize = 16;
const SMALL_BODY: usize = 800;
const DEFLATED: &str = "deflated";

/// The prefix of every folder and name, since a key can't be empty.
const ROOT: &str = "/";

pub struct DynamoState {
    dynamo: Dynamo,
    bucket: Arc<Bucket>,
    table: String,
}

fn key(folder: &str, name: &str) -> DynamoItem {
    DynamoItem::from([("folder".into(), S(format!("{ROOT}{folder}"))), ("name".into(), S(format!("{ROOT}{name}")))])
}

fn all_of(mut reader: impl Read) -> std::io::Result<Bytes> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).map(|_| bytes.into())
}

fn revision_of(item: &DynamoItem) -> Option<Revision> {
    item.get("revision")?.as_n().ok()?.parse().ok().map(Revision)
}

fn body_name(Revision(revision): Revision) -> String {
    format!("values/state/{revision:016x}")
}

impl DynamoState {
    pub fn new(dynamo: &Dynamo, bucket: &Arc<Bucket>, resources: &Resources) -> Self {
        Self { dynamo: dynamo.clone(), bucket: bucket.clone(), table: resources.state_table.clone() }
    }

    /// `None` if the document was deleted before its body could be read.
    async fn document(&self, folder: &str, mut item: DynamoItem) -> Result<Option<Document>> {
        loop {
            check_format(&self.table, &item)?;
            let name = item.get("name").and_then(|name| name.as_s().ok()?.strip_prefix(ROOT)).map(str::to_owned);
            let (name, revision) = name.zip(revision_of(&item)).ok_or_else(|| damaged(&self.table))?;
            let body: Option<Bytes> = match item.remove("body") {
                Some(B(body)) => Some(body.into_inner().into()),
                _ => self.bucket.get(&body_name(revision)).await?,
            };
            if let Some(body) = body {
                let body = if item.contains_key(DEFLATED) { self.inflate(&body)? } else { body };
                return Ok(Some(Document { name, revision, body }));
            }
            match self.dynamo.get(&self.table, &key(folder, &name)).await? {
                None => return Ok(None),
                Some(newer) if revision_of(&newer) != Some(revision) => item = newer,
                Some(_) => return Err(damaged(&self.table)),
            }
        }
    }

    fn inflate(&self, body: &[u8]) -> Result<Bytes> {
        all_of(DeflateDecoder::new(body)).map_err(|_| damaged(&self.table))
    }

    async fn drop_body_of(&self, replaced: Option<DynamoItem>) {
        let in_bucket = replaced.filter(|item| !item.contains_key("body"));
        if let Some(revision) = in_bucket.as_ref().and_then(revision_of) {
            self.drop_body(revision).await;
        }
    }

    /// A failure here is not an error: the write's outcome is already settled, and a leftover object does no harm.
    async fn drop_body(&self, revision: Revision) {
        if let Err(fault) = self.bucket.remove(&[body_name(revision)]).await {
            tracing::warn!(%fault, "an unused value stays in the bucket");
        }
    }

    /// Returns false if the document isn't at the `expected` revision.
    async fn delete_one(&self, key: DynamoItem, expected: Option<Revision>) -> Result<bool> {
        let mut delete = (self.dynamo.client.delete_item().table_name(&self.table).set_key(Some(key)))
            .return_values(ReturnValue::AllOld)
            .return_consumed_capacity(ReturnConsumedCapacity::Total);
        if let Some(Revision(expected)) = expected {
            delete = (delete.condition_expression("#revision = :expected"))
                .expression_attribute_names("#revision", "revision")
                .expression_attribute_values(":expected", N(expected.to_string()));
        }
        let sent = self.dynamo.meter.call("dynamodb:DeleteItem", &self.table, || delete.clone().send()).await;
        let output = unless(CONDITION_FAILED, sent)?;
        self.dynamo.count_write(output.as_ref().and_then(|output| output.consumed_capacity()));
        let Some(output) = output else { return Ok(false) };
        self.drop_body_of(output.attributes).await;
        Ok(true)
    }
}

#[async_trait]
impl State for DynamoState {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>> {
        let Some(item) = self.dynamo.get(&self.table, &key(folder, name)).await? else { return Ok(None) };
        self.document(folder, item).await
    }

    async fn get_again(&self, folder: &str, name: &str, known: Revision) -> Result<Option<Document>> {
        let Some(item) = self.dynamo.get(&self.table, &key(folder, name)).await? else { return Ok(None) };
        if revision_of(&item) == Some(known) {
            return Ok(Some(Document { name: name.to_owned(), revision: known, body: Bytes::new() }));
        }
        self.document(folder, item).await
    }

    async fn list(&self, folder: &str, listing: ListOptions<'_>) -> Result<Vec<Document>> {
        let mut documents = Vec::new();
        let mut after = listing.after.map(|after| format!("{ROOT}{after}"));
        // A second round makes up for documents that were deleted during the first.
        while documents.len() < listing.limit {
            let mut first = format!("{ROOT}{}", listing.prefix);
            let mut last = format!("{first}{}", char::MAX);
            match after.clone() {
                Some(after) if listing.descending => last = last.min(after),
                Some(after) => first = first.max(after),
                None => {}
            }
            if first > last {
                break;
            }
            let query = (self.dynamo.client.query().consistent_read(true).scan_index_forward(!listing.descending))
                .key_condition_expression("#folder = :folder AND #name BETWEEN :first AND :last")
                .expression_attribute_names("#folder", "folder")
                .expression_attribute_names("#name", "name")
                .expression_attribute_values(":folder", S(format!("{ROOT}{folder}")))
                .expression_attribute_values(":first", S(first))
                .expression_attribute_values(":last", S(last));
            // BETWEEN includes `after` itself.
            let wanted = (listing.limit - documents.len()).saturating_add(usize::from(after.is_some()));
            let items = self.dynamo.query(&self.table, query, wanted).await?;
            let is_last_round = items.len() < wanted;
            for item in items {
                let name = item.get("name").and_then(|name| name.as_s().ok()).cloned();
                if name != after && documents.len() < listing.limit {
                    documents.extend(self.document(folder, item).await?);
                    after = name;
                }
            }
            if is_last_round {
                break;
            }
        }
        Ok(documents)
    }

    async fn put(&self, folder: &str, name: &str, body: Bytes, expected: Option<Revision>) -> Result<Option<Revision>> {
        let mut item = own_item(key(folder, name));
        let deflated = (body.len() > SMALL_BODY)
            .then(|| all_of(DeflateEncoder::new(&body[..], Compression::default())).ok())
            .flatten();
        item.extend(deflated.as_ref().map(|_| (DEFLATED.into(), Bool(true))));
        let body = deflated.unwrap_or(body);
        let (revision, is_large) = (Revision(fastrand::u64(..)), body.len() >= LARGE_VALUE);
        item.insert("revision".into(), N(revision.0.to_string()));
        if is_large {
            self.bucket.put(&body_name(revision), body).await?;
        } else {
            item.insert("body".into(), B(body.to_vec().into()));
        }
        let put = (self.dynamo.client.put_item().table_name(&self.table).set_item(Some(item)))
            .return_values(ReturnValue::AllOld)
            .return_consumed_capacity(ReturnConsumedCapacity::Total)
            .expression_attribute_names("#revision", "revision");
        let put = match expected {
            None => put.condition_expression("attribute_not_exists(#revision)"),
            Some(Revision(expected)) => put
                .condition_expression("#revision = :expected")
                .expression_attribute_values(":expected", N(expected.to_string())),
        };
        let failure = match self.dynamo.meter.call("dynamodb:PutItem", &self.table, || put.clone().send()).await {
            Ok(output) => {
                self.dynamo.count_write(output.consumed_capacity());
                self.drop_body_of(output.attributes).await;
                return Ok(Some(revision));
            }
            Err(failure) if failure.is(CONDITION_FAILED) => failure,
            Err(failure) => return Err(failure.into()),
        };
        self.dynamo.count_write(None);
        if failure.follows_doubt {
            let current = self.dynamo.get(&self.table, &key(folder, name)).await?;
            if current.as_ref().and_then(revision_of) == Some(revision) {
                return Ok(Some(revision));
            }
            return Err(Fault::transient(format!("the answer to a write of {folder}/{name} was lost")));
        }
        if is_large {
            self.drop_body(revision).await;
        }
        Ok(None)
    }

    async fn delete(&self, folder: &str, names: &[String]) -> Result<()> {
        let keys: Vec<_> = names.iter().map(|name| key(folder, name)).collect();
        let delete = async |key| self.delete_one(key, None).await.map(drop);
        stream::iter(keys).map(Ok).try_for_each_concurrent(DELETES_AT_ONCE, delete).await
    }
}

#[async_trait]
impl PageStore for DynamoState {
    async fn put_page(&self, name: &str, body: Bytes) -> Result<()> {
        self.bucket.put(name, body).await
    }

    async fn get_page(&self, name: &str) -> Result<Option<Bytes>> {
        self.bucket.get(name).await
    }

    async fn remove_pages(&self, names: &[String]) -> Result<()> {
        self.bucket.remove(names).await
    }

    async fn delete_at(&self, folder: &str, name: &str, revision: Revision) -> Result<bool> {
        self.delete_one(key(folder, name), Some(revision)).await
    }
}

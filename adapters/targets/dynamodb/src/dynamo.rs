//! DynamoDB's batches, pages and capacity units, for the state, the ledger and the target alike.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::{
    AttributeValue, ConsumedCapacity, DeleteRequest, KeysAndAttributes, PutRequest, ReturnConsumedCapacity,
    WriteRequest,
};
use futures::{StreamExt, TryStreamExt, stream};
use inlet_value::{Fault, Result};

use crate::call::{CallFailure, until_done};
use crate::meter::Meter;

pub type DynamoItem = HashMap<String, AttributeValue>;

pub const CONDITION_FAILED: &str = "ConditionalCheckFailedException";
pub const NO_SUCH_TABLE: &str = "ResourceNotFoundException";

const KEYS_PER_GET: usize = 100;
const ITEMS_PER_WRITE: usize = 25;
const BATCHES_AT_ONCE: usize = 8;

/// The format number of Inlet's own items.
const FORMAT: u32 = inlet_value::format::FORMAT as u32;

#[derive(Clone)]
pub struct Dynamo {
    pub client: Client,
    pub meter: Meter,
}

pub struct DynamoPage {
    pub items: Vec<DynamoItem>,
    /// A page may be empty and still have a next one.
    pub next: Option<DynamoItem>,
}

impl Dynamo {
    pub fn new(config: &SdkConfig, meter: &Meter) -> Self {
        // The DynamoDB client overrides the number of attempts in a shared configuration, so disable retries again.
        let config = aws_sdk_dynamodb::config::Builder::from(config).retry_config(RetryConfig::disabled());
        Self { client: Client::from_conf(config.build()), meter: meter.clone() }
    }

    pub async fn get(&self, table: &str, key: &DynamoItem) -> Result<Option<DynamoItem>, CallFailure> {
        let get = || self.client.get_item().table_name(table).set_key(Some(key.clone())).consistent_read(true).send();
        let item = self.meter.call("dynamodb:GetItem", table, get).await?.item;
        self.count_read(item.as_ref().map_or(0, item_size), true);
        Ok(item)
    }

    /// The items that exist, in any order. Keys don't repeat.
    pub async fn get_many(&self, table: &str, keys: Vec<DynamoItem>) -> Result<Vec<DynamoItem>> {
        self.batch_get(table, keys, true).await
    }

    /// A read that isn't consistent costs half, and may be about a second behind.
    pub(crate) async fn batch_get(
        &self,
        table: &str,
        keys: Vec<DynamoItem>,
        is_consistent: bool,
    ) -> Result<Vec<DynamoItem>> {
        let (asked, found) = (keys.len(), Mutex::new(Vec::new()));
        let get = |keys| async {
            let request = KeysAndAttributes::builder().set_keys(Some(keys)).consistent_read(is_consistent).build();
            let request = request.map_err(malformed)?;
            let get = || self.client.batch_get_item().request_items(table, request.clone()).send();
            let output = self.meter.call("dynamodb:BatchGetItem", table, get).await?;
            let items = output.responses.unwrap_or_default().into_values().flatten();
            found.lock().unwrap_or_else(PoisonError::into_inner).extend(items);
            Ok(output.unprocessed_keys.unwrap_or_default().into_values().flat_map(|rest| rest.keys).collect())
        };
        in_batches(keys, KEYS_PER_GET, |batch| until_done(table, batch, get)).await?;
        let found = found.into_inner().unwrap_or_else(PoisonError::into_inner);
        // Each key is charged by itself, a missing one too.
        for size in found.iter().map(item_size).chain(std::iter::repeat(0)).take(asked) {
            self.count_read(size, is_consistent);
        }
        Ok(found)
    }

    pub async fn write_many(&self, table: &str, requests: Vec<WriteRequest>) -> Result<()> {
        let write = |requests: Vec<WriteRequest>| async move {
            let request = self.client.batch_write_item().request_items(table, requests);
            let request = request.return_consumed_capacity(ReturnConsumedCapacity::Total);
            let output = self.meter.call("dynamodb:BatchWriteItem", table, || request.clone().send()).await?;
            output.consumed_capacity().iter().for_each(|capacity| self.count_write(Some(capacity)));
            Ok(output.unprocessed_items.unwrap_or_default().into_values().flatten().collect())
        };
        in_batches(requests, ITEMS_PER_WRITE, |batch| until_done(table, batch, write)).await
    }

    /// Follows pages until `limit` items or the end.
    pub async fn query(
        &self,
        table: &str,
        query: QueryFluentBuilder,
        limit: usize,
    ) -> Result<Vec<DynamoItem>, CallFailure> {
        let (mut items, mut query) = (Vec::new(), query.table_name(table));
        while items.len() < limit {
            query = query.limit(page_limit(limit - items.len()));
            let page = self.meter.call("dynamodb:Query", table, || query.clone().send()).await?;
            self.count_read(page.items().iter().map(item_size).sum(), *query.get_consistent_read() == Some(true));
            items.extend(page.items.unwrap_or_default());
            let Some(last) = page.last_evaluated_key.filter(|last| !last.is_empty()) else { break };
            query = query.set_exclusive_start_key(Some(last));
        }
        Ok(items)
    }

    pub async fn scan_page(
        &self,
        table: &str,
        after: Option<DynamoItem>,
        limit: usize,
    ) -> Result<DynamoPage, CallFailure> {
        let scan = self.client.scan().table_name(table).consistent_read(true);
        let scan = scan.set_exclusive_start_key(after).limit(page_limit(limit));
        let page = self.meter.call("dynamodb:Scan", table, || scan.clone().send()).await?;
        self.count_read(page.items().iter().map(item_size).sum(), true);
        Ok(DynamoPage {
            items: page.items.unwrap_or_default(),
            next: page.last_evaluated_key.filter(|last| !last.is_empty()),
        })
    }

    /// A failed condition reports no capacity, and is charged a unit at least.
    pub fn count_write(&self, reported: Option<&ConsumedCapacity>) {
        let units = reported.and_then(ConsumedCapacity::capacity_units).unwrap_or(1.0);
        self.meter.with(|usage| usage.write_units += units);
    }

    /// Worked out by DynamoDB's rule, since emulators report one unit for a read of any size.
    fn count_read(&self, bytes: usize, is_consistent: bool) {
        let units = bytes.div_ceil(4096).max(1) as f64;
        self.meter.with(|usage| usage.read_units += if is_consistent { units } else { units / 2.0 });
    }
}

async fn in_batches<T, Done>(all: Vec<T>, size: usize, work: impl FnMut(Vec<T>) -> Done) -> Result<()>
where
    Done: Future<Output = Result<()>>,
{
    stream::iter(all).chunks(size).map(Ok).try_for_each_concurrent(BATCHES_AT_ONCE, work).await
}

pub fn put_request(item: DynamoItem) -> Result<WriteRequest> {
    let put = PutRequest::builder().set_item(Some(item)).build().map_err(malformed)?;
    Ok(WriteRequest::builder().put_request(put).build())
}

pub fn delete_request(key: DynamoItem) -> Result<WriteRequest> {
    let delete = DeleteRequest::builder().set_key(Some(key)).build().map_err(malformed)?;
    Ok(WriteRequest::builder().delete_request(delete).build())
}

fn page_limit(limit: usize) -> i32 {
    i32::try_from(limit).unwrap_or(i32::MAX)
}

/// An item's size as DynamoDB calculates it for capacity and for its size limit.
pub fn item_size(item: &DynamoItem) -> usize {
    item.iter().map(|(name, value)| name.len() + value_size(value)).sum()
}

fn value_size(value: &AttributeValue) -> usize {
    let number_size = |number: &String| significant_digits(number).div_ceil(2) + 1;
    match value {
        AttributeValue::S(text) => text.len(),
        AttributeValue::N(number) => number_size(number),
        AttributeValue::B(bytes) => bytes.as_ref().len(),
        AttributeValue::L(items) => 3 + items.len() + items.iter().map(value_size).sum::<usize>(),
        AttributeValue::M(map) => 3 + map.len() + item_size(map),
        AttributeValue::Ss(texts) => texts.iter().map(String::len).sum(),
        AttributeValue::Ns(numbers) => numbers.iter().map(number_size).sum(),
        AttributeValue::Bs(blobs) => blobs.iter().map(|bytes| bytes.as_ref().len()).sum(),
        _ => 1,
    }
}

/// `number` must be in plain notation.
pub fn significant_digits(number: &str) -> usize {
    number.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count()
}

/// A new item of Inlet's own, with only its key and format number.
pub fn own_item(key: DynamoItem) -> DynamoItem {
    let mut item = key;
    item.insert("format".into(), AttributeValue::N(FORMAT.to_string()));
    item
}

pub fn check_format(table: &str, item: &DynamoItem) -> Result<()> {
    match item.get("format").and_then(|format| format.as_n().ok()?.parse().ok()) {
        Some(1..=FORMAT) => Ok(()),
        Some(found) => Err(Fault::newer_format(&format!("an item in {table}"), found, FORMAT)),
        None => Err(damaged(table)),
    }
}

pub fn damaged(table: &str) -> Fault {
    Fault::permanent(format!("{table} holds an item that Inlet didn't write, or whose value is gone from the bucket"))
        .remedy("`inlet restore` takes the tables and the bucket back to a time before they were edited.")
}

pub fn malformed(error: aws_sdk_dynamodb::error::BuildError) -> Fault {
    Fault::permanent("a request to AWS is incomplete").caused_by(error)
}

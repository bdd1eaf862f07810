//! How the ledger and staging use DynamoDB and S3, and what that costs.

use aws_sdk_dynamodb::types::AttributeValue::{B, N, S};
use inlet_aws::{Aws, Resources};
use inlet_ports::Change;
use inlet_tests::emulator::Emulator;
use inlet_value::{KeyHash, KeyRange};

use crate::ledger::{entries, neighbours, puts};

async fn open() -> (Aws, Resources) {
    let resources = Emulator::shared().resources().await;
    (Aws::new(&Emulator::shared().config(), &resources), resources)
}

fn s3() -> aws_sdk_s3::Client {
    aws_sdk_s3::Client::new(&Emulator::shared().config())
}

async fn object_sizes(resources: &Resources) -> Vec<i64> {
    let listed = s3().list_objects_v2().bucket(&resources.bucket).send().await.unwrap();
    listed.contents().iter().map(|object| object.size.unwrap()).collect()
}

/// Of the state, the ledger and the bucket.
async fn counts(resources: &Resources) -> [usize; 3] {
    let items =
        async |table| Emulator::shared().dynamodb().scan().table_name(table).send().await.unwrap().items().len();
    [items(&resources.state_table).await, items(&resources.ledger_table).await, object_sizes(resources).await.len()]
}

#[tokio::test]
async fn neighbours_share_a_page_a_few_changes_leave_it_alone_and_nothing_stays_of_a_cleared_keyspace() {
    let ((aws, resources), entries) = (open().await, neighbours(500));
    let written = async |changes| {
        aws.ports.ledger.write("links", changes).await.unwrap();
        let usage = aws.meter.take();
        (usage.write_units, usage.requests_to("s3:PutObject"))
    };
    assert_eq!(written(puts(&entries)).await, (1.0, 1));
    let few: Vec<_> = entries[..3].iter().map(|entry| Change { key: entry.key, value: Some("new".into()) }).collect();
    aws.ports.ledger.write("links", few).await.unwrap();
    let usage = aws.meter.take();
    assert_eq!((usage.write_units, usage.requests_to("")), (3.0, 1));
    assert_eq!(counts(&resources).await, [1, 3, 1]);

    assert_eq!(written(puts(&entries)).await, (4.0, 1), "the three items move into the page");
    assert_eq!(counts(&resources).await, [1, 0, 1]);
    written(entries.iter().map(|entry| Change { key: entry.key, value: None }).collect()).await;
    assert_eq!(counts(&resources).await, [0, 0, 0]);
}

#[tokio::test]
async fn scattered_entries_are_items_and_a_short_scan_is_one_query_of_each_layer() {
    let (aws, _) = open().await;
    aws.ports.ledger.write("links", puts(&entries(200))).await.unwrap();
    let usage = aws.meter.take();
    assert_eq!((usage.write_units, usage.requests_to("dynamodb:BatchWriteItem")), (200.0, 8));
    aws.ports.ledger.scan("links", KeyRange::ALL, 3).await.unwrap();
    let usage = aws.meter.take();
    assert_eq!((usage.read_units, usage.requests_to("")), (2.0, 2));
}

#[tokio::test]
async fn a_large_document_leaves_the_bucket_with_its_item() {
    let (aws, resources) = open().await;
    let (state, large) =
        (&aws.ports.state, || Vec::from_iter(std::iter::repeat_with(|| fastrand::u8(..)).take(100_000)).into());
    let first = state.put("versions", "1", large(), None).await.unwrap();
    state.put("versions", "1", large(), first).await.unwrap();
    state.put("versions", "1", large(), first).await.unwrap();
    assert_eq!(counts(&resources).await, [1, 0, 1]);
    state.delete("versions", &["1".into()]).await.unwrap();
    assert_eq!(counts(&resources).await, [0, 0, 0]);
}

#[tokio::test]
async fn a_wordy_document_takes_one_write_unit() {
    let ((aws, _), body) = (open().await, r#"{"mapping":"orders","created":0},"#.repeat(200));
    aws.ports.state.put("runs", "1", body.clone().into(), None).await.unwrap();
    assert_eq!(aws.meter.take().write_units, 1.0);
    assert_eq!(aws.ports.state.get("runs", "1").await.unwrap().unwrap().body, body);
}

#[tokio::test]
async fn a_large_value_of_format_1_is_read_and_leaves_the_bucket_when_it_is_replaced() {
    let ((aws, resources), key, value) = (open().await, KeyHash::MAX, vec![7; 100_000]);
    let put = Emulator::shared().dynamodb().put_item().table_name(&resources.ledger_table);
    let put = put.item("part", S("items#f".into())).item("hash", B(key.to_bytes().to_vec().into()));
    put.item("format", N("1".into())).send().await.unwrap();
    let name = format!("values/ledger/{}/{}.value", hex::encode(KeyHash::of(["items"]).to_bytes()), "f".repeat(32));
    s3().put_object().bucket(&resources.bucket).key(name).body(value.clone().into()).send().await.unwrap();
    assert!(aws.ports.ledger.get("items", &[key]).await.unwrap() == [Some(value.into())]);
    aws.ports.ledger.write("items", vec![Change { key, value: Some("small".into()) }]).await.unwrap();
    assert_eq!(counts(&resources).await, [0, 1, 0]);
}

#[tokio::test]
async fn a_journal_is_stored_compressed_and_one_of_format_1_is_read_as_it_is() {
    let ((aws, resources), journal) = (open().await, "an intent ".repeat(1000));
    aws.ports.staging.put("journals/new", journal.clone().into()).await.unwrap();
    assert!(object_sizes(&resources).await[0] < 500);
    s3().put_object()
        .bucket(&resources.bucket)
        .key("journals/old")
        .body(journal.clone().into_bytes().into())
        .send()
        .await
        .unwrap();
    for name in ["journals/new", "journals/old"] {
        assert_eq!(aws.ports.staging.get(name).await.unwrap().unwrap(), journal);
    }
}

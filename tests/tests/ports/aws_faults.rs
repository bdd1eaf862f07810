//! What AWS does now and then, and the emulator never.

use std::time::Duration;

use inlet_plan::Entity;
use inlet_ports::{Lane, ListOptions, Message, RunEnded, Write};
use inlet_tests::emulator::Emulator;
use inlet_value::{FaultKind, KeyRange};
use serde_json::{Value, json};

use crate::entities::{create, customer, find, read, record, target, update, values, write};
use crate::ledger::{entries, puts};
use crate::proxy::{Mishap, Proxy};
use crate::queue::messages;

fn all_but_first(list: &mut Value) -> Vec<Value> {
    list.as_array_mut().unwrap().split_off(1)
}

fn empty_page(last_key: &Value) -> Mishap {
    Mishap::Answer(200, json!({ "Items": [], "Count": 0, "LastEvaluatedKey": last_key }))
}

#[tokio::test]
async fn unprocessed_items_and_keys_are_sent_again() {
    let proxy = Proxy::start().await;
    let one_item = Mishap::Withhold(|request| {
        let (table, items) = request["RequestItems"].as_object_mut().unwrap().iter_mut().next().unwrap();
        json!({ "UnprocessedItems": { table: all_but_first(items) } })
    });
    let one_key = Mishap::Withhold(|request| {
        let (table, keys) = request["RequestItems"].as_object_mut().unwrap().iter_mut().next().unwrap();
        json!({ "UnprocessedKeys": { table: { "Keys": all_but_first(&mut keys["Keys"]) } } })
    });
    proxy.plan("BatchWriteItem", vec![one_item; 12]);
    proxy.plan("BatchGetItem", vec![one_key; 12]);
    let (ledger, entries) = (&proxy.aws.ports.ledger, entries(20));
    ledger.write("links", puts(&entries)).await.unwrap();
    let (keys, expected): (Vec<_>, Vec<_>) = entries.into_iter().map(|entry| (entry.key, Some(entry.value))).unzip();
    assert_eq!(ledger.get("links", &keys).await.unwrap(), expected);
}

#[tokio::test]
async fn throttling_is_waited_out_and_leaves_a_failed_condition_certain() {
    let proxy = Proxy::start().await;
    let state = &proxy.aws.ports.state;
    let throttled = ["ProvisionedThroughputExceededException", "ThrottlingException", "RequestLimitExceeded"];
    proxy.plan("PutItem", throttled.map(Mishap::refusal));
    assert!(state.put("leases", "erp", "mine".into(), None).await.unwrap().is_some());
    proxy.plan("PutItem", throttled.map(Mishap::refusal));
    assert_eq!(state.put("leases", "erp", "theirs".into(), None).await.unwrap(), None);
    proxy.plan("PUT", [Mishap::Answer(503, Value::Null)]);
    proxy.aws.ports.staging.put("chunks/a", "rows".into()).await.unwrap();
    assert_eq!(proxy.aws.ports.staging.get("chunks/a").await.unwrap().unwrap(), "rows");
}

#[tokio::test]
async fn endless_throttling_is_transient_and_a_denial_is_not() {
    let proxy = Proxy::start().await;
    proxy.plan("GetItem", vec![Mishap::refusal("ThrottlingException"); 9]);
    assert_eq!(proxy.aws.ports.state.get("runs", "a").await.unwrap_err().kind(), FaultKind::Transient);
    proxy.plan("GetItem", [Mishap::refusal("AccessDeniedException")]);
    let denied = proxy.aws.ports.state.get("runs", "a").await.unwrap_err();
    assert_eq!(denied.kind(), FaultKind::Permanent);
    assert!(denied.to_string().contains(&format!("dynamodb:GetItem on {}", proxy.resources.state_table)), "{denied}");
}

#[tokio::test]
async fn a_write_whose_answer_was_lost_is_not_taken_for_a_rivals() {
    let proxy = Proxy::start().await;
    let (state, target, entity) = (&proxy.aws.ports.state, target(&proxy.aws.ports), customer());
    proxy.plan("PutItem", [Mishap::LoseAnswer]);
    let revision = state.put("leases", "erp", "mine".into(), None).await.unwrap();
    assert_eq!(revision, Some(state.get("leases", "erp").await.unwrap().unwrap().revision));
    proxy.plan("PutItem", [Mishap::LoseAnswer]);
    assert_eq!(state.put("leases", "erp", "late".into(), None).await.unwrap_err().kind(), FaultKind::Transient);

    target.prepare(&entity).await.unwrap();
    for (operation, change, after) in [
        ("PutItem", create("a", "[1]"), Some(record("a", "[1, null]"))),
        ("UpdateItem", update(record("a", "[1, null]"), 0, "2"), Some(record("a", "[2, null]"))),
        ("DeleteItem", Write::Delete { seen: record("a", "[2, null]") }, None),
    ] {
        proxy.plan(operation, [Mishap::LoseAnswer]);
        assert_eq!(write(&*target, &entity, &[change]).await, ["written"]);
        assert_eq!(read(&*target, &entity, "a").await, after);
    }
}

#[tokio::test]
async fn the_failed_part_of_a_batch_of_messages_is_sent_again() {
    let proxy = Proxy::start().await;
    let one_message = Mishap::Withhold(|request| {
        let failure = |entry: &Value| json!({ "Id": entry["Id"], "SenderFault": false, "Code": "InternalError" });
        json!({ "Failed": all_but_first(&mut request["Entries"]).iter().map(failure).collect::<Vec<_>>() })
    });
    proxy.plan("SendMessageBatch", vec![one_message; 2]);
    let sent: Vec<_> = messages(8).into_iter().map(|message| Message { lane: Lane::Write, ..message }).collect();
    proxy.aws.ports.queue.send(sent.clone(), Duration::ZERO).await.unwrap();
    let mut delivered = Emulator::shared().drain(&proxy.resources.write_queue_url).await;
    delivered.sort_by_key(|message| message.task);
    assert_eq!(delivered, sent);
}

#[tokio::test]
async fn an_event_that_failed_under_status_200_is_sent_again() {
    let proxy = Proxy::start().await;
    proxy.plan("PutEvents", [Mishap::Answer(200, json!({ "FailedEntryCount": 1 }))]);
    let event = RunEnded { package: "shop".into(), summary: json!({ "status": "succeeded" }) };
    proxy.aws.ports.events.run_ended(&event).await.unwrap();
    assert_eq!(proxy.aws.meter.take().requests_to("events:PutEvents"), 2);
}

#[tokio::test]
async fn an_empty_page_with_more_to_come_is_not_the_end() {
    let proxy = Proxy::start().await;
    let (ports, entries) = (&proxy.aws.ports, entries(60));
    ports.state.put("runs", "b", "1".into(), None).await.unwrap();
    proxy.plan("Query", [empty_page(&json!({ "folder": { "S": "/runs" }, "name": { "S": "/a" } }))]);
    assert_eq!(ports.state.list("runs", ListOptions::ALL).await.unwrap().len(), 1);

    ports.ledger.write("links", puts(&entries)).await.unwrap();
    let start = json!({ "part": { "S": "links#0" }, "hash": { "B": "AAAAAAAAAAAAAAAAAAAAAA==" } });
    proxy.plan("Query", [empty_page(&start)]);
    assert_eq!(ports.ledger.scan("links", KeyRange::ALL, 100).await.unwrap(), entries);
}

#[tokio::test]
async fn a_lagging_index_gives_no_record_that_has_changed_or_gone() {
    let proxy = Proxy::start().await;
    let (target, entity) = (target(&proxy.aws.ports), customer());
    target.prepare(&entity).await.unwrap();
    write(&*target, &entity, &[create("moved", "[2]"), create("stays", "[1]")]).await;
    let entries = ["moved", "deleted", "stays"].map(|id| json!({ "id": { "S": id }, "number": { "N": "1" } }));
    proxy.plan("Query", [Mishap::Answer(200, json!({ "Items": entries }))]);
    assert_eq!(find(&*target, &entity, "[1]").await, ["stays"]);
}

#[tokio::test]
async fn a_large_table_without_an_index_is_not_scanned_to_its_end() {
    let proxy = Proxy::start().await;
    let entity = Entity { table: Some(format!("{}.orders", proxy.resources.stack)), ..customer() };
    Emulator::shared().create_table(entity.table.as_ref().unwrap(), &[("id", "S")]).await;
    proxy.plan("Scan", vec![empty_page(&json!({ "id": { "S": "a" } })); 8]);
    let fault = target(&proxy.aws.ports).find(&entity, &[0], &[values("[1]")]).await.unwrap_err().to_string();
    assert!(fault.contains("Add a global secondary index that is keyed by `number`"), "{fault}");
}

#[tokio::test]
async fn a_record_that_a_cheap_read_misses_is_looked_for_again() {
    let proxy = Proxy::start().await;
    let (target, entity) = (target(&proxy.aws.ports), customer());
    target.prepare(&entity).await.unwrap();
    write(&*target, &entity, &[create("new", "[1]")]).await;
    proxy.aws.meter.take();
    assert_eq!(target.has(&entity, &["new".into()]).await.unwrap(), [true]);
    assert_eq!(proxy.aws.meter.take().read_units, 0.5);
    proxy.plan("BatchGetItem", [Mishap::Answer(200, json!({ "Responses": {} }))]);
    assert_eq!(target.has(&entity, &["new".into(), "gone".into()]).await.unwrap(), [true, false]);
}

#[tokio::test]
async fn a_search_of_a_large_table_waits_for_the_index_that_is_being_filled() {
    let proxy = Proxy::start().await;
    let key = |name| json!([{ "AttributeName": name, "KeyType": "HASH" }]);
    let index = json!({ "IndexName": "by-number", "KeySchema": key("number"), "IndexStatus": "CREATING" });
    let table = json!({ "TableStatus": "ACTIVE", "KeySchema": key("id"), "GlobalSecondaryIndexes": [index] });
    proxy.plan("DescribeTable", vec![Mishap::Answer(200, json!({ "Table": table })); 2]);
    proxy.plan("Scan", vec![empty_page(&json!({ "id": { "S": "a" } })); 8]);
    assert!(target(&proxy.aws.ports).find(&customer(), &[0], &[values("[1]")]).await.unwrap_err().is_wait());
}

#[tokio::test]
async fn a_denied_key_is_named_as_the_cause() {
    let proxy = Proxy::start().await;
    let message = "User is not authorized to perform: kms:Decrypt on the resource";
    proxy.plan("GetItem", [Mishap::Answer(400, json!({ "__type": "AccessDeniedException", "message": message }))]);
    let fault = proxy.aws.ports.state.get("runs", "a").await.unwrap_err().to_string();
    assert!(fault.contains("KmsKeys") && !fault.contains("ApplicationTables"), "{fault}");
}

#[tokio::test]
async fn a_queue_has_a_backlog_only_while_some_of_its_messages_are_being_worked_on() {
    let proxy = Proxy::start().await;
    let queue = &proxy.aws.ports.queue;
    let send = || {
        queue
            .send(Vec::from_iter(messages(1).into_iter().map(|it| Message { lane: Lane::Write, ..it })), Duration::ZERO)
    };
    send().await.unwrap();
    assert!(!queue.has_backlog(Lane::Write).await.unwrap());
    Emulator::shared().drain(&proxy.resources.write_queue_url).await;
    send().await.unwrap();
    assert!(queue.has_backlog(Lane::Write).await.unwrap() && !queue.has_backlog(Lane::Fetch).await.unwrap());
}

//! Runs and open items through the API.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use inlet_tests::source::Answer;
use reqwest::Method;
use serde_json::{Value, json};

use crate::served::{Served, text};

fn customers(count: usize, row: impl Fn(usize) -> Value) -> Value {
    json!({ "data": (1..=count).map(row).collect::<Vec<_>>() })
}

fn distinct(list: &[Value], name: &str) -> usize {
    list.iter().map(|entry| entry[name].to_string()).collect::<HashSet<_>>().len()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_queued_paged_through_explained_and_undone() {
    let served = Served::start().await;
    served.source.rows("/customers", customers(30, |id| json!({ "id": id, "name": "Ada" })));
    assert_eq!(served.work("/runs", json!({ "dryRun": true })).await["counts"]["created"], 30);
    let run = text(&served.work("/runs", json!({})).await["run"]);
    let changes = served.all(&format!("/runs/{run}/changes?limit=7")).await;
    assert_eq!((changes.len(), distinct(&changes, "key")), (30, 30));
    let records = served.all("/entities/customer/records?limit=7").await;
    assert_eq!(distinct(&records, "number"), 30);
    let explained = served.get(&format!("/entities/customer/records/{}", text(&records[0]["id"]))).await;
    assert_eq!(explained["fields"][1]["lastWrittenBy"], run);
    let relink = served.work("/relink", json!({ "mapping": "customers", "take": "local", "dryRun": true })).await;
    assert_eq!((&relink["relinks"], &relink["counts"]["unchanged"]), (&json!(true), &json!(30)));

    assert_eq!(served.work(&format!("/runs/{run}/undo"), json!({})).await["counts"]["deleted"], 30);
    assert_eq!(served.all("/runs?limit=1").await.len(), 2);
    assert_eq!(served.get("/status").await[0]["pausedByUndo"], true);
    let (_, status) = served.call(Method::PUT, "/sync", json!({ "on": false })).await;
    assert!(status.contains(r#""sync":false"#), "{status}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_stopped_and_continued() {
    let served = Served::start().await;
    served.source.route("/customers", |request| {
        let id: u64 = request.param("after").map_or(1, |after| after.parse().unwrap());
        Answer::json(json!({ "data": [{ "id": id }], "next": id + 1 })).delay(Duration::from_millis(100))
    });
    let run = text(&served.post("/runs", json!({}), 202).await["runs"][0]);
    assert_eq!(served.work(&format!("/runs/{run}/stop"), json!({})).await["status"], "stopped");
    served.source.rows("/customers", json!({ "data": [{ "id": 1000 }] }));
    assert_eq!(served.work(&format!("/runs/{run}/resume"), json!({})).await["status"], "succeeded");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_items_than_one_call_looks_at_are_counted_listed_and_decided() {
    let served = Served::start().await;
    let row = |id| if id % 1000 == 0 { json!({ "id": format!("x{id}") }) } else { json!({ "id": id, "credit": "?" }) };
    served.source.rows("/customers", customers(12_000, row));
    served.work("/runs", json!({})).await;

    assert!(served.get("/item-groups").await["next"].is_string());
    let groups = served.all("/item-groups?").await;
    let count = |field| {
        let with_cause = groups.iter().filter(|group| text(&group["cause"]).starts_with(field));
        with_cause.map(|group| group["count"].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!((count("credit"), count("number")), (11_988, 12));
    let items = served.all("/items?limit=500").await;
    assert_eq!((items.len(), distinct(&items, "id")), (12_000, 12_000));

    let rare = items.iter().rfind(|item| text(&item["cause"]).starts_with("number")).unwrap();
    let of_group = format!("/items?limit=5&group={}", text(&rare["group"]));
    assert_eq!(distinct(&served.all(&of_group).await, "id"), 12);
    let decide = |take, id: &Value| json!({ "take": take, "items": [{ "id": id, "place": rare["place"] }] });
    served.post("/decisions", decide("source", &rare["id"]), 400).await;
    served.work("/decisions", decide("local", &rare["group"])).await;
    assert_eq!(served.all(&of_group).await, [] as [Value; 0]);
    served.post("/decisions", decide("local", &rare["id"]), 400).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_deletes_the_15_that_were_listed_and_not_the_95_of_a_later_run() {
    let served = Served::start().await;
    let import = async |count| {
        served.source.rows("/customers", customers(count, |id| json!({ "id": id, "name": "Ada" })));
        served.work("/runs", json!({})).await["counts"]["held"].clone()
    };
    assert_eq!([import(100).await, import(85).await], [0, 15]);
    let shown = served.all("/item-groups?").await.remove(0);
    assert_eq!(import(5).await, 95);

    let approval =
        |id: &Value| json!({ "take": "source", "items": [{ "id": id, "place": shown["examples"][0]["place"] }] });
    served.post("/decisions", approval(&shown["causeId"]), 400).await;
    let counts = served.work("/decisions", approval(&shown["id"])).await["counts"].clone();
    assert_eq!([&counts["deleted"], &counts["held"]], [15, 80]);
    let left = served.all("/item-groups?").await.remove(0);
    assert!(left["id"] != shown["id"] && left["causeId"] == shown["causeId"], "{left}");
    assert_eq!(served.all(&format!("/items?group={}", text(&left["causeId"]))).await.len(), 80);
}

#[tokio::test(flavor = "multi_thread")]
async fn serving_runs_an_importer_that_is_due() {
    let served = Served::start().await;
    served.project.write("inlet.yaml", &(served.project.read("inlet.yaml") + "    sync: { everyMinutes: 60 }\n"));
    served.project.inlet(&["push"]).expect_status(0);
    served.work("/runs", json!({})).await;
    served.source.rows("/customers", customers(2, |id| json!({ "id": id, "name": "Ada", "credit": 1 })));

    let backdate = "UPDATE documents
        SET body = CAST(json_set(CAST(body AS TEXT), '$.lastStart', '2020-01-01T00:00:00Z') AS BLOB)
        WHERE folder = 'shop/importers'";
    let state = rusqlite::Connection::open(served.project.path().join(".inlet/state.db")).unwrap();
    assert_eq!(state.execute(backdate, []).unwrap(), 1);

    let deadline = Instant::now() + Duration::from_secs(120);
    let scheduled = loop {
        let runs = served.all("/runs?limit=9").await;
        if let Some(run) = runs.iter().find(|run| run["trigger"] == "schedule") {
            break text(&run["run"]);
        }
        assert!(Instant::now() < deadline, "{runs:?}");
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    let run = served.ended(&scheduled).await;
    assert_eq!(run["counts"]["created"], 1, "{run}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_record_is_found_released_and_synced_by_its_key() {
    let served = Served::start().await;
    served.source.rows("/customers", customers(30, |id| json!({ "id": id, "name": "Ada", "credit": id % 2 })));
    served.work("/runs", json!({})).await;
    served.project.database().execute("UPDATE customer SET name = 'A & B' WHERE number < 5", []).unwrap();
    let found = served.all("/entities/customer/records?search=a%20%26&where=credit%3D1&limit=1").await;
    assert_eq!(distinct(&found, "number"), 2);
    let (status, _) = served.call(Method::GET, "/entities/customer/records?where=nmae%3D1", Value::Null).await;
    assert_eq!(status, 400);

    served.work(&format!("/entities/customer/records/{}/release", text(&found[0]["id"])), json!({})).await;
    let edits = served.all("/entities/customer/edits?limit=2").await;
    assert_eq!(edits.iter().map(|edit| [&edit["local"], &edit["source"]]).collect::<Vec<_>>(), [["A & B", "Ada"]; 3]);

    let fetching = "      - { key: one, path: '/customers/{id}' }
    streams: [{ key: customers, fetchOne: { action: one, args: { id: id } } }]
    imports:";
    served.post("/versions", served.edit("    imports:", fetching).await, 201).await;
    served.source.rows("/customers/9", json!({ "id": 9, "name": "Nine" }));
    served.post("/runs", json!({ "key": 9 }), 400).await;
    for key in [json!(null), json!([]), json!({ "id": 9 })] {
        served.post("/runs", json!({ "importer": "crm", "key": key }), 400).await;
    }
    served.post("/entities/customer/records/nobody/release", json!({}), 404).await;
    served
        .post(&format!("/entities/customer/records/{}/release", text(&found[1]["id"])), json!({ "fields": [] }), 400)
        .await;
    assert_eq!(served.work("/runs", json!({ "importer": "crm", "key": 9 })).await["counts"]["updated"], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn rejected_rows_can_be_downloaded_as_csv() {
    let served = Served::start().await;
    served.source.rows("/customers", json!({ "data": [{ "id": 1, "credit": 2 }, { "id": 2, "credit": "=1+1" }] }));
    served.work("/runs", json!({})).await;
    let (status, csv) = served.call(Method::GET, "/rejected-rows?mapping=customers", Value::Null).await;
    assert_eq!((status, csv.lines().count()), (200, 2));
    assert!(csv.contains("credit: not a number") && csv.contains(",'=1+1"), "{csv}");
    assert_eq!(served.call(Method::GET, "/rejected-rows?mapping=nobody", Value::Null).await.0, 400);
}

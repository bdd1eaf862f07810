//! `job`: exports that are started, polled and read in parts.

use std::time::Duration;

use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};

use crate::rig::{Outcome, Rig};

async fn exporting(polls: impl IntoIterator<Item = Value>) -> Rig {
    let rig = Rig::start().await;
    rig.memory.host.set("KEY", "a-secret-key");
    rig.source.rows("/exports", json!({ "id": "e/1" }));
    rig.source.answers("/exports/e%2F1", polls.into_iter().map(Answer::json));
    rig.source.route("/parts/*", |request| Answer::bytes("text/csv", format!("id,n\n{},a\n", &request.path[7..])));
    rig
}

async fn read(rig: &Rig, job: &str) -> Outcome {
    let connector = format!(
        "auth: {{ type: bearer, token: {{ secret: KEY }} }},
         actions: [{{ key: start, path: /exports, method: POST }}, {{ key: status, path: '/exports/{{jobId}}' }},
                   {{ key: part, path: '/parts/{{part}}', format: csv }}],
         streams: [{{ key: items, action: start, job: {{ poll: status, statusPath: state, done: done, failed: [FAILED, EXPIRED],
                      messagePath: why, partsPath: parts, result: part, {job} }} }}]"
    );
    rig.read(&connector).await
}

fn state(state: &str) -> Value {
    json!({ "state": state, "parts": 2, "why": "the reason" })
}

#[tokio::test]
async fn an_export_is_started_once_and_polled_without_a_worker() {
    let rig = exporting(["QUEUED", "RUNNING", "RUNNING", "DONE"].map(state)).await;
    let outcome = read(&rig, "idPath: id, firstPart: 1, pollSeconds: 3").await;
    outcome.assert_complete("1,2");
    assert_eq!(outcome.waits, [1, 2, 3].map(Duration::from_secs));
    assert_eq!(rig.source.targets().iter().filter(|target| *target == "/exports").count(), 1);
}

#[tokio::test]
async fn a_failed_expired_or_overdue_export_fails_the_read() {
    for (states, phrase) in [
        (["RUNNING", "FAILED"], "FAILED: the reason"),
        (["DONE", "EXPIRED"], "EXPIRED: the reason"),
        (["RUNNING", "RUNNING"], "isn't done after 2 minutes"),
    ] {
        read(&exporting(states.map(state)).await, "idPath: id, timeoutMinutes: 2").await.assert_fails(&[phrase]);
    }
}

#[tokio::test]
async fn a_missing_part_or_count_fails_the_read_and_no_parts_are_an_empty_list() {
    let rig = exporting([state("DONE")]).await;
    rig.source.answers("/parts/1", [Answer::status(404)]);
    read(&rig, "idPath: id").await.assert_fails(&["/parts/1", "404"]);
    read(&exporting([json!({ "state": "DONE" })]).await, "idPath: id").await.assert_fails(&["`parts`"]);
    read(&exporting([json!({ "state": "DONE", "parts": 0 })]).await, "idPath: id").await.assert_complete("");
}

#[tokio::test]
async fn addresses_are_followed_and_a_signed_download_gets_no_credential() {
    let (rig, storage) = (exporting([state("FAILED")]).await, TestSource::start().await);
    storage.answers("/file", [Answer::bytes("text/csv", "id,n\n7,a\n")]);
    rig.source.answers("/exports", [Answer::status(202).header("location", "/queue/1")]);
    let done = json!({ "state": "DONE", "parts": [format!("{}/file?signature=abc", storage.url())] });
    rig.source.answers("/queue/1", [Answer::status(202), Answer::json(done)]);
    read(&rig, "idHeader: location").await.assert_complete("7");
    assert_eq!(
        (storage.targets(), storage.requests()[0].header("authorization")),
        (vec!["/file?signature=abc".to_owned()], None)
    );
}

#[tokio::test]
async fn a_status_that_says_rows_are_missing_leaves_the_read_incomplete() {
    for (name, value) in [("total", json!(3)), ("truncated", json!(true)), ("errors", json!(["a shard is down"]))] {
        let rig = exporting([json!({ "state": "DONE", "parts": 2, name: value })]).await;
        read(&rig, "idPath: id").await.assert_incomplete("0,1", &format!("the export's `{name}`"));
    }
    let rig = exporting([json!({ "state": "DONE", "parts": 2, "total": 2, "errors": [] })]).await;
    read(&rig, "idPath: id").await.assert_complete("0,1");
    let rig = exporting([json!({ "state": "DONE", "parts": 0, "total": 2 })]).await;
    read(&rig, "idPath: id").await.assert_incomplete("", "counts 2 rows, and there are 0");
}

#[tokio::test]
async fn a_cap_in_the_request_that_starts_an_export_counts_over_all_parts() {
    let capped = async |limit: u32| {
        let connector = format!(
            "actions: [{{ key: start, path: /exports, method: POST, body: {{ json: {{ limit: {limit} }} }} }},
                       {{ key: status, path: '/exports/{{jobId}}' }}, {{ key: part, path: '/parts/{{part}}', format: csv }}],
             streams: [{{ key: items, action: start,
                          job: {{ idPath: id, poll: status, statusPath: state, done: done, failed: [BAD], partsPath: parts, result: part }} }}]"
        );
        exporting([state("DONE")]).await.read(&connector).await
    };
    capped(2).await.assert_limited("0,1", "`limit` (2) was reached");
    capped(3).await.assert_complete("0,1");
}

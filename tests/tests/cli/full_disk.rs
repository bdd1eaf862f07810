//! A disk that fills in the middle of a write, and still takes some small changes: a trigger in the state refuses to
//! store a range's progress, and so to release its claim, while the run itself can be marked as failed.

use std::process::{Child, Stdio};

use inlet_tests::cli::Project;
use inlet_tests::waiting::until;
use rusqlite::Connection;

use crate::shop::{names, rename_first, shop};

const FILL: &str = "CREATE TRIGGER full BEFORE UPDATE ON documents WHEN new.name LIKE 'job-%'
    BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END";
const FREE: &str = "DROP TRIGGER full";

fn change_state(project: &Project, statement: &str) {
    Connection::open(project.path().join(".inlet/state.db")).unwrap().execute_batch(statement).unwrap();
}

/// Ends with the test.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn updated(project: &Project) -> u64 {
    project.inlet(&["runs", "--json"]).json().iter().map(|run| run["counts"]["updated"].as_u64().unwrap()).sum()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_ends_without_waiting_for_its_own_claim_and_the_next_goes_on() {
    let (project, source) = shop().await;
    project.inlet(&["run"]).expect_status(0);
    rename_first(&source, "Grace");
    change_state(&project, FILL);
    let mut run = Process(project.command(&["run"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    until("the run ends", async || run.0.try_wait().unwrap().is_some()).await;
    let error = std::io::read_to_string(run.0.stderr.take().unwrap()).unwrap();
    assert!(run.0.wait().unwrap().code() == Some(1) && error.contains("disk is full"), "{error}");

    change_state(&project, FREE);
    project.inlet(&["run"]).expect_status(0);
    assert_eq!((&*names(&project), updated(&project)), ("Grace Bo", 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_ends_the_run_once_there_is_room_again() {
    let (project, source) = shop().await;
    let project = project.with_env("INLET_TOKEN", "a-token-for-the-test");
    project.inlet(&["run"]).expect_status(0);
    rename_first(&source, "Grace");
    change_state(&project, FILL);
    let log = std::fs::File::create(project.path().join("log")).unwrap();
    let mut serve = project.command(&["serve", "--port", "0", "--json"]);
    let _server = Process(serve.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    let printed = || project.read("log").lines().find_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    until("it serves", async || printed().is_some()).await;
    let url = format!("{}/api/packages/shop/runs", printed().unwrap()["url"].as_str().unwrap());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.post(url).bearer_auth("a-token-for-the-test").json(&serde_json::json!({ "importer": "erp" }));
    assert_eq!(request.send().await.unwrap().status(), 202);
    until("a step fails", async || project.read("log").contains("disk is full")).await;

    change_state(&project, FREE);
    let newest = || project.inlet(&["runs", "--json"]).json().remove(0);
    until("the run ends", async || !newest()["endedAt"].is_null()).await;
    assert!(newest()["error"].as_str().unwrap().contains("disk is full"), "{}", newest());
    project.inlet(&["run"]).expect_status(0);
    assert_eq!((&*names(&project), updated(&project)), ("Grace Bo", 1));
}

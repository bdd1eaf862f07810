//! A run that waits for its source holds no function.

use inlet_tests::source::Answer;
use inlet_tests::waiting::eventually;
use serde_json::json;

use crate::deployment::{Deployment, text};
use crate::shop::{Shop, sync_now};

#[tokio::test(flavor = "multi_thread")]
async fn a_ten_minute_throttle_holds_no_function() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "throttled", 0).await;
    shop.source.answers("/customers", [Answer::status(403).header("x-ratelimit-reset", 600)]);
    shop.json(&["push"]);
    let run = sync_now(deployment, "throttled").await;
    let is_waiting = async || {
        let runs = shop.json(&["runs"]);
        runs.first()?["activity"].as_str()?.starts_with("waiting until").then_some(())
    };
    eventually("the run shows that it waits", is_waiting).await;
    let has_ended = async || {
        // The emulator may hold an instance's last lines back until its next invocation.
        deployment.invoke("FetchFunction", &json!({ "Records": [] }));
        let lines = deployment.log(&text(&run));
        lines.iter().any(|line| line["message"] == "invocation ended" && line["span"]["role"] == "fetch").then_some(())
    };
    eventually("the throttled invocation ends", has_ended).await;
    assert_eq!(shop.source.requests().len(), 1);
    shop.json(&["stop", &text(&run)]);
    assert_eq!(shop.ended(&run).await["status"], "stopped");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_poll_of_an_export_is_an_invocation_of_its_own() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "exporting", 2).await;
    let job = "idPath: id, poll: status, statusPath: state, done: done, failed: failed, result: result, pollSeconds: 1";
    let actions = format!(
        "- {{ key: customers, path: /start, method: POST, job: {{ {job} }} }}
      - {{ key: status, path: '/status/{{jobId}}' }}
      - {{ key: result,"
    );
    shop.edit("- { key: customers,", &actions);
    shop.source.rows("/start", json!({ "id": 1 }));
    let mut invocations = Vec::new();
    for running in [0, 3] {
        let states = std::iter::repeat_n("running", running).chain(["done"]);
        shop.source.answers("/status/1", states.map(|state| Answer::json(json!({ "state": state }))));
        let run = shop.json(&["run"]).remove(0);
        invocations.push(deployment.invocations(&run).await.len());
    }
    assert!(invocations[1] >= invocations[0] + 3, "{invocations:?}");
    assert_eq!(shop.names(), ["Customer 0", "Customer 1"]);
}

use std::collections::HashSet;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use inlet_tests::waiting::eventually;
use serde_json::Value;
use sha2::Sha256;

use crate::deployment::{Deployment, sample_event, text};
use crate::shop::{HOOK_SECRET, Shop, sync_now};

#[tokio::test(flavor = "multi_thread")]
async fn a_schedule_starts_runs_once_there_has_been_a_first_import() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "scheduled", 1).await;
    shop.edit("name: ERP,", "name: ERP, everyMinutes: 1,");
    shop.inlet(&["push"]).expect_status(0);
    deployment.invoke("SchedulerFunction", &sample_event("scheduler"));
    deployment.invoke("SchedulerFunction", &sample_event("new-file"));
    assert_eq!(shop.json(&["runs"]), [] as [Value; 0]);

    shop.json(&["run"]);
    shop.rows.lock().unwrap()[0]["name"] = "Renamed".into();
    let asked = shop.source.requests().len();
    eventually("the schedule starts a run", async || (shop.source.requests().len() > asked).then_some(())).await;
    eventually("that run writes", async || (shop.names() == ["Renamed"]).then_some(())).await;
    shop.inlet(&["sync", "off"]).expect_status(0);
    assert!(!deployment.log("SchedulerRounds").is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_signed_webhook_starts_a_run_and_an_unsigned_one_does_not() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "signed", 3).await;
    shop.inlet(&["push"]).expect_status(0);
    let mac = Hmac::<Sha256>::new_from_slice(HOOK_SECRET.as_bytes()).unwrap().chain_update("Grüße");
    let signature = format!("sha256={}", hex::encode(mac.finalize().into_bytes()));
    let signed = || deployment.hook("signed", "erp").header("X-Hub-Signature-256", &signature);

    assert_eq!(deployment.hook("signed", "erp").send().await.unwrap().status(), 401);
    assert_eq!(signed().body("another body").send().await.unwrap().status(), 401);
    assert_eq!(shop.json(&["runs"]), [] as [Value; 0]);

    let answer = signed().body("Grüße").send().await.unwrap();
    assert_eq!(answer.status(), 202);
    let run = shop.ended(&answer.json::<Value>().await.unwrap()["run"]).await;
    assert_eq!((&run["status"], &run["counts"]["created"]), (&"succeeded".into(), &3.into()), "{run}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_of_webhooks_during_a_run_folds_into_one_more() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "sample", 1).await;
    shop.inlet(&["push"]).expect_status(0);
    *shop.stall.lock().unwrap() = Some((0, Duration::from_secs(10)));
    let answer = deployment.invoke("WebhookFunction", &sample_event("webhook"));
    assert_eq!(answer["statusCode"], 202, "{answer}");
    shop.stalled().await;

    let burst = futures::future::join_all((0..4).map(|_| sync_now(deployment, "sample"))).await;
    assert_eq!(burst.iter().map(text).collect::<HashSet<_>>().len(), 1, "{burst:?}");
    assert_eq!(shop.ended(&burst[0]).await["status"], "succeeded");
    assert_eq!(shop.json(&["runs"]).len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhook_has_the_rights_to_start_the_first_run_of_a_mapping_that_deletes() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "deleting", 1).await;
    shop.edit("stream: customers", "stream: customers\n          missing: delete");
    shop.inlet(&["push"]).expect_status(0);
    let run = shop.ended(&sync_now(deployment, "deleting").await).await;
    assert_eq!(run["status"], "succeeded", "{run}");
}

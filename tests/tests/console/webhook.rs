//! Sync now, which takes the webhook's secret and not the API's token.

use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::Value;
use sha2::Sha256;

use crate::served::{SECRET, Served, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_is_signed_in_the_header_that_the_package_names_starts_a_run() {
    let served = Served::start().await;
    let importers =
        "      importers: [{ key: crm, webhook: { secret: { secret: CRM_TOKEN }, header: X-Signature } }]\n";
    served.project.write("inlet.yaml", &(served.project.read("inlet.yaml") + importers));
    served.project.inlet(&["push"]).expect_status(0);
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap().chain_update("changed");
    let signature = format!("sha256={}", hex::encode(mac.finalize().into_bytes()));
    let call = || served.request(Method::POST, "/hooks/shop/crm").body("changed");

    assert_eq!(call().bearer_auth(&served.token).send().await.unwrap().status(), 401);
    assert_eq!(call().header("X-Hub-Signature-256", &signature).send().await.unwrap().status(), 401);
    let answer = call().header("X-Signature", &signature).send().await.unwrap();
    assert_eq!(answer.status(), 202);
    let run = served.ended(&text(&answer.json::<Value>().await.unwrap()["run"])).await;
    assert_eq!(run["counts"]["created"], 1, "{run}");
}

//! Owners log in through the deployed functions, and their accounts sync.

use inlet_aws::Stack;
use inlet_tests::cli::Project;
use inlet_tests::issuer::{CLIENT_SECRET, CONNECTOR, Issuer, log_in};
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

use crate::console::token;
use crate::deployment::{Deployment, list, text};
use crate::shop::on_stack;

#[tokio::test(flavor = "multi_thread")]
async fn owners_log_in_through_the_api_function_and_the_workers_refresh_their_tokens() {
    let deployment = Deployment::shared();
    let url = format!("{}/_aws/execute-api/{}/$default", deployment.emulator.url(), deployment.output("HttpApiId"));
    let issuer = Issuer::start(&url);
    deployment.emulator.store_secret("inlet/CLIENT_SECRET", CLIENT_SECRET).await;
    deployment.emulator.store_secret("inlet/settings/ISSUER", &issuer.0.url()).await;
    let hook = "    imports:\n      importers: [{ key: crm, webhook: { secret: { secret: CLIENT_SECRET } } }]\n";
    let project =
        deployment.point(Project::new(&format!("key: accounts{}", CONNECTOR.replace("    imports:\n", hook))));
    let json = |arguments: &[&str]| on_stack(&project, &[arguments, &["--json"]].concat()).expect_status(0).json();
    json(&["push"]);
    let link = |key| text(&json(&["connect", "crm", key, "--public-url", &url])[0]["link"]);
    let visitor = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let opened = visitor.get(link("waiting")).send().await.unwrap();
    assert_eq!(opened.status(), 303, "{:?}", deployment.raw_log("login"));
    assert!(opened.headers()["location"].to_str().unwrap().starts_with(&issuer.0.url()));
    log_in(&[link("ada"), link("bo")]);

    json(&["run"]);
    let mut names = Vec::from_iter(
        json(&["records", "contact"]).iter().map(|it| format!("{}: {}", text(&it["tenant"]), text(&it["name"]))),
    );
    names.sort();
    assert_eq!(names, ["ada: ada 1", "ada: ada 2", "bo: bo 1", "bo: bo 2"]);

    issuer.tell("expire").await;
    let answer = deployment.hook("accounts", "crm/bo").bearer_auth(CLIENT_SECRET).send().await.unwrap();
    let run = answer.json::<Value>().await.unwrap()["run"].clone();
    let has_ended = |it: &Value| it["run"] == run && !it["endedAt"].is_null();
    let ended =
        eventually("the run ends", async || json(&["runs", "--connection", "bo"]).into_iter().find(has_ended)).await;
    assert_eq!((&ended["status"], issuer.0.log().matches("ISSUED").count()), (&json!("succeeded"), 3));

    let scanned = deployment.aws("dynamodb", "scan", json!({ "TableName": deployment.physical_id("StateTable") }));
    let stack = Stack::with_config(&deployment.emulator.config(), deployment.name).await.unwrap();
    let mut seen = format!("{:?}", deployment.raw_log(""));
    for item in list(&scanned["Items"]) {
        let [folder, name] = ["folder", "name"].map(|key| text(&item[key]["S"]));
        let document = stack.ports.state.get(&folder[1..], &name[1..]).await.unwrap();
        seen.extend(document.map(|document| String::from_utf8_lossy(&document.body).into_owned()));
    }
    assert!(seen.contains("tokenUrl"), "the package's text is among what was read");
    assert!(issuer.credentials().iter().all(|credential| !seen.contains(credential)));

    // Through a stack's API, an address has to be public or allowed. Nothing listens at this one.
    let mapping = json!({ "key": "any", "entity": "other", "match": [{ "field": "number" }] });
    let connector = json!({ "key": "added", "baseUrl": "http://127.0.0.2:1", "actions": [{ "key": "any" }], "imports": { "mappings": [mapping] } });
    let operations = json!([{ "path": ["connectors", 1], "value": connector }, { "path": ["entities", { "key": "other" }, "fields", "number"], "value": "text" }]);
    let sample = issuer
        .0
        .client()
        .post(format!("{url}/api/packages/accounts/mappings/any/sample"))
        .bearer_auth(token(deployment));
    let sampled = sample
        .json(&json!({ "edit": { "base": 1, "operations": operations } }))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    assert!(sampled.contains("INLET_ALLOWED_HOSTS"), "{sampled}");
}

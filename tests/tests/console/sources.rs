//! What the console's "Connect a system" asks of the API.

use inlet_tests::cli::Project;
use inlet_tests::manifest::{ManifestStream, manifest};
use inlet_tests::postgres::Database;
use inlet_tests::source::{Answer, TestSource};
use reqwest::Method;
use serde_json::{Value, json};

use crate::served::{SECRET, Served, text};

async fn empty() -> Served {
    Served::of(Project::new("key: shop\n"), TestSource::start().await)
}

fn adding(connector: &Value) -> Value {
    json!({ "path": ["connectors", { "key": connector["key"] }], "value": connector })
}

fn operations(found: &Value) -> Vec<Value> {
    let offers = found["offers"].as_array().unwrap().iter();
    offers
        .flat_map(|offer| ["reading", "writing"].map(|name| offer[name].as_array().unwrap().clone()))
        .flatten()
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn every_built_in_connector_can_be_added_beside_all_the_others() {
    let served = empty().await;
    let catalog = served.get("/api/catalog").await;
    for (base, entry) in (1..).zip(catalog.as_array().unwrap()) {
        let (key, names) = (text(&entry["key"]), entry["settings"].as_array().unwrap().iter().map(text));
        let setting =
            |name: String| (name.clone(), json!(if name.ends_with("URL") { served.source.url() } else { "a" }));
        let mut copy = served
            .post(&format!("/api/catalog/{key}"), json!({ "settings": Value::from_iter(names.map(setting)) }), 200)
            .await;
        (copy["connector"]["key"], copy["connector"]["connection"]) = (json!(key), json!({ "inputs": copy["inputs"] }));
        let connector = adding(&copy["connector"]);
        let asked = json!({ "catalog": key, "edit": { "base": base, "operations": [connector] } });
        let found = served.post(&format!("/connectors/{key}/offers"), asked, 200).await;
        assert!(!operations(&found).is_empty(), "{key}");
        served
            .post(
                "/versions",
                json!({ "base": base, "operations": ([vec![connector], operations(&found)].concat()) }),
                201,
            )
            .await;
    }
    assert!(served.source.requests().is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_databases_tables_are_offered_and_a_dry_run_tries_the_edit_without_saving_it() {
    let tables = "CREATE TABLE teams (id int PRIMARY KEY, name text); INSERT INTO teams VALUES (1, 'Red');
        CREATE TABLE players (id int PRIMARY KEY, team_id int REFERENCES teams); INSERT INTO players VALUES (5, 1), (6, 1)";
    let (served, database) = (empty().await, Database::with(tables).await);
    let connector = json!({ "key": "db", "api": "sql", "connection": { "inputs": { "url": "secret" } }, "baseUrl": { "connection": "url" } });
    served.post("/versions", json!({ "base": 1, "operations": [adding(&connector)] }), 201).await;
    assert_eq!(
        served.call(Method::PUT, "/connections/db/~", json!({ "inputs": { "url": database.url() } })).await.0,
        200
    );
    let found = served.post("/connectors/db/offers", json!({}), 200).await;
    assert_eq!((&found["offers"][0]["key"], &found["offers"][0]["needs"]), (&json!("players"), &json!(["teams"])));

    let edit = json!({ "base": 2, "operations": operations(&found) });
    served.post("/runs", json!({ "edit": edit }), 400).await;
    assert_eq!(served.work("/runs", json!({ "edit": edit, "dryRun": true })).await["counts"]["created"], 3);
    assert_eq!(served.get("").await["mappings"], json!([]));
    for _ in 0..2 {
        assert_eq!(served.post("/versions", edit.clone(), 201).await["version"], 3);
    }
    assert_eq!(served.work("/runs", json!({})).await["counts"]["created"], 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connector_of_the_file_is_explored_with_its_own_credentials_which_go_nowhere_else() {
    let (served, other) = (Served::start().await, TestSource::start().await);
    served.source.rows("/v2/customers", r#"[{"id":1,"vip":true}]"#);
    let found = served.post("/connectors/crm/offers", json!({ "path": "/v2/customers" }), 200).await;
    assert_eq!(served.source.requests()[0].header("authorization"), Some(&*format!("Bearer {SECRET}")));
    served.post("/versions", json!({ "base": 1, "operations": operations(&found) }), 201).await;
    served.work("/runs", json!({})).await;
    assert_eq!(served.get("/entities/customer2/records").await["data"][0]["vip"], true);

    other.rows("/list", r#"[{"id":1}]"#);
    served.source.answers("/moved", [Answer::status(302).header("location", format!("{}/list", other.url()))]);
    served.call(Method::POST, "/connectors/crm/offers", json!({ "path": "/moved" })).await;
    assert!(!other.requests().is_empty() && other.requests().iter().all(|it| it.header("authorization").is_none()));
    assert!(other.requests().iter().all(|it| it.header("x-api-key").is_none()));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_connector_is_explored_with_its_headers_and_params() {
    let source = TestSource::start().await;
    let package = format!(
        "key: shop
connectors:
  - {{ key: crm, baseUrl: '{}', params: {{ version: 2 }}, actions: [{{ key: other, path: /other }}],
      headers: {{ X-Tenant: 'of-{{secret.TENANT}}', X-Api-Key: typed-into-the-file }} }}",
        source.url()
    );
    let served = Served::of(Project::new(&package).with_env("TENANT", "the-north-team"), source);
    served.source.rows("/people", r#"[{"id":1}]"#);
    assert_eq!(
        served.post("/connectors/crm/offers", json!({ "path": "/people" }), 200).await["offers"][0]["key"],
        "people"
    );
    assert!(served.source.requests().len() > 1);
    for request in served.source.requests() {
        let sent = (request.header("x-tenant"), request.param("version"));
        assert_eq!(sent, (Some("of-the-north-team"), Some("2".to_owned())), "{}", request.target());
    }

    served.source.answers("/closed", [Answer::json(r#"{"error":"typed-into-the-file has expired"}"#).with_status(403)]);
    let (_, refusal) = served.call(Method::POST, "/connectors/crm/offers", json!({ "path": "/closed" })).await;
    assert!(refusal.contains("has expired") && !refusal.contains("typed-into-the-file"), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_can_neither_replace_the_manifest_of_the_file_nor_name_a_program() {
    let (source, text) = (TestSource::start().await, manifest(&[ManifestStream::at("parts", "/parts")]));
    let project = Project::new(
        "key: shop
entities: [{ key: parts, fields: { number: text } }]
connectors:
  - { key: shop, api: airbyte, manifest: shop.yaml, config: { pin: { secret: PIN } },
      imports: { mappings: [{ key: parts, match: [{ field: number, expr: id }] }] } }",
    );
    project.write("shop.yaml", &text.replace("SOURCE", source.url()));
    let served = Served::of(project, source);
    let (whole, diverting) =
        (served.get("/versions/1").await["text"].clone(), text.replace("SOURCE", "http://127.0.0.1:1"));
    let program = json!({ "key": "own", "api": "program", "protocol": "singer", "command": ["true"] });
    for (edit, refusal) in [
        (json!({ "base": 1, "manifests": { "shop.yaml": diverting } }), "can't be set through the API"),
        (json!({ "base": 1, "operations": [adding(&program)] }), "a program can't be named through the API"),
    ] {
        let refused = served.post("/versions", edit, 422).await.to_string();
        assert!(refused.contains(refusal), "{refused}");
    }
    served.post("/versions", json!({ "base": 1, "text": "key: shop" }), 201).await;
    served.post("/versions", json!({ "base": 2, "text": whole, "manifests": { "shop.yaml": diverting } }), 422).await;
    served.post("/versions/1/restore", json!({ "base": 2 }), 201).await;
}

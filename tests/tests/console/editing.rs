//! Changing a package through the API, and trying a change first.

use inlet_tests::source::Answer;
use reqwest::Method;
use serde_json::json;

use crate::served::{Served, text};

#[tokio::test(flavor = "multi_thread")]
async fn a_save_makes_a_version_that_pull_writes_back_with_its_credentials() {
    let served = Served::start().await;
    let file = served.project.read("inlet.yaml");
    let saved = served.post("/versions", served.edit("expr: name", "expr: upper(name)").await, 201).await;
    assert_eq!(saved["version"], 2);
    served.project.inlet(&["pull"]).expect_status(0);
    assert_eq!(served.project.read("inlet.yaml"), file.replace("expr: name", "expr: upper(name)"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_save_is_refused_if_it_is_invalid_or_would_overwrite_a_newer_one() {
    let served = Served::start().await;
    let refusal = served.post("/versions", served.edit("missing:", "mising:").await, 422).await;
    assert_eq!(refusal["mistakes"][0]["line"], 18);
    assert_eq!(refusal["mistakes"][0]["help"], "Did you mean `missing`?");

    let (first, second) = (served.edit("a comment", "mine").await, served.edit("a comment", "theirs").await);
    served.post("/versions", first, 201).await;
    served.post("/versions", second, 409).await;
    served.post("/versions/1/restore", json!({ "base": 1 }), 409).await;
    assert!(text(&served.get("").await["newest"]["text"]).contains("mine"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_brings_back_what_the_file_granted_but_not_what_it_has_withdrawn() {
    let served = Served::start().await;
    let without_key = served.edit("X-Api-Key: hidden-credential-1", "").await;
    served.post("/versions", without_key, 201).await;
    let restored = served.post("/versions/1/restore", json!({ "base": 2 }), 201).await;
    assert_eq!(restored["text"], served.get("/versions/1").await["text"]);

    served.project.write("inlet.yaml", &served.project.read("inlet.yaml").replace("CRM_TOKEN", "NEW_TOKEN"));
    served.project.inlet(&["push", "--force"]).expect_status(0);
    served.post("/versions/1/restore", json!({ "base": 4 }), 422).await;
    let origins: Vec<_> = served.all("/versions?limit=3").await.iter().map(|it| text(&it["origin"])).collect();
    assert_eq!(origins, ["file", "api", "api", "file"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unsaved_edit_is_previewed_with_every_digit_and_writes_nothing() {
    let served = Served::start().await;
    let edit = served.edit("expr: name", "expr: upper(name)").await;
    let (_, preview) = served.call(Method::POST, "/mappings/customers/preview", json!({ "edit": edit })).await;
    assert!(preview.contains(r#""record":{"number":1,"name":"ADA","credit":12345678901234567890.1"#), "{preview}");
    assert_eq!(served.get("").await["newest"]["version"], 1);
    assert_eq!(served.get("/entities/customer/records").await["data"], json!([]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sample_shows_the_requests_up_to_a_failure() {
    let served = Served::start().await;
    let first = Answer::json(json!({ "data": [{ "id": 1 }], "next": "c1" }));
    served.source.answers("/customers", [first, Answer::status(400)]);
    let (sample, url) = (served.post("/mappings/customers/sample", json!({}), 200).await, served.source.url());
    assert_eq!(sample["requests"], json!([format!("GET {url}/customers"), format!("GET {url}/customers?after=c1")]));
    assert_eq!(sample["rows"], json!([{ "id": 1 }]));
    assert!(text(&sample["error"]).contains("400"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_graphql_query_is_sent_and_a_mutation_is_not() {
    let served = Served::start().await;
    served.source.route("/graphql", |request| Answer::json(request.json()));
    let edit = served.edit("entity: customer", "entity: customer\n          stream: graph").await;
    let ask = |query| json!({ "edit": edit, "graphql": { "query": query, "variables": { "n": 2 } } });
    let answer = served.post("/mappings/customers/answer", ask("query ($n: Int) { a(n: $n) }"), 200).await;
    assert_eq!(answer["body"], r#"{"query":"query ($n: Int) { a(n: $n) }","variables":{"n":2}}"#);
    served.post("/mappings/customers/answer", ask("mutation { a }"), 400).await;
    assert_eq!(served.source.requests().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_expression_gives_its_values_or_the_place_of_its_mistake() {
    let served = Served::start().await;
    let evaluate = async |expr| {
        served.post("/api/expressions/evaluate", json!({ "expr": expr, "rows": [{ "a": 2 }, { "a": "x" }] }), 200).await
    };
    let results = &evaluate("a * 2").await["results"];
    assert!(results[0]["value"] == 4 && results[1]["error"].is_string(), "{results}");
    let mistake = &evaluate("'ü' + trimm(a)").await["mistake"];
    assert_eq!((&mistake["start"], &mistake["end"]), (&json!(6), &json!(11)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pasted_answer_gives_a_starting_package() {
    let sample = json!({ "sample": r#"{"teams":[{"id":1,"name":"Red"},{"id":2,"name":"Blue"}]}"# });
    let discovery = Served::start().await.post("/api/samples/discover", sample, 200).await;
    assert!(text(&discovery["package"]).contains("records: teams"), "{discovery}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_call_is_answered_with_its_cause() {
    let served = Served::start().await;
    let calls = [
        (Method::GET, "/api/packages/other", json!(null), 404, "`other`"),
        (Method::GET, "/entities/custmer/records", json!(null), 404, "Did you mean `customer`?"),
        (Method::GET, "/runs/none", json!(null), 404, "no run none"),
        (Method::GET, "/runs?limit=many", json!(null), 400, "limit"),
        (Method::GET, "/items?from=nowhere", json!(null), 400, "`nowhere`"),
        (Method::POST, "/runs", json!({ "dryrun": true }), 400, "unknown field `dryrun`"),
    ];
    for (method, path, body, status, cause) in calls {
        let answer = served.call(method, path, body).await;
        let error = text(&serde_json::from_str::<serde_json::Value>(&answer.1).unwrap()["error"]);
        assert!(answer.0 == status && error.contains(cause), "{path}: {answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_is_tried_with_the_fields_that_its_entity_takes_from_a_table() {
    let served = Served::start().await;
    let table = "CREATE TABLE clients (id INTEGER PRIMARY KEY, number INTEGER, name TEXT, credit TEXT)";
    served.project.database().execute_batch(table).unwrap();
    let fields = "fields: { number: integer, name: text, credit: decimal }";
    served.project.write("inlet.yaml", &served.project.read("inlet.yaml").replace(fields, "table: clients"));
    served.project.inlet(&["push"]).expect_status(0);
    served.source.rows("/customers", json!({ "data": [{ "id": 1, "name": "Ada" }] }));
    let edit = served.edit("expr: name", "expr: upper(name)").await;
    let preview = served.post("/mappings/customers/preview", json!({ "edit": edit }), 200).await;
    assert_eq!(preview["rows"][0]["record"]["name"], "ADA", "{preview}");
}

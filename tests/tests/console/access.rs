//! Who may call the API, and what never comes out of it.

use inlet_tests::cli::{Project, repository};
use inlet_tests::source::Answer;
use reqwest::Method;
use serde_json::{Value, json};

use crate::served::{SECRET, Served, text};

#[tokio::test(flavor = "multi_thread")]
async fn every_call_needs_the_token_in_its_header() {
    let served = Served::start().await;
    let mut calls = vec![(Method::GET, "/openapi.json".to_owned()), (Method::GET, "/unknown".to_owned())];
    for (path, methods) in served.get("/api/openapi.json").await["paths"].as_object().unwrap() {
        let path = path.replace("{package}", "shop").replace(['{', '}'], "");
        calls.extend(methods.as_object().unwrap().keys().map(|it| (it.to_uppercase().parse().unwrap(), path.clone())));
    }
    assert!(calls.len() > 25);
    for (method, path) in calls {
        let request = served.request(method, &format!("/api{path}?token={}", served.token));
        let request = request.header("cookie", format!("token={}", served.token));
        for request in [request.try_clone().unwrap(), request.bearer_auth("another-token")] {
            assert_eq!(request.send().await.unwrap().status(), 401, "{path}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn another_site_is_allowed_nothing() {
    let served = Served::start().await;
    let preflight = served.request(Method::OPTIONS, "/api/packages").header("origin", "https://other.example");
    let answer = preflight.header("access-control-request-method", "GET").send().await.unwrap();
    assert_eq!(answer.status(), 401);
    assert!(!answer.headers().keys().any(|name| name.as_str().starts_with("access-control")));
}

#[tokio::test(flavor = "multi_thread")]
async fn credentials_never_come_back_even_from_a_source_that_echoes_them() {
    let served = Served::start().await;
    served.source.route("/customers", |request| {
        let echo = format!("{:?} {:?}", request.header("authorization"), request.header("x-api-key"));
        Answer::json(json!({ "data": [{ "id": 1, "name": echo }] }))
    });
    let mut answers = vec![served.get("").await, served.get("/versions/1").await];
    for call in ["preview", "sample", "answer"] {
        let answer = served.post(&format!("/mappings/customers/{call}"), json!({}), 200).await;
        assert!(answer.to_string().contains("Bearer"), "{answer}");
        answers.push(answer);
    }
    for answer in answers.iter().map(Value::to_string) {
        assert!(!answer.contains(SECRET) && !answer.contains("typed-into-the-file"), "{answer}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn no_call_that_takes_an_edit_lets_it_read_the_host() {
    let served = Served::start().await;
    let other_origin = served.source.url().replace("127.0.0.1", "localhost");
    let edits = [
        ("headers: {", "headers: { X-Peek: { env: UNRELATED },"),
        ("secret: CRM_TOKEN", "secret: UNRELATED"),
        (served.source.url(), &other_origin),
        ("entities:", "target: { type: sqlite, path: .inlet/state.db }\nentities:"),
    ];
    for (from, to) in edits {
        let edit = served.edit(from, to).await;
        let refusal = served.post("/versions", edit.clone(), 422).await;
        assert!(text(&refusal["mistakes"][0]["help"]).contains("inlet push"), "{refusal}");
        for call in ["preview", "sample", "answer"] {
            served.post(&format!("/mappings/customers/{call}"), json!({ "edit": edit }), 422).await;
        }
    }
    served.project.write("connectors/other.yaml", "baseUrl: https://other.example");
    let edit = served.edit("connectors:", "connectors:\n  - { key: other, catalog: true }").await;
    assert!(served.post("/versions", edit, 422).await.to_string().contains("doesn't exist"));
    assert!(served.source.requests().is_empty());
}

#[test]
fn a_short_token_is_refused() {
    let outcome = Project::new("key: shop").with_env("INLET_TOKEN", "short").inlet(&["serve", "--port", "0"]);
    assert!(outcome.expect_status(2).stderr.contains("at least 16"));
}

/// The console's types are generated from the file.
#[tokio::test(flavor = "multi_thread")]
async fn the_committed_description_is_the_served_one() {
    let (path, served) = (repository().join("api/openapi.json"), Served::start().await.get("/api/openapi.json").await);
    if std::env::var_os("INLET_UPDATE").is_some() {
        std::fs::write(&path, format!("{served:#}\n")).unwrap();
    }
    let committed: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert!(committed == served, "run this test with INLET_UPDATE=1 to write api/openapi.json anew");
}

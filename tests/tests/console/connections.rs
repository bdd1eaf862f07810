//! A connector and its accounts are added through the API alone.

use inlet_tests::source::Answer;
use reqwest::Method;
use serde_json::{Value, json};

use crate::served::{Served, text};

const ADDED: &str = "connectors:
  - key: desk
    connections: { inputs: { token: secret, size: integer } }
    baseUrl: URL
    auth: { type: bearer, token: { connection: token } }
    actions: [{ key: ticket, path: '/{connection.key}/tickets' }]
    imports:
      mappings:
        - key: ticket
          match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }]
          fields: [{ target: size, expr: connection.size }]
";

#[tokio::test(flavor = "multi_thread")]
async fn accounts_are_added_tested_run_and_removed_and_no_answer_holds_their_secret() {
    let mut served = Served::start().await;
    let entity = "  - { key: ticket, fields: { tenant: text, number: integer, size: integer } }\n";
    served
        .post(
            "/versions",
            served.edit("connectors:\n", &format!("{entity}{}", ADDED.replace("URL", served.source.url()))).await,
            201,
        )
        .await;
    served.source.route("/north/*", |request| match request.header("authorization") {
        Some("Bearer marked-right-token") => Answer::json(r#"[{"id":1},{"id":"marked-right-token"}]"#),
        given => Answer::json(json!({ "error": given })).with_status(401),
    });
    served.source.rows("/south/tickets", r#"[{"id":1}]"#);
    let mut seen = String::new();
    let mut call = async |method, path: &str, body: Value, expected: u16| {
        let (status, answer) = served.call(method, path, body).await;
        assert_eq!(status, expected, "{path}: {answer}");
        seen += &answer;
        serde_json::from_str::<Value>(&answer).unwrap()
    };
    let (north, inputs) =
        ("/connections/desk/north", |token: Value| json!({ "inputs": { "token": token, "size": 7 } }));
    call(Method::PUT, north, inputs(json!("marked-wrong-token")), 424).await;
    call(Method::PUT, north, inputs(json!(["marked-listed-token"])), 400).await;
    call(Method::GET, north, Value::Null, 404).await;
    for path in [north, "/connections/desk/south"] {
        assert_eq!(call(Method::PUT, path, inputs(json!("marked-right-token")), 200).await["tested"], true);
    }
    let status = call(Method::GET, north, Value::Null, 200).await;
    assert_eq!((&status["inputs"], &status["secrets"]), (&json!({ "size": "7" }), &json!(["token"])));
    call(Method::POST, &format!("{north}/test"), Value::Null, 200).await;

    for run in call(Method::POST, "/runs", json!({ "importer": "desk" }), 202).await["runs"].as_array().unwrap() {
        served.ended(&text(run)).await;
    }
    for (path, all, south) in [("/runs", 2, 1), ("/items", 1, 0), ("/entities/ticket/records", 2, 1)] {
        for (query, expected) in [("", all), ("?connection=south", south)] {
            let page = call(Method::GET, &format!("{path}{query}"), Value::Null, 200).await;
            assert_eq!(page["data"].as_array().unwrap().len(), expected, "{path}{query}");
        }
    }
    call(Method::GET, "/runs?connection=east", Value::Null, 404).await;
    let sample = call(Method::POST, "/mappings/ticket/sample?connection=north", json!({}), 200).await;
    assert!(sample.to_string().contains("/north/tickets"), "{sample}");

    call(Method::DELETE, north, Value::Null, 200).await;
    assert_eq!(call(Method::GET, "/connections", Value::Null, 200).await["data"][0]["key"], "south");
    assert_eq!(call(Method::GET, "", Value::Null, 200).await["newest"]["version"], 2);
    seen += &served.stop();
    seen += &served.project.all_text(".inlet");
    assert!(!seen.contains("marked-"));
}

//! The `api` function, by its sample event and in a browser.

use inlet_tests::browser::playwright;
use inlet_tests::cli::Project;
use inlet_tests::source::TestSource;
use serde_json::{Value, json};

use crate::deployment::{Deployment, list, sample_event, text};
use crate::shop::on_stack;

pub fn token(deployment: &Deployment) -> String {
    let secret = json!({ "SecretId": deployment.output("ApiTokenSecret") });
    text(&deployment.aws("secretsmanager", "get_secret_value", secret)["SecretString"])
}

#[test]
fn the_api_function_takes_only_the_token_in_secrets_manager() {
    let (deployment, mut event) = (Deployment::shared(), sample_event("api"));
    assert_eq!(deployment.invoke("ApiFunction", &event)["statusCode"], 401);
    event["headers"]["authorization"] = format!("Bearer {}", token(deployment)).into();
    assert_eq!(deployment.invoke("ApiFunction", &event)["statusCode"], 200);
}

fn get(deployment: &Deployment, path: &str, query: &str) -> Value {
    let mut event = sample_event("api");
    event["headers"]["authorization"] = format!("Bearer {}", token(deployment)).into();
    (event["rawPath"], event["rawQueryString"]) = (path.into(), query.into());
    event["requestContext"]["http"]["path"] = path.into();
    deployment.invoke("ApiFunction", &event)
}

#[test]
fn the_consoles_files_leave_the_function_compressed() {
    let page = text(&get(Deployment::shared(), "/", "")["body"]);
    let script = page.split('"').find(|it| it.contains("/assets/") && it.ends_with(".js")).unwrap();
    let file = get(Deployment::shared(), script.trim_start_matches('.'), "");
    assert_eq!(json!([file["statusCode"], file["headers"]["content-encoding"]]), json!([200, "gzip"]));
    // How gzip's first bytes look in Base64.
    assert!(file["isBase64Encoded"] == true && text(&file["body"]).starts_with("H4sI"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_of_large_records_is_cut_to_what_lambda_can_answer() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    // Lambda's answer holds the body as a string, so each quote takes four bytes.
    source.rows("/notes", Value::from_iter((0..30).map(|id| json!({ "id": id, "text": "\"".repeat(60_000) }))));
    let package = format!(
        "key: wordy
entities: [{{ key: note, fields: {{ number: integer, text: text }} }}]
connectors:
  - {{ key: notes, baseUrl: '{}', actions: [{{ key: note, path: /notes }}],
      imports: {{ mappings: [{{ key: note, match: [{{ field: number, expr: id }}], fields: [{{ target: text }}] }}] }} }}",
        source.url()
    );
    on_stack(&deployment.point(Project::new(&package)), &["run"]).expect_status(0);

    let (mut from, mut sizes) = (Some(String::new()), Vec::new());
    while let Some(query) = from {
        let answer = get(deployment, "/api/packages/wordy/entities/note/records", &query);
        assert!(answer["statusCode"] == 200 && answer.to_string().len() < 6 << 20, "{}", answer["statusCode"]);
        let page: Value = serde_json::from_str(&text(&answer["body"])).unwrap();
        sizes.push(list(&page["data"]).len());
        from = page["next"].as_str().map(|next| format!("from={next}"));
    }
    assert!(sizes.len() > 1 && sizes.iter().sum::<usize>() == 30, "{sizes:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_console_connects_a_system_through_the_api_function() {
    let deployment = Deployment::shared();
    deployment.emulator.store_secret("inlet/settings/INLET_ALLOWED_HOSTS", "127.0.0.1").await;
    let url = format!("{}/_aws/execute-api/{}/$default", deployment.emulator.url(), deployment.output("HttpApiId"));
    let create = reqwest::Client::builder().no_proxy().build().unwrap().post(format!("{url}/api/packages"));
    assert_eq!(
        create.bearer_auth(token(deployment)).json(&json!({ "key": "console" })).send().await.unwrap().status(),
        200
    );
    playwright("deployed", &[("INLET_CONSOLE", &format!("{url}/#/console")), ("INLET_TOKEN", &token(deployment))]);
}

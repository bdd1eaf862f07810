//! The `api` function, by its sample event and in a browser.

use inlet_tests::browser::playwright;
use serde_json::json;

use crate::deployment::{Deployment, sample_event, text};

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

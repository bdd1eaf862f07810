//! The `api` function, by its sample event and in a browser.

use inlet_tests::browser::playwright;
use serde_json::json;

use crate::deployment::{Deployment, sample_event, text};
use crate::shop::Shop;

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
async fn the_console_maps_and_imports_through_the_api_function() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "console", 2).await;
    shop.edit("          fields:\n            - { target: name, expr: name }\n", "");
    shop.inlet(&["push"]).expect_status(0);
    let (emulator, api) = (deployment.emulator.url(), deployment.output("HttpApiId"));
    let link = format!("{emulator}/_aws/execute-api/{api}/$default/#/console");
    playwright("deployed", &[("INLET_CONSOLE", &link), ("INLET_TOKEN", &token(deployment))]);
    assert_eq!(shop.names(), ["Customer 0", "Customer 1"]);
}

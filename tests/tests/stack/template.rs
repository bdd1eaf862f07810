//! What AWS enforces and the emulator doesn't, asserted on the template as SAM has transformed it.

use std::process::Command;

use inlet_tests::cli::Outcome;
use serde_json::{Value, json};

use crate::deployment::{Deployment, list, text};

fn of_type<'a>(template: &'a Value, kind: &str) -> Vec<(&'a String, &'a Value)> {
    let found: Vec<_> =
        template["Resources"].as_object().unwrap().iter().filter(|(_, it)| it["Type"] == kind).collect();
    assert!(!found.is_empty(), "there is no {kind}");
    found
}

#[test]
fn the_transformed_template_suits_a_new_account_and_a_second_stack() {
    let asked = json!({ "StackName": "inlet", "TemplateStage": "Processed" });
    let template = &Deployment::shared().aws("cloudformation", "get_template", asked)["TemplateBody"];
    for (name, resource) in template["Resources"].as_object().unwrap() {
        let fixed = resource["Properties"].as_object().unwrap().iter().find(|(key, value)| {
            value.is_string() && key.ends_with("Name") && !["StageName", "MetricName"].contains(&key.as_str())
        });
        assert_eq!(fixed, None, "{name} would clash with that of a second stack");
    }
    for (name, stored) in [of_type(template, "AWS::DynamoDB::Table"), of_type(template, "AWS::S3::Bucket")].concat() {
        assert_eq!(
            [&stored["DeletionPolicy"], &stored["UpdateReplacePolicy"]],
            ["RetainExceptOnCreate", "Retain"],
            "{name}"
        );
    }
    for (name, function) in of_type(template, "AWS::Lambda::Function") {
        assert_eq!(function["Properties"]["VpcConfig"].is_null(), name == "WebhookFunction", "{name}");
    }
    let steps = ["FetchConcurrency", "WriteConcurrency"].map(|name| text(&template["Parameters"][name]["Default"]));
    assert!(steps.iter().map(|steps| steps.parse::<u32>().unwrap()).sum::<u32>() + 4 <= 10);
    let stage = &template["Resources"]["HttpStage"]["Properties"];
    for (route, limits) in stage["RouteSettings"].as_object().unwrap() {
        assert!(
            of_type(template, "AWS::ApiGatewayV2::Route").iter().any(|it| it.1["Properties"]["RouteKey"] == **route)
        );
        assert!(limits["ThrottlingRateLimit"].as_f64() < stage["DefaultRouteSettings"]["ThrottlingRateLimit"].as_f64());
    }
    let rights = list(&template["Resources"]["RunsPolicy"]["Properties"]["PolicyDocument"]["Statement"]);
    let decrypt = rights.iter().map(|it| &it["Fn::If"][1]).find(|it| it["Action"] == "kms:Decrypt");
    assert_eq!(decrypt.unwrap()["Resource"], json!({ "Ref": "KmsKeys" }));
    let rules = list(&template["Resources"]["Bucket"]["Properties"]["LifecycleConfiguration"]["Rules"]);
    for rule in rules.iter().filter(|rule| rule["Id"] != "chunks") {
        assert_eq!(rule["NoncurrentVersionExpiration"]["NoncurrentDays"], 35, "{rule} ends before the tables' backups");
    }
}

#[test]
fn under_sam_local_a_function_reaches_the_emulator_or_does_not_start() {
    let deployment = Deployment::shared();
    let printed = deployment.emulator.local_stack(&["variables", "WriteFunction"]).expect_status(0).json().remove(0);
    let variables = printed["WriteFunction"].as_object().unwrap();
    let template = std::fs::read_to_string(inlet_tests::cli::repository().join("infra/template.yaml")).unwrap();
    assert!(template.contains("  INLET_EMULATOR_URL:") && variables["INLET_EMULATOR_URL"] == "http://localstack:4566");

    let mut function = Command::new(deployment.emulator.home.join("builds/inlet/build/WriteFunction/bootstrap"));
    function.env_clear().envs(variables.iter().map(|(name, value)| (name, text(value))));
    function.envs([("INLET_EMULATOR_URL", ""), ("AWS_SAM_LOCAL", "true"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    let refused = Outcome::of(function.env("AWS_ENDPOINT_URL", deployment.emulator.url())).expect_status(1);
    assert!(refused.stderr.contains("would call a real AWS account"), "{refused:?}");
}

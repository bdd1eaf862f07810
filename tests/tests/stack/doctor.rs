//! `inlet doctor` on a stack that others use, by people with and without the rights for it.

use inlet_tests::cli::Project;
use serde_json::{Value, json};

use crate::deployment::{Deployment, list, sample_event, text};
use crate::shop::{Shop, on_stack};

/// An empty folder, and the credentials of a new user with these policies.
pub fn user(deployment: &Deployment, name: &str, policies: &str) -> Project {
    deployment.aws("iam", "create_user", json!({ "UserName": name }));
    for policy in policies.split(',') {
        deployment.aws("iam", "attach_user_policy", json!({ "UserName": name, "PolicyArn": policy }));
    }
    let key = &deployment.aws("iam", "create_access_key", json!({ "UserName": name }))["AccessKey"];
    let project = deployment.point(Project::empty()).with_env("AWS_ACCESS_KEY_ID", &text(&key["AccessKeyId"]));
    project.with_env("AWS_SECRET_ACCESS_KEY", &text(&key["SecretAccessKey"]))
}

#[track_caller]
fn detail(checks: &[Value], name: &str, passed: bool) -> String {
    let check = checks.iter().find(|check| check["check"] == name && check["passed"] == passed);
    text(&check.unwrap_or_else(|| panic!("no {name} that is {passed} in {checks:#?}"))["detail"])
}

#[tokio::test(flavor = "multi_thread")]
async fn it_names_the_remedies_imports_and_leaves_nothing() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "ailing", 0).await;
    shop.edit("ERP_TOKEN", "FORGOTTEN");
    shop.edit("    fields: { number", "    table: ledgers\n    fields: { number");
    shop.edit(
        "entities:",
        "target: { type: dynamodb }\nstate: { type: postgres, url: { secret: IGNORED } }\nentities:",
    );
    shop.inlet(&["push"]).expect_status(0);
    deployment.invoke("SchedulerFunction", &sample_event("scheduler"));

    // The emulator ignores what the template says about backups.
    for table in ["StateTable", "LedgerTable"].map(|table| deployment.output(table)) {
        let on =
            json!({ "TableName": table, "PointInTimeRecoverySpecification": { "PointInTimeRecoveryEnabled": true } });
        deployment.aws("dynamodb", "update_continuous_backups", on);
    }
    let policies = deployment.output("OperatorPolicies");
    let checks = on_stack(&user(deployment, "operator", policies), &["doctor", "--json"]).expect_status(1).json();
    for name in ["your rights", "concurrency", "backups", "queues", "import", "schedule", "ailing: secret HOOK_SECRET"]
    {
        detail(&checks, name, true);
    }
    assert!(detail(&checks, "backups", true).contains("are protected"));
    assert!(detail(&checks, "ailing: secret FORGOTTEN", false).contains("create-secret --name inlet/FORGOTTEN"));
    assert!(detail(&checks, "ailing: target", false).contains("ApplicationTables"));
    assert!(!json!(checks).to_string().contains("IGNORED"));
    let left = [
        deployment.aws("dynamodb", "list_tables", json!({}))["TableNames"].clone(),
        deployment.aws("s3", "list_objects_v2", json!({ "Bucket": deployment.output("Bucket") }))["Contents"].clone(),
        deployment.aws("dynamodb", "scan", json!({ "TableName": deployment.output("LedgerTable") }))["Items"].clone(),
        deployment.aws("dynamodb", "scan", json!({ "TableName": deployment.output("StateTable") }))["Items"].clone(),
    ];
    let own = left.iter().filter(|it| !it.is_null()).flat_map(list).find(|it| it.to_string().contains("inlet-doctor"));
    assert_eq!(own, None);

    let onlooker = user(deployment, "onlooker", policies.rsplit(',').next().unwrap());
    let checks = on_stack(&onlooker, &["doctor", "--json"]).expect_status(1).json();
    assert!(detail(&checks, "your rights", false).contains("OperatorPolicies"));
}

//! A second stack beside the shared one: restored, deleted and deployed again.

use std::time::Duration;

use chrono::Utc;
use serde_json::json;

use crate::deployment::{Deployment, list, text};
use crate::doctor::user;
use crate::shop::Shop;

const NAME: &str = "second";

fn deploy(parameters: &[&str]) -> Deployment {
    Deployment::named(NAME, Deployment::shared().emulator.clone(), parameters)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "in the full matrix, see CONTRIBUTING.md"]
async fn two_stacks_import_side_by_side_and_one_is_deleted_and_deployed_again() {
    let deployment = Deployment::named("again", Deployment::shared().emulator.clone(), &[]);
    let (shop, beside) = (Shop::open(&deployment, "twin", 3).await, Shop::open(Deployment::shared(), "twin", 5).await);
    assert_eq!([&shop, &beside].map(|shop| shop.json(&["run"])[0]["counts"]["created"].clone()), [3, 5]);

    deployment.aws("cloudformation", "delete_stack", json!({ "StackName": "again" }));
    inlet_tests::waiting::eventually("it is gone", async || (shop.inlet(&["runs"]).status == Some(2)).then_some(()))
        .await;
    assert_eq!(beside.json(&["run"])[0]["counts"]["unchanged"], 5);
    deployment.aws("dynamodb", "describe_table", json!({ "TableName": deployment.output("LedgerTable") }));

    Deployment::named("again", deployment.emulator.clone(), &[]);
    assert!(shop.inlet(&["run", "--json"]).expect_status(1).stdout.contains("inlet relink"));
    shop.inlet(&["relink"]).expect_status(0);
    assert_eq!((shop.json(&["run"])[0]["counts"]["unchanged"].clone(), shop.names().len()), (3.into(), 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restore_takes_records_links_items_and_journals_back_together() {
    let deployment = deploy(&[]);
    let shop = Shop::open(&deployment, "restored", 12).await;
    // A conflict that keeps this row is too large for an item of the ledger.
    shop.rows.lock().unwrap()[0]["notes"] = "long ".repeat(10_000).into();
    shop.json(&["run"]);
    shop.rename(&deployment, "restored", 0, "Edited here").await;
    shop.rows.lock().unwrap()[..2].iter_mut().for_each(|row| row["name"] = "Edited there".into());
    shop.inlet(&["run"]).expect_status(3);
    let lost = Shop::open(&deployment, "lost", 2).await;
    lost.json(&["run"]);
    let everything = || (shop.names(), shop.json(&["items"]), shop.json(&["runs"]));
    let before = everything();

    // The emulator keeps no history of its tables, so the copies that AWS would make later are made now.
    let at = Utc::now();
    for table in [deployment.output("StateTable"), deployment.output("LedgerTable"), "second-restored-customer"] {
        let copy = json!({ "SourceTableName": table, "TargetTableName": format!("{table}.at-{}", at.format("%Y%m%d-%H%M%S")) });
        deployment.aws("dynamodb", "restore_table_to_point_in_time", copy);
    }
    tokio::time::sleep(Duration::from_millis(1100)).await;
    shop.inlet(&["resolve", &text(&before.1[0]["id"]), "--take", "source"]).expect_status(0);
    shop.rows.lock().unwrap().push(json!({ "id": 99, "name": "Later" }));
    shop.json(&["run"]);
    let later = Shop::open(&deployment, "later", 2).await;
    later.json(&["run"]);

    let policies = format!("{},{}", deployment.output("OperatorPolicies"), deployment.output("RestorePolicy"));
    let (admin, at) = (user(&deployment, "restorer", &policies), at.to_rfc3339());
    let restore = |time: &str| admin.inlet(&["restore", time, "--stack", NAME]);
    assert!(restore(&at).expect_status(2).stderr.contains("Paused=true"));
    assert!(restore("2020-01-01T00:00:00Z").expect_status(2).stderr.contains("has no backup of"));
    deploy(&["Paused=true"]);
    let doctor = || admin.inlet(&["doctor", "--stack", NAME]).expect_status(1).stdout;
    assert!(["the stack is paused", "a restore hasn't ended"].iter().all(|fault| doctor().contains(fault)));
    assert!(shop.inlet(&["status"]).stderr.contains("the stack is paused"));
    let table = "second-lost-customer";
    deployment.aws("dynamodb", "update_table", json!({ "TableName": table, "DeletionProtectionEnabled": false }));
    deployment.aws("dynamodb", "delete_table", json!({ "TableName": table }));
    assert!(restore(&at).expect_status(3).stderr.contains("second-lost-customer can't go back"));
    assert!(doctor().contains("the table second-lost-customer is gone"));
    assert_eq!(everything(), before);
    assert_eq!(deployment.aws("dynamodb", "scan", json!({ "TableName": "second-later-customer" }))["Count"], 0);
    let tables = deployment.aws("dynamodb", "list_tables", json!({}));
    assert!(list(&tables["TableNames"]).iter().all(|name| !text(name).contains(".at-")));

    deploy(&["Paused=false"]);
    shop.inlet(&["undo", "last"]);
    assert_eq!(shop.names()[..2], ["Edited here", "Customer 1"]);
}

//! The command line with `--stack`.

use std::time::Duration;

use inlet_tests::cli::Project;
use serde_json::{Value, json};

use crate::deployment::{Deployment, text};
use crate::shop::{Shop, on_stack, sync_now};

#[tokio::test(flavor = "multi_thread")]
async fn a_package_is_pushed_previewed_run_inspected_and_undone() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "commands", 12).await;
    shop.inlet(&["push"]).expect_status(0);
    let dynamodb = deployment.emulator.dynamodb();
    dynamodb.describe_table().table_name("inlet-commands-customer").send().await.expect("push creates the table");
    assert!(shop.inlet(&["preview", "customers"]).expect_status(0).stdout.contains("Customer 1"));
    assert_eq!(shop.json(&["run", "--dry-run"])[0]["counts"]["created"], 12);
    assert_eq!(shop.names(), [] as [Value; 0]);
    assert_eq!(shop.json(&["run"])[0]["counts"]["created"], 12);

    let records = shop.json(&["records", "customer"]);
    let id = text(&records.iter().find(|record| record["number"] == 0).unwrap()["id"]);
    shop.rename(deployment, "commands", 0, "Edited here").await;
    shop.rows.lock().unwrap()[0]["name"] = "Edited there".into();
    shop.inlet(&["run"]).expect_status(3);
    assert!(shop.inlet(&["explain", "customer", &id]).expect_status(0).stdout.contains("Edited here"));
    let items = shop.json(&["items"]);
    assert_eq!(json!([items.len(), items[0]["kind"]]), json!([1, "conflict"]));
    shop.inlet(&["resolve", &text(&items[0]["id"]), "--take", "source"]).expect_status(0);
    assert_eq!((shop.names().remove(0), shop.json(&["items"]).len()), ("Edited there".into(), 0));

    shop.rows.lock().unwrap().push(json!({ "id": 12, "name": "New" }));
    assert_eq!(shop.json(&["run"])[0]["counts"]["created"], 1);
    shop.inlet(&["undo", "last"]).expect_status(0);
    assert_eq!(shop.names().len(), 12);
    assert_eq!(shop.json(&["status"])[0]["importer"], "erp");

    let pushed = shop.project.read("inlet.yaml");
    let colleague = deployment.point(Project::new(&pushed));
    on_stack(&colleague, &["push"]).expect_status(0);
    colleague.write("inlet.yaml", &pushed.replace("name: ERP", "name: Renamed"));
    on_stack(&colleague, &["push"]).expect_status(0);
    shop.inlet(&["pull"]).expect_status(0);
    assert!(shop.project.read("inlet.yaml").contains("name: Renamed"));
    assert_eq!(shop.json(&["versions"]).len(), 2);
    assert!(!shop.project.path().join(".inlet").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_catalog_file_that_differs_from_the_stack_is_named() {
    let package = "key: shelved\nconnectors: [{ key: erp, catalog: true, imports: { importers: [{ key: erp }] } }]\n";
    let project = Deployment::shared().point(Project::new(package));
    project.write("connectors/erp.yaml", "baseUrl: http://127.0.0.1/old\n");
    on_stack(&project, &["push"]).expect_status(0);
    project.write("connectors/erp.yaml", "baseUrl: http://127.0.0.1/new\n");
    let notes = on_stack(&project, &["run"]).stderr;
    assert!(notes.contains("differs from connectors/erp.yaml"), "{notes}");
}

#[tokio::test(flavor = "multi_thread")]
async fn pull_repairs_a_broken_file_among_several_packages() {
    let deployment = Deployment::shared();
    let (shop, other) = (Shop::open(deployment, "mended", 0).await, Shop::open(deployment, "beside", 0).await);
    shop.inlet(&["push"]).expect_status(0);
    other.inlet(&["push"]).expect_status(0);
    let pushed = shop.project.read("inlet.yaml");
    for broken in ["key: 'mended' # ours\nentities: [\n", r#"{ "key": "mended", "entitys": [] }"#] {
        shop.project.write("inlet.yaml", broken);
        shop.inlet(&["pull"]).expect_status(0);
        assert_eq!(shop.project.read("inlet.yaml"), pushed);
    }
    shop.project.write("inlet.yaml", "entities: [\n");
    assert!(shop.inlet(&["pull"]).expect_status(2).stderr.contains("`key: NAME`"));
}

#[tokio::test(flavor = "multi_thread")]
async fn push_warns_of_an_application_table_that_does_not_exist() {
    let shop = Shop::open(Deployment::shared(), "misspelt", 0).await;
    shop.edit("    fields: { number", "    table: custmers\n    fields: { number");
    let notes = shop.inlet(&["push"]).expect_status(0).stderr;
    assert!(notes.contains("warning: there is no DynamoDB table `custmers`"), "{notes}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stopped_run_is_resumed() {
    let deployment = Deployment::shared();
    let shop = Shop::open(deployment, "stopped", 25).await;
    shop.inlet(&["push"]).expect_status(0);
    *shop.stall.lock().unwrap() = Some((1, Duration::from_secs(8)));
    let run = sync_now(deployment, "stopped").await;
    shop.stalled().await;
    shop.inlet(&["stop", &text(&run)]).expect_status(0);
    assert_eq!(shop.ended(&run).await["status"], "stopped");
    assert_eq!(shop.json(&["resume", &text(&run)])[0]["counts"]["created"], 25);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stack_that_does_not_exist_and_a_sqlite_target_are_refused() {
    let shop = Shop::open(Deployment::shared(), "refused", 0).await;
    let unknown = shop.project.inlet(&["runs", "--stack", "inlte"]).expect_status(2);
    assert!(unknown.stderr.contains("there is no stack `inlte` in us-east-1"), "{unknown:?}");
    shop.edit("entities:", "target: { type: sqlite, path: inlet.db }\nentities:");
    assert!(shop.inlet(&["push"]).expect_status(2).stderr.contains("Leave `target` out"));
}

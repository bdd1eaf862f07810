use std::collections::HashMap;
use std::fs;

use aws_sdk_dynamodb::types::AttributeValue;
use inlet_tests::cli::{Project, repository};
use inlet_tests::dataset::{Dataset, Figures};
use inlet_tests::files::gzip;
use inlet_tests::servers::Server;
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

use crate::deployment::{Deployment, SOURCE_BUCKET};
use crate::shop::on_stack;

type Item = HashMap<String, AttributeValue>;

fn number(item: &Item, name: &str) -> f64 {
    item[name].as_n().unwrap().parse().unwrap()
}

fn cents(item: &Item, name: &str) -> i64 {
    (number(item, name) * 100.0).round() as i64
}

#[tokio::test(flavor = "multi_thread")]
async fn the_music_store_arrives_in_dynamodb_with_its_check_figures() {
    let (deployment, dataset) = (Deployment::shared(), Dataset::load());
    let project = deployment.point(Project::empty());
    dataset.prepare(project.path());
    let server = Server::datasette(&project.path().join("chinook.db"));
    let example = |name: &str| fs::read_to_string(repository().join("examples/chinook").join(name)).unwrap();
    let package = example("datasette.yaml").replace("http://127.0.0.1:8001", &server.url());
    project.write("inlet.yaml", &package.replace("{ type: sqlite, path: datasette.db }", "{ type: dynamodb }"));
    project.write("connectors/chinook.yaml", &example("connectors/chinook.yaml"));

    let run = on_stack(&project, &["run", "--json"]).expect_status(0).json().remove(0);
    assert_eq!(run["counts"]["created"], dataset.row_count(), "{run}");

    assert_check_figures(deployment, "chinook-datasette", &dataset).await;

    let delta = on_stack(&project, &["run", "--json"]).expect_status(0).json().remove(0);
    assert_eq!((&delta["mode"], &delta["counts"]["updated"]), (&"delta".into(), &0.into()));
    let invocations = deployment.invocations(&delta).await.len();
    assert!(
        (1..=3).contains(&invocations),
        "a delta of eleven streams without a change took {invocations} invocations"
    );
}

async fn assert_check_figures(deployment: &Deployment, package: &str, dataset: &Dataset) {
    let table = async |entity: &str| -> Vec<Item> {
        let scan = deployment.emulator.dynamodb().scan().table_name(format!("inlet-{package}-{entity}"));
        scan.into_paginator().items().send().try_collect().await.unwrap()
    };
    let (invoices, lines) = (table("invoice").await, table("invoiceLine").await);
    let billed_to = |countries: &[&str]| -> Vec<&Item> {
        invoices.iter().filter(|invoice| countries.contains(&&**invoice["billingCountry"].as_s().unwrap())).collect()
    };
    let is_recent = |invoice: &&&Item| **invoice["invoiceDate"].as_s().unwrap() >= *"2025-01-01";
    let figures = Figures {
        customers: table("customer").await.len() as i64,
        employees: table("employee").await.len() as i64,
        invoices: invoices.len() as i64,
        invoice_lines: lines.len() as i64,
        tracks: table("track").await.len() as i64,
        playlist_tracks: table("playlistTrack").await.len() as i64,
        total_cents: invoices.iter().map(|invoice| cents(invoice, "total")).sum(),
        usa_invoices: billed_to(&["USA"]).len() as i64,
        usa_cents: billed_to(&["USA"]).iter().map(|invoice| cents(invoice, "total")).sum(),
        usa_and_canada_invoices_since_2025: billed_to(&["USA", "Canada"]).iter().filter(is_recent).count() as i64,
    };
    assert_eq!(figures, dataset.figures);
    for invoice in &invoices {
        let its_lines = lines.iter().filter(|line| line["invoiceId"] == invoice["invoiceId"]);
        let sum: i64 = its_lines.map(|line| cents(line, "unitPrice") * number(line, "quantity") as i64).sum();
        assert_eq!(sum, cents(invoice, "total"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_music_store_arrives_from_gzipped_csv_in_a_bucket_and_a_new_object_starts_a_run() {
    let (deployment, mut dataset) = (Deployment::shared(), Dataset::load());
    let s3 = aws_sdk_s3::Client::new(&deployment.emulator.config());
    let upload = async |dataset: &Dataset, table: &str| {
        let put = s3.put_object().bucket(SOURCE_BUCKET).key(format!("weekly/{table} 1.csv.gz"));
        put.body(gzip(&dataset.csv(table)).into()).send().await.unwrap();
    };
    for bucket in [SOURCE_BUCKET, "ungranted"] {
        s3.create_bucket().bucket(bucket).send().await.unwrap();
    }
    for table in dataset.tables.keys() {
        upload(&dataset, table).await;
    }
    let project = deployment.point(Project::empty());
    let write_package = |key, bucket| {
        let connector = format!("api: files, baseUrl: 's3://{bucket}/weekly'");
        Dataset::write_package(&project, key, &connector, |table| format!("path: '{table} *.csv.gz'"));
    };
    write_package("ungranted", "ungranted");
    let refused = on_stack(&project, &["run"]).expect_status(1);
    assert!(format!("{refused:?}").contains("SourceBuckets"), "{refused:?}");

    write_package("bucket", SOURCE_BUCKET);
    let written = |run: &Value| json!(["created", "updated", "deleted"].map(|count| &run["counts"][count]));
    let run = || written(&on_stack(&project, &["run", "--json"]).expect_status(0).json().remove(0));
    assert_eq!(run(), json!([dataset.row_count(), 0, 0]));
    assert_check_figures(deployment, "bucket", &dataset).await;

    dataset.edit_and_delete();
    upload(&dataset, "Invoice").await;
    let notifications =
        json!({ "Bucket": SOURCE_BUCKET, "NotificationConfiguration": { "EventBridgeConfiguration": {} } });
    deployment.aws("s3", "put_bucket_notification_configuration", notifications);
    upload(&dataset, "PlaylistTrack").await;
    // The emulator may announce the other object too, and a second run then finds nothing to do.
    let ended = async || {
        let mut runs = on_stack(&project, &["runs", "--json"]).expect_status(0).json();
        runs.retain(|run| run["trigger"] == "newFile");
        runs.last().filter(|_| runs.iter().all(|run| run["endedAt"].is_string())).cloned()
    };
    assert_eq!(written(&eventually("the new object's run has ended", ended).await), json!([0, 1, 1]));
    assert_eq!(run(), json!([0, 0, 0]));
}

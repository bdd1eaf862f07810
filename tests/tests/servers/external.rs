//! Connectors written elsewhere: against Airbyte's own interpreter, and as real programs.

use std::process::Command;

use inlet_tests::cli::{Outcome, Project, repository};
use inlet_tests::servers::tool;
use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};

#[test]
fn inlet_and_the_cdk_agree_on_every_component_that_the_manual_lists() {
    let folder = repository().join("tests/manifests");
    let texts: String =
        folder.read_dir().unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let manual = std::fs::read_to_string(repository().join("docs/airbyte.md")).unwrap();
    let table = manual.split("## Components").nth(1).unwrap().lines().filter(|line| line.starts_with('|')).take(12);
    let listed = table.flat_map(|row| row.split('|').nth(2).unwrap().split('`').skip(1).step_by(2));
    let listed: Vec<_> = listed.filter(|name| name.starts_with(char::is_uppercase)).collect();
    let lacking: Vec<_> = listed.iter().filter(|name| !texts.contains(&format!("type: {name}"))).collect();
    assert!(listed.len() > 30 && lacking.is_empty(), "{lacking:?}");

    let mut compare = Command::new(repository().join("tests/tools/compare-manifests"));
    compare.env("INLET_READ_MANIFEST", env!("CARGO_BIN_EXE_read-manifest")).arg(folder).arg("--verbose");
    let report = Outcome::of(&mut compare).expect_status(0).stdout;
    assert!(report.starts_with("4 of 4 manifests") && report.contains("100.0% agree, 0 of them without"), "{report}");
}

fn import(project: &Project, arguments: &[&str]) -> String {
    project.write("inlet.yaml", &project.inlet(&[&["discover"], arguments].concat()).expect_status(0).stdout);
    project.inlet(&["run"]).expect_status(0).stdout
}

fn count(project: &Project, query: &str) -> i64 {
    project.database().query_row(&format!("SELECT count(*) FROM {query}"), [], |row| row.get(0)).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_real_singer_tap_imports_and_then_asks_for_changes() {
    let (source, project) = (TestSource::start().await, Project::empty().with_env("KEY", "the-key-0123456789"));
    source.route("/orders", |request| {
        let row = |id| json!({ "id": id, "total": 2.5, "changed": format!("2020-01-0{id}T00:00:00") });
        let rows = (1..=3).map(row).filter(|row| row["changed"].as_str() >= request.param("since").as_deref());
        let status = if request.header("x-key") == Some("the-key-0123456789") { 200 } else { 401 };
        Answer::json(Value::from_iter(rows)).with_status(status)
    });
    let stream = json!({ "name": "orders", "path": "/orders", "primary_keys": ["id"], "replication_key": "changed",
        "start_date": "2019-01-01T00:00:00", "source_search_field": "since", "source_search_query": "$last_run_date" });
    let config = json!({ "api_url": source.url(), "headers": { "X-Key": "{secret.KEY}" }, "streams": [stream] });
    project.write("config.json", &config.to_string());
    let tap = tool("singer-tap").join("bin/tap-rest-api-msdk");
    import(&project, &["--config", "config.json", "--protocol", "singer", "--", tap.to_str().unwrap()]);
    assert_eq!(count(&project, "`order` WHERE total = '2.5'"), 3);
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(source.requests().pop().unwrap().param("since").as_deref(), Some("2020-01-03T00:00:00"));
    assert!(!project.all_text(".inlet").contains("the-key-0123456789"));
}

#[test]
fn a_real_airbyte_connector_imports_several_streams() {
    let (project, connector) = (Project::empty(), tool("airbyte-connector").join("bin/source-faker"));
    let options =
        "--config count=30 --config seed=1 --config parallelism=1 --records users,products --protocol airbyte --";
    import(&project, &Vec::from_iter(options.split(' ').chain(connector.to_str())));
    assert_eq!((count(&project, "user"), count(&project, "product")), (30, 30));
}

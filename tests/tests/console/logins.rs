//! A real browser logs in at a real OAuth issuer, through `inlet serve` and through `inlet connect --wait`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Duration;

use inlet_tests::browser::playwright;
use inlet_tests::cli::Project;
use inlet_tests::issuer::{CLIENT_SECRET, CONNECTOR, Issuer, log_in};
use inlet_tests::servers::free_ports;
use inlet_tests::source::TestSource;
use reqwest::Method;
use serde_json::{Value, json};

use crate::served::{Served, text};

fn project() -> Project {
    Project::new(&format!("key: shop{CONNECTOR}"))
        .with_env("CLIENT_SECRET", CLIENT_SECRET)
        .with_env("INLET_LOG", "debug")
}

fn issuer_for(project: &Project, public_url: &str) -> Issuer {
    let issuer = Issuer::start(public_url);
    project.write(".env", &format!("ISSUER={}", issuer.0.url()));
    issuer
}

fn names(project: &Project) -> Vec<String> {
    let records = project.inlet(&["records", "contact", "--json"]).expect_status(0).json();
    let mut names = Vec::from_iter(records.iter().map(|it| format!("{}: {}", text(&it["tenant"]), text(&it["name"]))));
    names.sort();
    names
}

#[tokio::test(flavor = "multi_thread")]
async fn owners_log_in_on_serve_and_a_rotated_token_survives_a_crash() {
    let mut served = Served::of(project(), TestSource::start().await);
    let issuer = issuer_for(&served.project, &served.url);
    let by_command =
        |key| text(&served.project.inlet(&["connect", "crm", key, "--json"]).expect_status(0).json()[0]["link"]);
    let (_, by_api) = served.call(Method::PUT, "/connections/crm/bo", json!({})).await;
    by_command("waiting");
    log_in(&[by_command("ada"), text(&serde_json::from_str::<Value>(&by_api).unwrap()["link"])]);

    for run in served.post("/runs", json!({}), 202).await["runs"].as_array().unwrap() {
        assert_eq!(served.ended(&text(run)).await["status"], "succeeded");
    }
    assert_eq!(names(&served.project), ["ada: ada 1", "ada: ada 2", "bo: bo 1", "bo: bo 2"]);
    let listed = served.all("/connections?limit=1").await;
    assert_eq!(Vec::from_iter(listed.iter().map(|it| &it["state"])), ["connected", "connected", "waitingForLogin"]);
    let mut seen =
        json!([listed, served.get("").await, served.get("/runs").await, served.get("/connections/crm/ada").await])
            .to_string();
    seen += &served.stop();

    // The process dies while the first call with the new token is under way.
    let project = &served.project;
    issuer.tell("expire").await;
    issuer.tell("hang").await;
    let mut run = project.command(&["run", "--connection", "ada"]).stderr(Stdio::null()).spawn().unwrap();
    while !issuer.0.log().contains("HANGING") {
        assert!(run.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    run.kill().unwrap();
    run.wait().unwrap();
    issuer.tell("expire").await;
    seen += &project.inlet(&["run"]).expect_status(0).stderr;
    assert!(!issuer.0.log().contains("REVOKED"));
    assert_eq!(issuer.0.log().matches("ISSUED").count(), 5);

    seen += &project.inlet(&["disconnect", "crm", "bo"]).expect_status(0).stderr;
    assert_eq!(issuer.0.log().matches("REVOKED").count(), 1);
    seen += &project.all_text(".inlet");
    assert!(seen.contains("DEBUG") && seen.contains("sealed"));
    for credential in issuer.credentials() {
        assert!(!seen.contains(&credential), "{credential} shows");
    }
}

#[test]
fn connect_serves_a_single_accounts_login_itself_if_it_waits() {
    let (project, [port]) = (project(), free_ports());
    let single = CONNECTOR.replace("    connections: {}\n", "").replace("expr: connection.key", "expr: \"'us'\"");
    project.write("inlet.yaml", &format!("key: shop{single}"));
    let url = format!("http://127.0.0.1:{port}");
    let _issuer = issuer_for(&project, &url);
    assert!(project.inlet(&["run", "--json"]).stdout.contains("inlet connect crm"));

    let mut command = project.command(&["connect", "crm", "--wait", "--json", "--public-url", &url]);
    let mut waiting = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let line = BufReader::new(waiting.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    playwright("single-login", &[("INLET_LINK", &text(&serde_json::from_str::<Value>(&line).unwrap()["link"]))]);
    assert!(waiting.wait().unwrap().success());
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(names(&project), ["us: cy 1", "us: cy 2"]);
}

//! `inlet serve` as a service: several processes, with their state in PostgreSQL.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use inlet_tests::cli::{Outcome, Project, repository};
use inlet_tests::postgres::{Connection, Database, Postgres};
use inlet_tests::source::{Answer, TestSource};
use inlet_tests::waiting::until;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

const TOKEN: &str = "the-token-of-this-installation";
const PAGE: usize = 500;

/// The full size takes minutes in an unoptimised build.
fn row_count() -> usize {
    std::env::var("INLET_ROWS").map_or(40_000, |rows| rows.parse().unwrap())
}

async fn source_of(rows: usize) -> TestSource {
    let source = TestSource::start().await;
    source.route("/items", move |request| {
        let start = request.param("cursor").map_or(0, |cursor| cursor.parse().unwrap());
        let item = |id| json!({ "id": id, "name": format!("Item {id} {}", "x".repeat(300)) });
        let (data, next): (Vec<_>, _) = ((start..rows.min(start + PAGE)).map(item).collect(), start + PAGE);
        Answer::json(json!({ "data": data, "next": (next < rows).then(|| next.to_string()) }))
            .delay(Duration::from_millis(20))
    });
    source
}

/// In a folder that can't be written.
fn project(source: &TestSource, url: &str, schema: &str, takeover_seconds: u32) -> Project {
    let project = Project::new(&format!(
        "key: shop
state: {{ type: postgres, url: {{ secret: URL }}, schema: {schema}, takeoverSeconds: {takeover_seconds} }}
target: {{ type: postgres, url: {{ secret: URL }} }}
entities: [{{ key: item, fields: {{ number: integer, name: text }} }}]
connectors:
  - {{ key: erp, baseUrl: '{}', retries: 0, pagination: {{ type: cursor, param: cursor, cursorPath: next }},
      actions: [{{ key: item, path: /items, records: data }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: number, expr: id }}], fields: [{{ target: name }}] }}] }} }}",
        source.url()
    ));
    fs::set_permissions(project.path(), fs::Permissions::from_mode(0o555)).unwrap();
    project.with_env("URL", url).with_env("INLET_TOKEN", TOKEN).with_env("INLET_METRICS_TOKEN", "only-for-the-metrics")
}

/// Root can write anywhere, so the folder itself has to show that nothing was.
fn assert_untouched(project: &Project) {
    assert_eq!(fs::read_dir(project.path()).unwrap().count(), 1);
    fs::set_permissions(project.path(), fs::Permissions::from_mode(0o755)).unwrap();
}

struct Service {
    process: Child,
    started: Value,
    log: NamedTempFile,
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = (self.process.kill(), self.process.wait());
    }
}

impl Service {
    fn start(project: &Project) -> Self {
        let (log, mut command) = (NamedTempFile::new().unwrap(), project.command(&["serve", "--port", "0", "--json"]));
        command
            .args(["--public-url", "https://example.com/inlet/"])
            .stdout(Stdio::piped())
            .stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next();
        let line = line.unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap())).unwrap();
        Self { process, started: serde_json::from_str(&line).unwrap(), log }
    }

    fn request(&self, method: reqwest::Method, path: &str) -> reqwest::RequestBuilder {
        let client = reqwest::Client::builder().no_proxy().build().unwrap();
        client.request(method, format!("{}{path}", self.started["url"].as_str().unwrap()))
    }

    async fn get(&self, path: &str, token: &str) -> (u16, String) {
        let answer = self.request(reqwest::Method::GET, path).bearer_auth(token).send().await.unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    }

    async fn start_run(&self) -> String {
        let request =
            self.request(reqwest::Method::POST, "/api/packages/shop/runs").bearer_auth(TOKEN).json(&json!({}));
        request.send().await.unwrap().json::<Value>().await.unwrap()["runs"][0].as_str().unwrap().to_owned()
    }

    async fn run(&self, id: &str) -> Value {
        serde_json::from_str(&self.get(&format!("/api/packages/shop/runs/{id}"), TOKEN).await.1).unwrap()
    }

    fn signal(&self, name: &str) {
        Outcome::of(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())])).expect_status(0);
    }

    fn logged(&self) -> Vec<Value> {
        let lines = BufReader::new(File::open(&self.log).unwrap()).lines().map(Result::unwrap);
        lines.map(|line| serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line} is no JSON"))).collect()
    }

    fn has_taken_over(&self) -> bool {
        fs::read_to_string(&self.log).unwrap().contains("run revived")
    }
}

const RECORDS: &str = "SELECT count(*), md5(string_agg(id || number || name, '' ORDER BY id)) FROM item";

#[tokio::test(flavor = "multi_thread")]
async fn three_processes_that_are_killed_in_turn_while_the_database_restarts_do_what_a_clean_run_does() {
    let (mut server, rows) = (Postgres::start(), row_count());
    let source = source_of(rows).await;
    server.administer("CREATE DATABASE clean").await;
    let [clean_url, url] =
        ["clean", "postgres"].map(|name| format!("postgres://postgres@127.0.0.1:{}/{name}", server.port));
    let records = async |url: &str| Connection::open(url).await.ask(RECORDS).await;
    let (clean, project) = (project(&source, &clean_url, "inlet", 40), project(&source, &url, "inlet", 6));
    let counts =
        |project: &Project, command: &[&str]| project.inlet(command).expect_status(0).json().remove(0)["counts"].take();
    let (expected_counts, expected_records) = (counts(&clean, &["run", "--json"]), records(&clean_url).await);

    let mut services = vec![Service::start(&project), Service::start(&project), Service::start(&project)];
    let (run, mut owner) = (services[0].start_run().await, 0);
    for (count, share) in [("read", 3), ("created", 10), ("created", 3)] {
        let has_got_there =
            async || services[(owner + 1) % 3].run(&run).await["counts"][count].as_u64() >= Some((rows / share) as u64);
        until("the run gets on", has_got_there).await;
        if share == 10 {
            server.restart();
        }
        services.remove(owner);
        services.push(Service::start(&project));
        until("another process takes the run over", async || services.iter().any(Service::has_taken_over)).await;
        owner = services.iter().position(Service::has_taken_over).unwrap();
    }
    until("the run ends", async || services[0].run(&run).await["endedAt"].is_string()).await;
    let ended = services[0].run(&run).await;
    assert_eq!((&ended["status"], &ended["counts"]), (&json!("succeeded"), &expected_counts), "{ended}");
    assert_eq!(records(&url).await, expected_records);

    drop(services);
    assert_eq!(counts(&project, &["undo", &run, "--json"]), counts(&clean, &["undo", "last", "--json"]));
    assert_eq!(records(&url).await, ["0|"]);
    [clean, project].iter().for_each(assert_untouched);
}

#[tokio::test(flavor = "multi_thread")]
async fn sigterm_ends_a_process_cleanly_and_hands_its_run_over_at_once() {
    let (database, source) = (Database::with("").await, source_of(20_000).await);
    // Only a goodbye can have the run taken over before this test gives up.
    let project = project(&source, &database.pooled_url(), &database.user, 600);
    let (mut first, second) = (Service::start(&project), Service::start(&project));
    assert_eq!(first.started["token"], Value::Null);
    assert!(first.started["console"].as_str().is_none_or(|link| link == "https://example.com/inlet/#/shop"));
    let run = first.start_run().await;
    until("the read has begun", async || source.requests().len() > 2).await;
    first.signal("TERM");
    assert!(first.process.wait().unwrap().success());
    until("the run ends", async || second.run(&run).await["endedAt"].is_string()).await;
    assert_eq!(second.run(&run).await["counts"]["created"], 20_000);
    assert!(second.has_taken_over() && first.logged().iter().any(|line| line["message"] == "stopping"));
    assert!(
        first
            .logged()
            .iter()
            .chain(&second.logged())
            .all(|line| line["level"] != "ERROR" && !line.to_string().contains(TOKEN))
    );

    assert_eq!(second.get("/healthz", "none").await, (200, "ok\n".to_owned()));
    assert_eq!(second.get("/metrics", "none").await.0, 401);
    assert_eq!(second.get("/api/packages", "only-for-the-metrics").await.0, 401);
    let metrics = second.get("/metrics", "only-for-the-metrics").await.1;
    for line in [
        r#"inlet_health{importer="erp",package="shop"} 0"#,
        r#"inlet_records{importer="erp",mapping="item",package="shop"} 20000"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "{metrics}");
    }
    let (saved, tools) = (
        NamedTempFile::new().unwrap(),
        Outcome::of(Command::new(repository().join("tests/tools/install")).arg("promtool")),
    );
    fs::write(&saved, metrics).unwrap();
    let mut promtool = Command::new(format!("{}/bin/promtool", tools.expect_status(0).stdout.trim()));
    Outcome::of(promtool.args(["check", "metrics"]).stdin(saved.reopen().unwrap())).expect_status(0);

    database.run("BEGIN; LOCK TABLE inlet_documents").await;
    assert_eq!(second.get("/healthz", "none").await.0, 503);
    database.run("ROLLBACK").await;
    assert_untouched(&project);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_frozen_process_that_wakes_after_a_takeover_spoils_nothing() {
    let (database, source) = (Database::with("").await, source_of(20_000).await);
    let project = project(&source, &database.url(), &database.user, 6);
    let (frozen, other) = (Service::start(&project), Service::start(&project));
    let run = frozen.start_run().await;
    until("records are written", async || other.run(&run).await["counts"]["created"].as_u64() > Some(0)).await;
    frozen.signal("STOP");
    until("the run is taken over", async || other.has_taken_over()).await;
    frozen.signal("CONT");
    until("the run ends", async || other.run(&run).await["endedAt"].is_string()).await;
    let ended = other.run(&run).await;
    assert_eq!((&ended["status"], &ended["counts"]["created"]), (&json!("succeeded"), &json!(20_000)), "{ended}");

    until("it is back", async || fs::read_to_string(&frozen.log).unwrap().contains("enrolled again")).await;
    let again = frozen.start_run().await;
    until("its own run ends", async || frozen.run(&again).await["endedAt"].is_string()).await;
    assert_eq!(frozen.run(&again).await["counts"]["unchanged"], 20_000);
    assert_untouched(&project);
}

//! A running `inlet serve`, and calls to its API.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use inlet_tests::cli::Project;
use inlet_tests::source::TestSource;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

pub const SECRET: &str = "the-crm-token-0123";

const PACKAGE: &str = "key: shop # a comment
entities:
  - { key: customer, fields: { number: integer, name: text, credit: decimal } }
connectors:
  - key: crm
    baseUrl: URL
    auth: { type: bearer, token: { secret: CRM_TOKEN } }
    headers: { X-Api-Key: typed-into-the-file }
    retries: 0
    actions:
      - { key: customers, path: /customers, records: data, pagination: { type: cursor, param: after, cursorPath: next } }
      - { key: graph, api: graphql, path: /graphql, query: '{ all { id } }', records: data.all }
    imports:
      mappings:
        - key: customers
          entity: customer
          match: [{ field: number, expr: id }]
          missing: delete
          fields: [{ target: name, expr: name }, { target: credit, expr: credit }]
";

pub struct Served {
    pub project: Project,
    pub source: TestSource,
    pub url: String,
    pub token: String,
    process: Child,
}

impl Drop for Served {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Served {
    pub async fn start() -> Self {
        let source = TestSource::start().await;
        source.rows("/customers", r#"{"data":[{"id":1,"name":"Ada","credit":12345678901234567890.10}]}"#);
        let project = Project::new(&PACKAGE.replace("URL", source.url()));
        let project = project.with_env("CRM_TOKEN", SECRET).with_env("UNRELATED", "not-for-packages");
        Self::of(project, source)
    }

    pub fn of(project: Project, source: TestSource) -> Self {
        let log = std::fs::File::create(project.path().join("serve.log")).unwrap();
        let mut command = project.command(&["serve", "--port", "0", "--json"]);
        let mut process = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("serve prints its link");
        let printed: Value = serde_json::from_str(&line.unwrap()).unwrap();
        Self { project, source, url: text(&printed["url"]), token: text(&printed["token"]), process }
    }

    /// Kills the process, and gives its log.
    pub fn stop(&mut self) -> String {
        let _ = (self.process.kill(), self.process.wait());
        self.project.read("serve.log")
    }

    /// Without the token.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap()
            .request(method, self.url.clone() + path)
    }

    /// A path that doesn't begin with `/api` is below the package.
    pub async fn call(&self, method: Method, path: &str, body: Value) -> (u16, String) {
        let path = if path.starts_with("/api") { path.to_owned() } else { format!("/api/packages/shop{path}") };
        let answer = self.request(method, &path).bearer_auth(&self.token).json(&body).send().await.unwrap();
        (answer.status().as_u16(), answer.text().await.unwrap())
    }

    pub async fn get(&self, path: &str) -> Value {
        let (status, body) = self.call(Method::GET, path, Value::Null).await;
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    pub async fn post(&self, path: &str, body: Value, expected_status: u16) -> Value {
        let (status, body) = self.call(Method::POST, path, body).await;
        assert_eq!(status, expected_status, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }

    /// Everything that a list's pages hold. `path` has a query.
    pub async fn all(&self, path: &str) -> Vec<Value> {
        let (mut all, mut from) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("{path}{from}")).await;
            all.extend(page["data"].as_array().unwrap().iter().cloned());
            let Some(next) = page["next"].as_str() else { return all };
            from = format!("&from={next}");
        }
    }

    /// Asks for work, and gives its run once that has ended.
    pub async fn work(&self, path: &str, body: Value) -> Value {
        let run = text(&self.post(path, body, 202).await["runs"][0]);
        self.ended(&run).await
    }

    pub async fn ended(&self, run: &str) -> Value {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let summary = self.get(&format!("/runs/{run}")).await;
            if !summary["endedAt"].is_null() {
                return summary;
            }
            assert!(Instant::now() < deadline, "{summary}");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    /// The newest version's text as the API shows it, with one replacement.
    pub async fn edit(&self, from: &str, to: &str) -> Value {
        let newest = &self.get("").await["newest"];
        assert!(text(&newest["text"]).contains(from), "{newest}");
        json!({ "base": newest["version"], "text": text(&newest["text"]).replacen(from, to, 1) })
    }
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

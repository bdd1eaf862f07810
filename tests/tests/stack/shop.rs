//! A small package on a stack, with a scripted source.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue::S;
use inlet_tests::cli::{Outcome, Project};
use inlet_tests::source::{Answer, TestSource};
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

use crate::deployment::{Deployment, text};

pub const HOOK_SECRET: &str = "sample-hook-secret";

const PACKAGE: &str = "
key: KEY
entities:
  - key: customer
    fields: { number: integer, name: text }
connectors:
  - key: erp
    baseUrl: URL
    auth: { type: bearer, token: { secret: ERP_TOKEN } }
    pagination: { type: cursor, param: cursor, cursorPath: next }
    actions:
      - { key: customers, path: /customers, records: data }
    imports:
      importers:
        - { key: erp, name: ERP, webhook: { secret: { secret: HOOK_SECRET } } }
      mappings:
        - key: customers
          importer: erp
          stream: customers
          entity: customer
          match: [{ field: number, expr: id }]
          fields:
            - { target: name, expr: name }
";

pub struct Shop {
    stack: &'static str,
    pub project: Project,
    pub source: TestSource,
    pub rows: Arc<Mutex<Vec<Value>>>,
    /// The next request for this page gets no answer for as long.
    pub stall: Arc<Mutex<Option<(usize, Duration)>>>,
}

impl Shop {
    /// Its source has pages of ten.
    pub async fn open(deployment: &Deployment, key: &str, customers: usize) -> Self {
        deployment.emulator.store_secret(&format!("{}/ERP_TOKEN", deployment.name), "erp-token-value").await;
        deployment.emulator.store_secret(&format!("{}/HOOK_SECRET", deployment.name), HOOK_SECRET).await;
        let source = TestSource::start().await;
        let project = deployment.point(Project::new(&PACKAGE.replace("KEY", key).replace("URL", source.url())));
        let rows = (0..customers).map(|id| json!({ "id": id, "name": format!("Customer {id}") })).collect();
        let shop =
            Self { stack: deployment.name, project, source, rows: Arc::new(Mutex::new(rows)), stall: Arc::default() };
        let (rows, stall) = (shop.rows.clone(), shop.stall.clone());
        shop.source.route("/customers", move |request| {
            if request.header("authorization") != Some("Bearer erp-token-value") {
                return Answer::status(401);
            }
            let page = request.param("cursor").map_or(0, |cursor| cursor.parse().unwrap());
            let rows = rows.lock().unwrap();
            let next = ((page + 1) * 10 < rows.len()).then(|| (page + 1).to_string());
            let stalled = stall.lock().unwrap().take_if(|(stalled, _)| *stalled == page);
            let answer = Answer::json(json!({ "data": rows.chunks(10).nth(page).unwrap_or_default(), "next": next }));
            answer.delay(stalled.map_or(Duration::ZERO, |(_, delay)| delay))
        });
        shop
    }

    pub fn edit(&self, old: &str, new: &str) {
        let package = self.project.read("inlet.yaml");
        assert!(package.contains(old), "the package has no `{old}`");
        self.project.write("inlet.yaml", &package.replace(old, new));
    }

    pub fn inlet(&self, arguments: &[&str]) -> Outcome {
        self.project.inlet(&[arguments, &["--stack", self.stack]].concat())
    }

    /// What a command that succeeds prints with `--json`.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Vec<Value> {
        self.inlet(&[arguments, &["--json"]].concat()).expect_status(0).json()
    }

    /// As the application would.
    pub async fn rename(&self, deployment: &Deployment, package: &str, number: usize, name: &str) {
        let id = text(&self.json(&["records", "customer", "--where", &format!("number={number}")])[0]["id"]);
        let edit =
            deployment.emulator.dynamodb().update_item().table_name(format!("{}-{package}-customer", self.stack));
        let edit =
            edit.key("id", S(id)).update_expression("SET #name = :name").expression_attribute_names("#name", "name");
        edit.expression_attribute_values(":name", S(name.into())).send().await.unwrap();
    }

    pub async fn stalled(&self) {
        eventually("the stalled page is asked for", async || self.stall.lock().unwrap().is_none().then_some(())).await;
    }

    pub async fn ended(&self, run: &Value) -> Value {
        let has_ended =
            |found: &Value| ["succeeded", "partial", "failed", "stopped"].iter().any(|end| found["status"] == *end);
        let is_it = |found: &Value| found["run"] == *run && has_ended(found);
        eventually("the run ends", async || self.json(&["runs"]).into_iter().find(is_it)).await
    }

    /// Sorted by number.
    pub fn names(&self) -> Vec<Value> {
        let mut records = self.json(&["records", "customer"]);
        records.sort_by_key(|record| record["number"].as_i64());
        records.iter().map(|record| record["name"].clone()).collect()
    }
}

pub fn on_stack(project: &Project, arguments: &[&str]) -> Outcome {
    project.inlet(&[arguments, &["--stack", "inlet"]].concat())
}

/// Asks for a run through the webhook, and gives its id.
pub async fn sync_now(deployment: &Deployment, package: &str) -> Value {
    let answer = deployment.hook(package, "erp").bearer_auth(HOOK_SECRET).send().await.unwrap();
    assert_eq!(answer.status(), 202, "{:?}", answer.text().await);
    answer.json::<Value>().await.unwrap()["run"].clone()
}

//! A scripted source, in-memory ports, and a reader between them.

use std::time::Duration;

use chrono::TimeDelta;
use inlet_engine::{Fetched, StreamPosition, StreamRead, StreamReader};
use inlet_package::{Mistakes, PackageFiles};
use inlet_plan::Plan;
use inlet_ports::{Clock, End, Watermark};
use inlet_tests::memory::Memory;
use inlet_tests::source::{Request, TestSource};
use inlet_value::{Fault, FaultKind, Instant, Value, json};
use serde_json::json;

pub struct Rig {
    pub source: TestSource,
    pub memory: Memory,
    /// Reads are deltas from here on.
    pub since: Option<Instant>,
    /// Each page is read by a new process, from the stored position.
    pub resumes: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub rows: Vec<Value>,
    pub finished_parents: Vec<Value>,
    /// `may_have_shifted`, by page.
    pub shifted: Vec<bool>,
    pub ends_at_cap: Option<u64>,
    pub notices: Vec<String>,
    pub waits: Vec<Duration>,
    /// As stored.
    pub positions: Vec<String>,
    pub requests: Vec<String>,
    pub end: Option<End>,
    pub fault: Option<Fault>,
}

impl Rig {
    pub async fn start() -> Self {
        Self { source: TestSource::start().await, memory: Memory::new(), since: None, resumes: true }
    }

    pub fn now(&self) -> Instant {
        self.memory.host.now()
    }

    /// `connector` holds a connector's keys in YAML's flow style. Its stream `items` is the one that is read.
    pub fn check(&self, connector: &str) -> Result<Plan, Mistakes> {
        let base_url = if connector.contains("baseUrl") { "" } else { "baseUrl: 'SOURCE'," };
        let text = format!(
            "key: test
entities: [{{ key: item, fields: {{ number: text }} }}]
connectors:
  - {{ key: erp, {base_url} {connector},
      imports: {{ mappings: [{{ key: items, stream: items, entity: item, match: [{{ field: number, expr: id }}] }}] }} }}"
        );
        let text = text.replace("SOURCE", self.source.url());
        PackageFiles { name: "inlet.yaml".to_owned(), text, catalog: Default::default() }.check()
    }

    pub fn read_of(&self, connector: &str) -> StreamRead {
        let plan = self.check(connector).unwrap_or_else(|mistakes| panic!("{mistakes}"));
        let mapping = &plan.mappings[0];
        StreamRead {
            keys: Vec::new(),
            partition: plan.key.clone(),
            connector: mapping.connector.clone(),
            stream: mapping.stream.clone(),
            since: self.since.map(Watermark::Instant),
            now: self.now(),
            position: StreamPosition::default(),
            deadline: self.now() + TimeDelta::days(365),
            folder: "chunks/test/run/reads".to_owned(),
            parent_lists: None,
            sample: false,
            columns: Default::default(),
            has_imported: false,
            round: Default::default(),
        }
    }

    /// Reads the action `items` at `/items`, which has these further keys.
    pub async fn read_action(&self, keys: &str) -> Outcome {
        self.read(&format!("actions: [{{ key: items, path: /items, {keys} }}]")).await
    }

    pub async fn read(&self, connector: &str) -> Outcome {
        self.finish(self.read_of(connector)).await
    }

    pub async fn finish(&self, read: StreamRead) -> Outcome {
        let mut outcome = Outcome::default();
        outcome.fault = self.collect(read, &mut outcome).await.err();
        outcome
    }

    async fn collect(&self, mut read: StreamRead, outcome: &mut Outcome) -> Result<(), Fault> {
        let mut reader = StreamReader::open(&self.memory.ports(), read.clone()).await?;
        loop {
            let fetched = reader.next().await;
            outcome.requests.extend_from_slice(reader.requests());
            let (position, has_waited) = match fetched? {
                Fetched::Wait { delay, position } => {
                    outcome.waits.push(delay);
                    self.memory.host.advance(delay);
                    (position, true)
                }
                Fetched::Page(page) => {
                    for row in page.rows {
                        assert_eq!(json::parse(&row.json).unwrap().to_string(), row.value.to_string());
                        outcome.rows.push(row.value);
                    }
                    outcome.finished_parents.extend(page.finished_parents);
                    outcome.shifted.push(page.may_have_shifted);
                    outcome.ends_at_cap = outcome.ends_at_cap.or(page.ends_at_cap);
                    outcome.notices.extend(page.notices);
                    outcome.end = page.end;
                    (page.position, false)
                }
            };
            let stored = serde_json::to_string(&position).unwrap();
            read.position = serde_json::from_str(&stored).unwrap();
            outcome.positions.push(stored);
            if outcome.end.is_some() {
                return Ok(());
            }
            if self.resumes || has_waited {
                reader = StreamReader::open(&self.memory.ports(), read.clone()).await?;
            }
        }
    }
}

impl Outcome {
    /// The values of a property over all rows, with commas between them.
    #[track_caller]
    pub fn column(&self, name: &str) -> String {
        assert!(self.fault.is_none(), "{}", self.fault.as_ref().unwrap());
        let values = self.rows.iter().map(|row| row.get(name).unwrap_or(&Value::Null).to_text());
        values.collect::<Vec<_>>().join(",")
    }

    /// The ids of the finished parents, in order.
    pub fn finished(&self) -> String {
        let mut ids: Vec<_> = self.finished_parents.iter().map(|parent| parent.get("id").unwrap().to_text()).collect();
        ids.sort();
        ids.join(",")
    }

    /// The rows as JSON.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        assert!(self.fault.is_none(), "{}", self.fault.as_ref().unwrap());
        serde_json::from_str(&Value::List(self.rows.clone()).to_string()).unwrap()
    }

    #[track_caller]
    pub fn assert_complete(&self, ids: &str) {
        assert_eq!((self.column("id").as_str(), &self.end), (ids, &Some(End::Complete)));
    }

    #[track_caller]
    pub fn assert_incomplete(&self, ids: &str, reason: &str) {
        assert_eq!(self.column("id"), ids);
        assert!(matches!(&self.end, Some(End::Incomplete(why)) if why.contains(reason)), "{:?}", self.end);
    }

    #[track_caller]
    pub fn assert_limited(&self, ids: &str, reason: &str) {
        assert_eq!(self.column("id"), ids);
        assert!(matches!(&self.end, Some(End::Limited(why)) if why.contains(reason)), "{:?}", self.end);
    }

    /// The read has failed for good, with a message that holds all of `phrases`.
    #[track_caller]
    pub fn assert_fails(&self, phrases: &[&str]) {
        let fault = self.fault.as_ref().unwrap_or_else(|| panic!("the read ended with {:?}", self.end));
        assert_eq!(fault.kind(), FaultKind::Permanent, "{fault}");
        assert!(phrases.iter().all(|phrase| fault.to_string().contains(phrase)), "{fault}");
    }

    /// Nothing that is shown or stored holds `secret`.
    #[track_caller]
    pub fn assert_hides(&self, secret: &str) {
        let shown = format!("{:?} {:?} {:?} {:?}", self.fault, self.requests, self.positions, self.end);
        assert!(!shown.contains(secret), "{shown}");
    }
}

/// A list of rows with these ids.
pub fn rows(ids: impl IntoIterator<Item = i64>) -> serde_json::Value {
    ids.into_iter().map(|id| json!({ "id": id })).collect()
}

pub fn number(request: &Request, param: &str) -> i64 {
    request.param(param).map_or(0, |text| text.parse().unwrap())
}

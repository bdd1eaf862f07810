//! The music store on a server, with the example's package pointed at it.

use std::fs;

use chrono::{SecondsFormat, Utc};
use inlet_tests::cli::{Project, repository};
use inlet_tests::dataset::Dataset;
use inlet_tests::servers::Server;
use serde_json::{Value, json};

use crate::records;

#[derive(Clone, Copy)]
pub enum Kind {
    Datasette,
    JsonServer,
}

pub struct Store {
    kind: Kind,
    server: Server,
    project: Project,
    dataset: Dataset,
}

impl Store {
    pub fn serve(kind: Kind) -> Self {
        let example = |name: &str| fs::read_to_string(repository().join("examples/chinook").join(name)).unwrap();
        let (project, dataset) = (Project::empty(), Dataset::load());
        dataset.prepare(project.path());
        let (name, address, server) = match kind {
            Kind::Datasette => {
                ("datasette", "http://127.0.0.1:8001", Server::datasette(&project.path().join("chinook.db")))
            }
            Kind::JsonServer => {
                ("json-server", "http://127.0.0.1:3000", Server::json_server(&project.path().join("chinook.json")))
            }
        };
        project.write("inlet.yaml", &example(&format!("{name}.yaml")));
        project.write("connectors/chinook.yaml", &example("connectors/chinook.yaml"));
        let url = server.url();
        Self { kind, server, project, dataset }
            .edited(address, &url)
            .edited(&format!("path: {name}.db"), "path: inlet.db")
    }

    pub fn edited(self, old: &str, new: &str) -> Self {
        let package = self.project.read("inlet.yaml");
        assert_eq!(package.matches(old).count(), 1, "the package should hold `{old}` once");
        self.project.write("inlet.yaml", &package.replace(old, new));
        self
    }

    pub fn paged_by(self, pagination: &str) -> Self {
        self.with_pagination_line(&format!("    pagination: {pagination}"))
    }

    pub fn with_pagination_line(self, line: &str) -> Self {
        let package = self.project.read("inlet.yaml");
        self.edited(package.lines().find(|line| line.starts_with("    pagination:")).unwrap(), line)
    }

    /// `later_page` is what the request for a later page of tracks holds, if there are pages.
    pub async fn imports_everything_and_then_only_changes(mut self, later_page: Option<&str>) {
        self.first_run_creates_every_record(later_page).await;
        self.further_runs_write_nothing();
        self.one_edit_updates_one_record().await;
    }

    async fn first_run_creates_every_record(&self, later_page: Option<&str>) {
        let rows = self.dataset.row_count();
        let requests = self.server.requests_during(|| assert_eq!(self.run(&[], "full", rows, 0)["read"], rows)).await;
        match later_page {
            Some(mark) => {
                let is_later_page = |request: &String| request.contains("/Track") && request.contains(mark);
                assert!(requests.iter().any(is_later_page), "{requests:#?}");
            }
            None => assert_eq!(requests.len(), self.dataset.tables.len(), "{requests:#?}"),
        }
        let database = self.project.database();
        assert_eq!(records::figures(&database), self.dataset.figures);
        records::assert_invoices_equal_their_lines(&database);
        records::assert_equal_to_rows(&database, &self.dataset);
    }

    fn further_runs_write_nothing(&self) {
        // SQLite changes this number whenever another connection commits a change.
        let database = self.project.database();
        let version = || database.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
        let before = version();
        self.run(&[], "delta", 0, 0);
        assert_eq!(self.run(&["--full"], "full", 0, 0)["unchanged"], self.dataset.row_count());
        assert_eq!(version(), before, "the target was written to");
    }

    async fn one_edit_updates_one_record(&mut self) {
        self.move_first_invoice_to("Ærøskøbing").await;
        let mut counts = Value::Null;
        let requests = self.server.requests_during(|| counts = self.run(&[], "delta", 0, 1)).await;

        let tables = self.dataset.tables.len();
        let bound = match self.kind {
            Kind::Datasette => "UpdatedAt__gte=20",
            Kind::JsonServer => "UpdatedAt_gte=20",
        };
        assert!(requests.len() >= tables && requests.iter().all(|request| request.contains(bound)), "{requests:#?}");
        // The lookback brings each table's newest row again.
        assert!(counts["read"].as_u64().unwrap() <= tables as u64 + 1, "{counts}");
        records::assert_equal_to_rows(&self.project.database(), &self.dataset);
    }

    async fn move_first_invoice_to(&mut self, city: &str) {
        self.dataset.tables.get_mut("Invoice").unwrap()[0]["BillingCity"] = city.into();
        let now = Utc::now().to_rfc3339_opts(SecondsFormat::Secs, true);
        match self.kind {
            Kind::Datasette => {
                let served = rusqlite::Connection::open(self.project.path().join("chinook.db")).unwrap();
                served
                    .execute("UPDATE Invoice SET BillingCity = ?, UpdatedAt = ? WHERE InvoiceId = 1", [city, &now])
                    .unwrap();
            }
            Kind::JsonServer => {
                let request = self.server.client().patch(self.server.url() + "/Invoice/1");
                request
                    .json(&json!({ "BillingCity": city, "UpdatedAt": now }))
                    .send()
                    .await
                    .unwrap()
                    .error_for_status()
                    .unwrap();
            }
        }
    }

    /// Runs the importer, checks that it wrote just so much, and gives its counts.
    fn run(&self, flags: &[&str], mode: &str, created: usize, updated: usize) -> Value {
        let runs = self.project.inlet(&[&["run", "--json"], flags].concat()).expect_status(0).json();
        let [run] = runs.as_slice() else { panic!("one importer should make one run: {runs:?}") };
        let written = ["created", "updated", "deleted", "failed", "skipped"].map(|count| &run["counts"][count]);
        assert_eq!(
            json!([run["status"], run["mode"], written]),
            json!(["succeeded", mode, [created, updated, 0, 0, 0]]),
            "{run}"
        );
        run["counts"].clone()
    }
}

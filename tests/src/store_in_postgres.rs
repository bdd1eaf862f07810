//! `examples/chinook/postgres.yaml` with its schema, in which the application has a few rows already.

use std::fs;

use serde_json::{Value, json};

use crate::cli::{Outcome, repository};
use crate::dataset::{Dataset, Figures};
use crate::postgres::Database;
use crate::source::TestSource;

pub struct StoreInPostgres {
    pub database: Database,
    /// It takes the database's URL from the secret `STORE_URL`.
    pub package: String,
    dataset: Dataset,
    _source: TestSource,
}

impl StoreInPostgres {
    pub async fn set_up() -> Self {
        let example = |name: &str| fs::read_to_string(repository().join("examples/chinook").join(name)).unwrap();
        let (dataset, source) = (Dataset::load(), TestSource::start().await);
        dataset.tables.iter().for_each(|(table, rows)| source.rows(&format!("/{table}"), json!(rows)));
        let database = Database::with(&example("postgres.sql")).await;
        let [first, last, email] = ["FirstName", "LastName", "Email"]
            .map(|name| dataset.tables["Customer"][0][name].as_str().unwrap().replace('\'', "''"));
        let rows = format!(
            "INSERT INTO genre (source_id, name) VALUES (NULL, 'House blend'), (2, NULL);
             INSERT INTO customer (first_name, last_name, email, note) VALUES ('{first}', '{last}', '{email}', 'Pays late')"
        );
        database.run(&rows).await;
        let package = example("postgres.yaml").replace("http://127.0.0.1:3000", source.url());
        Self { database, package, dataset, _source: source }
    }

    /// `inlet` runs the command line on a project with the package.
    pub async fn imports_adopts_and_is_undone(&self, inlet: impl Fn(&[&str]) -> Outcome) {
        let counts =
            |run: &Value| ["created", "updated", "unchanged"].map(|count| run["counts"][count].as_u64().unwrap());
        let (start, rows) = (self.dump("").await, self.dataset.row_count() as u64);
        let run = inlet(&["run", "--json"]).expect_status(0).json().remove(0);
        assert_eq!(counts(&run), [rows - 2, 2, 0], "{run}");
        assert_eq!(self.figures().await, self.dataset.figures);
        let unbalanced = "invoice i WHERE total IS DISTINCT FROM
            (SELECT sum(unit_price * quantity) FROM invoice_line WHERE invoice_id = i.id)";
        assert_eq!(self.number("count(*)", unbalanced).await, 0);
        assert_eq!(self.database.ask("SELECT source_id FROM customer WHERE note = 'Pays late'").await, ["1"]);
        let bosses = "SELECT e.source_id, b.source_id FROM employee e LEFT JOIN employee b ON b.id = e.reports_to
            ORDER BY 1";
        let boss = |row: &Value| format!("{}|{}", row["EmployeeId"], row["ReportsTo"]).replace("null", "");
        assert_eq!(self.database.ask(bosses).await, Vec::from_iter(self.dataset.tables["Employee"].iter().map(boss)));

        // Each update of a row gives it a new `xmin`.
        let imported = self.dump(", xmin").await;
        assert_eq!(counts(&inlet(&["run", "--full", "--json"]).expect_status(0).json()[0]), [0, 0, rows]);
        assert!(self.dump(", xmin").await == imported, "an unchanged sync wrote to the database");

        inlet(&["undo", run["run"].as_str().unwrap()]).expect_status(0);
        assert_eq!(self.dump("").await, start);
    }

    pub async fn dump(&self, more: &str) -> Vec<String> {
        let mut rows = Vec::new();
        for table in self.database.ask("SELECT tablename FROM pg_tables WHERE schemaname = user ORDER BY 1").await {
            rows.extend(self.database.ask(&format!("SELECT '{table}', t {more} FROM {table} t ORDER BY id")).await);
        }
        rows
    }

    async fn number(&self, what: &str, rows: &str) -> i64 {
        self.database.ask(&format!("SELECT ({what})::bigint FROM {rows}")).await[0].parse().unwrap()
    }

    async fn figures(&self) -> Figures {
        let count = async |rows: &str| self.number("count(*)", rows).await;
        let (usa, recent) = ("invoice WHERE billing_country = 'USA'", "issued_at >= '2025-01-01T00:00Z'");
        Figures {
            customers: count("customer").await,
            employees: count("employee").await,
            invoices: count("invoice").await,
            invoice_lines: count("invoice_line").await,
            tracks: count("track").await,
            playlist_tracks: count("playlist_track").await,
            total_cents: self.number("sum(total) * 100", "invoice").await,
            usa_invoices: count(usa).await,
            usa_cents: self.number("sum(total) * 100", usa).await,
            usa_and_canada_invoices_since_2025: count(&format!(
                "invoice WHERE billing_country IN ('USA', 'Canada') AND {recent}"
            ))
            .await,
        }
    }
}

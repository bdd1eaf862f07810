//! Runs `examples/chinook/documents.yaml` through the command line, and checks its records against the data set.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use chrono::{NaiveDate, Weekday};
use serde_json::{Value, json};

use crate::cli::{Project, repository};
use crate::dataset::Dataset;
use crate::servers::Server;

/// Each reference with its entity, the table and column that it comes from, and the entity that it refers to.
const REFERENCES: [[&str; 5]; 8] = [
    ["album", "artist", "Album", "ArtistId", "artist"],
    ["track", "album", "Track", "AlbumId", "album"],
    ["track", "mediaType", "Track", "MediaTypeId", "mediaType"],
    ["track", "genre", "Track", "GenreId", "genre"],
    ["employee", "manager", "Employee", "ReportsTo", "employee"],
    ["customer", "supportRep", "Customer", "SupportRepId", "employee"],
    ["domesticInvoice", "customer", "Invoice", "CustomerId", "customer"],
    ["exportInvoice", "customer", "Invoice", "CustomerId", "customer"],
];

pub struct Documents {
    project: Project,
    dataset: Dataset,
    /// Given to every command.
    flags: &'static [&'static str],
    _server: Server,
}

impl Documents {
    pub fn serve(project: Project, target: &str, flags: &'static [&'static str]) -> Self {
        let dataset = Dataset::load();
        dataset.prepare(project.path());
        let server = Server::datasette(&project.path().join("chinook.db"));
        let package = fs::read_to_string(repository().join("examples/chinook/documents.yaml")).unwrap();
        let package = package.replace("http://127.0.0.1:8001", &server.url());
        project.write("inlet.yaml", &package.replace("{ type: sqlite, path: documents.db }", target));
        Self { project, dataset, flags, _server: server }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Runs both importers, and gives how many records they created, updated and deleted.
    pub fn run(&self, flags: &[&str]) -> [i64; 3] {
        let runs = self.inlet(&[&["run"], flags].concat());
        assert_eq!(runs.iter().map(|run| &run["status"]).collect::<Vec<_>>(), ["succeeded"; 2], "{runs:?}");
        ["created", "updated", "deleted"].map(|count| runs.iter().map(|run| whole(&run["counts"][count])).sum())
    }

    pub fn assert_first_run_is_right(&self) {
        let (figures, weeks) = (&self.dataset.figures, self.customer_weeks().len() as i64);
        assert_eq!(self.run(&[]), [self.dataset.row_count() as i64 - figures.invoice_lines + weeks, 0, 0]);

        let entities = REFERENCES.iter().flat_map(|[entity, .., referent]| [*entity, *referent]);
        let entities: BTreeSet<_> = entities.chain(["playlist", "playlistTrack", "weeklyRevenue"]).collect();
        let records = Records::new(entities.into_iter().map(|entity| (entity, self.inlet(&["records", entity]))));
        self.assert_references_are_right(&records);
        self.assert_invoices_are_whole(&records);

        let revenue = &records.by_entity["weeklyRevenue"];
        let key = |it: &Value| (records.number("customer", &it["customer"]).to_string(), it["week"].to_string());
        assert_eq!(revenue.iter().map(key).collect::<BTreeSet<_>>(), self.customer_weeks());
        assert_eq!(revenue.iter().map(|week| cents(&week["total"])).sum::<i64>(), figures.total_cents);
        assert_eq!(revenue.iter().map(|week| whole(&week["invoices"])).sum::<i64>(), figures.invoices);
    }

    fn assert_references_are_right(&self, records: &Records) {
        for [entity, field, table, column, referent] in REFERENCES {
            let rows = self.rows_by_id(table);
            for record in &records.by_entity[entity] {
                let row = rows[&whole(&record["number"])];
                assert_eq!(records.number(referent, &record[field]), row[column], "{entity} {record}");
            }
        }
        let pair =
            |it: &Value| json!([records.number("playlist", &it["playlist"]), records.number("track", &it["track"])]);
        let pairs: BTreeSet<_> = records.by_entity["playlistTrack"].iter().map(|it| pair(it).to_string()).collect();
        let rows = self.dataset.tables["PlaylistTrack"].iter();
        assert_eq!(pairs, rows.map(|row| json!([row["PlaylistId"], row["TrackId"]]).to_string()).collect());
    }

    fn assert_invoices_are_whole(&self, records: &Records) {
        let (figures, rows) = (&self.dataset.figures, self.rows_by_id("InvoiceLine"));
        let [domestic, export] = ["domesticInvoice", "exportInvoice"].map(|entity| &records.by_entity[entity]);
        assert_eq!(
            [domestic.len() as i64, export.len() as i64],
            [figures.usa_invoices, figures.invoices - figures.usa_invoices]
        );
        assert_eq!(domestic.iter().map(|invoice| cents(&invoice["total"])).sum::<i64>(), figures.usa_cents);
        let mut count = 0;
        for invoice in domestic.iter().chain(export) {
            let lines = invoice["lines"].as_array().unwrap();
            let sum: i64 = lines.iter().map(|line| cents(&line["price"]) * whole(&line["quantity"])).sum();
            assert_eq!(sum, cents(&invoice["total"]), "{invoice}");
            for line in lines {
                assert_eq!(records.number("track", &line["track"]), rows[&whole(&line["number"])]["TrackId"]);
            }
            count += lines.len() as i64;
        }
        assert_eq!(count, figures.invoice_lines);
    }

    fn customer_weeks(&self) -> BTreeSet<(String, String)> {
        let week = |invoice: &Value| {
            let day: NaiveDate = invoice["InvoiceDate"].as_str().unwrap()[..10].parse().unwrap();
            (invoice["CustomerId"].to_string(), format!("\"{}\"", day.week(Weekday::Mon).first_day()))
        };
        self.dataset.tables["Invoice"].iter().map(week).collect()
    }

    fn rows_by_id(&self, table: &str) -> HashMap<i64, &Value> {
        self.dataset.tables[table].iter().map(|row| (whole(&row[format!("{table}Id")]), row)).collect()
    }

    fn inlet(&self, arguments: &[&str]) -> Vec<Value> {
        self.project.inlet(&[arguments, &["--json"], self.flags].concat()).expect_status(0).json()
    }
}

struct Records {
    by_entity: HashMap<&'static str, Vec<Value>>,
    /// By entity and id.
    numbers: HashMap<(&'static str, String), Value>,
}

impl Records {
    fn new(entities: impl Iterator<Item = (&'static str, Vec<Value>)>) -> Self {
        let by_entity: HashMap<_, _> = entities.collect();
        let all = by_entity.iter().flat_map(|(entity, records)| records.iter().map(move |record| (*entity, record)));
        let numbers = all.map(|(entity, record)| ((entity, record["id"].to_string()), record["number"].clone()));
        Self { numbers: numbers.collect(), by_entity }
    }

    /// The source's id of the record that a reference names.
    fn number(&self, entity: &'static str, id: &Value) -> Value {
        let number = self.numbers.get(&(entity, id.to_string())).or(id.is_null().then_some(id));
        number.unwrap_or_else(|| panic!("the reference to {entity} {id} dangles")).clone()
    }
}

fn whole(value: &Value) -> i64 {
    value.as_i64().unwrap_or_else(|| panic!("{value} is not a whole number"))
}

fn cents(value: &Value) -> i64 {
    (value.as_f64().unwrap_or_else(|| panic!("{value} is not a number")) * 100.0).round() as i64
}

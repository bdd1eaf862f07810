//! A music store for real servers to serve: Chinook if `INLET_CHINOOK` names its `ChinookData.json`, and otherwise
//! a small generated one with the same tables.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use chrono::{Days, NaiveDate};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::cli::{Outcome, repository};

pub struct Dataset {
    pub tables: BTreeMap<String, Vec<Value>>,
    /// Known without importing anything.
    pub figures: Figures,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub customers: i64,
    pub employees: i64,
    pub invoices: i64,
    pub invoice_lines: i64,
    pub tracks: i64,
    pub playlist_tracks: i64,
    pub total_cents: i64,
    pub usa_invoices: i64,
    pub usa_cents: i64,
    pub usa_and_canada_invoices_since_2025: i64,
}

const CHINOOK: Figures = Figures {
    customers: 59,
    employees: 8,
    invoices: 412,
    invoice_lines: 2240,
    tracks: 3503,
    playlist_tracks: 8715,
    total_cents: 232_860,
    usa_invoices: 91,
    usa_cents: 52_306,
    usa_and_canada_invoices_since_2025: 30,
};

const WORDS: [&str; 8] = ["Amber", "Grüße", "O'Neil", "a/b & c", "\"Live\"", "夜明け", "100%", "São Bento"];
const COUNTRIES: [&str; 4] = ["USA", "Canada", "Germany", "Brazil"];

impl Dataset {
    /// A relative `INLET_CHINOOK` starts at the root of the checkout.
    pub fn load() -> Self {
        let Some(path) = env::var_os("INLET_CHINOOK").filter(|path| !path.is_empty()) else {
            return Self::generate();
        };
        let bytes =
            fs::read(repository().join(&path)).unwrap_or_else(|error| panic!("INLET_CHINOOK={path:?}: {error}"));
        Self { tables: serde_json::from_slice(&bytes).expect("INLET_CHINOOK names Chinook's JSON"), figures: CHINOOK }
    }

    pub fn row_count(&self) -> usize {
        self.tables.values().map(Vec::len).sum()
    }

    /// Writes `chinook.db` for Datasette and `chinook.json` for json-server, with the example's own script.
    pub fn prepare(&self, folder: &Path) {
        let source = folder.join("source.json");
        fs::write(&source, json!(self.tables).to_string()).expect("the data set is written");
        Outcome::of(Command::new(repository().join("examples/chinook/prepare.py")).arg(source).arg(folder))
            .expect_status(0);
    }

    /// With pages of 100, its tables end within the first page, within a later one, and exactly at a page's end.
    fn generate() -> Self {
        let figures = Figures {
            customers: 30,
            employees: 5,
            invoices: 130,
            tracks: 200,
            playlist_tracks: 240,
            ..Figures::default()
        };
        let mut store = Self { tables: BTreeMap::new(), figures };
        let random = &mut Rng::with_seed(7);
        store.add_catalogue(random);
        store.add_people(random);
        for invoice in 1..=store.figures.invoices {
            store.add_invoice(invoice, random);
        }
        store
    }

    fn add_catalogue(&mut self, random: &mut Rng) {
        for table in ["Genre", "MediaType", "Artist", "Playlist"] {
            for id in 1..=4 {
                self.add(table, json!({ format!("{table}Id"): id, "Name": name(random) }));
            }
        }
        for id in 1..=20 {
            self.add("Album", json!({ "AlbumId": id, "Title": name(random), "ArtistId": random.u8(1..=4) }));
        }
        for id in 1..=self.figures.tracks {
            let track = json!({
                "TrackId": id, "Name": name(random), "AlbumId": random.u8(1..=20), "MediaTypeId": random.u8(1..=4),
                "GenreId": random.u8(1..=4), "Composer": random.bool().then(|| name(random)),
                "Milliseconds": random.u32(1000..600_000), "UnitPrice": price(random.i64(1..300)),
            });
            self.add("Track", track);
        }
        // Among these are (1, 11) and (11, 1), which a careless composite key would take for one.
        for (playlist, track) in
            (0..self.figures.playlist_tracks).map(|row| ([1, 2, 11][row as usize % 3], row / 3 + 1))
        {
            self.add("PlaylistTrack", json!({ "PlaylistId": playlist, "TrackId": track }));
        }
        self.add("Playlist", json!({ "PlaylistId": 11, "Name": "" }));
    }

    fn add_people(&mut self, random: &mut Rng) {
        for id in 1..=self.figures.employees {
            let employee = json!({
                "EmployeeId": id, "FirstName": name(random), "LastName": name(random),
                "ReportsTo": (id > 1).then_some(id / 2), "HireDate": format!("{}T00:00:00", day(random)),
            });
            self.add("Employee", employee);
        }
        for id in 1..=self.figures.customers {
            let customer = json!({
                "CustomerId": id, "FirstName": name(random), "LastName": name(random),
                "Company": if random.bool() { name(random) } else { String::new() },
                "Country": random.choice(COUNTRIES), "PostalCode": format!("{:05}", random.u16(..2000)),
                "Email": format!("customer{id}@example.com"), "SupportRepId": random.i64(1..=self.figures.employees),
            });
            self.add("Customer", customer);
        }
    }

    fn add_invoice(&mut self, id: i64, random: &mut Rng) {
        let mut cents = 0;
        for _ in 0..random.u8(1..=4) {
            let (unit_cents, quantity) = (random.i64(1..300), random.i64(1..=3));
            cents += unit_cents * quantity;
            self.figures.invoice_lines += 1;
            let line = json!({
                "InvoiceLineId": self.figures.invoice_lines, "InvoiceId": id, "TrackId": random.i64(1..=self.figures.tracks),
                "UnitPrice": price(unit_cents), "Quantity": quantity,
            });
            self.add("InvoiceLine", line);
        }
        let (country, issued) = (COUNTRIES[random.usize(..COUNTRIES.len())], day(random));
        let invoice = json!({
            "InvoiceId": id, "CustomerId": random.i64(1..=self.figures.customers), "InvoiceDate": format!("{issued}T00:00:00"),
            "BillingCity": name(random), "BillingCountry": country, "Total": price(cents),
        });
        self.add("Invoice", invoice);

        self.figures.total_cents += cents;
        if country == "USA" {
            self.figures.usa_invoices += 1;
            self.figures.usa_cents += cents;
        }
        if matches!(country, "USA" | "Canada") && issued.as_str() >= "2025-01-01" {
            self.figures.usa_and_canada_invoices_since_2025 += 1;
        }
    }

    fn add(&mut self, table: &str, row: Value) {
        self.tables.entry(table.to_owned()).or_default().push(row);
    }
}

fn name(random: &mut Rng) -> String {
    [(); 2].map(|()| WORDS[random.usize(..WORDS.len())]).join(" ")
}

fn day(random: &mut Rng) -> String {
    (NaiveDate::from_ymd_opt(2023, 1, 1).expect("a date") + Days::new(random.u64(..1000))).to_string()
}

fn price(cents: i64) -> f64 {
    cents as f64 / 100.0
}

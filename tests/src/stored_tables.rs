//! The music store as a workbook, as CSV and as SQL, and the example's package pointed at them.

use std::fs;

use inlet_plan::DatabaseKind;
use rust_xlsxwriter::{ExcelDateTime, Format, Workbook};
use serde_json::Value;

use crate::cli::{Project, repository};
use crate::dataset::Dataset;

/// Referred-to tables come first.
const TABLES: [&str; 11] = [
    "Genre",
    "MediaType",
    "Artist",
    "Album",
    "Track",
    "Employee",
    "Customer",
    "Invoice",
    "InvoiceLine",
    "Playlist",
    "PlaylistTrack",
];

impl Dataset {
    /// Writes the package into `project`. `action` gives the keys that read a table. Playlist tracks that are missing are
    /// deleted.
    pub fn write_package(project: &Project, key: &str, connector: &str, action: impl Fn(&str) -> String) {
        let example = |name: &str| fs::read_to_string(repository().join("examples/chinook").join(name)).unwrap();
        let action =
            |table: &str| format!("{{ key: {}{}s, {} }}", table[..1].to_lowercase(), &table[1..], action(table));
        let (actions, entities) = (TABLES.map(action).join(", "), example("json-server.yaml"));
        let entities = &entities[entities.find("entities:").unwrap()..];
        let connector = format!("{{ key: chinook, catalog: true, {connector}, actions: [{actions}] }}");
        project.write("inlet.yaml", &format!("key: {key}\nconnectors: [{connector}]\n{entities}"));
        project.write("connectors/chinook.yaml", &(example("connectors/chinook.yaml") + "      missing: delete\n"));
    }

    /// Moves the first invoice to another city, and removes the last playlist track. Returns that as SQL.
    pub fn edit_and_delete(&mut self) -> String {
        self.tables.get_mut("Invoice").unwrap()[0]["BillingCity"] = "Ærøskøbing".into();
        let gone = self.tables.get_mut("PlaylistTrack").unwrap().pop().unwrap();
        self.figures.playlist_tracks -= 1;
        format!(
            r#"UPDATE "Invoice" SET "BillingCity" = 'Ærøskøbing' WHERE "InvoiceId" = 1;
            DELETE FROM "PlaylistTrack" WHERE "PlaylistId" = {} AND "TrackId" = {}"#,
            gone["PlaylistId"], gone["TrackId"]
        )
    }

    fn columns(&self, table: &str) -> Vec<&String> {
        self.tables[table][0].as_object().unwrap().keys().collect()
    }

    pub fn csv(&self, table: &str) -> Vec<u8> {
        let (mut csv, columns) = (csv::Writer::from_writer(Vec::new()), self.columns(table));
        csv.write_record(&columns).unwrap();
        let text = |cell: &Value| {
            if cell.is_null() { String::new() } else { cell.as_str().map_or(cell.to_string(), Into::into) }
        };
        self.tables[table].iter().for_each(|row| csv.write_record(columns.iter().map(|it| text(&row[it]))).unwrap());
        csv.into_inner().unwrap()
    }

    /// A sheet per table, each below a title.
    pub fn workbook(&self) -> Vec<u8> {
        let (mut workbook, date) = (Workbook::new(), Format::new().set_num_format("dd.mm.yyyy"));
        for table in TABLES {
            let sheet = workbook.add_worksheet().set_name(table).unwrap().write(0, 0, "Music store export").unwrap();
            for (name, column) in self.columns(table).into_iter().zip(0..) {
                sheet.write(2, column, name).unwrap();
                for (row, line) in self.tables[table].iter().zip(3..) {
                    match &row[name] {
                        Value::String(text) if name.ends_with("Date") => {
                            sheet.write_with_format(line, column, ExcelDateTime::parse_from_str(text).unwrap(), &date)
                        }
                        Value::String(text) => sheet.write(line, column, text),
                        other => sheet.write(line, column, other.as_f64()),
                    }
                    .unwrap();
                }
            }
        }
        workbook.save_to_buffer().unwrap()
    }

    /// Creates and fills the tables, with their keys and foreign keys.
    pub fn sql(&self, kind: DatabaseKind) -> String {
        let declaration = |table: &str, name: &str| {
            let other = match name {
                "ReportsTo" | "SupportRepId" => Some("Employee"),
                _ => name.strip_suffix("Id").filter(|other| *other != table),
            };
            let own = match name {
                "UnitPrice" | "Total" => "decimal(10, 2)",
                _ if name.ends_with("Date") && kind == DatabaseKind::Postgres => "timestamp",
                _ if name.ends_with("Date") => "datetime",
                _ if self.tables[table].iter().any(|row| row[name].is_string()) => "varchar(300)",
                _ => "integer",
            };
            let reference =
                other.map(|other| format!(r#", FOREIGN KEY ("{name}") REFERENCES "{other}" ("{other}Id")"#));
            (format!(r#""{name}" {own}"#), reference.unwrap_or_default())
        };
        let literal =
            |cell: &Value| cell.as_str().map_or(cell.to_string(), |text| format!("'{}'", text.replace('\'', "''")));
        let statements = |table: &str| {
            let columns = self.columns(table);
            let (own, references): (Vec<_>, String) = columns.iter().map(|name| declaration(table, name)).unzip();
            let key = if table == "PlaylistTrack" { r#"PlaylistId", "Track"# } else { table };
            let values = |row: &Value| columns.iter().map(|name| literal(&row[name])).collect::<Vec<_>>().join(", ");
            let rows = self.tables[table].iter().map(values).collect::<Vec<_>>().join("), (");
            let own = own.join(", ");
            format!(
                r#"CREATE TABLE "{table}" ({own}, PRIMARY KEY ("{key}Id"){references}); INSERT INTO "{table}" VALUES ({rows})"#
            )
        };
        TABLES.map(statements).join(";\n")
    }
}

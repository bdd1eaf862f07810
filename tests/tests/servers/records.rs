//! Checks on the imported store, made with plain SQL as its application would.

use std::collections::BTreeSet;

use inlet_tests::dataset::{Dataset, Figures};
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::Value;

pub fn figures(database: &Connection) -> Figures {
    let count = |rows: &str| single(database, &format!("SELECT count(*) FROM {rows}"));
    let cents = |rows: &str| single(database, &format!("SELECT sum(CAST(round(total * 100) AS INTEGER)) FROM {rows}"));
    Figures {
        customers: count("customer"),
        employees: count("employee WHERE reportsTo IS NULL OR reportsTo IN (SELECT employeeId FROM employee)"),
        invoices: count("invoice"),
        invoice_lines: count("invoiceLine"),
        tracks: count("track"),
        playlist_tracks: count("playlistTrack"),
        total_cents: cents("invoice"),
        usa_invoices: count("invoice WHERE billingCountry = 'USA'"),
        usa_cents: cents("invoice WHERE billingCountry = 'USA'"),
        usa_and_canada_invoices_since_2025: count(
            "invoice WHERE billingCountry IN ('USA', 'Canada') AND invoiceDate >= '2025-01-01'",
        ),
    }
}

pub fn assert_invoices_equal_their_lines(database: &Connection) {
    let differing = "SELECT count(*) FROM invoice
        LEFT JOIN (SELECT invoiceId, sum(round(unitPrice * 100) * quantity) AS cents FROM invoiceLine GROUP BY invoiceId) USING (invoiceId)
        WHERE round(total * 100) IS NOT cents";
    assert_eq!(single(database, differing), 0);
}

/// Every field of every record holds what its row says, digit for digit.
pub fn assert_equal_to_rows(database: &Connection, dataset: &Dataset) {
    for (table, rows) in &dataset.tables {
        let mut statement = database.prepare(&format!("SELECT * FROM {table}")).unwrap();
        let fields: Vec<String> = statement.column_names().filter(|name| *name != "id").map(Into::into).collect();
        let records: Vec<Vec<_>> = statement
            .query_map([], |record| {
                Ok(fields.iter().map(|field| stored(record.get_ref_unwrap(field.as_str()))).collect())
            })
            .and_then(Iterator::collect)
            .unwrap();
        assert_eq!(records.len(), rows.len(), "{table}");

        let records = BTreeSet::from_iter(records);
        for row in rows {
            let wanted: Vec<_> = fields.iter().map(|field| expected(row, field)).collect();
            let nearest = records.range(vec![wanted[0].clone()]..).next();
            assert!(records.contains(&wanted), "{table} lacks {wanted:?}; it has {nearest:?}");
        }
    }
}

fn stored(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(integer) => Some(integer.to_string()),
        // Datasette spells a whole price `2.0`, and json-server `2`.
        other => Some(other.as_str().expect("all but integers are stored as text").trim_end_matches(".0").to_owned()),
    }
}

fn expected(row: &Value, field: &str) -> Option<String> {
    let column = field[..1].to_uppercase() + &field[1..];
    match (field, &row[column]) {
        (_, Value::Null) => None,
        ("hireDate", Value::String(text)) => Some(text.replace("T00:00:00", "")),
        ("invoiceDate", Value::String(text)) => Some(format!("{text}Z")),
        (_, Value::String(text)) => Some(text.clone()),
        (_, number) => Some(number.to_string().trim_end_matches(".0").to_owned()),
    }
}

fn single(database: &Connection, query: &str) -> i64 {
    database.query_row(query, [], |row| row.get(0)).unwrap_or_else(|error| panic!("{query}: {error}"))
}

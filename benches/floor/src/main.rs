//! The benchmark's floor: one thread fetches a page, parses it into a fixed type and inserts it. It keeps no
//! ledger, respects no local edit and can take nothing back.

use std::borrow::Cow;

use anyhow::{Context, Result};
use chrono::{DateTime, SecondsFormat, Utc};
use rusqlite::{Connection, params};
use serde::Deserialize;
use serde_json::value::RawValue;

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS item (
        number INTEGER PRIMARY KEY, account INTEGER, quantity INTEGER, sku TEXT, name TEXT, email TEXT, status TEXT,
        city TEXT, country TEXT, currency TEXT, note TEXT, price TEXT, active INTEGER, created TEXT, updated TEXT
    )";
const INSERT: &str = "INSERT OR REPLACE INTO item VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    data: Vec<Item<'a>>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Item<'a> {
    number: i64,
    account: i64,
    quantity: i64,
    sku: &'a str,
    #[serde(borrow)]
    name: Cow<'a, str>,
    email: &'a str,
    status: &'a str,
    #[serde(borrow)]
    city: Cow<'a, str>,
    country: &'a str,
    currency: &'a str,
    #[serde(borrow)]
    note: Cow<'a, str>,
    price: &'a RawValue,
    active: bool,
    created: DateTime<Utc>,
    updated: DateTime<Utc>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let base_url = std::env::args().nth(1).context("usage: floor BASE_URL")?;
    let mut database = Connection::open("floor.db")?;
    database.execute_batch(SCHEMA)?;
    let client = reqwest::Client::builder().no_proxy().build()?;

    let mut url = format!("{base_url}/items");
    loop {
        let body = client.get(url).send().await?.error_for_status()?.bytes().await?;
        let page: Page<'_> = serde_json::from_slice(&body)?;
        insert(&mut database, &page.data)?;
        let Some(cursor) = page.next else { return Ok(()) };
        url = format!("{base_url}/items?cursor={cursor}");
    }
}

fn insert(database: &mut Connection, items: &[Item<'_>]) -> rusqlite::Result<()> {
    let text = |instant: DateTime<Utc>| instant.to_rfc3339_opts(SecondsFormat::AutoSi, true);
    let transaction = database.transaction()?;
    let mut statement = transaction.prepare_cached(INSERT)?;
    for item in items {
        statement.execute(params![
            item.number,
            item.account,
            item.quantity,
            item.sku,
            item.name,
            item.email,
            item.status,
            item.city,
            item.country,
            item.currency,
            item.note,
            item.price.get(),
            item.active,
            text(item.created),
            text(item.updated),
        ])?;
    }
    drop(statement);
    transaction.commit()
}

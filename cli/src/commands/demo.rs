//! `demo`: a sample shop, served from its own files for as long as the command runs.

use std::collections::HashMap;
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use axum::extract::{self, Query, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use inlet_ports::Write;
use inlet_value::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::net::TcpListener;

use super::{runs, serve};
use crate::arguments::{Demo, Global, Serve};
use crate::host::Host;
use crate::{Exit, output};

const PACKAGE: &str = include_str!("../../demo/inlet.yaml");
const SHOP: [(&str, &str); 4] = [
    ("customers", include_str!("../../demo/shop/customers.json")),
    ("products", include_str!("../../demo/shop/products.json")),
    ("orders", include_str!("../../demo/shop/orders.json")),
    ("lines", include_str!("../../demo/shop/lines.json")),
];

/// A week of changes at the source. Each is a file, a text in it, and the replacement.
const CHANGES_AT_THE_SHOP: [(&str, &str, &str); 7] = [
    ("customers", "Bergen", "Trondheim"),
    ("customers", "Ghent", "Antwerp"),
    ("customers", "Station Kiosk", "Station Kiosk & Café"),
    ("products", "18.90", "19.40"),
    ("products", r#"9.50, "stock": 0"#, r#"9.80, "stock": 36"#),
    ("products", "42.00", r#""on request""#),
    ("products", "Rooibos, 250 g", "Rooibos, organic, 250 g"),
];
/// The shop also stops listing the products with this prefix. They are enough for the delete guard to hold them.
const WINTER_RANGE: &str = r#"{"sku": "W-"#;
/// The application's local edits in that week. Each is a customer's number, a field and its new value.
const EDITS_HERE: [(&str, &str, &str); 3] =
    [("C-103", "city", "Stavanger"), ("C-106", "city", "Gent"), ("C-102", "note", "Delivers on Tuesdays only")];

pub async fn demo(global: &Global, Demo { dir, serve, port }: Demo) -> Result<Exit> {
    if global.stack.is_some() {
        return Err(Fault::usage("the demo's shop is on this machine, where a stack can't reach it")
            .remedy("Leave out `--stack`.")
            .into());
    }
    let is_foreign = !dir.join("shop/customers.json").exists()
        && ["inlet.yaml", ".env", "inlet.db"].iter().any(|name| dir.join(name).exists());
    if is_foreign {
        return Err(Fault::usage(format!("{} holds a package of its own", dir.display()))
            .remedy("Name a new folder for the demo.")
            .into());
    }
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    write_sample(&dir, &format!("http://{}", listener.local_addr()?))
        .with_context(|| format!("the sample can't be written to {}", dir.display()))?;
    let shop = Router::new().route("/{list}", get(list)).with_state(dir.join("shop"));
    tokio::spawn(axum::serve(listener, shop).into_future());

    let mut host = Host::open(&Global { package: dir.clone(), ..global.clone() }).await?;
    let exit = runs::run(&mut host, Default::default()).await?;
    if serve {
        if exit == Exit::Succeeded && let_a_week_pass(&host, &dir).await? {
            output::note("A week later, with edits here and changes at the shop:\n");
            runs::run(&mut host, Default::default()).await?;
        }
        let arguments = Serve { host: Ipv4Addr::LOCALHOST.into(), port, public_url: None };
        return serve::serve(&mut host, arguments).await.map(|()| Exit::Succeeded);
    }
    let advice = next_steps(&dir);
    if global.json {
        output::note(advice)
    } else {
        output::print(advice)?
    }
    Ok(exit)
}

/// Files that exist stay as they are, so that a second demo shows what edits do.
fn write_sample(dir: &Path, shop_url: &str) -> std::io::Result<()> {
    fs::create_dir_all(dir.join("shop"))?;
    let shop = SHOP.iter().map(|(name, rows)| (dir.join(format!("shop/{name}.json")), *rows));
    for (path, content) in shop.chain([(dir.join("inlet.yaml"), PACKAGE)]).filter(|(path, _)| !path.exists()) {
        fs::write(path, content)?;
    }
    let settings = fs::read_to_string(dir.join(".env")).unwrap_or_default();
    let others = settings.lines().filter(|line| !line.starts_with("DEMO_SHOP_URL=")).map(|line| format!("{line}\n"));
    fs::write(dir.join(".env"), format!("{}DEMO_SHOP_URL={shop_url}\n", others.collect::<String>()))
}

/// Gives the console conflicts, held deletes and a rejected row to show. Does nothing if the shop's files were edited.
async fn let_a_week_pass(host: &Host, dir: &Path) -> Result<bool> {
    let file = |name: &str| dir.join(format!("shop/{name}.json"));
    if !SHOP.iter().all(|(name, rows)| fs::read_to_string(file(name)).is_ok_and(|present| present == *rows)) {
        return Ok(false);
    }
    let plan = host.plan_to_read().await?;
    let (customer, target) = (plan.entity_named("customer")?, host.engine.ports().targets.open(&plan)?);
    let records = target.list(customer, None, 100).await?.records;
    let edits = EDITS_HERE.iter().filter_map(|&(number, field, value)| {
        let seen = records.iter().find(|record| record.values.contains(&number.into()))?.clone();
        Some(Write::Update { seen, set: vec![(customer.position(field)?, value.into())] })
    });
    target.write(customer, &edits.collect::<Vec<_>>()).await?;
    for (name, rows) in SHOP {
        let listed: String = rows.split_inclusive('\n').filter(|row| !row.contains(WINTER_RANGE)).collect();
        let changes = CHANGES_AT_THE_SHOP.iter().filter(|(changed, ..)| *changed == name);
        fs::write(file(name), changes.fold(listed, |rows, (_, from, to)| rows.replace(from, to)))?;
    }
    Ok(true)
}

fn next_steps(dir: &Path) -> String {
    let inlet = if std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == env!("CARGO_PKG_NAME")) {
        "cargo run --release --"
    } else {
        "inlet"
    };
    let dir = dir.display();
    format!(
        "The shop is now in {dir}/inlet.db, as {dir}/inlet.yaml describes. Try next:

  1. Look at the records:
       {inlet} -p {dir} records order
  2. Edit one, as your application would:
       sqlite3 {dir}/inlet.db \"update customer set city = 'Paris' where number = 'C-101'\"
  3. Give C-101 another city in {dir}/shop/customers.json, and import again:
       {inlet} demo {dir}
  4. Your edit has survived, and a conflict waits for you:
       {inlet} -p {dir} items

The shop answers only while the demo runs. This keeps it up, with the console in your browser:
       {inlet} demo {dir} --serve"
    )
}

#[derive(Serialize)]
struct DemoPage {
    data: Vec<Box<RawValue>>,
    next: Option<usize>,
}

async fn list(
    State(folder): State<PathBuf>,
    extract::Path(list): extract::Path<String>,
    Query(query): Query<HashMap<String, String>>,
) -> Result<Json<DemoPage>, (StatusCode, String)> {
    const PAGE_SIZE: usize = 10;
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Stamped {
        updated_at: Option<String>,
    }
    let (name, _) = SHOP
        .iter()
        .find(|(name, _)| *name == list)
        .ok_or((StatusCode::NOT_FOUND, format!("the shop has no {list}")))?;
    let unreadable = |error: &dyn std::error::Error| {
        (StatusCode::UNPROCESSABLE_ENTITY, format!("shop/{name}.json can't be read: {error}"))
    };
    let text = fs::read_to_string(folder.join(format!("{name}.json"))).map_err(|error| unreadable(&error))?;
    let mut rows: Vec<Box<RawValue>> = serde_json::from_str(&text).map_err(|error| unreadable(&error))?;
    if let Some(since) = query.get("since") {
        rows.retain(|row| {
            serde_json::from_str(row.get())
                .ok()
                .and_then(|row: Stamped| row.updated_at)
                .is_none_or(|stamp| stamp >= *since)
        });
    }
    let start = query.get("cursor").and_then(|cursor| cursor.parse().ok()).unwrap_or(0usize);
    let next = Some(start.saturating_add(PAGE_SIZE)).filter(|next| *next < rows.len());
    Ok(Json(DemoPage { data: rows.into_iter().skip(start).take(PAGE_SIZE).collect(), next }))
}

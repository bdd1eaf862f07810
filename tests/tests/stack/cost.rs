//! Meters the functions' requests for a first load, an unchanged full sync and small deltas, and prices them.
//! `docs/cost.md` has the figures, and the command that prints them.

use std::sync::{Arc, Mutex};

use inlet_dynamodb::Usage;
use inlet_tests::cli::Project;
use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};

use crate::deployment::{Deployment, text};
use crate::shop::on_stack;

const PAGE: usize = 1000;
const TEXTS: [&str; 8] = ["name", "email", "street", "city", "country", "status", "category", "note"];

/// Dollars per million, in us-east-1.
const PRICES: [(&str, f64); 6] = [
    ("s3:PutObject", 5.0),
    ("s3:ListObjectsV2", 5.0),
    ("s3:GetObject", 0.4),
    // A message is also received and deleted.
    ("sqs:", 3.0 * 0.4),
    ("secretsmanager:", 5.0),
    ("events:", 1.0),
];

fn micro_dollars(usage: &Usage, invocations: usize) -> f64 {
    let requests: f64 = PRICES.iter().map(|(operation, price)| usage.requests_to(operation) as f64 * price).sum();
    requests + usage.write_units * 0.625 + usage.read_units * 0.125 + invocations as f64 * 0.2
}

/// Fifteen fields, in about 400 bytes.
fn row(id: usize) -> Value {
    let mut row = json!({
        "number": id, "account": id % 977, "quantity": id % 50, "total": 1234.56, "active": id.is_multiple_of(2),
        "created": "2020-01-02T03:04:05Z", "updated": "2020-02-03T04:05:06Z",
    });
    for name in TEXTS {
        row[name] = format!("{name} of {id:08}").into();
    }
    row
}

fn package(url: &str) -> Value {
    let typed = [
        ("account", "integer"),
        ("quantity", "integer"),
        ("total", "decimal"),
        ("active", "boolean"),
        ("created", "datetime"),
        ("updated", "datetime"),
    ];
    let mapped = typed.into_iter().chain(TEXTS.map(|name| (name, "text")));
    let fields: Value = mapped.clone().chain([("number", "integer")]).collect();
    let mapping = json!({
        "key": "orders", "stream": "orders", "entity": "order", "match": [{ "field": "number", "expr": "number" }],
        "fields": mapped.map(|(name, _)| json!({ "target": name, "expr": name })).collect::<Value>(),
    });
    let connector = json!({
        "key": "erp", "baseUrl": url, "pagination": { "type": "cursor", "param": "cursor", "cursorPath": "next" },
        "actions": [{ "key": "orders", "path": "/orders", "records": "data" }],
        "streams": [{ "key": "orders", "incremental": { "field": "updated", "arg": "since" } }], "imports": { "mappings": [mapping] },
    });
    json!({ "key": "metered", "entities": [{ "key": "order", "fields": fields }], "connectors": [connector] })
}

/// The run's price in millionths of a dollar, and its usage.
async fn metered(deployment: &Deployment, run: &Value) -> (f64, Usage) {
    let (invocations, mut usage) = (deployment.invocations(run).await, Usage::default());
    for line in &invocations {
        usage += serde_json::from_str(&text(&line["usage"])).unwrap();
    }
    let peak_kb = invocations.iter().filter_map(|line| line["peak_memory_kb"].as_u64()).max();
    assert!(peak_kb.map_or(!cfg!(target_os = "linux"), |peak| peak < 256 * 1024));
    let price = micro_dollars(&usage, invocations.len());
    println!("{}: {price:.0} millionths, {} invocations, {peak_kb:?} kB, {usage:?}", run["counts"], invocations.len());
    (price, usage)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_first_load_an_unchanged_sync_and_deltas_stay_within_their_price_and_memory() {
    let rows: usize = std::env::var("INLET_COST_ROWS").map_or(4000, |rows| rows.parse().unwrap());
    let (deployment, source, changed) = (Deployment::shared(), TestSource::start().await, Arc::new(Mutex::new(0..0)));
    let delta = changed.clone();
    source.route("/orders", move |request| {
        let edited = |id| {
            let mut row = row(id);
            (row["note"], row["updated"]) = ("changed".into(), "2020-03-04T05:06:07Z".into());
            row
        };
        let delta = delta.lock().unwrap().clone();
        if !delta.is_empty() {
            return Answer::json(json!({ "data": delta.map(edited).collect::<Value>() }));
        }
        let first = request.param("cursor").map_or(0, |cursor| cursor.parse().unwrap());
        let next = (first + PAGE < rows).then(|| (first + PAGE).to_string());
        Answer::json(json!({ "data": (first..rows.min(first + PAGE)).map(row).collect::<Value>(), "next": next }))
    });
    let project = deployment.point(Project::new(&package(source.url()).to_string()));
    let run = async |option: &[&str], count: &str, expected: usize| {
        let run = on_stack(&project, &[&["run", "--json"], option].concat()).expect_status(0).json().remove(0);
        let mode = if option.is_empty() { "delta" } else { "full" };
        assert!(run["counts"][count] == expected && run["mode"] == mode, "{run}");
        metered(deployment, &run).await
    };

    // Whatever its size, a keyspace has a page in each of its 64 shards.
    let (price, usage) = run(&["--full"], "created", rows).await;
    assert!(price < 1.30 * rows as f64 + 600.0);
    assert!(usage.write_units >= 2.0 * rows as f64, "record and index are both metered");
    let (price, usage) = run(&["--full"], "unchanged", rows).await;
    assert!(price < 0.08 * rows as f64 + 120.0);
    assert!(usage.read_units >= rows as f64 / 2.0, "the check of each record is metered");
    assert!(usage.write_units < 60.0 + rows as f64 / 200.0, "nothing is written per record");
    for keys in [0..1, 1..11, 11..41, 41..141] {
        *changed.lock().unwrap() = keys.clone();
        let (price, _) = run(&[], "updated", keys.len()).await;
        assert!(price < 70.0 + 2.0 * keys.len() as f64, "a delta has rewritten pages");
    }
}

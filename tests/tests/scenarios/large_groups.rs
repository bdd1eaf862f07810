//! A group with more rows than a few batches hold is added up as it is loaded. That must change no result.

use std::sync::atomic::{AtomicUsize, Ordering};

use inlet_engine::Budgets;
use inlet_tests::source::Answer;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

const PACKAGE: &str = "
key: sums
entities:
  - { key: total, fields: { team: integer, sum: decimal, rows: integer, ids: array, first: text, lead: text } }
connectors:
  - key: erp
    baseUrl: SOURCE
    actions: [{ key: rows, path: /rows, pagination: { type: offset } }]
    streams: [{ key: rows, STREAM }]
    imports:
      mappings:
        - key: rows
          entity: total
          where: price != '0'
          deletes: { marker: price == 'void' }
          group:
            by: [team, part]
            columns: [{ as: sum, sum: price }, { as: rows, count: tag }, { as: ids, all: id }, { as: first, first: tag }]
          match: [{ field: team }]
          fields: [{ target: sum }, { target: rows }, { target: ids }, { target: first }, { target: lead, expr: price }]
";

const STREAMS: [&str; 3] =
    ["primaryKey: id", "primaryKey: id, incremental: { field: at, arg: since }", "primaryKey: lacking"];
const PAGE: usize = 40;

/// Team 3 has no row that counts. The other oddities are rare, since each ends in an open item.
fn rows(random: &mut fastrand::Rng) -> Vec<Value> {
    let mut rows = Vec::new();
    for id in 0..90 {
        let team = random.usize(..4);
        let price = match random.usize(..200) {
            0 => "free".to_owned(),
            1..20 => "void".to_owned(),
            20..40 => "0".to_owned(),
            _ if team == 3 => "0".to_owned(),
            _ => format!("{}.{}", random.u8(1..), random.u8(..)),
        };
        let (tag, part) = (random.bool().then(|| format!("#{id}")), random.usize(..300) == 0);
        let row =
            json!({ "id": id, "team": team, "part": part, "price": price, "tag": tag, "at": "2030-01-01T00:00:00Z" });
        let mut twin = row.clone();
        match random.usize(..100) {
            0 => (twin["price"], twin["at"]) = (json!("7"), json!("2030-01-02T00:00:00Z")),
            1..8 => {}
            _ => twin = Value::Null,
        }
        rows.extend([row, twin].into_iter().filter(|row| !row.is_null()));
    }
    random.shuffle(&mut rows);
    rows
}

/// The source has changed a row and lost another by the second read.
async fn import(seed: u64, budgets: Budgets) -> (String, Vec<String>, Vec<String>) {
    let mut world = World::memory().await.with_budgets(budgets);
    world.push(&PACKAGE.replace("STREAM", STREAMS[seed as usize % STREAMS.len()])).await;
    let first = rows(&mut fastrand::Rng::with_seed(seed));
    let mut second = first[1..].to_vec();
    second[0]["tag"] = json!("changed");
    let reads = AtomicUsize::new(0);
    world.source.route("/rows", move |request| {
        let offset = request.param("offset").map_or(0, |offset| offset.parse().unwrap());
        let begun = usize::from(offset == 0);
        let rows = if reads.fetch_add(begun, Ordering::Relaxed) + begun == 1 { &first } else { &second };
        Answer::json(rows.iter().skip(offset).take(PAGE).cloned().collect::<Value>())
    });
    (outcome(&world.run().await), world.records("total").await, world.causes().await)
}

#[tokio::test]
async fn folding_a_group_as_it_is_loaded_gives_the_same_totals_counts_and_items() {
    let (mut records, mut causes) = (0, std::collections::BTreeSet::new());
    for seed in 0..24 {
        let whole = import(seed, Budgets::local()).await;
        for range_bytes in [2000, 1 << 20] {
            let budgets = Budgets { batch_keys: 1, chunk_bytes: 2000, range_bytes, ..Budgets::local() };
            assert_eq!(import(seed, budgets).await, whole, "seed {seed}");
        }
        records += whole.1.len();
        causes.extend(whole.2.into_iter().map(|cause| cause[3..].to_owned()));
    }
    assert!(records > 24 && causes.len() == 2, "{records} records, {causes:?}");
}

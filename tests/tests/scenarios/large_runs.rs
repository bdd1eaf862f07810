//! Runs of many chunks and ranges, others beside them, and indexes that take their time.

use std::sync::atomic::Ordering;
use std::time::Duration;

use inlet_engine::{Budgets, Status};
use inlet_ports::Clock;
use inlet_tests::source::Answer;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

scenarios!(regrouped_rows_keep_their_order_and_their_raw_text);

const PACKAGE: &str = "
key: large
entities: [{ key: item, fields: { number: integer, code: text, size: integer } }, { key: note, fields: { number: integer } }]
connectors:
  - key: bulk
    baseUrl: SOURCE
    pagination: { type: cursor, param: from, cursorPath: next }
    actions: [{ key: item, path: /items, records: data }]
    imports:
      mappings: [{ key: item, match: [{ field: number, expr: id }], fields: [{ target: code }, { target: size }] }]
  - key: small
    baseUrl: SOURCE
    actions: [{ key: note, path: /notes }]
    imports:
      mappings: [{ key: note, match: [{ field: number, expr: id }] }]
";

/// A chunk per page of ten rows, and a range for about as many.
fn budgets(fan_in: u32) -> Budgets {
    Budgets { chunk_bytes: 1, range_bytes: 800, ranges_at_once: 2, fan_in, ..Budgets::local() }
}

async fn serve(world: &mut World, rows: Vec<Value>) {
    world.push(PACKAGE).await;
    world.source.rows("/notes", json!([{ "id": 1 }]));
    world.source.route("/items", move |request| {
        let from = request.param("from").map_or(0, |from| from.parse().unwrap());
        let to = rows.len().min(from + 10);
        Answer::json(json!({ "data": rows[from..to], "next": (to < rows.len()).then(|| to.to_string()) }))
    });
}

fn items(count: usize) -> Vec<Value> {
    (0..count).map(|id| json!({ "id": id, "code": format!("c{id}"), "size": 1 })).collect()
}

async fn regrouped_rows_keep_their_order_and_their_raw_text(world: World) {
    let mut world = world.with_budgets(budgets(2));
    let mut rows = items(80);
    rows[7]["size"] = "seven".into();
    rows.extend((20..30).map(|id| json!({ "id": id, "code": "later", "size": 2 })));
    serve(&mut world, rows).await;
    assert_eq!(outcome(&world.run().await), "partial: read 90, created 69, skipped 10, failed 11");
    let items = world.items().await;
    assert_eq!(items[0].row.to_string(), r#"{"id":7,"code":"c7","size":"seven"}"#);
    for item in &items[1..] {
        let codes = [&item.row, &item.other_rows[0]].map(|row| row.get("code").unwrap().to_text().into_owned());
        assert_eq!(codes, [format!("c{}", item.key), "later".to_owned()]);
    }
}

#[tokio::test]
async fn reads_of_chunks_grow_with_the_rows_and_not_with_their_square() {
    let reads = async |rows, fan_in| {
        let mut world = World::memory().await.with_budgets(budgets(fan_in));
        serve(&mut world, items(rows)).await;
        assert_eq!(world.run().await.counts.created, rows as i64);
        world.spy.take_chunk_reads()
    };
    let (few, many, direct) = (reads(400, 16).await, reads(1600, 16).await, reads(1600, u32::MAX).await);
    assert!(many < 7 * few && direct > 4 * many, "{few}, {many} and {direct} reads");
}

#[tokio::test]
async fn a_small_run_waits_behind_only_a_few_ranges_of_a_large_one() {
    let mut world = World::memory().await.with_budgets(budgets(u32::MAX));
    serve(&mut world, items(400)).await;
    let large = world.request("bulk").await;
    while world.engine.run("large", &large).await.unwrap().counts.created == 0 {
        world.step().await;
    }
    let small = world.request("small").await;
    while world.engine.run("large", &small).await.unwrap().status != Status::Succeeded {
        world.step().await;
    }
    let so_far = world.engine.run("large", &large).await.unwrap().counts.created;
    assert!(so_far < 100, "{so_far} records came first");
    assert_eq!(outcome(&world.finish(&large).await), "succeeded: read 400, created 400");
}

#[tokio::test]
async fn a_run_that_waits_behind_a_backlog_is_not_failed_as_stalled() {
    let mut world = World::memory().await;
    serve(&mut world, Vec::new()).await;
    world.host.has_backlog.store(true, Ordering::Relaxed);
    let run = world.request("small").await;
    for _ in 0..20 {
        world.pass_minutes(6);
        world.engine.tick().await.unwrap();
    }
    assert_eq!(outcome(&world.finish(&run).await), "succeeded: read 1, created 1");
}

#[tokio::test]
async fn a_job_finds_what_the_one_before_has_just_created() {
    let mut world = World::memory().await;
    let second =
        "{ target: size }] }, { key: by_code, stream: item, entity: item, match: [{ field: code, expr: code }] }]";
    world.push(&PACKAGE.replace("{ target: size }] }]", second)).await;
    world.source.rows("/items", json!({ "data": items(3) }));
    world.spy.lag_index(Duration::ZERO);
    assert_eq!(world.run().await.counts.created, 3);
}

#[tokio::test]
async fn a_run_waits_for_an_index_however_long_that_takes_to_build() {
    let mut world = World::memory().await;
    serve(&mut world, Vec::new()).await;
    world.run_importer("small", Default::default()).await;
    world.source.rows("/notes", json!([{ "id": 1 }, { "id": 2 }]));
    let (began, building) = (world.host.now(), Duration::from_hours(2));
    world.spy.lag_index(building);
    let run = world.run_importer("small", Default::default()).await;
    assert_eq!(outcome(&run), "succeeded: read 2, created 1, unchanged 1");
    assert!(run.ended_at.unwrap() >= began + building);
}

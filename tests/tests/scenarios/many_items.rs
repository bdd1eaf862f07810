//! Deltas and decisions beside more open items than a run goes through.

use inlet_engine::{Budgets, Take};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

const PACKAGE: &str = "
key: many
entities:
  - { key: item, fields: { number: integer, size: integer, box: { type: ref, entity: box } } }
  - { key: box, fields: { code: text } }
connectors:
  - key: erp
    baseUrl: SOURCE
    actions: [{ key: item, path: /items }]
    streams: [{ key: item, incremental: { field: at, arg: since } }]
    imports:
      mappings:
        - key: item
          match: [{ field: number, expr: id }]
          fields: [{ target: size }, { target: box, lookup: { entity: box, by: code } }]
";

/// Makes three shares.
const ITEMS: usize = 2803;

fn row(id: usize, size: impl Into<Value>) -> Value {
    json!({ "id": id, "size": size.into(), "box": null, "at": "2020-01-01T00:00:00Z" })
}

/// Leaves the source with an empty delta.
async fn import(world: &World, rows: impl IntoIterator<Item = Value>) -> String {
    world.source.rows("/items", Value::from_iter(rows));
    let run = world.run().await;
    world.source.rows("/items", json!([]));
    outcome(&run)
}

async fn with_rejected_rows() -> World {
    let mut world = World::memory().await.with_budgets(Budgets::local());
    world.push(PACKAGE).await;
    let rows = (0..ITEMS).map(|id| row(id, if id < 3 { json!(1) } else { json!("big") }));
    assert_eq!(import(&world, rows).await, "partial: read 2803, created 3, failed 2800");
    world
}

#[tokio::test]
async fn a_delta_reads_a_share_of_the_items_and_keeps_their_count() {
    let world = with_rejected_rows().await;
    world.spy.take_scanned();
    assert_eq!(import(&world, []).await, "partial: failed 2800");
    let reads = world.spy.take_scanned();
    assert!((800..1200).contains(&reads), "{reads} entries were read");

    let status = serde_json::to_string(&world.engine.status(world.plan()).await.unwrap()).unwrap();
    assert!(status.contains("2800 of 2803 rows failed"), "{status}");

    let corrected = (10..20).map(|id| row(id, 2)).chain([row(0, "huge"), row(20, "huge")]);
    assert_eq!(import(&world, corrected).await, "partial: read 12, created 10, failed 2791");
    assert_eq!(world.items().await.len(), 2791);
    let group = &world.engine.item_groups(world.plan(), None, 1).await.unwrap()[0];
    assert_eq!(outcome(&world.resolve(&group.id, Take::Local).await), "succeeded: ");
}

#[tokio::test]
async fn a_decision_finds_its_item_in_any_share() {
    let world = with_rejected_rows().await;
    let items = world.items().await;
    for (decided, item) in items[..6].iter().enumerate() {
        world.spy.take_scanned();
        assert_eq!(world.resolve(&item.id, Take::Local).await.counts.failed, 2799 - decided as i64);
        assert!(world.spy.take_scanned() < 1200);
    }
    assert_eq!(world.items().await[0].id, items[6].id);
}

#[tokio::test]
async fn the_shares_take_turns_until_every_conflict_that_is_over_has_closed() {
    let world = with_rejected_rows().await;
    for key in ["0", "1", "2"] {
        world.edit("item", key, json!({ "size": 7 })).await;
    }
    assert_eq!(
        import(&world, (0..3).map(|id| row(id, 2))).await,
        "partial: read 3, unchanged 3, failed 2800, conflicts 3"
    );
    for key in ["0", "1", "2"] {
        world.edit("item", key, json!({ "size": 2 })).await;
    }
    world.run().await;
    world.run().await;
    assert_eq!(import(&world, []).await, "partial: failed 2800");
}

#[tokio::test]
async fn every_run_tries_the_rows_that_wait_for_a_record() {
    let world = with_rejected_rows().await;
    let boxed = (5000..5010).map(|id| json!({ "id": id, "size": 1, "box": "A", "at": "2020-01-02T00:00:00Z" }));
    assert_eq!(import(&world, boxed).await, "partial: read 10, failed 2810");
    assert_eq!(import(&world, []).await, "partial: failed 2810");
    world.insert("box", json!({ "code": "A" })).await;
    assert_eq!(import(&world, []).await, "partial: created 10, failed 2800");
}

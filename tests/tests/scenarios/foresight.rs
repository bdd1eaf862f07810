//! What a run would do shows before anything is written: in a preview, and when the target's schema has changed.

use inlet_core::engine::PreviewOutcome;
use inlet_core::run::{Options, Status};
use inlet_tests::world::{World, outcome};
use serde_json::json;

use crate::shop::*;

scenarios!(a_preview_shows_children_and_references_and_writes_nothing);

async fn a_preview_shows_children_and_references_and_writes_nothing(mut world: World) {
    let orders = ORDERS.replace("{ target: state }", "{ target: customer, ref: customers }");
    Shop { mappings: &[&orders, LINES, CUSTOMERS], ..SHOP }.push(&mut world).await;
    world.source.rows("/customers", json!([{ "id": 7 }]));
    world.source.rows("/orders", json!([{ "id": 1, "customer": 7 }, { "id": 2, "customer": 8 }]));
    list_lines(&world, &[(1, 1, 0)]);
    let preview = async |mapping| world.engine.preview(world.plan().clone(), mapping, 5).await.unwrap().rows;
    let (rows, children) = (preview("orders").await, preview("lines").await);
    assert_eq!(world.spy.take_writes(), 0);
    assert_eq!(
        rows.iter().map(|row| row.outcome).collect::<Vec<_>>(),
        [PreviewOutcome::Create, PreviewOutcome::Reject]
    );
    assert_eq!(
        (children[0].outcome, children[0].record.to_string()),
        (PreviewOutcome::Create, r#"{"line":1,"count":0}"#.into())
    );

    world.run().await;
    let written = world.record("order", "1").await.values;
    assert_eq!(rows[0].record.get("lines"), Some(&written[3]));
    // An id that the target assigns can be shown only once it has.
    if world.record("customer", "7").await.id.derived_from().is_some() {
        assert_eq!(rows[0].record.get("customer"), Some(&written[2]));
    }
    assert_eq!(preview("orders").await[0].record.get("customer"), Some(&written[2]));
    list_lines(&world, &[(1, 1, 5)]);
    assert_eq!(preview("orders").await[0].outcome, PreviewOutcome::Update);
    assert_eq!(lines(&world).await, ["1×0"]);
}

async fn import_and_alter(mapping: &str, change: &str) -> World {
    let mut world = World::local().await;
    database(&world)
        .execute_batch("CREATE TABLE buyers (id TEXT PRIMARY KEY, number TEXT, name TEXT, email TEXT)")
        .unwrap();
    let entities = "{ key: customer, table: buyers, fields: { number: text, name: text, email: text } }";
    Shop { entities, mappings: &[&format!("{CUSTOMERS}, {mapping}")], ..SHOP }.push(&mut world).await;
    world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }]));
    world.run().await;
    database(&world).execute_batch(change).unwrap();
    world.source.rows("/customers", json!([{ "id": 2, "name": "Bo" }]));
    world
}

const RETYPE_NAME: &str = "ALTER TABLE buyers DROP COLUMN name; ALTER TABLE buyers ADD COLUMN name VARCHAR(2)";

#[tokio::test]
async fn a_changed_column_of_a_mapping_stops_its_run_until_it_is_forced() {
    let world = import_and_alter("", RETYPE_NAME).await;
    let error = world.run().await.error.unwrap();
    assert!(error.contains("customer.name was") && error.contains("--force"), "{error}");
    assert_eq!(world.all("customer").await.len(), 1);
    assert_eq!(
        outcome(&world.run_with(Options { force: true, ..Options::default() }).await),
        "succeeded: read 1, created 1"
    );
    assert_eq!(world.run().await.status, Status::Succeeded);
}

#[tokio::test]
async fn other_columns_may_change_and_so_may_any_without_the_stop() {
    let others = "ALTER TABLE buyers ADD COLUMN phone TEXT; ALTER TABLE buyers DROP COLUMN email; ALTER TABLE buyers ADD COLUMN email BLOB";
    for (mapping, change) in [("", others), ("stopOnSchemaChange: false", RETYPE_NAME)] {
        assert_eq!(outcome(&import_and_alter(mapping, change).await.run().await), "succeeded: read 1, created 1");
    }
}

//! A property that the source stops sending, while each delta is too small for the guard.

use inlet_tests::world::World;
use serde_json::{Value, json};

use crate::people::*;
use crate::shop::hour;

scenarios!(small_deltas_without_a_property_are_held_as_one_large_one_would_be);

async fn import(world: &mut World, mapping: &str) {
    let rows = (1..=30).map(|id| json!({ "id": id, "city": "Rome", "active": true, "at": hour(0) }));
    People { mapping, ..STAMPED }.import(world, rows.collect()).await;
}

/// The next four rows change, and have nothing but `rest`. Gives how many are held.
async fn delta(world: &World, number: usize, rest: &Value) -> i64 {
    let row = |id: usize| {
        let mut row = rest.clone();
        (row["id"], row["at"]) = (id.into(), hour(number).into());
        row
    };
    world.source.rows("/people", (number * 4 - 3..=number * 4).map(row).collect::<Value>());
    world.run().await.counts.held
}

async fn cities(world: &World) -> usize {
    world.column("person", "city").await.iter().filter(|city| *city == "Rome").count()
}

async fn small_deltas_without_a_property_are_held_as_one_large_one_would_be(mut world: World) {
    import(&mut world, "").await;
    for (number, held) in [(1, 0), (2, 0), (3, 4), (4, 8)] {
        assert_eq!(delta(&world, number, &json!({})).await, held);
    }
    assert_eq!(cities(&world).await, 22);
}

#[tokio::test]
async fn so_are_those_whose_marker_reads_nothing() {
    let mut world = World::memory().await;
    import(&mut world, "deletes: { marker: '!active' }").await;
    for (number, held) in [(1, 0), (2, 0), (3, 4), (4, 8)] {
        assert_eq!(delta(&world, number, &json!({ "city": "Rome" })).await, held);
    }
    assert_eq!(cities(&world).await, 22);
}

#[tokio::test]
async fn a_row_with_the_property_starts_the_count_again() {
    let whole = json!({ "city": "Rome", "active": true });
    for mapping in ["", "deletes: { marker: '!active' }"] {
        let mut world = World::memory().await;
        import(&mut world, mapping).await;
        for number in 1..=5 {
            assert_eq!(delta(&world, number, if number == 3 { &whole } else { &Value::Null }).await, 0);
        }
        assert_eq!(cities(&world).await, 14);
    }
}

#[tokio::test]
async fn a_marker_that_reads_nothing_does_not_empty_a_small_table() {
    let mut world = World::memory().await;
    let package = People { mapping: "deletes: { marker: '!active' }", ..PEOPLE };
    package.import(&mut world, (1..=4).map(|id| json!({ "id": id, "active": true })).collect()).await;
    world.source.rows("/people", people(1..=4));
    assert_eq!((world.run().await.counts.held, numbers(&world).await.as_str()), (4, "1 2 3 4"));
}

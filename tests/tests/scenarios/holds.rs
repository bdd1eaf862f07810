//! The guard holds what a list cut at a usual cap, a broken marker or a broken property would take.

use inlet_engine::{Status, Take};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::*;
use crate::shop::*;

scenarios!(
    markers_that_read_a_vanished_property_are_held_until_it_is_back,
    a_field_that_turns_null_in_every_row_is_held_until_someone_decides,
);

const MARKING: People<'static> = People { mapping: "deletes: { marker: '!active' }", ..STAMPED };

/// People as of this hour, each with these further properties.
fn stamped(ids: impl IntoIterator<Item = usize>, at: usize, properties: &Value) -> Vec<Value> {
    let mut rows = people(ids).as_array().unwrap().clone();
    for row in &mut rows {
        row["at"] = hour(at).into();
        row.as_object_mut().unwrap().extend(properties.as_object().unwrap().clone());
    }
    rows
}

fn list(world: &World, parts: &[Vec<Value>]) {
    list_changes(world, "/people", parts.concat().into());
}

async fn decide(world: &World, take: Take) -> String {
    outcome(&world.resolve(&world.items().await[0].group, take).await)
}

#[tokio::test]
async fn rows_that_newer_ones_push_past_a_usual_cap_are_held() {
    let mut world = World::memory().await;
    DELETING.import(&mut world, people(1..=1000)).await;
    world.source.rows("/people", people(41..=1040));
    let run = world.run().await;
    assert_eq!(outcome(&run), "partial: read 1000, created 40, unchanged 960, held 40");
    assert!(run.notices[0].contains("ends at exactly 1000 rows"), "{:?}", run.notices);
    world.source.rows("/people", people(2..=1040));
    assert_eq!(outcome(&world.run().await), "succeeded: read 1039, unchanged 1039, deleted 1");
}

#[tokio::test]
async fn a_list_that_ends_at_a_usual_cap_deletes_if_its_total_agrees() {
    let mut world = World::memory().await;
    People { action: "records: data", ..DELETING }.import(&mut world, json!({ "data": people(1..=101) })).await;
    world.source.rows("/people", json!({ "data": people(1..=100), "total": 100 }));
    assert_eq!(outcome(&world.run().await), "succeeded: read 100, unchanged 100, deleted 1");
}

async fn markers_that_read_a_vanished_property_are_held_until_it_is_back(mut world: World) {
    let (active, none) = (json!({ "active": true }), json!({}));
    MARKING.import(&mut world, stamped(1..=30, 0, &active).into()).await;
    list(&world, &[stamped(1..=11, 1, &none), stamped([12], 2, &none)]);
    assert_eq!(outcome(&world.run().await), "partial: read 12, skipped 12, held 12");
    assert!(reason(&world).await.ends_with("held because no row has `active`"));

    // The lookback brings the newest of them again, alone.
    assert_eq!(outcome(&world.run().await), "partial: read 1, skipped 1, held 12");
    list(&world, &[stamped(1..=10, 3, &active), stamped([11], 3, &json!({ "active": false }))]);
    assert_eq!(outcome(&world.run().await), "partial: read 11, unchanged 10, deleted 1, held 1");
    assert_eq!(world.causes().await, ["12: the source marks the row as deleted"]);
}

#[tokio::test]
async fn a_property_that_vanishes_from_a_whole_list_marks_no_row_deleted() {
    let mut world = World::memory().await;
    People { stream: "", ..MARKING }.import(&mut world, stamped(1..=100, 0, &json!({ "active": true })).into()).await;
    world.source.rows("/people", people(1..=100));
    let run = world.run().await;
    assert_eq!(outcome(&run), "partial: read 100, skipped 100, held 100");
    assert!(run.notices[0].contains("no row of `people` has `active`"), "{:?}", run.notices);
}

#[tokio::test]
async fn markers_are_held_from_eleven_on_if_they_take_over_half() {
    for (marked, records, is_held) in [(10, 10, false), (11, 22, false), (11, 21, true)] {
        let mut world = World::memory().await;
        MARKING.import(&mut world, stamped(1..=records, 0, &json!({ "active": true })).into()).await;
        // Rows that never had a record don't count.
        list(&world, &[stamped((1..=marked).chain(100..130), 1, &json!({ "active": false }))]);
        let counts = world.run().await.counts;
        assert_eq!((counts.deleted, counts.held), if is_held { (0, marked as i64) } else { (marked as i64, 0) });
    }
}

#[tokio::test]
async fn held_markers_are_decided_like_held_deletes() {
    let (active, inactive) = (json!({ "active": true }), json!({ "active": false }));
    for take in [Take::Source, Take::Local] {
        let mut world = World::memory().await;
        MARKING.import(&mut world, stamped(1..=12, 0, &active).into()).await;
        list(&world, &[stamped(1..=12, 1, &inactive)]);
        assert_eq!(world.run().await.counts.held, 12);
        list(&world, &[stamped([1], 1, &active), stamped(2..=12, 1, &inactive)]);
        decide(&world, take).await;
        assert_eq!(world.run_full().await.status, Status::Succeeded);
        assert_eq!(world.all("person").await.len(), if take == Take::Source { 1 } else { 12 });
    }
}

#[tokio::test]
async fn tombstones_for_most_records_are_held_and_close_when_the_rows_are_seen() {
    let mut world = World::memory().await;
    world.source.rows("/gone", "[]");
    let package = People { mapping: "deletes: { tombstone: { stream: gone, key: id } }", ..STAMPED };
    package.push(&mut world).await;
    list(&world, &[stamped(1..=19, 0, &json!({})), stamped([20], 1, &json!({}))]);
    world.run().await;
    world.source.rows("/gone", Value::from(stamped(1..=15, 2, &json!({}))));
    assert_eq!(outcome(&world.run().await), "partial: read 16, unchanged 1, held 15");
    world.source.rows("/gone", "[]");
    assert_eq!(world.run().await.counts.held, 15);
    assert_eq!(outcome(&world.run_full().await), "succeeded: read 20, unchanged 20");
}

#[tokio::test]
async fn lines_are_held_when_a_marker_or_a_condition_takes_them_all_on_a_delta() {
    for rule in ["deletes: { marker: '!count' }", "where: count"] {
        let mut world = World::memory().await;
        Shop { mappings: &[ORDERS, &format!("{LINES}, {rule}")], ..STAMPED_SHOP }.push(&mut world).await;
        list_orders(&world, &[(1, 0)]);
        list_lines(&world, &(1..=12).map(|id| (1, id, 1)).collect::<Vec<_>>());
        world.run().await;
        let before = lines(&world).await;
        list_changes(&world, "/lines", (1..=12).map(|id| json!({ "order": 1, "id": id, "at": hour(2) })).collect());
        assert_eq!((world.run().await.counts.held, lines(&world).await), (12, before), "{rule}");
        decide(&world, Take::Source).await;
        assert_eq!((lines(&world).await, world.causes().await), (vec![String::new()], vec![]), "{rule}");
    }
}

async fn a_field_that_turns_null_in_every_row_is_held_until_someone_decides(mut world: World) {
    PEOPLE.import(&mut world, people(1..=12)).await;
    list(&world, &[stamped(1..=12, 0, &json!({ "name": null, "city": "Oslo" }))]);
    assert_eq!(outcome(&world.run().await), "partial: read 12, updated 12, held 12");
    assert_eq!(outcome(&world.run().await), "partial: read 12, unchanged 12, held 12");
    assert_eq!(world.records("person").await[0], r#"{"number":"1","name":"Person 1","city":"Oslo"}"#);
    assert_eq!(reason(&world).await, "name: the source has emptied it, in every row");
    assert_eq!(decide(&world, Take::Source).await, "succeeded: updated 12");
    assert_eq!(world.column("person", "name").await, [""; 12]);
}

#[tokio::test]
async fn a_field_is_held_only_if_more_than_ten_values_go_and_no_record_keeps_one() {
    let cases = [(100, 100, true), (11, 11, true), (10, 10, false), (30, 29, false)];
    for ((filled, emptied, is_held), is_delta) in cases.into_iter().flat_map(|case| [(case, true), (case, false)]) {
        let mut world = World::memory().await;
        let (blank, none) = (json!({ "name": "" }), json!({}));
        let others = stamped(200..220, 0, &blank);
        STAMPED.push(&mut world).await;
        list(&world, &[stamped(1..=filled, 0, &none), others.clone(), stamped([300], 1, &blank)]);
        world.run().await;
        list(&world, &[stamped(1..=emptied, 2, &blank), stamped(emptied + 1..=filled, 0, &none), others]);
        let run = if is_delta { world.run().await } else { world.run_full().await };
        let expected = if is_held { (0, emptied as i64) } else { (emptied as i64, 0) };
        assert_eq!((run.counts.updated, run.counts.held), expected, "{emptied} of {filled}, delta: {is_delta}");
    }
}

#[tokio::test]
async fn held_values_are_not_cleared_one_by_one_or_by_a_run_that_has_not_read_them() {
    let mut world = World::memory().await;
    let (null, none) = (json!({ "name": null }), json!({}));
    STAMPED.import(&mut world, stamped(1..=12, 0, &none).into()).await;
    list(&world, &[stamped(1..=11, 1, &null), stamped([12], 2, &null)]);
    assert_eq!(world.run().await.counts.held, 12);
    assert_eq!(outcome(&world.run().await), "partial: read 1, unchanged 1, held 12");
    list(&world, &[stamped(3..=12, 3, &none)]);
    assert_eq!(world.run().await.counts.held, 2);
    list(&world, &[stamped([2], 4, &null)]);
    assert_eq!(world.run().await.counts.held, 1);
    assert_eq!(world.column("person", "name").await[..3], ["Person 1", "", "Person 3"]);
}

#[tokio::test]
async fn a_property_that_turns_null_in_every_line_is_held() {
    for (emptied, held) in [(12, 12), (11, 0)] {
        let mut world = World::memory().await;
        STAMPED_SHOP.push(&mut world).await;
        list_orders(&world, &[(1, 0), (2, 0)]);
        list_lines(&world, &(1..=12).map(|id| (1 + id % 2, id, 1)).collect::<Vec<_>>());
        world.run().await;
        let row = |id: usize| json!({ "order": 1 + id % 2, "id": id, "count": null, "at": hour(2) });
        list_changes(&world, "/lines", (1..=emptied).map(row).collect());
        assert_eq!(world.run().await.counts.held, held);
        assert_eq!(lines(&world).await.concat().matches("null").count(), emptied - held as usize);
    }
}

#[tokio::test]
async fn the_lines_of_deleted_orders_go_with_them_and_stay_with_one_that_is_kept() {
    let mut world = World::memory().await;
    Shop { mappings: &[&format!("{ORDERS}, deletes: {{ marker: gone }}"), LINES], ..SHOP }.push(&mut world).await;
    list_orders(&world, &[(1, 0), (2, 0), (3, 0)]);
    list_lines(&world, &[(1, 1, 0), (1, 2, 0), (2, 3, 0), (3, 4, 0)]);
    world.run().await;
    world.edit("order", "2", json!({ "note": "mine" })).await;
    world.source.rows("/orders", json!([{ "id": 1, "gone": true }, { "id": 2, "gone": true }, { "id": 3 }]));
    list_lines(&world, &[(3, 4, 0)]);
    world.source.forget_requests();
    let counts = world.run().await.counts;
    assert_eq!((counts.deleted, counts.conflicts, counts.held, world.source.targets().len()), (1, 1, 0, 2));
    assert_eq!(lines(&world).await, ["3×0", "4×0"]);
}

#[tokio::test]
async fn a_held_value_can_be_decided_while_its_rows_delete_is_held() {
    for (take, city) in [(Take::Source, ""), (Take::Local, "Rome")] {
        let mut world = World::memory().await;
        DELETING.import(&mut world, people(1..=2)).await;
        world.source.rows("/people", without_city(1..=2));
        world.run().await;
        world.source.rows("/people", "[]");
        assert_eq!(world.run().await.counts.held, 4);
        let items = world.items().await;
        world.resolve(&items.iter().find(|item| !item.deletes).unwrap().id, take).await;
        assert_eq!(world.column("person", "city").await, [city; 2]);
        assert_eq!(world.causes().await, [1, 2].map(|key| format!("{key}: the source no longer lists the row")));
    }
}

#[tokio::test]
async fn markers_that_read_a_vanished_property_of_list_items_are_held() {
    let mut world = World::memory().await;
    let (known, renamed) = (json!({ "states": [{ "open": true }] }), json!({ "states": [{ "isOpen": true }] }));
    let marking = People { mapping: "deletes: { marker: '!first(states).open' }", ..STAMPED };
    marking.import(&mut world, stamped(1..=30, 0, &known).into()).await;
    list(&world, &[stamped(1..=12, 1, &renamed)]);
    assert_eq!(outcome(&world.run().await), "partial: read 12, skipped 12, held 12");
    assert!(reason(&world).await.ends_with("held because no row has `states[].open`"));
}

//! A changed `match` carries the links over, or stops the run.

use inlet_engine::{RunOptions, Status, Take};
use inlet_tests::source::Answer;
use inlet_tests::sql::Sql;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::numbers;

scenarios!(
    a_further_match_field_keeps_records_edits_deletes_and_items;
    rows_that_come_back_after_a_changed_match_end_their_held_deletes
);

const BY_ID: &str = "{ field: number, expr: id }";
const WITH_SITE: &str = "{ field: number, expr: id }, { field: site, expr: site }";

async fn push(world: &mut World, parts: &str, entity: &str, mapping: &str) {
    let package = format!(
        "key: staff
entities: [{{ key: person, fields: {{ number: text, site: text, name: text, city: text }}, {entity} }}]
connectors:
  - {{ key: hr, baseUrl: 'SOURCE', actions: [{{ key: people, path: /people }}], imports: {{ mappings: [
      {{ key: people, entity: person, match: [{parts}], fields: [{{ target: name }}, {{ target: city }}], {mapping} }} ] }} }}"
    );
    world.push(&package).await;
}

fn row(id: usize) -> Value {
    json!({ "id": id, "code": id + 1, "site": "north", "name": format!("Person {id}"), "city": format!("City {id}") })
}

fn rows(ids: impl IntoIterator<Item = usize>) -> Value {
    ids.into_iter().map(row).collect()
}

async fn imported(mapping: &str, count: usize) -> World {
    let mut world = World::memory().await;
    push(&mut world, BY_ID, "", mapping).await;
    world.source.rows("/people", rows(1..=count));
    world.run().await;
    world
}

async fn add_site(world: &mut World, entity: &str) {
    push(world, BY_ID, entity, "missing: delete").await;
    let mut listed = rows(1..=20);
    world.source.rows("/people", listed.clone());
    world.run().await;
    world.delete("person", "1").await;
    world.edit("person", "2", json!({ "name": "Mine" })).await;
    world.edit("person", "3", json!({ "name": "Mine" })).await;
    listed[2]["name"] = "Theirs".into();
    world.source.rows("/people", listed.clone());
    world.run().await;
    let item = world.items().await.remove(0);

    push(world, WITH_SITE, entity, "missing: delete").await;
    listed.as_array_mut().unwrap().pop();
    world.source.rows("/people", listed);
    let expected = "partial: read 19, updated 18, skipped 1, deleted 1, passedOver 1, conflicts 1";
    assert_eq!(outcome(&world.run_with(RunOptions { dry_run: true, ..RunOptions::default() }).await), expected);
    assert_eq!(outcome(&world.run().await), expected);
    assert_eq!(outcome(&world.run().await), "partial: read 19, unchanged 18, skipped 1, passedOver 1, conflicts 1");
    assert_eq!(world.column("person", "name").await[..3], ["Mine", "Mine", "Person 4"]);
    assert_eq!(world.column("person", "site").await, ["north"; 18]);
    let carried = world.items().await.remove(0);
    assert_eq!((carried.since, &*carried.key), (item.since, "3, north"));
}

async fn a_further_match_field_keeps_records_edits_deletes_and_items(mut world: World) {
    add_site(&mut world, "").await;
}

#[tokio::test]
async fn a_further_match_field_keeps_the_records_of_a_table_with_integer_ids() {
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        database.run("CREATE TABLE person (id SERIAL, number text, site text, name text, city text)").await;
        add_site(&mut database.world().await, "table: person").await;
    }
}

#[tokio::test]
async fn of_two_rows_with_one_former_key_the_record_stays_with_its_own() {
    for site in ["a", "z"] {
        let mut world = imported("", 1).await;
        let id = world.record("person", "1").await.id;
        push(&mut world, WITH_SITE, "", "").await;
        world.source.rows("/people", json!([{ "id": 1, "site": site, "name": "Other", "city": "Else" }, row(1)]));
        assert_eq!(outcome(&world.run().await), "succeeded: read 2, created 1, updated 1");
        let kept = world.all("person").await.into_iter().find(|record| record.id == id).unwrap();
        assert_eq!(kept.values[2].to_key_text(), "Person 1");
    }
}

#[tokio::test]
async fn another_expression_gives_each_record_its_new_key_even_where_the_keys_overlap() {
    let mut world = imported("missing: delete", 5).await;
    world.delete("person", "3").await;
    push(&mut world, "{ field: number, expr: code }", "", "missing: delete").await;
    assert_eq!(outcome(&world.run().await), "succeeded: read 5, updated 4, skipped 1, passedOver 1");
    assert_eq!(numbers(&world).await, "2 3 5 6");
    assert_eq!(world.column("person", "name").await, ["Person 1", "Person 2", "Person 4", "Person 5"]);
}

#[tokio::test]
async fn the_same_keys_from_another_property_change_nothing() {
    for has_other_ids in [false, true] {
        let mut world = imported("missing: delete", 5).await;
        world.delete("person", "3").await;
        push(&mut world, "{ field: number, expr: legacy }", "", "missing: delete").await;
        let moved = (1..=5).map(|id| {
            let mut row = row(id);
            (row["legacy"], row["id"]) = (id.into(), has_other_ids.then_some(id % 5 + 1).into());
            row
        });
        world.source.rows("/people", moved.collect::<Value>());
        assert_eq!(outcome(&world.run().await), "succeeded: read 5, unchanged 4, skipped 1, passedOver 1");
    }
}

#[tokio::test]
async fn a_row_that_lacks_the_new_field_or_is_not_listed_finds_its_record_later() {
    let mut world = imported("", 6).await;
    push(&mut world, WITH_SITE, "", "").await;
    let mut listed = rows(1..=5);
    listed[0]["site"] = Value::Null;
    world.source.rows("/people", listed);
    assert_eq!(outcome(&world.run().await), "partial: read 5, updated 4, failed 1");
    push(&mut world, &format!("{WITH_SITE}, {{ field: city, expr: city }}"), "", "").await;
    world.pass_minutes(60 * 24 * 31);
    world.run().await;
    world.pass_minutes(60 * 24 * 31);
    world.run().await;
    world.source.rows("/people", rows(1..=6));
    assert_eq!(outcome(&world.run().await), "succeeded: read 6, updated 2, unchanged 4");
    assert_eq!(numbers(&world).await, "1 2 3 4 5 6");
}

const BY_CODE: &str = "{ field: site, expr: code }";

/// Of 60 rows, the last 20 aren't listed when `match` changes, and their deletes are held.
async fn held_without_keys(world: &mut World, entity: &str) {
    push(world, BY_ID, entity, "missing: delete").await;
    world.source.rows("/people", rows(1..=60));
    world.run().await;
    world.source.rows("/people", rows(1..=40));
    push(world, BY_CODE, entity, "missing: delete").await;
    assert_eq!(outcome(&world.run().await), "partial: read 40, updated 40, held 20");
}

async fn ids(world: &World) -> Vec<String> {
    let mut records = world.all("person").await;
    records.sort_by_key(|record| record.values[0].to_key_text().parse::<u32>().unwrap());
    records.iter().map(|record| record.id.to_string()).collect()
}

async fn come_back_in_part(mut world: World, entity: &str) {
    held_without_keys(&mut world, entity).await;
    let before = ids(&world).await;
    world.delete("person", "42").await;
    world.source.rows("/people", rows(1..=43));
    let expected = "partial: read 43, updated 2, unchanged 40, skipped 1, passedOver 1, held 17";
    assert_eq!(outcome(&world.run_with(RunOptions { dry_run: true, ..RunOptions::default() }).await), expected);
    assert_eq!(outcome(&world.run().await), expected);
    world.source.rows("/people", rows(1..=44));
    assert_eq!(world.resolve(&world.items().await[0].group, Take::Source).await.counts.deleted, 16);
    assert_eq!(ids(&world).await, [&before[..41], &before[42..44]].concat());
    world.source.rows("/people", rows(1..=45));
    assert_eq!(outcome(&world.run().await), "succeeded: read 45, created 1, unchanged 43, skipped 1, passedOver 1");
}

async fn rows_that_come_back_after_a_changed_match_end_their_held_deletes(world: World) {
    come_back_in_part(world, "").await;
}

#[tokio::test]
async fn rows_that_come_back_find_their_records_in_a_table_with_integer_ids() {
    let database = Sql::sqlite().await;
    database.run("CREATE TABLE person (id SERIAL, number text, site text, name text, city text)").await;
    come_back_in_part(database.world().await, "table: person").await;
}

#[tokio::test]
async fn rows_that_come_back_find_their_records_after_a_forced_run_a_month_or_a_further_change() {
    for further in [BY_CODE, BY_ID, "{ field: site, expr: code }, { field: city, expr: city }"] {
        let mut world = World::memory().await;
        held_without_keys(&mut world, "").await;
        let before = ids(&world).await;
        push(&mut world, further, "", "missing: delete").await;
        for force in [false, true] {
            let run = world.run_with(RunOptions { force, ..RunOptions::default() }).await;
            assert_eq!(run.counts.held, 20, "{further} {force}: {run:?}");
            world.pass_minutes(60 * 24 * 31);
        }
        world.source.rows("/people", rows(1..=60));
        assert_eq!((world.run().await.status, ids(&world).await), (Status::Succeeded, before), "{further}");
        assert_eq!(outcome(&world.run().await), "succeeded: read 60, unchanged 60");
    }
}

#[tokio::test]
async fn a_row_that_only_the_second_read_lists_keeps_its_record() {
    let mut world = imported("missing: delete", 60).await;
    let before = ids(&world).await;
    push(&mut world, BY_CODE, "", "missing: delete").await;
    world.source.answers("/people", [Answer::json(rows(1..=59)), Answer::json(rows(1..=60))]);
    let run = world.run().await;
    assert_eq!((run.counts.updated, run.counts.deleted, ids(&world).await), (60, 0, before));
}

#[tokio::test]
async fn links_that_find_no_rows_stop_the_run_and_the_change_can_be_taken_back() {
    let mut world = imported("missing: delete", 5).await;
    world.delete("person", "3").await;
    push(&mut world, "{ field: site, expr: uuid }", "", "missing: delete").await;
    world.source.rows("/people", (1..=5).map(|id| json!({ "uuid": format!("u{id}"), "name": "A" })).collect::<Value>());
    for _ in 0..2 {
        let error = world.run().await.error.unwrap();
        assert!(error.contains("5 of its links find no row") && error.contains("`inlet relink people`"), "{error}");
    }
    push(&mut world, BY_ID, "", "missing: delete").await;
    world.source.rows("/people", rows(1..=5));
    assert_eq!(outcome(&world.run().await), "succeeded: read 5, unchanged 4, skipped 1, passedOver 1");
}

#[tokio::test]
async fn a_relink_after_such_a_stop_makes_no_twins_unasked() {
    let mut world = imported("missing: delete", 3).await;
    world.edit("person", "1", json!({ "site": "u1" })).await;
    push(&mut world, "{ field: site, expr: uuid }", "", "missing: delete").await;
    let listed =
        (1..=3).map(|id| json!({ "uuid": format!("u{id}"), "name": row(id)["name"], "city": row(id)["city"] }));
    world.source.rows("/people", listed.collect::<Value>());
    assert_eq!(outcome(&world.relink(None).await), "partial: read 3, unchanged 1, skipped 2, conflicts 2");
    assert_eq!((world.run().await.status, numbers(&world).await), (Status::Partial, "1 2 3".to_owned()));
}

#[tokio::test]
async fn a_preview_knows_the_records_and_an_undo_stays_on_its_side_of_the_change() {
    let mut world = imported("", 2).await;
    let first = world.engine.runs("staff", None, None, 1).await.unwrap().remove(0);
    push(&mut world, WITH_SITE, "", "").await;
    let preview = world.engine.preview(world.plan().clone(), "people", 1).await.unwrap();
    assert_eq!(json!(preview.rows[0].outcome), "update");
    let carrying = world.run().await;
    let refusal = world.engine.undo("staff", &first.run, false).await.unwrap_err().to_string();
    assert!(refusal.contains("`match` of `people` has changed since"), "{refusal}");
    assert_eq!(outcome(&world.undo(&carrying).await), "succeeded: updated 2");
    assert_eq!(outcome(&world.run().await), "succeeded: read 2, updated 2");
}

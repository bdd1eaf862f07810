//! Two connectors write one record, by runs that overlap or by keys of their own.

use inlet_engine::{Relink, RunOptions, RunSummary, Take};
use inlet_tests::sql::Sql;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::{numbers, people, person};

scenarios!(an_edit_in_another_mappings_field_stands_in_the_way_of_a_delete);

/// `hr` writes the name and deletes. `crm` writes the city, and finds its records by `finder`.
async fn push(world: &mut World, finder: &str) {
    push_with(world, finder, "").await;
}

async fn push_with(world: &mut World, finder: &str, entity: &str) {
    let connector = |key: &str, mapping: &str| {
        format!(
            "  - {{ key: {key}, baseUrl: 'SOURCE', actions: [{{ key: {key}, path: /{key} }}],
      imports: {{ mappings: [{{ key: {key}, entity: person, {mapping} }}] }} }}\n"
        )
    };
    let hr = connector("hr", "match: [{ field: number, expr: id }], fields: [{ target: name }], missing: delete");
    let crm = connector("crm", &format!("{finder}, fields: [{{ target: city }}]"));
    let fields = "number: text, code: text, name: text, city: text";
    let entities = format!("entities: [{{ key: person, fields: {{ {fields} }}, {entity} }}]");
    world.push(&format!("key: staff\n{entities}\nconnectors:\n{hr}{crm}")).await;
    world.source.rows("/hr", people(1..=5));
    world.source.rows("/crm", people(1..=5));
}

async fn run(world: &World, importer: &str) -> RunSummary {
    world.pass_minutes(1);
    world.run_importer(importer, RunOptions::default()).await
}

#[tokio::test]
async fn a_record_that_an_earlier_run_adopts_from_a_later_one_keeps_its_link() {
    let mut world = World::local().await;
    push(&mut world, "match: [{ field: number, expr: id }]").await;
    let earlier = world.request("hr").await;
    let delayed = std::mem::take(&mut *world.host.queued.lock().unwrap());
    run(&world, "crm").await;
    world.host.queued.lock().unwrap().extend(delayed);
    assert_eq!(outcome(&world.finish(&earlier).await), "succeeded: read 5, updated 5");

    let mut rows = people(1..=4);
    rows[0] = person(1, "Renamed", "Rome");
    world.source.rows("/hr", rows.clone());
    assert_eq!(outcome(&run(&world, "hr").await), "succeeded: read 4, updated 1, unchanged 3, deleted 1");
    world.source.rows("/hr", people(1..=5));
    run(&world, "hr").await;
    assert_eq!(numbers(&world).await, "1 2 3 4 5");
}

async fn an_edit_in_another_mappings_field_stands_in_the_way_of_a_delete(mut world: World) {
    push(&mut world, "match: [{ field: code, expr: id }], candidates: [{ field: name }]").await;
    world.source.rows("/hr", people(1..=7));
    run(&world, "hr").await;
    run(&world, "crm").await;
    // One that `crm` has written, and one that it hasn't.
    for number in ["5", "6"] {
        world.edit("person", number, json!({ "city": "Mine" })).await;
    }
    world.source.rows("/hr", people([1, 2, 3, 7]));
    run(&world, "hr").await;
    assert_eq!(numbers(&world).await, "1 2 3 5 6 7");
    assert_eq!(world.causes().await, ["5", "6"].map(|key| format!("{key}: changed here, and deleted at the source")));
}

#[tokio::test]
async fn what_another_mapping_has_written_in_a_relink_is_no_local_edit() {
    let mut world = World::memory().await;
    push(&mut world, "match: [{ field: number, expr: id }]").await;
    for importer in ["hr", "crm"] {
        run(&world, importer).await;
    }
    world.delete("person", "5").await;
    world.insert("person", json!({ "number": "5" })).await;
    for importer in ["hr", "crm"] {
        let relink = Some(Relink { mapping: None, take: Some(Take::Source) });
        world.run_importer(importer, RunOptions { relink, ..RunOptions::default() }).await;
    }
    world.source.rows("/hr", people(1..=4));
    assert_eq!(outcome(&run(&world, "hr").await), "succeeded: read 4, unchanged 4, deleted 1");
}

#[tokio::test]
async fn a_record_that_another_mapping_has_revived_and_a_user_has_deleted_stays_deleted() {
    let mut world = World::memory().await;
    push_with(&mut world, "match: [{ field: number, expr: id }]", "onDelete: { set: { code: \"'gone'\" } }").await;
    run(&world, "hr").await;
    run(&world, "crm").await;
    world.source.rows("/hr", people(1..=4));
    assert_eq!(run(&world, "hr").await.counts.deleted, 1);
    world.pass_minutes(1);
    let restoring = world.run_importer("crm", RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    assert_eq!(restoring.counts.created, 1);
    world.delete("person", "5").await;
    world.source.rows("/hr", people(1..=5));
    assert_eq!((run(&world, "hr").await.counts.passed_over, numbers(&world).await), (1, "1 2 3 4".to_owned()));
}

/// Starts a run of `importer` whose steps wait until `meanwhile` is over, and which sees nothing of what `hidden` links.
async fn overlap(world: &World, importer: &str, hidden: &str, meanwhile: impl AsyncFnOnce()) {
    let earlier = world.request(importer).await;
    let delayed = std::mem::take(&mut *world.host.queued.lock().unwrap());
    meanwhile().await;
    world.spy.hide_keyspaces(Some(&format!("/{hidden}/")));
    world.host.queued.lock().unwrap().extend(delayed);
    assert_eq!(world.finish(&earlier).await.error, None);
    world.spy.hide_keyspaces(None);
}

#[tokio::test]
async fn a_record_that_is_deleted_between_two_first_writes_gets_the_fields_of_both() {
    let database = Sql::postgres().await;
    database.run("CREATE TABLE person (id SERIAL, number text, code text, name text, city text)").await;
    for (mut world, entity) in [(World::memory().await, ""), (database.world().await, "table: person")] {
        push_with(&mut world, "match: [{ field: number, expr: id }]", entity).await;
        overlap(&world, "hr", "crm", async || {
            run(&world, "crm").await;
            world.delete("person", "5").await;
        })
        .await;
        world.source.rows("/hr", (1..=5).map(|id| person(id, "Renamed", "")).collect::<Value>());
        assert_eq!(outcome(&run(&world, "hr").await), "succeeded: read 5, updated 5", "{entity}");
        assert_eq!(outcome(&run(&world, "crm").await), "succeeded: read 5, updated 1, unchanged 4", "{entity}");
        let cities = world.column("person", "city").await;
        assert_eq!(cities[4], cities[0], "{entity}");
    }
}

#[tokio::test]
async fn a_cleared_field_stays_empty_in_a_record_that_was_restored_before_its_other_mapping_has_run() {
    let mut world = World::memory().await;
    push(&mut world, "match: [{ field: number, expr: id }]").await;
    run(&world, "hr").await;
    world.delete("person", "5").await;
    world.pass_minutes(1);
    world.run_importer("crm", RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    world.edit("person", "5", json!({ "city": null })).await;
    assert_eq!(outcome(&run(&world, "crm").await), "succeeded: read 5, unchanged 5");
}

#[tokio::test]
async fn a_record_that_another_mapping_has_adopted_and_a_user_has_deleted_stays_deleted() {
    let mut world = World::memory().await;
    push(&mut world, "match: [{ field: number, expr: id }]").await;
    run(&world, "hr").await;
    world.source.rows("/hr", people(1..=4));
    assert_eq!(run(&world, "hr").await.counts.deleted, 1);
    world.insert("person", json!({ "number": "5" })).await;
    assert_eq!(outcome(&run(&world, "crm").await), "succeeded: read 5, updated 5");
    world.delete("person", "5").await;
    world.source.rows("/hr", people(1..=5));
    assert_eq!((run(&world, "hr").await.counts.passed_over, numbers(&world).await), (1, "1 2 3 4".to_owned()));
}

#[tokio::test]
async fn a_key_whose_stranger_was_given_up_gets_a_record_from_any_mapping() {
    let database = Sql::sqlite().await;
    database.run("CREATE TABLE person (id SERIAL, number text, code text, name text, city text)").await;
    let mut world = database.world().await;
    push_with(&mut world, "match: [{ field: number, expr: id }]", "table: person").await;
    run(&world, "hr").await;
    world.edit("person", "5", json!({ "number": "other" })).await;
    world.source.rows("/hr", people(1..=4));
    run(&world, "hr").await;
    assert_eq!(world.causes().await, ["5: the linked record has other match values"]);
    world.resolve(&world.items().await[0].id, Take::Source).await;
    assert_eq!(outcome(&run(&world, "crm").await), "succeeded: read 5, created 1, updated 4");
}

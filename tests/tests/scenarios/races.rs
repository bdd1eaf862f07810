//! A record goes or changes hands behind Inlet's back: between runs, between a read and a write, or after a lost answer.

use inlet_engine::{Light, Relink, RunOptions, Status};
use inlet_ports::Write;
use inlet_tests::sql::Sql;
use inlet_tests::world::{World, outcome};
use inlet_value::Fault;
use serde_json::json;

use crate::people::{DELETING, People, STAMPED, health, numbers, people, person};
use crate::shop::*;
use crate::strangers::{IN_TABLE, imported, renamed};

scenarios!(an_edit_between_read_and_soft_delete_survives, a_move_makes_no_reference_to_a_record_that_is_gone);

const SOFT: People<'static> = People {
    fields: "number: text, name: text, city: text, deletedAt: datetime",
    entity: "onDelete: { set: { deletedAt: now() } }",
    ..DELETING
};
const ROUTE: &str = "route: { expr: kind, map: [{ from: quote, to: quote }] }";

#[tokio::test]
async fn a_record_that_loses_its_match_value_between_read_and_write_is_left_alone() {
    for (_database, world) in imported(IN_TABLE, 1).await {
        world.source.rows("/people", renamed(1));
        world.spy.before_next_write(world.editing("person", "1", json!({ "number": "other" })).await);
        assert_eq!(outcome(&world.run().await), "partial: read 1, skipped 1, conflicts 1");
        assert_eq!(world.column("person", "name").await, ["Person 1"]);
    }
}

async fn an_edit_between_read_and_soft_delete_survives(mut world: World) {
    SOFT.import(&mut world, people(1..=3)).await;
    world.source.rows("/people", people(1..=2));
    world.spy.before_next_write(world.editing("person", "3", json!({ "name": "Mine" })).await);
    world.run().await;
    assert_eq!(world.causes().await, ["3: changed here, and deleted at the source"]);
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_does_not_take_a_rivals_record_for_its_own() {
    for (_database, world) in imported(IN_TABLE, 1).await {
        world.source.rows("/people", people(1..=2));
        let set = vec![(world.plan().entities[0].position("number").unwrap(), "2".into())];
        world.spy.before_next_write(Write::Create { id: None, set, unique_by: Vec::new() });
        world.spy.lose_answer(0, Fault::transient("the connection broke"));
        assert_eq!(outcome(&world.run().await), "succeeded: read 2, updated 1, unchanged 1");
        assert_eq!(world.column("person", "name").await, ["Person 1", "Person 2"]);
    }
}

#[tokio::test]
async fn a_rivals_record_that_shares_a_value_with_a_lost_create_gets_the_values_that_it_lacks() {
    for (_database, world) in imported(IN_TABLE, 1).await {
        world.source.rows("/people", json!([person(2, "Two", "Rome")]));
        let field = |name| world.plan().entities[0].position(name).unwrap();
        let set = vec![(field("number"), "2".into()), (field("city"), "Rome".into())];
        world.spy.before_next_write(Write::Create { id: None, set, unique_by: Vec::new() });
        world.spy.lose_answer(0, Fault::permanent("the disk is full"));
        assert_eq!(world.run().await.status, Status::Failed);
        world.run().await;
        assert_eq!(world.column("person", "name").await.last().unwrap(), "Two");
    }
}

#[tokio::test]
async fn a_match_value_that_is_edited_while_its_link_is_only_journaled_is_noticed() {
    for (_database, world) in imported(IN_TABLE, 1).await {
        world.source.rows("/people", json!([person(1, "Renamed", "Moved"), person(2, "Two", "Rome")]));
        // The edit makes a second round of writes, whose journal has the results of the first.
        world.spy.before_next_write(world.editing("person", "1", json!({ "name": "Renamed" })).await);
        world.spy.lose_answer(1, Fault::permanent("the disk is full"));
        assert_eq!(world.run().await.status, Status::Failed);
        world.edit("person", "2", json!({ "number": "other" })).await;
        world.run().await;
        assert_eq!(world.causes().await, ["2: the linked record has other match values"]);
    }
}

#[tokio::test]
async fn a_delete_whose_answer_is_lost_is_known_although_its_id_has_passed_on() {
    let (database, world) = imported(IN_TABLE, 3).await.remove(0);
    let last: usize = database.ask("SELECT number FROM person WHERE id = 3").await[0].parse().unwrap();
    world.source.rows("/people", people((1..=3).filter(|id| *id != last)));
    world.spy.lose_answer(0, Fault::permanent("the disk is full"));
    assert_eq!(world.run().await.status, Status::Failed);
    database.run("INSERT INTO person (number) VALUES ('9')").await;
    world.source.rows("/people", people(1..=3));
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, created 1, unchanged 2");
    assert_eq!(numbers(&world).await, "1 2 3 9");
}

fn routed_orders() -> String {
    ORDERS.replace("target: state", "target: customer, ref: customers") + ", " + ROUTE
}

async fn a_move_makes_no_reference_to_a_record_that_is_gone(mut world: World) {
    let quote = "{ key: quote, fields: { number: text, customer: { type: ref, entity: customer } } }";

    Shop { entities: &format!("{}, {quote}", SHOP.entities), mappings: &[CUSTOMERS, &routed_orders()], ..SHOP }
        .push(&mut world)
        .await;
    world.source.rows("/customers", json!([{ "id": 1 }, { "id": 2 }]));
    world.source.rows("/orders", json!([{ "id": 1, "customer": 1, "kind": "order" }]));
    world.run().await;
    world.delete("customer", "1").await;
    assert_eq!(world.run().await.status, Status::Succeeded);

    world.source.rows("/orders", json!([{ "id": 1, "customer": 1, "kind": "quote" }]));
    world.run().await;
    assert_eq!(world.causes().await, ["1: customer: refers to a record of `customers` that was deleted here"]);
    assert_eq!(world.column("order", "number").await, ["1"]);
    world.run_with(RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    assert_eq!(world.column("quote", "number").await, ["1"]);
}

#[tokio::test]
async fn a_stranger_behind_an_unchanged_row_is_a_conflict_and_no_record() {
    for (database, world) in imported(IN_TABLE, 5).await {
        database.run("UPDATE person SET number = 'other' WHERE number = '1'").await;
        world.source.rows("/people", people(1..=4));
        assert_eq!(outcome(&world.run().await), "partial: read 4, unchanged 3, skipped 1, deleted 1, conflicts 1");
        assert_eq!(world.engine.status(world.plan()).await.unwrap()[0].mappings[0].records, 3);
    }
}

#[tokio::test]
async fn a_conflict_names_the_record_that_it_is_about_now() {
    let mut world = World::memory().await;
    DELETING.push(&mut world).await;
    world.source.rows("/people", people([1]));
    for _ in ["the first record", "and one in its place"] {
        let id = world.insert("person", json!({ "number": "1", "name": "Mine" })).await;
        world.run().await;
        assert_eq!(world.items().await[0].record, Some(id));
        world.delete("person", "1").await;
    }
}

#[tokio::test]
async fn a_relink_without_links_finds_a_record_by_its_derived_id() {
    let database = Sql::sqlite().await;
    let (mut first, mut second) = (database.world().await, database.world().await);
    DELETING.import(&mut first, people(1..=2)).await;
    first.edit("person", "1", json!({ "number": "mine" })).await;
    DELETING.push(&mut second).await;
    second.source.rows("/people", people(1..=2));
    second.run_with(RunOptions { relink: Some(Relink::default()), ..RunOptions::default() }).await;
    assert_eq!(second.causes().await, ["1: number: the record had another value before the import"]);
}

#[tokio::test]
async fn a_move_that_has_waited_for_its_reference_counts_as_an_update() {
    let database = Sql::sqlite().await;
    database.run("CREATE TABLE customer (id SERIAL, number text, name text UNIQUE)").await;
    let entities = "{ key: customer, table: customer, fields: { number: text, name: text } },
        { key: order, fields: { number: text, customer: integer } },
        { key: quote, fields: { number: text, customer: integer } }";
    let mappings = &[&*format!("{CUSTOMERS}, missing: delete"), &routed_orders()];
    let mut world = database.world().await;
    Shop { entities, mappings, ..SHOP }.push(&mut world).await;
    let runs =
        [(2, "order", "read 3, created 3"), (3, "quote", "read 3, created 1, updated 1, unchanged 1, deleted 1")];
    for (id, kind, counts) in runs {
        world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }, { "id": id, "name": "Bo" }]));
        world.source.rows("/orders", json!([{ "id": 1, "customer": id, "kind": kind }]));
        assert_eq!(outcome(&world.run().await), format!("succeeded: {counts}"));
    }
}

#[tokio::test]
async fn a_row_that_moves_back_takes_its_soft_deleted_record_without_a_conflict() {
    let mut world = World::memory().await;
    let entities = ["order", "quote"].map(|key| {
        format!("{{ key: {key}, fields: {{ number: text, state: text, gone: boolean }}, onDelete: {{ set: {{ gone: 'true' }} }} }}")
    });
    Shop { entities: &entities.join(", "), mappings: &[&format!("{ORDERS}, {ROUTE}")], ..SHOP }.push(&mut world).await;
    for (kind, state) in [("order", "new"), ("quote", "open"), ("order", "paid")] {
        world.source.rows("/orders", json!([{ "id": 1, "kind": kind, "state": state }]));
        assert_eq!(world.run().await.status, Status::Succeeded);
    }
    assert_eq!(world.column("order", "state").await, ["paid"]);

    world.edit("order", "1", json!({ "gone": true })).await;
    world.source.rows("/orders", json!([{ "id": 1, "kind": "quote", "state": "lost" }]));
    assert_eq!(world.run().await.counts.passed_over, 1);
    world.run_with(RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    assert_eq!(world.column("quote", "state").await, ["lost"]);
}

#[tokio::test]
async fn a_record_that_a_failed_run_has_adopted_counts_after_a_delta() {
    let mut world = World::memory().await;
    STAMPED.import(&mut world, json!([{ "id": 1, "at": hour(1) }])).await;
    world.insert("person", json!({ "number": "2" })).await;
    world.source.rows("/people", json!([{ "id": 2, "name": "Bo", "at": hour(2) }]));
    world.spy.lose_answer(0, Fault::permanent("the disk is full"));
    world.run().await;
    world.run().await;
    assert_eq!(world.engine.status(world.plan()).await.unwrap()[0].mappings[0].records, 2);
}

#[tokio::test]
async fn a_live_record_goes_before_a_soft_deleted_one_whoever_has_deleted_that() {
    let mut world = World::memory().await;
    SOFT.import(&mut world, people(1..=3)).await;
    world.edit("person", "1", json!({ "deletedAt": "2030-01-01T00:00:00Z" })).await;
    world.source.rows("/people", people([1, 3]));
    world.run().await;
    for number in ["1", "2"] {
        world.insert("person", json!({ "number": number })).await;
    }
    world.source.rows("/people", people(1..=3));
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, updated 2, unchanged 1");
}

#[tokio::test]
async fn a_record_with_the_match_values_goes_before_one_with_the_candidate_value() {
    let mut world = World::memory().await;
    People { mapping: "candidates: [{ field: name }]", ..DELETING }.push(&mut world).await;
    world.insert("person", json!({ "number": "1" })).await;
    world.insert("person", json!({ "name": "Person 1" })).await;
    world.source.rows("/people", people([1]));
    assert_eq!(outcome(&world.run().await), "succeeded: read 1, updated 1");
    assert_eq!(world.column("person", "number").await.iter().filter(|number| *number == "1").count(), 1);
}

#[tokio::test]
async fn a_run_that_stops_at_another_database_leaves_no_suspicion_behind() {
    let database = Sql::sqlite().await;
    database.run("CREATE TABLE customer (id SERIAL, number text, name text); CREATE TABLE sale (id SERIAL, number text, state text)").await;
    let entities = "{ key: customer, table: customer }, { key: order, table: sale }";
    let mut world = database.world().await;
    Shop { entities, mappings: &[CUSTOMERS, ORDERS], ..SHOP }.push(&mut world).await;
    ["/customers", "/orders"].into_iter().for_each(|path| world.source.rows(path, people(1..=3)));
    world.run().await;
    database
        .run(
            "CREATE TABLE kept AS SELECT * FROM customer; DELETE FROM customer; UPDATE sale SET number = 'x' || number",
        )
        .await;
    assert_eq!(world.run().await.status, Status::Failed);
    database.run("INSERT INTO customer SELECT * FROM kept; UPDATE sale SET number = replace(number, 'x', '')").await;
    world.run().await;
    assert_eq!(health(&world).await, Light::Green);
}

#[tokio::test]
async fn a_record_that_gets_its_match_value_back_belongs_to_that_key_alone() {
    let mut world = World::memory().await;
    People { mapping: "candidates: [{ field: city }]", ..DELETING }.push(&mut world).await;
    world.insert("person", json!({ "city": "Rome" })).await;
    world.source.rows("/people", people([1]));
    world.run().await;
    world.edit("person", "1", json!({ "number": "mine" })).await;
    world.source.rows("/people", json!([person(1, "Person 1", "Oslo"), person(2, "Person 2", "Rome")]));
    world.run().await;

    world.edit("person", "mine", json!({ "number": "1" })).await;
    world.source.rows("/people", json!([person(1, "Person 1", "Rome"), person(2, "Person 2", "Rome")]));
    world.run().await;
    assert_eq!(world.causes().await, [""; 0]);
    assert_eq!(world.column("person", "name").await, ["Person 1"]);
}

#[tokio::test]
async fn a_row_whose_record_was_deleted_here_gives_way_to_a_rival() {
    let mut world = World::memory().await;
    People { mapping: "candidates: [{ field: city }]", ..DELETING }.import(&mut world, people([2])).await;
    world.delete("person", "2").await;
    world.insert("person", json!({ "city": "Rome" })).await;
    world.source.rows("/people", people(1..=2));
    assert_eq!(outcome(&world.run().await), "succeeded: read 2, updated 1, skipped 1, passedOver 1");
    assert_eq!(numbers(&world).await, "1");
}

#[tokio::test]
async fn a_record_that_is_adopted_once_a_delete_has_made_way_is_referred_to_in_the_same_run() {
    let database = Sql::sqlite().await;
    database.run("CREATE TABLE customer (id SERIAL, number text, name text UNIQUE)").await;
    let entities = "{ key: customer, table: customer }, { key: order, fields: { number: text, customer: integer } }";
    let mappings = &[
        &*format!("{CUSTOMERS}, missing: delete"),
        &ORDERS.replace("target: state", "target: customer, ref: customers"),
    ];
    let mut world = database.world().await;
    Shop { entities, mappings, ..SHOP }.push(&mut world).await;
    for id in [2, 3] {
        database.run(&format!("INSERT INTO customer (number) VALUES ('{id}')")).await;
        world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }, { "id": id, "name": "Bo" }]));
        world.source.rows("/orders", json!([{ "id": id, "customer": id }]));
        assert_eq!(world.run().await.status, Status::Succeeded);
    }
}

#[tokio::test]
async fn a_patch_fills_a_record_that_another_mapping_than_its_base_has_restored() {
    let mut world = World::memory().await;
    let base = format!("{ORDERS}, importer: first");
    let second = "key: lines, importer: second, entity: order, match: [{ field: number, expr: id }]";
    let patch = "key: notes, importer: second, composite: { type: merge, base: orders, link: id }, fields: [{ target: carrier }]";
    Shop { importers: "{ key: first }, { key: second }", mappings: &[&base, second, patch], ..SHOP }
        .push(&mut world)
        .await;
    for path in ["/orders", "/lines", "/notes"] {
        world.source.rows(path, json!([{ "id": 1, "carrier": "ship" }]));
    }
    world.run().await;
    world.run_importer("second", RunOptions::default()).await;
    world.delete("order", "1").await;
    world.run_importer("second", RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    assert_eq!(world.column("order", "carrier").await, ["ship"]);
}

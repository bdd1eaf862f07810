//! Writes that a constraint refuses until another has been made.

use inlet_engine::{Budgets, RunOptions, Status, Take};
use inlet_tests::sql::Sql;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::{PEOPLE, People, people, person};
use crate::shop::{CUSTOMERS, SHOP, Shop};

const IN_TABLE: People<'static> = People {
    entity: "table: person",
    fields: "number: text, name: text, city: text, boss: integer",
    rules: "{ target: name }, { target: city }, { target: boss, ref: people }",
    mapping: "deletes: { marker: gone }",
    ..PEOPLE
};
const ALL: &str = "SELECT id, number, name, boss FROM person ORDER BY id";

/// In several ranges of several batches each. `action` is the foreign key's.
async fn imported(rows: Value, action: &str) -> Vec<(Sql, World)> {
    let mut installations = Vec::new();
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        let columns = "id SERIAL, number text, name text UNIQUE, city text, boss integer REFERENCES person (id)";
        database.run(&format!("CREATE TABLE person ({columns} {action})")).await;
        let mut world =
            database.world().await.with_budgets(Budgets { range_bytes: 1500, batch_keys: 8, ..Budgets::local() });
        IN_TABLE.import(&mut world, rows.clone()).await;
        installations.push((database, world));
    }
    installations
}

fn gone(ids: impl IntoIterator<Item = usize>) -> Value {
    ids.into_iter().map(|id| json!({ "id": id, "gone": true })).collect()
}

/// Twice as many people as are in the hierarchy, so that the guard lets that go.
fn hierarchy(size: usize, boss: fn(usize) -> usize) -> Value {
    let boss = |id| Some(boss(id)).filter(|boss| id <= size && *boss > 0);
    (1..=2 * size).map(|id| json!({ "id": id, "name": format!("Person {id}"), "boss": boss(id) })).collect()
}

#[tokio::test]
async fn unique_values_that_shift_by_one_land_in_one_run_and_go_back_in_one_undo() {
    for (database, world) in imported(people(1..=50), "").await {
        let before = database.ask(ALL).await;
        let shifted = (1..=50).map(|id| person(id, &format!("Person {}", id + 1), "Rome"));
        world.source.rows("/people", shifted.collect::<Value>());
        let run = world.run().await;
        assert_eq!(outcome(&run), "succeeded: read 50, updated 50");
        assert_eq!(outcome(&world.undo(&run).await), "succeeded: updated 50");
        assert_eq!(database.ask(ALL).await, before);
    }
}

async fn assert_goes_and_comes_back(size: usize, boss: fn(usize) -> usize, action: &str) {
    for (database, world) in imported(hierarchy(size, boss), action).await {
        let before = database.ask(ALL).await;
        world.source.rows("/people", gone(1..=size));
        let run = world.run().await;
        assert_eq!(outcome(&run), format!("succeeded: read {size}, deleted {size}"));
        assert_eq!(outcome(&world.undo(&run).await), format!("succeeded: created {size}"));
        assert_eq!(database.ask(ALL).await, before);
    }
}

#[tokio::test]
async fn a_deep_chain_goes_in_one_run_and_comes_back_in_one_undo() {
    assert_goes_and_comes_back(100, |id| id - 1, "").await;
}

#[tokio::test]
async fn so_does_a_tree_whose_foreign_key_would_cascade() {
    assert_goes_and_comes_back(73, |id| id / 2, "ON DELETE CASCADE").await;
}

#[tokio::test]
async fn so_do_records_that_refer_to_each_other() {
    assert_goes_and_comes_back(3, |id| id % 3 + 1, "").await;
}

#[tokio::test]
async fn an_undo_goes_through_its_ranges_again_while_that_helps() {
    for (database, world) in imported(people([1]), "").await {
        let before = database.ask(ALL).await;
        let chain = "UPDATE person SET boss = NEW.id - 1 WHERE id = NEW.id;";
        let body = match database {
            Sql::Sqlite(..) => format!("BEGIN {chain} END"),
            Sql::Postgres(_) => {
                let function =
                    format!("CREATE FUNCTION chain() RETURNS trigger AS $$ BEGIN {chain} RETURN NULL; END $$");
                database.run(&format!("{function} LANGUAGE plpgsql")).await;
                "EXECUTE FUNCTION chain()".to_owned()
            }
        };
        database.run(&format!("CREATE TRIGGER chain AFTER INSERT ON person FOR EACH ROW {body}")).await;
        world.source.rows("/people", people(1..=60));
        let undo = world.undo(&world.run().await).await;
        assert_eq!((outcome(&undo).as_str(), undo.notices), ("succeeded: deleted 59", vec![]));
        assert_eq!(database.ask(ALL).await, before);
    }
}

#[tokio::test]
async fn a_new_row_takes_the_value_of_a_missing_one_and_is_referred_to_in_the_same_run() {
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        let schema = "CREATE TABLE customer (id SERIAL, number text, name text UNIQUE);
            CREATE TABLE sale (id SERIAL, number text, customer integer REFERENCES customer (id))";
        database.run(schema).await;
        let entities = "{ key: customer, table: customer, fields: { number: text, name: text } },
            { key: order, table: sale, fields: { number: text, customer: integer } }";
        let orders = "key: orders, entity: order, match: [{ field: number, expr: id }], missing: delete, \
            fields: [{ target: customer, ref: customers }]";
        let mut world = database.world().await;
        let mappings = &[&*format!("{CUSTOMERS}, missing: delete"), orders];
        Shop { entities, mappings, ..crate::shop::SHOP }.push(&mut world).await;
        let list = |id: usize| {
            world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }, { "id": id, "name": "Bo" }]));
            world.source.rows("/orders", json!([{ "id": 1, "customer": 1 }, { "id": id, "customer": id }]));
        };
        list(2);
        world.run().await;
        list(3);
        assert_eq!(outcome(&world.run().await), "succeeded: read 4, created 2, unchanged 2, deleted 2");
        let sales = "SELECT s.number, c.number FROM sale s JOIN customer c ON c.id = s.customer ORDER BY 1";
        assert_eq!(database.ask(sales).await, ["1|1", "3|3"]);
    }
}

#[tokio::test]
async fn a_value_that_the_guard_holds_stays_although_its_row_is_tried_again() {
    for (database, world) in imported(people(1..=20), "").await {
        let shifted = (1..=20).map(|id| json!({ "id": id, "name": format!("Person {}", id + 1) }));
        world.source.rows("/people", shifted.collect::<Value>());
        assert_eq!(outcome(&world.run().await), "partial: read 20, updated 20, held 20");
        assert_eq!(database.ask("SELECT DISTINCT city FROM person").await, ["Rome"]);
    }
}

#[tokio::test]
async fn a_decision_holds_for_the_further_tries_of_its_write() {
    for (database, world) in imported(people(1..=2), "").await {
        database.run("UPDATE person SET name = 'Mine ' || number").await;
        world.source.rows("/people", json!([person(1, "Mine 2", "Rome"), person(2, "Mine 1", "Rome")]));
        assert_eq!(world.run().await.counts.conflicts, 2);
        assert_eq!(outcome(&world.resolve(&world.items().await[0].group, Take::Source).await), "succeeded: updated 2");
        assert_eq!(world.column("person", "name").await, ["Mine 2", "Mine 1"]);
    }
}

#[tokio::test]
async fn an_undo_that_is_refused_is_partial_and_can_be_repeated() {
    for (database, world) in imported(people(1..=8), "").await {
        world.source.rows(
            "/people",
            json!([{ "id": 1, "gone": true }, { "id": 2, "gone": true }, person(3, "Renamed", "Rome")]),
        );
        let run = world.run().await;
        database.run("UPDATE person SET name = 'Person 1' WHERE number = '8'").await;
        let undo = world.undo(&run).await;
        assert_eq!(outcome(&undo), "partial: created 1, updated 1, skipped 1");
        assert!(
            undo.notices[0].starts_with("Not taken back: person") && undo.notices[0].contains("(key 1)"),
            "{undo:?}"
        );
        assert_eq!(world.undo(&run).await.status, Status::Partial);

        database.run("UPDATE person SET name = 'Person 8' WHERE number = '8'").await;
        let undo = world.undo(&run).await;
        assert_eq!((outcome(&undo).as_str(), undo.notices), ("succeeded: created 1", vec![]));
        assert_eq!(world.column("person", "name").await, (1..=8).map(|id| format!("Person {id}")).collect::<Vec<_>>());
        let refusal = world.engine.undo(world.key(), &run.run, false).await.unwrap_err();
        assert!(refusal.to_string().contains("has undone it already"), "{refusal}");
    }
}

/// People's names are unique, and orders refer to people.
async fn people_with_orders(database: &Sql) -> World {
    let schema = "CREATE TABLE customer (id SERIAL, number text, name text UNIQUE);
        CREATE TABLE sale (id SERIAL, number text, customer integer)";
    database.run(schema).await;
    let entities = "{ key: customer, table: customer, fields: { number: text, name: text } },
        { key: order, table: sale, fields: { number: text, customer: integer } }";
    let orders = "key: orders, entity: order, match: [{ field: number, expr: id }], fields: [{ target: customer, ref: customers }]";
    let mut world = database.world().await;
    Shop { entities, mappings: &[&format!("{CUSTOMERS}, missing: delete"), orders], ..SHOP }.push(&mut world).await;
    world
        .source
        .rows("/customers", json!([{ "id": 1, "name": "A" }, { "id": 2, "name": "B" }, { "id": 3, "name": "C" }]));
    world.source.rows("/orders", json!([{ "id": 1, "customer": 1 }, { "id": 2, "customer": 3 }]));
    world.run().await;
    world
}

#[tokio::test]
async fn a_reference_follows_a_record_that_is_restored_only_after_a_delete_has_freed_its_name() {
    let database = Sql::postgres().await;
    let world = people_with_orders(&database).await;
    world.delete("customer", "1").await;
    world.source.rows("/customers", json!([{ "id": 1, "name": "B" }, { "id": 3, "name": "C" }]));
    let run = world.run_with(RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    assert_eq!(run.status, Status::Succeeded);
    let sales = "SELECT s.number, c.number FROM sale s LEFT JOIN customer c ON c.id = s.customer ORDER BY 1";
    assert_eq!(database.ask(sales).await, ["1|1", "2|3"]);
}

#[tokio::test]
async fn a_record_that_was_deleted_here_is_not_counted_when_its_row_has_waited_for_a_refused_one() {
    let database = Sql::postgres().await;
    let world = people_with_orders(&database).await;
    world.delete("order", "2").await;
    world
        .source
        .rows("/customers", json!([{ "id": 1, "name": "A" }, { "id": 3, "name": "C" }, { "id": 4, "name": "B" }]));
    world.source.rows("/orders", json!([{ "id": 1, "customer": 1 }, { "id": 2, "customer": 4 }]));
    assert_eq!(world.run().await.status, Status::Succeeded);
    assert_eq!(world.engine.status(world.plan()).await.unwrap()[0].mappings[1].records, 1);
}

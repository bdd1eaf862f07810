//! A record that comes back gets the fields of all its mappings again, and references follow it.

use inlet_engine::{Mode, RunOptions, Status};
use inlet_tests::sql::Sql;
use inlet_tests::world::World;
use serde_json::{Value, json};

use crate::people::list_changes;
use crate::shop::*;

scenarios!(a_second_mapping_fills_its_fields_again);

const STREAMS: &str =
    "{ key: notes, incremental: { field: at, arg: since } }, { key: orders, incremental: { field: at, arg: since } }";

/// The ways in which the mapping `notes` may find a customer.
const FINDERS: [&str; 3] = [
    "match: [{ field: number, expr: id }]",
    "match: [{ field: name, expr: name }]",
    "match: [{ field: code, expr: id }], candidates: [{ field: name }]",
];

fn list_customers(world: &World, ids: &[usize]) {
    world
        .source
        .rows("/customers", ids.iter().map(|id| json!({ "id": id, "name": format!("C{id}") })).collect::<Value>());
}

/// A row for each of the first three customers, of which a delta lists only the first.
fn list_old_rows(world: &World, path: &str) {
    let row = |id: usize| {
        let at = hour(if id == 1 { 5 } else { 1 });
        json!({ "id": id, "name": format!("C{id}"), "email": format!("{id}@example.com"), "customer": id, "at": at })
    };
    list_changes(world, path, (1..=3).map(row).collect());
}

/// The follower runs in the customers' importer, `first`, or in `second`.
async fn push(world: &mut World, entities: &str, follower: &str, importer: &str) {
    let (customers, follower) =
        (format!("{CUSTOMERS}, missing: delete, importer: first"), format!("{follower}, importer: {importer}"));
    let importers = "{ key: first }, { key: second }";
    Shop { entities, streams: STREAMS, importers, mappings: &[&customers, &follower], ..SHOP }.push(world).await;
}

async fn run_both(world: &World, first: RunOptions) {
    for (importer, options) in [("first", first), ("second", RunOptions::default())] {
        let run = world.run_importer(importer, options).await;
        assert_eq!(run.status, Status::Succeeded, "{run:?} {:?}", world.causes().await);
    }
}

async fn assert_is_back_to_deltas(world: &World) {
    for importer in ["first", "second"] {
        let run = world.run_importer(importer, RunOptions::default()).await;
        assert!(run.mappings.iter().all(|it| it.mapping == "customers" || it.mode == Mode::Delta), "{run:?}");
    }
}

async fn assert_fields_return(world: &mut World, table: &str, finder: &str, importer: &str) {
    let entity =
        format!("{{ key: customer, fields: {{ number: text, name: text, code: text, email: text }}, {table} }}");
    push(world, &entity, &format!("key: notes, entity: customer, {finder}, fields: [{{ target: email }}]"), importer)
        .await;
    list_old_rows(world, "/notes");
    for ids in [&[1, 2, 3][..], &[1, 2], &[1, 2, 3]] {
        list_customers(world, ids);
        run_both(world, RunOptions::default()).await;
    }
    let whole = [1, 2, 3].map(|id| format!("{id}@example.com"));
    assert_eq!(world.column("customer", "email").await, whole, "{finder} in {importer}");
    world.delete("customer", "2").await;
    run_both(world, RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
    assert_eq!(world.column("customer", "email").await, whole, "{finder} in {importer}, restored");
    assert_is_back_to_deltas(world).await;
}

#[tokio::test]
async fn a_record_that_the_application_enters_again_gets_the_fields_of_an_incremental_mapping() {
    let mut world = World::memory().await;
    assert_fields_return(&mut world, "", FINDERS[0], "second").await;
    world.delete("customer", "3").await;
    world.insert("customer", json!({ "number": "3" })).await;
    run_both(&world, RunOptions::default()).await;
    assert_eq!(world.column("customer", "email").await[2], "3@example.com");
    assert_is_back_to_deltas(&world).await;
}

async fn a_second_mapping_fills_its_fields_again(mut world: World) {
    assert_fields_return(&mut world, "", FINDERS[2], "first").await;
}

#[tokio::test]
async fn it_does_so_from_any_importer_however_it_finds_the_record_and_whatever_gives_the_ids() {
    for (finder, importer) in FINDERS.into_iter().flat_map(|finder| [(finder, "first"), (finder, "second")]) {
        assert_fields_return(&mut World::memory().await, "", finder, importer).await;
        for database in [Sql::sqlite().await, Sql::postgres().await] {
            database.run("CREATE TABLE customer (id SERIAL, number text, name text, code text, email text)").await;
            assert_fields_return(&mut database.world().await, "table: customer", finder, importer).await;
        }
    }
}

#[tokio::test]
async fn incremental_references_follow_to_the_new_id() {
    let entities = "{ key: customer, table: customer, fields: { number: text, name: text } },
        { key: order, table: sale, fields: { number: text, customer: integer } }";
    let orders = "key: orders, entity: order, match: [{ field: number, expr: id }], fields: [{ target: customer, ref: customers }]";
    let sales = "SELECT s.number, c.number FROM sale s LEFT JOIN customer c ON c.id = s.customer ORDER BY 1";
    for importer in ["first", "second"] {
        for database in [Sql::sqlite().await, Sql::postgres().await] {
            let schema = "CREATE TABLE customer (id SERIAL, number text, name text);
                CREATE TABLE sale (id SERIAL, number text, customer integer)";
            database.run(schema).await;
            let mut world = database.world().await;
            push(&mut world, entities, orders, importer).await;
            list_old_rows(&world, "/orders");
            list_customers(&world, &[1, 2]);
            world.run_importer("first", RunOptions::default()).await;
            // On SQLite, customer 4 gets the id that customer 3 had.
            for ids in [&[1, 2, 3][..], &[1, 2], &[1, 2, 4], &[1, 2, 3, 4]] {
                list_customers(&world, ids);
                run_both(&world, RunOptions::default()).await;
            }
            assert_eq!(database.ask(sales).await, ["1|1", "2|2", "3|3"]);
            world.delete("customer", "2").await;
            run_both(&world, RunOptions { restore_deleted: true, ..RunOptions::default() }).await;
            assert_eq!(database.ask(sales).await, ["1|1", "2|2", "3|3"]);
            assert_is_back_to_deltas(&world).await;
        }
    }
}

#[tokio::test]
async fn a_record_that_an_undo_restores_gets_what_the_other_mapping_passed_over() {
    let mut world = World::memory().await;
    let notes = format!("key: notes, entity: customer, {}, fields: [{{ target: email }}]", FINDERS[0]);
    push(&mut world, "{ key: customer, fields: { number: text, name: text, email: text } }", &notes, "second").await;
    list_old_rows(&world, "/notes");
    list_customers(&world, &[1, 2, 3]);
    run_both(&world, RunOptions::default()).await;
    list_customers(&world, &[1, 2]);
    let deleting = world.run_importer("first", RunOptions::default()).await;
    let rows = json!([{ "id": 3, "email": "new", "at": hour(6) }, { "id": 1, "email": "newer", "at": hour(8) }]);
    list_changes(&world, "/notes", rows);
    world.run_importer("second", RunOptions::default()).await;
    world.undo(&deleting).await;
    world.run_importer("second", RunOptions::default()).await;
    assert_eq!(world.column("customer", "email").await, ["newer", "2@example.com", "new"]);
}

#[tokio::test]
async fn a_patch_returns_with_a_record_that_another_mapping_than_its_parent_brings_back() {
    let mut world = World::memory().await;
    let creator = "key: notes, entity: order, match: [{ field: number, expr: id }], missing: delete, importer: first";
    let (orders, patch) = (format!("{ORDERS}, importer: first"), format!("{LINES}, importer: second"));
    let importers = "{ key: first }, { key: second }";
    Shop { importers, mappings: &[creator, &orders, &patch], ..STAMPED_SHOP }.push(&mut world).await;
    list_orders(&world, &[(1, 5), (2, 1)]);
    list_lines(&world, &[(1, 1, 5), (2, 2, 1)]);
    for ids in [json!([{ "id": 1 }, { "id": 2 }]), json!([{ "id": 1 }]), json!([{ "id": 1 }, { "id": 2 }])] {
        world.source.rows("/notes", ids);
        run_both(&world, RunOptions::default()).await;
    }
    assert_eq!(lines(&world).await, ["1×5", "2×1"]);
    list_lines(&world, &[(2, 2, 6)]);
    run_both(&world, RunOptions::default()).await;
    assert_eq!(lines(&world).await, ["1×5", "2×6"]);
}

#[tokio::test]
async fn references_follow_from_the_mapping_itself_and_from_children() {
    let entities = "{ key: customer, table: customer, fields: { number: text, parent: integer } },
        { key: order, fields: { number: text, state: text, lines: array } }";
    let customers =
        CUSTOMERS.replace("{ target: name }", "{ target: parent, ref: customers }") + ", deletes: { marker: gone }";
    let children = LINES.replace("{ target: count, type: integer }", "{ target: buyer, expr: count, ref: customers }");
    let streams = STAMPED_SHOP.streams.to_owned() + ", { key: customers, incremental: { field: at, arg: since } }";
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        database.run("CREATE TABLE customer (id SERIAL, number text, parent integer)").await;
        let mut world = database.world().await;
        Shop { entities, streams: &streams, mappings: &[&customers, ORDERS, &children], ..SHOP }.push(&mut world).await;
        list_orders(&world, &[(1, 0), (2, 5)]);
        list_lines(&world, &[(1, 1, 1), (2, 2, 3)]);
        let others = [json!({ "id": 2, "parent": 1, "at": hour(0) }), json!({ "id": 3, "at": hour(1) })];
        for (at, gone) in [(2, false), (3, true), (4, false)] {
            let first = json!({ "id": 1, "gone": gone, "at": hour(at) });
            list_changes(&world, "/customers", others.iter().cloned().chain([first]).collect());
            assert_eq!(world.run().await.status, Status::Succeeded);
            database.run("INSERT INTO customer (number) VALUES ('theirs')").await;
        }
        assert_eq!(referred(&world, "customer", "parent", "customer").await[1], "<1>");
        assert_eq!(referred(&world, "order", "lines", "customer").await[0], r#"[{"line":1,"buyer":"<1>"}]"#);
    }
}

//! Writes that a constraint refuses until another has been made.

use inlet_core::Budgets;
use inlet_core::run::Status;
use inlet_tests::sql::Sql;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::{PEOPLE, People, people, person};

const IN_TABLE: People<'static> = People { entity: "table: person", mapping: "deletes: { marker: gone }", ..PEOPLE };
const ALL: &str = "SELECT id, number, name, boss FROM person ORDER BY id";

async fn imported(rows: usize, batch_keys: usize) -> Vec<(Sql, World)> {
    let mut installations = Vec::new();
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        let columns =
            "id SERIAL, number text, name text UNIQUE, city text, note text, boss integer REFERENCES person (id)";
        database.run(&format!("CREATE TABLE person ({columns})")).await;
        let mut world = database.world().await.with_budgets(Budgets { batch_keys, ..Budgets::local() });
        IN_TABLE.import(&mut world, people(1..=rows)).await;
        installations.push((database, world));
    }
    installations
}

fn gone(ids: impl IntoIterator<Item = usize>) -> Value {
    ids.into_iter().map(|id| json!({ "id": id, "gone": true })).collect()
}

/// Each of the first `depth` has the one before as its boss.
async fn chain(database: &Sql, depth: usize) {
    let boss = "SELECT id FROM person AS boss WHERE CAST(boss.number AS integer) = CAST(person.number AS integer) - 1";
    database.run(&format!("UPDATE person SET boss = ({boss}) WHERE CAST(number AS integer) <= {depth}")).await;
}

#[tokio::test]
async fn unique_values_that_shift_by_one_land_in_one_run_and_go_back_in_one_undo() {
    for (database, world) in imported(50, 1000).await {
        let before = database.ask(ALL).await;
        let shifted = (1..=50).map(|id| person(id, &format!("Person {}", id + 1), "Rome"));
        world.source.rows("/people", shifted.collect::<Value>());
        let run = world.run().await;
        assert_eq!(outcome(&run), "succeeded: read 50, updated 50");
        assert_eq!(outcome(&world.undo(&run).await), "succeeded: updated 50");
        assert_eq!(database.ask(ALL).await, before);
    }
}

#[tokio::test]
async fn a_deep_chain_goes_in_one_run_and_comes_back_in_one_undo() {
    for (database, world) in imported(200, 1000).await {
        chain(&database, 100).await;
        let before = database.ask(ALL).await;
        world.source.rows("/people", gone(1..=100));
        let run = world.run().await;
        assert_eq!(outcome(&run), "succeeded: read 100, deleted 100");
        assert_eq!(outcome(&world.undo(&run).await), "succeeded: created 100");
        assert_eq!(database.ask(ALL).await, before);
    }
}

#[tokio::test]
async fn an_undo_goes_through_its_batches_again_while_that_helps() {
    for (database, world) in imported(10, 2).await {
        let before = database.ask(ALL).await;
        world.source.rows("/people", people(1..=20));
        let run = world.run().await;
        let link = |id: usize| {
            format!(
                "UPDATE person SET boss = (SELECT id FROM person WHERE number = '{}') WHERE number = '{id}';",
                id - 1
            )
        };
        database.run(&(12..=20).map(link).collect::<String>()).await;
        let undo = world.undo(&run).await;
        assert_eq!((outcome(&undo).as_str(), undo.notices), ("succeeded: deleted 10", vec![]));
        assert_eq!(database.ask(ALL).await, before);
    }
}

#[tokio::test]
async fn an_undo_that_is_refused_is_partial_and_can_be_repeated() {
    for (database, world) in imported(8, 1000).await {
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

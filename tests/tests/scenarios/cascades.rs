//! The application's rows that hang on an imported record by `ON DELETE CASCADE`.

use inlet_tests::sql::Sql;
use inlet_tests::world::World;

use crate::people::{DELETING, People, people};

/// Three people, of whom the second has a memo.
async fn with_a_memo(database: &Sql) -> World {
    let schema = "CREATE TABLE person (id SERIAL, number text, name text, city text, note text);
        CREATE TABLE memo (person int REFERENCES person ON DELETE CASCADE, body text)";
    database.run(schema).await;
    let mut world = database.world().await;
    People { entity: "table: person", ..DELETING }.import(&mut world, people(1..=3)).await;
    database.run("INSERT INTO memo SELECT id, 'Call back' FROM person WHERE number = '2'").await;
    world
}

#[tokio::test]
async fn a_delete_waits_until_the_rows_that_it_would_take_with_it_are_gone() {
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        let world = with_a_memo(&database).await;
        world.source.rows("/people", people([1, 3]));
        assert_eq!(world.run().await.counts.deleted, 0);
        let causes = world.causes().await;
        assert!(causes.len() == 1 && causes[0].contains("rows of `memo` refer to it"), "{causes:?}");
        assert_eq!(database.ask("SELECT body FROM memo").await, ["Call back"]);

        database.run("DELETE FROM memo").await;
        assert_eq!(world.run().await.counts.deleted, 1);
        assert_eq!(world.column("person", "number").await, ["1", "3"]);
        assert_eq!(world.causes().await, [""; 0]);
    }
}

#[tokio::test]
async fn an_undo_leaves_a_record_that_other_rows_hang_on() {
    for database in [Sql::sqlite().await, Sql::postgres().await] {
        let world = with_a_memo(&database).await;
        let import = world.engine.runs(world.key(), None, None, 1).await.unwrap().remove(0);
        let undo = world.undo(&import).await;
        assert!(undo.notices.concat().contains("rows of `memo` refer to it"), "{:?}", undo.notices);
        assert_eq!(world.column("person", "number").await, ["2"]);
        assert_eq!(database.ask("SELECT body FROM memo").await, ["Call back"]);
    }
}

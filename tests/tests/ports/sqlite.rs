//! The SQLite target beside an application with tables and habits of its own.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Entity, TargetKind};
use inlet_ports::{IdSource, Outcome, Target, Write};
use inlet_value::FieldType;
use rusqlite::Connection;
use tempfile::TempDir;

use crate::entities::{
    create, customer, delete_for_restoring, entity, find, plan, read, record, target, update, value, write,
};

struct Application {
    folder: TempDir,
    database: Connection,
    target: Arc<dyn Target>,
}

impl Application {
    fn with(schema: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let database = Connection::open(folder.path().join("inlet.db")).unwrap();
        database.execute_batch(schema).unwrap();
        Self { target: target(&inlet_local::open(folder.path(), None).unwrap().ports), folder, database }
    }

    fn ask(&self, query: &str) -> String {
        self.database.query_one(query, [], |row| row.get(0)).unwrap()
    }

    async fn write(&self, writes: &[Write]) -> Vec<String> {
        write(&*self.target, &customer(), writes).await
    }
}

#[tokio::test]
async fn its_table_and_journal_mode_are_never_altered() {
    let app =
        Application::with("CREATE TABLE item (id TEXT PRIMARY KEY, number INT); INSERT INTO item VALUES ('a', 1)");
    let schema = "SELECT group_concat(sql) FROM sqlite_schema";
    let before = app.ask(schema);
    app.target.prepare(&customer()).await.unwrap();
    assert_eq!(find(&*app.target, &customer(), "[1]").await, ["a"]);
    assert_eq!((app.ask(schema), &*app.ask("PRAGMA journal_mode")), (before, "delete"));
    let fault = app.target.probe(&customer()).await.unwrap_err().to_string();
    assert!(fault.contains("the table `item` has no column `name`"), "{fault}");
}

#[tokio::test]
async fn a_table_that_cannot_serve_is_named() {
    let app = Application::with("CREATE TABLE pair (id INT, number INT, name TEXT, PRIMARY KEY (id, number))");
    for (table, cause) in [("nowhere", "has no table `nowhere`"), ("main.pair", "has no unique column `id`")] {
        let entity = Entity { table: Some(table.into()), ..customer() };
        let fault = app.target.probe(&entity).await.unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
    let ports = inlet_local::open(app.folder.path(), None).unwrap().ports;
    assert!(ports.targets.open(&plan(Some(TargetKind::DynamoDb))).err().unwrap().to_string().contains("--stack"));
}

#[tokio::test]
async fn its_own_ids_and_defaults_come_back() {
    for (id, source) in [
        ("INTEGER PRIMARY KEY", IdSource::Recycled),
        ("INTEGER PRIMARY KEY AUTOINCREMENT", IdSource::Assigned),
        ("BIGINT PRIMARY KEY", IdSource::Recycled),
    ] {
        let app = Application::with(&format!("CREATE TABLE Item (ID {id}, Number INT, name TEXT DEFAULT 'new')"));
        assert_eq!(app.target.probe(&customer()).await.unwrap().ids, source);
        let outcomes = app.target.write(&customer(), &[create("", "[7]"), create("", "[]")]).await.unwrap();
        assert_eq!(outcomes, [record("1", r#"[7, "new"]"#), record("2", r#"[null, "new"]"#)].map(Outcome::Stored));
        assert_eq!(
            app.write(&[update(record("1", "[7, null]"), 0, "8"), create("2", "[]")]).await,
            ["written", "stale"]
        );
    }
}

#[tokio::test]
async fn what_a_trigger_does_is_reported_or_taken_back() {
    let app = Application::with(
        "CREATE TABLE item (id TEXT PRIMARY KEY, number INT, name TEXT);
         CREATE TRIGGER tidy AFTER INSERT ON item BEGIN
            UPDATE item SET name = upper(name) WHERE id = new.id;
            SELECT RAISE(FAIL, 'not two') WHERE new.number = 2;
            SELECT RAISE(ROLLBACK, 'not three') WHERE new.number = 3;
         END",
    );
    let outcomes = app.target.write(&customer(), &[create("a", r#"[1, "ada"]"#)]).await.unwrap();
    assert_eq!(outcomes, [Outcome::Stored(record("a", r#"[1, "ADA"]"#))]);
    let writes = [create("b", "[1]"), create("c", "[2]"), create("d", "[3]"), create("e", "[4]")];
    assert_eq!(app.write(&writes).await, ["written", "not two", "not three", "written"]);
    assert_eq!(app.ask("SELECT group_concat(id ORDER BY id) FROM item"), "a,b,e");
}

#[tokio::test]
async fn a_broken_constraint_costs_one_row_and_replaces_nothing() {
    let app = Application::with(
        "CREATE TABLE known (number INTEGER PRIMARY KEY); INSERT INTO known VALUES (1);
         CREATE TABLE item (
            id TEXT PRIMARY KEY ON CONFLICT REPLACE,
            number INT REFERENCES known DEFERRABLE INITIALLY DEFERRED,
            name TEXT NOT NULL UNIQUE ON CONFLICT REPLACE
         )",
    );
    let rows = [
        ("a", r#"[1,"A"]"#),
        ("b", r#"[1,"A"]"#),
        ("c", r#"[9,"C"]"#),
        ("d", "[1]"),
        ("a", r#"[1,"Z"]"#),
        ("e", r#"[1,"E"]"#),
    ];
    let expected = [
        "written",
        "UNIQUE constraint failed: item.name",
        "FOREIGN KEY constraint failed",
        "NOT NULL constraint failed: item.name",
        "stale",
        "written",
    ];
    assert_eq!(app.write(&rows.map(|(id, row)| create(id, row))).await, expected);
    assert_eq!(app.ask("SELECT group_concat(id || name ORDER BY id) FROM item"), "aA,eE");
}

#[tokio::test]
async fn a_column_that_would_change_a_value_refuses_it() {
    for (declared, kind, exact, changed) in [
        ("REAL", FieldType::Decimal, "0.1", "1234567890123456.78"),
        ("DECIMAL(20,2)", FieldType::Decimal, "9007199254740993", "0.12345678901234567890"),
        ("DOUBLE", FieldType::Integer, "9007199254740992", "9007199254740993"),
        ("INTEGER", FieldType::Text, r#""7""#, r#""007""#),
        ("STRING", FieldType::Text, r#""A-1""#, r#""1e3""#),
    ] {
        let app = Application::with(&format!("CREATE TABLE item (id TEXT PRIMARY KEY, x {declared})"));
        let entity = entity(&[("x", kind)]);
        let writes = [create("a", &format!("[{exact}]")), create("b", &format!("[{changed}]"))];
        let outcomes = write(&*app.target, &entity, &writes).await;
        assert!(outcomes[0] == "written" && outcomes[1].contains("can't hold the value exactly"), "{outcomes:?}");
        assert_eq!(read(&*app.target, &entity, "a").await.unwrap().values, [value(exact)]);
        assert_eq!(find(&*app.target, &entity, &format!("[{exact}]")).await, ["a"]);
    }
}

#[tokio::test]
async fn its_records_in_inlets_table_get_ids_and_are_found() {
    let app = Application::with("");
    app.target.prepare(&customer()).await.unwrap();
    let indexes = "SELECT coalesce(group_concat(name), '') FROM sqlite_schema WHERE sql LIKE 'CREATE INDEX%'";
    assert_eq!(app.ask(indexes), "");
    let id = app.ask("INSERT INTO item (number) VALUES (7) RETURNING id");
    app.target.prepare(&customer()).await.unwrap();
    assert_eq!(app.ask(indexes), "item by number");
    assert_eq!(find(&*app.target, &customer(), "[7]").await, [id]);
}

#[tokio::test]
async fn a_write_waits_for_its_transaction_and_then_sees_its_edit() {
    let mut app = Application::with(
        "CREATE TABLE item (id TEXT PRIMARY KEY, number INT, name TEXT); INSERT INTO item VALUES ('a', 1, 'Ada');
         BEGIN IMMEDIATE; UPDATE item SET name = 'Edited'",
    );
    let writes = [update(record("a", r#"[1, "Ada"]"#), 1, r#""Source""#)];
    let database = std::mem::replace(&mut app.database, Connection::open_in_memory().unwrap());
    let commit = std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(200));
        database.execute_batch("COMMIT").unwrap();
    });
    assert_eq!(app.write(&writes).await, ["stale"]);
    commit.join().unwrap();
}

#[tokio::test]
async fn a_database_that_was_deleted_is_not_read_any_longer() {
    let app = Application::with("CREATE TABLE item (id TEXT PRIMARY KEY, number INT, name TEXT)");
    app.write(&[create("a", "[1]")]).await;
    std::fs::remove_file(app.folder.path().join("inlet.db")).unwrap();
    app.target.prepare(&customer()).await.unwrap();
    assert_eq!(read(&*app.target, &customer(), "a").await, None);
    assert!(app.folder.path().join("inlet.db").exists());
}

#[tokio::test]
async fn a_restored_row_has_every_column_back_and_yields_an_id_that_was_reused() {
    let app = Application::with(
        "CREATE TABLE item (id INTEGER PRIMARY KEY, number INT, name TEXT, photo, rate, twice AS (number * 2));
         INSERT INTO item VALUES (1, 7, NULL, x'00ff', 2.0)",
    );
    let restore = delete_for_restoring(&*app.target, &customer(), "1").await;
    app.database.execute_batch("INSERT INTO item (number) VALUES (8)").unwrap();
    assert_eq!(app.target.write(&customer(), &[restore]).await.unwrap(), [Outcome::Stored(record("2", "[7, null]"))]);
    assert_eq!(
        app.ask("SELECT concat_ws(' ', quote(photo), quote(rate), twice) FROM item WHERE id = 2"),
        "X'00FF' 2.0 14"
    );
}

#[tokio::test]
async fn its_edit_of_another_field_is_not_reported_as_the_writes_doing() {
    let app = Application::with(
        "CREATE TABLE item (id TEXT PRIMARY KEY, number INT, name TEXT DEFAULT ''); INSERT INTO item VALUES ('a', 1, 'Edited')",
    );
    let outcomes = app.target.write(&customer(), &[update(record("a", r#"[1, "Ada"]"#), 0, "2")]).await.unwrap();
    assert_eq!(outcomes, [Outcome::Stored(record("a", r#"[2, "Ada"]"#))]);
}

#[tokio::test]
async fn of_many_new_records_only_the_taken_and_the_refused_one_stay_out() {
    let app = Application::with("");
    app.target.prepare(&customer()).await.unwrap();
    app.database
        .execute_batch("CREATE UNIQUE INDEX one ON item (number); INSERT INTO item VALUES ('5', -1, NULL)")
        .unwrap();
    let row = |id: usize| match id {
        20 => "[19]".to_owned(),
        _ if id.is_multiple_of(3) => format!("[{id}]"),
        _ => format!(r#"[{id}, "Name"]"#),
    };
    let outcomes = app.write(&Vec::from_iter((0..70).map(|id| create(&id.to_string(), &row(id))))).await;
    let others: Vec<_> = outcomes.iter().map(String::as_str).enumerate().filter(|it| it.1 != "written").collect();
    assert_eq!(others, [(5, "stale"), (20, "UNIQUE constraint failed: item.number")]);
    assert_eq!(app.ask("SELECT concat(count(*), ' ', count(name), ' ', sum(number)) FROM item"), "69 44 2389");
}

#[tokio::test]
async fn a_delete_never_takes_other_rows_with_it() {
    let app = Application::with(
        "CREATE TABLE Item (id TEXT PRIMARY KEY, number INT, name TEXT, parent TEXT REFERENCES item ON DELETE CASCADE,
            site TEXT, code TEXT COLLATE NOCASE, UNIQUE (site, code));
         CREATE TABLE memo (id INTEGER PRIMARY KEY, item REFERENCES ITEM ON DELETE CASCADE);
         CREATE TABLE \"a tag\" (item TEXT REFERENCES item (id) ON DELETE SET NULL);
         CREATE TABLE bin (a, b, FOREIGN KEY (b, a) REFERENCES item (code, site) ON DELETE SET DEFAULT);
         CREATE TABLE sale (item TEXT REFERENCES item);
         INSERT INTO item (id, parent) VALUES ('noted', NULL), ('tagged', NULL), ('sold', NULL), ('root', 'root'),
            ('twig', 'root'), ('leaf', 'twig'), ('parent', NULL), ('stays', 'parent');
         INSERT INTO item (id, site, code) VALUES ('binned', 'north', 'x'), ('free', 'south', 'x');
         INSERT INTO memo VALUES (1, 'noted'); INSERT INTO \"a tag\" VALUES ('tagged'); INSERT INTO sale VALUES ('sold');
         INSERT INTO bin VALUES ('north', 'X')",
    );
    let expected = [
        ("noted", "rows of `memo` refer to it, and `ON DELETE CASCADE` would delete or change them beyond undoing"),
        ("tagged", "`a tag` refer to it, and `ON DELETE SET NULL`"),
        ("binned", "`bin` refer to it, and `ON DELETE SET DEFAULT`"),
        ("free", "written"),
        ("leaf", "written"),
        ("twig", "written"),
        ("root", "written"),
        ("parent", "`Item` refer to it"),
        ("sold", "FOREIGN KEY constraint failed"),
    ];
    let outcomes = app.write(&expected.map(|(id, _)| Write::Delete { seen: record(id, "[null, null]") })).await;
    for (outcome, (id, part)) in outcomes.iter().zip(expected) {
        assert!(outcome.contains(part), "{id}: {outcome}");
    }
    assert_eq!(app.ask("SELECT group_concat(id ORDER BY id) FROM item"), "binned,noted,parent,sold,stays,tagged");
    let others = "SELECT concat_ws(' ', memo.item, t.item, a, b) FROM memo, \"a tag\" t, bin";
    assert_eq!(app.ask(others), "noted tagged north X");
}

//! The PostgreSQL target beside an application with tables, rules and transactions of its own.

use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Entity, Postgres, Setting, TargetKind};
use inlet_ports::{IdSource, Outcome, Target, Write};
use inlet_tests::memory::Memory;
use inlet_tests::postgres::{self, Connection, Database};
use inlet_value::{FaultKind, FieldType, Instant, ParseOptions, Value};

use crate::entities::{create, customer, delete_for_restoring, entity, find, plan, read, record, update, value, write};

const ITEM: &str = "CREATE TABLE item (id text PRIMARY KEY, number int, name text);";

fn target_at(url: &str, ca: Option<String>) -> Arc<dyn Target> {
    let memory = Memory::new();
    memory.host.set("URL", url);
    let kind = TargetKind::Postgres(Postgres { url: Setting::Secret("URL".into()), ca: ca.map(Setting::Literal) });
    inlet_adapters::complete(memory.ports()).targets.open(&plan(Some(kind))).unwrap()
}

async fn application(schema: &str) -> (Database, Arc<dyn Target>) {
    let database = Database::with(schema).await;
    let target = target_at(&database.url(), None);
    (database, target)
}

async fn fault_of(target: &dyn Target, entity: &Entity) -> String {
    target.probe(entity).await.unwrap_err().to_string()
}

/// Waits until one of the user's connections waits for a lock.
async fn until_blocked(database: &Database) {
    let observer = Connection::open(&database.url()).await;
    let waiting = "SELECT 1 FROM pg_stat_activity WHERE usename = current_user AND wait_event_type = 'Lock'";
    while observer.ask(waiting).await.is_empty() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn its_table_is_never_altered() {
    let schema = "CREATE TABLE item (id text PRIMARY KEY, number int); INSERT INTO item VALUES ('a', 1)";
    let (database, target) = application(schema).await;
    target.prepare(&customer()).await.unwrap();
    assert_eq!(find(&*target, &customer(), "[1]").await, ["a"]);
    assert_eq!(
        database.ask("SELECT *, (SELECT count(*) FROM pg_index WHERE indrelid = item.tableoid) FROM item").await,
        ["a|1|1"]
    );
    assert!(fault_of(&*target, &customer()).await.contains("the table `item` has no column `name`"));
}

#[tokio::test]
async fn inlets_own_table_has_native_types_and_an_index_once_it_has_rows() {
    let (database, target) = application("").await;
    let entity = entity(&[
        ("Number", FieldType::Integer),
        ("total", FieldType::Decimal),
        ("at", FieldType::DateTime),
        ("lines", FieldType::Array),
    ]);
    futures::future::try_join_all([(); 4].map(|()| target.prepare(&entity))).await.unwrap();
    database.run(r#"INSERT INTO item ("Number") VALUES (1)"#).await;
    futures::future::try_join_all([(); 4].map(|()| target.prepare(&entity))).await.unwrap();
    let columns: Vec<_> = target.probe(&entity).await.unwrap().columns.into_iter().flatten().collect();
    assert_eq!(columns, ["bigint", "numeric", "timestamp with time zone", "jsonb"]);
    let indexes = "SELECT indexname FROM pg_indexes WHERE schemaname = current_schema ORDER BY 1";
    assert_eq!(database.ask(indexes).await, ["item_Number_idx", "item_pkey"]);
}

#[tokio::test]
async fn a_bulk_load_keeps_every_character_and_singles_out_a_taken_id_through_a_pooler() {
    let database = Database::with("").await;
    let (target, entity) = (target_at(&database.pooled_url(), None), customer());
    target.prepare(&entity).await.unwrap();
    write(&*target, &entity, &[create("r250", "[0]")]).await;
    let names = [r#""a\tb\r\n\\.\n\\ ü""#, r#""\\N""#, r#""""#, "null"];
    let row = |number: usize| (format!("r{number}"), format!("[{number}, {}]", names[number % names.len()]));
    let writes: Vec<_> = (0..400).map(row).map(|(id, values)| create(&id, &values)).collect();
    let mut outcomes = write(&*target, &entity, &writes).await;
    assert_eq!((outcomes.remove(250), outcomes), ("stale".to_owned(), vec!["written".to_owned(); 399]));
    for (id, values) in (0..names.len()).map(row) {
        assert_eq!(read(&*target, &entity, &id).await, Some(record(&id, &values)));
    }
}

#[tokio::test]
async fn tables_and_columns_are_found_as_people_write_their_names() {
    let (database, target) = application(
        r#"CREATE TABLE "Item" ("ItemId" int PRIMARY KEY, "Number" int, name text); INSERT INTO "Item" VALUES (1, 7);
           CREATE TABLE item (itemid int PRIMARY KEY, number int, name text); INSERT INTO item VALUES (2, 7);
           CREATE TABLE "a.b ""c""" (LIKE item INCLUDING ALL); INSERT INTO "a.b ""c""" VALUES (3, 7)"#,
    )
    .await;
    let qualified = format!("{}.Item", database.user);
    for (table, id) in [("Item", "1"), (&qualified, "1"), ("item", "2"), ("ITEM", "2"), (r#""a.b ""c""""#, "3")] {
        let entity = Entity { table: Some(table.into()), id_field: "ItemId".into(), ..customer() };
        assert_eq!(find(&*target, &entity, "[7]").await, [id], "{table}");
    }
}

#[tokio::test]
async fn a_prisma_url_names_the_schema_through_a_pooler_too() {
    let database = Database::with(ITEM).await;
    let schema = format!("Shop {}", database.user);
    postgres::Postgres::shared()
        .administer(&format!(r#"CREATE SCHEMA "{schema}" AUTHORIZATION {}"#, database.user))
        .await;
    database.run(&ITEM.replace("item", &format!(r#""{schema}".item"#))).await;
    let url =
        format!("{}?schema={}&pgbouncer=true&connection_limit=1", database.pooled_url(), schema.replace(' ', "%20"));
    assert_eq!(write(&*target_at(&url, None), &customer(), &[create("a", "[1]")]).await, ["written"]);
    let counts = format!(r#"SELECT (SELECT count(*) FROM "{schema}".item), count(*) FROM item"#);
    assert_eq!(database.ask(&counts).await, ["1|0"]);
}

#[tokio::test]
async fn a_table_that_cannot_serve_is_named() {
    let (_database, target) = application(
        "CREATE TABLE pair (id int, number int, name text, PRIMARY KEY (id, number));
         CREATE TABLE keyed (code text PRIMARY KEY, number int, name text)",
    )
    .await;
    for (table, cause) in [
        ("nowhere", "has no table `nowhere`"),
        ("no_schema.pair", "has no table `no_schema.pair`"),
        ("pair", "has no unique column `id`"),
        ("keyed", "`idField` to `code`"),
    ] {
        let fault = fault_of(&*target, &Entity { table: Some(table.into()), ..customer() }).await;
        assert!(fault.contains(cause), "{fault}");
    }
}

#[tokio::test]
async fn the_table_gives_the_ids_and_defaults_that_it_has() {
    for (id, source) in [
        ("bigint GENERATED ALWAYS AS IDENTITY", IdSource::Assigned),
        ("serial", IdSource::Assigned),
        ("uuid DEFAULT gen_random_uuid()", IdSource::Assigned),
        ("uuid", IdSource::Given),
    ] {
        let schema = format!("CREATE TABLE item (id {id} PRIMARY KEY, number int, name text DEFAULT 'Nobody')");
        let (_database, target) = application(&schema).await;
        assert_eq!(target.probe(&customer()).await.unwrap().ids, source);
        let rows = [("[3]", r#"[3, "Nobody"]"#), (r#"[1, "Ada"]"#, r#"[1, "Ada"]"#), ("[2, null]", "[2, null]")];
        let outcomes = target.write(&customer(), &rows.map(|(set, _)| create("", set))).await.unwrap();
        for (outcome, (_, stored)) in outcomes.into_iter().zip(rows) {
            let Outcome::Stored(given) = outcome else { panic!("{id}: {outcome:?}") };
            assert_eq!(given, record(given.id.as_str(), stored));
            assert_eq!(read(&*target, &customer(), given.id.as_str()).await, Some(given));
        }
        assert_eq!(read(&*target, &customer(), "of another kind").await, None);
    }
}

#[tokio::test]
async fn what_triggers_make_of_a_write_is_told_apart_from_edits() {
    let (_database, target) = application(
        "CREATE TABLE item (id text PRIMARY KEY, number int, name text, note text);
         INSERT INTO item VALUES ('a', 1, 'Old', 'Edited since');
         CREATE FUNCTION shout() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF NEW.name = 'skip' THEN RETURN NULL; END IF;
            IF NEW.name = 'rude' THEN RAISE 'mind your language'; END IF;
            NEW.name = upper(NEW.name); RETURN NEW; END $$;
         CREATE TRIGGER shout BEFORE INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION shout();
         CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE item SET number = number + 1 WHERE id = NEW.id; RETURN NULL; END $$;
         CREATE TRIGGER tally AFTER UPDATE OF name ON item FOR EACH ROW EXECUTE FUNCTION tally()",
    )
    .await;
    let entity = entity(&[("number", FieldType::Integer), ("name", FieldType::Text), ("note", FieldType::Text)]);
    let writes = [
        update(record("a", r#"[1, "Old", null]"#), 1, r#""New""#),
        create("b", r#"[2, "skip"]"#),
        create("c", r#"[3, "Ada"]"#),
        create("d", r#"[4, "rude"]"#),
    ];
    let expected = [
        Outcome::Stored(record("a", r#"[2, "NEW", null]"#)),
        Outcome::Refused("a trigger or policy of the table ignored the write".into()),
        Outcome::Stored(record("c", r#"[3, "ADA", null]"#)),
        Outcome::Refused("mind your language".into()),
    ];
    assert_eq!(target.write(&entity, &writes).await.unwrap(), expected);
}

#[tokio::test]
async fn a_broken_constraint_costs_its_own_row_and_is_named_without_the_value() {
    let (database, target) = application(
        "CREATE TABLE team (name text PRIMARY KEY); INSERT INTO team VALUES ('Red');
         CREATE TABLE item (id text PRIMARY KEY, number int NOT NULL UNIQUE CHECK (number > 0),
            name text REFERENCES team DEFERRABLE INITIALLY DEFERRED)",
    )
    .await;
    let mut writes: Vec<_> = (1..=100).map(|number| create(&format!("r{number}"), &format!("[{number}]"))).collect();
    let bad = [(9, "[-424242]", "item_number_check"), (40, "[1]", "item_number_key"), (41, "[]", "not-null")];
    let bad = [&bad[..], &[(99, r#"[100, "424242"]"#, "item_name_fkey")]].concat();
    bad.iter().for_each(|(position, row, _)| writes[*position] = create(&format!("bad{position}"), row));
    let outcomes = write(&*target, &customer(), &writes).await;
    for (position, _, cause) in bad {
        assert!(outcomes[position].contains(cause) && !outcomes[position].contains("424242"), "{outcomes:?}");
    }
    assert_eq!(database.ask("SELECT count(*) FROM item").await, ["96"]);
}

#[tokio::test]
async fn a_column_holds_a_value_exactly_or_refuses_it() {
    use FieldType::{Array, Boolean, Date, DateTime, Decimal, Integer, Json, Ref, Text};
    let cases = [
        ("numeric(6,2)", Decimal, "1234.500", "1.005"),
        ("numeric(6,2)", Decimal, "-0.01", "42424.2"),
        ("numeric(6)", Decimal, "100", "0.5"),
        ("price", Decimal, "9.9", "9.95"),
        ("money", Decimal, "1234.5", "0.001"),
        ("real", Decimal, "0.1", "16777217"),
        ("float8", Decimal, "1e21", "9007199254740993"),
        ("smallint", Integer, "-32768", "32768"),
        ("int", Decimal, "7.0", "7.5"),
        ("int", Text, r#""7""#, r#""007""#),
        ("int", Boolean, "true", ""),
        ("int", Ref("item".into()), r#""7""#, r#"["7"]"#),
        ("int[]", Ref("item".into()), r#"["7", "8"]"#, r#""7""#),
        ("varchar(3)", Text, r#""äöü""#, r#""abc ""#),
        ("char(3)", Text, r#""ab""#, r#""a ""#),
        ("text", Text, r#""\\ \" ' {NULL}""#, r#""a\u0000""#),
        ("text", Json, r#"{"a": [1.50]}"#, ""),
        ("text", DateTime, r#""2030-01-02T03:04:05.123456789Z""#, ""),
        ("timestamptz", DateTime, r#""0001-01-01T00:00:00.000001Z""#, r#""2030-01-02T03:04:05.1234567Z""#),
        ("timestamp(0)", DateTime, r#""2030-01-02T03:04:05+07:00""#, r#""2030-01-02T03:04:05.5Z""#),
        ("timestamptz", Date, r#""2030-01-02""#, ""),
        ("date", DateTime, r#""2030-01-02T00:00:00Z""#, r#""2030-01-02T03:00:00Z""#),
        ("time(1)", Text, r#""03:04:05.5""#, r#""03:04:05.55""#),
        ("tier", Text, r#""gold""#, r#""424242""#),
        ("uuid", Text, r#""0e5f7c1a-8a51-4f0b-9d57-3c2a7e1b6d44""#, r#""424242""#),
        ("cidr", Text, r#""192.0.2.0/24""#, r#""424242x""#),
        ("json", Json, r#"{"b": 1e3, "a": "\\u0000"}"#, ""),
        ("jsonb", Json, r#"{"n": 12345678901234567890.1}"#, r#"{"a\u0000": 1}"#),
        ("varchar(9)[]", Array, r#"["a,b", "\"\\", null, "NULL"]"#, r#"["longer than nine"]"#),
        ("price[]", Array, "[[1.5], [2]]", "[[1.55]]"),
    ];
    let types = "CREATE DOMAIN price AS numeric(4,1); CREATE TYPE tier AS ENUM ('gold')";
    let (database, target) = application(types).await;
    for (declared, kind, fits, misfits) in cases {
        database
            .run(&format!("DROP TABLE IF EXISTS item; CREATE TABLE item (id text PRIMARY KEY, v {declared})"))
            .await;
        let entity = entity(&[("v", kind.clone())]);
        let fitted = |text| kind.fit(value(text), &ParseOptions::default()).unwrap();
        let creating =
            |id: &str, text| Write::Create { id: Some(id.into()), set: vec![(0, fitted(text))], unique_by: Vec::new() };
        assert_eq!(write(&*target, &entity, &[creating("a", fits)]).await, ["written"], "{declared}");
        let restore = delete_for_restoring(&*target, &entity, "a").await;
        assert_eq!(write(&*target, &entity, &[restore]).await, ["written"], "{declared}");
        let mut keys = vec![vec![fitted(fits)]];
        if !misfits.is_empty() {
            let outcome = target.write(&entity, &[creating("b", misfits)]).await.unwrap().remove(0);
            assert!(matches!(&outcome, Outcome::Refused(cause) if !cause.contains("4242")), "{declared}: {outcome:?}");
            keys.push(vec![fitted(misfits)]);
        }
        let found: Vec<Vec<Value>> =
            target.find(&entity, &[0], &keys).await.unwrap().concat().into_iter().map(|record| record.values).collect();
        assert_eq!(found, keys[..1], "{declared}");
    }
}

#[tokio::test]
async fn a_delete_never_takes_other_rows_with_it() {
    let (database, target) = application(
        "CREATE TABLE item (id text PRIMARY KEY, number int, name text, parent text REFERENCES item ON DELETE CASCADE);
         CREATE TABLE note (item text REFERENCES item ON DELETE CASCADE);
         CREATE TABLE tag (item text REFERENCES item ON DELETE SET NULL);
         CREATE TABLE sale (item text REFERENCES item);
         INSERT INTO item (id, parent) VALUES ('noted', NULL), ('tagged', NULL), ('sold', NULL), ('root', 'root'),
            ('leaf', 'root'), ('parent', NULL), ('stays', 'parent');
         INSERT INTO note VALUES ('noted'); INSERT INTO tag VALUES ('tagged'); INSERT INTO sale VALUES ('sold')",
    )
    .await;
    let delete = |id| Write::Delete { seen: record(id, "[null, null]") };
    let outcomes = write(&*target, &customer(), &["noted", "tagged", "root", "leaf", "parent"].map(delete)).await;
    for (outcome, part) in outcomes.iter().zip(["`note`", "`tag`", "written", "written", "item_parent_fkey"]) {
        assert!(outcome.contains(part), "{outcomes:?}");
    }
    assert!(write(&*target, &customer(), &[delete("sold")]).await[0].contains("sale_item_fkey"));
    assert_eq!(database.ask("SELECT id FROM item ORDER BY id").await, ["noted", "parent", "sold", "stays", "tagged"]);
    assert_eq!(database.ask("SELECT * FROM note, tag").await, ["noted|tagged"]);
}

#[tokio::test]
async fn a_deleted_row_comes_back_under_its_identity_with_every_column() {
    let (database, target) = application(
        r#"CREATE TABLE item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, number int, name text DEFAULT 'Nobody',
            twice int GENERATED ALWAYS AS (number * 2) STORED, photo bytea, at timestamptz, raw json, span interval);
         INSERT INTO item (number, name, photo, at, raw, span)
         VALUES (1, NULL, '\x00ff', '1800-01-01', '{"a":  1, "a": 2}', '-1 year 2 days')"#,
    )
    .await;
    let before = database.ask("SELECT *, name IS NULL FROM item").await;
    let restore = delete_for_restoring(&*target, &customer(), "1").await;
    assert_eq!(write(&*target, &customer(), &[restore]).await, ["written"]);
    assert_eq!(database.ask("SELECT *, name IS NULL FROM item").await, before);
}

#[tokio::test]
async fn an_edit_that_commits_while_the_write_waits_wins_and_a_deadlock_costs_neither_side() {
    let (database, target) = application(&format!("{ITEM} INSERT INTO item VALUES ('a', 1), ('b', 2), ('c', 3)")).await;
    database.run("BEGIN; UPDATE item SET name = 'Edited' WHERE id = 'b'").await;
    let writes = [("a", "[1, null]"), ("b", "[2, null]"), ("c", "[3, null]")];
    let entity = Entity { lookups: Vec::new(), ..customer() };
    let writes = writes.map(|(id, seen)| update(record(id, seen), 1, r#""Source""#));
    let application = async {
        // Inlet holds `a` and waits for `b`, so asking for `a` closes the circle.
        until_blocked(&database).await;
        database.run("UPDATE item SET number = 9 WHERE id = 'a'; DELETE FROM item WHERE id = 'c'; COMMIT").await;
    };
    let (outcomes, ()) = tokio::join!(write(&*target, &entity, &writes), application);
    assert_eq!(outcomes, ["written", "stale", "stale"]);
    assert_eq!(database.ask("SELECT * FROM item ORDER BY id").await, ["a|9|Source", "b|2|Edited"]);
}

#[tokio::test]
async fn nothing_is_committed_after_the_last_call() {
    let (database, target) = application(ITEM).await;
    let fault = target.write_until(&customer(), &[create("a", "[1]")], Instant::MIN_UTC).await.unwrap_err();
    assert_eq!(fault.kind(), FaultKind::Transient);
    assert!(database.ask("SELECT * FROM item").await.is_empty());
}

#[tokio::test]
async fn connections_are_few_and_one_that_has_ended_is_replaced() {
    let (database, target) = application(ITEM).await;
    let entity = customer();
    futures::future::join_all((0..30).map(|_| read(&*target, &entity, "a"))).await;
    let end_them = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE usename = current_user AND application_name = 'inlet'";
    assert_eq!(database.ask(end_them).await.len(), 4);
    assert_eq!(write(&*target, &entity, &[create("a", "[1]")]).await, ["written"]);
}

#[tokio::test]
async fn only_the_latest_targets_keep_idle_connections() {
    let (database, memory) = (Database::with(ITEM).await, Memory::new());
    let targets = inlet_adapters::complete(memory.ports()).targets;
    for name in ["A", "B", "C", "D", "E"] {
        memory.host.set(name, &database.url());
        let kind = TargetKind::Postgres(Postgres { url: Setting::Secret(name.into()), ca: None });
        read(&*targets.open(&plan(Some(kind))).unwrap(), &customer(), "a").await;
    }
    let sessions = "SELECT 1 FROM pg_stat_activity WHERE usename = current_user AND application_name = 'inlet'";
    let closing = async {
        while database.ask(sessions).await.len() != 2 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), closing).await.expect("three connections are closed");
}

#[tokio::test]
async fn the_servers_certificate_is_verified_and_a_wrong_url_is_named_without_its_password() {
    let (database, server) = (Database::with(ITEM).await, postgres::Postgres::shared());
    let (user, port, ca) = (&database.user, server.port, std::fs::read_to_string(&server.ca).unwrap());
    server.administer(&format!("ALTER ROLE {user} PASSWORD 'hunter@2'; GRANT with_password TO {user}")).await;
    let url = |rest: &str| format!("postgres://{user}:hunter%402@{rest}");
    let root_file = format!("sslmode=verify-full&channel_binding=require&sslrootcert={}", server.ca.display());
    let targets = [
        target_at(&url(&format!("localhost:{port}/postgres")), Some(ca.clone())),
        target_at(&url(&format!("localhost:{port}/postgres?{root_file}")), None),
        target_at(&url(&format!("127.0.0.1:{port}/postgres?sslmode=verify-ca")), Some(ca.clone())),
    ];
    for target in &targets {
        assert!(target.probe(&customer()).await.unwrap().is_empty);
    }
    let encrypted = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE usename = current_user AND application_name = 'inlet'";
    assert_eq!(database.ask(encrypted).await, ["t"; 3]);

    let [closed] = inlet_tests::servers::free_ports();
    let other_ca = std::fs::read_to_string(server.ca.with_file_name("other-ca.pem")).unwrap();
    for (url, ca, cause) in [
        (url(&format!("localhost:{port}/postgres?sslmode=require")), None, "certificate"),
        (url(&format!("localhost:{port}/postgres?sslmode=verify-ca")), None, "certificate"),
        (url(&format!("localhost:{port}/postgres?sslmode=verify-ca")), Some(&other_ca), "certificate"),
        (url(&format!("127.0.0.1:{port}/postgres")), Some(&ca), "not valid for name"),
        (url(&format!("localhost:{}/postgres", server.pooler_port)), Some(&ca), "does not support TLS"),
        (url(&format!("localhost:{port}/postgres")), Some(&"no PEM".to_owned()), "no certificate in `ca`"),
        (url(&format!("127.0.0.1:{port}/shop")), None, r#"database "shop" does not exist"#),
        (url(&format!("127.0.0.1:{closed}/postgres")), None, "Connection refused"),
        (format!("postgres://{user}:hunter3@127.0.0.1:{port}/postgres"), None, "password authentication failed"),
        (format!("postgres://{user}:a@hunter@127.0.0.1:{port}/postgres"), None, "more than one `@`"),
        (format!("mysql://{user}:hunter@127.0.0.1:{port}/postgres"), None, "doesn't begin with postgres://"),
    ] {
        let fault = fault_of(&*target_at(&url, ca.cloned()), &customer()).await;
        assert!(fault.contains(cause) && !fault.contains("hunter"), "{url}: {fault}");
    }
}

#[tokio::test]
async fn a_full_disk_is_neither_a_rows_fault_nor_worth_a_retry() {
    let (_database, target) = application(&format!(
        "{ITEM} CREATE FUNCTION full_disk() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE disk_full USING MESSAGE = 'could not extend file'; END $$;
         CREATE TRIGGER full_disk BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION full_disk()"
    ))
    .await;
    let fault = target.write(&customer(), &[create("a", "[1]")]).await.unwrap_err();
    assert!(fault.kind() == FaultKind::Permanent && fault.to_string().contains("server's disk"), "{fault}");
}

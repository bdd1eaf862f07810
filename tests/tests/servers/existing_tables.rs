//! The real binary on tables that an application has already.

use inlet_tests::cli::Project;
use inlet_tests::postgres::{Database, Postgres};
use inlet_tests::source::TestSource;
use inlet_tests::store_in_postgres::StoreInPostgres;

const PERSON: &str = "CREATE TABLE person (id serial PRIMARY KEY, number int, name varchar(20), photo bytea);";

/// People, and teams that are written before them.
async fn staff(target: &str) -> (Project, TestSource) {
    let source = TestSource::start().await;
    source.rows("/people", r#"[{"number": "1", "name": "Ada"}]"#);
    let package = format!(
        "key: staff
target: {target}
entities: [{{ key: team, fields: {{ number: integer }} }}, {{ key: person, table: person }}]
connectors:
  - key: hr
    baseUrl: {}
    actions: [{{ key: team, path: /people }}, {{ key: person, path: /people }}]
    imports:
      mappings:
        - {{ key: team, match: [field: number] }}
        - {{ key: person, dependsOn: team, match: [field: number], fields: [target: name], missing: delete }}",
        source.url()
    );
    (Project::new(&package), source)
}

async fn staff_at(url: &str) -> (Project, TestSource) {
    staff(&format!("{{ type: postgres, url: '{url}' }}")).await
}

#[track_caller]
fn assert_fails(project: &Project, cause: &str) {
    let outcome = project.inlet(&["run"]);
    assert!(matches!(outcome.status, Some(1 | 2)), "{outcome:?}");
    assert!(outcome.stdout.contains(cause) || outcome.stderr.contains(cause), "{cause}: {outcome:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_music_store_joins_an_existing_schema_through_a_pooler_and_is_undone() {
    let store = StoreInPostgres::set_up().await;
    let project = Project::new(&store.package).with_env("STORE_URL", &store.database.pooled_url());
    let start = store.dump(", xmin").await;
    project.inlet(&["run", "--dry-run"]).expect_status(0);
    assert_eq!(store.dump(", xmin").await, start);
    store.imports_adopts_and_is_undone(|arguments| project.inlet(arguments)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn fields_come_from_the_table_and_a_change_under_a_mapping_stops_the_run() {
    let database = Database::with(PERSON).await;
    let (project, _source) = staff_at(&database.url()).await;
    assert!(project.inlet(&["preview", "person"]).expect_status(0).stdout.contains("Ada"));
    project.inlet(&["run"]).expect_status(0);
    let records = || project.inlet(&["records", "person", "--json"]).expect_status(0).stdout;
    assert_eq!(records().trim(), r#"{"id":"1","number":1,"name":"Ada"}"#);

    database.run("ALTER TABLE person ADD COLUMN note text").await;
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(records().trim(), r#"{"id":"1","number":1,"name":"Ada","note":null}"#);
    database.run("ALTER TABLE person DROP COLUMN note, ALTER number TYPE numeric").await;
    assert_fails(&project, "person.number was `integer` and is `numeric`");
    project.inlet(&["run", "--force"]).expect_status(0);
    database.run("ALTER TABLE person DROP COLUMN name").await;
    assert_fails(&project, "the table `person` has no column `name`");
}

#[tokio::test(flavor = "multi_thread")]
async fn fields_come_from_an_sqlite_table_too_and_validating_needs_no_database() {
    let (project, _source) = staff("{ type: sqlite }").await;
    project.inlet(&["validate"]).expect_status(0);
    assert_fails(&project, "has no table `person`");
    let table = "CREATE TABLE person (id INTEGER PRIMARY KEY, number INT, Name VARCHAR(9), gone BOOLEAN DEFAULT 0)";
    project.database().execute_batch(table).unwrap();
    assert_fails(&project, "Did you mean `Name`?");
    project.database().execute_batch("ALTER TABLE person RENAME Name TO name").unwrap();
    project.inlet(&["run"]).expect_status(0);
    let records = project.inlet(&["records", "person", "--json"]).stdout;
    assert_eq!(records.trim(), r#"{"id":"1","number":1,"name":"Ada","gone":false}"#);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_url_a_missing_table_or_missing_rights_stop_the_run_before_any_write() {
    let database = Database::with("").await;
    let (user, server) = (&database.user, Postgres::shared());
    assert_fails(&staff_at(&format!("{}2", database.url())).await.0, r#"database "postgres2" does not exist"#);
    let (project, _source) = staff_at(&database.url()).await;
    assert_fails(&project, "the database has no table `person`");
    server.administer(&format!("SET search_path = {user}; {PERSON}")).await;
    for (cause, grant) in [
        (
            "`person`: SELECT; INSERT; UPDATE; DELETE; USAGE on the sequence",
            "SELECT, INSERT, UPDATE (number) ON person",
        ),
        ("`person`: UPDATE on `name`; DELETE", "ALL ON person"),
        ("`person`: USAGE on the sequence `person_id_seq`", "USAGE ON person_id_seq"),
    ] {
        assert_fails(&project, cause);
        server.administer(&format!("SET search_path = {user}; GRANT {grant} TO {user}")).await;
    }
    server.administer(&format!("ALTER ROLE {user} SET default_transaction_read_only = on")).await;
    assert_fails(&project, "the database is read-only");
    assert_eq!(database.ask("SELECT to_regclass('team'), count(*) FROM person").await, ["|0"]);
    server.administer(&format!("ALTER ROLE {user} RESET ALL")).await;
    project.inlet(&["run"]).expect_status(0);
}

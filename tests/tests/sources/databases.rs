//! Reading real PostgreSQL, MariaDB and SQLite databases.

use chrono::TimeDelta;
use inlet_engine::Budgets;
use inlet_plan::DatabaseKind::{self, MySql, Postgres, Sqlite};
use inlet_ports::Clock;
use inlet_tests::cli::Project;
use inlet_tests::legacy::{Legacy, MariaDb, PASSWORD};
use inlet_tests::world::{World, outcome};

use crate::inbox::assert_mentions;
use crate::rig::Rig;

const KINDS: [DatabaseKind; 3] = [Postgres, MySql, Sqlite];

const ITEMS: &str = "actions: [{ key: items, table: items }]";

async fn importing(legacy: &Legacy, connector: &str) -> World {
    let mut world = World::memory().await.with_budgets(Budgets::local());
    world.host.set("URL", &legacy.url());
    let package = format!(
        "key: crm
entities: [{{ key: item, fields: {{ number: text, name: text }} }}]
connectors:
  - {{ key: legacy, api: sql, baseUrl: {{ secret: URL }}, {connector},
      imports: {{ mappings: [{{ key: items, entity: item, match: [{{ field: number, expr: id }}], fields: [{{ target: name }}] }}] }} }}"
    );
    world.push(&package).await;
    world
}

async fn read(url: &str, connector: &str) -> crate::rig::Outcome {
    let rig = Rig::start().await;
    rig.memory.host.set("URL", url);
    rig.read(&format!("api: sql, baseUrl: {{ secret: URL }}, retries: 0, {connector}")).await
}

/// The row that a table with these columns and values gives, as exact JSON values.
async fn values(kind: DatabaseKind, before: &str, cases: &[(&str, &str, &str)]) {
    let columns: Vec<_> = cases.iter().zip(0..).map(|((kind, ..), at)| format!("c{at} {kind}")).collect();
    let literals: Vec<_> = cases.iter().map(|(_, literal, _)| *literal).collect();
    let schema = format!(
        "{before} CREATE TABLE items (id integer, {}); INSERT INTO items VALUES (1, {})",
        columns.join(", "),
        literals.join(", ")
    );
    let legacy = Legacy::with(kind, &schema).await;
    let outcome = read(&legacy.url(), ITEMS).await;
    outcome.assert_complete("1");
    for ((kind, _, expected), at) in cases.iter().zip(0..) {
        assert_eq!(outcome.rows[0].get(&format!("c{at}")).unwrap().to_string(), *expected, "{kind}");
    }
}

#[tokio::test]
async fn postgresql_values_arrive_exact() {
    let cases = [
        ("bigint", "-9007199254740993", "-9007199254740993"),
        ("smallint", "-2", "-2"),
        ("numeric(40, 10)", "123456789012345678901234567890.5", "123456789012345678901234567890.5000000000"),
        ("real", "19.9", "19.9"),
        ("float8", "'NaN'", r#""NaN""#),
        ("money", "1234.5", "1234.50"),
        ("boolean", "true", "true"),
        ("char(5)", "'007'", r#""007""#),
        ("date", "'2030-01-02'", r#""2030-01-02""#),
        ("timestamp", "'1969-01-02 03:04:05.000006'", r#""1969-01-02T03:04:05.000006""#),
        ("timestamptz", "'2030-01-02 03:04:05+02'", r#""2030-01-02T01:04:05Z""#),
        ("timestamptz", "'infinity'", r#""infinity""#),
        ("interval", "'1 year 2 hours'", r#""P1YT2H""#),
        ("bytea", r"'\x00ff'", r#""00ff""#),
        ("jsonb", r#"'{"a": [1.10]}'"#, r#"{"a":[1.10]}"#),
        ("text[]", "'{a,NULL}'", r#"["a",null]"#),
        ("inet", "'192.0.2.1'", r#""192.0.2.1""#),
        ("mood", "'sad'", r#""sad""#),
        ("cents", "7", "7"),
        ("text", "NULL", "null"),
    ];
    values(Postgres, "CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN cents AS integer;", &cases).await;
}

#[tokio::test]
async fn mariadb_values_arrive_exact() {
    let cases = [
        ("bigint unsigned", "18446744073709551615", "18446744073709551615"),
        ("decimal(40, 2)", "123456789012345678901234567890.5", "123456789012345678901234567890.50"),
        ("float", "19.9", "19.9"),
        ("boolean", "true", "1"),
        ("bit(9)", "b'100000001'", "257"),
        ("year", "2030", "2030"),
        ("varchar(9) CHARACTER SET latin1", "'Grüße'", r#""Grüße""#),
        ("text COLLATE utf8mb4_bin", "'夜🙂'", r#""夜🙂""#),
        ("varbinary(2)", "x'00ff'", r#""00ff""#),
        ("date", "'0000-00-00'", "null"),
        ("datetime(6)", "'2030-01-02 03:04:05.000006'", r#""2030-01-02T03:04:05.000006""#),
        ("timestamp", "'2030-01-02 05:45:00'", r#""2030-01-02T00:00:00Z""#),
        ("time", "'-100:00:01'", r#""-100:00:01""#),
        ("enum('b', 'a')", "'a'", r#""a""#),
    ];
    values(MySql, "", &cases).await;
}

#[tokio::test]
async fn sqlite_values_arrive_exact() {
    let cases = [
        ("integer", "9007199254740993", "9007199254740993"),
        ("numeric", "19.9", "19.9"),
        ("text", "'007'", r#""007""#),
        ("blob", "x'00ff'", r#""00ff""#),
    ];
    values(Sqlite, "", &cases).await;
}

/// The numbers from 0 to 1199 as `n`.
fn numbers() -> String {
    let values = |count| (0..count).map(|n| format!("SELECT {n} AS n")).collect::<Vec<_>>().join(" UNION ALL ");
    format!("(SELECT a.n * 40 + b.n AS n FROM ({}) a, ({}) b) numbers", values(30), values(40))
}

#[tokio::test]
async fn every_kind_of_key_pages_without_a_gap_from_one_process_to_the_next() {
    let at = "2030-01-01 00:00:00.";
    for (kind, key, value, options) in [
        (Postgres, "text", "CASE WHEN n % 2 = 0 THEN 'a''' ELSE 'B' END || n / 7".to_owned(), ""),
        (Postgres, "numeric", "n / 7 * 0.1".to_owned(), ""),
        (Postgres, "uuid", "md5((n / 7)::text)::uuid".to_owned(), ""),
        (Postgres, "bytea", "sha256((n / 7)::text::bytea)".to_owned(), ""),
        (Postgres, "timestamptz", format!("('{at}' || n / 7)::timestamptz"), ""),
        (MySql, "varchar(9)", "if(n % 2, 'a''', 'B') || (n DIV 7)".to_owned(), ""),
        (MySql, "bigint unsigned", "18446744073709550000 + n DIV 7".to_owned(), ""),
        (MySql, "decimal(30, 1)", "100000000000000000000 + n DIV 7 * 0.1".to_owned(), ""),
        (MySql, "binary(16)", "unhex(md5(n DIV 7))".to_owned(), ""),
        (MySql, "timestamp(6)", format!("'{at}' || (n DIV 7)"), ""),
        (MySql, "enum('z', 'a')", "1 + n % 2".to_owned(), ""),
        (Sqlite, "text", "NULL".to_owned(), ""),
        (Sqlite, "text", "'a' || (n / 7)".to_owned(), "WITHOUT ROWID"),
    ] {
        let table = format!("CREATE TABLE items (part {key}, id integer, PRIMARY KEY (part, id)) {options}");
        let legacy =
            Legacy::with(kind, &format!("{table}; INSERT INTO items SELECT {value}, n FROM {}", numbers())).await;
        let outcome = read(&legacy.url(), ITEMS).await;
        let mut ids: Vec<usize> = outcome.column("id").split(',').flat_map(str::parse).collect();
        ids.sort_unstable();
        assert!(ids.iter().copied().eq(0..1200), "{kind:?} {key}: {} rows, {:?}", ids.len(), outcome.end);
        assert_eq!(outcome.positions.len() > 1, !key.starts_with("enum"), "{kind:?} {key}");
    }
}

#[tokio::test]
async fn a_large_query_runs_once_and_is_handed_out_in_pages() {
    let legacy = Legacy::with(Postgres, "SELECT 1").await;
    let query = "select 7 as id, repeat('x', 10000) from generate_series(1, 1200); ";
    let outcome = read(&legacy.url(), &format!("actions: [{{ key: items, query: \"{query}\" }}]")).await;
    outcome.assert_complete(&["7"; 1200].join(","));
    assert!(outcome.positions.len() > 2);
}

#[tokio::test]
async fn filters_arguments_and_dependent_reads_work_on_every_database() {
    let schema = "CREATE TABLE items (id integer PRIMARY KEY, team varchar(9)); CREATE TABLE teams (code varchar(9) PRIMARY KEY, size integer);
        INSERT INTO items VALUES (1, 'a'), (2, 'o''k'), (3, 'o''k'), (4, 'c'); INSERT INTO teams VALUES ('a', 1), ('o''k', 2)";
    for kind in KINDS {
        let legacy = Legacy::with(kind, schema).await;
        let read = async |action: &str, stream: &str| {
            let connector = format!(
                "actions: [{{ key: items, {action} }}, {{ key: teams, table: teams }}], streams: [{{ key: items, {stream} }}, {{ key: teams, primaryKey: code }}]"
            );
            read(&legacy.url(), &connector).await
        };
        read("table: ITEMS", r#"filter: "id = 1 or id = 4 -- note""#).await.assert_complete("1,4");
        read("table: items", r#"args: { team: "o'k" }, maxRecords: 1"#).await.assert_limited("2", "maxRecords");
        read(r#"query: "select id from items where team = '{team}'""#, r#"args: { team: "o'k" }"#)
            .await
            .assert_complete("2,3");
        read("table: items", "each: { stream: teams, args: { team: code } }").await.assert_complete("1,2,3");
        read("table: items", r#"each: { stream: teams }, filter: "team in ({parentKeys})""#)
            .await
            .assert_complete("1,2,3");
        let enriched = read("table: items", "enrich: [{ as: own, action: teams, args: { code: team } }]").await.json();
        assert_eq!((&enriched[1]["own"]["size"], &enriched[3]["own"]), (&2.into(), &().into()), "{kind:?}");
        read("query: 'select id, team as id from items'", "").await.assert_fails(&["id"]);
        if kind != MySql {
            read("table: items", r#"filter: '"taem" <> ''a'''"#).await.assert_fails(&["taem"]);
        }
        read("table: itmes", "").await.assert_fails(&["no table `itmes`", "Did you mean `items`?"]);
        read("table: items", "incremental: { field: updated }")
            .await
            .assert_fails(&["no column `updated`", "id, team"]);
        read(r#"query: "select id from items where team like '%{team}'""#, "args: { team: a }")
            .await
            .assert_fails(&["`{team}`", "alone"]);
    }
}

#[tokio::test]
async fn a_source_can_only_read_even_with_every_right() {
    let function = "CREATE FUNCTION wipe() RETURNS integer";
    for (kind, function) in [
        (Postgres, format!("{function} LANGUAGE sql AS 'DELETE FROM items RETURNING 1'")),
        (MySql, format!("{function} BEGIN DELETE FROM items; RETURN 1; END")),
        (Sqlite, "SELECT 1".to_owned()),
    ] {
        let legacy =
            Legacy::with(kind, &format!("CREATE TABLE items (id integer); INSERT INTO items VALUES (1); {function}"))
                .await;
        let url = legacy
            .url()
            .replace(&format!("{}:{PASSWORD}", legacy.name), if kind == MySql { "root" } else { "postgres" });
        for query in [
            "delete from items returning id",
            "select wipe() as id",
            "select 1 as id) x; delete from items; select * from (select 1",
        ] {
            read(&url, &format!("actions: [{{ key: items, query: '{query}' }}]")).await.assert_fails(&[]);
        }
        read(&url, ITEMS).await.assert_complete("1");
    }
}

#[tokio::test]
async fn tls_is_verified_and_no_fault_shows_the_password() {
    for kind in [Postgres, MySql] {
        let legacy = Legacy::with(kind, "CREATE TABLE items (id integer); INSERT INTO items VALUES (1)").await;
        let ca = if kind == MySql { &MariaDb::shared().ca } else { &inlet_tests::postgres::Postgres::shared().ca };
        let with = |name| format!("ca: {:?}, {ITEMS}", std::fs::read_to_string(ca.with_file_name(name)).unwrap());
        let by_name = legacy.url().replace("127.0.0.1", "localhost");
        read(&by_name, &with("ca.pem")).await.assert_complete("1");
        let by_address = read(&format!("{}?sslmode=verify-ca", legacy.url()), &with("ca.pem")).await;
        if kind == MySql {
            by_address.assert_fails(&["not valid for name"])
        } else {
            by_address.assert_complete("1")
        }
        read(&legacy.url(), &with("ca.pem")).await.assert_fails(&["certificate"]);
        read(&by_name, &with("other-ca.pem")).await.assert_fails(&["certificate", "`ca`"]);
        read(&format!("{by_name}?sslmode=require"), ITEMS).await.assert_fails(&["certificate"]);
        let garbled = read(&legacy.url().replace('@', "/@x@"), ITEMS).await;
        garbled.assert_fails(&[]);
        garbled.assert_hides(PASSWORD);
    }
}

#[tokio::test]
async fn postgresql_is_read_through_a_pooler() {
    let schema = format!(
        "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE items (id integer PRIMARY KEY, mood mood); INSERT INTO items SELECT n, 'sad' FROM {}",
        numbers()
    );
    let database = inlet_tests::postgres::Database::with(&schema).await;
    for _ in 0..3 {
        assert_eq!(read(&database.pooled_url(), ITEMS).await.rows.len(), 1200);
    }
}

/// A time before the world's own, as SQL.
fn ago(world: &World, minutes: i64) -> String {
    (world.host.now() - TimeDelta::minutes(minutes)).format("'%F %T'").to_string()
}

async fn with_stamps(kind: DatabaseKind, column: &str, incremental: &str) -> (Legacy, World) {
    let legacy =
        Legacy::with(kind, &format!("CREATE TABLE items (id integer PRIMARY KEY, name text, at {column})")).await;
    let world = importing(
        &legacy,
        &format!("{ITEMS}, streams: [{{ key: items, incremental: {{ field: at, {incremental} }} }}]"),
    )
    .await;
    (legacy, world)
}

#[tokio::test]
async fn a_delta_reads_only_changed_and_unstamped_rows() {
    for (kind, column) in [
        (Postgres, "timestamp"),
        (Postgres, "timestamptz"),
        (MySql, "datetime"),
        (MySql, "timestamp NULL"),
        (Sqlite, "text"),
    ] {
        let (legacy, world) = with_stamps(kind, column, "").await;
        let [old, recent, now, future] = [9000, 6000, 1, -9000].map(|minutes| ago(&world, minutes));
        legacy
            .run(&format!(
                "INSERT INTO items VALUES (1, 'a', {old}), (2, 'b', {old}), (3, 'c', {recent}), (4, 'd', {future})"
            ))
            .await;
        assert_eq!(outcome(&world.run().await), "succeeded: read 4, created 4");
        legacy
            .run(&format!(
                "UPDATE items SET name = 'new', at = {now} WHERE id = 1; INSERT INTO items VALUES (5, 'e', NULL)"
            ))
            .await;
        assert_eq!(
            outcome(&world.run().await),
            "succeeded: read 4, created 1, updated 1, unchanged 2",
            "{kind:?} {column}"
        );
        assert_eq!(outcome(&world.run().await), "succeeded: read 3, unchanged 3", "{kind:?} {column}");
    }
}

#[tokio::test]
async fn a_row_of_a_long_transaction_that_commits_late_is_not_lost() {
    for (kind, column) in [(Postgres, "timestamp"), (MySql, "datetime"), (Postgres, "integer"), (MySql, "integer")] {
        let (legacy, world) = with_stamps(kind, column, if column == "integer" { "format: number" } else { "" }).await;
        let stamp = |hour: i64| if column == "integer" { hour.to_string() } else { ago(&world, 600 - hour * 60) };
        legacy.run(&format!("INSERT INTO items VALUES (1, 'a', {}), (2, 'b', {})", stamp(1), stamp(2))).await;
        world.run().await;

        let late = legacy.session().await;
        late.run(&format!("BEGIN; UPDATE items SET name = 'late', at = {} WHERE id = 1", stamp(3))).await;
        legacy.run(&format!("INSERT INTO items VALUES (3, 'c', {})", stamp(4))).await;
        assert_mentions(&world.run().await.notices.concat(), &["an open transaction"]);
        late.run("COMMIT").await;
        world.run().await;
        assert_eq!(world.column("item", "name").await, ["late", "b", "c"], "{kind:?} {column}");
        assert_eq!(outcome(&world.run().await), "succeeded: read 1, unchanged 1", "{kind:?} {column}");
    }
}

#[tokio::test]
async fn with_the_right_to_see_its_age_the_watermark_stops_just_before_an_open_transaction() {
    for (kind, column, grant) in [(Postgres, "timestamp", "pg_read_all_stats"), (MySql, "datetime", "PROCESS ON *.*")] {
        let (legacy, world) = with_stamps(kind, column, "lookbackMinutes: 0").await;
        legacy
            .run(&format!("GRANT {grant} TO {}; INSERT INTO items VALUES (1, 'a', {})", legacy.name, ago(&world, 90)))
            .await;
        let (late, began) = (legacy.session().await, world.host.now() - TimeDelta::minutes(1) - TimeDelta::seconds(2));
        late.run(&format!("BEGIN; INSERT INTO items VALUES (2, 'late', {})", began.format("'%F %T'"))).await;
        tokio::time::sleep(std::time::Duration::from_secs(2)).await;
        legacy.run(&format!("INSERT INTO items VALUES (3, 'c', {})", ago(&world, 1))).await;
        assert_eq!(world.run().await.notices, [""; 0]);
        late.run("COMMIT").await;
        assert_eq!(outcome(&world.run().await), "succeeded: read 2, created 1, unchanged 1", "{kind:?}");
    }
}

#[tokio::test]
async fn the_watermark_holds_for_a_stream_that_is_enriched_too() {
    let legacy = Legacy::with(
        Postgres,
        "CREATE TABLE items (id integer PRIMARY KEY, name text, at integer); INSERT INTO items VALUES (9, 'a', 9)",
    )
    .await;
    let stream = "{ key: items, incremental: { field: at, format: number }, enrich: [{ as: own, action: items, args: { id: id } }] }";
    let (world, late) = (importing(&legacy, &format!("{ITEMS}, streams: [{stream}]")).await, legacy.session().await);
    late.run("BEGIN; INSERT INTO items VALUES (1, 'late', 1)").await;
    world.run().await;
    late.run("COMMIT").await;
    world.run().await;
    assert_eq!(world.column("item", "name").await, ["late", "a"]);
}

#[tokio::test]
async fn a_query_takes_the_watermark_as_a_parameter() {
    for (kind, column) in [(Postgres, "timestamp"), (MySql, "datetime"), (Sqlite, "text")] {
        let legacy = Legacy::with(kind, &format!("CREATE TABLE log (id integer, at {column})")).await;
        let query = "select id, count(*) as name, max(at) as at from log group by id having max(at) >= {deltaSince}";
        let streams = "streams: [{ key: items, incremental: { field: at, boundFormat: 'yyyy-MM-dd HH:mm:ss' } }]";
        let world = importing(&legacy, &format!("actions: [{{ key: items, query: '{query}' }}], {streams}")).await;
        legacy.run(&format!("INSERT INTO log VALUES (1, {}), (2, {})", ago(&world, 90), ago(&world, 60))).await;
        assert_eq!(outcome(&world.run().await), "succeeded: read 2, created 2");
        legacy.run(&format!("INSERT INTO log VALUES (2, {})", ago(&world, 1))).await;
        assert_eq!(outcome(&world.run().await), "succeeded: read 1, updated 1", "{kind:?}");
    }
}

#[tokio::test]
async fn a_query_that_reaches_its_own_limit_is_no_complete_read() {
    for kind in KINDS {
        let legacy =
            Legacy::with(kind, "CREATE TABLE items (id integer); INSERT INTO items VALUES (1), (2), (3)").await;
        let capped = async |limit: u32, rest: &str| {
            let action = format!("key: items, query: 'select id from items order by id limit {limit}', {rest}");
            read(&legacy.url(), &format!("actions: [{{ {action} }}]")).await
        };
        capped(2, "").await.assert_limited("1,2", "`limit` (2) was reached");
        capped(3, "overrule: [limit]").await.assert_complete("1,2,3");
        capped(4, "").await.assert_complete("1,2,3");
        let nested = "key: items, query: 'select id from (select id from items order by id limit 2) a where id > 1'";
        read(&legacy.url(), &format!("actions: [{{ {nested} }}]")).await.assert_limited("2", "part of a subquery");
    }
}

#[tokio::test]
async fn a_limit_is_noticed_behind_the_streams_own_conditions() {
    for kind in KINDS {
        let legacy =
            Legacy::with(kind, "CREATE TABLE items (id integer); INSERT INTO items VALUES (1), (2), (3)").await;
        let capped = async |limit: u32, stream: &str| {
            let action = format!("key: items, query: 'select id from items order by id limit {limit}'");
            read(&legacy.url(), &format!("actions: [{{ {action} }}], streams: [{{ key: items, {stream} }}]")).await
        };
        capped(2, "filter: 'id > 1'").await.assert_limited("2", "`limit` (2) was reached");
        capped(2, "args: { id: 3 }").await.assert_limited("", "`limit` (2) was reached");
        capped(4, "filter: 'id > 1'").await.assert_complete("2,3");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn discovery_takes_a_table_by_its_qualified_name() {
    let tables = "CREATE TABLE items (id integer PRIMARY KEY); CREATE TABLE others (id integer PRIMARY KEY)";
    for kind in KINDS {
        let legacy = Legacy::with(kind, tables).await;
        let discover = |table: &str| Project::empty().inlet(&["discover", &legacy.url(), "--records", table]);
        let schema = match kind {
            Postgres => "public",
            MySql => &legacy.name,
            Sqlite => "main",
        };
        let package = discover(&format!("{schema}.items")).expect_status(0).stdout;
        assert!(package.contains("table: items") && !package.contains("others"), "{package}");
        assert_mentions(&discover("sales.items").expect_status(2).stderr, &["has no `sales.items`"]);
        if kind == Postgres {
            legacy.run("CREATE SCHEMA sales; CREATE TABLE sales.items (id integer PRIMARY KEY)").await;
            assert_mentions(&discover("sales.items").expect_status(0).stdout, &["table: sales.items"]);
        }
    }
}

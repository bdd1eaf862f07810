//! Large lists of each kind of source, and the memory that the functions take for them. `docs/cost.md` has the figures,
//! and the command that prints them.

use inlet_plan::DatabaseKind;
use inlet_tests::cli::Project;
use inlet_tests::files::{gzip, zip};
use inlet_tests::legacy::Legacy;
use inlet_tests::postgres::Database;
use inlet_tests::source::{Answer, Request, TestSource};
use rust_xlsxwriter::Workbook;
use serde_json::{Value, json};

use crate::deployment::{Deployment, SOURCE_BUCKET, text};
use crate::shop::on_stack;

/// As JSON these rows are about as large as the room that a function has for its input, which the shared texts of the
/// workbook nearly fill.
const ROWS: usize = 280_000;
const SHEET_ROWS: usize = 130_000;
const PAGE: usize = 5000;
const TEXTS: [&str; 8] = ["name", "email", "street", "city", "country", "status", "category", "note"];

fn value(name: &str, id: usize) -> String {
    format!("the {name} of the row with the number {id}")
}

fn row(id: usize) -> Value {
    TEXTS.iter().map(|name| (*name, value(name, id).into())).chain([("id", Value::from(id))]).collect()
}

/// The page that begins at the parameter `from`, and where the next one begins.
fn page(from: Option<String>) -> (Value, Option<String>) {
    let first = from.map_or(0, |from| from.parse().unwrap());
    ((first..first + PAGE).map(row).collect(), (first + PAGE < ROWS).then(|| (first + PAGE).to_string()))
}

fn lines(line: impl Fn(usize) -> String) -> String {
    (0..ROWS).map(|id| line(id) + "\n").collect()
}

fn workbook(rows: usize) -> Vec<u8> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet.write(0, 0, "id").unwrap().write_row(0, 1, TEXTS).unwrap();
    for id in 0..rows {
        let line = id as u32 + 1;
        sheet.write(line, 0, id as u32).unwrap().write_row(line, 1, TEXTS.map(|name| value(name, id))).unwrap();
    }
    workbook.save_to_buffer().unwrap()
}

/// Each kind's name, with its connector's settings and its action's.
async fn over_http_and_in_files(deployment: &Deployment, source: &TestSource) -> Vec<(String, Value, Value)> {
    let csv = lines(|id| format!("{id},{}", TEXTS.map(|name| value(name, id)).join(",")));
    let xml = lines(|id| {
        format!(
            "<row><id>{id}</id>{}</row>",
            TEXTS.map(|name| format!("<{name}>{}</{name}>", value(name, id))).concat()
        )
    });
    let jsonl = lines(|id| row(id).to_string());
    let files = [
        ("json", "json", format!("[{}]", jsonl.trim_end().replace('\n', ",")).into_bytes()),
        ("jsonl", "jsonl", jsonl.into_bytes()),
        ("csv", "csv", format!("id,{}\n{csv}", TEXTS.join(",")).into_bytes()),
        ("xml", "xml", format!("<rows>{xml}</rows>").into_bytes()),
        ("excel", "xlsx", workbook(SHEET_ROWS)),
    ];
    let s3 = aws_sdk_s3::Client::new(&deployment.emulator.config());
    s3.create_bucket().bucket(SOURCE_BUCKET).send().await.unwrap();
    let (url, mut kinds) = (source.url(), Vec::new());
    for (format, ending, content) in files {
        let (name, path) = (format!("rows.{ending}.gz"), format!("/{format}"));
        let put = s3.put_object().bucket(SOURCE_BUCKET).key(format!("large/{name}"));
        put.body(gzip(&content).into()).send().await.unwrap();
        let bucket = json!({ "api": "files", "baseUrl": format!("s3://{SOURCE_BUCKET}/large") });
        kinds.push((format!("{format}_file"), bucket, json!({ "path": name })));
        source.answers(&path, [Answer::bytes("application/octet-stream", content)]);
        kinds.push((
            format!("{format}_response"),
            json!({ "baseUrl": url }),
            json!({ "path": path, "format": format }),
        ));
    }

    source.route("/pages", |request: &Request| {
        let (rows, next) = page(request.param("from"));
        Answer::json(json!({ "data": rows, "next": next }))
    });
    source.route("/odata/Rows", |request: &Request| {
        let (rows, next) = page(request.param("$skiptoken"));
        Answer::json(json!({ "value": rows, "@odata.nextLink": next.map(|next| format!("Rows?$skiptoken={next}")) }))
    });
    source.route("/graphql", |request: &Request| {
        let (rows, next) = page(request.json()["variables"]["from"].as_str().map(str::to_owned));
        Answer::json(json!({ "data": { "rows": rows, "next": next } }))
    });
    let cursor = |path| json!({ "type": "cursor", "param": "from", "cursorPath": path });
    let query = format!("query($from: String) {{ rows(from: $from) {{ id {} }} next }}", TEXTS.join(" "));
    let graphql =
        json!({ "path": "/graphql", "query": query, "records": "data.rows", "pagination": cursor("data.next") });
    let paged = [
        (
            "pages",
            json!({ "baseUrl": url }),
            json!({ "path": "/pages", "records": "data", "pagination": cursor("next") }),
        ),
        ("odata", json!({ "api": "odataV4", "baseUrl": format!("{url}/odata") }), json!({ "path": "Rows" })),
        ("graphql", json!({ "api": "graphql", "baseUrl": url }), graphql),
    ];
    kinds.extend(paged.map(|(name, connector, action)| (name.to_owned(), connector, action)));
    kinds
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it is meant for a release build, see docs/cost.md"]
async fn every_kind_of_source_is_read_within_the_functions_memory() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    let mut kinds = over_http_and_in_files(deployment, &source).await;
    let (columns, mut databases) = (TEXTS.map(|name| format!("{name} text")).join(", "), Vec::new());
    let values = TEXTS.map(|name| format!("concat('the {name} of the row with the number ', seq)")).join(", ");
    for (name, kind, numbers) in [
        ("postgres", DatabaseKind::Postgres, format!("generate_series(0, {}) seq", ROWS - 1)),
        ("mariadb", DatabaseKind::MySql, format!("seq_0_to_{}", ROWS - 1)),
    ] {
        let schema = format!(
            "CREATE TABLE item (id integer PRIMARY KEY, {columns}); INSERT INTO item SELECT seq, {values} FROM {numbers}"
        );
        let legacy = Legacy::with(kind, &schema).await;
        deployment.emulator.store_secret(&format!("inlet/large/{name}"), &legacy.url()).await;
        let connector = json!({ "api": "sql", "baseUrl": { "secret": format!("large/{name}") } });
        kinds.push((name.to_owned(), connector, json!({ "table": "item" })));
        databases.push(legacy);
    }

    let target = Database::with("").await;
    deployment.emulator.store_secret("inlet/large/target", &target.url()).await;
    let mut too_large = Vec::new();
    for (name, mut connector, mut action) in kinds {
        target.run(&format!("CREATE TABLE {name} (id serial PRIMARY KEY, number integer UNIQUE, {columns})")).await;
        let fields = TEXTS.map(|name| json!({ "target": name }));
        let mapping = json!({ "key": "item", "match": [{ "field": "number", "expr": "id" }], "fields": fields });
        action["key"] = "item".into();
        (connector["key"], connector["actions"]) = ("large".into(), json!([action]));
        connector["imports"] = json!({ "mappings": [mapping] });
        let package = json!({
            "key": name.replace('_', "-"), "target": { "type": "postgres", "url": { "secret": "large/target" } },
            "entities": [{ "key": "item", "table": name }], "connectors": [connector],
        });
        let project = deployment.point(Project::new(&package.to_string()));
        let run = on_stack(&project, &["run", "--json"]).expect_status(0).json().remove(0);
        let stored = target.ask(&format!("SELECT count(DISTINCT note) FROM {name}")).await;
        assert_eq!(stored, [if name.starts_with("excel") { SHEET_ROWS } else { ROWS }.to_string()], "{name}");
        target.run(&format!("DROP TABLE {name}")).await;

        let invocations = deployment.invocations(&run).await;
        let peak_mb = invocations.iter().filter_map(|line| line["peak_memory_kb"].as_u64()).max().unwrap() / 1024;
        println!("{name}: {peak_mb} MB");
        too_large.extend((peak_mb >= 256).then_some(name));
    }
    assert!(too_large.is_empty(), "{too_large:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn input_that_a_function_cannot_hold_is_refused_with_the_remedy() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    let blanks = |megabytes: usize| vec![b' '; megabytes << 20];
    source.answers("/plain", [Answer::bytes("application/json", [b"[\"", &blanks(129)[..]].concat())]);
    source.answers("/packed", [Answer::bytes("application/gzip", [gzip(b"["), gzip(&blanks(1)).repeat(129)].concat())]);
    let parts: [(_, &[u8]); 2] = [("xl/workbook.xml", b""), ("xl/sharedStrings.xml", &blanks(65))];
    source.answers("/sheet", [Answer::bytes("application/octet-stream", zip(&parts))]);
    source.answers("/row", [Answer::bytes("application/json", [b"[{", &blanks(30)[..], b"}]"].concat())]);
    for (path, format) in [("plain", "json"), ("packed", "json"), ("row", "json"), ("sheet", "excel")] {
        let project = deployment.point(Project::new(&format!(
            "key: too-{path}
entities: [{{ key: item, fields: {{ number: integer }} }}]
connectors:
  - {{ key: large, baseUrl: '{}', actions: [{{ key: item, path: /{path}, format: {format} }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: number, expr: id }}] }}] }} }}",
            source.url()
        )));
        let error = text(&on_stack(&project, &["run", "--json"]).expect_status(1).json()[0]["error"]);
        assert!(error.contains("in 256 MB of memory") && error.contains("StepMemory"), "{error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_group_is_added_up_and_as_many_rows_of_one_key_are_refused_with_the_remedy() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    source.rows("/rows", format!("[{}{{}}]", "{},".repeat(170_000)));
    source.rows("/notes", r#"[{ "id": 1, "of": "all" }]"#);
    let project = deployment.point(Project::new(&format!(
        r#"key: one-key
entities: [{{ key: total, fields: {{ name: text, rows: integer, notes: array }} }}, {{ key: twin, fields: {{ name: text }} }}]
connectors:
  - key: large
    baseUrl: '{}'
    actions: [{{ key: rows, path: /rows }}, {{ key: notes, path: /notes }}]
    imports:
      mappings:
        - {{ key: total, stream: rows, match: [{{ field: name, expr: "'all'" }}], fields: [{{ target: rows }}],
            group: {{ by: ["'all'"], columns: [{{ as: rows, count: "1" }}] }} }}
        - {{ key: notes, composite: {{ type: child, parent: total, link: of }}, match: [{{ field: id }}] }}
        - {{ key: twin, stream: rows, match: [{{ field: name, expr: "'all'" }}] }}"#,
        source.url()
    )));
    let error = text(&on_stack(&project, &["run", "--json"]).expect_status(1).json()[0]["error"]);
    assert!(error.contains("the rows of one key") && error.contains("StepMemory"), "{error}");
    let records = on_stack(&project, &["records", "total", "--json"]).expect_status(0).json()[0].to_string();
    assert!(records.contains(r#""rows":170001"#), "{records}");
}

#[tokio::test(flavor = "multi_thread")]
async fn more_children_than_their_parent_could_be_written_with_are_refused_with_the_remedy() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    let notes: Vec<_> = (0..4000).map(|id| format!(r#"{{ "id": {id}, "of": 1 }}"#)).collect();
    source.rows("/notes", format!("[{}]", notes.join(",")));
    source.rows("/books", r#"[{ "id": 1 }]"#);
    let fields: Vec<_> = (0..100).map(|field| format!("{{ target: f{field}, expr: id }}")).collect();
    let project = deployment.point(Project::new(&format!(
        "key: wide-children
entities: [{{ key: book, fields: {{ number: text, notes: array }} }}]
connectors:
  - key: large
    baseUrl: '{}'
    actions: [{{ key: book, path: /books }}, {{ key: notes, path: /notes }}]
    imports:
      mappings:
        - {{ key: book, match: [{{ field: number, expr: id }}] }}
        - {{ key: notes, composite: {{ type: child, parent: book, link: of }}, match: [{{ field: id }}], fields: [{}] }}",
        source.url(),
        fields.join(", ")
    )));
    let error = text(&on_stack(&project, &["run", "--json"]).expect_status(1).json()[0]["error"]);
    assert!(error.contains("the children of one parent") && error.contains("StepMemory"), "{error}");
}

//! What a released format stored opens, whole, in every later release.
//!
//! Each folder in `tests/fixtures` holds an installation, as SQL for the local databases and as items for DynamoDB,
//! after three runs: an import, one with a change of every kind, and one that was stopped before it wrote. From
//! format 2 on, it also holds its export.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aws_sdk_dynamodb::types::AttributeValue;
use inlet_aws::{Aws, Resources};
use inlet_engine::{MemoryStorage, RunOptions, Trigger};
use inlet_ports::{Message, Ports};
use inlet_tests::cli::repository;
use inlet_tests::emulator::Emulator;
use inlet_tests::world::{World, outcome};
use rusqlite::Connection;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

const DATABASES: [&str; 3] = [".inlet/state.db", ".inlet/ledger.db", "inlet.db"];

fn fixtures(format: u8) -> PathBuf {
    repository().join(format!("tests/fixtures/format-{format}"))
}

struct Installation {
    world: World,
    /// Chunks and journals are the same bytes under the same names on every host.
    staging: Arc<MemoryStorage>,
    resources: Option<Resources>,
}

impl Installation {
    async fn local() -> Self {
        let folder = TempDir::new().unwrap();
        Self::over(inlet_local::open(folder.path(), None).unwrap().ports, Some(folder), None).await
    }

    async fn aws() -> Self {
        let resources = Emulator::shared().resources().await;
        Self::over(Aws::new(&Emulator::shared().config(), &resources).ports, None, Some(resources)).await
    }

    async fn over(ports: Ports, folder: Option<TempDir>, resources: Option<Resources>) -> Self {
        let staging = Arc::new(MemoryStorage::default());
        let world = World::over(Ports { staging: staging.clone(), ..ports }, folder).await;
        world.host.set("ERP_URL", world.source.url());
        Self { world, staging, resources }
    }

    fn file(&self, format: u8) -> PathBuf {
        fixtures(format).join(if self.resources.is_some() { "aws.json" } else { "local.json" })
    }

    async fn dump(&self, message: &Message) -> Value {
        let staging: Map<_, _> =
            self.staging.objects().iter().map(|(name, body)| (name.clone(), hex::encode(body).into())).collect();
        let mut stores = Map::new();
        if let Some(resources) = &self.resources {
            for table in ["state", "ledger", "stored-customer", "stored-order"] {
                let scan = Emulator::shared().dynamodb().scan().table_name(format!("{}-{table}", resources.stack));
                let items = scan.send().await.unwrap().items.unwrap();
                stores.insert(
                    table.into(),
                    items.into_iter().map(|item| attribute_to_json(&AttributeValue::M(item))).collect(),
                );
            }
        }
        for (folder, name) in self.world.folder.iter().flat_map(|folder| DATABASES.map(|name| (folder, name))) {
            stores.insert(name.into(), statements(&folder.path().join(name)).into());
        }
        let mut export = Vec::new();
        self.world.engine.export_state("stored", "inlet.yaml", &mut export).await.unwrap();
        json!({ "message": message.to_json(), "staging": staging, "stores": stores, "export": hex::encode(export) })
    }

    async fn load(&mut self, format: u8) -> Value {
        let fixture: Value = serde_json::from_str(&fs::read_to_string(self.file(format)).unwrap()).unwrap();
        for (name, body) in fixture["staging"].as_object().unwrap() {
            self.staging.objects().insert(name.clone(), hex::decode(body.as_str().unwrap()).unwrap().into());
        }
        for (name, rows) in fixture["stores"].as_object().unwrap() {
            let rows = rows.as_array().unwrap();
            let Some(resources) = &self.resources else {
                let path = self.world.folder.as_ref().unwrap().path().join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                let database = Connection::open(path).unwrap();
                rows.iter().for_each(|statement| database.execute_batch(statement.as_str().unwrap()).unwrap());
                continue;
            };
            if name == "stored-customer" {
                let (_, plan) = self.world.engine.newest_plan("stored").await.unwrap();
                self.world.engine.prepare_target(&plan).await.unwrap();
            }
            for item in rows {
                let put = Emulator::shared().dynamodb().put_item().table_name(format!("{}-{name}", resources.stack));
                put.set_item(attribute_from_json(item).as_m().ok().cloned()).send().await.unwrap();
            }
        }
        self.world.adopt("stored").await;
        fixture
    }
}

fn statements(path: &Path) -> Vec<String> {
    let database = Connection::open(path).unwrap();
    let texts = |query: &str| -> Vec<String> {
        database.prepare(query).unwrap().query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    };
    let mut statements = texts("SELECT 'PRAGMA user_version = ' || user_version FROM pragma_user_version");
    statements.extend(texts("SELECT sql FROM sqlite_master WHERE sql NOT NULL AND name NOT LIKE 'sqlite%'"));
    for table in texts("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'") {
        let cells = texts(&format!("SELECT 'quote(\"' || name || '\")' FROM pragma_table_info('{table}')"))
            .join(" || ', ' || ");
        statements
            .extend(texts(&format!("SELECT 'INSERT INTO \"{table}\" VALUES (' || {cells} || ')' FROM \"{table}\"")));
    }
    statements
}

fn attribute_to_json(attribute: &AttributeValue) -> Value {
    match attribute {
        AttributeValue::S(text) => json!({ "S": text }),
        AttributeValue::N(digits) => json!({ "N": digits }),
        AttributeValue::B(bytes) => json!({ "B": hex::encode(bytes) }),
        AttributeValue::Bool(flag) => json!({ "BOOL": flag }),
        AttributeValue::Null(_) => json!({ "NULL": true }),
        AttributeValue::L(items) => json!({ "L": items.iter().map(attribute_to_json).collect::<Value>() }),
        AttributeValue::M(item) => {
            json!({ "M": item.iter().map(|(name, value)| (name, attribute_to_json(value))).collect::<Value>() })
        }
        other => panic!("Inlet stores nothing like {other:?}"),
    }
}

fn attribute_from_json(attribute: &Value) -> AttributeValue {
    match attribute.as_object().unwrap().iter().map(|(kind, value)| (kind.as_str(), value)).next().unwrap() {
        ("S", Value::String(text)) => AttributeValue::S(text.clone()),
        ("N", Value::String(digits)) => AttributeValue::N(digits.clone()),
        ("B", Value::String(bytes)) => AttributeValue::B(hex::decode(bytes).unwrap().into()),
        ("BOOL", Value::Bool(flag)) => AttributeValue::Bool(*flag),
        ("L", Value::Array(items)) => AttributeValue::L(items.iter().map(attribute_from_json).collect()),
        ("M", Value::Object(item)) => {
            AttributeValue::M(item.iter().map(|(name, value)| (name.clone(), attribute_from_json(value))).collect())
        }
        _ => AttributeValue::Null(true),
    }
}

/// What the source lists in the first, second and third run.
fn serve(world: &World, run: usize) {
    let customer = |id: &str, name: &str| json!({ "id": id, "name": name, "credit": 10.25, "since": "2020-02-29" });
    let order = |id: u8, customer: &str| json!({ "id": id, "customer": customer, "paid": run == 3 });
    let line = |id: u8, order: u8| json!({ "id": id, "order": order, "price": run, "at": format!("2030-06-01T0{run}:00:00Z") });
    let (customers, orders, lines) = match run {
        1 => (
            json!([customer("a", "Ada"), customer("b", "Bo"), customer("c", "Cy")]),
            json!([order(1, "a"), order(2, "a"), order(3, "b")]),
            json!([line(1, 1), line(2, 2)]),
        ),
        _ => (
            json!([customer("a", "Augusta"), customer("b", "Bob")]),
            json!([order(1, "a"), order(2, "a"), order(4, "x")]),
            json!([line(2, 1)]),
        ),
    };
    [("/customers", customers), ("/orders", orders), ("/lines", lines)]
        .into_iter()
        .for_each(|(path, rows)| world.source.rows(path, rows));
}

#[tokio::test]
#[ignore = "writes the fixtures of a new format, which then never change"]
async fn write_the_fixtures_of_the_current_format() {
    let format = inlet_value::format::FORMAT;
    for mut installation in [Installation::local().await, Installation::aws().await] {
        let world = &mut installation.world;
        world.push(&fs::read_to_string(fixtures(format).join("inlet.yaml")).unwrap()).await;
        serve(world, 1);
        world.run().await;
        world.edit("customer", "b", json!({ "name": "Mine" })).await;
        serve(world, 2);
        world.run().await;
        serve(world, 3);
        let run = world.engine.request("stored", "erp", RunOptions::default(), Trigger::Manual).await.unwrap();
        world.step().await;
        let message = world.host.queued.lock().unwrap()[0].1.clone();
        world.engine.stop("stored", &run).await.unwrap();
        assert!(world.finish(&run).await.can_resume);
        fs::write(installation.file(format), format!("{:#}\n", installation.dump(&message).await)).unwrap();
    }
}

async fn opens_whole(mut installation: Installation, format: u8) {
    let fixture = installation.load(format).await;
    assert_is_whole(&installation.world, &fixture).await;
}

async fn assert_is_whole(world: &World, fixture: &Value) {
    let runs = world.engine.runs("stored", None, None, 9).await.unwrap();
    assert_eq!(Message::from_json(fixture["message"].as_str().unwrap()).unwrap().run, runs[0].run);
    assert_eq!(outcome(&runs[2]), "succeeded: read 8, created 6");
    assert_eq!(
        world.causes().await,
        ["b: name: changed here and at the source", "4: customer: refers to an unknown key of `customers`"]
    );

    world.engine.resume("stored", &runs[0].run, false).await.unwrap();
    let resumed = world.finish(&runs[0].run).await;
    assert_eq!((resumed.counts.updated, world.source.targets().len()), (2, 0));
    assert_eq!(world.column("order", "lines").await, [r#"[{"line":1,"price":1},{"line":2,"price":3}]"#, "[]"]);
    serve(world, 3);
    assert_eq!(outcome(&world.run().await), "partial: read 6, unchanged 4, failed 1, conflicts 1");
    assert!(world.source.targets().contains(&"/lines?since=2030-06-01T02:55:00Z".to_owned()));

    for run in [&resumed, &runs[1]] {
        assert_eq!(world.undo(run).await.error, None);
    }
    assert_eq!(world.column("customer", "name").await, ["Ada", "Mine", "Cy"]);
    assert_eq!(world.column("customer", "deletedAt").await, [""; 3]);
    assert_eq!(world.column("order", "lines").await, [r#"[{"line":1,"price":1}]"#, r#"[{"line":2,"price":1}]"#, "[]"]);
}

#[tokio::test]
async fn format_1_opens_locally() {
    opens_whole(Installation::local().await, 1).await;
}

#[tokio::test]
async fn format_1_opens_on_aws() {
    opens_whole(Installation::aws().await, 1).await;
}

#[tokio::test]
async fn format_2_opens_locally() {
    opens_whole(Installation::local().await, 2).await;
}

#[tokio::test]
async fn format_2_opens_on_aws() {
    opens_whole(Installation::aws().await, 2).await;
}

#[tokio::test]
async fn an_export_of_format_2_is_imported() {
    let mut installation = Installation::local().await;
    let (fixture, engine) = (installation.load(2).await, &installation.world.engine);
    engine.remove_package("stored").await.unwrap();
    let export = hex::decode(fixture["export"].as_str().unwrap()).unwrap();
    engine.import_state("inlet.yaml", &export[..], Default::default()).await.unwrap();
    assert_is_whole(&installation.world, &fixture).await;
}

#[tokio::test]
async fn a_newer_format_is_refused() {
    let mut installation = Installation::local().await;
    let message = installation.load(1).await["message"].as_str().unwrap().replace(r#""format":1"#, r#""format":200"#);
    let Installation { world, staging, .. } = &installation;
    let is_refused =
        |error: String| assert!(error.contains("has format 200") && error.contains("Upgrade Inlet"), "{error}");
    is_refused(Message::from_json(&message).unwrap_err().to_string());

    let runs = world.engine.runs("stored", None, None, 9).await.unwrap();
    for (_, body) in staging.objects().iter_mut().filter(|(name, _)| name.starts_with("journals/")) {
        *body = [&[200], &body[1..]].concat().into();
    }
    is_refused(world.undo(&runs[1]).await.error.unwrap());

    let folder = world.folder.as_ref().unwrap().path();
    let ledger = Connection::open(folder.join(DATABASES[1])).unwrap();
    ledger
        .execute(
            "UPDATE leaves SET entries = unhex(substr(hex(entries), 1, 48) || 'C8' || substr(hex(entries), 51))",
            [],
        )
        .unwrap();
    is_refused(world.engine.item_groups(world.plan(), None, 1).await.unwrap_err().to_string());
    let state = world.engine.ports().state.clone();
    let revision = state.get("stored/runs", runs[2].run.as_str()).await.unwrap().unwrap().revision;
    state.put("stored/runs", runs[2].run.as_str(), r#"{"format":200}"#.into(), Some(revision)).await.unwrap();
    is_refused(world.engine.run("stored", &runs[2].run).await.unwrap_err().to_string());
}

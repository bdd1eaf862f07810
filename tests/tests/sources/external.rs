//! `inlet validate` and `inlet discover` on manifests and programs.

use std::thread::sleep;
use std::time::Duration;

use inlet_plan::Protocol;
use inlet_tests::cli::Project;
use inlet_tests::manifest::{ManifestStream, SINCE, manifest};
use inlet_tests::program::ScriptedProgram;
use inlet_tests::source::{Answer, TestSource};
use serde_json::json;

use crate::discover::{import, texts};

const PIN: &str = "the-pin-0123456789";
const STAMP: &str = "transformations: [{ type: AddFields, fields: [{ path: [seen], value: '{{ now_utc() }}' }] }]";
const SCHEMA: &str =
    "schema_loader: { schema: { properties: { id: { type: integer }, born: { type: string, format: date } } } }";

const STREAMS: [ManifestStream; 6] = [
    ManifestStream { own: SINCE, ..ManifestStream::at("Sales Orders", "/orders") },
    ManifestStream { key: "code", own: STAMP, ..ManifestStream::at("stock", "/stock") },
    ManifestStream { own: SCHEMA, ..ManifestStream::at("people", "/people") },
    ManifestStream { key: "seen", own: STAMP, ..ManifestStream::at("rates", "/rates") },
    ManifestStream {
        own: "transformations: [{ type: CustomTransformation, class_name: source_shop.Fix }]",
        ..ManifestStream::at("fixed", "/fixed")
    },
    ManifestStream {
        own: "incremental_sync: { type: IncrementingCountCursor }",
        ..ManifestStream::at("counted", "/counted")
    },
];

async fn shop() -> (TestSource, String) {
    let source = TestSource::start().await;
    source.rows("/orders", json!({ "data": [{ "id": 1, "total": 2.5, "at": "2020-01-01T00:00:00Z" }] }));
    source.rows("/stock", json!({ "data": [{ "id": 1, "code": "a" }, { "id": 2, "code": "b" }] }));
    source.rows("/people", json!({ "data": [] }));
    source.rows("/rates", json!({ "data": [{ "rate": 1.5 }] }));
    let text = manifest(&STREAMS).replace("SOURCE", source.url());
    (source, text)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_manifest_gives_a_package_that_runs_and_says_what_it_leaves_out() {
    let ((source, text), project) = (shop().await, Project::empty().with_env("SHOP_PIN", PIN));
    source.answers("/source-shop/manifest.yaml", [Answer::bytes("text/plain", text.clone())]);
    let package = import(&project, &[&format!("{}/source-shop/manifest.yaml", source.url())]);
    assert_eq!(project.read("connectors/shop.manifest.yaml"), text);
    for said in
        ["needs Python, for `source_shop.Fix`", "`IncrementingCountCursor`", "`rates` is left out, since it has no key"]
    {
        assert!(package.contains(said), "{package}");
    }
    assert!(
        package.contains("born: date") && package.contains("fullEveryMinutes") && !package.contains("seen"),
        "{package}"
    );
    assert_eq!(texts(&project, "SELECT total FROM salesOrder"), ["2.5"]);
    assert_eq!(texts(&project, "SELECT code FROM stock ORDER BY 1"), ["a", "b"]);
    assert!(!project.all_text(".inlet").contains(PIN));

    let picked = project.inlet(&["discover", "connectors/shop.manifest.yaml", "--records", "rates"]).expect_status(3);
    assert!(picked.stderr.contains("`rates` has no key") && !picked.stderr.contains("Saved"), "{picked:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn without_its_credentials_a_manifest_is_discovered_from_its_schemas() {
    let ((source, text), project) = (shop().await, Project::empty());
    project.write("shop.yaml", &text);
    let found = project.inlet(&["discover", "shop.yaml"]).expect_status(0);
    assert!(found.stderr.contains("Set SHOP_PIN (PIN)") && found.stdout.contains("manifest: shop.yaml"), "{found:?}");
    assert!(source.requests().is_empty());

    let pasted = project.inlet(&["discover", "shop.yaml", "--config", &format!("pin={PIN}")]).expect_status(0);
    assert!(!format!("{pasted:?}").contains(PIN) && pasted.stdout.contains("pin: { secret: SHOP_PIN }"), "{pasted:?}");
    assert_eq!(source.requests()[0].header("authorization"), Some(&*format!("Bearer {PIN}")));
    let wrong = project.inlet(&["discover", "shop.yaml", "--config", "strat=2020-01-01"]).expect_status(2);
    assert!(wrong.stderr.contains("Did you mean `start`?"), "{wrong:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn validate_names_what_a_manifest_or_its_config_lacks() {
    let (_source, text) = shop().await;
    let pin = "pin: { secret: PIN }";
    let cases = [
        ("stock", "code", pin, ""),
        ("Sales_Orders", "id", pin, ""),
        ("fixed", "id", pin, "the manifest's stream `fixed` needs Python, for `source_shop.Fix`"),
        ("counted", "id", pin, "uses `IncrementingCountCursor`, which Inlet doesn't have"),
        ("stok", "id", pin, "Did you mean `stock`?"),
        ("rates", "seen", pin, "a key can't depend on `seen`, which the manifest takes from the clock"),
        ("stock", "code", "", "`config` needs `pin`"),
        ("stock", "code", "pin: the-pin-0123456789", "the connector's spec calls `pin` a secret"),
        ("stock", "code", "pin: { secret: PIN }, start: yesterday", "`config.start` isn't spelled as"),
    ];
    for (stream, key, config, mistake) in cases {
        let project = Project::new(&format!(
            "key: shop
entities: [{{ key: item, fields: {{ number: text }} }}]
connectors: [{{ key: shop, api: airbyte, manifest: shop.yaml, config: {{ {config} }},
  imports: {{ mappings: [{{ key: {stream}, entity: item, match: [{{ field: number, expr: {key} }}] }}] }} }}]"
        ));
        project.write("shop.yaml", &text);
        let checked = project.inlet(&["validate"]);
        assert!(checked.stderr.contains(mistake) && (checked.status == Some(0)) == mistake.is_empty(), "{checked:?}");
    }
}

#[test]
fn a_program_gives_a_package_that_runs() {
    for (protocol, name) in [(Protocol::Singer, "singer"), (Protocol::Airbyte, "airbyte")] {
        let (program, project) =
            (ScriptedProgram::new(protocol, &["public-users"]), Project::empty().with_env("SOURCE_API_KEY", PIN));
        program.write("full", &program.records("public-users", &json!([{ "id": 7, "name": "Ada" }])));
        project.write("config.json", &json!({ "api_key": PIN, "hosts": [{ "port": 80 }] }).to_string());
        let [shell, script] = program.command();
        let package = import(
            &project,
            &["--config", "config.json", "--config", "size=5", "--protocol", name, "--", &shell, &script],
        );
        assert!(!package.contains(PIN), "{package}");
        assert_eq!(
            program.read("given-config"),
            json!({ "api_key": PIN, "hosts": [{ "port": 80 }], "size": 5 }).to_string()
        );
        assert_eq!(texts(&project, "SELECT name FROM publicUser WHERE sourceId = 7"), ["Ada"]);
    }
}

#[test]
fn a_token_that_is_rotated_during_discovery_is_kept_under_the_folders_own_key() {
    let (program, project) = (ScriptedProgram::new(Protocol::Airbyte, &[]), Project::empty().with_env("TOKEN", PIN));
    // Without a schema, discovery has to read the stream.
    let stream = json!({ "name": "users", "json_schema": {}, "source_defined_primary_key": [["id"]] });
    program.write("catalog", &json!({ "type": "CATALOG", "catalog": { "streams": [stream] } }).to_string());
    let config = json!({ "refresh_token": "the-next-token" });
    let change = json!({ "type": "CONTROL", "control": { "connectorConfig": { "config": config } } });
    program.write("full", &format!("{change}\n{}", program.records("users", &json!([{ "id": 7, "name": "Ada" }]))));
    let [shell, script] = program.command();
    import(&project, &["--config", "refresh_token={secret.TOKEN}", "--protocol", "airbyte", "--", &shell, &script]);
    assert_eq!(program.read("given-config"), config.to_string());
}

#[test]
fn a_programs_credentials_stay_out_of_the_package_however_they_are_named() {
    let program = ScriptedProgram::new(Protocol::Airbyte, &["users", "twice", "twice"]);
    let spec = json!({ "connectionSpecification": { "properties": { "pin": { "airbyte_secret": true } } } });
    program.write("spec", &json!({ "type": "SPEC", "spec": spec }).to_string());
    let config = json!({ "pin": PIN, "tokens": [PIN], "url": format!("postgres://ada:{PIN}@db/shop"),
        "odbc": format!("Server=db;Pwd={PIN}"), "account": json!({ "private_key": PIN }).to_string(), "keys": ["id"] });
    let ([shell, script], project) = (program.command(), Project::empty());
    project.write("config.json", &config.to_string());
    let found = project.inlet(&["discover", "--config", "config.json", "--protocol", "airbyte", "--", &shell, &script]);
    assert!(!found.stdout.contains(PIN) && found.stdout.contains("- id\n"), "{}", found.stdout);
    assert!(found.stderr.contains("several streams named `twice`"), "{}", found.stderr);
}

#[test]
fn a_program_ends_with_inlet_however_that_ends() {
    let (program, project) = (ScriptedProgram::new(Protocol::Singer, &[]), Project::empty());
    program.write("program", "echo $$ >\"$0.id\"; exec sleep 600");
    let [shell, script] = program.command();
    let mut inlet = project.command(&["discover", "--protocol", "singer", "--", &shell, &script]).spawn().unwrap();
    let within_a_minute = |holds: &dyn Fn() -> bool| {
        (0..6000).any(|_| {
            holds() || {
                sleep(Duration::from_millis(10));
                false
            }
        })
    };
    assert!(within_a_minute(&|| program.read("program.id").ends_with('\n')));
    let status = || std::fs::read_to_string(format!("/proc/{}/stat", program.read("program.id").trim()));
    assert!(status().is_ok());
    inlet.kill().unwrap();
    inlet.wait().unwrap();
    assert!(within_a_minute(&|| status().map_or(true, |status| status.contains(") Z "))));
}

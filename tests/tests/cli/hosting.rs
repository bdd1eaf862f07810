//! The options and commands for running Inlet as a service.

use inlet_tests::cli::Project;
use inlet_tests::files::deliver;
use inlet_tests::postgres::Database;
use inlet_tests::source::{Answer, TestSource};

const PACKAGE: &str = "key: shop
target: { type: sqlite, path: { env: DATABASE_FILE } }
entities: [{ key: item, fields: { sku: text, price: decimal } }]
connectors:
  - { key: supplier, api: files, baseUrl: ., actions: [{ key: item, path: prices.csv }],
      imports: { mappings: [{ key: item, match: [{ field: sku }], fields: [{ target: price }] }] } }
";

fn imported(package: &str) -> Project {
    let project = Project::new(package).with_env("DATABASE_FILE", "shop.db");
    deliver(&project.path().join("prices.csv"), "sku,price\nA,1\nB,2");
    project.inlet(&["run"]).expect_status(0);
    project
}

#[test]
fn the_targets_path_can_be_a_setting_and_status_can_be_a_check() {
    let project = imported(PACKAGE);
    project.inlet(&["status", "--check"]).expect_status(0);
    let database = rusqlite::Connection::open(project.path().join("shop.db")).unwrap();
    database.execute("UPDATE item SET price = 5 WHERE sku = 'A'", []).unwrap();
    for (prices, status) in [("sku,price\nA,3\nB,2", 3), ("", 1)] {
        deliver(&project.path().join("prices.csv"), prices);
        project.inlet(&["run"]).expect_status(status);
        project.inlet(&["status", "--check"]).expect_status(status);
        project.inlet(&["status"]).expect_status(0);
    }
}

#[test]
fn serve_refuses_to_listen_beyond_loopback_without_a_token() {
    let project = Project::new(PACKAGE);
    // No machine has this address, so nothing could listen even if the check were gone.
    assert!(project.inlet(&["serve", "--host", "192.0.2.1"]).expect_status(2).stderr.contains("needs INLET_TOKEN"));
    let logged = project.inlet(&["serve", "--public-url", "inlet.example.com", "--json"]).expect_status(2).stderr;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&logged).unwrap()["level"], "ERROR");
    assert!(!project.path().join(".inlet").exists());
}

#[test]
fn an_export_overwrites_no_other_file_and_a_bad_one_changes_nothing() {
    let project = imported(PACKAGE);
    assert!(project.inlet(&["state", "export", "inlet.yaml"]).expect_status(2).stderr.contains("no earlier export"));
    for _ in 0..2 {
        project.inlet(&["state", "export", "shop.state"]).expect_status(0);
    }
    let whole = std::fs::read(project.path().join("shop.state")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    for (content, status, phrase) in [
        (&whole[..whole.len() - 3], 1, "cut off or damaged"),
        (&flipped, 1, "cut off or damaged"),
        (b"key: shop", 2, "no export"),
    ] {
        deliver(&project.path().join("bad.state"), content);
        let refused = project.inlet(&["state", "import", "bad.state", "--replace"]).expect_status(status);
        assert!(refused.stderr.contains(phrase), "{refused:?}");
    }
    project.write("other.yaml", &PACKAGE.replace("key: shop", "key: other"));
    assert!(
        project
            .inlet(&["state", "import", "shop.state", "-p", "other.yaml"])
            .expect_status(2)
            .stderr
            .contains("`shop`")
    );
    assert_eq!(project.inlet(&["run", "--json"]).expect_status(0).json()[0]["counts"]["unchanged"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn with_shared_state_a_look_saves_no_version_and_a_broken_file_can_be_pulled() {
    let database = Database::with("").await;
    let package =
        format!("{PACKAGE}state: {{ type: postgres, url: '{}', schema: {} }}\n", database.url(), database.user);
    let project = imported(&package);
    project.write("inlet.yaml", &package.replace("price: decimal", "price: text"));
    assert_eq!(project.inlet(&["versions", "--json"]).expect_status(0).json().len(), 1);
    project.write("inlet.yaml", &package.replace("price: decimal", "price: nonsense"));
    project.inlet(&["pull"]).expect_status(0);
    assert_eq!(project.read("inlet.yaml"), package);
    assert!(!project.path().join(".inlet").exists());
    assert_eq!(database.ask("SELECT count(*) FROM inlet_workers").await, ["0"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_file_does_not_take_shared_state_back_and_a_pull_stays_on_its_host() {
    let (database, project) = (Database::with("").await, imported(PACKAGE));
    let state = format!("state:\n  type: postgres\n  url: '{}'\n  schema: {}\n", database.url(), database.user);
    project.inlet(&["state", "export", "shop.state"]).expect_status(0);
    project.write("inlet.yaml", &format!("{state}{PACKAGE}"));
    assert!(project.inlet(&["run", "--dry-run"]).stderr.contains("`inlet state import FILE`"));
    project.inlet(&["state", "import", "shop.state", "--replace"]).expect_status(0);
    project.inlet(&["pull"]).expect_status(0);
    let old = project.read("inlet.yaml");
    assert_eq!(old, format!("{PACKAGE}{state}"));

    project.inlet(&["run"]).expect_status(0);
    project.write("inlet.yaml", &old.replace("target: price", "target: price, expr: price * 2"));
    assert_eq!(project.inlet(&["run", "--json"]).expect_status(0).json()[0]["counts"]["updated"], 2);
    project.write("inlet.yaml", &old);
    let stale = project.inlet(&["run", "--json"]).expect_status(0);
    assert!(
        stale.json()[0]["counts"]["updated"] == 0 && stale.stderr.contains("is version 2, and version 3 runs"),
        "{stale:?}"
    );
    project.inlet(&["push", "--force"]).expect_status(0);
    assert_eq!(project.inlet(&["run", "--json"]).expect_status(0).json()[0]["counts"]["updated"], 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_alert_that_cannot_be_sent_is_named_without_its_address() {
    let (receiver, project) =
        (TestSource::start().await, imported(&format!("{PACKAGE}alerts: [{{ url: {{ secret: HOOK }} }}]")));
    assert!(
        project.inlet(&["run"]).expect_status(0).stderr.contains("alert 1 can't be sent: the secret HOOK is not set")
    );
    receiver.route("/hooks/marked-credential", |request| {
        Answer::bytes("text/plain", format!("Cannot POST {}", request.path)).with_status(404)
    });
    let project = project.with_env("HOOK", &format!("{}/hooks/marked-credential", receiver.url()));
    deliver(&project.path().join("prices.csv"), "");
    let logged = project.inlet(&["run"]).expect_status(1).stderr;
    assert!(
        logged.contains("alert 1 wasn't delivered") && logged.contains("Cannot POST") && !logged.contains("marked"),
        "{logged}"
    );
}

#[test]
fn a_syntax_error_keeps_no_command_from_a_state_in_the_folder() {
    let project = imported(&PACKAGE.replace("price: decimal", "price: decimal, state: text"));
    project.write("inlet.yaml", &(project.read("inlet.yaml") + "  - [\n"));
    project.inlet(&["pull"]).expect_status(0);
    project.inlet(&["run"]).expect_status(0);
}

#[test]
fn an_import_opens_credentials_with_the_folders_key_although_another_is_given() {
    let package = "key: saas
entities: [{ key: item, fields: { tenant: text } }]
connectors:
  - { key: crm, connections: { inputs: { token: secret } }, baseUrl: 'http://127.0.0.1:1', actions: [{ key: item }],
      auth: { type: bearer, token: { connection: token } },
      imports: { mappings: [{ key: item, match: [{ field: tenant, expr: connection.key }] }] } }";
    let project = Project::new(package).with_env("TOKEN", "a-token-of-some-length");
    project.inlet(&["connect", "crm", "north", "--secret", "token=TOKEN", "--no-test"]).expect_status(0);
    project.inlet(&["state", "export", "saas.state"]).expect_status(0);
    let project = project.with_env("INLET_SECRET_KEY", "another-key-0123456789");
    project.inlet(&["state", "import", "saas.state", "--replace"]).expect_status(0);
    assert_eq!(project.inlet(&["connections", "--json"]).expect_status(0).json()[0]["state"], "connected");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disconnected_account_is_listed_without_counts() {
    let source = TestSource::start().await;
    source.rows("/item", r#"[{"id":1},{"id":2}]"#);
    let project = Project::new(&format!(
        "key: shop
entities: [{{ key: item, fields: {{ tenant: text, number: text }} }}]
connectors:
  - {{ key: crm, connections: {{ inputs: {{ team: text }} }}, baseUrl: '{}', params: {{ team: {{ connection: team }} }},
      actions: [{{ key: item, path: /item }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: tenant, expr: connection.key }}, {{ field: number, expr: id }}] }}] }} }}",
        source.url()
    ));
    for key in ["north", "south"] {
        project.inlet(&["connect", "crm", key, "--set", "team=red"]).expect_status(0);
    }
    project.inlet(&["run"]).expect_status(0);
    project.inlet(&["disconnect", "crm", "south"]).expect_status(0);
    let table = project.inlet(&["connections", "--all"]).expect_status(0).stdout;
    let counts = |key: &str| -> Vec<u64> {
        let row = table.lines().find(|row| row.contains(key)).unwrap();
        row.split_whitespace().filter_map(|cell| cell.parse().ok()).collect()
    };
    assert_eq!((counts("north"), counts("south")), (vec![2, 0], vec![]), "{table}");
}

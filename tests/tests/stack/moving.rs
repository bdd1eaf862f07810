use inlet_tests::cli::Project;
use inlet_tests::postgres::Database;
use inlet_tests::source::{Answer, TestSource};
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

use crate::deployment::Deployment;

const ROW_VERSIONS: &str = "SELECT count(*), md5(string_agg(xmin::text || ctid::text, '' ORDER BY id)) FROM customer";

#[tokio::test(flavor = "multi_thread")]
async fn an_installation_moves_from_a_folder_to_postgresql_to_the_stack_and_back() {
    let (deployment, database, source) = (Deployment::shared(), Database::with("").await, TestSource::start().await);
    let package = format!(
        "key: moving
target: {{ type: postgres, url: '{}' }}
alerts: [{{ url: '{1}/alerts' }}]
entities: [{{ key: customer, fields: {{ number: integer, name: text }} }}]
connectors:
  - {{ key: erp, baseUrl: '{1}', retries: 0, actions: [{{ key: customer, path: /customers }}],
      imports: {{ mappings: [{{ key: customer, match: [{{ field: number, expr: id }}], fields: [{{ target: name }}], missing: delete }}] }} }}
",
        database.url(),
        source.url()
    );
    let in_postgres =
        format!("{package}state: {{ type: postgres, url: '{}', schema: {} }}\n", database.pooled_url(), database.user);
    let (folder, shared) = (deployment.point(Project::new(&package)), Project::new(&in_postgres));
    let customers = |count, name: &str| (0..count).map(|id| json!({ "id": id, "name": name })).collect::<Value>();
    source.route("/alerts", |_| Answer::status(204));
    source.rows("/customers", customers(60, "Old"));
    folder.inlet(&["run"]).expect_status(0);
    database.run("UPDATE customer SET name = 'Ours' WHERE number = 1; DELETE FROM customer WHERE number = 2").await;
    source.rows("/customers", customers(13, "New"));
    let last = folder.inlet(&["run", "--json"]).expect_status(3).json().remove(0);
    assert_eq!(
        json!(["updated", "conflicts", "held", "passedOver"].map(|count| &last["counts"][count])),
        json!([11, 1, 47, 1])
    );

    let (file, rows) = (folder.path().join("moving.state"), database.ask(ROW_VERSIONS).await);
    let (file, here, on_stack) = (file.to_str().unwrap(), (&folder, &[][..]), (&folder, &["--stack", "inlet"][..]));
    let inlet = |(project, options): (&Project, &[&str]), arguments: &[&str]| {
        project.inlet(&[arguments, options, &["--json"]].concat())
    };
    let known = |host| ["items", "runs", "status"].map(|command| inlet(host, &[command]).expect_status(0).stdout);
    for [from, to] in [here, (&shared, &[]), on_stack, here].array_windows() {
        let before = known(*from);
        inlet(*from, &["state", "export", file]).expect_status(0);
        inlet(*to, &["state", "import", file, "--replace"]).expect_status(0);
        assert_eq!(known(*to), before);
        let next = inlet(*to, &["run"]).expect_status(3).json().remove(0);
        assert_eq!(json!(["conflicts", "held", "passedOver"].map(|count| &next["counts"][count])), json!([1, 47, 1]));
        assert_eq!(database.ask(ROW_VERSIONS).await, rows);
    }
    let sqlite =
        format!("{}\ntarget: {{ type: sqlite, path: app.db }}\n", package.replace("target: { type", "# { type"));
    folder.write("sqlite.yaml", &sqlite);
    let refused = inlet(on_stack, &["state", "import", file, "--replace", "-p", "sqlite.yaml"]).expect_status(2);
    assert!(refused.stderr.contains("target is SQLite, which a stack's functions can't reach"), "{refused:?}");
    folder.inlet(&["undo", last["run"].as_str().unwrap()]).expect_status(0);
    assert_eq!(database.ask("SELECT name, count(*) FROM customer GROUP BY 1 ORDER BY 1").await, ["Old|58", "Ours|1"]);

    // Amber was told once, on the first host. The stack has its own copy still, and tells of its own failure.
    source.route("/customers", |_| Answer::status(401));
    inlet(on_stack, &["run"]).expect_status(1);
    let told = || source.requests().iter().filter(|it| it.path == "/alerts").map(|it| it.json()).collect::<Vec<_>>();
    let told = eventually("the stack's alert arrives", async || Some(told()).filter(|told| told.len() > 1)).await;
    assert_eq!(told.iter().map(|alert| &alert["health"]).collect::<Vec<_>>(), ["amber", "red"]);
    assert!(told[1]["link"].as_str().unwrap().starts_with(deployment.output("HttpUrl")), "{told:?}");
}

//! `inlet suggest`, with a scripted source and a scripted model.

use inlet_discover::suggest;
use inlet_package::PackageFiles;
use inlet_tests::cli::Project;
use inlet_tests::memory::Memory;
use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};

fn package(source: &TestSource, fields: &str) -> String {
    format!(
        "key: shop
entities:
  - {{ key: team, fields: {{ code: text }} }}
  - {{ key: customer, fields: {{ number: integer, {fields} }} }}
connectors:
  - key: crm
    baseUrl: {}
    actions: [{{ key: teams, path: teams }}, {{ key: customers, path: customers }}]
    imports:
      mappings:
        - {{ key: teams, entity: team, match: [{{ field: code }}] }}
        - key: customers
          entity: customer
          match: [{{ field: number, expr: id }}]
          fields:
",
        source.url()
    )
}

async fn source_of(row: impl Fn(usize) -> Value) -> TestSource {
    let source = TestSource::start().await;
    source.rows("/teams", json!([{ "code": "north" }, { "code": "south" }]));
    source.rows("/customers", (0..40).map(row).collect::<Value>());
    source
}

#[tokio::test(flavor = "multi_thread")]
async fn proposals_by_names_and_values_run_as_they_are_pasted() {
    let source = source_of(|id| {
        json!({
            "id": id, "customer_name": "Ada", "contact": "ada@example.com", "address": { "postalCode": "00420" },
            "c7": (["In Progress", "DONE"][id % 2]), "level": (["G", "S"][id % 2]), "born": "31.01.1990",
            "created_at": 1_706_695_200, "unit": (["north", "south"][id % 2]), "Balance €": "1.234,50", "age": "old",
        })
    })
    .await;
    let fields = "name: { type: text, required: true }, email: text, zip: text, birthDate: date, created: date, \
        progress: { type: enum, values: [inProgress, done] }, tier: { type: enum, values: [gold, silver] }, \
        owner: { type: ref, entity: team }, balance: decimal, age: integer, note: text";
    let project = Project::new(&package(&source, fields));
    let found = project.inlet(&["suggest", "customers"]).expect_status(0);
    insta::assert_snapshot!(found.stdout);
    assert_eq!(found.stderr, "Nothing was found for: age, note.\n");

    let pasted: String = found.stdout.lines().map(|line| format!("            {line}\n")).collect();
    project.write("inlet.yaml", &(package(&source, fields) + &pasted));
    project.inlet(&["run"]).expect_status(0);
    let query = "SELECT concat_ws(' ', zip, birthDate, created, progress, tier, team.code, balance) \
        FROM customer JOIN team ON team.id = owner WHERE number = 0";
    let record: String = project.database().query_row(query, [], |row| row.get(0)).unwrap();
    assert_eq!(record, "00420 1990-01-31 2024-01-31 inProgress gold north 1234.50");
    assert_eq!(project.inlet(&["suggest", "customers"]).expect_status(0).stdout, "");
}

async fn model(reply: Value) -> TestSource {
    let model = TestSource::start().await;
    let content = format!("Here you are:\n```json\n{reply}\n```");
    model.rows("/v1/chat/completions", json!({ "choices": [{ "message": { "content": content } }] }));
    model
}

fn with_model(package: &str, model: &TestSource) -> Project {
    let project = Project::new(package);
    project.write(".env", &format!("INLET_AI_URL={}/v1\nINLET_AI_MODEL=small\nINLET_AI_KEY=ai-key", model.url()));
    project
}

#[tokio::test(flavor = "multi_thread")]
async fn a_model_sees_no_record_contents_even_where_they_repeat() {
    let source = source_of(|id| {
        json!({
            "id": 770_000 + id, "name": "Marked", "email": "marked@example.com", "amount": 7701, "day": "2077-01-01",
            "status": if id == 0 { "markedOnce" } else { ["open", "On hold"][id % 2] }, "statusChangedBy": "marked",
            "type": "Marked Person", "kind": "marked@example.com", "level": 7702, "category": format!("marked{}", id % 20),
            "city": "Marked", "state": "MARKED", "maritalStatus": "marked", "tags": ["marked"], "lines": [{ "sku": "marked" }],
            "scores": { "marked@example.com": 1, "total": 2 }, "seenBy": { format!("marked{}", id % 4): true },
            format!("marked{id}"): 1,
        })
    })
    .await;
    let model = model(json!({ "fields": [] })).await;
    with_model(&package(&source, "note: text"), &model).inlet(&["suggest", "customers", "--ai"]).expect_status(0);

    let [request] = &model.requests()[..] else { panic!("the model should be asked once") };
    assert_eq!((request.header("authorization"), &request.json()["model"]), (Some("Bearer ai-key"), &json!("small")));
    let sent = String::from_utf8_lossy(&request.body).to_lowercase();
    assert!(!sent.contains("marked") && !sent.contains("77"), "{sent}");
    let question: Value = serde_json::from_str(request.json()["messages"][1]["content"].as_str().unwrap()).unwrap();
    let columns = question["columns"].as_array().unwrap();
    assert!(columns.contains(&json!({ "path": "email", "type": "text" })));
    let with_values: Vec<_> = columns.iter().filter(|column| column.get("values").is_some()).collect();
    assert_eq!(with_values, [&json!({ "path": "status", "type": "text", "values": ["On hold", "open"] })]);
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_models_proposals_that_work_are_shown() {
    let source = source_of(|id| json!({ "id": id, "vorname": "Ada", "nachname": "Byron", "stufe": "A" })).await;
    let good = json!({ "target": "tier", "expr": "stufe", "map": [{ "from": "A", "to": "gold" }] });
    let model = model(json!({ "fields": [
        { "target": "number", "expr": "vorname" },
        { "target": "name", "expr": "concat(vorname" },
        { "target": "name", "expr": "firstName" },
        { "target": "name", "expr": "vorname", "format": "yyyy" },
        { "target": "name", "expr": "concat(vorname, ' ', nachname)" },
        { "target": "age", "expr": "vorname" },
        { "target": "owner", "expr": "stufe", "ref": "teams" },
        { "target": "tier", "expr": "stufe", "map": [{ "from": "A", "to": "platinum" }] },
        good,
    ] }))
    .await;
    let fields = "name: text, age: integer, tier: { type: enum, values: [gold] }, owner: { type: ref, entity: team }";
    let project = with_model(&package(&source, fields), &model);
    let found = project.inlet(&["suggest", "customers", "--ai", "--json"]).expect_status(0);
    let proposals: Vec<_> = found.json().iter().map(|it| json!([it["expr"], it["map"], it["by"]])).collect();
    assert_eq!(
        proposals,
        [json!(["concat(vorname, ' ', nachname)", null, "model"]), json!(["stufe", good["map"], "model"])]
    );
    assert_eq!(found.stderr.matches("was dropped").count(), 7, "{}", found.stderr);

    model.answers(
        "/v1/chat/completions",
        [Answer::json(json!({ "error": { "message": "bad ai-key" } })).with_status(401)],
    );
    let refused = project.inlet(&["suggest", "customers", "--ai"]).expect_status(1).stderr;
    assert!(refused.contains("INLET_AI_KEY") && !refused.contains("ai-key"), "{refused}");
    project.write(".env", "");
    assert!(project.inlet(&["suggest", "customers", "--ai"]).expect_status(1).stderr.contains("INLET_AI_URL"));
}

#[tokio::test]
async fn what_the_admin_api_shows_holds_no_secret_that_the_source_echoes() {
    let source = source_of(|id| json!({ "id": id, "link": "/next?key=marked-token", "name": "Ada" })).await;
    let text = package(&source, "name: text")
        .replace("    actions:", "    auth: { type: bearer, token: marked-token }\n    actions:");
    let plan = PackageFiles { name: "inlet.yaml".into(), text, catalog: Default::default() }.check().unwrap();
    let shown = tokio::spawn(async move {
        let ports = Memory::new().ports();
        let engine = inlet_engine::Engine::new(ports.clone(), inlet_engine::Budgets::local());
        let profile = inlet_discover::inspect_stream(&ports, &engine, &plan, "customers").await.unwrap();
        let suggestions = suggest::for_mapping(
            &ports,
            &engine,
            &plan,
            "customers",
            inlet_discover::suggest::Asking { with_ai: false, withheld: Vec::new() },
        )
        .await
        .unwrap();
        json!([profile, suggestions])
    });
    let shown = shown.await.unwrap();
    assert_eq!(shown[0]["columns"][1]["examples"], json!(["\"/next?key=[redacted]\""]));
    assert_eq!((&shown[0]["keys"][0]["parts"], &shown[1]["proposals"][0]["expr"]), (&json!(["id"]), &json!("name")));
}

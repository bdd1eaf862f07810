//! Each kind of source, read by the functions with their own rights, secrets and state.

use std::sync::{Arc, Mutex};

use aws_sdk_dynamodb::types::AttributeValue::S;
use chrono::{Days, NaiveDate, Utc};
use inlet_tests::cli::Project;
use inlet_tests::manifest::{BY_OFFSET, ManifestStream, manifest};
use inlet_tests::source::{Answer, TestSource};
use inlet_value::Digest;
use serde_json::{Value, json};

use crate::deployment::{Deployment, text};
use crate::shop::on_stack;

const PACKAGE: &str = "
key: sources
entities:
  - { key: orders, fields: { number: text, value: datetime } }
  - { key: lines, fields: { number: text, value: text } }
  - { key: products, fields: { number: text, value: text } }
  - { key: csv, fields: { number: text, value: text } }
  - { key: xml, fields: { number: text, value: text } }
  - { key: jsonl, fields: { number: text, value: text } }
  - { key: details, fields: { number: text, value: text } }
  - { key: notes, fields: { number: text, value: text } }
  - { key: sales, fields: { number: text, value: text } }
connectors:
  - key: odata
    api: odataV2
    baseUrl: SOURCE/odata
    actions: [{ key: orders, path: Orders, params: { $expand: Lines } }]
    streams:
      - { key: orders, filter: 'Total > 1.5' }
      - { key: lines, unnest: { stream: orders, path: Lines, as: order } }
    imports:
      mappings:
        - { key: orders, match: [{ field: number, expr: id }], fields: [{ target: value, expr: Created }] }
        - { key: lines, match: [{ field: number, expr: id }], fields: [{ target: value, expr: order.id }] }
  - key: graph
    api: graphql
    baseUrl: SOURCE
    actions:
      - key: products
        path: /graphql
        query: 'query($after: String) { products(after: $after) { nodes { id value } next more } }'
        records: data.products.nodes
        pagination: { type: cursor, param: after, cursorPath: data.products.next, hasMorePath: data.products.more }
    imports:
      mappings:
        - { key: products, match: [{ field: number, expr: id }], fields: [{ target: value }] }
  - key: files
    baseUrl: SOURCE
    actions:
      - { key: csv, path: /csv, format: csv }
      - { key: xml, path: /xml, format: xml, records: list.item }
      - { key: jsonl, path: /jsonl, format: jsonl }
    imports:
      mappings:
        - { key: csv, match: [{ field: number, expr: id }], fields: [{ target: value }] }
        - { key: xml, match: [{ field: number, expr: id }], fields: [{ target: value }] }
        - { key: jsonl, match: [{ field: number, expr: id }], fields: [{ target: value }] }
  - key: erp
    baseUrl: SOURCE/erp
    auth: { type: oauth2, tokenUrl: 'SOURCE/token', clientId: inlet, refreshToken: { secret: ERP_REFRESH_TOKEN } }
    rateLimit: { requests: 5, perSeconds: 1 }
    actions:
      - { key: customers, path: /customers }
      - { key: customer, path: '/customers/{id}' }
      - { key: notes, path: /notes }
      - { key: sales, path: /sales }
    streams:
      - { key: details, action: customers, enrich: [{ as: detail, action: customer, args: { id: id } }] }
      - { key: notes, each: { stream: customers, args: { customer: id }, as: customer } }
      - { key: sales, window: { from: FIRST_DAY, days: 10, startArg: from, endArg: to } }
    imports:
      mappings:
        - { key: details, match: [{ field: number, expr: id }], fields: [{ target: value, expr: detail.city }] }
        - { key: notes, match: [{ field: number, expr: id }], fields: [{ target: value, expr: customer.name }] }
        - { key: sales, match: [{ field: number, expr: id }], fields: [{ target: value }] }
";

const METADATA: &str = r#"<Edmx Version="1.0"><DataServices><Schema Namespace="S"><EntityType Name="Order">
    <Property Name="id" Type="Edm.Int64"/><Property Name="Total" Type="Edm.Decimal"/></EntityType>
    <EntityContainer><EntitySet Name="Orders" EntityType="S.Order"/></EntityContainer></Schema></DataServices></Edmx>"#;

fn serve_odata(source: &TestSource) {
    source.answers("/odata/$metadata", [Answer::bytes("application/xml", METADATA)]);
    source.route("/odata/Orders", |request| {
        let orders = |id: u32| {
            json!([{ "id": id, "Created": "/Date(1893456000000)/", "Lines": { "results": [{ "id": id * 10 }] } }])
        };
        if request.param("$skiptoken").is_some() {
            Answer::json(json!({ "d": { "results": orders(2) } }))
        } else if request.param("$filter").is_some_and(|filter| filter.contains("Total gt 1.5M")) {
            Answer::json(json!({ "d": { "results": orders(1), "__next": "Orders?$skiptoken=1" } }))
        } else {
            Answer::status(400)
        }
    });
}

fn serve_graphql(source: &TestSource) {
    source.route("/graphql", |request| {
        let (id, value) = if request.json()["variables"]["after"] == "c1" { (2, "Ink") } else { (1, "Pen") };
        let products = json!({ "nodes": [{ "id": id, "value": value }], "next": format!("c{id}"), "more": id == 1 });
        Answer::json(json!({ "data": { "products": products } }))
    });
}

fn serve_files(source: &TestSource) {
    for (path, content_type, body) in [
        ("/csv", "text/csv", "id;value\r\n00420;NA\r\n2;b\r\n"),
        ("/xml", "text/xml", "<list><item><id>007</id><value>Grüße</value></item></list>"),
        ("/jsonl", "application/x-ndjson", "{\"id\":1,\"value\":\"a\"}\n{\"id\":9007199254740993,\"value\":\"b\"}\n"),
    ] {
        source.answers(path, [Answer::bytes(content_type, body)]);
    }
}

#[derive(Default)]
struct Grants {
    issued: usize,
    is_access_revoked: bool,
}

/// Takes only the newest tokens, and rotates the refresh token with each grant.
fn serve_erp(source: &TestSource, first_day: NaiveDate) -> Arc<Mutex<Grants>> {
    let grants = Arc::new(Mutex::new(Grants::default()));
    let (issuer, guard) = (grants.clone(), grants.clone());
    source.route("/token", move |request| {
        let mut grants = issuer.lock().unwrap();
        if request.form_field("refresh_token") != Some(format!("refresh-{}", grants.issued)) {
            return Answer::json(json!({ "error": "invalid_grant" })).with_status(400);
        }
        let issued = grants.issued + 1;
        *grants = Grants { issued, is_access_revoked: false };
        Answer::json(
            json!({ "access_token": format!("access-{issued}"), "refresh_token": format!("refresh-{issued}") }),
        )
    });
    source.route("/erp/*", move |request| {
        let grants = guard.lock().unwrap();
        let bearer = format!("Bearer access-{}", grants.issued);
        if grants.is_access_revoked || request.header("authorization") != Some(bearer.as_str()) {
            return Answer::status(401);
        }
        let day = |name: &str| request.param(name).unwrap().parse::<NaiveDate>().unwrap();
        Answer::json(match request.path.as_str() {
            "/erp/customers" => json!([{ "id": 1, "name": "Ada" }, { "id": 2, "name": "Bo" }]),
            "/erp/customers/1" => json!({ "city": "Rome" }),
            "/erp/customers/2" => json!({ "city": "Oslo" }),
            "/erp/notes" => json!([{ "id": format!("n{}", request.param("customer").unwrap()) }]),
            "/erp/sales" => [(0, "first"), (10, "seam"), (25, "today")]
                .into_iter()
                .filter(|(days, _)| (day("from")..day("to")).contains(&(first_day + Days::new(*days))))
                .map(|(days, value)| json!({ "id": days, "value": value }))
                .collect::<Value>(),
            _ => return Answer::status(404),
        })
    });
    grants
}

#[tokio::test(flavor = "multi_thread")]
async fn the_functions_read_each_kind_of_source_and_keep_a_rotated_token() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    let first_day = Utc::now().date_naive() - Days::new(25);
    serve_odata(&source);
    serve_graphql(&source);
    serve_files(&source);
    let grants = serve_erp(&source, first_day);
    deployment.emulator.store_secret("inlet/ERP_REFRESH_TOKEN", "refresh-0").await;
    let package = PACKAGE.replace("SOURCE", source.url()).replace("FIRST_DAY", &first_day.to_string());
    let project = deployment.point(Project::new(&package));

    on_stack(&project, &["run"]).expect_status(0);
    for (entity, expected) in [
        ("orders", "1=2030-01-01T00:00:00Z 2=2030-01-01T00:00:00Z"),
        ("lines", "10=1 20=2"),
        ("products", "1=Pen 2=Ink"),
        ("csv", "00420=NA 2=b"),
        ("xml", "007=Grüße"),
        ("jsonl", "1=a 9007199254740993=b"),
        ("details", "1=Rome 2=Oslo"),
        ("notes", "n1=Ada n2=Bo"),
        ("sales", "0=first 10=seam 25=today"),
    ] {
        let records = on_stack(&project, &["records", entity, "--json"]).expect_status(0).json();
        let pair = |record: &Value| format!("{}={}", text(&record["number"]), text(&record["value"]));
        let mut pairs: Vec<_> = records.iter().map(pair).collect();
        pairs.sort();
        assert_eq!(pairs.join(" "), expected, "{entity}");
    }

    let get = deployment.emulator.dynamodb().get_item().table_name(deployment.physical_id("StateTable"));
    let permits =
        get.key("folder", S("/rate-limits".into())).key("name", S("/sources.erp".into())).send().await.unwrap();
    assert!(permits.item.is_some(), "the functions share no log of `rateLimit`");

    grants.lock().unwrap().is_access_revoked = true;
    let again = on_stack(&project, &["run", "erp", "--json"]).expect_status(0).json().remove(0);
    assert_eq!(again["counts"]["unchanged"], 7, "{again}");
    assert_eq!(grants.lock().unwrap().issued, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_functions_run_a_large_manifest_and_a_program_is_refused() {
    let (deployment, source) = (Deployment::shared(), TestSource::start().await);
    source.route("/parts", |request| {
        let rows = (1..=3).skip(request.param("offset").map_or(0, |it| it.parse().unwrap())).take(2);
        let status = if request.header("authorization") == Some("Bearer the-pin-0123456789") { 200 } else { 401 };
        Answer::json(json!({ "data": Value::from_iter(rows.map(|id| json!({ "id": id }))) })).with_status(status)
    });
    deployment.emulator.store_secret("inlet/PARTS_PIN", "the-pin-0123456789").await;
    let package = "key: manifests
entities: [{ key: parts, fields: { number: text } }]
connectors:
  - { key: shop, api: airbyte, manifest: shop.yaml, config: { pin: { secret: PARTS_PIN } },
      imports: { mappings: [{ key: parts, match: [{ field: number, expr: id }] }] } }";
    let project = deployment.point(Project::new(package));
    // More than an item of DynamoDB holds, even when it is compressed.
    let notes: String = (0..40_000).map(|line| format!("# {}\n", Digest::of_text(&line.to_string()))).collect();
    let parts = ManifestStream { retriever: BY_OFFSET, ..ManifestStream::at("parts", "/parts") };
    project.write("shop.yaml", &(manifest(&[parts]).replace("SOURCE", source.url()) + &notes));
    assert_eq!(on_stack(&project, &["run", "--json"]).expect_status(0).json()[0]["counts"]["created"], 3);

    project.write(
        "inlet.yaml",
        &package
            .replace("airbyte, manifest: shop.yaml", "program, protocol: singer, command: [tap]")
            .replace("manifests", "taps"),
    );
    for command in ["push", "run"] {
        let refused = on_stack(&project, &[command]).expect_status(2);
        assert!(refused.stderr.contains("is a program, which a stack can't run"), "{refused:?}");
    }
}

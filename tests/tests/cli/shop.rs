use inlet_tests::cli::Project;
use inlet_tests::source::TestSource;
use serde_json::json;

pub const TOKEN: &str = "s3cret/T0ken+value";

pub fn package(url: &str) -> String {
    format!(
        "key: shop
entities:
  - key: customer
    fields: {{ number: integer, name: text, credit: decimal, note: text }}
connectors:
  - key: erp
    baseUrl: {url}
    retries: 0
    auth: {{ type: apiKey, param: key, value: {{ secret: ERP_KEY }} }}
    actions: [{{ key: customers, path: /customers }}]
    imports:
      mappings:
        - key: customers
          entity: customer
          match: [{{ field: number, expr: id }}]
          fields: [{{ target: name }}, {{ target: credit }}]
"
    )
}

/// A project whose source lists two customers.
pub async fn shop() -> (Project, TestSource) {
    let source = TestSource::start().await;
    source
        .rows("/customers", r#"[{"id":1,"name":"Ada","credit":1234567890123456.70},{"id":2,"name":"Bo","credit":0}]"#);
    let project = Project::new(&package(source.url()));
    project.write(".env", &format!("ERP_KEY={TOKEN}\n"));
    (project, source)
}

pub fn rename_first(source: &TestSource, name: &str) {
    source.rows("/customers", json!([{ "id": 1, "name": name, "credit": 1 }, { "id": 2, "name": "Bo", "credit": 0 }]));
}

pub fn names(project: &Project) -> String {
    let query = "SELECT group_concat(name, ' ') FROM (SELECT name FROM customer ORDER BY number)";
    project.database().query_row(query, [], |row| row.get(0)).unwrap()
}

//! `inlet discover` on OpenAPI and Swagger descriptions. Each package is run as it was printed.

use inlet_tests::cli::Project;
use inlet_tests::source::{Answer, Request, TestSource};
use serde_json::{Value, json};

use crate::discover::{import, texts};

const SHOP: &str = "
openapi: 3.1.0
info: { title: Shop, version: '1' }
servers: [{ url: 'SERVER/{version}', variables: { version: { default: v2 } } }]
security: [{ key: [] }]
paths:
  /orders:
    get:
      parameters:
        - { name: cursor, in: query, schema: { type: string } }
        - { name: limit, in: query, schema: { type: integer, maximum: 2 } }
        - { name: status, in: query, schema: { type: string, enum: [open, all], default: open } }
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  errors: { type: array, items: { $ref: '#/components/schemas/Line' } }
                  data: { type: array, items: { $ref: '#/components/schemas/Order' } }
                  meta: { properties: { next_cursor: { type: [string, 'null'] } } }
  /orders/{orderId}:
    get: { responses: { 200: { content: { application/json: { schema: { $ref: '#/components/schemas/Order' } } } } } }
  /orders/{orderId}/lines:
    parameters: [{ name: orderId, in: path, required: true, schema: { type: string } }]
    get:
      parameters: [{ name: page, in: query, schema: { type: integer, default: 0 } }]
      responses: { 200: { $ref: '#/components/responses/Lines' } }
  /orders/{orderId}/lines/{line}/taxes:
    get: { responses: { 200: { $ref: '#/components/responses/Lines' } } }
  /search:
    get:
      parameters: [{ name: q, in: query, required: true, schema: { type: string } }]
      responses: { 200: { $ref: '#/components/responses/Lines' } }
  /visits:
    get:
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  next: { type: string, format: uri }
                  results: { type: array, items: { properties: { name: { type: string }, page: { type: string } } } }
components:
  securitySchemes: { key: { type: apiKey, in: header, name: X-Key } }
  responses:
    Lines: { content: { application/json: { schema: { type: array, items: { $ref: '#/components/schemas/Line' } } } } }
  schemas:
    Line: { properties: { id: { type: integer }, price: { type: number } } }
    Order:
      allOf:
        - properties: { id: { type: string }, placed: { type: string, format: date } }
        - properties:
            replaces: { $ref: '#/components/schemas/Order' }
            ship_to: { anyOf: [{ properties: { zip: { type: string } } }, { type: 'null' }] }
";

/// Three orders on two pages. The last has no list of lines.
async fn shop() -> (TestSource, String) {
    let source = TestSource::start().await;
    source.route("/v2/*", |request: &Request| {
        let order = |id: &str| json!({ "id": id, "placed": "2030-01-02", "ship_to": { "zip": "01067" } });
        let page = |rows: Value, next: Value| json!({ "data": rows, "meta": { "next_cursor": next } });
        let visit = |page: &str| json!({ "name": "Ada", "page": page });
        Answer::json(match (request.path.as_str(), request.param("cursor").or(request.param("page")).as_deref()) {
            _ if request.header("x-key") != Some("open-sesame") => return Answer::status(401),
            ("/v2/orders", _) if request.param("status").as_deref() != Some("all") => page(json!([]), Value::Null),
            ("/v2/orders", None) => page(json!([order("a"), order("b")]), "more".into()),
            ("/v2/orders", _) => page(json!([order("c")]), Value::Null),
            ("/v2/orders/c/lines", _) => return Answer::status(404),
            ("/v2/visits", None) => json!({ "results": [visit("/")], "next": "visits?page=2" }),
            ("/v2/visits", _) => json!({ "results": [visit("/about")], "next": null }),
            (_, Some(page @ ("0" | "1"))) => json!([{ "id": page.parse::<u8>().unwrap(), "price": 2.5 }]),
            _ => json!([]),
        })
    });
    let description = SHOP.replace("SERVER", source.url());
    (source, description)
}

const LINES: &str = "SELECT o.sourceId || l.sourceId || ' ' || l.price FROM orderLine l JOIN \"order\" o ON o.id = l.\"order\" ORDER BY 1";

#[tokio::test(flavor = "multi_thread")]
async fn a_served_description_gives_its_lists_and_those_of_each_parent() {
    let (source, description) = shop().await;
    source.answers("/docs.yaml", [Answer::bytes("text/yaml", description)]);
    let project = Project::new("").with_env("KEY", "open-sesame");
    let package = import(&project, &[&format!("{}/docs.yaml", source.url()), "--header", "X-Key=KEY"]);
    assert_eq!(
        texts(&project, "SELECT sourceId || shipToZip FROM \"order\" ORDER BY 1"),
        ["a01067", "b01067", "c01067"]
    );
    assert_eq!(texts(&project, LINES), ["a0 2.5", "a1 2.5", "b0 2.5", "b1 2.5"]);
    assert!(["placed: date", "replaces: json", "size: 2"].iter().all(|it| package.contains(it)), "{package}");
    assert!(!package.contains("search") && !package.contains("taxes"), "{package}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saved_description_names_its_credentials_and_guesses_no_key_from_a_name() {
    let (source, description) = shop().await;
    let project = Project::new("").with_env("SHOP_TOKEN", "open-sesame");
    project.write("shop.yaml", &description);
    let package = project.inlet(&["discover", "shop.yaml", "--records", "/visits,orders"]).expect_status(0).stdout;
    assert!(source.requests().is_empty() && package.contains("# Set SHOP_TOKEN"), "{package}");
    project.write("inlet.yaml", &package);
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(texts(&project, "SELECT page FROM visit ORDER BY 1"), ["/", "/about"]);
    assert_eq!(texts(&project, "SELECT sourceId FROM \"order\" ORDER BY 1"), ["a", "b", "c"]);

    let refused = project.inlet(&["discover", "shop.yaml", "--records", "search"]).expect_status(2).stderr;
    assert!(refused.contains("needs a value that no list gives"), "{refused}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_at_another_origin_than_the_description_gets_no_request() {
    let ((source, description), site) = (shop().await, TestSource::start().await);
    site.answers("/docs", [Answer::bytes("text/yaml", description)]);
    let project = Project::new("").with_env("KEY", "for-the-site");
    let found = project.inlet(&["discover", &format!("{}/docs?api_key=pasted-1", site.url()), "--bearer", "KEY"]);
    let package = found.expect_status(0).stdout;
    assert!(source.requests().is_empty() && package.contains(&format!("{}/v2", source.url())), "{package}");
    assert!(!package.contains("api_key"), "{package}");
}

#[test]
fn a_description_cannot_make_the_package_send_a_secret() {
    let rows = json!({ "get": { "responses": { "200": { "schema": { "type": "array", "items": { "$ref": "#/definitions/Row" } } } } } });
    let description = json!({
        "swagger": "2.0", "host": "{secret.A}.example.com",
        "paths": { "/rows": rows, "/rows/{secret.B}/parts": rows, "/{env.C}": rows },
        "definitions": { "Row": { "properties": { "id": { "type": "integer" }, "loop": { "$ref": "#/definitions/Loop" } } },
            "Loop": { "$ref": "#/definitions/Loop" } },
    });
    let project = Project::new("");
    project.write("odd.json", &description.to_string());
    let package = project.inlet(&["discover", "odd.json"]).expect_status(0).stdout;
    let mut keys = package.lines().filter(|line| !line.starts_with('#'));
    assert!(
        package.contains("rows/{parentId}/parts") && keys.all(|it| !it.contains("{secret.") && !it.contains("{env.")),
        "{package}"
    );
}

/// Serves 25 rows, ten at a time from the one that `first` names, and a description with these parameters.
async fn paged(parameters: Value, first: fn(&Request) -> usize) -> (TestSource, String) {
    let source = TestSource::start().await;
    let schema = json!({ "type": "array", "items": { "properties": { "id": { "type": "integer" } } } });
    let parameters = parameters.as_object().unwrap().iter();
    let parameters =
        Value::from_iter(parameters.map(|(name, it)| json!({ "name": name, "in": "query", "schema": it })));
    let responses = json!({ "200": { "content": { "application/json": { "schema": schema } } } });
    let list = json!({ "get": { "parameters": parameters, "responses": responses } });
    source.rows("/openapi.json", json!({ "openapi": "3.0.3", "paths": { "/rows": list } }));
    source.route("/rows", move |request| {
        Answer::json(Value::from_iter((first(request)..25).take(10).map(|id| json!({ "id": id }))))
    });
    let url = format!("{}/openapi.json", source.url());
    (source, url)
}

fn number(request: &Request, name: &str) -> Option<usize> {
    request.param(name).map(|text| text.parse().unwrap())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_declared_way_of_paging_reaches_every_row() {
    type First = fn(&Request) -> usize;
    let whole = json!({ "type": "integer" });
    let ways: [(Value, First); 5] = [
        (json!({ "pageNo": whole }), |it| number(it, "pageNo").unwrap_or(1).saturating_sub(1) * 10),
        (json!({ "currentPage": whole, "perPage": whole }), |it| number(it, "currentPage").unwrap_or(0) * 10),
        (json!({ "pageable": { "properties": { "page": whole } } }), |it| number(it, "page").unwrap_or(0) * 10),
        (json!({ "since_id": whole, "limit": whole }), |it| number(it, "since_id").map_or(0, |id| id + 1)),
        (json!({ "skip": whole }), |it| number(it, "skip").unwrap_or(0)),
    ];
    for (parameters, first) in ways {
        let ((_source, url), project) = (paged(parameters, first).await, Project::new(""));
        let package = import(&project, &[&url]);
        assert_eq!(texts(&project, "SELECT count(*) || '' FROM row"), ["25"], "{package}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_that_fills_its_limit_and_has_no_known_paging_needs_an_edit() {
    let (_source, url) = paged(json!({ "limit": { "type": "integer", "default": 10 } }), |_| 0).await;
    let found = Project::new("").inlet(&["discover", &url]).expect_status(3);
    assert!(found.stderr.contains("no way to a next page") && found.stdout.contains("limit: "), "{found:?}");
}

//! JSON that is too large to hold, and rows with a large property that isn't parsed unless something reads it.

use inlet_tests::cli::{Outcome, Project};
use inlet_tests::files::gzip;
use inlet_tests::source::{Answer, TestSource};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::answers::read;
use crate::inbox::{Inbox, PRICES, assert_mentions};

/// 1,200 items, which are past the size up to which a row is parsed at once.
fn long_list(letter: &str) -> Value {
    (0..1200).map(|id| json!({ "id": id, "text": letter.repeat(1000) })).collect()
}

/// 90 rows, which are past the size up to which an answer stays in memory.
fn heavy_rows() -> Value {
    (0..90).map(|id| json!({ "id": id, "text": "x".repeat(100_000) })).collect()
}

/// `keys` are further keys of the connector, which reads `/item`, and of its mapping.
async fn push(world: &mut World, (connector, mapping): (&str, &str)) {
    let package = format!(
        "key: shop
entities: [{{ key: item, fields: {{ number: integer, size: integer }} }}, {{ key: line, fields: {{ number: integer }} }}]
connectors:
  - {{ key: erp, baseUrl: 'SOURCE', actions: [{{ key: item, path: /item }}], {connector}
      imports: {{ mappings: [{{ key: item, match: [{{ field: number, expr: id }}], {mapping} }}] }} }}"
    );
    world.push(&package).await;
}

#[tokio::test]
async fn a_large_list_is_there_for_whatever_reads_it() {
    let lines = "streams: [{ key: item }, { key: line, unnest: { stream: item, path: lines } }],";
    for (keys, entity, field, expected) in [
        (("", "fields: [{ target: size, expr: 'lines[-1].id' }]"), "item", "size", "1199"),
        (
            ("", "derive: [{ as: all, expr: _source }], fields: [{ target: size, expr: 'all[0].id' }]"),
            "item",
            "size",
            "1",
        ),
        (("", "where: 'lines[5].id == 5', fields: [{ target: size, expr: id }]"), "item", "size", "1"),
        ((lines, "}, { key: line, where: 'id == 7', match: [{ field: number, expr: id }]"), "line", "number", "7"),
    ] {
        let mut world = World::memory().await;
        push(&mut world, keys).await;
        world.source.rows("/item", json!([{ "id": 1, "lines": long_list("a") }]));
        assert_eq!(world.run().await.error, None, "{keys:?}");
        assert_eq!(world.column(entity, field).await, [expected], "{keys:?}");
    }
}

#[tokio::test]
async fn rows_without_a_key_that_differ_only_in_an_unread_list_are_two_items() {
    let mut world = World::memory().await;
    push(&mut world, ("", "")).await;
    world.source.rows("/item", json!([{ "id": 1 }, { "lines": long_list("a") }, { "lines": long_list("b") }]));
    assert_mentions(&outcome(&world.run().await), &["created 1", "failed 2"]);
    assert_eq!(world.items().await.len(), 2);
}

#[tokio::test]
async fn an_open_item_is_retried_with_the_list_that_nothing_had_read() {
    let mut inbox = Inbox::new(PRICES, "files: new", "").await;
    inbox.deliver("a.json", json!([{ "sku": 1, "name": "Nut", "price": "dear", "tiers": long_list("a") }]).to_string());
    assert_mentions(&inbox.run().await, &["failed 1"]);
    std::fs::remove_file(inbox.path("a.json")).unwrap();
    inbox.push(PRICES, "files: new", "fields: [{ target: name }, { target: price, expr: 'tiers[-1].id' }]").await;
    inbox.run().await;
    assert_eq!(inbox.rows().await, ["1|Nut|1199"]);
}

#[tokio::test]
async fn what_follows_the_rows_of_a_large_answer_is_seen() {
    let body = |rest: &str| Answer::json(format!(r#"{{"data":{},{rest}}}"#, heavy_rows()));
    let ids = (0..90).map(|id| id.to_string()).collect::<Vec<_>>().join(",");
    read(body(r#""hasMore":true"#), "records: data").await.assert_fails(&["90 rows", "`hasMore` is true"]);
    let rule = "records: data, errors: [{ bodyContains: aborted, then: fail }]";
    read(body(r#""state":"done""#), rule).await.assert_complete(&ids);
    read(body(r#""state":"aborted""#), rule).await.assert_fails(&["/items"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_sample_is_discovered_to_its_end_wherever_it_comes_from() {
    let (project, source) = (Project::empty(), TestSource::start().await);
    let text = format!(r#"{{"first":{},"second":[{{"code":"a"}}]}}"#, heavy_rows());
    project.write("sample.json", &text);
    source.answers("/plain", [Answer::json(text.clone())]);
    source.answers("/packed", [Answer::bytes("application/gzip", gzip(text.as_bytes()))]);
    let (plain, packed) = (format!("{}/plain", source.url()), format!("{}/packed", source.url()));
    for place in ["sample.json", "-", &plain, &packed] {
        let mut command = project.command(&["discover", place, "--records", "second"]);
        let found = Outcome::of(command.stdin(std::fs::File::open(project.path().join("sample.json")).unwrap()));
        assert_mentions(&found.expect_status(0).stdout, &["records: second", "code"]);
    }
}

#[test]
fn a_large_description_is_recognized_by_its_end() {
    let rows = json!({ "type": "array", "items": { "properties": { "id": { "type": "integer" } } } });
    let get = json!({ "responses": { "200": { "content": { "application/json": { "schema": rows } } } } });
    let text = format!(
        r#"{{"info":{{"description":"{}"}},"paths":{{"/orders":{{"get":{get}}}}},"openapi":"3.1.0"}}"#,
        "x".repeat(9 << 20)
    );
    let project = Project::empty();
    project.write("api.json", &text);
    assert_mentions(&project.inlet(&["discover", "api.json"]).expect_status(0).stdout, &["path: orders"]);
}

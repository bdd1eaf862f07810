//! Large records, journals, and a target that is asked by pages.

use inlet_engine::{Budgets, RecordQuery, RunSummary};
use inlet_tests::source::{Answer, TestSource};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

const PACKAGE: &str = "
key: sizes
entities: [{ key: note, fields: { number: integer, body: text } }]
connectors:
  - key: erp
    baseUrl: SOURCE
    actions: [{ key: note, path: /notes }]
    imports:
      mappings: [{ key: note, match: [{ field: number, expr: id }], fields: [{ target: body }] }]
";

fn notes(count: usize, body: &str) -> Value {
    (0..count).map(|id| json!({ "id": id, "body": body })).collect()
}

async fn journals(world: &World, run: &RunSummary) -> Vec<usize> {
    let (staging, mut sizes) = (&world.engine.ports().staging, Vec::new());
    let names = staging.names(&format!("journals/sizes/{}", run.run)).await.unwrap();
    for name in names.iter().filter(|name| name.ends_with(".intents")) {
        sizes.push(staging.get(name).await.unwrap().unwrap().len());
    }
    sizes
}

#[tokio::test]
async fn large_records_are_read_a_few_at_a_time_although_their_new_rows_are_small() {
    let mut world = World::memory().await.with_budgets(Budgets::local());
    world.push(PACKAGE).await;
    world.source.rows("/notes", notes(24, &"a".repeat(500_000)));
    world.run().await;
    let page = world.engine.records(world.plan(), "note", &RecordQuery::default(), None, 1000).await.unwrap();
    assert_eq!((page.records.len(), page.next.is_some()), (8, true));

    world.source.rows("/notes", notes(24, "b"));
    let run = world.run().await;
    assert_eq!((run.counts.updated, journals(&world, &run).await.len()), (24, 3));
    let page = world.engine.records(world.plan(), "note", &RecordQuery::default(), None, 1000).await.unwrap();
    assert_eq!(page.records.len(), 24);
}

#[tokio::test]
async fn the_journal_of_an_update_does_not_grow_with_the_fields_that_stay() {
    let bytes = async |others: usize| {
        let names = || (0..others).map(|number| format!("f{number}"));
        let fields: String = names().map(|name| format!(", {name}: integer")).collect();
        let rules: String = names().map(|name| format!(", {{ target: {name}, expr: id }}")).collect();
        let mut world = World::memory().await.with_budgets(Budgets::local());
        let package = PACKAGE.replace("body: text", &format!("body: text{fields}"));
        world.push(&package.replace("{ target: body }", &format!("{{ target: body }}{rules}"))).await;
        world.source.rows("/notes", notes(20, "a"));
        world.run().await;
        world.source.rows("/notes", notes(20, "b"));
        let run = world.run().await;
        assert_eq!(world.undo(&run).await.counts.updated, 20);
        journals(&world, &run).await
    };
    assert_eq!(bytes(50).await, bytes(0).await);
}

/// A collection in pages of 50 whose ids are numbers, and so may be used again.
fn serve(api: &TestSource, listed: Vec<Value>, stored: Vec<Value>) {
    for record in &stored {
        api.rows(&format!("/note/{}", record["id"]), record);
    }
    api.route("/note", move |request| {
        let from = request.param("from").map_or(0, |from| from.parse().unwrap());
        let to = listed.len().min(from + 50);
        let page = Answer::json(json!(listed[from..to]));
        if to < listed.len() { page.header("link", format!("</note?from={to}>; rel=\"next\"")) } else { page }
    });
    api.forget_requests();
}

#[tokio::test]
async fn an_unchanged_sync_lists_an_http_target_and_asks_for_what_the_list_does_not_show() {
    let api = TestSource::start().await;
    let mut world =
        World::writing_to(format!("{{ type: http, baseUrl: '{}' }}", api.url())).await.with_budgets(Budgets::local());
    let mut records: Vec<_> = (0..150).map(|id| json!({ "id": id + 1000, "number": id, "body": "a" })).collect();
    world.push(PACKAGE).await;
    world.source.rows("/notes", notes(150, "a"));
    serve(&api, records.clone(), records.clone());
    assert_eq!(outcome(&world.run().await), "succeeded: read 150, unchanged 150");
    let asked = |id: usize| api.targets().iter().filter(|target| **target == format!("/note/{}", id + 1000)).count();
    let singly = || (0..150).filter(|id| asked(*id) > 0).count();

    api.forget_requests();
    assert_eq!(outcome(&world.run().await), "succeeded: read 150, unchanged 150");
    assert!(singly() <= 25, "{} records were asked for", singly());

    // The list gives no match values.
    serve(&api, records.iter().map(|record| json!({ "id": record["id"] })).collect(), records.clone());
    assert_eq!((outcome(&world.run().await), singly()), ("succeeded: read 150, unchanged 150".to_owned(), 150));

    records[70]["number"] = 9999.into();
    serve(&api, records.clone(), records.clone());
    assert_eq!(world.run().await.counts.unchanged, 149);
}

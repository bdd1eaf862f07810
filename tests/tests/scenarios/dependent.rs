//! Streams that are read over the rows of another.

use inlet_core::Budgets;
use inlet_tests::source::Answer;
use inlet_tests::world::{World, outcome};
use serde_json::json;

scenarios!(
    a_dropped_enrich_answer_clears_nothing,
    a_dropped_enrich_answer_clears_nothing_in_a_child,
    a_read_over_parents_goes_on_across_steps_and_pauses,
    a_composite_child_that_asks_by_parent_keys_needs_no_each,
    the_older_rows_of_a_new_parent_arrive_within_a_day,
);

async fn a_dropped_enrich_answer_clears_nothing(mut world: World) {
    let package = "key: shop
entities: [{ key: orders, fields: { number: integer, state: text, note: text, loud: text } }]
connectors:
  - key: source
    baseUrl: 'SOURCE'
    actions:
      - { key: orders, path: /orders }
      - { key: one, path: '/orders/{id}', errors: [{ status: 403, then: ignore }, { status: 404, then: empty }] }
    streams: [{ key: orders, enrich: [{ as: detail, action: one, args: { id: id } }] }]
    imports:
      mappings:
        - key: orders
          match: [{ field: number, expr: id }]
          derive: [{ as: loud, expr: upper(detail.note) }]
          fields: [{ target: state }, { target: note, expr: detail.note }, { target: loud }]";
    world.push(package).await;
    let list = |state| json!([1, 2, 3].map(|id| json!({ "id": id, "state": state })));
    world.source.rows("/orders", list("open"));
    world.source.rows("/orders/*", json!({ "note": "a" }));
    world.run().await;

    world.source.rows("/orders", list("paid"));
    world.source.answers("/orders/2", [Answer::status(403)]);
    world.source.answers("/orders/3", [Answer::status(404)]);
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, updated 3");
    for (key, note, loud) in [("2", "a", "A"), ("3", "", "")] {
        let record = world.record("orders", key).await;
        assert_eq!(record.values[1..].iter().map(|value| value.to_text()).collect::<Vec<_>>(), ["paid", note, loud]);
    }
}

async fn a_dropped_enrich_answer_clears_nothing_in_a_child(mut world: World) {
    let package = "key: shop
entities: [{ key: orders, fields: { number: integer, lines: array } }]
connectors:
  - key: source
    baseUrl: 'SOURCE'
    errors: [{ status: 403, then: ignore }]
    actions: [{ key: orders, path: /orders }, { key: lines, path: /lines }, { key: one, path: '/lines/{id}' }]
    streams: [{ key: lines, enrich: [{ as: detail, action: one, args: { id: id } }] }]
    imports:
      mappings:
        - { key: orders, match: [{ field: number, expr: id }] }
        - key: lines
          composite: { type: child, parent: orders, link: order, as: lines }
          match: [{ field: id }]
          fields: [{ target: note, expr: detail.note }]";
    world.push(package).await;
    world.source.rows("/orders", json!([{ "id": 1 }]));
    world.source.rows("/lines", json!([{ "id": 11, "order": 1 }]));
    world.source.answers("/lines/11", [Answer::json(json!({ "note": "a" })), Answer::status(403)]);
    for _ in 0..2 {
        world.run().await;
        assert_eq!(world.column("orders", "lines").await, [r#"[{"id":11,"note":"a"}]"#]);
    }
}

async fn a_read_over_parents_goes_on_across_steps_and_pauses(world: World) {
    let mut world = world.with_budgets(Budgets { pages_per_step: 2, ..Budgets::local() });
    let package = "key: shop
entities: [{ key: lines, fields: { number: integer } }]
connectors:
  - key: source
    baseUrl: 'SOURCE'
    concurrency: 3
    rateLimit: { requests: 5, perSeconds: 1800 }
    actions: [{ key: orders, path: /orders }, { key: lines, path: /lines }]
    streams: [{ key: lines, each: { stream: orders, args: { order: id } } }]
    imports: { mappings: [{ key: lines, match: [{ field: number, expr: id }] }] }";
    world.push(package).await;
    world.source.rows("/orders", json!((1..=12).map(|id| json!({ "id": id })).collect::<Vec<_>>()));
    world.source.route("/lines", |request| Answer::json(json!([{ "id": request.param("order") }])));
    assert_eq!(outcome(&world.run().await), "succeeded: read 12, created 12");
    assert_eq!(world.source.targets().iter().filter(|target| *target == "/orders").count(), 1);
}

async fn a_composite_child_that_asks_by_parent_keys_needs_no_each(mut world: World) {
    let package = "key: shop
entities: [{ key: orders, fields: { number: integer, lines: array } }]
connectors:
  - key: source
    baseUrl: 'SOURCE'
    actions: [{ key: orders, path: /orders }, { key: lines, path: /lines, params: { of: '{parentKeys}' } }]
    imports:
      mappings:
        - { key: orders, match: [{ field: number, expr: no }] }
        - { key: lines, composite: { type: child, parent: orders, link: order, as: lines }, match: [{ field: id }] }";
    world.push(package).await;
    world.source.rows("/orders", json!([{ "no": 1 }, { "no": 2 }]));
    world.source.rows("/lines", json!([{ "id": 11, "order": 1 }, { "id": 21, "order": 2 }]));
    world.run().await;
    assert_eq!(world.column("orders", "lines").await, [r#"[{"id":11}]"#, r#"[{"id":21}]"#]);
    assert!(world.source.targets().contains(&"/lines?of=1,2".to_owned()));
}

async fn the_older_rows_of_a_new_parent_arrive_within_a_day(mut world: World) {
    let package = "key: shop
entities: [{ key: lines, fields: { number: integer } }]
connectors:
  - key: source
    baseUrl: 'SOURCE'
    actions: [{ key: orders, path: /orders }, { key: lines, path: /lines }]
    streams: [{ key: lines, each: { stream: orders, args: { order: id } }, incremental: { field: at } }]
    imports: { mappings: [{ key: lines, match: [{ field: number, expr: id }] }] }";
    world.push(package).await;
    world.source.route("/lines", |request| {
        let at = if request.param("order").as_deref() == Some("1") { "2030-06-01" } else { "2020-01-01" };
        Answer::json(json!([{ "id": request.param("order"), "at": format!("{at}T00:00:00Z") }]))
    });
    world.source.rows("/orders", json!([{ "id": 1 }]));
    world.run().await;
    world.source.rows("/orders", json!([{ "id": 1 }, { "id": 2 }]));
    world.pass_minutes(1440);
    world.run().await;
    assert_eq!(world.column("lines", "number").await, ["1", "2"]);
}

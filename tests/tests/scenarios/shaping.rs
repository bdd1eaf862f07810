//! Derived columns, groups, seeds and routes.

use inlet_engine::{Status, Take};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::{list_changes, shift_after_first_page};
use crate::shop::*;

scenarios!(
    undoing_a_move_takes_the_soft_delete_off_the_old_record;
    derived_columns_build_on_each_other_and_on_the_source,
    a_row_that_slips_between_two_offset_pages_counts_in_its_total,
    groups_are_embedded_as_children,
    a_group_is_folded_over_all_its_rows_and_a_delta_keeps_it_whole,
    a_row_that_does_not_fit_or_an_incomplete_read_leaves_a_total_as_it_was,
    of_differing_rows_with_one_key_the_newer_counts_or_else_the_total_stays,
    a_row_that_two_windows_list_never_counts_twice,
    a_group_without_rows_goes_missing,
    equal_rows_of_different_parents_all_count,
    a_seed_is_never_missing_and_yields_to_a_row,
    a_row_that_changes_its_route_moves_with_its_children,
    a_record_that_was_edited_here_moves_only_by_decision,
    a_row_that_finds_a_record_where_it_moves_still_counts,
);

async fn derived_columns_build_on_each_other_and_on_the_source(mut world: World) {
    let customers = r#"key: customers, entity: customer, match: [{ field: number, expr: code }], where: "code != 'X-2'",
        derive: [{ as: name, expr: upper(name) }, { as: code, expr: "concat(name, '-', id)" }],
        fields: [{ target: name }, { target: email, expr: _source.name }]"#;
    Shop { mappings: &[customers], ..SHOP }.push(&mut world).await;
    world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }, { "id": 2, "name": "x" }]));
    assert_eq!(outcome(&world.run().await), "succeeded: read 2, created 1, skipped 1");
    assert_eq!(world.records("customer").await, [r#"{"number":"ADA-1","name":"ADA","email":"Ada"}"#]);
}

const TOTALS: &str = "key: lines, entity: total, match: [{ field: order }], \
    group: { by: [order], columns: [{ as: sum, sum: price }, { as: rows, count: id }, { as: ids, all: id }, { as: first, first: tag }] }, \
    fields: [{ target: sum }, { target: rows }, { target: ids }, { target: first }]";

const TOTALLED: Shop<'static> = Shop {
    entities: "{ key: total, fields: { order: integer, sum: decimal, rows: integer, ids: array, first: text } }",
    mappings: &[TOTALS],
    ..STAMPED_SHOP
};

fn priced(order: usize, id: usize, price: &str, at: usize) -> Value {
    json!({ "order": order, "id": id, "price": price, "at": hour(at), "tag": (id > 1).then(|| format!("#{id}")) })
}

async fn a_group_is_folded_over_all_its_rows_and_a_delta_keeps_it_whole(mut world: World) {
    TOTALLED.push(&mut world).await;
    let mut rows = vec![priced(1, 10, "0.1", 0), priced(2, 3, "5", 1), priced(1, 1, "0.2", 0), priced(1, 2, "0.4", 0)];
    rows.push(rows[0].clone());
    list_changes(&world, "/lines", json!(rows));
    assert_eq!(outcome(&world.run().await), "succeeded: read 5, created 2");
    assert_eq!(world.records("total").await[0], r##"{"order":1,"sum":0.7,"rows":3,"ids":[1,2,10],"first":"#2"}"##);
    assert_is_settled(&world).await;
    rows[3] = priced(2, 2, "0.4", 5);
    list_changes(&world, "/lines", json!(rows));
    world.run().await;
    assert_eq!(world.column("total", "sum").await, ["0.3", "5.4"]);
}

async fn a_row_that_does_not_fit_or_an_incomplete_read_leaves_a_total_as_it_was(mut world: World) {
    TOTALLED.push(&mut world).await;
    world.source.rows("/lines", json!([priced(1, 1, "1", 0), priced(1, 2, "2", 0)]));
    world.run().await;
    world.source.rows("/lines", json!([priced(1, 1, "1", 0), priced(1, 2, "free", 1)]));
    world.run().await;
    assert_eq!(world.causes().await, ["1: sum: not a number"]);
    assert_eq!(world.column("total", "sum").await, ["3"]);

    Shop { streams: "{ key: lines, maxRecords: 1 }", ..TOTALLED }.push(&mut world).await;
    let notices = world.run().await.notices;
    assert!(notices.iter().any(|notice| notice.contains("existing totals stay")), "{notices:?}");
    assert_eq!(world.column("total", "sum").await, ["3"]);
}

async fn of_differing_rows_with_one_key_the_newer_counts_or_else_the_total_stays(mut world: World) {
    TOTALLED.push(&mut world).await;
    world.source.rows("/lines", json!([priced(1, 1, "1", 1), priced(1, 2, "2", 0), priced(1, 1, "5", 0)]));
    world.run().await;
    assert_eq!(world.column("total", "sum").await, ["3"]);
    for twin in [priced(1, 1, "5", 1), json!({ "order": 1, "id": 1, "price": "5" })] {
        world.source.rows("/lines", json!([priced(1, 1, "1", 1), priced(1, 2, "2", 0), twin]));
        world.run().await;
        assert_eq!(world.causes().await, ["1: two different rows have one key"]);
        assert_eq!(world.column("total", "sum").await, ["3"]);
    }
    Shop { streams: "{ key: lines, primaryKey: [id, price] }", ..TOTALLED }.push(&mut world).await;
    assert_eq!(world.run().await.status, Status::Succeeded);
    assert_eq!(world.column("total", "sum").await, ["8"]);
}

async fn a_row_that_slips_between_two_offset_pages_counts_in_its_total(mut world: World) {
    let actions = "{ key: paged, path: /people, pagination: { type: offset } }";
    Shop { actions, streams: "{ key: lines, action: paged }", ..TOTALLED }.push(&mut world).await;
    shift_after_first_page(&world, (1..=6).map(|id| priced(id.min(2), id, "1", 0)).collect());
    world.run().await;
    assert_eq!(world.column("total", "sum").await, ["1", "5"]);
}

async fn a_row_that_two_windows_list_never_counts_twice(mut world: World) {
    let window = "window: { from: '2030-05-30', days: 2, startArg: from, endArg: to }";
    world.source.rows("/lines", json!([{ "order": 1, "no": 1, "price": "3" }]));
    Shop { streams: &format!("{{ key: lines, {window} }}"), ..TOTALLED }.push(&mut world).await;
    world.run().await;
    assert_eq!(world.causes().await, ["1: two equal rows have no key"]);
    Shop { streams: &format!("{{ key: lines, primaryKey: no, {window} }}"), ..TOTALLED }.push(&mut world).await;
    assert_eq!(world.run().await.status, Status::Succeeded);
    assert_eq!(world.column("total", "sum").await, ["3"]);
}

async fn a_group_without_rows_goes_missing(mut world: World) {
    let totals = format!("{TOTALS}, missing: delete, where: price != '0', deletes: {{ marker: price == 'void' }}");
    Shop { mappings: &[&totals], ..TOTALLED }.push(&mut world).await;
    world.source.rows("/lines", (1..=6).map(|id| priced(id, id, "1", 0)).collect::<Value>());
    world.run().await;
    let kept = [priced(4, 4, "1", 0), priced(5, 5, "1", 0), priced(6, 6, "1", 0), priced(6, 7, "void", 0)];
    let rows: Value = kept.into_iter().chain([priced(1, 1, "0", 1), priced(2, 2, "void", 1)]).collect();
    world.source.rows("/lines", rows);
    assert_eq!(world.run().await.counts.deleted, 3);
    assert_eq!(world.column("total", "order").await, ["4", "5", "6"]);
}

async fn equal_rows_of_different_parents_all_count(mut world: World) {
    Shop { streams: "{ key: lines, unnest: { stream: orders, path: items } }", ..TOTALLED }.push(&mut world).await;
    let items = [priced(1, 1, "2", 0)];
    world.source.rows("/orders", json!([{ "id": 1, "items": items }, { "id": 2, "items": items }]));
    world.run().await;
    assert_eq!(world.column("total", "sum").await, ["4"]);
}

async fn groups_are_embedded_as_children(mut world: World) {
    let by_product = "key: lines, composite: { type: child, parent: orders, link: order }, match: [{ field: line, expr: product }], \
        group: { by: [order, product], columns: [{ as: count, sum: count }] }, fields: [{ target: count }]";
    Shop { mappings: &[ORDERS, by_product], ..STAMPED_SHOP }.push(&mut world).await;
    list_orders(&world, &[(1, 0), (2, 0)]);
    let row =
        |id: usize, order: usize, product: usize| json!({ "id": id, "order": order, "product": product, "count": id });
    world.source.rows("/lines", json!([row(1, 1, 7), row(2, 1, 7), row(4, 1, 8), row(5, 2, 7)]));
    assert_eq!(world.run().await.status, Status::Succeeded);
    assert_eq!(lines(&world).await, ["7×3 8×4", "7×5"]);
    assert_is_settled(&world).await;
}

async fn a_seed_is_never_missing_and_yields_to_a_row(mut world: World) {
    let customers = CUSTOMERS.replace("{ target: name }", "{ target: name }, { target: parent, ref: customers }")
        + ", missing: delete, seed: [{ key: 0, fields: { name: Walk-in, parent: 1 } }]";
    Shop { mappings: &[&customers], ..SHOP }.push(&mut world).await;
    world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }]));
    assert_eq!(outcome(&world.run().await), "succeeded: read 1, created 2");
    assert_eq!(referred(&world, "customer", "parent", "customer").await, ["<1>", ""]);
    assert_is_settled(&world).await;
    world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }, { "id": 0, "name": "Cash" }]));
    world.run().await;
    world.source.rows("/customers", json!([{ "id": 1, "name": "Ada" }]));
    assert_eq!(world.run().await.status, Status::Succeeded);
    assert_eq!(world.column("customer", "name").await, ["Cash", "Ada"]);
}

async fn import_routed(world: &mut World) {
    let entities = format!("{}, {{ key: quote, fields: {{ number: text, lines: array, note: text }} }}", SHOP.entities);
    let orders = format!("{ORDERS}, route: {{ expr: state, map: [{{ from: as of 0, to: quote }}] }}");
    Shop { entities: &entities, mappings: &[&orders, LINES], ..STAMPED_SHOP }.push(world).await;
    list_orders(world, &[(1, 0), (2, 1)]);
    list_lines(world, &[(1, 1, 0), (2, 2, 1)]);
    assert_eq!(outcome(&world.run().await), "succeeded: read 4, created 2");
    assert_eq!(world.column("quote", "number").await, ["1"]);
    assert_eq!(lines(world).await, ["2×1"]);
    list_orders(world, &[(1, 5), (2, 1)]);
}

async fn a_row_that_changes_its_route_moves_with_its_children(mut world: World) {
    import_routed(&mut world).await;
    let run = world.run().await;
    assert_eq!(outcome(&run), "succeeded: read 3, updated 1, unchanged 1");
    assert_eq!((world.all("quote").await.len(), lines(&world).await), (0, vec!["1×0".to_owned(), "2×1".to_owned()]));
    assert_is_settled(&world).await;
    world.undo(&run).await;
    assert_eq!((world.all("quote").await.len(), lines(&world).await), (1, vec!["2×1".to_owned()]));
}

async fn a_record_that_was_edited_here_moves_only_by_decision(mut world: World) {
    import_routed(&mut world).await;
    world.edit("quote", "1", json!({ "note": "call first" })).await;
    world.run().await;
    assert_eq!(world.causes().await, ["1: changed here, and routed to order by the source"]);
    assert_eq!(world.column("order", "number").await, ["2"]);
    world.resolve(&world.items().await[0].id, Take::Source).await;
    assert_eq!((world.all("quote").await.len(), world.all("order").await.len()), (0, 2));
}

async fn undoing_a_move_takes_the_soft_delete_off_the_old_record(mut world: World) {
    let entities = "{ key: order, fields: { number: text, state: text } }, \
        { key: quote, fields: { number: text, state: text, gone: boolean }, onDelete: { set: { gone: 'true' } } }";
    let orders = format!("{ORDERS}, route: {{ expr: state, map: [{{ from: as of 0, to: quote }}] }}");
    Shop { entities, mappings: &[&orders], ..SHOP }.push(&mut world).await;
    list_orders(&world, &[(1, 0)]);
    world.run().await;
    list_orders(&world, &[(1, 5)]);
    let run = world.run().await;
    assert_eq!(world.column("quote", "gone").await, ["true"]);
    assert_eq!(outcome(&world.undo(&run).await), "succeeded: created 1, deleted 1");
    assert_eq!(world.column("quote", "gone").await, [""]);
    assert!(world.all("order").await.is_empty());
    assert_eq!(outcome(&world.run().await), outcome(&run));

    // So does moving back.
    list_orders(&world, &[(1, 0)]);
    world.run().await;
    assert_eq!(world.column("quote", "gone").await, ["false"]);
    assert!(world.all("order").await.is_empty());
}

async fn a_row_that_finds_a_record_where_it_moves_still_counts(mut world: World) {
    import_routed(&mut world).await;
    world.insert("order", json!({ "number": "1" })).await;
    world.run().await;
    assert_eq!((world.all("quote").await.len(), world.all("order").await.len()), (0, 2));
    let status = world.engine.status(world.plan()).await.unwrap().remove(0);
    assert_eq!(status.mappings.iter().find(|it| it.mapping == "orders").unwrap().records, 2);
}

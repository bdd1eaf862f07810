use inlet_tests::source::Answer;
use serde_json::json;

use crate::rig::{Rig, rows};

const RELAY: &str = "api: graphql, actions: [{ key: all, path: /graphql, operation: Items, records: data.items.nodes,
    query: 'query Other { a } query Items($first: Int!, $after: String, $since: String, $state: State) { items { id } }',
    variables: { state: OPEN }, ERRORS pagination: { type: cursor, param: after, sizeParam: first, size: 2,
    cursorPath: data.items.pageInfo.endCursor, hasMorePath: data.items.pageInfo.hasNextPage } }],
    streams: [{ key: items, action: all, incremental: { field: at, arg: since } }]";

fn page(id: i64, has_next: bool) -> serde_json::Value {
    let info = json!({ "endCursor": format!("c{id}"), "hasNextPage": has_next });
    json!({ "data": { "items": { "nodes": rows([id]), "pageInfo": info } } })
}

async fn answering(answers: impl IntoIterator<Item = serde_json::Value>) -> Rig {
    let rig = Rig::start().await;
    rig.source.answers("/graphql", answers.into_iter().map(Answer::json));
    rig
}

fn variables(rig: &Rig) -> Vec<serde_json::Value> {
    rig.source.requests().iter().map(|request| request.json()["variables"].clone()).collect()
}

#[tokio::test]
async fn paging_values_and_the_watermark_are_variables() {
    let rig = Rig {
        since: Some("2030-01-02T03:04:05Z".parse().unwrap()),
        ..answering([page(1, true), page(2, false)]).await
    };
    rig.read(&RELAY.replace("ERRORS", "")).await.assert_complete("1,2");
    let second = &rig.source.requests()[1];
    assert_eq!(
        (second.method.as_str(), second.query.as_str(), &second.json()["operationName"]),
        ("POST", "", &json!("Items"))
    );
    assert_eq!(
        variables(&rig)[1],
        json!({ "state": "OPEN", "since": "2030-01-02T03:04:05Z", "after": "c1", "first": 2 })
    );
}

#[tokio::test]
async fn offsets_are_numbers_and_may_lie_within_a_variable() {
    let rig = answering([rows([1, 2]), rows([])].map(|items| json!({ "data": { "items": items } }))).await;
    let connector =
        "api: graphql, actions: [{ key: items, path: /graphql, query: 'query($page: Page!) { items { id } }',
        records: data.items, pagination: { type: offset, param: page.skip } }]";
    rig.read(connector).await.assert_complete("1,2");
    assert_eq!(variables(&rig), [json!({ "page": { "skip": 0 } }), json!({ "page": { "skip": 2 } })]);
}

#[tokio::test]
async fn throttling_inside_a_200_waits_and_repeats_the_same_cursor() {
    let throttled = json!({ "errors": [{ "message": "Slow down", "extensions": { "code": "THROTTLED" } }] });
    let rig = answering([page(1, true), throttled, page(2, false)]).await;
    let start = rig.now();
    rig.read(&RELAY.replace("ERRORS", "")).await.assert_complete("1,2");
    assert!(rig.now() > start);
    assert_eq!((&variables(&rig)[1]["after"], &variables(&rig)[2]["after"]), (&json!("c1"), &json!("c1")));
}

#[tokio::test]
async fn data_that_comes_with_an_error_is_never_taken() {
    let mut partial = page(1, true);
    partial["data"]["items"]["nodes"][0]["price"] = json!(null);
    partial["errors"] = json!([{ "message": "prices are down" }]);
    let failed = answering([partial.clone()]).await.read(&RELAY.replace("ERRORS", "")).await;
    failed.assert_fails(&["GraphQL errors: prices are down", "`errors`"]);
    assert!(failed.rows.is_empty());

    let ignoring = RELAY.replace("ERRORS", "errors: [{ bodyContains: prices, then: ignore }],");
    answering([partial, page(2, false)]).await.read(&ignoring).await.assert_limited("2", "ignored");
}

#[tokio::test]
async fn a_next_page_that_nothing_asks_for_fails_the_read() {
    let connector =
        "api: graphql, actions: [{ key: items, path: /graphql, query: '{ items { id } }', records: data.items.nodes }]";
    answering([page(1, true)])
        .await
        .read(connector)
        .await
        .assert_fails(&["hasMorePath: data.items.pageInfo.hasNextPage"]);
}

#[tokio::test]
async fn a_parents_values_go_into_variables_and_never_into_the_query() {
    let rig = answering([json!({ "data": { "lines": rows([9]) } })]).await;
    rig.source
        .rows("/orders", json!([{ "id": "O'NEIL/a b&c\"", "shop": { "n": 7 } }, { "id": 2, "shop": { "n": 7 } }]));
    let connector = "actions: [{ key: orders, path: /orders }, { key: all, api: graphql, path: /graphql, records: data.lines,
        query: 'query($ids: [ID!]!, $shop: Int) { lines { id } }', variables: { ids: '{parentKeys}', shop: '{parent.shop.n}' } }],
        streams: [{ key: items, action: all, each: { stream: orders } }]";
    rig.read(connector).await.assert_complete("9");
    assert_eq!(rig.source.requests()[1].json()["variables"], json!({ "ids": ["O'NEIL/a b&c\"", 2], "shop": 7 }));
}

use inlet_tests::source::Answer;
use serde_json::json;

use crate::rig::{Rig, number, rows};

const CURSOR: &str = "records: data, pagination: { type: cursor, param: c, cursorPath: next, hasMorePath: more }";
const NEXT_URL: &str = "records: data, pagination: { type: nextUrl, urlPath: next }";
const OFFSET: &str = "pagination: { type: offset, param: offset, sizeParam: limit, size: 3 }";
const COUNTED: &str =
    "records: data, pagination: { type: page, param: page, sizeParam: size, size: 2, totalPath: total }";

async fn answering(pages: impl IntoIterator<Item = serde_json::Value>) -> Rig {
    let rig = Rig::start().await;
    rig.source.answers("/items", pages.into_iter().map(Answer::json));
    rig
}

#[tokio::test]
async fn a_last_page_that_says_no_more_ends_the_read_although_it_has_a_cursor() {
    let rig = answering([
        json!({ "data": rows([1]), "next": "a b+", "more": true }),
        json!({ "data": rows([2]), "next": "z", "more": false }),
    ])
    .await;
    let outcome = rig.read_action(CURSOR).await;
    outcome.assert_complete("1,2");
    assert_eq!(rig.source.targets(), ["/items", "/items?c=a b+"]);
    assert_eq!(outcome.shifted, [false, false]);
}

#[tokio::test]
async fn an_empty_page_with_a_cursor_leads_on() {
    let pages = [json!({ "data": [], "next": "a" }), json!({ "data": [], "next": "b" }), json!({ "data": rows([1]) })];
    answering(pages).await.read_action(CURSOR).await.assert_complete("1");
}

#[tokio::test]
async fn more_rows_without_a_cursor_is_a_fault() {
    let rig = answering([json!({ "data": rows([1]), "more": true })]).await;
    rig.read_action(CURSOR).await.assert_fails(&["gives no cursor", "cursorPath"]);
}

#[tokio::test]
async fn an_offset_advances_by_the_rows_received_and_a_short_page_ends_nothing() {
    let rig = answering([rows([1, 2]), rows([3, 4, 5]), rows([])]).await;
    let outcome = rig.read_action(OFFSET).await;
    outcome.assert_complete("1,2,3,4,5");
    assert_eq!(rig.source.targets(), ["/items?offset=0&limit=3", "/items?offset=2&limit=3", "/items?offset=5&limit=3"]);
    assert_eq!(outcome.shifted, [false, true, true]);
}

#[tokio::test]
async fn a_server_that_ignores_the_offset_fails_the_read_soon() {
    let rig = Rig::start().await;
    rig.source.route("/items", |request| Answer::json(json!([{ "id": 1, "asked": request.query }, { "id": 2 }])));
    rig.read_action(OFFSET).await.assert_fails(&["no progress", "ignores the parameter `offset`"]);
    assert_eq!(rig.source.requests().len(), 3);
}

#[tokio::test]
async fn repeated_pages_never_add_up_to_the_total() {
    let rig = answering([json!({ "data": rows([1, 2]), "total": 4 })]).await;
    rig.read_action(COUNTED).await.assert_fails(&["ignores the parameter `page`"]);
}

#[tokio::test]
async fn cursors_that_form_a_cycle_fail_the_read_soon() {
    for rows_per_page in [0, 1] {
        let rig = Rig::start().await;
        rig.source.route("/items", move |request| {
            let at = number(request, "c");
            Answer::json(json!({ "data": rows(at..at + rows_per_page), "next": at % 3 + 1 }))
        });
        rig.read_action(CURSOR).await.assert_fails(&["cycle"]);
        assert!(rig.source.requests().len() < 10);
    }
}

#[tokio::test]
async fn endless_empty_pages_end_at_a_named_limit() {
    let rig = Rig { resumes: false, ..Rig::start().await };
    rig.source.route("/items", |request| Answer::json(json!({ "data": [], "next": number(request, "c") + 1 })));
    rig.read_action(CURSOR).await.assert_fails(&["limit of 1000 empty pages"]);
}

#[tokio::test]
async fn one_cursor_may_serve_every_page() {
    let page = |ids: Vec<i64>| json!({ "data": rows(ids.clone()), "next": "scroll", "more": !ids.is_empty() });
    let rig = answering((1..=6).map(|id| page(vec![id])).chain([page(vec![])])).await;
    rig.read_action(CURSOR).await.assert_complete("1,2,3,4,5,6");
}

#[tokio::test]
async fn a_shorter_page_that_reaches_the_total_is_the_last_and_a_first_page_is_not() {
    let rig =
        answering([json!({ "data": rows([1, 2]), "total": "3" }), json!({ "data": rows([3]), "total": 3 })]).await;
    rig.read_action(COUNTED).await.assert_complete("1,2,3");
    assert_eq!(rig.source.targets(), ["/items?page=1&size=2", "/items?page=2&size=2"]);

    rig.source.answers("/items", [Answer::json(rows([1])).header("x-total", 1), Answer::json(rows([]))]);
    rig.read_action("pagination: { type: page, param: p, start: 0, sizeParam: n, size: 2, totalHeader: X-Total }")
        .await
        .assert_complete("1");
    assert_eq!(rig.source.targets()[2..], ["/items?p=0&n=2", "/items?p=1&n=2"]);
}

#[tokio::test]
async fn a_number_of_pages_that_equals_the_rows_so_far_ends_nothing() {
    for total in ["totalPath: meta.total_pages", "totalHeader: X-WP-TotalPages"] {
        let rig = Rig::start().await;
        let page = |ids: Vec<i64>| {
            Answer::json(json!({ "data": rows(ids), "meta": { "total_pages": 2 } })).header("x-wp-totalpages", 2)
        };
        rig.source.answers("/items", [page(vec![1, 2]), page(vec![3]), page(vec![])]);
        let keys = format!("records: data, pagination: {{ type: page, param: p, {total} }}");
        rig.read_action(&keys).await.assert_complete("1,2,3");
    }
}

#[tokio::test]
async fn a_count_of_the_rows_in_a_page_ends_nothing() {
    let page = |ids: Vec<i64>| json!({ "count": ids.len(), "data": rows(ids) });
    let rig = answering([page(vec![1, 2]), page(vec![3]), page(vec![])]).await;
    rig.read_action("records: data, pagination: { type: offset, totalPath: count }").await.assert_complete("1,2,3");
}

#[tokio::test]
async fn rows_that_run_out_before_the_total_leave_the_read_incomplete() {
    let rig = answering([json!({ "data": rows([1, 2]), "total": 9000 }), json!({ "data": [], "total": 9000 })]).await;
    rig.read_action(COUNTED).await.assert_incomplete("1,2", "counts 9000 rows and sent 2");
}

#[tokio::test]
async fn a_total_of_pages_does_not_cut_the_list_short() {
    let pages = [rows([1, 2]), rows([3, 4]), rows([5]), rows([])].map(|data| json!({ "data": data, "total": 3 }));
    answering(pages).await.read_action(COUNTED).await.assert_complete("1,2,3,4,5");
}

#[tokio::test]
async fn a_cursor_comes_from_a_header_or_from_the_last_row() {
    let rig = Rig::start().await;
    rig.source.answers("/items", [Answer::json(rows([1])).header("x-after", "k"), Answer::json(rows([2]))]);
    rig.read_action("pagination: { type: cursor, param: c, cursorHeader: X-After }").await.assert_complete("1,2");
    assert_eq!(rig.source.targets()[1], "/items?c=k");

    let rig = answering([rows([1, 9007199254740993]), rows([])]).await;
    rig.read_action("pagination: { type: cursor, param: after }").await.assert_complete("1,9007199254740993");
    assert_eq!(rig.source.targets()[1], "/items?after=9007199254740993");
}

#[tokio::test]
async fn paging_values_in_a_body_keep_their_types() {
    let rig = answering([json!({ "data": rows([1]), "next": [17, "a"] }), json!({ "data": [] })]).await;
    let action = "method: POST, body: { json: { paging: { by: id } } }, records: data,
        pagination: { type: cursor, in: body, param: paging.after, cursorPath: next, sizeParam: size, size: 5 }";
    rig.read_action(action).await.assert_complete("1");
    assert_eq!(rig.source.requests()[1].json(), json!({ "paging": { "by": "id", "after": [17, "a"] }, "size": 5 }));
}

#[tokio::test]
async fn next_links_are_resolved_as_rfc_3986_says() {
    for link in ["?p=2", "items?p=2", "/v1/items?p=2", "../v1/items?p=2"] {
        let rig = Rig::start().await;
        let pages = [json!({ "data": rows([1]), "next": link }), json!({ "data": rows([2]), "next": null })];
        rig.source.answers("/v1/items", pages.map(Answer::json));
        let outcome =
            rig.read(&format!("baseUrl: 'SOURCE/v1', actions: [{{ key: items, path: /items, {NEXT_URL} }}]")).await;
        outcome.assert_complete("1,2");
        assert_eq!(rig.source.targets(), ["/v1/items", "/v1/items?p=2"], "{link}");
        assert_eq!(outcome.shifted, [false, true]);
    }
}

#[tokio::test]
async fn a_configured_parameter_is_sent_once_with_a_next_link() {
    let links = [json!("?page=2&state=open"), json!("?page=3"), json!("?token=x%2Fy"), json!(null)];
    let rig = answering((1..).zip(links).map(|(id, next)| json!({ "data": rows([id]), "next": next }))).await;
    let outcome = rig.read_action(&format!("params: {{ state: open }}, {NEXT_URL}")).await;
    outcome.assert_complete("1,2,3,4");
    let queries: Vec<_> = rig.source.requests().into_iter().map(|request| request.query).collect();
    assert_eq!(queries, ["state=open", "page=2&state=open", "page=3&state=open", "token=x%2Fy"]);
    assert_eq!(outcome.shifted, [false, true, true, false]);
}

#[tokio::test]
async fn link_headers_and_odata_links_are_followed_without_being_configured() {
    let rig = Rig::start().await;
    let first = Answer::json(rows([1])).header("link", r#"</items>; rel="first", </items?after=1>; rel="next""#);
    rig.source.answers("/items", [first.clone(), Answer::json(rows([2])).header("link", "")]);
    rig.read_action("").await.assert_complete("1,2");

    rig.source.answers("/items", [first]);
    rig.read_action("pagination: { type: none }").await.assert_complete("1");

    let pages = [json!({ "value": rows([1]), "@odata.nextLink": "items?$skiptoken=a" }), json!({ "value": rows([2]) })];
    answering(pages).await.read_action("records: value").await.assert_complete("1,2");
}

#[tokio::test]
async fn an_answer_that_plainly_has_more_pages_names_the_setting_to_add() {
    for (rest, setting) in [
        (json!({ "next": "/items?page=2" }), "type: nextUrl, urlPath: next"),
        (json!({ "_links": { "next": { "href": "/more" } } }), "urlPath: _links.next.href"),
        (json!({ "meta": { "next_cursor": "abc" } }), "cursorPath: meta.next_cursor"),
        (json!({ "has_more": true }), "hasMorePath: has_more"),
        (json!({ "total": 3 }), "totalPath: total"),
        (json!({ "totalPages": 2 }), "type: page"),
    ] {
        let mut page = rest;
        page["data"] = rows([1, 2]);
        answering([page]).await.read_action("records: data").await.assert_fails(&["no `pagination`", setting]);
    }
    let rig = Rig::start().await;
    rig.source.answers("/items", [Answer::json(rows([1])).header("x-total-count", 2)]);
    rig.read_action("").await.assert_fails(&["totalHeader: x-total-count"]);
}

#[tokio::test]
async fn a_whole_list_is_not_mistaken_for_a_first_page() {
    for mut page in [
        json!({ "total": 2, "next": null, "totalPages": 1 }),
        json!({ "has_more": false, "next_cursor": "abc" }),
        json!({ "id": 7, "total": 250 }),
    ] {
        page["data"] = rows([1, 2]);
        answering([page]).await.read_action("records: data").await.assert_complete("1,2");
    }
}

#[tokio::test]
async fn a_misspelt_cursor_path_does_not_pass_for_the_end() {
    let rig = answering([json!({ "data": rows([1]), "nextCursor": "a" })]).await;
    rig.read_action(CURSOR).await.assert_fails(&["finds no next page", "cursorPath: nextCursor"]);
}

#[tokio::test]
async fn max_records_stops_the_read_and_leaves_it_incomplete() {
    let rig = answering([rows([1, 2]), rows([3, 4]), rows([5])]).await;
    let connector = format!(
        "actions: [{{ key: all, path: /items, {OFFSET} }}], streams: [{{ key: items, action: all, maxRecords: 3 }}]"
    );
    rig.read(&connector).await.assert_limited("1,2,3", "maxRecords (3)");
    assert_eq!(rig.source.requests().len(), 2);
}

#[tokio::test]
async fn an_answer_of_nothing_but_rows_inherits_no_path() {
    let (unpaged, sized) = (&["/items"][..], "sizeParam: size, size: 1");
    for (pagination, requests) in [
        (format!("type: cursor, cursorPath: next, {sized}"), unpaged),
        ("type: nextUrl, urlPath: next".to_owned(), unpaged),
        ("type: page, totalPath: id".to_owned(), &["/items?page=1", "/items?page=2", "/items?page=0"][..]),
        ("type: cursor, hasMorePath: more".to_owned(), &["/items", "/items?cursor=1"][..]),
    ] {
        for (format, body) in [("csv", "id,more\n1,false\n"), ("jsonl", "{\"id\":1,\"more\":false}\n")] {
            let rig = Rig::start().await;
            rig.source.answers("/items", [Answer::bytes("text/plain", body), Answer::status(204)]);
            let action = format!("key: items, path: /items, format: {format}");
            rig.read(&format!("pagination: {{ {pagination} }}, actions: [{{ {action} }}]")).await.assert_complete("1");
            assert_eq!(rig.source.targets(), requests, "{format}, {pagination}");
        }
    }
}

#[tokio::test]
async fn an_object_in_place_of_a_page_never_ends_a_longer_list() {
    let rig = answering([json!({ "data": rows([1]), "next": "?p=2" }), json!({ "data": { "id": 2 } })]).await;
    rig.read_action(NEXT_URL).await.assert_fails(&["a later page", "single value"]);

    for (page, action) in [
        (json!({ "data": { "id": 1 }, "next": "?p=2" }), NEXT_URL),
        (json!({ "data": { "id": 1 }, "next": "?p=2" }), "records: data"),
        (json!({ "data": { "id": 1 }, "next": "a", "more": true }), CURSOR),
        (json!({ "data": { "id": 1 }, "total": 3 }), COUNTED),
        (json!({ "id": "request", "data": rows([1]), "on": "?p=2" }), "pagination: { type: nextUrl, urlPath: on }"),
    ] {
        answering([page]).await.read_action(action).await.assert_fails(&["an object", "more follows"]);
    }
    let rig = Rig::start().await;
    rig.source.answers("/items", [Answer::json(json!({ "id": 1 })).header("link", "<?p=2>; rel=\"next\"")]);
    rig.read_action("").await.assert_fails(&["an object", "more follows"]);
}

#[tokio::test]
async fn the_properties_of_a_lone_object_are_no_sign_of_more() {
    let order = json!({ "id": 1, "total": 120, "next": "b" });
    let counted = "pagination: { type: page, totalPath: total }";
    answering([order.clone()]).await.read_action(counted).await.assert_complete("1");
    answering([json!({ "data": order, "total": 1 })]).await.read_action(COUNTED).await.assert_complete("1");
}

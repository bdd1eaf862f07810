//! Sources that cap their lists, fail under status 200, or count another way.

use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use inlet_engine::{Fetched, StreamRead, StreamReader};
use inlet_ports::End;
use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};

use crate::rig::{Rig, number, rows};

const CURSOR: &str = "records: data, pagination: { type: cursor, param: c, cursorPath: next }";
const OFFSET: &str = "records: data, pagination: { type: offset, param: at }";

fn ids(ids: impl IntoIterator<Item = i64>) -> String {
    ids.into_iter().map(|id| id.to_string()).collect::<Vec<_>>().join(",")
}

fn page(ids: impl IntoIterator<Item = i64>, mut beside: Value) -> Answer {
    beside["data"] = rows(ids);
    Answer::json(beside)
}

async fn answering(answers: impl IntoIterator<Item = Answer>) -> Rig {
    let rig = Rig::start().await;
    rig.source.answers("/items", answers);
    rig
}

/// Lists the rows below `cap` in pages of 250, by any kind of paging.
async fn capped(cap: i64, total: Option<(&'static str, Value)>) -> Rig {
    let rig = Rig::start().await;
    rig.source.route("/items", move |request| {
        let at = number(request, "at").max(number(request, "c"));
        let (next, link) = (Some(at + 250).filter(|next| *next < cap), |next| format!("?at={next}"));
        let mut body = json!({ "data": rows((at..cap).take(250)), "next": next, "@odata.nextLink": next.map(link) });
        match &total {
            Some((name, total)) if name.starts_with("x-") => return Answer::json(body).header(name, total),
            Some((name, total)) => body[name] = total.clone(),
            None => {}
        }
        Answer::json(body)
    });
    rig
}

#[tokio::test]
async fn a_total_counts_under_any_paging_although_the_package_does_not_name_it() {
    for action in [CURSOR, OFFSET, "records: data", "api: odataV4, records: data"] {
        for sign in ["total", "@odata.count", "x-total-count"] {
            let rig = capped(1000, Some((sign, json!(1040)))).await;
            let reason = format!("counts 1040 rows and sent 1000 (if that is no loss, add `overrule: [\"{sign}\"]`");
            rig.read_action(action).await.assert_incomplete(&ids(0..1000), &reason);
        }
    }
}

#[tokio::test]
async fn totals_go_by_many_names() {
    let in_body =
        ["nbHits", "recordsFiltered", "hydra:totalItems", "totalResultCount", "rowCount"].map(|it| (it, json!(40)));
    let in_headers =
        [("x-records", json!(40)), ("x-result-count", json!(40)), ("x-pagination", json!({ "TotalCount": 40 }))];
    for total in in_body.into_iter().chain(in_headers) {
        capped(38, Some(total)).await.read_action(OFFSET).await.assert_incomplete(&ids(0..38), "counts 40 rows");
    }
}

#[tokio::test]
async fn an_empty_page_that_puts_the_rows_off_is_asked_for_again() {
    for delay in [page([], json!({})).with_status(202), page([], json!({})).header("retry-after", 0)] {
        let rig = answering([page(0..2, json!({ "next": "a" })), delay, page(2..4, json!({ "next": null }))]).await;
        rig.read_action(CURSOR).await.assert_complete(&ids(0..4));
    }
}

#[tokio::test]
async fn a_sign_is_overruled_on_the_action_or_for_the_connector() {
    let rig = capped(300, Some(("x-total-count", json!(340)))).await;
    let connector =
        |own| format!("overrule: [X-Total-Count], actions: [{{ key: items, path: /items, {CURSOR}, {own} }}]");
    rig.read(&connector("")).await.assert_complete(&ids(0..300));
    rig.read(&connector("overrule: []")).await.assert_incomplete(&ids(0..300), "340");
    assert!(rig.check(&connector("overrule: ['meta.*']")).unwrap_err().to_string().contains("the name of a sign"));
}

#[tokio::test]
async fn a_list_that_ends_at_a_usual_cap_says_so_unless_a_total_agrees() {
    for (cap, total, expected) in [(1000, None, Some(1000)), (1000, Some(1000), None), (999, None, None)] {
        let outcome = capped(cap, total.map(|total| ("total", json!(total)))).await.read_action(CURSOR).await;
        outcome.assert_complete(&ids(0..cap));
        assert_eq!(outcome.ends_at_cap, expected);
    }
    let rig = answering([Answer::json(rows(0..100))]).await;
    rig.source.rows("/lines", rows([]));
    let each = "actions: [{ key: orders, path: /items }, { key: lines, path: /lines }],
        streams: [{ key: items, action: lines, each: { stream: orders, args: { order: id } } }]";
    assert_eq!(rig.read(each).await.ends_at_cap, Some(100));
}

#[tokio::test]
async fn a_total_that_is_a_lower_bound_is_read_past_or_leaves_the_read_incomplete() {
    let total = || Some(("total", json!({ "value": 500, "relation": "gte" })));
    for path in ["total", "total.value"] {
        let action = format!("records: data, pagination: {{ type: offset, param: at, totalPath: {path} }}");
        capped(530, total()).await.read_action(&action).await.assert_complete(&ids(0..530));
        capped(500, total()).await.read_action(&action).await.assert_incomplete(&ids(0..500), "at least 500");
    }
    let bounded = page([1, 2], json!({ "total": "2+" }));
    answering([bounded, Answer::status(400)]).await.read_action(OFFSET).await.assert_incomplete("1,2", "at least 2");
}

#[tokio::test]
async fn rows_that_come_twice_do_not_add_up_to_the_total() {
    let listing = |pages: [Value; 3]| pages.map(|data| Answer::json(json!({ "data": data, "total": 4 })));
    for resumes in [true, false] {
        let rig = Rig { resumes, ..answering(listing([rows([1, 2]), rows([3, 1]), rows([])])).await };
        rig.read_action(OFFSET).await.assert_incomplete("1,2,3,1", "sent 3 distinct");
    }
    let (first, second) = (json!({ "id": 1, "no": 1 }), json!({ "id": 1, "no": 2 }));
    let shared_id = [json!([{ "id": 0 }, first]), json!([second, { "id": 2 }]), json!([])];
    answering(listing(shared_id)).await.read_action(OFFSET).await.assert_complete("0,1,1,2");
    let keyless = [json!([{ "n": 1 }, { "n": 2 }]), json!([{ "n": 2 }, { "n": 2 }]), json!([])];
    answering(listing(keyless)).await.read_action(OFFSET).await.assert_complete(",,,");
}

#[tokio::test]
async fn a_long_list_with_a_total_has_a_small_position_and_asks_for_each_page_once() {
    let rig = Rig { resumes: false, ..capped(10_100, Some(("total", json!(10_100)))).await };
    let outcome = rig.read_action("records: data, pagination: { type: offset, param: at, totalPath: total }").await;
    outcome.assert_complete(&ids(0..10_100));
    assert_eq!(rig.source.requests().len(), 41);
    assert!(outcome.positions.iter().all(|position| position.len() < 700), "{:?}", outcome.positions.last());
}

#[tokio::test]
async fn a_total_may_drift_but_an_error_page_does_not_take_it_back() {
    let listing = |totals: [i64; 3], last: i64| {
        [(0..10, totals[0]), (10..last, totals[1]), (0..0, totals[2])]
            .map(|(ids, it)| page(ids, json!({ "total": it })))
    };
    answering(listing([20, 19, 19], 19)).await.read_action(OFFSET).await.assert_complete(&ids(0..19));
    answering(listing([20, 22, 23], 20)).await.read_action(OFFSET).await.assert_complete(&ids(0..20));
    answering(listing([23, 23, 0], 20)).await.read_action(OFFSET).await.assert_incomplete(&ids(0..20), "counts 23");
    answering(listing([23, 13, 3], 20)).await.read_action(OFFSET).await.assert_incomplete(&ids(0..20), "counts 23");
}

#[tokio::test]
async fn a_total_ends_no_list_early() {
    let counted = "records: data, pagination: { type: page, totalPath: count }";
    let of_page = [0..10, 10..20, 20..25, 0..0].map(|ids| page(ids.clone(), json!({ "count": ids.count() })));
    answering(of_page).await.read_action(counted).await.assert_complete(&ids(0..25));
    let stale = [0..10, 10..20, 20..25, 0..0].map(|ids| page(ids, json!({ "count": 20 })));
    answering(stale).await.read_action(counted).await.assert_complete(&ids(0..25));

    let pages = || [0..2, 2..4].map(|ids| page(ids, json!({ "count": 4 })));
    for behind_the_last in [Answer::status(404), Answer::json(json!({ "data": null })), pages()[1].clone()] {
        let rig = answering(pages().into_iter().chain([behind_the_last])).await;
        rig.read_action(counted).await.assert_complete("0,1,2,3");
        assert_eq!(rig.source.requests().len(), 3);
    }
    answering(pages().into_iter().chain([Answer::status(403)])).await.read_action(counted).await.assert_fails(&["403"]);
}

#[tokio::test]
async fn partial_content_is_incomplete_until_its_range_is_read_to_the_end() {
    let part =
        |ids: std::ops::Range<i64>, range| Answer::json(rows(ids)).with_status(206).header("content-range", range);
    answering([part(0..100, "0-99/105")]).await.read_action("").await.assert_incomplete(&ids(0..100), "206");
    answering([part(0..2, "0-1/*")]).await.read_action("").await.assert_incomplete("0,1", "partialContent");
    answering([part(0..2, "0-1/3").with_status(200)]).await.read_action("").await.assert_incomplete("0,1", "counts 3");
    let rig = answering([part(0..2, "items 0-1/3"), part(2..3, "items 2-2/3"), Answer::status(416)]).await;
    rig.read_action("pagination: offset").await.assert_complete("0,1,2");
}

#[tokio::test]
async fn a_failure_under_status_200_is_tried_again_and_then_fails() {
    for (failure, sign) in [
        (json!({ "success": false }), "success"),
        (json!({ "errors": [{ "message": "shard down" }] }), "errors"),
        (json!({ "status": "ERROR" }), "status"),
        (json!({ "meta": { "error": { "code": 17 } } }), "meta.error"),
    ] {
        let (first, failed) = (page([1], json!({})), page([], failure));
        let rig = answering([first.clone(), failed.clone(), page([2], json!({})), page([], json!({}))]).await;
        rig.read_action(OFFSET).await.assert_complete("1,2");
        let rig = answering([first, failed]).await;
        rig.read_action(OFFSET).await.assert_fails(&["5 attempts", &format!("overrule: [\"{sign}\"]")]);
    }
    let rig = answering([page([1], json!({ "errors": ["deprecated"] }))]).await;
    rig.read_action("records: data, overrule: [errors]").await.assert_complete("1");
}

#[tokio::test]
async fn a_partial_answer_on_any_page_leaves_the_read_incomplete() {
    for (mut flag, sign) in [
        (json!({ "incomplete_results": true }), "`incomplete_results`"),
        (json!({ "timed_out": true }), "`timed_out`"),
        (json!({ "_shards": { "total": 5, "failed": 1 } }), "`_shards.failed`"),
    ] {
        flag["next"] = json!("a");
        answering([page([1], flag), page([2], json!({}))])
            .await
            .read_action(CURSOR)
            .await
            .assert_incomplete("1,2", sign);
    }
}

#[tokio::test]
async fn what_only_looks_like_a_sign_is_none() {
    for beside in [
        json!({ "errors": [], "error": null, "success": true, "status": "ok", "errorCode": 0, "timed_out": false }),
        json!({ "error": { "code": 0, "message": "done" }, "code": 200 }),
        json!({ "id": 7, "total": 250, "status": "failed", "done": false }),
        json!({ "_shards": { "total": 5, "failed": 0 }, "stats": { "total": 900 }, "rateLimit": { "count": 60 } }),
        json!({ "owner": { "id": 1, "has_more": true }, "users": { "total": 9, "items": [{ "id": 1 }] } }),
        json!({ "total": { "value": 99, "currency": "EUR" }, "offset": "0", "after": "2030-01-01T00:00:00Z" }),
        json!({ "after_cursor": "abc", "end_of_stream": true }),
        json!({ "cursor": "abc", "total": 2 }),
    ] {
        answering([page([1, 2], beside)]).await.read_action("records: data").await.assert_complete("1,2");
    }
    let echo = || [page([1], json!({ "count": 50 })), page([], json!({ "count": 50 }))];
    answering(echo()).await.read_action(&format!("params: {{ count: 50 }}, {OFFSET}")).await.assert_complete("1");
    answering(echo()).await.read_action(OFFSET).await.assert_incomplete("1", "counts 50");
    let own = json!([{ "id": 1, "total": 90, "success": false, "errors": ["x"], "has_more": true }]);
    answering([Answer::json(own.clone())]).await.read_action("").await.assert_complete("1");
    answering([Answer::json(json!({ "data": own[0] }))]).await.read_action("records: data").await.assert_complete("1");
}

#[tokio::test]
async fn a_list_that_outgrows_its_only_page_fails_and_names_the_setting() {
    for (beside, sign) in [
        (json!({ "offset": "itr7" }), "cursorPath: offset"),
        (json!({ "after_cursor": "abc", "end_of_stream": false }), "`end_of_stream` is false"),
        (json!({ "truncated": false, "next": "100" }), "cursorPath: next"),
        (json!({ "done": false }), "`done` is false"),
    ] {
        let rig = answering([page([1], beside)]).await;
        rig.read_action("records: data").await.assert_fails(&["no `pagination`", sign]);
        rig.read_action("records: data, pagination: none").await.assert_complete("1");
    }
}

#[tokio::test]
async fn a_later_page_that_says_more_follows_is_not_the_end() {
    let first = || page([1], json!({ "next": "a" }));
    for (beside, sign) in [
        (json!({ "next": null, "has_more": true }), "`has_more` is true"),
        (json!({ "nextPageToken": "b" }), "`nextPageToken` leads"),
        (json!({ "meta": { "total_pages": 3 } }), "counts 3 pages and sent 2"),
    ] {
        answering([first(), page([2], beside)]).await.read_action(CURSOR).await.assert_incomplete("1,2", sign);
    }
    let rig = answering([first(), page([], json!({ "has_more": true }))]).await;
    rig.read_action(OFFSET).await.assert_incomplete("1", "`has_more`");
    answering([first(), page([], json!({ "next": "b" }))]).await.read_action(OFFSET).await.assert_complete("1");
}

#[tokio::test]
async fn an_empty_rule_does_not_end_a_list_that_the_source_said_goes_on() {
    let read = async |beside, action: &str| {
        let rig = answering([page([1], beside), Answer::status(404)]).await;
        rig.read_action(&format!("{action}, errors: [{{ status: 404, then: empty }}]")).await
    };
    read(json!({ "next": "a" }), CURSOR).await.assert_incomplete("1", "although `next` said that it goes on");
    read(json!({ "has_more": true }), OFFSET).await.assert_incomplete("1", "`has_more`");
    read(json!({ "total": 5 }), OFFSET).await.assert_incomplete("1", "counts 5");
    read(json!({}), OFFSET).await.assert_complete("1");
}

#[tokio::test]
async fn what_the_package_did_not_ask_for_wins_over_what_it_did() {
    for then in ["ignore", "finish"] {
        let rig = answering([page([1], json!({ "next": "a", "partial": true })), Answer::status(403)]).await;
        let action = format!("{CURSOR}, errors: [{{ status: 403, then: {then} }}]");
        rig.read_action(&action).await.assert_incomplete("1", "`partial`");
    }
}

/// Moves on by a row with each request, and answers `status` to the one for `lost`.
async fn scrolling(lost: i64, status: u16) -> Rig {
    let (rig, at) = (Rig::start().await, Arc::new(AtomicI64::new(0)));
    rig.source.route("/items", move |_| match at.fetch_add(1, SeqCst) + 1 {
        id if id == lost => Answer::status(status),
        id => page((id <= 5).then_some(id), json!({ "next": (id <= 5).then_some("same") })),
    });
    rig
}

#[tokio::test]
async fn a_repeated_request_whose_cursor_serves_every_page_leaves_the_read_incomplete() {
    for (lost, rest) in [(2, "1,3,4,5"), (4, "1,2,3,5"), (5, "1,2,3,4")] {
        scrolling(lost, 504).await.read_action(CURSOR).await.assert_incomplete(rest, "repeatedCursor");
    }
    scrolling(0, 504).await.read_action(CURSOR).await.assert_complete("1,2,3,4,5");

    let same = |id| page([id], json!({ "next": "same" }));
    let throttled = Answer::status(429).header("retry-after", 600);
    let outcome = answering([same(1), same(2), throttled, page([3], json!({}))]).await.read_action(CURSOR).await;
    outcome.assert_complete("1,2,3");
    assert_eq!(outcome.waits, [Duration::from_secs(600)]);

    let named = [
        page([1], json!({ "next": "a" })),
        Answer::status(504),
        page([2], json!({ "next": "b" })),
        page([], json!({})),
    ];
    answering(named).await.read_action(CURSOR).await.assert_complete("1,2");
}

#[tokio::test]
async fn so_does_a_step_that_went_further_than_its_stored_position() {
    for (committed, rest) in [(1, "3,4,5"), (3, "5")] {
        let rig = scrolling(0, 200).await;
        let read = rig.read_of(&format!("actions: [{{ key: items, path: /items, {CURSOR} }}]"));
        let mut reader = StreamReader::open(&rig.memory.ports(), read.clone()).await.unwrap();
        let mut stored = Vec::new();
        for _ in 0..=committed {
            let Fetched::Page(page) = reader.next().await.unwrap() else { panic!("the source asks for no pause") };
            stored.push(serde_json::to_string(&page.position).unwrap());
        }
        let position = serde_json::from_str(&stored[committed - 1]).unwrap();
        rig.finish(StreamRead { position, ..read }).await.assert_incomplete(rest, "repeatedCursor");
    }
}

#[tokio::test]
async fn a_download_from_another_origin_is_complete_where_no_credentials_are_missed() {
    let (rig, other) = (Rig::start().await, TestSource::start().await);
    other.rows("/signed", rows([1]));
    rig.source.answers("/items", [Answer::status(302).header("location", format!("{}/signed", other.url()))]);
    let with_key = "headers: { X-Api-Key: typed-credential }";
    rig.read_action("").await.assert_complete("1");
    rig.read_action(with_key).await.assert_incomplete("1", "without the credentials");
    rig.read_action(&format!("{with_key}, overrule: [otherOrigin]")).await.assert_complete("1");
}

#[tokio::test]
async fn a_cap_that_is_reached_limits_the_read_wherever_it_is_written() {
    let graphql = |arguments: &str, rest: &str| {
        format!("actions: [{{ key: items, path: /items, api: graphql, records: data, {rest} query: '{arguments}' }}]")
            .replace("records: data", "records: data.all")
    };
    let action = |keys: &str| format!("actions: [{{ key: items, records: data.all, {keys} }}]");
    let rig = answering([Answer::json(json!({ "data": { "all": rows([1, 2]) } }))]).await;
    for (connector, name) in [
        (action("path: '/items?$top=CAP'"), "$top"),
        (format!("baseUrl: 'SOURCE/items?$top=CAP', {}", action("")), "$top"),
        (action("path: /items, params: { per_page: CAP }"), "per_page"),
        (action("path: /items, params: { q: 'select id from t LIMIT CAP' }"), "LIMIT"),
        (action("path: /items, params: { q: 'select id from t LIMIT 7, CAP' }"), "LIMIT"),
        (action("path: /items, params: { q: 'select id from t fetch first CAP rows only' }"), "fetch"),
        (action("path: /items, headers: { X-Page-Size: CAP }"), "x-page-size"),
        (action("path: /items, headers: { Range: items=1-CAP }"), "range"),
        (action("path: /items, method: POST, body: { json: { options: { limit: CAP } } }"), "limit"),
        (action("path: /items, method: POST, body: { form: { maxResults: CAP } }"), "maxResults"),
        (graphql("{ all: orders(first: CAP) { id } }", ""), "first"),
        (graphql("query ($n: Int) { all(first: $n) { id } }", "variables: { n: CAP },"), "first"),
        (graphql("query ($n: Int = CAP) { all(last: $n) { id } }", ""), "last"),
    ] {
        rig.read(&connector.replace("CAP", "2")).await.assert_limited("1,2", &format!("`{name}` (2) was reached"));
        rig.read(&connector.replace("CAP", "3")).await.assert_complete("1,2");
    }
    rig.read(&graphql("{ all { id tags(first: 2) } }", "")).await.assert_complete("1,2");
    rig.read(&action("path: /items, method: POST, body: { json: { filter: { size: 2 } } }"))
        .await
        .assert_complete("1,2");

    let linked = [json!({ "value": rows([1, 2]), "@odata.nextLink": "?t=a" }), json!({ "value": rows([3]) })];
    let rig = answering(linked.map(Answer::json)).await;
    rig.read_action("api: odataV4, params: { $top: 2 }").await.assert_complete("1,2,3");
}

#[tokio::test]
async fn pages_from_0_fail_the_read_until_start_says_so() {
    for (count, has_total) in [(25, false), (7, false), (25, true)] {
        let rig = Rig::start().await;
        rig.source.route("/items", move |request| {
            page((number(request, "page") * 10..count).take(10), json!({ "total": has_total.then_some(count) }))
        });
        rig.read_action("records: data, pagination: page").await.assert_fails(&["page 0", "`start: 0`"]);
        rig.read_action("records: data, pagination: { type: page, start: 0 }").await.assert_complete(&ids(0..count));
    }
}

#[tokio::test]
async fn pages_from_1_are_read_whatever_the_source_makes_of_page_0() {
    let pages = || [Answer::json(rows([1, 2])), Answer::json(rows([]))];
    let grown = Answer::json(rows([8, 9]));
    for zero in [Answer::json(rows([1, 2])), Answer::json(rows([])), Answer::status(400), Answer::status(500), grown] {
        let rig = answering(pages().into_iter().chain([zero])).await;
        rig.read_action("pagination: page").await.assert_complete("1,2");
        assert_eq!(rig.source.targets()[2], "/items?page=0");
    }
    let rig = answering(pages()).await;
    rig.read_action("pagination: { type: page, start: 1 }").await.assert_complete("1,2");
    assert_eq!(rig.source.requests().len(), 2);
}

#[tokio::test]
async fn an_offset_begins_at_start() {
    let rig = answering([rows([1, 2]), rows([3]), rows([])].map(Answer::json)).await;
    rig.read_action("pagination: { type: offset, param: i, start: 1 }").await.assert_complete("1,2,3");
    assert_eq!(rig.source.targets(), ["/items?i=1", "/items?i=3", "/items?i=4"]);
}

#[tokio::test]
async fn a_position_of_format_1_goes_on_with_its_reason() {
    let progress = json!({ "pages": 1, "rows": 250, "emptyPages": 0, "repeats": 0, "recent": [], "landmark": null });
    for (dropped, end) in [(None, End::Complete), (Some("why"), End::Incomplete("why".to_owned()))] {
        let rig = capped(300, Some(("total", json!(300)))).await;
        let place = json!({ "turn": { "number": 250 }, "progress": progress, "patience": { "failures": 1, "notBefore": null } });
        let stored = json!({ "lanes": { "nextJob": 1, "open": [[0, place]], "dropped": dropped } });
        let read = rig.read_of(&format!("actions: [{{ key: items, path: /items, {OFFSET} }}]"));
        let outcome = rig.finish(StreamRead { position: serde_json::from_value(stored).unwrap(), ..read }).await;
        assert_eq!((outcome.column("id"), outcome.end), (ids(250..300), Some(end)));
    }
}

#[tokio::test]
async fn a_total_that_counts_only_a_short_first_page_does_not_end_the_list() {
    let rig = Rig::start().await;
    rig.source.route("/items", |request| page((number(request, "at")..7).take(2), json!({ "total": 2 })));
    let action = "records: data, pagination: { type: offset, param: at, sizeParam: n, size: 5, totalPath: total }";
    rig.read_action(action).await.assert_complete(&ids(0..7));
}

use std::time::Duration;

use inlet_engine::{Fetched, StreamRead, StreamReader};
use inlet_tests::source::Answer;
use serde_json::json;

use crate::rig::{Rig, number, rows};

const BY_ORDER: &str = "each: { stream: orders, args: { order: id }, as: parent }";

/// Order N has N % 3 lines, with the ids N1 and N2.
async fn shop(orders: serde_json::Value) -> Rig {
    let rig = Rig::start().await;
    rig.source.rows("/orders", orders);
    rig.source.route("/lines", |request| {
        let orders = request.param("order").unwrap_or_default();
        let orders = orders.split(',').filter_map(|order| order.parse::<i64>().ok());
        Answer::json(rows(orders.flat_map(|order| (1..=order % 3).map(move |line| order * 10 + line))))
    });
    rig
}

fn lines(action: &str, stream: &str) -> String {
    format!(
        "actions: [{{ key: orders, path: /orders }}, {{ key: lines, path: /lines, {action} }}],
         streams: [{{ key: items, action: lines, {stream} }}]"
    )
}

fn over_orders(orders: &str, items: &str) -> String {
    format!(
        "actions: [{{ key: orders, path: /orders }}, {{ key: lines, path: /lines }}, {{ key: one, path: '/one/{{id}}',
           errors: [{{ status: 404, then: empty }}, {{ status: 403, then: ignore }}] }}],
         streams: [{{ key: orders, {orders} }}, {{ key: items, {items} }}]"
    )
}

#[tokio::test]
async fn each_row_carries_its_parent_and_parents_without_children_are_finished_too() {
    let outcome = shop(rows(1..=4)).await.read(&lines("", BY_ORDER)).await;
    outcome.assert_complete("11,21,22,41");
    assert_eq!(outcome.json()[1], json!({ "id": 21, "parent": { "id": 2 } }));
    assert_eq!(outcome.finished(), "1,2,3,4");
}

#[tokio::test]
async fn equal_arguments_are_asked_for_once_and_empty_ones_never() {
    let orders = json!([{ "id": 1, "of": 7 }, { "id": 2, "of": "7" }, { "id": 3, "of": null }, { "id": 4, "of": 8, "draft": true }]);
    let rig = Rig { resumes: false, ..shop(orders).await };
    let outcome = rig.read(&lines("", "each: { stream: orders, args: { order: of }, filter: '!draft' }")).await;
    outcome.assert_complete("71");
    assert_eq!(
        (rig.source.targets(), outcome.finished()),
        (vec!["/orders".into(), "/lines?order=7".into()], "1,2,3".into())
    );
}

#[tokio::test]
async fn an_argument_that_no_parent_has_is_a_fault() {
    let outcome = shop(rows([1])).await.read(&lines("", "each: { stream: orders, args: { order: orderId } }")).await;
    outcome.assert_fails(&["no row of `orders` has `orderId`", "`args`"]);
}

#[tokio::test]
async fn a_parents_key_stays_one_value_in_a_path_a_parameter_a_filter_and_a_body() {
    let rig = shop(json!([{ "id": "O'NEIL/a b&c" }])).await;
    rig.source.rows("/o/*", rows([1]));
    let connector = r#"actions: [{ key: orders, path: /orders }, { key: lines, path: "/o/{key}/O('{key}')", method: POST,
          headers: { Content-Type: text/xml; charset=utf-8 }, body: { text: '<id>{parent.id}</id>' } }],
        streams: [{ key: items, action: lines, filterArg: q, filter: "a = '{key}' or b = {key}",
                    each: { stream: orders, args: { key: id, plain: id } } }]"#;
    rig.read(connector).await.assert_complete("1");
    let request = &rig.source.requests()[1];
    assert_eq!(request.path, "/o/O%27NEIL%2Fa%20b%26c/O('O%27%27NEIL%2Fa%20b%26c')");
    assert_eq!(request.param("q").unwrap(), "a = 'O''NEIL/a b&c' or b = 'O''NEIL/a b&c'");
    assert_eq!((request.param("plain").unwrap().as_str(), request.param("key")), ("O'NEIL/a b&c", None));
    assert_eq!(request.body, "<id>O&apos;NEIL/a b&amp;c</id>");

    rig.source.rows("/orders", json!([{ "id": ".." }]));
    rig.read(connector).await.assert_fails(&["can't be filled", "`..`"]);
}

#[tokio::test]
async fn parent_keys_go_in_batches() {
    let rig = Rig { resumes: false, ..shop(rows([1, 2, 2, 3, 4, 5])).await };
    let each = "each: { stream: orders, batch: 2 }";
    let outcome = rig.read(&lines("params: { order: '{parentKeys}' }", each)).await;
    outcome.assert_complete("11,21,22,41,51,52");
    assert_eq!((rig.source.requests().len(), outcome.finished().as_str()), (4, "1,2,2,3,4,5"));

    rig.source.rows("/orders", json!([{ "id": "a,b" }, { "id": "c'" }]));
    rig.read(&lines("params: { order: '{parentKeys}' }", each)).await.assert_fails(&["holds a comma"]);
    rig.read(&lines(r#"params: { order: ['{parentKeys}'], q: "in ('{parentKeys}')" }"#, each))
        .await
        .assert_complete("");
    assert_eq!(rig.source.targets().last().unwrap(), "/lines?order=a,b&order=c'&q=in ('a,b','c''')");
}

#[tokio::test]
async fn each_chains() {
    let rig = shop(rows([1, 2])).await;
    let connector = "actions: [{ key: orders, path: /orders }, { key: lines, path: /lines }], streams: [
        { key: first, action: lines, each: { stream: orders, args: { order: id }, as: order } },
        { key: items, action: lines, each: { stream: first, args: { order: id }, as: line } }]";
    let outcome = rig.read(connector).await;
    outcome.assert_complete("111,112,221");
    assert_eq!(outcome.json()[2], json!({ "id": 221, "line": { "id": 22, "order": { "id": 2 } } }));
}

#[tokio::test]
async fn rows_come_in_one_order_whatever_the_timing_and_wherever_the_read_resumes() {
    let mut rig = shop(rows(1..=5)).await;
    rig.source.route("/lines", |request| {
        let (order, page) = (number(request, "order"), number(request, "page"));
        Answer::json(rows((1..=order % 3).contains(&page).then_some(order * 10 + page)))
            .delay(Duration::from_millis(fastrand::u64(..9)))
    });
    for resumes in [true, false] {
        rig.resumes = resumes;
        rig.read(&format!("concurrency: 2, {}", lines("pagination: page", BY_ORDER)))
            .await
            .assert_complete("11,21,22,41,51,52");
    }
}

#[tokio::test]
async fn no_more_requests_are_under_way_than_concurrency_allows() {
    let rig = shop(rows(1..=20)).await;
    rig.source.route("/lines", |_| Answer::json(rows([1])).delay(Duration::from_secs(60)));
    let read = rig.read_of(&format!("concurrency: 3, {}", lines("", BY_ORDER)));
    let mut reader = StreamReader::open(&rig.memory.ports(), read).await.unwrap();
    let reading = async { while let Fetched::Page(_) = reader.next().await.unwrap() {} };
    let stalled = async {
        while rig.source.requests().len() < 4 {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    };
    tokio::select! { () = reading => panic!("the read can't end"), () = stalled => {} }
    assert_eq!(rig.source.requests().len(), 1 + 3);
}

#[tokio::test]
async fn many_parents_outlast_many_invocations_with_a_small_position() {
    let rig = Rig::start().await;
    // Order 0 comes again on every page.
    rig.source.route("/orders", |request| {
        let start = (number(request, "page") - 1) * 1000;
        Answer::json(rows((start + 1..=(start + 1000).min(5000)).chain((start < 5000).then_some(0))))
    });
    rig.source.route("/lines", |request| Answer::json(json!([{ "id": request.json().as_array().unwrap().len() }])));
    let mut read = rig.read_of(
        "concurrency: 1, actions: [{ key: orders, path: /orders, pagination: { type: page, start: 1 } },
           { key: lines, path: /lines, method: POST, body: { json: '{parentKeys}' } }],
         streams: [{ key: items, action: lines, each: { stream: orders, batch: 500 } }]",
    );
    read.deadline = rig.now();
    let outcome = rig.finish(read).await;
    outcome.assert_complete("500,500,1,500,500,500,500,500,500,500,500");
    assert_eq!(outcome.finished_parents.len(), 5005);
    assert_eq!(rig.source.targets().iter().filter(|target| target.starts_with("/orders")).count(), 6);
    assert!(outcome.positions.iter().all(|position| position.len() < 700) && outcome.shifted.contains(&true));
}

#[tokio::test]
async fn staged_parents_that_are_damaged_fail_the_read() {
    let rig = shop(rows(1..=40)).await;
    let mut read = rig.read_of(&lines("", BY_ORDER));
    let fetched = StreamReader::open(&rig.memory.ports(), read.clone()).await.unwrap().next().await.unwrap();
    let Fetched::Page(page) = fetched else { panic!("{fetched:?}") };
    rig.memory.store.objects().values_mut().for_each(|object| object.truncate(20));
    read.position = page.position;
    rig.finish(read).await.assert_fails(&["missing or damaged", "new run"]);
}

#[tokio::test]
async fn a_parent_whose_answer_is_dropped_is_not_finished() {
    let rig = shop(rows([1, 2, 4])).await;
    rig.source.route("/lines", |request| match number(request, "order") {
        2 => Answer::status(403),
        order => Answer::json(rows([order * 10])),
    });
    for (then, ids, finished) in [("ignore", "10,40", "1,4"), ("finish", "10", "1")] {
        let outcome = rig.read(&lines(&format!("errors: [{{ status: 403, then: {then} }}]"), BY_ORDER)).await;
        outcome.assert_limited(ids, "403");
        assert_eq!(outcome.finished(), finished);
    }
    rig.read(&lines("", BY_ORDER)).await.assert_fails(&["/lines?order=2", "403"]);
}

#[tokio::test]
async fn a_delta_reads_all_parents_unless_it_is_told_to_read_the_changed_ones() {
    let orders =
        json!([{ "id": 1, "at": "2030-01-01T00:00:00Z" }, { "id": 2, "at": "2030-03-01T00:00:00Z" }, { "id": 4 }]);
    let rig = Rig { since: Some("2030-02-01T00:00:00Z".parse().unwrap()), resumes: false, ..shop(orders).await };
    let all = over_orders(
        "incremental: { field: at, arg: since }",
        &format!("action: lines, {BY_ORDER}, incremental: {{ arg: after }}"),
    );
    rig.read(&all).await.assert_complete("11,21,22,41");
    assert!(rig.source.targets()[0] == "/orders" && rig.source.requests()[1].param("after").is_some());
    assert!(!rig.read_of(&all).stream.lists_children_in_full());

    let changed = over_orders(
        "incremental: { field: at }",
        "action: lines, each: { stream: orders, args: { order: id }, as: o, parents: changed }",
    );
    rig.read(&changed).await.assert_complete("21,22,41");
    let stream = rig.read_of(&changed).stream;
    assert!(
        stream.lists_children_in_full()
            && inlet_engine::is_watermark_applied(&*inlet_adapters::sources(Default::default()), &stream)
    );
    assert_eq!(stream.incremental.as_ref().unwrap().field.as_ref().unwrap().paths(), ["o.at"]);
}

#[tokio::test]
async fn a_preview_reads_one_parent_says_so_and_stages_nothing() {
    let rig = Rig { resumes: false, ..shop(rows([2, 4])).await };
    let outcome = rig.finish(StreamRead { sample: true, ..rig.read_of(&lines("", BY_ORDER)) }).await;
    outcome.assert_limited("21,22", "one parent");
    assert!(rig.source.requests().len() == 2 && rig.memory.store.objects().is_empty());
}

#[tokio::test]
async fn unnest_gives_the_items_of_a_list_with_their_parent() {
    let orders = json!([{ "id": 1, "lines": rows([11, 12]) }, { "id": 2, "lines": [] }, { "id": 3 }, { "id": 4, "lines": { "id": 41 } }, { "id": 5, "lines": ["x"] }]);
    let outcome = shop(orders).await.read(&over_orders("", "unnest: { stream: orders, path: lines, as: order }")).await;
    outcome.assert_complete("11,12,41,");
    assert_eq!(outcome.json()[0], json!({ "id": 11, "order": { "id": 1 } }));
    assert_eq!((&outcome.json()[3]["value"], outcome.finished().as_str()), (&json!("x"), "1,2,3,4,5"));
}

#[tokio::test]
async fn a_carried_parent_lacks_its_list_wherever_that_is() {
    let orders = json!([{ "id": 1, "parts": [{ "all.lines": rows([11]), "n": 2 }] }]);
    let unnest = "unnest: { stream: orders, path: 'parts[0].all.lines', as: order }";
    let outcome = shop(orders).await.read(&over_orders("", unnest)).await;
    assert_eq!(outcome.json(), json!([{ "id": 11, "order": { "id": 1, "parts": [{ "n": 2 }] } }]));
}

#[tokio::test]
async fn unnest_fetches_a_list_that_is_cut_or_else_is_incomplete() {
    let rig =
        shop(json!([{ "id": 1, "lines": rows([11]), "more": false }, { "id": 2, "lines": rows([21]), "more": true }]))
            .await;
    let unnest =
        |rest| over_orders("", &format!("unnest: {{ stream: orders, path: lines, hasMorePath: more, {rest} }}"));
    rig.read(&unnest("action: lines, args: { order: id }")).await.assert_complete("11,21,22");
    let cut = rig.read(&unnest("")).await;
    cut.assert_incomplete("11,21", "`action` and `args`");
    assert_eq!(cut.finished(), "1");
}

#[tokio::test]
async fn unnest_believes_a_wrapper_that_says_its_list_is_cut() {
    let package = over_orders("", "unnest: { stream: orders, path: lines.data }");
    let read = async |mut wrapper: serde_json::Value| {
        wrapper["data"] = json!(rows([11]));
        shop(json!([{ "id": 1, "lines": wrapper }])).await.read(&package).await
    };
    for cut in [
        json!({ "has_more": true }),
        json!({ "totalCount": 2 }),
        json!({ "total": 2, "maxResults": 1 }),
        json!({ "next": "http://127.0.0.1/lines?page=2" }),
    ] {
        read(cut).await.assert_incomplete("11", "`action` and `args`");
    }
    read(json!({ "has_more": false, "total_count": 1, "total": 250, "next": null })).await.assert_complete("11");
}

#[tokio::test]
async fn a_preview_unnests_every_parent_up_to_the_first_cut_list() {
    let orders = json!([
        { "id": 3, "lines": [] },
        { "id": 1, "lines": rows([11]) },
        { "id": 2, "lines": rows([21]), "more": true },
        { "id": 5, "lines": rows([51]), "more": true },
    ]);
    let rig = Rig { resumes: false, ..shop(orders).await };
    let preview = |keys: &str| {
        let unnest = format!("unnest: {{ stream: orders, path: lines, {keys} }}");
        StreamRead { sample: true, ..rig.read_of(&over_orders("", &unnest)) }
    };
    let cut = rig.finish(preview("hasMorePath: more, action: lines, args: { order: id }")).await;
    cut.assert_limited("11,21,22", "the first parents");
    assert_eq!(rig.source.requests().len(), 2);
    rig.finish(preview("as: order")).await.assert_complete("11,21,51");
}

#[tokio::test]
async fn a_misspelt_unnest_path_finishes_no_parent() {
    let outcome = shop(json!([{ "id": 1, "lines": [] }]))
        .await
        .read(&over_orders("", "unnest: { stream: orders, path: line }"))
        .await;
    outcome.assert_incomplete("", "no row of `orders` has `line`");
    assert_eq!(outcome.finished(), "");
}

#[tokio::test]
async fn enrich_adds_each_answer_to_its_row() {
    let rig = shop(rows([1, 2, 3])).await;
    rig.source.rows("/one/1", json!({ "next": 2, "tags": [] }));
    rig.source.answers("/one/3", [Answer::status(403)]);
    let enrich = "action: orders, enrich: [{ as: detail, action: one, args: { id: id } }, { as: lines, action: lines, args: { order: detail.next } }]";
    let outcome = rig.read(&over_orders("", enrich)).await;
    outcome.assert_limited("1,2,3", "403");
    let first = json!({ "id": 1, "detail": { "next": 2, "tags": [] }, "lines": rows([21, 22]) });
    assert_eq!(outcome.json(), json!([first, { "id": 2, "detail": null, "lines": null }, { "id": 3, "lines": null }]));
}

#[tokio::test]
async fn enrich_makes_no_call_for_rows_that_are_not_wanted() {
    let orders = json!([{ "id": 1, "at": "2030-01-31" }, { "id": 2, "at": "2030-02-01" }, { "id": 4 }, { "id": 5 }]);
    let rig = Rig { since: Some("2030-02-01T09:00:00Z".parse().unwrap()), resumes: false, ..shop(orders).await };
    let items = "action: orders, maxRecords: 2, incremental: { field: at }, enrich: [{ as: lines, action: lines, args: { order: id } }]";
    rig.read(&over_orders("", items)).await.assert_limited("2,4", "maxRecords");
    assert_eq!(rig.source.requests().len(), 3);
}

#[tokio::test]
async fn conditions_go_unchanged_into_filter_arg() {
    let mut rig = shop(rows([])).await;
    let connector = lines("", r#"filterArg: pql, filter: 'FILTER "T"."a" = 1', deltaFilter: 'b > {deltaSince}'"#);
    rig.read(&connector).await.assert_complete("");
    rig.since = Some("2030-02-01T00:00:00Z".parse().unwrap());
    rig.read(&connector).await.assert_complete("");
    let delta = r#"/lines?pql=(FILTER "T"."a" = 1) and (b > 2030-02-01T00:00:00Z)"#;
    assert_eq!(rig.source.targets(), [r#"/lines?pql=FILTER "T"."a" = 1"#, delta]);
}

#[tokio::test]
async fn parents_with_equal_arguments_each_get_the_rows_under_as() {
    let rig = Rig::start().await;
    let orders = |ids: std::ops::Range<i64>| {
        Answer::json(ids.map(|id| json!({ "id": id, "of": 7 })).collect::<serde_json::Value>())
    };
    rig.source.answers("/orders", [orders(0..25), orders(25..27), orders(0..0)]);
    rig.source.rows("/lines", rows([71]));
    let mut read = rig.read_of(
        "actions: [{ key: orders, path: /orders, pagination: offset }, { key: lines, path: /lines }],
         streams: [{ key: items, action: lines, each: { stream: orders, args: { order: of }, as: order } }]",
    );
    // Each page of parents becomes a part of its own.
    read.deadline = rig.now();
    let outcome = rig.finish(read).await;
    assert_eq!(
        outcome.json(),
        (0..27).map(|id| json!({ "id": 71, "order": { "id": id, "of": 7 } })).collect::<serde_json::Value>()
    );
    assert_eq!(outcome.finished_parents.len(), 27);
}

#[tokio::test]
async fn a_filter_reads_a_rows_own_source_and_a_path_that_no_row_has_gets_a_notice() {
    let rig = shop(json!([{ "id": 1, "_source": { "n": 0 } }, { "id": 4, "_source": { "n": 2 } }])).await;
    let each = |filter| lines("", &format!("each: {{ stream: orders, args: {{ order: id }}, filter: '{filter}' }}"));
    let outcome = rig.read(&each("_source.n > 0")).await;
    outcome.assert_complete("41");
    assert_eq!(outcome.notices, [""; 0]);
    let outcome = rig.read(&each("actve == true")).await;
    assert_eq!(outcome.notices, ["no row of `orders` has `actve`, which `each.filter` reads. Check its spelling."]);

    let enrich = "action: orders, enrich: [{ as: a, action: lines, args: { order: 'coalesce(nr, id)' } },
        { as: b, action: lines, args: { order: id } }]";
    let outcome = rig.read(&over_orders("", enrich)).await;
    assert_eq!(outcome.notices, ["no row of `items` has `nr`, which `enrich.args` reads. Check its spelling."]);
}

#[tokio::test]
async fn a_removed_entry_is_no_parent_and_is_not_enriched() {
    let removed = json!({ "id": 2, "@removed": {} });
    let rig = shop(json!([{ "id": 1, "lines": rows([11]) }, removed])).await;
    for items in [format!("action: lines, {BY_ORDER}"), "unnest: { stream: orders, path: lines }".to_owned()] {
        let outcome = rig.read(&over_orders("", &items)).await;
        outcome.assert_complete("11");
        assert_eq!(outcome.finished(), "1");
    }
    let enrich = "action: orders, enrich: [{ as: all, action: lines, args: { order: id } }]";
    assert_eq!(rig.read(&over_orders("", enrich)).await.json()[1], removed);
    assert!(!rig.source.targets().contains(&"/lines?order=2".to_owned()));
}

#[tokio::test]
async fn cut_lists_are_found_anywhere_in_a_row_unless_their_sign_is_overruled() {
    let rig = Rig::start().await;
    let cut = |overrule: &str, row: &serde_json::Value| {
        let stream = rig.read_of(&format!("actions: [{{ key: items, overrule: [{overrule}] }}]")).stream;
        inlet_engine::cut_lists(&stream, &inlet_value::json::parse(row.to_string().as_bytes()).unwrap())
    };
    for (row, path, sign) in [
        (json!({ "Lines": [], "Lines@odata.nextLink": "x", "Tags": [] }), "Lines", "Lines@odata.nextLink"),
        (json!({ "a": { "nodes": [1], "pageInfo": { "hasNextPage": true } } }), "a.nodes", "a.pageInfo.hasNextPage"),
        (
            json!({ "a": [{ "b": { "data": [1], "has_more": true } }, { "b": { "data": [2], "has_more": true } }] }),
            "a.b.data",
            "a.b.has_more",
        ),
    ] {
        let [(found, sentence)] = &cut("", &row)[..] else { panic!("one list is cut in {row}") };
        assert!(found.join(".") == path && sentence.contains(&format!("overrule: [\"{sign}\"]")), "{sentence}");
        assert_eq!(cut(&format!("'{sign}'"), &row), []);
    }
    let whole = json!({ "has_more": true, "tags": [], "post": { "id": 1, "truncated": true, "range": [0, 9] } });
    assert_eq!(cut("", &whole), []);

    rig.source.rows("/orders", json!([{ "id": 1, "Lines": rows([11]), "Lines@odata.nextLink": "x" }]));
    let unnest = over_orders("", "unnest: { stream: orders, path: Lines }");
    rig.read(&unnest).await.assert_incomplete("11", "overrule: [\"Lines@odata.nextLink\"]");
    rig.read(&format!("overrule: [Lines@odata.nextLink], {unnest}")).await.assert_complete("11");
}

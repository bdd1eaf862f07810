use serde_json::json;

use crate::rig::{Rig, rows};

async fn delta_rig() -> Rig {
    let rig = Rig { since: Some("2030-01-02T03:04:05.678Z".parse().unwrap()), ..Rig::start().await };
    rig.source.rows("/items", rows([1]));
    rig
}

fn incremental(action: &str, settings: &str) -> String {
    format!(
        "actions: [{{ key: all, path: /items, {action} }}],
         streams: [{{ key: items, action: all, incremental: {{ field: at, {settings} }} }}]"
    )
}

#[tokio::test]
async fn the_base_url_keeps_its_path_and_query() {
    let rig = Rig::start().await;
    rig.source.rows("/api/v1/items", rows([1]));
    rig.memory.host.set("REGION", "a&b +");
    let connector = "baseUrl: 'SOURCE/api/v1/?tenant=7', headers: { X-Region: { env: REGION } }, actions: [
        { key: items, path: '/items?fixed=1', params: { $top: 5, tag: [x, y], region: { env: REGION }, none: null } }]";
    rig.read(connector).await.assert_complete("1");
    let request = &rig.source.requests()[0];
    assert_eq!(request.query, "tenant=7&fixed=1&$top=5&tag=x&tag=y&region=a%26b%20%2B");
    assert_eq!(request.header("x-region"), Some("a&b +"));
}

#[tokio::test]
async fn bodies_are_sent_as_form_text_or_json() {
    for (body, content_type, sent) in [
        ("form: { q: a&b c, n: [1, 2] }", "application/x-www-form-urlencoded", "q=a%26b+c&n=1&n=2"),
        ("text: 'select {{x}}'", "text/plain; charset=utf-8", "select {x}"),
        (
            "json: { n: 9007199254740993, of: [true, null] }",
            "application/json",
            r#"{"n":9007199254740993,"of":[true,null]}"#,
        ),
    ] {
        let rig = delta_rig().await;
        rig.read_action(&format!("method: POST, body: {{ {body} }}")).await.assert_complete("1");
        let request = &rig.source.requests()[0];
        assert_eq!((request.method.as_str(), request.header("content-type")), ("POST", Some(content_type)));
        assert_eq!(request.body, sent);
    }
}

#[tokio::test]
async fn the_bound_is_rounded_down_and_written_as_the_source_reads_it() {
    for (settings, sent) in [
        ("", "2030-01-02T03:04:05Z"),
        ("format: epochSeconds", "1893553445"),
        ("format: epochMillis", "1893553445678"),
        ("timezone: Asia/Bangkok", "2030-01-02T10:04:05+07:00"),
        ("format: yyyy-MM-dd, timezone: America/New_York", "2030-01-01"),
        (r#"template: "at ge datetime'{since}'", timezone: Europe/Berlin"#, "at ge datetime'2030-01-02T04:04:05'"),
        (r#"template: "at ge datetimeoffset'{since}'""#, "at ge datetimeoffset'2030-01-02T03:04:05Z'"),
    ] {
        let mut rig = delta_rig().await;
        let connector = incremental("", &format!("arg: since, {settings}"));
        rig.read(&connector).await.assert_complete("1");
        rig.since = None;
        rig.read(&connector).await.assert_complete("1");
        assert_eq!(rig.source.targets(), [format!("/items?since={sent}"), "/items".to_owned()]);
    }
}

#[tokio::test]
async fn a_condition_in_the_same_parameter_holds_on_delta_reads_too() {
    let rig = delta_rig().await;
    rig.read(&incremental("params: { q: open eq true }", "arg: q, template: 'at ge {since}'"))
        .await
        .assert_complete("1");
    assert_eq!(rig.source.targets(), ["/items?q=(open eq true) and (at ge 2030-01-02T03:04:05Z)"]);
}

#[tokio::test]
async fn delta_since_is_filled_anywhere_and_a_full_read_leaves_out_only_a_whole_value() {
    let action =
        "method: POST, params: { q: 'after:{deltaSince}' }, headers: { X-Since: '{deltaSince}' }, body: { json:
        { all: true, range: { gte: '{deltaSince}' }, filters: [{ field: at, value: '{deltaSince}' }] } }";
    let connector = incremental(action, "format: epochSeconds");
    let mut rig = delta_rig().await;
    assert!(inlet_engine::is_watermark_applied(
        &*inlet_adapters::sources(Default::default()),
        &rig.read_of(&connector).stream
    ));
    rig.read(&connector).await.assert_complete("1");
    rig.since = None;
    rig.read(&connector).await.assert_complete("1");

    let [delta, full] = &rig.source.requests()[..] else { panic!("two reads make two requests") };
    assert_eq!((delta.target().as_str(), delta.header("x-since")), ("/items?q=after:1893553445", Some("1893553445")));
    let filters = json!([{ "field": "at", "value": 1893553445 }]);
    assert_eq!(delta.json(), json!({ "all": true, "range": { "gte": 1893553445 }, "filters": filters }));
    assert_eq!((full.target().as_str(), full.header("x-since")), ("/items?q=after:0", None));
    assert_eq!(full.json(), json!({ "all": true, "range": { "gte": 0 }, "filters": [{ "field": "at", "value": 0 }] }));
}

#[tokio::test]
async fn a_stream_with_no_way_to_send_its_bound_reads_everything() {
    let rig = delta_rig().await;
    assert!(!inlet_engine::is_watermark_applied(
        &*inlet_adapters::sources(Default::default()),
        &rig.read_of(&incremental("", "")).stream
    ));
    rig.read(&incremental("", "")).await.assert_complete("1");
    assert_eq!(rig.source.targets(), ["/items"]);
}

#[tokio::test]
async fn a_text_body_gets_the_earliest_bound_on_a_full_read() {
    for (action, settings, sent) in [
        ("body: { text: 'after {deltaSince}' }", "", "after 1970-01-01T00:00:00Z"),
        ("body: { text: 'after {since}' }", "arg: since, format: epochSeconds", "after 0"),
        (
            "headers: { Content-Type: text/xml }, body: { text: '<from>{deltaSince}</from>' }",
            "format: yyyy-MM-dd",
            "<from>1970-01-01</from>",
        ),
    ] {
        let rig = Rig { since: None, ..delta_rig().await };
        let action = format!("method: POST, params: {{ q: '{{deltaSince}}' }}, {action}");
        rig.read(&incremental(&action, settings)).await.assert_complete("1");
        assert_eq!(rig.source.targets(), ["/items"]);
        assert_eq!(rig.source.requests()[0].body, sent);
    }
}

#[tokio::test]
async fn a_credential_that_is_typed_into_a_text_body_is_not_shown() {
    for text in [
        "user=me&api_key=typed-credential&all=1",
        r#"{ "password": "typed-credential" }"#,
        r#"<s:Password Type="text">typed-credential</s:Password>"#,
    ] {
        let outcome = delta_rig().await.read_action(&format!("method: POST, body: {{ text: '{text}' }}")).await;
        outcome.assert_complete("1");
        outcome.assert_hides("typed-credential");
    }
}

#[tokio::test]
async fn a_full_read_keeps_the_conditions_that_stand_round_the_bound() {
    let rig = Rig { since: None, ..delta_rig().await };
    let connector = r#"actions: [{ key: all, path: '/items?from={deltaSince}&q=a,{deltaSince}', method: POST,
          params: { jql: "project = ABC AND updated >= '{deltaSince}'" },
          body: { json: { since: '{deltaSince}', domain: [[changed, '>=', '{deltaSince}']] } } }],
        streams: [{ key: items, action: all, filterArg: f, filter: 'open and at > {deltaSince}',
          incremental: { field: at, format: yyyy-MM-dd } }]"#;
    rig.read(connector).await.assert_complete("1");
    let target = "/items?q=a,1970-01-01&jql=project = ABC AND updated >= '1970-01-01'&f=open and at > 1970-01-01";
    assert_eq!(rig.source.targets(), [target]);
    assert_eq!(rig.source.requests()[0].json(), json!({ "domain": [["changed", ">=", "1970-01-01"]] }));
}

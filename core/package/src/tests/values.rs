//! Values reach the plan as they were typed.

use inlet_plan::{Body, Setting, Template};
use inlet_value::{Value, json};

use super::*;

fn param(text: &str) -> Template {
    let incremental = "streams: [{ key: item, incremental: { arg: since } }],";
    small_mapping(incremental, &format!("params: {{ p: {text} }}"), "").stream.query().unwrap().action.params[0]
        .1
        .clone()
}

fn rule(text: &str) -> inlet_plan::Rule {
    small_mapping("", "", &format!("fields: [{{ {text} }}]")).rules[1].clone()
}

#[test]
fn parameters_and_text_defaults_keep_their_spelling() {
    let long = "12345678901234567890123456789.000000001";
    for text in ["007", "1.10", "12e3", "+49", "0x1F", "1_000", "-0", "NO", "on", "True", "2030-01-02", "1:30", long] {
        let Template::Value(value) = param(text) else { panic!("{text}") };
        assert_eq!(value.to_text(), text);
        assert_eq!(rule(&format!("target: label, default: {text}")).default, Some(text.into()));
    }
}

#[test]
fn a_json_body_keeps_types_digits_and_keys_that_begin_with_x() {
    let body = "method: post, body: { json: { x-n: 1.10, e: 1e3, code: 007, quoted: '5', tagged: !!str 5, f: true, z: null } }";
    let action = small_mapping("", body, "").stream.query().unwrap().action.clone();
    let Some(Body::Json(Template::Object(properties))) = &action.body else { panic!("{action:?}") };
    let spelled = properties.iter().map(|(name, template)| match template {
        Template::Value(value) => format!("{name}={value}"),
        other => panic!("{other:?}"),
    });
    assert_eq!(
        spelled.collect::<Vec<_>>().join(" "),
        r#"x-n=1.10 e=1000 code="007" quoted="5" tagged="5" f=true z=null"#
    );
}

#[test]
fn secrets_and_settings_stand_anywhere_in_a_request() {
    let (secret, env) = (Template::Setting(Setting::Secret("S".into())), Template::Setting(Setting::Env("E".into())));
    assert_eq!(param("[{ secret: S, x-why: audit }, { env: E }]"), Template::List(vec![secret.clone(), env.clone()]));
    let body = |text: &str| {
        small_mapping("", &format!("method: POST, body: {text}"), "").stream.query().unwrap().action.body.clone()
    };
    assert!(matches!(body("{ text: { secret: S } }"), Some(Body::Text(text)) if text == secret));
    assert!(matches!(body("{ form: { a: { env: E } } }"), Some(Body::Form(form)) if form == [("a".into(), env)]));
    assert!(matches!(body("{ json: [{ secret: S }] }"), Some(Body::Json(Template::List(items))) if items == [secret]));
}

#[test]
fn the_watermarks_placeholder_needs_no_quotes_and_doubled_braces_are_text() {
    assert_eq!(param("{deltaSince}"), Template::Value("{deltaSince}".into()));
    assert_eq!(param("'posts{{id}} > {deltaSince}'"), Template::Value("posts{{id}} > {deltaSince}".into()));
    assert_eq!(param(r#"'{"a":{"b":1}}'"#), Template::Value(r#"{"a":{"b":1}}"#.into()));
}

#[test]
fn a_map_entry_stands_for_its_text_and_for_its_number() {
    let keys = |entries: &str| {
        let map = rule(&format!("target: label, map: [{entries}]")).map;
        map.iter().map(|(from, to)| format!("{from}>{}", to.to_text())).collect::<Vec<_>>()
    };
    assert_eq!(keys("{ from: 007, to: 01 }, { from: NO, to: on }, { from: null, to: ~ }"), ["007>01", "NO>on", ">"]);
    assert_eq!(keys("{ from: 1.10, to: a }, { from: '2.0', to: b }"), ["1.10>a", "2.0>b", "1.1>a"]);
    assert_eq!(keys("{ from: 1.10, to: a }, { from: 1.1, to: b }"), ["1.10>a", "1.1>b"]);
}

#[test]
fn constants_are_fitted_to_their_field() {
    assert_eq!(rule("target: price, default: '1.10'").default.unwrap().to_string(), "1.10");
    assert_eq!(rule("target: extra, default: { a: [1] }").default, json::parse(br#"{"a":[1]}"#).ok());
    assert_eq!(rule("target: label, expr: a, default: null").default, Some(Value::Null));
    let day = Some(Value::Date("2030-02-01".parse().unwrap()));
    assert_eq!(rule("target: day, expr: a, format: dd.MM.yyyy, default: 01.02.2030").default, day);
    assert_eq!(rule("target: day, expr: a, format: dd.MM.yyyy, default: 2030-02-01").default, day);
}

#[test]
fn dotted_paths_take_indexes_and_quoted_names() {
    let records = |text: &str| {
        small_mapping("", &format!("records: '{text}'"), "").stream.query().unwrap().action.records.join("/")
    };
    assert_eq!(records("a.0.b"), "a/0/b");
    assert_eq!(records("$.a[0].b"), "a/0/b");
    assert_eq!(records("a.`@odata.rows`"), "a/@odata.rows");
    assert_eq!(records("$"), "");
}

#[test]
fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
    let anchors = "x-first: &first { a: 1, b: 1 }\nx-second: &second { b: 2, c: 2 }\n";
    let plan = plan(&format!("{anchors}{}", small("", "params: { <<: [*first, *second], a: 0 }", "")));
    let expected = [("a", 0), ("b", 1), ("c", 2)].map(|(name, value)| (name.into(), Template::Value(value.into())));
    assert_eq!(plan.mappings[0].stream.query().unwrap().action.params, expected);
}

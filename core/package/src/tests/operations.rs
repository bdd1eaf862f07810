//! What operations and merges do to a package's text.

use inlet_value::{Value, json};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const TEXT: &str = r#"# About the shop
key: shop
x-paging: &paging { type: page, param: p }   # shared
x-defaults: &defaults
  retries: 007
connectors:
  - key: crm
    <<: *defaults
    pagination: *paging
    params: { version: 1.10, list: [a, b],
              empty: }
    auth:

    actions:
      - { key: a, path: /a, pagination: linkHeader }    # first
      # About b
      - { key: b, path: "/b" }
    errors:
      - status: 404
        then: empty
      - { status: 500, then: retry }
      - { status: 410, then: ignore }
  - key: erp
    catalog: true
"#;

fn package(text: &str) -> PackageFiles {
    let catalog =
        [("connectors/erp.yaml".to_owned(), "actions:\n  - { key: c, body: { json: { n: \"5\" } } }\n".to_owned())];
    PackageFiles { catalog: catalog.into(), ..sources(text) }
}

/// Steps are separated by `/`. `=crm` is the item with that key, and an empty value removes.
fn operation(path: &str, value: &str) -> Operation {
    let step = |step: &str| match (step.strip_prefix('='), step.parse()) {
        (Some(key), _) => Step::item("key", key),
        (_, Ok(position)) => Step::Position(position),
        _ => Step::key(step),
    };
    Operation {
        path: path.split('/').map(step).collect(),
        value: (!value.is_empty()).then(|| json::parse(value.as_bytes()).unwrap()),
        yaml: None,
    }
}

fn after(text: &str, changes: &[(&str, &str)]) -> String {
    let operations = Vec::from_iter(changes.iter().map(|(path, value)| operation(path, value)));
    package(text).edited(&operations).unwrap_or_else(|mistakes| panic!("{changes:?}: {mistakes}"))
}

#[test]
fn an_operation_changes_its_own_place_and_nothing_else() {
    for (path, value, old, new) in [
        ("=crm/actions/=b/path", r#""/c""#, r#""/b""#, r#""/c""#),
        ("=crm/actions/1/records", r##""a, b: #c""##, r#""/b""#, r##""/b", records: "a, b: #c""##),
        ("=crm/actions/=b", "", "      - { key: b, path: \"/b\" }\n", ""),
        ("=crm/actions/=a/path", "", "path: /a, ", ""),
        ("=crm/actions/=c/path", r#""/c""#, "\"/b\" }\n", "\"/b\" }\n      - { key: c, path: /c }\n"),
        ("=crm/actions/0/pagination/size", "5", "linkHeader", "{ type: linkHeader, size: 5 }"),
        ("=crm/pagination/param", r#""n""#, "*paging", "{ type: page, param: n }"),
        ("=crm/params/version", "1.20", "1.10", "1.20"),
        ("=crm/params/version", r#""1.10""#, "1.10", r#""1.10""#),
        ("=crm/params/empty", r#""null""#, "empty:", r#"empty: "null""#),
        ("=crm/auth", r#""none""#, "auth:", "auth: none"),
        ("=crm/retries", "", "ignore }\n", "ignore }\n    retries: null\n"),
        ("=crm/errors/0/status", "", "status: 404\n        ", ""),
        ("=crm/errors/0", "", "      - status: 404\n        then: empty\n", ""),
        ("=crm/query", r#""{\n  a\n}\n""#, "ignore }\n", "ignore }\n    query: |\n      {\n        a\n      }\n"),
        (
            "=erp/actions/=c/path",
            r#""/c""#,
            "true\n",
            "true\n    actions: [{ key: c, body: { json: { n: \"5\" } }, path: /c }]\n",
        ),
    ] {
        let changes = [(&*format!("connectors/{path}"), value)];
        assert_eq!(after(TEXT, &changes), edited(TEXT, old, new), "{path}");
        assert_eq!(
            after(&TEXT.replace('\n', "\r\n"), &changes),
            edited(TEXT, old, new).replace('\n', "\r\n"),
            "{path}"
        );
    }
}

#[test]
fn an_alias_keeps_its_value_if_its_anchor_changes_or_goes() {
    for change in [("x-paging/param", r#""q""#), ("x-paging", ""), ("x-defaults", "")] {
        let data = package(&after(TEXT, &[change])).data().unwrap().get("connectors").unwrap().to_string();
        assert!(data.contains(r#""param":"p""#) && data.contains(r#""retries":"007""#), "{data}");
    }
}

#[test]
fn what_is_new_is_written_in_the_files_own_manner() {
    let long = r#"{"key":"b","fields":{"first_long_name":"text","second_long_name":"text","third_long_name":"text","fourth_long_name":"text"}}"#;
    let text = "key: shop\nentities:\n    - key: a\n      fields:\n          n: text\n";
    let added = "    - key: b\n      fields:\n          first_long_name: text\n          second_long_name: text\n          third_long_name: text\n          fourth_long_name: text\n";
    assert_eq!(
        after(text, &[("entities/=b", &long.replace("text\"}", "text\",\"fifth_long_name\":\"text\"}"))]),
        format!("{text}{added}          fifth_long_name: text\n")
    );

    let text = "{\n  \"key\": \"shop\",\n  \"entities\": []\n}\n";
    let expected = "{\n  \"key\": \"shop\",\n  \"entities\": [{ \"key\": \"a\" }],\n  \"x-n\": \"a\\nb\"\n}\n";
    assert_eq!(after(text, &[("entities/=a/key", r#""a""#), ("x-n", r#""a\nb""#)]), expected);
}

#[test]
fn typed_yaml_that_is_broken_is_a_mistake_at_its_path() {
    let broken = Operation { yaml: Some("json: { a".into()), ..operation("connectors/0/body", "") };
    assert_eq!(package(TEXT).edited(std::slice::from_ref(&broken)).unwrap_err().0[0].path, broken.path);
    let found = mistakes(&shop_with("retries: 2", "retries: many"));
    assert_eq!(found.0[0].path, operation("connectors/0/retries", "").path);
}

fn merged(base: &str, mine: &str, theirs: &str, decided: &[(Vec<Step>, Side)]) -> Merged {
    let mine = Concealed::new(&package(mine)).sources.text;
    PackageFiles::merge(&package(base), &mine, &package(theirs), decided, false).unwrap()
}

#[test]
fn lists_merge_by_identity_and_a_clash_waits_for_a_decision() {
    let (a, b) = (r#"{"status":401,"then":"fail"}"#, r#"{"status":402,"then":"fail"}"#);
    let errors = |changes: &[(&str, &str)]| {
        changes.iter().fold(TEXT.to_owned(), |text, (path, value)| {
            after(&text, &[(&format!("connectors/0/errors/{path}"), value)])
        })
    };
    for (mine, theirs, expected) in [
        (&[("0", "")][..], &[("1/then", r#""fail""#)][..], &[("1/then", r#""fail""#), ("0", "")][..]),
        (
            &[("0", ""), ("0/then", r#""fail""#)],
            &[("1/status", "503")],
            &[("1/status", "503"), ("1/then", r#""fail""#), ("0", "")],
        ),
        (&[("3", a)], &[("3", b)], &[("3", b), ("4", a)]),
        (&[("3", a)], &[("3", a), ("0", "")], &[("3", a), ("0", "")]),
    ] {
        let Merged { text, clashes } = merged(TEXT, &errors(mine), &errors(theirs), &[]);
        assert_eq!((text, clashes.len()), (errors(expected), 0));
    }

    let (mine, theirs) =
        (after(TEXT, &[("connectors/0/actions/=b/path", r#""/c""#)]), after(TEXT, &[("connectors/0/actions/=b", "")]));
    let Merged { text, clashes } = merged(TEXT, &mine, &theirs, &[]);
    assert_eq!(
        (text, &clashes[0].path, &clashes[0].theirs),
        (theirs.clone(), &operation("connectors/=crm/actions/=b", "").path, &Value::Null)
    );
    assert!(
        merged(TEXT, &mine, &theirs, &[(clashes[0].path.clone(), Side::Mine)]).text.contains("{ key: b, path: /c }")
    );
}

#[test]
fn a_merge_keeps_each_hidden_credential_in_its_place() {
    let base = after(TEXT, &[("connectors/0/params/apiKey", r#""the-first-credential""#)]);
    let theirs = base.replace("    <<", "    headers: { X-Token: another-credential }\n    <<");
    let Merged { text, clashes } = merged(&base, &base.replace("1.10", "2"), &theirs, &[]);
    assert_eq!((text, clashes.len()), (Concealed::new(&package(&theirs.replace("1.10", "2"))).sources.text, 0));
}

/// Each value in the shop, with its path.
fn places() -> Vec<(Vec<Step>, Value)> {
    fn visit(value: &Value, path: Vec<Step>, found: &mut Vec<(Vec<Step>, Value)>) {
        let below = |step| [path.clone(), vec![step]].concat();
        match value {
            Value::Object(entries) => {
                entries.iter().for_each(|(name, inner)| visit(inner, below(Step::key(name)), found))
            }
            Value::List(items) => {
                items.iter().enumerate().for_each(|(at, inner)| visit(inner, below(Step::Position(at)), found))
            }
            _ => {}
        }
        found.extend((!path.is_empty() && !value.is_null()).then(|| (path, value.clone())));
    }
    let mut found = Vec::new();
    visit(&sources(SHOP).data().unwrap(), Vec::new(), &mut found);
    found
}

fn any_value() -> impl Strategy<Value = Option<Value>> {
    let scalar = prop_oneof![
        "[ -~\n\té ]{1,8}".prop_map(|text| Value::from(&*text)),
        any::<i32>().prop_map(|it| i64::from(it).into()),
        any::<bool>().prop_map(Value::from)
    ];
    let nested = scalar.prop_recursive(3, 20, 6, |inner| {
        let map = prop::collection::btree_map("[a-z: #]{1,12}", inner.clone(), 1..6);
        prop_oneof![
            prop::collection::vec(inner, 1..6).prop_map(Value::List),
            map.prop_map(|map| Value::Object(map.iter().map(|(name, value)| (&**name, value.clone())).collect()))
        ]
    });
    prop::option::weighted(0.8, nested)
}

fn at<'a>(data: &'a Value, path: &[Step]) -> Option<&'a Value> {
    path.iter().try_fold(data, |holder, step| match (step, holder) {
        (Step::Position(at), Value::List(items)) => items.get(*at),
        (Step::Key(name), _) => holder.get(name),
        _ => None,
    })
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(21), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_value_is_written_as_it_is_and_changing_it_back_leaves_the_text_as_it_was((path, old) in prop::sample::select(places()), value in any_value()) {
        let change = Operation { path: path.clone(), value: value.clone(), yaml: None };
        let text = sources(SHOP).edited(std::slice::from_ref(&change)).unwrap();
        if value.is_some() {
            prop_assert_eq!(at(&sources(&text).data().unwrap(), &path).cloned(), value.clone());
        }
        if value.is_some() || matches!(path.last(), Some(Step::Key(_))) {
            prop_assert_eq!(sources(SHOP).edited(&[change, Operation::set(path, old)]).unwrap(), SHOP);
        }
    }

    #[test]
    fn edits_to_different_things_both_survive_in_either_order(mine in prop::sample::select(places()), theirs in prop::sample::select(places()), values in (any_value(), any_value())) {
        // An item's name is its identity, and a key or a list of plain values is one thing.
        let thing = |path: &[Step]| {
            let is_name = |step: &Step| ["key", "target", "field", "as", "from", "match"].iter().any(|name| *step == Step::key(name));
            let end = path.iter().position(is_name).map(|at| at.saturating_sub(1));
            path[..end.unwrap_or(path.len() - usize::from(matches!(path.last(), Some(Step::Position(_)))))].to_vec()
        };
        prop_assume!(!thing(&mine.0).starts_with(&thing(&theirs.0)) && !thing(&theirs.0).starts_with(&thing(&mine.0)));
        let changes = [(mine.0, values.0), (theirs.0, values.1)].map(|(path, value)| Operation { path, value, yaml: None });
        let shown = Concealed::new(&sources(SHOP)).sources;
        let [a, b] = [0, 1].map(|side| shown.edited(&changes[side..=side]).unwrap());
        let both = sources(&shown.edited(&changes).unwrap()).data().unwrap();
        for (mine, theirs) in [(&a, &b), (&b, &a)] {
            prop_assume!(Concealed::new(&sources(theirs)).sources.text == *theirs);
            let Merged { text, clashes } = PackageFiles::merge(&shown, mine, &sources(theirs), &[], false).unwrap();
            prop_assert_eq!((sources(&text).data().unwrap().digest(), clashes.len()), (both.digest(), 0), "{}", text);
        }
    }
}

#[test]
fn a_list_between_brackets_is_spread_over_lines_once_it_outgrows_one() {
    let mut text = after("key: app\n", &[("connectors/=a", r#"{"key": "a", "api": "files"}"#)]);
    assert_eq!(text, "key: app\nconnectors: [{ key: a, api: files }]\n");
    for key in 0..12 {
        text = after(
            &text,
            &[(&format!("connectors/=a/actions/=a{key}"), &format!(r#"{{"key": "a{key}", "path": "/list/{key}"}}"#))],
        );
    }
    assert!(
        text.lines().all(|line| line.len() < 180) && text.contains("\n      - { key: a11, path: /list/11 }"),
        "{text}"
    );
}

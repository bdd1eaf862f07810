use futures::executor::block_on;
use inlet_expr::Scope;
use inlet_value::path::items;
use inlet_value::{Instant, Value, json};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::profile::{Profile, ProfileHints};
use super::{DiscoverOptions, draft, from_sample, inspect_sample};

fn profile(rows: serde_json::Value, hints: &ProfileHints) -> Profile {
    Profile::of(items(Some(&json::parse(rows.to_string().as_bytes()).unwrap())), false, hints)
}

#[test]
fn a_type_is_no_narrower_than_the_evidence_warrants() {
    for (name, values, is_untyped, expected) in [
        ("customerId", json!([1, 2]), false, "integer"),
        ("customerId", json!(["1", "2"]), true, "text"),
        ("weight", json!([1, 2]), false, "decimal"),
        ("thing", json!(["007", "8"]), true, "text"),
        ("thing", json!(["10115", "80331"]), true, "text"),
        ("thing", json!(["1.5", "20"]), true, "decimal"),
        ("thing", json!(["1.5", "20"]), false, "text"),
        ("thing", json!([1, "n/a"]), false, "text"),
        ("thing", json!([1, { "a": 1 }]), false, "json"),
        ("thing", json!([null]), false, "json"),
        ("thing", json!(["TRUE", "false", ""]), true, "boolean"),
        ("price", json!(["1.5E+03", "2"]), true, "decimal"),
        ("price", json!(["1,234", "2,500"]), true, "text"),
        ("price", json!(["1,234", "2,5"]), true, "decimal"),
        ("due", json!(["01/02/2024", "03/04/2024"]), true, "text"),
        ("due", json!(["01/02/2024", "13/04/2024"]), true, "date d/M/yyyy"),
        ("due", json!(["01/13/2024 1:30 PM"]), true, "datetime M/d/yyyy h:mm a"),
        ("due", json!(["2024-01-31T00:00:00"]), false, "datetime"),
        ("due", json!(["2024-01-31", "soon"]), false, "text"),
        ("release", json!(["1.13.10"]), false, "text"),
        ("orderDate", json!([20_240_131]), false, "date yyyyMMdd"),
        ("order", json!(["20240131"]), false, "text"),
        ("created_at", json!([1_706_695_200]), false, "datetime epochSeconds"),
        ("created_at", json!([1_706_695_200_000_i64]), false, "datetime epochMillis"),
    ] {
        let rows = values.as_array().unwrap().iter().map(|value| json!({ name: value })).collect();
        let column = profile(rows, &ProfileHints { is_untyped, ..ProfileHints::default() }).columns.remove(0);
        let found = format!("{} {}", column.kind.name(), column.format.unwrap_or_default());
        assert_eq!(found.trim_end(), expected, "{name}: {values}");
    }
}

#[test]
fn the_key_is_what_is_both_unique_and_named_like_one() {
    for (name, rows, expected) in [
        ("users", json!([{ "email": "a", "id": 1 }, { "email": "b", "id": 2 }, { "email": "b", "id": 2 }]), vec!["id"]),
        ("users", json!([{ "teamId": 1, "user_id": 1 }, { "teamId": 2, "user_id": 2, "x": 1 }]), vec!["user_id"]),
        ("users", json!([{ "id": 7, "login": "a" }, { "id": "7", "login": "b" }]), vec!["login"]),
        (
            "PlaylistTrack",
            json!([{ "PlaylistId": 1, "TrackId": 1 }, { "PlaylistId": 1, "TrackId": 2 }]),
            vec!["PlaylistId", "TrackId"],
        ),
        (
            "export",
            json!([{ "text": "a", "orderId": 1, "line": 1 }, { "text": "b", "orderId": 1, "line": 2 }, { "text": "c", "orderId": 2, "line": 1 }]),
            vec!["orderId", "line"],
        ),
    ] {
        assert_eq!(
            profile(rows, &ProfileHints { name: name.into(), ..ProfileHints::default() }).keys[0].parts,
            expected,
            "{name}"
        );
    }
}

#[test]
fn only_the_rows_own_stamp_is_its_change_stamp() {
    let stamp = |row| profile(json!([row]), &ProfileHints::default()).change_stamp;
    let time = "2024-01-31T10:00:00Z";
    assert_eq!(stamp(json!({ "createdAt": time, "passwordChangedAt": time, "team": { "updatedAt": time } })), None);
    assert_eq!(stamp(json!({ "id": 1, "meta": { "lastModified": time } })).as_deref(), Some("meta.lastModified"));
}

#[test]
fn a_sample_without_rows_is_refused_with_the_cause() {
    for (sample, cause) in [
        (" ", "nothing to read"),
        ("<!DOCTYPE html><p>Log in", "web page"),
        (r#"{"data": [{"id": 1}"#, "JSON can't be read"),
        (r#"{"data": []}"#, "no rows"),
        ("[1, 2]", "no rows"),
        ("id,name\n", "no rows"),
    ] {
        let fault = inspect_sample(sample.into(), None).unwrap_err().to_string();
        assert!(fault.contains(cause), "{sample}: {fault}");
    }
}

#[test]
fn a_saved_odata_answer_gives_an_odata_connector() {
    let row = json!({ "__metadata": { "uri": "/sap/Orders(1)" }, "Id": 1, "Day": "/Date(0)/", "Lines": { "__deferred": {} } });
    let v4 = json!({ "@odata.context": "$metadata#Orders", "value": [{ "@odata.etag": "a", "Id": 1, "Day": "2024-01-31T10:00:00Z" }] });
    let v2 = json!({ "d": { "results": [row] } });
    for (answer, api, day) in
        [(v2, "api: odataV2", "datetime # no zone is given"), (v4, "api: odataV4", "datetime\n\n")]
    {
        let package =
            block_on(from_sample(answer.to_string().into(), None, &DiscoverOptions::default())).unwrap().package;
        for part in [api, "path: Orders", &format!("fields:\n      sourceId: integer\n      day: {day}")] {
            assert!(package.contains(part), "{package}");
        }
    }
}

#[test]
fn a_total_is_compared_with_all_rows_of_a_large_answer() {
    let rows: Vec<_> = (0..1000).map(|id| json!({ "id": id, "text": "x".repeat(10_000) })).collect();
    let answer = json!({ "total": rows.len(), "data": rows }).to_string();
    assert!(
        !block_on(from_sample(answer.into(), None, &DiscoverOptions::default()))
            .unwrap()
            .package
            .contains("pagination")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_name_gives_a_valid_package_that_reads_it(name in "(?s).{1,6}|[ -~]{1,4}|true|null|_source|[iI][dD]") {
        let row = json!({ "rowKey": 1, "outer": { "lines": [{ "sku": 1, &name: "a" }] }, &name: "found" });
        let sample = json!([row]).to_string();
        let plan = draft::check(&block_on(from_sample(sample.into(), Some(&name), &DiscoverOptions::default())).unwrap().package, [].into()).unwrap();
        let row = json::parse(row.to_string().as_bytes()).unwrap();
        let mut exprs = plan.mappings[0].rules.iter().flat_map(|rule| rule.exprs());
        prop_assert!(exprs.any(|expr| expr.evaluate(Scope::new(&row, Instant::MIN_UTC)).as_deref() == Ok(&Value::from("found"))));
    }
}

//! What a misleading answer does to records, watermarks, a run's status and health.

use inlet_engine::{Light, Mode, Status};
use inlet_tests::source::{Answer, Request};
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::*;
use crate::shop::{hour, line};

scenarios!(a_read_that_falls_short_of_its_total_is_partial_and_amber_until_one_is_whole);

const WRAPPED: People<'static> = People { action: "records: data", ..DELETING };

fn number(request: &Request, name: &str) -> usize {
    request.param(name).map_or(0, |number| number.parse().unwrap())
}

async fn a_read_that_falls_short_of_its_total_is_partial_and_amber_until_one_is_whole(mut world: World) {
    People { connector: "pagination: { type: offset, totalPath: total }", ..WRAPPED }.push(&mut world).await;
    let serve = |rows: usize, total: usize| {
        world.source.route("/people", move |request| {
            Answer::json(json!({ "data": people(number(request, "offset") + 1..=rows), "total": total }))
        });
    };
    serve(4, 4);
    world.run().await;
    serve(3, 500);
    for _ in 0..2 {
        let run = world.run().await;
        assert_eq!((outcome(&run).as_str(), health(&world).await), ("partial: read 3, unchanged 3", Light::Amber));
        assert!(
            ["incomplete", "500", "`overrule"].iter().all(|word| run.notices[0].contains(word)),
            "{:?}",
            run.notices
        );
    }
    serve(3, 3);
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, unchanged 3, deleted 1");
    assert_eq!(health(&world).await, Light::Green);
}

#[tokio::test]
async fn a_cap_that_the_package_asks_for_is_green() {
    let mut world = World::memory().await;
    People { stream: "maxRecords: 2", ..DELETING }.import(&mut world, people(1..=3)).await;
    let run = world.run().await;
    assert_eq!((run.status, health(&world).await), (Status::Succeeded, Light::Green));
    assert!(run.notices[0].contains("maxRecords"), "{:?}", run.notices);
}

#[tokio::test]
async fn no_delta_turns_health_green_after_a_full_read_that_fell_short() {
    let mut world = World::memory().await;
    let rows = json!([{ "id": 1, "at": hour(1) }]);
    STAMPED.import(&mut world, rows.clone()).await;
    world.source.answers("/people", [Answer::json(&rows).with_status(206).header("content-range", "0-0/5")]);
    assert_eq!(world.run_full().await.status, Status::Partial);
    world.source.rows("/people", rows);
    assert_eq!((world.run().await.mode, health(&world).await), (Mode::Full, Light::Green));
}

#[tokio::test]
async fn a_list_that_says_it_is_cut_deletes_nothing() {
    let cursor = "retries: 1, pagination: { type: cursor, cursorPath: next }";
    let rest = |more: Value| {
        let mut page = json!({ "data": people(11..=19) });
        page.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        Answer::json(page)
    };
    for (last_page, status) in [
        (rest(json!({ "total": 20 })), Status::Partial),
        (rest(json!({ "total": { "value": 19, "relation": "gte" } })), Status::Partial),
        (rest(json!({})).with_status(206).header("content-range", "10-18/20"), Status::Partial),
        (rest(json!({ "incomplete_results": true })), Status::Partial),
        (Answer::json(json!({ "success": false, "errors": ["backend timeout"], "data": [] })), Status::Failed),
    ] {
        let mut world = World::memory().await;
        People { connector: cursor, ..WRAPPED }.import(&mut world, json!({ "data": people(1..=20) })).await;
        world.source.route("/people", move |request| match request.param("cursor") {
            None => Answer::json(json!({ "data": people(1..=10), "next": "b" })),
            Some(_) => last_page.clone(),
        });
        let run = world.run().await;
        assert_eq!((run.status, run.counts.held, world.all("person").await.len()), (status, 0, 20), "{run:?}");
    }
}

#[tokio::test]
async fn an_error_page_under_200_leaves_the_watermark_before_the_edits_behind_it() {
    let mut world = World::memory().await;
    let row = |id: usize, at: usize| json!({ "id": id, "name": format!("as of {at}"), "at": hour(at) });
    let package = People {
        connector: "retries: 0, pagination: { type: cursor, cursorPath: next }",
        action: "records: data",
        ..STAMPED
    };
    package.import(&mut world, json!({ "data": [row(1, 1), row(2, 1)] })).await;
    let pages =
        [json!({ "data": [row(1, 5)], "next": "b" }), json!({ "success": false, "errors": ["busy"], "data": [] })];
    world.source.answers("/people", pages.map(Answer::json));
    assert_eq!(world.run().await.status, Status::Failed);
    let status = world.engine.status(world.plan()).await.unwrap();
    assert_eq!(status[0].mappings[0].watermark, Some(hour(1).parse().unwrap()));
}

#[tokio::test]
async fn a_removed_odata_entry_is_a_delete_and_never_a_row() {
    let context = "$metadata#People/$deletedEntity";
    for removed in
        [json!({ "id": "1", "@removed": { "reason": "deleted" } }), json!({ "@odata.context": context, "id": "1" })]
    {
        let mut world = World::memory().await;
        let package = People { connector: "api: odataV4", ..PEOPLE };
        package.import(&mut world, json!({ "value": people(1..=2) })).await;
        let mut unknown = removed.clone();
        unknown["id"] = "9".into();
        world.source.rows("/people", json!({ "value": [removed, unknown] }));
        let run = world.run().await;
        assert_eq!((outcome(&run).as_str(), run.notices), ("succeeded: read 2, skipped 1, deleted 1", vec![]));
        assert_eq!(world.records("person").await, [r#"{"number":"2","name":"Person 2","city":"Rome"}"#]);
    }
}

#[tokio::test]
async fn a_row_whose_mapped_list_is_cut_waits_in_an_item() {
    let fields = "number: text, name: text, all: json";
    for (rule, failed) in [("Lines", 1), ("'sum(Lines[].count)'", 1), ("name", 0)] {
        let mut world = World::memory().await;
        let rules = format!("{{ target: all, expr: {rule} }}");
        People { connector: "api: odataV4", fields, rules: &rules, ..PEOPLE }.push(&mut world).await;
        let cut = json!({ "id": 1, "name": "a", "Lines": [line(1, 1, 1)], "Lines@odata.nextLink": "people(1)/Lines?$skip=1" });
        world.source.rows("/people", json!({ "value": [cut, { "id": 2, "name": "b", "Lines": [line(2, 2, 1)] }] }));
        let counts = world.run().await.counts;
        assert_eq!((counts.created, counts.failed), (2 - failed, failed), "{rule}");
        assert_eq!(world.causes().await, ["1: the source has cut the list `Lines`"][..failed as usize]);
    }
}

#[tokio::test]
async fn a_path_that_no_row_of_a_full_read_has_gets_a_notice() {
    let rows = json!([{ "id": 1, "active": true, "firm": null, "tags": [] }, { "id": 2, "firm": { "name": null } }]);
    for (mapping, unseen) in [
        ("where: 'actve == true'", "`actve`"),
        ("where: 'active || firm.nmae'", "`firm.nmae`"),
        ("deletes: { marker: 'gone || first(tags[].gone)' }", "`gone`, `tags[].gone`"),
        ("derive: [{ as: a, expr: _source.ab }, { as: b, expr: a }], where: '!b'", "`_source.ab`"),
        ("candidates: [{ field: note, expr: 'coalesce(mail, firm.name)' }]", "`mail`"),
        ("group: { by: [id], columns: [{ as: n, sum: amount }] }, where: 'id > 0'", "`amount`"),
    ] {
        let mut world = World::memory().await;
        People { rules: "{ target: name, expr: firm.name }", mapping, ..PEOPLE }.import(&mut world, rows.clone()).await;
        let expected = format!("people: no row of `people` has {unseen}. Check the spelling.");
        assert_eq!(world.run().await.notices, [expected], "{mapping}");
    }
}

#[tokio::test]
async fn a_path_that_no_item_of_a_list_has_gets_a_notice() {
    let rows = json!([{ "id": 1, "mails": [] }, { "id": 2, "mails": [{ "to": "a" }, { "type": "work", "to": "b" }] }]);
    for (expr, unseen) in [
        ("first(filter(mails, type == 'work')).to", None),
        ("first(filter(mails, tpye == 'work')).to", Some("mails[].tpye")),
        ("first(mails).ot", Some("mails[].ot")),
    ] {
        let mut world = World::memory().await;
        let mapping = &format!("derive: [{{ as: mail, expr: \"{expr}\" }}]");
        People { rules: "{ target: name, expr: mail }", mapping, ..PEOPLE }.import(&mut world, rows.clone()).await;
        let expected = unseen.map(|path| format!("people: no row of `people` has `{path}`. Check the spelling."));
        assert_eq!(world.run().await.notices, Vec::from_iter(expected), "{expr}");
    }
}

#[tokio::test]
async fn a_delta_says_nothing_about_paths_that_its_rows_lack() {
    let mut world = World::memory().await;
    STAMPED.import(&mut world, json!([{ "id": 1, "name": "a", "city": "b", "at": hour(1) }])).await;
    world.source.rows("/people", json!([{ "id": 2, "at": hour(2) }]));
    assert_eq!(world.run().await.notices, [""; 0]);
}

#[tokio::test]
async fn a_new_group_gets_no_total_from_a_read_that_fell_short() {
    let mut world = World::memory().await;
    let mapping = "group: { by: [id], columns: [{ as: name, count: n }] }";
    People { rules: "{ target: name }", stream: "primaryKey: n", mapping, ..PEOPLE }.push(&mut world).await;
    let rows = |count: usize| Answer::json((1..=count).map(|n| json!({ "id": 1, "n": n })).collect::<Value>());
    world.source.answers("/people", [rows(2).with_status(206), rows(3)]);
    assert_eq!((world.run().await.status, world.all("person").await.len()), (Status::Partial, 0));
    world.run().await;
    assert_eq!(world.column("person", "name").await, ["3"]);
}

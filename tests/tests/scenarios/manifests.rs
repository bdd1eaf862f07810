//! The streams of an Airbyte manifest keep every promise, also where Airbyte itself wouldn't.

use inlet_engine::{Connect, Status};
use inlet_tests::manifest::{BY_OFFSET, ManifestStream, SINCE, manifest};
use inlet_tests::source::Answer;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::accounts;
use crate::people::{numbers, people, person};

scenarios!(
    a_manifests_rows_are_synced_and_local_edits_stay;
    a_cap_without_a_paginator_deletes_nothing,
    a_cap_beside_a_paginator_deletes_nothing_unless_it_is_the_page_size,
    a_login_page_or_an_answer_without_records_fails,
    an_ignored_error_makes_the_read_incomplete,
    a_short_page_ends_the_list_only_once_the_next_is_empty,
    nothing_before_the_start_date_is_deleted,
    a_stretch_that_follows_the_clock_deletes_nothing,
    numbers_stay_exact_also_through_a_template,
    a_parents_key_stays_one_value_and_its_failure_deletes_nothing,
    a_record_that_a_filter_cant_judge_is_not_deleted,
    a_template_without_end_fails_the_run,
    each_connection_has_its_own_config,
);

const PIN: &str = "the-pin-0123456789";
const PEOPLE: ManifestStream = ManifestStream::at("people", "/people");

async fn push(world: &mut World, stream: ManifestStream<'_>, connector: &str) {
    world.host.set("PIN", PIN);
    world.manifest = Some(manifest(&[stream]));
    let config = if connector.contains("config") { "" } else { "config: { pin: { secret: PIN } }," };
    let package = format!(
        "key: staff
entities: [{{ key: person, fields: {{ number: text, name: text, city: text }} }}]
connectors:
  - {{ key: hr, api: airbyte, manifest: manifest.yaml, retries: 0, {config}
      imports: {{ mappings: [{{ key: people, entity: person, match: [{{ field: number, expr: id }}], missing: delete,
        fields: [{{ target: name }}, {{ target: city }}] }}] }}, {connector} }}"
    );
    world.push(&package).await;
}

fn serve(world: &World, rows: Value) {
    world.source.rows("/people", json!({ "data": rows }));
}

async fn import(world: &mut World, stream: ManifestStream<'_>) {
    push(world, stream, "").await;
    serve(world, people(1..=4));
    assert_eq!(outcome(&world.run().await), "succeeded: read 4, created 4");
}

async fn a_manifests_rows_are_synced_and_local_edits_stay(mut world: World) {
    import(&mut world, PEOPLE).await;
    assert_eq!(world.source.requests()[0].header("authorization"), Some(&*format!("Bearer {PIN}")));
    world.edit("person", "1", json!({ "city": "Oslo" })).await;
    serve(&world, json!([person(1, "Ada", "Rome"), person(2, "Person 2", "Rome"), person(3, "Person 3", "Rome")]));
    let run = world.run().await;
    assert_eq!(outcome(&run), "succeeded: read 3, updated 1, unchanged 2, deleted 1");
    assert_eq!(world.column("person", "city").await, ["Oslo", "Rome", "Rome"]);
    world.undo(&run).await;
    assert_eq!(world.column("person", "name").await, ["Person 1", "Person 2", "Person 3", "Person 4"]);
}

async fn a_cap_without_a_paginator_deletes_nothing(mut world: World) {
    import(&mut world, ManifestStream { requester: "request_parameters: { limit: '4' }", ..PEOPLE }).await;
    serve(&world, people(2..=5));
    let run = world.run().await;
    assert_eq!(outcome(&run), "succeeded: read 4, created 1, unchanged 3");
    assert!(run.notices.concat().contains("`limit` (4) was reached"), "{:?}", run.notices);
}

async fn a_cap_beside_a_paginator_deletes_nothing_unless_it_is_the_page_size(mut world: World) {
    let sized = BY_OFFSET.replace(
        "page_size: 2 },",
        "page_size: 4 },
    page_size_option: { type: RequestOption, inject_into: request_parameter, field_name: $top },",
    );
    import(&mut world, PEOPLE).await;
    for (retriever, parameters, page_rows, cap) in [
        (BY_OFFSET, "q: 'select * from people LIMIT 4'", 4, Some("LIMIT")),
        (BY_OFFSET, "max_results: '4'", 2, Some("max_results")),
        (BY_OFFSET, "per_page: '4'", 4, None),
        (&sized, "", 2, None),
    ] {
        let requester = &format!("request_parameters: {{ {parameters} }}");
        push(&mut world, ManifestStream { requester, retriever, ..PEOPLE }, "").await;
        world.source.route("/people", move |request| {
            let offset = request.param("offset").map_or(0, |offset| offset.parse().unwrap());
            Answer::json(json!({ "data": people((2..=5).skip(offset).take(page_rows)) }))
        });
        let notices = world.run().await.notices.concat();
        match cap {
            Some(cap) => {
                assert!(notices.contains(&format!("`{cap}` (4) was reached")), "{parameters}: {notices}");
                assert_eq!(numbers(&world).await, "1 2 3 4 5");
            }
            None => assert!(!notices.contains("was reached"), "{parameters}: {notices}"),
        }
    }
}

async fn a_login_page_or_an_answer_without_records_fails(mut world: World) {
    import(&mut world, PEOPLE).await;
    let answers = [
        (Answer::bytes("text/html", format!("<html><title>Sign in {PIN}</title></html>")), "login page"),
        (Answer::json(json!({ "results": people(1..=4) })), "It has a list at `results`"),
        (Answer::json(json!({ "data": null })), "no records at `data`"),
        (Answer::json(json!([{ "note": "closed" }])), "no records"),
        (Answer::bytes("application/json", ""), "no records at `data`"),
    ];
    for (answer, cause) in answers {
        world.source.answers("/people", [answer]);
        let error = world.run().await.error.unwrap();
        assert!(error.contains(cause) && !error.contains(PIN), "{error}");
    }
    world.source.rows("/people", json!([{ "data": people(1..=3) }, { "data": person(4, "Person 4", "Rome") }]));
    assert_eq!(outcome(&world.run().await), "succeeded: read 4, unchanged 4");

    push(&mut world, PEOPLE, "actions: [{ key: people, absentRecords: empty }]").await;
    world.source.rows("/people", json!({ "data": null }));
    assert_eq!(world.run().await.error, None);
}

async fn an_ignored_error_makes_the_read_incomplete(mut world: World) {
    let requester = "error_handler: { response_filters: [{ action: IGNORE, http_codes: [401] }] }";
    push(&mut world, ManifestStream { requester, retriever: BY_OFFSET, ..PEOPLE }, "").await;
    let page = |ids| Answer::json(json!({ "data": people(ids) }));
    world.source.answers("/people", [page(1..3), page(3..5), page(0..0)]);
    assert_eq!(outcome(&world.run().await), "succeeded: read 4, created 4");
    world.source.route("/people", move |request| request.param("offset").map_or(page(1..3), |_| Answer::status(401)));
    let run = world.run().await;
    assert_eq!(outcome(&run), "partial: read 2, unchanged 2");
    assert!(json!(run).to_string().contains("the manifest ignores that"), "{run:?}");
    assert_eq!(numbers(&world).await, "1 2 3 4");
}

async fn a_short_page_ends_the_list_only_once_the_next_is_empty(mut world: World) {
    push(&mut world, ManifestStream { retriever: BY_OFFSET, ..PEOPLE }, "").await;
    for (size, expected) in [(2, "succeeded: read 5, created 5"), (1, "succeeded: read 5, unchanged 5")] {
        world.source.route("/people", move |request| {
            let offset = request.param("offset").map_or(0, |offset| offset.parse().unwrap());
            Answer::json(json!({ "data": people((1..=5).skip(offset).take(size)) }))
        });
        assert_eq!(outcome(&world.run().await), expected);
    }
}

fn serve_stamped(world: &World, days: &'static [usize]) {
    world.source.route("/people", |request| {
        let row = |day| json!({ "id": day, "name": "A", "city": "Rome", "at": format!("2030-05-{day:02}T00:00:00Z") });
        let is_asked_for = |row: &Value| row["at"].as_str() >= request.param("since").as_deref();
        Answer::json(json!({ "data": Value::from_iter(days.iter().map(row).filter(is_asked_for)) }))
    });
}

async fn nothing_before_the_start_date_is_deleted(mut world: World) {
    push(&mut world, ManifestStream { own: SINCE, ..PEOPLE }, "").await;
    serve_stamped(&world, &[1, 2, 3, 4, 5, 6, 7, 8, 9]);
    assert_eq!(outcome(&world.run().await), "succeeded: read 9, created 9");
    assert_eq!(outcome(&world.run().await), "succeeded: read 1, unchanged 1");

    let later = "config: { pin: { secret: PIN }, start: '2030-05-03T00:00:00Z' }";
    push(&mut world, ManifestStream { own: SINCE, ..PEOPLE }, later).await;
    for _ in 0..2 {
        assert_eq!(world.run_full().await.counts.deleted, 0);
    }
    assert_eq!(world.causes().await, [""; 0]);
    serve_stamped(&world, &[1, 2, 3, 4, 6, 7, 8, 9]);
    assert_eq!(outcome(&world.run_full().await), "succeeded: read 6, unchanged 6, deleted 1");
    assert_eq!(numbers(&world).await, "1 2 3 4 6 7 8 9");
}

async fn a_stretch_that_follows_the_clock_deletes_nothing(mut world: World) {
    let requester = "request_parameters: { since: \"{{ day_delta(-30, '%Y-%m-%dT%H:%M:%SZ') }}\" }";
    push(&mut world, ManifestStream { requester, ..PEOPLE }, "").await;
    serve_stamped(&world, &[3, 4, 5, 6, 7, 8, 9]);
    assert_eq!(outcome(&world.run().await), "succeeded: read 7, created 7");
    world.pass_minutes(24 * 60);
    let run = world.run().await;
    assert_eq!(outcome(&run), "succeeded: read 6, unchanged 6");
    assert!(json!(run).to_string().contains("overrule"), "{run:?}");
}

async fn numbers_stay_exact_also_through_a_template(mut world: World) {
    let own = "transformations: [{ type: AddFields, fields: [{ path: [city], value: '{{ record.name }}' }] }]";
    push(&mut world, ManifestStream { own, ..PEOPLE }, "").await;
    world.source.rows("/people", r#"{"data":[{"id":9007199254740993,"name":12345678901234567890.123456789}]}"#);
    world.run().await;
    assert_eq!(numbers(&world).await, "9007199254740993");
    for field in ["name", "city"] {
        assert_eq!(world.column("person", field).await, ["12345678901234567890.123456789"]);
    }
}

async fn a_parents_key_stays_one_value_and_its_failure_deletes_nothing(mut world: World) {
    let teams = ManifestStream::at("teams", "/teams").text();
    let retriever = &format!(
        "partition_router: {{ type: SubstreamPartitionRouter,
    parent_stream_configs: [{{ stream: {teams}, parent_key: id, partition_field: team }}] }}"
    );
    let stream = ManifestStream { path: "/of/{{ stream_partition.team }}", retriever, ..PEOPLE };
    push(&mut world, stream, "").await;
    world.source.rows("/teams", json!({ "data": [{ "id": "a" }, { "id": "b?c#d%2F%" }] }));
    world.source.rows("/of/a", json!({ "data": people(1..=3) }));
    world.source.rows("/of/b%3Fc%23d%2F%25", json!({ "data": people([4]) }));
    assert_eq!(outcome(&world.run().await), "succeeded: read 4, created 4");

    world.source.answers("/of/b%3Fc%23d%2F%25", [Answer::status(500)]);
    assert_ne!(world.run().await.status, Status::Succeeded);
    world.source.rows("/teams", json!({ "data": [{ "id": "a" }, { "id": "../admin" }] }));
    assert_ne!(world.run().await.status, Status::Succeeded);
    assert!(world.source.targets().iter().all(|target| !target.contains("admin")));
    assert_eq!(numbers(&world).await, "1 2 3 4");

    for keyless in [json!({}), json!({ "id": null })] {
        world.source.rows("/teams", json!({ "data": [{ "id": "a" }, keyless] }));
        let run = world.run().await;
        assert_eq!(outcome(&run), "partial: read 3, unchanged 3");
        assert!(json!(run).to_string().contains(r#"overrule: [\"keylessParent\"]"#), "{run:?}");
    }
    world.source.rows("/teams", json!({ "data": [{ "id": "a" }] }));
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, unchanged 3, deleted 1");

    push(&mut world, stream, "actions: [{ key: people, overrule: [keylessParent] }]").await;
    world.source.rows("/teams", json!({ "data": [{ "id": "a" }, {}] }));
    assert_eq!(outcome(&world.run().await), "succeeded: read 3, unchanged 3");
}

async fn a_record_that_a_filter_cant_judge_is_not_deleted(mut world: World) {
    let selector = "record_filter: { condition: '{{ record.age >= 18 }}' }";
    push(&mut world, ManifestStream { selector, ..PEOPLE }, "").await;
    let serve_with = |world: &World, last: Value| {
        let mut rows = people(1..=4);
        (0..3).for_each(|index| rows[index]["age"] = 20.into());
        rows[3].as_object_mut().unwrap().extend(last.as_object().unwrap().clone());
        serve(world, rows);
    };
    for (last, expected) in [
        (json!({ "age": 18 }), "succeeded: read 4, created 4"),
        (json!({ "age": null }), "succeeded: read 4, unchanged 4"),
        (json!({}), "partial: read 3, unchanged 3"),
        (json!({ "age": 17 }), "succeeded: read 3, unchanged 3, deleted 1"),
    ] {
        serve_with(&world, last);
        assert_eq!(outcome(&world.run().await), expected);
    }
}

async fn a_template_without_end_fails_the_run(mut world: World) {
    let loops = "{% for a in config.pin %}".repeat(6) + &"{% endfor %}".repeat(6);
    let requester = &format!("request_parameters: {{ q: '{loops}' }}");
    push(&mut world, ManifestStream { requester, ..PEOPLE }, "").await;
    let error = world.run().await.error.unwrap();
    assert!(error.contains("passes the limit of 100000 steps"), "{error}");
}

async fn each_connection_has_its_own_config(mut world: World) {
    world.manifest = Some(manifest(&[PEOPLE]));
    let package = "key: saas
entities: [{ key: person, fields: { tenant: text, number: text } }]
connectors:
  - { key: crm, api: airbyte, manifest: manifest.yaml, connections: { inputs: { token: secret } }, config: { pin: { connection: token } },
      imports: { mappings: [{ key: people, entity: person, match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }] }] } }";
    world.source.route("/people", |request| {
        let is_north = request.header("authorization").unwrap().contains("north");
        Answer::json(json!({ "data": people(if is_north { 1..=2 } else { 7..=7 }) }))
    });
    accounts::open(&mut world, package, &[]).await;
    for key in ["north", "south"] {
        accounts::enter(&world, Connect { inputs: [].into(), ..accounts::entered(key) }).await.unwrap();
        accounts::run(&world, key).await;
    }
    assert_eq!(world.column("person", "tenant").await, ["north", "north", "south"]);
    assert_eq!(numbers(&world).await, "1 2 7");
}

//! Watermarks that are no instants: tokens, delta links and sequence numbers.

use inlet_engine::Mode;
use inlet_tests::source::Answer;
use inlet_tests::world::{World, outcome};
use serde_json::{Value, json};

use crate::people::{DELETING, PEOPLE, People, numbers, people, person};

scenarios!(
    a_delta_link_brings_changes_and_removals_and_deletes_nothing_else;
    a_token_stays_until_its_read_is_whole,
    a_row_that_goes_between_a_read_and_its_confirmation_is_not_behind_the_token,
    a_refused_token_brings_a_full_read,
    a_partial_entry_that_cannot_be_applied_brings_a_full_read,
    a_list_that_an_entry_leaves_out_keeps_its_rows,
    a_token_without_a_place_in_the_request_is_named,
    tombstones_by_token_need_timestamps,
    a_rejected_entry_is_remembered_over_a_pause,
    a_sequence_number_misses_no_row_that_changes_behind_the_read,
);

const BY_TOKEN: People<'static> = People {
    connector: "retries: 0",
    action: "records: data, pagination: { type: cursor, param: page, cursorPath: next }",
    stream: "incremental: { tokenPath: token, arg: after }",
    ..DELETING
};

fn last_page(rows: Value, token: &str) -> Value {
    json!({ "data": rows, "token": token, "next": null })
}

fn last_request(world: &World) -> String {
    world.source.targets().into_iter().rfind(|target| target.starts_with("/people")).unwrap()
}

async fn a_delta_link_brings_changes_and_removals_and_deletes_nothing_else(mut world: World) {
    let page =
        |rows: Value, token: &str| json!({ "value": rows, "@odata.deltaLink": format!("people?$deltatoken={token}") });
    let package = People { connector: "api: odataV4", stream: "incremental: { deltaLink: true }", ..DELETING };
    package.import(&mut world, page(people(1..=4), "a")).await;
    assert_eq!(world.source.requests()[0].header("prefer"), Some("odata.track-changes"));
    let changes = json!([{ "id": 1, "name": "Ada" }, { "id": 2, "@removed": {} }, { "id": 3, "name": "Cy" }, { "id": 3, "city": "Oslo" }]);
    world.source.rows("/people", page(changes, "b"));
    let run = world.run().await;
    assert_eq!((run.mode, run.counts.deleted, &*last_request(&world)), (Mode::Delta, 1, "/people?$deltatoken=a"));
    assert_eq!(world.column("person", "name").await, ["Ada", "Cy", "Person 4"]);
    assert_eq!(world.column("person", "city").await, ["Rome", "Oslo", "Rome"]);
    world.source.rows("/people", page(json!([]), "c"));
    world.run().await;
    assert_eq!((&*numbers(&world).await, &*last_request(&world)), ("1 3 4", "/people?$deltatoken=b"));
}

async fn a_token_stays_until_its_read_is_whole(mut world: World) {
    BY_TOKEN.import(&mut world, last_page(people(1..=3), "a")).await;
    let first = Answer::json(json!({ "data": [person(1, "Ada", "Rome")], "token": "b", "next": "2" }));
    world.source.answers("/people", [first, Answer::status(500)]);
    assert!(outcome(&world.run().await).starts_with("failed"));
    world.source.rows("/people", json!({ "data": [], "token": "b", "incomplete_results": true }));
    assert!(outcome(&world.run().await).starts_with("partial"));
    world.source.rows("/people", last_page(json!([person(1, "Ada", "Rome")]), "c"));
    world.run().await;
    assert_eq!(last_request(&world), "/people?after=a");
    world.run().await;
    assert_eq!((&*numbers(&world).await, &*last_request(&world)), ("1 2 3", "/people?after=c"));
    assert_eq!(world.column("person", "name").await[0], "Ada");
}

async fn a_row_that_goes_between_a_read_and_its_confirmation_is_not_behind_the_token(mut world: World) {
    BY_TOKEN.import(&mut world, last_page(people(1..=9), "a")).await;
    world
        .source
        .answers("/people", [(8, "b"), (7, "c")].map(|(last, it)| Answer::json(last_page(people(1..=last), it))));
    assert_eq!(world.run_full().await.counts.deleted, 1);
    world.source.rows("/people", last_page(json!([]), "d"));
    world.run().await;
    assert_eq!(last_request(&world), "/people?after=b");
}

async fn a_refused_token_brings_a_full_read(mut world: World) {
    BY_TOKEN.import(&mut world, last_page(people(1..=3), "expired")).await;
    world.source.route("/people", |request| match request.param("after").as_deref() {
        Some("expired") => Answer::status(410),
        Some(_) => Answer::json(last_page(json!([]), "new")),
        None => Answer::json(last_page(people(2..=4), "new")),
    });
    let run = world.run().await;
    assert_eq!(outcome(&run), "succeeded: read 3, created 1, unchanged 2, deleted 1");
    assert!(json!(run).to_string().contains("has refused the last token"), "{run:?}");
    world.run().await;
    assert_eq!((&*numbers(&world).await, &*last_request(&world)), ("2 3 4", "/people?after=new"));
}

async fn a_sequence_number_misses_no_row_that_changes_behind_the_read(mut world: World) {
    const FIRST: u64 = 9_007_199_254_740_993;
    let package = People { stream: "incremental: { field: seq, format: number, arg: after }", ..BY_TOKEN };
    package.push(&mut world).await;
    let row = |id: u64, name: &str, seq: u64| json!({ "id": id, "name": name, "seq": FIRST + seq });
    // Both rows change after the first page, so the second has a higher number than the first row's change.
    let first = Answer::json(json!({ "data": [row(1, "old", 0)], "next": "2" }));
    let pages = [json!([row(2, "new", 3)]), json!([row(1, "new", 2), row(2, "new", 3)])];
    world.source.answers("/people", [first].into_iter().chain(pages.map(|rows| Answer::json(last_page(rows, "")))));
    world.run().await;
    world.run().await;
    assert_eq!(world.column("person", "name").await, ["new", "new"]);
    assert_eq!(last_request(&world), format!("/people?after={}", FIRST + 3));
}

/// Full reads give `whole`, and deltas give `changes`.
fn serve_changes(world: &World, whole: Value, changes: Value) {
    world.source.route("/people", move |request| {
        let rows = if request.param("$deltatoken").is_some() { &changes } else { &whole };
        Answer::json(json!({ "value": rows, "@odata.deltaLink": "people?$deltatoken=a" }))
    });
}

async fn a_partial_entry_that_cannot_be_applied_brings_a_full_read(mut world: World) {
    let linked = People { connector: "api: odataV4", stream: "incremental: { deltaLink: true }", ..PEOPLE };
    let row =
        |id, name: &str, city: Value| json!({ "id": id, "name": name, "city": city, "nick": "N", "active": true });
    let rename = |id| json!([{ "id": id, "name": "new" }, row(9, "other", "Rome".into())]);
    for (id, package, first_city, expected) in [
        (1, People { mapping: "deletes: { marker: active != true }", ..linked }, json!("Rome"), "new Rome"),
        (2, People { mapping: "where: name == 'new'", ..linked }, json!("Rome"), "new Rome"),
        (
            3,
            People { rules: "{ target: name, expr: 'coalesce(nick, name)' }, { target: city }", ..linked },
            json!("Rome"),
            "N Rome",
        ),
        (
            4,
            People { rules: "{ target: name }, { target: city, expr: 'concat(city, name)' }", ..linked },
            json!("Rome"),
            "new Romenew",
        ),
        (5, linked, json!({ "no": "text" }), "new Rome"),
    ] {
        package.push(&mut world).await;
        serve_changes(&world, json!([row(id, "old", first_city)]), json!([]));
        world.run_full().await;
        serve_changes(&world, json!([row(id, "new", "Rome".into())]), rename(id));
        let run = world.run().await;
        assert_eq!((run.counts.deleted, run.counts.failed), (0, 0), "{id}");
        let record = world.record("person", &id.to_string()).await;
        assert_eq!(format!("{} {}", record.values[1].to_text(), record.values[2].to_text()), expected, "{id}");
    }
}

async fn a_list_that_an_entry_leaves_out_keeps_its_rows(mut world: World) {
    let package = "key: staff
entities: [{ key: person, fields: { number: text } }, { key: task, fields: { number: text, owner: text } }]
connectors:
  - key: hr
    api: odataV4
    baseUrl: SOURCE
    actions: [{ key: person, path: /people }]
    streams: [{ key: person, incremental: { deltaLink: true } }, { key: task, unnest: { stream: person, path: tasks, as: p } }]
    imports:
      mappings:
        - { key: person, match: [{ field: number, expr: id }] }
        - { key: task, match: [{ field: number, expr: id }], fields: [{ target: owner, expr: p.name }], missing: delete }";
    world.push(package).await;
    let owner = |id, name, tasks| json!({ "id": id, "name": name, "tasks": people(tasks) });
    let whole = json!([owner(1, "Ada", 11..=15), owner(2, "Bo", 21..=22)]);
    serve_changes(&world, whole.clone(), json!([owner(1, "Ada", 11..=14), { "id": 2, "name": "Bo" }]));
    world.run().await;
    let run = world.run().await;
    assert_eq!(
        (run.mode, world.column("task", "number").await.join(" ")),
        (Mode::Delta, "11 12 13 14 21 22".to_owned())
    );
    serve_changes(&world, whole, json!([{ "id": 2, "tasks": people(21..=22) }]));
    world.run().await;
    assert_eq!(world.column("task", "owner").await.pop().unwrap(), "Bo");
}

async fn a_token_without_a_place_in_the_request_is_named(mut world: World) {
    People { stream: "incremental: { tokenPath: token }", ..BY_TOKEN }.push(&mut world).await;
    world.source.rows("/people", last_page(people([1]), "abc"));
    assert!(world.run().await.error.unwrap().contains("`incremental.arg`"));
}

async fn tombstones_by_token_need_timestamps(mut world: World) {
    let package = "key: staff
entities: [{ key: person, fields: { number: text } }]
connectors:
  - key: hr
    baseUrl: SOURCE
    actions: [{ key: person, path: /people }, { key: gone, path: /gone, records: data }]
    streams: [{ key: person, incremental: { field: at } }, { key: gone, incremental: { tokenPath: token, arg: after } }]
    imports: { mappings: [{ key: person, match: [{ field: number }], deletes: { tombstone: { stream: gone, key: id } } }] }";
    let files = inlet_package::PackageFiles {
        name: "inlet.yaml".to_owned(),
        text: package.replace("SOURCE", world.source.url()),
        catalog: Default::default(),
    };
    assert!(files.check().unwrap_err().to_string().contains("whether a tombstone or its row is newer"));
    world.push(&package.replace("arg: after", "arg: after, field: at")).await;
}

async fn a_rejected_entry_is_remembered_over_a_pause(mut world: World) {
    let last = |rows: Value| json!({ "value": rows, "@odata.deltaLink": "people?$deltatoken=a" });
    let package = People { connector: "api: odataV4", stream: "incremental: { deltaLink: true }", ..PEOPLE };
    package.import(&mut world, last(people([1]))).await;
    let rejected = json!({ "value": [{ "id": 1, "name": "new", "city": { "no": "text" } }], "@odata.nextLink": "people?$skiptoken=b" });
    let answers = [
        Answer::json(rejected),
        Answer::status(429).header("retry-after", 60),
        Answer::json(last(json!([{ "id": 1, "city": "Oslo" }]))),
        Answer::json(last(json!([person(1, "new", "Oslo")]))),
    ];
    world.source.answers("/people", answers);
    world.run().await;
    assert_eq!(world.column("person", "name").await, ["new"]);
}

//! The HTTP target against scripted APIs, with the habits and mishaps that json-server doesn't have.

use std::sync::Arc;

use inlet_plan::{Entity, Plan};
use inlet_ports::{Clock, Outcome, Target, Write};
use inlet_tests::memory::Memory;
use inlet_tests::source::{Answer, TestSource};
use inlet_value::{FaultKind, FieldType, Instant, KeyHash, RecordId};
use serde_json::json;

use crate::entities::{create, customer, entity, find, plan, record, target_kind, update, values, write};

struct Api {
    server: TestSource,
    target: Arc<dyn Target>,
    memory: Memory,
}

impl Api {
    async fn with(settings: &str) -> Self {
        let (server, memory) = (TestSource::start().await, Memory::new());
        memory.host.set("TOKEN", "hunter2-token");
        let kind = target_kind(&format!("{{ type: http, baseUrl: '{}', {settings} }}", server.url()));
        let others = ["team", "site"].map(|key| Arc::new(Entity { key: key.into(), ..customer() }));
        let plan = Plan { entities: others.into(), ..plan(Some(kind)) };
        Self { target: inlet_adapters::complete(memory.ports()).targets.open(&plan).unwrap(), server, memory }
    }

    async fn write(&self, write: Write) -> Outcome {
        self.target.write(&customer(), &[write]).await.unwrap().remove(0)
    }

    /// Each request that isn't a GET, with its `If-Match` and body.
    fn writes(&self) -> Vec<String> {
        let requests = self.server.requests().into_iter().filter(|request| request.method != "GET");
        let line = |request: inlet_tests::source::Request| {
            let (tag, body) = (request.header("if-match").unwrap_or("-"), String::from_utf8_lossy(&request.body));
            format!("{} {} {tag} {body}", request.method, request.target()).trim_end().to_owned()
        };
        requests.map(line).collect()
    }
}

fn ada(tag: &str, number: i64, name: &str) -> Answer {
    Answer::json(json!({ "id": 5, "number": number, "name": name, "photo": "x" })).header("etag", tag)
}

fn rename() -> Write {
    update(record("5", r#"[1, "Ada"]"#), 1, r#""New""#)
}

#[tokio::test]
async fn a_mismatched_tag_means_another_look_at_the_record() {
    let api = Api::with("").await;
    let mismatch = || Answer::status(412);
    api.server.answers("/item/5", [ada("\"a\"", 1, "Ada"), mismatch(), ada("\"b\"", 2, "Ada"), ada("\"c\"", 2, "NEW")]);
    let outcomes = api.target.write(&Entity { lookups: Vec::new(), ..customer() }, &[rename()]).await.unwrap();
    assert_eq!(outcomes, [Outcome::Stored(record("5", r#"[1, "NEW"]"#))]);
    assert_eq!(api.writes(), [r#"PATCH /item/5 "a" {"name":"New"}"#, r#"PATCH /item/5 "b" {"name":"New"}"#]);
    for write in [rename(), Write::Delete { seen: record("5", r#"[1, "Ada"]"#) }] {
        api.server.answers("/item/5", [ada("\"a\"", 1, "Ada"), mismatch(), ada("\"b\"", 1, "Edited")]);
        assert_eq!(api.write(write).await, Outcome::Stale);
    }
}

#[tokio::test]
async fn a_weak_tag_that_can_never_match_is_left_out_and_guards_nothing() {
    let api = Api::with("").await;
    let weak = |number, name| ada("W/\"a\"", number, name);
    api.server.answers("/item/5", [weak(1, "Ada"), Answer::status(412), weak(1, "Ada"), weak(99, "New")]);
    assert_eq!(api.write(rename()).await, Outcome::Stored(record("5", r#"[1, "New"]"#)));
    assert_eq!(api.writes()[1], r#"PATCH /item/5 - {"name":"New"}"#);
}

#[tokio::test]
async fn the_conventions_of_an_api_can_be_set() {
    let settings = "update: put, records: data, record: data, find: 'filter[{field}]=eq.{value}',
        headers: { X-Version: '2' }, auth: { type: bearer, token: { secret: TOKEN } }";
    let (api, entity) = (Api::with(settings).await, Entity { table: Some("/v1/people/?shop=1".into()), ..customer() });
    let body = json!({ "id": "a/b", "number": 1, "name": "Ada", "photo": "x" });
    api.server.rows("/v1/people/", json!({ "data": [body] }));
    api.server.answers("/v1/people/a%2Fb/", [Answer::json(json!({ "data": body })), Answer::status(204)]);
    assert_eq!(find(&*api.target, &entity, "[1]").await, ["a/b"]);
    assert_eq!(write(&*api.target, &entity, &[update(record("a/b", r#"[1, "Ada"]"#), 0, "2")]).await, ["written"]);
    assert_eq!(api.server.targets()[0], "/v1/people/?shop=1&filter[number]=eq.1");
    assert_eq!(api.writes(), [r#"PUT /v1/people/a%2Fb/?shop=1 - {"id":"a/b","number":2,"name":"Ada","photo":"x"}"#]);
    for request in api.server.requests() {
        assert_eq!(
            (request.header("x-version"), request.header("authorization")),
            (Some("2"), Some("Bearer hunter2-token"))
        );
    }
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_is_looked_up_and_never_sent_blindly() {
    let created = || Answer::json(json!({ "id": 5, "number": 1 }));
    let (found, none) = (Answer::json(r#"[{"id": 5, "number": 1}]"#), || Answer::json("[]"));
    for (answers, posts) in [
        (vec![created().cut_off(), found.clone()], 1),
        (vec![Answer::status(500), found.clone()], 1),
        (vec![Answer::status(201), found], 1),
        (vec![Answer::status(201).header("location", "/item/5")], 1),
        (vec![Answer::status(503), none(), created()], 2),
        (vec![Answer::status(429).header("retry-after", 2), created()], 2),
    ] {
        let api = Api::with("").await;
        api.server.answers("/item", answers);
        assert_eq!(api.write(create("", "[1]")).await, Outcome::Stored(record("5", "[1, null]")));
        assert_eq!(api.writes().len(), posts);
    }
    // The server behind a gateway may still be at work.
    let api = Api::with("").await;
    api.server.answers("/item", [Answer::status(504), none()]);
    let fault = api.target.write(&customer(), &[create("", "[1]")]).await.unwrap_err();
    assert_eq!((fault.kind(), api.writes().len()), (FaultKind::Transient, 1));
}

#[tokio::test]
async fn an_update_is_repeated_only_after_another_read() {
    let api = Api::with("").await;
    let now = |name| Answer::json(json!({ "id": 5, "number": 1, "name": name }));
    api.server.answers("/item/5", [now("Ada"), now("New").cut_off(), now("New")]);
    assert_eq!(api.write(rename()).await, Outcome::Done);
    api.server.answers("/item/5", [now("Ada"), Answer::status(429), now("Edited")]);
    assert_eq!(api.write(rename()).await, Outcome::Stale);
    assert_eq!(api.writes().len(), 2);
}

#[tokio::test]
async fn a_refusal_costs_one_record_and_shows_neither_its_values_nor_a_secret() {
    let api = Api::with("auth: { type: bearer, token: { secret: TOKEN } }, retries: 1").await;
    api.server.route("/item", |request| match (&*request.method, String::from_utf8_lossy(&request.body)) {
        ("GET", _) => Answer::json("[]"),
        (_, body) if body.contains("Bob") => {
            Answer::json(json!({ "at": 12345, "message": "Bob is taken, hunter2-token" })).with_status(422)
        }
        (_, body) if body.contains("Eve") => Answer::status(500),
        _ => Answer::json(json!({ "id": 1 })),
    });
    let writes = [r#"[1, "Ada"]"#, r#"[2, "Bob"]"#, r#"[3, "Eve"]"#].map(|row| create("", row));
    let outcomes = write(&*api.target, &customer(), &writes).await;
    assert_eq!((&*outcomes[0], &*outcomes[2]), ("written", "the server answered 500 Internal Server Error"));
    assert!(outcomes[1].starts_with("the server answered 422 Unprocessable Entity: … is taken"), "{outcomes:?}");
    assert!(!outcomes[1].contains("hunter2"));
}

#[tokio::test]
async fn a_filter_that_is_ignored_costs_one_listing_and_finds_no_stranger() {
    let api = Api::with("next: more").await;
    api.server.route("/item", |request| match request.param("page") {
        None => {
            Answer::json(json!([{ "id": 1, "number": 10, "name": null }])).header("link", "<?page=2>; rel=\"next\"")
        }
        Some(_) => Answer::json(json!([{ "id": 2, "number": 20, "name": null }])),
    });
    let keys: Vec<_> = (11..=60).map(|number| values(&format!("[{number}]"))).collect();
    let found = api.target.find(&customer(), &[0], &keys).await.unwrap();
    assert_eq!((found.concat(), found[9].len()), (vec![record("2", "[20, null]")], 1));
    assert_eq!(api.server.requests().len(), 4);

    api.server.answers("/item", [Answer::json(json!([{ "id": 1, "number": 10 }])).header("x-total-count", 70)]);
    let fault = api.target.find(&customer(), &[0], &keys).await.unwrap_err().to_string();
    assert!(fault.contains("the list goes on") && fault.contains("`find`"), "{fault}");
}

#[tokio::test]
async fn a_list_is_followed_through_its_pages() {
    let api = Api::with("records: rows, next: more").await;
    api.server.route("/item", |request| {
        let page: i64 = request.param("page").map_or(0, |page| page.parse().unwrap());
        let rows: Vec<_> = (0..3).map(|row| json!({ "id": page * 3 + row })).collect();
        Answer::json(json!({ "rows": rows, "more": (page < 2).then(|| format!("?page={}", page + 1)) }))
    });
    let (mut ids, mut from) = (String::new(), None);
    while ids.is_empty() || from.is_some() {
        let page = api.target.list(&customer(), from.as_deref(), 2).await.unwrap();
        ids.extend(page.records.iter().map(|record| record.id.as_str()));
        from = page.next;
    }
    assert_eq!(ids, "012345678");
}

#[tokio::test]
async fn references_keep_the_type_of_their_ids_and_no_number_is_left_to_be_rounded() {
    let api = Api::with("").await;
    api.server.rows("/team/7", json!({ "id": 7 }));
    api.server.rows("/site/7", json!({ "id": "7" }));
    api.server.rows("/item", json!({ "id": 1 }));
    let (team, site) = (FieldType::Ref("team".into()), FieldType::Ref("site".into()));
    let entity = entity(&[("teams", team), ("site", site), ("a", FieldType::Decimal), ("b", FieldType::Integer)]);
    write(&*api.target, &entity, &[create("", r#"[["7"], "7", 0.10, 9007199254740993]"#)]).await;
    assert_eq!(api.writes(), [r#"POST /item - {"teams":[7],"site":"7","a":0.10,"b":"9007199254740993"}"#]);

    let entity = crate::entities::entity(&[("a", FieldType::Integer), ("b", FieldType::Json)]);
    let long = [create("", r#"[9007199254740993, {"n": [9007199254740993]}]"#)];
    assert!(write(&*api.target, &entity, &long).await[0].starts_with("`b` holds a number with more digits"));
    let exact = Api::with("exactNumbers: true").await;
    exact.server.rows("/item", json!({ "id": 1 }));
    write(&*exact.target, &entity, &long).await;
    assert_eq!(exact.writes(), [r#"POST /item - {"a":9007199254740993,"b":{"n":[9007199254740993]}}"#]);
}

#[tokio::test]
async fn writes_keep_to_the_rate_limit_and_none_starts_after_the_last_call() {
    let api = Api::with("rateLimit: { requests: 2, perSeconds: 10 }, concurrency: 1").await;
    api.server.rows("/item", json!({ "id": 1 }));
    let (start, writes) = (api.memory.host.now(), [(); 5].map(|()| create("", "[1]")));
    write(&*api.target, &customer(), &writes).await;
    assert!((api.memory.host.now() - start).num_seconds() >= 20);
    let fault = api.target.write_until(&customer(), &writes, Instant::MIN_UTC).await.unwrap_err();
    assert_eq!((fault.kind(), api.writes().len()), (FaultKind::Transient, 5));
}

#[tokio::test]
async fn a_collection_that_cannot_serve_is_named() {
    let api = Api::with("").await;
    for (answer, cause) in [
        (Answer::status(404), "has no collection for the entity `item`"),
        (Answer::status(403), "have the rights"),
        (Answer::bytes("text/html", "<title>Log in</title>"), "the answer is not JSON"),
        (Answer::json(r#"{"data": []}"#), "Set the target's `records`"),
        (Answer::json(r#"[{"uuid": 1}]"#), "Set the entity's `idField`"),
    ] {
        api.server.answers("/item", [answer]);
        let fault = api.target.probe(&customer()).await.unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
}

#[tokio::test]
async fn records_that_a_list_only_summarises_are_read_whole() {
    let api = Api::with("").await;
    api.server.rows("/item", json!([{ "id": 5, "number": 1 }]));
    api.server.route("/item/5", |_| ada("a", 1, "Ada"));
    let whole = [record("5", r#"[1, "Ada"]"#)];
    assert_eq!(api.target.list(&customer(), None, 10).await.unwrap().records, whole);
    assert_eq!(api.target.find(&customer(), &[0], &[values("[1]")]).await.unwrap(), [whole]);
}

#[tokio::test]
async fn a_refused_id_has_no_record_only_where_the_api_refuses_all_derived_ids() {
    let id = RecordId::derived(KeyHash::of(["1"]));
    let unused = RecordId::derived(KeyHash::of([id.as_str()]));
    let listing = |id: &str| Answer::json(json!([{ "id": id, "number": 1, "name": "Ada" }]));
    for (for_unused, list, is_absent) in [
        (422, listing("5"), true),
        (404, listing("5"), false),
        (422, listing(id.as_str()), false),
        (422, Answer::status(400), false),
    ] {
        let api = Api::with("").await;
        for (id, status) in [(id.as_str(), 422), ("5", 422), (unused.as_str(), for_unused)] {
            api.server.route(&format!("/item/{id}"), move |_| Answer::status(status));
        }
        api.server.answers("/item", [list]);
        let read = api.target.read(&customer(), std::slice::from_ref(&id)).await;
        assert_eq!(read.ok(), is_absent.then(|| vec![None]), "{for_unused}");
        assert!(api.target.read(&customer(), &["5".into()]).await.is_err());
    }
}

//! `inlet discover` against scripted sources. Each package is run as it was printed.

use std::fs::File;

use inlet_discover::DiscoverOptions;
use inlet_tests::cli::{Outcome, Project};
use inlet_tests::memory::Memory;
use inlet_tests::source::{Answer, Request, TestSource};
use serde_json::{Value, json};

pub fn import(project: &Project, arguments: &[&str]) -> String {
    let package = project.inlet(&[&["discover"], arguments].concat()).expect_status(0).stdout;
    project.write("inlet.yaml", &package);
    let run = project.inlet(&["run"]);
    assert_eq!(run.status, Some(0), "{package}\n{run:?}");
    package
}

pub fn texts(project: &Project, query: &str) -> Vec<String> {
    let database = project.database();
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

/// Ten of 25 rows.
fn rows_from(start: usize) -> Value {
    (start..25).take(10).map(|id| json!({ "id": id, "name": format!("row {id}") })).collect()
}

fn number(request: &Request, name: &str, default: usize) -> usize {
    request.param(name).and_then(|text| text.trim_start_matches('c').parse().ok()).unwrap_or(default)
}

#[tokio::test(flavor = "multi_thread")]
async fn paging_is_found_by_following_it() {
    type Handler = fn(&Request) -> Answer;
    let styles: [(&str, Handler); 7] = [
        ("type: nextUrl, urlPath: links.next", |request| {
            let at = number(request, "at", 0);
            Answer::json(
                json!({ "data": rows_from(at), "links": { "next": (at < 20).then(|| format!("?at={}", at + 10)) } }),
            )
        }),
        ("param: page_token, cursorPath: next_page_token", |request| {
            let at = number(request, "page_token", 0);
            Answer::json(
                json!({ "items": rows_from(at), "next_page_token": (at < 20).then(|| format!("c{}", at + 10)) }),
            )
        }),
        ("type: offset, param: skip, totalPath: total", |request| {
            Answer::json(json!({ "results": rows_from(number(request, "skip", 0)), "total": 25 }))
        }),
        ("type: page, param: page, start: 0", |request| Answer::json(rows_from(number(request, "page", 0) * 10))),
        ("type: page, param: page, totalHeader: x-total-count", |request| {
            Answer::json(rows_from(number(request, "page", 1).saturating_sub(1) * 10)).header("x-total-count", 25)
        }),
        ("param: starting_after, cursorField: id, hasMorePath: has_more", |request| {
            let at = request.param("starting_after").map_or(0, |_| number(request, "starting_after", 0) + 1);
            Answer::json(json!({ "data": rows_from(at), "has_more": at < 15 }))
        }),
        ("type: linkHeader", |request| {
            let at = number(request, "at", 0);
            let link = if at < 20 { format!("<?at={}>; rel=\"next\"", at + 10) } else { String::new() };
            Answer::json(rows_from(at)).header("link", link)
        }),
    ];
    for (pagination, handler) in styles {
        let (source, project) = (TestSource::start().await, Project::empty());
        source.route("/api/things/", handler);
        let package = import(&project, &[&format!("{}/api/things/", source.url())]);
        assert!(package.contains(pagination), "{package}");
        assert_eq!(texts(&project, "SELECT name FROM thing").len(), 25, "{package}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn pages_that_cannot_be_reached_are_named_and_not_passed_over() {
    let source = TestSource::start().await;
    source.rows("/things", json!({ "data": rows_from(0), "total": 25 }));
    let found = Project::empty().inlet(&["discover", &format!("{}/things", source.url())]).expect_status(3);
    assert!(found.stderr.contains("`total` is 25") && found.stdout.starts_with("# There are more rows"), "{found:?}");
    Project::new(&found.stdout).inlet(&["run"]).expect_status(1);
}

#[tokio::test(flavor = "multi_thread")]
async fn nested_lists_become_entities_that_refer_to_their_parent() {
    let (source, project) = (TestSource::start().await, Project::empty());
    let orders = json!([
        { "id": "a", "customer": { "name": "Ada" }, "tags": ["x"], "notes": [{ "text": "hi" }, { "text": "hi" }],
          "lines": [{ "no": 1, "price": 2, "taxes": [{ "code": "VAT", "rate": 0.2 }] }, { "no": 2, "price": 3 }] },
        { "id": "b", "customer": null, "lines": [{ "no": 1, "price": 2.5, "taxes": [{ "code": "VAT", "rate": 0.1 }] }] },
    ]);
    source.rows("/orders", orders);
    let package = import(&project, &[&format!("{}/orders", source.url())]);
    insta::assert_snapshot!(package.replace(source.url(), "http://source"));
    let taxes = r#"SELECT o.sourceId || l.no || ' ' || l.price || ' ' || t.rate FROM orderLineTax t
        JOIN orderLine l ON l.id = t.orderLine JOIN "order" o ON o.id = l."order" ORDER BY 1"#;
    assert_eq!(texts(&project, taxes), ["a1 2 0.2", "b1 2.5 0.1"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_format_gives_exact_values() {
    let answers = [
        "Export\n\nNo;Day;Price\r\n007;31.01.2024;1.234,50\r\n7;01.02.2024;2,5\r\n",
        "{\"no\":\"007\",\"day\":\"2024-01-31\",\"price\":1234.50}\n{\"no\":\"7\",\"day\":\"2024-02-01\",\"price\":2.5}\n",
        r#"{"columns":["no","day","price"],"rows":[["007","1/31/2024",1234.50],["7","2/1/2024",2.5]]}"#,
        r#"{"values":[["no","day","price"],["007","2024-01-31","1234.50"],["7","2024-02-01","2.5"]]}"#,
        r#"<export><sales><sale no="007"><day>31 Jan 2024</day><price>1234.50</price><parts><part sku="a"/></parts></sale>
           <sale no="7"><day>1 Feb 2024</day><price>2.5</price><parts><part sku="a"/><part sku="b"/></parts></sale></sales></export>"#,
    ];
    for answer in answers {
        let (source, project) = (TestSource::start().await, Project::empty());
        source.answers("/sales", [Answer::bytes("text/plain", answer)]);
        let package = import(&project, &[&format!("{}/sales", source.url())]);
        let sales = texts(&project, "SELECT no || ' ' || day || ' ' || price FROM sale ORDER BY 1");
        assert_eq!(sales, ["007 2024-01-31 1234.50", "7 2024-02-01 2.5"], "{package}");
        if answer.starts_with('<') {
            assert_eq!(texts(&project, "SELECT sku FROM salePart ORDER BY 1"), ["a", "a", "b"]);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn rows_without_a_key_are_all_imported() {
    let (source, project) = (TestSource::start().await, Project::empty());
    source.rows("/marks", json!([{ "a": "x", "b": null }, { "a": "x", "b": "y" }, { "a": null, "b": "y" }]));
    assert!(import(&project, &[&format!("{}/marks", source.url())]).contains("no key was found"));
    assert_eq!(texts(&project, "SELECT id FROM mark").len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn names_and_parameters_stay_text() {
    let (source, project) = (TestSource::start().await, Project::empty());
    let names =
        ["a: b # c", "x`) + now(", "line\nbreak\u{1b}", "{deltaSince}", "null", "x-note", "ID", "a.b", "\"", "名前"];
    let row =
        names.iter().map(|name| ((*name).to_owned(), json!(format!("<{name}>")))).chain([("id".to_owned(), json!(1))]);
    source.rows("/odd", json!([row.collect::<Value>()]));
    import(&project, &[&format!("{}/odd?q=%7Bname%7D:%20%23&q=null&empty=", source.url())]);
    assert_eq!(source.targets().last().unwrap(), "/odd?q={name}: #&q=null&empty=");
    let record = project.inlet(&["records", "odd", "--json"]).expect_status(0).stdout;
    for name in names {
        assert!(record.contains(&json!(format!("<{name}>")).to_string()), "{name} in {record}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn credentials_are_sent_and_never_printed() {
    let source = TestSource::start().await;
    source.route("/things", |request| {
        let has_all = request.param("api_key").as_deref() == Some("marked-key")
            && request.header("x-tenant") == Some("marked-tenant")
            && ["Bearer marked-token", "Basic bWU6bWFya2VkLXB3"].map(Some).contains(&request.header("authorization"));
        if has_all {
            Answer::json(rows_from(22))
        } else {
            Answer::json(json!({ "echo": request.query })).with_status(401)
        }
    });
    let url = format!("{}/things?api_key=marked-key", source.url());
    let with_user = url.replace("://", "://me:marked-pw@");
    let secrets = "TENANT=marked-tenant\nTOKEN=marked-token\n";
    for (arguments, status) in [
        (vec![url.as_str(), "--bearer", "TOKEN"], 0),
        (vec![&with_user], 0),
        (vec![&url], 1),
        (vec![&url, "--bearer", "marked-token"], 2),
        (vec![&url, "--basic", "marked-pw"], 2),
        (vec![with_user.trim_start_matches("http://")], 2),
    ] {
        let project = Project::empty();
        project.write(".env", secrets);
        let found =
            project.inlet(&[&["discover", "--header", "X-Tenant=TENANT"], &*arguments].concat()).expect_status(status);
        assert!(!format!("{found:?}").contains("marked"), "{found:?}");
        if status == 0 {
            assert!(found.stderr.contains("Set the secret SOURCE_API_KEY"), "{found:?}");
            project.write(
                ".env",
                &format!("{secrets}SOURCE_API_KEY=marked-key\nSOURCE_USER=me\nSOURCE_PASSWORD=marked-pw"),
            );
            project.write("inlet.yaml", &found.stdout);
            project.inlet(&["run"]).expect_status(0);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pasted_sample_runs_once_its_address_is_set() {
    let source = TestSource::start().await;
    let sample = json!({ "people": rows_from(22), "teams": [{ "code": "a" }], "errors": [{ "id": 1 }] });
    source.rows("/all", json!({ "people": sample["people"], "teams": sample["teams"], "errors": [] }));
    let project = Project::new("not: [a package").with_env("SOURCE_URL", &format!("{}/all", source.url()));
    project.write("sample", &sample.to_string());
    let paste =
        |arguments| Outcome::of(project.command(arguments).stdin(File::open(project.path().join("sample")).unwrap()));
    assert!(paste(&["discover", "-"]).expect_status(2).stderr.contains("Pick with --records: people, teams."));
    assert!(paste(&["discover", "-", "--records", "team"]).expect_status(2).stderr.contains("no rows at `team`"));
    project.write("inlet.yaml", &paste(&["discover", "-", "--records", "teams"]).expect_status(0).stdout);
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(texts(&project, "SELECT code FROM team"), ["a"]);
}

#[tokio::test]
async fn a_bound_that_the_source_ignores_is_not_sent() {
    let source = TestSource::start().await;
    source.rows(
        "/things",
        json!([{ "id": 1, "updatedAt": "2024-01-01T00:00:00Z" }, { "id": 2, "updatedAt": "2024-02-01T00:00:00Z" }]),
    );
    let (ports, url) = (Memory::new().ports(), format!("{}/things", source.url()));
    let found = tokio::spawn(async move {
        inlet_discover::from_url(&ports, &|_| unreachable!(), &url, &DiscoverOptions::default()).await
    });
    assert!(found.await.unwrap().unwrap().package.contains("incremental: { field: updatedAt } #"));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_index_that_counts_from_1_gets_its_start() {
    for refuses_0 in [false, true] {
        let (source, project) = (TestSource::start().await, Project::empty());
        source.route("/Users", move |request| match number(request, "startIndex", 1) {
            0 if refuses_0 => Answer::status(400),
            index => Answer::json(json!({ "totalResults": 20, "Resources": rows_from(4 + index.max(1)) })),
        });
        let package = import(&project, &[&format!("{}/Users", source.url())]);
        assert!(package.contains("param: startIndex, start: 1"), "{package}");
        assert_eq!(texts(&project, "SELECT name FROM resource").len(), 20, "{package}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_less_common_shapes_are_found() {
    type Handler = fn(&Request) -> Answer;
    let shapes: [(&str, Handler); 3] = [
        ("isLastPath: end_of_stream", |request| {
            let at = number(request, "cursor", 0);
            let (cursor, is_last) = (format!("c{}", at + 10), at >= 20);
            Answer::json(json!({ "things": rows_from(at), "after_cursor": cursor, "end_of_stream": is_last }))
        }),
        ("absentRecords: empty", |request| {
            let rows = rows_from(number(request, "page", 1).saturating_sub(1) * 10);
            Answer::json(json!({ "data": rows.get(0).map(|_| &rows) }))
        }),
        ("keyAs: id", |_| {
            let rows = (0..25).map(|id| (format!("t{id}"), json!({ "name": "equal" })));
            Answer::json(json!({ "data": Value::Object(rows.collect()) }))
        }),
    ];
    for (setting, handler) in shapes {
        let (source, project) = (TestSource::start().await, Project::empty());
        source.route("/things", handler);
        let package = import(&project, &[&format!("{}/things", source.url())]);
        assert!(package.contains(setting), "{package}");
        assert_eq!(texts(&project, "SELECT name FROM thing").len(), 25, "{package}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_parameter_is_taken_for_deltas_only_if_it_filters_by_the_change_stamp() {
    let source = TestSource::start().await;
    source.route("/things", |request| {
        let day = |day: usize| format!("2024-01-{day:02}T00:00:00Z");
        let rows = (1..=8)
            .map(|id| json!({ "id": id, "created_at": day(if id == 8 { 8 } else { 1 }), "updated_at": day(id) }));
        let passes = |row: &Value, stamp: &str, param| row[stamp].as_str() > request.param(param).as_deref();
        let rows = rows.filter(|row| passes(row, "created_at", "since") && passes(row, "updated_at", "updated_after"));
        Answer::json(rows.collect::<Value>())
    });
    let package = import(&Project::empty(), &[&format!("{}/things", source.url())]);
    assert!(package.contains("incremental: { field: updated_at, arg: updated_after }"), "{package}");
}

#[tokio::test(flavor = "multi_thread")]
async fn false_for_an_empty_text_or_date_is_null() {
    let (source, project) = (TestSource::start().await, Project::empty());
    let row = |id, phone: Value, born: Value| json!({ "id": id, "phone": phone, "born": born, "active": id == 1 });
    source.rows("/partners", json!([row(1, "0".into(), "1990-01-31".into()), row(2, false.into(), false.into())]));
    let package = import(&project, &[&format!("{}/partners", source.url())]);
    assert!(package.contains("born: date") && package.contains("active: boolean"), "{package}");
    let stored = texts(&project, "SELECT quote(phone) || ' ' || quote(born) FROM partner ORDER BY sourceId");
    assert_eq!(stored, ["'0' '1990-01-31'", "NULL NULL"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_feed_with_one_item_gives_that_item() {
    let links = r#"<link href="/a"/><link href="/b"/>"#;
    for feed in [
        format!("<feed>{links}<entry><id>e1</id><title>Only</title></entry></feed>"),
        format!("<rss><channel>{links}<item><guid>e1</guid><title>Only</title></item></channel></rss>"),
    ] {
        let (source, project) = (TestSource::start().await, Project::empty());
        source.answers("/posts", [Answer::bytes("application/xml", feed)]);
        let package = import(&project, &[&format!("{}/posts", source.url())]);
        let entity = package.split("entities:\n  - key: ").nth(1).unwrap().lines().next().unwrap();
        assert_eq!(texts(&project, &format!("SELECT title FROM {entity}")), ["Only"], "{package}");
    }
}

#[test]
fn a_derived_type_may_repeat_its_bases_key() {
    let metadata = r#"<Edmx Version="4.0"><DataServices><Schema Namespace="S">
        <EntityType Name="Base"><Key><PropertyRef Name="No"/></Key><Property Name="No" Type="Edm.String"/></EntityType>
        <EntityType Name="User" BaseType="S.Base"><Key><PropertyRef Name="No"/></Key><Property Name="Mail" Type="Edm.String"/></EntityType>
        <EntityContainer><EntitySet Name="Users" EntityType="S.User"/></EntityContainer></Schema></DataServices></Edmx>"#;
    let project = Project::empty();
    project.write("metadata.xml", metadata);
    let package = project.inlet(&["discover", "metadata.xml"]).expect_status(0).stdout;
    assert!(package.contains("primaryKey: No\n") || package.contains("primaryKey: \"No\"\n"), "{package}");
}

#[test]
fn a_sample_with_a_malformed_value_is_discovered() {
    let project = Project::empty();
    project.write("items.json", r#"{ "data": [{ "id": 1, "price": 1.5 }, { "id": 2, "price": NaN }] }"#);
    let package = project.inlet(&["discover", "items.json"]).expect_status(0).stdout;
    assert!(package.contains("price: decimal"), "{package}");
}

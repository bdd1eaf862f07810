//! The vendor examples, against stand-ins that page, filter and throttle as those vendors describe.

use std::fs;

use inlet_tests::cli::{Project, repository};
use inlet_tests::source::{Answer, Request, TestSource};
use serde_json::{Value, json};

fn example(name: &str, edit: impl Fn(String) -> String) -> Project {
    let read = |file: &str| edit(fs::read_to_string(repository().join("examples").join(name).join(file)).unwrap());
    let project = Project::new(&read("inlet.yaml"));
    project.write(&format!("connectors/{name}.yaml"), &read(&format!("connectors/{name}.yaml")));
    project.with_env(&format!("{}_TOKEN", name.to_uppercase()), "stand-in-token")
}

fn page_of(rows: &[Value], request: &Request, first_page: usize) -> Value {
    let number = |name| request.param(name).unwrap().parse::<usize>().unwrap();
    rows.iter().skip((number("page") - first_page) * number("pageSize")).take(number("pageSize")).cloned().collect()
}

fn if_authorized(request: &Request, answer: Answer) -> Answer {
    if request.header("authorization") == Some("Bearer stand-in-token") { answer } else { Answer::status(401) }
}

fn column(project: &Project, query: &str) -> Vec<String> {
    let database = project.database();
    let mut statement = database.prepare(query).unwrap();
    statement.query_map([], |row| row.get(0)).and_then(Iterator::collect).unwrap()
}

fn serve_as_awork(source: &TestSource, path: &str, rows: &[Value]) {
    let rows = rows.to_vec();
    source.route(path, move |request| {
        let filter = request.param("filterby");
        let since = filter.as_ref().map(|it| it.strip_prefix("updatedOn ge datetime'")?.strip_suffix('\''));
        let since = match since {
            None => "",
            Some(Some(since)) if since.parse::<chrono::NaiveDateTime>().is_ok() => since,
            Some(_) => return Answer::status(400),
        };
        let rows: Vec<_> = rows.iter().filter(|row| row["updatedOn"].as_str().unwrap() >= since).cloned().collect();
        if_authorized(request, Answer::json(page_of(&rows, request, 1)).header("aw-totalitems", rows.len()))
    });
}

fn time_entry(id: u32, project: Option<&str>, day: &str, minutes: u32, is_billable: bool) -> Value {
    json!({ "id": format!("t{id}"), "projectId": project, "startDateLocal": format!("{day}T00:00:00Z"),
        "duration": minutes * 60, "isBillable": is_billable, "updatedOn": format!("2024-02-0{id}T08:00:00Z") })
}

#[tokio::test(flavor = "multi_thread")]
async fn awork_gives_projects_with_members_and_hours_by_week() {
    let source = TestSource::start().await;
    let member =
        |id, name| json!({ "id": format!("m-{id}"), "userId": id, "firstName": name, "projectRoleName": "Admin" });
    let mut projects = [
        json!({ "id": "p1", "name": "Site", "companyId": "c1", "projectStatus": { "name": "Running" },
            "members": [member("u2", "Bo"), member("u1", "Ada")], "updatedOn": "2024-01-02T08:00:00Z" }),
        json!({ "id": "p2", "name": "Own", "members": [], "updatedOn": "2024-01-03T08:00:00Z" }),
    ];
    let mut entries = [
        time_entry(1, Some("p1"), "2024-01-01", 90, true),
        time_entry(2, Some("p1"), "2024-01-07", 45, false),
        time_entry(3, Some("p1"), "2024-01-08", 15, true),
        time_entry(4, None, "2024-01-08", 60, true),
        time_entry(5, Some("p2"), "2024-01-09", 30, false),
    ];
    serve_as_awork(
        &source,
        "/companies",
        &[json!({ "id": "c1", "name": "Acme", "updatedOn": "2024-01-01T08:00:00Z" })],
    );
    serve_as_awork(&source, "/projects", &projects);
    serve_as_awork(&source, "/timeentries", &entries);
    let project = example("awork", |text| {
        text.replace("https://api.awork.com/api/v1", source.url()).replace("size: 500", "size: 2")
    });
    let teams = "SELECT project.name || ' for ' || coalesce(company.name, 'us') || ': ' ||
            coalesce((SELECT group_concat(value ->> 'name') FROM json_each(members)), '')
        FROM project LEFT JOIN company ON company.id = project.company ORDER BY project.aworkId";
    let weeks = "SELECT format('%s %s %.2f %.2f %d', project.name, monday, hours, billableHours, entries)
        FROM week JOIN project ON project.id = week.project ORDER BY projectId, monday";

    let runs = project.inlet(&["run", "--json"]).expect_status(0).json();
    assert_eq!(runs.iter().map(|run| &run["importer"]).collect::<Vec<_>>(), ["projects", "times"]);
    assert_eq!(column(&project, teams), ["Site for Acme: Ada,Bo", "Own for us: "]);
    let others = ["Site 2024-01-08 0.25 0.25 1", "Own 2024-01-08 0.50 0.00 1"];
    assert_eq!(column(&project, weeks), ["Site 2024-01-01 2.25 1.50 2", others[0], others[1]]);

    (projects[0]["members"], projects[0]["updatedOn"]) = (json!([member("u1", "Ada")]), json!("2024-03-01T08:00:00Z"));
    (entries[1]["duration"], entries[1]["updatedOn"]) = (json!(3600), json!("2024-03-01T08:00:00Z"));
    serve_as_awork(&source, "/projects", &projects);
    serve_as_awork(&source, "/timeentries", &entries);
    source.forget_requests();
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(column(&project, teams), ["Site for Acme: Ada", "Own for us: "]);
    assert_eq!(column(&project, weeks), ["Site 2024-01-01 2.50 1.50 2", others[0], others[1]]);
    let asks_for_changes = |request: &Request| request.path != "/projects" || request.param("filterby").is_some();
    assert!(source.requests().iter().all(asks_for_changes), "{:#?}", source.targets());
}

/// Lists the even vendors up to `last` as active, and throttles the first request.
fn serve_as_celonis(source: &TestSource, first: usize, last: usize) {
    let is_throttling = std::sync::atomic::AtomicBool::new(true);
    source.route("/intelligence/api/knowledge-models/purchasing-km/records/VENDOR/data", move |request| {
        if is_throttling.swap(false, std::sync::atomic::Ordering::Relaxed) {
            return Answer::status(429).header("x-ratelimit-reset", 1);
        }
        let is_filtered = request.param("filterExpr").is_some_and(|filter| filter == "active eq true");
        let ids = (first..=last).filter(|id| id % 2 == 0 || !is_filtered);
        let rows: Vec<_> =
            ids.map(|id| json!({ "id": format!("{id:05}"), "name": "Acme", "open_amount": 12.5 })).collect();
        let data = page_of(&rows[..rows.len().min(5000)], request, 0);
        if_authorized(request, Answer::json(json!({ "total": rows.len(), "content": { "data": data } })))
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn celonis_gives_the_filtered_rows_and_its_cap_deletes_nothing() {
    let source = TestSource::start().await;
    let project = example("celonis", |text| text).with_env("CELONIS_URL", source.url());
    let vendors = "SELECT count(*) || ' from ' || min(number) FROM vendor";
    serve_as_celonis(&source, 1, 1100);
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(column(&project, vendors), ["550 from 00002"]);

    serve_as_celonis(&source, 3, 11_000);
    let outcome = project.inlet(&["run"]).expect_status(3);
    assert!((outcome.stdout + &outcome.stderr).contains("counts 5499 rows and sent 5000"));
    assert_eq!(column(&project, vendors), ["5001 from 00002"]);
}

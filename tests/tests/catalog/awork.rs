use inlet_tests::source::Answer;
use serde_json::json;

use crate::harness::{Trial, column};
use crate::stand_in::*;

pub const VENDOR: Vendor = Vendor {
    key: "awork",
    credentials: BEARER,
    tables: &[
        (
            "companies",
            3,
            |it| json!({ "id": format!("c{}", it.n), "name": it.name("Company"), "updatedOn": it.stamp() }),
        ),
        ("projects", 4, |it| {
            let member = |user, name| {
                json!({ "id": format!("m{}{user}", it.n), "userId": user,
                "firstName": name, "projectRoleName": "Admin" })
            };
            json!({ "id": format!("p{}", it.n), "name": it.name("Project"), "companyId": (it.n == 1).then_some("c1"),
                "projectStatus": { "name": "Running" }, "members": [member("u2", "Bo"), member("u1", "Ada")],
                "updatedOn": it.stamp() })
        }),
        ("tasks", 4, |it| {
            json!({ "id": format!("k{}", it.n), "name": it.name("Task"), "projectId": "p1",
                "taskStatus": { "name": "To do" }, "updatedOn": it.stamp() })
        }),
        // A quarter of an hour on each of 14 days in turn, from a Monday. The last ones have no project.
        ("timeentries", 510, |it| {
            json!({ "id": format!("t{}", it.n), "projectId": (it.n <= 28).then_some("p1"), "userId": "u1",
                "duration": 900,
                "startDateLocal": format!("2024-01-{:02}T00:00:00Z", (it.n - 1) % 14 + 1),
                "isBillable": it.n <= 14, "updatedOn": it.stamp() })
        }),
        ("users", 2, |it| json!({ "id": format!("u{}", it.n), "firstName": "Ada", "lastName": "King" })),
    ],
    answer,
    throttled: || Answer::status(429).header("ratelimit-reset", 1),
    throttles_at: &["timeentries?page=2"],
    names_pause: true,
};

fn answer(call: &Call) -> Reply {
    let since = |filter: String| in_utc(within(&filter, "updatedOn ge datetime'", "'")?, "%Y-%m-%dT%H:%M:%S%.f");
    let since = call.param("filterby").map(since).transpose()?;
    let rows = match call.below("/api/v1/")?[..] {
        ["projects", id] => return ok(call.row("projects", id)?),
        ["projects", id, "projecttasks"] => {
            call.rows("tasks", since)?.into_iter().filter(|it| it["projectId"] == id).collect()
        }
        [table] => call.rows(table, since)?,
        _ => return Err(not_found()),
    };
    let (number, size) = (call.number("page", 1)?, call.number("pageSize", 10)?);
    ensure(number >= 1 && size <= 1000, "page")?;
    Ok(Answer::json(json!(page(&rows, (number - 1) * size, size).0)).header("aw-totalitems", rows.len()))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delta_filters_by_the_last_change() {
    let trial =
        Trial::import(&VENDOR, &[("company", 3), ("project", 4), ("task", 4), ("timeEntry", 510), ("user", 2)]).await;

    trial.edit("tasks", 1, "/taskStatus/name", "Done");
    trial.edit("timeentries", 1, "/duration", 60);
    trial.delta(&["companies", "tasks", "timeentries"]);
    trial.expect("task", "k1", "status", "Done");
    trial.expect("timeEntry", "t1", "seconds", "60");

    trial.delete("projects", 2);
    trial.delete("timeentries", 2);
    trial.full(2);
    trial.expect_gone("project", "p2");
    trial.expect_gone("timeEntry", "t2");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_example_gives_projects_with_members_and_hours_by_week() {
    let trial = Trial::start(&VENDOR, include_str!("../../../examples/awork/inlet.yaml")).await;
    let teams = "SELECT project.name || ' for ' || coalesce(company.name, 'us') || ': ' ||
            (SELECT group_concat(value ->> 'name') FROM json_each(members))
        FROM project LEFT JOIN company ON company.id = project.company ORDER BY project.aworkId LIMIT 2";
    let weeks = "SELECT format('%s %s %.2f %.2f %d', project.name, monday, hours, billableHours, entries)
        FROM week JOIN project ON project.id = week.project ORDER BY monday";
    let second_week = "Project 1 2024-01-08 3.50 1.75 14";

    assert_eq!(trial.sync(&[]).iter().map(|run| &run["importer"]).collect::<Vec<_>>(), ["projects", "times"]);
    assert_eq!(column(&trial.project, teams), ["Project 1 for Company 1: Ada,Bo", "Project 2 for us: Ada,Bo"]);
    assert_eq!(column(&trial.project, weeks), ["Project 1 2024-01-01 3.50 1.75 14", second_week]);

    trial.edit("projects", 1, "/members/0/firstName", "Cy");
    trial.edit("timeentries", 1, "/duration", 1800);
    trial.delta(&["companies", "projects"]);
    assert_eq!(column(&trial.project, teams), ["Project 1 for Company 1: Ada,Cy", "Project 2 for us: Ada,Bo"]);
    assert_eq!(column(&trial.project, weeks), ["Project 1 2024-01-01 3.75 2.00 14", second_week]);
}

//! Gitea needs no stand-in, since the real server runs here. It never throttles.

use inlet_tests::cli::Project;
use inlet_tests::gitea::Gitea;
use serde_json::json;

use crate::harness::{column, expect_records, project, starting_package, sync};

pub const KEY: &str = "gitea";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs micromamba; .ci/run includes it"]
async fn the_real_server_gives_an_import_a_delta_and_a_delete() {
    let gitea = Gitea::start();
    gitea.fill().await;
    for state in ["open", "closed"] {
        gitea.post("/repos/acme/web/milestones", json!({ "title": state, "state": state })).await;
    }
    gitea.patch("/repos/acme/App", json!({ "has_issues": false, "has_pull_requests": false })).await;
    gitea.patch("/repos/acme/old", json!({ "archived": true })).await;
    let project = project(KEY, &starting_package(KEY), &gitea.server.url());
    let project = project.with_env("GITEA_ORG", "acme").with_env("GITEA_TOKEN", &gitea.token);
    sync(&project, &[]);
    expect_records(&project, &[("repository", 3), ("issue", 13), ("comment", 9), ("label", 3), ("milestone", 2)]);

    gitea.patch("/repos/acme/web/issues/1", json!({ "title": "Renamed", "state": "closed" })).await;
    gitea.post("/repos/acme/web/issues/4/comments", json!({ "body": "New" })).await;
    let requests = gitea.server.requests_during(|| drop(sync(&project, &[]))).await;
    let lists: Vec<_> = requests.iter().filter(|it| it.contains("/issues")).collect();
    assert!(lists.len() >= 4 && lists.iter().all(|it| it.contains("since=")), "{requests:#?}");
    assert_eq!(
        column(&project, "SELECT title FROM issue WHERE state = 'closed' ORDER BY number"),
        ["Renamed", "Issue 5"]
    );
    assert_eq!(column(&project, "SELECT issueNumber FROM comment WHERE body = 'New'"), ["4"]);

    gitea.delete("/repos/acme/web/issues/2").await;
    sync(&project, &["--full"]);
    expect_records(&project, &[("repository", 3), ("issue", 12), ("comment", 9), ("label", 3), ("milestone", 2)]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs micromamba; .ci/run includes it"]
async fn its_swagger_description_gives_a_package_that_imports_repositories_and_issues() {
    let gitea = Gitea::start();
    gitea.fill().await;
    gitea.patch("/repos/acme/App", json!({ "has_issues": false, "has_pull_requests": false })).await;
    let (project, url) = (Project::new("").with_env("TOKEN", &gitea.token), gitea.server.url() + "/swagger.v1.json");
    let found = project.inlet(&["discover", &url, "--bearer", "TOKEN", "--records", "repos/{owner}/{repo}/issues"]);
    project.write("inlet.yaml", &found.expect_status(0).stdout);
    project.inlet(&["run"]).expect_status(0);
    let issues =
        "SELECT r.name || ' ' || count(i.id) FROM repo r LEFT JOIN repoIssue i ON i.repo = r.id GROUP BY r.name";
    assert_eq!(column(&project, issues), ["App 0", "notes 0", "old 1", "web 12"]);

    gitea.patch("/repos/acme/web/issues/1", json!({ "title": "Renamed", "state": "closed" })).await;
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(
        column(&project, "SELECT title FROM repoIssue WHERE state = 'closed' ORDER BY number"),
        ["Renamed", "Issue 5"]
    );
}

//! Each mistake gets its cause, a remedy and the right exit status, and costs no record.

use std::fs;
use std::path::Path;

use inlet_tests::cli::Project;
use inlet_tests::source::Answer;

use crate::shop::{TOKEN, names, package, rename_first, shop};

#[track_caller]
fn assert_refused(project: &Project, command: &[&str], status: i32, words: &[&str]) {
    let stderr = project.inlet(command).expect_status(status).stderr;
    assert!(words.iter().all(|word| stderr.contains(word)), "{stderr}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_package_gets_all_its_mistakes_and_runs_nothing() {
    let (project, source) = shop().await;
    project.write(
        "inlet.yaml",
        &project.read("inlet.yaml").replace("retries", "retrys").replace("target: name", "target: nmae"),
    );
    for command in ["validate", "run", "push"] {
        assert_refused(&project, &[command], 2, &["inlet.yaml:8", "`retries`", "inlet.yaml:16", "`name`"]);
    }
    let lines: Vec<_> = project
        .inlet(&["validate", "--json"])
        .expect_status(2)
        .json()
        .iter()
        .map(|mistake| mistake["line"].as_u64())
        .collect();
    assert_eq!((lines, source.requests().len()), (vec![Some(8), Some(16)], 0));
    assert_refused(&Project::empty(), &["run"], 2, &["inlet.yaml"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_name_is_wrong_usage() {
    let (project, _source) = shop().await;
    assert_refused(&project, &["run", "epr"], 2, &["Did you mean `erp`?"]);
    assert_refused(&project, &["records", "customers"], 2, &["Did you mean `customer`?"]);
    assert_refused(&project, &["preview", "orders"], 2, &["It has: customers."]);
    assert_refused(&project, &["undo", "nothing"], 2, &["`inlet runs`"]);
    assert_refused(&project, &["resolve", "nothing", "--take", "local"], 2, &["`inlet items`"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_that_fails_is_named_and_no_record_is_lost() {
    let (project, source) = shop().await;
    project.write("inlet.yaml", &(project.read("inlet.yaml") + "          missing: delete\n"));
    project.inlet(&["run"]).expect_status(0);
    source.route("/customers", |_| Answer::status(401));
    assert_refused(&project, &["run"], 1, &["stream `customers`", "401", "auth"]);
    source.route("/customers", |_| Answer::bytes("text/html", "<!DOCTYPE html><title>Sign in</title>"));
    assert_refused(&project, &["run"], 1, &["HTML"]);
    assert_eq!(project.inlet(&["run", "--json"]).json()[0]["status"], "failed");
    project.write(".env", "");
    assert_refused(&project, &["run"], 1, &["ERP_KEY", ".env"]);

    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    project.write("inlet.yaml", &package(&format!("http://{closed}")));
    project.write(".env", "ERP_KEY=long-enough");
    assert_refused(&project, &["run"], 1, &[&closed.to_string(), "Check the address"]);
    assert_eq!(names(&project), "Ada Bo");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_value_that_does_not_fit_is_named_with_its_remedy() {
    let (project, source) = shop().await;
    source.rows("/customers", r#"[{"id":1,"name":"Ada","credit":"1,234"},{"id":2,"name":"Bo"}]"#);
    project.inlet(&["run"]).expect_status(3);
    let items = project.inlet(&["items"]).expect_status(0).stdout;
    assert!(items.contains("1 rejected row in customers: credit:") && items.contains("1,234"), "{items}");
    assert_eq!(names(&project), "Bo");
}

fn all_bytes(folder: &Path) -> Vec<u8> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { all_bytes(&path) } else { fs::read(path).unwrap() }).collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_the_source_echoes_is_in_no_output_and_no_stored_state() {
    let (project, source) = shop().await;
    let mut seen = String::new();
    let mut look = |status| {
        for (command, status) in [
            (&["run"][..], Some(status)),
            (&["preview", "customers", "--json"], None),
            (&["runs", "--json"], Some(0)),
            (&["items", "--json"], Some(0)),
        ] {
            let outcome = project.inlet(command);
            assert!(status.is_none_or(|status| outcome.status == Some(status)), "{outcome:?}");
            seen += &(outcome.stdout + &outcome.stderr);
        }
    };
    source.route("/customers", |request| {
        Answer::json(serde_json::json!([{ "id": 1, "credit": TOKEN, "self": request.target() }]))
    });
    look(3);
    source.route("/customers", |request| {
        Answer::bytes("text/plain", format!("{} is wrong, and so is {TOKEN}", request.target())).with_status(400)
    });
    look(1);
    seen += &String::from_utf8_lossy(&all_bytes(&project.path().join(".inlet")));
    assert!(seen.contains("is wrong, and so is") && !seen.contains("s3cret"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_is_rejected_if_its_record_would_hold_an_echoed_secret() {
    let (credit, key) = ("{ target: credit }", "{ field: number, expr: id }");
    for (from, to, is_rejected, notes) in [
        (credit, credit, false, ""),
        (credit, "{ target: note, expr: link }", true, "/plain"),
        (key, "{ field: note, expr: link }", true, "/plain"),
        (credit, r#"{ target: note, expr: "first(split(link, '?'))" }"#, false, "/customers /plain"),
    ] {
        let (project, source) = shop().await;
        project.write("inlet.yaml", &project.read("inlet.yaml").replace(from, to));
        source.route("/customers", |request| {
            Answer::json(serde_json::json!([
                { "id": 1, "name": "Ada", "credit": 1, "link": request.target() },
                { "id": 2, "name": "Bo", "credit": 0, "link": "/plain" },
            ]))
        });
        let preview = project.inlet(&["preview", "customers", "--json"]);
        let run = project.inlet(&["run"]).expect_status(if is_rejected { 3 } else { 0 });
        let runs = project.inlet(&["runs", "--json"]).expect_status(0);
        let items = project.inlet(&["items", "--json"]).expect_status(0);
        assert_eq!(items.stdout.contains("a mapped value holds"), is_rejected, "{to}: {items:?}");
        assert_eq!(names(&project), if is_rejected { "Bo" } else { "Ada Bo" }, "{to}");
        let query = "SELECT coalesce(group_concat(note, ' '), '') FROM (SELECT note FROM customer ORDER BY number)";
        let stored: String = project.database().query_row(query, [], |row| row.get(0)).unwrap();
        assert_eq!(stored, notes, "{to}");

        let outputs = format!("{:?}", [preview, run, runs, items]);
        assert!(!outputs.contains("s3cret"), "{to}: {outputs}");
        project.write(".env", "");
        assert!(!String::from_utf8_lossy(&all_bytes(project.path())).contains("s3cret"), "{to}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_row_that_spells_a_short_secret_is_written_as_it_is() {
    let (project, source) = shop().await;
    project.write(".env", "ERP_KEY=Lovelaces");
    rename_first(&source, "The Lovelaces");
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(names(&project), "The Lovelaces Bo");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_misspelt_path_is_named_until_a_row_has_it() {
    let (project, source) = shop().await;
    source.rows("/customers", r#"[{"id":1,"nmae":"Ada","credit":1}]"#);
    let notices = || project.inlet(&["run", "--json"]).expect_status(0).json()[0]["notices"].to_string();
    assert!(notices().contains("no row of `customers` has `name`"));
    assert!(notices().contains("no row of `customers` has `name`"));
    source.rows("/customers", r#"[{"id":1,"name":"Ada","credit":1}]"#);
    assert!(!notices().contains("`name`"));
}

#[test]
fn no_command_prints_a_credential_beside_a_mistake() {
    let auth = "auth: { type: bearer, token: zq81xvkw93jy, tokne: 1 }";
    let project =
        Project::new(&format!("key: shop\nconnectors:\n  - key: erp\n    baseUrl: http://127.0.0.1\n    {auth}\n"));
    for arguments in [&["validate"][..], &["validate", "--json"], &["push"], &["run"]] {
        let outcome = project.inlet(arguments).expect_status(2);
        let printed = outcome.stdout + &outcome.stderr;
        assert!(printed.contains("tokne") && !printed.contains("zq81"), "{arguments:?}: {printed}");
    }
}

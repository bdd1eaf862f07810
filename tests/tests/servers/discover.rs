//! `inlet discover URL > inlet.yaml && inlet run`, with no edit in between.

use inlet_tests::cli::Project;
use inlet_tests::dataset::Dataset;
use inlet_tests::servers::Server;

use crate::{odata_service, records};

/// The records of `tables`, and no others, hold every value of their rows.
fn import(url: &str, dataset: &Dataset, tables: &[&str]) -> Project {
    let project = Project::new("");
    project.write("inlet.yaml", &project.inlet(&["discover", url]).expect_status(0).stdout);
    let runs = project.inlet(&["run", "--json"]).expect_status(0).json();
    let rows: usize = tables.iter().map(|table| dataset.tables[*table].len()).sum();
    assert_eq!(runs[0]["counts"]["created"], rows, "{url}\n{}", project.read("inlet.yaml"));
    project
}

fn import_store(url: &str, dataset: &Dataset) -> Project {
    let project = import(url, dataset, &dataset.tables.keys().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(records::figures(&project.database()), dataset.figures, "{url}");
    records::assert_invoices_equal_their_lines(&project.database());
    project
}

fn prepared() -> (Project, Dataset) {
    let (files, dataset) = (Project::empty(), Dataset::load());
    dataset.prepare(files.path());
    (files, dataset)
}

#[test]
fn whatever_address_datasette_shows_is_imported_whole() {
    let (files, dataset) = prepared();
    let server = Server::datasette(&files.path().join("chinook.db"));
    let url = |path: &str| format!("{}/{path}", server.url());
    for view in ["", ".json", ".csv", ".csv?_size=max", ".json?_shape=array&_next=1,3"] {
        let project = import(&url(&format!("chinook/PlaylistTrack{view}")), &dataset, &["PlaylistTrack"]);
        assert!(project.read("inlet.yaml").contains("arg: UpdatedAt__gte"), "{view}");
    }
    let customers = import(&url("chinook/Customer.csv"), &dataset, &["Customer"]);
    assert!(customers.read("inlet.yaml").contains("postalCode: text"));
    import_store(&url("chinook"), &dataset);
    import_store(&url("graphql"), &dataset);
}

#[test]
fn graphql_follows_foreign_keys_and_leaves_out_what_the_server_fails_on() {
    let files = Project::empty();
    let schema =
        "CREATE TABLE person (number INTEGER PRIMARY KEY, boss INTEGER REFERENCES person (number), hired DATETIME);
        INSERT INTO person VALUES (1, NULL, '2020-01-02 00:00:00'), (2, 1, '2021-01-02 00:00:00')";
    files.database().execute_batch(schema).unwrap();
    let server = Server::datasette(&files.path().join("inlet.db"));

    let project = Project::empty();
    let found = project.inlet(&["discover", &format!("{}/graphql", server.url())]).expect_status(0);
    assert!(found.stderr.contains("`person.hired` is left out"), "{}", found.stderr);
    project.write("inlet.yaml", &found.stdout);
    project.inlet(&["run"]).expect_status(0);
    let boss = project.database().query_row("SELECT bossNumber FROM person WHERE number = 2", [], |row| row.get(0));
    assert_eq!(boss, Ok(1));
}

#[test]
fn a_list_of_json_server_is_imported_whole_whichever_page_was_pasted() {
    let (files, dataset) = prepared();
    let server = Server::json_server(&files.path().join("chinook.json"));
    for query in ["", "?_page=2&_limit=50", "?_limit=70", "?_start=20&_end=30"] {
        let project = import(&format!("{}/Invoice{query}", server.url()), &dataset, &["Invoice"]);
        let package = project.read("inlet.yaml");
        assert!(package.contains("{ field: sourceId, expr: id }") && package.contains("UpdatedAt_gte"), "{package}");
    }
    let several = Project::empty().inlet(&["discover", &format!("{}/db", server.url())]).expect_status(2);
    assert!(several.stderr.contains("--records: Album, Artist, Customer"), "{}", several.stderr);
}

#[test]
fn an_odata_service_is_imported_from_its_root_an_entity_set_or_its_metadata() {
    let (files, dataset) = (Project::empty(), Dataset::load());
    let server = Server::odata(&[2, 4].map(|version| odata_service::write(&dataset, version, files.path())));
    for version in [2, 4] {
        let root = format!("{}/v{version}", server.url());
        import_store(&root, &dataset);
        import_store(&format!("{root}/$metadata"), &dataset);
        import(&format!("{root}/PlaylistTrack?$top=5"), &dataset, &["PlaylistTrack"]);
        import(&format!("{root}/Invoice?$expand=Lines"), &dataset, &["Invoice", "InvoiceLine"]);

        let project = Project::empty().with_env("METADATA_URL", &root);
        let file = files.path().join(format!("v{version}/metadata.xml"));
        project.write("inlet.yaml", &project.inlet(&["discover", file.to_str().unwrap()]).expect_status(0).stdout);
        project.inlet(&["run"]).expect_status(0);
        assert_eq!(records::figures(&project.database()), dataset.figures);
    }
}

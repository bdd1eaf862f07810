//! The music store from a workbook, and from real database servers.

use inlet_plan::DatabaseKind;
use inlet_tests::cli::Project;
use inlet_tests::dataset::Dataset;
use inlet_tests::files::deliver;
use inlet_tests::legacy::{Legacy, PASSWORD};
use serde_json::{Value, json};

use crate::records;

/// Returns how many records it has created, updated and deleted.
fn run(project: &Project) -> Value {
    let run = project.inlet(&["run", "--json"]).expect_status(0).json().remove(0);
    json!(["created", "updated", "deleted"].map(|count| &run["counts"][count]))
}

/// `change` brings the source up to date with the data set, which the SQL that it gets describes too.
async fn imports_and_follows(project: &Project, mut dataset: Dataset, change: impl AsyncFn(&Dataset, String)) {
    assert_eq!(run(project), json!([dataset.row_count(), 0, 0]));
    let database = project.database();
    assert_eq!(records::figures(&database), dataset.figures);
    records::assert_invoices_equal_their_lines(&database);

    // SQLite changes this number whenever another connection commits a change.
    let version = || database.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = version();
    assert_eq!((run(project), version()), (json!([0, 0, 0]), before));

    let statements = dataset.edit_and_delete();
    change(&dataset, statements).await;
    assert_eq!(run(project), json!([0, 1, 1]));
    assert_eq!(records::figures(&database), dataset.figures);
    let city: String =
        database.query_row("SELECT billingCity FROM invoice WHERE invoiceId = 1", [], |row| row.get(0)).unwrap();
    assert_eq!(city, "Ærøskøbing");
}

#[tokio::test]
async fn the_music_store_arrives_from_a_workbook() {
    let (project, dataset) = (Project::empty(), Dataset::load());
    Dataset::write_package(&project, "store", "api: files, baseUrl: ./inbox", |table| {
        format!("path: 'store-*.xlsx', sheet: {table}")
    });
    deliver(&project.path().join("inbox/store-1.xlsx"), dataset.workbook());
    imports_and_follows(&project, dataset, async |dataset, _| {
        deliver(&project.path().join("inbox/store-2.xlsx"), dataset.workbook())
    })
    .await;
}

async fn the_music_store_arrives_from(kind: DatabaseKind) {
    let dataset = Dataset::load();
    let legacy = Legacy::with(kind, &dataset.sql(kind)).await;
    let project = Project::empty().with_env("STORE_URL", &legacy.url());
    Dataset::write_package(&project, "store", "api: sql, baseUrl: { secret: STORE_URL }", |table| {
        format!("table: {table}")
    });

    let discovering = Project::empty().with_env(&format!("{}_PASSWORD", legacy.name.to_uppercase()), PASSWORD);
    let package = discovering.inlet(&["discover", &legacy.url()]).expect_status(0).stdout;
    assert!(!package.contains(PASSWORD), "{package}");
    discovering.write("inlet.yaml", &package);
    assert_eq!(run(&discovering), json!([dataset.row_count(), 0, 0]), "{package}");
    let joined = "SELECT count(*), sum(round(total * 100)), (SELECT count(*) FROM employee e JOIN employee boss ON boss.id = e.reportsTo)
        FROM invoice JOIN customer ON customer.id = invoice.customer JOIN employee ON employee.id = customer.supportRep";
    let found = discovering.database().query_row(joined, [], |row| <(i64, f64, i64)>::try_from(row)).unwrap();
    let figures = &dataset.figures;
    assert_eq!(found, (figures.invoices, figures.total_cents as f64, figures.employees - 1));

    imports_and_follows(&project, dataset, async |_, statements| legacy.run(&statements).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_music_store_arrives_from_postgresql_by_hand_and_by_discovery() {
    the_music_store_arrives_from(DatabaseKind::Postgres).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_music_store_arrives_from_mariadb_by_hand_and_by_discovery() {
    the_music_store_arrives_from(DatabaseKind::MySql).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_music_store_arrives_from_sqlite_by_hand_and_by_discovery() {
    the_music_store_arrives_from(DatabaseKind::Sqlite).await;
}

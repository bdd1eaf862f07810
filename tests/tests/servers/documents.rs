use inlet_tests::cli::Project;
use inlet_tests::documents::Documents;

#[test]
fn the_store_arrives_as_whole_documents_and_further_runs_write_nothing() {
    let documents = Documents::serve(Project::empty(), "{ type: sqlite }", &[]);
    documents.assert_first_run_is_right();

    // SQLite changes this number whenever another connection commits a change.
    let database = documents.project().database();
    let version = || database.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let before = version();
    assert_eq!([documents.run(&[]), documents.run(&["--full"])], [[0; 3]; 2]);
    assert_eq!(version(), before, "the target was written to");

    let served = rusqlite::Connection::open(documents.project().path().join("chinook.db")).unwrap();
    let stamp = "strftime('%Y-%m-%dT%H:%M:%SZ', 'now')";
    let moving = format!("UPDATE InvoiceLine SET InvoiceId = 2, UpdatedAt = {stamp} WHERE InvoiceLineId = 1");
    served.execute(&moving, []).unwrap();
    assert_eq!(documents.run(&[]), [0, 2, 0]);
}

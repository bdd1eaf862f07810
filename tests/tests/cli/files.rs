//! From a file to records, with no edit in between.

use inlet_plan::DatabaseKind;
use inlet_tests::cli::Project;
use inlet_tests::dataset::Dataset;
use inlet_tests::files::{deliver, gzip};
use inlet_tests::legacy::{Legacy, PASSWORD};

/// Discovers `source`, and imports.
fn imported(files: &[(&str, &[u8])], source: &str) -> Project {
    let project = Project::empty();
    files.iter().for_each(|(name, content)| deliver(&project.path().join(name), content));
    project.write("inlet.yaml", &project.inlet(&["discover", source]).expect_status(0).stdout);
    project.inlet(&["run"]).expect_status(0);
    project
}

fn ask(project: &Project, query: &str) -> String {
    let answer = project.database().query_row(&format!("SELECT ({query}) || ''"), [], |row| row.get(0));
    answer.unwrap_or_else(|error| panic!("{error}\n{}", project.read("inlet.yaml")))
}

#[test]
fn a_workbook_becomes_an_entity_per_sheet() {
    let dataset = Dataset::load();
    let project = imported(&[("Store [1].xlsx", &dataset.workbook())], "Store [1].xlsx");
    let (figures, query) =
        (dataset.figures, "SELECT count(*) || ' ' || CAST(sum(round(total * 100)) AS INTEGER) FROM invoice");
    assert_eq!(ask(&project, query), format!("{} {}", figures.invoices, figures.total_cents));
    assert_eq!(ask(&project, "SELECT count(*) FROM playlistTrack"), figures.playlist_tracks.to_string());
}

#[test]
fn csv_is_discovered_with_its_decimal_marks_and_unnamed_columns() {
    let stock = gzip(b"id;price;stock\nA;12,50;1.340\nB;3;12");
    let files =
        [("in/stock.csv.gz", &stock[..]), ("in/codes.csv", b"code,amount,\nA,1.5,x\nB,2,y"), ("in/notes.pdf", b"")];
    let project = imported(&files, "in");
    assert_eq!(ask(&project, "SELECT price || ' ' || stock FROM stock WHERE sourceId = 'A'"), "12.50 1340");
    assert_eq!(ask(&project, "SELECT group_concat(code || column3 ORDER BY code) FROM code"), "Ax,By");
}

#[test]
fn a_bank_export_keeps_its_first_row_and_equal_transactions_and_overlaps_with_the_next() {
    let rows = "02.01.2030;Coffee;-3,50\n02.01.2030;Coffee;-3,50\n15.01.2030;Salary;2.400,00\n";
    for header in ["", "Date;Text;Amount\n"] {
        let project = imported(&[("bank-1.csv", format!("{header}{rows}").as_bytes())], "bank-*.csv");
        assert_eq!(ask(&project, "SELECT count(*) FROM bank"), "3");
        deliver(&project.path().join("bank-2.csv"), format!("{header}15.01.2030;Coffee;-3,50\n{rows}"));
        project.inlet(&["run"]).expect_status(0);
        assert_eq!(ask(&project, "SELECT count(*) FROM bank"), "4");
    }
}

#[test]
fn a_day_or_a_text_that_is_unique_by_chance_is_no_key() {
    let project =
        imported(&[("bank.csv", b"Date,Text,Amount\n2030-01-02,Rent,-700.00\n2030-01-03,Tea,-2.10")], "bank.csv");
    deliver(&project.path().join("bank.csv"), "Date,Text,Amount\n2030-01-03,Rent,-2.10");
    project.inlet(&["run"]).expect_status(0);
    assert_eq!(ask(&project, "SELECT count(*) FROM bank"), "3");
}

#[test]
fn open_items_name_their_file_and_line_and_can_be_exported() {
    let project = imported(&[("prices.csv", b"sku,price\nA,1.5\nB,2.5")], "prices.csv");
    deliver(&project.path().join("prices.csv"), "sku,price\nA,1.5\nB,=HYPERLINK(1)");
    project.inlet(&["run"]).expect_status(3);
    let listed = project.inlet(&["items"]).expect_status(0).stdout;
    assert!(listed.contains("key B (prices.csv, line 3)"), "{listed}");
    let exported = project.inlet(&["items", "--csv"]).expect_status(0).stdout;
    assert!(
        exported.starts_with("\u{feff}file,line,cause,detail,sku,price\nprices.csv,3,")
            && exported.ends_with(",B,'=HYPERLINK(1)\n"),
        "{exported}"
    );
}

#[test]
fn a_lists_first_column_is_its_key_whatever_it_is_called() {
    for (header, first, second) in [("Artikelnummer", "A-1", "A-2"), ("Material", "1001", "1002")] {
        let list = |name: &str| format!("{header};Name;Preis\n{first};{name};1,5\n{second};Bolt;2,5");
        let project = imported(&[("prices.csv", list("Ntu").as_bytes())], "prices.csv");
        deliver(&project.path().join("prices.csv"), list("Nut"));
        project.inlet(&["run"]).expect_status(0);
        assert_eq!(ask(&project, "SELECT group_concat(name ORDER BY name) FROM price"), "Bolt,Nut");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_databases_key_with_an_empty_part_its_json_and_a_named_view_are_discovered() {
    let schema = r#"CREATE TABLE stock (sku text, variant text, qty integer, attrs jsonb, PRIMARY KEY (sku, variant));
        INSERT INTO stock VALUES ('A', '', 5, '{"color":1}'), ('B', '', 7, '{"color":2}'), ('B', 'red', 9, '{"color":3}');
        CREATE VIEW totals AS SELECT sku, sum(qty) FROM stock GROUP BY sku"#;
    let legacy = Legacy::with(DatabaseKind::Postgres, schema).await;
    let url = legacy.url().replace(&format!("{}:{PASSWORD}", legacy.name), "postgres");
    let project = imported(&[], &url);
    legacy.run(r#"UPDATE stock SET qty = qty - 4, attrs = '{"size":"XL"}'"#).await;
    project.inlet(&["run"]).expect_status(0);
    let expected = r#"A1{"size":"XL"},B3{"size":"XL"},B5{"size":"XL"}"#;
    assert_eq!(ask(&project, "SELECT group_concat(sku || qty || attrs ORDER BY qty) FROM stock"), expected);
    assert!(!project.read("inlet.yaml").contains("totals"));
    assert!(
        project.inlet(&["discover", &url, "--records", "totals"]).expect_status(0).stdout.contains("table: totals")
    );
}

//! Which files are read, and what happens to those that aren't whole.

use std::fs::{self, File};
use std::io::Write;
use std::ops::Range;

use inlet_engine::Budgets;
use inlet_tests::files::{gzip, zip};
use serde_json::{Value, json};

use crate::inbox::{Inbox, PRICES, assert_mentions, imported};

fn list(skus: impl IntoIterator<Item = usize>, price: u32) -> String {
    skus.into_iter().fold("sku,name,price\n".to_owned(), |text, sku| text + &format!("{sku},Nut,{price}\n"))
}

#[tokio::test]
async fn the_newest_file_is_the_whole_list() {
    let inbox = Inbox::new(PRICES, "path: 'prices-*.csv'", "missing: delete").await;
    inbox.deliver("prices-b.csv", list(1..=9, 1)).deliver("PRICES-a.CSV", list(1..=4, 2));
    for ignored in [".prices-c.csv", "~$prices-c.csv", "prices-c.csv.part", "old/prices-c.csv"] {
        inbox.deliver(ignored, "half");
    }
    assert_eq!(
        inbox.run().await,
        "succeeded: read 4, created 4 | item: PRICES-a.CSV is read, as the newest of 2 files."
    );
    assert_mentions(
        &inbox.deliver("prices-0.csv", list(1..=3, 3)).run().await,
        &["succeeded: read 3, updated 3, deleted 1 |"],
    );
}

#[tokio::test]
async fn an_old_file_that_is_saved_again_is_not_the_newest() {
    let inbox = Inbox::new(PRICES, "", "").await;
    let outcome = inbox.deliver("p-2030-02-01.csv", list([1], 2)).deliver("p-2030-01-25.csv", list([1], 1)).run().await;
    assert_mentions(&outcome, &["p-2030-02-01.csv is read", "p-2030-01-25.csv was changed after it"]);
    assert_eq!(inbox.rows().await, ["1|Nut|2"]);
}

#[tokio::test]
async fn all_files_together_are_the_list() {
    let inbox = Inbox::new(PRICES, "files: all", "missing: delete").await;
    (0..80).for_each(|part| _ = inbox.deliver(&format!("a long name of part {part}.csv"), list([part], 1)));
    let inbox = Inbox { world: inbox.world.with_budgets(Budgets { pages_per_step: 7, ..Budgets::local() }), ..inbox };
    assert_eq!(inbox.run().await, "succeeded: read 80, created 80");
    fs::remove_file(inbox.path("a long name of part 5.csv")).unwrap();
    assert_eq!(inbox.run().await, "succeeded: read 79, unchanged 79, deleted 1");
}

#[tokio::test]
async fn each_new_file_is_read_once_and_the_later_one_wins() {
    let mut inbox = Inbox::new(PRICES, "files: new", "").await;
    inbox.deliver("z.csv", list([1, 2], 1)).deliver("a.csv", list([2], 2) + "3,Nut,dear");
    assert_mentions(&inbox.run().await, &["partial: read 4, created 2", "failed 1"]);
    assert_eq!(inbox.rows().await, ["1|Nut|1", "2|Nut|2"]);
    assert!(!inbox.run().await.contains("read"));

    // A file that is moved in keeps its old time, and must not undo what later files have said.
    inbox.deliver("late.csv", list([1, 5], 5));
    File::options().write(true).open(inbox.path("late.csv")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_mentions(&inbox.run().await, &["created 1", "the later files from z.csv on are read again"]);

    // Archived files leave their records and their open items, even through a full read.
    ["z.csv", "a.csv", "late.csv"].iter().for_each(|name| fs::remove_file(inbox.path(name)).unwrap());
    assert_eq!(inbox.world.run().await.error, None);
    inbox.push(PRICES, "files: new", "where: \"name != ''\"").await;
    assert_eq!(inbox.world.run().await.error, None);
    inbox.deliver("next.csv", list([4], 1)).world.run_full().await;
    assert_eq!(inbox.rows().await, ["1|Nut|1", "2|Nut|2", "4|Nut|1", "5|Nut|5"]);
    assert_eq!(inbox.world.causes().await, ["3: price: not a number"]);
}

#[tokio::test]
async fn a_file_that_is_still_being_written_is_not_read() {
    let inbox = Inbox::new(PRICES, "", "missing: delete").await;
    inbox.deliver("a.csv", list(1..=4, 1)).run().await;
    let mut upload = File::options().append(true).open(inbox.deliver("b.csv", list(1..=3, 2)).path("b.csv")).unwrap();
    assert_mentions(&inbox.run().await, &["partial", "b.csv is still being written"]);
    assert_eq!(inbox.world.column("item", "price").await, ["1"; 4]);
    upload.write_all(b"4,Nut,2\n").unwrap();
    drop(upload);
    assert_mentions(&inbox.run().await, &["succeeded: read 4, updated 4 |"]);
}

#[tokio::test]
async fn a_read_resumes_within_a_file_unless_that_has_changed() {
    let inbox = Inbox::new(PRICES, "", "").await;
    let inbox = Inbox { world: inbox.world.with_budgets(Budgets { pages_per_step: 1, ..Budgets::local() }), ..inbox };
    assert_eq!(
        inbox.deliver("a.csv.gz", gzip(list(0..7000, 1).as_bytes())).run().await,
        "succeeded: read 7000, created 7000"
    );

    let run = inbox.deliver("a.csv.gz", gzip(list(0..7000, 2).as_bytes())).world.request("supplier").await;
    inbox.world.step().await;
    let run = inbox.deliver("a.csv.gz", gzip(list(0..7000, 3).as_bytes())).world.finish(&run).await;
    assert_mentions(&run.error.unwrap(), &["a.csv.gz", "has changed while it was read"]);
    assert!(inbox.world.column("item", "price").await.iter().all(|price| price == "1"));
}

#[tokio::test]
async fn a_file_that_is_not_whole_fails_with_its_cause_and_writes_nothing() {
    let packed = gzip(list(0..500, 1).as_bytes());
    for (name, content, phrase) in [
        ("a.csv", &b""[..], "the file is empty"),
        ("a.csv", b"sku,name,price\n1,Nut,1\n2,Nut,1\n3,Nu", "line 4"),
        ("a.csv", b"sku,name,price\n1,Nut,1\n2,Nut,\0\0\0\0", "zero bytes"),
        ("a.csv", b"sku,name,price\n1,Gr\xfc\xdfe,1", "`charset`"),
        ("a.csv", b"Access denied", "holds no table"),
        ("a.csv.gz", &packed[..packed.len() - 4], "gzip data is cut off"),
        ("a.json", br#"[{"sku":1},{"sk"#, "the file isn't valid JSON"),
        ("a.json", br#"{"data":[{"sku":1}]}"#, "records: data"),
        ("a.xml", b"<l><i sku='1'/>", "cut off"),
        ("a.csv", &zip(&[("a.csv", b"sku")]), "ZIP archive"),
        ("a.xls", b"<html><table><tr><td>sku", "is HTML"),
        ("a.pdf", b"%PDF", "ending names no format"),
    ] {
        let [error] = &imported(PRICES, name, content, "").await[..] else { panic!("{name} {phrase}") };
        assert_mentions(error, &[name, phrase]);
    }
    assert_eq!(imported(PRICES, "a.csv", b"sku,name,price\n1,Gr\xfc\xdfe,1", "charset: latin1").await, ["1|Grüße|1"]);
    assert_eq!(imported(PRICES, "a.csv", "", "absentRecords: empty").await, [""; 0]);
}

#[tokio::test]
async fn no_match_is_no_empty_list() {
    for choice in ["newest", "all", "new"] {
        let inbox = Inbox::new(PRICES, &format!("path: '*.csv', files: {choice}"), "").await;
        assert_mentions(&inbox.run().await, &["failed", "no file in", "`*.csv`"]);
        fs::remove_dir(inbox.path("")).unwrap();
        assert_mentions(&inbox.run().await, &["failed", "the folder", "can't be read"]);
    }
}

#[tokio::test]
async fn nothing_but_the_folders_own_visible_files_can_be_read() {
    let (inbox, other) = (Inbox::new(PRICES, "format: csv", "").await, Inbox::new(PRICES, "", "").await);
    assert_mentions(
        &inbox.deliver(".env", list([1], 1)).deliver("inlet.yaml", list([1], 1)).run().await,
        &["no file in"],
    );
    std::os::unix::fs::symlink(other.deliver("a.csv", list([1], 1)).path("a.csv"), inbox.path("a.csv")).unwrap();
    assert_mentions(&inbox.run().await, &["leads out of the folder"]);
}

#[tokio::test]
async fn rejected_rows_go_back_as_csv_with_their_place_and_without_formulas() {
    let inbox = Inbox::new(PRICES, "", "").await;
    let rows = "SKU,name,price\nA,=1+1,dear\nB,Nut,1\nC,x;@cmd,-1.5\nC,-,2\n";
    inbox.deliver("a.csv", rows).run().await;
    inbox.deliver("b.csv", format!("Title\n{rows}")).run().await;
    let items = inbox.world.items().await;
    assert_eq!((items[0].file.as_deref(), items[0].line), (Some("b.csv"), Some(3)));

    let (engine, plan) = (&inbox.world.engine, inbox.world.plan());
    let exported = engine.rejected_rows(plan, None, None, 1 << 20).await.unwrap();
    let mut exported = csv::ReaderBuilder::new().has_headers(false).from_reader(&exported[..]);
    let without_detail = |row: csv::Result<csv::StringRecord>| {
        [0, 1, 2, 4, 5, 6].map(|at| row.as_ref().unwrap()[at].to_owned()).join("|")
    };
    let expected = [
        "file|line|cause|sku|name|price",
        "b.csv|3|price: not a number|A|'=1+1|dear",
        "b.csv|5|two different rows have one key|C|x;'@cmd|-1.5",
        "b.csv|6|two different rows have one key|C|'-|2",
    ];
    assert_eq!(exported.records().map(without_detail).collect::<Vec<_>>(), expected);
    assert_mentions(&engine.rejected_rows(plan, None, None, 10).await.unwrap_err().to_string(), &["limit"]);
}

#[tokio::test]
async fn an_archived_inbox_is_no_failure_after_an_undo() {
    let inbox = Inbox::new(PRICES, "files: new", "").await;
    let run = inbox.deliver("a.csv", list([1], 1)).world.run().await;
    fs::remove_file(inbox.path("a.csv")).unwrap();
    inbox.world.undo(&run).await;
    assert_eq!(inbox.world.run().await.error, None);
}

#[tokio::test]
async fn a_column_that_one_of_several_files_lacks_clears_nothing_and_is_named() {
    for (choice, phrase) in [("all", "b.csv has no column `price`"), ("new", "no row of `item` has `price`")] {
        let inbox = Inbox::new(PRICES, &format!("path: '*.csv', files: {choice}"), "").await;
        inbox.deliver("a.csv", list([1], 1)).deliver("b.csv", list([2], 2)).run().await;
        assert_mentions(&inbox.deliver("b.csv", "sku,name,cost\n2,Bolt,9").run().await, &[phrase]);
        assert_eq!(inbox.rows().await, ["1|Nut|1", "2|Bolt|2"]);
    }
}

fn saved(skus: Range<u32>, beside: &str) -> String {
    let rows: Value = skus.map(|sku| json!({ "sku": sku, "name": "Nut", "price": 1 })).collect();
    format!(r#"{{ "data": {rows}, {beside} }}"#)
}

#[tokio::test]
async fn a_file_that_says_rows_are_missing_deletes_nothing() {
    for (hint, value) in [("total", "6"), ("incomplete_results", "true"), ("success", "false"), ("has_more", "true")] {
        for (overrule, expected) in [("", format!("the file's `{hint}`")), (hint, "deleted 1".to_owned())] {
            let inbox = Inbox::new(PRICES, &format!("records: data, overrule: [{overrule}]"), "missing: delete").await;
            assert_eq!(
                inbox.deliver("a.json", saved(0..6, r#""total": 6"#)).run().await,
                "succeeded: read 6, created 6"
            );
            let outcome = inbox.deliver("a.json", saved(0..5, &format!(r#""{hint}": {value}"#))).run().await;
            assert_mentions(&outcome, &[&expected]);
            assert_eq!(inbox.rows().await.len(), if overrule.is_empty() { 6 } else { 5 });
        }
    }
    let pages = Inbox::new(PRICES, "records: data, files: all", "missing: delete").await;
    pages.deliver("1.json", saved(0..4, r#""total": 6, "has_more": true"#));
    assert_mentions(&pages.run().await, &["partial", "counts 6 rows, and there are 4"]);
    pages.deliver("2.json", saved(4..6, r#""total": 6, "has_more": false"#));
    assert_eq!(pages.run().await, "succeeded: read 6, created 2, unchanged 4");
}

#[tokio::test]
async fn a_file_without_hints_is_not_the_page_that_another_awaits() {
    let inbox = Inbox::new(PRICES, "records: data, files: all", "missing: delete").await;
    inbox.deliver("1.json", saved(0..4, r#""next": "/2""#)).deliver("2.json", saved(4..5, r#""next": null"#));
    inbox.deliver("extra.json", saved(5..9, r#""by": "hand""#));
    assert_eq!(inbox.run().await, "succeeded: read 9, created 9");
    fs::remove_file(inbox.path("2.json")).unwrap();
    assert_mentions(&inbox.run().await, &["partial", "in 1.json, the file's `next` says that more rows follow"]);
    assert_eq!(inbox.rows().await.len(), 9);
}

#[tokio::test]
async fn a_file_that_ends_at_a_usual_cap_deletes_only_if_its_total_agrees() {
    let inbox = Inbox::new(PRICES, "records: data", "missing: delete").await;
    inbox.deliver("a.json", saved(0..101, r#""by": "hand""#)).run().await;
    assert_mentions(&inbox.deliver("a.json", saved(0..100, r#""by": "hand""#)).run().await, &["partial", "held 1"]);
    assert_mentions(
        &inbox.deliver("a.json", saved(0..100, r#""total": 100"#)).run().await,
        &["succeeded", "deleted 1"],
    );
}

#[tokio::test]
async fn a_page_that_was_saved_twice_makes_up_for_no_other() {
    for (hint, doubt) in
        [(r#""total": 9"#, "there are 8 distinct ones"), (r#""total_pages": 3"#, "4 of their rows are repeats")]
    {
        let inbox = Inbox::new(PRICES, "records: data, files: all", "missing: delete").await;
        for (name, skus) in [("page-9.json", 0..4), ("page-10.json", 4..8), ("page-11.json", 8..9)] {
            inbox.deliver(name, saved(skus, hint));
        }
        assert_eq!(inbox.run().await, "succeeded: read 9, created 9");
        inbox.deliver("page-11.json", saved(4..8, hint));
        assert_mentions(&inbox.run().await, &["partial", doubt]);
        assert_eq!(inbox.rows().await.len(), 9);
    }
}

#[tokio::test]
async fn pages_that_were_unpacked_at_once_are_taken_by_their_numbers() {
    let inbox = Inbox::new(PRICES, "records: data, files: all", "missing: delete").await;
    for (name, skus, hint) in [("page-9.json", 0..4, r#""next": "/10""#), ("page-10.json", 4..8, r#""next": null"#)] {
        inbox.deliver(name, saved(skus, hint));
        File::options().write(true).open(inbox.path(name)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    assert_eq!(inbox.run().await, "succeeded: read 8, created 8");
}

#[tokio::test]
async fn a_new_file_that_says_rows_are_missing_is_read_until_they_have_come() {
    let inbox = Inbox::new(PRICES, "records: data, files: new", "").await;
    assert_eq!(inbox.deliver("a.json", saved(0..3, r#""total": 3"#)).run().await, "succeeded: read 3, created 3");
    inbox.deliver("b.json", saved(3..5, r#""total": 4, "has_more": true"#));
    for _ in 0..2 {
        assert_mentions(&inbox.run().await, &["partial: read 2", "in b.json, the file's `total` counts 4 rows"]);
    }
    inbox.deliver("c.json", saved(5..7, r#""total": 4, "has_more": false"#));
    assert_eq!(inbox.run().await, "succeeded: read 4, created 2, unchanged 2");
    assert!(!inbox.run().await.contains("read"));
}

//! The real binary, killed, starved of disk, locked out, and started twice.

use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use inlet_tests::cli::{Outcome, Project, binary};
use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};

const PAGE: u32 = 500;
/// The first import has the rows up to `OLD`. The second lacks a few of those, changes others, and goes up to `NEW`.
const OLD: u32 = 1000;
const NEW: u32 = 6000;
const KILLS: u32 = 50;

type Record = (String, u32, String, Option<String>);

/// A project between its first import and its second.
struct Shop {
    project: Project,
    source: TestSource,
    first: Vec<Record>,
}

fn second_name(number: u32) -> Option<String> {
    (number > 8).then(|| format!("{} {number}", if number.is_multiple_of(3) { "second" } else { "first" }))
}

fn serve(source: &TestSource, rows: u32, name: fn(u32) -> Option<String>) {
    source.route("/customers", move |request| {
        let after: u32 = request.param("after").map_or(0, |after| after.parse().unwrap());
        let page = (after + 1..=rows.min(after + PAGE)).filter_map(|id| Some(json!({ "id": id, "name": name(id)? })));
        Answer::json(json!({ "rows": page.collect::<Vec<_>>(), "next": after + PAGE, "more": after + PAGE < rows }))
    });
}

impl Shop {
    async fn open() -> Self {
        let source = TestSource::start().await;
        let project = Project::new(&format!(
            "key: shop
entities: [{{ key: customer, fields: {{ number: integer, name: text, note: text }} }}]
connectors:
  - key: erp
    baseUrl: {}
    pagination: {{ type: cursor, param: after, cursorPath: next, hasMorePath: more }}
    actions: [{{ key: customers, path: /customers, records: rows }}]
    imports:
      mappings:
        - key: customers
          entity: customer
          match: [{{ field: number, expr: id }}]
          missing: delete
          fields: [{{ target: name }}]
",
            source.url()
        ));
        serve(&source, OLD, |number| Some(format!("first {number}")));
        project.inlet(&["run"]).expect_status(0);
        project.database().execute("UPDATE customer SET note = 'ours' WHERE number % 100 = 0", []).unwrap();
        serve(&source, NEW, second_name);
        let mut shop = Self { project, source, first: Vec::new() };
        shop.first = shop.records();
        shop
    }

    fn records(&self) -> Vec<Record> {
        let database = self.project.database();
        let mut query = database.prepare("SELECT id, number, name, note FROM customer ORDER BY number").unwrap();
        query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
    }

    fn start(&self, arguments: &[&str]) -> Child {
        self.project.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    /// The imports after the first that are not undone, newest first.
    fn later_runs(&self) -> Vec<Value> {
        let mut runs = self.project.inlet(&["runs", "--json"]).expect_status(0).json();
        runs.pop();
        runs.retain(|run| run["undoes"].is_null() && run["undoneBy"].is_null());
        runs
    }

    /// The records are those of a clean run, and the history has counted each change once.
    #[track_caller]
    fn assert_imported(&self) {
        let note = |number: u32| (number <= OLD && number.is_multiple_of(100)).then(|| "ours".to_owned());
        let expected = (1..=NEW).filter_map(|number| Some((number, second_name(number)?, note(number))));
        assert!(self.records().into_iter().map(|(_, number, name, note)| (number, name, note)).eq(expected));
        let runs = self.later_runs();
        let total = |count| runs.iter().map(|run| run["counts"][count].as_u64().unwrap()).sum::<u64>();
        assert_eq!(
            ["created", "updated", "deleted"].map(total),
            [NEW - OLD, OLD / 3 - 2, 8].map(u64::from),
            "{runs:?}"
        );
    }

    #[track_caller]
    fn undo(&self) {
        for run in self.later_runs() {
            self.project.inlet(&["undo", run["run"].as_str().unwrap()]).expect_status(0);
        }
        assert!(self.records() == self.first, "the undo has not left the target as it began");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_import_that_is_killed_at_random_moments_ends_like_a_clean_one_and_can_be_undone() {
    let shop = Shop::open().await;
    let started = Instant::now();
    shop.project.inlet(&["run"]).expect_status(0);
    let (duration, clean) = (started.elapsed(), shop.records());
    shop.undo();

    let (mut random, mut kills) = (fastrand::Rng::with_seed(5), 0);
    while kills < KILLS {
        loop {
            let mut process = shop.start(&["run"]);
            if kills < KILLS {
                thread::sleep(duration.mul_f64(random.f64() * 0.4));
                process.kill().unwrap();
            }
            match process.wait().unwrap().code() {
                None => kills += 1,
                Some(status) => break assert_eq!(status, 0),
            }
        }
        assert!(shop.records() == clean, "after {kills} kills the records differ from a clean run's");
        shop.assert_imported();
        shop.undo();
    }
}

/// A limit on the size of files stands in for the disk. The sizes are met by staging, the journal and the databases.
#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_is_named_and_loses_nothing() {
    let shop = Shop::open().await;
    for blocks in ["8", "200", "700", "1200"] {
        let mut limited = Command::new("/bin/sh");
        limited.args(["-c", r#"trap '' XFSZ; ulimit -f "$1"; exec "$0" run"#]).arg(binary()).arg(blocks);
        let outcome = Outcome::of(limited.env_clear().current_dir(shop.project.path())).expect_status(1);
        assert!(outcome.stderr.contains("disk"), "with {blocks} blocks: {}", outcome.stderr);
    }
    shop.project.inlet(&["run"]).expect_status(0);
    shop.assert_imported();
    shop.undo();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_locked_database_is_named_and_loses_nothing() {
    let shop = Shop::open().await;
    let application = shop.project.database();
    application.execute_batch("BEGIN IMMEDIATE").unwrap();
    let error = shop.project.inlet(&["run"]).expect_status(1).stderr;
    assert!(error.contains("inlet.db") && error.contains("locked"), "{error}");
    application.execute_batch("ROLLBACK").unwrap();
    assert!(shop.records() == shop.first);

    shop.source.forget_requests();
    shop.project.inlet(&["resume", "last"]).expect_status(0);
    assert_eq!(shop.source.targets(), [""; 0], "finished pages were read again");
    shop.assert_imported();
}

#[tokio::test(flavor = "multi_thread")]
async fn two_runs_at_once_take_turns() {
    let shop = Shop::open().await;
    for mut process in [shop.start(&["run"]), shop.start(&["run"])] {
        assert_eq!(process.wait().unwrap().code(), Some(0));
    }
    shop.assert_imported();
}

#[tokio::test(flavor = "multi_thread")]
async fn ctrl_c_ends_the_open_batches_so_that_a_delete_afterwards_stays() {
    let shop = Shop::open().await;
    // While the ledger is locked, a batch that has reached the target stays open.
    let ledger = rusqlite::Connection::open(shop.project.path().join(".inlet/ledger.db")).unwrap();
    ledger.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (database, mut child) = (shop.project.database(), shop.start(&["run"]));
    let created = || {
        database.query_one("SELECT count(*) FROM customer WHERE number > ?", [OLD], |row| row.get::<_, u32>(0)).unwrap()
    };
    while created() == 0 {
        assert_eq!(child.try_wait().unwrap(), None);
        thread::sleep(Duration::from_millis(5));
    }
    Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap();
    thread::sleep(Duration::from_millis(200));
    drop(ledger);
    child.wait().unwrap();
    assert_eq!(shop.project.inlet(&["runs", "--json"]).json()[0]["counts"]["created"], created());

    let deleted = database.execute("DELETE FROM customer WHERE number > ? AND number % 50 = 0", [OLD]).unwrap();
    shop.project.inlet(&["run"]).expect_status(0);
    assert_eq!((deleted > 0, created()), (true, NEW - OLD - deleted as u32));
}

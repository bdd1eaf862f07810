//! A stack of the first release is upgraded in place, in the middle of a run.

use std::path::PathBuf;
use std::process::Command;

use inlet_tests::cli::{Outcome, repository};
use inlet_tests::emulator::Emulator;
use inlet_tests::waiting::eventually;
use serde_json::{Value, json};

use crate::deployment::{Deployment, sample_event, text};
use crate::shop::{Shop, sync_now};

const RELEASE: &str = "65a3ebc";
const CUSTOMERS: usize = 300;
const PARAMETERS: [&str; 2] = ["StepSeconds=30", "Budgets=pagesPerStep:1,rangeBytes:8000,batchKeys:40"];

/// The release's files, with its programs built in `target/debug` among them.
fn released_checkout() -> PathBuf {
    let checkout = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(RELEASE);
    let script = r#"[ -d "$1" ] || { mkdir -p "$1" && git archive "$0" | tar -x -C "$1"; }
        cd "$1" && cargo build --workspace --locked --bins --target-dir target && strip target/debug/inlet-functions"#;
    Outcome::of(Command::new("sh").args(["-c", script, RELEASE]).arg(&checkout).current_dir(repository()))
        .expect_status(0);
    checkout
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it builds the first release, see CONTRIBUTING.md"]
async fn conflicts_held_deletes_and_a_run_under_way_outlast_the_upgrade() {
    let (checkout, emulator) = (released_checkout(), Emulator::reserve());
    let mut script = emulator.script_of(&checkout);
    script.arg("up").args(PARAMETERS).env("INLET_BOOTSTRAP", checkout.join("target/debug/inlet-functions"));
    let old = Deployment::by(&mut script, "inlet", emulator);
    let released = |shop: &Shop, arguments: &[&str]| {
        let template = shop.project.command(&[]);
        let mut inlet = Command::new(checkout.join("target/debug/inlet"));
        inlet.env_clear().envs(template.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Outcome::of(inlet.current_dir(shop.project.path()).args(arguments).args(["--stack", "inlet", "--json"]))
    };

    let held = Shop::open(&old, "held", 30).await;
    held.edit("stream: customers", "stream: customers\n          missing: delete");
    released(&held, &["run"]).expect_status(0);
    held.rows.lock().unwrap().truncate(2);
    released(&held, &["run"]).expect_status(3);

    let shop = Shop::open(&old, "busy", CUSTOMERS).await;
    let first = released(&shop, &["run"]).expect_status(0).json().remove(0);
    shop.rename(&old, "busy", 0, "Edited here").await;
    shop.rows.lock().unwrap()[0] = json!({ "id": 0, "name": "Edited there", "notes": "long ".repeat(10_000) });
    released(&shop, &["run"]).expect_status(3);
    shop.rows.lock().unwrap()[1..].iter_mut().for_each(|row| row["name"] = format!("Renamed {}", row["id"]).into());
    // Write steps are delivered by hand until one has written. The others wait in their queue during the upgrade.
    let steps = json!({ "UUID": old.physical_id("WriteFunctionSteps"), "Enabled": false });
    old.aws("lambda", "update_event_source_mapping", steps);
    let (under_way, queue) = (sync_now(&old, "busy").await, old.output("WriteQueueUrl"));
    let has_written = async || {
        let received = old.aws("sqs", "receive_message", json!({ "QueueUrl": queue }))["Messages"][0].clone();
        let mut event = sample_event("write");
        event["Records"][0]["body"] = received.get("Body")?.clone();
        old.invoke("WriteFunction", &event);
        old.aws("sqs", "delete_message", json!({ "QueueUrl": queue, "ReceiptHandle": received["ReceiptHandle"] }));
        (released(&shop, &["runs"]).json()[0]["counts"]["updated"] != 0).then_some(())
    };
    eventually("the run writes", has_written).await;
    let so_far = released(&shop, &["runs"]).json().remove(0);
    assert!(so_far["status"] == "running" && so_far["counts"]["updated"] != CUSTOMERS - 1, "{so_far}");

    let new = Deployment::up(old.emulator.clone(), &PARAMETERS);
    assert_eq!(
        ["StateTable", "LedgerTable", "Bucket"].map(|it| new.output(it)),
        ["StateTable", "LedgerTable", "Bucket"].map(|it| old.output(it))
    );
    new.aws(
        "lambda",
        "update_event_source_mapping",
        json!({ "UUID": new.physical_id("WriteFunctionSteps"), "Enabled": true }),
    );
    let run = shop.ended(&under_way).await;
    let counts = ["read", "created", "updated", "conflicts"].map(|count| &run["counts"][count]);
    assert_eq!(json!([run["status"], counts]), json!(["partial", [CUSTOMERS, 0, CUSTOMERS - 1, 1]]), "{run}");
    let names = |prefix: &str| -> Vec<Value> {
        ["Edited here".into()].into_iter().chain((1..CUSTOMERS).map(|id| format!("{prefix} {id}").into())).collect()
    };
    assert_eq!(shop.names(), names("Renamed"));
    shop.inlet(&["undo", &text(&under_way)]).expect_status(0);
    assert_eq!(shop.names(), names("Customer"));
    shop.inlet(&["resolve", &text(&shop.json(&["items"])[0]["id"]), "--take", "source"]).expect_status(0);
    assert_eq!(shop.names()[0], "Edited there");
    assert_eq!(shop.json(&["runs", &text(&first["run"])])[0]["counts"]["created"], CUSTOMERS);

    let items = held.json(&["items"]);
    assert_eq!(json!([items.len(), items[0]["count"], held.names().len()]), json!([1, 28, 30]));
    held.inlet(&["resolve", &text(&items[0]["group"]), "--take", "source"]).expect_status(0);
    assert_eq!(held.names().len(), 2);
    assert!(shop.inlet(&["doctor"]).stdout.contains("ok     import"));
}

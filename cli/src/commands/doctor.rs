//! `doctor`: checks a stack in its real account, and runs an import of its own there.

use std::time::{Duration, Instant};

use anyhow::Result;
use inlet_aws::Stack;
use inlet_engine::{Check, Engine, Origin, RecordQuery, RunOptions, Status, Trigger};
use inlet_package::PackageFiles;
use inlet_ports::Uploads;
use inlet_value::Fault;

use crate::Exit;
use crate::output::{self, Output};
use crate::stack::{engine_of_stack, tables_in_use};

const KEY: &str = "inlet-doctor";
const PACKAGE: &str = "\
key: inlet-doctor
entities: [{ key: probe, fields: { number: integer, name: text } }]
connectors:
  - key: file
    api: files
    baseUrl: inlet://uploads
    actions: [{ key: probe, path: '*' }]
    imports:
      mappings: [{ key: probe, match: [{ field: number, expr: number }], fields: [{ target: name }] }]
";
const FILE: &str = "number,name\n1,one\n2,two\n3,three\n";
const IMPORT_TIME: Duration = Duration::from_secs(180);
/// A new stack's schedule may take this long to fire.
const FIRST_ROUND: Duration = Duration::from_secs(125);
const POLL: Duration = Duration::from_millis(500);

pub async fn doctor(stack: &Stack, output: Output) -> Result<Exit> {
    let (engine, began, mut exit) = (engine_of_stack(stack), Instant::now(), Exit::Succeeded);
    let mut report = |check: Check| {
        exit = exit.max(if check.passed { Exit::Succeeded } else { Exit::Failed });
        let line = |it: &Check| format!("{} {}: {}", if it.passed { "ok    " } else { "FAILED" }, it.check, it.detail);
        output.show(&check, line).map(|()| check.passed)
    };
    let has_rights = report(Check::new("your rights", stack.check_rights(KEY).await))?;
    report(Check::new("concurrency", stack.check_concurrency().await))?;
    // A package that can't be read fails its own check.
    report(Check::new("backups", stack.check_backups(&tables_in_use(stack).await.unwrap_or_default()).await))?;
    if stack.is_paused() {
        let remedy = format!("Run `{}`.", stack.redeploy("Paused=false"));
        report(Check::new("functions", Err(Fault::permanent("the stack is paused").remedy(remedy))))?;
        return Ok(exit);
    }
    let has_queues = report(Check::new("queues", stack.check_queues().await))?;
    if !has_rights {
        output::note("The packages, the import and the schedule can't be checked without those rights.");
        return Ok(exit);
    }
    for package in engine.packages().await?.into_iter().filter(|package| package != KEY) {
        let answer = stack.ask_function(&serde_json::json!({ "check": package })).await;
        let checks = match answer {
            Ok(answer) => serde_json::from_value(answer)?,
            Err(fault) => vec![Check::new(package, Err(fault))],
        };
        checks.into_iter().try_for_each(|check| report(check).map(drop))?;
    }
    if has_queues {
        report(Check::new("import", import_and_clean_up(stack, &engine).await))?;
    } else {
        output::note("No import is tried until the queues are in order.");
    }
    let mut schedule = stack.check_schedule().await;
    while schedule.is_err() && stack.is_new() && began.elapsed() < FIRST_ROUND {
        tokio::time::sleep(POLL).await;
        schedule = stack.check_schedule().await;
    }
    report(Check::new("schedule", schedule))?;
    Ok(exit)
}

async fn import_and_clean_up(stack: &Stack, engine: &Engine) -> Result<String, Fault> {
    if engine.versions(KEY, None, 1).await?.pop().is_some_and(|version| version.sources.text != PACKAGE) {
        let fault = Fault::permanent(format!("a package of yours has the key `{KEY}`, which this check needs"));
        return Err(fault.remedy("Give it another key."));
    }
    let clean_up = async || {
        engine.remove_package(KEY).await?;
        stack.delete_entity_table(KEY, "probe").await
    };
    // An interrupted check may have left something.
    clean_up().await?;
    let imported = import(engine).await;
    let cleaned = clean_up().await.map_err(|fault| fault.within("cleaning up"));
    imported.and_then(|found| cleaned.map(|()| found))
}

async fn import(engine: &Engine) -> Result<String, Fault> {
    let sources = PackageFiles { text: PACKAGE.to_owned(), ..PackageFiles::empty(KEY)? };
    let plan = sources.check().map_err(|mistakes| Fault::permanent(mistakes.to_string()))?;
    engine.save(&plan, &sources, Origin::File, None).await?;
    engine.set_sync(KEY, None, false).await?;
    let (ports, began) = (engine.ports(), Instant::now());
    Uploads::of(&*ports.staging, KEY, "file").replace("probe.csv", FILE.into(), ports.clock.now()).await?;
    let id = engine.request(KEY, "file", RunOptions::default(), Trigger::Manual).await?;
    // The run is over once it has left its lease too.
    while !engine.is_idle(KEY).await? {
        if began.elapsed() > IMPORT_TIME {
            engine.stop(KEY, &id).await?;
            return Err(Fault::permanent(format!("run {id} hasn't ended after {} s", IMPORT_TIME.as_secs())).remedy(
                "Other runs may hold all steps. If not, search the log for its id. In a VPC, the subnets need a NAT gateway.",
            ));
        }
        tokio::time::sleep(POLL).await;
    }
    let (run, all) = (engine.run(KEY, &id).await?, RecordQuery::default());
    let (rows, records) =
        (FILE.lines().count() - 1, engine.records(&plan, "probe", &all, None, 10).await?.records.len());
    if run.status != Status::Succeeded || records != rows {
        return Err(Fault::permanent(run.error.unwrap_or(format!("{records} of {rows} rows have arrived"))));
    }
    Ok(format!(
        "{rows} rows went through the bucket and a function into a new table in {:.0} s",
        began.elapsed().as_secs_f64()
    ))
}

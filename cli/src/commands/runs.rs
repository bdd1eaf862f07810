//! `run`, `relink`, `runs`, `stop`, `resume` and `undo`.

use anyhow::Result;
use inlet_engine::{Counts, MappingSummary, Only, RecordChange, Relink, RunOptions, RunSummary, Status, Trigger};
use inlet_plan::{Importer, Plan};
use inlet_ports::RunId;
use inlet_value::Fault;

use crate::host::Host;
use crate::output::{self, count};
use crate::{Exit, arguments};

const COUNTS: [&str; 7] = ["Read", "Created", "Updated", "Unchanged", "Skipped", "Deleted", "Failed"];

pub async fn run(
    host: &mut Host,
    arguments::RunArguments { importer, full, force, dry_run, restore_deleted, key, stream }: arguments::RunArguments,
) -> Result<Exit> {
    let plan = host.plan_to_run().await?;
    let only = (!key.is_empty()).then_some(Only::Row { key, stream });
    if only.is_some() && importer.is_none() && plan.importers.len() > 1 {
        return Err(Fault::usage("`--key` needs an importer").remedy("`inlet validate` lists them.").into());
    }
    let options = RunOptions { full, force, dry_run, restore_deleted, only, ..RunOptions::default() };
    let importers = match importer {
        Some(importer) => vec![plan.importer_named(&importer)?],
        None => plan.importers.iter().collect(),
    };
    run_in_turn(host, &plan, importers, options).await
}

pub async fn relink(host: &mut Host, relink: Relink, dry_run: bool) -> Result<Exit> {
    let plan = host.plan_to_run().await?;
    let importers = relink.importers(&plan)?;
    run_in_turn(host, &plan, importers, RunOptions { dry_run, relink: Some(relink), ..RunOptions::default() }).await
}

async fn run_in_turn(host: &mut Host, plan: &Plan, importers: Vec<&Importer>, options: RunOptions) -> Result<Exit> {
    let (mut exit, importers) = (Exit::Succeeded, plan.narrowed(importers)?);
    let is_for_all = |it: &Importer| plan.connection.is_none() && it.is_per_connection() && options.only.is_none();
    for group in importers.chunk_by(|one, next| is_for_all(one) && is_for_all(next)) {
        exit = exit.max(if is_for_all(group[0]) {
            super::runs_of_connections::run(host, plan, group, &options).await?
        } else {
            let id = host.engine.request(&plan.partition(), &group[0].key, options.clone(), Trigger::Manual).await?;
            follow_and_report(host, &plan.key, &id).await?
        });
    }
    Ok(exit)
}

pub async fn resume(host: &mut Host, run: &str, force: bool) -> Result<Exit> {
    let (package, id) = find(host, run).await?;
    host.engine.resume(&package, &id, force).await?;
    follow_and_report(host, &package, &id).await
}

pub async fn undo(host: &mut Host, run: &str, dry_run: bool) -> Result<Exit> {
    let (package, id) = find(host, run).await?;
    let undo = host.engine.undo(&package, &id, dry_run).await?;
    follow_and_report(host, &package, &undo).await
}

pub async fn stop(host: &mut Host, run: &str) -> Result<()> {
    let (package, id) = find(host, run).await?;
    host.engine.stop(&package, &id).await?;
    let summary = host.follow(&package, &id).await?;
    Ok(host.output.show(&summary, report)?)
}

pub async fn list(host: &Host, importer: Option<&str>, limit: Option<usize>) -> Result<()> {
    let limit = limit.unwrap_or(if host.output.is_json { usize::MAX } else { 20 });
    let runs = host.engine.runs(&host.plan_to_read().await?.partition(), importer, None, limit).await?;
    Ok(host.output.show_all(&runs, |runs| {
        if runs.is_empty() {
            return "No runs yet. `inlet run` starts one.".to_owned();
        }
        let row = |run: &RunSummary| {
            let status = output::word(run.status) + if run.undone_by.is_some() { ", undone" } else { "" };
            let mode = match run.undoes {
                Some(_) => "undo".to_owned(),
                None if run.relinks => "relink".to_owned(),
                None => output::word(run.mode),
            };
            [run.run.to_string(), run.importer.clone(), status, mode].into_iter().chain(figures(run.counts)).collect()
        };
        let table =
            output::wide_table(&[&["Run", "Importer", "Status", "Mode"][..], &COUNTS].concat(), runs.iter().map(row));
        let activities = runs.iter().filter_map(|run| Some(format!("\n{} is {}.", run.run, run.activity.as_ref()?)));
        table + &activities.collect::<String>()
    })?)
}

pub async fn show(host: &Host, run: &str, with_changes: bool) -> Result<()> {
    let (package, id) = find(host, run).await?;
    if !with_changes {
        return Ok(host.output.show(&host.engine.run(&package, &id).await?, report)?);
    }
    let (mut next, mut has_changes) = (Some((0, 0)), false);
    while let Some(from) = next {
        let changes;
        (changes, next) = host.engine.changes(&package, &id, from, 1000).await?;
        for change in changes {
            has_changes = true;
            host.output.show(&change, describe_change)?;
        }
    }
    if !has_changes && !host.output.is_json {
        output::print("No changes.")?;
    }
    Ok(())
}

pub async fn follow_and_report(host: &mut Host, package: &str, id: &RunId) -> Result<Exit> {
    let summary = host.follow(package, id).await?;
    report_ended(host, &summary).map(|()| exit_of(summary.status))
}

pub fn report_ended(host: &Host, summary: &RunSummary) -> Result<()> {
    host.output.show(summary, |summary| report(&RunSummary { error: None, ..summary.clone() }))?;
    let whose = summary.connection.as_ref().map(|key| format!("{key}: ")).unwrap_or_default();
    if host.output.is_json {
        summary.notices.iter().for_each(|notice| output::note(format_args!("{whose}{notice}")));
    }
    summary.error.iter().for_each(|error| output::note(format_args!("error: {whose}{error}")));
    Ok(())
}

pub fn exit_of(status: Status) -> Exit {
    match status {
        Status::Succeeded => Exit::Succeeded,
        Status::Partial => Exit::Partial,
        _ => Exit::Failed,
    }
}

async fn find(host: &Host, run: &str) -> Result<(String, RunId)> {
    let (plan, id) = (host.plan_to_read().await?, RunId(run.into()));
    if run == "last" {
        let last = host.engine.runs(&plan.partition(), None, None, 1).await?.pop();
        return Ok((plan.key.clone(), last.ok_or_else(|| Fault::usage("there has been no run yet"))?.run));
    }
    match plan.connection.as_deref().filter(|key| id.connection() != Some(key)) {
        Some(key) => Err(Fault::usage(format!("run {id} is no run of `{key}`")).into()),
        None => Ok((plan.key.clone(), id)),
    }
}

pub fn totals(mappings: &[MappingSummary]) -> String {
    let rows = mappings.iter().map(|mapping| {
        let into = mapping.parent.as_ref().map_or_else(|| mapping.entity.clone(), |parent| format!("(in {parent})"));
        [mapping.mapping.clone(), into].into_iter().chain(figures(mapping.counts)).collect()
    });
    output::wide_table(&[&["Mapping", "Entity"][..], &COUNTS].concat(), rows)
}

fn figures(
    Counts { read, created, updated, unchanged, skipped, deleted, failed, .. }: Counts,
) -> impl Iterator<Item = String> {
    [read, created, updated, unchanged, skipped, deleted, failed].into_iter().map(|count| count.to_string())
}

fn report(run: &RunSummary) -> String {
    let what = match (&run.undoes, run.dry_run) {
        (Some(undone), false) => format!("undo of {undone}"),
        (Some(undone), true) => format!("dry run of undoing {undone}"),
        (None, false) if run.relinks => format!("relink {}", run.run),
        (None, true) if run.relinks => "dry run of a relink".to_owned(),
        (None, false) => format!("{} run {}", output::word(run.mode), run.run),
        (None, true) => format!("{} dry run", output::word(run.mode)),
    };
    let whose = output::of_connection(run.connection.as_deref());
    let took =
        run.started_at.zip(run.ended_at).map(|(start, end)| format!(", {:.1} s", (end - start).as_seconds_f64()));
    let mut lines =
        vec![format!("{}{whose}: {} ({what}{})", run.importer, output::word(run.status), took.unwrap_or_default())];
    if run.mappings.iter().any(|mapping| mapping.counts != Counts::default())
        || run.error.is_none() && run.status != Status::Failed && !run.mappings.is_empty()
    {
        lines.push(format!("\n{}\n", totals(&run.mappings)));
    }
    lines.extend(run.activity.iter().map(|activity| format!("It is {activity}.")));
    lines.extend(run.notices.iter().cloned());
    lines.extend(run.error.iter().map(|error| format!("Error: {error}")));
    lines.extend(advice(run));
    lines.join("\n")
}

fn advice(run: &RunSummary) -> Vec<String> {
    let Counts { failed, conflicts, held, passed_over, .. } = run.counts;
    let mut advice = Vec::new();
    if passed_over > 0 {
        let records = count(passed_over, "record that was", "records that were");
        advice.push(format!("Passed over {records} deleted here. `inlet run --restore-deleted` brings them back."));
    }
    let open = [
        (failed, "rejected row", "rejected rows"),
        (conflicts, "conflict", "conflicts"),
        (held, "held delete", "held deletes"),
    ];
    let open: Vec<_> = open
        .into_iter()
        .filter(|(number, ..)| *number > 0)
        .map(|(number, one, many)| count(number, one, many))
        .collect();
    if !open.is_empty() {
        advice.push(format!(
            "Open: {}.{}",
            open.join(", "),
            if run.dry_run { "" } else { " `inlet items` shows why." }
        ));
    }
    if run.dry_run {
        advice.push("Nothing was written.".to_owned());
    } else if run.can_resume {
        advice
            .push(format!("`inlet resume {}` continues it. After a change to the package, use `inlet run`.", run.run));
    } else if run.undoes.is_some() && matches!(run.status, Status::Succeeded | Status::Partial) {
        advice.push("Automatic sync is paused until the next `inlet run`, which imports those rows afresh.".to_owned());
    }
    advice
}

fn describe_change(change: &RecordChange) -> String {
    let fields = change
        .fields
        .iter()
        .map(|field| format!("\n  {}: {} → {}", field.field, field.before.excerpt(), field.after.excerpt()));
    format!("{} {} {} (key {}){}", change.action, change.entity, change.record, change.key, fields.collect::<String>())
}

//! `status` and `sync`.

use anyhow::Result;
use inlet_engine::{ConnectionCounts, ImporterStatus, Light, MappingStatus};
use inlet_plan::Plan;
use serde_json::json;

use crate::arguments::OnOff;
use crate::host::Host;
use crate::{Exit, output};

pub async fn status(host: &Host, check: bool) -> Result<Exit> {
    let plan = host.plan_to_read().await?;
    let statuses = host.engine.status(&plan).await?;
    host.output.show_all(&statuses, |statuses| {
        statuses.iter().map(|status| describe(&plan, status)).collect::<Vec<_>>().join("\n\n")
    })?;
    Ok(match statuses.iter().map(|status| status.health).max().filter(|_| check) {
        Some(Light::Red) => Exit::Failed,
        Some(Light::Amber) => Exit::Partial,
        Some(Light::Green) | None => Exit::Succeeded,
    })
}

pub async fn sync(host: &Host, switch: OnOff, importer: Option<&str>) -> Result<()> {
    let plan = host.plan_to_read().await?;
    host.engine.set_sync(&plan.partition(), importer, switch == OnOff::On).await?;
    for status in host
        .engine
        .status(&plan)
        .await?
        .iter()
        .filter(|status| importer.is_none_or(|importer| status.importer == importer))
    {
        let result = json!({ "importer": status.importer, "sync": status.sync, "nextRun": status.next_run });
        host.output
            .show(&result, |_| format!("{}: automatic sync is {}", status.importer, automatic_sync(&plan, status)))?;
    }
    Ok(())
}

fn describe(plan: &Plan, status: &ImporterStatus) -> String {
    let name = status.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let whose = output::of_connection(status.connection.as_deref());
    let mut lines = vec![format!("{}{name}{whose}: {}", status.importer, output::word(status.health))];
    lines.extend(status.connections.map(connections));
    lines.extend(status.reasons.iter().map(|reason| format!("  {reason}")));
    lines.push(match &status.last_run {
        Some(run) => format!("Last run: {}, {} at {}", run.run, output::word(run.status), output::time(run.ended_at)),
        None => "Last run: none".to_owned(),
    });
    lines.extend(
        status
            .active_run
            .iter()
            .map(|run| format!("Now: {} is {}", run.run, run.activity.as_deref().unwrap_or_default())),
    );
    lines.push(format!("Automatic sync: {}", automatic_sync(plan, status)));
    if !status.mappings.is_empty() {
        let row = |MappingStatus { mapping, health, watermark, last_full_read, records, open }: &MappingStatus| {
            [
                mapping.clone(),
                output::word(health),
                records.to_string(),
                open.total().to_string(),
                output::time(*watermark),
                output::time(*last_full_read),
            ]
        };
        let table = output::table(
            ["Mapping", "Health", "Records", "Open", "Watermark", "Last full read"],
            status.mappings.iter().map(row),
        );
        lines.push(format!("\n{table}"));
    }
    lines.join("\n")
}

fn connections(counts: ConnectionCounts) -> String {
    let ConnectionCounts { total, green, amber, red, needs_reconnecting, waiting_for_login, running } = counts;
    let listed = |parts: &[(u64, &str)]| {
        parts
            .iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, what)| format!("{number} {what}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let lights = listed(&[(green, "green"), (amber, "amber"), (red, "red")]);
    let states = listed(&[
        (needs_reconnecting, "to reconnect"),
        (waiting_for_login, "waiting for a login"),
        (running, "running"),
    ]);
    let parts = [(lights, ": "), (states, "; ")]
        .map(|(text, before)| if text.is_empty() { text } else { format!("{before}{text}") });
    output::count(total, "connection", "connections") + &parts.concat()
}

fn automatic_sync(plan: &Plan, status: &ImporterStatus) -> String {
    let has_clock = plan.importer(&status.importer).is_some_and(|importer| importer.schedule.is_some());
    match status.next_run {
        Some(next) => format!("on, with the next run at {}", output::time(Some(next))),
        None if !status.sync => "off".to_owned(),
        None if status.paused_by_undo => "paused by an undo, until the next manual run".to_owned(),
        None if status.needs_reconnecting && has_clock => "on, once it is connected".to_owned(),
        None if !has_clock => "on, but the importer has neither `everyMinutes` nor `cron`".to_owned(),
        None => "on, from the first successful import".to_owned(),
    }
}

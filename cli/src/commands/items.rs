//! `items` and `resolve`.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use inlet_engine::{Item, ItemGroup, ItemKind, Take};
use inlet_plan::Plan;
use inlet_value::Fault;
use serde_json::json;

use super::runs::follow_and_report;
use crate::Exit;
use crate::arguments::TakeArgument;
use crate::host::Host;
use crate::output::{self, count};

/// How many keys a held-deletes item shows. `inlet items ID` lists them all.
const HELD_KEYS: usize = 100;
const MAX_EXPORT_BYTES: usize = 64 << 20;
const EXAMPLES: usize = 3;

pub async fn list(host: &Host, id: Option<&str>, mapping: Option<&str>) -> Result<()> {
    let plan = host.plan_to_read().await?;
    if let Some(mapping) = mapping {
        plan.mapping_named(mapping)?;
    }
    if let Some(id) = id {
        return list_one(host, &plan, id, mapping).await;
    }
    let groups = host.engine.item_groups(&plan, mapping, HELD_KEYS).await?;
    if !host.output.is_json {
        let text: Vec<_> = groups.iter().map(describe_group).collect();
        return Ok(output::print(if text.is_empty() { "No open items.".to_owned() } else { text.join("\n\n") })?);
    }
    let mut cursor = host.engine.items(&plan, mapping);
    while let Some(items) = cursor.next().await? {
        output::json(items.iter().filter(|item| item.kind != ItemKind::HeldDeletes))?;
    }
    let held = groups.iter().filter(|group| group.kind == ItemKind::HeldDeletes).map(|ItemGroup { id, kind, mapping, connection, cause, count, examples, .. }| {
        let keys: Vec<_> = examples.iter().map(|item| &item.key).collect();
        let mut line = json!({ "id": id, "kind": kind, "mapping": mapping, "cause": cause, "group": id, "count": count, "keys": keys });
        connection.iter().for_each(|key| line["connection"] = key.as_str().into());
        line
    });
    Ok(output::json(held)?)
}

pub async fn export(host: &Host, id: Option<&str>, mapping: Option<&str>) -> Result<()> {
    let plan = host.plan_to_read().await?;
    mapping.map(|mapping| plan.mapping_named(mapping)).transpose()?;
    let csv = host.engine.rejected_rows(&plan, mapping, id, MAX_EXPORT_BYTES).await?;
    let mut stdout = std::io::stdout();
    Ok(if stdout.is_terminal() {
        output::print(String::from_utf8_lossy(&csv).trim_end())
    } else {
        stdout.write_all(&csv)
    }?)
}

async fn list_one(host: &Host, plan: &Plan, id: &str, mapping: Option<&str>) -> Result<()> {
    let (mut cursor, mut is_found) = (host.engine.items(plan, mapping), false);
    while let Some(items) = cursor.next().await? {
        for item in items.iter().filter(|item| item.is_named_by(id)) {
            host.output.show(item, |item| {
                let is_group = item.is_in_group(id);
                let group = if is_group { format!("{}  ", item.group) } else { String::new() };
                let cause = if is_found { String::new() } else { format!("{group}{}: {}\n", item.mapping, item.cause) };
                let row = if !is_group && !item.row.is_null() { format!("\n  {}", item.row) } else { String::new() };
                format!("{cause}{}{row}", describe_item(item))
            })?;
            is_found = true;
        }
    }
    if is_found {
        Ok(())
    } else {
        Err(Fault::usage(format!("there is no open item {id}")).remedy("`inlet items` lists them.").into())
    }
}

pub async fn resolve(host: &mut Host, ids: &[String], side: TakeArgument) -> Result<Exit> {
    let plan = host.plan_to_run().await?;
    let take = Take::from(side);
    let mut exit = Exit::Succeeded;
    for run in host.engine.resolve(&plan, ids, take).await? {
        // Other items may stay open. That doesn't make this decision a failure.
        if follow_and_report(host, &plan.key, &run).await? == Exit::Failed {
            output::note("The decision stands, and the next run applies it.");
            exit = Exit::Failed;
        }
    }
    if exit == Exit::Succeeded
        && let Some(item) = &host.engine.item_named_by(&plan, ids).await?
    {
        let why = match item.decided(&host.engine.decisions_about(&plan.key, std::slice::from_ref(item)).await?) {
            Some(_) => "until a run with a complete read applies the decision",
            None => "because it is new or has changed since the items were listed. Look at it again",
        };
        output::note(format_args!("Item {} stays open, {why}.", item.id));
        exit = Exit::Partial;
    }
    Ok(exit)
}

fn describe_group(group: &ItemGroup) -> String {
    let (what, advice) = match group.kind {
        ItemKind::Rejected => (
            count(group.count, "rejected row", "rejected rows"),
            "Each run tries again. To dismiss: `inlet resolve ID --take local`",
        ),
        ItemKind::Conflict => (
            count(group.count, "conflict", "conflicts"),
            "To decide one or all: `inlet resolve ID --take source|local`",
        ),
        ItemKind::HeldDeletes if group.examples.iter().any(|item| !item.deletes) => (
            count(group.count, "held value", "held values"),
            "To clear: `inlet resolve ID --take source`. To keep: `--take local`",
        ),
        ItemKind::HeldDeletes => (
            count(group.count, "held delete", "held deletes"),
            "To delete: `inlet resolve ID --take source`. To keep: `--take local`",
        ),
    };
    let whose = output::of_connection(group.connection.as_deref());
    let mut lines = vec![format!("{}  {what} in {}{whose}: {}", group.id, group.mapping, group.cause)];
    lines.extend(group.examples.iter().take(EXAMPLES).map(describe_item));
    if group.count > EXAMPLES as u64 {
        lines.push(format!("  … and {} more: `inlet items {}`", group.count - EXAMPLES as u64, group.id));
    }
    lines.push(match group.decided {
        Some(take) => format!("  Decided for the {} side. The next run applies that.", output::word(take)),
        None => format!("  {advice}"),
    });
    lines.join("\n")
}

pub fn describe_item(item: &Item) -> String {
    let id = if item.id == item.group { String::new() } else { format!("{}  ", item.id) };
    let key = match (&item.record, item.key.is_empty()) {
        (Some(record), true) if item.kind == ItemKind::Conflict => format!("record {record}"),
        (_, true) => "no key".to_owned(),
        (_, false) => format!("key {}", item.key),
    };
    let about = match (item.kind, &item.field, &item.record) {
        (ItemKind::Conflict, Some(_), _) => {
            format!("here {}, at the source {}", item.local.excerpt(), item.source.excerpt())
        }
        (ItemKind::Conflict, None, _) => format!("here {}. {}", item.local.excerpt(), item.detail),
        (ItemKind::HeldDeletes, Some(_), _) => format!("here {}", item.local.excerpt()),
        (ItemKind::HeldDeletes, None, Some(record)) => format!("record {record}"),
        (ItemKind::HeldDeletes, None, None) => "an embedded row".to_owned(),
        (ItemKind::Rejected, ..) => item.detail.clone(),
    };
    let place = item.file.as_ref().zip(item.line).map(|(file, line)| format!(" ({file}, line {line})"));
    format!("  {id}{key}{}: {about}", place.unwrap_or_default())
}

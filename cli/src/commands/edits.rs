//! `edits` and `release`.

use std::time::Duration;

use anyhow::Result;
use inlet_engine::Edit;
use inlet_value::Value;

use super::runs::follow_and_report;
use crate::Exit;
use crate::host::Host;
use crate::output;

/// Each page reads the source again.
const RECORDS_PER_PAGE: usize = 20_000;
const PAGE_TIME: Duration = Duration::from_secs(3600);

pub async fn list(host: &Host, entity: &str) -> Result<()> {
    let (plan, mut from, mut is_empty) = (host.plan_to_read().await?, None, true);
    loop {
        let page = host.engine.edits(&plan, entity, from.as_deref(), RECORDS_PER_PAGE, PAGE_TIME).await?;
        is_empty &= page.data.is_empty();
        let row = |Edit { record, key, field, local, source, source_known, .. }: &Edit| {
            [record.to_string(), key.clone(), field.clone(), output::cell(local), source_cell(source, *source_known)]
        };
        if !page.data.is_empty() {
            host.output.show_all(&page.data, |edits| {
                output::table(["Record", "Key", "Field", "Here", "Source"], edits.iter().map(row))
            })?;
        }
        page.notices.iter().for_each(output::note);
        from = page.next;
        if from.is_none() {
            break;
        }
    }
    if is_empty && !host.output.is_json {
        output::print(format_args!("No mapped field of {entity} was edited here."))?;
    }
    Ok(())
}

pub async fn release(host: &mut Host, entity: &str, id: &str, fields: &[String]) -> Result<Exit> {
    let (plan, id) = (host.plan_to_run().await?, id.into());
    let edited = host.engine.edited_fields(&plan, entity, &id).await?;
    let runs = host.engine.release(&plan, entity, &id, fields).await?;
    if runs.is_empty() {
        output::note(format_args!("No mapped field of {entity} {id} was edited here."));
    }
    for field in fields.iter().filter(|field| !edited.contains(field)) {
        output::note(format_args!("`{field}` was not edited here."));
    }
    for run in runs {
        // Other items may stay open. That doesn't make the release a failure.
        if follow_and_report(host, &plan.key, &run).await? == Exit::Failed {
            return Ok(Exit::Failed);
        }
    }
    let mut left = host.engine.edited_fields(&plan, entity, &id).await?;
    left.retain(|field| fields.is_empty() || fields.contains(field));
    if left.is_empty() {
        return Ok(Exit::Succeeded);
    }
    output::note(format_args!(
        "Still edited: {}. The source gave no value, or the row has an open item.",
        left.join(", ")
    ));
    Ok(Exit::Partial)
}

pub fn source_cell(source: &Value, is_known: bool) -> String {
    if is_known { output::cell(source) } else { "(unknown)".to_owned() }
}

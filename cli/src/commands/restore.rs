//! `restore`: takes a stack back to a point in time.

use anyhow::Result;
use inlet_aws::{DELETED_TABLE, RestoreOptions, Restored, Stack};
use serde_json::json;

use crate::Exit;
use crate::arguments::RestoreArguments;
use crate::output::{self, Output};
use crate::stack::{engine_of_stack, tables_in_use};

pub async fn restore(
    stack: &Stack,
    output: Output,
    RestoreArguments { time, keep_records, dry_run }: RestoreArguments,
) -> Result<Exit> {
    let options = RestoreOptions { at: time, keeps_records: keep_records };
    let at = output::time(Some(time));
    if dry_run {
        let names = stack.tables_to_restore(&options).await?.into_iter().chain([stack.resources.bucket.clone()]);
        let names: Vec<_> = names.collect();
        output.show(&json!({ "at": time, "names": names }), |_| {
            format!("These would go back to {at}:\n  {}", names.join("\n  "))
        })?;
        return name_left_out(stack, &options, &names).await;
    }
    let restored = stack.restore(&options, async || tables_in_use(stack).await, |step| output::note(step)).await?;
    let row = |it: &Restored| [it.name.clone(), it.written.to_string(), it.removed.to_string()];
    output
        .show_all(&restored, |restored| output::table(["Restored", "Written", "Removed"], restored.iter().map(row)))?;
    let engine = engine_of_stack(stack);
    for package in engine.packages().await? {
        if keep_records || !engine.is_idle(&package).await? {
            let why = if keep_records { "has records that are newer than its links" } else { "had a run under way" };
            output::note(format_args!("`{package}` {why}, so run `inlet relink` for it."));
        }
    }
    let exit = name_left_out(stack, &options, &Vec::from_iter(restored.into_iter().map(|it| it.name))).await?;
    let what = if exit == Exit::Succeeded { "The stack" } else { "The rest" };
    output::note(format_args!(
        "{what} is as it was at {at}. Start it again with `{}`.",
        stack.redeploy("Paused=false")
    ));
    Ok(exit)
}

/// Names the tables in use that aren't among the `restored`.
async fn name_left_out(stack: &Stack, options: &RestoreOptions, restored: &[String]) -> Result<Exit> {
    let mut left_out = if options.keeps_records { Vec::new() } else { tables_in_use(stack).await? };
    left_out.retain(|table| !restored.contains(table));
    for table in &left_out {
        output::note(format_args!("{table} can't go back, since it has been deleted or replaced. {DELETED_TABLE}"));
    }
    Ok(if left_out.is_empty() { Exit::Succeeded } else { Exit::Partial })
}

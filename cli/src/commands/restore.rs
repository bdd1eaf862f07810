//! `restore`: takes a stack back to a point in time.

use anyhow::Result;
use inlet_aws::{RestoreOptions, Restored, Stack};
use serde_json::json;

use crate::Exit;
use crate::arguments::Restore;
use crate::host::engine_of_stack;
use crate::output::{self, Output};

pub async fn restore(stack: &Stack, output: Output, Restore { time, keep_records, dry_run }: Restore) -> Result<Exit> {
    let options = RestoreOptions { at: time, keeps_records: keep_records };
    let at = output::time(Some(time));
    if dry_run {
        let names = stack.tables_to_restore(&options).await?.into_iter().chain([stack.resources.bucket.clone()]);
        let names: Vec<_> = names.collect();
        output.show(&json!({ "at": time, "names": names }), |_| {
            format!("These would go back to {at}:\n  {}", names.join("\n  "))
        })?;
        return Ok(Exit::Succeeded);
    }
    let began = stack.ports.clock.now();
    output::note(format_args!("To take this back, restore to {}.", began.format("%FT%TZ")));
    let restored = stack.restore(&options, |step| output::note(step)).await?;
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
    output::note(format_args!(
        "The stack is as it was at {at}. Start it again with `{}`.",
        stack.redeploy("Paused=false")
    ));
    Ok(Exit::Succeeded)
}

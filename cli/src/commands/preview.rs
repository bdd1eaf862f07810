//! `preview`.

use anyhow::Result;
use inlet_engine::PreviewRow;
use inlet_value::Value;

use super::items::describe_item;
use crate::host::{Host, PackageFile};
use crate::output;

pub async fn preview(host: &Host, mapping: &str, limit: usize) -> Result<()> {
    let PackageFile { sources, plan } = PackageFile::read(&host.file)?;
    let plan = host.bound(host.engine.as_next_version(&plan, &sources).await?).await?;
    let preview = host.engine.preview(host.engine.plan_to_try(plan, mapping).await?, mapping, limit).await?;
    if host.output.is_json {
        preview.requests.iter().chain(&preview.notices).for_each(output::note);
        return Ok(output::json(&preview.rows)?);
    }
    let mut parts = vec![format!(
        "Requests:{}",
        preview.requests.iter().map(|request| format!("\n  {request}")).collect::<String>()
    )];
    parts.extend(preview.rows.iter().map(describe));
    parts.extend(preview.rows.is_empty().then(|| "The sample has no rows.".to_owned()));
    parts.extend(preview.notices);
    parts.push("Nothing was written.".to_owned());
    Ok(output::print(parts.join("\n\n"))?)
}

fn describe(row: &PreviewRow) -> String {
    let key = if row.key.is_empty() { "A row without a key".to_owned() } else { format!("Key {}", row.key) };
    let mut lines = vec![format!("{key}: {} ({})", output::word(row.outcome), row.into)];
    if let Value::Object(record) = &row.record {
        let width = record.iter().map(|(field, _)| field.chars().count()).max().unwrap_or(0);
        for (field, value) in record.iter() {
            let before = row
                .before
                .get(field)
                .filter(|before| *before != value)
                .map(|before| format!("{} → ", before.excerpt()));
            lines.push(format!("  {field:width$}  {}{}", before.unwrap_or_default(), spelled_out(value, width + 4)));
        }
    }
    lines.extend(row.items.iter().map(|item| format!("  {}\n  {}", item.cause, describe_item(item))));
    lines.join("\n")
}

/// Embedded children get a line each.
fn spelled_out(value: &Value, indent: usize) -> String {
    match value {
        Value::List(items) if items.iter().any(|item| matches!(item, Value::Object(_))) => {
            items.iter().map(Value::to_string).collect::<Vec<_>>().join(&format!("\n{:indent$}", ""))
        }
        _ => value.to_string(),
    }
}

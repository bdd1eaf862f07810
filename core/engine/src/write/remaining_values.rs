//! Looks for a record that keeps its value in a field which a delta empties in all of its rows. The delta alone doesn't
//! show whether it empties just some records, or every record that has a value in the field.

use std::collections::BTreeSet;

use inlet_value::{Digest, KeyRange, Result, Value};

use super::JobContext;
use super::batch::{self, BatchInputs, BatchOutput, Gathered};
use super::verify::read_linked;
use crate::storage::ledger::{ChildSet, Link};
use crate::storage::staging::Slices;

pub async fn run(
    context: &JobContext,
    slices: &mut Slices<'_>,
    range: KeyRange,
    fields: &BTreeSet<String>,
) -> Result<BatchOutput> {
    let (filled, through) = if context.mapping().composite.is_some() {
        let batch = batch::gather(context, slices, range, BatchInputs::child_sets(&context.keyspaces, true)).await?;
        (among_children(&batch.keys, fields), batch.through)
    } else {
        let batch = batch::gather(context, slices, range, BatchInputs::records(&context.keyspaces, true)).await?;
        (among_records(context, &batch.keys, fields).await?, batch.through)
    };
    let mut output = BatchOutput::new(if filled == *fields { range.last } else { through });
    output.counts.filled = filled;
    Ok(output)
}

async fn among_records(
    context: &JobContext,
    keys: &[Gathered<Link>],
    fields: &BTreeSet<String>,
) -> Result<BTreeSet<String>> {
    let mut filled = BTreeSet::new();
    let empty = [Value::Null, "".into(), Value::List(Vec::new())].map(|value| value.digest());
    let was_given = |link: &Link, field: &str| {
        link.baseline(Digest::tag(field)).is_some_and(|baseline| !empty.contains(&baseline.source))
    };
    let untouched = keys.iter().filter(|key| key.issues.open_items.is_empty()).filter_map(|key| key.entry.as_ref());
    let untouched = untouched.filter(|link| link.is_linked() && fields.iter().any(|it| was_given(link, it)));
    for mapping in context.mapping().destinations() {
        let links: Vec<_> = untouched.clone().filter(|link| link.entity == mapping.entity.key).collect();
        if links.is_empty() {
            continue;
        }
        let records = read_linked(&*context.target, mapping, &mapping.entity, &links).await?;
        for (link, record) in links.into_iter().zip(records).filter_map(|(link, record)| Some((link, record?))) {
            let has_value = |field: &&String| {
                was_given(link, field) && mapping.entity.position(field).is_some_and(|at| !record.values[at].is_empty())
            };
            filled.extend(fields.iter().filter(has_value).cloned());
        }
    }
    Ok(filled)
}

fn among_children(keys: &[Gathered<ChildSet>], fields: &BTreeSet<String>) -> BTreeSet<String> {
    let mut filled = BTreeSet::new();
    for key in keys {
        let with_items: BTreeSet<_> = key.issues.open_items.iter().map(|open_item| &open_item.key).collect();
        for child in
            key.entry.iter().flat_map(|child_set| &child_set.children).filter(|it| !with_items.contains(&it.key))
        {
            let has_value = |field: &&String| child.values.get(field).is_some_and(|value| !value.is_empty());
            filled.extend(fields.iter().filter(has_value).cloned());
        }
    }
    filled
}

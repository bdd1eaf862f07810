//! A delta that empties a field in all of its rows may have met just those, or every record that has a value in it. This
//! looks for one that it has spared.

use super::Context;
use super::batch::{self, Output, Sources};
use super::verify::read_linked;
use crate::fault::Result;
use crate::key::KeyRange;
use crate::ledger::{Family, Link};
use crate::staging::Slices;
use crate::value::{Digest, Value};

pub async fn run(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let mut output = match context.mapping().composite {
        Some(_) => among_members(context, slices, range).await?,
        None => among_records(context, slices, range).await?,
    };
    if output.tally.filled == context.job.fields {
        output.through = range.last;
    }
    Ok(output)
}

async fn among_records(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let books = &context.books;
    let sources = Sources { book: &books.links, whole_book: true, items: Some(&books.record_items), extra: &[] };
    let batch = batch::gather::<Link>(context, slices, range, sources).await?;
    let mut output = Output::new(batch.through);
    let empty = [Value::Null, "".into(), Value::List(Vec::new())].map(|value| value.digest());
    let was_given = |link: &Link, field: &str| {
        link.baseline(Digest::tag(field)).is_some_and(|baseline| !empty.contains(&baseline.source))
    };
    let untouched =
        batch.keys.iter().filter(|key| key.trouble.problems.is_empty()).filter_map(|key| key.entry.as_ref());
    let untouched =
        untouched.filter(|link| link.is_linked() && context.job.fields.iter().any(|it| was_given(link, it)));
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
            output.tally.filled.extend(context.job.fields.iter().filter(has_value).cloned());
        }
    }
    Ok(output)
}

async fn among_members(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let books = &context.books;
    let sources = Sources { book: &books.families, whole_book: true, items: Some(&books.family_items), extra: &[] };
    let batch = batch::gather::<Family>(context, slices, range, sources).await?;
    let mut output = Output::new(batch.through);
    for key in &batch.keys {
        let troubled: std::collections::BTreeSet<_> = key.trouble.problems.iter().map(|problem| &problem.key).collect();
        for member in key.entry.iter().flat_map(|family| &family.members).filter(|it| !troubled.contains(&it.key)) {
            let has_value = |field: &&String| member.values.get(field).is_some_and(|value| !value.is_empty());
            output.tally.filled.extend(context.job.fields.iter().filter(has_value).cloned());
        }
    }
    Ok(output)
}

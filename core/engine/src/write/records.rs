//! Writes a batch of a mapping's records.

use std::collections::BTreeMap;

use inlet_plan::Policy;
use inlet_value::{KeyRange, Result, ValueError};

use super::assemble::{self, ParentRef, RecordPart};
use super::batch::BatchOutput;
use super::locate::Locator;
use super::reconcile::{Reconciled, Reconciler};
use super::record_batch::{begin, gather, seeds};
use super::references::{self, Referrer};
use super::rounds::Rounds;
use super::work::RecordWork;
use super::{
    JobContext, co_writers, handover, issue_tracker, lines, neighbours, refused, returns, settled, successors, twins,
    unlisted,
};
use crate::run::{JobCounts, Round};
use crate::storage::journal::{Journal, Marks, WriteResult, owner_change};
use crate::storage::ledger::{self, Counted, Link, OpenItemKind};
use crate::storage::staging::Slices;

pub async fn run(
    context: &JobContext,
    slices: &mut Slices<'_>,
    range: KeyRange,
    journal: &mut Journal<'_>,
) -> Result<BatchOutput> {
    let keyspaces = &context.keyspaces;
    let (batch, open) = match context.job.round() {
        Round::Refused => refused::gather(context, range).await?,
        _ => (gather(context, slices, range).await?, Default::default()),
    };
    let (mut output, seeds) = (BatchOutput::new(batch.through), seeds(context));
    output.counts.open = open;
    let counts = &mut output.counts;
    let mut works: Vec<_> =
        batch.keys.into_iter().map(|key| begin(context, seeds.get(&key.hash).copied(), key, counts)).collect();
    for (_, intent, link) in journal.applied() {
        if let Ok(position) = works.binary_search_by_key(&intent.hash, |work| work.notes.hash) {
            works[position].link = Some(link.clone());
            works[position].count(intent.counted);
        }
    }

    lines::spare_those_of_kept_parents(context, works.iter_mut().collect()).await?;

    let reconciler = Reconciler::new(context)?;
    neighbours::load(context, &reconciler, &mut works).await?;
    returns::find_outdated(context, &mut works).await?;
    twins::reject_new_keys(context, &mut works).await?;
    resolve_references(context, works.iter_mut().collect(), counts).await?;
    add_parts(context, &mut works).await?;
    restore_patches(context, &mut works).await?;
    settled::pass(context, &reconciler, &mut works).await?;
    write_rounds(context, &reconciler, &mut works, journal, counts).await?;

    let (mut links, mut owners) = (Vec::new(), BTreeMap::new());
    for work in &mut works {
        let hash = work.notes.hash;
        if let Some(link) = work.link.as_ref().filter(|_| work.link_is_dirty) {
            links.push(ledger::change(hash, Some(link)));
        }
        // A relink points the link at its record before any write, so the journal doesn't see the new owner.
        if let Some(link) = work.link.as_ref().filter(|_| work.link_is_dirty || context.relink.is_some()) {
            let adopted = owner_change(hash, None, link).filter(|_| link.linked_by == context.run);
            owners.extend(adopted.map(|change| (change.key, change)));
        }
        let counted = work.counted.filter(|counted| *counted != Counted::Updated || !work.completes_creation(context));
        work.notes.count(context, &work.key, counted, &mut output.counts);
        work.notes.count_record(context, work.link.as_ref(), work.counted, &mut output.counts);
        work.count_findings(context, &mut output.counts);
        output.counts.returns.add(returns::count(context, work));
        work.notes.report_held(context, &work.key, &mut output);
    }
    let notes = works.iter_mut().map(|work| &mut work.notes).collect();
    let items = issue_tracker::close(context, slices, notes, &mut output.counts).await?;
    output.change(&keyspaces.links, links);
    output.change(&keyspaces.owners, owners.into_values().collect());
    output.change(&keyspaces.record_items, items);
    Ok(output)
}

async fn resolve_references(
    context: &JobContext,
    mut works: Vec<&mut RecordWork>,
    counts: &mut JobCounts,
) -> Result<()> {
    if context.mapping().references().next().is_none() {
        return Ok(());
    }
    let rows = works.iter().filter_map(|work| {
        let mapped = work.mapped()?;
        let mapping = context.mapping().destination(mapped.destination.into());

        Some(Referrer::new(mapping, mapped, |rule| work.previous(mapping, rule)))
    });
    let resolutions = references::resolve(context, &rows.collect::<Vec<_>>()).await?;
    for (work, resolution) in works.iter_mut().filter(|work| work.mapped().is_some()).zip(resolutions) {
        match resolution {
            Ok(resolved) => {
                context.note_waiting(&mut work.notes, &work.key, &resolved, counts);
                work.resolved = resolved;
            }
            Err(value_error) => {
                counts.unresolved += 1;
                work.reject(context, value_error);
                work.notes.is_tried_again = work.was_read && context.job.has_reference_rounds();
            }
        }
    }
    Ok(())
}

async fn add_parts(context: &JobContext, works: &mut [RecordWork]) -> Result<()> {
    let mapping = context.mapping();
    let composites = match &mapping.composite {
        Some(composite) => vec![(mapping, composite)],
        None => assemble::embedded_in(context, &mapping.key),
    };
    if composites.is_empty() {
        return Ok(());
    }
    let parents = works.iter().filter(|work| work.has_values()).map(|work| {
        let link = if mapping.composite.is_some() { work.neighbours.first() } else { work.link.as_ref() };
        let aliases = work.mapped().map(|mapped| &mapped.aliases).or(link.map(|link| &link.aliases));
        ParentRef { hash: work.notes.hash, aliases: aliases.map_or(&[], Vec::as_slice) }
    });
    let parts = assemble::assemble(context, composites, &parents.collect::<Vec<_>>()).await?;
    works.iter_mut().filter(|work| work.has_values()).zip(parts).for_each(|(work, parts)| work.parts = parts);
    Ok(())
}

/// A record that is created for the second time gets back what other importers had patched into it.
async fn restore_patches(context: &JobContext, works: &mut [RecordWork]) -> Result<()> {
    let composites = assemble::patched_by_other_importers(context, context.mapping());
    let is_anew = |work: &&mut RecordWork| {
        work.is_outdated && work.mapped().is_some()
            || work.mapped().zip(work.link.as_ref()).is_some_and(|(mapped, link)| {
                let entity = &context.mapping().destination(mapped.destination.into()).entity;
                let had_stranger = work.notes.old.open_item(&work.key, OpenItemKind::MatchMismatch).is_some();
                !link.is_linked() || link.entity != entity.key || context.doubts_links || had_stranger
            })
    };
    let works: Vec<_> = works.iter_mut().filter(|work| !composites.is_empty() && is_anew(work)).collect();
    let parents: Vec<_> = works.iter().map(|work| ParentRef { hash: work.notes.hash, aliases: &[] }).collect();
    for (work, parts) in works.into_iter().zip(assemble::assemble(context, composites, &parents).await?) {
        let parts = parts.into_iter().filter(|part| part.value.is_some());
        work.parts.extend(parts.map(|part| RecordPart { policy: Policy::Create, ..part }));
    }
    Ok(())
}

/// Reads, decides and writes. Repeats that for the keys whose record changed in between or whose write was refused.
async fn write_rounds(
    context: &JobContext,
    reconciler: &Reconciler<'_>,
    works: &mut [RecordWork],
    journal: &mut Journal<'_>,
    counts: &mut JobCounts,
) -> Result<()> {
    let (mut rounds, mut locator) = (Rounds::new(context)?, Locator::new(context, reconciler));
    loop {
        let mut open: Vec<&mut RecordWork> = works.iter_mut().filter(|work| !work.is_done()).collect();
        if open.is_empty() {
            break;
        }
        if rounds.are_used_up() {
            let detail = "It changed between each read and write. The next run tries again.".to_owned();
            let value_error = ValueError { cause: "the record is being edited without pause".to_owned(), detail };
            open.iter_mut().for_each(|work| work.reject(context, value_error.clone()));
            break;
        }
        let mut locations = locator.locate(&mut open, rounds.is_retry()).await?;
        returns::renew_outdated(reconciler, &mut open, &mut locations);
        successors::inherit(context, reconciler, &mut open, &mut locations).await?;
        handover::take_baselines(context, reconciler, &mut open, &locations).await?;
        unlisted::look_at(context, reconciler, &mut open, &mut locations).await?;
        co_writers::look_up(context, reconciler, &mut open, &locations).await?;
        let (mut writers, mut doubters) = (Vec::new(), Vec::new());
        rounds.begin(open.len());
        for (work, location) in open.into_iter().zip(locations) {
            work.notes.new.open_items.retain(|open_item| open_item.kind == OpenItemKind::Waiting);
            match reconciler.decide(work, location) {
                Ok(Reconciled::Write(intent, write))
                    if reconciler
                        .destination(work)
                        .is_some_and(|it| work.doubt_references(it, intent.counted, &write)) =>
                {
                    work.notes.new.open_items.clear();
                    doubters.push(work);
                }
                Ok(Reconciled::Write(mut intent, write)) => {
                    if intent.before.as_ref().is_some_and(|before| Some(before.fields.digest()) == work.stored_marks) {
                        intent.marks = Marks::Changed;
                    }
                    rounds.push(&intent, write);
                    // The link of a key's first record isn't needed after this write, so it isn't kept.
                    let link = (intent.counted != Counted::Created || work.former_id.is_some())
                        .then(|| Box::new(intent.after));
                    writers.push((work, intent.counted, link));
                }
                Ok(Reconciled::Nothing) => work.finish(context),
                Err(value_error) => work.reject(context, value_error),
            }
        }
        if !doubters.is_empty() {
            resolve_references(context, doubters, counts).await?;
        }
        if writers.is_empty() {
            continue;
        }
        for ((work, counted, link), write_result) in writers.into_iter().zip(&*rounds.send(journal).await?) {
            match write_result {
                WriteResult::Applied => work.note_written(context, counted, link.map(|link| *link)),
                WriteResult::AppliedAs(stored) => {
                    work.note_written(context, counted, link.map(|_| Link::clone(stored)))
                }
                WriteResult::Stale => {}
                WriteResult::Refused(cause) => {
                    counts.refused += 1;
                    work.refuse(context, cause);
                }
            }
        }
    }
    Ok(())
}

//! The audit job counts what a run would delete, before the run writes. The counts tell the guard whether to hold
//! deletes by marker, and the run whether it has anything to confirm. The job also counts the records that would come
//! back.

use inlet_value::{KeyRange, Result, RowKey};

use super::batch::{BatchOutput, Gathered};
use super::classify::Class;
use super::issue_tracker::IssueTracker;
use super::layout::EntityLayout;
use super::verify::read_linked;
use super::work::RecordTask;
use super::{JobContext, child_sets, lines, record_batch, returns, twins};
use crate::run::JobCounts;
use crate::storage::ledger::Link;
use crate::storage::staging::{Channel, Op, OpKind, Slices};

#[derive(Clone, Copy)]
enum Risk {
    Missing { is_seen: bool },
    Marked { is_fresh: bool },
}

pub async fn run(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    match context.mapping().composite {
        Some(_) => of_children(context, slices, range).await,
        None => of_records(context, slices, range).await,
    }
}

async fn of_records(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let (mut batch, seeds) = (record_batch::gather(context, slices, range).await?, record_batch::seeds(context));
    let mut output = BatchOutput::new(batch.through);
    twins::compare(context, &mut batch.keys, &mut output).await?;
    batch.keys.retain(|key| key.entry.is_some());
    let unlinked = batch.keys.extract_if(.., |key| !key.entry.as_ref().is_some_and(Link::is_linked));
    output.counts.returns = returns::foresee(context, unlinked);
    output.counts.live = batch.keys.len() as i64;

    let begin = |key: Gathered<Link>| {
        record_batch::begin(context, seeds.get(&key.hash).copied(), key, &mut JobCounts::default())
    };
    let mut works: Vec<_> = batch.keys.into_iter().filter(|key| !key.is_plain_row()).map(begin).collect();
    lines::spare_those_of_kept_parents(context, works.iter_mut().collect()).await?;
    let mut at_risk = Vec::new();
    for work in works {
        match work.task {
            RecordTask::Missing(absence) => at_risk.push((Risk::Missing { is_seen: absence.is_seen }, work)),
            RecordTask::Delete(_) => at_risk.push((Risk::Marked { is_fresh: work.is_fresh_delete }, work)),
            _ => {}
        }
    }
    // A record that is gone already leaves nothing to delete.
    for mapping in context.mapping().destinations() {
        let linked = at_risk.iter().filter_map(|(risk, work)| Some((*risk, work, work.link.as_ref()?)));
        let here: Vec<_> = linked.filter(|(.., link)| link.entity == mapping.entity.key).collect();
        if here.is_empty() {
            continue;
        }
        let links: Vec<_> = here.iter().map(|(.., link)| *link).collect();
        let records = read_linked(&*context.target, mapping, &mapping.entity, &links).await?;
        let layout = EntityLayout::new(&context.plan, &mapping.entity, context.now)?;
        for ((risk, work, _), record) in here.into_iter().zip(records) {
            if record.is_some_and(|record| !layout.is_marked_deleted(&record)) {
                count(context, risk, &work.key, &work.notes, &mut output);
            }
        }
    }
    Ok(output)
}

async fn of_children(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let (child_sets, mut output) = child_sets::gather(context, slices, range).await?;
    for child_set in child_sets.iter().filter(|child_set| !child_set.is_of_deleted_parent) {
        for row in &child_set.rows {
            let Some(child) = child_set.children.get(&row.key) else { continue };
            let risk = match row.classify(context, Some(child), child_set.listing).0 {
                Class::Missing { is_seen } => Risk::Missing { is_seen },
                Class::Delete if !row.has_moved => Risk::Marked { is_fresh: row.chosen.is_fresh_delete },
                _ => continue,
            };
            count(context, risk, &row.key, &row.notes, &mut output);
        }
    }
    Ok(output)
}

fn count(context: &JobContext, risk: Risk, key: &RowKey, notes: &IssueTracker, output: &mut BatchOutput) {
    if notes.is_delete_decided(context, key) {
        output.counts.approved += i64::from(notes.is_delete_approved(context, key));
        return;
    }
    match risk {
        Risk::Marked { is_fresh } => output.counts.marked += i64::from(notes.is_marker_guarded(key, is_fresh)),
        Risk::Missing { is_seen } => {
            output.counts.open.held_deletes += 1;
            output.counts.missing += i64::from(is_seen);
            if is_seen && context.mapping().stream.fetch_one.is_some() {
                output.staged.push(context.mapper.place(
                    Channel::Deletes,
                    notes.hash,
                    Op::about(key, OpKind::Unlisted),
                ));
            }
        }
    }
}

//! Gathers a batch of a mapping's keys, and finds each key's task. The jobs that look ahead of the write share this, so
//! they foresee what it will do.

use std::collections::BTreeMap;

use inlet_plan::Seed;
use inlet_value::{Digest, KeyHash, KeyRange, Object, Result};

use super::batch::{self, Batch, BatchInputs, Gathered};
use super::choose::{Chosen, LastKnown, RowChoice, choose};
use super::classify::{Class, Coverage, RowSignal, classify};
use super::issue_tracker::IssueTracker;
use super::references::Resolved;
use super::work::{RecordTask, RecordWork};
use super::{JobContext, relink};
use crate::run::{JobCounts, RowSizes};
use crate::storage::ledger::{Counted, Link};
use crate::storage::staging::{Mapped, Op, OpKind, Slices};

pub fn seeds(context: &JobContext) -> BTreeMap<KeyHash, &Seed> {
    context.mapping().seeds.iter().map(|seed| (context.mapper.identity.hash(&seed.key), seed)).collect()
}

pub async fn gather(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<Batch<Link>> {
    let (keyspaces, mapping) = (&context.keyspaces, context.mapping());
    let extra: Vec<_> = seeds(context).into_keys().collect();
    // On a full read, one scan of the links is cheaper than asking for each.
    let whole_keyspace = context.findings().is_full && mapping.composite.is_none();
    let inputs = BatchInputs { extra: &extra, ..BatchInputs::records(keyspaces, whole_keyspace) };
    let mut batch = batch::gather(context, slices, range, inputs).await?;
    relink::find_by_key(context, &mut batch.keys).await?;
    Ok(batch)
}

pub fn begin(
    context: &JobContext,
    seed: Option<&Seed>,
    gathered: Gathered<Link>,
    counts: &mut JobCounts,
) -> RecordWork {
    let Gathered { hash, ops, entry: link, issues } = gathered;
    let is_touched = ops.iter().any(|op| op.kind == OpKind::Touch);
    let has_collision = ops.iter().any(|op| op.kind == OpKind::Collision);
    let known = ops
        .iter()
        .map(|op| &op.key)
        .chain(link.iter().map(|link| &link.key))
        .chain(issues.open_items.iter().map(|open_item| &open_item.key));
    let key = known.chain(seed.map(|seed| &seed.key)).find(|key| !key.is_empty()).cloned().unwrap_or_default();
    let chosen = choose(context, hash, ops, &issues);
    counts.read += chosen.read;
    counts.skipped += chosen.read - chosen.used;
    counts.live += i64::from(link.as_ref().is_some_and(Link::is_linked));
    let was_read = chosen.read > 0 || issues.run_notes.counted.iter().any(|row| row.run == context.run);
    let mut work = RecordWork {
        key,
        former_id: link.as_ref().map(|link| Digest::of_text(link.id.as_str())),
        stored_marks: link.as_ref().filter(|_| context.relink.is_none()).map(|link| link.fields.digest()),
        was_older: link.as_ref().is_some_and(|link| link.linked_by != context.run),
        is_outdated: false,
        link,
        link_is_dirty: context.relink.is_some(),
        neighbours: Vec::new(),
        task: RecordTask::Done,
        read: chosen.read,
        was_read,
        outlived_tombstone: chosen.outlived_tombstone,
        is_fresh_delete: chosen.is_fresh_delete,
        is_confirmed: chosen.is_confirmed,
        is_both_listed: chosen.is_both_listed,
        is_gone: false,
        has_collision,
        is_unfound: false,
        is_ahead: false,
        is_forgotten: false,
        resolved: Resolved::default(),
        doubted_references: Vec::new(),
        co_writers: Vec::new(),
        parts: Vec::new(),
        unlisted_edits: Object::default(),
        counted: None,
        notes: IssueTracker::new(hash, issues),
    };
    work.notes.was_linked = work.link.as_ref().is_some_and(Link::is_linked);
    work.task = task(context, &mut work, chosen, seed, is_touched);
    if let Some(mapped) = work.mapped().filter(|_| work.read > 0) {
        counts.row_sizes.add(RowSizes::of(mapped.values.bytes()));
    }
    work
}

fn task(
    context: &JobContext,
    work: &mut RecordWork,
    chosen: Chosen,
    seed: Option<&Seed>,
    is_touched: bool,
) -> RecordTask {
    if context.mapping().composite.is_some() {
        return RecordTask::Touch;
    }
    let lists_everything = context.findings().lists_everything();
    let listing = if lists_everything || chosen.absences > 0 && context.findings().is_complete {
        Coverage::Whole
    } else {
        Coverage::Partial
    };
    let mut facts = chosen.facts(context, work.link.as_ref().map(LastKnown::from), &work.notes.old, listing);
    if seed.is_some() {
        facts.deletes_missing = false;
        facts.said = if matches!(chosen.choice, RowChoice::Delete(_)) { RowSignal::Nothing } else { facts.said };
    }
    work.is_gone = facts.is_gone();
    match (classify(facts), chosen.choice) {
        (Class::Upsert, RowChoice::Row(op)) => RecordTask::Row { op, is_seed: false },
        (Class::Delete, RowChoice::Delete(op)) => RecordTask::Delete(op),
        (Class::Missing { .. }, choice @ (RowChoice::Row(_) | RowChoice::Nothing))
            if facts.is_held && work.notes.has_decided_field(context) =>
        {
            work.notes.stays_held = true;
            // A conflict that was caused only by a change to the record's children has no kept row.
            if let RowChoice::Row(op) = choice { RecordTask::Row { op, is_seed: false } } else { RecordTask::Touch }
        }
        (Class::Missing { is_seen }, _) => {
            RecordTask::Missing(context.absence(is_seen, chosen.is_confirmed, lists_everything || chosen.absences > 1))
        }
        (Class::Reject, RowChoice::Rejected(value_error, rows)) => {
            if let Some(counted) = context.reject(&mut work.notes, &work.key, value_error, &rows) {
                work.count(counted);
            }
            RecordTask::Done
        }
        (Class::Wait, _) => {
            work.notes.carry_over(&work.key);
            work.count(Counted::Skipped);
            RecordTask::Done
        }
        (Class::Forget, _) => RecordTask::Done,
        _ => {
            work.count(Counted::Skipped);
            let is_doubted = chosen.read == 0 && (context.doubts_links || !work.notes.old.open_items.is_empty());
            let is_unclaimed = work.link.as_ref().is_none_or(|link| link.seeded || !link.is_linked());
            match seed.filter(|_| is_unclaimed) {
                Some(seed) => {
                    let mapped = Mapped { values: seed.values.iter().collect(), ..Mapped::default() };
                    RecordTask::Row { op: Op::about(&seed.key, OpKind::Row(mapped)), is_seed: true }
                }
                None if facts.is_linked && (is_touched || is_doubted) => RecordTask::Touch,
                None => RecordTask::Done,
            }
        }
    }
}

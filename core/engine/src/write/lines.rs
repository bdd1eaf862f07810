//! Finds the rows that a line table loses in a delta.
//!
//! Two jobs keep track of which parent lists which line. The first compares each parent's list with the last one, and
//! the second finds the lines that no parent has any more. A line that has moved, or that several parents share, stays.

use std::collections::BTreeSet;

use inlet_value::{KeyHash, KeyRange, Result};

use super::JobContext;
use super::batch::{self, BatchInputs, BatchOutput, Gathered};
use super::work::{RecordTask, RecordWork};
use crate::run::Take;
use crate::storage::ledger::{self, KeyIssues, Keyspaces, LineParents, OpenItemKind};
use crate::storage::staging::{Channel, Op, OpKind, Slices};

const MAX_PARENTS: usize = 8;

/// A dropped line stays in its set for as long as it has a record, so that each read of the parent finds it missing.
pub async fn compare_sets(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let (keyspaces, findings) = (&context.keyspaces, context.findings());
    let whole_keyspace = findings.lists_everything();
    let inputs = BatchInputs::without_items(&keyspaces.child_sets, whole_keyspace);
    let batch = batch::gather::<BTreeSet<KeyHash>>(context, slices, range, inputs).await?;
    let (mut output, mut sets) = (BatchOutput::new(batch.through), Vec::new());
    for Gathered { hash, ops, entry, .. } in &batch.keys {
        let listed = listed_in(ops);
        let passes: BTreeSet<_> = ops.iter().filter(|op| op.kind == OpKind::Listed).map(|op| op.pass).collect();
        let unlisted: Vec<_> = entry.iter().flat_map(|old| old.difference(&listed)).copied().collect();
        for (&line, &pass) in unlisted
            .iter()
            .filter(|_| findings.lists_lines)
            .flat_map(|line| passes.iter().map(move |pass| (line, pass)))
        {
            let op = Op { pass, ..Op::bare(OpKind::Dropped(*hash)) };
            output.staged.push(context.mapper.place(Channel::LineIndex, line, op));
        }
        sets.push((listed, unlisted));
    }
    let unlisted: Vec<_> = sets.iter().flat_map(|(_, unlisted)| unlisted).copied().collect();
    let mut links = context.own_links(&unlisted).await?.into_iter();
    let changes = batch.keys.iter().zip(sets).filter_map(|(key, (mut set, unlisted))| {
        set.extend(unlisted.into_iter().filter(|_| links.next().flatten().is_some_and(|link| link.is_linked())));
        let set = Some(set).filter(|set| !set.is_empty());
        (set != key.entry).then(|| ledger::change(key.hash, set.as_ref()))
    });
    output.change(&keyspaces.child_sets, changes.collect());
    Ok(output)
}

pub async fn index_parents(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let inputs = BatchInputs::without_items(&context.keyspaces.parent_index, false);
    let batch = batch::gather::<LineParents>(context, slices, range, inputs).await?;
    let (mut output, mut changes) = (BatchOutput::new(batch.through), Vec::new());
    for Gathered { hash, ops, entry, .. } in batch.keys {
        let earlier = entry.clone().filter(|_| !context.findings().lists_everything()).unwrap_or_default();
        let now = follow(earlier, &ops);
        if !now.parents.is_empty() && now.parents.iter().all(|(_, is_dropped)| *is_dropped) {
            for pass in ops.iter().map(|op| op.pass).collect::<BTreeSet<_>>() {
                let op = Op { pass, ..Op::bare(OpKind::Absent) };
                output.staged.push(context.mapper.place(Channel::Rows, hash, op));
            }
        }
        changes.extend((entry.as_ref() != Some(&now)).then(|| ledger::change(hash, Some(&now))));
    }
    output.change(&context.keyspaces.parent_index, changes);
    Ok(output)
}

fn listed_in(ops: &[Op]) -> BTreeSet<KeyHash> {
    ops.iter().filter_map(|op| if let OpKind::Line(other) = op.kind { Some(other) } else { None }).collect()
}

fn follow(LineParents { mut parents, is_shared }: LineParents, ops: &[Op]) -> LineParents {
    for (parent, is_dropped) in &mut parents {
        *is_dropped |= ops.iter().any(|op| op.kind == OpKind::Dropped(*parent));
    }
    let mut listing = listed_in(ops);
    if !listing.is_empty() {
        listing.extend(parents.iter().filter(|(_, is_dropped)| !is_dropped).map(|(parent, _)| *parent));
        parents = listing.into_iter().map(|parent| (parent, false)).collect();
    }
    let is_shared = is_shared || parents.len() > MAX_PARENTS;
    LineParents { parents: if is_shared { Vec::new() } else { parents }, is_shared }
}

/// Ends the work on the missing lines whose parent's record stays, because it was edited here.
pub async fn spare_those_of_kept_parents(context: &JobContext, works: Vec<&mut RecordWork>) -> Result<()> {
    let Some(parent) = context.plan.parent_of_lines(context.mapping()) else { return Ok(()) };
    let is_missing = |work: &&mut RecordWork| {
        matches!(work.task, RecordTask::Missing(_)) && !work.notes.is_delete_decided(context, &work.key)
    };
    let works: Vec<_> = works.into_iter().filter(is_missing).collect();
    let hashes: Vec<_> = works.iter().map(|work| work.notes.hash).collect();
    let entries = ledger::get::<LineParents>(&*context.ledger, &context.keyspaces.parent_index, &hashes).await?;
    let parents_of = |entry: &Option<LineParents>| {
        entry.iter().flat_map(|it| &it.parents).map(|(hash, _)| *hash).collect::<Vec<_>>()
    };
    let parents = Vec::from_iter(entries.iter().flat_map(parents_of).collect::<BTreeSet<_>>());
    let issues =
        ledger::get::<KeyIssues>(&*context.ledger, &Keyspaces::of(&context.plan, parent).record_items, &parents)
            .await?;
    let kept = parents
        .iter()
        .zip(issues)
        .filter(|(hash, issues)| issues.as_ref().is_some_and(|it| is_kept(context, &parent.key, **hash, it)));
    let kept: BTreeSet<_> = kept.map(|(hash, _)| *hash).collect();
    for (work, _) in
        works.into_iter().zip(&entries).filter(|(_, entry)| parents_of(entry).iter().any(|it| kept.contains(it)))
    {
        work.notes.carry_over(&work.key);
        work.task = RecordTask::Done;
    }
    Ok(())
}

fn is_kept(context: &JobContext, mapping: &str, hash: KeyHash, issues: &KeyIssues) -> bool {
    let of_kind = |kind| issues.open_items.iter().find(|open_item| open_item.kind == kind);
    match (of_kind(OpenItemKind::DeleteConflict), of_kind(OpenItemKind::HeldDelete)) {
        // Beside a rejection, the conflict was decided, and the delete was refused.
        (Some(conflict), _) => {
            of_kind(OpenItemKind::Rejected).is_none() && context.decision(mapping, hash, conflict) != Some(Take::Source)
        }
        (None, Some(held)) => held.dismissed || !held.local.is_null(),
        (None, None) => false,
    }
}

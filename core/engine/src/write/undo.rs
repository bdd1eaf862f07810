//! Undoes one round of a run's journal, and leaves alone whatever was edited since.

use std::collections::{BTreeMap, BTreeSet};

use inlet_plan::Entity;
use inlet_ports::{Change, Record, RunId, Write};
use inlet_value::{Digest, KeyHash, Object, Result, Value};

use super::batch::BatchOutput;
use super::rounds::Rounds;
use super::verify::link_matches;
use super::{JobContext, unlisted};
use crate::storage::journal::{FieldChange, IntendedWrite, Intent, Journal, Marks, WriteResult};
use crate::storage::ledger::{self, Counted, KeyIssues, Link, LinkState, OpenItem, OpenItemKind};

/// A write that took effect, with the link that it left.
type Done<'a> = (&'a Intent, &'a Link);

#[derive(Default)]
struct Reversal {
    write: Option<(Intent, Write)>,
    /// The link to store although nothing is written.
    link: Option<Link>,
    /// Why the record, or a part of it, stays as it is.
    left: Option<String>,
}

pub async fn undo_round(context: &JobContext, done: &[Done<'_>], journal: &mut Journal<'_>) -> Result<BatchOutput> {
    let mut output = BatchOutput::new(KeyHash::MAX);
    let mut reverted: BTreeMap<_, _> = journal.applied().map(|(_, intent, _)| (intent.hash, intent.counted)).collect();
    let mut open: Vec<Done<'_>> =
        done.iter().copied().filter(|(intent, _)| !reverted.contains_key(&intent.hash)).collect();
    let (mut links, mut left, mut refused) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let mut rounds = Rounds::new(context)?;
    loop {
        if rounds.are_used_up() {
            refused.extend(open.iter().map(|(_, link)| (*link, "it is being edited, or its id is taken".to_owned())));
            break;
        }
        let mut writers = Vec::new();
        rounds.begin(open.len());
        for ((intent, after), reversal) in open.iter().copied().zip(decide(context, &open).await?) {
            left.remove(&intent.hash);
            left.extend(reversal.left.map(|why| (intent.hash, (after, why))));
            links.extend(reversal.link.map(|link| (intent.hash, link)));
            if let Some((reverse, write)) = reversal.write {
                writers.push((intent, after, reverse.counted));
                rounds.push(&reverse, write);
            }
        }
        if writers.is_empty() {
            break;
        }
        open.clear();
        for ((intent, after, counted), write_result) in writers.into_iter().zip(&*rounds.send(journal).await?) {
            match write_result {
                WriteResult::Stale => open.push((intent, after)),
                WriteResult::Refused(cause) => refused.push((after, format!("the target refused: {cause}"))),
                WriteResult::Applied | WriteResult::AppliedAs(_) => drop(reverted.insert(intent.hash, counted)),
            }
        }
    }

    reverted.values().for_each(|counted| output.counts.count(*counted));
    let report = |(link, why): (&Link, String)| {
        format!("{} {} (key {}): {why}", context.plan.entity_name(&link.entity), link.id, link.key)
    };
    // Only the first pass reports these. A later pass sees records that an earlier one has already reverted or
    // reported.
    for record in left.into_values().filter(|_| context.job.undo_pass() == Some(0)) {
        output.counts.count_left(report(record));
    }
    refused.into_iter().for_each(|record| output.counts.count_unreverted(report(record)));
    output
        .change(&context.keyspaces.links, links.iter().map(|(hash, link)| ledger::change(*hash, Some(link))).collect());
    output.change(&context.keyspaces.record_items, reopen_items(context, done, &reverted).await?);
    Ok(output)
}

/// Restores the items that were open before the `reverted` writes. A rejected row's item is restored even if its write
/// stays: a later write that filled in its references may have been reverted, and no delta would bring the row again.
async fn reopen_items(
    context: &JobContext,
    done: &[Done<'_>],
    reverted: &BTreeMap<KeyHash, Counted>,
) -> Result<Vec<Change>> {
    let reopens = |hash: &KeyHash, open_item: &OpenItem| {
        Some(&open_item.run) != context.undoes.as_ref()
            && (reverted.contains_key(hash) || open_item.kind == OpenItemKind::Rejected)
    };
    let all_issues = done.iter().filter_map(|(intent, _)| Some((intent.hash, intent.issues.as_deref()?)));
    let (hashes, all_issues): (Vec<_>, Vec<_>) =
        all_issues.filter(|(hash, issues)| issues.open_items.iter().any(|open_item| reopens(hash, open_item))).unzip();
    let current = ledger::get::<KeyIssues>(&*context.ledger, &context.keyspaces.record_items, &hashes).await?;
    let reopened = hashes.into_iter().zip(all_issues).zip(current).filter(|(_, current)| current.is_none());
    Ok(reopened.map(|((hash, issues), _)| ledger::change(hash, Some(&issues.reopened_by(&context.run)))).collect())
}

async fn decide(context: &JobContext, open: &[Done<'_>]) -> Result<Vec<Reversal>> {
    let hashes: Vec<_> = open.iter().map(|(intent, _)| intent.hash).collect();
    let mut links = context.own_links(&hashes).await?;
    let mut reversals: Vec<_> = open.iter().map(|_| Reversal::default()).collect();
    let owner = context.owner();
    for entity in open.iter().map(|(_, link)| &link.entity).collect::<BTreeSet<_>>() {
        let positions: Vec<_> = (0..open.len()).filter(|&position| open[position].1.entity == *entity).collect();
        let entity = context.plan.linked_entity(entity)?;
        let ids: Vec<_> = positions.iter().map(|&position| open[position].1.id.clone()).collect();
        let mut records = context.target.read(entity, &ids).await?;
        let created = positions.iter().zip(&mut records).filter_map(|(&position, record)| {
            let (intent, after) = open[position];
            let link = links[position].as_ref().filter(|link| link.id == after.id).unwrap_or(after);
            let record = record.as_mut().filter(|_| matches!(intent.action, IntendedWrite::Create { .. }))?;
            Some((position, (link, record)))
        });
        let (created, created_records): (Vec<_>, Vec<_>) = created.unzip();
        let mut edits: BTreeMap<_, _> =
            created.into_iter().zip(unlisted::edits(context, entity, created_records).await?).collect();
        for (position, record) in positions.into_iter().zip(records) {
            let (intent, after) = open[position];
            let link = links[position].take().unwrap_or_else(|| after.clone());
            let known = if link.id == after.id && link.entity == after.entity { &link } else { after };
            let is_stranger = record.as_ref().is_some_and(|it| !link_matches(owner, entity, (intent.hash, known), it));
            reversals[position] = match is_stranger && !matches!(intent.action, IntendedWrite::Delete { .. }) {
                true => Reversal {
                    left: Some("the record with its id has other match values".into()),
                    ..Reversal::default()
                },
                false => reverse(
                    &context.run,
                    entity,
                    open[position],
                    link,
                    record,
                    &edits.remove(&position).unwrap_or_default(),
                ),
            };
        }
    }
    Ok(reversals)
}

fn reverse(
    undo: &RunId,
    entity: &Entity,
    (intent, after): Done<'_>,
    link: Link,
    record: Option<Record>,
    unlisted_edits: &Object,
) -> Reversal {
    let left = |why: &str| Reversal { left: Some(why.to_owned()), ..Reversal::default() };
    let write = |action, counted, restored: Link, write| {
        let before = Some(Box::new(link.clone()));
        let reverse = Intent {
            hash: intent.hash,
            action,
            counted,
            before,
            after: restored,
            issues: None,
            reverts: true,
            marks: Marks::All,
        };
        Reversal { write: Some((reverse, write)), ..Reversal::default() }
    };
    // A soft delete may be the first half of a move, whose second half has just been taken back.
    let has_left_again =
        matches!(after.state, LinkState::SoftDeleted(_)) && !link.is_linked() && link.entity != after.entity;
    let life = if has_left_again { after } else { &link };
    let is_same_life = (&life.linked_by, &life.id, &life.entity) == (&after.linked_by, &after.id, &after.entity);
    match (&intent.action, record) {
        (IntendedWrite::Delete { image }, _) => match intent.before.as_deref() {
            Some(before) if link.is_removed() && !image.is_null() => {
                let restore = Write::Restore { id: before.id.clone(), image: image.clone() };
                write(IntendedWrite::Create { found_by: Vec::new() }, Counted::Created, before.clone(), restore)
            }
            _ if link.entity != after.entity => left(&format!("its row has moved to {}", link.entity)),
            _ => left("a later run has brought it back"),
        },
        (IntendedWrite::Create { .. }, None) => Reversal::default(),
        (_, None) => left("it was deleted since"),
        _ if !is_same_life => left("it is another record by now"),
        (IntendedWrite::Create { .. }, Some(seen)) => {
            let fields = entity.fields.iter().zip(&seen.values).enumerate();
            let fields = fields.filter(|(position, _)| !entity.is_bookkeeping(*position)).map(|(_, field)| field);
            let edited: Vec<_> = fields
                .filter(|(field, value)| value.digest() != after.last_known(Digest::tag(&field.name)))
                .map(|(field, _)| &*field.name)
                .chain(unlisted_edits.iter().map(|(name, _)| name))
                .collect();
            if !edited.is_empty() {
                return left(&format!("{} changed since", edited.join(", ")));
            }
            let (state, linked_by) = match intent.before.as_ref().map(|before| &before.state) {
                // Keep a link. Without one, another mapping's link would make the record look deleted here.
                None | Some(LinkState::Undone) => (LinkState::Undone, undo),
                Some(LinkState::Linked) => (LinkState::Linked, &after.linked_by),
                Some(LinkState::Deleted | LinkState::SoftDeleted(_)) => (LinkState::Deleted, &after.linked_by),
            };
            let stamp = intent.before.as_ref().and_then(|before| before.stamp);
            write(
                IntendedWrite::Delete { image: Value::Null },
                Counted::Deleted,
                Link { state, linked_by: linked_by.clone(), stamp, ..after.clone() },
                Write::Delete { seen },
            )
        }
        (IntendedWrite::Update(changes), Some(seen)) => {
            let (restored, back, edited) = restore_fields(entity, (intent, after), changes, life, &seen);
            let left = (!edited.is_empty()).then(|| format!("{} changed since", edited.join(", ")));
            if back.is_empty() {
                return Reversal { write: None, link: (restored != link).then_some(restored), left };
            }
            let (set, back) = back.into_iter().map(|(field, change)| ((field, change.after.clone()), change)).unzip();
            let counted = match intent.counted {
                Counted::Created => Counted::Deleted,
                Counted::Deleted => Counted::Created,
                other => other,
            };
            Reversal { left, ..write(IntendedWrite::Update(back), counted, restored, Write::Update { seen, set }) }
        }
    }
}

/// Returns the link without the run's changes, the changes that revert them by field, and the fields that were edited
/// since.
fn restore_fields<'a>(
    entity: &Entity,
    (intent, after): Done<'_>,
    changes: &'a [FieldChange],
    link: &Link,
    seen: &Record,
) -> (Link, Vec<(usize, FieldChange)>, Vec<&'a str>) {
    let (mut restored, mut back, mut edited) = (link.clone(), Vec::new(), Vec::new());
    let before = intent.before.as_deref().filter(|before| before.id == after.id);
    // Changes are mostly in the order of their fields, so each search goes on where the last has ended.
    let mut fields = entity.fields.iter().enumerate().cycle();
    for change in changes {
        let found = fields.by_ref().take(entity.fields.len()).find(|(_, field)| field.name == change.field);
        let Some((field, _)) = found else { continue };
        let (now, tag) = (&seen.values[field], Digest::tag(&change.field));
        let written = after.baseline(tag).map_or(change.after.digest(), |baseline| baseline.stored());
        if now.digest() != change.before.digest() {
            if now.digest() != written {
                edited.push(change.field.as_str());
                continue;
            }
            back.push((
                field,
                FieldChange { field: change.field.clone(), before: now.clone(), after: change.before.clone() },
            ));
        }
        restored.forget(tag);
        if let Some((before, baseline)) = before.and_then(|before| Some((before, before.baseline(tag)?))) {
            restored.set(tag, baseline, before.writer(tag));
        } else if let Some(before) = before {
            restored.set_unmapped(tag, before.last_known(tag));
        }
    }
    let moved_from = intent.before.as_deref().filter(|before| before.entity != after.entity);
    if let Some(before) = before.or(moved_from).filter(|_| edited.is_empty()) {
        (restored.state, restored.stamp, restored.seeded) = (before.state.clone(), before.stamp, before.seeded);
    }
    (restored, back, edited)
}

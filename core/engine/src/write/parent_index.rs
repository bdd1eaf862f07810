//! The parent index finds a child's parents by the child's own key: after a move, and for deletes that name no parent.
//!
//! A key under another parent is the same child only where `uniqueKeys` says so. Otherwise nothing is guessed: a delta
//! that has such a key is replaced by a full read, which shows whether the old parent still has it.

use std::collections::{BTreeMap, BTreeSet};

use inlet_value::{KeyHash, KeyRange, Result, RowKey, Stamp};

use super::JobContext;
use super::batch::{self, BatchInputs, BatchOutput};
use crate::storage::ledger::{self, ChildSet, ParentEntry};
use crate::storage::staging::{Channel, Op, OpKind, Slices};

const FORMER_PARENTS: usize = 8;

struct IndexedKey {
    key: RowKey,
    /// The key's index entry, updated with what this read has shown.
    parent_entry: Option<ParentEntry>,
    was_shared: bool,
    /// The child sets in which the read lists the key.
    listed: BTreeSet<KeyHash>,
    /// One pass lists the key under several parents, and a move during the read doesn't explain that.
    is_repeated: bool,
    pass: u8,
    deletes: Vec<Op>,
}

pub async fn run(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let inputs = BatchInputs::without_items(&context.keyspaces.parent_index, false);
    let batch = batch::gather::<ParentEntry>(context, slices, range, inputs).await?;
    let (mut output, mut changes, mut keys) = (BatchOutput::new(batch.through), Vec::new(), Vec::new());
    for gathered in batch.keys {
        let key = follow(context, gathered.entry.as_ref(), gathered.ops);
        changes.extend(
            (key.parent_entry != gathered.entry).then(|| ledger::change(gathered.hash, key.parent_entry.as_ref())),
        );
        keys.push(key);
    }
    output.change(&context.keyspaces.parent_index, changes);

    let (mapping, findings) = (context.mapping(), context.findings());
    let is_unique = mapping.has_unique_keys() == Some(true);
    let may_settle = findings.may_settle(mapping);
    let watches_moves = may_settle && mapping.moves_unseen() && !is_unique;
    let settles_moves = mapping.deletes.missing && findings.lists_everything() && mapping.may_move() && !is_unique;
    let in_question = |key: &IndexedKey| -> Vec<KeyHash> {
        match key.was_shared {
            true if watches_moves => key.listed.iter().copied().collect(),
            false if watches_moves || settles_moves || !is_unique && !key.deletes.is_empty() => {
                key.elsewhere().collect()
            }
            _ => Vec::new(),
        }
    };
    let child_sets = children_of(context, keys.iter().flat_map(in_question).collect()).await?;

    let tell = |hash, op| context.mapper.place(Channel::Rows, hash, op);
    for key in keys {
        let has_it =
            |child_set: &KeyHash| child_sets.get(child_set).is_some_and(|children| children.contains(&key.key));
        let others: Vec<_> = key.elsewhere().filter(has_it).collect();
        output.counts.contested += i64::from(is_unique && findings.is_full && key.is_repeated);
        output.counts.repeated +=
            i64::from(key.parent_entry.as_ref().is_some_and(|parent_entry| parent_entry.is_shared));
        if is_unique && !key.listed.is_empty() {
            let moved = Op { pass: key.pass, ..Op::about(&key.key, OpKind::Moved) };
            output.staged.extend(key.elsewhere().map(|child_set| tell(child_set, moved.clone())));
        } else if watches_moves && !key.listed.is_empty() {
            let has_turned_up = if key.was_shared { !key.listed.iter().all(has_it) } else { !others.is_empty() };
            output.counts.unsettled += i64::from(has_turned_up);
        } else if settles_moves
            && !key.listed.is_empty()
            && key.parent_entry.as_ref().is_some_and(|parent_entry| !parent_entry.is_shared)
        {
            output.counts.displaced += others.len() as i64;
            output
                .staged
                .extend(others.iter().map(|child_set| tell(*child_set, Op::about(&key.key, OpKind::Displaced))));
        }

        let may_mean: Vec<_> = key.listed.iter().copied().chain(others).collect();
        let is_unclear = key.parent_entry.as_ref().is_some_and(|parent_entry| {
            !is_unique && (parent_entry.is_shared || may_mean.len() > 1 || mapping.has_unique_keys() == Some(false))
        });
        let meant = if is_unique {
            key.parent_entry.as_ref().map(|parent_entry| parent_entry.child_set)
        } else {
            may_mean.first().copied()
        };
        for delete in key.deletes {
            // After a complete full read, a skipped row counts as missing from its child set, so the guard rules on it.
            let removes = delete.kind != OpKind::Skipped || mapping.deletes.missing && !findings.lists_everything();
            output.counts.unsettled += i64::from(removes && is_unclear && may_settle);
            let child_set = meant.filter(|_| removes && !is_unclear);
            let is_read = delete.is_row() && delete.pass == 0;
            output.counts.read += i64::from(is_read);
            output.counts.skipped += i64::from(is_read && child_set.is_none());
            output.staged.extend(child_set.map(|child_set| tell(child_set, Op { kind: OpKind::Tombstone, ..delete })));
        }
    }
    Ok(output)
}

impl IndexedKey {
    /// The child sets in which the key was seen before, and in which this read doesn't list it.
    fn elsewhere(&self) -> impl Iterator<Item = KeyHash> {
        let known = self.parent_entry.iter().flat_map(ParentEntry::child_sets);
        known.filter(|child_set| !self.listed.contains(child_set))
    }
}

/// Updates a key's index entry with the child sets in which the read lists the key.
fn follow(context: &JobContext, before: Option<&ParentEntry>, ops: Vec<Op>) -> IndexedKey {
    let is_unique = context.mapping().has_unique_keys() == Some(true);
    let key = ops.first().map(|op| op.key.clone()).unwrap_or_default();
    let sighting = |op: &Op| {
        if let OpKind::ParentEntry(child_set) = op.kind { Some((op.pass, op.stamp, child_set)) } else { None }
    };
    let sightings: BTreeSet<_> = ops.iter().filter_map(sighting).collect();
    let deletes = ops.into_iter().filter(|op| sighting(op).is_none()).collect();
    let was_shared = !is_unique && before.is_some_and(|parent_entry| parent_entry.is_shared);
    let Some(&(pass, stamp, child_set)) = sightings.last() else {
        return IndexedKey {
            key,
            parent_entry: before.cloned(),
            was_shared,
            listed: BTreeSet::new(),
            is_repeated: false,
            pass: 0,
            deletes,
        };
    };

    let last_pass = sightings.iter().filter(|(other, ..)| *other == pass);
    let mut listed: BTreeSet<_> = last_pass.clone().map(|(.., child_set)| *child_set).collect();
    // A child that moves during a pass is listed under each new parent too, so only rows from before the run's start
    // show a repeated key.
    let older = last_pass.clone().filter(|(_, stamp, _)| *stamp < Some(Stamp(context.now)));
    let is_repeated = older.map(|(.., child_set)| child_set).collect::<BTreeSet<_>>().len() > 1;
    let has_moved_meanwhile = listed.len() > 1 && !is_repeated;
    if !was_shared && (is_unique || has_moved_meanwhile) {
        listed = last_pass.filter(|(_, other, _)| *other == stamp).map(|(.., child_set)| *child_set).collect();
    }
    let earlier = before.into_iter().flat_map(ParentEntry::child_sets);
    let mut seen = BTreeSet::from([child_set]);
    let former =
        sightings.iter().rev().map(|(.., child_set)| *child_set).chain(earlier).filter(|other| seen.insert(*other));
    let parent_entry = match before {
        // A shared key may be in any number of child sets, and none is ever taken for its only one, so they aren't
        // recorded.
        Some(parent_entry) if was_shared => parent_entry.clone(),
        _ => ParentEntry {
            child_set,
            former: former.take(FORMER_PARENTS).collect(),
            is_shared: !is_unique && listed.len() > 1,
        },
    };
    IndexedKey { key, parent_entry: Some(parent_entry), was_shared, listed, is_repeated, pass, deletes }
}

async fn children_of(
    context: &JobContext,
    child_sets: BTreeSet<KeyHash>,
) -> Result<BTreeMap<KeyHash, BTreeSet<RowKey>>> {
    let hashes: Vec<_> = child_sets.into_iter().collect();
    let mut children = BTreeMap::new();
    for hashes in hashes.chunks(context.batch_keys) {
        let child_sets = ledger::get::<ChildSet>(&*context.ledger, &context.keyspaces.child_sets, hashes).await?;
        let keys = |child_set: ChildSet| child_set.children.into_iter().map(|child| child.key).collect();
        children.extend(hashes.iter().zip(child_sets).filter_map(|(hash, child_set)| Some((*hash, keys(child_set?)))));
    }
    Ok(children)
}

//! Which of the operations on one key counts.

use bytes::Bytes;

use super::Context;
use crate::fit::Misfit;
use crate::key::KeyHash;
use crate::ledger::KeptRow;
use crate::mapping::{Input, fold_groups};
use crate::staging::{Channel, Op, OpKind, Raw};
use crate::value::{Stamp, json};

#[derive(Debug)]
pub enum Choice {
    /// Its kind is [`OpKind::Row`].
    Row(Op),
    Rejected(Misfit, Vec<Op>),
    Skipped,
    /// Its kind is [`OpKind::Marked`] or [`OpKind::Tombstone`].
    Delete(Op),
    Nothing,
}

#[derive(Debug)]
pub struct Chosen {
    pub choice: Choice,
    /// The rows that this run's read listed for the key. Without one, a choice rests on a kept row or a tombstone.
    pub read: i64,
    /// Of those, the ones that make up the choice: one, or the rows of a group.
    pub used: i64,
    /// A row won against a tombstone that has no stamp.
    pub outlived_tombstone: bool,
    /// A kept row can't be mapped under this key any more.
    pub stranded: bool,
}

pub fn choose<'a>(context: &Context, hash: KeyHash, ops: Vec<Op>, kept: impl Iterator<Item = &'a KeptRow>) -> Chosen {
    let (mut rows, mut tombstones): (Vec<_>, Vec<_>) = (ops, Vec::new());
    tombstones.extend(rows.extract_if(.., |op| op.kind == OpKind::Tombstone));
    rows.retain(Op::is_row);
    let first_pass = rows.iter().map(|op| op.pass).min();
    let read = rows.iter().filter(|op| Some(op.pass) == first_pass).count() as i64;
    let mut used = read.min(1);
    if context.mapping().group.is_some() && read > 0 {
        let is_used = |op: &&Op| Some(op.pass) == first_pass && !matches!(op.kind, OpKind::Skipped | OpKind::Marked);
        used = rows.iter().filter(is_used).count().max(1) as i64;
        rows = fold_groups(&context.mapper, rows);
    }

    let mut stranded = false;
    let fresh_tombstone = !tombstones.is_empty();
    for kept in kept.filter(|kept| read == 0 || kept.op.kind == OpKind::Tombstone) {
        match revive(context, hash, kept) {
            Some(op) if op.kind == OpKind::Tombstone => tombstones.push(op),
            Some(op) => rows.push(op),
            None => stranded = true,
        }
    }

    let choice = among_rows(rows);
    let Some(tombstone) = tombstones.into_iter().max_by_key(|op| op.stamp) else {
        return Chosen { choice, read, used, outlived_tombstone: false, stranded };
    };
    let row_stamp = match &choice {
        Choice::Row(op) | Choice::Delete(op) => Some(op.stamp),
        Choice::Rejected(_, ops) => ops.first().map(|op| op.stamp),
        Choice::Skipped => Some(None),
        Choice::Nothing => None,
    };
    let row_wins = match (row_stamp, tombstone.stamp) {
        (None, _) => false,
        (Some(Some(row)), Some(tombstone)) => row >= tombstone,
        // Without stamps, a row that the source lists right now is alive.
        _ => read > 0 || !fresh_tombstone,
    };
    let outlived_tombstone = row_wins && tombstone.stamp.is_none();
    Chosen {
        choice: if row_wins { choice } else { Choice::Delete(tombstone) },
        read,
        used,
        outlived_tombstone,
        stranded,
    }
}

/// Whether a tombstone is older than the row as it was last seen.
pub fn is_outdated(delete: &Op, row: Option<Stamp>) -> bool {
    delete.kind == OpKind::Tombstone && delete.stamp.zip(row).is_some_and(|(tombstone, row)| tombstone < row)
}

fn among_rows(mut rows: Vec<Op>) -> Choice {
    if rows.len() > 1 {
        let last_pass = rows.iter().map(|op| op.pass).max();
        rows.retain(|op| Some(op.pass) == last_pass);
        if rows.iter().any(|op| op.kind != OpKind::Skipped) {
            rows.retain(|op| op.kind != OpKind::Skipped);
        }
        if rows.iter().all(|op| op.stamp.is_some()) {
            let newest = rows.iter().map(|op| op.stamp).max().flatten();
            rows.retain(|op| op.stamp == newest);
        }
        if let Some(other) = rows.iter().position(|op| op.kind != rows[0].kind).filter(|_| !rows[0].key.is_empty()) {
            let detail = "The source lists different rows under this key, and no change stamp says which is newer. \
                Correct the source, or add what tells the rows apart to `match`.";
            let misfit = Misfit { cause: "two different rows have one key".to_owned(), detail: detail.to_owned() };
            let second = rows.swap_remove(other);
            return Choice::Rejected(misfit, vec![rows.swap_remove(0), second]);
        }
    }
    let Some(row) = rows.into_iter().next() else { return Choice::Nothing };
    match &row.kind {
        OpKind::Row(_) => Choice::Row(row),
        OpKind::Rejected(misfit) => Choice::Rejected(misfit.clone(), vec![row]),
        OpKind::Marked => Choice::Delete(row),
        _ => Choice::Skipped,
    }
}

/// A kept row as the mapping sees it today.
fn revive(context: &Context, hash: KeyHash, kept: &KeptRow) -> Option<Op> {
    let raw = Bytes::from(kept.raw.clone());
    if kept.fingerprint == context.mapping().fingerprint {
        return Some(Op { raw: Raw::Text(raw), ..kept.op.clone() });
    }
    let value = json::parse(&raw).ok().filter(|_| context.mapping().group.is_none())?;
    let mut staged = Vec::new();
    context.mapper.stage(Input { value: &value, raw: &raw, stamp: kept.op.stamp, pass: 0 }, &mut staged);
    let section = context.mapper.section(Channel::Rows);
    staged.into_iter().find(|staged| staged.section == section && staged.hash == hash).map(|staged| staged.op)
}

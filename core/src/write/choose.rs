//! Which of the operations on one key counts.

use bytes::Bytes;

use super::Context;
use super::classify::{Facts, Listing, Said, WhenSkipped};
use crate::fit::Misfit;
use crate::key::KeyHash;
use crate::ledger::{KeptRow, Link, Member, Problem, ProblemKind, Trouble};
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
    /// A delete comes from this run's reads, and not from an open item.
    pub is_fresh_delete: bool,
    /// See [`OpKind::Exists`], [`OpKind::Confirmed`] and [`OpKind::BothListed`].
    pub exists: bool,
    pub is_confirmed: bool,
    pub is_both_listed: bool,
}

/// What a link or a member remembers for weighing tombstones.
#[derive(Clone, Copy)]
pub struct Known {
    pub is_linked: bool,
    pub stamp: Option<Stamp>,
    pub outlived_tombstone: bool,
}

impl From<&Link> for Known {
    fn from(link: &Link) -> Self {
        Self { is_linked: link.is_linked(), stamp: link.stamp, outlived_tombstone: link.outlived_tombstone }
    }
}

impl From<&Member> for Known {
    fn from(member: &Member) -> Self {
        Self { is_linked: true, stamp: member.stamp, outlived_tombstone: member.outlived_tombstone }
    }
}

impl Known {
    /// What a tombstone with this stamp says about the row.
    pub fn weigh(self, tombstone: Option<Stamp>) -> Said {
        match (tombstone, self.stamp) {
            (Some(tombstone), Some(row)) if tombstone < row => Said::Nothing,
            (None, _) if self.outlived_tombstone => Said::DeletedOnce,
            _ => Said::Deleted,
        }
    }
}

impl Chosen {
    /// `items` are the key's own.
    pub fn facts(&self, context: &Context, known: Option<Known>, items: &Trouble, listing: Listing) -> Facts {
        let (mapping, findings) = (context.mapping(), context.findings());
        let is_linked = known.is_some_and(|known| known.is_linked);
        let is_cut_short = mapping.group.is_some() && findings.is_full && !findings.is_complete;
        let said = match (&self.choice, known) {
            // It is older than the tombstone that deleted its record.
            (Choice::Row(row), Some(known)) if !known.is_linked && row.stamp.is_some() && known.stamp > row.stamp => {
                Said::Nothing
            }
            (Choice::Row(_), _) => Said::Row,
            (Choice::Rejected(..), _) => Said::Rejected,
            (Choice::Skipped, _) => Said::Skipped,
            (Choice::Delete(delete), Some(known)) if delete.kind == OpKind::Tombstone => known.weigh(delete.stamp),
            (Choice::Delete(_), _) => Said::Deleted,
            (Choice::Nothing, _) if self.stranded => Said::Stranded,
            (Choice::Nothing, _) => Said::Nothing,
        };
        let is_held = |problem: &Problem| problem.kind == ProblemKind::HeldDelete && !problem.is_held_marker();
        Facts {
            said,
            is_listed: self.read > 0 || self.exists,
            is_linked,
            is_held: items.problems.iter().any(is_held),
            listing,
            read_has_rows: findings.rows > 0,
            deletes_missing: mapping.deletes.missing,
            when_skipped: match (&mapping.composite, &mapping.group) {
                (Some(_), _) => WhenSkipped::Leaves,
                (None, Some(_)) => WhenSkipped::Absent,
                (None, None) => WhenSkipped::Stays,
            },
            // Whoever limits a read wants to see what its rows give.
            has_partial_totals: is_cut_short && (is_linked || !findings.is_limited),
        }
    }
}

/// `items` are the key's own.
pub fn choose(context: &Context, hash: KeyHash, ops: Vec<Op>, items: &Trouble) -> Chosen {
    let exists = ops.iter().any(|op| matches!(op.kind, OpKind::Exists));
    let is_confirmed = ops.iter().any(|op| matches!(op.kind, OpKind::Confirmed));
    let is_both_listed = ops.iter().any(|op| matches!(op.kind, OpKind::BothListed));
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
    // A tombstone that the guard doubts doesn't outlast the sight of its row.
    let is_doubted = || items.problems.iter().any(Problem::is_held_marker);
    for kept in items.rows.iter().filter(|kept| read == 0 || kept.op.kind == OpKind::Tombstone && !is_doubted()) {
        match revive(context, hash, kept) {
            Some(op) if op.kind == OpKind::Tombstone => tombstones.push(op),
            Some(op) => rows.push(op),
            None => stranded = true,
        }
    }

    let (choice, is_fresh_delete) = (among_rows(rows), read > 0);
    let chosen = Chosen {
        choice,
        read,
        used,
        outlived_tombstone: false,
        stranded,
        is_fresh_delete,
        exists,
        is_confirmed,
        is_both_listed,
    };
    let Some(tombstone) = tombstones.into_iter().max_by_key(|op| op.stamp) else { return chosen };
    let row_stamp = match &chosen.choice {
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
    match row_wins {
        true => Chosen { outlived_tombstone: tombstone.stamp.is_none(), ..chosen },
        false => Chosen { choice: Choice::Delete(tombstone), is_fresh_delete: fresh_tombstone, ..chosen },
    }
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

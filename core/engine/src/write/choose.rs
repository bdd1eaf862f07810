//! Chooses which of the operations on one key counts.

use bytes::Bytes;
use inlet_plan::AbsentField;
use inlet_value::{KeyHash, Packed, Stamp, ValueError, json};

use super::JobContext;
use super::classify::{Coverage, Facts, RowSignal, WhenSkipped};
use crate::read::mapping::{InputRow, fold_groups};
use crate::storage::ledger::{Child, KeptRow, KeyIssues, Link, OpenItem, OpenItemKind};
use crate::storage::staging::{Channel, Op, OpKind, Raw, RowCount};

#[derive(Debug)]
pub enum RowChoice {
    /// Its kind is [`OpKind::Row`].
    Row(Op),
    Rejected(ValueError, Vec<Op>),
    Skipped,
    /// Its kind is [`OpKind::Marked`] or [`OpKind::Tombstone`].
    Delete(Op),
    Nothing,
}

#[derive(Debug)]
pub struct Chosen {
    pub choice: RowChoice,
    /// How many rows this run's read listed for the key. If none, the choice comes from a kept row or a tombstone.
    pub read: i64,
    /// How many of those rows make up the choice: one, or the rows of a group.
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
    /// In how many passes the read has found the line [absent](OpKind::Absent).
    pub absences: usize,
}

/// What a link or a stored child remembers for judging tombstones.
#[derive(Clone, Copy)]
pub struct LastKnown {
    pub is_linked: bool,
    pub stamp: Option<Stamp>,
    pub outlived_tombstone: bool,
}

impl From<&Link> for LastKnown {
    fn from(link: &Link) -> Self {
        Self { is_linked: link.is_linked(), stamp: link.stamp, outlived_tombstone: link.outlived_tombstone }
    }
}

impl From<&Child> for LastKnown {
    fn from(child: &Child) -> Self {
        Self { is_linked: true, stamp: child.stamp, outlived_tombstone: child.outlived_tombstone }
    }
}

impl LastKnown {
    /// What a tombstone with this stamp says about the row.
    pub fn weigh(self, tombstone: Option<Stamp>) -> RowSignal {
        match (tombstone, self.stamp) {
            (Some(tombstone), Some(row)) if tombstone < row => RowSignal::Nothing,
            (None, _) if self.outlived_tombstone => RowSignal::DeletedOnce,
            _ => RowSignal::Deleted,
        }
    }
}

impl Chosen {
    /// The facts that [`super::classify::classify`] decides by. `items` must hold only this key's issues.
    pub fn facts(&self, context: &JobContext, known: Option<LastKnown>, items: &KeyIssues, listing: Coverage) -> Facts {
        let (mapping, findings) = (context.mapping(), context.findings());
        let is_linked = known.is_some_and(|known| known.is_linked);
        let is_cut_short = mapping.group.is_some() && (findings.is_full || findings.rows > 0) && !findings.is_complete;
        let said = match (&self.choice, known) {
            // The row is older than the tombstone that deleted its record.
            (RowChoice::Row(row), Some(known))
                if !known.is_linked && row.stamp.is_some() && known.stamp > row.stamp =>
            {
                RowSignal::Nothing
            }
            (RowChoice::Row(_), _) => RowSignal::Row,
            (RowChoice::Rejected(..), _) => RowSignal::Rejected,
            (RowChoice::Skipped, _) => RowSignal::Skipped,
            (RowChoice::Delete(delete), Some(known)) if delete.kind == OpKind::Tombstone => known.weigh(delete.stamp),
            (RowChoice::Delete(_), _) => RowSignal::Deleted,
            (RowChoice::Nothing, _) if self.stranded => RowSignal::Stranded,
            (RowChoice::Nothing, _) => RowSignal::Nothing,
        };
        let stamp = known.and_then(|known| known.stamp).map(|stamp| stamp.0);
        let is_outside_span = is_linked && findings.span.is_some_and(|span| !span.covers(stamp));
        let is_held = |open_item: &OpenItem| open_item.kind == OpenItemKind::HeldDelete && !open_item.is_held_marker();
        Facts {
            said,
            is_listed: self.read > 0 || self.exists,
            is_linked,
            is_held: items.open_items.iter().any(is_held),
            listing: if is_outside_span && listing == Coverage::Whole { Coverage::Partial } else { listing },
            read_has_rows: findings.rows > 0,
            deletes_missing: mapping.deletes.missing,
            when_skipped: match (&mapping.composite, &mapping.group) {
                (Some(_), _) => WhenSkipped::Leaves,
                (None, Some(_)) => WhenSkipped::Absent,
                (None, None) => WhenSkipped::Stays,
            },
            // Someone who limits a read wants to see what its rows give, so new records are written with partial
            // totals.
            has_partial_totals: is_cut_short && (is_linked || !findings.is_limited),
        }
    }
}

/// `items` must hold only this key's issues.
pub fn choose(context: &JobContext, hash: KeyHash, ops: Vec<Op>, items: &KeyIssues) -> Chosen {
    let exists = ops.iter().any(|op| matches!(op.kind, OpKind::Exists));
    let is_confirmed = ops.iter().any(|op| matches!(op.kind, OpKind::Confirmed));
    let is_both_listed = ops.iter().any(|op| matches!(op.kind, OpKind::BothListed));
    let mut absences: Vec<_> = ops.iter().filter(|op| matches!(op.kind, OpKind::Absent)).map(|op| op.pass).collect();
    absences.sort_unstable();
    absences.dedup();
    let (mut rows, mut tombstones): (Vec<_>, Vec<_>) = (ops, Vec::new());
    tombstones.extend(rows.extract_if(.., |op| op.kind == OpKind::Tombstone));
    rows.retain(Op::is_row);
    let first_pass = rows.iter().map(|op| op.pass).min();
    let mut first_read = RowCount::default();
    rows.iter().filter(|op| Some(op.pass) == first_pass).for_each(|op| first_read.add(op.rows()));
    let (read, mut used) = (first_read.read, first_read.read.min(1));
    if let Some(group) = context.mapping().group.as_ref().filter(|_| read > 0) {
        used = first_read.used.max(1);
        rows = fold_groups(&context.mapper, group, rows);
    }

    let mut stranded = false;
    let fresh_tombstone = !tombstones.is_empty();
    // A tombstone whose delete the guard holds is dropped once the row is listed again.
    let is_doubted = || items.open_items.iter().any(OpenItem::is_held_marker);
    for kept in items.rows.iter().filter(|kept| read == 0 || kept.op.kind == OpKind::Tombstone && !is_doubted()) {
        match revive(context, hash, kept) {
            Some(op) if op.kind == OpKind::Tombstone => tombstones.push(op),
            Some(op) => rows.push(op),
            None => stranded = true,
        }
    }

    if rows.len() > 1 && context.mapping().reads_a_feed() {
        rows = vec![latest_in_feed(rows, context.mapping().absent_field)];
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
        absences: absences.len(),
    };
    let Some(tombstone) = tombstones.into_iter().max_by_key(|op| op.stamp) else { return chosen };
    let row_stamp = match &chosen.choice {
        RowChoice::Row(op) | RowChoice::Delete(op) => Some(op.stamp),
        RowChoice::Rejected(_, ops) => ops.first().map(|op| op.stamp),
        RowChoice::Skipped => Some(None),
        RowChoice::Nothing => None,
    };
    let row_wins = match (row_stamp, tombstone.stamp) {
        (None, _) => false,
        (Some(Some(row)), Some(tombstone)) => row >= tombstone,
        // Without stamps, a row that the source lists right now is alive.
        _ => read > 0 || !fresh_tombstone,
    };
    match row_wins {
        true => Chosen { outlived_tombstone: tombstone.stamp.is_none(), ..chosen },
        false => Chosen { choice: RowChoice::Delete(tombstone), is_fresh_delete: fresh_tombstone, ..chosen },
    }
}

/// A change feed lists a row again when it has changed again. If an entry has only the properties that have changed,
/// earlier entries supply the others.
fn latest_in_feed(mut rows: Vec<Op>, absent_field: AbsentField) -> Op {
    rows.sort_by_key(|op| (op.pass, op.stamp));
    let follow = |earlier: Op, mut later: Op| {
        if let (OpKind::Row(old), OpKind::Row(new), AbsentField::Keep) = (&earlier.kind, &mut later.kind, absent_field)
        {
            let (old_values, mut values) = (old.values.unpack(), new.values.unpack());
            for rule in new.absent.extract_if(.., |rule| !old.absent.contains(rule)) {
                values[usize::from(rule)].clone_from(&old_values[usize::from(rule)]);
            }
            new.values = Packed::default();
            values.iter().for_each(|value| new.values.push(value));
        }
        later
    };
    rows.into_iter().reduce(follow).expect("there are several rows")
}

fn among_rows(mut rows: Vec<Op>) -> RowChoice {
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
            let value_error =
                ValueError { cause: "two different rows have one key".to_owned(), detail: detail.to_owned() };
            let second = rows.swap_remove(other);
            return RowChoice::Rejected(value_error, vec![rows.swap_remove(0), second]);
        }
    }
    let Some(row) = rows.into_iter().next() else { return RowChoice::Nothing };
    match &row.kind {
        OpKind::Row(_) => RowChoice::Row(row),
        OpKind::Rejected(value_error) => RowChoice::Rejected(value_error.clone(), vec![row]),
        OpKind::Marked => RowChoice::Delete(row),
        _ => RowChoice::Skipped,
    }
}

/// Turns a kept row back into an operation, and maps it again if the mapping has changed. `None` if the row can no
/// longer be mapped under this hash.
fn revive(context: &JobContext, hash: KeyHash, kept: &KeptRow) -> Option<Op> {
    let raw = Bytes::from(kept.raw.clone());
    if kept.fingerprint == context.mapping().fingerprint {
        return Some(Op { raw: Raw::Text(raw), ..kept.op.clone() });
    }
    let value = json::parse(&raw).ok().filter(|_| context.mapping().group.is_none())?;
    let mut staged = Vec::new();
    context.mapper.stage(InputRow { value: &value, raw: &raw, stamp: kept.op.stamp, pass: 0 }, &mut staged);
    let section = context.mapper.section(Channel::Rows);
    staged.into_iter().find(|staged| staged.section == section && staged.hash == hash).map(|staged| staged.op)
}

//! Turns what a job finds about one key into its open items, keeping what is known about them from earlier runs.

use inlet_ports::Change;
use inlet_value::{KeyHash, Result, RowKey, Stamp, Value, ValueError};

use super::batch::BatchOutput;
use super::references::Resolved;
use super::{JobContext, push_tightly};
use crate::run::item_id::OpenItemIds;
use crate::run::{JobCounts, Round, Take};
use crate::storage::ledger::{self, Counted, CountedRow, KeptRow, KeyIssues, Link, OpenItem, OpenItemKind};
use crate::storage::staging::{Channel, Op, OpKind, Raw, Slices};

pub struct IssueTracker {
    pub hash: KeyHash,
    pub old: KeyIssues,
    pub new: KeyIssues,
    /// The row was rejected for a reference that a later round of the run may resolve.
    pub is_tried_again: bool,
    /// The row's delete is held, and the job handles the row only to carry out a decision about a field.
    pub stays_held: bool,
    /// This run has found the row missing, and its delete is held.
    pub(super) is_missing: bool,
    /// This run has the evidence for the held delete or clearing, so its last round may carry it out.
    pub(super) is_confirmed: bool,
    /// The key had a link to a record when the job began.
    pub(super) was_linked: bool,
    /// The job has looked for the key's record, and found none.
    pub(super) lacks_record: bool,
}

impl JobContext {
    /// What someone has decided about an open item of the mapping's key with this hash.
    pub(super) fn decision(&self, mapping: &str, hash: KeyHash, open_item: &OpenItem) -> Option<Take> {
        if self.decisions.is_empty() || open_item.run == self.run {
            return None;
        }
        let OpenItemIds { item, group } = OpenItemIds::of(mapping, hash, open_item);
        let mut decisions = self.decisions.iter();
        decisions
            .rfind(|decision| decision.covers(item.as_deref(), &group, &open_item.run, open_item.since.0))
            .map(|decision| decision.take)
            .filter(|take| open_item.kind != OpenItemKind::Rejected || *take == Take::Local)
    }

    /// An open item with only its kind, key and cause filled in.
    pub(super) fn open_item(&self, kind: OpenItemKind, key: &RowKey, cause: impl Into<String>) -> OpenItem {
        OpenItem {
            kind,
            key: key.clone(),
            field: None,
            cause: cause.into(),
            detail: String::new(),
            record: None,
            source: Value::Null,
            local: Value::Null,
            since: Stamp(self.clock.now()),
            run: self.run.clone(),
            dismissed: false,
        }
    }

    /// Rejects the rows and keeps them in an open item. If someone has dismissed that item, the row counts as skipped.
    pub(super) fn reject(
        &self,
        notes: &mut IssueTracker,
        key: &RowKey,
        value_error: ValueError,
        rows: &[Op],
    ) -> Option<Counted> {
        rows.iter().for_each(|row| notes.keep(self, row));
        notes.raise(self, self.rejection(key, value_error)).map(|_| Counted::Skipped)
    }

    pub(super) fn note_waiting(
        &self,
        notes: &mut IssueTracker,
        key: &RowKey,
        resolved: &Resolved,
        counts: &mut JobCounts,
    ) {
        for (field, stand_in) in &resolved.waiting {
            let open_item = self.open_item(OpenItemKind::Waiting, key, "a reference is still to be put right");
            // While the reference is deferred, the field keeps its earlier stand-in.
            let earlier = notes.stand_in(field).filter(|_| stand_in.is_null());
            let source = earlier.unwrap_or(stand_in).clone();
            notes.raise(self, OpenItem { field: Some(field.clone()), source, ..open_item });
        }
        counts.unresolved += i64::from(!resolved.waiting.is_empty());
        counts.deferred += i64::from(resolved.is_deferred);
    }

    pub(super) fn rejection(&self, key: &RowKey, value_error: ValueError) -> OpenItem {
        OpenItem { detail: value_error.detail, ..self.open_item(OpenItemKind::Rejected, key, value_error.cause) }
    }
}

/// Adds what stays open to `counts`, and returns the changes to the keyspace of open items.
pub async fn close(
    context: &JobContext,
    slices: &Slices<'_>,
    mut notes: Vec<&mut IssueTracker>,
    counts: &mut JobCounts,
) -> Result<Vec<Change>> {
    let rows = notes.iter_mut().flat_map(|notes| &mut notes.new.rows);
    let rows: Vec<_> = rows.filter(|row| row.op.raw != Raw::None).collect();
    let raws = rows.iter().map(|row| &row.op.raw).collect();
    let texts = slices.read_raws(raws).await?;
    for (row, text) in rows.into_iter().zip(texts) {
        (row.raw, row.op.raw) = (String::from_utf8_lossy(&text).into_owned(), Raw::None);
    }
    Ok(notes.into_iter().filter_map(|notes| notes.close(context, counts)).collect())
}

impl IssueTracker {
    pub fn new(hash: KeyHash, old: KeyIssues) -> Self {
        Self {
            hash,
            old,
            new: KeyIssues::default(),
            is_tried_again: false,
            stays_held: false,
            is_missing: false,
            is_confirmed: false,
            was_linked: false,
            lacks_record: false,
        }
    }

    /// Opens an item, unless someone has decided exactly this item. In that case it returns the side that was taken.
    pub fn raise(&mut self, context: &JobContext, open_item: OpenItem) -> Option<Take> {
        // A decision to keep a record or a value holds even if it is edited afterwards.
        let is_kept = |old: &OpenItem| {
            old.dismissed
                && old.kind != OpenItemKind::Rejected
                && (old.kind, &old.key, &old.field) == (open_item.kind, &open_item.key, &open_item.field)
        };
        let Some(old) = self.old.open_items.iter().find(|old| old.is_same(&open_item) || is_kept(old)) else {
            push_tightly(&mut self.new.open_items, open_item);
            return None;
        };
        let take = if old.dismissed { Some(Take::Local) } else { self.decision(context, old) };
        match (take, old.kind) {
            (Some(Take::Source), _) | (Some(Take::Local), OpenItemKind::Conflict) => {}
            _ => push_tightly(&mut self.new.open_items, OpenItem { dismissed: take.is_some(), ..old.clone() }),
        }
        take
    }

    /// Whether someone has decided a conflict, or a clearing that is held.
    pub fn has_decided_field(&self, context: &JobContext) -> bool {
        let is_about_field = |old: &&OpenItem| matches!(old.kind, OpenItemKind::Conflict | OpenItemKind::HeldClear);
        self.old.open_items.iter().filter(is_about_field).any(|old| self.decision(context, old).is_some())
    }

    /// What the field was given in place of a reference that had to wait.
    pub fn stand_in(&self, field: &str) -> Option<&Value> {
        let is_this = |old: &&OpenItem| old.kind == OpenItemKind::Waiting && old.field.as_deref() == Some(field);
        self.old.open_items.iter().find(is_this).map(|old| &old.source)
    }

    /// Reports what this run has seen of a held delete or clearing: to the guard through the counts, and to the round
    /// that carries out the guard's ruling through a staged operation.
    pub fn report_held(&self, context: &JobContext, key: &RowKey, output: &mut BatchOutput) {
        output.counts.missing += i64::from(self.is_missing);
        if self.is_confirmed {
            output.staged.push(context.mapper.place(Channel::Deletes, self.hash, Op::about(key, OpKind::Confirmed)));
        }
    }

    /// Keeps a row with the key's open items. [`close`] fills in the row's text.
    pub fn keep(&mut self, context: &JobContext, op: &Op) {
        let (op, fingerprint) = (Op { pass: 0, ..op.clone() }, context.mapping().fingerprint.clone());
        push_tightly(&mut self.new.rows, KeptRow { op, raw: String::new(), fingerprint });
    }

    /// Keeps a key's rows, and all of its open items except a held delete, as they were.
    pub fn carry_over(&mut self, key: &RowKey) {
        let open_items =
            self.old.open_items.iter().filter(|old| old.key == *key && old.kind != OpenItemKind::HeldDelete);
        self.new.open_items.extend(open_items.cloned());
        self.new.rows.extend(self.old.rows.iter().filter(|row| row.op.key == *key).cloned());
    }

    /// Closes the open items of a row that is gone, once someone has decided to keep its record.
    pub fn close_if_kept(&mut self, key: &RowKey) {
        if self.new.open_item(key, OpenItemKind::HeldDelete).is_some_and(|held| held.dismissed) {
            self.new.open_items.retain(|open_item| open_item.dismissed);
            self.new.rows.clear();
        }
    }

    /// Counts what became of a key's row, once per run although several jobs may handle the row.
    pub fn count(&mut self, context: &JobContext, key: &RowKey, counted: Option<Counted>, counts: &mut JobCounts) {
        let earlier = self.old.run_notes.counted.iter().find(|row| row.run == context.run && row.key == *key);
        let earlier = earlier.and_then(|row| row.counted).filter(|_| context.job.round() != Round::First);
        let own = || self.new.open_items.iter().rev().take_while(|open_item| open_item.key == *key);
        let counted = match (earlier, counted) {
            // The row's reference was deferred and then couldn't be resolved, so the row now counts as failed.
            (Some(Counted::Unchanged), None) if own().any(|open_item| open_item.kind == OpenItemKind::Rejected) => {
                counts.unchanged -= 1;
                None
            }
            (Some(Counted::Unchanged), Some(now @ (Counted::Created | Counted::Updated))) => {
                counts.unchanged -= 1;
                counts.count(now);
                Some(now)
            }
            (Some(earlier), _) => Some(earlier),
            (None, counted) => counted.inspect(|counted| counts.count(*counted)),
        };
        // Only a row that a later job will handle again gets a note. Noting every row with an open item would rewrite
        // each item on each run.
        let comes_back = |open_item: &OpenItem| match open_item.kind {
            OpenItemKind::Waiting => !context.ahead().is_empty() || context.job.round() != Round::First,
            kind => kind == OpenItemKind::HeldClear && !open_item.dismissed,
        };
        let is_written = matches!(counted, Some(Counted::Created | Counted::Updated));
        let comes_back = own().any(|open_item| is_written || comes_back(open_item));
        if counted.is_some() && comes_back || self.is_tried_again {
            self.new.run_notes.counted.push(CountedRow { run: context.run.clone(), key: key.clone(), counted });
        }
    }

    /// Counts adopted and locally deleted records, by which the number of records differs from what links, creates and
    /// deletes suggest.
    pub(super) fn count_record(
        &self,
        context: &JobContext,
        link: Option<&Link>,
        counted: Option<Counted>,
        counts: &mut JobCounts,
    ) {
        let (is_created, is_deleted) = (counted == Some(Counted::Created), counted == Some(Counted::Deleted));
        // A row that moves to another entity may find its record there.
        let is_found = is_deleted || !self.was_linked && !is_created && !self.lacks_record;
        counts.adopted += i64::from(is_found && link.is_some_and(Link::is_linked));
        // Each later round sees the keys with an open item again, and must not count them twice.
        let had = |kind| self.old.open_items.iter().any(|old| old.kind == kind);
        let is_missed = self.lacks_record && !is_deleted;
        let is_gone = match context.job.round() {
            Round::First => is_created || is_missed,
            // No earlier round has looked for the record of a row that it rejected.
            _ => (is_created || is_missed && had(OpenItemKind::Rejected)) && !had(OpenItemKind::MatchMismatch),
        };
        counts.gone += i64::from(self.was_linked && is_gone);
    }

    fn close(&mut self, context: &JobContext, counts: &mut JobCounts) -> Option<Change> {
        let held = self.old.open_items.iter().filter(|old| self.stays_held && old.kind == OpenItemKind::HeldDelete);
        self.new.open_items.extend(held.cloned());
        for open_item in self.new.open_items.iter().filter(|open_item| open_item.is_open()) {
            counts.open.count(open_item, 1);
            counts.opened += i64::from(open_item.run == context.run);
            if open_item.kind == OpenItemKind::HeldClear {
                *counts.held_values.entry(open_item.field.clone().unwrap_or_default().into()).or_default() += 1;
            }
        }
        if context.job.resting().is_some() {
            self.old.open_items.iter().filter(|old| old.is_open()).for_each(|old| counts.open.count(old, -1));
        }
        if self.new.open_items.is_empty() {
            return (self.old != KeyIssues::default()).then(|| ledger::change(self.hash, None::<&KeyIssues>));
        }
        self.new.run_notes.pending = self.old.run_notes.pending.clone().filter(|run| *run == context.run);
        // Drop the notes of earlier runs before comparing, since they are no reason to write.
        self.old.run_notes.counted.retain(|row| row.run == context.run);
        (self.new != self.old).then(|| ledger::change(self.hash, Some(&self.new)))
    }

    pub(super) fn decision(&self, context: &JobContext, open_item: &OpenItem) -> Option<Take> {
        context.decision(&context.mapping().key, self.hash, open_item)
    }
}

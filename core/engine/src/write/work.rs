//! One key of a mapping's records, while its batch is processed.

use inlet_plan::Mapping;
use inlet_ports::Write;
use inlet_value::{Digest, Object, RowKey, ValueError};

use super::JobContext;
use super::assemble::RecordPart;
use super::holds::Absence;
use super::issue_tracker::IssueTracker;
use super::references::Resolved;
use crate::run::{JobCounts, Round};
use crate::storage::ledger::{Counted, Link};
use crate::storage::staging::{Mapped, Op, OpKind};

pub struct RecordWork {
    pub key: RowKey,
    pub link: Option<Link>,
    /// The link differs from what the ledger will hold after the journal's writes.
    pub link_is_dirty: bool,
    /// Other mappings' links to the same record: for a patch the parent's, and otherwise those of the mappings with the
    /// same identity.
    pub neighbours: Vec<Link>,
    /// The digest of the record id that the link had when the job began.
    pub former_id: Option<Digest>,
    /// The digest of the link's marks as the ledger has them.
    pub stored_marks: Option<Digest>,
    /// The link that the job began with was made by an earlier run.
    pub was_older: bool,
    /// Another mapping has created the link's record again.
    pub is_outdated: bool,
    pub task: RecordTask,
    pub read: i64,
    /// The run has read the row, for this job or an earlier one.
    pub was_read: bool,
    /// See [`super::choose::Chosen`].
    pub outlived_tombstone: bool,
    pub is_fresh_delete: bool,
    pub is_confirmed: bool,
    pub is_both_listed: bool,
    /// See [`super::classify::Facts::is_gone`].
    pub is_gone: bool,
    /// Another row has the same candidate value and takes precedence.
    pub has_collision: bool,
    /// A relink has found no record for the row.
    pub is_unfound: bool,
    /// See [`JobCounts::ahead`] and [`JobCounts::forgotten`].
    pub is_ahead: bool,
    pub is_forgotten: bool,
    pub resolved: Resolved,
    /// The rules whose referred records have to be checked although the references are the same as last time.
    pub doubted_references: Vec<usize>,
    /// For a record that is to be deleted, the links of the other mappings that write it.
    pub co_writers: Vec<Link>,
    pub parts: Vec<RecordPart>,
    /// For a record that may be deleted, what was edited in the columns that its entity doesn't list.
    pub unlisted_edits: Object,
    pub counted: Option<Counted>,
    pub notes: IssueTracker,
}

pub enum RecordTask {
    Row {
        op: Op,
        is_seed: bool,
    },
    /// Only the record's composites are written.
    Touch,
    Delete(Op),
    /// The source no longer lists the row, according to this run or an earlier one.
    Missing(Absence),
    Done,
}

impl RecordWork {
    pub fn mapped(&self) -> Option<&Mapped> {
        match &self.task {
            RecordTask::Row { op: Op { kind: OpKind::Row(mapped), .. }, .. } => Some(mapped),
            _ => None,
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.task, RecordTask::Done)
    }

    /// Whether the key has values for its record, from a row or from its composites.
    pub fn has_values(&self) -> bool {
        matches!(self.task, RecordTask::Row { .. } | RecordTask::Touch)
    }

    /// What the source gave for the rule last time, unless that is in doubt.
    pub fn previous(&self, mapping: &Mapping, rule: usize) -> Option<Digest> {
        let link = self.link.as_ref().filter(|_| !self.doubted_references.contains(&rule))?;
        // A lookup has found its record just now.
        mapping.rules[rule].reference.as_ref().filter(|reference| reference.lookup().is_none())?;
        Some(link.baseline(Digest::tag(&mapping.field_of(&mapping.rules[rule]).name))?.source)
    }

    /// An unchanged reference is trusted without a check, since it is usually not written. This marks for checking
    /// those that `write`, or the move that it begins, would put into a record. Returns whether there are any.
    pub fn doubt_references(&mut self, mapping: &Mapping, counted: Counted, write: &Write) -> bool {
        let is_written = |rule: usize| match write {
            Write::Update { set, .. } if counted != Counted::Deleted => {
                set.iter().any(|(field, _)| *field == mapping.rules[rule].field)
            }
            _ => true,
        };
        let is_waiting = |rule: usize| {
            self.resolved.waiting.iter().any(|(field, _)| *field == mapping.field_of(&mapping.rules[rule]).name)
        };
        let trusted = self.resolved.values.iter().filter(|(rule, value)| {
            is_written(*rule)
                && self.previous(mapping, *rule).is_some_and(|previous| match value {
                    Some(value) => !value.is_empty() && value.digest() == previous,
                    // A relink leaves a doubtful reference as the record has it, but a new record has none.
                    None => !is_waiting(*rule),
                })
        });
        let trusted: Vec<_> = trusted.map(|(rule, _)| *rule).collect();
        self.doubted_references.extend(&trusted);
        !trusted.is_empty()
    }

    /// Notes how to count the row. A row that is retried without having been read counts only if it leads to a write.
    pub fn count(&mut self, counted: Counted) {
        let is_write = matches!(counted, Counted::Created | Counted::Updated | Counted::Deleted);
        self.counted = match (self.counted, counted) {
            (Some(Counted::Deleted), Counted::Created) => Some(Counted::Updated),
            (Some(earlier @ (Counted::Created | Counted::Updated | Counted::Deleted)), _) => Some(earlier),
            _ => (is_write || self.was_read).then_some(counted),
        };
    }

    /// Counts what the key has shown about whether state and target belong together.
    pub fn count_findings(&self, context: &JobContext, counts: &mut JobCounts) {
        let is_found = |link: &Link| link.linked_by == context.run && !link.created_by_inlet && !self.is_unfound;
        let is_first_look = context.relink.is_some() && context.job.round() == Round::First;
        counts.relinked += i64::from(is_first_look && self.link.as_ref().is_some_and(is_found));
        counts.unfound += i64::from(is_first_look && self.is_unfound);
        counts.ahead += i64::from(self.is_ahead);
        counts.forgotten += i64::from(self.is_forgotten);
    }

    /// Whether this job only adds to a record that an earlier job of the run has counted as created.
    pub fn completes_creation(&self, context: &JobContext) -> bool {
        let link = match context.mapper.parent() {
            Some(_) => self.neighbours.first(),
            None => self.link.as_ref().filter(|_| context.job.round() != Round::First && !self.was_older),
        };
        link.is_some_and(|link| link.was_created_by(&context.run))
    }

    /// Ends the work on the key with an open item.
    pub fn reject(&mut self, context: &JobContext, value_error: ValueError) {
        self.notes.new = Default::default();
        let rows = match std::mem::replace(&mut self.task, RecordTask::Done) {
            // The source no longer has the row, so no later run could correct it.
            RecordTask::Row { is_seed: false, .. } if self.is_gone => return,
            RecordTask::Row { op, is_seed: false } | RecordTask::Delete(op) => vec![op],
            _ => Vec::new(),
        };
        if let Some(counted) = context.reject(&mut self.notes, &self.key, value_error, &rows) {
            self.count(counted);
        }
    }

    /// Ends the work on the key, and keeps its row if an open item remains.
    pub fn finish(&mut self, context: &JobContext) {
        if let RecordTask::Row { op, is_seed: false } | RecordTask::Delete(op) = &self.task
            && !self.notes.new.open_items.is_empty()
        {
            self.notes.keep(context, op);
        }
        self.task = RecordTask::Done;
    }

    /// Notes a write that took effect. Its link reaches the ledger through the journal, so it isn't dirty.
    pub fn note_written(&mut self, context: &JobContext, counted: Counted, link: Option<Link>) {
        (self.link, self.link_is_dirty) = (link, false);
        self.count(counted);
        // A row that has left one entity is yet to arrive in the other.
        if !(counted == Counted::Deleted && self.mapped().is_some()) {
            self.finish(context);
        }
    }
}

//! What a mapping remembers from run to run, and how a run moves it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Open, ReadSpec, Run};
use crate::plan::{Mapping, Stream};
use crate::value::Instant;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MappingState {
    /// Of the mapping as of its last complete full read.
    pub fingerprint: Option<String>,
    pub scope: Option<String>,
    pub last_full_read: Option<Instant>,
    pub watermark: Option<Instant>,
    pub tombstone_watermark: Option<Instant>,
    /// The last read had a tombstone without a key, which may be a delete that is still to be made.
    pub has_unread_tombstone: bool,
    /// Linked records, or members for a composite.
    pub records: i64,
    /// A child's key is unique only within its parent.
    pub keys_repeat: bool,
    /// The last full read had the children of one parent at most, so nothing shows yet whether their keys repeat.
    pub has_one_family: bool,
    /// The deletes that are held came with a narrower read, and wait for a decision however few they are.
    pub is_narrowed: bool,
    pub held_because: Option<String>,
    /// How many records there were when the guard began to hold what it holds.
    pub held_among: Option<i64>,
    pub schema: Option<Schema>,
    /// As of the last run.
    pub open: Open,
    pub read: i64,
}

/// How the target declared the mapping's fields when this form of the mapping was saved, or when it last ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub fingerprint: String,
    pub columns: BTreeMap<String, String>,
}

impl Stream {
    /// The bound of a delta read. The lookback catches rows that were stamped before they were listed.
    pub(super) fn since(&self, watermark: Option<Instant>) -> Option<Instant> {
        watermark?.checked_sub_signed(self.incremental.as_ref()?.lookback)
    }

    /// Stamps past the run's start were left out of `newest`: one row from the future must not hide later edits.
    fn next_watermark(&self, old: Option<Instant>, read: &ReadSpec, started_at: Instant) -> Option<Instant> {
        let incremental = self.incremental.as_ref()?;
        match (read.is_complete(), &incremental.field) {
            (false, _) => old,
            (true, None) => Some(started_at),
            (true, Some(_)) if read.since.is_none() => read.progress.newest,
            (true, Some(_)) => read.progress.newest.max(old),
        }
    }
}

impl MappingState {
    /// A group's totals need all of its rows. So does a child whose key alone may not say which one is meant: its
    /// first line under a second parent would look like a move, and a tombstone could be for any parent's.
    pub(super) fn needs_full_read(&self, mapping: &Mapping, now: Instant) -> bool {
        let is_due = mapping.full_every.zip(self.last_full_read).is_some_and(|(every, last)| now - last >= every);
        let is_key_unclear =
            self.has_one_family && mapping.moves_unseen() || self.keys_repeat && mapping.deletes.tombstone.is_some();
        self.fingerprint.as_ref() != Some(&mapping.fingerprint) || mapping.group.is_some() || is_key_unclear || is_due
    }

    pub(super) fn was_narrowed(&self, mapping: &Mapping) -> bool {
        self.is_narrowed || self.scope.as_ref().is_some_and(|scope| *scope != mapping.scope)
    }

    /// What the guard takes for the number of records. Those that have come since it began to hold deletes would
    /// otherwise let them through, as after a source has given every row a new key.
    pub(super) fn weighed_against(&self, records: i64) -> i64 {
        self.held_among.map_or(records, |earlier| earlier.min(records))
    }

    /// The state after a run in which every row was written or kept in an open item.
    #[must_use]
    pub fn after(&self, run: &Run, mapping: &Mapping) -> Self {
        let mut state = self.clone();
        let open = run.agenda.open(&mapping.key);
        let records = run.agenda.records_before(mapping, &run.survey, self);
        state.records = records + run.agenda.growth(&mapping.key);
        state.held_among = (open.held_deletes + open.held_clears > 0).then(|| self.weighed_against(records));
        state.open = open;
        state.has_unread_tombstone &= mapping.deletes.tombstone.is_some();
        // A list that is in doubt, or has one parent's children only, doesn't show that keys have stopped repeating.
        let has_seen_all = run.survey.findings.get(&mapping.key).is_some_and(|it| it.lists_everything() && it.rows > 0)
            && open.held_deletes == 0
            && !run.agenda.has_one_family(mapping);
        state.keys_repeat = run.agenda.has_seen_repeats(&mapping.key) || self.keys_repeat && !has_seen_all;
        state.is_narrowed = open.held_deletes > 0 && self.was_narrowed(mapping);
        state.held_because =
            run.agenda.held_because.get(&mapping.key).cloned().or(state.held_because).filter(|_| open.held_deletes > 0);
        if let Some(columns) = run.survey.columns.get(&mapping.key) {
            state.schema = Some(Schema { fingerprint: mapping.fingerprint.clone(), columns: columns.clone() });
        }
        for read in &run.reads {
            if let Some(tombstone) =
                mapping.deletes.tombstone.as_ref().filter(|_| read.tombstones.contains(&mapping.key))
            {
                state.has_unread_tombstone = read.progress.unread_tombstones.contains_key(&mapping.key);
                if !state.has_unread_tombstone {
                    state.tombstone_watermark =
                        tombstone.stream.next_watermark(self.tombstone_watermark, read, run.started_at);
                }
            }
            if !read.mappings.contains(&mapping.key) {
                continue;
            }
            state.read = read.progress.rows;
            state.watermark = mapping.stream.next_watermark(self.watermark, read, run.started_at);
            if read.since.is_none() && read.is_complete() {
                state.fingerprint = Some(mapping.fingerprint.clone());
                state.scope = Some(mapping.scope.clone());
                state.has_one_family = run.agenda.has_one_family(mapping);
                state.last_full_read = Some(run.started_at);
            }
        }
        state
    }

    /// Winds back to before an undone run, so that the next one reads at least what that one read.
    pub fn rewind(&mut self, before: &Self, was_full: bool, records: i64) {
        self.records = records;
        self.watermark = self.watermark.min(before.watermark).filter(|_| !was_full);
        self.tombstone_watermark = self.tombstone_watermark.min(before.tombstone_watermark).filter(|_| !was_full);
    }
}

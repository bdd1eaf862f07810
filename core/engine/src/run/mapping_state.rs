//! What a mapping remembers from run to run, and how a run updates it.

use std::collections::BTreeMap;

use inlet_plan::{Incremental, Mapping, Stream, WatermarkKind};
use inlet_ports::{RunId, Watermark};
use inlet_value::{Digest, Instant, KeyHash};
use serde::{Deserialize, Serialize};

use super::{JobCounts, Mismatch, OpenCounts, ReadSpec, Returns, RowSizes, Run, VanishedCounts};
use crate::run::item_id::GroupRevision;
use crate::storage::staging::Channel;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MappingState {
    /// The mapping's fingerprint as of its last complete full read.
    pub fingerprint: Option<String>,
    pub scope: Option<String>,
    pub last_full_read: Option<Instant>,
    pub watermark: Option<Watermark>,
    pub tombstone_watermark: Option<Watermark>,
    /// The last read had a tombstone without a key, which may be a delete that is still to be made.
    pub has_unread_tombstone: bool,
    /// The number of linked records or, for a composite, of children.
    pub records: i64,
    /// How many of those exist, as far as runs have seen. The guard uses `records` instead, since its counts of deletes
    /// are based on links too.
    pub present: Option<i64>,
    /// The halted run that was counted last, and how many records it had added by then. Settling its open batches may
    /// add more.
    pub halted_growth: Option<(RunId, i64)>,
    /// Why the last read was incomplete, unless the package limited it.
    pub incomplete_because: Option<String>,
    /// The incomplete read was a full one, or a record has come back. No delta makes up for either.
    pub owes_full_read: bool,
    /// A full read has noted the parents of each line of a line table. Until then a delta can't tell a line that is gone
    /// from one that another parent has too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_line_index: bool,
    /// See [`JobCounts::kept_sets`].
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_kept_sets: bool,
    /// The held deletes came with a narrower read, and wait for a decision however few they are.
    pub is_narrowed: bool,
    pub held_because: Option<String>,
    pub marked_held_because: Option<String>,
    /// How many records existed when the guard's current hold began.
    #[serde(rename = "heldAmong")]
    pub records_at_hold: Option<i64>,
    #[serde(skip_serializing_if = "VanishedCounts::is_empty")]
    #[serde(rename = "drain")]
    pub vanished: VanishedCounts,
    pub schema: Option<TargetSchema>,
    /// The spelling that the linked records were last given. See [`inlet_ports::TableRules::spelling`].
    #[serde(skip_serializing_if = "String::is_empty")]
    pub spelling: String,
    /// The open items as of the last run.
    pub open: OpenCounts,
    /// The revision of the mapping's groups of open items.
    #[serde(rename = "horizon")]
    pub group_revision: Option<GroupRevision>,
    pub read: i64,
    pub returns: Returns,
    /// The sum of the other mappings' returns for which this mapping has made, or owes, a full read.
    pub followed: i64,
    /// By stream, the folder that lists the parents to which its watermark applies. See [`crate::read::ParentLists`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[serde(rename = "rosters")]
    pub parent_lists: BTreeMap<String, String>,
    pub mismatch: Option<Mismatch>,
    /// A sample of the last writes, grouped by run, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(rename = "witnesses")]
    pub recent_writes: Vec<Vec<RecentWrite>>,
    /// The last relink that has changed links.
    pub relinked_by: Option<RunId>,
    /// Records have been ahead of their rows before. That happens all the time where the application also writes to the
    /// source, or a second installation writes to the table, so it is no longer evidence of a restored backup.
    pub is_two_way: bool,
    /// The generation of the newest `match` that a run has begun with.
    pub generation: u32,
    /// The generations before this one have no link left to carry over.
    pub carried_through: u32,
    /// Of the rows since the last read that showed which records there are.
    pub row_sizes: RowSizes,
    /// Set if the open items may [rest](super::Resting): the share of them that the next run tries again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub item_turn: Option<u32>,
}

/// A write by which a later run can tell whether the target was restored from a backup.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RecentWrite {
    pub hash: KeyHash,
    pub write: WriteKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WriteKind {
    Created,
    /// What each changed field held before, by tag.
    Updated(Vec<(u32, Digest)>),
    Deleted,
}

/// How the target declared the mapping's fields when this form of the mapping was saved, or when it last ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TargetSchema {
    pub fingerprint: String,
    pub columns: BTreeMap<String, String>,
}

/// Where a delta begins. The lookback catches rows that were stamped before they were listed.
pub(super) fn delta_start(stream: &Stream, watermark: Option<&Watermark>) -> Option<Watermark> {
    match (&stream.incremental, watermark?) {
        // The last read has left no watermark of the stream's kind.
        (Some(incremental), Watermark::Instant(_)) if incremental.kind != WatermarkKind::Instant => None,
        (Some(incremental), watermark) => watermark.looking_back(incremental.lookback),
        (None, Watermark::Instant(_)) => None,
        (None, sources_own) => Some(sources_own.clone()),
    }
}

/// A watermark that the source gives takes precedence over one from the rows' stamps. Stamps past the run's start were
/// left out of `newest`, since one row from the future must not hide later edits.
fn next_watermark(stream: &Stream, old: Option<&Watermark>, read: &ReadSpec, started_at: Instant) -> Option<Watermark> {
    let progress = &read.progress;
    let next = match (&progress.summary.watermark, &stream.incremental) {
        (_, None) if matches!(old, Some(Watermark::Instant(_))) => None,
        _ if !read.is_complete() => old.cloned(),
        (Some(own), _) => Some(own.clone()),
        (None, None) => old.filter(|_| !read.is_full()).cloned(),
        (None, Some(Incremental { field: None, .. })) => Some(Watermark::Instant(started_at)),
        (None, Some(Incremental { kind: WatermarkKind::Number, .. })) => {
            let old =
                if let Some(Watermark::Number(old)) = old { Some(*old).filter(|_| !read.is_full()) } else { None };
            progress.newest.and_then(|newest| newest.timestamp_nanos_opt()).max(old).map(Watermark::Number)
        }
        (None, Some(_)) if read.is_full() => progress.newest.map(Watermark::Instant),
        (None, Some(_)) => progress.newest.max(old.and_then(Watermark::instant)).map(Watermark::Instant),
    };
    // A changed row may have slipped between two pages of a list that was read once.
    if progress.may_have_shifted && !read.was_repeated() { Watermark::older(next.as_ref(), old) } else { next }
}

impl MappingState {
    /// Whether a complete full read has served the mapping as it is now.
    pub fn is_current_for(&self, mapping: &Mapping) -> bool {
        self.fingerprint.as_ref() == Some(&mapping.fingerprint)
    }

    /// An entry for [`ReadSpec::carries`].
    pub fn carry(&self, mapping: &Mapping) -> Option<(String, u32)> {
        mapping.formers_from(self.carried_through).next().map(|_| (mapping.key.clone(), self.carried_through))
    }

    /// A mapping with `group` always needs a full read, since its totals need all rows.
    pub(super) fn needs_full_read(&self, mapping: &Mapping, now: Instant) -> bool {
        let is_due = mapping.full_every.zip(self.last_full_read).is_some_and(|(every, last)| now - last >= every);
        let lacks_index = mapping.has_partial_reads_of_lines() && !self.has_line_index;
        !self.is_current_for(mapping) || mapping.group.is_some() || self.owes_full_read || is_due || lacks_index
    }

    pub(super) fn was_narrowed(&self, mapping: &Mapping) -> bool {
        self.is_narrowed || self.scope.as_ref().is_some_and(|scope| *scope != mapping.scope)
    }

    /// The number of records of which the guard takes its percentage: at most those that existed when the hold began.
    /// Newer records would otherwise let the held deletes through, as after a source has given every row a new key.
    pub(super) fn guard_base(&self, records: i64) -> i64 {
        self.records_at_hold.map_or(records, |earlier| earlier.min(records))
    }

    /// The state after a run in which every row was written or kept in an open item.
    #[must_use]
    pub fn after(&self, run: &Run, mapping: &Mapping) -> Self {
        let mut state = self.clone();
        let open = run.job_queue.left_open(&mapping.key);
        let records = run.job_queue.records_before(mapping, &run.preflight, self);
        let counts = record_counts(run, &mapping.key);
        let is_recounted = run.preflight.about(&mapping.key).lists_everything();
        (state.records, state.present) =
            (records, Some(if is_recounted { records - counts.gone } else { self.present() }));
        state.count(run, &mapping.key);
        state.records_at_hold = (open.held_deletes + open.held_clears > 0).then(|| self.guard_base(records));
        state.open = open;
        state.has_kept_sets = self.has_kept_sets && !is_recounted
            || run.job_queue.first_look(mapping).is_some_and(|job| job.counts.kept_sets > 0);
        state.item_turn = self.next_item_turn(open, &counts);
        if is_recounted && open.is_empty() {
            state.row_sizes = RowSizes::default();
        }
        state.row_sizes.add(counts.row_sizes);
        state.vanished.note(&mapping.key, &run.job_queue, run.preflight.about(&mapping.key));
        state.has_unread_tombstone &= mapping.deletes.tombstone.is_some();
        state.is_narrowed = open.held_deletes > 0 && self.was_narrowed(mapping);
        let reason = |reasons: &BTreeMap<String, String>, earlier: Option<String>| {
            reasons.get(&mapping.key).cloned().or(earlier).filter(|_| open.held_deletes > 0)
        };
        state.held_because = reason(&run.job_queue.held_because, state.held_because);
        state.marked_held_because = reason(&run.job_queue.marked_held_because, state.marked_held_because);
        // A read of a few rows says nothing about the stream.
        let is_own = |read: &&ReadSpec| {
            read.selection.is_none() && read.mappings.iter().chain(&read.tombstones).any(|key| *key == mapping.key)
        };
        if run.reads.iter().any(|read| is_own(&read)) {
            state.incomplete_because = run.reads.iter().filter(is_own).find_map(ReadSpec::doubt);
        }
        for read in run.reads.iter().filter(is_own).filter(|read| read.is_complete()) {
            state
                .parent_lists
                .extend(read.parent_lists.iter().map(|parent_lists| (read.stream.clone(), parent_lists.own.clone())));
        }
        if let Some(columns) = run.preflight.columns.get(&mapping.key) {
            state.schema = Some(TargetSchema { fingerprint: mapping.fingerprint.clone(), columns: columns.clone() });
            state.spelling = run.preflight.spelling(mapping);
        }
        for read in run.reads.iter().filter(is_own) {
            if let Some(tombstone) =
                mapping.deletes.tombstone.as_ref().filter(|_| read.tombstones.contains(&mapping.key))
            {
                state.has_unread_tombstone = read.progress.unread_tombstones.contains_key(&mapping.key);
                if !state.has_unread_tombstone {
                    state.tombstone_watermark =
                        next_watermark(&tombstone.stream, self.tombstone_watermark.as_ref(), read, run.started_at);
                }
            }
            if !read.mappings.contains(&mapping.key) {
                continue;
            }
            state.read = read.progress.rows;
            state.owes_full_read = read.is_full() && read.doubt().is_some();
            state.watermark = next_watermark(&mapping.stream, self.watermark.as_ref(), read, run.started_at);
            if read.is_full() && read.is_complete() {
                state.fingerprint = Some(mapping.fingerprint.clone());
                state.scope = Some(mapping.scope.clone());
                state.last_full_read = Some(run.started_at);
                state.has_line_index = mapping.has_partial_reads_of_lines();
            }
        }
        state
    }

    /// The number of records that exist. Format 1 counted only links, and none of a halted run's, so an undo could take
    /// its count below zero.
    pub fn present(&self) -> i64 {
        self.present.unwrap_or(self.records).max(0)
    }

    pub fn grow(&mut self, links: i64, present: i64) {
        (self.records, self.present) = ((self.records + links).max(0), Some(self.present() + present));
    }

    /// Adds the records that a run or an undo has created and removed, whether or not it has finished.
    pub fn count(&mut self, run: &Run, mapping: &str) {
        let gain = run.gain(mapping);
        self.grow(run.job_queue.growth(mapping), gain);
        self.returns.add(Returns::of(&run.job_queue.jobs, mapping));
        self.halted_growth = run.halt.as_ref().map(|_| (run.id().clone(), gain));
    }

    /// Takes the counts, and nothing else, from `counted`.
    pub fn take_counts(&mut self, counted: &Self) {
        (self.records, self.present, self.open) = (counted.records, counted.present, counted.open);
        self.group_revision = self.group_revision.max(counted.group_revision);
        (self.returns, self.item_turn) = (counted.returns, None);
        self.halted_growth.clone_from(&counted.halted_growth);
    }

    /// Rewinds to before an undone run, so that the next run reads at least what the undone one read.
    pub fn rewind(&mut self, before: &Self, was_full: bool) {
        self.parent_lists.clear();
        self.watermark = Watermark::older(self.watermark.as_ref(), before.watermark.as_ref()).filter(|_| !was_full);
        self.tombstone_watermark =
            Watermark::older(self.tombstone_watermark.as_ref(), before.tombstone_watermark.as_ref())
                .filter(|_| !was_full);
    }
}

impl Run {
    /// How many records this run has added to the mapping, including those that it has adopted.
    pub fn gain(&self, mapping: &str) -> i64 {
        self.job_queue.growth(mapping) + record_counts(self, mapping).adopted
    }
}

/// The counts of the mapping's writes to the target, without the jobs that patch a composite into its parent's records.
fn record_counts(run: &Run, mapping: &str) -> JobCounts {
    let jobs = run.job_queue.jobs.iter().filter(|job| job.mapping == mapping && job.writes_target());
    JobCounts::sum(jobs.filter(|job| job.section.channel != Channel::Patches).map(|job| &job.counts))
}

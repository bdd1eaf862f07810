//! What a job has done, and what it has left open.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Returns, RowSizes};
use crate::storage::ledger::{Counted, OpenItem, OpenItemKind};

/// How many records an undo names among those that it leaves alone, and among those that it fails to revert.
const NAMED: usize = 20;

/// What a job has done. Counts are summed from committed batches, never incremented in place.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct JobCounts {
    pub read: i64,
    pub created: i64,
    pub updated: i64,
    /// Negative where a later job writes what an earlier one had counted as unchanged.
    pub unchanged: i64,
    pub skipped: i64,
    /// The skipped rows whose record was deleted here.
    pub passed_over: i64,
    pub deleted: i64,
    pub open: OpenCounts,
    /// The linked records or children that the job came across, as they were before the job.
    pub live: i64,
    /// The records among `live` that were deleted here.
    pub gone: i64,
    /// The records that were there already, and that the job has linked.
    pub adopted: i64,
    /// Rows with a reference that isn't final. `deferred` counts those among them that wait for a later round.
    pub unresolved: i64,
    pub deferred: i64,
    /// The writes that the target has refused.
    #[serde(alias = "refusedDeletes")]
    pub refused: i64,
    /// The records or children that this run's read didn't list, and whose deletes nobody has decided.
    pub missing: i64,
    /// The records or children that a marker or tombstone would delete, and whose deletes nobody has decided.
    pub marked: i64,
    /// The records or children whose deletes someone has approved. Only an audit counts them.
    pub approved: i64,
    /// The children that the read listed under a parent that didn't have them.
    pub arrived: i64,
    /// The child keys whose parents only a full read can determine.
    pub unsettled: i64,
    /// The child sets that stay as they were when the source stopped listing their parents.
    pub kept_sets: i64,
    /// Those among them whose parent a delta lists again. Only a full read shows which of their children are back too.
    pub reclaimed_sets: i64,
    /// The children's keys that are declared unique, and that a full read lists under several parents.
    pub contested: i64,
    /// By field, the values that are held back from being cleared.
    pub held_values: BTreeMap<String, i64>,
    /// The emptied fields in which some other record still has a value.
    pub filled: BTreeSet<String>,
    pub left: Vec<String>,
    /// The writes that an undo has failed to revert. `unreverted_named` describes the first few.
    #[serde(rename = "owed")]
    pub unreverted: i64,
    #[serde(rename = "owedNamed")]
    pub unreverted_named: Vec<String>,
    /// The records that have come back or, for an audit, that will.
    pub returns: Returns,
    /// The children's keys that some read has listed under several parents.
    pub repeated: i64,
    /// The children that have left a parent for another.
    pub displaced: i64,
    /// The links of a former `match` that have found their row. `unclaimed` counts those that haven't.
    pub carried: i64,
    #[serde(rename = "heirless")]
    pub unclaimed: i64,
    /// The links of a former `match` that stay in their old keyspace, for a later run.
    pub uncarried: i64,
    /// The links of a former `match` that wait for their row under no key.
    pub parked: i64,
    /// The records that have passed to a new key.
    pub rekeyed: i64,
    /// In a relink, the records that were found again. `unfound` counts the rows that have no record.
    pub relinked: i64,
    pub unfound: i64,
    /// The records that already held every new value of their row.
    pub ahead: i64,
    /// The records whose id shows that an import has created them, and to which there was no link.
    pub forgotten: i64,
    /// The open items that this run has opened or changed.
    pub opened: i64,
    /// Of the rows that were read.
    pub row_sizes: RowSizes,
}

/// What is open after a job. Every job accounts for all items of its keyspace, so the last one's figures hold.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenCounts {
    pub rejected: i64,
    /// Of the rejected, those without a key.
    pub keyless: i64,
    pub conflicts: i64,
    pub held_deletes: i64,
    pub held_clears: i64,
}

impl JobCounts {
    pub fn count(&mut self, counted: Counted) {
        self.passed_over += i64::from(counted == Counted::DeletedHere);
        *match counted {
            Counted::Created => &mut self.created,
            Counted::Updated => &mut self.updated,
            Counted::Unchanged => &mut self.unchanged,
            Counted::Skipped | Counted::DeletedHere => &mut self.skipped,
            Counted::Deleted => &mut self.deleted,
        } += 1;
    }

    pub fn has_written(&self) -> bool {
        self.created + self.updated + self.deleted > 0
    }

    /// Counts a record that an undo leaves as it is.
    pub fn count_left(&mut self, report: String) {
        self.skipped += 1;
        self.left.extend((self.left.len() < NAMED).then_some(report));
    }

    /// Counts a write that an undo has failed to revert.
    pub fn count_unreverted(&mut self, report: String) {
        self.unreverted += 1;
        self.unreverted_named.extend((self.unreverted_named.len() < NAMED).then_some(report));
    }

    pub fn add(&mut self, other: &Self) {
        self.read += other.read;
        self.created += other.created;
        self.updated += other.updated;
        self.unchanged += other.unchanged;
        self.skipped += other.skipped;
        self.passed_over += other.passed_over;
        self.deleted += other.deleted;
        self.open.add(other.open);
        self.live += other.live;
        self.gone += other.gone;
        self.adopted += other.adopted;
        self.unresolved += other.unresolved;
        self.deferred += other.deferred;
        self.refused += other.refused;
        self.missing += other.missing;
        self.marked += other.marked;
        self.approved += other.approved;
        self.arrived += other.arrived;
        self.unsettled += other.unsettled;
        self.kept_sets += other.kept_sets;
        self.reclaimed_sets += other.reclaimed_sets;
        self.contested += other.contested;
        for (field, values) in &other.held_values {
            *self.held_values.entry(field.clone()).or_default() += values;
        }
        self.filled.extend(other.filled.iter().cloned());
        self.left.extend(other.left.iter().take(NAMED - self.left.len()).cloned());
        self.repeated += other.repeated;
        self.displaced += other.displaced;
        self.carried += other.carried;
        self.unclaimed += other.unclaimed;
        self.uncarried += other.uncarried;
        self.parked += other.parked;
        self.rekeyed += other.rekeyed;
        self.relinked += other.relinked;
        self.unfound += other.unfound;
        self.ahead += other.ahead;
        self.forgotten += other.forgotten;
        self.opened += other.opened;
        self.row_sizes.add(other.row_sizes);
        self.returns.add(other.returns);
        self.unreverted += other.unreverted;
        self.unreverted_named.extend(other.unreverted_named.iter().take(NAMED - self.unreverted_named.len()).cloned());
    }

    pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        parts.into_iter().for_each(|counts| sum.add(counts));
        sum
    }
}

impl OpenCounts {
    pub fn add(&mut self, other: Self) {
        self.rejected += other.rejected;
        self.keyless += other.keyless;
        self.conflicts += other.conflicts;
        self.held_deletes += other.held_deletes;
        self.held_clears += other.held_clears;
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    pub fn total(self) -> i64 {
        self.rejected + self.conflicts + self.held_deletes + self.held_clears
    }

    pub(crate) fn count(&mut self, open_item: &OpenItem, by: i64) {
        match open_item.kind {
            OpenItemKind::Rejected => self.rejected += by,
            OpenItemKind::Conflict | OpenItemKind::DeleteConflict | OpenItemKind::MatchMismatch => self.conflicts += by,
            OpenItemKind::HeldDelete => self.held_deletes += by,
            OpenItemKind::HeldClear => self.held_clears += by,
            OpenItemKind::Waiting => {}
        }
        self.keyless += by * i64::from(open_item.key.is_empty());
    }
}

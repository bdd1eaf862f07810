//! Mismatches between state and target, and the relink run that repairs them.

use inlet_plan::{Importer, Mapping, Plan};
use inlet_value::Result;
use serde::{Deserialize, Serialize};

use super::{JobCounts, JobKind, MappingState, Run};
use crate::run::Take;

/// If fewer records than this are ahead of the state, the likelier cause is the same edit on both sides.
const AHEAD: i64 = 3;

/// Makes a run read everything and find each row's record again by `match`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relink {
    /// `None` relinks all mappings. A mapping is relinked together with its children and merges.
    pub mapping: Option<String>,
    /// The side that wins every difference. If `None`, the differences become conflicts.
    pub take: Option<Take>,
}

/// Why state and target don't belong together. A mismatch lasts until a relink has gone through all of the mapping's
/// rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mismatch {
    /// The records that the last runs created are gone. `--restore-deleted` repairs this too.
    RecordsGone,
    TargetRestored,
    RelinkUndone,
    StateRestored,
    /// A relink has begun without links, and not finished.
    LinksLost,
}

impl Relink {
    pub fn covers(&self, plan: &Plan, mapping: &Mapping) -> bool {
        let owner = |mapping| plan.ancestry(mapping).last().map(|owner| &owner.key);
        self.mapping.as_ref().is_none_or(|named| plan.mapping(named).is_some_and(|it| owner(it) == owner(mapping)))
    }

    /// The importers that the relink involves, in run order.
    pub fn importers<'a>(&self, plan: &'a Plan) -> Result<Vec<&'a Importer>> {
        self.mapping.as_ref().map(|mapping| plan.mapping_named(mapping)).transpose()?;
        let is_involved = |importer: &&Importer| plan.mappings_of(&importer.key).any(|it| self.covers(plan, it));
        Ok(plan.importers.iter().filter(is_involved).collect())
    }
}

impl Mismatch {
    /// Whether rows may have been imported that the ledger doesn't know.
    pub fn forgets_keys(self) -> bool {
        matches!(self, Self::StateRestored | Self::LinksLost)
    }

    pub fn describe(self, mapping: &str) -> String {
        let what = match self {
            Self::RecordsGone => {
                "the records that were imported last are gone, as if the target was emptied or restored from a backup"
            }
            Self::TargetRestored => {
                "records hold again what they held before the last runs, as if the target was restored from a backup"
            }
            Self::RelinkUndone => "a relink was undone, so what it had put right differs again",
            Self::StateRestored => {
                "records hold imports of another installation, or ones that the state has forgotten, as if the state was \
                 restored from a backup"
            }
            Self::LinksLost => "its links were lost, and no relink has got through all rows yet",
        };
        format!("{mapping}: {what}. `inlet relink {mapping}` shows the differences as conflicts")
    }
}

impl Run {
    pub fn relink_of(&self, plan: &Plan, mapping: &Mapping) -> Option<&Relink> {
        self.options().relink.as_ref().filter(|relink| relink.covers(plan, mapping))
    }

    /// A notice for each mapping in which a relink has made new links or found rows without a record.
    pub(super) fn relink_notices(&self) -> impl Iterator<Item = String> {
        self.mappings.iter().filter_map(|mapping| {
            let JobCounts { relinked, unfound, .. } = self.counts_of_records(&mapping.key);
            (relinked + unfound > 0 && mapping.parent.is_none()).then(|| {
                format!("{}: links made anew by `match`: {relinked}. Rows without a record: {unfound}.", mapping.key)
            })
        })
    }

    fn counts_of_records(&self, mapping: &str) -> JobCounts {
        let jobs = self.job_queue.jobs.iter().filter(|job| job.mapping == mapping && job.kind() == JobKind::Records);
        JobCounts::sum(jobs.map(|job| &job.counts))
    }
}

impl MappingState {
    /// Records what a finished run has shown about state and target. `before` is the state at the run's start.
    pub fn note_mismatch(&mut self, before: &Self, run: &Run, plan: &Plan, mapping: &Mapping) {
        let has_all_rows = run.preflight.about(&mapping.key).lists_everything();
        let is_relink = run.relink_of(plan, mapping).is_some();
        let JobCounts { ahead, forgotten, created, updated, uncarried, parked, relinked, unfound, .. } = {
            let jobs = run.job_queue.jobs.iter().filter(|job| job.mapping == mapping.key);
            JobCounts::sum(jobs.map(|job| &job.counts))
        };
        self.mismatch = run.preflight.mismatches.get(&mapping.key).copied().max(before.mismatch).filter(|mismatch| {
            let is_restored = matches!(mismatch, Mismatch::RecordsGone | Mismatch::LinksLost);
            !(has_all_rows && (is_relink || run.options().restore_deleted && is_restored))
        });
        if before.is_current_for(mapping) && !is_relink && !run.options().force && mapping.composite.is_none() {
            let is_behind = !before.is_two_way && (forgotten > 0 || ahead >= AHEAD.max(created + updated));
            self.mismatch = self.mismatch.max(is_behind.then_some(Mismatch::StateRestored));
            self.is_two_way |= ahead + forgotten > 0;
        }
        if relinked + unfound > 0 {
            self.relinked_by = Some(run.id().clone());
        }
        if is_relink && has_all_rows {
            self.recent_writes.clear();
        }
        self.generation = plan.generation(mapping);
        if has_all_rows && parked == 0 && (uncarried == 0 || is_relink || run.options().force) {
            self.carried_through = self.generation;
        }
    }
}

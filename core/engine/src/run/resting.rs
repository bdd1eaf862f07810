//! Where a mapping has many open items and none waits for anything that Inlet could find by trying, a delta lets most of
//! them rest. It takes up those of its own rows, those that are decided, and a share of the others in turn.

use inlet_plan::Mapping;
use inlet_value::KeyRange;
use serde::{Deserialize, Serialize};

use super::{JobCounts, JobKind, JobQueue, MappingState, OpenCounts, SchedulingInput, item_id};

/// How many items a share has at most, on average.
const SHARE: i64 = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Resting {
    /// The open items before the job, whose batches count only how they have changed that.
    pub open: OpenCounts,
    /// Where the items are tried again, in order and without overlap.
    pub retried: Vec<KeyRange>,
}

impl JobQueue {
    /// `None` if the mapping's first pass has to go through all items.
    pub(super) fn resting(
        &self,
        mapping: &Mapping,
        before: &MappingState,
        input: &SchedulingInput<'_>,
    ) -> Option<Resting> {
        let (turn, findings) = (before.item_turn?, input.preflight.about(&mapping.key));
        let has_other_jobs = self.jobs.iter().any(|job| job.mapping == mapping.key && job.kind() != JobKind::Audit);
        let is_ordinary = input.may_rest_items && !input.is_forced && before.is_current_for(mapping);
        if !is_ordinary || has_other_jobs || findings.is_full || findings.is_whole_log || mapping.composite.is_some() {
            return None;
        }
        let decisions = input.decisions.iter().filter(|decision| decision.mapping == mapping.key);
        let mut retried: Vec<_> = decisions.map(|decision| item_id::range_of(&decision.item)).collect::<Option<_>>()?;
        let shares = u32::try_from((before.open.total() + SHARE - 1) / SHARE).ok()?.max(1);
        retried.push(KeyRange::nth(turn % shares, shares));
        retried.sort_by_key(|range| range.first);
        retried.dedup_by(|next, range| {
            let overlaps = next.first <= range.last;
            range.last = if overlaps { range.last.max(next.last) } else { range.last };
            overlaps
        });
        Some(Resting { open: before.open, retried })
    }
}

impl MappingState {
    /// [`Self::item_turn`] after a run that has left `open`, and whose jobs have counted `counts`. The guard needs to see
    /// all that it holds, and a reference or a refused write may get through at any time.
    pub(super) fn next_item_turn(&self, open: OpenCounts, counts: &JobCounts) -> Option<u32> {
        let waits = open.held_deletes + open.held_clears + counts.unresolved + counts.refused > 0;
        (open.total() > SHARE && !waits).then(|| self.item_turn.map_or(0, |turn| turn.wrapping_add(1)))
    }
}

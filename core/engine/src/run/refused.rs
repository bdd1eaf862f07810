//! Plans further passes over a run's refused writes. Another batch, range or mapping may have removed what blocked a
//! write.

use inlet_plan::Mapping;

use super::job_queue::kinds;
use super::{Job, JobKind, JobQueue, Round, SchedulingInput};

/// The most passes per mapping. There is a limit because each pass adds to the run's document.
const PASSES: usize = 20;

impl JobQueue {
    /// Plans a pass once all other jobs are done. Mappings go in reverse order, so that a record is deleted before the
    /// record that it refers to.
    pub(super) fn plan_next_refused_pass(&mut self, input: &SchedulingInput<'_>) {
        let mappings = input.plan.mappings.iter().filter(|mapping| input.before.contains_key(&*mapping.key));
        let mappings: Vec<_> = mappings.map(|mapping| &**mapping).collect();
        let retried: Vec<_> = mappings.iter().rev().filter(|mapping| self.may_get_through(mapping, input)).collect();
        if !retried.is_empty() || self.has_released_referents(&mappings) {
            self.planned.extend(retried.into_iter().map(|mapping| Job::new(mapping, JobKind::Records, Round::Refused)));
            self.plan_references(&mappings);
        }
    }

    /// Whether a refused record was written in the same round as the deletes that unblocked it, while a row still waits
    /// to refer to it.
    fn has_released_referents(&self, mappings: &[&Mapping]) -> bool {
        let jobs = self.jobs.iter().filter(|job| !matches!(job.kind(), JobKind::Regroup { .. }));
        let mut latest = jobs.rev().take_while(|job| matches!(job.round(), Round::Release { .. }));
        let awaits = |mapping: &&Mapping| kinds(mapping).iter().any(|kind| self.awaits_references(*kind, mapping));
        latest.any(|job| job.kind() == JobKind::Records && job.counts.created + job.counts.updated > 0)
            && mappings.iter().any(awaits)
    }

    fn may_get_through(&self, mapping: &Mapping, input: &SchedulingInput<'_>) -> bool {
        let is_own = |job: &Job| job.mapping == mapping.key && job.kind() == JobKind::Records;
        let Some(last) = self.jobs.iter().rposition(is_own) else { return false };
        let passes = self.jobs.iter().filter(|job| is_own(job) && job.round() == Round::Refused).count();
        let refused = self.jobs[last].counts.refused;
        // Writes that wait for each other can succeed without any other progress, if the target has a schema from which
        // to order them.
        let has_schema = input.preflight.columns.get(&mapping.key).is_some_and(|columns| !columns.is_empty());
        let may_be_cycle = refused > 1 && has_schema && self.jobs[last].round() != Round::Refused;
        let has_progressed = self.jobs[last..].iter().any(|job| job.writes_target() && job.counts.has_written());
        refused > 0 && passes < PASSES && (has_progressed || may_be_cycle)
    }
}

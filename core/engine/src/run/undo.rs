//! The jobs of an undo. It repeats its pass over the journal for as long as that gets refused writes through.

use std::collections::BTreeSet;

use inlet_plan::Plan;

use super::{Job, JobCounts, JobKind, JobQueue, JobWork, Run};

/// The most passes. There is a limit because each pass reads its jobs' journals again, and adds to the run's document.
const PASSES: u8 = 20;

impl Run {
    /// The run's own importer and, for an undo, the importers that the undone run's mappings have moved to since.
    pub fn importers<'a>(&'a self, plan: &'a Plan) -> BTreeSet<&'a str> {
        let moved = self.mappings.iter().filter_map(|noted| Some(plan.continuing(noted.origin())?.importer.as_str()));
        moved.chain([self.request.importer.as_str()]).collect()
    }
}

impl JobQueue {
    /// Plans the jobs that revert those of `undone` that wrote to the target: last first, each with the ranges that it
    /// had.
    pub fn lay_out_undo(&mut self, undone: &Run) {
        let jobs = undone.job_queue.jobs.iter().enumerate().rev().filter(|(_, job)| job.kind() == JobKind::Records);
        let undo = |(position, job): (usize, &Job)| Job {
            work: JobWork::Undo { job: position, round: job.round(), pass: undone.is_partly_undone.into() },
            inputs: Vec::new(),
            counts: JobCounts::default(),
            ..job.clone()
        };
        self.planned = jobs.map(undo).collect();
    }

    pub(super) fn plan_next_undo_pass(&mut self) {
        if self.last_undo_pass().any(|job| job.counts.has_written()) {
            let unfinished =
                self.last_undo_pass().filter(|job| job.counts.unreverted > 0 && job.undo_pass() < Some(PASSES));
            self.planned = unfinished
                .map(|job| {
                    let mut again = Job { counts: JobCounts::default(), ..job.clone() };
                    if let JobWork::Undo { pass, .. } = &mut again.work {
                        *pass += 1;
                    }
                    again
                })
                .collect();
        }
        // Only the failures of the last pass are reported.
        if !self.planned.is_empty() {
            self.jobs
                .iter_mut()
                .for_each(|job| (job.counts.unreverted, job.counts.unreverted_named) = Default::default());
        }
    }

    /// How many writes an undo has failed to revert.
    pub fn unreverted(&self) -> i64 {
        self.jobs.iter().map(|job| job.counts.unreverted).sum()
    }

    fn last_undo_pass(&self) -> impl Iterator<Item = &Job> {
        let last = self.jobs.last().and_then(Job::undo_pass);
        self.jobs.iter().filter(move |job| last.is_some() && job.undo_pass() == last)
    }
}

//! A series is several small jobs in one phase, which one step works through in order. Each phase stores the whole run,
//! so with a phase per job the time would grow with the square of the number of mappings.
//!
//! A job may join a series only if nothing that the earlier ones count or stage has a say in how it is opened.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Job, JobKind, JobQueue, Round, SchedulingInput};

impl JobQueue {
    /// The positions of the jobs that the newest write phase runs.
    pub fn present(&self) -> Range<usize> {
        self.jobs.len().saturating_sub(self.series + 1)..self.jobs.len()
    }

    /// The position of a task's job, and the task's range in it.
    pub fn job_of(&self, task: u32) -> (usize, u32) {
        let first = self.present().start;
        if self.series > 0 { (first + task as usize, 0) } else { (first, task) }
    }

    /// Opens the jobs that can follow the one which was just opened.
    pub fn open_series(&mut self, input: &SchedulingInput<'_>) {
        let Some(first) = self.jobs.last().filter(|job| job.ranges == 1 && is_self_contained(job, input)) else {
            return;
        };
        let (kind, mut written) = (first.kind(), BTreeSet::from_iter(written_by(first, input)));
        while let Some(job) = self.take_follower(kind, &written, input) {
            if let Some(job) = self.open(job, input) {
                written.extend(written_by(&job, input));
                self.jobs.push(job);
                self.series += 1;
            }
        }
    }

    /// Takes the next job off the queue if it can join a series of this kind, or is sure to have nothing to do.
    fn take_follower(&mut self, kind: JobKind, written: &BTreeSet<&str>, input: &SchedulingInput<'_>) -> Option<Job> {
        let is_check = kind == JobKind::Audit;
        let next = if is_check { self.checks.front() } else { self.planned.front() }?;
        let may_follow = match next.kind() {
            JobKind::CandidateCollisions | JobKind::Refile | JobKind::Unlink => self.unread_bytes(next) == 0,
            other => other == kind && is_self_contained(next, input) && self.ranges_for(next, input) == Some(1),
        };
        let is_of_another = self.jobs[self.present()].iter().all(|job| job.mapping != next.mapping);
        // A search may have to wait for the target's index, which it can tell only from the counts of ended jobs.
        let looked_up = input.plan.mapping(&next.mapping)?.lookups().filter_map(|it| input.plan.entity(&it.entity));
        let mut searched = written_by(next, input).chain(looked_up.map(|entity| &*entity.key));
        let may_follow = may_follow && !searched.any(|entity| written.contains(entity));
        if is_check { &mut self.checks } else { &mut self.planned }.pop_front_if(|_| may_follow && is_of_another)
    }
}

/// Whether the job stages nothing for another mapping.
fn is_self_contained(job: &Job, input: &SchedulingInput<'_>) -> bool {
    matches!(job.kind(), JobKind::Audit | JobKind::Records)
        && job.round() == Round::First
        && input.plan.mapping(&job.mapping).is_some_and(|mapping| mapping.composite.is_none())
}

fn written_by<'a>(job: &Job, input: &SchedulingInput<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let mapping = input.plan.mapping(&job.mapping).filter(|_| job.writes_target());
    mapping.into_iter().flat_map(|mapping| mapping.destinations()).map(|it| &*it.entity.key)
}

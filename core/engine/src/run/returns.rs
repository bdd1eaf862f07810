//! Returns are records that come back after a delete. What other mappings wrote into them is gone, references to them
//! may be out of date, and no delta brings those rows again. So each mapping that is affected reads its stream in full
//! once.

use inlet_plan::{Mapping, Plan};
use inlet_ports::IdSource;
use serde::{Deserialize, Serialize};

use super::{Job, JobKind, JobQueue, MappingState, Preflight, Reread, Run, SchedulingInput};

/// How often a mapping's keys have got a record again, and how often that record had another id.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Returns {
    pub records: i64,
    pub ids: i64,
}

impl Returns {
    pub const ONE: Self = Self { records: 1, ids: 1 };

    pub fn add(&mut self, other: Self) {
        (self.records, self.ids) = (self.records + other.records, self.ids + other.ids);
    }

    /// What these jobs have counted for the mapping.
    pub(super) fn of(jobs: &[Job], mapping: &str) -> Self {
        let mut returns = Self::default();
        for job in jobs.iter().filter(|job| job.mapping == mapping) {
            match job.kind() {
                JobKind::Records => {
                    returns.add(Self { ids: job.counts.returns.ids + job.counts.relinked, ..job.counts.returns })
                }
                JobKind::Undo { .. } => returns.add(Self { records: job.counts.created, ids: job.counts.created }),
                _ => {}
            }
        }
        returns
    }

    /// How many of these returns, which are `leader`'s, require `follower` to read its rows again.
    fn that_concern(self, leader: &Mapping, follower: &Mapping) -> i64 {
        let writes = |entity: &str| follower.destinations().any(|it| it.entity.key == entity);
        let shares_records = follower.key != leader.key
            && follower.composite.is_none()
            && leader.destinations().any(|it| writes(&it.entity.key));
        match leader.composite {
            Some(_) => 0,
            None => {
                self.records * i64::from(shares_records)
                    + self.ids * i64::from(follower.referents().any(|referent| *referent == leader.key))
            }
        }
    }
}

impl Run {
    pub fn may_have_returns(&self, mapping: &str) -> bool {
        Returns::of(&self.job_queue.jobs, mapping) != Returns::default()
    }
}

impl MappingState {
    /// At the start of a run, notes that a full read is owed if there are new returns that concern `mapping`. `returns`
    /// gives each mapping's total so far.
    pub fn follow(&mut self, plan: &Plan, mapping: &Mapping, returns: impl Fn(&Mapping) -> Returns) {
        let total = plan.mappings.iter().map(|leader| returns(leader).that_concern(leader, mapping)).sum();
        self.owes_full_read |= std::mem::replace(&mut self.followed, total) != total;
    }

    /// At the end of a run, notes the returns that its full read has served: those from jobs that ran before the
    /// mapping's own.
    pub fn note_followed(&mut self, run: &Run, plan: &Plan, mapping: &Mapping) {
        let is_own = |job: &Job| job.mapping == mapping.key && job.stores_rows();
        let turn =
            run.job_queue.jobs.iter().position(is_own).filter(|_| run.preflight.about(&mapping.key).lists_everything());
        let earlier = &run.job_queue.jobs[..turn.unwrap_or(0)];
        let leaders = plan.mappings.iter().filter(|leader| Returns::ONE.that_concern(leader, mapping) > 0);
        let served = leaders.map(|leader| Returns::of(earlier, &leader.key).that_concern(leader, mapping));
        self.followed += served.sum::<i64>();
    }
}

impl Preflight {
    /// Whether an audit of the mapping could find a return that requires a full read in place of one of this run's
    /// deltas.
    pub fn awaits_returns(&self, plan: &Plan, mapping: &Mapping) -> bool {
        let keeps_ids = mapping.destinations().all(|it| self.ids(&it.entity.key) == IdSource::Given);
        let possible = Returns { records: 1, ids: (!keeps_ids).into() };
        mapping.may_delete()
            && self.about(&mapping.key).rows > 0
            && self.followers(plan, mapping, possible).next().is_some()
    }

    /// The mappings that the returns concern and for which this run has read only a delta.
    fn followers<'a>(
        &'a self,
        plan: &'a Plan,
        leader: &'a Mapping,
        returns: Returns,
    ) -> impl Iterator<Item = &'a Mapping> {
        let has_delta = |mapping: &Mapping| self.findings.get(&mapping.key).is_some_and(|findings| !findings.is_full);
        plan.mappings.iter().map(|it| &**it).filter(move |it| has_delta(it) && returns.that_concern(leader, it) > 0)
    }
}

impl JobQueue {
    /// The full reads that are needed so that, by the end of this run, the records which the audits expect back have
    /// all their fields and all references to them.
    pub(super) fn reads_for_returns(&self, input: &SchedulingInput<'_>) -> Vec<(String, Reread)> {
        let audits =
            self.jobs.iter().filter(|job| job.kind() == JobKind::Audit && job.counts.returns != Returns::default());
        let leaders = audits.filter_map(|job| Some((input.plan.mapping(&job.mapping)?, job.counts.returns)));
        let followers = leaders.flat_map(|(leader, returns)| input.preflight.followers(input.plan, leader, returns));
        followers.map(|mapping| (mapping.key.clone(), Reread::InFull)).collect()
    }
}

//! What a job needs of a target whose indexes lag behind its records, or are built in the background.

use inlet_ports::INDEX_LAG;
use inlet_value::Result;

use super::claim::Claimed;
use super::preflight::used_entities;
use crate::Engine;
use crate::run::Job;
use crate::write::JobContext;

impl Engine {
    /// Waits until the job can find what the run's earlier jobs have written.
    pub(super) async fn await_indexes(&self, claimed: &Claimed<'_>, context: &JobContext) -> Result<()> {
        let (run, plan, mapping) = (claimed.run, &context.plan, &*context.mapper.mapping);
        if !context.target.capabilities().has_lagging_indexes || run.options().dry_run {
            return Ok(());
        }
        let entities = used_entities(plan, &[mapping]);
        // The step before may have waited for one index, after which the next has to be started.
        for entity in entities.values().filter(|_| claimed.task.retry.is_some()) {
            context.target.prepare(entity).await?;
        }
        // A mapping finds its own records by their links, except in a lookup.
        let is_sought = |job: &&Job| job.mapping != mapping.key || mapping.lookups().next().is_some();
        let earlier = run.job_queue.jobs.iter().filter(|job| job.writes_target() && job.counts.has_written());
        let mut writers = earlier.filter(is_sought).filter_map(|job| plan.mapping(&job.mapping));
        if writers.any(|writer| writer.destinations().any(|written| entities.contains_key(&written.entity.key)))
            && let Ok(rest) = (run.touched_at + INDEX_LAG - self.now()).to_std()
        {
            self.ports.clock.sleep(rest).await;
        }
        Ok(())
    }
}

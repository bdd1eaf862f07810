//! The write step: works through one key range of a job in batches, with a checkpoint after each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use inlet_plan::Plan;
use inlet_ports::{INDEX_LAG, Ledger, Staging, Target};
use inlet_value::{Fault, Instant, KeyRange, Result};

use super::claim::{Claimed, Worked};
use crate::Engine;
use crate::read::mapping::Mapper;
use crate::run::{Job, JobKind, Only, Run, WriteProgress, regroup};
use crate::storage::journal::{Commit, Journal};
use crate::storage::ledger::Keyspaces;
use crate::storage::staging::{Blocks, ChunkRef, Chunks, Section, Slices};
use crate::write::{BatchOutput, JobContext, large_groups, undo_round};

impl Engine {
    pub(crate) async fn write(&self, claimed: &mut Claimed<'_>, task: u32) -> Result<Worked> {
        let (partition, run) = (claimed.partition, claimed.run);
        let (position, range) = run.job_queue.job_of(task);
        let job = run.job_queue.jobs.get(position).ok_or_else(|| Fault::permanent("the run has no job"))?;
        if let JobKind::Regroup { bits } = job.kind() {
            return self.regroup(claimed, job, range, bits).await;
        }
        let plan = self.plan(partition, run.version).await?;
        let ledger_and_target = self.ledger_and_target(&plan, run)?;
        match (job.kind(), &run.options().undoes) {
            (JobKind::Undo { job: undone_job }, Some(undone)) => {
                let undone = self.stored_run(partition, undone).await?;
                // Use the keyspaces of the undone run's version, and the entities of the current one.
                let mut then = Plan::clone(&*self.plan(partition, undone.version).await?);
                then.entities
                    .iter_mut()
                    .for_each(|entity| *entity = plan.entity(&entity.key).unwrap_or(entity).clone());
                let context = self.context(Arc::new(then), run, job, ledger_and_target, claimed.write_deadline())?;
                self.undo_range(claimed, &context, &undone, undone_job, range).await
            }
            (JobKind::Retired, _) => claimed.hand_over(Worked::Done).await,
            _ => {
                self.write_range(
                    claimed,
                    &self.context(plan, run, job, ledger_and_target, claimed.write_deadline())?,
                    range,
                )
                .await
            }
        }
    }

    async fn regroup(&self, claimed: &mut Claimed<'_>, job: &Job, task: u32, bits: u32) -> Result<Worked> {
        let chunks = self.chunks_of(claimed.partition, claimed.run, &job.inputs, &job.section).await?;
        let (band, chunks) = regroup::share_of(task, job.ranges, bits, chunks);
        let folder = claimed.run.chunk_folder(claimed.partition);
        let slices = Slices::load(&*self.ports.staging, &folder, &chunks, band.range()).await?;
        if !slices.is_empty() {
            claimed.task.chunks.push(slices.store_as(job.section.clone(), band).await?);
        }
        claimed.hand_over(Worked::Done).await
    }

    pub(crate) fn context(
        &self,
        plan: Arc<Plan>,
        run: &Run,
        job: &Job,
        (ledger, target): (Arc<dyn Ledger>, Arc<dyn Target>),
        write_deadline: Instant,
    ) -> Result<JobContext> {
        let mapping = plan.mapping_named(&job.mapping)?;
        let relink = run.relink_of(&plan, mapping).cloned();
        let row_sizes = run.mappings.iter().find(|noted| noted.key == job.mapping).map(|noted| noted.before.row_sizes);
        let limits = [target.capabilities().max_batch_keys, Some(row_sizes.unwrap_or_default().batch_keys(mapping))];
        Ok(JobContext {
            mapper: Mapper::new(&plan, mapping, run.started_at)?,
            keyspaces: Keyspaces::of(&plan, mapping),
            job: job.clone(),
            preflight: run.preflight.clone(),
            run: run.id().clone(),
            now: run.started_at,
            restore_deleted: run.options().restore_deleted,
            doubts_links: run.options().restore_deleted || run.options().force || relink.is_some(),
            relink,
            release: run.options().only.as_ref().and_then(Only::release).cloned(),
            undoes: run.options().undoes.clone(),
            decisions: run.decisions.clone(),
            batch_keys: limits.into_iter().flatten().fold(self.budgets.batch_keys, usize::min),
            ledger,
            target,
            clock: self.ports.clock.clone(),
            write_deadline,
            plan,
        })
    }

    async fn write_range(&self, claimed: &mut Claimed<'_>, context: &JobContext, range: u32) -> Result<Worked> {
        let (partition, run, job) = (claimed.partition, claimed.run, &context.job);
        let whole = KeyRange::nth(range, job.ranges);
        let rest = |progress: &WriteProgress| progress.through.map_or(Some(whole), |through| whole.after(through));
        let mut progress = claimed.task.write.clone().unwrap_or_default();
        let chunks = self.chunks_of(partition, run, &job.inputs, &job.section).await?;
        let (folder, keys) = (run.chunk_folder(partition), rest(&progress).unwrap_or(whole));
        let blocks = Blocks::find(&*self.ports.staging, &folder, &chunks, keys).await?;
        let mut slices = large_groups::load(context, blocks, self.budgets.range_bytes).await?;
        if !slices.is_empty() {
            self.await_indexes(claimed, context).await?;
        }
        while let Some(keys) = rest(&progress) {
            let (mut journal, commit) = self.open_batch(claimed, context, &progress).await?;
            let (commit, is_journaled) = match commit {
                Some(commit) => (commit, true),
                None => {
                    let output = context.run_batch(&mut slices, keys, &mut journal).await?;
                    self.commit(claimed, &journal, output).await?
                }
            };
            progress.through = commit.through;
            slices.take_through(commit.through.unwrap_or(keys.last))?;
            let is_done = rest(&progress).is_none();
            if let Some(worked) =
                self.close_batch(claimed, context, journal, (commit, is_journaled), &mut progress, is_done).await?
            {
                return Ok(worked);
            }
        }
        claimed.hand_over(Worked::Done).await
    }

    /// What the tasks whose names begin with these prefixes have staged for `section`.
    pub(crate) async fn chunks_of(
        &self,
        partition: &str,
        run: &Run,
        prefixes: &[String],
        section: &Section,
    ) -> Result<Vec<ChunkRef>> {
        let mut chunks = Vec::new();
        for prefix in prefixes {
            let tasks = self.store(partition).tasks(run.id()).all(prefix).await?;
            chunks
                .extend(tasks.into_iter().flat_map(|task| task.value.chunks).filter(|chunk| chunk.section == *section));
        }
        Ok(chunks)
    }

    /// Reverts one range of the undone job. Each round of its journal is one batch, last first.
    async fn undo_range(
        &self,
        claimed: &mut Claimed<'_>,
        context: &JobContext,
        undone: &Run,
        job: usize,
        range: u32,
    ) -> Result<Worked> {
        let partition = claimed.partition;
        let mut progress = claimed.task.write.clone().unwrap_or_default();
        let task = self.store(partition).tasks(undone.id()).get(&Run::job_task(job, range)).await?;
        let batches = task.and_then(|task| task.write).map_or(0, |written| written.batches);
        for batch in (0..batches).rev() {
            if progress.undone.is_some_and(|(last, _)| batch > last) {
                continue;
            }
            let mut written = Journal::new(&*self.ports.staging, undone.journal_name(partition, job, range, batch));
            written
                .load()
                .await?
                .ok_or_else(|| Fault::permanent(format!("the journal of run {} is gone", undone.id())))?;
            let rounds: BTreeSet<_> = written.applied().map(|(round, ..)| round).collect();
            for round in rounds.into_iter().rev() {
                if progress.undone.is_some_and(|last| (batch, round) >= last) {
                    continue;
                }
                let (mut journal, commit) = self.open_batch(claimed, context, &progress).await?;
                let commit = match commit {
                    Some(commit) => (commit, true),
                    None => {
                        let done: Vec<_> = written
                            .applied()
                            .filter(|(other, ..)| *other == round)
                            .map(|(_, intent, link)| (intent, link))
                            .collect();
                        let output = undo_round(context, &done, &mut journal).await?;
                        self.commit(claimed, &journal, output).await?
                    }
                };
                progress.undone = Some((batch, round));
                if let Some(worked) = self.close_batch(claimed, context, journal, commit, &mut progress, false).await? {
                    return Ok(worked);
                }
            }
        }
        claimed.hand_over(Worked::Done).await
    }

    /// Opens the next batch's journal with whatever an earlier step has left in it. Also returns the commit if that
    /// step got so far.
    async fn open_batch(
        &self,
        claimed: &mut Claimed<'_>,
        context: &JobContext,
        progress: &WriteProgress,
    ) -> Result<(Journal<'_>, Option<Commit>)> {
        let (job, range) = claimed.run.job_queue.job_of(claimed.number);
        let name = claimed.run.journal_name(claimed.partition, job, range, progress.batches);
        let mut journal = Journal::new(&*self.ports.staging, name);
        if !std::mem::take(&mut claimed.is_retry) {
            return Ok((journal, None));
        }
        let commit = journal.reopen(&*context.ledger, &context.keyspaces).await?;
        self.settle_round(&mut journal, &context.plan, &*context.target).await?;
        Ok((journal, commit))
    }

    /// Settles an open round, after waiting for the target's index if a search is needed. A search that came too soon
    /// would miss a record whose answer was lost, and a duplicate would be created.
    pub(crate) async fn settle_round(&self, journal: &mut Journal<'_>, plan: &Plan, target: &dyn Target) -> Result<()> {
        if journal.needs_search() {
            self.ports.clock.sleep(INDEX_LAG).await;
        }
        journal.settle(plan, target).await
    }

    async fn commit(
        &self,
        claimed: &Claimed<'_>,
        journal: &Journal<'_>,
        mut output: BatchOutput,
    ) -> Result<(Commit, bool)> {
        let chunks =
            store_output(&*self.ports.staging, &claimed.run.chunk_folder(claimed.partition), &mut output).await?;
        let mut commit = Commit::new(output.changes, chunks, output.counts, Some(output.through));
        let is_journaled = journal.commit(&mut commit).await?;
        Ok((commit, is_journaled))
    }

    /// Applies a commit to the ledger and the task. Returns how the step ends, or `None` if it goes on.
    async fn close_batch(
        &self,
        claimed: &mut Claimed<'_>,
        context: &JobContext,
        journal: Journal<'_>,
        (commit, is_journaled): (Commit, bool),
        progress: &mut WriteProgress,
        is_done: bool,
    ) -> Result<Option<Worked>> {
        context.check_time()?;
        journal.replay(&*context.ledger, &context.keyspaces, commit.changes).await?;
        progress.batches += u32::from(is_journaled);
        progress.counts.add(&commit.counts);
        claimed.task.chunks.extend(commit.chunks);
        claimed.task.write = Some(progress.clone());
        if is_done || claimed.has_had_its_turn() {
            return claimed
                .hand_over(if is_done { Worked::Done } else { Worked::Later(Duration::ZERO) })
                .await
                .map(Some);
        }
        claimed.checkpoint().await?;
        Ok(claimed.is_interrupted().await?.then_some(Worked::Interrupted))
    }
}

/// Stages what a batch has to tell later jobs.
pub(crate) async fn store_output(
    staging: &dyn Staging,
    folder: &str,
    output: &mut BatchOutput,
) -> Result<Vec<ChunkRef>> {
    let mut chunks = Chunks::default();
    output.staged.drain(..).for_each(|staged| chunks.push(&staged));
    chunks.seal().store(staging, folder).await
}

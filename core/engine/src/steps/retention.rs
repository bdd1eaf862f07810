//! What a run leaves behind, and when that is removed.

use chrono::TimeDelta;
use inlet_ports::{ListOptions, RunId};
use inlet_value::Result;

use crate::Engine;
use crate::run::{JobCounts, Returns, Run, Stage, Task};
use crate::storage::journal::{Commit, Journal};
use crate::storage::ledger::{Counted, Keyspaces};
use crate::storage::store::Stored;

/// How long a run stays in the history with its journal, and so can be undone or continued.
pub(crate) const RETENTION: TimeDelta = TimeDelta::days(30);
/// Each run removes several expired ones, so that the history shrinks back after a pause.
const EXPIRED_PER_RUN: usize = 20;

/// The folder for a run's parent lists. It lies outside the run's chunk folder, since the next run needs the lists.
pub(crate) fn parent_list_folder(partition: &str, run: &Run) -> String {
    format!("chunks/{partition}/rosters/{}", run.id())
}

impl Engine {
    /// Supersedes the halted runs that share a mapping with `run`. It is about to write those mappings, so the halted
    /// runs can't continue afterwards.
    pub(crate) async fn supersede_halted_runs(&self, partition: &str, run: &Run) -> Result<()> {
        let shares_mappings = |halted: &Run| {
            halted.mappings.iter().any(|theirs| run.mappings.iter().any(|ours| ours.origin() == theirs.origin()))
        };
        self.supersede(partition, run, shares_mappings).await
    }

    /// Of an importer's runs that never got to write, only the newest is worth continuing.
    pub(crate) async fn keep_for_resuming(&self, partition: &str, run: &Run) -> Result<()> {
        self.store(partition).halted().edit(run.id().as_str(), |_| ()).await?;
        self.supersede(partition, run, |halted| {
            halted.request.importer == run.request.importer && halted.job_queue.jobs.is_empty()
        })
        .await
    }

    /// Removes everything that is only needed while the run can continue. The tasks that locate its journal stay.
    pub(crate) async fn clear_staging(&self, partition: &str, run: &Run) -> Result<()> {
        let store = self.store(partition);
        self.ports.staging.clear(&run.chunk_folder(partition)).await?;
        let has_finished = run.stage == Stage::Finish && run.halt.is_none() && !run.options().dry_run;
        for (read, parent_lists) in run.reads.iter().filter_map(|read| Some((read, read.parent_lists.as_ref()?))) {
            let outdated =
                if has_finished && read.is_complete() { parent_lists.last.as_ref() } else { Some(&parent_lists.own) };
            if let Some(folder) = outdated {
                self.ports.staging.clear(folder).await?;
            }
        }
        let jobs =
            run.job_queue.jobs.iter().enumerate().filter(|(_, job)| job.writes_target() && !run.options().dry_run);
        let journaled: std::collections::HashSet<_> =
            jobs.flat_map(|(position, job)| (0..job.ranges).map(move |range| Run::job_task(position, range))).collect();
        let is_needed = |task: &Stored<Task>| {
            let has_journal = task.value.write.as_ref().is_some_and(|progress| progress.batches > 0);
            has_journal && journaled.contains(&task.name) || run.stage == Stage::Finish && task.name == run.task_name(0)
        };
        let tasks = store.tasks(run.id()).all("").await?;
        store
            .tasks(run.id())
            .delete(&tasks.into_iter().filter(|task| !is_needed(task)).map(|task| task.name).collect::<Vec<_>>())
            .await?;
        store.halted().delete(&[run.id().to_string()]).await
    }

    pub(crate) async fn expire_history(&self, partition: &str) -> Result<()> {
        let store = self.store(partition);
        let (mut after, mut expired) = (None::<RunId>, 0);
        loop {
            let listing =
                ListOptions { after: after.as_ref().map(RunId::as_str), limit: EXPIRED_PER_RUN, ..ListOptions::ALL };
            let page = store.runs().list(listing).await?;
            let last = page.get(EXPIRED_PER_RUN - 1).map(|last| RunId(last.name.as_str().into()));
            for Stored { name, value: run, .. } in page {
                if run.stage != Stage::Ended || run.ended_at.is_some_and(|ended| ended + RETENTION > self.now()) {
                    continue;
                }
                if self.is_still_needed(partition, &run).await? {
                    continue;
                }
                self.clear_staging(partition, &Run { job_queue: Default::default(), ..run.clone() }).await?;
                self.ports.staging.clear(&run.journal_folder(partition)).await?;
                if run.id().connection().is_some() {
                    store.run_index().delete(std::slice::from_ref(&name)).await?;
                }
                store.runs().delete(&[name]).await?;
                expired += 1;
                if expired == EXPIRED_PER_RUN {
                    return Ok(());
                }
            }
            // Runs are listed in the order of their requests, so after one that is too young to expire, all are.
            after = last.filter(|last| last.time().is_some_and(|asked| asked + RETENTION <= self.now()));
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn is_still_needed(&self, partition: &str, run: &Run) -> Result<bool> {
        let store = self.store(partition);
        // A halted run's open batch is settled by the next run of its own mappings, which holds their lease.
        if store.halted().get(run.id().as_str()).await?.is_some() && !run.job_queue.jobs.is_empty() {
            let (_, plan) = self.newest_plan(partition).await?;
            if run.mappings.iter().any(|noted| plan.continuing(noted.origin()).is_some()) {
                return Ok(true);
            }
        }
        // An unfinished undo needs the journal of the run that it undoes.
        let requests = store.unfinished_requests().await?;
        Ok(requests.iter().any(|request| request.options.undoes.as_ref() == Some(run.id())))
    }

    async fn supersede(&self, partition: &str, by: &Run, is_superseded: impl Fn(&Run) -> bool) -> Result<()> {
        let store = self.store(partition);
        for marker in store.halted().all("").await?.into_iter().filter(|marker| marker.name != by.id().as_str()) {
            let id = RunId(marker.name.into());
            let supersede = |run: &mut Run| {
                run.superseded_by.get_or_insert_with(|| by.id().clone());
                run.stage == Stage::Ended && is_superseded(run)
            };
            if let Some(halted) = store.runs().update(id.as_str(), supersede).await? {
                self.settle(partition, &halted).await?;
                self.clear_staging(partition, &halted).await?;
            }
        }
        Ok(())
    }

    /// Closes the batches that a halted run left open, so that the ledger knows of every write that took effect.
    async fn settle(&self, partition: &str, run: &Run) -> Result<()> {
        if run.halt.as_ref().is_none_or(|halt| halt.at != Some(Stage::Write)) {
            return Ok(());
        }
        // Of a series, only the last job that has begun can have an open batch.
        let (store, present) = (self.store(partition), run.job_queue.present());
        let later = present.clone().skip(1).map(Run::job_prefix).collect();
        let position = present.start + self.tasks_under(partition, run.id(), later).await?.len();
        let Some(job) = run.job_queue.jobs.get(position).filter(|job| job.writes_target()) else { return Ok(()) };
        let version = match &run.options().undoes {
            Some(undone) => self.stored_run(partition, undone).await?.version,
            None => run.version,
        };
        let plan = self.plan(partition, version).await?;
        let mapping = plan.mapping_named(&job.mapping)?;
        let (keyspaces, target) = (Keyspaces::of(&plan, mapping), self.ports.targets.open(&plan)?);
        let has_neighbours = plan.neighbours(mapping).next().is_some();
        let mut by_range = Vec::new();
        for range in 0..job.ranges {
            let Some(Stored { name, revision, value: mut task }) =
                store.tasks(run.id()).stored(&Run::job_task(position, range)).await?
            else {
                continue;
            };
            let mut progress = task.write.take().unwrap_or_default();
            let mut journal =
                Journal::new(&*self.ports.staging, run.journal_name(partition, position, range, progress.batches));
            let mut commit = journal.reopen(&*self.ports.ledger, &keyspaces).await?;
            if commit.is_none() {
                self.settle_round(&mut journal, &plan, &*target).await?;
                let mut counts = JobCounts::default();
                let counted = journal
                    .applied()
                    .filter(|(_, intent, link)| intent.counted != Counted::Updated || !link.was_created_by(run.id()));
                for (_, intent, _) in counted {
                    counts.count(intent.counted);
                    let was_linked = intent.before.as_ref().is_some_and(|link| link.is_linked());
                    counts.adopted += i64::from(intent.counted == Counted::Updated && !was_linked);
                    // The journal doesn't show whether another mapping had the record before.
                    let may_be_back = intent.before.is_some() || has_neighbours;
                    if may_be_back && (intent.counted == Counted::Created || !was_linked) {
                        counts.returns.add(Returns::ONE);
                    }
                }
                let mut settled = Commit::new(Vec::new(), Vec::new(), counts, None);
                commit = journal.commit(&mut settled).await?.then_some(settled);
            }
            if let Some(commit) = commit {
                journal.replay(&*self.ports.ledger, &keyspaces, commit.changes).await?;
                progress.batches += 1;
                progress.counts.add(&commit.counts);
                store
                    .tasks(run.id())
                    .put(&name, &Task { write: Some(progress.clone()), ..task }, Some(revision))
                    .await?;
            }
            by_range.push(progress.counts);
        }
        let recount = |run: &mut Run| {
            run.job_queue.jobs[position].sum_up(&by_range);
            run.halt.iter_mut().for_each(|halt| halt.at = None);
            true
        };
        store.runs().update(run.id().as_str(), recount).await.map(drop)
    }
}

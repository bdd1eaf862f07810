//! Moves a run from one phase to the next, once all of the phase's tasks are done or the run is halted.

use std::time::Duration;

use inlet_plan::Mapping;
use inlet_ports::{Message, RunId};
use inlet_value::Result;

use super::step::MAX_DELAY;
use crate::Engine;
use crate::run::{Halt, NextJob, ReadProgress, Run, SchedulingInput, Stage, Task};
use crate::storage::store::Stored;

const FEW_TASKS: u32 = 2;

impl Engine {
    /// Returns the run if this call has moved it to a new phase. The caller then has to start that phase's tasks.
    pub(crate) async fn advance(&self, partition: &str, id: &RunId) -> Result<Option<Run>> {
        let store = self.store(partition);
        loop {
            let Some(stored) = self.current_run(partition, id).await? else { return Ok(None) };
            let (revision, run) = (stored.revision, &stored.value);
            if matches!(run.stage, Stage::Finish | Stage::Ended) {
                return Ok(None);
            }
            // Check the last task first. Listing all tasks whenever one ends would take quadratic time.
            if let Some(last) = dispatch_order(run).pop().filter(|_| run.halt.is_none() && run.task_count() > FEW_TASKS)
                && !store.tasks(id).get(&run.task_name(last)).await?.is_some_and(|task| task.is_done)
            {
                return Ok(None);
            }
            let tasks = self.present_tasks(partition, run).await?;
            let is_over = match run.halt {
                Some(_) => !tasks.iter().any(|task| task.value.is_claimed(self.now(), &*self.ports.workers)),
                None => tasks.iter().filter(|task| task.value.is_done).count() == run.task_count() as usize,
            };
            if !is_over {
                return Ok(None);
            }
            let mut run = run.clone();
            note_progress(&mut run, &tasks);
            let next = match &mut run.halt {
                Some(halt) => {
                    halt.at = Some(run.stage);
                    Stage::Finish
                }
                None => self.next_stage(partition, &mut run, &tasks).await?,
            };
            run.enter(next, self.now(), self.ports.workers.me());
            if store.runs().put(id.as_str(), &run, Some(revision)).await?.is_some() {
                return Ok(Some(run));
            }
        }
    }

    /// The tasks of the run's present phase that have begun.
    pub(crate) async fn present_tasks(&self, partition: &str, run: &Run) -> Result<Vec<Stored<Task>>> {
        self.tasks_under(partition, run.id(), run.task_prefixes()).await
    }

    pub(crate) async fn tasks_under(
        &self,
        partition: &str,
        run: &RunId,
        prefixes: Vec<String>,
    ) -> Result<Vec<Stored<Task>>> {
        let mut tasks = Vec::new();
        for prefix in prefixes {
            let own = self.store(partition).tasks(run).all(&prefix).await?;
            // The jobs of a series begin in order.
            if own.is_empty() {
                break;
            }
            tasks.extend(own);
        }
        Ok(tasks)
    }

    /// Sends the messages for the run's present phase. Of a job's ranges only the first few are queued, and each then
    /// queues a later one, so that other runs never wait behind all of them.
    pub(crate) async fn dispatch(&self, partition: &str, run: &Run, hops: u32) -> Result<()> {
        let stride =
            Some(self.budgets.ranges_at_once).filter(|most| run.stage == Stage::Write && run.task_count() > *most);
        let message = |task| Message { stride, ..run.message(partition, task, hops + 1) };
        let first = dispatch_order(run).into_iter().take(stride.map_or(usize::MAX, |stride| stride as usize));
        let messages = if run.is_light() { vec![message(None)] } else { first.map(Some).map(message).collect() };
        let delay = (run.request.not_before - self.now()).to_std().unwrap_or_default();
        self.ports.queue.send(messages, delay.min(MAX_DELAY)).await?;
        self.note_dispatched(partition, run).await
    }

    /// Queues the task that has waited for the one of `done`. That is no hop, since a job has only so many.
    pub(crate) async fn dispatch_successor(&self, run: &Run, done: &Message) -> Result<()> {
        let mut later = dispatch_order(run).into_iter().skip_while(|task| Some(*task) != done.task);
        let Some(task) = done.stride.and_then(|stride| later.nth(stride as usize)) else { return Ok(()) };
        self.ports
            .queue
            .send(vec![Message { task: Some(task), transient_faults: 0, ..done.clone() }], Duration::ZERO)
            .await
    }

    pub(crate) async fn note_dispatched(&self, partition: &str, sent: &Run) -> Result<()> {
        let note = |run: &mut Run| {
            (run.is_dispatched, run.driver, run.touched_at) = (true, self.ports.workers.me(), self.now());
            run.revivals = sent.revivals;
            run.phase == sent.phase
        };
        self.store(partition).runs().update(sent.id().as_str(), note).await.map(drop)
    }

    /// Ends a run early, as failed with `error` or else as stopped, as soon as no step is at work on it.
    pub(crate) async fn halt(&self, partition: &str, id: &RunId, error: Option<String>) -> Result<()> {
        self.note_halt(partition, id, None, error).await?;
        match self.advance(partition, id).await? {
            Some(run) => self.dispatch(partition, &run, 0).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn note_halt(
        &self,
        partition: &str,
        id: &RunId,
        phase: Option<u32>,
        error: Option<String>,
    ) -> Result<()> {
        let halt = |run: &mut Run| {
            let is_open = run.halt.is_none() && !matches!(run.stage, Stage::Finish | Stage::Ended);
            run.halt = Some(Halt { error: error.clone(), at: None });
            is_open && phase.is_none_or(|phase| phase == run.phase)
        };
        self.store(partition).runs().update(id.as_str(), halt).await.map(drop)
    }

    async fn next_stage(&self, partition: &str, run: &mut Run, tasks: &[Stored<Task>]) -> Result<Stage> {
        for prefix in run.task_prefixes() {
            let own = tasks.iter().filter(|task| task.name.starts_with(&prefix));
            run.job_queue.add_chunks(own.flat_map(|task| task.value.chunks.iter().map(|chunk| (&*task.name, chunk))));
        }
        if run.stage == Stage::Fetch {
            return Ok(Stage::Plan);
        }
        let plan = self.plan(partition, run.version).await?;
        let mut job_queue = std::mem::take(&mut run.job_queue);
        let input = SchedulingInput {
            plan: &plan,
            preflight: &run.preflight,
            before: run.states_before(),
            range_bytes: self.budgets.range_bytes,
            fan_in: self.budgets.fan_in,
            is_forced: run.options().force || run.options().relink.is_some(),
            decisions: &run.decisions,
            may_rest_items: !run.options().restore_deleted && run.options().only.is_none(),
        };
        let next = job_queue.open_next(&input);
        if matches!(next, NextJob::Job) {
            job_queue.open_series(&input);
        }
        run.job_queue = job_queue;
        Ok(match next {
            NextJob::Job => Stage::Write,
            NextJob::Finish => Stage::Finish,
            NextJob::Stop(reason) => {
                run.halt = Some(Halt { error: Some(reason), at: None });
                Stage::Finish
            }
            NextJob::Reread(wanted) => {
                let affected = run.reread(&wanted);
                // Whether a child is missing depends on whether its parent is listed.
                let is_affected = |mapping: &&Mapping| {
                    let parent = mapping.composite.iter().map(|composite| &composite.parent);
                    parent.chain([&mapping.key]).any(|key| affected.contains(key))
                };
                let mappings = plan.mappings_of(&run.request.importer).map(|mapping| &**mapping);
                run.job_queue.check(&mappings.filter(is_affected).collect::<Vec<_>>());
                Stage::Fetch
            }
        })
    }
}

/// Neighbouring ranges share a partition of the ledger, so ranges that run at the same time should be far apart.
fn dispatch_order(run: &Run) -> Vec<u32> {
    let mut tasks: Vec<_> = (0..run.task_count()).collect();
    tasks.sort_by_key(|task| task.reverse_bits());
    tasks
}

/// Copies what the present stage's tasks have done into the run.
pub(crate) fn note_progress(run: &mut Run, tasks: &[Stored<Task>]) {
    match run.stage {
        Stage::Fetch => {
            for read in &mut run.reads {
                if let Some(progress) = tasks.iter().find_map(|task| task.value.reads.get(&read.stream)) {
                    read.progress = ReadProgress { position: None, ..progress.clone() };
                }
            }
        }
        Stage::Write => {
            for position in run.job_queue.present() {
                let prefix = Run::job_prefix(position);
                let own = tasks.iter().filter(|task| task.name.starts_with(&prefix));
                run.job_queue.jobs[position].sum_up(own.filter_map(|task| Some(&task.value.write.as_ref()?.counts)));
            }
        }
        Stage::Plan | Stage::Finish | Stage::Ended => {}
    }
}

//! A step claims its task until its deadline. Targets can't check a token, so this is what keeps two steps apart.

use std::convert::Infallible;
use std::time::Duration;

use inlet_ports::{Retries, Retry, Revision};
use inlet_value::{Fault, Instant, Result};

use crate::Engine;
use crate::run::{Claim, Run, Stage, Task};

/// How many steps in a row may die on one task, as they do when it needs more memory or time than a function has.
const MAX_DEATHS: u32 = 5;

pub(crate) enum Worked {
    Done,
    /// The task's message is to come again after the delay.
    Later(Duration),
    /// The run has been halted or has moved on.
    Interrupted,
}

pub(crate) struct Claimed<'a> {
    pub engine: &'a Engine,
    pub partition: &'a str,
    pub run: &'a Run,
    /// Among the tasks of its phase.
    pub number: u32,
    pub task: Task,
    /// An earlier step has had the task, and may have left a batch open.
    pub is_retry: bool,
    pub has_progressed: bool,
    pub retries: Retries,
    /// When the step hands over, so that other runs get their turn. Resuming a read may be slow, so a read has no such
    /// time unless it is a connection's.
    pub slice_ends: Option<Instant>,
    name: String,
    revision: Option<Revision>,
    claim: Claim,
}

impl<'a> Claimed<'a> {
    pub fn new(engine: &'a Engine, partition: &'a str, run: &'a Run, task: u32, deadline: Instant) -> Self {
        let claim = Claim { worker: engine.ports.workers.me(), until: deadline, token: fastrand::u32(..) };
        let name = run.task_name(task);
        Self {
            engine,
            partition,
            run,
            number: task,
            task: Task::default(),
            is_retry: false,
            has_progressed: false,
            retries: Retries::default(),
            slice_ends: (run.stage == Stage::Write || run.id().connection().is_some())
                .then(|| engine.now() + engine.budgets.time_slice),
            name,
            revision: None,
            claim,
        }
    }

    /// Tries to claim the task. Returns `None` if this step now has it, and otherwise how the step ends.
    pub async fn acquire(&mut self) -> Result<Option<Worked>> {
        let (engine, now) = (self.engine, self.engine.now());
        let tasks = engine.store(self.partition).tasks(self.run.id());
        if let Some(stored) = tasks.stored(&self.name).await? {
            (self.task, self.revision, self.is_retry) = (stored.value, Some(stored.revision), true);
        }
        if self.task.is_done {
            return Ok(Some(Worked::Done));
        }
        let busy_until = self
            .task
            .claim
            .as_ref()
            .filter(|_| self.task.is_claimed(now, &*engine.ports.workers))
            .map(|claim| claim.until);
        if let Some(until) = busy_until {
            let remaining = (until - now).to_std().unwrap_or_default();
            return Ok(Some(Worked::Later(remaining.min(engine.budgets.pause * 8))));
        }
        let not_before = self.task.not_before.unwrap_or(self.run.request.not_before);
        if let Ok(wait) = (not_before - now).to_std()
            && !wait.is_zero()
            && self.run.stage == Stage::Fetch
        {
            return Ok(Some(Worked::Later(wait)));
        }
        let has_died = self.task.claim.as_ref().is_some_and(|claim| !engine.ports.workers.is_gone(&claim.worker));
        self.task.deaths += u32::from(has_died);
        (self.task.claim, self.task.touched_at) = (Some(self.claim.clone()), now);
        self.revision = tasks.put(&self.name, &self.task, self.revision).await?;
        if self.revision.is_none() {
            return Ok(Some(Worked::Later(engine.budgets.pause)));
        }
        if self.task.deaths >= MAX_DEATHS && self.run.stage != Stage::Finish {
            self.task.deaths = 0;
            self.save().await?;
            let fault = Fault::permanent(format!("{MAX_DEATHS} steps in a row died while working on {}", self.name));
            return Err(fault.remedy("The functions' logs tell whether they ran out of memory or time."));
        }
        // Check for a halt after claiming. Whoever halts a run looks for claims afterwards, so one of the two sees the
        // other.
        Ok(self.is_interrupted().await?.then_some(Worked::Interrupted))
    }

    pub async fn is_interrupted(&self) -> Result<bool> {
        let stored = self.engine.current_run(self.partition, self.run.id()).await?;
        let run = stored.as_ref().map(|stored| &stored.value);
        Ok(run.is_none_or(|run| run.phase != self.run.phase || run.halt.is_some() && run.stage != Stage::Finish))
    }

    /// When the step stops starting new work.
    pub fn soft_deadline(&self) -> Instant {
        self.claim.until - self.engine.budgets.margin
    }

    /// When the step stops making calls that change anything.
    pub fn write_deadline(&self) -> Instant {
        self.claim.until - self.engine.budgets.margin / 2
    }

    pub fn is_out_of_time(&self) -> bool {
        self.engine.now() >= self.soft_deadline() || self.engine.is_winding_down()
    }

    /// To be asked only after some progress, or a slow source would never get anywhere.
    pub fn has_had_its_turn(&self) -> bool {
        self.is_out_of_time() || self.slice_ends.is_some_and(|end| self.engine.now() >= end)
    }

    /// Notes a pause that the source has asked for.
    pub fn pause_for(&mut self, delay: Duration) {
        let delay = chrono::TimeDelta::from_std(delay).ok();
        self.task.not_before = delay.and_then(|delay| self.engine.now().checked_add_signed(delay));
    }

    /// Stores the task's progress, unless another step has taken the task over.
    pub async fn checkpoint(&mut self) -> Result<()> {
        self.task.deaths = 0;
        self.task.retry = self.task.claim.as_ref().and_then(|_| self.retries.worst());
        self.save().await?;
        self.has_progressed = true;
        Ok(())
    }

    /// Stores the task's progress and releases the claim.
    pub async fn hand_over(&mut self, worked: Worked) -> Result<Worked> {
        (self.task.claim, self.task.is_done) = (None, matches!(worked, Worked::Done));
        self.checkpoint().await?;
        Ok(worked)
    }

    /// Releases the claim, and discards this step's unsaved progress. `retry` says why the task will be tried again.
    pub async fn release(&self, retry: Option<Retry>) -> Result<()> {
        let release = |task: &mut Task| {
            task.retry.clone_from(&retry);
            task.claim.take_if(|claim| *claim == self.claim).is_some()
        };
        self.engine.store(self.partition).tasks(self.run.id()).update(&self.name, release).await.map(drop)
    }

    /// Copies the step's current retries into its stored task, for as long as the future is polled alongside the step's
    /// work.
    pub fn store_retries(&self) -> impl Future<Output = Infallible> + use<'a> {
        let (engine, partition, run) = (self.engine, self.partition, self.run);
        let (name, claim, retries) = (self.name.clone(), self.claim.clone(), self.retries.clone());
        let mut changes = retries.changes();
        async move {
            while changes.changed().await.is_ok() {
                let note = |task: &mut Task| {
                    let before = std::mem::replace(&mut task.retry, retries.worst());
                    task.retry != before && task.claim.as_ref() == Some(&claim)
                };
                if let Err(fault) = engine.store(partition).tasks(run.id()).update(&name, note).await {
                    tracing::debug!(%fault, "the run can't show a retry");
                }
            }
            std::future::pending().await
        }
    }

    async fn save(&mut self) -> Result<()> {
        self.task.touched_at = self.engine.now();
        let tasks = self.engine.store(self.partition).tasks(self.run.id());
        loop {
            if let Some(revision) = tasks.put(&self.name, &self.task, self.revision).await? {
                self.revision = Some(revision);
                return Ok(());
            }
            // While this step's claim stands, only `store_retries` can have written the task in between.
            let stored = tasks.stored(&self.name).await?.filter(|it| it.value.claim.as_ref() == Some(&self.claim));
            let stored = stored.ok_or_else(|| Fault::transient("another step has taken over this one's task"))?;
            (self.revision, self.task.retry) = (Some(stored.revision), self.retries.worst());
        }
    }
}

//! Handles one message: does its tasks, and starts what comes next.

use std::time::Duration;

use futures::future::BoxFuture;
use inlet_plan::split_partition;
use inlet_ports::{Lane, Message, Retry};
use inlet_value::{Fault, FaultKind, Instant, Result};
use tracing::Instrument;

use super::claim::{Claimed, Worked};
use crate::Engine;
use crate::run::{Claim, Run, Stage};

/// The longest delay that a queue accepts.
pub(crate) const MAX_DELAY: Duration = Duration::from_secs(900);

impl Engine {
    /// Works on a message until shortly before `deadline`, after which the host may end the step at any moment.
    /// After an error the message should come again.
    pub fn handle(&self, message: Message, deadline: Instant) -> BoxFuture<'_, Result<()>> {
        // The body of an `async fn` is compiled by each crate that awaits it. Boxed, the steps are compiled once, here.
        Box::pin(self.take_steps(message, deadline))
    }

    async fn take_steps(&self, mut message: Message, deadline: Instant) -> Result<()> {
        loop {
            let span = tracing::info_span!("step", package = split_partition(&message.partition).0, run = %message.run, step = message.step());
            match self.take_step(message, deadline).instrument(span).await? {
                Some(next) => message = next,
                None => return Ok(()),
            }
        }
    }

    /// Releases the claim of a step that [`Self::handle`] has ended with an error, and queues the run's work again.
    /// This is for a host that outlives its steps, and so need not wait for their `deadline` to know that they have
    /// ended.
    pub async fn recover(&self, message: &Message, deadline: Instant) -> Result<()> {
        let (partition, me) = (&message.partition, self.ports.workers.me());
        let store = self.store(partition);
        let Some(run) = store.runs().get(message.run.as_str()).await? else { return Ok(()) };
        if run.stage == Stage::Ended {
            return self.pass_lease(partition, &run.connector).await;
        }
        let is_its = |claim: &Claim| claim.worker == me && claim.until == deadline;
        let tasks = store.tasks(run.id());
        for stored in self.present_tasks(partition, &run).await? {
            if stored.value.claim.as_ref().is_some_and(is_its) {
                tasks.update(&stored.name, |task| task.claim.take_if(|claim| is_its(claim)).is_some()).await?;
            }
        }
        let run = self.advance(partition, run.id()).await?.unwrap_or(run);
        self.dispatch(partition, &run, message.hops).await
    }

    /// Fails the run of a message that was delivered too often, unless the run has got past it.
    pub async fn abandon(&self, message: &Message, cause: &str) -> Result<()> {
        let store = self.store(&message.partition);
        let Some(run) = store.runs().get(message.run.as_str()).await? else { return Ok(()) };
        let task = match message.task.filter(|_| run.phase == message.phase) {
            Some(task) => store.tasks(run.id()).get(&run.task_name(task)).await?,
            None => None,
        };
        if (run.phase == message.phase || !run.is_dispatched) && !task.is_some_and(|task| task.is_done) {
            let fault = Fault::permanent(format!("step {} ended in the dead-letter queue: {cause}", message.step()));
            self.halt(&message.partition, run.id(), Some(fault.to_string())).await?;
        }
        Ok(())
    }

    /// Returns the next message if this same step is to handle it.
    async fn take_step(&self, mut message: Message, deadline: Instant) -> Result<Option<Message>> {
        let partition = &message.partition.clone();
        let Some(stored) = self.current_run(partition, &message.run).await? else { return Ok(None) };
        let run = &stored.value;
        if run.stage == Stage::Ended {
            return self.pass_lease(partition, &run.connector).await.map(|()| None);
        }
        if run.phase != message.phase {
            // The step that moved the run on may have died before it sent the messages.
            return if run.is_dispatched {
                Ok(None)
            } else {
                self.dispatch(partition, run, message.hops).await.map(|()| None)
            };
        }
        let (worked, released) = self.work_through(run, &mut message, deadline).await;
        if let Err(unreleased) = released {
            // The run would wait for this step's claim until the deadline, so the host has to learn of it.
            let fault = worked.err().filter(|fault| fault.kind() != FaultKind::Transient).unwrap_or(unreleased);
            if let Err(fault) = self.note_halt(partition, run.id(), Some(run.phase), Some(fault.to_string())).await {
                tracing::debug!(%fault, "the run can't be marked as failed");
            }
            return Err(fault);
        }
        match worked {
            Ok(Worked::Done) => self.dispatch_successor(run, &message).await?,
            Ok(Worked::Interrupted) => {}
            Ok(Worked::Later(delay)) => {
                return self.requeue(run, Message { transient_faults: 0, ..message }, delay).await;
            }
            Err(fault) if fault.is_wait() => {
                tracing::info!(%fault, "the step waits");
                return self.requeue(run, message, self.budgets.stall / 5).await;
            }
            Err(fault) if self.tries_again(&fault, &message) => {
                tracing::warn!(%fault, "the step is tried again");
                let delay = self.budgets.pause * 2u32.saturating_pow(message.transient_faults);
                return self
                    .requeue(run, Message { transient_faults: message.transient_faults + 1, ..message }, delay)
                    .await;
            }
            Err(fault) if run.stage == Stage::Finish => return Err(fault),
            // If the halt can't be stored either, report the first fault, which names the cause.
            Err(fault) => self
                .note_halt(partition, run.id(), Some(run.phase), Some(fault.to_string()))
                .await
                .map_err(|_| fault)?,
        }
        let Some(next) = self.advance(partition, run.id()).await? else { return Ok(None) };
        let suits_lane = match next.stage {
            Stage::Fetch => message.lane == Lane::Fetch,
            Stage::Write => message.lane == Lane::Write,
            Stage::Plan | Stage::Finish | Stage::Ended => true,
        };
        if next.is_light() && suits_lane && self.now() < deadline - self.budgets.margin && !self.is_winding_down() {
            return Ok(Some(Message { lane: message.lane, ..next.message(partition, None, message.hops) }));
        }
        self.dispatch(partition, &next, message.hops).await.map(|()| None)
    }

    /// Returns the result of the work, and the result of releasing the claim. The second is an error if the state
    /// accepts no writes, so that the claim stays.
    async fn work_through(&self, run: &Run, message: &mut Message, deadline: Instant) -> (Result<Worked>, Result<()>) {
        if run.stage != Stage::Finish && run.halt.is_some() {
            return (Ok(Worked::Interrupted), Ok(()));
        }
        if run.stage != Stage::Finish && message.hops > self.budgets.max_hops {
            let fault =
                Fault::permanent(format!("the run has passed the limit of {} steps in a row", self.budgets.max_hops));
            return (Err(fault.remedy("If it is making progress, `inlet resume` continues it.")), Ok(()));
        }
        let tasks = message.task.map_or(0..run.task_count(), |task| task..task + 1);
        for task in tasks.clone() {
            let mut claimed = Claimed::new(self, &message.partition, run, task, deadline);
            let (storing, retries) = (claimed.store_retries(), claimed.retries.clone());
            let worked = tokio::select! {
                biased;
                worked = retries.scope(self.work(&mut claimed, task)) => worked,
                never = storing => match never {},
            };
            message.transient_faults = if claimed.has_progressed { 0 } else { message.transient_faults };
            let retry = worked.as_ref().err().filter(|fault| self.tries_again(fault, message)).map(|fault| Retry {
                attempt: message.transient_faults + 2,
                attempts: self.budgets.max_retries + 1,
                cause: fault.without_remedy(),
            });
            if matches!(worked, Err(_) | Ok(Worked::Interrupted))
                && let Err(fault) = claimed.release(retry).await
            {
                if fault.kind() != FaultKind::Transient {
                    return (worked, Err(fault));
                }
                tracing::warn!(%fault, "the task stays claimed until the step's deadline");
            }
            if !matches!(worked, Ok(Worked::Done)) {
                return (worked, Ok(()));
            }
            if task + 1 < tasks.end && claimed.has_progressed && claimed.is_out_of_time() {
                return (Ok(Worked::Later(Duration::ZERO)), Ok(()));
            }
        }
        (Ok(Worked::Done), Ok(()))
    }

    fn tries_again(&self, fault: &Fault, message: &Message) -> bool {
        fault.is_wait() || fault.kind() == FaultKind::Transient && message.transient_faults < self.budgets.max_retries
    }

    async fn work(&self, claimed: &mut Claimed<'_>, task: u32) -> Result<Worked> {
        if let Some(worked) = claimed.acquire().await? {
            return Ok(worked);
        }
        match claimed.run.stage {
            Stage::Fetch => self.fetch(claimed, task).await,
            Stage::Plan => self.preflight(claimed).await,
            Stage::Write => self.write(claimed, task).await,
            Stage::Finish | Stage::Ended => self.finish(claimed).await,
        }
    }

    async fn requeue(&self, run: &Run, message: Message, delay: Duration) -> Result<Option<Message>> {
        let partition = message.partition.clone();
        self.ports.queue.send(vec![Message { hops: message.hops + 1, ..message }], delay.min(MAX_DELAY)).await?;
        if !run.is_dispatched && run.is_light() {
            self.note_dispatched(&partition, run).await?;
        }
        Ok(None)
    }
}

//! Does locally what Lambda and SQS do on a stack: hands queued messages to the engine, a few at a time.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use inlet_engine::Engine;
use inlet_local::Inbox;
use inlet_ports::Message;
use inlet_postgres_host::WorkerPresence;
use inlet_value::{Fault, Instant};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::turns::{Activity, DueMessages, SETTLED};

/// Lambda's maximum run time.
const STEP_TIME: Duration = Duration::from_secs(900);
/// Each step holds a key range in memory, and SQLite takes one writer at a time anyway.
const MAX_STEPS: usize = 4;

/// Docker kills a container 10 seconds after it has asked it to stop.
pub const WINDING_DOWN: Duration = Duration::from_secs(7);

pub struct Driver {
    pub engine: Engine,
    inbox: Inbox,
    turns: DueMessages,
    /// A running step holds a second reference to its own.
    activities: Vec<Arc<Activity>>,
    /// Set where other processes take this one's runs over if it falls silent.
    presence: Option<Arc<WorkerPresence>>,
    /// How long the steps are waited for, once they have been asked to end.
    last_moment: Option<tokio::time::Instant>,
    steps: JoinSet<(RunningStep, Result<(), Fault>)>,
    capacity: usize,
    latest_deadline: Instant,
    failed: Vec<RunningStep>,
}

struct RunningStep {
    message: Message,
    /// Unique among the steps, so that it identifies this step's claims.
    deadline: Instant,
}

impl Driver {
    pub fn new(engine: Engine, inbox: Inbox, presence: Option<Arc<WorkerPresence>>) -> Self {
        // Run more steps than there are cores, since each spends part of its time waiting for the disk.
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let capacity = (2 * cores).min(MAX_STEPS);
        Self {
            engine,
            inbox,
            turns: DueMessages::default(),
            activities: Vec::new(),
            presence,
            last_moment: None,
            steps: JoinSet::new(),
            capacity,
            latest_deadline: Instant::default(),
            failed: Vec::new(),
        }
    }

    /// Starts steps until one ends, and returns that one's partition. Can be cancelled at any time.
    ///
    /// An error means that the state itself can't be written. The run stays as it is, until this process ends or
    /// [`Self::recover`] succeeds.
    pub async fn step(&mut self) -> Result<String> {
        loop {
            while self.start_next() {}
            tokio::select! {
                biased;
                Some(ended) = self.steps.join_next() => {
                    let (step, result) = ended?;
                    let partition = step.message.partition.clone();
                    self.failed.extend(result.is_err().then_some(step));
                    return Ok(result.map(|()| partition)?);
                }
                message = self.inbox.next() => self.turns.add(message),
                () = tokio::time::sleep(SETTLED), if !self.turns.is_empty() => {}
            }
        }
    }

    /// Returns whether there was room for a step.
    fn start_next(&mut self) -> bool {
        self.activities.retain(|activity| Arc::strong_count(activity) > 1);
        let running: Vec<_> = self.activities.iter().map(|activity| &**activity).collect();
        let Some(message) = self.turns.take(&running, self.capacity) else { return false };
        let (engine, presence, activity) =
            (self.engine.clone(), self.presence.clone(), Arc::new(Activity::of(&message)));
        self.activities.push(activity.clone());
        let earliest = self.latest_deadline + Duration::from_micros(1);
        let deadline = earliest.max(engine.ports().clock.now() + STEP_TIME);
        self.latest_deadline = deadline;
        let step = async move {
            let work = activity.measure(engine.handle(message.clone(), deadline));
            let result = match presence {
                Some(presence) => presence.while_enrolled(work).await.unwrap_or(Ok(())),
                None => work.await,
            };
            (RunningStep { message, deadline }, result)
        };
        // A step computes and blocks on SQLite, which would delay other steps' requests on a shared thread. A pool would
        // give each of its threads a step in turn, and glibc keeps what a thread has freed until that thread ends.
        let runtime = Handle::current();
        let (ended, end) = oneshot::channel::<()>();
        let thread = std::thread::spawn(move || (runtime.block_on(step), drop(ended)).0);
        self.steps.spawn(async move {
            // An error is what tells that the sender is gone.
            end.await.ok();
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        true
    }

    /// Continues the runs whose steps have failed. It can be called again after an error.
    pub async fn recover(&mut self) -> Result<()> {
        while let Some(RunningStep { message, deadline }) = self.failed.last() {
            self.engine.recover(message, *deadline).await?;
            self.failed.pop();
        }
        Ok(())
    }

    pub fn is_busy(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Has the running steps hand their tasks over. Returns whether all have ended in time.
    pub async fn wind_down(&mut self) -> bool {
        self.engine.wind_down();
        let last_moment = *self.last_moment.get_or_insert_with(|| tokio::time::Instant::now() + WINDING_DOWN);
        tokio::time::timeout_at(last_moment, async { while self.steps.join_next().await.is_some() {} }).await.is_ok()
    }

    /// Waits for the running steps to end, and starts no new ones.
    pub async fn drain(&mut self) -> Result<()> {
        while let Some(ended) = self.steps.join_next().await {
            ended?.1?;
        }
        Ok(())
    }
}

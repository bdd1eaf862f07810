//! Plays the host: delivers messages, lets one port call happen at a time, kills steps and moves the clock.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use inlet_engine::Engine;
use inlet_ports::{Message, RunId};
use inlet_tests::memory::Memory;
use inlet_value::{Instant, Result};
use tokio::task::{JoinHandle, yield_now};

use crate::conditions::{Conditions, STEP_TIME};
use crate::domain::Domain;
use crate::ledger::{MemoryPages, packed};
use crate::ports::Worker;
use crate::setup::pick;
use crate::world::{Effect, Shared, StepName, Verdict, World};

/// For messages. The scheduled tick and a person's command each have one more.
const WORKERS: usize = 3;
const TICK: usize = WORKERS;
const COMMAND: usize = WORKERS + 1;
/// Far more than any story takes, unless something goes round in circles.
const MAX_TURNS: u64 = 300_000;

pub struct Scheduler<D: Domain> {
    pub world: Shared<D>,
    pub setup: D::Setup,
    conditions: Conditions,
    pub memory: Memory,
    /// Looks at the state without faults, and without taking a turn.
    pub observer: Engine,
    engines: Vec<Engine>,
    steps: BTreeMap<usize, Step>,
    next_tick: Instant,
    turns: u64,
}

struct Step {
    task: JoinHandle<Result<()>>,
    deadline: Instant,
    message: Option<Message>,
}

impl<D: Domain> Scheduler<D> {
    pub fn new(world: Shared<D>) -> Self {
        let engines = (0..=COMMAND).map(|worker| Worker::engine(&world, worker)).collect();
        let (setup, conditions, memory, next_tick) = {
            let world = world.lock();
            (world.setup, world.conditions, world.memory.clone(), world.now())
        };
        let observer = Engine::new(
            packed(memory.ports(), Arc::new(MemoryPages(memory.clone())), conditions.packing),
            conditions.budgets,
        );
        Self { world, setup, conditions, memory, observer, engines, steps: BTreeMap::new(), next_tick, turns: 0 }
    }

    /// Runs a command among the steps, with the same faults, until it ends or is killed.
    pub async fn command<F>(&mut self, name: &str, command: impl FnOnce(Engine) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.start(COMMAND, name, None, command(self.engines[COMMAND].clone()));
        while self.steps.contains_key(&COMMAND) {
            self.turn().await;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.steps.is_empty() && self.memory.host.queued.lock().unwrap().is_empty()
    }

    /// Makes one thing happen, and tells whether a step has ended by it.
    pub async fn turn(&mut self) -> bool {
        self.turns += 1;
        assert!(self.turns < MAX_TURNS, "a run never ends");
        let steps = self.steps.len();
        let killed = self.act();
        yield_now().await;
        if let Some(violation) = self.world.lock().violation.take() {
            panic!("{violation}");
        }
        if let Some(worker) = killed {
            self.kill(worker).await;
        }
        while let Some(worker) = self.steps.iter().find(|(_, step)| step.task.is_finished()).map(|(worker, _)| *worker)
        {
            let step = self.steps.remove(&worker).unwrap();
            if let Err(fault) = step.task.now_or_never().expect("the step has ended").expect("no step panics") {
                self.world.lock().note(|| format!("[{worker}] fails: {fault}"));
                self.redeliver(step.message, step.deadline);
            }
        }
        self.steps.len() < steps
    }

    /// Gives the worker that is to be killed.
    fn act(&mut self) -> Option<usize> {
        let shared = self.world.clone();
        let mut world = shared.lock();
        let now = world.now();
        if let Some((worker, _)) = self.steps.iter().find(|(_, step)| step.deadline <= now) {
            world.note(|| format!("[{worker}] runs into its deadline"));
            return Some(*worker);
        }
        world.calls.retain(|call| !call.verdict.is_closed());
        let due: Vec<_> = (0..world.calls.len()).filter(|call| world.calls[*call].due <= now).collect();
        let free = (0..WORKERS).find(|worker| !self.steps.contains_key(worker));
        let may_tick = !self.steps.contains_key(&TICK);
        if may_tick && self.next_tick <= now {
            drop(world);
            self.next_tick = now + Duration::from_secs(60);
            let engine = self.engines[TICK].clone();
            self.start(TICK, "tick", None, async move { engine.tick().await });
        } else if let Some(worker) = free.filter(|_| due.is_empty() || world.chance(0.3))
            && let Some(message) = take_message(&mut world)
        {
            let is_dead_letter = !self.conditions.is_local && world.chance(self.conditions.fault_odds / 2.0);
            drop(world);
            self.deliver(worker, message, is_dead_letter);
        } else if let Some(call) = world.random.choice(due) {
            return release(&mut world, call);
        } else {
            let queued = self.memory.host.queued.lock().unwrap();
            let messages = queued.iter().map(|(due, _)| *due).filter(|_| free.is_some());
            let moments = world.calls.iter().map(|call| call.due).chain(self.steps.values().map(|step| step.deadline));
            let next = moments.chain(messages).chain(may_tick.then_some(self.next_tick)).min();
            *self.memory.host.now.lock().unwrap() = next.expect("a tick is always to come");
        }
        None
    }

    fn deliver(&mut self, worker: usize, message: Message, is_dead_letter: bool) {
        let (engine, deadline) = (self.engines[worker].clone(), self.world.lock().now() + STEP_TIME);
        let name = format!("{} {} {}", if is_dead_letter { "abandon" } else { "step" }, message.run, message.step());
        self.start(worker, &name, Some(message.clone()), async move {
            match is_dead_letter {
                true => engine.abandon(&message, "it was delivered too often").await,
                false => engine.handle(message, deadline).await,
            }
        });
    }

    fn start(
        &mut self,
        worker: usize,
        name: &str,
        message: Option<Message>,
        step: impl Future<Output = Result<()>> + Send + 'static,
    ) {
        let mut world = self.world.lock();
        world.note(|| format!("[{worker}] begins: {name}"));
        let run: Option<RunId> = message.as_ref().map(|message| message.run.clone());
        let began = world.now();
        world.steps.insert(worker, StepName { number: self.turns, began, run });
        self.steps.insert(worker, Step { task: tokio::spawn(step), deadline: began + STEP_TIME, message });
    }

    async fn kill(&mut self, worker: usize) {
        let is_local = self.conditions.is_local;
        let killed: Vec<_> = self.steps.extract_if(.., |other, _| is_local || *other == worker).collect();
        for (_, step) in killed {
            step.task.abort();
            self.redeliver(step.message, step.deadline);
        }
        yield_now().await;
        if is_local {
            self.memory.host.queued.lock().unwrap().clear();
            let mut world = self.world.lock();
            world.process += 1;
            self.next_tick = world.now();
        }
    }

    /// A queue's visibility timeout, unless the message is lost.
    fn redeliver(&self, message: Option<Message>, deadline: Instant) {
        let mut world = self.world.lock();
        let message = message.filter(|_| world.chance(0.9));
        self.memory.host.queued.lock().unwrap().extend(message.map(|message| (deadline, message)));
    }
}

fn take_message<D: Domain>(world: &mut World<D>) -> Option<Message> {
    let (host, now) = (world.memory.host.clone(), world.now());
    let mut queued = host.queued.lock().unwrap();
    let position = pick(&mut world.random, (0..queued.len()).filter(|position| queued[*position].0 <= now))?;
    Some(queued.remove(position).1)
}

/// Lets a call happen, or holds it back while other steps overtake it. Gives its worker if that is to be killed.
fn release<D: Domain>(world: &mut World<D>, position: usize) -> Option<usize> {
    use Verdict::{Answer, KillAfter, KillBefore, LoseAnswer, Throttle};
    let (effect, odds) = (world.calls[position].effect, world.conditions.fault_odds);
    if effect != Effect::Sleeps && world.chance(odds) {
        let longest = if world.chance(0.3) { STEP_TIME.as_millis() as u64 } else { 2000 };
        world.calls[position].due = world.now() + Duration::from_millis(world.random.u64(..longest));
        return None;
    }
    let (weight, faults): (f64, &[Verdict]) = match effect {
        Effect::Sleeps => (0.0, &[]),
        Effect::Reads => (0.5, &[Throttle, KillBefore]),
        Effect::Writes => (1.5, &[Throttle, LoseAnswer, KillBefore, KillAfter]),
        Effect::Commits => (8.0, &[Throttle, LoseAnswer, KillBefore, KillAfter]),
    };
    let verdict = if world.chance(odds * weight) { *world.random.choice(faults).unwrap() } else { Answer };
    let call = world.calls.remove(position);
    world.pass(0..10);
    world.note(|| {
        format!(
            "[{}] {}{}",
            call.worker,
            call.what,
            if verdict == Answer { String::new() } else { format!(": {verdict:?}") }
        )
    });
    call.verdict.send(verdict).expect("the caller still waits");
    matches!(verdict, KillBefore | KillAfter).then_some(call.worker)
}

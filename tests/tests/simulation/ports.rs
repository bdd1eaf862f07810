//! The ports of one worker. Each call waits for the scheduler, which decides when it happens and how it goes.

use std::future::pending;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_aws::PageStore;
use inlet_engine::Engine;
use inlet_http::{Answer, Request, StatusCode, Transport};
use inlet_plan::{Entity, Plan};
use inlet_ports::{
    Capabilities, Change, Clock, Constraints, Document, Entry, Events, INDEX_LAG, Ledger, ListOptions, Message,
    Outcome, Ports, Probe, Queue, Record, RecordPage, Revision, RunEnded, Staging, State, Target, Targets, WorkerId,
    Workers, Write,
};
use inlet_tests::memory::Memory;
use inlet_value::{Fault, Instant, KeyHash, KeyRange, RecordId, Result, Value};
use tokio::sync::oneshot;

use crate::domain::{Domain, id_of};
use crate::ledger::{MemoryPages, packed};
use crate::world::{Call, Effect, Shared, Verdict};

pub struct Worker<D: Domain> {
    world: Shared<D>,
    memory: Memory,
    number: usize,
}

impl<D: Domain> Worker<D> {
    pub fn engine(world: &Shared<D>, number: usize) -> Engine {
        let (memory, conditions) = {
            let world = world.lock();
            (world.memory.clone(), world.conditions)
        };
        let worker = Arc::new(Self { world: world.clone(), memory: memory.clone(), number });
        let pool = inlet_http::HttpPool::with_transport(worker.clone());
        let ports = Ports {
            sources: Arc::new(inlet_source_http::HttpSources::new(pool.clone())),
            logins: Arc::new(pool.clone()),
            callbacks: Arc::new(pool),
            state: worker.clone(),
            ledger: worker.clone(),
            staging: worker.clone(),
            queue: worker.clone(),
            targets: worker.clone(),
            secrets: memory.host.clone(),
            clock: worker.clone(),
            workers: worker.clone(),
            events: worker.clone(),
        };
        Engine::new(packed(ports, worker, conditions.packing), conditions.budgets)
    }

    async fn wait(&self, effect: Effect, delay: Duration, what: String) -> Result<Verdict> {
        let (verdict, receiver) = oneshot::channel();
        self.world.lock().calls.push(Call { worker: self.number, what, effect, due: self.now() + delay, verdict });
        match receiver.await {
            Ok(Verdict::Throttle) => Err(Fault::transient("throttled")),
            Ok(Verdict::KillBefore) | Err(_) => pending().await,
            Ok(verdict) => Ok(verdict),
        }
    }

    async fn read<T>(&self, what: String, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.wait(Effect::Reads, Duration::ZERO, what).await?;
        call.await
    }

    async fn change<T>(&self, what: String, call: impl Future<Output = Result<T>>) -> Result<T> {
        let verdict = self.wait(Effect::Writes, Duration::ZERO, what).await?;
        answer(verdict, call.await?).await
    }

    /// Writes to the target in transactions of `size` writes.
    async fn transact(&self, entity: &Entity, writes: &[Write], size: usize) -> Result<Vec<Outcome>> {
        let touch_one = || {
            let mut world = self.world.lock();
            if let Some(id) = world.random.choice(writes).and_then(id_of) {
                D::meddle(&mut world, entity, id);
            }
        };
        let verdict =
            self.wait(Effect::Commits, Duration::ZERO, format!("write {} of {}", writes.len(), entity.key)).await?;
        // Left to chance, an edit would seldom meet the very record that is being written.
        touch_one();
        let mut outcomes = Vec::new();
        for transaction in self.part_of(verdict, writes.chunks(size).collect()) {
            let mut world = self.world.lock();
            let step = world.steps[&self.number].clone();
            outcomes.extend(D::write(&mut world, &step, entity, transaction));
        }
        touch_one();
        if verdict == Verdict::Answer {
            let mut world = self.world.lock();
            let step = world.steps[&self.number].number;
            D::note_answer(&mut world.model, step);
        }
        answer(verdict, outcomes).await
    }

    /// What a failing batch has got done.
    fn part_of<T>(&self, verdict: Verdict, mut batch: Vec<T>) -> Vec<T> {
        let mut world = self.world.lock();
        if verdict != Verdict::Answer && world.chance(0.5) {
            batch.retain(|_| world.chance(0.5));
        }
        batch
    }
}

async fn answer<T>(verdict: Verdict, value: T) -> Result<T> {
    match verdict {
        Verdict::Answer => Ok(value),
        Verdict::KillAfter => pending().await,
        _ => Err(Fault::transient("the answer was lost")),
    }
}

#[async_trait]
impl<D: Domain> State for Worker<D> {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>> {
        self.read(format!("get {folder}/{name}"), self.memory.state.get(folder, name)).await
    }

    async fn list(&self, folder: &str, listing: ListOptions<'_>) -> Result<Vec<Document>> {
        self.read(format!("list {folder}/{}", listing.prefix), self.memory.state.list(folder, listing)).await
    }

    async fn put(&self, folder: &str, name: &str, body: Bytes, expected: Option<Revision>) -> Result<Option<Revision>> {
        self.change(format!("put {folder}/{name}"), self.memory.state.put(folder, name, body, expected)).await
    }

    async fn delete(&self, folder: &str, names: &[String]) -> Result<()> {
        let verdict = self.wait(Effect::Writes, Duration::ZERO, format!("delete {folder}/{names:?}")).await?;
        self.memory.state.delete(folder, &self.part_of(verdict, names.to_vec())).await?;
        answer(verdict, ()).await
    }
}

#[async_trait]
impl<D: Domain> Ledger for Worker<D> {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        self.read(format!("look up {keyspace}"), Ledger::get(&*self.memory.store, keyspace, keys)).await
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        self.read(format!("scan {keyspace}"), self.memory.store.scan(keyspace, range, limit)).await
    }

    async fn write(&self, keyspace: &str, changes: Vec<Change>) -> Result<()> {
        let verdict =
            self.wait(Effect::Writes, Duration::ZERO, format!("book {} in {keyspace}", changes.len())).await?;
        self.world.lock().bookings += 1;
        self.memory.store.write(keyspace, self.part_of(verdict, changes)).await?;
        answer(verdict, ()).await
    }
}

#[async_trait]
impl<D: Domain> PageStore for Worker<D> {
    async fn put_page(&self, name: &str, body: Bytes) -> Result<()> {
        self.world.lock().bookings += 1;
        self.change(format!("store {name}"), MemoryPages(self.memory.clone()).put_page(name, body)).await
    }

    async fn get_page(&self, name: &str) -> Result<Option<Bytes>> {
        self.read(format!("load {name}"), MemoryPages(self.memory.clone()).get_page(name)).await
    }

    async fn remove_pages(&self, names: &[String]) -> Result<()> {
        self.change(format!("remove {names:?}"), MemoryPages(self.memory.clone()).remove_pages(names)).await
    }

    async fn delete_at(&self, folder: &str, name: &str, revision: Revision) -> Result<bool> {
        self.change(
            format!("delete {folder}/{name}"),
            MemoryPages(self.memory.clone()).delete_at(folder, name, revision),
        )
        .await
    }
}

#[async_trait]
impl<D: Domain> Staging for Worker<D> {
    fn wants_compressed_chunks(&self) -> bool {
        self.world.lock().conditions.packing.is_some()
    }

    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        let is_journal = name.starts_with("journals/");
        let effect = if is_journal { Effect::Commits } else { Effect::Writes };
        let verdict = self.wait(effect, Duration::ZERO, format!("stage {name}")).await?;
        self.memory.store.put(name, body).await?;
        if is_journal {
            let mut world = self.world.lock();
            let step = world.steps[&self.number].number;
            world.bookings += 1;
            D::note_journal(&mut world.model, name, step);
        }
        answer(verdict, ()).await
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.read(format!("load {name}"), Staging::get(&*self.memory.store, name)).await
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.read(format!("load from {name}"), self.memory.store.get_range(name, range)).await
    }

    async fn names(&self, folder: &str) -> Result<Vec<String>> {
        self.read(format!("list {folder}"), self.memory.store.names(folder)).await
    }

    async fn clear(&self, folder: &str) -> Result<()> {
        self.change(format!("clear {folder}"), self.memory.store.clear(folder)).await
    }
}

#[async_trait]
impl<D: Domain> Queue for Worker<D> {
    async fn send(&self, messages: Vec<Message>, delay: Duration) -> Result<()> {
        let verdict = self.wait(Effect::Writes, Duration::ZERO, format!("send {}", messages.len())).await?;
        for message in self.part_of(verdict, messages) {
            let (copies, lateness) = {
                let mut world = self.world.lock();
                let odds = world.conditions.fault_odds;
                let copies = usize::from(!world.chance(odds * 2.0)) + usize::from(world.chance(odds * 8.0));
                let longest = if world.chance(odds * 8.0) { 200_000 } else { 100 };
                (copies, [0, 1].map(|_| Duration::from_millis(world.random.u64(..longest))))
            };
            for late in lateness.into_iter().take(copies) {
                self.memory.host.send(vec![message.clone()], delay + late).await?;
            }
        }
        answer(verdict, ()).await
    }
}

impl<D: Domain> Targets for Worker<D> {
    fn open(&self, _: &Plan) -> Result<Arc<dyn Target>> {
        Ok(Arc::new(Self { world: self.world.clone(), memory: self.memory.clone(), number: self.number }))
    }
}

#[async_trait]
impl<D: Domain> Target for Worker<D> {
    fn capabilities(&self) -> Capabilities {
        let has_lagging_indexes = self.world.lock().conditions.has_lagging_indexes;
        Capabilities { has_lagging_indexes, ..self.memory.target.capabilities() }
    }

    async fn prepare(&self, entity: &Entity) -> Result<()> {
        self.change(format!("prepare {}", entity.key), self.memory.target.prepare(entity)).await
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        let probe = Worker::read(self, format!("probe {}", entity.key), self.memory.target.probe(entity)).await?;
        Ok(D::probe(&self.world.lock().setup, probe))
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        Worker::read(self, format!("read {} of {}", ids.len(), entity.key), self.memory.target.read(entity, ids)).await
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let finding = self.memory.target.find(entity, fields, keys);
        let mut hits = Worker::read(self, format!("find {}", entity.key), finding).await?;
        let mut world = self.world.lock();
        for hits in &mut hits {
            hits.retain(|hit| {
                let is_recent = world
                    .made
                    .get(&(entity.key.clone(), hit.id.clone()))
                    .is_some_and(|made| *made + INDEX_LAG > world.now());
                !is_recent || world.chance(0.5)
            });
        }
        Ok(hits)
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.transact(entity, writes, 1).await
    }

    async fn constraints(&self, entity: &Entity) -> Result<Constraints> {
        Ok(D::constraints(&self.world.lock().setup, entity))
    }

    async fn write_together(&self, entity: &Entity, writes: &[Write], _: Instant) -> Result<Vec<Outcome>> {
        self.transact(entity, writes, writes.len()).await
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        Worker::read(self, format!("copy {}", entity.key), self.memory.target.images(entity, ids)).await
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        assert!(from.is_none() && limit <= 100, "a run has scanned {}", entity.key);
        Worker::read(self, format!("list {}", entity.key), self.memory.target.list(entity, from, limit)).await
    }
}

#[async_trait]
impl<D: Domain> Transport for Worker<D> {
    async fn transmit(&self, request: Request, _: Duration) -> Result<Answer> {
        let verdict = self.wait(Effect::Reads, Duration::ZERO, format!("GET {}", request.url)).await;
        let (mut world, mut headers) = (self.world.lock(), inlet_http::header::HeaderMap::new());
        let (status, body) = match verdict {
            Ok(_) => D::answer(&mut world, &request.url),
            Err(fault) if world.chance(0.3) => return Err(fault),
            // A status that fails the run in the middle of its read.
            Err(_) if world.chance(0.3) => (StatusCode::FORBIDDEN, String::new()),
            Err(_) => {
                headers.insert("retry-after", world.random.choice([1, 100]).unwrap().into());
                (StatusCode::TOO_MANY_REQUESTS, String::new())
            }
        };
        Ok(Answer::new(status, headers, request.url, body.into()))
    }
}

#[async_trait]
impl<D: Domain> Clock for Worker<D> {
    fn now(&self) -> Instant {
        self.memory.host.now()
    }

    async fn sleep(&self, duration: Duration) {
        self.wait(Effect::Sleeps, duration, "wake".to_owned()).await.expect("a sleep can't fail");
    }

    async fn alarm(&self, duration: Duration) {
        self.sleep(duration).await;
    }
}

impl<D: Domain> Workers for Worker<D> {
    fn me(&self) -> WorkerId {
        let world = self.world.lock();
        WorkerId(if world.conditions.is_local { world.process.to_string() } else { "function".to_owned() })
    }

    fn is_gone(&self, worker: &WorkerId) -> bool {
        *worker != self.me()
    }
}

#[async_trait]
impl<D: Domain> Events for Worker<D> {
    async fn run_ended(&self, event: &RunEnded) -> Result<()> {
        self.change("publish".to_owned(), self.memory.host.run_ended(event)).await
    }
}

//! Watches the engine's writes, and lets a scenario come between them and the reads before them.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_plan::{Entity, Field, Plan};
use inlet_ports::{
    Capabilities, Change, Clock, Constraints, Entry, INDEX_LAG, Ledger, Outcome, Ports, Probe, Record, RecordFilter,
    RecordPage, RunId, Staging, SystemClock, Target, Targets, Unlisted, Write,
};
use inlet_value::{Digest, Fault, Instant, KeyHash, KeyRange, RecordId, Result, Value};

use crate::memory::MemoryHost;

#[derive(Default)]
pub struct Spy {
    /// Has the engine's clock.
    host: Arc<MemoryHost>,
    writes: AtomicUsize,
    interference: Mutex<Option<Write>>,
    /// Calls to let through, and then the fault that takes the place of the next one's answer.
    lost_answer: Mutex<Option<(usize, Fault)>>,
    lost_ledger_answer: Mutex<Option<(usize, Fault)>>,
    /// Of each search by fields, the entity and the number of keys.
    searches: Mutex<Vec<(String, usize)>>,
    /// For a target with a lagging index, when it was last written to.
    last_write: Mutex<Option<Instant>>,
    index_is_built_at: Mutex<Instant>,
    hidden_keyspaces: Mutex<Option<String>>,
    chunk_reads: AtomicUsize,
    scanned: AtomicUsize,
}

struct Spied<T: ?Sized>(Arc<Spy>, Arc<T>);

impl Spy {
    pub(super) fn new(host: Arc<MemoryHost>) -> Self {
        Self { host, ..Self::default() }
    }

    pub(super) fn watch(self: &Arc<Self>, ports: Ports) -> Ports {
        Ports {
            ledger: Arc::new(Spied(self.clone(), ports.ledger)),
            staging: Arc::new(Spied(self.clone(), ports.staging)),
            targets: Arc::new(Spied(self.clone(), ports.targets)),
            ..ports
        }
    }

    /// How many records, ledger entries and journal objects were written since this was last asked.
    pub fn take_writes(&self) -> usize {
        self.writes.swap(0, Ordering::Relaxed)
    }

    /// The application makes this write just before the engine makes its next one.
    pub fn before_next_write(&self, write: Write) {
        *self.interference.lock().unwrap() = Some(write);
    }

    /// After so many calls that write to the target, the next takes effect and answers with `fault`.
    pub fn lose_answer(&self, after_calls: usize, fault: Fault) {
        *self.lost_answer.lock().unwrap() = Some((after_calls, fault));
    }

    /// As [`Self::lose_answer`], for the ledger. Returns whether the last such fault has been met.
    pub fn lose_ledger_answer(&self, next: Option<(usize, Fault)>) -> bool {
        std::mem::replace(&mut *self.lost_ledger_answer.lock().unwrap(), next).is_none()
    }

    /// Lookups find nothing in the keyspaces whose names contain this, as if their entries were still in a journal.
    pub fn hide_keyspaces(&self, part: Option<&str>) {
        *self.hidden_keyspaces.lock().unwrap() = part.map(str::to_owned);
    }

    /// The number of keys in each search for the entity's records.
    pub fn searches(&self, entity: &str) -> Vec<usize> {
        self.searches.lock().unwrap().iter().filter(|(other, _)| other == entity).map(|(_, keys)| *keys).collect()
    }

    /// From now on a search finds nothing for [`INDEX_LAG`] after each write, and fails for as long as `building` lasts.
    pub fn lag_index(&self, building: Duration) {
        *self.last_write.lock().unwrap() = Some(Instant::MIN_UTC);
        *self.index_is_built_at.lock().unwrap() = self.host.now() + building;
    }

    /// How many parts of chunks were read since this was last asked.
    pub fn take_chunk_reads(&self) -> usize {
        self.chunk_reads.swap(0, Ordering::Relaxed)
    }

    /// How many entries the ledger's scans have given since the last call.
    pub fn take_scanned(&self) -> usize {
        self.scanned.swap(0, Ordering::Relaxed)
    }

    /// The engine goes by the world's clock and the adapters by the system's, so only the time left carries over.
    fn by_system_clock(&self, instant: Instant) -> Instant {
        SystemClock.now().checked_add_signed(instant - self.host.now()).unwrap_or(Instant::MAX_UTC)
    }

    fn count(&self, writes: usize) {
        self.writes.fetch_add(writes, Ordering::Relaxed);
    }
}

fn answer<T>(lost: &Mutex<Option<(usize, Fault)>>, answer: T) -> Result<T> {
    let mut lost = lost.lock().unwrap();
    match lost.take() {
        Some((0, fault)) => return Err(fault),
        later => *lost = later.map(|(calls, fault)| (calls - 1, fault)),
    }
    Ok(answer)
}

#[async_trait]
impl Ledger for Spied<dyn Ledger> {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        if self.0.hidden_keyspaces.lock().unwrap().as_ref().is_some_and(|part| keyspace.contains(part)) {
            return Ok(vec![None; keys.len()]);
        }
        self.1.get(keyspace, keys).await
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let entries = self.1.scan(keyspace, range, limit).await?;
        self.0.scanned.fetch_add(entries.len(), Ordering::Relaxed);
        Ok(entries)
    }

    async fn write(&self, keyspace: &str, changes: Vec<Change>) -> Result<()> {
        self.0.count(changes.len());
        self.1.write(keyspace, changes).await?;
        answer(&self.0.lost_ledger_answer, ())
    }
}

#[async_trait]
impl Staging for Spied<dyn Staging> {
    fn wants_compressed_chunks(&self) -> bool {
        self.1.wants_compressed_chunks()
    }

    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        self.0.count(name.starts_with("journals/").into());
        self.1.put(name, body).await
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.1.get(name).await
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.0.chunk_reads.fetch_add(1, Ordering::Relaxed);
        self.1.get_range(name, range).await
    }

    async fn get_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        self.0.chunk_reads.fetch_add(ranges.len(), Ordering::Relaxed);
        self.1.get_ranges(name, ranges).await
    }

    async fn names(&self, folder: &str) -> Result<Vec<String>> {
        self.1.names(folder).await
    }

    async fn clear(&self, folder: &str) -> Result<()> {
        self.1.clear(folder).await
    }
}

impl Targets for Spied<dyn Targets> {
    fn open(&self, plan: &Plan) -> Result<Arc<dyn Target>> {
        Ok(Arc::new(Spied(self.0.clone(), self.1.open(plan)?)))
    }
}

#[async_trait]
impl Target for Spied<dyn Target> {
    fn capabilities(&self) -> Capabilities {
        let own = self.1.capabilities();
        Capabilities {
            has_lagging_indexes: own.has_lagging_indexes || self.0.last_write.lock().unwrap().is_some(),
            ..own
        }
    }

    async fn prepare(&self, entity: &Entity) -> Result<()> {
        self.1.prepare(entity).await
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        self.1.probe(entity).await
    }

    async fn describe(&self, entity: &Entity) -> Result<Vec<Field>> {
        self.1.describe(entity).await
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        self.1.read(entity, ids).await
    }

    async fn has(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<bool>> {
        self.1.has(entity, ids).await
    }

    async fn lists(&self, entity: &Entity, run: &RunId, fields: &[usize], records: &[Digest]) -> Result<Vec<bool>> {
        self.1.lists(entity, run, fields, records).await
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        self.0.searches.lock().unwrap().push((entity.key.to_string(), keys.len()));
        let now = self.0.host.now();
        if now < *self.0.index_is_built_at.lock().unwrap() {
            return Err(Fault::wait("the index is being built"));
        }
        if self.0.last_write.lock().unwrap().is_some_and(|written| now < written + INDEX_LAG) {
            return Ok(vec![Vec::new(); keys.len()]);
        }
        self.1.find(entity, fields, keys).await
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.write_until(entity, writes, Instant::MAX_UTC).await
    }

    async fn write_until(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        let interference = self.0.interference.lock().unwrap().take();
        if let Some(write) = interference {
            self.1.write(entity, &[write]).await?;
        }
        self.0.count(writes.len());
        self.0.last_write.lock().unwrap().iter_mut().for_each(|written| *written = self.0.host.now());
        let outcomes = self.1.write_until(entity, writes, self.0.by_system_clock(write_deadline)).await?;
        answer(&self.0.lost_answer, outcomes)
    }

    async fn constraints(&self, entity: &Entity) -> Result<Constraints> {
        self.1.constraints(entity).await
    }

    async fn write_together(&self, entity: &Entity, writes: &[Write], write_deadline: Instant) -> Result<Vec<Outcome>> {
        self.0.count(writes.len());
        let outcomes = self.1.write_together(entity, writes, self.0.by_system_clock(write_deadline)).await?;
        answer(&self.0.lost_answer, outcomes)
    }

    async fn unlisted(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Vec<Unlisted>>> {
        self.1.unlisted(entity, ids).await
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        self.1.images(entity, ids).await
    }

    async fn respell(&self, entity: &Entity, ids: &[RecordId]) -> Result<()> {
        self.1.respell(entity, ids).await
    }

    async fn search(
        &self,
        entity: &Entity,
        filter: &RecordFilter,
        from: Option<&str>,
        limit: usize,
    ) -> Result<RecordPage> {
        self.1.search(entity, filter, from, limit).await
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        self.1.list(entity, from, limit).await
    }
}

//! The fetch step: pages through one stream, and commits each chunk together with the position after it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use inlet_plan::{Plan, Stream};
use inlet_ports::{End, ReadRound, Retries};
use inlet_value::{Fault, Instant, Redactor, Result};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;

use super::claim::{Claimed, Worked};
use crate::Engine;
use crate::read::columns::columns_read;
use crate::read::stream::{Fetched, StreamPage, StreamPosition, StreamRead, StreamReader};
use crate::read::stream_stager::StreamStager;
use crate::run::{ReadProgress, ReadSpec, Run};
use crate::storage::staging::ChunkRef;

/// How many pages are buffered, to even out the times that pages take to arrive and to be mapped.
const PAGES_AHEAD: usize = 2;

impl Engine {
    pub(crate) async fn fetch(&self, claimed: &mut Claimed<'_>, task: u32) -> Result<Worked> {
        let (partition, run) = (claimed.partition, claimed.run);
        let plan = self.plan(partition, run.version).await?;
        let spec = run.fetches().nth(task as usize).ok_or_else(|| Fault::permanent("the run has no such read"))?;
        if let Some(lookup) = &spec.lookup {
            let within = |fault: Fault| fault.within(format_args!("`fetchOne` of stream `{}`", spec.stream));
            return self.fetch_missing(claimed, &plan, spec, lookup).await.map_err(within);
        }
        let mut fetch = Fetch {
            stream_stager: StreamStager::open(&plan, run, spec, &claimed.task.reads, &self.ports).await?,
            spilled: Vec::new(),
            pages_left: self.budgets.pages_per_step,
            committed_at: self.now(),
            is_dirty: false,
            storing: JoinSet::new(),
        };
        claimed.task.not_before = None;
        loop {
            let position = fetch.stream_stager.progress.position.clone().unwrap_or_default();
            let read = StreamRead { position, ..read_of(claimed, &plan, spec, &fetch.stream_stager.stager.stream)? };
            let within = |fault: Fault| fault.within(format_args!("stream `{}`", spec.stream));
            let reader = StreamReader::open(&self.ports, read).await.map_err(within)?;
            match fetch.read_pass(claimed, reader).await? {
                Pass::Again => {}
                Pass::Over(worked) => {
                    fetch.stage(claimed).await?;
                    return claimed.hand_over(worked).await;
                }
                Pass::Failed(fault) => {
                    // The pages before the fault need not be read again when the run continues.
                    if fetch.is_dirty || !fetch.storing.is_empty() {
                        fetch.stage(claimed).await?;
                        claimed.checkpoint().await?;
                    }
                    return Err(within(fault));
                }
            }
        }
    }
}

/// Describes a read of the stream from its beginning.
pub(crate) fn read_of(claimed: &Claimed<'_>, plan: &Plan, spec: &ReadSpec, stream: &Arc<Stream>) -> Result<StreamRead> {
    let (partition, run) = (claimed.partition, claimed.run);
    let connector = plan.importer_named(&run.request.importer)?.connector.clone();
    if connector.account.as_ref().is_some_and(|account| account.changed_at > run.started_at) {
        return Err(
            Fault::permanent("the connection's inputs have changed since the run began").remedy("Start a new run.")
        );
    }
    let round = connector.program().map(|_| round_of(run, plan)).unwrap_or_default();
    Ok(StreamRead {
        partition: partition.to_owned(),
        columns: columns_read(plan, &connector, stream),
        connector,
        stream: stream.clone(),
        since: spec.since.clone(),
        keys: spec.keys(),
        now: run.started_at,
        position: StreamPosition::default(),
        deadline: claimed.soft_deadline(),
        folder: format!("{}/reads", run.chunk_folder(partition)),
        parent_lists: spec.parent_lists.clone(),
        sample: false,
        has_imported: spec.has_imported,
        round,
    })
}

fn round_of(run: &Run, plan: &Plan) -> ReadRound {
    let list = |read: &ReadSpec| {
        let mappings = read.mappings.iter().chain(&read.tombstones).filter_map(|key| plan.mapping(key));
        let mut streams =
            mappings.flat_map(|it| [&it.stream].into_iter().chain(it.deletes.tombstone.iter().map(|it| &it.stream)));
        let stream = streams.find(|stream| stream.key == read.stream)?;
        let since = read.since.clone().filter(|_| stream.parents().is_none());
        Some((stream.ancestry().last()?.query()?.action.clone(), since))
    };
    ReadRound { number: run.rereads, lists: run.fetches().filter_map(list).collect() }
}

struct Fetch<'a> {
    stream_stager: StreamStager<'a>,
    /// Chunks that were stored in the middle of a page. They are committed with the chunks that follow.
    spilled: Vec<ChunkRef>,
    pages_left: u32,
    committed_at: Instant,
    is_dirty: bool,
    /// The task that stores chunks in the background. There is at most one.
    storing: JoinSet<Result<StoredChunks>>,
}

/// Stored chunks, and the progress of the reads up to their last row.
type StoredChunks = (Vec<ChunkRef>, BTreeMap<String, ReadProgress>);

enum Pass {
    /// The list is to be read a second time.
    Again,
    Over(Worked),
    Failed(Fault),
}

impl Fetch<'_> {
    async fn read_pass(&mut self, claimed: &mut Claimed<'_>, reader: StreamReader) -> Result<Pass> {
        let (engine, redactor) = (claimed.engine, reader.redactor());
        let (sender, mut pages) = mpsc::channel(PAGES_AHEAD);
        // Dropping the set ends the task, and with it a request that is under way.
        let mut reading = JoinSet::new();
        let (clock, slice_ends) = (engine.ports.clock.clone(), claimed.slice_ends);
        let has_had_its_turn = move || slice_ends.is_some_and(|end| clock.now() >= end);
        reading.spawn(
            Retries::current().scope(read_ahead(reader, self.pages_left, has_had_its_turn, sender)).in_current_span(),
        );
        loop {
            let next = tokio::select! {
                biased;
                Some(stored) = self.storing.join_next() => {
                    note_stored(claimed, stored)?;
                    claimed.checkpoint().await?;
                    continue;
                }
                next = pages.recv() => Ok(next),
                () = engine.ports.clock.alarm(engine.budgets.commit_interval) => Err(()),
            };
            let is_idle = next.is_err();
            match next {
                Ok(Some(Ok(Fetched::Page(page)))) => {
                    self.add_page(claimed, &page, &redactor).await?;
                    self.stream_stager.progress.may_have_shifted |= page.may_have_shifted;
                    self.stream_stager.progress.cap = self.stream_stager.progress.cap.or(page.ends_at_cap);
                    self.stream_stager.progress.notices.extend(page.notices);
                    (self.stream_stager.progress.position, self.is_dirty) = (Some(page.position), true);
                    self.pages_left = self.pages_left.saturating_sub(1);
                    if let Some(end) = page.end {
                        self.stream_stager.progress.note_summary(page.summary);
                        return Ok(self.end_pass(end));
                    }
                }
                Ok(Some(Ok(Fetched::Wait { delay, position }))) => {
                    self.stream_stager.progress.position = Some(position);
                    claimed.pause_for(delay);
                    return Ok(Pass::Over(Worked::Later(delay)));
                }
                Ok(Some(Err(fault))) => return Ok(Pass::Failed(fault)),
                Ok(None) if self.pages_left > 0 => {
                    return Ok(Pass::Failed(Fault::permanent("the reader ended before its stream did")));
                }
                Ok(None) | Err(()) => {}
            }
            if self.pages_left == 0 || claimed.is_out_of_time() {
                return Ok(Pass::Over(Worked::Later(Duration::ZERO)));
            }
            let is_due = self.stream_stager.size() >= engine.budgets.chunk_bytes
                || self.is_dirty && is_commit_due(claimed, self.committed_at, is_idle);
            if is_due {
                self.begin_storing(claimed).await?;
            }
            if (is_due || is_idle) && claimed.is_interrupted().await? {
                return Ok(Pass::Over(Worked::Interrupted));
            }
        }
    }

    async fn add_page(&mut self, claimed: &Claimed<'_>, page: &StreamPage, redactor: &Redactor) -> Result<()> {
        let (engine, stream_stager) = (claimed.engine, &mut self.stream_stager);
        stream_stager.stager.add_page(page, redactor, &mut stream_stager.progress);
        if !stream_stager.has_nested() {
            return Ok(());
        }
        for row in &page.rows {
            stream_stager.add_nested(&row.value, redactor);
            // Rows that each carry their parent can be many times the size of their page.
            if stream_stager.size() >= engine.budgets.chunk_bytes {
                let folder = claimed.run.chunk_folder(claimed.partition);
                self.spilled.extend(stream_stager.seal().store(&*engine.ports.staging, &folder).await?);
            }
        }
        Ok(())
    }

    fn end_pass(&mut self, end: End) -> Pass {
        let progress = &mut self.stream_stager.progress;
        let may_have_missed = end == End::Complete && progress.is_first_pass() && progress.may_have_shifted;
        progress.position = None;
        if may_have_missed && self.stream_stager.all().iter().any(|stream_stager| stream_stager.spec.confirms) {
            self.stream_stager.begin_second_pass();
            return if self.pages_left == 0 { Pass::Over(Worked::Later(Duration::ZERO)) } else { Pass::Again };
        }
        self.stream_stager.end(end);
        Pass::Over(Worked::Done)
    }

    /// Commits the previous chunks, and then stores the rows so far in the background while the next pages are mapped.
    async fn begin_storing(&mut self, claimed: &mut Claimed<'_>) -> Result<()> {
        if let Some(stored) = self.storing.join_next().await {
            note_stored(claimed, stored)?;
            claimed.checkpoint().await?;
        }
        let (staging, folder) = (claimed.engine.ports.staging.clone(), claimed.run.chunk_folder(claimed.partition));
        let (mut chunks, sealed) = (std::mem::take(&mut self.spilled), self.stream_stager.seal());
        let progress = self.stream_stager.all_progress();
        self.storing.spawn(async move {
            chunks.extend(sealed.store(&*staging, &folder).await?);
            Ok((chunks, progress))
        });
        (self.committed_at, self.is_dirty) = (claimed.engine.now(), false);
        Ok(())
    }

    /// Stores all rows so far. They count only once the task is saved.
    async fn stage(&mut self, claimed: &mut Claimed<'_>) -> Result<()> {
        self.begin_storing(claimed).await?;
        self.storing.join_next().await.map_or(Ok(()), |stored| note_stored(claimed, stored))
    }
}

/// Whether it is time to commit. The interval grows with the number of chunks, so that a slow source doesn't leave
/// thousands of tiny ones. It is longer while pages come quickly, since reading some again after a crash costs less
/// than committing them.
pub(super) fn is_commit_due(claimed: &Claimed<'_>, committed_at: Instant, is_idle: bool) -> bool {
    let intervals = (1 + claimed.task.chunks.len() as u32 / 8) * if is_idle { 1 } else { 5 };
    claimed.engine.now() >= committed_at + claimed.engine.budgets.commit_interval * intervals
}

fn note_stored(claimed: &mut Claimed<'_>, stored: Result<Result<StoredChunks>, JoinError>) -> Result<()> {
    let (chunks, progress) =
        stored.map_err(|error| Fault::transient("storing a chunk was cut short").caused_by(error))??;
    claimed.task.chunks.extend(chunks);
    claimed.task.reads = progress;
    Ok(())
}

/// Fetches the next page while the previous one is mapped.
async fn read_ahead(
    mut reader: StreamReader,
    pages: u32,
    has_had_its_turn: impl Fn() -> bool,
    sender: mpsc::Sender<Result<Fetched>>,
) {
    for _ in 0..pages {
        let Ok(permit) = sender.reserve().await else { return };
        let fetched = reader.next().await;
        let goes_on_from = match &fetched {
            Ok(Fetched::Page(page)) if page.end.is_none() => Some(has_had_its_turn().then(|| page.position.clone())),
            _ => None,
        };
        permit.send(fetched);
        match goes_on_from {
            None => return,
            Some(None) => {}
            // The step ends between two requests, since not every cursor can be sent twice.
            Some(Some(position)) => {
                return drop(sender.send(Ok(Fetched::Wait { delay: Duration::ZERO, position })).await);
            }
        }
    }
}

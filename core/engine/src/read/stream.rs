//! Reads a stream from its source, a page at a time, from a position that can be stored.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use inlet_plan::{Call, Connector, Query, Stream};
use inlet_ports::{
    Clock, ColumnsRead, End, ListSpec, Ports, ReadPurpose, ReadRound, ReadScope, Sent, Source, SourcePage, Sources,
    Span, SpillStore, Watermark,
};
use inlet_value::{Instant, Redactor, Result, Row, Value};
use serde::{Deserialize, Serialize};

use super::cursor::PreparedList;
use super::pipeline::{self, ReadStage, StagePosition};
use super::{DeltaFilter, ParentLists};

#[derive(Debug, Clone)]
pub struct StreamRead {
    pub partition: String,
    pub connector: Arc<Connector>,
    pub stream: Arc<Stream>,
    /// The watermark minus the lookback. `None` asks for every row.
    pub since: Option<Watermark>,
    /// If there are any, `fetchOne` is asked for each in place of the list at the stream's root. Each is a row with the
    /// properties of `primaryKey`.
    pub keys: Vec<Value>,
    /// The run's start.
    pub now: Instant,
    /// The default position is the stream's beginning.
    pub position: StreamPosition,
    /// The reader doesn't sleep past this time. It returns [`Fetched::Wait`] instead.
    pub deadline: Instant,
    /// Where in staging the read keeps what is too large for its position, such as `chunks/<package>/<run>/reads`.
    /// Reads may share a folder. The caller clears it.
    pub folder: String,
    /// If `None`, no parent counts as new.
    pub parent_lists: Option<ParentLists>,
    /// For a preview: the read asks for one parent, ends as limited for that reason, and stages nothing. Its positions
    /// can't be resumed.
    pub sample: bool,
    /// See [`ReadScope::columns`].
    pub columns: Arc<ColumnsRead>,
    /// See [`ReadScope::has_imported`].
    pub has_imported: bool,
    pub round: ReadRound,
}

/// What all parts of one read share.
pub struct ReadContext {
    pub sources: Arc<dyn Sources>,
    pub source: Arc<dyn Source>,
    pub store: SpillStore,
    pub keys: Vec<Value>,
    pub parent_lists: Option<ParentLists>,
    pub clock: Arc<dyn Clock>,
    pub now: Instant,
    pub deadline: Instant,
    pub concurrency: usize,
    pub is_sample: bool,
    /// The key of the stream that is read, and the span of its lists and its parents' so far.
    span: (String, Mutex<Option<Span>>),
}

/// Where a read resumes. It is stored as JSON, stays small, and holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamPosition(StagePosition);

/// Reads one stream. Dropping the reader cancels its requests that are under way.
pub struct StreamReader {
    context: Arc<ReadContext>,
    stage: Box<dyn ReadStage>,
    /// The engine drops the rows that are older than the watermark.
    is_filtered: bool,
    requests: Vec<String>,
}

#[derive(Debug)]
pub enum Fetched {
    Page(StreamPage),
    /// The source asks for a pause that is too long to sleep through. Afterwards the read resumes from `position`.
    Wait {
        delay: Duration,
        position: StreamPosition,
    },
}

#[derive(Debug, Default)]
pub struct StreamPage {
    /// May be empty.
    pub rows: Vec<Row>,
    /// For `each` and `unnest`: the parents whose last child is on this page or an earlier one, or that have no
    /// children. Each parent is listed once, and never if its read was incomplete.
    pub finished_parents: Vec<Value>,
    /// For `each` and `unnest` without `as`: parents, each with the position in `rows` at which its rows begin.
    pub(crate) row_parents: Vec<(usize, Value)>,
    /// The position after this page. Only [`StreamReader`] sets it.
    pub position: StreamPosition,
    /// See [`SourcePage::may_have_shifted`].
    pub may_have_shifted: bool,
    /// The row count at which a list of this read or of its parents ended, if it is a common cap and no total confirms
    /// it.
    pub ends_at_cap: Option<u64>,
    /// What the user should know. The same notice may come more than once.
    pub notices: Vec<String>,
    /// Set on the last page.
    pub end: Option<End>,
    /// Only meaningful on the last page.
    pub(crate) summary: ReadSummary,
    pub(super) is_single: bool,
    pub(super) ends_read: bool,
}

/// What the source has said about a whole list, apart from whether it is complete.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReadSummary {
    /// The source was asked for a delta, and has listed every row.
    pub is_resync: bool,
    pub watermark: Option<Watermark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub span: Option<Span>,
}

impl ReadSummary {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl ReadContext {
    pub async fn connect(ports: &Ports, read: &StreamRead) -> Result<Arc<Self>> {
        let StreamRead {
            partition,
            connector,
            keys,
            now,
            deadline,
            folder,
            parent_lists,
            sample: is_sample,
            columns,
            ..
        } = read.clone();
        // A preview shows its rows whole.
        let columns = if is_sample { Arc::new(ColumnsRead { only: None, ..(*columns).clone() }) } else { columns };
        let concurrency = if is_sample { 1 } else { connector.concurrency };
        let store = SpillStore { staging: ports.staging.clone(), folder: folder.clone() };
        let ports = &inlet_vault::ports_for(ports, &connector).await?;
        let source = ports
            .sources
            .connect(
                ports,
                ReadScope {
                    partition,
                    connector,
                    now,
                    deadline,
                    folder,
                    is_sample,
                    columns,
                    has_imported: read.has_imported,
                    round: read.round.clone(),
                },
            )
            .await?;
        let (sources, clock) = (ports.sources.clone(), ports.clock.clone());
        let span = (read.stream.key.clone(), Mutex::default());
        Ok(Arc::new(Self {
            sources,
            source,
            store,
            keys,
            parent_lists,
            clock,
            now,
            deadline,
            concurrency,
            is_sample,
            span,
        }))
    }

    /// Prepares the stream's own query.
    pub async fn prepare(
        &self,
        stream: &Stream,
        query: &Query,
        since: Option<&Watermark>,
        purpose: ReadPurpose,
    ) -> Result<PreparedList> {
        let spec =
            ListSpec { query, primary_key: &stream.primary_key, incremental: stream.own_incremental(), since, purpose };
        let list = PreparedList::new(&*self.source, spec).await?;
        let own = list.span().and_then(|span| if stream.key == self.span.0 { Some(span) } else { span.of_children() });
        let mut span = self.span.1.lock().unwrap_or_else(PoisonError::into_inner);
        *span = span.filter(|span| *span == Span::Unknown).or(own).or(*span);
        Ok(list)
    }

    /// Prepares a call that is made for one of the stream's rows.
    pub async fn prepare_call(&self, stream: &Stream, call: &Call, purpose: ReadPurpose) -> Result<PreparedList> {
        let query = &Query::of(call.action.clone());
        let spec = ListSpec { query, primary_key: &stream.primary_key, incremental: None, since: None, purpose };
        PreparedList::new(&*self.source, spec).await
    }

    pub fn delta_filter(&self, stream: &Stream, since: Option<&Watermark>) -> Option<DeltaFilter> {
        DeltaFilter::of(&*self.sources, stream, since, self.now)
    }
}

impl StreamReader {
    /// Looks up the connector's secrets and settings. Sends nothing yet.
    pub async fn open(ports: &Ports, read: StreamRead) -> Result<Self> {
        let context = ReadContext::connect(ports, &read).await?;
        let stage = pipeline::open(&context, &read.stream, read.since.as_ref(), read.position.0).await?;
        let is_filtered = context.delta_filter(&read.stream, read.since.as_ref()).is_some();
        Ok(Self { context, stage, is_filtered, requests: Vec::new() })
    }

    /// Must not be called again after a page that has an `end`, or after a wait. Faults are already redacted, and are
    /// permanent once the retries are used up.
    pub async fn next(&mut self) -> Result<Fetched> {
        let sent = self.stage.next().await;
        self.requests = self.context.source.requests();
        let position = StreamPosition(self.stage.position());
        Ok(match sent.map_err(|fault| self.redactor().redact_fault(fault))? {
            Sent::Answered(mut page) => {
                page.summary.is_resync &= !self.is_filtered;
                page.summary.span = *self.context.span.1.lock().unwrap_or_else(PoisonError::into_inner);
                Fetched::Page(StreamPage { position, ..page })
            }
            Sent::Later(delay) => Fetched::Wait { delay, position },
        })
    }

    /// As [`Self::next`], for a caller that can't wait.
    pub async fn next_page(&mut self) -> Result<StreamPage> {
        match self.next().await? {
            Fetched::Page(page) => Sent::Answered(page),
            Fetched::Wait { delay, .. } => Sent::Later(delay),
        }
        .answered()
    }

    /// The first few requests that this reader has sent, redacted, one line each.
    pub fn requests(&self) -> &[String] {
        &self.requests
    }

    pub fn redactor(&self) -> Redactor {
        self.context.source.redactor().clone()
    }
}

impl StreamPage {
    pub(super) fn ended(end: End) -> Self {
        Self { end: Some(end), ..Self::default() }
    }

    pub(super) fn of(page: SourcePage, summary: ReadSummary) -> Self {
        let SourcePage { rows, may_have_shifted, ends_at_cap, notices, end, is_single, ends_read, .. } = page;
        Self { rows, may_have_shifted, ends_at_cap, notices, end, is_single, ends_read, summary, ..Self::default() }
    }

    /// Notes that all its rows are this parent's, unless they carry the parent themselves.
    pub(super) fn belongs_to(&mut self, parent: &Value, carry_as: Option<&str>) {
        self.row_parents.extend((carry_as.is_none() && !self.rows.is_empty()).then(|| (0, parent.clone())));
    }

    /// The parent of the row at this position.
    pub(crate) fn parent_of(&self, row: usize) -> Option<&Value> {
        self.row_parents[..self.row_parents.partition_point(|(first, _)| *first <= row)]
            .last()
            .map(|(_, parent)| parent)
    }

    /// Appends another page, except for its `end`.
    pub(super) fn append(&mut self, mut other: Self) {
        let offset = self.rows.len();
        self.row_parents.extend(other.row_parents.into_iter().map(|(first, parent)| (offset + first, parent)));
        self.rows.append(&mut other.rows);
        self.finished_parents.append(&mut other.finished_parents);
        self.may_have_shifted |= other.may_have_shifted;
        self.ends_at_cap = self.ends_at_cap.or(other.ends_at_cap);
        self.notices.append(&mut other.notices);
        self.summary = other.summary;
        self.ends_read |= other.ends_read;
    }
}

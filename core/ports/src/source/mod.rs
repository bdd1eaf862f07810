//! Where rows come from. A source lists the rows of one query, a page at a time.
//!
//! Everything that works on any list sits above this port, in the engine: `each`, `unnest`, `enrich`, `maxRecords`,
//! `fetchOne`, and dropping the rows that are older than a watermark.

mod collection;
mod end;
mod page;
mod request_log;
mod row_kind;
mod span;
mod spill;
mod watermark;

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_expr::Expr;
use inlet_plan::{Action, Connector, Incremental, Mapping, Plan, Query};
use inlet_value::{Fault, Instant, Redactor, Result, Value};
use serde::Serialize;

use crate::Ports;
pub use collection::{Collection, ForeignKey};
pub use end::{End, Shortfall};
pub use page::{Extent, Position, Sent, SourcePage, key_digest};
pub use request_log::RequestLog;
pub use row_kind::RowKind;
pub use span::Span;
pub use spill::{AttemptId, Spill, SpillStore};
pub use watermark::Watermark;

/// Picks the adapter for a connector. It may keep connections and access tokens for as long as its process lives.
#[async_trait]
pub trait Sources: Send + Sync {
    /// Whether the source leaves out the rows that are older than an instant. If not, the engine drops them.
    fn applies_watermark(&self, query: &Query, incremental: &Incremental) -> bool;

    /// Looks up the connector's secrets and settings. Reads no rows yet.
    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>>;
}

/// What holds for all the lists that one step reads from a connector.
#[derive(Debug, Clone)]
pub struct ReadScope {
    /// See [`inlet_plan::partition`].
    pub partition: String,
    pub connector: Arc<Connector>,
    /// The run's start, which is the same for every step of a read.
    pub now: Instant,
    /// The reader doesn't sleep past this time. It returns [`Sent::Later`] instead.
    pub deadline: Instant,
    /// The folder in staging for a [`SpillStore`]. Reads may share one, and the engine clears it.
    pub folder: String,
    /// For a preview. Nothing may be spilled, and positions needn't be fit to resume from.
    pub is_sample: bool,
    pub columns: Arc<ColumnsRead>,
    /// For a [log](inlet_plan::Stream::is_log), whether its importer has finished an import before.
    pub has_imported: bool,
    pub round: ReadRound,
}

/// What the package reads from the rows.
#[derive(Debug, Clone, Default)]
pub struct ColumnsRead {
    /// A source whose rows are named by a header matches it to these.
    pub names: Vec<String>,
    /// If set, the engine looks at no other property of a row's value, and stages the row's JSON as it gets it. A
    /// source may then leave [`inlet_value::annotation::UNREAD`] in the value for any other.
    pub only: Option<Vec<String>>,
}

/// The reads that a run begins together. Only a program is told, since it gives all its streams in one go.
#[derive(Debug, Clone, Default)]
pub struct ReadRound {
    /// Above 0 for the reads that confirm or complete earlier ones, which must ask the source anew.
    pub number: u32,
    /// Each list that is asked for, with its watermark.
    pub lists: Vec<(Arc<Action>, Option<Watermark>)>,
}

/// One connector's source, for one step. Its lists may be read at the same time, from any task, so no call may block
/// its thread for long. It never changes anything at the source, since any read may be repeated or run beside its
/// duplicate.
#[async_trait]
pub trait Source: Send + Sync {
    /// Does the preparation that all reads of a query share, whatever their arguments.
    async fn prepare(&self, spec: ListSpec<'_>) -> Result<Arc<dyn SourceList>>;

    /// Knows every secret that has been used so far. The engine passes rows and faults through it.
    fn redactor(&self) -> &Redactor;

    /// The first few requests or statements that were sent, redacted, one line each.
    fn requests(&self) -> Vec<String>;

    /// What there is to read, for discovery. For files, it is what the action's pattern matches.
    async fn collections(&self, _: Arc<Action>) -> Result<Vec<Collection>> {
        Ok(Vec::new())
    }

    /// The JSON Schema of the connector's `config`, for discovery. Null unless only the source can tell it.
    async fn config_schema(&self) -> Result<Value> {
        Ok(Value::Null)
    }

    /// The undecoded answer to an action's first request, for someone who is setting a stream up.
    async fn raw_answer(&self, action: Arc<Action>, _arguments: Arguments) -> Result<RawAnswer> {
        Err(Fault::usage(format!("action `{}` has no answer to show apart from its rows", action.key)))
    }
}

#[derive(Debug, Clone, Copy)]
pub struct ListSpec<'a> {
    /// The adapter applies all of it: the action, the arguments and placeholders, both filters and the window. The
    /// package's check must refuse the keys that an adapter can't apply.
    pub query: &'a Query,
    pub primary_key: &'a [Expr],
    /// The stream's own settings, never ones that it inherits.
    pub incremental: Option<&'a Incremental>,
    /// `None` asks for every row. The lookback has already been subtracted from an instant.
    pub since: Option<&'a Watermark>,
    pub purpose: ReadPurpose,
}

/// What the engine wants a list for. A source may ignore it, unless its answers can be read in several ways.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadPurpose {
    /// A stream's own rows.
    Rows,
    /// `each`: the rows of one parent or batch of parents.
    Children,
    /// `unnest`: a nested list of which the parent had only the start.
    RestOfList,
    /// `enrich`: a list, or a single value as one row with [`SourcePage::is_single`].
    Value,
    /// `fetchOne`: one row by its key. The first page has the row or ends the list. Only a complete list without rows
    /// says that the row is gone.
    OneRow,
}

/// Named values from a row: the `args` of `each`, `enrich` or `fetchOne`, a batch's `parentKeys` as a list, and
/// `parent.PATH` for each such placeholder. They are untrusted, so an adapter must keep each one a single value.
pub type Arguments = Vec<(String, Value)>;

/// A prepared query.
pub trait SourceList: Send + Sync {
    /// How many parts the list has that can be read concurrently, such as time windows. At least one, and the same
    /// number in every step of a read.
    fn slices(&self) -> u64 {
        1
    }

    /// Set if even a full read lists only the rows of some stretch of time.
    fn span(&self) -> Option<Span> {
        None
    }

    /// False if these arguments can't be sent, or would select rows that they don't name.
    fn can_ask_for(&self, _: &[(String, Value)]) -> bool {
        true
    }

    /// Reads these slices one after the other, starting at `position`. The position is either the default, or one that
    /// a reader with the same spec, arguments and slices has returned, in any process and any earlier release.
    fn open(self: Arc<Self>, arguments: Arguments, slices: Range<u64>, position: Position) -> Result<Box<dyn Reader>>;
}

/// One pass through a list. Dropping it cancels what it has under way.
///
/// A source that can't resume in the middle of a list spills the list to staging first, and its positions point there.
#[async_trait]
pub trait Reader: Send + Sync {
    /// Not called again after a fault, a pause, or a page that has an `end`. A list that can't be read gives a fault or
    /// ends as incomplete: it must never look like an empty or a shorter list. The fault is transient only while trying
    /// again could help.
    async fn next(&mut self) -> Result<Sent<SourcePage>>;

    /// The position after the last page or pause.
    fn position(&self) -> Position;

    /// Whether the next page is the list's first.
    fn is_at_start(&self) -> bool;

    /// After a pause, goes back to the first page, and remembers how long the source has asked to wait. Returns how
    /// often pages that were already read have been discarded in this way.
    fn restart(&mut self) -> u64;
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RawAnswer {
    pub request: String,
    pub status: u16,
    /// With secrets redacted.
    pub body: String,
}

/// The engine's reader of whole streams, for code that describes a source without importing it.
#[async_trait]
pub trait Sampler: Send + Sync {
    /// Reads from the beginning and stages nothing. A stream that is read per parent asks for one parent only.
    async fn sample(&self, plan: &Plan, mapping: &Mapping) -> Result<Box<dyn SamplePages>>;
}

#[async_trait]
pub trait SamplePages: Send {
    async fn next_page(&mut self) -> Result<SourcePage>;

    fn redactor(&self) -> Redactor;
}

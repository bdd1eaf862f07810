//! A list of rows: where they come from, and how their changes are found.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use chrono_tz::Tz;
use inlet_expr::Expr;
use inlet_value::time::StampFormat;
use inlet_value::{Instant, Value};

use super::{Action, DottedPath, Setting};
use crate::filter::Filter;
use crate::placeholder::names_in;
use crate::{Api, FileChoice, Format};

#[derive(Debug, Clone)]
pub struct Stream {
    pub key: String,
    pub origin: RowOrigin,
    /// One expression per part.
    pub primary_key: Vec<Expr>,
    pub incremental: Option<Incremental>,
    pub max_records: Option<u64>,
    pub enrich: Vec<Enrich>,
    /// Its arguments read only the properties of `primary_key`, each of which is a plain path.
    pub fetch_one: Option<Call>,
}

/// Where a stream's rows come from.
#[derive(Debug, Clone)]
pub enum RowOrigin {
    Query(Query),
    /// The query is read once per parent, or per batch of parents.
    Each(Box<Each>, Query),
    Unnest(Unnest),
}

/// An action, and the conditions under which the source lists its rows.
#[derive(Debug, Clone)]
pub struct Query {
    pub action: Arc<Action>,
    pub filter: Option<Condition>,
    pub delta_filter: Option<Condition>,
    /// The parameter that carries the conditions: `$filter` for OData.
    pub filter_arg: Option<String>,
    pub window: Option<Window>,
    /// Arguments that are the same for every request.
    pub args: Vec<(String, Setting)>,
    /// The stream's `maxRecords`, if the request passes it on to the source.
    pub max_records: Option<u64>,
    /// If set, `action` only starts an export.
    pub job: Option<Arc<ExportJob>>,
    /// If set, the list is read once for each of these rows. Unlike a stream's `each`, they are no parents to a mapping.
    pub partitions: Option<Arc<Each>>,
}

/// An export that the source prepares in the background.
#[derive(Debug, Clone)]
pub struct ExportJob {
    pub id: ExportId,
    pub poll: Arc<Action>,
    pub status: DottedPath,
    pub done: Vec<String>,
    pub failed: Vec<String>,
    pub message: Option<DottedPath>,
    /// Where the poll's answer has the number of parts, a list of them, or a single one.
    pub parts: Option<DottedPath>,
    pub first_part: u64,
    pub result: Arc<Action>,
    /// The longest pause between two polls.
    pub interval: Duration,
    pub timeout: TimeDelta,
}

/// Where the answer that starts an export names it.
#[derive(Debug, Clone)]
pub enum ExportId {
    Path(DottedPath),
    Header(String),
}

#[derive(Debug, Clone)]
pub struct Condition {
    /// The condition as written, which is sent to every source except OData.
    pub text: String,
    pub odata: Option<Filter>,
}

#[derive(Debug, Clone)]
pub struct Window {
    pub from: Instant,
    pub days: u32,
    pub start_arg: String,
    pub end_arg: String,
    pub format: StampFormat,
    pub timezone: Tz,
}

#[derive(Debug, Clone)]
pub struct Incremental {
    pub kind: WatermarkKind,
    /// The row's change stamp.
    pub field: Option<Expr>,
    pub format: StampFormat,
    /// How the delta start is sent.
    pub bound_format: StampFormat,
    pub timezone: Tz,
    pub lookback: TimeDelta,
    pub arg: Option<String>,
    /// Holds `{since}`.
    pub template: Option<String>,
    /// The stream has no `incremental` of its own: the watermark selects its parents, and `field` is the parent's
    /// stamp.
    pub is_inherited: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WatermarkKind {
    Instant,
    /// `field` is a sequence number.
    Number,
    /// The source gives the watermark, at this path of its last answer.
    Token(DottedPath),
    /// The token is OData's delta link, and a changed entry may have only the properties that have changed.
    DeltaLink,
    /// `files: new`. The token says which files have been read.
    FilesRead,
}

impl WatermarkKind {
    pub fn is_token(&self) -> bool {
        matches!(self, Self::Token(_) | Self::DeltaLink | Self::FilesRead)
    }
}

/// A name, and an expression over the row that a call is made for.
pub type Argument = (String, Expr);

#[derive(Debug, Clone)]
pub struct Each {
    pub parents: Arc<Stream>,
    /// `parents: changed`.
    pub only_changed: bool,
    pub filter: Option<Expr>,
    /// Includes an argument named `parent.attribute` for each such placeholder.
    pub args: Vec<Argument>,
    /// `as`.
    pub carry_as: Option<String>,
    /// Set where the query holds `{parentKeys}`.
    pub batch: Option<ParentBatch>,
}

#[derive(Debug, Clone)]
pub struct ParentBatch {
    pub parent_key: Expr,
    pub size: usize,
}

#[derive(Debug, Clone)]
pub struct Unnest {
    pub parents: Arc<Stream>,
    pub path: DottedPath,
    /// `as`.
    pub carry_as: Option<String>,
    /// A path in the parent's row.
    pub has_more: Option<DottedPath>,
    /// Fetches a list that the source has truncated.
    pub rest: Option<Call>,
}

#[derive(Debug, Clone)]
pub struct Enrich {
    /// `as`.
    pub name: String,
    pub call: Call,
}

#[derive(Debug, Clone)]
pub struct Call {
    pub action: Arc<Action>,
    pub args: Vec<Argument>,
}

impl Stream {
    /// `None` for a stream that unnests another.
    pub fn query(&self) -> Option<&Query> {
        match &self.origin {
            RowOrigin::Query(query) | RowOrigin::Each(_, query) => Some(query),
            RowOrigin::Unnest(_) => None,
        }
    }

    /// The stream over whose rows this one is read.
    pub fn parents(&self) -> Option<&Arc<Stream>> {
        match &self.origin {
            RowOrigin::Query(_) => None,
            RowOrigin::Each(each, _) => Some(&each.parents),
            RowOrigin::Unnest(unnest) => Some(&unnest.parents),
        }
    }

    /// This stream, its parents, and so on.
    pub fn ancestry(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |stream| stream.parents().map(|parents| &**parents))
    }

    /// Whether its rows are a log of changes whose start may have been removed, so that no read lists them all.
    pub fn is_log(&self) -> bool {
        self.ancestry().any(|stream| stream.has_watermark_of(&WatermarkKind::FilesRead))
    }

    /// Whether its rows may come from several tables, each with a header of its own.
    pub fn joins_tables(&self) -> bool {
        let Some(action) = self.query().map(|query| &query.action) else { return false };
        let Api::Files(files) = &action.api else { return false };
        let format = files.format_of(&action.path, &action.format);
        files.choice != FileChoice::Newest && matches!(format, None | Some(Format::Csv(_) | Format::Excel(_)))
    }

    /// The expressions that it evaluates over its own rows and those of its parents.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let (each, rest) = match &self.origin {
            RowOrigin::Query(_) => (None, None),
            RowOrigin::Each(each, _) => (Some(each), None),
            RowOrigin::Unnest(unnest) => (None, unnest.rest.as_ref()),
        };
        let calls = self.enrich.iter().map(|enrich| &enrich.call).chain(rest);
        let args = calls.flat_map(|call| &call.args).chain(each.into_iter().flat_map(|each| &each.args));
        let stamp = self.incremental.iter().flat_map(|incremental| &incremental.field);
        let filter = each.into_iter().flat_map(|each| &each.filter);
        self.primary_key.iter().chain(stamp).chain(filter).chain(args.map(|(_, expr)| expr))
    }

    /// `incremental`, unless it is inherited from the parents.
    pub fn own_incremental(&self) -> Option<&Incremental> {
        self.incremental.as_ref().filter(|incremental| !incremental.is_inherited)
    }

    /// Whether the watermark is valid only for the parents that the previous read asked for.
    pub fn is_bounded_per_parent(&self) -> bool {
        (matches!(self.origin, RowOrigin::Each(..)) || self.query().is_some_and(|query| query.partitions.is_some()))
            && self.own_incremental().is_some()
    }

    /// Whether its full reads may cover only a stretch of time, so that a record needs its row's stamp to tell whether
    /// it was left out or is gone.
    pub fn may_have_span(&self) -> bool {
        self.own_incremental().is_some() && self.query().is_some_and(|it| matches!(it.action.api, Api::Airbyte { .. }))
    }

    pub fn has_watermark_of(&self, kind: &WatermarkKind) -> bool {
        self.incremental.as_ref().is_some_and(|incremental| incremental.kind == *kind)
    }

    /// Whether a delta read takes the rows of the parents that have changed.
    pub fn follows_parents(&self) -> bool {
        self.incremental.as_ref().is_some_and(|incremental| incremental.is_inherited)
    }

    /// The `enrich` properties whose answer an error rule dropped for this row. They are unknown, not empty.
    pub fn unanswered<'a>(&'a self, row: &'a Value) -> impl Iterator<Item = &'a str> {
        self.enrich.iter().map(|enrich| enrich.name.as_str()).filter(|name| row.get(name).is_none())
    }

    /// Whether even a delta read lists all the children of each parent that it reports as finished.
    pub fn lists_children_in_full(&self) -> bool {
        self.parents().is_some()
            && self.own_incremental().is_none()
            && self.query().is_none_or(|query| query.delta_filter.is_none())
    }

    /// The stream's `unnest`, unless the stream makes requests of its own or has a record limit.
    pub fn plain_unnest(&self) -> Option<&Unnest> {
        let RowOrigin::Unnest(unnest) = &self.origin else { return None };
        Some(unnest).filter(|_| unnest.rest.is_none() && self.enrich.is_empty() && self.max_records.is_none())
    }

    /// Whether any action that its rows come from overrules this paging hint.
    pub fn overrules(&self, hint: &str) -> bool {
        let by_origin = match &self.origin {
            RowOrigin::Query(query) => query.action.overrule.covers(hint),
            RowOrigin::Each(each, query) => query.action.overrule.covers(hint) || each.parents.overrules(hint),
            RowOrigin::Unnest(unnest) => {
                unnest.parents.overrules(hint) || unnest.rest.iter().any(|call| call.action.overrule.covers(hint))
            }
        };
        by_origin || self.enrich.iter().any(|enrich| enrich.call.action.overrule.covers(hint))
    }
}

impl Query {
    /// A query with no conditions.
    pub fn of(action: Arc<Action>) -> Self {
        Self {
            action,
            filter: None,
            delta_filter: None,
            filter_arg: None,
            window: None,
            args: Vec::new(),
            max_records: None,
            job: None,
            partitions: None,
        }
    }

    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.filter.iter().chain(&self.delta_filter)
    }

    /// Every text in which placeholders are filled.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.action.texts().chain(self.conditions().map(|condition| condition.text.as_str()))
    }

    pub fn mentions(&self, name: &str) -> bool {
        self.texts().flat_map(names_in).any(|found| found == name)
    }
}

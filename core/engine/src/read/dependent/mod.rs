//! Reads that depend on other rows: `each`, `unnest` and `enrich`.
//!
//! Those other rows are first spilled to staging, in parts, so that their cursor can't expire while the calls for them
//! take hours. Then each part becomes the branches of a fan-out.

mod each;
mod enrich;
pub mod parent_list;
mod paths;
mod unnest;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use chrono::TimeDelta;
use inlet_expr::{Expr, Scope};
use inlet_plan::{Argument, Stream};
use inlet_ports::{Arguments, AttemptId, End, RowKind, Sent, Shortfall, Spill, SpillStore};
use inlet_value::{Fault, Instant, Object, Result, Row, Value};
use serde::{Deserialize, Serialize};

use super::cursor::PreparedList;
use super::fan_out::{Branches, FanOut, FanOutPosition};
use super::pipeline::{ReadStage, StagePosition};
use super::stream::ReadContext;
use super::{ReadSummary, StreamPage};
pub use each::EachWork;
pub use enrich::EnrichWork;
pub use parent_list::ParentLists;
use paths::CheckedPaths;
pub use unnest::UnnestWork;

const PART_BYTES: usize = 4 << 20;
const PART_ROWS: usize = 25_000;

/// Gathering stops for a checkpoint after this long.
const PART_TIME: TimeDelta = TimeDelta::seconds(10);

/// A preview of `enrich` makes this many calls.
const SAMPLE_ROWS: usize = 10;

pub enum DependentWork {
    Each(Arc<EachWork>),
    Unnest(Arc<UnnestWork>),
    Enrich(Arc<EnrichWork>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SpilledRows {
    #[serde(rename = "shelf")]
    spill: Spill,
    /// Whether any row has the properties that the work reads. If none has, a name is probably misspelt.
    #[serde(rename = "isUnderstood")]
    has_inputs: bool,
    has_rows: bool,
    may_have_shifted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    ends_at_cap: Option<u64>,
    /// The indexes of the work's paths that some row has. `None` before the first row.
    #[serde(skip_serializing_if = "Option::is_none")]
    seen_paths: Option<BTreeSet<usize>>,
    /// The notices to return with the last page.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    notices: BTreeSet<String>,
    /// The summary to return with the last page.
    #[serde(skip_serializing_if = "ReadSummary::is_empty")]
    summary: ReadSummary,
    #[serde(flatten)]
    shortfall: Shortfall,
}

#[derive(Default, Serialize, Deserialize)]
struct SpilledPart {
    rows: Vec<Value>,
    /// The parents that the stage before `enrich` has finished. They are passed on once these rows are enriched.
    finished_parents: Vec<Value>,
}

pub struct Dependent {
    context: Arc<ReadContext>,
    work: DependentWork,
    follows_parents: bool,
    /// The paths to check for misspellings. Empty on a delta, whose few rows needn't have them all.
    paths: CheckedPaths,
    /// The preceding stage. `None` once it has been read to its end.
    before: Option<Box<dyn ReadStage>>,
    gathered: SpilledRows,
    attempt: AttemptId,
    part: u64,
    /// The position at which the current part resumes, kept until the part is loaded.
    checkpoint: FanOutPosition,
    fan_out: Option<FanOut>,
    held_parents: Vec<Value>,
}

#[async_trait]
impl ReadStage for Dependent {
    async fn next(&mut self) -> Result<Sent<StreamPage>> {
        if self.before.is_some() {
            let sent = self.gather().await?;
            if self.before.is_some() {
                return Ok(sent);
            }
        }
        if self.fan_out.is_none() && self.part < self.gathered.spill.parts() {
            let staged = self.context.store.get(&self.gathered.spill.name(self.part)).await?;
            self.start(postcard::from_bytes(&staged).map_err(|_| SpillStore::damaged())?).await?;
        }
        let mut listed = match &mut self.fan_out {
            None => StreamPage::ended(End::Complete),
            Some(fan_out) => match fan_out.next().await? {
                Sent::Answered(listed) => listed,
                later => return Ok(later),
            },
        };
        listed.may_have_shifted |= self.gathered.may_have_shifted;
        listed.ends_at_cap = listed.ends_at_cap.or(self.gathered.ends_at_cap);
        if let Some(end) = listed.end.take() {
            self.finish_part(end, &mut listed);
        }
        Ok(Sent::Answered(listed))
    }

    fn position(&self) -> StagePosition {
        let gathered = self.gathered.clone();
        if let Some(before) = &self.before {
            return StagePosition::Gathering { gathered, before: Box::new(before.position()) };
        }
        let fan_out = self.fan_out.as_ref().map_or_else(|| self.checkpoint.clone(), FanOut::position);
        StagePosition::Working { gathered, part: self.part, fan_out }
    }
}

impl Dependent {
    pub(super) fn boxed(
        context: &Arc<ReadContext>,
        stream: &Stream,
        work: DependentWork,
        before: Box<dyn ReadStage>,
        is_delta: bool,
        at: StagePosition,
    ) -> Box<dyn ReadStage> {
        let (before, gathered, part, checkpoint) = match at {
            StagePosition::Working { gathered, part, fan_out } => (None, gathered, part, fan_out),
            StagePosition::Gathering { gathered, .. } => (Some(before), gathered, 0, FanOutPosition::default()),
            // A delta follows a full read, which has shown the names to be right.
            _ => (
                Some(before),
                SpilledRows { has_inputs: is_delta, ..SpilledRows::default() },
                0,
                FanOutPosition::default(),
            ),
        };
        let (context, attempt) = (context.clone(), AttemptId::random());
        let paths = match &work {
            _ if is_delta => CheckedPaths::default(),
            DependentWork::Each(work) => work.paths(),
            DependentWork::Unnest(work) => work.paths(),
            DependentWork::Enrich(work) => work.paths(),
        };
        Box::new(Self {
            paths,
            follows_parents: stream.follows_parents(),
            context,
            work,
            before,
            gathered,
            attempt,
            part,
            checkpoint,
            fan_out: None,
            held_parents: Vec::new(),
        })
    }

    /// Spills one part. Returns an empty page, or the pause that cut the part short.
    async fn gather(&mut self) -> Result<Sent<StreamPage>> {
        let until = self.context.deadline.min(self.context.clock.now() + PART_TIME);
        let (mut part, mut bytes, mut sent) = (SpilledPart::default(), 0, Sent::Answered(StreamPage::default()));
        while let Some(before) = &mut self.before {
            match before.next().await? {
                Sent::Answered(listed) => bytes += self.take_in(listed, &mut part)?,
                later => {
                    sent = later;
                    break;
                }
            }
            if self.context.is_sample && !part.rows.is_empty() {
                return self.start_sample(part).await.map(|()| sent);
            }
            let rows = part.rows.len() + part.finished_parents.len();
            if bytes >= PART_BYTES || rows >= PART_ROWS || self.context.clock.now() >= until {
                break;
            }
        }
        if !self.context.is_sample && (!part.rows.is_empty() || !part.finished_parents.is_empty()) {
            let name = self.gathered.spill.add(&self.attempt);
            self.context.store.put(&name, &postcard::to_stdvec(&part).expect("rows are plain data")).await?;
            if let (DependentWork::Each(work), Some(_)) = (&self.work, &self.before) {
                work.stage_requests(&name, &part.rows).await?;
            }
        }
        if self.before.is_none() && !self.gathered.has_inputs && self.gathered.has_rows {
            self.give_up_as_misspelt()?;
        }
        Ok(sent)
    }

    /// Adds a page's rows to the part, and returns their size.
    fn take_in(&mut self, listed: StreamPage, part: &mut SpilledPart) -> Result<usize> {
        self.gathered.may_have_shifted |= listed.may_have_shifted;
        self.gathered.ends_at_cap = self.gathered.ends_at_cap.or(listed.ends_at_cap);
        self.gathered.notices.extend(listed.notices);
        if let DependentWork::Enrich(_) = self.work {
            part.finished_parents.extend(listed.finished_parents);
        }
        let mut bytes = 0;
        for Row { value, json } in listed.rows {
            if RowKind::of(&value) == RowKind::Removed {
                // A removed row is no parent, and passes through `enrich` unchanged.
                if let DependentWork::Enrich(_) = self.work {
                    bytes += json.len();
                    part.rows.push(value);
                }
                continue;
            }
            self.paths.look_in(&value, self.context.now, self.gathered.seen_paths.get_or_insert_default());
            let has_inputs = match &self.work {
                DependentWork::Each(work) if !work.wants(&value)? => continue,
                DependentWork::Each(work) => work.has_inputs(&value),
                DependentWork::Unnest(work) => work.has_inputs(&value),
                DependentWork::Enrich(work) => work.has_inputs(&value),
            };
            self.gathered.has_inputs |= has_inputs;
            self.gathered.has_rows = true;
            bytes += json.len();
            part.rows.push(value);
        }
        if let Some(end) = listed.end {
            if let (End::Complete, Some(seen)) = (&end, self.gathered.seen_paths.take()) {
                self.gathered.notices.extend(self.paths.notices(&seen));
            }
            self.gathered.summary = match &self.work {
                DependentWork::Enrich(_) => listed.summary,
                // The parents' watermark says where their next delta begins, and nothing about the children.
                _ => ReadSummary {
                    watermark: listed.summary.watermark.filter(|_| self.follows_parents),
                    ..ReadSummary::default()
                },
            };
            self.before = None;
            self.note(end);
        }
        Ok(bytes)
    }

    /// Called when no row has the properties that the work reads. Treating such parents as childless would empty what
    /// an earlier read had filled.
    fn give_up_as_misspelt(&mut self) -> Result<()> {
        match &self.work {
            DependentWork::Each(work) => return Err(work.missing_inputs()),
            DependentWork::Enrich(work) => return Err(work.missing_inputs()),
            // Some sources leave an empty list out, so this needn't be a mistake.
            DependentWork::Unnest(work) => self.note(End::Incomplete(work.missing_inputs())),
        }
        self.gathered.spill = Spill::default();
        Ok(())
    }

    async fn start_sample(&mut self, mut part: SpilledPart) -> Result<()> {
        let (rows, reason) = match &self.work {
            DependentWork::Each(_) => (1, "a preview reads one parent".to_owned()),
            DependentWork::Unnest(work) => {
                (work.sample_size(&part.rows), "a preview reads only the first parents".to_owned())
            }
            DependentWork::Enrich(_) => (SAMPLE_ROWS, format!("a preview enriches {SAMPLE_ROWS} rows")),
        };
        if !self.gathered.has_inputs && self.gathered.has_rows {
            self.give_up_as_misspelt()?;
        }
        if self.before.take().is_some() || part.rows.len() > rows || matches!(self.work, DependentWork::Each(_)) {
            self.note(End::Limited(reason));
        }
        part.rows.truncate(rows);
        part.finished_parents.clear();
        self.start(part).await
    }

    async fn start(&mut self, SpilledPart { rows, finished_parents }: SpilledPart) -> Result<()> {
        let branches: Arc<dyn Branches> = match &self.work {
            DependentWork::Each(work) => {
                let earlier = (0..self.part).map(|part| self.gathered.spill.name(part)).collect();
                Arc::new(work.branches(rows, earlier, self.gathered.shortfall.end() == End::Complete).await?)
            }
            DependentWork::Unnest(work) => Arc::new((work.clone(), rows)),
            DependentWork::Enrich(work) => Arc::new((work.clone(), rows)),
        };
        self.held_parents = finished_parents;
        self.fan_out = Some(FanOut::new(branches, self.context.concurrency, std::mem::take(&mut self.checkpoint)));
        Ok(())
    }

    fn finish_part(&mut self, end: End, listed: &mut StreamPage) {
        self.note(end);
        (self.fan_out, self.part) = (None, self.part + 1);
        if !listed.ends_read {
            listed.finished_parents.append(&mut self.held_parents);
        }
        if listed.ends_read || self.part >= self.gathered.spill.parts() {
            listed.end = Some(self.gathered.shortfall.end());
            listed.notices.extend(self.gathered.notices.iter().cloned());
            listed.summary = self.gathered.summary.clone();
        }
    }

    fn note(&mut self, end: End) {
        self.gathered.shortfall.note(end);
    }
}

fn evaluate(expr: &Expr, row: &Value, now: Instant) -> Result<Value> {
    expr.evaluate(Scope::new(row, now))
        .map(|value| value.into_owned())
        .map_err(|value_error| unworkable(expr, value_error))
}

fn unworkable(expr: &Expr, value_error: inlet_value::ValueError) -> Fault {
    Fault::permanent(format!("`{}` can't be worked out for a row: {}", expr.text(), value_error.cause))
        .remedy(value_error.detail)
}

/// The arguments of the request for `row`. `None` if the row lacks their values, without which the request would go to
/// another address, or list the children of every parent.
pub(super) fn arguments_for(
    args: &[Argument],
    list: &PreparedList,
    row: &Value,
    now: Instant,
) -> Result<Option<Arguments>> {
    let mut arguments = Arguments::with_capacity(args.len());
    for (name, expr) in args {
        arguments.push((name.clone(), evaluate(expr, row, now)?));
        if !list.can_ask_for(&arguments) {
            return Ok(None);
        }
    }
    Ok((args.is_empty() || arguments.iter().any(|(_, value)| !value.is_empty())).then_some(arguments))
}

fn has_all(args: &[Argument], row: &Value, now: Instant) -> bool {
    args.iter().all(|(_, expr)| !expr.rests_on_absent(Scope::new(row, now)))
}

fn listed_texts<'a>(exprs: impl Iterator<Item = &'a Expr>) -> String {
    exprs.map(|expr| format!("`{}`", expr.text())).collect::<Vec<_>>().join(" and ")
}

/// `row` with one more property. A row that is no object moves under `value`.
fn with_property(row: Value, name: &str, value: Value) -> Value {
    let mut object = match row {
        Value::Object(object) => object,
        other => Object::from_iter([("value", other)]),
    };
    object.insert(name, value);
    Value::Object(object)
}

fn carry(rows: &mut [Row], name: Option<&str>, parent: &Value) {
    let Some(name) = name else { return };
    for row in rows {
        *row = Row::of(with_property(std::mem::take(&mut row.value), name, parent.clone()));
    }
}

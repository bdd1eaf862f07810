//! The port's list and reader: a stream's records, or one stage in finding its partitions, window by window.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_expr::Expr;
use inlet_http::completeness;
use inlet_manifest::{CursorWindow, DeclarativeStream, Partition, PartitionTask};
use inlet_plan::{Action, Api, PARTITION_TASK};
use inlet_ports::{
    Arguments, End, Extent, ListSpec, Position, ReadPurpose, Reader, Sent, Shortfall, SourceList, SourcePage, Span,
    SpillStore, Watermark, look_up,
};
use inlet_value::{Fault, Instant, Result, Row, Value};
use serde::{Deserialize, Serialize};

use crate::ManifestShared;
use crate::paging::{PagePosition, StreamPages};

/// The name in `overrule` for requests that depend on the clock.
const CLOCK: &str = "clock";

const KEYLESS_PARENT: &str = "keylessParent";

pub struct ManifestList {
    pub shared: Arc<ManifestShared>,
    pub action: Arc<Action>,
    pub primary_key: Vec<Expr>,
    pub purpose: ReadPurpose,
    stream: Arc<DeclarativeStream>,
    lists_partitions: bool,
    since: Option<Instant>,
    constants: Partition,
    /// Of the stream's own cursor.
    windows: Option<Arc<[CursorWindow]>>,
    span: Option<Span>,
}

struct ManifestReader {
    list: Arc<ManifestList>,
    task: Option<PartitionTask>,
    partition: Partition,
    /// `None` for a stream without a cursor.
    windows: Option<Arc<[CursorWindow]>>,
    numbers: Range<u64>,
    position: ManifestPosition,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ManifestPosition {
    /// How many of the reader's windows are finished.
    window: u64,
    /// When the windows of the run's start were finished, if one up to that time follows.
    catches_up_to: Option<Instant>,
    pages: PagePosition,
    restarts: u64,
    #[serde(flatten)]
    shortfall: Shortfall,
}

impl ManifestList {
    pub async fn new(shared: &Arc<ManifestShared>, spec: ListSpec<'_>) -> Result<Self> {
        let (action, context) = (spec.query.action.clone(), &shared.context);
        let Api::Airbyte { stream: name, lists_partitions } = action.api.clone() else {
            return Err(Fault::permanent("the action isn't one of a manifest"));
        };
        let stream = shared.manifest.stream(&name).map_err(|why| Fault::permanent(format!("`{name}` {why}")))?.clone();
        let mut constants = Partition::default();
        for (name, setting) in &spec.query.args {
            constants.values.insert(name, look_up(setting, &*shared.secrets, &shared.redactor).await?.into());
        }
        let since = spec.since.and_then(Watermark::instant).filter(|_| stream.bounding_cursor().is_some());
        let cursor = stream.cursor.as_ref().filter(|_| !lists_partitions);
        let windows = cursor.map(|cursor| cursor.windows(context, since)).transpose()?;
        let span = match stream.bounding_cursor().zip(windows.as_ref()) {
            _ if lists_partitions => None,
            _ if stream.is_selected_by_clock(context) && !action.overrule.covers(CLOCK) => Some(Span::Unknown),
            own => own.map(|(cursor, all)| Span::Stamps {
                from: all.from,
                until: all.until,
                follows_clock: cursor.starts_by_clock(context),
            }),
        };
        Ok(Self {
            shared: shared.clone(),
            primary_key: spec.primary_key.to_vec(),
            purpose: spec.purpose,
            windows: windows.map(|windows| windows.all.into()),
            action,
            stream,
            lists_partitions,
            since,
            constants,
            span,
        })
    }

    /// The end of a read that may lack rows, unless `overrule` has `name`.
    pub fn doubt(&self, name: &str, reason: &str) -> End {
        match self.action.overrule.covers(name) {
            true => End::Complete,
            false => completeness::incomplete(name, reason),
        }
    }
}

impl SourceList for ManifestList {
    fn slices(&self) -> u64 {
        self.windows.as_ref().map_or(1, |windows| windows.len().max(1) as u64)
    }

    fn span(&self) -> Option<Span> {
        self.span
    }

    fn can_ask_for(&self, arguments: &[(String, Value)]) -> bool {
        arguments.iter().all(|(_, value)| !value.is_empty())
    }

    fn open(self: Arc<Self>, arguments: Arguments, slices: Range<u64>, position: Position) -> Result<Box<dyn Reader>> {
        let task = arguments.iter().find(|(name, _)| name == PARTITION_TASK);
        let task = task.map(|(_, task)| PartitionTask::of(task).ok_or_else(SpillStore::damaged)).transpose()?;
        let mut partition = task.as_ref().map_or_else(|| self.constants.clone(), PartitionTask::partition);
        arguments
            .into_iter()
            .filter(|_| task.is_none())
            .for_each(|(name, value)| partition.values.insert(&name, value));
        let (mut windows, mut numbers) = (self.windows.clone(), slices);
        if let Some((parent, takes_watermark)) =
            task.as_ref().and_then(|task| self.stream.partitions.parent_to_read(task))
            && let Some(cursor) = &parent.cursor
        {
            let all = cursor.windows(&self.shared.context, self.since.filter(|_| takes_watermark))?.all;
            (numbers, windows) = (0..all.len().max(1) as u64, Some(all.into()));
        }
        Ok(Box::new(ManifestReader { list: self, task, partition, windows, numbers, position: position.read()? }))
    }
}

fn task_rows(tasks: Vec<PartitionTask>) -> impl Iterator<Item = Row> {
    tasks.into_iter().map(|task| Row::of(Value::Object([("task", task.to_value())].into_iter().collect())))
}

impl ManifestReader {
    async fn page(&mut self) -> Result<Sent<SourcePage>> {
        let (list, position) = (&*self.list, &mut self.position);
        let (partitions, context) = (&list.stream.partitions, &list.shared.context);
        let without_request = |tasks| {
            Ok(Sent::Answered(SourcePage { rows: task_rows(tasks).collect(), ..SourcePage::ended(End::Complete) }))
        };
        let stream = match &self.task {
            _ if !list.lists_partitions => &list.stream,
            None => return without_request(partitions.first_tasks(context)?),
            Some(task) => match partitions.parent_to_read(task) {
                Some((parent, _)) => parent,
                None => return without_request(vec![task.clone()]),
            },
        };
        let (number, all) = (self.numbers.start + position.window, self.windows.as_deref().unwrap_or_default());
        let catching_up = |until| match stream.bounding_cursor().zip(all.last()) {
            Some((cursor, last)) => cursor.window_since(last, &context.at(until)),
            None => Ok(None),
        };
        let window = position.catches_up_to.map_or(Ok(all.get(number as usize).copied()), catching_up)?;
        if window.is_none() && self.windows.is_some() {
            return without_request(Vec::new());
        }
        let pages = StreamPages::new(list, stream, stream.slice(&self.partition, window.as_ref())?, window).await?;
        let mut page = match pages.next(&mut position.pages).await? {
            Sent::Answered(page) => page,
            later => return Ok(later),
        };
        if let Some(task) = self.task.as_ref().filter(|_| list.lists_partitions) {
            let tasks = page.rows.iter().map(|row| partitions.tasks_for(task, &row.value, context));
            let tasks = tasks.collect::<Result<Vec<_>>>()?;
            if tasks.iter().any(Option::is_none) {
                let reason = format!("a record of `{}` lacks the key by which its children are read", stream.name);
                position.shortfall.note(list.doubt(KEYLESS_PARENT, &reason));
            }
            page.rows = tasks.into_iter().flatten().flat_map(task_rows).collect();
        }
        let Some(end) = page.end.take() else { return Ok(Sent::Answered(page)) };
        position.shortfall.note(end);
        (position.pages, position.window) = (PagePosition::default(), position.window + 1);
        // A row that has changed since the run began lies behind the last window, and mustn't be confirmed as gone.
        let (now, is_last) = (pages.session.now(), number + 1 == all.len() as u64);
        let confirms = list.shared.scope.round.number > 0;
        position.catches_up_to = (is_last && confirms && catching_up(now)?.is_some()).then_some(now);
        if number + 1 >= self.numbers.end && position.catches_up_to.is_none() {
            page.end = Some(position.shortfall.end());
        }
        Ok(Sent::Answered(page))
    }
}

#[async_trait]
impl Reader for ManifestReader {
    async fn next(&mut self) -> Result<Sent<SourcePage>> {
        let mut sent = self.page().await.map_err(|fault| self.list.shared.redactor.redact_fault(fault))?;
        if let Sent::Answered(page) = &mut sent {
            page.extent = Extent::delta_if(self.list.since.is_some());
        }
        Ok(sent)
    }

    fn position(&self) -> Position {
        Position::of(&self.position)
    }

    fn is_at_start(&self) -> bool {
        self.position.window == 0 && self.position.pages.is_first_page()
    }

    fn restart(&mut self) -> u64 {
        let restarts = self.position.restarts + u64::from(!self.is_at_start());
        self.position =
            ManifestPosition { restarts, pages: self.position.pages.restarted(), ..ManifestPosition::default() };
        restarts
    }
}

//! The engine's side of the Source port: every page from a source passes through here.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_ports::{Arguments, End, Extent, ListSpec, Position, Reader, Sent, Source, SourceList, Span};
use inlet_value::{Result, Value};

use super::fan_out::Branches;
use super::{ReadSummary, StreamPage};

const UNASKED_DELTA: &str = "the source listed only what has changed, although it was asked for every row";

pub struct PreparedList {
    list: Arc<dyn SourceList>,
    is_delta_wanted: bool,
}

/// One pass through a list. Its reader is opened with the first page that this step asks for.
#[derive(Default)]
pub struct Cursor {
    start: Position,
    reader: Option<Box<dyn Reader>>,
}

impl Cursor {
    pub fn at(start: Position) -> Self {
        Self { start, reader: None }
    }

    pub fn position(&self) -> Position {
        self.reader.as_ref().map_or_else(|| self.start.clone(), |reader| reader.position())
    }

    /// See [`Reader::restart`].
    pub fn restart(&mut self) -> u64 {
        self.reader.as_mut().map_or(0, |reader| reader.restart())
    }
}

impl PreparedList {
    pub async fn new(source: &dyn Source, spec: ListSpec<'_>) -> Result<Self> {
        Ok(Self { list: source.prepare(spec).await?, is_delta_wanted: spec.since.is_some() })
    }

    pub fn span(&self) -> Option<Span> {
        self.list.span()
    }

    pub fn can_ask_for(&self, arguments: &[(String, Value)]) -> bool {
        self.list.can_ask_for(arguments)
    }

    /// The next page, going through all slices in order.
    pub async fn page(&self, arguments: &Arguments, cursor: &mut Cursor) -> Result<Sent<StreamPage>> {
        self.page_of(arguments, 0..self.list.slices(), cursor).await
    }

    pub fn is_at_start(&self, arguments: &Arguments, cursor: &mut Cursor) -> Result<bool> {
        Ok(self.reader(arguments, 0..self.list.slices(), cursor)?.is_at_start())
    }

    fn reader<'a>(
        &self,
        arguments: &Arguments,
        slices: Range<u64>,
        cursor: &'a mut Cursor,
    ) -> Result<&'a mut Box<dyn Reader>> {
        let reader = match cursor.reader.take() {
            Some(reader) => reader,
            None => self.list.clone().open(arguments.clone(), slices, cursor.start.clone())?,
        };
        Ok(cursor.reader.insert(reader))
    }

    /// The source says whether a list is full. If it returns a delta although no watermark was sent, the read is
    /// incomplete.
    async fn page_of(
        &self,
        arguments: &Arguments,
        slices: Range<u64>,
        cursor: &mut Cursor,
    ) -> Result<Sent<StreamPage>> {
        let mut page = match self.reader(arguments, slices, cursor)?.next().await? {
            Sent::Answered(page) => page,
            Sent::Later(delay) => return Ok(Sent::Later(delay)),
        };
        let mut summary = ReadSummary::default();
        if page.end.is_some() && self.list.slices() == 1 {
            summary.is_resync = self.is_delta_wanted && page.extent == Extent::Full;
            summary.watermark = page.watermark.take();
        }
        if page.extent == Extent::Delta && !self.is_delta_wanted {
            page.end = page.end.map(|end| end.and(End::Incomplete(UNASKED_DELTA.to_owned())));
        }
        Ok(Sent::Answered(StreamPage::of(page, summary)))
    }
}

/// Each slice is a branch.
#[async_trait]
impl Branches for PreparedList {
    fn count(&self) -> u64 {
        self.list.slices()
    }

    async fn step(&self, slice: u64, cursor: &mut Cursor) -> Result<Sent<StreamPage>> {
        self.page_of(&Arguments::new(), slice..slice + 1, cursor).await
    }
}

//! Implements the Source port's list and reader for a query.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{Action, DELTA_SINCE, ErrorRule, Pagination, Query, Reaction};
use inlet_ports::{Arguments, End, Extent, ListSpec, Position, ReadPurpose, Reader, Sent, SourceList, SourcePage};
use inlet_value::{Result, Value};

use crate::HttpShared;
use crate::contents::ExpectedShape;
use crate::listing::ListPosition;
use crate::query::HttpQuery;
use crate::template::{Filling, RequestArguments};

pub struct HttpList {
    query: HttpQuery,
    purpose: ReadPurpose,
}

struct HttpReader {
    list: Arc<HttpList>,
    arguments: RequestArguments,
    windows: Range<u64>,
    position: ListPosition,
}

impl HttpList {
    pub async fn new(shared: &Arc<HttpShared>, spec: ListSpec<'_>) -> Result<Self> {
        let shape = match spec.purpose {
            ReadPurpose::Rows => ExpectedShape::Rows,
            ReadPurpose::Children | ReadPurpose::RestOfList => ExpectedShape::Children,
            ReadPurpose::Value | ReadPurpose::OneRow => ExpectedShape::Anything,
        };
        let one_row = (spec.purpose == ReadPurpose::OneRow).then(|| for_one_row(&spec.query.action));
        let spec = ListSpec { query: one_row.as_ref().unwrap_or(spec.query), ..spec };
        Ok(Self { query: HttpQuery::new(shared, spec, shape).await?, purpose: spec.purpose })
    }
}

/// The query for `fetchOne`: no paging, and 404 and 410 mean that the row is gone.
fn for_one_row(action: &Action) -> Query {
    let gone =
        ErrorRule { statuses: vec![404, 410], body_contains: None, field: None, equals: None, then: Reaction::Empty };
    let errors = action.errors.iter().cloned().chain([gone]).collect();
    Query::of(Arc::new(Action { errors, pagination: Some(Pagination::None), is_last: None, ..action.clone() }))
}

impl SourceList for HttpList {
    fn slices(&self) -> u64 {
        self.query.window_count()
    }

    /// An empty value in the path would lead to another address, and so would a key that is `.` or `..`.
    fn can_ask_for(&self, arguments: &[(String, Value)]) -> bool {
        let action = self.query.action();
        let may_be_step = self.purpose == ReadPurpose::OneRow && action.path.contains('{');
        !arguments.iter().any(|(name, value)| {
            value.is_empty() && action.path_arguments().any(|found| found == name)
                || may_be_step && matches!(value.as_str(), Some("." | ".."))
        })
    }

    fn open(self: Arc<Self>, given: Arguments, windows: Range<u64>, position: Position) -> Result<Box<dyn Reader>> {
        let mut arguments = RequestArguments::default();
        arguments.set(DELTA_SINCE, Filling::no_bound());
        given.into_iter().for_each(|(name, value)| arguments.set(&name, Filling::Data(value)));
        Ok(Box::new(HttpReader { list: self, arguments, windows, position: position.read()? }))
    }
}

#[async_trait]
impl Reader for HttpReader {
    async fn next(&mut self) -> Result<Sent<SourcePage>> {
        let (HttpList { query, purpose }, position) = (&*self.list, &mut self.position);
        let mut sent = match purpose {
            ReadPurpose::Rows | ReadPurpose::Children => {
                query.page(&self.arguments, self.windows.clone(), position).await?
            }
            _ => query.list.page(&self.arguments, position).await?,
        };
        if let Sent::Answered(page) = &mut sent {
            page.extent = Extent::delta_if(query.is_delta(position));
            if *purpose == ReadPurpose::OneRow
                && page.end == Some(End::Complete)
                && position.expects_rows()
                && page.rows.is_empty()
            {
                page.end = Some(End::Incomplete("the answer has no row, although it counts some".to_owned()));
            }
        }
        Ok(sent)
    }

    fn position(&self) -> Position {
        Position::of(&self.position)
    }

    fn is_at_start(&self) -> bool {
        self.position.is_first_page()
    }

    fn restart(&mut self) -> u64 {
        self.position.restart()
    }
}

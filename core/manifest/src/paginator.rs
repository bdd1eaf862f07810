//! `DefaultPaginator`: how a list goes on.

use std::sync::Arc;

use inlet_value::{Result, Value};

use crate::component::Component;
use crate::request::{Injections, RequestOption};
use crate::template::{JinjaTemplate, is_true, to_python};
use crate::{Compiled, Context};

pub struct Paginator {
    strategy: PaginationStrategy,
    size: Option<JinjaTemplate>,
    size_option: Option<RequestOption>,
    token_option: Option<RequestOption>,
    /// `RequestPath`.
    is_token_a_link: bool,
    /// `inject_on_first_request`.
    numbers_first_page: bool,
}

enum PaginationStrategy {
    Page { first: i64 },
    Offset,
    Cursor { value: JinjaTemplate, stop: Option<JinjaTemplate> },
}

pub struct LastPage<'a> {
    /// With the answer as `response` and `headers`.
    pub context: &'a Context,
    pub token: Option<&'a Value>,
    /// Before any filter.
    pub records: u64,
    pub last_record: Option<&'a Value>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum NextPageToken {
    To(Value),
    /// The page is shorter than was asked for, which Airbyte takes for the end. This token would show whether it is.
    Doubtful(Value),
    End,
}

impl Paginator {
    pub(crate) fn compile(retriever: &Component<'_>) -> Compiled<Option<Self>> {
        let paginator = retriever.child("paginator", "NoPagination")?;
        let Some(paginator) = paginator.filter(|it| it.kind() != "NoPagination") else { return Ok(None) };
        paginator.expect("DefaultPaginator", &[])?;
        let own = paginator.needed_child("pagination_strategy", "")?;
        let strategy = match own.kind() {
            "PageIncrement" => PaginationStrategy::Page {
                first: own.text("start_from_page")?.and_then(|it| it.parse().ok()).unwrap_or(0),
            },
            "OffsetIncrement" => PaginationStrategy::Offset,
            "CursorPagination" => PaginationStrategy::Cursor {
                value: own.needed("cursor_value", Component::template)?,
                stop: own.template("stop_condition")?,
            },
            _ => return own.unknown(),
        };
        let token = paginator.child("page_token_option", "RequestOption")?;
        let is_token_a_link = token.as_ref().is_some_and(|token| token.kind() == "RequestPath");
        Ok(Some(Self {
            strategy,
            size: own.template("page_size")?,
            size_option: RequestOption::compile(&paginator, "page_size_option")?,
            token_option: token.as_ref().filter(|_| !is_token_a_link).map(RequestOption::of).transpose()?,
            is_token_a_link,
            numbers_first_page: own.flag("inject_on_first_request")?,
        }))
    }

    /// Whether pages are asked for by their number or offset.
    pub fn is_numbered(&self) -> bool {
        !matches!(self.strategy, PaginationStrategy::Cursor { .. })
    }

    /// Whether a request has this size under this name because the paginator has put it there.
    pub fn sends_size(&self, context: &Context, name: &str, size: u64) -> Result<bool> {
        let Some(option) = &self.size_option else { return Ok(false) };
        let path = option.name(context)?;
        let has_name = path.rsplit('.').take(1).chain([&*path]).any(|own| own.eq_ignore_ascii_case(name));
        Ok(has_name && self.size(context)? == Some(size.cast_signed()))
    }

    pub(crate) fn templates(&self) -> impl Iterator<Item = &JinjaTemplate> {
        let PaginationStrategy::Cursor { value, stop } = &self.strategy else { return None.into_iter().chain(&None) };
        Some(value).into_iter().chain(stop)
    }

    pub(crate) fn first_token(&self) -> Option<Value> {
        match self.strategy {
            PaginationStrategy::Page { first } if self.numbers_first_page => Some(first.into()),
            PaginationStrategy::Offset if self.numbers_first_page => Some(0.into()),
            _ => None,
        }
    }

    fn size(&self, context: &Context) -> Result<Option<i64>> {
        let size = self.size.as_ref().map(|size| size.number(context)).transpose()?.flatten();
        Ok(size.map(|size| size as i64).filter(|size| *size > 0))
    }

    pub(crate) fn inject(&self, context: &Context, token: Option<&Value>, injections: &mut Injections) -> Result<()> {
        injections.link = token.filter(|token| self.is_token_a_link && is_true(token)).map(to_python);
        injections.add(self.token_option.as_ref(), context, token.cloned().unwrap_or_default())?;
        injections.add(self.size_option.as_ref(), context, self.size(context)?.map(Value::from).unwrap_or_default())
    }

    pub fn next_page(&self, LastPage { context, token, records, last_record }: LastPage<'_>) -> Result<NextPageToken> {
        let (number, records) = (token.and_then(|token| token.to_text().parse::<i64>().ok()), records as i64);
        let next = match &self.strategy {
            PaginationStrategy::Page { first } => number.unwrap_or(*first) + 1,
            PaginationStrategy::Offset => number.unwrap_or(0) + records,
            PaginationStrategy::Cursor { value, stop } => {
                let last_record = Arc::new(last_record.cloned().unwrap_or_default());
                let context = &context.with("last_record", last_record).with("last_page_size", Value::from(records));
                if stop.as_ref().map_or(Ok(false), |stop| stop.holds(context))? {
                    return Ok(NextPageToken::End);
                }
                return Ok(Some(value.value(context)?).filter(is_true).map_or(NextPageToken::End, NextPageToken::To));
            }
        };
        Ok(match self.size(context)? {
            _ if records == 0 => NextPageToken::End,
            Some(size) if records < size => NextPageToken::Doubtful(next.into()),
            _ => NextPageToken::To(next.into()),
        })
    }
}

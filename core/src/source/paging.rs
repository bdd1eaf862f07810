//! Which page follows an answer.

use serde::{Deserialize, Serialize};
use url::Url;

use super::decode::find;
use super::progress::Progress;
use super::request::PageValues;
use super::signs::{self, Lead};
use crate::expr::Scope;
use crate::fault::{Fault, Result};
use crate::http::{Answer, Redactor, Sealed};
use crate::plan::{Action, NextCursor, PageRequest, Pagination, Total};
use crate::value::{Instant, Value};

/// A page other than the first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Turn {
    /// A page's number or an offset.
    Number(i64),
    Cursor(Sealed),
    /// A cursor that isn't text, as JSON.
    JsonCursor(Sealed),
    Link(Sealed),
}

pub enum Onward {
    To(Turn),
    End,
    /// The list ends before its end, for this reason.
    Short(String),
}

/// What paging needs to know of an answer.
pub struct Seen<'a> {
    pub answer: &'a Answer,
    pub envelope: &'a Value,
    pub rows: u64,
    pub last_row: Option<&'a Value>,
    /// With this page counted.
    pub progress: &'a Progress,
    pub is_repeat: bool,
    pub now: Instant,
    pub redactor: &'a Redactor,
}

impl Pagination {
    pub(super) fn page_request(&self) -> Option<&PageRequest> {
        match self {
            Self::Page { request, .. } | Self::Offset { request, .. } | Self::Cursor { request, .. } => Some(request),
            Self::None | Self::NextUrl { .. } | Self::LinkHeader => None,
        }
    }

    fn first_number(&self) -> Option<i64> {
        match self {
            Self::Page { start, .. } | Self::Offset { start, .. } => Some(*start),
            _ => None,
        }
    }
}

/// `place` is the number or cursor of a page other than the first.
pub fn page_values(pagination: Option<&Pagination>, place: Option<Value>) -> PageValues<'_> {
    let Some(request) = pagination.and_then(Pagination::page_request) else { return PageValues::default() };
    let place = place.or_else(|| pagination?.first_number().map(Value::from));
    let size = request.size_param.as_deref().zip(request.size.map(|size| Value::from(size.cast_signed())));
    let values = place.map(|place| (request.param.as_str(), place)).into_iter().chain(size).collect();
    PageValues { values, in_body: request.in_body }
}

/// How many rows to count for a page that was dropped, which shows as many as were `readable`.
pub fn assumed_rows(pagination: Option<&Pagination>, readable: u64) -> u64 {
    let size = pagination.and_then(Pagination::page_request).and_then(|request| request.size);
    match pagination {
        _ if readable > 0 => readable,
        Some(Pagination::Page { .. }) => size.unwrap_or(1),
        _ => size.unwrap_or(0),
    }
}

/// What a source that repeats its pages may be ignoring.
pub fn suspect(pagination: Option<&Pagination>) -> String {
    let request = pagination.and_then(Pagination::page_request);
    request.map_or("its own next links".to_owned(), |request| format!("the parameter `{}`", request.param))
}

pub fn onward(pagination: Option<&Pagination>, current: Option<&Turn>, seen: &Seen<'_>) -> Result<Onward> {
    let number = if let Some(Turn::Number(number)) = current { Some(*number) } else { None };
    let turn = match pagination {
        Some(Pagination::None) => return Ok(Onward::End),
        Some(Pagination::Page { request, start, total }) => {
            let next = number.unwrap_or(*start).saturating_add(1);
            return Ok(seen.by_count(next, total.as_ref(), request.size));
        }
        Some(Pagination::Offset { start, total, .. }) => {
            // Some sources count the page's own rows there, which only a second page can show.
            let is_count = matches!(total, Some(Total::Path(path)) if path.last().is_some_and(|name| name == "count"));
            let is_doubtful = is_count && current.is_none() && seen.rows > 0;
            let total = total.as_ref().filter(|_| !is_doubtful);
            return Ok(seen.by_count(number.unwrap_or(*start) + seen.rows.cast_signed(), total, None));
        }
        Some(Pagination::Cursor { next, has_more, .. }) => {
            let has_more = has_more.as_ref().and_then(|path| signs::flag(find(seen.envelope, path)?));
            match (has_more, seen.cursor(next)?) {
                (Some(false), _) => return Ok(Onward::End),
                (Some(true), None) => {
                    return Err(Fault::permanent("the source says that there are more rows, but gives no cursor")
                        .remedy("Check `cursorPath`, `cursorHeader` or `cursorField` against its answer."));
                }
                (_, cursor) => cursor,
            }
        }
        Some(Pagination::NextUrl { url }) => seen.link(find(seen.envelope, url).and_then(Value::as_str))?,
        Some(Pagination::LinkHeader) => seen.link(seen.answer.next_link())?,
        None => seen.link(seen.answer.next_link().or_else(|| odata_next_link(seen.envelope)))?,
    };
    if let Some(turn) = turn {
        return Ok(Onward::To(turn));
    }
    if current.is_none() {
        seen.refuse_unread_pages(pagination)?;
    }
    Ok(Onward::End)
}

/// Whether an answer with one object in place of a list says that more follows. The object's own properties count
/// only where `pagination` takes its next page from them, since a record may well have a `total` or a `next`.
pub fn goes_on_behind_object(action: &Action, answer: &Answer, envelope: &Value) -> bool {
    let records = &action.records;
    let holds = |path: &[String]| find(envelope, path).is_some_and(|it| !it.is_empty() && *it != Value::Bool(false));
    let is_said = match &action.pagination {
        Some(Pagination::None) => return false,
        Some(Pagination::Page { total, .. } | Pagination::Offset { total, .. }) => match total {
            Some(Total::Path(path)) => {
                !path.starts_with(records) && find(envelope, path).and_then(signs::count) > Some(1)
            }
            Some(Total::Header(name)) => answer.header(name).and_then(|total| total.parse::<u64>().ok()) > Some(1),
            None => false,
        },
        Some(Pagination::Cursor { next, has_more, .. }) => {
            match (has_more.as_ref().and_then(|path| signs::flag(find(envelope, path)?)), next) {
                (Some(has_more), _) => return has_more,
                (None, NextCursor::Path(path)) => holds(path),
                (None, NextCursor::Header(name)) => answer.header(name).is_some_and(|cursor| !cursor.is_empty()),
                (None, NextCursor::LastRow(_)) => false,
            }
        }
        Some(Pagination::NextUrl { url }) => holds(url),
        Some(Pagination::LinkHeader) | None => odata_next_link(envelope).is_some_and(|link| !link.is_empty()),
    };
    let inside = format!("{}.", records.join("."));
    is_said
        || signs::of_more(answer, envelope, 1).iter().any(|sign| match &sign.lead {
            Lead::Link | Lead::CursorHeader(_) | Lead::TotalHeader(_) => true,
            Lead::Url(path) | Lead::Cursor(path) | Lead::HasMore(path) | Lead::Total(path) => {
                !records.is_empty() && !path.starts_with(&inside)
            }
            // It has no path, so it may be the object's own, as a book's `pages` is.
            Lead::Pages => false,
        })
}

fn odata_next_link(envelope: &Value) -> Option<&str> {
    let v4 = ["@odata.nextLink", "@nextLink", "odata.nextLink"].into_iter().find_map(|name| envelope.get(name));
    v4.or_else(|| envelope.get("d")?.get("__next"))?.as_str()
}

impl Seen<'_> {
    /// `page_size` is given where an empty page may lie between full ones.
    fn by_count(&self, next: i64, total: Option<&Total>, page_size: Option<u64>) -> Onward {
        let counts_pages = match total {
            Some(Total::Path(path)) => path.last().is_some_and(|name| signs::counts_pages(name)),
            Some(Total::Header(name)) => signs::counts_pages(name),
            None => false,
        };
        let total = total.and_then(|total| match total {
            Total::Path(path) => signs::count(find(self.envelope, path)?),
            Total::Header(name) => self.answer.header(name)?.parse().ok(),
        });
        let Progress { pages, rows, .. } = *self.progress;
        let next = Onward::To(Turn::Number(next));
        match total {
            // A total that the rows overshoot counts something else, and so ends nothing. Nor does a number of pages,
            // which the rows may meet by chance.
            Some(total) if rows == total && !self.is_repeat && !counts_pages => Onward::End,
            _ if self.rows > 0 => next,
            Some(total)
                if rows < total
                    && page_size.is_some_and(|size| pages.saturating_mul(size) < total)
                    && !self.is_repeat =>
            {
                next
            }
            Some(total) if rows < total => Onward::Short(format!("the source counts {total} rows and sent {rows}")),
            _ => Onward::End,
        }
    }

    fn cursor(&self, next: &NextCursor) -> Result<Option<Turn>> {
        let cursor = match (next, self.last_row) {
            (NextCursor::Path(path), _) => find(self.envelope, path).cloned(),
            (NextCursor::Header(name), _) => self.answer.header(name).map(Value::from),
            (NextCursor::LastRow(_), None) => None,
            (NextCursor::LastRow(field), Some(row)) => {
                let cursor = field.evaluate(Scope::new(row, self.now)).ok().filter(|cursor| !cursor.is_empty());
                let cursor = cursor.ok_or_else(|| {
                    Fault::permanent(format!("the page's last row has no `{}` to go on from", field.text()))
                        .remedy("Set `cursorField`, `cursorPath` or `cursorHeader` under `pagination`.")
                })?;
                Some(cursor.into_owned())
            }
        };
        Ok(match cursor.filter(|cursor| !cursor.is_empty()) {
            None | Some(Value::Bool(false)) => None,
            Some(Value::Text(text)) => Some(Turn::Cursor(self.redactor.seal(&text))),
            Some(other) => Some(Turn::JsonCursor(self.redactor.seal(&other.to_string()))),
        })
    }

    fn link(&self, link: Option<&str>) -> Result<Option<Turn>> {
        let Some(link) = link.filter(|link| !link.trim().is_empty()) else { return Ok(None) };
        Ok(Some(Turn::Link(self.redactor.seal(resolve(link, &self.answer.url, self.envelope)?.as_str()))))
    }

    /// A first page that leads nowhere may be the whole list, or the settings may be missing or misspelt.
    fn refuse_unread_pages(&self, pagination: Option<&Pagination>) -> Result<()> {
        let source_said_so = match pagination {
            Some(Pagination::Cursor { next: NextCursor::Path(path), .. } | Pagination::NextUrl { url: path }) => {
                find(self.envelope, path).is_some_and(|value| value.is_empty() || *value == Value::Bool(false))
            }
            _ => false,
        };
        let sign = signs::of_more(self.answer, self.envelope, self.rows).into_iter().next();
        let Some(signs::Sign { evidence, lead }) = sign.filter(|_| !source_said_so) else { return Ok(()) };
        let (trouble, verb) = match pagination {
            Some(_) => ("`pagination` finds no next page", "Correct it, perhaps to"),
            None => ("the action has no `pagination`", "Add"),
        };
        let noun = if self.rows == 1 { "row" } else { "rows" };
        Err(Fault::permanent(format!("the answer has {} {noun} and {evidence}, but {trouble}", self.rows))
            .remedy(format!("{verb} `pagination: {lead}`, or `pagination: {{ type: none }}` if this is all.")))
    }
}

/// Resolves a link as RFC 3986 says, against the OData context URL if the answer has one.
pub fn resolve(link: &str, request_url: &Url, envelope: &Value) -> Result<Url> {
    let context = envelope.get("@odata.context").or_else(|| envelope.get("@context")).and_then(Value::as_str);
    let context = context.filter(|context| context.contains("$metadata") && !link.starts_with('?'));
    let base = context.and_then(|context| request_url.join(context).ok());
    base.as_ref().unwrap_or(request_url).join(link).map_err(|error| {
        Fault::permanent("the next link is no valid address").caused_by(error).remedy("Check `pagination.urlPath`.")
    })
}

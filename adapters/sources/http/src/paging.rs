//! Decides which page follows an answer.

use inlet_expr::Scope;
use inlet_http::Answer;
use inlet_http::completeness::{Announced, Cause};
use inlet_http::hints::{self, PagingHint, PagingHints, SuggestedPaging};
use inlet_plan::{Action, NextCursor, Pagination, Total};
use inlet_value::path::find;
use inlet_value::{Fault, Instant, Redactor, Result, SealedText, Value, envelope};
use serde::{Deserialize, Serialize};
use url::Url;

use super::progress::Progress;
use super::request::PageValues;

/// Identifies a page other than the first.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PageToken {
    /// A page's number or an offset.
    Number(i64),
    Cursor(SealedText),
    /// A cursor that isn't text, as JSON.
    JsonCursor(SealedText),
    Link(SealedText),
}

pub enum NextPage {
    /// The next page, with the name of the hint that leads there if the source gave one.
    To(PageToken, Option<String>),
    /// The list ends, with any hint that more follows all the same.
    End(Cause, Option<PagingHint>),
}

/// What paging needs to know of an answer.
pub struct SeenPage<'a> {
    pub answer: &'a Answer,
    pub envelope: &'a Value,
    pub rows: u64,
    pub last_row: Option<&'a Value>,
    /// The list's progress, including this page.
    pub progress: &'a Progress,
    pub is_repeat: bool,
    /// The page has fewer rows than the one before it.
    pub is_shorter: bool,
    pub hints: &'a PagingHints,
    /// The total at `totalPath` or `totalHeader`.
    pub named_total: Option<&'a Announced>,
    pub now: Instant,
    pub redactor: &'a Redactor,
}

/// `position` is the number or cursor of a page other than the first.
pub fn page_values(pagination: Option<&Pagination>, position: Option<Value>) -> PageValues<'_> {
    let Some(request) = pagination.and_then(Pagination::page_request) else { return PageValues::default() };
    let position = position.or_else(|| pagination?.first_number().map(Value::from));
    let size = request.size_param.as_deref().zip(request.size.map(|size| Value::from(size.cast_signed())));
    let values = position.map(|position| (request.param.as_str(), position)).into_iter().chain(size).collect();
    PageValues { values, in_body: request.in_body }
}

/// How many rows to count for a page that an error rule dropped, and of which `readable` rows could be read.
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

/// `isLastPath` has the last word on whether the list goes on.
pub fn next_page(action: &Action, current: Option<&PageToken>, seen: &SeenPage<'_>) -> Result<NextPage> {
    let flag =
        action.is_last.as_ref().and_then(|path| Some((path.join("."), envelope::flag(find(seen.envelope, path)?)?)));
    let pagination = action.pagination.as_ref();
    match flag {
        None => by_type(pagination, current, seen),
        Some((_, true)) => Ok(NextPage::End(Cause::LastPage, None)),
        Some((name, false)) => Ok(match by_type(pagination, current, seen)? {
            NextPage::To(next, _) => NextPage::To(next, Some(name)),
            NextPage::End(cause, _) => {
                NextPage::End(cause, Some(PagingHint::of_value(&name, false, SuggestedPaging::Pages)))
            }
        }),
    }
}

fn by_type(pagination: Option<&Pagination>, current: Option<&PageToken>, seen: &SeenPage<'_>) -> Result<NextPage> {
    let number = if let Some(PageToken::Number(number)) = current { Some(*number) } else { None };
    let is_blank = |path| find(seen.envelope, path).is_some_and(|it| it.is_empty() || *it == Value::Bool(false));
    // The next page's token, the hint's name, and whether the source says explicitly that this is the last page.
    let (page_token, hint, is_said) = match pagination {
        Some(Pagination::None) => return Ok(NextPage::End(Cause::Declared, None)),
        Some(Pagination::Page { request, start, .. }) => {
            return Ok(seen.by_count(number.unwrap_or(*start).saturating_add(1), request.size, true));
        }
        Some(Pagination::Offset { request, start, .. }) => {
            let next = number.unwrap_or(*start).saturating_add(seen.rows.cast_signed());
            return Ok(seen.by_count(next, request.size, false));
        }
        Some(Pagination::Cursor { next, has_more, .. }) => {
            let has_more = has_more.as_ref().and_then(|path| Some((path, envelope::flag(find(seen.envelope, path)?)?)));
            match (has_more, seen.cursor(next)?, next) {
                (Some((_, false)), ..) => (None, None, true),
                (Some(_), None, _) => {
                    return Err(Fault::permanent("the source says that there are more rows, but gives no cursor")
                        .remedy("Check `cursorPath`, `cursorHeader` or `cursorField` against its answer."));
                }
                (Some((path, _)), cursor, _) => (cursor, Some(path.join(".")), false),
                (None, cursor, NextCursor::Path(path)) => (cursor, Some(path.join(".")), is_blank(path)),
                (None, cursor, NextCursor::Header(name)) => (cursor, Some(name.clone()), false),
                (None, cursor, NextCursor::LastRow(_)) => (cursor, seen.more_hint(), current.is_some()),
            }
        }
        Some(Pagination::NextUrl { url }) => {
            (seen.link(find(seen.envelope, url).and_then(Value::as_str))?, Some(url.join(".")), is_blank(url))
        }
        Some(Pagination::LinkHeader) => (seen.link(seen.answer.next_link())?, Some(hints::LINK.to_owned()), false),
        None => {
            let link = seen.answer.next_link().or_else(|| odata_next_link(seen.envelope));
            (seen.link(link)?, seen.more_hint(), false)
        }
    };
    if let Some(page_token) = page_token {
        return Ok(NextPage::To(page_token, hint));
    }
    let PagingHints { cursors, flags, says_no_more, .. } = seen.hints;
    let more = if is_said { flags.first() } else { seen.hints.more() };
    if current.is_some() || is_said || (*says_no_more && more.is_none()) {
        return Ok(NextPage::End(Cause::LastPage, more.cloned()));
    }
    let more = more.or(cursors.first().filter(|_| pagination.is_none() && seen.rows > 0));
    Ok(NextPage::End(Cause::NoNextPage { has_pagination: pagination.is_some() }, more.cloned()))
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
                !path.starts_with(records) && find(envelope, path).and_then(envelope::count) > Some(1)
            }
            Some(Total::Header(name)) => answer.header(name).and_then(|total| total.parse::<u64>().ok()) > Some(1),
            None => false,
        },
        Some(Pagination::Cursor { next, has_more, .. }) => {
            match (has_more.as_ref().and_then(|path| envelope::flag(find(envelope, path)?)), next) {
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
        || hints::of_more(answer, envelope, records, 1)
            .iter()
            .filter(|hint| !hint.is_weak && !action.overrule.covers(&hint.name))
            .any(|hint| match &hint.lead {
                SuggestedPaging::Link | SuggestedPaging::CursorHeader(_) | SuggestedPaging::TotalHeader(_) => true,
                _ => !records.is_empty() && !hint.name.starts_with(&inside),
            })
}

fn odata_next_link(envelope: &Value) -> Option<&str> {
    let v4 = ["@odata.nextLink", "@nextLink", "odata.nextLink"].into_iter().find_map(|name| envelope.get(name));
    v4.or_else(|| envelope.get("d")?.get("__next"))?.as_str()
}

impl SeenPage<'_> {
    /// A list that is paged by number or offset ends at an empty page. A total saves that last request only after a
    /// short page.
    fn by_count(&self, next: i64, size: Option<u64>, may_have_gaps: bool) -> NextPage {
        let Progress { pages, rows, .. } = *self.progress;
        let total = self.named_total.filter(|total| !total.is_lower_bound && !self.is_repeat);
        let goes_on = if self.rows > 0 {
            !total.is_some_and(|total| {
                // On a first page, any total may count that page alone.
                rows == total.rows
                    && self.is_shorter
                    && self.hints.more().is_none()
                    && self.hints.total().is_none_or(|it| it.rows <= rows)
            })
        } else {
            let is_due = |total: &Announced| size.is_some_and(|size| pages.saturating_mul(size).max(rows) < total.rows);
            may_have_gaps && total.is_some_and(is_due)
        };
        match goes_on {
            true => NextPage::To(PageToken::Number(next), self.more_hint()),
            // Many sources make up a next link for any page, so on an empty one only a flag counts.
            false => NextPage::End(Cause::LastPage, self.hints.flags.first().cloned()),
        }
    }

    fn more_hint(&self) -> Option<String> {
        self.hints.more().map(|hint| hint.name.clone())
    }

    /// Whether the answer repeats the cursor that it was asked with, even if it is the last answer.
    pub fn echoes(&self, pagination: Option<&Pagination>, current: Option<&PageToken>) -> bool {
        let Some(Pagination::Cursor { next, .. }) = pagination else { return false };
        current.is_some() && self.cursor(next).is_ok_and(|cursor| cursor.as_ref() == current)
    }

    fn cursor(&self, next: &NextCursor) -> Result<Option<PageToken>> {
        let cursor = match (next, self.last_row) {
            (NextCursor::Path(path), _) => find(self.envelope, path).cloned(),
            (NextCursor::Header(name), _) => self.answer.header(name).filter(|it| *it != "null").map(Value::from),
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
            Some(Value::Text(text)) => Some(PageToken::Cursor(self.redactor.seal(&text))),
            Some(other) => Some(PageToken::JsonCursor(self.redactor.seal(&other.to_string()))),
        })
    }

    fn link(&self, link: Option<&str>) -> Result<Option<PageToken>> {
        let Some(link) = link.filter(|link| !link.trim().is_empty()) else { return Ok(None) };
        Ok(Some(PageToken::Link(self.redactor.seal(resolve(link, &self.answer.url, self.envelope)?.as_str()))))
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

//! Reads the pages of one action with one set of arguments.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::Url;

use super::contents::{Contents, Found, Reading};
use super::decode::{self, Overflow};
use super::end::Shortfall;
use super::paging::{self, Onward, Seen, Turn};
use super::progress::Progress;
use super::request::{self, Prepared};
use super::rules::{self, Verdict};
use super::shelf::{Mark, Shelf, damaged};
use super::template::Arguments;
use super::{Context, End, Row, odata, signs};
use crate::expr::Expr;
use crate::fault::{Fault, Result};
use crate::http::{Answer, Patience, Request, Sent};
use crate::plan::{Action, Api};
use crate::value::{Value, json};

pub use super::contents::Wanted;

/// Without a limit, a source that answers every page with an ignored error would be read for ever.
const MAX_IGNORED_PAGES: u32 = 10;

pub struct Listing {
    pub context: Arc<Context>,
    pub prepared: Prepared,
    reading: Arc<Reading>,
}

/// Where a listing goes on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Place {
    /// How many windows of its job lie behind it.
    #[serde(skip_serializing_if = "is_default")]
    pub window: u64,
    /// `None` is the first page.
    #[serde(skip_serializing_if = "is_default")]
    turn: Option<Turn>,
    #[serde(skip_serializing_if = "is_default")]
    progress: Progress,
    #[serde(skip_serializing_if = "is_default")]
    pub patience: Patience,
    /// How often a pause has sent an `enrich` call back to its first page.
    #[serde(skip_serializing_if = "is_default")]
    pub restarts: u64,
    /// In a row.
    #[serde(skip_serializing_if = "is_default")]
    ignored_pages: u32,
    #[serde(flatten)]
    shortfall: Shortfall,
    #[serde(skip_serializing_if = "is_default")]
    staged: Option<Staged>,
}

/// The rest of a large answer, which comes before the next request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Staged {
    shelf: Shelf,
    next_part: u64,
    /// Set if the answer was the last.
    end: Option<End>,
}

#[derive(Default)]
pub struct Listed {
    pub rows: Vec<Row>,
    pub finished_parents: Vec<Value>,
    pub may_have_shifted: bool,
    pub ends_at_cap: Option<u64>,
    pub notices: Vec<String>,
    pub end: Option<End>,
    /// The answer was one value, not a list.
    pub is_single: bool,
    /// An error rule ends not just this listing, but the stream's read.
    pub ends_read: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Place {
    pub fn is_first_page(&self) -> bool {
        self.turn.is_none() && self.staged.is_none()
    }

    pub fn enter_next_window(&mut self, end: End) {
        *self = Self { window: self.window + 1, ..Self::default() };
        self.shortfall.note(end);
    }
}

impl Listed {
    pub fn ended(end: End) -> Self {
        Self { end: Some(end), ..Self::default() }
    }

    /// Takes in all but its end.
    pub fn append(&mut self, mut other: Self) {
        self.rows.append(&mut other.rows);
        self.finished_parents.append(&mut other.finished_parents);
        self.may_have_shifted |= other.may_have_shifted;
        self.ends_at_cap = self.ends_at_cap.or(other.ends_at_cap);
        self.notices.append(&mut other.notices);
        self.ends_read |= other.ends_read;
    }
}

impl Listing {
    pub async fn new(context: &Arc<Context>, action: &Arc<Action>, key: &[Expr], wanted: Wanted) -> Result<Self> {
        let prepared = Prepared::new(action.clone(), &context.session).await?;
        let redactor = context.session.redactor().clone();
        let reading = Reading { action: action.clone(), primary_key: key.to_vec(), wanted, now: context.now, redactor };
        Ok(Self { context: context.clone(), prepared, reading: Arc::new(reading) })
    }

    /// Reads the page at `place`, and moves `place` behind it.
    pub async fn page(&self, arguments: &Arguments, place: &mut Place) -> Result<Sent<Listed>> {
        let mut listed = match place.staged.take() {
            Some(staged) => self.staged_page(staged, place).await?,
            None => match self.fetch(arguments, place).await? {
                Sent::Answered(listed) => listed,
                later => return Ok(later),
            },
        };
        listed.end = listed.end.map(|end| place.shortfall.end().and(end));
        if let Api::OData { version, date_offset } = self.prepared.action.api {
            listed.rows.iter_mut().try_for_each(|row| odata::normalize(row, version, date_offset))?;
        }
        Ok(Sent::Answered(listed))
    }

    async fn fetch(&self, arguments: &Arguments, place: &mut Place) -> Result<Sent<Listed>> {
        let Context { session, deadline, .. } = &*self.context;
        let (request, may_have_shifted) = self.request(arguments, place.turn.as_ref()).await?;
        loop {
            let answer = match session.send(&request, &mut place.patience, *deadline).await? {
                Sent::Answered(answer) => Arc::new(answer),
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            let contents = self.reading.contents(&answer).await;
            match self.take(&answer, contents, place) {
                Ok((mut listed, overflow)) => {
                    if let Some(overflow) = overflow {
                        self.stage(overflow, &mut listed, place).await?;
                    }
                    return Ok(Sent::Answered(Listed { may_have_shifted, ..listed }));
                }
                Err(fault) => session.try_again(&request, &mut place.patience, &answer, fault)?,
            }
        }
    }

    /// Also says whether the request asks for a later page by its number or offset.
    async fn request(&self, arguments: &Arguments, turn: Option<&Turn>) -> Result<(Request, bool)> {
        let (session, pagination) = (&self.context.session, self.prepared.action.pagination.as_ref());
        let at = |place| self.prepared.request(session, arguments, &paging::page_values(pagination, place));
        let at_cursor = |cursor: Value| {
            let param = pagination.and_then(|pagination| pagination.page_request()).map(|request| &request.param);
            let is_numbered = param.is_some_and(|param| signs::is_page_param(param, &cursor.to_text()));
            Ok((at(Some(cursor))?, is_numbered))
        };
        match turn {
            None => Ok((at(None)?, false)),
            Some(Turn::Number(number)) => Ok((at(Some((*number).into()))?, true)),
            Some(Turn::Cursor(cursor)) => at_cursor(session.unseal(cursor).await?.into()),
            Some(Turn::JsonCursor(cursor)) => {
                at_cursor(json::parse(session.unseal(cursor).await?.as_bytes()).map_err(|_| damaged())?)
            }
            Some(Turn::Link(link)) => {
                let link = Url::parse(&session.unseal(link).await?).map_err(|_| damaged())?;
                let is_numbered = signs::is_numbered(&link);
                let mut request = at(None)?;
                // A token stands for the whole query, and some sources refuse to hear it again. A number can't.
                request::follow(&mut request, link, |name, value| {
                    let is_query = !signs::is_page_param(name, value) && !name.starts_with('$');
                    (is_numbered && is_query) || session.redactor().finds_secret_in(value)
                });
                Ok((request, is_numbered))
            }
        }
    }

    /// Leaves `place` as it is after a fault.
    fn take(&self, answer: &Answer, contents: Contents, place: &mut Place) -> Result<(Listed, Option<Overflow>)> {
        let (action, session) = (&self.prepared.action, &self.context.session);
        let Contents { envelope, found, mut sink } = contents;
        let is_numbered = matches!(place.turn, Some(Turn::Number(_)));
        let ignored = match rules::judge(action, answer, &envelope, is_numbered, session) {
            Verdict::Rows => None,
            Verdict::Ignore(reason) => Some(reason),
            Verdict::Empty => {
                let is_single = place.is_first_page();
                return Ok((Listed { is_single, ..Listed::ended(End::Complete) }, None));
            }
            Verdict::Finish(reason) => {
                return Ok((Listed { ends_read: true, ..Listed::ended(End::Limited(reason)) }, None));
            }
            Verdict::Fault(fault) => return Err(fault),
        };
        let is_list = |found| found == Found::List || (found == Found::NoRows && place.turn.is_some());
        if ignored.is_none() && !is_list(found?) {
            let rows: Vec<_> = self.reading.single_row(answer, &envelope)?.into_iter().collect();
            if place.turn.is_some() {
                return Err(Fault::permanent("a later page has a single value in place of the list of rows")
                    .remedy("If that marks the list's end, add a rule with `then: empty` under `errors`."));
            }
            let is_object = rows.iter().any(|row| matches!(row.value, Value::Object(_)));
            if is_object && paging::goes_on_behind_object(action, answer, &envelope) {
                return Err(Fault::permanent(
                    "the answer has an object in place of a list, and says that more follows",
                )
                .remedy("Point `records` at the list, or set `pagination: { type: none }` if this is all."));
            }
            return Ok((Listed { rows, is_single: true, ..Listed::ended(End::Complete) }, None));
        }

        let (pagination, turn) = (action.pagination.as_ref(), place.turn.as_ref());
        let mut progress = place.progress.clone();
        let rows = if ignored.is_some() { paging::assumed_rows(pagination, sink.count) } else { sink.count };
        let is_repeat = progress.count(rows, self.reading.digest(&sink, turn, ignored.is_some()));
        let (last_row, now, redactor) = (sink.last_row(), self.context.now, session.redactor());
        let seen = Seen { answer, envelope: &envelope, rows, last_row, progress: &progress, is_repeat, now, redactor };
        let ignored_pages = if ignored.is_some() { place.ignored_pages + 1 } else { 0 };
        let end = match (paging::onward(pagination, turn, &seen), &ignored) {
            (Ok(Onward::To(turn)), _) if ignored_pages < MAX_IGNORED_PAGES => {
                progress.check(&paging::suspect(pagination))?;
                (place.turn, place.patience, place.ignored_pages) = (Some(turn), Patience::default(), ignored_pages);
                None
            }
            (Err(fault), None) => return Err(fault),
            (Ok(Onward::Short(reason)), None) => Some(End::Incomplete(reason)),
            _ => Some(odata::cap_reached(action, progress.rows).map_or(End::Complete, End::Limited)),
        };
        place.progress = progress;
        if let Some(reason) = ignored {
            place.shortfall.note(End::Limited(reason));
            return Ok((Listed { end, ..Listed::default() }, None));
        }
        let overflow = sink.take_overflow();
        let is_usual_cap = |rows: &u64| [100, 250, 500, 1000, 2000, 5000, 10_000, 50_000, 100_000].contains(rows);
        let ends_at_cap = Some(place.progress.rows).filter(|rows| end.is_some() && is_usual_cap(rows));
        Ok((Listed { rows: sink.rows, ends_at_cap, end, ..Listed::default() }, overflow))
    }

    /// Staged pages let the read stop and go on without asking for the answer again, which may have changed.
    async fn stage(&self, overflow: Overflow, listed: &mut Listed, place: &mut Place) -> Result<()> {
        if self.context.is_sample {
            listed.end = Some(End::Limited("a preview reads only the start of a large answer".to_owned()));
            return Ok(());
        }
        let (mut shelf, mark) = (Shelf::default(), Mark::random());
        for page in overflow.into_pages()? {
            self.context.store.put(&shelf.add(&mark), &page?).await?;
        }
        place.staged = Some(Staged { shelf, next_part: 0, end: listed.end.take() });
        Ok(())
    }

    async fn staged_page(&self, mut staged: Staged, place: &mut Place) -> Result<Listed> {
        let rows = decode::rows_of_list(&self.context.store.get(&staged.shelf.name(staged.next_part)).await?)?;
        staged.next_part += 1;
        if staged.next_part == staged.shelf.parts() {
            return Ok(Listed { rows, end: staged.end, ..Listed::default() });
        }
        place.staged = Some(staged);
        Ok(Listed { rows, ..Listed::default() })
    }
}

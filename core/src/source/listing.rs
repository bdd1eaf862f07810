//! Reads the pages of one action with one set of arguments.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};
use url::Url;

use super::completeness::{self, Cause, Ending, Evidence};
use super::contents::{Contents, Found, Reading};
use super::decode::{self, Overflow};
use super::distinct::{self, Repeats};
use super::end::Shortfall;
use super::odata::Entry;
use super::page_zero::Check;
use super::paging::{self, Onward, Seen, Turn};
use super::progress::Progress;
use super::request::{self, Prepared};
use super::rules::{self, Verdict};
use super::scroll::Scroll;
use super::shelf::{Mark, Shelf, damaged};
use super::signs::{Sign, Signs};
use super::template::Arguments;
use super::{Context, End, Row, caps, odata, signs};
use crate::expr::Expr;
use crate::fault::{Fault, FaultKind, Result};
use crate::http::{Answer, Patience, Request, Sent, StatusCode};
use crate::plan::{Action, Api, NextCursor, Pagination};
use crate::value::{Digest, Value, json};

pub use super::contents::Wanted;

/// Without a limit, a source that answers every page with an ignored error would be read for ever.
const MAX_IGNORED_PAGES: u32 = 10;

pub struct Listing {
    pub context: Arc<Context>,
    pub prepared: Prepared,
    pub(super) reading: Arc<Reading>,
    /// One of its lists has shown that the source has no page 0.
    pub(super) counts_from_one: AtomicBool,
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
    #[serde(skip_serializing_if = "is_default")]
    evidence: Evidence,
    #[serde(skip_serializing_if = "is_default")]
    repeats: Repeats,
    #[serde(skip_serializing_if = "is_default")]
    scroll: Scroll,
    /// On the latest page, where the package names a total.
    #[serde(skip_serializing_if = "is_default")]
    page_rows: u64,
    /// Of page 1, where that may not be the first page.
    #[serde(skip_serializing_if = "is_default")]
    first_row: Option<Digest>,
    /// Set once paging is over.
    #[serde(skip_serializing_if = "is_default")]
    closing: Option<Closing>,
}

/// What is left to do after the last answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Closing {
    cause: Cause,
    more: Option<Sign>,
    check: Option<Check>,
}

/// The rest of a large answer, which comes before the next request.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Staged {
    shelf: Shelf,
    next_part: u64,
    /// Set if the answer was the last. The list is judged behind its last part.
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
        self.turn.is_none() && self.staged.is_none() && self.progress.rows == 0
    }

    fn is_behind_total(&self, status: StatusCode) -> bool {
        matches!(self.turn, Some(Turn::Number(_)))
            && !self.progress.has_repeats()
            && self.evidence.explains_refusal(self.progress.rows, status.as_u16())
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
        Ok(Self {
            context: context.clone(),
            prepared,
            reading: Arc::new(reading),
            counts_from_one: AtomicBool::new(false),
        })
    }

    /// Reads the page at `place`, and moves `place` behind it.
    pub async fn page(&self, arguments: &Arguments, place: &mut Place) -> Result<Sent<Listed>> {
        let is_checking = place.closing.as_ref().is_some_and(|closing| closing.check.is_some());
        let mut listed = match place.staged.take() {
            Some(staged) => self.staged_page(staged, place).await?,
            None if is_checking => Listed::ended(End::Complete),
            None => match self.fetch(arguments, place).await? {
                Sent::Answered(listed) => listed,
                later => return Ok(later),
            },
        };
        self.count_repeats(&listed, place).await?;
        if listed.end == Some(End::Complete)
            && let Sent::Later(delay) = self.close(arguments, &mut listed, place).await?
        {
            return Ok(Sent::Later(delay));
        }
        listed.end = listed.end.map(|end| place.shortfall.end().and(end));
        listed.rows.retain(|row| Entry::of(&row.value) != Entry::Link);
        if let Api::OData { version, date_offset } = self.prepared.action.api {
            listed.rows.iter_mut().try_for_each(|row| odata::normalize(row, version, date_offset))?;
        }
        Ok(Sent::Answered(listed))
    }

    /// Only a total can tell whether rows that came twice stand in the place of others.
    async fn count_repeats(&self, listed: &Listed, place: &mut Place) -> Result<()> {
        let Context { store, now, is_sample, .. } = &*self.context;
        if place.evidence.total.is_none() || listed.rows.is_empty() {
            return Ok(());
        }
        let has_others = place.repeats.has_spilled()
            || place.staged.is_some()
            || (listed.end.is_none() && place.evidence.expects_more_than(place.progress.rows));
        let digests = distinct::digests(&listed.rows, &self.reading.primary_key, *now);
        place.repeats.add(digests, Some(store).filter(|_| has_others && !is_sample)).await
    }

    /// Gives the last page its true end, or takes that away if a request is still to be made.
    async fn close(&self, arguments: &Arguments, listed: &mut Listed, place: &mut Place) -> Result<Sent<()>> {
        let (action, session) = (&self.prepared.action, &self.context.session);
        let (rows, pages) = (place.progress.rows, place.progress.filled_pages());
        let closing = place.closing.get_or_insert_default();
        if let Some(check) = closing.check.as_mut().filter(|_| !self.counts_from_one.load(Ordering::Relaxed)) {
            if !listed.rows.is_empty() {
                listed.end = None;
                return Ok(Sent::Answered(()));
            }
            if let Sent::Later(delay) = self.check_page_zero(arguments, check, &mut place.patience).await? {
                return Ok(Sent::Later(delay));
            }
        }
        let mut caps = Vec::new();
        // The size of a list within a row is the package's to choose.
        let is_within_row = self.reading.wanted == Wanted::Anything;
        if rows > 0 && !is_within_row {
            caps = caps::of_request(action, &self.request(arguments, None).await?.0);
            match &action.pagination {
                None | Some(Pagination::None) => {}
                Some(paging) => {
                    caps.retain(|cap| cap.is_of_list && paging.page_request().is_none_or(|_| cap.name != "$top"))
                }
            }
        }
        let repeated_rows = place.repeats.count(&self.context.store).await?;
        let ending =
            Ending { rows, repeated_rows, pages, cause: closing.cause.clone(), more: closing.more.clone(), caps };
        match completeness::judge(&place.evidence, &ending, &action.overrule) {
            Ok(judgement) => {
                (listed.end, listed.ends_at_cap) =
                    (Some(judgement.end), judgement.ends_at_cap.filter(|_| !is_within_row));
                Ok(Sent::Answered(()))
            }
            Err(fault) => Err(session.blame(&self.request(arguments, None).await?.0, fault)),
        }
    }

    async fn fetch(&self, arguments: &Arguments, place: &mut Place) -> Result<Sent<Listed>> {
        let Context { session, deadline, store, .. } = &*self.context;
        let (request, may_have_shifted) = self.request(arguments, place.turn.as_ref()).await?;
        place.scroll.count_request(store).await?;
        loop {
            let answer = match session.send(&request, &mut place.patience, *deadline).await? {
                Sent::Answered(answer) => Arc::new(answer),
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            let contents = self.reading.contents(&answer).await;
            let is_ruled = rules::rule_for(&self.prepared.action, &answer, &contents.envelope).is_some();
            match self.take(&answer, contents, place) {
                Ok((mut listed, overflow)) => {
                    if self.prepared.has_credentials && !session.is_own(&answer.url) {
                        place.evidence.other_origin.get_or_insert_with(|| answer.url.origin().ascii_serialization());
                    }
                    if let Some(overflow) = overflow {
                        self.stage(overflow, &mut listed, place).await?;
                    }
                    return Ok(Sent::Answered(Listed { may_have_shifted, ..listed }));
                }
                // Some sources refuse the page behind the last, which is asked for in case the total is too low.
                Err(fault)
                    if fault.kind() == FaultKind::Permanent && !is_ruled && place.is_behind_total(answer.status) =>
                {
                    self.end_paging(place, Cause::LastPage, None);
                    return Ok(Sent::Answered(Listed::ended(End::Complete)));
                }
                Err(fault) => session.try_again(&request, &mut place.patience, &answer, fault)?,
            }
        }
    }

    /// Also says whether the request asks for a later page by its number or offset.
    pub(super) async fn request(&self, arguments: &Arguments, turn: Option<&Turn>) -> Result<(Request, bool)> {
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
                self.end_paging(place, Cause::Rule(answer.status.as_u16()), None);
                return Ok((Listed { is_single, ..Listed::ended(End::Complete) }, None));
            }
            Verdict::Finish(reason) => {
                place.shortfall.note(End::Limited(reason));
                place.evidence.has_ignored_page = true;
                self.end_paging(place, Cause::LastPage, None);
                return Ok((Listed { ends_read: true, ..Listed::ended(End::Complete) }, None));
            }
            Verdict::Fault(fault) => return Err(fault),
        };
        let is_list = |found| found == Found::List || (found == Found::NoRows && place.turn.is_some());
        let records = self.reading.records();
        let has_envelope = !records.is_empty() || !matches!(found, Ok(Found::NoList));
        let beside_rows = if has_envelope && ignored.is_none() { &envelope } else { &Value::Null };
        let mut signs = Signs::read(answer, beside_rows, &records, &action.overrule);
        if ignored.is_none() && !is_list(found?) {
            let rows: Vec<_> = self.reading.single_row(answer, &envelope)?.into_iter().collect();
            // OData's lone entity is the answer itself.
            if action.records.is_empty() {
                signs = Signs::default();
            }
            rules::refuse_failure(&signs, &envelope, session)?;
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
            place.evidence.partial = signs.partial;
            place.evidence.is_partial_content =
                answer.status == StatusCode::PARTIAL_CONTENT && !signs::has_all_bytes(answer);
            return Ok((Listed { rows, is_single: true, ..Listed::ended(End::Complete) }, None));
        }

        rules::refuse_failure(&signs, &envelope, session)?;

        let (pagination, turn) = (action.pagination.as_ref(), place.turn.as_ref());
        let total = pagination.and_then(Pagination::total).filter(|total| !action.overrule.covers(&total.name()));
        let named_total = total.and_then(|total| signs.read_named_total(total, answer, beside_rows));
        let mut progress = place.progress.clone();
        let rows = if ignored.is_some() { paging::assumed_rows(pagination, sink.count) } else { sink.count };
        let is_repeat = progress.count(rows, self.reading.digest(&sink, turn, ignored.is_some()));
        // Others answer the page behind the last with the last.
        if is_repeat && rows > 0 && ignored.is_none() && place.is_behind_total(StatusCode::NOT_FOUND) {
            self.end_paging(place, Cause::LastPage, None);
            return Ok((Listed::ended(End::Complete), None));
        }
        let seen = Seen {
            answer,
            envelope: &envelope,
            rows,
            last_row: sink.last_row(),
            progress: &progress,
            is_repeat,
            is_shorter: rows < place.page_rows,
            signs: &signs,
            named_total: named_total.as_ref(),
            now: self.context.now,
            redactor: session.redactor(),
        };
        let ignored_pages = if ignored.is_some() { place.ignored_pages + 1 } else { 0 };
        let onward = match paging::onward(pagination, turn, &seen) {
            Ok(onward @ Onward::To(..)) if ignored_pages < MAX_IGNORED_PAGES => {
                progress.check(&paging::suspect(pagination))?;
                onward
            }
            _ if ignored.is_some() => Onward::End(Cause::LastPage, None),
            onward => onward?,
        };
        let is_reused = matches!(&onward, Onward::To(next, _) if Some(next) == turn) || seen.echoes(pagination, turn);

        let evidence = &mut place.evidence;
        evidence.has_repeated_cursor |=
            (place.patience.may_have_acted || place.scroll.is_overtaken) && (is_reused || place.scroll.is_reused);
        if ignored.is_none() {
            let is_range = signs::has_row_range(answer) && (rows == 0 || matches!(onward, Onward::To(..)));
            evidence.is_partial_content |=
                answer.status == StatusCode::PARTIAL_CONTENT && !is_range && !signs::has_all_bytes(answer);
            signs.total().into_iter().for_each(|total| evidence.note_total(total.clone(), rows));
            evidence.pages = signs.pages.filter(|(_, pages)| *pages > 0).or(evidence.pages.take());
            evidence.partial = evidence.partial.take().or(signs.partial);
        }
        evidence.has_ignored_page |= ignored.is_some();
        if turn.is_none() && self.may_have_page_zero() {
            place.first_row = sink.rows.first().map(|row| self.reading.identity(row));
        }
        (place.progress, place.page_rows) = (progress, if named_total.is_some() { rows } else { 0 });
        let end = match onward {
            Onward::To(next, promise) => {
                self.follow_cursor(place, &next, is_reused);
                (place.turn, place.evidence.promise) = (Some(next), promise);
                (place.patience, place.ignored_pages) = (Patience::default(), ignored_pages);
                None
            }
            Onward::End(cause, more) => {
                self.end_paging(place, cause, more);
                Some(End::Complete)
            }
        };
        if let Some(reason) = ignored {
            place.shortfall.note(End::Limited(reason));
            return Ok((Listed { end, ..Listed::default() }, None));
        }
        let overflow = sink.take_overflow();
        Ok((Listed { rows: sink.rows, end, ..Listed::default() }, overflow))
    }

    /// Only its first use shows whether a cursor names its place, so requests are counted until it has changed.
    fn follow_cursor(&self, place: &mut Place, next: &Turn, is_reused: bool) {
        let pagination = self.prepared.action.pagination.as_ref();
        let is_ours = matches!(next, Turn::Number(_))
            || matches!(pagination, Some(Pagination::Cursor { next: NextCursor::LastRow(_), .. }));
        let is_first = place.turn.is_none();
        let is_reused = is_reused || (is_first && pagination.is_some_and(Pagination::is_scroll));
        if is_ours || !(is_first || is_reused) {
            return place.scroll.end();
        }
        place.scroll.go_on(is_reused, !self.context.is_sample);
    }

    fn may_have_page_zero(&self) -> bool {
        matches!(&self.prepared.action.pagination, Some(Pagination::Page { request, .. }) if !request.has_start)
    }

    fn end_paging(&self, place: &mut Place, cause: Cause, more: Option<Sign>) {
        let Evidence { has_ignored_page, .. } = place.evidence;
        let is_open =
            self.may_have_page_zero() && !has_ignored_page && !place.evidence.total_agrees(place.progress.rows);
        place.closing = Some(Closing { cause, more, check: is_open.then_some(Check::PageZero(place.first_row)) });
        place.patience = Patience::default();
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

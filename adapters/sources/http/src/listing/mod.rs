//! Reads the pages of one action with one set of arguments.

mod close;
mod page_zero;
mod repeated_page;
mod take;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use inlet_expr::Expr;
use inlet_http::completeness::{Cause, Evidence};
use inlet_http::{Answer, Request, RetryState, StatusCode, hints};
use inlet_plan::{Api, Format, Query};
use inlet_ports::{End, RowKind, Sent, Shortfall, SourcePage, SpillStore};
use inlet_value::{Digest, Fault, FaultKind, Result, SealedText, Value, envelope, json};
use serde::{Deserialize, Serialize};
use url::Url;

use super::contents::{AnswerReader, ExpectedShape, whole_body};
use super::distinct::Repeats;
use super::paging::{self, PageToken};
use super::progress::Progress;
use super::request::{self, PreparedAction};
use super::rules::{self, AnswerVerdict};
use super::scroll::Scroll;
use super::template::RequestArguments;
use crate::export::ExportPosition;
use crate::token::TokenPlace;
use crate::{HttpShared, SpilledAnswer};
use close::Closing;

pub struct PagedList {
    pub shared: Arc<HttpShared>,
    pub prepared: PreparedAction,
    pub(super) reading: Arc<AnswerReader>,
    /// Set if the answers give the next watermark.
    pub token_place: Option<TokenPlace>,
    /// An earlier list of this action has shown that the source has no page 0.
    counts_from_one: AtomicBool,
}

/// Where the reading of a list resumes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListPosition {
    /// How many of the reader's windows are finished.
    #[serde(skip_serializing_if = "is_default")]
    pub window: u64,
    /// `None` is the first page.
    #[serde(skip_serializing_if = "is_default")]
    #[serde(rename = "turn")]
    page_token: Option<PageToken>,
    #[serde(skip_serializing_if = "is_default")]
    progress: Progress,
    #[serde(skip_serializing_if = "is_default")]
    #[serde(rename = "patience")]
    pub retry_state: RetryState,
    /// How often a pause has sent an `enrich` call back to its first page.
    #[serde(skip_serializing_if = "is_default")]
    restarts: u64,
    /// How many pages in a row an error rule has ignored.
    #[serde(skip_serializing_if = "is_default")]
    ignored_pages: u32,
    #[serde(flatten)]
    shortfall: Shortfall,
    #[serde(skip_serializing_if = "is_default")]
    staged: Option<SpilledAnswer>,
    #[serde(skip_serializing_if = "is_default")]
    evidence: Evidence,
    #[serde(skip_serializing_if = "is_default")]
    repeats: Repeats,
    #[serde(skip_serializing_if = "is_default")]
    scroll: Scroll,
    /// The row count of the latest page, if the package names a total.
    #[serde(skip_serializing_if = "is_default")]
    page_rows: u64,
    /// The digest of the first row of page 1, if the source may also have a page 0.
    #[serde(skip_serializing_if = "is_default")]
    first_row: Option<Digest>,
    /// Set once paging is over.
    #[serde(skip_serializing_if = "is_default")]
    closing: Option<Closing>,
    /// The latest token that an answer has given for the next delta.
    #[serde(skip_serializing_if = "is_default")]
    pub token: Option<SealedText>,
    /// The source has refused the watermark's token, so the list is read in full.
    #[serde(skip_serializing_if = "is_default")]
    pub is_resync: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub export: ExportPosition,
    /// The rows of all windows and parts so far, if the source applies `maxRecords`.
    #[serde(skip_serializing_if = "is_default")]
    pub all_rows: u64,
    /// The status with which the source has just refused the first page.
    #[serde(skip)]
    pub refused_with: Option<u16>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ListPosition {
    /// Whether a total has announced any rows.
    pub fn expects_rows(&self) -> bool {
        self.evidence.expects_more_than(0)
    }

    pub fn is_first_page(&self) -> bool {
        self.page_token.is_none() && self.staged.is_none() && self.progress.rows == 0 && self.export.part == 0
    }

    fn is_behind_total(&self, status: StatusCode) -> bool {
        matches!(self.page_token, Some(PageToken::Number(_)))
            && !self.progress.has_repeats()
            && self.evidence.explains_refusal(self.progress.rows, status.as_u16())
    }

    /// See [`inlet_ports::Reader::restart`].
    pub fn restart(&mut self) -> u64 {
        let restarts = self.restarts + u64::from(!self.is_first_page());
        *self = Self { restarts, retry_state: std::mem::take(&mut self.retry_state), ..Self::default() };
        restarts
    }

    pub fn enter_next_window(&mut self, end: End) {
        *self = Self { window: self.window + 1, all_rows: self.all_rows, ..Self::default() };
        self.shortfall.note(end);
    }

    pub fn enter_next_part(&mut self, end: End, export: ExportPosition) {
        *self = Self { window: self.window, all_rows: self.all_rows, export, ..Self::default() };
        self.shortfall.note(end);
    }
}

impl PagedList {
    pub async fn new(shared: &Arc<HttpShared>, query: &Query, key: &[Expr], wanted: ExpectedShape) -> Result<Self> {
        let (action, prepared) = (&query.action, PreparedAction::new(query, &shared.session).await?);
        let redactor = shared.session.redactor().clone();
        let reading = AnswerReader {
            action: action.clone(),
            primary_key: key.to_vec(),
            columns: shared.columns.clone(),
            wanted,
            now: shared.now,
            redactor,
        };
        Ok(Self {
            shared: shared.clone(),
            prepared,
            reading: Arc::new(reading),
            token_place: None,
            counts_from_one: AtomicBool::new(false),
        })
    }

    /// Reads the page at `position`, and moves `position` past it.
    pub async fn page(&self, arguments: &RequestArguments, position: &mut ListPosition) -> Result<Sent<SourcePage>> {
        let is_checking = position.closing.as_ref().is_some_and(Closing::has_check);
        let mut listed = match position.staged.take() {
            Some(staged) => {
                staged.next_page(&self.shared.store, self.reading.only_properties(), &mut position.staged).await?
            }
            None if is_checking => SourcePage::ended(End::Complete),
            None => match self.fetch(arguments, position).await? {
                Sent::Answered(listed) => listed,
                later => return Ok(later),
            },
        };
        self.count_repeats(&listed, position).await?;
        if listed.end == Some(End::Complete)
            && let Sent::Later(delay) = self.close(arguments, &mut listed, position).await?
        {
            return Ok(Sent::Later(delay));
        }
        listed.end = listed.end.map(|end| position.shortfall.end().and(end));
        listed.rows.retain(|row| RowKind::of(&row.value) != RowKind::Link);
        if let Api::OData { version, date_offset } = self.prepared.action.api {
            listed.rows.iter_mut().try_for_each(|row| inlet_formats::odata::normalize(row, version, date_offset))?;
        }
        Ok(Sent::Answered(listed))
    }

    async fn fetch(&self, arguments: &RequestArguments, position: &mut ListPosition) -> Result<Sent<SourcePage>> {
        let HttpShared { session, deadline, store, .. } = &*self.shared;
        let (request, may_have_shifted) = self.request(arguments, position.page_token.as_ref()).await?;
        position.scroll.count_request(store).await?;
        loop {
            let answer = match session.send(&request, &mut position.retry_state, *deadline).await? {
                Sent::Answered(answer) => Arc::new(answer),
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            let contents = self.reading.contents(&answer).await;
            let is_ruled = rules::rule_for(&self.prepared.action, &answer, &contents.envelope).is_some();
            let throttle = rules::graphql_throttle(&self.prepared.action, &contents.envelope);
            position.refused_with = Some(answer.status.as_u16()).filter(|_| !is_ruled && position.is_first_page());
            match self.take(&answer, contents, position) {
                Ok((mut listed, overflow)) => {
                    // An export's result is often a signed download.
                    let is_named = position.export.is_reading();
                    if self.prepared.has_credentials && !session.is_own(&answer.url) && !is_named {
                        position.evidence.other_origin.get_or_insert_with(|| answer.url.origin().ascii_serialization());
                    }
                    if let Some(overflow) = overflow {
                        let store = Some(store).filter(|_| !self.shared.is_sample);
                        position.staged = SpilledAnswer::of(overflow, &mut listed, store).await?;
                    }
                    return Ok(Sent::Answered(SourcePage { may_have_shifted, ..listed }));
                }
                // Some sources refuse the page after the last, which is asked for in case the total is too low.
                Err(fault)
                    if fault.kind() == FaultKind::Permanent && !is_ruled && position.is_behind_total(answer.status) =>
                {
                    self.end_paging(position, Cause::LastPage, None);
                    return Ok(Sent::Answered(SourcePage::ended(End::Complete)));
                }
                Err(fault) => self.try_again(&request, &mut position.retry_state, (&answer, throttle), fault)?,
            }
        }
    }

    fn try_again(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        (answer, throttle): (&Answer, Option<Option<Duration>>),
        fault: Fault,
    ) -> Result<()> {
        let session = &self.shared.session;
        match throttle.filter(|_| fault.kind() == FaultKind::Transient) {
            Some(asked) => session.wait_out_success(request, retry_state, (answer, asked), fault),
            None => session.try_again(request, retry_state, answer, fault),
        }
    }

    /// For an action that lists no rows: its successful answer, with the body as a value.
    pub async fn answer(
        &self,
        arguments: &RequestArguments,
        retry_state: &mut RetryState,
    ) -> Result<Sent<(Request, Arc<Answer>, Value)>> {
        let (HttpShared { session, deadline, .. }, action) = (&*self.shared, &self.prepared.action);
        let (mut request, _) = self.request(arguments, None).await?;
        // The whole body is the value.
        request.is_streamed &= action.format != Format::Json;
        loop {
            let answer = match session.send(&request, retry_state, *deadline).await? {
                Sent::Answered(answer) => Arc::new(answer),
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            let body = whole_body(&answer).unwrap_or_default();
            let fault = match rules::judge(action, &answer, &body, false, session) {
                AnswerVerdict::Fault(fault) => fault,
                _ if !answer.status.is_success() => session.refusal(&answer),
                _ => {
                    *retry_state = RetryState::default();
                    return Ok(Sent::Answered((request, answer, body)));
                }
            };
            self.try_again(&request, retry_state, (&answer, rules::graphql_throttle(action, &body)), fault)?;
        }
    }

    /// Builds the request for a page, and also returns whether it asks for a later page by its number or offset.
    async fn request(&self, arguments: &RequestArguments, page_token: Option<&PageToken>) -> Result<(Request, bool)> {
        let (session, pagination) = (&self.shared.session, self.prepared.action.pagination.as_ref());
        let at = |position| self.prepared.request(session, arguments, &paging::page_values(pagination, position));
        let at_cursor = |cursor: Value| {
            let param = pagination.and_then(|pagination| pagination.page_request()).map(|request| &request.param);
            let is_numbered = param.is_some_and(|param| envelope::is_page_param(param, &cursor.to_text()));
            Ok((at(Some(cursor))?, is_numbered))
        };
        let at_link = |link: Url| {
            let is_numbered = hints::is_numbered(&link);
            let mut request = at(None)?;
            // A link with a token stands for the whole query, and some sources refuse the query's parameters beside it.
            // A link with a page number still needs them.
            request::follow(&mut request, link, |name, value| {
                let is_query = !envelope::is_page_param(name, value) && !name.starts_with('$');
                (is_numbered && is_query) || session.redactor().finds_secret_in(value)
            });
            Ok((request, is_numbered))
        };
        match page_token {
            None if let Some(link) = &arguments.link => Ok((at_link(link.clone())?.0, false)),
            None => Ok((at(None)?, false)),
            Some(PageToken::Number(number)) => Ok((at(Some((*number).into()))?, true)),
            Some(PageToken::Cursor(cursor)) => at_cursor(session.unseal(cursor).await?.into()),
            Some(PageToken::JsonCursor(cursor)) => {
                at_cursor(json::parse(session.unseal(cursor).await?.as_bytes()).map_err(|_| SpillStore::damaged())?)
            }
            Some(PageToken::Link(link)) => {
                at_link(Url::parse(&session.unseal(link).await?).map_err(|_| SpillStore::damaged())?)
            }
        }
    }
}

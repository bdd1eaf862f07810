//! Reads the pages of one stream for one partition and window, and judges whether they were all.

use std::sync::Arc;

use inlet_http::completeness::{self, Cause, Evidence, ListEnding};
use inlet_http::hints::{self, PagingHint};
use inlet_http::{Answer, Session};
use inlet_manifest::{Context, CursorWindow, DeclarativeStream, LastPage, NextPageToken, Partition};
use inlet_ports::{End, ReadPurpose, Sent, Shortfall, SourcePage, SpillStore};
use inlet_source_http::{Progress, Repeats, SpilledAnswer, digests};
use inlet_value::{Digest, Fault, Result, SealedText, Value, json};
use serde::{Deserialize, Serialize};

use crate::exchange::{ExchangeAttempts, ExchangeOutcome};
use crate::list::ManifestList;
use crate::records::{DecodedAnswer, FoundRecords};

pub struct StreamPages<'a> {
    pub list: &'a ManifestList,
    pub stream: &'a DeclarativeStream,
    pub session: Arc<Session>,
    pub slice: Partition,
    pub window: Option<CursorWindow>,
    /// With the slice.
    pub context: Context,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PagePosition {
    /// As JSON. `None` for the first page.
    token: Option<SealedText>,
    /// The page before was short, so this one only shows whether that was the last.
    is_doubtful: bool,
    attempts: ExchangeAttempts,
    progress: Progress,
    evidence: Evidence,
    repeats: Repeats,
    spilled: Option<SpilledAnswer>,
    /// The hint in the last answer that more follows.
    more: Option<PagingHint>,
    /// The list has ended where it was meant to, so its rows needn't add up.
    is_cut: bool,
    #[serde(flatten)]
    shortfall: Shortfall,
}

impl PagePosition {
    pub fn is_first_page(&self) -> bool {
        self.token.is_none() && self.spilled.is_none()
    }

    pub fn restarted(&self) -> Self {
        Self { attempts: self.attempts.clone(), ..Self::default() }
    }
}

impl<'a> StreamPages<'a> {
    pub async fn new(
        list: &'a ManifestList,
        stream: &'a DeclarativeStream,
        slice: Partition,
        window: Option<CursorWindow>,
    ) -> Result<Self> {
        let (session, context) =
            (list.shared.session(&stream.requester).await?, list.shared.context.with_slice(&slice));
        Ok(Self { list, stream, session, slice, window, context })
    }

    pub async fn next(&self, position: &mut PagePosition) -> Result<Sent<SourcePage>> {
        let shared = &self.list.shared;
        let mut page = match position.spilled.take() {
            Some(spilled) => spilled.next_page(&shared.store, None, &mut position.spilled).await?,
            None => match self.fetch(position).await? {
                Sent::Answered(page) => page,
                later => return Ok(later),
            },
        };
        if position.evidence.total.is_some() && !page.rows.is_empty() {
            let has_others = position.repeats.has_spilled() || page.end.is_none();
            let digests = digests(&page.rows, &self.list.primary_key, shared.scope.now);
            position.repeats.add(digests, shared.spill_store().filter(|_| has_others)).await?;
        }
        if page.end == Some(End::Complete) {
            let ending = ListEnding {
                rows: position.progress.rows,
                repeated_rows: position.repeats.count(&shared.store).await?,
                pages: position.progress.filled_pages(),
                cause: if position.is_cut { Cause::Declared } else { Cause::LastPage },
                more: position.more.take(),
                caps: self.caps(position.progress.filled_pages())?,
            };
            let judgement = completeness::judge(&position.evidence, &ending, &self.list.action.overrule)?;
            (page.end, page.ends_at_cap) = (Some(position.shortfall.end().and(judgement.end)), judgement.ends_at_cap);
        }
        Ok(Sent::Answered(page))
    }

    async fn fetch(&self, position: &mut PagePosition) -> Result<Sent<SourcePage>> {
        let mut token = None;
        if let Some(sealed) = &position.token {
            token =
                Some(json::parse(self.session.unseal(sealed).await?.as_bytes()).map_err(|_| SpillStore::damaged())?);
        }
        let (answer, mut contents, hints) = match self
            .exchange(token.as_ref(), position.is_doubtful, &mut position.attempts)
            .await?
        {
            Sent::Later(delay) => return Ok(Sent::Later(delay)),
            Sent::Answered(ExchangeOutcome::Records(all)) => *all,
            Sent::Answered(ExchangeOutcome::Ended(doubt)) => {
                position.is_cut = doubt.is_some() && !position.is_doubtful;
                doubt.into_iter().for_each(|(name, reason)| position.shortfall.note(self.list.doubt(&name, &reason)));
                return Ok(Sent::Answered(SourcePage::ended(End::Complete)));
            }
        };
        if contents.records.has_undecided {
            let reason = "a record lacks what the manifest's filter asks about, and is left out";
            position.shortfall.note(self.list.doubt("recordFilter", reason));
        }
        let rows = contents.records.count;
        let digest = contents.records.digest.unwrap_or_else(|| Digest::of_text(&format!("{token:?}")));
        // Some sources answer a request for the page after the last with the last page again.
        if position.is_doubtful && (rows == 0 || position.progress.repeats_short_page(rows, digest, Some(u64::MAX))) {
            position.more = position.more.take().filter(|_| rows > 0);
            return Ok(Sent::Answered(SourcePage::ended(End::Complete)));
        }
        position.progress.count(rows, digest);
        self.note_evidence(&answer, &hints, rows, &mut position.evidence);
        let is_vouched = hints.says_no_more || position.evidence.total_agrees(position.progress.rows);
        let is_numbered = self.stream.paginator.as_ref().is_some_and(|paginator| paginator.is_numbered());
        let may_have_shifted = is_numbered && token.is_some();
        position.is_cut = contents.records.has_older && self.stream.cursor.as_ref().is_some_and(|it| it.is_data_feed);
        let next = match self.next_page(&contents, token.as_ref())? {
            _ if position.is_cut => None,
            NextPageToken::To(next) => Some((next, false)),
            NextPageToken::Doubtful(next) if !is_vouched && !self.list.action.overrule.covers("shortPage") => {
                Some((next, true))
            }
            NextPageToken::Doubtful(_) | NextPageToken::End => None,
        };
        if next.is_some() {
            let remedy = "Check the manifest's `paginator` against the source's documentation.";
            position
                .progress
                .check("the manifest's paging")
                .map_err(|it| Fault::permanent(it.without_remedy()).remedy(remedy))?;
        }
        position.more = hints.more().cloned().filter(|_| rows > 0);
        position.token =
            next.as_ref().map(|(next, _)| self.session.redactor().seal(&next.to_string())).or(position.token.take());
        (position.is_doubtful, position.attempts) =
            (next.as_ref().is_some_and(|next| next.1), ExchangeAttempts::default());
        let is_single = matches!(contents.found, Ok(FoundRecords::Single));
        let (overflow, end) = (contents.records.sink.take_overflow(), next.is_none().then_some(End::Complete));
        let mut page =
            SourcePage { rows: contents.records.sink.rows, end, may_have_shifted, is_single, ..SourcePage::default() };
        if let Some(overflow) = overflow {
            position.spilled = SpilledAnswer::of(overflow, &mut page, self.list.shared.spill_store()).await?;
        }
        Ok(Sent::Answered(page))
    }

    fn next_page(&self, contents: &DecodedAnswer, token: Option<&Value>) -> Result<NextPageToken> {
        let paginator = self.stream.paginator.as_ref().filter(|_| self.list.purpose != ReadPurpose::OneRow);
        let (context, records) = (&contents.context, &contents.records);
        let seen = LastPage { context, token, records: records.count, last_record: records.sink.last_row() };
        paginator.map_or(Ok(NextPageToken::End), |paginator| paginator.next_page(seen))
    }

    fn note_evidence(&self, answer: &Answer, hints: &hints::PagingHints, rows: u64, evidence: &mut Evidence) {
        evidence.is_partial_content |= hints::is_partial_content(answer) && !hints::has_row_range(answer);
        evidence.note_hints(hints, rows);
        if self.session.has_credentials() && !self.session.is_own(&answer.url) {
            evidence.other_origin.get_or_insert_with(|| answer.url.origin().ascii_serialization());
        }
    }
}

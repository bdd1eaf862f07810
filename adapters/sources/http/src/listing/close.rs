//! Ends a list: gathers the evidence by which its completeness is judged.

use std::sync::atomic::Ordering;

use inlet_http::RetryState;
use inlet_http::caps::Cap;
use inlet_http::completeness::{self, Cause, ListEnding};
use inlet_http::hints::PagingHint;
use inlet_plan::Pagination;
use inlet_ports::{Sent, SourcePage};
use inlet_value::{Digest, Result};
use serde::{Deserialize, Serialize};

use super::page_zero::PageZeroCheck;
use super::{ListPosition, PagedList};
use crate::contents::ExpectedShape;
use crate::template::RequestArguments;
use crate::{HttpShared, caps, distinct};

/// What is left to do after the last answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Closing {
    cause: Cause,
    more: Option<PagingHint>,
    check: Option<PageZeroCheck>,
    /// The digest of the first row, if the first page has come twice and paging is yet to be seen working.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeated_first: Option<Digest>,
}

impl Closing {
    pub fn has_check(&self) -> bool {
        self.check.is_some() || self.repeated_first.is_some()
    }
}

impl PagedList {
    pub(super) fn may_have_page_zero(&self) -> bool {
        matches!(&self.prepared.action.pagination, Some(Pagination::Page { request, .. }) if !request.has_start)
    }

    pub(super) fn end_paging(&self, position: &mut ListPosition, cause: Cause, more: Option<PagingHint>) {
        let is_open = self.may_have_page_zero()
            && !position.evidence.has_ignored_page
            && !position.evidence.total_agrees(position.progress.rows);
        let check = is_open.then_some(PageZeroCheck::PageZero(position.first_row));
        position.closing = Some(Closing { cause, more, check, repeated_first: None });
        position.retry_state = RetryState::default();
    }

    /// Repeats are counted only if there is a total, since only a total shows whether they have displaced other rows.
    pub(super) async fn count_repeats(&self, listed: &SourcePage, position: &mut ListPosition) -> Result<()> {
        let HttpShared { store, now, is_sample, .. } = &*self.shared;
        if position.evidence.total.is_none() || listed.rows.is_empty() {
            return Ok(());
        }
        let has_others = position.repeats.has_spilled()
            || position.staged.is_some()
            || (listed.end.is_none() && position.evidence.expects_more_than(position.progress.rows));
        let digests = distinct::digests(&listed.rows, &self.reading.primary_key, *now);
        position.repeats.add(digests, Some(store).filter(|_| has_others && !is_sample)).await
    }

    /// Sets the judged end on the last page, or clears its end if a request is still to be made.
    pub(super) async fn close(
        &self,
        arguments: &RequestArguments,
        listed: &mut SourcePage,
        position: &mut ListPosition,
    ) -> Result<Sent<()>> {
        let (action, session) = (&self.prepared.action, &self.shared.session);
        let (rows, pages) = (position.progress.rows, position.progress.filled_pages());
        let closing = position.closing.get_or_insert_default();
        if let Some(first) = closing.repeated_first {
            if let Sent::Later(delay) = self.check_second_row(arguments, first, &mut position.retry_state).await? {
                return Ok(Sent::Later(delay));
            }
            closing.repeated_first = None;
        }
        if let Some(check) = closing.check.as_mut().filter(|_| !self.counts_from_one.load(Ordering::Relaxed)) {
            if !listed.rows.is_empty() {
                listed.end = None;
                return Ok(Sent::Answered(()));
            }
            if let Sent::Later(delay) = self.check_page_zero(arguments, check, &mut position.retry_state).await? {
                return Ok(Sent::Later(delay));
            }
        }
        // The size of a list within a row is the package's to choose.
        let is_within_row = self.reading.wanted == ExpectedShape::Anything;
        let caps = if rows > 0 && !is_within_row { self.caps(arguments).await? } else { Vec::new() };
        let repeated_rows = position.repeats.count(&self.shared.store).await?;
        let ending =
            ListEnding { rows, repeated_rows, pages, cause: closing.cause.clone(), more: closing.more.clone(), caps };
        match completeness::judge(&position.evidence, &ending, &action.overrule) {
            Ok(judgement) => {
                (listed.end, listed.ends_at_cap) =
                    (Some(judgement.end), judgement.ends_at_cap.filter(|_| !is_within_row));
                Ok(Sent::Answered(()))
            }
            Err(fault) => Err(session.with_request(&self.request(arguments, None).await?.0, fault)),
        }
    }

    pub async fn caps(&self, arguments: &RequestArguments) -> Result<Vec<Cap>> {
        let action = &self.prepared.action;
        let mut caps = caps::of_request(action, &self.request(arguments, None).await?.0);
        // Under `pagination`, a size is a page size. So is `$top` when it is used with an offset.
        if let Some(paging) = action.pagination.as_ref().filter(|paging| !matches!(paging, Pagination::None)) {
            caps.retain(|cap| cap.is_of_list && !(cap.name == "$top" && paging.page_request().is_some()));
        }
        Ok(caps)
    }
}

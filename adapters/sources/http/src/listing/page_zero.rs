//! Finds out whether a source numbers its pages from 0, when the package doesn't set `start` and no total shows it.

use std::sync::atomic::Ordering;

use inlet_http::{Request, RetryState};
use inlet_ports::Sent;
use inlet_value::{Digest, Fault, Result, Row};
use serde::{Deserialize, Serialize};

use super::PagedList;
use crate::paging::PageToken;
use crate::template::RequestArguments;

/// The request that comes next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PageZeroCheck {
    /// Ask for page 0. Holds the digest of the row that page 1 began with.
    PageZero(Option<Digest>),
    /// Ask for page 1 again, since the list may have changed after it was read. Holds the digest of the row that page 0
    /// began with.
    PageOne(Digest),
}

impl PagedList {
    /// Fails if page 0 has rows of its own. A source that counts from 1 refuses it, or answers it as page 1 or with
    /// no rows.
    pub(super) async fn check_page_zero(
        &self,
        arguments: &RequestArguments,
        check: &mut PageZeroCheck,
        retry_state: &mut RetryState,
    ) -> Result<Sent<()>> {
        loop {
            let number = i64::from(matches!(check, PageZeroCheck::PageOne(_)));
            let (request, _) = self.request(arguments, Some(&PageToken::Number(number))).await?;
            // Many servers turn page 0 into a negative offset, and answer 500.
            let rows = match self.rows_for(&request, retry_state, number == 0).await? {
                Sent::Answered(rows) => rows,
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            let has = |wanted: Digest| rows.iter().any(|row| self.reading.identity(row) == wanted);
            match (*check, rows.first()) {
                (PageZeroCheck::PageZero(None), None) => return Ok(Sent::Answered(())),
                (PageZeroCheck::PageZero(_), None) => break,
                (PageZeroCheck::PageZero(Some(row)) | PageZeroCheck::PageOne(row), _) if has(row) => break,
                (PageZeroCheck::PageZero(_), Some(first)) => {
                    *check = PageZeroCheck::PageOne(self.reading.identity(first))
                }
                (PageZeroCheck::PageOne(_), _) => {
                    return Err(Fault::permanent("the source has a page 0, whose rows a read from page 1 leaves out")
                        .remedy("Set `start: 0` under `pagination`, or `start: 1` if that is the first page."));
                }
            }
        }
        self.counts_from_one.store(true, Ordering::Relaxed);
        Ok(Sent::Answered(()))
    }

    /// The rows that a check's request gets, and none if it is refused.
    pub(super) async fn rows_for(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        is_500_refusal: bool,
    ) -> Result<Sent<Vec<Row>>> {
        let session = &self.shared.session;
        loop {
            let answer = match session.send(request, retry_state, self.shared.deadline).await? {
                Sent::Answered(answer) => answer,
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            if answer.is_retryable() && !(is_500_refusal && answer.status.as_u16() == 500) {
                session.try_again(request, retry_state, &answer, session.refusal(&answer))?;
                continue;
            }
            *retry_state = RetryState::default();
            let is_success = answer.status.is_success();
            let rows = self.reading.contents(&answer.into()).await.sink.rows;
            return Ok(Sent::Answered(if is_success { rows } else { Vec::new() }));
        }
    }
}

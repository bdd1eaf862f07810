//! Processes one answer of a list: its rows, its evidence, and the page that follows.

use inlet_formats::Overflow;
use inlet_http::completeness::Cause;
use inlet_http::hints::{self, PagingHints};
use inlet_http::{Answer, RetryState, StatusCode};
use inlet_plan::{NextCursor, Pagination};
use inlet_ports::{End, SourcePage};
use inlet_value::{Fault, Result, Value, path};

use super::{ListPosition, PagedList};
use crate::contents::{Contents, FoundRows};
use crate::paging::{self, NextPage, PageToken, SeenPage};
use crate::rules::{self, AnswerVerdict};

/// Without a limit, a source that answers every page with an ignored error would be read for ever.
const MAX_IGNORED_PAGES: u32 = 10;

impl PagedList {
    /// Leaves `position` as it is after a fault.
    pub(super) fn take(
        &self,
        answer: &Answer,
        contents: Contents,
        position: &mut ListPosition,
    ) -> Result<(SourcePage, Option<Overflow>)> {
        let (action, session) = (&self.prepared.action, &self.shared.session);
        let Contents { envelope, found, mut sink } = contents;
        let is_numbered = matches!(position.page_token, Some(PageToken::Number(_)));
        let ignored = match rules::judge(action, answer, &envelope, is_numbered, session) {
            AnswerVerdict::Rows => None,
            AnswerVerdict::Ignore(reason) => Some(reason),
            AnswerVerdict::Empty => {
                let is_single = position.is_first_page();
                self.end_paging(position, Cause::Rule(answer.status.as_u16()), None);
                return Ok((SourcePage { is_single, ..SourcePage::ended(End::Complete) }, None));
            }
            AnswerVerdict::Finish(reason) => {
                position.shortfall.note(End::Limited(reason));
                position.evidence.has_ignored_page = true;
                self.end_paging(position, Cause::LastPage, None);
                return Ok((SourcePage { ends_read: true, ..SourcePage::ended(End::Complete) }, None));
            }
            AnswerVerdict::Fault(fault) => return Err(fault),
        };
        let is_list = |found| found == FoundRows::List || (found == FoundRows::NoRows && position.page_token.is_some());
        let records = self.reading.records();
        // Without `records`, a lone row is the answer itself, and its properties are its own.
        let is_own = action.records.is_empty() && matches!(found, Ok(FoundRows::NoList));
        let beside_rows = if ignored.is_none() && !is_own { &envelope } else { &Value::Null };
        let mut hints = PagingHints::read(answer, beside_rows, &records, &action.overrule);
        if ignored.is_none() && sink.count == 0 && path::find(&envelope, &records).is_none_or(Value::is_empty) {
            hints.read_delay(answer, &action.overrule);
        }
        if ignored.is_none() && !is_list(found?) {
            return Ok((self.take_single(answer, &envelope, hints, position)?, None));
        }
        rules::refuse_failure(&hints, &envelope, session)?;

        let (pagination, page_token) = (action.pagination.as_ref(), position.page_token.as_ref());
        let total = pagination.and_then(Pagination::total).filter(|total| !action.overrule.covers(&total.name()));
        let named_total = total.and_then(|total| hints.read_named_total(total, answer, beside_rows));
        let mut progress = position.progress.clone();
        let rows = if ignored.is_some() { paging::assumed_rows(pagination, sink.count) } else { sink.count };
        let digest = self.reading.digest(&sink, page_token, ignored.is_some());
        let size = pagination.and_then(Pagination::page_request).and_then(|request| request.size);
        let is_past_end = is_numbered && progress.repeats_short_page(rows, digest, size);
        let is_repeat = progress.count(rows, digest);
        // Some sources answer a request for the page after the last with the last page again.
        let is_behind_total = position.is_behind_total(StatusCode::NOT_FOUND);
        if is_repeat && rows > 0 && ignored.is_none() && (is_past_end || is_behind_total) {
            self.end_paging(position, Cause::LastPage, None);
            if let Some(closing) = position.closing.as_mut().filter(|_| progress.pages == 2 && !is_behind_total) {
                // No source cuts its lists after one row.
                closing.repeated_first = sink.rows.first().filter(|_| rows > 1).map(|row| self.reading.identity(row));
            }
            return Ok((SourcePage::ended(End::Complete), None));
        }
        let seen = SeenPage {
            answer,
            envelope: &envelope,
            rows,
            last_row: sink.last_row(),
            progress: &progress,
            is_repeat,
            is_shorter: rows < position.page_rows,
            hints: &hints,
            named_total: named_total.as_ref(),
            now: self.shared.now,
            redactor: session.redactor(),
        };
        let ignored_pages = if ignored.is_some() { position.ignored_pages + 1 } else { 0 };
        let next_page = match paging::next_page(action, page_token, &seen) {
            Ok(next_page @ NextPage::To(..)) if ignored_pages < MAX_IGNORED_PAGES => {
                progress.check(&paging::suspect(pagination))?;
                next_page
            }
            _ if ignored.is_some() => NextPage::End(Cause::LastPage, None),
            next_page => next_page?,
        };
        let is_reused = matches!(&next_page, NextPage::To(next, _) if Some(next) == page_token)
            || seen.echoes(pagination, page_token);

        if let Some(found) = self.token_place.as_ref().filter(|_| ignored.is_none()) {
            position.token = found.token_in(answer, &envelope, session.redactor())?.or(position.token.take());
        }
        let evidence = &mut position.evidence;
        evidence.has_repeated_cursor |= (position.retry_state.may_have_acted || position.scroll.is_overtaken)
            && (is_reused || position.scroll.is_reused);
        if ignored.is_none() {
            let is_range = hints::has_row_range(answer) && (rows == 0 || matches!(next_page, NextPage::To(..)));
            evidence.is_partial_content |= hints::is_partial_content(answer) && !is_range;
            evidence.note_hints(&hints, rows);
        }
        evidence.has_ignored_page |= ignored.is_some();
        if page_token.is_none() && self.may_have_page_zero() {
            position.first_row = sink.rows.first().map(|row| self.reading.identity(row));
        }
        (position.progress, position.page_rows) = (progress, if named_total.is_some() { rows } else { 0 });
        let end = match next_page {
            NextPage::To(next, more_hint) => {
                self.follow_cursor(position, &next, is_reused);
                (position.page_token, position.evidence.more_hint) = (Some(next), more_hint);
                (position.retry_state, position.ignored_pages) = (RetryState::default(), ignored_pages);
                None
            }
            NextPage::End(cause, more) => {
                self.end_paging(position, cause, more);
                Some(End::Complete)
            }
        };
        if let Some(reason) = ignored {
            position.shortfall.note(End::Limited(reason));
            return Ok((SourcePage { end, ..SourcePage::default() }, None));
        }
        let overflow = sink.take_overflow();
        Ok((SourcePage { rows: sink.rows, notices: sink.notices, end, ..SourcePage::default() }, overflow))
    }

    /// For an answer that has one value in place of a list.
    fn take_single(
        &self,
        answer: &Answer,
        envelope: &Value,
        hints: PagingHints,
        position: &mut ListPosition,
    ) -> Result<SourcePage> {
        let may_pass = |fault: Fault| match hints.failure {
            Some(_) => Fault::transient(fault.without_remedy()).remedy("Run again when the source is back."),
            None => fault,
        };
        let rows: Vec<_> = self.reading.single_row(answer, envelope).map_err(may_pass)?.into_iter().collect();
        rules::refuse_failure(&hints, envelope, &self.shared.session)?;
        if position.page_token.is_some() {
            return Err(Fault::permanent("a later page has a single value in place of the list of rows")
                .remedy("If that marks the list's end, add a rule with `then: empty` under `errors`."));
        }
        let is_object = rows.iter().any(|row| matches!(row.value, Value::Object(_)));
        if is_object && paging::goes_on_behind_object(&self.prepared.action, answer, envelope) {
            return Err(Fault::permanent("the answer has an object in place of a list, and says that more follows")
                .remedy("Point `records` at the list, or set `pagination: { type: none }` if this is all."));
        }
        position.evidence.partial = hints.partial;
        position.evidence.is_partial_content = hints::is_partial_content(answer);
        Ok(SourcePage { rows, is_single: true, ..SourcePage::ended(End::Complete) })
    }

    /// Only the first use of a cursor shows whether it identifies a position, so requests are counted until the cursor
    /// has changed.
    fn follow_cursor(&self, position: &mut ListPosition, next: &PageToken, is_reused: bool) {
        let pagination = self.prepared.action.pagination.as_ref();
        let is_ours = matches!(next, PageToken::Number(_))
            || matches!(pagination, Some(Pagination::Cursor { next: NextCursor::LastRow(_), .. }));
        let is_first = position.page_token.is_none();
        let is_reused = is_reused || (is_first && pagination.is_some_and(Pagination::is_scroll));
        if is_ours || !(is_first || is_reused) {
            return position.scroll.end();
        }
        position.scroll.go_on(is_reused, !self.shared.is_sample);
    }
}

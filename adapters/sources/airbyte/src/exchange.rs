//! Sends a page's request until its answer settles something.

use inlet_http::caps::{self, Cap};
use inlet_http::hints::PagingHints;
use inlet_http::{Answer, Method, Request, RetryState};
use inlet_manifest::{PlannedBody, PlannedRequest, Resolution, ResponseAction};
use inlet_ports::{ReadPurpose, Sent};
use inlet_source_http::refuse_failure;
use inlet_value::{Fault, FaultKind, Result, Value, path};
use serde::{Deserialize, Serialize};

use crate::paging::StreamPages;
use crate::records::{DecodedAnswer, FoundRecords};

pub enum ExchangeOutcome {
    Records(Box<(Answer, DecodedAnswer, PagingHints)>),
    Ended(Option<NamedDoubt>),
}

enum PageVerdict {
    Records(PagingHints),
    End(Option<NamedDoubt>),
}

/// Why rows may be missing: a name for `overrule`, and the reason.
type NamedDoubt = (String, String);

#[derive(Default, Clone, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExchangeAttempts {
    pub retry_state: RetryState,
    /// The attempts that got an answer.
    count: u32,
}

fn request_of(PlannedRequest { method, url, params, headers, body }: PlannedRequest) -> Result<Request> {
    let method = [Method::GET, Method::POST].into_iter().find(|known| known.as_str() == method);
    let mut request =
        Request::new(method.ok_or_else(|| Fault::permanent("a manifest may only send GET and POST"))?, url);
    params.iter().for_each(|(name, value)| request.add_param(name, value));
    headers.iter().try_for_each(|(name, value)| request.set_header(name, value))?;
    match body {
        Some(PlannedBody::Json(value)) => request.set_json(&value),
        Some(PlannedBody::Form(fields)) => request.set_form(fields),
        Some(PlannedBody::Text(text)) => request.body = Some(text.into()),
        None => {}
    }
    Ok(request)
}

impl StreamPages<'_> {
    /// The limits on a list whose rows took this many pages.
    pub fn caps(&self, pages: u64) -> Result<Vec<Cap>> {
        if self.list.purpose == ReadPurpose::OneRow {
            return Ok(Vec::new());
        }
        let caps = caps::of_request(&request_of(self.stream.request(&self.context, &self.slice, None)?)?);
        let Some(paginator) = &self.stream.paginator else { return Ok(caps) };
        let mut of_list = Vec::new();
        for cap in caps {
            // With an offset, `$top` is a page size too. But no page size takes several pages to reach.
            let may_be_page_size = pages <= 1 && (!cap.is_of_list || cap.name == "$top" && paginator.is_numbered());
            if !may_be_page_size && !paginator.sends_size(&self.context, &cap.name, cap.rows)? {
                of_list.push(cap);
            }
        }
        Ok(of_list)
    }

    /// `is_doubtful` says that the page before may well have been the last.
    pub async fn exchange(
        &self,
        token: Option<&Value>,
        is_doubtful: bool,
        attempts: &mut ExchangeAttempts,
    ) -> Result<Sent<ExchangeOutcome>> {
        let request = request_of(self.stream.request(&self.context, &self.slice, token)?)?;
        let (session, handler) = (&self.session, &self.stream.requester.error_handler);
        loop {
            let answer =
                match session.send(&request, &mut attempts.retry_state, self.list.shared.scope.deadline).await? {
                    Sent::Answered(answer) => answer,
                    Sent::Later(delay) => return Ok(Sent::Later(delay)),
                };
            let contents = self.contents(&answer)?;
            let said =
                || if answer.status.is_success() { contents.envelope.to_string() } else { answer.lossy_text().into() };
            let resolution = handler.resolve(answer.status.as_u16(), &contents.context, said)?;
            let pause = handler.pause(attempts.count, &contents.context.at(session.now()), |name| answer.header(name));
            let is_throttled = resolution.as_ref().map_or(answer.is_throttled(), |it| {
                it.action == ResponseAction::RateLimited || answer.is_throttled() && it.action == ResponseAction::Retry
            });
            let fault = match self.judge(&answer, &contents, resolution, is_doubtful) {
                Ok(PageVerdict::Records(hints)) => {
                    return Ok(Sent::Answered(ExchangeOutcome::Records((answer, contents, hints).into())));
                }
                Ok(PageVerdict::End(doubt)) => return Ok(Sent::Answered(ExchangeOutcome::Ended(doubt))),
                Err(fault) => fault,
            };
            attempts.count += 1;
            let is_throttled = is_throttled && fault.kind() == FaultKind::Transient;
            if let Err(fault) =
                session.try_again_after(&request, &mut attempts.retry_state, (&answer, is_throttled, pause), fault)
            {
                let doubt = || {
                    (
                        "shortPage".to_owned(),
                        format!("a short page couldn't be confirmed as the last: {}", fault.without_remedy()),
                    )
                };
                return if is_doubtful {
                    Ok(Sent::Answered(ExchangeOutcome::Ended(Some(doubt()))))
                } else {
                    Err(fault)
                };
            }
        }
    }

    fn judge(
        &self,
        answer: &Answer,
        contents: &DecodedAnswer,
        resolution: Option<Resolution>,
        is_doubtful: bool,
    ) -> Result<PageVerdict> {
        let (status, action) = (answer.status.as_u16(), &self.list.action);
        let refusal = |kind, message: &str| {
            let said = self.session.refusal(answer).without_remedy();
            let advice = self.session.redactor().excerpt(message);
            Fault::new(kind, said).remedy(if advice.is_empty() {
                "Check `config`, and the rights of its credentials.".into()
            } else {
                format!("The manifest says: {advice}")
            })
        };
        let is_behind_end =
            is_doubtful && answer.status.is_client_error() && !answer.is_retryable() && ![401, 403].contains(&status);
        let has_records = contents.records.count > 0;
        match resolution.as_ref().map(|it| (it.action, it.message.as_str())) {
            _ if is_behind_end || self.list.purpose == ReadPurpose::OneRow && [404, 410].contains(&status) => {
                return Ok(PageVerdict::End(None));
            }
            Some((ResponseAction::Fail, message)) => return Err(refusal(FaultKind::Permanent, message)),
            Some((ResponseAction::Retry | ResponseAction::RateLimited, message)) => {
                return Err(refusal(FaultKind::Transient, message));
            }
            Some((action, _)) if action == ResponseAction::Ignore || !answer.status.is_success() && !has_records => {
                let said = self.session.refusal(answer).without_remedy();
                return Ok(PageVerdict::End(Some((
                    format!("ignored{status}"),
                    format!("the manifest ignores that {said}"),
                ))));
            }
            None if !answer.status.is_success() => {
                return Err(refusal(answer.fault_kind(), ""));
            }
            _ => {}
        }
        let found = *contents.found.as_ref().map_err(|fault| Fault::new(fault.kind(), fault.to_string()))?;
        // The properties of a lone record are its own, and say nothing about a list.
        let beside =
            if found == FoundRecords::Single && contents.path.is_empty() { &Value::Null } else { &contents.envelope };
        let mut hints = PagingHints::read(answer, beside, &contents.path, &action.overrule);
        if !has_records {
            hints.read_delay(answer, &action.overrule);
        }
        if is_doubtful && !has_records && hints.failure.is_none() {
            return Ok(PageVerdict::Records(hints));
        }
        if resolution.is_none() {
            refuse_failure(&hints, &contents.envelope, &self.session)?;
        }
        if found == FoundRecords::Nothing && !action.may_lack_records {
            let place =
                if contents.path.is_empty() { String::new() } else { format!(" at `{}`", contents.path.join(".")) };
            let said = self.session.redactor().excerpt(&answer.explanation());
            let others = path::lists_in(&contents.envelope)
                .first()
                .map(|list| format!(" It has a list at `{list}`."))
                .unwrap_or_default();
            return Err(Fault::permanent(format!("the answer has no records{place}: {said}")).remedy(format!(
                "Check `config`.{others} If this means a list without rows, add `{{ key: {}, absentRecords: empty }}` to the connector's `actions`.", action.key
            )));
        }
        Ok(PageVerdict::Records(hints))
    }
}

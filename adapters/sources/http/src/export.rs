//! `job`: starts an export, polls it, and reads the parts of its result.

use std::sync::Arc;
use std::time::Duration;

use inlet_expr::Expr;
use inlet_http::{Answer, RetryState, StatusCode, UnpagedEvidence, caps};
use inlet_plan::{ExportId, ExportJob, JOB_ID, Overrule, PART, Query};
use inlet_ports::{End, Sent, SourcePage};
use inlet_value::path::find;
use inlet_value::{Fault, Instant, Result, SealedText, Value, envelope};
use serde::{Deserialize, Serialize};

use crate::contents::ExpectedShape;
use crate::listing::{ListPosition, PagedList};
use crate::template::{Filling, RequestArguments};
use crate::{HttpShared, token};

pub struct Export {
    job: Arc<ExportJob>,
    poll: PagedList,
    result: PagedList,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ExportPosition {
    /// The export's id, and when it was started.
    started: Option<(SealedText, Instant)>,
    polls: u32,
    /// What the latest status has said about the result, and the rows of all its parts so far.
    evidence: UnpagedEvidence,
    rows: u64,
    /// How many parts have been read.
    pub part: u64,
    /// The part that is being read, and whether it is the last. The export is polled again before each, since its
    /// result may have expired, and a signed address soon does.
    current: Option<(SealedText, bool)>,
}

enum ExportState {
    Running,
    /// The part to read next, and whether it is the last.
    Ready(String, bool),
    Empty,
}

impl ExportPosition {
    pub fn is_reading(&self) -> bool {
        self.current.is_some()
    }
}

impl Export {
    pub async fn new(
        shared: &Arc<HttpShared>,
        job: &Arc<ExportJob>,
        key: &[Expr],
        shape: ExpectedShape,
    ) -> Result<Self> {
        let list = async |action: &Arc<_>| PagedList::new(shared, &Query::of(Arc::clone(action)), key, shape).await;
        Ok(Self { job: job.clone(), poll: list(&job.poll).await?, result: list(&job.result).await? })
    }

    /// `start` and `arguments` make the request that starts the export.
    pub async fn page(
        &self,
        start: &PagedList,
        arguments: &RequestArguments,
        position: &mut ListPosition,
    ) -> Result<Sent<SourcePage>> {
        let HttpShared { session, is_sample, .. } = &*start.shared;
        loop {
            let Some((id, started_at)) = position.export.started.clone() else {
                let (request, answer, body) = match start.answer(arguments, &mut position.retry_state).await? {
                    Sent::Answered(answered) => answered,
                    Sent::Later(delay) => return Ok(Sent::Later(delay)),
                };
                let id = self.id_in(&answer, &body).map_err(|fault| session.with_request(&request, fault))?;
                position.export.started = Some((session.redactor().seal(&id), session.now()));
                continue;
            };
            let id = session.unseal(&id).await?;
            if let Some((part, is_last)) = position.export.current.clone() {
                let asking = self.arguments(&self.result, arguments, &id, Some(&session.unseal(&part).await?));
                let mut sent = self.read_part(&asking, is_last, position).await?;
                if let Sent::Answered(page) = &mut sent {
                    position.export.rows += page.rows.len() as u64;
                    if let Some(end) = page.end.take() {
                        page.end = Some(end.and(self.end(start, arguments, &position.export).await?));
                    }
                }
                return Ok(sent);
            }
            let asking = self.arguments(&self.poll, arguments, &id, None);
            let (request, answer, body) = match self.poll.answer(&asking, &mut position.retry_state).await? {
                Sent::Answered(answered) => answered,
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            let with_request = |fault| session.with_request(&request, fault);
            position.export.evidence = self.evidence_in(start, &body);
            match self.state(&answer, &body, position.export.part).map_err(with_request)? {
                ExportState::Ready(part, is_last) => {
                    position.export.current = Some((session.redactor().seal(&part), is_last))
                }
                ExportState::Empty => {
                    return Ok(Sent::Answered(SourcePage::ended(self.end(start, arguments, &position.export).await?)));
                }
                ExportState::Running if session.now() - started_at > self.job.timeout => {
                    let cause = format!("the export isn't done after {} minutes", self.job.timeout.num_minutes());
                    return Err(with_request(
                        Fault::permanent(cause)
                            .remedy("Raise the job's `timeoutMinutes`, or check its `done` and `failed`."),
                    ));
                }
                ExportState::Running => {
                    let pause = Duration::from_secs(1 << position.export.polls.min(12)).min(self.job.interval);
                    position.export.polls += 1;
                    position.retry_state = RetryState::due_at(session.now() + pause);
                    if !is_sample {
                        return Ok(Sent::Later(pause));
                    }
                }
            }
        }
    }

    /// The hints in a status, apart from the properties that the job gives a meaning of its own.
    fn evidence_in(&self, start: &PagedList, status: &Value) -> UnpagedEvidence {
        let own = self.job.parts.iter().chain([&self.job.status]).map(|path| path.join("."));
        let overruled = [start, &self.poll].into_iter().flat_map(|list| list.prepared.action.overrule.0.clone());
        UnpagedEvidence::of(status, &Overrule(own.chain(overruled).collect()))
    }

    /// What the status and the request that started the export say about all its rows.
    async fn end(&self, start: &PagedList, arguments: &RequestArguments, export: &ExportPosition) -> Result<End> {
        let capped = caps::end_of(&start.caps(arguments).await?, export.rows, &start.prepared.action.overrule);
        Ok(export.evidence.end(export.rows, "the export's").and(capped))
    }

    async fn read_part(
        &self,
        arguments: &RequestArguments,
        is_last: bool,
        position: &mut ListPosition,
    ) -> Result<Sent<SourcePage>> {
        let mut sent = self.result.page(arguments, position).await?;
        if let Sent::Answered(page @ SourcePage { ends_read: false, .. }) = &mut sent
            && !is_last
            && let Some(end) = page.end.take()
        {
            // A source cuts its parts at a round number of rows.
            page.ends_at_cap = None;
            let next = ExportPosition { part: position.export.part + 1, current: None, ..position.export.clone() };
            position.enter_next_part(end, next);
        }
        Ok(sent)
    }

    /// Of the stream's arguments, a later request gets those that it has placeholders for.
    fn arguments(&self, list: &PagedList, given: &RequestArguments, id: &str, part: Option<&str>) -> RequestArguments {
        let mut arguments = RequestArguments::default();
        given
            .iter()
            .filter(|(name, _)| list.prepared.placed.contains(*name))
            .for_each(|(name, it)| arguments.set(name, it.clone()));
        arguments.set(JOB_ID, Filling::Data(id.into()));
        arguments.set(PART, Filling::Data(part.unwrap_or_default().into()));
        arguments.link = token::link(part.unwrap_or(id));
        arguments
    }

    fn id_in(&self, answer: &Answer, body: &Value) -> Result<String> {
        let (id, place) = match &self.job.id {
            ExportId::Path(path) => {
                (find(body, path).filter(|id| is_scalar(id)).map(|id| id.to_text().into_owned()), path.join("."))
            }
            ExportId::Header(name) => {
                let id = answer.header(name).map(|id| {
                    answer.url.join(id).ok().filter(|_| id.contains('/')).map_or(id.to_owned(), String::from)
                });
                (id, name.clone())
            }
        };
        id.ok_or_else(|| {
            Fault::permanent(format!("the answer names no export at `{place}`: {}", self.said(answer, None)))
                .remedy("Check the request, and the job's `idPath` or `idHeader`.")
        })
    }

    /// `read` is the number of parts that have been read.
    fn state(&self, answer: &Answer, body: &Value, read: u64) -> Result<ExportState> {
        let job = &*self.job;
        let Some(status) = find(body, &job.status).filter(|status| is_scalar(status)).map(Value::to_text) else {
            if answer.status == StatusCode::ACCEPTED {
                return Ok(ExportState::Running);
            }
            let cause = format!("the answer has no status at `{}`: {}", job.status.join("."), self.said(answer, None));
            return Err(Fault::permanent(cause).remedy("Check the job's `statusPath`."));
        };
        let is_among = |words: &[String]| words.iter().any(|word| word.eq_ignore_ascii_case(&status));
        if is_among(&job.failed) || read > 0 && !is_among(&job.done) {
            let message = job.message.as_ref().and_then(|path| find(body, path)).filter(|message| !message.is_empty());
            return Err(Fault::permanent(format!(
                "the export has the status {status}: {}",
                self.said(answer, message)
            ))
            .remedy("Correct the request if that is the cause, and run again."));
        }
        if !is_among(&job.done) {
            return Ok(ExportState::Running);
        }
        let Some(path) = &job.parts else { return Ok(ExportState::Ready(String::new(), true)) };
        let text = |part: &Value| Some(part.to_text().into_owned()).filter(|_| is_scalar(part));
        let (count, part) = match find(body, path).unwrap_or(&Value::Null) {
            Value::Null if job.result.may_lack_records => (0, None),
            Value::List(parts) => (parts.len() as u64, parts.get(read as usize).and_then(text)),
            parts if let Some(count) = envelope::count(parts) => (count, Some((job.first_part + read).to_string())),
            only => (1, text(only)),
        };
        match part.filter(|_| read < count) {
            Some(part) => Ok(ExportState::Ready(part, read + 1 == count)),
            None if count == 0 && read == 0 => Ok(ExportState::Empty),
            None => Err(Fault::permanent(format!("the export's status has no {}part at `{}`", if read > 0 { "further " } else { "" }, path.join("."))).remedy(
                "Point `partsPath` at a number, an address or a list. If null there means no rows, set `absentRecords: empty` on the result's action.",
            )),
        }
    }

    fn said(&self, answer: &Answer, message: Option<&Value>) -> String {
        let text = message.map_or_else(|| answer.explanation(), |message| message.to_text().into_owned());
        self.poll.shared.session.redactor().excerpt(&text)
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_empty() && !matches!(value, Value::List(_) | Value::Object(_))
}

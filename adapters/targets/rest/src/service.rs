//! Requests to a target: those that can be repeated freely, and those that can't.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use inlet_http::{Answer, HttpClient, Method, Request, RetryState, Session, StatusCode};
use inlet_plan::Endpoint;
use inlet_ports::{Clock, Sent};
use inlet_value::{Fault, FaultKind, Instant, Result, Value};
use tokio::sync::{OnceCell, Semaphore};

/// The longest that a read waits for `rateLimit` or a `Retry-After`.
const LONGEST_WAIT: Duration = Duration::from_secs(61);

pub struct TargetService {
    client: HttpClient,
    clock: Arc<dyn Clock>,
    endpoint: Endpoint,
    /// The name of the rate limit. It has a dot, so it can't clash with a connector's key.
    name: String,
    session: OnceCell<Session>,
}

/// How one attempt at a write ended.
pub enum Reply {
    Answered(Box<Answer>),
    /// The server rejected it without processing it, and it can be sent again now.
    Throttled,
    /// The write may or may not have taken effect.
    Lost(LostAnswer),
}

pub struct LostAnswer {
    fault: Fault,
    /// The server's error answer, if there was one.
    answer: Option<Box<Answer>>,
}

/// One write's attempts.
pub struct Attempts {
    retry_state: RetryState,
    write_deadline: Instant,
}

impl Attempts {
    pub fn until(write_deadline: Instant) -> Self {
        Self { retry_state: RetryState::default(), write_deadline }
    }
}

impl TargetService {
    pub fn new(client: HttpClient, clock: Arc<dyn Clock>, endpoint: Endpoint, package: &str) -> Self {
        Self { client, clock, endpoint, name: format!("{package}..target"), session: OnceCell::new() }
    }

    pub async fn session(&self) -> Result<&Session> {
        let Endpoint { base_url, auth, tls, timeout, retries, rate_limit, .. } = &self.endpoint;
        let service = inlet_http::Service { base_url, auth, tls, timeout: *timeout, retries: *retries };
        let connect = || self.client.connect_limited(service, self.name.clone(), *rate_limit, Default::default());
        self.session.get_or_try_init(connect).await.map_err(|fault| fault.within("the target"))
    }

    /// `path` is appended to the base URL.
    pub async fn request(&self, method: Method, path: &str) -> Result<Request> {
        let session = self.session().await?;
        let mut request = Request::new(method, session.url(path));
        request.set_header("accept", "application/json")?;
        // A cached record could hide an edit.
        request.set_header("cache-control", "no-cache")?;
        for (name, value) in &self.endpoint.headers {
            request.set_header(name, &session.setting(value).await?)?;
        }
        Ok(request)
    }

    /// For a request that changes nothing. `None` if the server has no such thing.
    pub async fn ask(&self, request: &Request) -> Result<Option<(Answer, Value)>> {
        self.ask_unless(request, is_gone).await
    }

    /// As [`Self::ask`], with the answers that say that there is no such thing.
    pub async fn ask_unless(
        &self,
        request: &Request,
        is_absent: impl Fn(&Answer) -> bool,
    ) -> Result<Option<(Answer, Value)>> {
        let (session, deadline) = (self.session().await?, self.clock.now() + LONGEST_WAIT);
        let answer = match session.call(request, &mut RetryState::default(), deadline).await? {
            Sent::Answered(answer) => answer,
            Sent::Later(delay) => return Err(session.with_request(request, held_back(delay))),
        };
        if is_absent(&answer) {
            return Ok(None);
        }
        if !answer.status.is_success() {
            return Err(self.failure(request, &answer).await);
        }
        let no_json = || Fault::permanent("the answer is not JSON").remedy("Check the target's `baseUrl` and `auth`.");
        let body = answer.json().ok_or_else(|| session.with_request(request, no_json()))?;
        Ok(Some((answer, body)))
    }

    /// Sends a write once. If it is to be sent again, the wait is over by the time this returns, so that no wait lies
    /// between the caller's next read and the write that relies on it.
    pub async fn attempt(&self, request: &Request, attempts: &mut Attempts) -> Result<Reply> {
        let session = self.session().await?;
        if self.clock.now() > attempts.write_deadline {
            return Err(Fault::transient("a step ran out of time while the target took its writes"));
        }
        match session.send_unrepeated(request, attempts.write_deadline).await {
            Ok(Sent::Later(delay)) => Err(session.with_request(request, held_back(delay))),
            Ok(Sent::Answered(answer)) if answer.is_throttled() && answer.status.is_client_error() => {
                session.try_again(request, &mut attempts.retry_state, &answer, session.refusal(&answer))?;
                self.pause(attempts).await.map(|()| Reply::Throttled)
            }
            Ok(Sent::Answered(answer)) if answer.is_retryable() => {
                Ok(Reply::Lost(LostAnswer { fault: session.refusal(&answer), answer: Some(answer.into()) }))
            }
            Ok(Sent::Answered(answer)) => Ok(Reply::Answered(answer.into())),
            Err(fault) if fault.kind() == FaultKind::Transient => Ok(Reply::Lost(LostAnswer { fault, answer: None })),
            Err(fault) => Err(session.with_request(request, fault)),
        }
    }

    async fn pause(&self, attempts: &Attempts) -> Result<()> {
        let too_long = self.session().await?.wait_until_due(&attempts.retry_state, attempts.write_deadline).await;
        too_long.map_or(Ok(()), |delay| Err(held_back(delay)))
    }

    /// Call after a lost write that was found not to have taken effect. Waits for the next attempt, or returns the last
    /// answer if none is left. An API that keeps answering 500 to one record, while it answers reads, is refusing that
    /// record.
    pub(crate) async fn plan_retry(
        &self,
        request: &Request,
        attempts: &mut Attempts,
        loss: LostAnswer,
    ) -> Result<Option<Answer>> {
        let session = self.session().await?;
        // Without an answer from the server itself, it may still be processing the request. The engine checks again
        // later.
        let Some(answer) = loss.answer.filter(|answer| !matches!(answer.status.as_u16(), 502 | 504)) else {
            return Err(session.with_request(request, loss.fault));
        };
        match session.try_again(request, &mut attempts.retry_state, &answer, loss.fault) {
            Ok(()) => self.pause(attempts).await.map(|()| None),
            Err(_) if answer.status == StatusCode::INTERNAL_SERVER_ERROR => Ok(Some(*answer)),
            Err(fault) => Err(fault),
        }
    }

    /// The fault that an answer's status stands for.
    pub async fn failure(&self, request: &Request, answer: &Answer) -> Fault {
        self.session()
            .await
            .map_or_else(|fault| fault, |session| session.with_request(request, session.refusal(answer)))
    }

    pub async fn with_request(&self, request: &Request, fault: Fault) -> Fault {
        self.session().await.map_or_else(|fault| fault, |session| session.with_request(request, fault))
    }

    /// The cause of a record's refusal, without the values that were sent, so that similar refusals are grouped
    /// together.
    pub async fn cause(&self, status: &str, said: &str, sent: &[(usize, Value)]) -> Result<String> {
        let redactor = self.session().await?.redactor();
        let mut said = redactor.redact(said).into_owned();
        for text in sent.iter().map(|(_, value)| value.to_text()).filter(|text| !text.is_empty()) {
            said = without_word(&said, &text);
        }
        let said = redactor.excerpt(&said);
        Ok(format!("the server answered {status}{}{said}", if said.is_empty() { "" } else { ": " }))
    }

    /// Does the work for each item, a few at once. After a fault it starts no more, but waits for those in flight,
    /// since a write that was dropped could land after the engine has looked for it.
    pub async fn each<T, R>(&self, work: impl IntoIterator<Item = T>) -> Result<Vec<R>>
    where
        T: Future<Output = Result<R>>,
    {
        let (turns, has_failed) = (Semaphore::new(self.endpoint.concurrency), AtomicBool::new(false));
        let in_turn = |work: T| async {
            let _turn = turns.acquire().await;
            if has_failed.load(Ordering::Relaxed) {
                return None;
            }
            Some(work.await.inspect_err(|_| has_failed.store(true, Ordering::Relaxed)))
        };
        join_all(work.into_iter().map(in_turn)).await.into_iter().flatten().collect()
    }
}

impl LostAnswer {
    pub fn into_fault(self) -> Fault {
        self.fault
    }
}

pub fn is_gone(answer: &Answer) -> bool {
    matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::GONE)
}

fn held_back(delay: Duration) -> Fault {
    Fault::transient(format!("the target takes no request for another {} s", delay.as_secs()))
        .remedy("Run again later, or slow down with the target's `rateLimit`.")
}

fn without_word(text: &str, word: &str) -> String {
    let (mut result, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            result.extend([&text[copied..start], "…"]);
            copied = end;
        }
    }
    result + &text[copied..]
}

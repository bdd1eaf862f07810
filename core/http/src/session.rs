//! Calls one service, with its credentials, redirects, retries and rate limit.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use inlet_plan::Setting;
use inlet_ports::{RequestLog, Retry, Sent};
use inlet_value::{Fault, FaultKind, Instant, Redactor, Result, SealedText};
use reqwest::header::{ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE};
use reqwest::{Method, StatusCode};
use url::Url;

use super::credentials::{Credentials, SettingLookup};
use super::rate::Limiter;
use super::{Answer, Certificates, Request, RetryState, Service, Shared};

const MAX_REDIRECTS: usize = 10;

/// A longer pause is returned to the caller, which can wait without occupying a worker.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

const SHORT_SLEEP: Duration = Duration::from_secs(10);

const LOGGED_REQUESTS: usize = 20;

/// Calls one service, from any number of tasks at once. Its faults are redacted.
pub struct Session {
    lookup: SettingLookup,
    base_url: Url,
    credentials: Credentials,
    certificates: Option<Arc<Certificates>>,
    longest_sleep: Duration,
    timeout: Duration,
    retries: u32,
    limiter: Option<Limiter>,
    traffic: Mutex<Traffic>,
    log: RequestLog,
}

#[derive(Default)]
struct Traffic {
    accepted: u64,
    /// When a service throttles one request, all requests pause.
    paused_until: Option<Instant>,
}

impl Session {
    pub(super) async fn open(
        shared: Arc<Shared>,
        service: Service<'_>,
        limiter: Option<Limiter>,
        redactor: Redactor,
    ) -> Result<Self> {
        let lookup = SettingLookup { shared, redactor };
        let mut base_url = lookup.url("baseUrl", service.base_url).await?;
        let certificates = lookup.certificates(service.tls).await?;
        let credentials = lookup.credentials(service.auth, &base_url, certificates.clone(), service.timeout).await?;
        remove_user(&mut base_url);
        let Service { timeout, retries, .. } = service;
        let (longest_sleep, traffic, log) = (LONGEST_SLEEP, Mutex::default(), RequestLog::new(LOGGED_REQUESTS));
        Ok(Self { lookup, base_url, credentials, certificates, longest_sleep, timeout, retries, limiter, traffic, log })
    }

    /// For a caller that can wait without a worker. The session then sleeps only through the shortest pauses.
    #[must_use]
    pub fn handing_back_pauses(self) -> Self {
        Self { longest_sleep: SHORT_SLEEP, ..self }
    }

    /// `path`, which may hold a query, appended to the base URL, whose own path and query are kept.
    pub fn url(&self, path: &str) -> Url {
        join_path(&self.base_url, path)
    }

    /// Looks a setting up. If it is a secret, it is redacted from now on and goes to the service's origin only.
    pub async fn setting(&self, setting: &Setting) -> Result<String> {
        self.lookup.setting(setting).await
    }

    pub fn is_secret(&self, setting: &Setting) -> bool {
        self.lookup.is_secret(setting)
    }

    pub fn redactor(&self) -> &Redactor {
        &self.lookup.redactor
    }

    pub async fn unseal(&self, sealed: &SealedText) -> Result<String> {
        if let Credentials::Token { issuer, .. } = &self.credentials
            && sealed.holds_secret()
        {
            issuer.token(None).await?;
        }
        self.redactor().unseal(sealed)
    }

    /// The first few requests, redacted, one line each.
    pub fn requests(&self) -> Vec<String> {
        self.log.lines()
    }

    /// Sends a request that is safe to repeat, until it gets an answer whose status isn't 408, 429 or 5xx. It doesn't
    /// sleep through a pause that is long or would end after `deadline`.
    pub async fn call(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        deadline: Instant,
    ) -> Result<Sent<Answer>> {
        loop {
            match self.send(request, retry_state, deadline).await? {
                Sent::Answered(answer) if answer.is_retryable() => {
                    self.try_again(request, retry_state, &answer, self.refusal(&answer))?;
                }
                sent => return Ok(sent),
            }
        }
    }

    /// Like [`Self::call`], but gives an answer of any status. To have another attempt, call [`Self::try_again`]
    /// and then this once more.
    pub async fn send(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        deadline: Instant,
    ) -> Result<Sent<Answer>> {
        loop {
            let _shown = retry_state.retry.as_ref().and_then(Retry::show);
            if let Some(delay) = self.permit_when_due(retry_state, deadline).await? {
                return Ok(Sent::Later(delay));
            }
            match self.exchange(request, true).await {
                Ok(answer) => return Ok(Sent::Answered(answer)),
                Err(fault) => retry_state.count(fault, self.retries, |fault| self.with_request(request, fault))?,
            }
            retry_state.may_have_acted = true;
            retry_state.pause(None, self.now());
        }
    }

    /// Sends a request once, apart from redirects and one new token after a 401. After a transient fault the
    /// service may or may not have acted on it.
    pub async fn send_once(&self, request: &Request) -> Result<Answer> {
        self.exchange(request, false).await.map_err(|fault| self.with_request(request, fault))
    }

    /// Like [`Self::send_once`], but waits for pauses and the rate limit as [`Self::send`] does. The caller has to pass
    /// faults through [`Self::with_request`].
    pub async fn send_unrepeated(&self, request: &Request, deadline: Instant) -> Result<Sent<Answer>> {
        match self.permit_when_due(&RetryState::default(), deadline).await? {
            Some(delay) => Ok(Sent::Later(delay)),
            None => self.exchange(request, true).await.map(Sent::Answered),
        }
    }

    /// Schedules the next attempt after an answer that amounts to `fault`, or returns the fault as final.
    pub fn try_again(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        answer: &Answer,
        fault: Fault,
    ) -> Result<()> {
        retry_state.may_have_acted |= !answer.status.is_client_error();
        if answer.is_throttled() && fault.kind() == FaultKind::Transient {
            return self.wait_out(request, retry_state, answer.asked_pause(self.now()), fault);
        }
        retry_state.count(fault, self.retries, |fault| self.with_request(request, fault))?;
        let asked = answer.header("retry-after").and_then(|_| answer.asked_pause(self.now()));
        retry_state.pause(asked, self.now());
        Ok(())
    }

    /// Like [`Self::try_again`], for a caller that has its own rules on what is throttling, and on the pause.
    pub fn try_again_after(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        (answer, is_throttled, pause): (&Answer, bool, Option<Duration>),
        fault: Fault,
    ) -> Result<()> {
        if is_throttled {
            return self.wait_out_success(request, retry_state, (answer, pause), fault);
        }
        self.try_again(request, retry_state, answer, fault)?;
        pause.into_iter().for_each(|pause| retry_state.pause(Some(pause), self.now()));
        Ok(())
    }

    /// While one request is throttled, all of the session's requests pause.
    fn wait_out(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        asked: Option<Duration>,
        fault: Fault,
    ) -> Result<()> {
        let accepted = self.traffic().accepted;
        // While other requests get through, one that is throttled again has only lost a race.
        if retry_state.throttled_at.replace(accepted).is_some_and(|then| then < accepted) {
            retry_state.throttled = None;
        }
        retry_state.count_throttle(fault, self.retries, self.now(), |fault| self.with_request(request, fault))?;
        retry_state.pause(asked, self.now());
        let mut traffic = self.traffic();
        traffic.paused_until = traffic.paused_until.max(retry_state.not_before);
        Ok(())
    }

    /// Like [`Self::try_again`], for an answer that throttles under a successful status, as GraphQL's do.
    pub fn wait_out_success(
        &self,
        request: &Request,
        retry_state: &mut RetryState,
        (answer, asked): (&Answer, Option<Duration>),
        fault: Fault,
    ) -> Result<()> {
        self.traffic().accepted -= u64::from(answer.status.is_success());
        self.wait_out(request, retry_state, asked.or_else(|| answer.asked_pause(self.now())), fault)
    }

    /// The fault that an answer's status stands for. It is transient if the same request may succeed later.
    pub fn refusal(&self, answer: &Answer) -> Fault {
        let remedy = match answer.status.as_u16() {
            _ if answer.is_throttled() => "Run again later, or slow down with `rateLimit`.",
            401 | 403 if !self.is_own(&answer.url) => {
                "A link or redirect led to another origin, which gets no credentials. If that is the service's real \
                 address, make it the `baseUrl`."
            }
            401 if self.lookup.shared.secrets.account().is_some() => "Reconnect the account with valid credentials.",
            401 => "Check the credentials under `auth`.",
            403 => "Check the credentials under `auth`, and that they have the rights for this.",
            404 | 405 | 410 => "Check `baseUrl`, and the `path` and `method`.",
            408 | 500.. => "Run again when the service is back.",
            _ => "Check the request's parameters against the service's documentation.",
        };
        let said = self.redactor().excerpt(&answer.explanation());
        let colon = if said.is_empty() { "" } else { ": " };
        let kind = answer.fault_kind();
        Fault::new(kind, format!("the server answered {}{colon}{}", answer.status, said.trim_end_matches('.')))
            .remedy(remedy)
    }

    /// Names the request in front of `fault`, and redacts both.
    pub fn with_request(&self, request: &Request, fault: Fault) -> Fault {
        let place = self.redactor().excerpt(&format!("{} {}", request.method, request.url));
        self.redactor().redact_fault(fault).within(place)
    }

    /// Sleeps until the next attempt is due. If that is too long, returns the delay instead.
    pub async fn wait_until_due(&self, retry_state: &RetryState, deadline: Instant) -> Option<Duration> {
        let due = retry_state.not_before.max(self.traffic().paused_until)?;
        let delay = (due - self.now()).to_std().ok().filter(|delay| !delay.is_zero())?;
        let waited = retry_state.throttled.and_then(|(since, _)| (due - since).to_std().ok()).unwrap_or_default();
        let is_long = delay > self.longest_sleep || waited > self.longest_sleep && self.longest_sleep == SHORT_SLEEP;
        if is_long || due > deadline {
            return Some(delay);
        }
        let _shown = retry_state.retry.as_ref().and_then(Retry::show);
        self.lookup.shared.clock.sleep(delay).await;
        None
    }

    /// [`Self::wait_until_due`], and then [`Self::permit`].
    async fn permit_when_due(&self, retry_state: &RetryState, deadline: Instant) -> Result<Option<Duration>> {
        match self.wait_until_due(retry_state, deadline).await {
            None => self.permit(deadline).await,
            delay => Ok(delay),
        }
    }

    /// Takes a `rateLimit` permit. If the wait is too long to sleep through, returns the delay instead.
    async fn permit(&self, deadline: Instant) -> Result<Option<Duration>> {
        let Some(limiter) = &self.limiter else { return Ok(None) };
        limiter.permit(deadline.min(self.now() + LONGEST_SLEEP)).await
    }

    /// Takes a permit for a request that can't be postponed, since it is in the middle of an exchange.
    async fn await_permit(&self) -> Result<()> {
        self.permit(Instant::MAX_UTC).await?.map_or(Ok(()), |delay| {
            Err(Fault::transient(format!("`rateLimit` leaves no room for this request for {} s", delay.as_secs()))
                .remedy("Raise the limit, or set `baseUrl` and `path` so that the service needn't redirect."))
        })
    }

    async fn exchange(&self, request: &Request, mut has_permit: bool) -> Result<Answer> {
        let mut request = request.clone();
        for _ in 0..=MAX_REDIRECTS {
            if !std::mem::take(&mut has_permit) {
                self.await_permit().await?;
            }
            remove_user(&mut request.url);
            let answer = if self.is_own(&request.url) {
                self.send_with_credentials(&request).await?
            } else {
                self.transmit(self.without_credentials(&request)?).await?
            };
            let status = answer.status.as_u16();
            let (301..=303 | 307 | 308, Some(location)) = (status, answer.header("location")) else {
                return Ok(answer);
            };
            request.url = answer.url.join(location).map_err(|error| {
                Fault::permanent("a redirect leads to no valid address").caused_by(error).remedy("Check `baseUrl`.")
            })?;
            // Browsers also turn a POST into a GET after 301 and 302, which here would drop a query's conditions.
            if status == 303 {
                (request.method, request.body) = (Method::GET, None);
                request.headers.remove(CONTENT_TYPE);
            }
        }
        Err(Fault::permanent(format!("the redirects go on past the limit of {MAX_REDIRECTS}"))
            .remedy("Check `baseUrl` and the credentials: a login page may be sending the request in circles."))
    }

    async fn send_with_credentials(&self, request: &Request) -> Result<Answer> {
        let mut request = Request { certificates: self.certificates.clone(), ..request.clone() };
        match &self.credentials {
            Credentials::None => {}
            Credentials::Header { name, value } => request.set_header(name, value)?,
            Credentials::Param { name, value } => request.set_param(name, value),
            Credentials::Token { issuer, header, prefix } => {
                let token = issuer.token(None).await?;
                request.set_header(header, &format!("{prefix}{token}"))?;
                let answer = self.transmit(request.clone()).await?;
                if answer.status != StatusCode::UNAUTHORIZED {
                    return Ok(answer);
                }
                request.set_header(header, &format!("{prefix}{}", issuer.token(Some(token)).await?))?;
                self.await_permit().await?;
            }
        }
        self.transmit(request).await
    }

    /// Any header could be a credential, so another origin gets only those that describe formats.
    fn without_credentials(&self, request: &Request) -> Result<Request> {
        let harmless =
            request.headers.iter().filter(|(name, _)| [ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE].contains(name));
        let headers = harmless.map(|(name, value)| (name.clone(), value.clone())).collect();
        let mut request = Request { headers, ..request.clone() };
        request.remove_params(|_, value| self.redactor().finds_secret_in(value));
        let body = String::from_utf8_lossy(request.body.as_deref().unwrap_or_default());
        if self.redactor().finds_secret_in(request.url.as_str()) || self.redactor().finds_secret_in(&body) {
            let origin = request.url.origin().ascii_serialization();
            return Err(Fault::permanent(format!("a link or redirect would take a secret to {origin}"))
                .remedy("If that is the service's real address, make it the `baseUrl`."));
        }
        Ok(request)
    }

    async fn transmit(&self, request: Request) -> Result<Answer> {
        self.log.note(|| {
            let body = self.redactor().excerpt(&String::from_utf8_lossy(request.body.as_deref().unwrap_or_default()));
            format!("{} {} {body}", request.method, self.redactor().redact(request.url.as_str())).trim_end().to_owned()
        });
        let answer = self.lookup.shared.transmit(request, self.timeout).await?;
        self.traffic().accepted += u64::from(answer.status.is_success());
        Ok(answer)
    }

    pub fn has_credentials(&self) -> bool {
        !matches!(self.credentials, Credentials::None)
    }

    /// Whether a request to `url` gets the credentials.
    pub fn is_own(&self, url: &Url) -> bool {
        url.origin() == self.base_url.origin()
    }

    pub fn now(&self) -> Instant {
        self.lookup.shared.clock.now()
    }

    fn traffic(&self) -> MutexGuard<'_, Traffic> {
        self.traffic.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn join_path(base_url: &Url, path: &str) -> Url {
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    let mut url = base_url.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}/{}", base_url.path().trim_end_matches('/'), path.trim_start_matches('/')));
    }
    match base_url.query() {
        _ if query.is_empty() => {}
        Some(own) => url.set_query(Some(&format!("{own}&{query}"))),
        None => url.set_query(Some(query)),
    }
    url
}

/// `reqwest` would turn a URL's user into a header, whichever origin it names.
fn remove_user(url: &mut Url) {
    // Both fail only for URLs that can't have a user.
    let _ = (url.set_username(""), url.set_password(None));
}

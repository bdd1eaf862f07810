//! Calls to outside services: credentials, redirects, retries, limits and redaction, for sources and targets alike.
//! It also reads the paging hints in answers, and judges by them whether a list is complete.

mod answer;
mod callbacks;
pub mod caps;
pub mod completeness;
mod credentials;
pub mod hints;
pub mod link;
mod rate;
mod request;
mod retry_state;
mod saved_pages;
mod session;
mod throttle;
mod tokens;
mod transport;
mod unpaged;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use inlet_plan::{Auth, Connector, RateLimit, Setting, Tls};
use inlet_ports::{Clock, Ports, Secrets, State, Workers};
use inlet_value::{Redactor, Result};

pub use answer::{Answer, MAX_ANSWER_BYTES};
pub use request::Request;
pub use reqwest::{Method, StatusCode, header};
pub use retry_state::RetryState;
pub use saved_pages::SavedPages;
pub use session::Session;
pub use tokens::finish_refreshes;
pub use transport::{Certificates, Transport};
pub use unpaged::UnpagedEvidence;

/// What calls share for as long as their process lives: connections, access tokens and rate limits.
#[derive(Clone)]
pub struct HttpPool {
    transport: Arc<dyn Transport>,
    grants: Arc<Mutex<HashMap<String, tokens::SharedGrant>>>,
    gates: Arc<Mutex<HashMap<String, Arc<rate::Gate>>>>,
}

/// A pool, with the ports that its calls need.
#[derive(Clone)]
pub struct HttpClient(Arc<Shared>);

struct Shared {
    secrets: Arc<dyn Secrets>,
    state: Arc<dyn State>,
    clock: Arc<dyn Clock>,
    workers: Arc<dyn Workers>,
    pool: HttpPool,
}

/// Where a service is and how to call it.
#[derive(Debug, Clone, Copy)]
pub struct Service<'a> {
    pub base_url: &'a Setting,
    pub auth: &'a Auth,
    pub tls: &'a Tls,
    /// The time limit for one request, including its whole answer.
    pub timeout: Duration,
    /// How often one request is retried.
    pub retries: u32,
}

impl Shared {
    async fn transmit(&self, request: Request, timeout: Duration) -> Result<Answer> {
        let request = Request { address_rule: self.secrets.address_rule().cloned(), ..request };
        self.pool.transport.transmit(request, timeout).await
    }
}

impl<'a> Service<'a> {
    pub fn of(connector: &'a Connector) -> Self {
        let Connector { base_url, auth, tls, timeout, retries, .. } = connector;
        Self { base_url, auth, tls, timeout: *timeout, retries: *retries }
    }
}

impl Default for HttpPool {
    fn default() -> Self {
        Self::with_transport(Arc::<transport::Network>::default())
    }
}

impl HttpPool {
    pub fn with_transport(transport: Arc<dyn Transport>) -> Self {
        Self { transport, grants: Arc::default(), gates: Arc::default() }
    }

    pub fn client(&self, ports: &Ports) -> HttpClient {
        let Ports { secrets, state, clock, workers, .. } = ports.clone();
        HttpClient(Arc::new(Shared { secrets, state, clock, workers, pool: self.clone() }))
    }
}

impl HttpClient {
    /// A client with a pool of its own.
    pub fn over(ports: &Ports) -> Self {
        HttpPool::default().client(ports)
    }

    /// Looks up the service's address and credentials. Sends nothing yet.
    pub async fn connect(&self, service: Service<'_>) -> Result<Session> {
        Session::open(self.0.clone(), service, None, Redactor::default()).await
    }

    /// As [`Self::connect`], with `limit` shared by all sessions of this `name` in any process. `redactor` learns the
    /// session's secrets.
    pub async fn connect_limited(
        &self,
        service: Service<'_>,
        name: String,
        limit: Option<RateLimit>,
        redactor: Redactor,
    ) -> Result<Session> {
        let limiter = limit.map(|limit| {
            let gate = self
                .0
                .pool
                .gates
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry(name.clone())
                .or_default()
                .clone();
            rate::Limiter { shared: self.0.clone(), gate, name, limit }
        });
        Session::open(self.0.clone(), service, limiter, redactor).await
    }
}

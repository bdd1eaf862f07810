//! Implements the port for `after` and alerts as a POST.

use async_trait::async_trait;
use inlet_plan::Setting;
use inlet_ports::{Callback, Callbacks, Ports, Sent};
use inlet_value::{Instant, Result};

use crate::{HttpPool, Method, Request, RetryState, Service};

const SHORTEST_CREDENTIAL: usize = 8;

#[async_trait]
impl Callbacks for HttpPool {
    async fn post(&self, ports: &Ports, callback: Callback<'_>, deadline: Instant) -> Result<Sent<()>> {
        let session = self.client(ports).connect(Service::of(callback.service)).await?;
        let mut request = Request::new(Method::POST, session.url(callback.path));
        // A webhook's credential is part of its path, which an error page may repeat.
        if callback.path.is_empty() && !matches!(callback.service.base_url, Setting::Literal(_)) {
            let segments = request.url.path().split('/').filter(|segment| segment.len() >= SHORTEST_CREDENTIAL);
            segments.for_each(|segment| session.redactor().learn("the webhook's path", segment));
        }
        request.set_header("Idempotency-Key", callback.idempotency_key)?;
        request.set_body("application/json", callback.json);
        match session.call(&request, &mut RetryState::default(), deadline).await {
            Ok(Sent::Answered(answer)) if answer.status.is_success() => Ok(Sent::Answered(())),
            Ok(Sent::Answered(answer)) => Err(session.with_request(&request, session.refusal(&answer))),
            Ok(Sent::Later(delay)) => Ok(Sent::Later(delay)),
            Err(fault) => Err(session.redactor().redact_fault(fault)),
        }
    }
}

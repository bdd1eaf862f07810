//! Webhooks: an authenticated call starts a run.

use hmac::{Hmac, KeyInit, Mac};
use inlet_plan::{Connector, Setting};
use inlet_ports::{RunId, look_up};
use inlet_value::{FaultKind, Redactor, Result};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::Engine;
use crate::run::{RunOptions, Trigger};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WebhookAnswer {
    /// Holds the run that will serve the call.
    Accepted(RunId),
    /// No connection was named, so each has a run.
    AcceptedForAll(Vec<RunId>),
    Unauthorized,
    /// There is no such importer or connection, or it has no webhook.
    NotFound,
    /// A run was undone, and only a manual one may import its rows again.
    Paused,
}

impl Engine {
    /// `header` gives the value of a request header by its name.
    pub async fn webhook(
        &self,
        package: &str,
        (importer, connection): (&str, Option<&str>),
        header: impl Fn(&str) -> Option<String>,
        body: &[u8],
    ) -> Result<WebhookAnswer> {
        let plan = match self.newest_plan(package).await {
            Err(fault) if fault.kind() == FaultKind::Usage => return Ok(WebhookAnswer::NotFound),
            found => found?.1,
        };
        let found = plan.importer(importer).filter(|_| plan.connection.is_none());
        let Some((found, webhook)) = found.and_then(|importer| Some((importer, importer.webhook.as_ref()?))) else {
            return Ok(WebhookAnswer::NotFound);
        };
        let (token, signature) = (header("authorization"), header(&webhook.header));
        if token.is_none() && signature.is_none() {
            return Ok(WebhookAnswer::Unauthorized);
        }
        let bound = match connection.filter(|_| found.is_per_connection()) {
            Some(key) => match self.plan_for(&plan, key).await {
                Err(fault) if fault.kind() == FaultKind::Usage => None,
                bound => Some(bound?),
            },
            None => connection.is_none().then(|| plan.clone()),
        };
        let connector = bound.as_ref().and_then(|plan| plan.importer(importer)).map(|importer| &*importer.connector);
        let is_usable = |connector: &&Connector| connector.account.as_ref().is_some_and(|it| it.lapse.is_none());
        // Only a caller who knows the secret learns which connections there are.
        let ports = match (&webhook.secret, connector.filter(is_usable)) {
            (Setting::Input(_), Some(connector)) => inlet_vault::ports_for(&self.ports, connector).await?,
            (Setting::Input(_), None) => return Ok(WebhookAnswer::Unauthorized),
            _ => self.ports.clone(),
        };
        let secret = &look_up(&webhook.secret, &*ports.secrets, &Redactor::default()).await?;
        let is_proven = token.is_some_and(|token| is_bearer(&token, secret))
            || signature.is_some_and(|signature| is_signature(&signature, secret, body));
        if secret.is_empty() || !is_proven {
            return Ok(WebhookAnswer::Unauthorized);
        }
        let Some(plan) = bound.as_ref().filter(|_| connection.is_none() || connector.iter().all(is_usable)) else {
            return Ok(WebhookAnswer::NotFound);
        };
        let (partition, options) = (&plan.partition(), RunOptions::default());
        if !plan.owns(&found.connector) {
            return self
                .request_all(plan, &[found], &options, Trigger::Webhook)
                .await
                .map(WebhookAnswer::AcceptedForAll);
        }
        if self.store(partition).importers().get(importer).await?.is_some_and(|state| state.is_paused_by_undo) {
            return Ok(WebhookAnswer::Paused);
        }
        Ok(WebhookAnswer::Accepted(self.request(partition, importer, options, Trigger::Webhook).await?))
    }
}

/// Whether an `Authorization` header carries `secret` as its bearer token, in constant time.
pub fn is_bearer(header: &str, secret: &str) -> bool {
    let token = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // A header can't carry blanks around a token.
    let secret = secret.trim();
    !secret.is_empty() && token.is_some_and(|(_, token)| token.trim().as_bytes().ct_eq(secret.as_bytes()).into())
}

fn is_signature(header: &str, secret: &str, body: &[u8]) -> bool {
    let signature = hex::decode(header.trim().trim_start_matches("sha256="));
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes());
    signature.ok().zip(mac.ok()).is_some_and(|(signature, mac)| mac.chain_update(body).verify_slice(&signature).is_ok())
}

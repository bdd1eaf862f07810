//! Tokens that are obtained first: each is reused until it expires or is refused, and a refresh token may rotate.

mod code;
mod jwt;
mod login;
mod oauth;
mod rotation;

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use chrono::TimeDelta;
use inlet_plan::TokenFlow;
use inlet_value::{Fault, Instant, Result};
use inlet_vault::Grant;
use serde::Serialize;
use tokio::sync::{Mutex, RwLock};
use url::Url;

use super::credentials::SettingLookup;
use super::{Answer, Certificates, Request};

/// Each task that gets a token holds this for reading.
static REFRESHING: RwLock<()> = RwLock::const_new(());

pub(super) type SharedGrant = Arc<Mutex<HeldGrant>>;

#[derive(Default)]
pub(super) struct HeldGrant {
    grant: Option<Grant>,
    /// Set while the grant hasn't been stored, so that only this process has it.
    unkept: Option<rotation::Unkept>,
}

/// Waits for the refreshes that are under way. A process that ends or is frozen in one loses the new refresh token.
pub async fn finish_refreshes() {
    drop(REFRESHING.write().await);
}

/// A flow with its settings looked up.
enum ResolvedFlow {
    OAuth2(Box<oauth::OAuthClient>),
    Jwt(Box<jwt::Signer>),
    Login(Box<login::LoginCall>),
}

pub(super) struct Issuer {
    lookup: SettingLookup,
    flow: ResolvedFlow,
    certificates: Option<Arc<Certificates>>,
    timeout: Duration,
    grant: SharedGrant,
}

/// `lifetime` begins `now`.
fn new_grant(access_token: String, lifetime: Option<TimeDelta>, now: Instant) -> Grant {
    let renew_at = lifetime.map(|lifetime| now + lifetime - (lifetime / 10).min(TimeDelta::minutes(1)));
    Grant { access_token, renew_at, refresh_token: None }
}

impl Issuer {
    pub async fn new(
        lookup: SettingLookup,
        flow: &TokenFlow,
        base_url: &Url,
        certificates: Option<Arc<Certificates>>,
        timeout: Duration,
    ) -> Result<Self> {
        let flow = match flow {
            TokenFlow::OAuth2(settings) => {
                ResolvedFlow::OAuth2(oauth::OAuthClient::new(&lookup, settings).await?.into())
            }
            TokenFlow::Jwt(settings) => ResolvedFlow::Jwt(jwt::Signer::new(&lookup, settings).await?.into()),
            TokenFlow::Login(settings) => {
                ResolvedFlow::Login(login::LoginCall::new(&lookup, settings, base_url).await?.into())
            }
        };
        let identity = match &flow {
            ResolvedFlow::OAuth2(client) => client.identity(),
            ResolvedFlow::Jwt(signer) => signer.identity.clone(),
            ResolvedFlow::Login(call) => call.identity(),
        };
        // The issuer may know the account by its certificate alone.
        let identity = digest(&(identity, certificates.as_ref().and_then(|it| it.client.as_ref())));
        let grants = &lookup.shared.pool.grants;
        let grant = grants.lock().unwrap_or_else(PoisonError::into_inner).entry(identity).or_default().clone();
        Ok(Self { lookup, flow, certificates, timeout, grant })
    }

    /// A token that isn't known to have expired, and isn't the one that the service has just `refused`.
    pub async fn token(self: &Arc<Self>, refused: Option<String>) -> Result<String> {
        let (issuer, refreshing) = (self.clone(), REFRESHING.read().await);
        // A separate task outlives a cancelled read, which could otherwise lose a refresh token while it rotates.
        let task = tokio::spawn(async move {
            let _refreshing = refreshing;
            issuer.current_token(refused.as_deref()).await
        });
        task.await.map_err(|error| Fault::transient("getting an access token was cut short").caused_by(error))?
    }

    async fn current_token(&self, refused: Option<&str>) -> Result<String> {
        let mut held = self.grant.lock().await;
        let grant = match (&held.grant, &self.flow) {
            (Some(grant), _) if self.serves(grant, refused) && held.unkept.is_none() => grant.clone(),
            (_, ResolvedFlow::OAuth2(client)) if let Some(chain) = &client.chain => {
                rotation::Rotation::new(self, client, chain).current(&mut held, refused).await?
            }
            (_, ResolvedFlow::OAuth2(client)) => held.grant.insert(client.ask(self).await?).clone(),
            (_, ResolvedFlow::Jwt(signer)) => held.grant.insert(signer.ask(self).await?).clone(),
            (_, ResolvedFlow::Login(call)) => held.grant.insert(call.ask(self).await?).clone(),
        };
        self.learn(&grant);
        Ok(grant.access_token)
    }

    async fn transmit(&self, request: Request) -> Result<Answer> {
        let request = Request { certificates: self.certificates.clone(), ..request };
        self.lookup.shared.transmit(request, self.timeout).await
    }

    /// `remedy` is for a refusal that won't pass by itself.
    fn refusal(&self, answer: &Answer, said: &str, remedy: &str) -> Fault {
        let said = self.lookup.redactor.excerpt(said);
        let remedy = if answer.is_retryable() { "Run again when the issuer is back." } else { remedy };
        Fault::new(answer.fault_kind(), format!("the issuer answered {}: {said}", answer.status)).remedy(remedy)
    }

    fn serves(&self, grant: &Grant, refused: Option<&str>) -> bool {
        refused != Some(&grant.access_token) && grant.renew_at.is_none_or(|renew_at| self.now() < renew_at)
    }

    fn learn(&self, grant: &Grant) {
        self.lookup.redactor.learn("the access token", &grant.access_token);
        if let ResolvedFlow::Login(call) = &self.flow {
            call.cookie_values(&grant.access_token).for_each(|(name, value)| self.lookup.redactor.learn(name, value));
        }
        self.lookup.redactor.learn("the refresh token", grant.refresh_token.as_deref().unwrap_or_default());
    }

    fn now(&self) -> Instant {
        self.lookup.shared.clock.now()
    }
}

fn digest(parts: &impl Serialize) -> String {
    blake3::hash(&serde_json::to_vec(parts).expect("settings are plain data")).to_hex()[..32].to_owned()
}

//! Tokens that are obtained first: each is reused until it expires or is refused, and a refresh token may rotate.

mod jwt;
mod login;
mod oauth;
mod sealed;

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use chrono::TimeDelta;
use inlet_plan::TokenFlow;
use inlet_ports::{Revision, SLOT_LOCKS};
use inlet_value::{Fault, FaultKind, Instant, Result};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use url::Url;

use super::credentials::SettingLookup;
use super::{Answer, Certificates, Request};

const TURN_POLL: Duration = Duration::from_millis(200);

pub(super) type SharedGrant = Arc<Mutex<Option<Grant>>>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Grant {
    access_token: String,
    renew_at: Option<Instant>,
    refresh_token: Option<String>,
    /// The refresh token hasn't been stored yet, so only this process has it.
    #[serde(skip)]
    is_unkept: bool,
}

/// A flow with its settings looked up.
enum Flow {
    OAuth2(oauth::OAuthClient),
    Jwt(Box<jwt::Signer>),
    Login(login::LoginCall),
}

pub(super) struct Issuer {
    lookup: SettingLookup,
    flow: Flow,
    certificates: Option<Arc<Certificates>>,
    timeout: Duration,
    grant: SharedGrant,
}

impl Grant {
    /// `lifetime` begins `now`.
    fn new(access_token: String, lifetime: Option<TimeDelta>, now: Instant) -> Self {
        let renew_at = lifetime.map(|lifetime| now + lifetime - (lifetime / 10).min(TimeDelta::minutes(1)));
        Self { access_token, renew_at, refresh_token: None, is_unkept: false }
    }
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
            TokenFlow::OAuth2(settings) => Flow::OAuth2(oauth::OAuthClient::new(&lookup, settings).await?),
            TokenFlow::Jwt(settings) => Flow::Jwt(jwt::Signer::new(&lookup, settings).await?.into()),
            TokenFlow::Login(settings) => Flow::Login(login::LoginCall::new(&lookup, settings, base_url).await?),
        };
        let identity = match &flow {
            Flow::OAuth2(client) => client.identity(),
            Flow::Jwt(signer) => signer.identity.clone(),
            Flow::Login(call) => call.identity(),
        };
        let grants = &lookup.shared.pool.grants;
        let grant = grants.lock().unwrap_or_else(PoisonError::into_inner).entry(identity).or_default().clone();
        Ok(Self { lookup, flow, certificates, timeout, grant })
    }

    /// A token that isn't known to have expired, and isn't the one that the service has just `refused`.
    pub async fn token(self: &Arc<Self>, refused: Option<String>) -> Result<String> {
        let issuer = self.clone();
        // A separate task outlives a cancelled read, which could otherwise lose a refresh token while it rotates.
        let task = tokio::spawn(async move { issuer.current_token(refused.as_deref()).await });
        task.await.map_err(|error| Fault::transient("getting an access token was cut short").caused_by(error))?
    }

    async fn current_token(&self, refused: Option<&str>) -> Result<String> {
        let mut held = self.grant.lock().await;
        let rotating = if let Flow::OAuth2(client) = &self.flow { client.rotation() } else { None };
        let grant = match (&*held, rotating) {
            (Some(grant), _) if self.serves(grant, refused) && !grant.is_unkept => grant.clone(),
            (_, None) => held.insert(self.ask(None).await?).clone(),
            (_, Some((slot, configured))) => {
                let turn = self.take_turn(&slot).await?;
                let refreshed = self.refresh(&mut held, &slot, configured, refused).await;
                if let Err(fault) = self.set_turn(&slot, self.now(), Some(turn)).await {
                    tracing::debug!(%fault, "the turn at the refresh token ends by itself");
                }
                refreshed?
            }
        };
        self.learn(&grant);
        Ok(grant.access_token)
    }

    /// Uses a grant that another process has got in the meantime, or else redeems the newest refresh token.
    async fn refresh(
        &self,
        held: &mut Option<Grant>,
        slot: &str,
        configured: &str,
        refused: Option<&str>,
    ) -> Result<Grant> {
        let secrets = &self.lookup.shared.secrets;
        if !held.as_ref().is_some_and(|grant| grant.is_unkept) {
            *held = secrets.kept(slot).await?.and_then(|kept| sealed::open(kept.expose_secret(), configured));
        }
        held.iter().for_each(|grant| self.learn(grant));
        let grant = match held {
            Some(grant) if self.serves(grant, refused) => grant,
            _ => {
                let newest = held.as_ref().and_then(|grant| grant.refresh_token.as_deref()).unwrap_or(configured);
                let mut grant = self.ask(Some(newest)).await?;
                grant.refresh_token.get_or_insert_with(|| newest.to_owned());
                grant.is_unkept = grant.refresh_token.as_deref() != Some(configured);
                held.insert(grant)
            }
        };
        if grant.is_unkept {
            let text = sealed::seal(grant, configured)?;
            secrets.keep(slot, &text.into()).await.map_err(|fault| fault.within("keeping the new refresh token"))?;
            grant.is_unkept = false;
        }
        Ok(grant.clone())
    }

    /// Lets one process refresh at a time: an issuer that sees a refresh token twice may revoke its successors.
    async fn take_turn(&self, slot: &str) -> Result<Revision> {
        loop {
            let turn = self.lookup.shared.state.get(SLOT_LOCKS, slot).await?;
            let ends = turn.as_ref().and_then(|turn| serde_json::from_slice::<Instant>(&turn.body).ok());
            if ends.is_none_or(|ends| ends <= self.now())
                && let Some(mine) =
                    self.set_turn(slot, self.now() + 2 * self.timeout, turn.map(|turn| turn.revision)).await?
            {
                return Ok(mine);
            }
            self.lookup.shared.clock.sleep(TURN_POLL).await;
        }
    }

    async fn set_turn(&self, slot: &str, ends: Instant, expected: Option<Revision>) -> Result<Option<Revision>> {
        let body = serde_json::to_vec(&ends).expect("an instant is plain data");
        self.lookup.shared.state.put(SLOT_LOCKS, slot, body.into(), expected).await
    }

    async fn ask(&self, refresh_token: Option<&str>) -> Result<Grant> {
        match &self.flow {
            Flow::OAuth2(client) => client.ask(self, refresh_token).await,
            Flow::Jwt(signer) => signer.ask(self).await,
            Flow::Login(call) => call.ask(self).await,
        }
    }

    async fn transmit(&self, request: Request) -> Result<Answer> {
        let request = Request { certificates: self.certificates.clone(), ..request };
        self.lookup.shared.pool.transport.transmit(request, self.timeout).await
    }

    /// `remedy` is for a refusal that won't pass by itself.
    fn refusal(&self, answer: &Answer, said: &str, remedy: &str) -> Fault {
        let said = self.lookup.redactor.excerpt(said);
        let (kind, remedy) = match answer.is_retryable() {
            true => (FaultKind::Transient, "Run again when the issuer is back."),
            false => (FaultKind::Permanent, remedy),
        };
        Fault::new(kind, format!("the issuer answered {}: {said}", answer.status)).remedy(remedy)
    }

    fn serves(&self, grant: &Grant, refused: Option<&str>) -> bool {
        refused != Some(&grant.access_token) && grant.renew_at.is_none_or(|renew_at| self.now() < renew_at)
    }

    fn learn(&self, grant: &Grant) {
        self.lookup.redactor.learn("the access token", &grant.access_token);
        if let Flow::Login(call) = &self.flow {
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

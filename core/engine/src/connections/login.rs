//! A login by link. The link leads its holder to the issuer, and the issuer sends them back with a code. Neither the link
//! nor `state` allows anything but that, for one account, and once.

use std::sync::Arc;

use chrono::TimeDelta;
use inlet_plan::Plan;
use inlet_ports::Authorization;
use inlet_value::{Fault, Result};
use inlet_vault::{AccountSecrets, derived_text, ports_for, random_text};
use subtle::ConstantTimeEq;

use super::connect::{Connect, Connected, with_entry};
use crate::Engine;
use crate::storage::connection::{EnteredInputs, PendingLogin, StoredAccount};
use crate::storage::store::Store;

/// Where the issuer sends the owner back to, below the public URL.
pub const CALLBACK_PATH: &str = "/oauth/callback";

const DEFAULT_MINUTES: u32 = 30;
const MAX_MINUTES: u32 = 24 * 60;

/// How long one worker has for exchanging a code.
const EXCHANGE: TimeDelta = TimeDelta::seconds(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LoginOutcome {
    Connected {
        connector: String,
    },
    /// The link was used, has expired, was replaced or was never given.
    Refused,
    /// The owner or the issuer has said no. The link stays valid, here and below.
    Denied,
    /// The issuer didn't take the code, or couldn't be reached.
    Failed,
}

/// The account that a link or a `state` names.
#[derive(Clone, Copy)]
struct AccountName<'a> {
    package: &'a str,
    connector: &'a str,
    key: Option<&'a str>,
}

/// What a link's token is stored as.
fn link_of(token: &str) -> String {
    derived_text(token, "link")[..32].to_owned()
}

/// Each visit to a link has a `nonce` of its own, so a mail scanner's visit doesn't spoil the owner's.
fn proof(seed: &str, nonce: &str) -> String {
    derived_text(seed, &format!("state {nonce}"))[..32].to_owned()
}

fn verifier(seed: &str, nonce: &str) -> String {
    derived_text(seed, &format!("verifier {nonce}"))
}

fn is_same(a: &str, b: &str) -> bool {
    a.as_bytes().ct_eq(b.as_bytes()).into()
}

impl Engine {
    /// Notes where `inlet serve` is reached.
    pub async fn note_served_at(&self, package: &str, url: &str) -> Result<()> {
        Store::installations(&*self.ports.state).edit(package, |it| it.served_at = Some(url.to_owned())).await
    }

    pub async fn served_at(&self, package: &str) -> Result<Option<String>> {
        Ok(self.installation(package).await?.served_at)
    }

    pub(super) fn invite(
        &self,
        package: &str,
        request: &Connect,
        entry: EnteredInputs,
        connected: &mut Connected,
    ) -> Result<PendingLogin> {
        let unknown =
            || Fault::usage("a link needs the address at which Inlet is reached").remedy("Give it as `--public-url`.");
        let (url, minutes) =
            (self.console_url.as_deref().ok_or_else(unknown)?, request.link_minutes.unwrap_or(DEFAULT_MINUTES));
        if !(1..=MAX_MINUTES).contains(&minutes) {
            return Err(Fault::usage(format!("a link is valid for 1 to {MAX_MINUTES} minutes")));
        }
        let (token, expires_at) = (random_text(24)?, self.now() + TimeDelta::minutes(minutes.into()));
        let (redirect_uri, key) = (format!("{url}{CALLBACK_PATH}"), request.key.as_deref().unwrap_or_default());
        connected.link = Some(format!("{url}/connect/{package}.{}.{key}.{token}", request.connector));
        (connected.expires_at, connected.redirect_uri) = (Some(expires_at), Some(redirect_uri.clone()));
        Ok(PendingLogin { entry, link: link_of(&token), expires_at, redirect_uri, busy_until: None, error: None })
    }

    /// The issuer's page for the link that ends in `text`. `None` if the link isn't valid.
    pub async fn open_link(&self, text: &str) -> Result<Option<String>> {
        let Some((name, [token])) = parse(text) else { return Ok(None) };
        let Some((login, seed)) = self.pending(name, &link_of(token)).await? else { return Ok(None) };
        let (nonce, AccountName { package, connector, key }) = (random_text(8)?, name);
        let state = format!(
            "{package}.{connector}.{}.{}.{nonce}.{}",
            key.unwrap_or_default(),
            login.link,
            proof(&seed, &nonce)
        );
        let plan = self.plan_for_login(name, &login).await?;
        let connector = plan.connector_named(connector)?;
        let authorization = Authorization { redirect_uri: &login.redirect_uri, verifier: &verifier(&seed, &nonce) };
        self.ports
            .logins
            .authorize_url(&ports_for(&self.ports, connector).await?, connector, authorization, &state)
            .await
            .map(Some)
    }

    /// `answer` is the issuer's code, or else its error.
    pub async fn finish_login(&self, state: &str, answer: Result<&str, &str>) -> Result<LoginOutcome> {
        let Some((name @ AccountName { package, connector, key }, [link, nonce, given])) = parse(state) else {
            return Ok(LoginOutcome::Refused);
        };
        let Some((login, seed)) =
            self.pending(name, link).await?.filter(|(_, seed)| is_same(&proof(seed, nonce), given))
        else {
            return Ok(LoginOutcome::Refused);
        };
        let is_ours = |pending: &&mut PendingLogin| pending.link == login.link;
        // An issuer that gets a code twice revokes what it has granted for it.
        let claim = |account: &mut StoredAccount| {
            let free =
                account.login.as_mut().filter(is_ours).filter(|it| it.busy_until.is_none_or(|end| end <= self.now()));
            free.map(|pending| pending.busy_until = Some(self.now() + EXCHANGE)).is_some()
        };
        if !self.change_account(package, (connector, key), claim).await? {
            return Ok(LoginOutcome::Refused);
        }
        let redeem = async |code| {
            let plan = self.plan_for_login(name, &login).await?;
            let (connector, verifier) = (plan.connector_named(connector)?, verifier(&seed, nonce));
            let authorization = Authorization { redirect_uri: &login.redirect_uri, verifier: &verifier };
            self.ports.logins.redeem(&ports_for(&self.ports, connector).await?, connector, authorization, code).await
        };
        let failure = match answer {
            Ok(code) => redeem(code).await.err().map(|fault| (LoginOutcome::Failed, fault.to_string())),
            // The text comes through the visitor's browser.
            Err(error) => {
                let word: String =
                    error.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '_').take(60).collect();
                Some((LoginOutcome::Denied, format!("the issuer answered `{word}`")))
            }
        };
        let end = |account: &mut StoredAccount| {
            let Some(pending) = account.login.as_mut().filter(is_ours) else { return false };
            match &failure {
                Some((_, error)) => (pending.busy_until, pending.error) = (None, Some(error.clone())),
                None => account.take_up(login.entry.clone(), self.now()),
            }
            true
        };
        if !self.change_account(package, (connector, key), end).await? {
            self.vault().erase(&login.entry.slot).await?;
            return Ok(LoginOutcome::Refused);
        }
        tracing::info!(
            package,
            connector,
            connection = key,
            error = failure.as_ref().map(|(_, error)| error),
            "login ended"
        );
        Ok(failure.map_or(LoginOutcome::Connected { connector: connector.to_owned() }, |(outcome, _)| outcome))
    }

    /// The newest plan, as if the login's entry had been saved.
    async fn plan_for_login(&self, name: AccountName<'_>, login: &PendingLogin) -> Result<Arc<Plan>> {
        let plan = self.plan_of(name.package, &self.newest_version(name.package).await?)?;
        Ok(with_entry(&plan, plan.connector_named(name.connector)?, name.key, &login.entry))
    }

    /// The account's login with its seed, if `link` is its own and hasn't expired. Only then is the key read.
    async fn pending(&self, name: AccountName<'_>, link: &str) -> Result<Option<(PendingLogin, String)>> {
        let connection = self.connection(name.package, name.key).await?.filter(|it| it.key.as_deref() == name.key);
        let login = connection.and_then(|mut connection| connection.accounts.remove(name.connector)?.login);
        let Some(login) = login.filter(|login| is_same(&login.link, link) && self.now() < login.expires_at) else {
            return Ok(None);
        };
        let secrets = self.vault().get::<AccountSecrets>(&login.entry.slot).await?;
        Ok(secrets.map(|(_, secrets)| (login, secrets.seed)))
    }
}

fn parse<const N: usize>(text: &str) -> Option<(AccountName<'_>, [&str; N])> {
    let mut parts = text.split('.');
    let (package, connector, key) = (parts.next()?, parts.next()?, parts.next()?);
    let name = AccountName { package, connector, key: Some(key).filter(|key| !key.is_empty()) };
    Some((name, Vec::from_iter(parts).try_into().ok()?))
}

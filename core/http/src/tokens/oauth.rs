//! Asks an OAuth 2 issuer for an access token.

use chrono::TimeDelta;
use inlet_plan::{ClientAuth, OAuth2, Setting};
use inlet_value::path::items;
use inlet_value::{Fault, Object, Result, Value, encode_segment};
use inlet_vault::{SHARED_GRANTS, login_slot};
use reqwest::{Method, StatusCode};
use url::Url;

use super::{Grant, Issuer, digest, new_grant};
use crate::credentials::SettingLookup;
use crate::{Answer, Request};

pub(super) struct OAuthClient {
    pub url: Url,
    /// `None` for the grant of the client's own credentials.
    pub chain: Option<Chain>,
    id: String,
    secret: Option<String>,
    scope: String,
    params: Object,
    auth: Option<ClientAuth>,
    headers: Object,
    renamed: Vec<(String, String)>,
}

/// A succession of refresh tokens.
pub(super) struct Chain {
    /// Where the vault keeps the newest.
    pub slot: String,
    /// `refreshToken`. `None` if the chain began with a login.
    pub first: Option<String>,
}

pub(super) enum Refreshed {
    Granted(Grant),
    /// Only a new login helps, for this reason.
    Revoked(String),
}

impl OAuthClient {
    pub async fn new(lookup: &SettingLookup, settings: &OAuth2) -> Result<Self> {
        let optional = async |key, setting: &Option<_>| match setting {
            Some(setting) => lookup.credential(key, setting).await.map(Some),
            None => Ok(None),
        };
        let secret = optional("auth.clientSecret", &settings.client_secret).await?;
        let first = optional("auth.refreshToken", &settings.refresh_token).await?;
        let (url, id) =
            (lookup.url("auth.tokenUrl", &settings.token_url).await?, lookup.setting(&settings.client_id).await?);
        let account = lookup.shared.secrets.account().map(|open| &open.account);
        // A new `refreshToken` starts a new chain.
        let slot = match (&first, account) {
            (Some(first), Some(account)) if matches!(settings.refresh_token, Some(Setting::Input(_))) => {
                Some(format!("{}oauth-{}", account.folder, digest(&(&id, first))))
            }
            (Some(first), _) => Some(format!("{SHARED_GRANTS}{}", digest(&(&id, first)))),
            (None, account) => account.filter(|_| settings.authorize_url.is_some()).map(|it| login_slot(&it.slot)),
        };
        let (chain, params) = (slot.map(|slot| Chain { slot, first }), lookup.fields(&settings.params).await?);
        let (headers, renamed) = (lookup.fields(&settings.headers).await?, settings.renamed.clone());
        Ok(Self {
            url,
            chain,
            id,
            secret,
            scope: settings.scopes.join(" "),
            params,
            auth: settings.client_auth,
            headers,
            renamed,
        })
    }

    /// Clients with the same identity share an access token.
    pub fn identity(&self) -> String {
        let fields = [&self.params, &self.headers].map(|fields| Value::Object(fields.clone()).to_string());
        let slot = self.chain.as_ref().map(|chain| &chain.slot);
        digest(&(self.url.as_str(), &self.id, &self.secret, &self.scope, slot, fields))
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub async fn ask(&self, issuer: &Issuer) -> Result<Grant> {
        let answer = self.post(issuer, &self.url, &[("grant_type", "client_credentials")], true).await;
        let remedy = "Check `tokenUrl`, `clientId`, `clientSecret` and `scopes`.";
        answer.and_then(|answer| read_grant(issuer, &answer, &self.renamed, remedy)).map_err(|fault| self.within(fault))
    }

    pub async fn refresh(&self, issuer: &Issuer, token: &str) -> Result<Refreshed> {
        // An owner may have granted fewer scopes than were asked for, and a refresh must not ask for more.
        let is_login = self.chain.as_ref().is_some_and(|chain| chain.first.is_none());
        let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
        let answer = self.post(issuer, &self.url, &form, !is_login).await.map_err(|fault| self.within(fault))?;
        let body = answer.json().unwrap_or_default();
        // GitHub, Slack and HubSpot have words of their own for it.
        let is_revoked = |word: &str| {
            ["invalid_grant", "bad_refresh_token", "invalid_refresh_token", "token_revoked"]
                .contains(&&*word.to_lowercase())
        };
        if is_login && ["error", "status"].iter().filter_map(|name| body.get(name)?.as_str()).any(is_revoked) {
            return Ok(Refreshed::Revoked("the issuer has revoked its grant, or the grant has expired".to_owned()));
        }
        let remedy = format!(
            "Check `clientId` and `clientSecret`, or {}.",
            if is_login { "connect again" } else { "set a new `refreshToken`" }
        );
        read_grant(issuer, &answer, &self.renamed, &remedy).map(Refreshed::Granted).map_err(|fault| self.within(fault))
    }

    fn within(&self, fault: Fault) -> Fault {
        fault.within(format_args!("getting an access token from {}", self.url))
    }

    /// Sends `form` with the client's credentials.
    pub async fn post(&self, issuer: &Issuer, url: &Url, form: &[(&str, &str)], with_scope: bool) -> Result<Answer> {
        let scope = (with_scope && !self.scope.is_empty()).then_some(("scope", self.scope.as_str()));
        let send = async |auth| {
            let mut form: Vec<_> = form.iter().copied().chain(scope).collect();
            if auth == ClientAuth::Body {
                form.push(("client_id", &self.id));
                form.extend(self.secret.as_deref().map(|secret| ("client_secret", secret)));
            }
            let form = form.into_iter().map(|(name, value)| (issuers_name(&self.renamed, name), value)).collect();
            let params = self.params.iter().map(|(name, value)| (issuers_name(&self.renamed, name), value.clone()));
            let mut request = token_request(url, form, &params.collect())?;
            self.headers.iter().try_for_each(|(name, value)| request.set_header(name, &value.to_text()))?;
            if auth == ClientAuth::Basic {
                let secret = encode_segment(self.secret.as_deref().unwrap_or_default());
                request
                    .set_header("authorization", &issuer.lookup.basic("auth", &encode_segment(&self.id), &secret))?;
            }
            issuer.transmit(request).await
        };
        let answer = send(self.auth.unwrap_or(ClientAuth::Body)).await?;
        // RFC 6749 lets an issuer insist on the client's secret in a header, though most expect it in the form.
        let is_refused = answer.status == StatusCode::UNAUTHORIZED || answer.lossy_text().contains("invalid_client");
        if self.auth.is_none() && self.secret.is_some() && is_refused {
            send(ClientAuth::Basic).await
        } else {
            Ok(answer)
        }
    }
}

/// `params` replace the fields of `form` that have their names.
pub(super) fn token_request(url: &Url, form: Vec<(&str, &str)>, params: &Object) -> Result<Request> {
    let mut request = Request::new(Method::POST, url.clone());
    request.set_header("accept", "application/json")?;
    let own = form.into_iter().filter(|(name, _)| params.get(name).is_none()).map(|(name, value)| (name, value.into()));
    let given = params.iter().flat_map(|(name, value)| items(Some(value)).iter().map(move |it| (name, it.to_text())));
    request.set_form(own.chain(given));
    Ok(request)
}

fn issuers_name<'a>(renamed: &'a [(String, String)], name: &'a str) -> &'a str {
    renamed.iter().find(|(standard, _)| standard == name).map_or(name, |(_, own)| own)
}

/// Some issuers wrap their answer in an envelope.
fn at_any_depth<'a>(body: &'a Value, name: &str) -> Option<&'a Value> {
    let Value::Object(object) = body else { return None };
    object.get(name).or_else(|| object.iter().find_map(|(_, inner)| at_any_depth(inner, name)))
}

pub(super) fn read_grant(
    issuer: &Issuer,
    answer: &Answer,
    renamed: &[(String, String)],
    remedy: &str,
) -> Result<Grant> {
    if !answer.status.is_success() {
        return Err(issuer.refusal(answer, &answer.explanation(), remedy));
    }
    let body = answer.json().unwrap_or_default();
    let text = |name| {
        at_any_depth(&body, issuers_name(renamed, name))
            .filter(|value| !value.is_empty())
            .map(Value::to_text)
            .map(String::from)
    };
    let Some(access_token) = text("access_token") else {
        // Only these are quoted, since the rest may hold a token under another name.
        let said = [text("error"), text("error_description")].into_iter().flatten().collect::<Vec<_>>().join(": ");
        if said.is_empty() {
            return Err(Fault::permanent("the answer holds no `access_token`").remedy("Check `tokenUrl`."));
        }
        return Err(issuer.refusal(answer, &said, remedy));
    };
    let lifetime = text("expires_in").and_then(|seconds| seconds.parse::<u32>().ok());
    let lifetime = lifetime.map(|seconds| TimeDelta::seconds(seconds.into()));
    Ok(Grant { refresh_token: text("refresh_token"), ..new_grant(access_token, lifetime, issuer.now()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clients_that_differ_only_in_a_header_share_no_token() {
        let client = |tenant: &str| OAuthClient {
            url: Url::parse("https://issuer.example.com/token").unwrap(),
            chain: None,
            id: "id".into(),
            secret: Some("secret".into()),
            scope: String::new(),
            params: Object::default(),
            auth: None,
            headers: Object::from_iter([("x-tenant", Value::from(tenant))]),
            renamed: Vec::new(),
        };
        assert_eq!(client("north").identity(), client("north").identity());
        assert_ne!(client("north").identity(), client("south").identity());
    }
}

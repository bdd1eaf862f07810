//! Implements the port for logins: OAuth's authorization code grant with PKCE (RFC 7636), and revocation (RFC 7009).

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use inlet_plan::{Auth, Connector, OAuth2};
use inlet_ports::{Authorization, Logins, Ports};
use inlet_value::{Fault, Redactor, Result};
use inlet_vault::{KeptGrant, Vault};
use reqwest::Method;
use sha2::{Digest, Sha256};

use super::oauth::{OAuthClient, read_grant};
use super::{Issuer, ResolvedFlow};
use crate::credentials::SettingLookup;
use crate::{HttpPool, Request};

#[async_trait]
impl Logins for HttpPool {
    async fn authorize_url(
        &self,
        ports: &Ports,
        connector: &Connector,
        login: Authorization<'_>,
        state: &str,
    ) -> Result<String> {
        let (lookup, settings) = (self.lookup(ports), settings(connector)?);
        let url = lookup.url("auth.authorizeUrl", settings.authorize_url.as_ref().ok_or_else(no_login)?).await?;
        let (mut page, scope) = (Request::new(Method::GET, url), settings.scopes.join(" "));
        for (name, value) in [
            ("response_type", "code"),
            ("client_id", &lookup.setting(&settings.client_id).await?),
            ("redirect_uri", login.redirect_uri),
            ("scope", &scope),
            ("state", state),
            ("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(login.verifier))),
            ("code_challenge_method", "S256"),
        ] {
            if !value.is_empty() {
                page.set_param(name, value);
            }
        }
        Ok(page.url.into())
    }

    async fn redeem(&self, ports: &Ports, connector: &Connector, login: Authorization<'_>, code: &str) -> Result<()> {
        let issuer = self.issuer(ports, connector).await?;
        let (client, slot) = client_and_slot(&issuer)?;
        issuer.lookup.redactor.learn("the code", code);
        issuer.lookup.redactor.learn("the code's verifier", login.verifier);
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", login.redirect_uri),
            ("code_verifier", login.verifier),
        ];
        let answer = client.post(&issuer, &client.url, &form, false).await;
        let grant = answer
            .and_then(|answer| read_grant(&issuer, &answer, &[], "Check `tokenUrl`, `clientId` and `clientSecret`."));
        let grant = grant.map_err(|fault| issuer.lookup.redactor.redact_fault(fault))?;
        let kept = KeptGrant {
            grant: Some(grant),
            issuer: Some(client.origin()),
            renewed_at: Some(issuer.now()),
            ..KeptGrant::default()
        };
        Vault::new(&*ports.state, &*ports.secrets).replace(slot, &kept).await
    }

    async fn revoke(&self, ports: &Ports, connector: &Connector) -> Result<()> {
        let Some(url) = connector.auth.login_by_link().and_then(|settings| settings.revoke_url.as_ref()) else {
            return Ok(());
        };
        let issuer = self.issuer(ports, connector).await?;
        let (client, slot) = client_and_slot(&issuer)?;
        let kept = Vault::new(&*ports.state, &*ports.secrets).get::<KeptGrant>(slot).await?;
        let Some(grant) = kept.and_then(|(_, kept)| kept.grant) else { return Ok(()) };
        issuer.learn(&grant);
        let form = [("token", grant.refresh_token.as_deref().unwrap_or(&grant.access_token))];
        let answer = client.post(&issuer, &issuer.lookup.url("auth.revokeUrl", url).await?, &form, false).await?;
        match answer.status.is_success() {
            true => Ok(()),
            false => Err(issuer.refusal(&answer, &answer.explanation(), "Check `revokeUrl`.")),
        }
    }
}

impl HttpPool {
    fn lookup(&self, ports: &Ports) -> SettingLookup {
        SettingLookup { shared: self.client(ports).0, redactor: Redactor::default() }
    }

    async fn issuer(&self, ports: &Ports, connector: &Connector) -> Result<Issuer> {
        let (lookup, Auth::Token { flow, .. }) = (self.lookup(ports), &connector.auth) else { return Err(no_login()) };
        let base_url = lookup.url("baseUrl", &connector.base_url).await?;
        let certificates = lookup.certificates(&connector.tls).await?;
        Issuer::new(lookup, flow, &base_url, certificates, connector.timeout).await
    }
}

fn settings(connector: &Connector) -> Result<&OAuth2> {
    connector.auth.login_by_link().ok_or_else(no_login)
}

fn client_and_slot(issuer: &Issuer) -> Result<(&OAuthClient, &str)> {
    let ResolvedFlow::OAuth2(client) = &issuer.flow else { return Err(no_login()) };
    Ok((client, &client.chain.as_ref().ok_or_else(no_login)?.slot))
}

fn no_login() -> Fault {
    Fault::usage("the connector has no `authorizeUrl`")
}

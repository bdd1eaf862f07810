//! Logs in, for a session's token or cookies.

use chrono::TimeDelta;
use inlet_plan::{Body, Login, LoginToken, Setting};
use inlet_value::path::find;
use inlet_value::{Fault, Result, Value};
use reqwest::Method;
use url::Url;

use super::{Grant, Issuer, digest, new_grant};
use crate::credentials::SettingLookup;
use crate::session::join_path;
use crate::{Answer, Request};

const REMEDY: &str = "Check `auth.login`, and the credentials in it.";

/// A shorter cookie is a setting, such as a language, whose value rows may well hold.
const SECRET_COOKIE_BYTES: usize = 12;

pub(super) struct LoginCall {
    request: Request,
    token: LoginToken,
    lifetime: Option<TimeDelta>,
}

impl LoginCall {
    pub async fn new(lookup: &SettingLookup, settings: &Login, base_url: &Url) -> Result<Self> {
        let place = lookup.address(&settings.url).await?;
        let url = match place.contains("://") {
            true => lookup.url("auth.login.url", &Setting::Literal(place)).await?,
            false => join_path(base_url, &place),
        };
        let method = if settings.method == inlet_plan::Method::Get { Method::GET } else { Method::POST };
        let mut request = Request::new(method, url);
        request.set_header("accept", "application/json")?;
        for (name, value) in lookup.fields(&settings.headers).await?.iter() {
            request.set_header(name, &value.to_text())?;
        }
        if let Some((username, password)) = &settings.basic {
            let password = lookup.credential("auth.password", password).await?;
            request.set_header("authorization", &lookup.basic("auth", &lookup.setting(username).await?, &password))?;
        }
        match &settings.body {
            Some(Body::Form(fields)) => {
                request.set_form(lookup.fields(fields).await?.iter().map(|(name, value)| (name, value.to_text())));
            }
            Some(Body::Json(template)) => request.set_json(&lookup.value(template).await?),
            Some(Body::Text(text)) => request.set_body("text/plain", lookup.value(text).await?.to_text().into_owned()),
            _ if request.method == Method::POST => drop(request.headers.insert("content-length", 0.into())),
            _ => {}
        }
        let lifetime = settings.lifetime.and_then(|lifetime| TimeDelta::from_std(lifetime).ok());
        Ok(Self { request, token: settings.token.clone(), lifetime })
    }

    pub fn identity(&self) -> String {
        let Request { url, headers, body, .. } = &self.request;
        let headers: Vec<_> = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
        digest(&(url.as_str(), headers, body.as_deref(), format!("{:?}", self.token)))
    }

    pub async fn ask(&self, issuer: &Issuer) -> Result<Grant> {
        let token = issuer.transmit(self.request.clone()).await.and_then(|answer| self.token_in(issuer, &answer));
        let token = token.map_err(|fault| fault.within(format_args!("logging in at {}", self.request.url)))?;
        Ok(new_grant(token, self.lifetime, issuer.now()))
    }

    fn token_in(&self, issuer: &Issuer, answer: &Answer) -> Result<String> {
        // A login form answers with a redirect.
        if !answer.status.is_success() && !answer.status.is_redirection() {
            return Err(issuer.refusal(answer, &answer.explanation(), REMEDY));
        }
        let (token, wanted) = match &self.token {
            LoginToken::Path(path) => {
                let body = answer.json().unwrap_or_default();
                let token = find(&body, path).filter(|it| matches!(it, Value::Text(_) | Value::Number(_)));
                (token.map(|token| token.to_text().into_owned()), format!("a token at `{}`", path.join(".")))
            }
            LoginToken::Header(name) => (answer.header(name).map(str::to_owned), format!("the header `{name}`")),
            LoginToken::Cookies => {
                let cookies = answer.headers.get_all("set-cookie").iter();
                let pairs = cookies.filter_map(|cookie| cookie.to_str().ok()?.split(';').next());
                (Some(pairs.collect::<Vec<_>>().join("; ")), "a cookie".to_owned())
            }
        };
        // The answer isn't quoted, since it may hold the token in another place.
        token.filter(|token| !token.is_empty()).ok_or_else(|| {
            Fault::permanent(format!("the answer has the status {} and lacks {wanted}", answer.status))
                .remedy("Check `auth.login` and the credentials in it, and `tokenPath` or `tokenHeader`.")
        })
    }

    /// The names and values of the secret cookies in a token.
    pub fn cookie_values<'a>(&self, token: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let cookies = if matches!(self.token, LoginToken::Cookies) { token } else { "" };
        cookies.split("; ").filter_map(|pair| pair.split_once('=')).filter(|(_, it)| it.len() >= SECRET_COOKIE_BYTES)
    }
}

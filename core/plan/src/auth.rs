//! How a service is told who calls, and how its own identity is checked.

use std::ops::Range;
use std::time::Duration;

use crate::placeholder::{CONNECTION, ENV, SECRET, placeholders};
use crate::{Body, DottedPath, Method, Template};

/// Text that is written in the package, or looked up by name when it is used.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Setting {
    Literal(String),
    Env(String),
    Secret(String),
    /// An input of the connector's connection, or its `key`.
    Input(String),
    /// Text with `{secret.NAME}`, `{env.NAME}` or `{connection.NAME}` in it.
    Mixed(String),
}

impl Setting {
    pub fn of_text(text: &str) -> Self {
        if Self::within(text).is_empty() { Self::Literal(text.into()) } else { Self::Mixed(text.into()) }
    }

    /// The secret or setting that a placeholder of this name stands for.
    pub fn named(placeholder: &str) -> Option<Self> {
        let secret = placeholder.strip_prefix(SECRET).map(|name| Self::Secret(name.into()));
        secret
            .or_else(|| placeholder.strip_prefix(ENV).map(|name| Self::Env(name.into())))
            .or_else(|| placeholder.strip_prefix(CONNECTION).map(|name| Self::Input(name.into())))
    }

    /// The secrets and settings in `text` with their places, the last first, so that each can be replaced in turn.
    pub fn within(text: &str) -> Vec<(Range<usize>, Self)> {
        let single = placeholders(text).filter(|found| !found.is_doubled);
        let mut found: Vec<_> = single.filter_map(|found| Some((found.bytes, Self::named(found.name)?))).collect();
        found.reverse();
        found
    }

    /// Itself, or the settings within it.
    pub fn parts(&self) -> Vec<Self> {
        let Self::Mixed(text) = self else { return vec![self.clone()] };
        Self::within(text).into_iter().map(|(_, setting)| setting).collect()
    }

    /// As an address, whether a connection has a say in its host or port.
    pub fn has_input_in_authority(&self) -> bool {
        let Self::Mixed(text) = self else { return matches!(self, Self::Input(_)) };
        let is_there = |(place, setting): (Range<usize>, Self)| {
            matches!(setting, Self::Input(_)) && ends_in_authority(&text[..place.start])
        };
        Self::within(text).into_iter().any(is_there)
    }
}

/// Whether what follows this start of an address is part of its user, host or port.
pub fn ends_in_authority(start: &str) -> bool {
    start.split_once("://").is_some_and(|(_, rest)| !rest.contains(['/', '?']))
}

/// Both are PEM text.
#[derive(Debug, Clone, Default)]
pub struct Tls {
    /// Certificates that are trusted beside the system's.
    pub ca: Option<Setting>,
    /// A certificate with its private key.
    pub client_certificate: Option<Setting>,
}

#[derive(Debug, Clone)]
pub enum Auth {
    None,
    Bearer {
        token: Setting,
    },
    Basic {
        username: Setting,
        password: Setting,
    },
    ApiKeyHeader {
        header: String,
        value: Setting,
    },
    ApiKeyParam {
        param: String,
        value: Setting,
    },
    /// A token that is obtained first, and again when it has expired or is refused.
    Token {
        flow: Box<TokenFlow>,
        header: String,
        prefix: String,
    },
}

impl Auth {
    /// Its settings, if the account's owner logs in by an authorization code.
    pub fn login_by_link(&self) -> Option<&OAuth2> {
        let Self::Token { flow, .. } = self else { return None };
        if let TokenFlow::OAuth2(settings @ OAuth2 { authorize_url: Some(_), .. }) = &**flow {
            Some(settings)
        } else {
            None
        }
    }

    /// The addresses beside the service's own that get credentials. That of a login may be a mere path.
    pub fn addresses(&self) -> Vec<&Setting> {
        let Self::Token { flow, .. } = self else { return Vec::new() };
        match &**flow {
            TokenFlow::OAuth2(settings) => [&settings.token_url].into_iter().chain(&settings.revoke_url).collect(),
            TokenFlow::Jwt(settings) => settings.token_url.iter().collect(),
            TokenFlow::Login(settings) => vec![&settings.url],
        }
    }
}

#[derive(Debug, Clone)]
pub enum TokenFlow {
    OAuth2(OAuth2),
    Jwt(Jwt),
    Login(Login),
}

#[derive(Debug, Clone)]
pub struct OAuth2 {
    pub token_url: Setting,
    /// If set, the grant comes from a login by the account's owner.
    pub authorize_url: Option<Setting>,
    pub revoke_url: Option<Setting>,
    pub client_id: Setting,
    pub client_secret: Option<Setting>,
    pub scopes: Vec<String>,
    pub refresh_token: Option<Setting>,
    /// Further fields of the token request, which replace Inlet's own of the same name.
    pub params: Vec<(String, Template)>,
    /// `None` tries the body first, and then the header.
    pub client_auth: Option<ClientAuth>,
    /// Of the token request.
    pub headers: Vec<(String, Template)>,
    /// Fields of that request and its answer: the standard's name, and the issuer's own.
    pub renamed: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ClientAuth {
    Body,
    Basic,
}

#[derive(Debug, Clone)]
pub struct Jwt {
    pub private_key: Setting,
    /// Its name in RFC 7518, such as `RS256`.
    pub algorithm: &'static str,
    pub key_id: Option<Setting>,
    pub claims: Vec<(String, Template)>,
    pub lifetime: Duration,
    /// Without it, the assertion itself is the token.
    pub token_url: Option<Setting>,
    /// The field of the token request that carries the assertion.
    pub param: String,
    pub params: Vec<(String, Template)>,
}

#[derive(Debug, Clone)]
pub struct Login {
    /// A whole URL, or a path behind the service's.
    pub url: Setting,
    pub method: Method,
    pub headers: Vec<(String, Template)>,
    /// A form or JSON.
    pub body: Option<Body>,
    /// A user's name and password, for a Basic header.
    pub basic: Option<(Setting, Setting)>,
    pub token: LoginToken,
    /// Without it, a token is used until it is refused.
    pub lifetime: Option<Duration>,
}

/// Where the answer to a login has its token.
#[derive(Debug, Clone)]
pub enum LoginToken {
    Path(DottedPath),
    Header(String),
    Cookies,
}

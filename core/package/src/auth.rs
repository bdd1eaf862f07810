//! How a connector authenticates.

use std::time::Duration;

use inlet_plan::{Auth, Body, ClientAuth, Jwt, Login, LoginToken, Method, OAuth2, Setting, Template, TokenFlow};

use super::config_field::OneOrMore;
use super::grammar::{Choice, keys};
use super::report::Report;
use super::request::{HeaderName, Headers, Params, Variables, WrittenBody};
use super::scalars::{AnswerPath, Whole};
use super::setting::WebAddress;

/// Salesforce takes no assertion that lasts longer.
const LIFETIME_SECONDS: u64 = 180;

keys! {
    pub struct WrittenAuth is "`auth`" {
        /// How requests are authenticated: `none`, `bearer`, `basic`, `apiKey`, `oauth2`, `jwt` or `session`.
        Required "type" => kind: AuthType,
        /// The token, usually as `{ secret: NAME }`.
        Required "token" for ["bearer"] => token: Setting,
        /// The user's name. With `session`, it goes into a Basic header of the login.
        Optional "username" for ["basic", "session"] => username: Setting,
        /// The password, usually as `{ secret: NAME }`. Empty if left out.
        Optional "password" for ["basic", "session"] => password: Setting,
        /// The key, usually as `{ secret: NAME }`.
        Required "value" for ["apiKey"] => value: Setting,
        /// The header that carries the key or token. Default for a token: `Authorization`, with `Bearer` before it.
        Optional "header" for ["apiKey", "oauth2", "jwt", "session"] => header: HeaderName,
        /// The word that goes before the token in its header.
        Optional "scheme" for ["oauth2", "jwt", "session"] => scheme: String,
        /// The query parameter that carries the key. For `jwt`, the field that carries the assertion to `tokenUrl`.
        Optional "param" for ["apiKey", "jwt"] => param: String,
        /// The URL at which access tokens are issued. Without it, a `jwt` is itself the token.
        Optional "tokenUrl" for ["oauth2", "jwt"] => token_url: WebAddress,
        /// Where the account's owner logs in. With it, `inlet connect` gives a link that leads there.
        Optional "authorizeUrl" for ["oauth2"] => authorize_url: WebAddress,
        /// Where `inlet disconnect` tells the issuer to revoke the grant.
        Optional "revokeUrl" for ["oauth2"] => revoke_url: WebAddress,
        /// Further fields of the request to `tokenUrl`. They replace Inlet's own, such as `grant_type`.
        Optional "params" for ["oauth2", "jwt"] => params: Params,
        /// Where the client's id and secret go: the `body`, or a `basic` header. Default: one, and then the other.
        Optional "clientAuth" for ["oauth2"] => client_auth: ClientAuth,
        /// The id under which the client is registered.
        Required "clientId" for ["oauth2"] => client_id: Setting,
        /// The client's secret, usually as `{ secret: NAME }`.
        Optional "clientSecret" for ["oauth2"] => client_secret: Setting,
        /// The scopes to ask for.
        Optional "scopes" for ["oauth2"] => scopes: OneOrMore<String>,
        /// A refresh token, which the server may rotate. Without it, the client's credentials are used.
        Optional "refreshToken" for ["oauth2"] => refresh_token: Setting,
        /// The key that signs the assertion, in PEM form. For `HS256` and its relatives, the shared secret.
        Required "privateKey" for ["jwt"] => private_key: Setting,
        /// The signature's algorithm. Default: `RS256`.
        Optional "algorithm" for ["jwt"] => algorithm: Algorithm,
        /// The `kid` in the assertion's header.
        Optional "keyId" for ["jwt"] => key_id: Setting,
        /// The assertion's claims, such as `iss` and `aud`. Inlet adds `iat` and `exp`.
        Required "claims" for ["jwt"] => claims: Variables,
        /// How long an assertion is valid. Default: 180.
        Optional "lifetimeSeconds" for ["jwt"] => lifetime: Whole<30, 86_400>,
        /// The request that logs in.
        Required "login" for ["session"] => login: WrittenLogin,
        /// The dotted path to the token in the login's answer. Without it and `tokenHeader`, the cookies are sent.
        Optional "tokenPath" for ["session"] => token_path: AnswerPath,
        /// The header of the login's answer that has the token.
        Optional "tokenHeader" for ["session"] => token_header: HeaderName,
    }
}

keys! {
    pub struct WrittenLogin is "`login`" {
        /// Appended to `baseUrl`, unless it is a whole URL.
        Required "path" => path: Setting,
        /// Default: `POST`.
        Optional "method" => method: Method,
        /// The login's own headers.
        Optional "headers" => headers: Headers,
        /// What it sends: `form` or `json`.
        Optional "body" => body: WrittenBody,
    }
}

impl Choice for ClientAuth {
    const WHAT: &str = "place for the client's credentials";
    const WORDS: &[(&str, Self)] = &[("body", Self::Body), ("basic", Self::Basic)];
}

#[derive(Clone, Copy)]
pub struct Algorithm(&'static str);

macro_rules! algorithms {
    ($($name:literal),+) => { &[$(($name, Algorithm($name))),+] };
}

impl Choice for Algorithm {
    const WHAT: &str = "algorithm";
    const WORDS: &[(&str, Self)] = algorithms![
        "RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA", "HS256", "HS384", "HS512"
    ];
}

#[derive(Clone, Copy)]
pub enum AuthType {
    None,
    Bearer,
    Basic,
    ApiKey,
    OAuth2,
    Jwt,
    Session,
}

impl Choice for AuthType {
    const WHAT: &str = "auth type";
    const WORDS: &[(&str, Self)] = &[
        ("none", Self::None),
        ("bearer", Self::Bearer),
        ("basic", Self::Basic),
        ("apiKey", Self::ApiKey),
        ("oauth2", Self::OAuth2),
        ("jwt", Self::Jwt),
        ("session", Self::Session),
    ];
}

impl WrittenAuth {
    /// For a target or a service, which nobody can connect.
    pub fn check_without_login(&self, report: &mut Report) -> Option<Auth> {
        self.authorize_url.refuse("is only for a connector", "Use `clientSecret` or `refreshToken`.", report);
        self.check(report)
    }

    pub fn check(&self, report: &mut Report) -> Option<Auth> {
        match self.kind.get()? {
            AuthType::None => Some(Auth::None),
            AuthType::Bearer => Some(Auth::Bearer { token: self.token.cloned()? }),
            AuthType::Basic => {
                self.require(self.username.is_given(), "`username`", "Add `username`: The user's name.", report);
                self.basic().map(|(username, password)| Auth::Basic { username, password })
            }
            AuthType::ApiKey => self.api_key(report),
            AuthType::OAuth2 => Some(self.sending(TokenFlow::OAuth2(self.oauth2(report)?))),
            AuthType::Jwt => Some(self.sending(TokenFlow::Jwt(self.jwt(report)?))),
            AuthType::Session => Some(self.sending(TokenFlow::Login(self.login(report)?))),
        }
    }

    fn require(&self, is_given: bool, what: &str, help: &str, report: &mut Report) {
        if !is_given {
            self.origin.report_missing(format!("`auth` needs {what}"), help, report);
        }
    }

    fn basic(&self) -> Option<(Setting, Setting)> {
        Some((self.username.cloned()?, self.password.cloned().unwrap_or(Setting::Literal(String::new()))))
    }

    fn sending(&self, flow: TokenFlow) -> Auth {
        let (header, scheme) = match (&flow, self.header.get()) {
            (TokenFlow::Login(Login { token: LoginToken::Cookies, .. }), _) => ("cookie", None),
            (_, Some(header)) => (header.0.as_str(), None),
            (_, None) => ("authorization", Some("Bearer")),
        };
        let prefix =
            self.scheme.get().map(String::as_str).or(scheme).map(|scheme| format!("{scheme} ")).unwrap_or_default();
        Auth::Token { header: header.into(), prefix, flow: Box::new(flow) }
    }

    fn params(&self, report: &mut Report) -> Vec<(String, Template)> {
        self.params.get().map(|params| params.0.constant_pairs(report)).unwrap_or_default()
    }

    fn jwt(&self, report: &mut Report) -> Option<Jwt> {
        if !self.origin.is_doubtful {
            self.params.needs(&self.token_url, "Add it, or remove `params`.", report);
            self.param.needs(&self.token_url, "Add it, or remove `param`.", report);
        }
        let Variables(claims) = self.claims.get()?;
        claims.refuse_placeholders(report);
        if let Some((name, _)) = claims.content.iter().find(|(name, _)| ["iat", "exp"].contains(&name.as_str())) {
            report.add(
                self.claims.name_at,
                format!("Inlet sets the claim `{name}` itself"),
                "Remove it, or use `lifetimeSeconds`.",
            );
        }
        Some(Jwt {
            private_key: self.private_key.cloned()?,
            algorithm: self.algorithm.get().map_or("RS256", |algorithm| algorithm.0),
            key_id: self.key_id.cloned(),
            claims: claims.content.clone(),
            lifetime: Duration::from_secs(self.lifetime.get().map_or(LIFETIME_SECONDS, |seconds| seconds.0)),
            token_url: self.token_url.get().map(|url| url.0.clone()),
            param: self.param.cloned().unwrap_or_else(|| "assertion".into()),
            params: self.params(report),
        })
    }

    fn login(&self, report: &mut Report) -> Option<Login> {
        self.token_path.excludes(&self.token_header, report);
        if !self.origin.is_doubtful {
            self.password.needs(&self.username, "Add it, or send the password in the login's `body`.", report);
        }
        if !self.token_path.is_given() && !self.token_header.is_given() && !self.origin.is_doubtful {
            let help = "Say where the login's answer has the token. Cookies are sent as they came.";
            self.header.needs(&self.token_path, help, report);
            self.scheme.needs(&self.token_path, help, report);
        }
        let login = self.login.get()?;
        let (method, body) =
            (login.method.cloned().unwrap_or(Method::Post), login.body.get().and_then(|it| it.check(report)));
        body.iter().for_each(|body| body.refuse_placeholders(report));
        match body.as_ref().map(|body| &body.content) {
            Some(_) if method == Method::Get => login.body.refuse("can't be sent with GET", "Remove `method`.", report),
            Some(Body::Text(_)) => login.body.refuse("of a login can't be `text`", "Use `form` or `json`.", report),
            _ => {}
        }
        let header = || self.token_header.get().map(|header| LoginToken::Header(header.0.clone()));
        Some(Login {
            url: login.path.cloned()?,
            method,
            headers: login.headers.get().map(|headers| headers.0.constant_pairs(report)).unwrap_or_default(),
            body: body.map(|body| body.content),
            basic: self.basic(),
            lifetime: None,
            token: self.token_path.path().map(LoginToken::Path).or_else(header).unwrap_or(LoginToken::Cookies),
        })
    }

    fn api_key(&self, report: &mut Report) -> Option<Auth> {
        self.header.excludes(&self.param, report);
        if !self.header.is_given() && !self.param.is_given() {
            let help = "Name the header or the query parameter that carries it, as in `header: X-Api-Key`.";
            self.origin.report_missing("an API key needs `header` or `param`", help, report);
        }
        let value = self.value.cloned()?;
        match self.header.cloned() {
            Some(HeaderName(header)) => Some(Auth::ApiKeyHeader { header, value }),
            None => Some(Auth::ApiKeyParam { param: self.param.cloned()?, value }),
        }
    }

    fn oauth2(&self, report: &mut Report) -> Option<OAuth2> {
        let help = "Add `tokenUrl`: The URL at which access tokens are issued.";
        self.require(self.token_url.is_given(), "`tokenUrl`", help, report);
        self.authorize_url.excludes(&self.refresh_token, report);
        if !self.origin.is_doubtful {
            self.revoke_url.needs(&self.authorize_url, "Add it, or remove `revokeUrl`.", report);
        }
        if !self.client_secret.is_given()
            && !self.authorize_url.is_given()
            && !self.refresh_token.is_given()
            && !self.params.is_given()
        {
            let help = "Add one of them, as in `clientSecret: { secret: NAME }`.";
            self.origin.report_missing("OAuth 2 needs `clientSecret` or `refreshToken`", help, report);
        }
        let scopes = self.scopes.get().into_iter().flat_map(|scopes| scopes.0.values());
        Some(OAuth2 {
            token_url: self.token_url.get()?.0.clone(),
            authorize_url: self.authorize_url.get().map(|url| url.0.clone()),
            revoke_url: self.revoke_url.get().map(|url| url.0.clone()),
            client_id: self.client_id.cloned()?,
            client_secret: self.client_secret.cloned(),
            scopes: scopes.flat_map(|scope| scope.split_whitespace()).map(String::from).collect(),
            refresh_token: self.refresh_token.cloned(),
            params: self.params(report),
            client_auth: self.client_auth.cloned(),
            headers: Vec::new(),
            renamed: Vec::new(),
        })
    }
}

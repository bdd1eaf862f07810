//! A manifest's credential, as the `auth` that a package would have for it.

use inlet_manifest::{Credential, OAuth, PlannedBody, PlannedRequest};
use inlet_plan::{Auth, Body, ClientAuth, Login, LoginToken, Method, OAuth2, Setting, Template, TokenFlow};
use inlet_value::{Object, Redactor, Value};

/// Every text becomes a literal, so that a manifest can't spell a placeholder for one of the host's secrets.
fn literal(value: &Value) -> Template {
    match value {
        Value::Text(text) => Template::Setting(Setting::Literal(text.to_string())),
        Value::List(items) => Template::List(items.iter().map(literal).collect()),
        Value::Object(object) => Template::Object(literals(object)),
        other => Template::Value(other.clone()),
    }
}

fn literals(object: &Object) -> Vec<(String, Template)> {
    object.iter().map(|(name, value)| (name.to_owned(), literal(value))).collect()
}

fn pairs(pairs: Vec<(String, String)>) -> Vec<(String, Template)> {
    pairs.into_iter().map(|(name, text)| (name, Template::Setting(Setting::Literal(text)))).collect()
}

pub fn auth(credential: Option<Credential>, redactor: &Redactor) -> Auth {
    use Setting::Literal;
    match credential {
        None => Auth::None,
        Some(Credential::Header { value, .. } | Credential::Param { value, .. }) if value.is_empty() => Auth::None,
        Some(Credential::Header { name, value }) => Auth::ApiKeyHeader { header: name, value: Literal(value) },
        Some(Credential::Param { name, value }) => Auth::ApiKeyParam { param: name, value: Literal(value) },
        Some(Credential::Bearer(token)) => Auth::Bearer { token: Literal(token) },
        Some(Credential::Basic { username, password }) => {
            Auth::Basic { username: Literal(username), password: Literal(password) }
        }
        Some(Credential::OAuth(own)) => Auth::Token {
            flow: TokenFlow::OAuth2(oauth(*own)).into(),
            header: "authorization".into(),
            prefix: "Bearer ".into(),
        },
        Some(Credential::Session { login: request, credential, token_path, header, prefix, lifetime }) => {
            let own = login(*request, credential.map(|credential| *credential), redactor);
            let login = Login { token: LoginToken::Path(token_path), lifetime, ..own };
            Auth::Token { flow: TokenFlow::Login(login).into(), header, prefix }
        }
    }
}

fn oauth(OAuth { url, client_id, client_secret, refresh_token, scopes, params, headers, renamed }: OAuth) -> OAuth2 {
    // Airbyte leaves the client's credentials out of the form if a header has them.
    let has_header = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    let params = if scopes.is_empty() {
        params
    } else {
        params
            .into_iter()
            .filter(|(name, _)| name != "scopes")
            .chain([("scopes".into(), Value::List(scopes.into_iter().map(Value::from).collect()))])
            .collect()
    };
    OAuth2 {
        token_url: Setting::Literal(url.into()),
        authorize_url: None,
        revoke_url: None,
        client_id: Setting::Literal(client_id),
        client_secret: Some(Setting::Literal(client_secret)),
        scopes: Vec::new(),
        refresh_token: refresh_token.map(Setting::Literal),
        params: literals(&params),
        client_auth: Some(if has_header { ClientAuth::Basic } else { ClientAuth::Body }),
        headers: literals(&headers),
        renamed,
    }
}

fn login(request: PlannedRequest, credential: Option<Credential>, redactor: &Redactor) -> Login {
    let PlannedRequest { method, mut url, mut params, mut headers, body } = request;
    let mut basic = None;
    match credential {
        Some(Credential::Header { name, value }) => {
            redactor.learn("the login's key", &value);
            headers.push((name, value));
        }
        Some(Credential::Param { name, value }) => params.push((name, value)),
        Some(Credential::Bearer(token)) => headers.push(("authorization".into(), format!("Bearer {token}"))),
        Some(Credential::Basic { username, password }) => {
            basic = Some((Setting::Literal(username), Setting::Literal(password)))
        }
        _ => {}
    }
    if !params.is_empty() {
        url.query_pairs_mut().extend_pairs(params);
    }
    let body = body.map(|body| match body {
        PlannedBody::Form(fields) => Body::Form(pairs(fields)),
        PlannedBody::Json(value) => Body::Json(literal(&value)),
        PlannedBody::Text(text) => Body::Text(literal(&text.into())),
    });
    let method = if method == "GET" { Method::Get } else { Method::Post };
    Login {
        url: Setting::Literal(url.into()),
        method,
        headers: pairs(headers),
        body,
        basic,
        token: LoginToken::Cookies,
        lifetime: None,
    }
}

//! Works out the credential that a manifest's authenticator stands for.

use std::time::Duration;

use inlet_value::path::find;
use inlet_value::{Fault, Object, Result, Value};
use url::Url;

use crate::component::{Component, texts_of};
use crate::request::{Injections, OptionPlace, RequestOption, address};
use crate::template::{JinjaTemplate, Templates, steps};
use crate::time::IsoDuration;
use crate::{Compiled, Context, Partition, PlannedRequest, Refusal, Requester};

/// The fields of OAuth 2 that a manifest can rename, by a key that ends in `_name`.
const OAUTH_FIELDS: [&str; 6] =
    ["client_id", "client_secret", "refresh_token", "grant_type", "access_token", "expires_in"];

const SESSION_TOKEN: &str = "session_token";

pub enum Authenticator {
    ApiKey {
        option: RequestOption,
        token: JinjaTemplate,
    },
    Bearer(JinjaTemplate),
    Basic {
        username: JinjaTemplate,
        password: JinjaTemplate,
    },
    OAuth(Box<OAuthTemplates>),
    Session {
        login: Box<Requester>,
        path: Vec<JinjaTemplate>,
        header: RequestOption,
        value: JinjaTemplate,
        lifetime: Option<Duration>,
    },
    /// Only the choice that the config makes needs to be one that Inlet has.
    Selective {
        path: Vec<String>,
        choices: Vec<(String, Compiled<Option<Self>>)>,
    },
}

pub struct OAuthTemplates {
    endpoint: Option<JinjaTemplate>,
    access_token: Option<JinjaTemplate>,
    /// The values of the first four of [`OAUTH_FIELDS`], and the names of all.
    values: Vec<Option<JinjaTemplate>>,
    names: Vec<Option<JinjaTemplate>>,
    /// Where the config has a refresh token that is used only once.
    single_use_path: Option<Vec<String>>,
    scopes: Vec<String>,
    body: Option<Templates>,
    headers: Option<Templates>,
}

/// It has no `Debug`, since it holds secrets.
pub enum Credential {
    Header {
        name: String,
        value: String,
    },
    Param {
        name: String,
        value: String,
    },
    Bearer(String),
    Basic {
        username: String,
        password: String,
    },
    OAuth(Box<OAuth>),
    Session {
        login: Box<PlannedRequest>,
        /// That of the login.
        credential: Option<Box<Self>>,
        token_path: Vec<String>,
        header: String,
        prefix: String,
        lifetime: Option<Duration>,
    },
}

pub struct OAuth {
    pub url: Url,
    pub client_id: String,
    pub client_secret: String,
    pub refresh_token: Option<String>,
    pub scopes: Vec<String>,
    /// Further fields of the request.
    pub params: Object,
    pub headers: Object,
    /// The standard's name of a field, and the service's.
    pub renamed: Vec<(String, String)>,
}

impl Authenticator {
    pub fn compile(own: &Component<'_>) -> Compiled<Option<Self>> {
        Ok(Some(match own.kind() {
            "NoAuth" => return Ok(None),
            "ApiKeyAuthenticator" => {
                let header = || own.needed("header", Component::template).map(RequestOption::header);
                let option = RequestOption::compile(own, "inject_into")?.map_or_else(header, Ok)?;
                Self::ApiKey { option, token: own.template_or("api_token", "")? }
            }
            "BearerAuthenticator" => Self::Bearer(own.template_or("api_token", "")?),
            "BasicHttpAuthenticator" => {
                Self::Basic { username: own.template_or("username", "")?, password: own.template_or("password", "")? }
            }
            "OAuthAuthenticator" => Self::OAuth(OAuthTemplates::compile(own)?.into()),
            "SessionTokenAuthenticator" => Self::session(own)?,
            "SelectiveAuthenticator" => {
                let choices = own.named_children("authenticators")?.into_iter();
                let choices: Vec<_> = choices.map(|(name, choice)| (name.to_owned(), Self::compile(&choice))).collect();
                if let Some((_, Err(refusal))) = choices.first().filter(|_| choices.iter().all(|it| it.1.is_err())) {
                    return Err(refusal.clone());
                }
                Self::Selective { path: own.texts("authenticator_selection_path")?, choices }
            }
            _ => return own.unknown(),
        }))
    }

    fn session(own: &Component<'_>) -> Compiled<Self> {
        own.child("decoder", "JsonDecoder")?.iter().try_for_each(|decoder| decoder.expect("JsonDecoder", &[]))?;
        let usage = own.needed_child("request_authentication", "")?;
        let (header, value) = match RequestOption::compile(&usage, "inject_into")? {
            Some(option) if option.place != OptionPlace::Header => {
                return Err(Refusal("sends its session token outside a header, which Inlet doesn't".into()));
            }
            Some(option) => (option, usage.template_or("api_token", SESSION_TOKEN)?),
            None => (
                RequestOption::header(JinjaTemplate::of_text("Authorization")),
                JinjaTemplate::of_text("Bearer session_token"),
            ),
        };
        let lifetime = own.text("expiration_duration")?.and_then(|text| IsoDuration::parse(&text)?.exact.to_std().ok());
        let login = Requester::compile(&own.needed_child("login_requester", "HttpRequester")?)?.into();
        let lifetime = lifetime.filter(|lifetime| !lifetime.is_zero());
        Ok(Self::Session { login, path: own.path("session_token_path")?, header, value, lifetime })
    }

    fn chosen(&self, context: &Context) -> Result<Option<&Self>> {
        let Self::Selective { path, choices } = self else { return Ok(Some(self)) };
        let (name, wanted) = (path.join("."), find(&context.config.0, path).map(Value::to_text).unwrap_or_default());
        match choices.iter().find(|(choice, _)| *choice == wanted) {
            Some((_, Ok(choice))) => choice.as_ref().map_or(Ok(None), |choice| choice.chosen(context)),
            Some((_, Err(refusal))) => {
                Err(Fault::permanent(format!("with `{name}: {wanted}`, the manifest {refusal}"))
                    .remedy("Choose another way to log in."))
            }
            None => Err(Fault::unknown(&format!("`{name}`"), &wanted, choices.iter().map(|(name, _)| name.as_str()))),
        }
    }

    /// The templates of the addresses at which it may log in.
    pub fn addresses(&self) -> Vec<&JinjaTemplate> {
        match self {
            Self::OAuth(oauth) => oauth.endpoint.iter().collect(),
            Self::Session { login, .. } => vec![login.base()],
            Self::Selective { choices, .. } => {
                choices.iter().flat_map(|(_, choice)| choice.iter().flatten()).flat_map(Self::addresses).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn inject_into_body(&self, context: &Context, injections: &mut Injections) -> Result<()> {
        match self.chosen(context)? {
            Some(Self::ApiKey { option, token }) if matches!(option.place, OptionPlace::Form | OptionPlace::Json) => {
                injections.add(Some(option), context, token.text(context)?.into())
            }
            _ => Ok(()),
        }
    }

    pub fn credential(&self, context: &Context) -> Result<Option<Credential>> {
        Ok(Some(match self.chosen(context)? {
            None | Some(Self::Selective { .. }) => return Ok(None),
            Some(Self::ApiKey { option, token }) => match (option.place, option.name(context)?, token.text(context)?) {
                (OptionPlace::Header, name, value) => Credential::Header { name, value },
                (OptionPlace::Param, name, value) => Credential::Param { name, value },
                _ => return Ok(None),
            },
            Some(Self::Bearer(token)) => Credential::Bearer(token.text(context)?),
            Some(Self::Basic { username, password }) => {
                Credential::Basic { username: username.text(context)?, password: password.text(context)? }
            }
            Some(Self::OAuth(oauth)) => oauth.credential(context)?,
            Some(Self::Session { login, path, header, value, lifetime }) => {
                let value = value.text(&context.with(SESSION_TOKEN, Value::from(SESSION_TOKEN)))?;
                let behind =
                    || Fault::permanent("the manifest puts text behind its session token, which Inlet doesn't");
                Credential::Session {
                    prefix: value.strip_suffix(SESSION_TOKEN).ok_or_else(behind)?.to_owned(),
                    credential: login.credential(context)?.map(Box::new),
                    login: login.request(context, &Partition::default(), Injections::default())?.into(),
                    token_path: steps(path, context)?,
                    header: header.name(context)?,
                    lifetime: *lifetime,
                }
            }
        }))
    }
}

impl OAuthTemplates {
    fn compile(own: &Component<'_>) -> Compiled<Self> {
        own.expect("OAuthAuthenticator", &["use_profile_assertion", "send_refresh_request_as_query_params"])?;
        let single_use_path = own.data("refresh_token_updater")?.map(|updater| {
            let usual = || vec!["credentials".into(), "refresh_token".into()];
            updater.get("refresh_token_config_path").map_or_else(usual, texts_of)
        });
        Ok(Self {
            endpoint: own.template("token_refresh_endpoint")?,
            access_token: own.template("access_token_value")?,
            values: OAUTH_FIELDS[..4].iter().map(|field| own.template(field)).collect::<Compiled<_>>()?,
            names: OAUTH_FIELDS.iter().map(|field| own.template(&format!("{field}_name"))).collect::<Compiled<_>>()?,
            scopes: own.texts("scopes")?,
            body: own.templates("refresh_request_body")?,
            headers: own.templates("refresh_request_headers")?,
            single_use_path,
        })
    }

    fn credential(&self, context: &Context) -> Result<Credential> {
        let text =
            |template: &Option<JinjaTemplate>| template.as_ref().map_or(Ok(String::new()), |it| it.text(context));
        let fields = |part: &Option<Templates>| part.as_ref().map_or(Ok(Object::default()), |it| it.fields(context));
        let (access_token, grant_type) = (text(&self.access_token)?, text(&self.values[3])?);
        let single_use = self.single_use_path.as_ref().and_then(|path| find(&context.config.0, path));
        let refresh_token = single_use.map_or_else(|| text(&self.values[2]), |token| Ok(token.to_text().into()))?;
        if !access_token.is_empty() && (refresh_token.is_empty() || self.endpoint.is_none()) {
            return Ok(Credential::Bearer(access_token));
        }
        let (mut params, is_refresh) = (fields(&self.body)?, ["", "refresh_token"].contains(&grant_type.as_str()));
        let refresh_token = Some(refresh_token).filter(|token| !token.is_empty() && is_refresh);
        params
            .retain(|name, _| !OAUTH_FIELDS[..4].contains(&name) || name == "refresh_token" && refresh_token.is_none());
        params.insert("grant_type", if is_refresh { "refresh_token".into() } else { grant_type.into() });
        let mut renamed = Vec::new();
        for (field, name) in OAUTH_FIELDS.into_iter().zip(&self.names) {
            renamed.extend(Some(text(name)?).filter(|name| !name.is_empty()).map(|name| (field.to_owned(), name)));
        }
        Ok(Credential::OAuth(Box::new(OAuth {
            url: address(&text(&self.endpoint)?)?,
            client_id: text(&self.values[0])?,
            client_secret: text(&self.values[1])?,
            scopes: self.scopes.clone(),
            headers: fields(&self.headers)?,
            refresh_token,
            params,
            renamed,
        })))
    }
}

impl Credential {
    /// Where it logs in.
    pub(crate) fn address(&self) -> Option<&Url> {
        match self {
            Self::OAuth(oauth) => Some(&oauth.url),
            Self::Session { login, .. } => Some(&login.url),
            _ => None,
        }
    }
}

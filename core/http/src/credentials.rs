//! A service's `auth`, looked up and ready to send.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use inlet_plan::{Auth, Setting, Template, Tls};
use inlet_value::{Fault, Object, Redactor, Result, Value, names_a_credential};
use url::Url;

use super::tokens::Issuer;
use super::{Certificates, Shared};

pub(super) enum Credentials {
    None,
    Header { name: String, value: String },
    Param { name: String, value: String },
    Token { issuer: Arc<Issuer>, header: String, prefix: String },
}

/// Reads settings, and tells the redactor about those that are secret.
#[derive(Clone)]
pub(super) struct SettingLookup {
    pub shared: Arc<Shared>,
    pub redactor: Redactor,
}

impl SettingLookup {
    pub async fn setting(&self, setting: &Setting) -> Result<String> {
        inlet_ports::look_up(setting, &*self.shared.secrets, &self.redactor).await
    }

    pub async fn address(&self, setting: &Setting) -> Result<String> {
        inlet_ports::look_up_address(setting, &*self.shared.secrets, &self.redactor).await
    }

    pub fn is_secret(&self, setting: &Setting) -> bool {
        match setting {
            Setting::Input(name) => self.shared.secrets.account().is_some_and(|it| it.secrets.contains_key(name)),
            other => matches!(other, Setting::Secret(_)),
        }
    }

    /// Looks up a setting that is secret wherever it comes from.
    pub async fn credential(&self, key: &str, setting: &Setting) -> Result<String> {
        let value = self.setting(setting).await?;
        self.redactor.learn(key, value.trim());
        Ok(value)
    }

    /// Fills in the secrets and settings of a part of `auth`. What stands under a credential's name is secret too.
    pub async fn fields(&self, fields: &[(String, Template)]) -> Result<Object> {
        let mut filled = Object::default();
        for (name, template) in fields {
            let value = Box::pin(self.value(template)).await?;
            if let Some(text) = value.as_str().filter(|_| names_a_credential(name)) {
                self.redactor.learn(&format!("`{name}` of `auth`"), text.trim());
            }
            filled.insert(name, value);
        }
        Ok(filled)
    }

    pub async fn value(&self, template: &Template) -> Result<Value> {
        Ok(match template {
            Template::Value(Value::Text(text)) => self.setting(&Setting::of_text(text)).await?.into(),
            Template::Value(value) => value.clone(),
            Template::Setting(setting) => self.setting(setting).await?.into(),
            Template::Object(fields) => Value::Object(self.fields(fields).await?),
            Template::List(items) => {
                let mut values = Vec::with_capacity(items.len());
                for item in items {
                    values.push(Box::pin(self.value(item)).await?);
                }
                Value::List(values)
            }
        })
    }

    /// PEM text, also as JSON spells it, with `\n` for each line break.
    pub async fn pem(&self, key: &str, setting: &Setting) -> Result<String> {
        Ok(self.credential(key, setting).await?.replace("\\n", "\n"))
    }

    pub async fn certificates(&self, Tls { ca, client_certificate }: &Tls) -> Result<Option<Arc<Certificates>>> {
        let optional = async |key, setting: &Option<Setting>| match setting {
            Some(setting) => self.pem(key, setting).await.map(Some),
            None => Ok(None),
        };
        let (ca, client) = (optional("ca", ca).await?, optional("clientCertificate", client_certificate).await?);
        Ok((ca.is_some() || client.is_some()).then(|| Arc::new(Certificates { ca, client })))
    }

    pub async fn url(&self, key: &str, setting: &Setting) -> Result<Url> {
        let text = self.address(setting).await?;
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Fault::permanent(format!("`{key}` isn't an HTTP address"))
                .remedy("Give it in full, such as https://erp.example.com/api.")
        })?;
        let is_secret = self.is_secret(setting);
        if is_secret {
            self.redactor.learn(key, url[..url::Position::AfterPath].trim_end_matches('/'));
        }
        let user_secret = percent_encoding::percent_decode_str(url.password().unwrap_or(url.username()));
        self.redactor.learn(&format!("the password in {key}"), &user_secret.decode_utf8_lossy());
        for (name, value) in url.query_pairs().filter(|(name, _)| is_secret || names_a_credential(name)) {
            self.redactor.learn(&format!("{name} in {key}"), &value);
        }
        Ok(url)
    }

    pub fn basic(&self, key: &str, username: &str, password: &str) -> String {
        let pair = BASE64_STANDARD.encode(format!("{username}:{password}"));
        self.redactor.learn(key, &pair);
        format!("Basic {pair}")
    }

    pub async fn credentials(
        &self,
        auth: &Auth,
        base_url: &Url,
        certificates: Option<Arc<Certificates>>,
        timeout: Duration,
    ) -> Result<Credentials> {
        let authorization = |value| Credentials::Header { name: "authorization".to_owned(), value };
        Ok(match auth {
            Auth::None if base_url.authority().contains('@') => {
                let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
                let password = decode(base_url.password().unwrap_or_default());
                authorization(self.basic("auth", &decode(base_url.username()), &password))
            }
            Auth::None => Credentials::None,
            Auth::Bearer { token } => authorization(format!("Bearer {}", self.credential("auth.token", token).await?)),
            Auth::Basic { username, password } => {
                let (username, password) = (self.setting(username).await?, self.setting(password).await?);
                // Some services take an API key as the user name, with no password or a one-letter dummy.
                self.redactor.learn("auth.password", if password.len() > 1 { &password } else { &username });
                authorization(self.basic("auth", &username, &password))
            }
            Auth::ApiKeyHeader { header, value } => {
                Credentials::Header { name: header.clone(), value: self.credential("auth.value", value).await? }
            }
            Auth::ApiKeyParam { param, value } => {
                Credentials::Param { name: param.clone(), value: self.credential("auth.value", value).await? }
            }
            Auth::Token { flow, header, prefix } => {
                let issuer = Arc::new(Issuer::new(self.clone(), flow, base_url, certificates, timeout).await?);
                Credentials::Token { issuer, header: header.clone(), prefix: prefix.clone() }
            }
        })
    }
}

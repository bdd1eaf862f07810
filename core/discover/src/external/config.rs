//! Writes the `config` of a manifest or a program, and keeps its credentials out of the package.

use std::collections::{BTreeSet, HashMap};

use inlet_manifest::Spec;
use inlet_plan::Setting;
use inlet_ports::refresh_tokens_in;
use inlet_value::{Object, Value, names_a_credential, path};
use url::Url;

use crate::words::{self, Names};

pub struct DraftConfig {
    pub value: Value,
    /// The credentials that the user gave as they are, by the names of their secrets.
    pub pasted: HashMap<String, String>,
    /// The secrets and settings that the spec requires and the user didn't give.
    pub required: Vec<(Setting, String)>,
    connector: String,
    names: Names,
    secrets: BTreeSet<String>,
}

fn look_up(kind: &str, name: &str) -> Value {
    Value::Object([(kind, name.into())].into_iter().collect())
}

/// As a database's URL, a connection string, a webhook's address or a service account's JSON may.
fn holds_a_credential(text: &str) -> bool {
    let pairs = text.split([';', '&', '?', ',', '{', ' ', '\n']).filter_map(|part| part.split_once(['=', ':']));
    let mut names = pairs.map(|(name, _)| name.trim_matches('"')).filter(|name| *name != "key");
    Url::parse(text).is_ok_and(|url| url.password().is_some()) || names.any(names_a_credential)
}

impl DraftConfig {
    pub fn new(connector: &str, given: &Value, spec: &Spec) -> Self {
        let mut draft = Self {
            value: Value::Null,
            pasted: HashMap::new(),
            required: Vec::new(),
            connector: connector.to_owned(),
            names: Names::default(),
            secrets: spec.secret_names().into_iter().map(str::to_owned).collect(),
        };
        draft.value = if given.is_null() { Value::Object(Object::default()) } else { draft.concealed("", given) };
        draft
    }

    /// Adds what the spec requires and `given` lacks.
    pub fn completed(mut self, given: &Value, spec: &Spec) -> Self {
        let lacking = spec.properties(given).into_iter().filter(|it| path::find(given, &it.path).is_none());
        for property in lacking.filter(|property| property.is_required) {
            let steps: Vec<_> = property.path.iter().map(String::as_str).collect();
            let own = steps.last().copied().unwrap_or_default();
            let value = property.constant.unwrap_or_else(|| {
                let (name, is_secret) = (self.variable(own), self.is_secret(own));
                let setting = if is_secret { Setting::Secret } else { Setting::Env };
                self.required.push((setting(name.clone()), property.title));
                look_up(if is_secret { "secret" } else { "env" }, &name)
            });
            self.value.set_nested(&steps, value);
        }
        self
    }

    fn is_secret(&self, name: &str) -> bool {
        self.secrets.contains(name)
            || names_a_credential(name.strip_suffix('s').filter(|it| *it != "key").unwrap_or(name))
    }

    fn variable(&mut self, name: &str) -> String {
        self.names.claim(&words::variable(&format!("{} {name}", self.connector)))
    }

    fn concealed(&mut self, name: &str, value: &Value) -> Value {
        match value {
            Value::Object(all) => {
                Value::Object(all.iter().map(|(name, it)| (name, self.concealed(name, it))).collect())
            }
            Value::List(all) => Value::List(all.iter().map(|item| self.concealed(name, item)).collect()),
            Value::Text(text) => match &Setting::within(text)[..] {
                [(bytes, Setting::Secret(name))] if bytes.len() == text.len() => look_up("secret", name),
                [(bytes, Setting::Env(name))] if bytes.len() == text.len() => look_up("env", name),
                [] if self.is_secret(name) && !text.is_empty() || holds_a_credential(text) => {
                    self.pasted_as(name, value)
                }
                _ => value.clone(),
            },
            Value::Number(_) if self.is_secret(name) => self.pasted_as(name, value),
            _ => value.clone(),
        }
    }

    fn pasted_as(&mut self, name: &str, value: &Value) -> Value {
        let variable = self.variable(name);
        self.pasted.insert(variable.clone(), value.to_text().into_owned());
        look_up("secret", &variable)
    }

    /// A refresh token may work only once, and there is no package yet whose state could keep its successor.
    pub fn has_refresh_token(&self) -> bool {
        !refresh_tokens_in(&self.value).is_empty()
    }
}

//! A connector that uses nothing of the host's, so that it can be added through the API.

use std::collections::{BTreeMap, BTreeSet};

use inlet_package::BuiltIn;
use inlet_plan::Setting;
use inlet_value::{Fault, Result, Value};
use url::Url;

use super::address::SourceAddress;
use super::draft::DraftConnector;
use super::openapi::{self, Description};
use super::package_data::{data, list};
use super::yaml::YamlNode;
use super::{DiscoverOptions, FoundManifest};

/// Its secrets, and the settings that say who logs in, have become inputs. Other settings are filled in.
pub struct Standalone {
    /// Without a key, inputs and imports.
    pub connector: Value,
    /// By name, whether it is a secret.
    pub inputs: BTreeMap<String, bool>,
    /// The names of the settings that it needs.
    pub settings: BTreeSet<String>,
}

impl Standalone {
    /// A copy of a built-in connector.
    pub fn of(built_in: &BuiltIn, given: &BTreeMap<String, String>) -> Result<Self> {
        Self::of_package(&built_in.package, given)
    }

    /// For a manifest or a description. `address` is that of the described API.
    pub fn of_definition(key: &str, text: String, address: Option<&str>) -> Result<Self> {
        let options = DiscoverOptions::default();
        let connector = match FoundManifest::recognize(&text, "")? {
            Some(found) => FoundManifest { key: key.to_owned(), ..found }.draft(&options)?.0,
            None => {
                let description = Description::of(&text)?;
                let own = address.map(|address| SourceAddress::parse(address, &options)).transpose()?.map(|it| it.url);
                let is_meant =
                    |server: &Url| own.as_ref().is_none_or(|own| own.path() == "/" && own.origin() == server.origin());
                let server = description.server(own.as_ref()).ok().filter(is_meant).or(own).ok_or_else(|| {
                    Fault::usage("the description doesn't say where the API is").remedy("Give its address.")
                })?;
                let base_url = Setting::Literal(server.as_str().trim_end_matches('/').to_owned());
                let mut connector = DraftConnector::new(key, base_url, &options)?;
                openapi::add_credentials(&description, &mut connector);
                connector
            }
        };
        let package = YamlNode::map([("connectors", YamlNode::List(vec![connector.node(Vec::new())]))]);
        Self::of_package(&package.lines().join("\n"), &BTreeMap::new())
    }

    fn of_package(package: &str, given: &BTreeMap<String, String>) -> Result<Self> {
        let mut copy = Self { connector: Value::Null, inputs: BTreeMap::new(), settings: BTreeSet::new() };
        if let Some(whole @ Value::Object(entries)) = list(&data(package)?, "connectors").first() {
            let own = entries
                .iter()
                .filter(|(name, _)| !["key", "catalog", "imports"].contains(name) && !name.starts_with("x-"));
            let own = own.map(|(name, value)| match name {
                "actions" => (name, copy.filled(&usable_actions(whole), false, given)),
                _ => (name, copy.filled(value, ["auth", "config"].contains(&name), given)),
            });
            copy.connector = Value::Object(own.collect());
        }
        Ok(copy)
    }

    fn filled(&mut self, value: &Value, is_credential: bool, given: &BTreeMap<String, String>) -> Value {
        let lookup = |kind: &str| {
            value.get(kind).filter(|_| matches!(value, Value::Object(entries) if entries.iter().len() == 1))
        };
        let whole = lookup("secret")
            .map(|it| Setting::Secret(it.to_text().into()))
            .or_else(|| Some(Setting::Env(lookup("env")?.to_text().into())));
        match (whole, value) {
            (Some(setting), _) => match self.replacement(setting, is_credential, given) {
                Setting::Input(name) => Value::Object([("connection", name.as_str().into())].into_iter().collect()),
                Setting::Literal(text) => text.as_str().into(),
                _ => value.clone(),
            },
            (_, Value::Text(text)) => {
                let mut text = text.to_string();
                for (bytes, setting) in Setting::within(&text.clone()) {
                    match self.replacement(setting, is_credential, given) {
                        Setting::Input(name) => text.replace_range(bytes, &format!("{{connection.{name}}}")),
                        Setting::Literal(literal) => text.replace_range(bytes, &literal),
                        _ => {}
                    }
                }
                text.as_str().into()
            }
            (_, Value::List(items)) => {
                Value::List(items.iter().map(|item| self.filled(item, is_credential, given)).collect())
            }
            (_, Value::Object(entries)) => Value::Object(
                entries
                    .iter()
                    .map(|(name, item)| (name, self.filled(item, is_credential && !name.ends_with("Url"), given)))
                    .collect(),
            ),
            _ => value.clone(),
        }
    }

    fn replacement(&mut self, setting: Setting, is_credential: bool, given: &BTreeMap<String, String>) -> Setting {
        let (name, is_secret) = match setting {
            Setting::Env(name) if !is_credential => {
                let text = given.get(&name).map_or("", |text| text.trim().trim_end_matches('/')).to_owned();
                self.settings.insert(name);
                return Setting::Literal(text);
            }
            Setting::Env(name) => (name, false),
            Setting::Secret(name) => (name, true),
            other => return other,
        };
        self.inputs.insert(name.clone(), is_secret);
        Setting::Input(name)
    }
}

/// Only a catalog file may have an action with placeholders that no stream fills.
fn usable_actions(connector: &Value) -> Value {
    let actions = list(connector, "actions");
    let is_usable = |action: &&Value| {
        let key = action.get("key").map(Value::to_text).unwrap_or_default();
        count_texts(connector, &|text| text == key) > 1 || count_texts(action, &|text| text.contains('{')) == 0
    };
    Value::List(actions.iter().filter(|action| actions.len() == 1 || is_usable(action)).cloned().collect())
}

fn count_texts(value: &Value, counts: &impl Fn(&str) -> bool) -> usize {
    match value {
        Value::Text(text) => counts(text).into(),
        Value::List(items) => items.iter().map(|item| count_texts(item, counts)).sum(),
        Value::Object(entries) => entries.iter().map(|(_, item)| count_texts(item, counts)).sum(),
        _ => 0,
    }
}

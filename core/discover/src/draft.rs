//! The draft of a connector, which discovery fills in.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use inlet_package::PackageFiles;
use inlet_plan::{Auth, Plan, Setting, placeholders};
use inlet_value::{Fault, Result};

use super::DiscoverOptions;
use super::profile::ProfileHints;
use super::sample::RowSample;
use super::yaml::YamlNode;

/// If a service has more collections than this, the user has to pick some.
const MAX_COLLECTIONS: usize = 50;

/// How many names a message lists.
const LISTED_NAMES: usize = 30;

#[derive(Debug, Clone)]
pub struct DraftConnector {
    pub key: String,
    pub api: Option<&'static str>,
    pub base_url: Setting,
    pub auth: Auth,
    /// Each header's name, and the name of the secret that holds its value.
    pub secret_headers: Vec<(String, String)>,
    pub secret_params: Vec<(String, String)>,
    pub date_offset: Option<String>,
    pub access: Option<super::connected::Access>,
    pub external: Option<super::external::DraftExternal>,
}

#[derive(Debug, Clone, Default)]
pub struct DraftAction {
    pub path: String,
    pub params: Vec<(String, String)>,
    /// Its further keys, such as `format` and `records`.
    pub settings: Vec<(&'static str, YamlNode)>,
    pub pagination: Option<YamlNode>,
}

/// Rows of one kind, and how to ask for them.
#[derive(Debug, Default)]
pub struct DraftCollection {
    pub action: DraftAction,
    pub hints: ProfileHints,
    pub sample: RowSample,
    pub bound: DraftBound,
    pub each: Option<DraftEach>,
}

/// How a list is read for each row of another. The collection's own action is then that for one of those rows.
#[derive(Debug)]
pub struct DraftEach {
    /// The path of the parents' action.
    pub parent: String,
    pub path: String,
    /// The path's placeholders, with their expressions.
    pub args: Vec<(String, String)>,
}

/// How the source might be asked for changed rows only.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum DraftBound {
    #[default]
    Unknown,
    /// By a parameter named like the column, plus this suffix.
    Suffix(&'static str),
    ODataFilter,
    /// A database compares any column.
    Sql,
    /// A manifest or a program asks for changes by itself.
    Own,
    /// A file is read whole in any case.
    Pointless,
}

#[derive(Debug, Default)]
pub struct Discovered {
    pub collections: Vec<DraftCollection>,
    /// What the package leaves out, or needs before it runs.
    pub warnings: Vec<String>,
    /// A run would fail until the package is edited.
    pub needs_edit: bool,
}

impl DraftConnector {
    pub fn new(key: &str, base_url: Setting, options: &DiscoverOptions) -> Result<Self> {
        let basic = options.basic.iter().map(|(_, password)| password);
        let mut secrets = options.headers.iter().map(|(_, secret)| secret).chain(&options.bearer).chain(basic);
        let is_name = |name: &String| {
            name.starts_with(|first: char| first.is_ascii_uppercase())
                && name.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        };
        if !secrets.all(is_name) {
            // It may be the credential itself, so the message doesn't repeat it.
            return Err(Fault::usage("a credential is given by the name of its secret, in capitals, digits and `_`")
                .remedy("Put the value into the environment or `.env`, say as ERP_TOKEN, and give that name."));
        }
        let auth = match (&options.bearer, &options.basic) {
            (Some(token), _) => Auth::Bearer { token: Setting::Secret(token.clone()) },
            (_, Some((user, password))) => {
                Auth::Basic { username: Setting::Literal(user.clone()), password: Setting::Secret(password.clone()) }
            }
            _ => Auth::None,
        };
        let (secret_headers, date_offset) = (options.headers.clone(), options.date_offset.clone());
        Ok(Self {
            key: key.to_owned(),
            api: None,
            base_url,
            auth,
            secret_headers,
            secret_params: Vec::new(),
            date_offset,
            access: None,
            external: None,
        })
    }

    pub fn node(&self, further: Vec<(&str, YamlNode)>) -> YamlNode {
        let mut entries = vec![("key", YamlNode::from(&self.key))];
        entries.extend(self.api.map(|api| ("api", api.into())));
        match &self.external {
            Some(external) => entries.extend(external.settings.iter().cloned()),
            None => entries.push(("baseUrl", setting(&self.base_url))),
        }
        let auth = match &self.auth {
            Auth::Bearer { token } => vec![("type", "bearer".into()), ("token", setting(token))],
            Auth::Basic { username, password } => {
                vec![("type", "basic".into()), ("username", setting(username)), ("password", setting(password))]
            }
            Auth::ApiKeyHeader { header, value } => {
                vec![("type", "apiKey".into()), ("header", header.into()), ("value", setting(value))]
            }
            Auth::ApiKeyParam { param, value } => {
                vec![("type", "apiKey".into()), ("param", param.into()), ("value", setting(value))]
            }
            _ => Vec::new(),
        };
        entries.extend((!auth.is_empty()).then(|| ("auth", YamlNode::map(auth).inline())));
        for (key, secrets) in [("headers", &self.secret_headers), ("params", &self.secret_params)] {
            let values = secrets.iter().map(|(name, secret)| (name, YamlNode::pairs([("secret", secret.as_str())])));
            entries.extend((!secrets.is_empty()).then(|| (key, YamlNode::map(values))));
        }
        entries.extend(self.date_offset.as_ref().map(|meaning| ("dateOffset", meaning.into())));
        YamlNode::map(entries.into_iter().chain(further))
    }

    /// What a package with this connector needs beside it, by path.
    pub fn files(&self) -> BTreeMap<String, String> {
        self.external.iter().flat_map(|external| external.file.clone()).collect()
    }
}

fn setting(setting: &Setting) -> YamlNode {
    match setting {
        Setting::Literal(text) | Setting::Mixed(text) => text.into(),
        Setting::Env(name) => YamlNode::pairs([("env", name.as_str())]),
        Setting::Secret(name) => YamlNode::pairs([("secret", name.as_str())]),
        Setting::Input(name) => YamlNode::pairs([("connection", name.as_str())]),
    }
}

impl DraftAction {
    pub fn node(&self, key: &str) -> YamlNode {
        let mut entries = vec![("key", YamlNode::from(key))];
        if let ("", [("name", name)]) = (&*self.path, &self.settings[..]) {
            return YamlNode::map(entries.into_iter().chain([("name", name.clone())])).inline();
        }
        entries.extend((!self.path.is_empty()).then(|| ("path", YamlNode::from(&self.path))));
        let mut params = IndexMap::<_, Vec<_>>::new();
        for (name, value) in &self.params {
            params.entry(name).or_default().push(YamlNode::Text(without_placeholders(value)));
        }
        let params = params.into_iter().map(|(name, values)| (name, YamlNode::one_or_list(values)));
        entries.extend((!self.params.is_empty()).then(|| ("params", YamlNode::map(params).inline())));
        entries.extend(self.settings.iter().cloned());
        entries.extend(self.pagination.clone().map(|pagination| ("pagination", pagination)));
        YamlNode::map(entries)
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    pub fn with_param(mut self, name: &str, value: &str) -> Self {
        self.params.retain(|(found, _)| found != name);
        self.params.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn paged(&self, pagination: YamlNode) -> Self {
        Self { pagination: Some(pagination), ..self.clone() }
    }
}

fn without_placeholders(text: &str) -> String {
    let (mut escaped, mut done) = (String::new(), 0);
    for found in placeholders(text) {
        escaped.extend([&text[done..found.bytes.start], "{", &text[found.bytes.clone()], "}"]);
        done = found.bytes.end;
    }
    escaped + &text[done..]
}

impl DraftCollection {
    pub fn new(action: DraftAction, hints: ProfileHints, sample: RowSample, bound: DraftBound) -> Self {
        Self { action, hints, sample, bound, each: None }
    }
}

impl Discovered {
    pub fn of(collection: DraftCollection) -> Self {
        Self { collections: vec![collection], ..Self::default() }
    }

    /// An unreadable collection is left out with a warning. It is an error only if the user picked it, or all fail.
    pub fn of_service(outcomes: Vec<(String, Result<DraftCollection>)>, options: &DiscoverOptions) -> Result<Self> {
        let is_strict = !options.records.is_empty() || outcomes.iter().all(|(_, outcome)| outcome.is_err());
        let mut findings = Self::default();
        for (name, outcome) in outcomes {
            match outcome {
                Ok(collection) => findings.collections.push(collection),
                Err(fault) if is_strict => return Err(fault),
                Err(fault) => findings.warnings.push(format!("`{name}` is left out: {fault}")),
            }
        }
        Ok(findings)
    }
}

/// The collections that the user picked, or all of them if none was picked.
pub fn chosen(names: Vec<String>, options: &DiscoverOptions) -> Result<Vec<String>> {
    let choice = || advice_to_pick(names.iter().cloned());
    if names.is_empty() {
        return Err(Fault::permanent("the service lists nothing that can be read without arguments")
            .remedy("Write its action by hand, and let `inlet suggest` propose the fields."));
    }
    if let Some(unknown) = options.records.iter().find(|name| !names.contains(name)) {
        let closest = inlet_value::closest(unknown, names.iter().map(String::as_str));
        let remedy = closest.map_or_else(choice, |closest| format!("Did you mean `{closest}`?"));
        return Err(Fault::usage(format!("the service has no `{unknown}`")).remedy(remedy));
    }
    if options.records.is_empty() && names.len() > MAX_COLLECTIONS {
        let cause = format!("the service has {} lists, and up to {MAX_COLLECTIONS} are taken unasked", names.len());
        return Err(Fault::usage(cause).remedy(choice()));
    }
    Ok(names.into_iter().filter(|name| options.records.is_empty() || options.records.contains(name)).collect())
}

pub fn advice_to_pick(names: impl ExactSizeIterator<Item = String>) -> String {
    format!("Pick with --records: {}.", listed(names))
}

/// Lists the first few names, for a message.
pub fn listed(names: impl ExactSizeIterator<Item = String>) -> String {
    let more = names.len().saturating_sub(LISTED_NAMES);
    let names = names.take(LISTED_NAMES).chain((more > 0).then(|| format!("and {more} more")));
    names.collect::<Vec<_>>().join(", ")
}

pub fn check(package: &str, catalog: BTreeMap<String, String>) -> Result<Plan> {
    let sources = PackageFiles { name: "inlet.yaml".to_owned(), text: package.to_owned(), catalog };
    sources.check().map_err(|mistakes| {
        let first = mistakes.0.first().map(|mistake| mistake.message.as_str()).unwrap_or_default();
        if let Some(mistake) = mistakes.0.iter().find(|mistake| mistake.message.starts_with("`config")) {
            return Fault::usage(&mistake.message).remedy(mistake.help.clone().unwrap_or_default());
        }
        Fault::permanent(format!("no valid package can be made of this: {first}"))
            .remedy("Pick less with --records, or write the package by hand.")
    })
}

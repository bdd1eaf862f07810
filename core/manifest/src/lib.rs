//! Airbyte's declarative manifests: what each stream asks for, how it goes on, and what it keeps of an answer. It sends
//! nothing, and knows no package.
//!
//! A stream is compiled when it is first asked for, so one that Inlet can't run doesn't affect the others.

mod authenticator;
mod component;
mod cursor;
mod error_handler;
mod paginator;
mod partitions;
mod request;
mod selector;
mod spec;
mod stream;
mod template;
mod time;
mod transformation;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use inlet_value::{Digest, Value};

pub use authenticator::{Credential, OAuth};
use component::{Component, ManifestTree};
pub use cursor::{CursorWindow, CursorWindows, DatetimeCursor};
pub use error_handler::{ErrorHandler, Resolution, ResponseAction};
pub use paginator::{LastPage, NextPageToken, Paginator};
pub use partitions::{Partition, PartitionTask, Partitions};
pub use request::{PlannedBody, PlannedRequest, Requester};
pub use selector::{AnswerFormat, Selected, Selector};
pub use spec::{ConfigMistake, Spec, SpecProperty};
pub use stream::DeclarativeStream;
pub use template::{Config, Context};

/// Why a stream can't be read, as the end of a sentence about it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Refusal(pub String);

type Compiled<T> = Result<T, Refusal>;

pub struct Manifest {
    root: Value,
    streams: Vec<(String, OnceLock<Compiled<Arc<DeclarativeStream>>>)>,
    pub spec: Spec,
    /// Of all that can change what its streams list.
    pub digest: Digest,
}

impl Manifest {
    /// Whether a document is meant as one.
    pub fn is_one(root: &Value) -> bool {
        root.get("type").and_then(Value::as_str) == Some("DeclarativeSource")
            || root.get("check").is_some() && ["streams", "dynamic_streams"].iter().any(|it| root.get(it).is_some())
    }

    pub fn new(root: Value) -> Result<Self, Refusal> {
        if !Self::is_one(&root) {
            return Err(Refusal("is no manifest of Airbyte's: it lacks `streams` and `check`".into()));
        }
        let document = ManifestTree::new(&root);
        let source = document.source()?;
        let names = declared_streams(&source)?.iter().map(stream::name_of).collect::<Compiled<Vec<_>>>()?;
        let spec = source.child("spec", "Spec")?;
        if let Some(rules) = spec.as_ref().map(|it| it.data("config_normalization_rules")).transpose()?.flatten()
            && rules.get("transformations").is_some_and(|list| !list.is_empty())
        {
            return Err(Refusal::unbuilt("config_normalization_rules.transformations"));
        }
        let schema = spec.map(|spec| spec.data("connection_specification")).transpose()?.flatten();
        let parts = ["streams", "definitions"].map(|part| root.get(part).map_or(Digest::NULL, Value::digest));
        let streams = names.into_iter().map(|name| (name, OnceLock::new())).collect();
        Ok(Self { spec: Spec::new(schema.unwrap_or_default()), digest: parts[0].then(parts[1]), streams, root })
    }

    pub fn to_json(&self) -> String {
        self.root.to_string()
    }

    pub fn stream_names(&self) -> impl Iterator<Item = &str> {
        self.streams.iter().map(|(name, _)| name.as_str())
    }

    /// Whether it also makes streams up from the source's answers, which Inlet doesn't.
    pub fn has_dynamic_streams(&self) -> bool {
        self.root.get("dynamic_streams").is_some_and(|streams| !streams.is_empty())
    }

    pub fn stream(&self, name: &str) -> Result<&Arc<DeclarativeStream>, Refusal> {
        let position = self.stream_names().position(|own| own == name);
        let position = position.ok_or_else(|| Refusal("isn't in the manifest".into()))?;
        let compile = || {
            let document = ManifestTree::new(&self.root);
            DeclarativeStream::compile(&declared_streams(&document.source()?)?[position]).map(Arc::new)
        };
        self.streams[position].1.get_or_init(compile).as_ref().map_err(Refusal::clone)
    }

    /// The requesters of the streams that can be read, and of their parents.
    fn requesters(&self) -> impl Iterator<Item = &Requester> {
        let streams = self.stream_names().filter_map(|name| self.stream(name).ok());
        streams.flat_map(|stream| stream.with_parents()).map(|stream| &stream.requester)
    }

    /// The origins that get the credentials.
    pub fn origins(&self, config: &Config) -> BTreeSet<String> {
        let urls =
            self.requesters().flat_map(|requester| requester.addresses(&Context::new(config, Default::default())));
        urls.map(|url| url.origin().ascii_serialization()).collect()
    }

    /// Whether this property of the config may have a say in where the credentials go.
    pub fn is_in_an_address(&self, property: &str) -> bool {
        self.requesters().any(|requester| requester.is_in_an_address(property))
    }

    /// Whether a template may read this property of the config, although the spec doesn't list it.
    pub fn mentions(&self, property: &str) -> bool {
        let spellings = [format!("config.{property}"), format!("'{property}'"), format!("\"{property}\"")];
        any_text(&self.root, &|text| text.contains("config") && spellings.iter().any(|it| text.contains(it)))
    }

    /// How many requests it lets run at once, if it says so in a plain number.
    pub fn concurrency(&self) -> Option<usize> {
        self.root.get("concurrency_level")?.get("default_concurrency")?.to_text().parse().ok()
    }

    /// The slowest rate in its `api_budget`: so many requests in so much time.
    pub fn rate_limit(&self) -> Option<(u32, Duration)> {
        let items = |holder, name| inlet_value::path::items(Value::get(holder, name));
        let rate = |rate: &Value| {
            let requests: u32 = rate.get("limit").or(rate.get("call_limit"))?.to_text().parse().ok()?;
            let period = time::IsoDuration::parse(rate.get("interval").or(rate.get("period"))?.as_str()?)?;
            Some((requests, period.exact.to_std().ok()?)).filter(|(requests, per)| *requests > 0 && !per.is_zero())
        };
        let policies = items(self.root.get("api_budget")?, "policies").iter();
        let rates = policies.flat_map(|policy| items(policy, "rates").iter().chain([policy])).filter_map(rate);
        rates.max_by_key(|(requests, per)| *per / *requests)
    }
}

/// A package picks the streams that it wants, so a condition on some of them has nothing to decide.
fn declared_streams<'a>(source: &Component<'a>) -> Compiled<Vec<Component<'a>>> {
    let mut streams = Vec::new();
    for entry in source.children("streams", "DeclarativeStream")? {
        match entry.kind() {
            "ConditionalStreams" => streams.extend(entry.children("streams", "DeclarativeStream")?),
            _ => streams.push(entry),
        }
    }
    Ok(streams)
}

fn any_text(value: &Value, holds: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::Text(text) => holds(text),
        Value::List(items) => items.iter().any(|item| any_text(item, holds)),
        Value::Object(object) => object.iter().any(|(_, value)| any_text(value, holds)),
        _ => false,
    }
}

impl Refusal {
    fn unbuilt(name: &str) -> Self {
        Self(format!("uses `{name}`, which Inlet doesn't have"))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Manifest({})", self.digest)
    }
}

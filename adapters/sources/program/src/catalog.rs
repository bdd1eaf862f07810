//! What a program says that it can read, and how it is told which streams to.

use inlet_plan::Protocol;
use inlet_ports::Collection;
use inlet_value::path::items;
use inlet_value::{Fault, Result, Value, json};

use crate::message::{self, ProgramMessage};
use crate::process::Process;
use crate::{ProgramShared, Wanted};

pub struct Catalog {
    protocol: Protocol,
    streams: Vec<Value>,
}

fn object<const N: usize>(entries: [(&str, Value); N]) -> Value {
    Value::Object(entries.into_iter().collect())
}

impl ProgramShared {
    /// Null for a tap, and for a connector that gives none.
    pub async fn spec(&self) -> Result<Value> {
        let (mut line, mut spec) = (Vec::new(), Value::Null);
        if self.program.protocol == Protocol::Airbyte {
            let mut process = Process::start(self, &["spec"], &[])?;
            while process.read_line(&mut line).await? {
                if let Some(ProgramMessage::Spec(found)) = message::parse(Protocol::Airbyte, &line) {
                    spec = found;
                }
            }
        }
        Ok(spec)
    }

    pub async fn discover(&self) -> Result<Catalog> {
        let (protocol, config) = (self.program.protocol, self.current_config().await?);
        let verb = if protocol == Protocol::Singer { "--discover" } else { "discover" };
        let mut process = Process::start(self, &[verb], &[("--config", &config)])?;
        let (mut line, mut whole, mut catalog, mut error) = (Vec::new(), Vec::new(), None, None);
        while process.read_line(&mut line).await? {
            match (protocol, message::parse(protocol, &line)) {
                (Protocol::Singer, _) if !whole.is_empty() || line.starts_with(b"{") => whole.extend_from_slice(&line),
                (_, Some(ProgramMessage::Catalog(found))) => catalog = Some(found),
                (_, Some(ProgramMessage::Config(config))) => self.keep_config(&config).await?,
                (_, Some(ProgramMessage::Error(said))) => error = error.or(Some(said)),
                _ => {}
            }
        }
        process.finish(error).await?;
        let catalog = catalog.or_else(|| json::parse(&whole).ok()).unwrap_or_default();
        let streams = catalog.get("streams").ok_or_else(|| {
            Fault::permanent(format!("the program `{}` gave no catalog of its streams", self.program.command[0]))
                .remedy("Check `command` and `protocol`.")
        })?;
        Ok(Catalog { protocol, streams: items(Some(streams)).to_vec() })
    }
}

impl Catalog {
    /// As its records carry it.
    fn name(stream: &Value) -> &str {
        ["name", "stream", "tap_stream_id"].into_iter().find_map(|key| stream.get(key)?.as_str()).unwrap_or_default()
    }

    pub fn collections(&self) -> Vec<Collection> {
        let collection = |stream: &Value| {
            let (name, own) = (Self::name(stream).to_owned(), stream_metadata(stream));
            let key = stream
                .get("source_defined_primary_key")
                .or(stream.get("key_properties"))
                .or(own.and_then(|it| it.get("table-key-properties")));
            let path = |part| items(Some(part)).iter().map(|step| step.to_text()).collect::<Vec<_>>().join(".");
            let schema = stream.get("json_schema").or(stream.get("schema")).cloned().unwrap_or_default();
            Collection {
                settings: vec![("name", name.clone())],
                name,
                key: items(key).iter().map(path).collect(),
                schema,
                ..Collection::default()
            }
        };
        self.streams.iter().map(collection).collect()
    }

    /// Whether a stream can begin at a state. Singer's catalogs don't tell, since a child stream may follow its parent's.
    pub fn may_resume(&self, name: &str) -> bool {
        let modes = self
            .streams
            .iter()
            .filter(|it| Self::name(it) == name)
            .flat_map(|it| items(it.get("supported_sync_modes")));
        self.protocol == Protocol::Singer || modes.filter_map(Value::as_str).any(|mode| mode == "incremental")
    }

    /// The catalog that selects these streams.
    pub fn selecting(&self, wanted: &Wanted) -> Result<Value> {
        let names = || self.streams.iter().map(Self::name);
        for name in wanted.keys() {
            match names().filter(|own| own == name).count() {
                0 => return Err(Fault::unknown_in("the program", "stream", name, names()).into_permanent()),
                1 => {}
                _ => {
                    return Err(Fault::permanent(format!("the program has several streams named `{name}`"))
                        .remedy("Narrow its `config` to one schema."));
                }
            }
        }
        let selected =
            self.streams.iter().filter_map(|stream| match (self.protocol, wanted.contains_key(Self::name(stream))) {
                (Protocol::Singer, is_wanted) => Some(with_selection(stream, is_wanted)),
                (Protocol::Airbyte, false) => None,
                (Protocol::Airbyte, true) => Some(object([
                    ("stream", stream.clone()),
                    (
                        "sync_mode",
                        if self.may_resume(Self::name(stream)) { "incremental" } else { "full_refresh" }.into(),
                    ),
                    ("destination_sync_mode", "append".into()),
                    ("cursor_field", Value::List(items(stream.get("default_cursor_field")).to_vec())),
                ])),
            });
        Ok(object([("streams", Value::List(selected.collect()))]))
    }
}

fn stream_metadata(stream: &Value) -> Option<&Value> {
    items(stream.get("metadata")).iter().find(|entry| items(entry.get("breadcrumb")).is_empty())?.get("metadata")
}

/// Selects a Singer stream with all its properties, or none of it.
fn with_selection(stream: &Value, is_wanted: bool) -> Value {
    let (mut entries, mut stream) = (items(stream.get("metadata")).to_vec(), stream.clone());
    if stream_metadata(&stream).is_none() {
        entries.push(object([("breadcrumb", Value::List(Vec::new()))]));
    }
    for entry in &mut entries {
        let is_stream = items(entry.get("breadcrumb")).is_empty();
        entry.set_nested(&["metadata", "selected"], (is_wanted || !is_stream).into());
    }
    stream.set_nested(&["metadata"], Value::List(entries));
    // Older taps look here.
    stream.set_nested(&["schema", "selected"], is_wanted.into());
    stream
}

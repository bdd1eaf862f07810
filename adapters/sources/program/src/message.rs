//! One line of a program's output, in either protocol.

use std::borrow::Cow;

use inlet_plan::Protocol;
use inlet_value::{Value, json, path};
use serde::Deserialize;
use serde_json::value::RawValue;

pub enum ProgramMessage<'a> {
    Record {
        stream: Cow<'a, str>,
        json: &'a str,
    },
    /// An Airbyte connector has begun a stream, or finished it.
    Status {
        stream: String,
        is_complete: bool,
    },
    /// The JSON Schema of the config.
    Spec(Value),
    State(Value),
    Catalog(Value),
    /// The program has replaced a credential.
    Config(Value),
    Error(String),
    Other,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    stream: Option<&'a RawValue>,
    #[serde(borrow)]
    record: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct AirbyteRecord<'a> {
    #[serde(borrow)]
    stream: Cow<'a, str>,
    #[serde(borrow)]
    data: &'a RawValue,
}

/// `None` for a line that is no message, or whose rows would be lost.
pub fn parse(protocol: Protocol, line: &[u8]) -> Option<ProgramMessage<'_>> {
    let Line { kind, stream, record } = serde_json::from_slice(line).ok()?;
    if kind == "RECORD" {
        let (stream, data) = match protocol {
            Protocol::Singer => (serde_json::from_str::<String>(stream?.get()).ok()?.into(), record?),
            Protocol::Airbyte => {
                serde_json::from_str(record?.get()).map(|AirbyteRecord { stream, data }| (stream, data)).ok()?
            }
        };
        return data.get().starts_with('{').then(|| ProgramMessage::Record { stream, json: data.get() });
    }
    let whole = json::parse(line).ok()?;
    let at = |steps: &str| {
        path::find(&whole, &steps.split('.').map(str::to_owned).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    let text = |steps: &str| at(steps).map(|value| value.to_text().into_owned());
    Some(match (protocol, &*kind) {
        (Protocol::Singer, "STATE") => ProgramMessage::State(whole.get("value")?.clone()),
        (Protocol::Singer, "SCHEMA" | "ACTIVATE_VERSION" | "METRIC" | "LOG") => ProgramMessage::Other,
        (Protocol::Singer, _) => return None,
        (_, "STATE") => ProgramMessage::State(at("state")?.clone()),
        (_, "CATALOG") => ProgramMessage::Catalog(at("catalog")?.clone()),
        (_, "CONTROL") => {
            at("control.connectorConfig.config").cloned().map_or(ProgramMessage::Other, ProgramMessage::Config)
        }
        (_, "TRACE") if at("trace.error").is_some() => {
            let parts = ["trace.error.internal_message", "trace.error.message"].into_iter().filter_map(text);
            ProgramMessage::Error(parts.collect::<Vec<_>>().join(": "))
        }
        (_, "TRACE") if at("trace.stream_status").is_some() => {
            let stream = text("trace.stream_status.stream_descriptor.name").unwrap_or_default();
            match text("trace.stream_status.status").as_deref() {
                Some("INCOMPLETE") => ProgramMessage::Error(format!("its stream `{stream}` is incomplete")),
                status => ProgramMessage::Status { stream, is_complete: status == Some("COMPLETE") },
            }
        }
        (_, "SPEC") => at("spec.connectionSpecification").cloned().map_or(ProgramMessage::Other, ProgramMessage::Spec),
        _ => ProgramMessage::Other,
    })
}

/// Whether a record stands for a delete, as it does in a database's change log.
pub fn is_deleted(record: &str) -> bool {
    let is_stamped = |record: Value| {
        ["_sdc_deleted_at", "_ab_cdc_deleted_at"].iter().filter_map(|it| record.get(it)).any(|it| !it.is_empty())
    };
    record.contains("_deleted_at\"") && json::parse(record.as_bytes()).is_ok_and(is_stamped)
}

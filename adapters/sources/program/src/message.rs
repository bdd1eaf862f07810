//! One line of a program's output, in either protocol.

use std::borrow::Cow;

use inlet_plan::Protocol;
use inlet_value::{Value, json, path};
use serde::Deserialize;
use serde_json::value::RawValue;

pub enum Message<'a> {
    Record {
        stream: Cow<'a, str>,
        json: &'a str,
    },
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
pub fn parse(protocol: Protocol, line: &[u8]) -> Option<Message<'_>> {
    let Line { kind, stream, record } = serde_json::from_slice(line).ok()?;
    if kind == "RECORD" {
        let (stream, data) = match protocol {
            Protocol::Singer => (serde_json::from_str::<String>(stream?.get()).ok()?.into(), record?),
            Protocol::Airbyte => {
                serde_json::from_str(record?.get()).map(|AirbyteRecord { stream, data }| (stream, data)).ok()?
            }
        };
        return data.get().starts_with('{').then(|| Message::Record { stream, json: data.get() });
    }
    let whole = json::parse(line).ok()?;
    let at = |steps: &str| {
        path::find(&whole, &steps.split('.').map(str::to_owned).collect::<Vec<_>>()).filter(|it| !it.is_empty())
    };
    let text = |steps: &str| at(steps).map(|value| value.to_text().into_owned());
    Some(match (protocol, &*kind) {
        (Protocol::Singer, "STATE") => Message::State(whole.get("value")?.clone()),
        (Protocol::Singer, "SCHEMA" | "ACTIVATE_VERSION" | "METRIC" | "LOG") => Message::Other,
        (Protocol::Singer, _) => return None,
        (_, "STATE") => Message::State(at("state")?.clone()),
        (_, "CATALOG") => Message::Catalog(at("catalog")?.clone()),
        (_, "CONTROL") => at("control.connectorConfig.config").cloned().map_or(Message::Other, Message::Config),
        (_, "TRACE") if at("trace.error").is_some() => {
            let parts = ["trace.error.internal_message", "trace.error.message"].into_iter().filter_map(text);
            Message::Error(parts.collect::<Vec<_>>().join(": "))
        }
        (_, "TRACE") if text("trace.stream_status.status").as_deref() == Some("INCOMPLETE") => Message::Error(format!(
            "its stream `{}` is incomplete",
            text("trace.stream_status.stream_descriptor.name").unwrap_or_default()
        )),
        _ => Message::Other,
    })
}

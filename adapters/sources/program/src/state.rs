//! A program's state, as the watermarks of its streams.
//!
//! Airbyte's state is usually per stream. Any other state is one whole, of which every stream keeps a copy. It is given
//! back only if all the streams that are asked for have the same, or one of them could skip rows that it hasn't had.

use std::collections::{BTreeMap, BTreeSet};

use inlet_plan::Protocol;
use inlet_value::{Redactor, SealedText, Value, json};

use crate::Wanted;

#[derive(Default)]
pub struct States {
    whole: Option<Value>,
    by_stream: BTreeMap<String, Value>,
}

fn stream_of(state: &Value) -> Option<&str> {
    state.get("stream")?.get("stream_descriptor")?.get("name")?.as_str()
}

/// Whether it holds anything from which a read could begin.
fn has_content(value: &Value) -> bool {
    match value {
        Value::Object(object) => object.iter().any(|(_, value)| has_content(value)),
        Value::List(items) => items.iter().any(has_content),
        other => !other.is_empty(),
    }
}

impl States {
    pub fn note(&mut self, protocol: Protocol, mut state: Value) {
        if let (Protocol::Airbyte, Value::Object(message)) = (protocol, &mut state) {
            message.retain(|name, _| ["type", "stream", "global", "data"].contains(&name));
        }
        match stream_of(&state).filter(|_| protocol == Protocol::Airbyte) {
            Some(stream) => drop(self.by_stream.insert(stream.to_owned(), state.clone())),
            None => self.whole = Some(state),
        }
    }

    /// The next watermark of a stream.
    pub fn token(&self, stream: &str, redactor: &Redactor) -> Option<String> {
        let state = self.by_stream.get(stream).or(self.whole.as_ref()).filter(|state| has_content(state))?;
        serde_json::to_string(&redactor.seal(&state.to_string())).ok()
    }
}

/// The state to start the program with, and the streams whose reads it makes deltas.
pub fn to_resume(protocol: Protocol, wanted: &Wanted, redactor: &Redactor) -> (Option<Value>, BTreeSet<String>) {
    let read = |token: &String| {
        let sealed: SealedText = serde_json::from_str(token).ok()?;
        json::parse(redactor.unseal(&sealed).ok()?.as_bytes()).ok()
    };
    let states: Vec<_> = wanted.iter().filter_map(|(name, token)| Some((name, read(token.as_ref()?)?))).collect();
    let own: Vec<_> =
        states.iter().filter(|(name, state)| protocol == Protocol::Airbyte && stream_of(state) == Some(name)).collect();
    if !own.is_empty() {
        let list = Value::List(own.iter().map(|(_, state)| state.clone()).collect());
        return (Some(list), own.iter().map(|(name, _)| (*name).clone()).collect());
    }
    let is_shared = |first: &&Value| states.len() == wanted.len() && states.iter().all(|(_, state)| state == *first);
    let Some(whole) = states.first().map(|(_, state)| state).filter(is_shared) else { return Default::default() };
    let state = match protocol {
        Protocol::Singer => whole.clone(),
        Protocol::Airbyte if whole.get("global").is_some() => Value::List(vec![whole.clone()]),
        Protocol::Airbyte => whole.get("data").cloned().unwrap_or_default(),
    };
    (Some(state), wanted.keys().cloned().collect())
}

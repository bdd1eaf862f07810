//! One change to a package's data.

use std::collections::BTreeMap;

use inlet_value::{Object, Value};
use serde::{Deserialize, Serialize};

const MAX_STEPS: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    Key(String),
    /// In a list. The list's length stands for a new item.
    Position(usize),
    /// The list's item that has these entries, such as `{ key: orders }`.
    Item(BTreeMap<String, String>),
}

/// Sets what is at `path`, and makes whatever leads there.
#[derive(Debug, Clone)]
pub struct Operation {
    pub path: Vec<Step>,
    /// `None` removes it.
    pub value: Option<Value>,
    /// YAML as someone has typed it, in place of `value`.
    pub yaml: Option<String>,
}

impl Step {
    pub fn key(name: &str) -> Self {
        Self::Key(name.to_owned())
    }

    pub fn item(name: &str, value: &str) -> Self {
        Self::Item([(name.to_owned(), value.to_owned())].into())
    }

    fn position_in(&self, items: &[Value]) -> Option<usize> {
        match self {
            Self::Key(_) => None,
            Self::Position(position) => Some(*position).filter(|position| *position < items.len()),
            Self::Item(wanted) => items.iter().position(|item| {
                wanted.iter().all(|(name, text)| item.get(name).is_some_and(|it| it.to_text() == *text))
            }),
        }
    }
}

impl Operation {
    pub fn set(path: Vec<Step>, value: Value) -> Self {
        Self { path, value: Some(value), yaml: None }
    }

    pub(super) fn apply(&self, data: &mut Value) -> Result<(), String> {
        if self.path.is_empty() || self.path.len() > MAX_STEPS {
            return Err(format!("an operation's path has 1 to {MAX_STEPS} steps"));
        }
        match self.yaml.as_deref().map(super::read).transpose()?.or_else(|| self.value.clone()) {
            Some(value) => *self.path.iter().try_fold(data, enter)? = value,
            None => remove(data, &self.path),
        }
        Ok(())
    }
}

/// A bare word stands for `{ type: word }`, and a single value for a list of one.
pub(super) fn as_map(value: &Value) -> Option<Object> {
    match value {
        Value::Object(entries) => Some(entries.clone()),
        Value::Null => Some(Object::default()),
        Value::Text(_) => Some([("type", value.clone())].into_iter().collect()),
        _ => None,
    }
}

fn enter<'a>(holder: &'a mut Value, step: &Step) -> Result<&'a mut Value, String> {
    match (step, &*holder) {
        (Step::Key(_), Value::Object(_)) | (Step::Position(_) | Step::Item(_), Value::List(_)) => {}
        (Step::Key(name), other) => {
            *holder = Value::Object(as_map(other).ok_or_else(|| format!("there is no map to put `{name}` into"))?)
        }
        (_, other) => *holder = Value::List(Vec::from_iter(Some(other.clone()).filter(|it| !it.is_null()))),
    }
    let found = match (holder, step) {
        (Value::Object(entries), Step::Key(name)) => {
            if entries.get(name).is_none() {
                entries.push(name, Value::Null);
            }
            entries.get_mut(name)
        }
        (Value::List(items), _) => {
            let position = step.position_in(items).unwrap_or(items.len());
            match step {
                _ if position < items.len() => {}
                Step::Item(entries) => items
                    .push(Value::Object(entries.iter().map(|(name, text)| (&**name, text.as_str().into())).collect())),
                _ => items.extend((*step == Step::Position(position)).then_some(Value::Null)),
            }
            items.get_mut(position)
        }
        _ => None,
    };
    found.ok_or_else(|| "the list has no such position".to_owned())
}

fn remove(holder: &mut Value, path: &[Step]) {
    let [step, rest @ ..] = path else { return };
    match (holder, step) {
        (Value::Object(entries), Step::Key(name)) if rest.is_empty() => {
            entries.retain(|other, _| other != name);
        }
        (Value::Object(entries), Step::Key(name)) => {
            entries.get_mut(name).into_iter().for_each(|inner| remove(inner, rest))
        }
        (Value::List(items), _) => match step.position_in(items) {
            Some(position) if rest.is_empty() => drop(items.remove(position)),
            Some(position) => remove(&mut items[position], rest),
            None => {}
        },
        _ => {}
    }
}

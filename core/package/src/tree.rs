//! A file's content, with the position of each node. Scalars stay text until their expected type is known.

use std::rc::Rc;

use inlet_value::{Digest, Value, json};

use super::report::{Report, TextSpan};

/// Cheap to clone, so an alias shares what its anchor holds.
#[derive(Debug, Clone)]
pub struct Node {
    pub at: TextSpan,
    pub content: Content,
    /// Its approximate size in bytes with every alias expanded.
    pub size: usize,
}

#[derive(Debug, Clone)]
pub enum Content {
    Null,
    /// Only a plain scalar, one without quotes, can be a number or a boolean.
    Scalar {
        text: Rc<str>,
        is_plain: bool,
    },
    List(Rc<Vec<Node>>),
    Map(Rc<Vec<MapEntry>>),
    /// Its mistake is reported already.
    Broken,
}

#[derive(Debug, Clone)]
pub struct MapEntry {
    pub key: Rc<str>,
    pub key_at: TextSpan,
    pub value: Node,
}

impl MapEntry {
    /// `x-` keys are for the author, and `$schema` is for the editor.
    pub fn is_annotation(&self) -> bool {
        self.key.starts_with("x-") || &*self.key == "$schema"
    }
}

impl Node {
    pub fn broken(at: TextSpan) -> Self {
        Self { at, content: Content::Broken, size: 1 }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.content, Content::Scalar { is_plain: true, .. })
    }

    /// Visits each node, with the maps that lead to it and the key that was taken in each.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&[(&'a Node, &'a str)], &'a Node)) {
        self.walk_from(&mut Vec::new(), visit);
    }

    fn walk_from<'a>(
        &'a self,
        place: &mut Vec<(&'a Node, &'a str)>,
        visit: &mut impl FnMut(&[(&'a Node, &'a str)], &'a Node),
    ) {
        visit(place, self);
        match &self.content {
            Content::List(items) => items.iter().for_each(|item| item.walk_from(place, visit)),
            Content::Map(entries) => {
                for entry in entries.iter() {
                    place.push((self, &entry.key));
                    entry.value.walk_from(place, visit);
                    place.pop();
                }
            }
            Content::Scalar { .. } | Content::Null | Content::Broken => {}
        }
    }

    pub fn flag(&self) -> Option<bool> {
        self.text()?.to_ascii_lowercase().parse().ok()
    }

    pub fn items(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn entries(&self) -> Option<&[MapEntry]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries()?.iter().find(|entry| &*entry.key == key).map(|entry| &entry.value)
    }

    /// The entry of a map that has just one, annotations aside.
    pub fn sole_entry(&self) -> Option<&MapEntry> {
        let mut entries = self.entries()?.iter().filter(|entry| !entry.is_annotation());
        entries.next().filter(|_| entries.next().is_none())
    }

    /// The entry of `{ secret: NAME }`, `{ env: NAME }` or `{ connection: NAME }`.
    pub fn lookup(&self) -> Option<&MapEntry> {
        self.sole_entry().filter(|entry| matches!(&*entry.key, "secret" | "env" | "connection"))
    }

    /// The value with JSON's numbers and YAML's booleans. `007` and `NO` are neither.
    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Null | Content::Broken => Value::Null,
            Content::Scalar { text, is_plain: false } => Value::from(&**text),
            Content::Scalar { text, is_plain: true } => match &**text {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                other => match json::parse(other.as_bytes()) {
                    Ok(number @ Value::Number(_)) => number,
                    _ => other.into(),
                },
            },
            Content::List(items) => Value::List(items.iter().map(Self::to_value).collect()),
            Content::Map(entries) => {
                Value::Object(entries.iter().map(|entry| (&*entry.key, entry.value.to_value())).collect())
            }
        }
    }

    /// For values that end up as text. A scalar whose spelling would change as a number, such as `12e3`, stays text.
    pub fn to_value_as_typed(&self) -> Value {
        let value = self.to_value();
        match self.text() {
            Some(text) if value.to_text() != text => text.into(),
            _ => value,
        }
    }

    /// The same for any layout and any order of keys.
    pub fn digest(&self) -> Digest {
        match &self.content {
            Content::Null | Content::Broken => Digest::NULL,
            Content::Scalar { text, .. } => Digest::of_text(self.to_value().kind()).then(Digest::of_text(text)),
            Content::List(items) => items.iter().map(Self::digest).fold(Digest::of_text("list"), Digest::then),
            Content::Map(entries) => {
                let entries = self.lookup().map_or(&entries[..], std::slice::from_ref);
                digest_by_name(entries.iter().map(|entry| (&*entry.key, entry.value.digest())))
            }
        }
    }

    /// Reports that this node isn't the `expected` kind of value.
    pub fn refuse<T>(&self, expected: &str, help: &str, report: &mut Report) -> Option<T> {
        let found = match &self.content {
            Content::Broken => return None,
            Content::Null => "nothing".into(),
            Content::Scalar { text, .. } if text.is_empty() => "empty text".into(),
            Content::Scalar { text, .. } => format!("`{text}`"),
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
        };
        report.add(self.at, format!("expected {expected}, found {found}"), help);
        None
    }
}

pub fn digest_by_name<'a>(parts: impl IntoIterator<Item = (&'a str, Digest)>) -> Digest {
    let mut parts: Vec<_> = parts.into_iter().collect();
    parts.sort_by_key(|(name, _)| *name);
    parts.into_iter().fold(Digest::of_text("map"), |all, (name, part)| all.then(Digest::of_text(name)).then(part))
}

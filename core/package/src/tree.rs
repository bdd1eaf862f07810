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

impl Content {
    /// A scalar that is text, whatever it spells.
    pub fn quoted(text: &str) -> Self {
        Self::Scalar { text: text.into(), is_plain: false }
    }
}

impl MapEntry {
    /// An entry that no file holds. Its mistakes are shown at `at`.
    pub fn implied(key: &str, content: Content, at: TextSpan) -> Self {
        Self { key: key.into(), key_at: at, value: Node::implied(content, at) }
    }

    /// `x-` keys are for the author, and `$schema` is for the editor.
    pub fn is_annotation(&self) -> bool {
        self.key.starts_with("x-") || &*self.key == "$schema"
    }
}

impl Node {
    /// A node that no file holds. Its mistakes are shown at `at`.
    pub fn implied(content: Content, at: TextSpan) -> Self {
        Self { at, content, size: 1 }
    }

    pub fn broken(at: TextSpan) -> Self {
        Self::implied(Content::Broken, at)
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

    pub fn text_at(&self, key: &str) -> Option<&str> {
        self.get(key)?.text()
    }

    /// Empty if there is no list under `key`.
    pub fn items_at(&self, key: &str) -> &[Node] {
        self.get(key).and_then(Self::items).unwrap_or_default()
    }

    pub fn items_at_mut(&mut self, key: &str) -> &mut [Node] {
        let Content::Map(entries) = &mut self.content else { return &mut [] };
        let entry = Rc::make_mut(entries).iter_mut().find(|entry| &*entry.key == key);
        match entry.map(|entry| &mut entry.value.content) {
            Some(Content::List(items)) => Rc::make_mut(items).as_mut_slice(),
            _ => &mut [],
        }
    }

    /// Puts `entry` at the end of a map, in place of any with its key.
    pub fn set(&mut self, entry: MapEntry) {
        if let Content::Map(entries) = &mut self.content {
            let entries = Rc::make_mut(entries);
            entries.retain(|other| other.key != entry.key);
            entries.push(entry);
        }
    }

    /// As [`Self::entries`], and reports a node that is no map.
    pub fn read_entries(&self, report: &mut Report) -> Option<&[MapEntry]> {
        self.entries().or_else(|| self.refuse("a map", "Write each entry as `name: value`.", report))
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

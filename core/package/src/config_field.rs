//! Config fields, which hold a package's values with their positions, and lists and maps of them.

use inlet_value::Digest;
use serde_json::{Value as Json, json};

use super::grammar::Written;
use super::report::{Report, TextSpan};
use super::tree::{MapEntry, Node, digest_by_name};

/// A map's key or a list's item. It is absent, valid or broken. A broken field's mistake is already reported.
pub struct ConfigField<T> {
    /// Empty for an item of a list.
    pub name: String,
    /// The position of the value or, if it is absent, of the enclosing map.
    pub at: TextSpan,
    pub name_at: TextSpan,
    pub digest: Digest,
    is_given: bool,
    value: Option<T>,
}

impl<T: Written> ConfigField<T> {
    pub fn of_item(node: &Node, report: &mut Report) -> Self {
        let value = T::read(node, report);
        let digest = value.as_ref().map_or(Digest::NULL, |value| value.digest(node));
        Self { name: String::new(), at: node.at, name_at: node.at, digest, is_given: true, value }
    }

    pub fn of_entry(entry: &MapEntry, report: &mut Report) -> Self {
        // An omitted value has no text to point at.
        let at = if entry.value.is_null() { entry.key_at } else { entry.value.at };
        let config_field = Self::of_item(&Node { at, ..entry.value.clone() }, report);
        Self { name: entry.key.to_string(), name_at: entry.key_at, ..config_field }
    }
}

impl<T> ConfigField<T> {
    pub fn left_out(name: &str, owner: TextSpan) -> Self {
        Self { name: name.into(), at: owner, name_at: owner, digest: Digest::NULL, is_given: false, value: None }
    }

    pub fn broken(name: &str, at: TextSpan) -> Self {
        Self { is_given: true, ..Self::left_out(name, at) }
    }

    pub fn get(&self) -> Option<&T> {
        self.value.as_ref()
    }

    pub fn map<U>(&self, convert: impl FnOnce(&T) -> U) -> ConfigField<U> {
        let Self { at, name_at, digest, is_given, .. } = *self;
        ConfigField { name: self.name.clone(), at, name_at, digest, is_given, value: self.get().map(convert) }
    }

    /// Whether it is present, be it valid or broken.
    pub fn is_given(&self) -> bool {
        self.is_given
    }

    pub fn is_broken(&self) -> bool {
        self.is_given && self.value.is_none()
    }

    /// This field if it is present, and otherwise `default`.
    pub fn or<'a>(&'a self, default: &'a Self) -> &'a Self {
        if self.is_given { self } else { default }
    }

    /// Reports a mistake if both keys are present.
    pub fn excludes<U>(&self, other: &ConfigField<U>, report: &mut Report) {
        if self.is_given && other.is_given {
            let message = format!("`{}` and `{}` can't be used together", self.name, other.name);
            report.add(self.name_at.max(other.name_at), message, "Keep one of them.");
        }
    }

    /// Reports a mistake if this key is present. The message is the key's name, followed by `problem`.
    pub fn refuse(&self, problem: &str, help: &str, report: &mut Report) {
        if self.value.is_some() {
            report.add(self.name_at, format!("`{}` {problem}", self.name), help);
        }
    }

    /// Reports a mistake if this key is present without the other.
    pub fn needs<U>(&self, other: &ConfigField<U>, help: &str, report: &mut Report) {
        if self.value.is_some() && !other.is_given {
            report.add(self.name_at, format!("`{}` has no effect without `{}`", self.name, other.name), help);
        }
    }
}

impl<T: Clone> ConfigField<T> {
    pub fn cloned(&self) -> Option<T> {
        self.value.clone()
    }
}

pub struct List<T>(pub Vec<ConfigField<T>>);

impl<T> List<T> {
    /// The items that are valid.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter().filter_map(ConfigField::get)
    }
}

impl<T> ConfigField<List<T>> {
    pub fn items(&self) -> &[ConfigField<T>] {
        self.get().map_or(&[], |list| &list.0)
    }

    /// The items that are valid.
    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.items().iter().filter_map(ConfigField::get)
    }

    /// Whether neither the list nor any item is broken.
    pub fn is_whole(&self) -> bool {
        !self.is_broken() && !self.items().iter().any(ConfigField::is_broken)
    }
}

impl<T: Written> Written for List<T> {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let help = "Begin each item with `- `, or put the items in square brackets.";
        let items = node.items().or_else(|| node.refuse("a list", help, report))?;
        Some(Self(items.iter().map(|item| ConfigField::of_item(item, report)).collect()))
    }

    fn schema() -> Json {
        json!({ "type": "array", "items": T::schema() })
    }

    fn digest(&self, _: &Node) -> Digest {
        self.0.iter().map(|item| item.digest).fold(Digest::NULL, Digest::then)
    }
}

/// A list, or its only item.
pub struct OneOrMore<T>(pub List<T>);

impl<T: Written> Written for OneOrMore<T> {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        if node.items().is_some() {
            return List::read(node, report).map(Self);
        }
        Some(Self(List(vec![ConfigField::of_item(node, report)])))
    }

    fn schema() -> Json {
        json!({ "anyOf": [T::schema(), List::<T>::schema()] })
    }

    fn digest(&self, node: &Node) -> Digest {
        self.0.digest(node)
    }
}

/// A map whose keys the package's author chooses.
pub struct Named<T>(pub Vec<ConfigField<T>>);

impl<T> ConfigField<Named<T>> {
    pub fn entries(&self) -> &[ConfigField<T>] {
        self.get().map_or(&[], |named| &named.0)
    }
}

impl<T: Written> Written for Named<T> {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let entries = node.read_entries(report)?;
        let entries = entries.iter().filter(|entry| !entry.is_annotation());
        Some(Self(entries.map(|entry| ConfigField::of_entry(entry, report)).collect()))
    }

    fn schema() -> Json {
        json!({ "type": "object", "patternProperties": { "^x-": {} }, "additionalProperties": T::schema() })
    }

    fn digest(&self, _: &Node) -> Digest {
        digest_by_name(self.0.iter().map(|entry| (entry.name.as_str(), entry.digest)))
    }
}

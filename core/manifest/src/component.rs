//! A manifest's parts, with `$ref` followed and `$parameters` handed down.

use std::cell::Cell;
use std::sync::Arc;

use inlet_value::{Object, Value};

use crate::template::{JinjaTemplate, Templates, is_true};
use crate::{Compiled, Refusal};

/// References can make a small manifest endless or huge.
const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 1_000_000;

pub struct ManifestTree<'a> {
    root: &'a Value,
    nodes: Cell<usize>,
}

pub struct Component<'a> {
    document: &'a ManifestTree<'a>,
    /// Its own keys come before those of what it refers to.
    entries: Vec<(&'a str, &'a Value)>,
    /// The innermost come first.
    parameters: Vec<(&'a str, &'a Value)>,
    /// As templates see them.
    parameter_values: Arc<Value>,
    default_kind: &'static str,
    depth: usize,
}

impl<'a> ManifestTree<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, nodes: Cell::new(0) }
    }

    pub fn source(&'a self) -> Compiled<Component<'a>> {
        let (entries, parameters, parameter_values) = (self.entries(self.root, 0)?, Vec::new(), Arc::default());
        Ok(Component { document: self, entries, parameters, parameter_values, default_kind: "", depth: 0 })
    }

    fn count(&self, depth: usize) -> Compiled<()> {
        self.nodes.set(self.nodes.get() + 1);
        match (depth > MAX_DEPTH, self.nodes.get() > MAX_NODES) {
            (true, _) => Err(Refusal(format!("refers to itself, or nests deeper than the limit of {MAX_DEPTH}"))),
            (_, true) => Err(Refusal(format!("has more than the limit of {MAX_NODES} values"))),
            _ => Ok(()),
        }
    }

    /// Follows a text that begins with `#/`, and a map that has nothing but `$ref`.
    fn followed(&self, value: &'a Value, depth: usize) -> Compiled<&'a Value> {
        self.count(depth)?;
        let reference = match value {
            Value::Object(object) if object.iter().len() == 1 => object.get("$ref").unwrap_or(value),
            _ => value,
        };
        let Some(path) = reference.as_str().and_then(|text| text.strip_prefix("#/")) else { return Ok(value) };
        let found =
            at_path(self.root, path).ok_or_else(|| Refusal(format!("refers to `#/{path}`, which is absent")))?;
        self.followed(found, depth + 1)
    }

    fn entries(&self, value: &'a Value, depth: usize) -> Compiled<Vec<(&'a str, &'a Value)>> {
        let Value::Object(object) = self.followed(value, depth)? else { return Ok(Vec::new()) };
        let mut entries: Vec<_> = object.iter().filter(|(name, _)| *name != "$ref").collect();
        if let Some(reference) = object.get("$ref") {
            let shared = self.entries(reference, depth + 1)?;
            entries.extend(shared.into_iter().filter(|(name, _)| object.get(name).is_none()));
        }
        Ok(entries)
    }

    fn spelled_out(&self, value: &'a Value, depth: usize) -> Compiled<Value> {
        Ok(match self.followed(value, depth)? {
            Value::List(items) => {
                Value::List(items.iter().map(|item| self.spelled_out(item, depth + 1)).collect::<Compiled<_>>()?)
            }
            map @ Value::Object(_) => {
                let entries = self.entries(map, depth)?.into_iter();
                let entries = entries.map(|(name, value)| Ok((name, self.spelled_out(value, depth + 1)?)));
                Value::Object(entries.collect::<Compiled<_>>()?)
            }
            scalar => scalar.clone(),
        })
    }
}

/// A name may itself hold a slash.
fn at_path<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |name: &str| match value {
        Value::List(items) => items.get(name.parse::<usize>().ok()?),
        _ => value.get(name),
    };
    step(path).or_else(|| path.split_once('/').and_then(|(name, rest)| at_path(step(name)?, rest)))
}

fn named<'a>(entries: &[(&str, &'a Value)], name: &str) -> Option<&'a Value> {
    entries.iter().find(|(own, _)| *own == name).map(|(_, value)| *value)
}

/// The items of a list as text. A single value is a list of one.
pub fn texts_of(value: &Value) -> Vec<String> {
    inlet_value::path::items(Some(value)).iter().map(|item| item.to_text().into_owned()).collect()
}

impl<'a> Component<'a> {
    pub fn kind(&self) -> &'a str {
        named(&self.entries, "type").and_then(Value::as_str).unwrap_or(self.default_kind)
    }

    /// The refusal of a kind that the caller doesn't know.
    pub fn unknown<T>(&self) -> Compiled<T> {
        Err(match named(&self.entries, "class_name") {
            Some(class) => Refusal(format!("needs Python, for `{}`", class.to_text())),
            None => Refusal::unbuilt(self.kind()),
        })
    }

    /// Fails unless it is of this kind, and without the keys whose effect isn't built.
    pub fn expect(&self, kind: &str, unbuilt: &[&str]) -> Compiled<()> {
        if self.kind() != kind || named(&self.entries, "class_name").is_some() {
            return self.unknown();
        }
        let used = unbuilt.iter().find(|key| named(&self.entries, key).is_some_and(is_true));
        used.map_or(Ok(()), |key| Err(Refusal::unbuilt(&format!("{kind}.{key}"))))
    }

    /// A parameter stands in for a key that is absent or empty.
    fn get(&self, key: &str) -> Option<&'a Value> {
        let own = named(&self.entries, key);
        own.filter(|value| is_true(value)).or(named(&self.parameters, key)).or(own).filter(|value| !value.is_null())
    }

    pub fn data(&self, key: &str) -> Compiled<Option<Value>> {
        self.get(key).map(|value| self.document.spelled_out(value, 0)).transpose()
    }

    pub fn list(&self, key: &str) -> Compiled<Vec<Value>> {
        Ok(inlet_value::path::items(self.data(key)?.as_ref()).to_vec())
    }

    pub fn texts(&self, key: &str) -> Compiled<Vec<String>> {
        Ok(self.data(key)?.as_ref().map(texts_of).unwrap_or_default())
    }

    pub fn text(&self, key: &str) -> Compiled<Option<String>> {
        Ok(self.data(key)?.filter(|value| !value.is_empty()).map(|value| value.to_text().into_owned()))
    }

    pub fn flag(&self, key: &str) -> Compiled<bool> {
        Ok(self.text(key)?.is_some_and(|text| text.eq_ignore_ascii_case("true")))
    }

    pub fn template(&self, key: &str) -> Compiled<Option<JinjaTemplate>> {
        self.data(key)?.filter(|value| !value.is_empty()).map(|value| self.template_of(&value)).transpose()
    }

    pub fn template_or(&self, key: &str, default: impl Into<Value>) -> Compiled<JinjaTemplate> {
        Ok(self.template(key)?.unwrap_or_else(|| JinjaTemplate::Fixed(default.into())))
    }

    fn template_of(&self, value: &Value) -> Compiled<JinjaTemplate> {
        JinjaTemplate::new(value, &self.parameter_values)
    }

    pub fn templates(&self, key: &str) -> Compiled<Option<Templates>> {
        self.data(key)?.filter(is_true).map(|value| Templates::new(&value, &self.parameter_values)).transpose()
    }

    /// A list of templates, each one step.
    pub fn path(&self, key: &str) -> Compiled<Vec<JinjaTemplate>> {
        self.list(key)?.iter().map(|step| self.template_of(step)).collect()
    }

    pub fn needed<T>(&self, key: &str, read: impl FnOnce(&Self, &str) -> Compiled<Option<T>>) -> Compiled<T> {
        read(self, key)?.ok_or_else(|| Refusal(format!("has a `{}` without `{key}`", self.kind())))
    }

    /// `kind` applies if it names no `type`.
    pub fn child(&self, key: &str, kind: &'static str) -> Compiled<Option<Self>> {
        self.get(key).filter(|value| is_true(value)).map(|value| self.below(key, value, kind)).transpose()
    }

    pub fn needed_child(&self, key: &str, kind: &'static str) -> Compiled<Self> {
        self.needed(key, |own, key| own.child(key, kind))
    }

    /// The items of a list, or the one component in its place.
    pub fn children(&self, key: &str, kind: &'static str) -> Compiled<Vec<Self>> {
        let value = self.get(key).map(|value| self.document.followed(value, 0)).transpose()?;
        inlet_value::path::items(value).iter().map(|item| self.below(key, item, kind)).collect()
    }

    /// The entries of a map of components.
    pub fn named_children(&self, key: &str) -> Compiled<Vec<(&'a str, Self)>> {
        let entries = self.get(key).map(|value| self.document.entries(value, 0)).transpose()?.unwrap_or_default();
        entries.into_iter().map(|(name, value)| Ok((name, self.below(key, value, "")?))).collect()
    }

    fn below(&self, key: &str, value: &'a Value, default_kind: &'static str) -> Compiled<Self> {
        let (document, depth) = (self.document, self.depth + 1);
        document.count(depth)?;
        let entries = document.entries(value, 0)?;
        let own = named(&entries, "$parameters").map(|own| document.entries(own, 0)).transpose()?.unwrap_or_default();
        let inherited = self.parameters.iter().filter(|(name, _)| *name != key && named(&own, name).is_none());
        let parameters: Vec<_> = own.iter().chain(inherited).copied().collect();
        let parameter_values = match own.is_empty() {
            true => self.parameter_values.clone(),
            false => {
                let values = parameters.iter().map(|(name, value)| Ok((*name, document.spelled_out(value, 0)?)));
                Arc::new(Value::Object(values.collect::<Compiled<Object>>()?))
            }
        };
        Ok(Self { document, entries, parameters, parameter_values, default_kind, depth })
    }
}

//! The keys by which the parts of a package are declared and referred to.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::config_field::ConfigField;
use super::grammar::Written;
use super::report::{Report, TextSpan, suggestion};
use super::scalars::read_text;
use super::tree::Node;

const MAX_KEY_LENGTH: usize = 64;

/// Keys end up in file names, table names and URLs, so their characters are restricted.
#[derive(Clone)]
pub struct PackageKey(pub String);

pub fn is_key(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    (1..=MAX_KEY_LENGTH).contains(&text.len()) && text.bytes().all(is_plain)
}

impl Written for PackageKey {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "a key", report)?;
        if !is_key(text) {
            let help = format!("Use up to {MAX_KEY_LENGTH} ASCII letters, digits, `-` and `_`.");
            report.add(node.at, format!("`{text}` can't be a key"), help);
            return None;
        }
        Some(Self(text.into()))
    }

    fn schema() -> Json {
        json!({ "type": ["string", "integer"], "pattern": format!("^[A-Za-z0-9_-]{{1,{MAX_KEY_LENGTH}}}$") })
    }
}

impl ConfigField<PackageKey> {
    pub fn text(&self) -> Option<&str> {
        self.get().map(|key| key.0.as_str())
    }
}

/// Names that must differ by more than letter case, which SQL and some file systems ignore.
#[derive(Clone)]
pub struct Distinct {
    what: &'static str,
    seen: HashMap<String, (String, TextSpan)>,
}

impl Distinct {
    pub fn new(what: &'static str) -> Self {
        Self { what, seen: HashMap::new() }
    }

    /// Whether the name was still free.
    pub fn claim(&mut self, name: &str, at: TextSpan, report: &mut Report) -> bool {
        let what = self.what;
        let Some((first, first_at)) = self.seen.get(&name.to_lowercase()) else {
            self.seen.insert(name.to_lowercase(), (name.into(), at));
            return true;
        };
        let message = if first == name {
            format!("the {what} `{name}` is declared twice")
        } else {
            format!("the {what} `{name}` differs from `{first}` only in letter case")
        };
        report.add(at, message, format!("The first is on {}. Rename one of them.", report.place(*first_at, at)));
        false
    }
}

/// The parts of one kind, by key, in the order of their declaration.
pub struct Declared<T> {
    distinct: Distinct,
    parts: IndexMap<String, T>,
    /// If false, an unknown key may belong to a part that couldn't be read.
    is_whole: bool,
}

impl<T> Declared<T> {
    pub fn new(what: &'static str, is_whole: bool) -> Self {
        Self { distinct: Distinct::new(what), parts: IndexMap::new(), is_whole }
    }

    pub fn declare(&mut self, key: &ConfigField<PackageKey>, part: T, report: &mut Report) {
        let Some(name) = key.text() else {
            self.is_whole = false;
            return;
        };
        // A duplicate may be a copy whose key wasn't changed, which would explain an unknown key elsewhere.
        self.is_whole &= self.distinct.claim(name, key.at, report);
        self.imply(name, part);
    }

    /// Adds a part that needs no declaration, unless it has one.
    pub fn imply(&mut self, key: &str, part: T) {
        self.parts.entry(key.into()).or_insert(part);
    }

    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> Declared<U> {
        let parts = self.parts.iter().map(|(key, part)| (key.clone(), convert(part))).collect();
        Declared { distinct: self.distinct.clone(), parts, is_whole: self.is_whole }
    }

    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &T)> {
        self.parts.iter().map(|(key, part)| (key.as_str(), part))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.parts.values()
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        self.parts.get(key)
    }

    pub fn find(&self, reference: &ConfigField<PackageKey>, report: &mut Report) -> Option<&T> {
        let name = reference.text()?;
        let part = self.parts.get(name);
        if part.is_none() && self.is_whole {
            report.unknown(reference.at, self.distinct.what, name, self.parts.keys().map(String::as_str));
        }
        part
    }

    /// As `find`, for a reference that defaults to its owner's key.
    pub fn find_or_namesake(
        &self,
        reference: &ConfigField<PackageKey>,
        own_key: &ConfigField<PackageKey>,
        is_owner_doubtful: bool,
        report: &mut Report,
    ) -> Option<&T> {
        if reference.is_given() {
            return self.find(reference, report);
        }
        let name = own_key.text()?;
        let part = self.parts.get(name);
        if part.is_none() && self.is_whole && !is_owner_doubtful && !report.is_full() {
            let what = self.distinct.what;
            let others = suggestion(name, self.parts.keys().map(String::as_str));
            let message = format!("`{}` is left out, and no {what} has the key `{name}`", reference.name);
            report.add(own_key.at, message, format!("Add `{}`. {others}", reference.name).trim_end());
        }
        part
    }
}

//! Takes the credentials that are typed into a package out of its text, and puts them back.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use inlet_plan::names_in;
use inlet_value::names_a_credential;

use super::PackageFiles;
use super::report::Report;
use super::tree::Node;
use super::yaml::Loader;

const MARK: &str = "hidden-credential-";

/// The keys whose entries are named by the package's author.
pub(super) const REQUEST_PARTS: [&str; 4] = ["params", "headers", "body", "variables"];

/// The keys whose entries declare fields and inputs, which may be named like anything and hold no credential.
pub(super) const DECLARATIONS: [&str; 3] = ["entities", "connection", "connections"];

/// A package that may be shown to someone who mustn't learn its credentials. It has no `Debug`, since it holds them.
pub struct Concealed {
    /// With a numbered mark in place of each credential.
    pub sources: PackageFiles,
    hidden: Vec<Hidden>,
}

struct Hidden {
    value: Rc<str>,
    /// YAML that parses to `value` in any place where the mark may be.
    spelling: String,
}

impl Concealed {
    pub fn new(original: &PackageFiles) -> Self {
        let mut hidden = Vec::new();
        let text = conceal(&original.text, &mut hidden);
        let catalog = original.catalog.iter().map(|(file, text)| (file.clone(), conceal(text, &mut hidden))).collect();
        Self { sources: PackageFiles { name: original.name.clone(), text, catalog }, hidden }
    }

    /// The credential behind the mark `text`.
    pub(super) fn value_of(&self, text: &str) -> Option<&str> {
        self.marked_by(text).map(|hidden| &*hidden.value)
    }

    /// For one of this package's marks, the one that `other` has for that credential. If it has none, a mark of nothing.
    pub(super) fn mark_in(&self, other: &Self, text: &str) -> Option<String> {
        let value = self.value_of(text)?;
        let nth = self
            .hidden
            .iter()
            .take_while(|it| !self.marked_by(text).is_some_and(|own| std::ptr::eq(own, *it)))
            .filter(|it| &*it.value == value)
            .count();
        let twins = other.hidden.iter().enumerate().filter(|(_, it)| &*it.value == value);
        Some(format!("{MARK}{}", twins.take(nth + 1).last().map_or(0, |(at, _)| at + 1)))
    }

    /// An edited text with the credentials back in place of their marks.
    pub(super) fn reveal(&self, text: &str) -> String {
        let mut replacements = BTreeMap::new();
        load(text).walk(&mut |_, node| {
            if let Some((hidden, bytes)) = node.text().and_then(|mark| self.marked_by(mark)).zip(spelled_at(node, text))
            {
                replacements.insert(bytes.start, (bytes, hidden.spelling.clone()));
            }
        });
        replace(text, replacements.into_values())
    }

    fn marked_by(&self, text: &str) -> Option<&Hidden> {
        self.hidden.get(text.trim().strip_prefix(MARK)?.parse::<usize>().ok()?.checked_sub(1)?)
    }
}

fn conceal(text: &str, hidden: &mut Vec<Hidden>) -> String {
    let marks = credentials(text).into_iter().map(|(bytes, node)| {
        let value = node.text().unwrap_or_default();
        hidden.push(Hidden { value: value.into(), spelling: spelling(&node, value, &text[bytes.clone()]) });
        (bytes, format!("{MARK}{}", hidden.len()))
    });
    let mut marks: Vec<_> = marks.collect();
    marks.sort_by_key(|(bytes, _)| bytes.start);
    replace(text, marks)
}

/// Each credential in a file, once, with its byte range.
pub(super) fn credentials(text: &str) -> Vec<(Range<usize>, Node)> {
    let root = load(text);
    let mut aliased = HashSet::new();
    root.walk(&mut |place, node| {
        let is_aliased = is_credential(place, node) && spelled_at(node, text).is_none();
        aliased.extend(node.text().filter(|_| is_aliased));
    });
    let (mut found, mut starts) = (Vec::new(), HashSet::new());
    root.walk(&mut |place, node| {
        let Some((value, bytes)) = node.text().zip(spelled_at(node, text)) else { return };
        if (is_credential(place, node) || aliased.contains(value)) && starts.insert(bytes.start) {
            found.push((bytes, node.clone()));
        }
    });
    found
}

/// `place` holds each map that leads to `node`, with the key that was taken in it.
pub(super) fn is_credential(place: &[(&Node, &str)], node: &Node) -> bool {
    let (Some(text), Some(((holder, name), above))) = (node.text(), place.split_last()) else { return false };
    let is_below = |keys: &[&str]| above.iter().any(|(_, key)| keys.contains(key));
    if text.is_empty() || holder.lookup().is_some() || is_below(&DECLARATIONS) {
        return false;
    }
    if *name == "text" && above.last().is_some_and(|(_, key)| *key == "body") {
        // The text's syntax is unknown, so there is no telling where a credential ends. Hide all of it.
        return mentions_a_credential(text);
    }
    if is_below(&REQUEST_PARTS) || is_below(&["config", "environment"]) {
        return names_a_credential(name) && names_in(text).next().is_none();
    }
    match *name {
        "token" | "password" | "value" | "clientSecret" | "refreshToken" | "privateKey" => is_below(&["auth"]),
        // It comes with its private key.
        "clientCertificate" => true,
        // Some services take an API key as the user name, with no password or a dummy one.
        "username" => holder.get("password").is_none_or(|it| it.is_null() || it.text().is_some_and(|it| it.len() < 2)),
        "baseUrl" | "tokenUrl" | "url" | "path" => address_holds_credential(text),
        _ => false,
    }
}

pub(super) fn mentions_a_credential(text: &str) -> bool {
    text.split(|letter| !is_in_word(letter)).any(names_a_credential)
}

pub(super) fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "-_".contains(letter)
}

fn address_holds_credential(address: &str) -> bool {
    let query = address.split_once('?').map_or("", |(_, query)| query);
    url::Url::parse(address).is_ok_and(|url| url.authority().contains('@'))
        || address.contains("password=")
        || url::form_urlencoded::parse(query.as_bytes())
            .any(|(name, it)| names_a_credential(&name) && names_in(&it).next().is_none())
}

/// Quotes a plain scalar that has commas or brackets, since those would end it inside a flow collection.
fn spelling(node: &Node, value: &str, written: &str) -> String {
    if node.is_plain() && written.contains([',', '[', ']', '{', '}', '\n']) {
        return serde_json::Value::from(value).to_string();
    }
    written.to_owned()
}

pub(super) fn load(text: &str) -> Node {
    Loader::default().load("", text, &mut Report::default())
}

/// The node's byte range. `None` for an alias, whose text is at its anchor.
fn spelled_at(node: &Node, text: &str) -> Option<Range<usize>> {
    let skipped = text.len() - text.trim_start_matches('\u{feff}').len();
    let start = node.at.start + skipped;
    let written = text.get(start..node.at.end + skipped)?;
    let is_alias = written.starts_with('*') && node.text().is_some_and(|text| text.trim() != written.trim());
    (!is_alias).then(|| start..start + written.trim_end().len())
}

fn replace(text: &str, in_order: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (bytes, replacement) in in_order {
        replaced += &text[done..bytes.start];
        replaced += &replacement;
        done = bytes.end;
    }
    replaced + &text[done..]
}

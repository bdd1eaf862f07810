//! Includes connector definitions from `connectors/<key>.yaml`, or from the built-in catalog.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use super::built_in::BuiltIn;
use super::names::{Distinct, is_key};
use super::report::Report;
use super::tree::{Content, MapEntry, Node};
use super::yaml::Loader;

/// The keys of the connectors that a package takes from a catalog.
pub fn keys(root: &Node) -> BTreeSet<&str> {
    root.items_at("connectors").iter().filter_map(catalog_key).collect()
}

/// Adds to each connector with `catalog: true` the keys of its file that it doesn't have itself.
pub fn include(root: &mut Node, catalog: &BTreeMap<String, String>, loader: &mut Loader, report: &mut Report) {
    let mut keys = Distinct::new("connector");
    for connector in root.items_at_mut("connectors") {
        let Some(key) = catalog_key(connector) else { continue };
        let at = connector.get("key").map_or(connector.at, |key| key.at);
        let (file, built_in) = (file_of(key), BuiltIn::file_of(key));
        // A saved version keeps the built-in definition that it was saved with.
        let shipped = || catalog.get(&built_in).cloned().or_else(|| BuiltIn::named(key).map(|it| it.connector));
        let (definition, merges_lists) = match catalog.get(&file) {
            _ if !keys.claim(key, at, report) => (Node::broken(at), false),
            Some(text) => (loader.load(&file, text, report), false),
            None if let Some(text) = shipped() => (loader.load(&built_in, &text, report), true),
            None => {
                let help =
                    format!("Create it beside the package, or name a built-in connector. {}", BuiltIn::suggestion(key));
                report.add(at, format!("the catalog file {file} doesn't exist"), help);
                (Node::broken(at), false)
            }
        };
        connector.content = merge(connector, &definition, merges_lists, report).unwrap_or(Content::Broken);
    }
}

fn merge(connector: &Node, definition: &Node, merges_lists: bool, report: &mut Report) -> Option<Content> {
    let help = "A catalog file holds the keys of one connector, such as `baseUrl` and `actions`.";
    let shared = definition.entries().or_else(|| definition.refuse("a connector", help, report))?;
    let mut entries = overlaid(connector.entries()?, shared);
    for entry in entries.iter_mut().filter(|entry| merges_lists && matches!(&*entry.key, "actions" | "streams")) {
        let lists =
            connector.get(&entry.key).and_then(Node::items).zip(definition.get(&entry.key).and_then(Node::items));
        if let Some((own, shared)) = lists {
            entry.value.content = Content::List(Rc::new(merged_by_key(own, shared)));
        }
    }
    Some(Content::Map(Rc::new(entries)))
}

fn overlaid(own: &[MapEntry], shared: &[MapEntry]) -> Vec<MapEntry> {
    let own_keys: HashSet<_> = own.iter().map(|entry| &entry.key).collect();
    own.iter().chain(shared.iter().filter(|entry| !own_keys.contains(&entry.key))).cloned().collect()
}

/// A package's actions and streams join the built-in ones, and change the one that has their key.
fn merged_by_key(own: &[Node], shared: &[Node]) -> Vec<Node> {
    let is_namesake = |one: &Node, other: &Node| one.text_at("key") == other.text_at("key");
    let changed = own.iter().map(|item| {
        let original = shared.iter().find(|other| is_namesake(item, other));
        match item.entries().zip(original.and_then(Node::entries)) {
            Some((own, shared)) => Node { content: Content::Map(Rc::new(overlaid(own, shared))), ..item.clone() },
            None => item.clone(),
        }
    });
    changed.chain(shared.iter().filter(|other| !own.iter().any(|item| is_namesake(item, other))).cloned()).collect()
}

/// Returns only valid keys, so that the file's path can't escape the folder.
fn catalog_key(connector: &Node) -> Option<&str> {
    let key = connector.get("key")?.text()?;
    (connector.get("catalog")?.flag()? && is_key(key)).then_some(key)
}

pub fn file_of(key: &str) -> String {
    format!("connectors/{key}.yaml")
}

//! Adds an action for each stream of a manifest or a program, as if the package listed it.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use crate::manifests::{Manifests, within_folder};
use crate::names::is_key;
use crate::tree::{Content, MapEntry, Node};

/// The key by which a package names a stream that has no action.
pub fn key_for(name: &str) -> String {
    name.chars().take(64).map(|it| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' }).collect()
}

pub fn imply_actions(root: &mut Node, manifests: &Manifests) {
    root.items_at_mut("connectors").iter_mut().for_each(|connector| _ = add_actions(connector, manifests));
}

/// A program's streams are known only when it runs, so it has those that the package asks for.
fn mentioned(connector: &Node) -> BTreeSet<&str> {
    let streams = connector.items_at("streams");
    let mappings = connector.get("imports").map(|imports| imports.items_at("mappings")).unwrap_or_default();
    let mut names: BTreeSet<_> = mappings.iter().filter_map(|it| it.text_at("stream").or(it.text_at("key"))).collect();
    connector.walk(&mut |place, node| names.extend(node.text().filter(|_| matches!(place, [_, .., (_, "stream")]))));
    names.retain(|name| streams.iter().all(|stream| stream.text_at("key") != Some(name)));
    let listed = streams.iter().filter(|stream| stream.get("unnest").is_none());
    names.extend(listed.filter_map(|stream| stream.text_at("action").or(stream.text_at("key"))));
    names
}

fn add_actions(connector: &mut Node, manifests: &Manifests) -> Option<()> {
    let names: Vec<&str> = match connector.text_at("manifest").and_then(within_folder) {
        Some(path) => manifests.get(path)?.as_ref().ok()?.stream_names().collect(),
        None => connector.get("command").map(|_| mentioned(connector).into_iter().collect())?,
    };
    let (at, declared) = (connector.get("api")?.at, connector.get("actions").filter(|it| !it.is_null()));
    let mut actions = declared.map_or(Some(&[][..]), Node::items)?.to_vec();
    let mut taken: HashSet<_> = actions.iter().filter_map(|it| it.text_at("key")).map(str::to_lowercase).collect();
    for (key, name) in names.into_iter().map(|name| (key_for(name), name)) {
        if is_key(&key) && taken.insert(key.to_lowercase()) {
            let entry = |key, text| MapEntry::implied(key, Content::quoted(text), at);
            actions.push(Node::implied(Content::Map(Rc::new(vec![entry("key", &key), entry("name", name)])), at));
        }
    }
    connector.set(MapEntry::implied("actions", Content::List(Rc::new(actions)), at));
    Some(())
}

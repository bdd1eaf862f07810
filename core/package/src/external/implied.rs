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

pub fn take_in(root: &mut Node, manifests: &Manifests) {
    if let Content::Map(entries) = &mut root.content
        && let Some(entry) = Rc::make_mut(entries).iter_mut().find(|entry| &*entry.key == "connectors")
        && let Content::List(connectors) = &mut entry.value.content
    {
        Rc::make_mut(connectors).iter_mut().for_each(|connector| _ = add_actions(connector, manifests));
    }
}

fn text<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.get(key)?.text()
}

fn items<'a>(node: &'a Node, key: &str) -> &'a [Node] {
    node.get(key).and_then(Node::items).unwrap_or_default()
}

/// A program's streams are known only when it runs, so it has those that the package asks for.
fn mentioned(connector: &Node) -> BTreeSet<&str> {
    let streams = items(connector, "streams");
    let mappings = connector.get("imports").map(|imports| items(imports, "mappings")).unwrap_or_default();
    let mut names: BTreeSet<_> = mappings.iter().filter_map(|it| text(it, "stream").or(text(it, "key"))).collect();
    connector.walk(&mut |place, node| names.extend(node.text().filter(|_| matches!(place, [_, .., (_, "stream")]))));
    names.retain(|name| streams.iter().all(|stream| text(stream, "key") != Some(name)));
    let listed = streams.iter().filter(|stream| stream.get("unnest").is_none());
    names.extend(listed.filter_map(|stream| text(stream, "action").or(text(stream, "key"))));
    names
}

fn add_actions(connector: &mut Node, manifests: &Manifests) -> Option<()> {
    let names: Vec<&str> = match text(connector, "manifest").and_then(within_folder) {
        Some(path) => manifests.get(path)?.as_ref().ok()?.stream_names().collect(),
        None => connector.get("command").map(|_| mentioned(connector).into_iter().collect())?,
    };
    let (at, declared) = (connector.get("api")?.at, connector.get("actions").filter(|it| !it.is_null()));
    let mut actions = declared.map_or(Some(&[][..]), Node::items)?.to_vec();
    let mut taken: HashSet<_> = actions.iter().filter_map(|it| text(it, "key")).map(str::to_lowercase).collect();
    let node = |content| Node { at, content, size: 1 };
    let entry = |key: &str, content| MapEntry { key: key.into(), key_at: at, value: node(content) };
    let scalar = |text: &str| Content::Scalar { text: text.into(), is_plain: false };
    for (key, name) in names.into_iter().map(|name| (key_for(name), name)) {
        if is_key(&key) && taken.insert(key.to_lowercase()) {
            actions.push(node(Content::Map(Rc::new(vec![entry("key", scalar(&key)), entry("name", scalar(name))]))));
        }
    }
    let Content::Map(entries) = &mut connector.content else { return None };
    Rc::make_mut(entries).retain(|entry| &*entry.key != "actions");
    Rc::make_mut(entries).push(entry("actions", Content::List(Rc::new(actions))));
    Some(())
}

//! Checks a package under the origins of its keys, so that a rename changes nothing that is stored.

use std::rc::Rc;
use std::sync::Arc;

use inlet_expr::Expr;
use inlet_plan::{FormerMatch, Mapping, Plan};

use super::report::Report;
use super::tree::{Content, MapEntry, Node};
use super::{Mistakes, PackageFiles, Tables};
use crate::lineage::{Lineage, Origins, origin};

const MAPPINGS: [&str; 5] = ["connectors", "*", "imports", "mappings", "*"];
/// The paths within a mapping that hold a mapping's key.
const KEYS_OF_MAPPINGS: [&[&str]; 6] = [
    &["key"],
    &["fields", "*", "ref"],
    &["composite", "parent"],
    &["composite", "base"],
    &["dependsOn"],
    &["dependsOn", "*"],
];

impl PackageFiles {
    /// The plan of a version with this lineage. Its entities are keyed by their origins, and its mappings have the
    /// fingerprints that they would have without any rename.
    pub fn check_as(&self, tables: &Tables, lineage: &Lineage) -> Result<Plan, Mistakes> {
        let written = self.check_with(tables)?;
        let check = |mappings: &Origins| {
            let mut report = Report::default();
            let mut root = self.completed(self.tree(&mut report), tables, &mut report);
            rename(&mut root, &lineage.entities, mappings);
            super::check_tree(&root, report)
        };
        let names: Vec<_> = written.entities.iter().map(|entity| entity.key.clone()).collect();
        let is_renamed = |origins: &Origins, key: &str| origin(origins, key) != key;
        let mut plan = match names.iter().any(|name| is_renamed(&lineage.entities, name)) {
            true => check(&Origins::new())?,
            false => written,
        };
        let has_renamed_mappings = plan.mappings.iter().any(|mapping| is_renamed(&lineage.mappings, &mapping.key));
        let original = has_renamed_mappings.then(|| check(&lineage.mappings)).transpose()?;

        for (entity, name) in plan.entities.iter_mut().zip(names).filter(|(entity, name)| entity.key != *name) {
            Arc::make_mut(entity).renamed_to = Some(name);
        }
        let Plan { entities, mappings, .. } = &mut plan;
        for mapping in mappings {
            let mapping = Arc::make_mut(mapping);
            super::mapping::adopt_entities(mapping, entities);
            continue_origin(mapping, lineage, original.as_ref());
        }
        // Links under a new `match` need a full read, even if that `match` is one that the mapping has had before.
        let generations: Vec<_> = plan.mappings.iter().map(|mapping| plan.generation(mapping)).collect();
        for (mapping, generation) in plan.mappings.iter_mut().zip(generations).filter(|(_, it)| *it > 0) {
            let mapping = Arc::make_mut(mapping);
            mapping.fingerprint = format!("{}-{generation}", mapping.fingerprint);
        }
        Ok(plan)
    }
}

fn continue_origin(mapping: &mut Mapping, lineage: &Lineage, original: Option<&Plan>) {
    mapping.origin = origin(&lineage.mappings, &mapping.key).to_owned();
    if let Some(original) = original.and_then(|original| original.mapping(&mapping.origin)) {
        mapping.fingerprint.clone_from(&original.fingerprint);
    }
    if mapping.is_child() {
        let entity = Arc::make_mut(&mut mapping.entity);
        entity.renamed_to = Some(std::mem::replace(&mut entity.key, mapping.origin.clone()));
    }
    let matches = lineage.matches.get(&mapping.origin).filter(|_| mapping.composite.is_none());
    let formers = matches.and_then(|matches| matches.split_last()).map_or(&[][..], |(_, formers)| formers);
    let formers = formers.iter().map(|former| FormerMatch {
        entity: former.entity.clone(),
        parts: former.parts.iter().filter_map(|(field, expr)| Some((field.clone(), Expr::parse(expr).ok()?))).collect(),
    });
    mapping.former_matches = formers.collect();
}

fn rename(root: &mut Node, entities: &Origins, mappings: &Origins) {
    replace(root, &["entities", "*", "key"], entities);
    replace(root, &["entities", "*", "fields", "*", "entity"], entities);
    visit(root, &MAPPINGS, &mut |mapping| {
        spell_out(mapping, "stream");
        if mapping.get("composite").is_none_or(Node::is_null) {
            spell_out(mapping, "entity");
        }
        for path in [&["entity"][..], &["route", "map", "*", "to"], &["fields", "*", "lookup", "entity"]] {
            replace(mapping, path, entities);
        }
        for path in KEYS_OF_MAPPINGS {
            replace(mapping, path, mappings);
        }
    });
}

/// Makes a setting explicit if it defaults to the mapping's key.
fn spell_out(mapping: &mut Node, setting: &str) {
    let key = mapping.get("key").filter(|_| mapping.get(setting).is_none_or(Node::is_null)).cloned();
    if let Some(value) = key {
        mapping.set(MapEntry { key: setting.into(), key_at: value.at, value });
    }
}

fn replace(node: &mut Node, path: &[&str], origins: &Origins) {
    visit(node, path, &mut |node| {
        if let Content::Scalar { text, .. } = &mut node.content {
            *text = origin(origins, text).into();
        }
    });
}

/// `*` stands for every item or entry.
fn visit(node: &mut Node, path: &[&str], edit: &mut dyn FnMut(&mut Node)) {
    match (path.split_first(), &mut node.content) {
        (None, _) => edit(node),
        (Some((&"*", rest)), Content::List(items)) => {
            Rc::make_mut(items).iter_mut().for_each(|item| visit(item, rest, edit));
        }
        (Some((step, rest)), Content::Map(entries)) => {
            let taken = Rc::make_mut(entries).iter_mut().filter(|entry| ["*", &*entry.key].contains(step));
            taken.for_each(|entry| visit(&mut entry.value, rest, edit));
        }
        _ => {}
    }
}

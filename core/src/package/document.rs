//! The package as a whole, and the checks that span its mappings.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::connector::{Imports, WrittenConnector};
use super::entity::{CheckedEntity, WrittenEntity, check_entities};
use super::grammar::{Choice, Written, keys};
use super::mapping::CheckedMapping;
use super::names::{Distinct, Key};
use super::report::{Report, listing};
use super::slot::List;
use super::tree::Node;
use crate::plan::{Entity, Mapping, Plan, TargetKind};

const DEFAULT_DATABASE: &str = "inlet.db";

keys! {
    pub struct WrittenPackage is "a package" {
        /// Names the package. Its state is kept under this key.
        Required "key" => key: Key,
        /// The version of the package format.
        Optional "inlet" => version: FormatVersion,
        /// Where records are kept. Default: `inlet.db` locally, DynamoDB on AWS.
        Optional "target" => target: WrittenTarget,
        /// The kinds of records that the application keeps.
        Optional "entities" => entities: List<WrittenEntity>,
        /// The outside systems, and what is imported from each.
        Optional "connectors" => connectors: List<WrittenConnector>,
    }
    not built: ["services"]
}

keys! {
    pub struct WrittenTarget is "a target" {
        /// The kind of store: `sqlite` or `dynamodb`.
        Required "type" => kind: TargetType,
        /// The database file, relative to the package. Default: `inlet.db`.
        Optional "path" for ["sqlite"] => path: String,
    }
    not built: ["url", "baseUrl", "auth", "tenant"]
}

pub struct FormatVersion;

impl Written for FormatVersion {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        if node.text().is_some_and(|text| text == "1" || text == "1.0") {
            return Some(Self);
        }
        node.refuse("the format version 1", "A package of a later format needs a later release of Inlet.", report)
    }

    fn schema() -> Json {
        json!({ "const": 1 })
    }
}

#[derive(Clone, Copy)]
pub enum TargetType {
    Sqlite,
    DynamoDb,
}

impl Choice for TargetType {
    const WHAT: &str = "target type";
    const WORDS: &[(&str, Self)] = &[("sqlite", Self::Sqlite), ("dynamodb", Self::DynamoDb)];
    const NOT_BUILT: &[&str] = &["postgres", "http", "emporix"];
}

impl WrittenTarget {
    fn plan(&self) -> Option<TargetKind> {
        Some(match self.kind.get()? {
            TargetType::Sqlite => {
                TargetKind::Sqlite { path: self.path.get().map_or(DEFAULT_DATABASE, String::as_str).into() }
            }
            TargetType::DynamoDb => TargetKind::DynamoDb,
        })
    }
}

/// The plan is only sound if no mistake was reported.
pub fn check(root: &Node, report: &mut Report) -> Option<Plan> {
    // What a later format's keys mean is unknown, so they aren't judged.
    if let Some(version) = root.get("inlet").filter(|version| !version.is_null()) {
        FormatVersion::read(version, report)?;
    }
    let package = WrittenPackage::read(root, report)?;
    if package.version.is_broken() {
        return None;
    }
    let target = package.target.get().and_then(WrittenTarget::plan);
    let entities = check_entities(&package.entities, !package.origin.is_doubtful, target.as_ref(), report);

    let mut imports = Imports::new(package.connectors.is_whole());
    let mut connector_keys = Distinct::new("connector");
    for connector in package.connectors.values() {
        if connector.key.text().is_none_or(|key| connector_keys.claim(key, connector.key.at, report)) {
            connector.check(&entities, package.target.digest, &mut imports, report);
        } else {
            imports.is_whole = false;
        }
    }

    let is_whole = imports.is_whole && imports.mappings.iter().all(|mapping| mapping.entity.is_some());
    let mut planned = Vec::new();
    for entity in entities.values() {
        let writes_it = |mapping: &&CheckedMapping| mapping.entity.is_some_and(|other| std::ptr::eq(other, entity));
        let mappings: Vec<_> = imports.mappings.iter().filter(writes_it).collect();
        check_replacing(entity, &mappings, report);
        if is_whole {
            check_required(entity, &mappings, report);
        }
        planned.push(Arc::new(Entity { lookups: lookups(&mappings), ..Entity::clone(&entity.plan) }));
    }

    let Imports { connectors, importers, mappings, .. } = imports;
    let key = package.key.text()?.into();
    let mut plan = Plan { key, target, entities: planned, connectors, importers, mappings: Vec::new() };
    for mapping in mappings {
        let mapping = mapping.plan?;
        plan.mappings.push(Arc::new(Mapping { entity: plan.entity(&mapping.entity.key)?.clone(), ..mapping }));
    }
    let order: HashMap<_, _> =
        plan.importers.iter().enumerate().map(|(index, importer)| (&importer.key, index)).collect();
    plan.mappings.sort_by_key(|mapping| order.get(&mapping.importer));
    Some(plan)
}

fn check_required(entity: &CheckedEntity, mappings: &[&CheckedMapping], report: &mut Report) {
    if mappings.is_empty() || mappings.iter().any(|mapping| mapping.writes.is_none()) {
        return;
    }
    let written: HashSet<_> = mappings.iter().flat_map(|mapping| mapping.writes.iter().flatten()).collect();
    for (position, field) in entity.fields.iter().enumerate() {
        if field.plan.as_ref().is_some_and(|field| field.required) && !written.contains(&position) {
            let message = format!("no mapping writes the required field `{}`", field.written.name);
            let help = "No record could be created. Map the field, with a `default` if need be, or remove `required`.";
            report.add(field.written.name_at, message, help);
        }
    }
}

/// Two mappings would undo each other's work in every run.
fn check_replacing(entity: &CheckedEntity, mappings: &[&CheckedMapping], report: &mut Report) {
    let written: BTreeSet<_> = mappings.iter().flat_map(|mapping| mapping.writes.iter().flatten()).collect();
    for mapping in mappings.iter().filter(|mapping| mapping.written.is_replace()) {
        let Some(own) = &mapping.writes else { continue };
        let own = own.iter().collect();
        let cleared: Vec<_> =
            written.difference(&own).map(|field| entity.fields[**field].written.name.as_str()).collect();
        if !cleared.is_empty() {
            let message = format!("`replace` would clear {}, which another mapping writes", listing(cleared, "and"));
            report.add(mapping.written.write.at, message, "Use `write: patch`, or map the same fields in both.");
        }
    }
}

/// Each set of match fields once, in the order of the first mapping that uses it.
fn lookups(mappings: &[&CheckedMapping]) -> Vec<Vec<usize>> {
    let mut seen = HashSet::new();
    let plans = mappings.iter().filter_map(|mapping| mapping.plan.as_ref());
    plans
        .map(|plan| plan.key_parts.iter().map(|part| plan.rules[part.rule].field).collect::<Vec<_>>())
        .filter(|fields| seen.insert(fields.iter().copied().collect::<BTreeSet<_>>()))
        .collect()
}

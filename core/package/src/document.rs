//! The package as a whole.

use inlet_plan::Plan;
use serde_json::{Value as Json, json};

use super::config_field::List;
use super::connector::Imports;
use super::entity::check_entities;
use super::grammar::{Written, keys};
use super::mapping::{Planned, plan_mappings};
use super::names::{Distinct, PackageKey};
use super::report::Report;
use super::service::check_services;
use super::tree::Node;
use crate::alert::WrittenAlert;
use crate::connections::FilledConnector;
use crate::entity::WrittenEntity;
use crate::service::WrittenService;
use crate::state::WrittenState;
use crate::target::WrittenTarget;

keys! {
    pub struct WrittenPackage is "a package" {
        /// Names the package. Its state is kept under this key.
        Required "key" => key: PackageKey,
        /// The version of the package format.
        Optional "inlet" => version: FormatVersion,
        /// Where records are kept. Default: `inlet.db` locally, DynamoDB on AWS.
        Optional "target" => target: WrittenTarget,
        /// Keeps Inlet's own state in a database. Default: the folder `.inlet`. A stack always keeps its own.
        Optional "state" => state: WrittenState,
        /// Who is told when an importer's health changes.
        Optional "alerts" => alerts: List<WrittenAlert>,
        /// The kinds of records that the application keeps.
        Optional "entities" => entities: List<WrittenEntity>,
        /// The outside systems, and what is imported from each.
        Optional "connectors" => connectors: List<FilledConnector>,
        /// The services that an importer's `after` can call.
        Optional "services" => services: List<WrittenService>,
    }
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

/// The plan is only sound if no mistake was reported.
pub fn check(root: &Node, report: &mut Report) -> Option<Plan> {
    // The keys of a later format version are unknown, so they aren't checked.
    if let Some(version) = root.get("inlet").filter(|version| !version.is_null()) {
        FormatVersion::read(version, report)?;
    }
    let package = WrittenPackage::read(root, report)?;
    if package.version.is_broken() {
        return None;
    }
    let target = package.target.get().and_then(|target| target.check(&package.entities, report));
    let place = package.target.get().map_or(package.target.digest, WrittenTarget::place);
    if target.is_some() || !package.target.is_given() && !package.origin.is_doubtful {
        package.entities.values().for_each(|entity| entity.check_suits(target.as_ref(), report));
    }
    let entities = check_entities(&package.entities, !package.origin.is_doubtful, target.as_ref(), report);
    let services = check_services(&package.services, !package.origin.is_doubtful, report);
    let alerts = package.alerts.values().filter_map(|alert| alert.check(report)).collect();
    let state = package.state.get().and_then(|state| state.check(report));
    if state.is_some() && !package.target.is_given() && !package.origin.is_doubtful {
        let help = "Add it. Otherwise each process would write an `inlet.db` of its own.";
        report.add(package.state.name_at, "a package with `state` needs a `target`", help);
    }

    let mut imports = Imports::new(package.connectors.is_whole());
    let mut connector_keys = Distinct::new("connector");
    for FilledConnector { written: connector, connections } in package.connectors.values() {
        if connector.key.text().is_none_or(|key| connector_keys.claim(key, connector.key.at, report)) {
            connector.check(connections.clone(), &entities, &services, &mut imports, report);
        } else {
            imports.is_whole = false;
        }
    }

    let Imports { connectors, importers, mappings, is_whole, .. } = imports;
    let planned = plan_mappings(mappings, is_whole, &entities, &importers, place, report)?;
    let Planned { entities, importers, mappings } = planned;
    Some(Plan {
        key: package.key.text()?.into(),
        connection: None,
        target,
        alerts,
        entities,
        connectors,
        importers,
        mappings,
    })
}

//! Which keyspaces a package has in the ledger.

use std::collections::BTreeMap;

use inlet_plan::Plan;
use inlet_value::Instant;
use serde::{Deserialize, Serialize};

use super::ledger::Keyspaces;

/// The keyspaces that a package's runs have written. They are recorded here because a ledger can't list them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct KeyspaceRegistry {
    /// By the name of the keyspace that holds the links.
    #[serde(rename = "shelves")]
    pub entries: BTreeMap<String, RegisteredKeyspaces>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RegisteredKeyspaces {
    /// The mapping's origin: its first key, which a rename doesn't change.
    pub mapping: String,
    #[serde(rename = "books")]
    pub keyspaces: Vec<String>,
    pub unused_since: Option<Instant>,
}

impl KeyspaceRegistry {
    pub fn note_use(&mut self, plan: &Plan, now: Instant) {
        for registered in self.entries.values_mut() {
            registered.unused_since.get_or_insert(now);
        }
        for mapping in plan.own_mappings() {
            let keyspaces = Keyspaces::of(plan, mapping);
            let registered = RegisteredKeyspaces {
                mapping: mapping.origin.clone(),
                keyspaces: keyspaces.all().map(str::to_owned).into(),
                unused_since: None,
            };
            self.entries.insert(keyspaces.links, registered);
        }
    }
}

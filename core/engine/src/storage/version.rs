//! A saved version of a package.

use std::collections::BTreeMap;

use inlet_package::{Lineage, PackageFiles, Tables};
use inlet_plan::Confinement;
use inlet_value::Instant;
use serde::{Deserialize, Serialize};

use crate::run::TargetSchema;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub number: u32,
    pub saved_at: Instant,
    pub origin: Origin,
    pub sources: PackageFiles,
    /// The tables as they were when the version was saved.
    #[serde(default, skip_serializing_if = "Tables::is_empty")]
    pub tables: Tables,
    /// By mapping, the target's schema as of the version that gave the mapping its present form. The mapping's first
    /// run is checked against it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub schemas: BTreeMap<String, TargetSchema>,
    #[serde(default)]
    pub lineage: Lineage,
    /// The connectors whose address was entered through the API.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub added: Added,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Origin {
    File,
    Api,
}

/// The version that a package file was last pushed as or pulled from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    pub version: u32,
}

/// By the connector's key.
pub type Added = BTreeMap<String, Confinement>;

impl Version {
    /// From here on, a number is that of a draft which is kept for dry runs.
    pub const FIRST_DRAFT: u32 = 1 << 31;
}

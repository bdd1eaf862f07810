//! A package after checking. This crate must never know the package file's syntax, a port or an adapter. Every name in
//! a plan resolves and every expression parses, so the engine has no reason to look at the package as written.

mod auth;
mod binding;
mod connection;
mod connector;
mod entity;
mod external;
mod files;
mod filter;
mod format;
mod hosting;
mod importer;
mod lease;
mod line_table;
mod mapping;
mod placeholder;
mod sql;
mod stream;
mod target;
mod writers;

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_value::{Fault, Result};

pub use auth::*;
pub use connection::*;
pub use connector::*;
pub use entity::*;
pub use external::{External, ExternalCode, PARTITION_TASK, Program, Protocol};
pub use files::*;
pub use filter::{Filter, FilterError, Operand};
pub use format::*;
pub use hosting::{Alert, AlertFormat, StateDatabase};
pub use importer::*;
pub use mapping::*;
pub use placeholder::*;
pub use sql::*;
pub use stream::*;
pub use target::*;
pub use writers::{Demands, MappedField};

/// Keys of packages, entities, connectors, actions, streams, importers and mappings are made of ASCII letters,
/// digits, `-` and `_`. Importers' and mappings' keys are unique in the whole package.
#[derive(Debug, Clone)]
pub struct Plan {
    pub key: String,
    /// The key of the connection that the plan is [bound to](Self::bound_to).
    pub connection: Option<String>,
    /// `None` is the host's default: `inlet.db` locally, DynamoDB on AWS.
    pub target: Option<TargetKind>,
    pub alerts: Vec<Alert>,
    pub entities: Vec<Arc<Entity>>,
    pub connectors: Vec<Arc<Connector>>,
    /// In run order.
    pub importers: Vec<Importer>,
    /// In run order: after `dependsOn`, after what a mapping refers to unless that closes a cycle, an embedded
    /// composite before its parent, and any other composite after it.
    pub mappings: Vec<Arc<Mapping>>,
}

impl Plan {
    /// False while some entities have yet to get their fields from their tables. Such a plan can be saved but not run.
    pub fn is_described(&self) -> bool {
        !self.entities.iter().any(|entity| entity.is_undescribed())
    }

    pub fn entity(&self, key: &str) -> Option<&Arc<Entity>> {
        self.entities.iter().find(|entity| entity.key == key)
    }

    pub fn importer(&self, key: &str) -> Option<&Importer> {
        self.importers.iter().find(|importer| importer.key == key)
    }

    pub fn mapping(&self, key: &str) -> Option<&Arc<Mapping>> {
        self.mappings.iter().find(|mapping| mapping.key == key)
    }

    /// The mapping whose [`Mapping::origin`] is `origin`, whatever its key is now.
    pub fn continuing(&self, origin: &str) -> Option<&Arc<Mapping>> {
        self.mappings.iter().find(|mapping| mapping.origin == origin)
    }

    /// The entity for a key that is stored in a link or a journal. Fails if the package has dropped it.
    pub fn linked_entity(&self, key: &str) -> Result<&Arc<Entity>> {
        self.entity(key).ok_or_else(|| Fault::usage(format!("the package no longer has the entity `{key}`")))
    }

    /// The current name of the entity with this key, for messages.
    pub fn entity_name<'a>(&'a self, key: &'a str) -> &'a str {
        self.entity(key).map_or(key, |entity| entity.name())
    }

    /// Looks up a name that a user gave, and fails with a usage fault if it is unknown. So do the next two.
    pub fn entity_named(&self, name: &str) -> Result<&Arc<Entity>> {
        let unknown = || Fault::unknown("entity", name, self.entities.iter().map(|entity| entity.name()));
        self.entities.iter().find(|entity| entity.name() == name).ok_or_else(unknown)
    }

    pub fn importer_named(&self, key: &str) -> Result<&Importer> {
        self.importer(key)
            .ok_or_else(|| Fault::unknown("importer", key, self.importers.iter().map(|importer| &*importer.key)))
    }

    pub fn mapping_named(&self, key: &str) -> Result<&Arc<Mapping>> {
        self.mapping(key)
            .ok_or_else(|| Fault::unknown("mapping", key, self.mappings.iter().map(|mapping| &*mapping.key)))
    }

    /// The children and merges that name `parent`.
    pub fn composites_of<'a>(&'a self, parent: &'a str) -> impl Iterator<Item = (&'a Arc<Mapping>, &'a Composite)> {
        let composites = self.mappings.iter().filter_map(|mapping| Some((mapping, mapping.composite.as_ref()?)));
        composites.filter(move |(_, composite)| composite.parent == parent)
    }

    /// The mapping itself, its parent and so on, up to the one that has the records.
    pub fn ancestry<'a>(&'a self, mapping: &'a Mapping) -> impl Iterator<Item = &'a Mapping> {
        std::iter::successors(Some(mapping), |mapping| Some(self.mapping(&mapping.composite.as_ref()?.parent)?))
    }

    /// How many times the `match` that finds the mapping's records has changed.
    pub fn generation(&self, mapping: &Mapping) -> u32 {
        self.ancestry(mapping).last().map_or(0, |owner| owner.former_matches.len() as u32)
    }

    /// The other mappings with the same entity and match fields, for which the same key means the same record.
    pub fn neighbours<'a>(&'a self, mapping: &'a Mapping) -> impl Iterator<Item = &'a Mapping> {
        let fields = |mapping: &Mapping| BTreeSet::from_iter(mapping.match_fields());
        self.mappings.iter().map(|other| &**other).filter(move |other| {
            other.key != mapping.key
                && other.composite.is_none()
                && other.entity.key == mapping.entity.key
                && fields(other) == fields(mapping)
        })
    }

    pub fn mappings_of<'a>(&'a self, importer: &'a str) -> impl Iterator<Item = &'a Arc<Mapping>> {
        self.mappings.iter().filter(move |mapping| mapping.importer == importer)
    }
}

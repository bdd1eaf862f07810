//! A package after checking. Every name in it resolves and every expression parses, so the engine has no reason to
//! look at the package as written.

mod connector;
mod entity;
mod importer;
mod mapping;
mod stream;

use std::path::PathBuf;
use std::sync::Arc;

pub use connector::*;
pub use entity::*;
pub use importer::*;
pub use mapping::*;
pub use stream::*;

/// Keys of packages, entities, connectors, actions, streams, importers and mappings are made of ASCII letters,
/// digits, `-` and `_`. Importers' and mappings' keys are unique in the whole package.
#[derive(Debug, Clone)]
pub struct Plan {
    pub key: String,
    /// `None` is the host's default: `inlet.db` locally, DynamoDB on AWS.
    pub target: Option<TargetKind>,
    pub entities: Vec<Arc<Entity>>,
    pub connectors: Vec<Arc<Connector>>,
    /// In run order.
    pub importers: Vec<Importer>,
    /// In run order.
    pub mappings: Vec<Arc<Mapping>>,
}

#[derive(Debug, Clone)]
pub enum TargetKind {
    /// A relative path is relative to the package.
    Sqlite {
        path: PathBuf,
    },
    DynamoDb,
}

impl Plan {
    pub fn entity(&self, key: &str) -> Option<&Arc<Entity>> {
        self.entities.iter().find(|entity| entity.key == key)
    }

    pub fn importer(&self, key: &str) -> Option<&Importer> {
        self.importers.iter().find(|importer| importer.key == key)
    }

    pub fn mapping(&self, key: &str) -> Option<&Arc<Mapping>> {
        self.mappings.iter().find(|mapping| mapping.key == key)
    }

    pub fn mappings_of<'a>(&'a self, importer: &'a str) -> impl Iterator<Item = &'a Arc<Mapping>> {
        self.mappings.iter().filter(move |mapping| mapping.importer == importer)
    }
}

//! The package as written, and its check.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::fault::Result;
use crate::plan::Plan;

/// The text of a package and of the catalog files that it takes in: all that a saved version holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    /// The package file's name, without its folder.
    pub name: String,
    pub text: String,
    /// By path relative to the package, such as `connectors/erp.yaml`.
    pub catalog: BTreeMap<String, String>,
}

impl Sources {
    /// Reads the package at `path` and those of its catalog files that exist.
    pub fn read(_path: &Path) -> Result<Self> {
        todo!()
    }

    pub fn check(&self) -> Result<Plan, Mistakes> {
        todo!()
    }
}

/// Everything that is wrong with a package. `Display` shows each mistake in its lines, without colour.
#[derive(Debug, Clone, thiserror::Error)]
#[error("todo")]
pub struct Mistakes(pub Vec<Mistake>);

#[derive(Debug, Clone, Serialize)]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    pub column: usize,
    pub message: String,
    pub help: Option<String>,
}

/// The JSON Schema of a package file.
pub fn schema() -> serde_json::Value {
    todo!()
}

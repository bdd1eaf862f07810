//! Reads a package file and checks it into a plan. It must never know the engine, or call a source or a target.
//!
//! `yaml` parses each file into a tree with source positions. `grammar` reads that tree into one struct per part of the
//! package. The remaining modules each declare the keys of one part and turn it into its piece of the plan, so a new
//! key is one entry in a `keys!` block and the code beside it that uses it.
//!
//! Checking continues after a mistake. A value that couldn't be read is marked as broken, and the checks that depend on
//! it are skipped, so that one mistake gives one message.

mod action;
mod ad_hoc;
mod alert;
mod answer;
mod auth;
mod bookkeeping;
mod built_in;
mod catalog;
mod conceal;
mod config_field;
mod connections;
mod connector;
mod defaults;
mod document;
mod edit;
mod entity;
mod external;
mod files;
mod filter_columns;
mod format;
mod fragments;
mod grammar;
mod grants;
mod graphql;
mod health;
mod http_keys;
mod importer;
mod lineage;
mod manifests;
mod mapping;
mod mask;
mod mistakes;
mod names;
mod origins;
mod pagination;
mod report;
mod request;
mod scalars;
mod service;
mod setting;
mod skim;
mod sql;
mod state;
mod stored_as;
mod stream;
mod suspects;
mod tables;
mod target;
#[cfg(test)]
mod tests;
mod tree;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use inlet_plan::Plan;
use inlet_value::{Fault, Result};
use serde::{Deserialize, Serialize};

pub use ad_hoc::with_query;
pub use built_in::BuiltIn;
pub use conceal::Concealed;
pub use defaults::Defaults;
use document::WrittenPackage;
pub use edit::{Clash, Merged, Operation, Side, Step, is_visible, quoted};
pub use external::key_for;
use grammar::Written;
pub use grants::CheckedEdit;
pub use lineage::Lineage;
pub use manifests::{MAX_MANIFEST_BYTES, manifest_file_of, read_manifest, within_folder};
pub use mistakes::{Mistake, Mistakes};
pub use names::is_key;
use report::{Report, TextSpan};
pub use state::with_state_of;
pub use tables::Tables;

/// For the package file and its catalog files together.
pub const MAX_BYTES: usize = 1 << 20;

const TOO_LARGE: &str = "the package is larger than the limit of 1 MB";
const SPLIT_IT: &str = "Split it into several packages.";

/// The text of a package and of the catalog files and manifests that it includes. A saved version holds exactly this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageFiles {
    /// The package file's name, without its folder.
    pub name: String,
    pub text: String,
    /// By path relative to the package, such as `connectors/erp.yaml`.
    pub catalog: BTreeMap<String, String>,
}

impl PackageFiles {
    /// Reads the package at `path` and those of its catalog files and manifests that exist.
    pub fn read(path: &Path) -> Result<Self> {
        let mut room = (MAX_BYTES, TOO_LARGE);
        let text = read_file(path, &mut room)?.ok_or_else(|| {
            Fault::usage(format!("there is no package at {}", path.display()))
                .remedy("Name one with -p PATH, or let `inlet demo` write a sample.")
        })?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut sources = Self { name, text, catalog: BTreeMap::new() };

        // Mistakes are ignored here, and reported by `check`.
        let mut report = Report::default();
        let root = yaml::Loader::default().load(&sources.name, &sources.text, &mut report);
        for key in catalog::keys(&root) {
            let file = catalog::file_of(key);
            if let Some(text) = read_file(&path.with_file_name(&file), &mut room)? {
                sources.catalog.insert(file, text);
            } else if let Some(built_in) = BuiltIn::named(key) {
                sources.catalog.insert(BuiltIn::file_of(key), built_in.connector);
            }
        }
        let (root, mut room) = (sources.tree(&mut report), (MAX_MANIFEST_BYTES, manifests::TOO_LARGE));
        for file in manifests::paths(&root) {
            let text = read_file(&path.with_file_name(file), &mut room)?;
            sources.catalog.extend(text.map(|text| (file.to_owned(), text)));
        }
        Ok(sources)
    }

    pub fn empty(key: &str) -> Result<Self> {
        if !is_key(key) {
            return Err(Fault::usage("this can't be a package's key")
                .remedy("Use up to 64 ASCII letters, digits, `-` and `_`."));
        }
        Ok(Self { name: "inlet.yaml".to_owned(), text: format!("key: {}\n", quoted(key)), catalog: BTreeMap::new() })
    }

    /// Checks what can be checked offline. See [`Plan::is_described`].
    pub fn check(&self) -> Result<Plan, Mistakes> {
        self.check_with(&Tables::new())
    }

    pub fn check_with(&self, tables: &Tables) -> Result<Plan, Mistakes> {
        self.check_into(Report::default(), tables)
    }

    /// Allows required fields to be unmapped, for a plan that is only inspected and never run.
    pub fn check_unfinished(&self) -> Result<Plan, Mistakes> {
        self.check_unfinished_with(&Tables::new())
    }

    pub fn check_unfinished_with(&self, tables: &Tables) -> Result<Plan, Mistakes> {
        let mut report = Report::default();
        report.is_unfinished = true;
        self.check_into(report, tables)
    }

    fn check_into(&self, mut report: Report, tables: &Tables) -> Result<Plan, Mistakes> {
        let size_of = |is_manifest: bool, manifests: &BTreeSet<&str>| -> usize {
            let files = self.catalog.iter().filter(|(path, _)| manifests.contains(path.as_str()) == is_manifest);
            files.map(|(_, text)| text.len()).sum()
        };
        let root = (self.text.len() <= MAX_BYTES).then(|| self.tree(&mut report));
        let manifests = root.iter().flat_map(manifests::paths).collect();
        let excess = match &root {
            _ if size_of(true, &manifests) > MAX_MANIFEST_BYTES => manifests::TOO_LARGE,
            Some(root) if self.text.len() + size_of(false, &manifests) <= MAX_BYTES => {
                return check_tree(&self.completed(root.clone(), tables, &mut report), report);
            }
            _ => TOO_LARGE,
        };
        let mut report = Report::default();
        let file = report.add_file(&self.name, "");
        report.add(TextSpan { file, start: 0, end: 0 }, excess, SPLIT_IT);
        Err(report.into_mistakes())
    }

    /// The tree with the fields that tables imply, and the actions that manifests and programs do.
    fn completed(&self, mut root: tree::Node, tables: &Tables, report: &mut Report) -> tree::Node {
        report.manifests = manifests::load(&root, &self.catalog);
        external::imply_actions(&mut root, &report.manifests);
        tables::imply_fields(&mut root, tables);
        root
    }

    fn tree(&self, report: &mut Report) -> tree::Node {
        let mut loader = yaml::Loader::default();
        let mut root = loader.load(&self.name, &self.text, report);
        catalog::include(&mut root, &self.catalog, &mut loader, report);
        root
    }
}

fn check_tree(root: &tree::Node, mut report: Report) -> Result<Plan, Mistakes> {
    match document::check(root, &mut report) {
        Some(plan) if report.count() == 0 => Ok(plan),
        _ => Err(report.into_mistakes()),
    }
}

/// `None` if there is no such file. `excess` is the message for one that takes more than the `room` left.
fn read_file(path: &Path, (room, excess): &mut (usize, &str)) -> Result<Option<String>> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(*room as u64 + 1).read_to_end(&mut bytes)) {
        Ok(_) => {}
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(Fault::usage(format!("{} can't be read", path.display())).caused_by(error)),
    }
    *room =
        room.checked_sub(bytes.len()).ok_or_else(|| Fault::usage(*excess).within(path.display()).remedy(SPLIT_IT))?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Fault::usage(format!("{} is not UTF-8 text", path.display())).remedy("Save it as UTF-8."));
    }
    Ok(Some(text.into_owned()))
}

/// The JSON Schema of a package file.
pub fn schema() -> serde_json::Value {
    // Draft 7 is the newest that the YAML support of common editors implements in full.
    let heading = serde_json::json!({ "$schema": "http://json-schema.org/draft-07/schema#", "title": "Inlet package" });
    grammar::extended(heading, WrittenPackage::schema())
}

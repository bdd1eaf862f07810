//! The files that a package's connectors name as `manifest`.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use inlet_manifest::Manifest;
use inlet_value::{Digest, Fault};
use lru::LruCache;
use serde_json::{Value as Json, json};

use super::PackageFiles;
use super::grammar::Written;
use super::report::Report;
use super::scalars::read_text;
use super::tree::Node;
use super::yaml::Loader;

/// For the manifests of one package together.
pub const MAX_MANIFEST_BYTES: usize = 4 << 20;

pub(crate) const TOO_LARGE: &str = "the package's manifests are larger than the limit of 4 MB";

/// By path. An error completes a sentence about the file.
pub type Manifests = BTreeMap<String, Result<Arc<Manifest>, String>>;

/// Saving a package checks it several times, and a manifest is many times its size.
static PARSED: LazyLock<Mutex<LruCache<Digest, Arc<Manifest>>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(NonZeroUsize::MIN.saturating_add(3))));

/// Where the manifest of a connector is kept that was added through the API.
pub fn manifest_file_of(connector: &str) -> String {
    format!("connectors/{connector}.manifest.yaml")
}

/// The valid paths that a package's connectors name.
pub(crate) fn paths(root: &Node) -> BTreeSet<&str> {
    let connectors = root.items_at("connectors").iter();
    connectors.filter_map(|connector| connector.get("manifest")?.text().and_then(within_folder)).collect()
}

/// `inlet pull` writes the file, so it mustn't lie anywhere else.
pub fn within_folder(path: &str) -> Option<&str> {
    let path = path.trim_start_matches("./");
    let is_plain = |step: &str| !step.is_empty() && !step.starts_with('.') && !step.contains(['\\', ':']);
    let has_ending = [".yaml", ".yml", ".json"].iter().any(|ending| path.to_lowercase().ends_with(ending));
    (has_ending && path.split('/').all(is_plain)).then_some(path)
}

impl PackageFiles {
    /// The files that its connectors name as `manifest`.
    pub fn manifests(&self) -> BTreeMap<String, String> {
        let root = self.tree(&mut Report::default());
        paths(&root).into_iter().filter_map(|path| Some((path.to_owned(), self.catalog.get(path)?.clone()))).collect()
    }

    /// With another text, and the manifests that it names: those in `offered`, and else its own.
    pub(crate) fn rewritten(&self, text: String, offered: &BTreeMap<String, String>) -> Self {
        let (mut files, mut available) = (Self { text, ..self.clone() }, self.manifests());
        files.catalog.retain(|path, _| !available.contains_key(path));
        available.extend(offered.clone());
        let root = files.tree(&mut Report::default());
        let named = paths(&root).into_iter().filter_map(|path| available.remove_entry(path));
        // An offered file can't take the place of a catalog file.
        named.for_each(|(path, text)| _ = files.catalog.entry(path).or_insert(text));
        files
    }
}

pub(crate) fn load(root: &Node, files: &BTreeMap<String, String>) -> Manifests {
    paths(root).into_iter().filter_map(|path| Some((path.to_owned(), parse(files.get(path)?)))).collect()
}

/// `None` if the text isn't meant as a manifest.
pub fn read_manifest(text: &str) -> Option<inlet_value::Result<Arc<Manifest>>> {
    let unreadable = |why| Fault::usage(format!("the manifest {why}"));
    let is_meant = text.contains("DeclarativeSource") && text.contains("streams")
        || text.contains("\ncheck:") && text.contains("\nstreams:");
    is_meant.then(|| {
        if text.len() > MAX_MANIFEST_BYTES { Err(Fault::usage(TOO_LARGE)) } else { parse(text).map_err(unreadable) }
    })
}

fn parse(text: &str) -> Result<Arc<Manifest>, String> {
    let (digest, parsed) = (Digest::of_text(text), || PARSED.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(manifest) = parsed().get(&digest) {
        return Ok(manifest.clone());
    }
    let mut report = Report::default();
    let root = Loader::lenient().load("", text, &mut report);
    if let Some(mistake) = (report.count() > 0).then(|| report.into_mistakes().0.into_iter().next()).flatten() {
        return Err(format!("can't be read at line {}: {}", mistake.line, mistake.message));
    }
    let manifest = Arc::new(Manifest::new(root.to_value()).map_err(|refusal| refusal.to_string())?);
    parsed().put(digest, manifest.clone());
    Ok(manifest)
}

pub struct ManifestFile(pub Arc<Manifest>);

impl Written for ManifestFile {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let written = read_text(node, "the path of a file", report)?;
        let (message, help) = match within_folder(written).map(|path| report.manifests.get(path)) {
            Some(Some(Ok(manifest))) => return Some(Self(manifest.clone())),
            Some(Some(Err(why))) => (format!("{written} {why}"), "Name a connector's `manifest.yaml`."),
            Some(None) => (format!("the manifest {written} doesn't exist"), "Its path begins in the package's folder."),
            None => (
                "this is no YAML or JSON file in the package's folder".to_owned(),
                "Copy the manifest there, and name it as in `connectors/crm.manifest.yaml`.",
            ),
        };
        report.add(node.at, message, help);
        None
    }

    fn schema() -> Json {
        json!({ "type": "string" })
    }

    fn digest(&self, _: &Node) -> Digest {
        self.0.digest
    }
}

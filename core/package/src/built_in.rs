//! The connectors that come with Inlet. Each has a folder in `catalog/`.

use inlet_value::Fault;
use rust_embed::Embed;

use crate::report::suggestion;

#[derive(Embed)]
#[folder = "../../catalog"]
struct CatalogFiles;

#[derive(Debug, Clone)]
pub struct BuiltIn {
    pub key: String,
    /// What `catalog: true` includes. Its first line is a comment that says what the connector reads.
    pub connector: String,
    /// A package to start from.
    pub package: String,
}

impl BuiltIn {
    pub fn all() -> Vec<Self> {
        CatalogFiles::iter().filter_map(|path| Self::named(path.strip_suffix("/connector.yaml")?)).collect()
    }

    pub fn named(key: &str) -> Option<Self> {
        let text = |name| String::from_utf8(CatalogFiles::get(&format!("{key}/{name}.yaml"))?.data.into_owned()).ok();
        Some(Self { key: key.to_owned(), connector: text("connector")?, package: text("package")? })
    }

    /// Like [`Self::named`], for a key that a user has typed.
    pub fn find(key: &str) -> Result<Self, Fault> {
        Self::named(&key.to_lowercase()).ok_or_else(|| {
            Fault::usage(format!("no built-in connector has the key `{key}`")).remedy(Self::suggestion(key))
        })
    }

    pub(crate) fn suggestion(key: &str) -> String {
        suggestion(key, Self::all().iter().map(|it| &*it.key))
    }

    pub fn summary(&self) -> &str {
        self.connector.lines().next().unwrap_or_default().trim_start_matches(['#', ' '])
    }

    /// Its name among a package's [catalog files](crate::PackageFiles::catalog).
    pub fn file_of(key: &str) -> String {
        format!("{}{key}.yaml", Self::FOLDER)
    }

    /// No folder on disk.
    pub const FOLDER: &str = "built-in/";
}

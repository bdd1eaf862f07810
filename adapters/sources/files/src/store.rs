//! Where files are kept.

use std::fs::File;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_formats::MAX_FILE_BYTES;
use inlet_plan::FilePattern;
use inlet_value::{Fault, Instant, Result};

/// The most files that one pattern may match.
pub const MAX_FILES: usize = 20_000;

/// Object storage, which a host may or may not reach.
#[async_trait]
pub trait Buckets: Send + Sync {
    /// `prefix` is empty, or ends in `/`.
    async fn open(&self, bucket: &str, prefix: String) -> Result<Arc<dyn FileStore>>;
}

/// A folder, or a prefix in a bucket. Names are relative to it, with `/` between their parts.
#[async_trait]
pub trait FileStore: Send + Sync {
    /// All matches, or a fault. A place that isn't there is a fault too.
    async fn list(&self, pattern: &FilePattern) -> Result<Vec<StoredFile>>;

    /// May wait a moment for a file to be finished.
    async fn open(&self, name: &str) -> Result<Opened>;

    /// Whether an opened file still has this version.
    fn is_unchanged(&self, _file: &File, _version: &str) -> bool {
        true
    }
}

#[derive(Debug, Clone)]
pub struct StoredFile {
    pub name: String,
    pub modified: Instant,
    /// Changes whenever the content does.
    pub version: String,
}

pub enum Opened {
    Whole { file: File, version: String },
    BeingWritten,
    Gone,
}

pub fn too_many() -> Fault {
    Fault::permanent(format!("more than the limit of {MAX_FILES} files match")).remedy("Move the old ones elsewhere.")
}

/// `None` within the limit.
pub fn too_large(bytes: u64) -> Option<Fault> {
    let fault = || Fault::permanent(format!("the file is larger than the limit of {} MB", MAX_FILE_BYTES >> 20));
    (bytes > MAX_FILE_BYTES).then(|| fault().remedy("Have it split, and read the parts with `files: all`."))
}

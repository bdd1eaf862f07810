use async_trait::async_trait;
use bytes::Bytes;
use inlet_value::Result;

/// Small named documents in folders: versions, runs, leases, watermarks and the progress of steps.
///
/// Reads see every earlier write. A body may have any size up to 8 MB, and is usually under 1 KB.
#[async_trait]
pub trait State: Send + Sync {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>>;

    /// As [`Self::get`], for a caller that has the body of revision `known`. At that revision the body may be left out.
    async fn get_again(&self, folder: &str, name: &str, _known: Revision) -> Result<Option<Document>> {
        self.get(folder, name).await
    }

    /// Documents in the byte order of their names. Fewer than the limit means that there are no more.
    async fn list(&self, folder: &str, listing: ListOptions<'_>) -> Result<Vec<Document>>;

    /// Writes only if the document is at revision `expected`, or is absent where that is `None`. Returns the new
    /// revision, or `None` if the condition failed. Of several writers that expect the same revision, exactly one
    /// succeeds. An adapter that retries a call must not mistake its own earlier write for another writer's.
    async fn put(&self, folder: &str, name: &str, body: Bytes, expected: Option<Revision>) -> Result<Option<Revision>>;

    /// Names that don't exist are ignored.
    async fn delete(&self, folder: &str, names: &[String]) -> Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    pub name: String,
    pub revision: Revision,
    pub body: Bytes,
}

/// Changes with every write. Revisions can be compared only for equality.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Revision(pub u64);

#[derive(Debug, Clone, Copy)]
pub struct ListOptions<'a> {
    /// Only names that start with this.
    pub prefix: &'a str,
    /// Only names after this one, in the listing's direction.
    pub after: Option<&'a str>,
    pub descending: bool,
    pub limit: usize,
}

impl ListOptions<'_> {
    pub const ALL: Self = Self { prefix: "", after: None, descending: false, limit: usize::MAX };
}

use std::ops::Range;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_value::Result;

/// Large immutable objects: staged chunks under `chunks/` and journals under `journals/`.
///
/// A name is a relative path of letters, digits, `-`, `_` and `.`. An object appears whole or not at all, and reads see
/// every earlier write. Journals must survive a power cut. Chunks need not, because their checksums reveal damage.
#[async_trait]
pub trait Staging: Send + Sync {
    /// Whether bytes cost more here than the time to compress them. Chunks are read in parts, so only their writer can.
    fn wants_compressed_chunks(&self) -> bool {
        false
    }

    /// Replaces an object of the same name.
    async fn put(&self, name: &str, body: Bytes) -> Result<()>;

    async fn get(&self, name: &str) -> Result<Option<Bytes>>;

    /// Not for journals. `range` is not empty and lies within the object. `None` if there is no such object.
    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>>;

    /// As [`Self::get_range`], for several parts of one object.
    async fn get_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        let mut parts = Vec::with_capacity(ranges.len());
        for range in ranges {
            parts.push(self.get_range(name, range.clone()).await?);
        }
        Ok(parts.into_iter().collect())
    }

    /// The whole names of the objects below `folder`, in any order.
    async fn names(&self, folder: &str) -> Result<Vec<String>>;

    /// Removes every object below `folder`, which has no trailing slash.
    async fn clear(&self, folder: &str) -> Result<()>;
}

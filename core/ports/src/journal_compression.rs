//! How a [`Staging`](crate::Staging) that stores whole objects compresses journals. Each marks such an object in its
//! own way, since format 1 stored them as they are.

use bytes::Bytes;
use inlet_value::{Result, format};

pub fn is_journal(name: &str) -> bool {
    name.starts_with("journals/")
}

/// `None` for an object that isn't a journal, which may be read in parts.
pub fn compress(name: &str, body: &[u8]) -> Option<Vec<u8>> {
    is_journal(name).then(|| lz4_flex::compress_prepend_size(body))
}

pub fn decompress(name: &str, block: &[u8]) -> Result<Bytes> {
    Ok(lz4_flex::decompress_size_prepended(block).map_err(|_| format::damaged(name))?.into())
}

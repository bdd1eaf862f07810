//! What the ledger stores about rows that have a parent: child sets, and the entries of the parent index.

use inlet_value::{KeyHash, Object, RowKey, Stamp, Text, format};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// A composite's rows that share one `link` value, as the source last gave them. They are stored so that any delta can
/// rebuild a parent.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChildSet {
    /// The value that ties the rows to their parent. Empty if the set has never had a row.
    pub link: RowKey,
    /// The key hashes of the parents that claim these rows.
    pub parents: Vec<KeyHash>,
    /// The source stopped listing the parent together with these rows, and has listed neither since.
    pub went_with_parent: bool,
    /// In the natural order of their keys.
    pub children: Vec<Child>,
}

impl ChildSet {
    /// Tells whether the set has changed, without a copy of it.
    pub fn digest(&self) -> u128 {
        xxh3_128(&format::to_binary(self))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub key: RowKey,
    /// Only kept for mappings with tombstones.
    pub stamp: Option<Stamp>,
    /// The row was listed beside a tombstone that has no stamp.
    pub outlived_tombstone: bool,
    pub values: Object,
    /// See [`crate::storage::staging::Mapped::aliases`].
    pub aliases: Vec<(Text, KeyHash)>,
}

/// An entry of the parent index: the child sets in which a child's key was seen.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ParentEntry {
    /// The child set in which the key was seen last.
    pub child_set: KeyHash,
    /// The few child sets before that. Each is checked whenever the child is read, since the run that saw the key move
    /// may have ended before it removed the child from its old set.
    pub former: Vec<KeyHash>,
    /// One read has listed the key under several parents, so a delete by key alone may mean any of them.
    pub is_shared: bool,
}

impl ParentEntry {
    /// The child sets in which the key was seen, the latest first.
    pub fn child_sets(&self) -> impl Iterator<Item = KeyHash> {
        [self.child_set].into_iter().chain(self.former.iter().copied())
    }
}

/// A line table's entry in the parent index: the parents whose lists have had the line.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LineParents {
    /// Each parent's hash, and whether its list has dropped the line since.
    pub parents: Vec<(KeyHash, bool)>,
    /// The line has too many parents to list, so only a full read can find it missing.
    pub is_shared: bool,
}

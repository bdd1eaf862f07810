//! The operations that are staged for a key, and the sections that route them to jobs.

use std::collections::BTreeMap;

use bytes::Bytes;
use inlet_value::{Digest, KeyHash, Packed, RowKey, Stamp, Text, Value, ValueError};
use serde::{Deserialize, Serialize};

use super::Totals;
use super::layout::RawPlace;

/// The input of one job: a mapping and one of its channels.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Section {
    pub mapping: Text,
    pub channel: Channel,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Channel {
    /// Keyed by the hash of the record's key or, for a composite, of its `link` value.
    Rows,
    /// Keyed by the hash of a child's own key or, for a row that has its own record, of its candidate value.
    #[serde(rename = "homes")]
    ParentIndex,
    /// Keyed by the key hash of the record that a composite is patched into.
    Patches,
    /// Keyed like `Rows`. Holds what is to be confirmed, and what a later round carries out if the guard allows it.
    Deletes,
    /// Keyed by the hash of the key that a row had under a former `match`.
    #[serde(rename = "heirs")]
    LinkClaims,
    /// Keyed like `Rows`. Holds the links and open items that are carried over from a former `match` or key.
    Carried,
    /// For a line table, keyed by the hash of the parent's key.
    LineSets,
    /// For a line table, keyed like `Rows`.
    LineIndex,
    /// Keyed like `Rows`. Holds the keys whose record has passed to a new key.
    Unlinks,
}

/// An operation, with the section and hash under which it is staged.
#[derive(Debug, Clone, PartialEq)]
pub struct Staged {
    pub section: Section,
    pub hash: KeyHash,
    pub op: Op,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Op {
    /// Empty where the row has none, or the operation is about no single row.
    pub key: RowKey,
    pub stamp: Option<Stamp>,
    /// 0 for the run's first read of a list, and one more for each further read.
    pub pass: u8,
    pub kind: OpKind,
    #[serde(skip)]
    pub raw: Raw,
}

/// The row as JSON. Only an open item needs it, so a write step leaves it in its chunk until then.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Raw {
    #[default]
    None,
    Text(Bytes),
    Staged(RawPlace),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum OpKind {
    Row(Mapped),
    /// One row of a group.
    Grouped(Box<Grouped>),
    Rejected(ValueError),
    /// Listed by the source, and left out by `where`.
    Skipped,
    /// A row that carries the delete marker.
    Marked,
    Tombstone,
    /// The composites of this key have changed.
    Touch,
    /// Tells a composite that the rows of this child set belong to the parent with the given key hash.
    Claim(KeyHash),
    /// Every child of this child set was read.
    Listed,
    /// Staged under a child's own key or a candidate value. Holds the hash under which the row itself is staged.
    ParentEntry(KeyHash),
    /// The child, whose key is unique, was seen in another child set.
    Moved,
    /// A row with an earlier key has the same candidate value.
    Collision,
    /// The read didn't list the key, and `fetchOne` is to be asked.
    Unlisted,
    /// This run has confirmed that the key's row is gone, or has itself read the values that are held back.
    Confirmed,
    /// The source has the key's row, although the read didn't list it under this key.
    Exists,
    /// A row is staged under the given hash whose key differs from this one only in blanks, Unicode normalization or a
    /// zero fraction.
    NearTwin(KeyHash),
    /// The read lists this key's near twin too, so the two are different rows.
    BothListed,
    /// Tells a composite that the source has deleted its parent, by a marker or else by a tombstone.
    ParentDeleted {
        by_marker: bool,
    },
    /// A complete read lists the child's key in another child set, and no read has ever listed it in two.
    Displaced,
    LinkClaim(Box<LinkClaim>),
    Carried(Box<Carried>),
    /// A parent's list has a line. It is staged under the hash of each, and holds that of the other.
    Line(KeyHash),
    /// The whole list of the parent with this hash lacks the line.
    Dropped(KeyHash),
    /// Every parent that had the line has dropped it.
    Absent,
    /// Staged under a candidate value: the key with this hash is gone, and its record has the value.
    Departed(KeyHash),
    /// The key's record has passed to a new key.
    Unlink,
    /// Stands for rows of a large group that a write step has added up already. It is never stored.
    #[serde(skip)]
    Folded(Box<Folded>),
}

/// A row's claim to the link that a former `match` would have given it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkClaim {
    pub generation: u32,
    /// The hash of the row's present key.
    pub hash: KeyHash,
    /// The former and the present key have the same value in every field that they share.
    pub keeps_key: bool,
    /// The row also claims another link.
    pub is_ambiguous: bool,
    /// The digests of the row's values, by tag.
    pub values: Vec<(u32, Digest)>,
}

/// A key's entries in the ledger, as they are to be stored under its new hash.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Carried {
    /// If several are carried to one key, the one with the highest rank wins.
    /// [`Self::REKEYED`] also replaces a link without a record.
    pub rank: u32,
    pub link: Option<Bytes>,
    pub items: Option<Bytes>,
    /// The entry in `owners` that is to name this key. `None` if no entry is needed, as when the record's id is derived
    /// from the key.
    pub owner: Option<KeyHash>,
    /// Where the link has waited for its row. It is unlinked there once it is stored here.
    pub parked_at: Option<KeyHash>,
}

/// A row after its mapping.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mapped {
    pub destination: u16,
    /// One per rule. For a reference, the key as a list of its parts, or a list of such keys.
    pub values: Packed,
    /// The rules whose value depends on a property that the row doesn't have, in order.
    pub absent: Vec<u16>,
    /// The rules that read an `enrich` answer which was dropped, in order. Their fields stay as they are.
    pub unknown: Vec<u16>,
    /// The field and value of the first candidate that isn't empty.
    pub candidate: Option<(u16, Value)>,
    /// For each composite with a `parentKey`: its mapping, and the hash of the child set that belongs to this row.
    pub aliases: Vec<(Text, KeyHash)>,
    /// For a composite, the `link` value that names the row's parent.
    pub link: RowKey,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Grouped {
    pub by: Digest,
    /// The row's key in its stream, which tells a row that was read twice from two equal rows. Empty if it has none.
    pub primary_key: RowKey,
    /// The digest of the whole row. Only set where its key in the stream can be trusted to be unique.
    pub content: Option<Digest>,
    /// The row, reduced to the properties that the mapping reads.
    pub row: Value,
    /// A value per column, or the error that one of them gave.
    pub columns: Result<Vec<Value>, ValueError>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Folded {
    pub rows: RowCount,
    /// By [`Grouped::by`].
    pub totals: BTreeMap<Digest, Totals>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RowCount {
    pub read: i64,
    /// Those that are neither skipped nor marked.
    pub used: i64,
}

impl RowCount {
    pub fn add(&mut self, other: Self) {
        (self.read, self.used) = (self.read + other.read, self.used + other.used);
    }
}

impl Carried {
    pub const REKEYED: u32 = u32::MAX;
}

impl Op {
    pub fn bare(kind: OpKind) -> Self {
        Self { key: RowKey::default(), stamp: None, pass: 0, kind, raw: Raw::None }
    }

    pub fn about(key: &RowKey, kind: OpKind) -> Self {
        Self { key: key.clone(), ..Self::bare(kind) }
    }

    /// Whether it stands for a row of the mapping's own stream.
    pub fn is_row(&self) -> bool {
        self.rows().read > 0
    }

    pub fn rows(&self) -> RowCount {
        match &self.kind {
            OpKind::Row(_) | OpKind::Grouped(_) | OpKind::Rejected(_) => RowCount { read: 1, used: 1 },
            OpKind::Skipped | OpKind::Marked => RowCount { read: 1, used: 0 },
            OpKind::Folded(folded) => folded.rows,
            _ => RowCount::default(),
        }
    }

    /// Whether a repeat says nothing new. Each row of a group stages the same of these.
    pub fn counts_once(&self) -> bool {
        matches!(self.kind, OpKind::Claim(_) | OpKind::ParentEntry(_) | OpKind::LinkClaim(_) | OpKind::NearTwin(_))
    }

    /// Whether it brings values for a record.
    pub fn has_values(&self) -> bool {
        match &self.kind {
            OpKind::Folded(folded) => !folded.totals.is_empty(),
            kind => matches!(kind, OpKind::Row(_) | OpKind::Grouped(_)),
        }
    }
}

//! The ids of open items and their groups. An id consists of a stem, which says what it is about, and a revision, which
//! says what was shown.

use std::fmt;

use inlet_ports::RunId;
use inlet_value::{Digest, KeyHash, KeyRange};
use serde::{Deserialize, Serialize};

use crate::storage::ledger::{OpenItem, OpenItemKind};

/// An item's revision begins with the first bytes of its key's hash, so that it is found without going through all.
const PLACE_BYTES: usize = 2;
const REVISION_BYTES: usize = 5;

/// A group's revision: the millisecond in a run's id, such that this run and all runs before it have ended for good.
///
/// An item that opens, changes or reopens records the run that caused it. So the items up to a revision can only become
/// fewer, and any of them that is open when a decision is applied was there, unchanged, throughout the listing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GroupRevision(i64);

impl GroupRevision {
    pub fn at(run: &RunId) -> Self {
        Self(run.time().map_or(0, |time| time.timestamp_millis()))
    }

    pub fn before(run: &RunId) -> Self {
        Self((Self::at(run).0 - 1).max(0))
    }

    pub fn parse(text: &str) -> Option<Self> {
        i64::from_str_radix(text, 16).ok().map(Self)
    }
}

impl fmt::Display for GroupRevision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}", self.0)
    }
}

/// The stem, and the revision if there is one.
pub fn split_id(id: &str) -> (&str, Option<&str>) {
    id.split_once('-').map_or((id, None), |(stem, revision)| (stem, Some(revision)))
}

fn stem<'a>(prefix: char, parts: impl IntoIterator<Item = &'a str>) -> String {
    format!("{prefix}{}", hex::encode(&KeyHash::of(parts).to_bytes()[..6]))
}

/// Where the item is, if `id` is a single item's.
pub fn range_of(id: &str) -> Option<KeyRange> {
    let (stem, revision) = split_id(id);
    let bytes: [u8; PLACE_BYTES + REVISION_BYTES] = hex::FromHex::from_hex(revision?).ok()?;
    let padded = |rest| KeyHash::from_bytes(std::array::from_fn(|at| if at < PLACE_BYTES { bytes[at] } else { rest }));
    stem.starts_with('i').then(|| KeyRange { first: padded(0), last: padded(u8::MAX) })
}

/// The ids by which a decision can name an open item.
pub struct OpenItemIds {
    /// The item's own id, with its revision. Held deletes and clearings have only their group's id.
    pub item: Option<String>,
    /// The stem of the group's id, without a revision.
    pub group: String,
}

impl OpenItemIds {
    pub fn of(mapping: &str, hash: KeyHash, open_item: &OpenItem) -> Self {
        let is_held = matches!(open_item.kind, OpenItemKind::HeldDelete | OpenItemKind::HeldClear);
        // No id of one connection can name another's items.
        let owner = || open_item.run.connection().into_iter().chain([mapping]);
        let item = (!is_held).then(|| {
            let hash = hex::encode(hash.to_bytes());
            let record = open_item.record.as_ref().map_or("", |(_, id)| id.as_str());
            let shown = [Digest::of_text(record), open_item.source.digest(), open_item.local.digest()];
            let revision = shown.into_iter().fold(Digest::of_text(&open_item.detail), Digest::then);
            let stem = stem('i', owner().chain([&*hash, &open_item.cause]).chain(open_item.key.parts()));
            format!("{stem}-{}{}", &hash[..2 * PLACE_BYTES], hex::encode(&revision.to_bytes()[..REVISION_BYTES]))
        });
        Self { item, group: stem('g', owner().chain([&*open_item.cause])) }
    }
}

/// Whether `id` is that of the item or of its group, at whatever revision.
pub fn names(id: &str, item: Option<&str>, group: &str) -> bool {
    item.into_iter().chain([group]).any(|own| split_id(own).0 == split_id(id).0)
}

/// Whether the item, which `run` opened or last changed, was shown under `id` just as it is now.
pub fn covers(id: &str, item: Option<&str>, group: &str, run: &RunId) -> bool {
    match split_id(id) {
        (stem, Some(revision)) if stem == split_id(group).0 => {
            GroupRevision::parse(revision) >= Some(GroupRevision::at(run))
        }
        (_, revision) => revision.is_some() && item == Some(id),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_covers_only_its_own_revision_or_the_groups_items_up_to_it() {
        let runs = ["20300601-100000-000abc", "20300601-100000-001000"].map(|id| RunId(id.into()));
        let covered = |id: &str| runs.each_ref().map(|run| covers(id, Some("i1-aa"), "g1", run));
        assert_eq!(covered("i1-aa"), [true, true]);
        assert_eq!(covered(&format!("g1-{}", GroupRevision::at(&runs[1]))), [true, true]);
        assert_eq!(covered(&format!("g1-{}", GroupRevision::before(&runs[1]))), [true, false]);
        for id in ["i1", "i1-bb", "i2-aa", "g1", "g1-", "g1-0", "g1-x", &format!("g2-{}", GroupRevision::at(&runs[1]))]
        {
            assert_eq!(covered(id), [false, false], "{id}");
        }
    }
}

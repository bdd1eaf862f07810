//! A leaf of the ledger: entries in order, each its key, the length of its value (32 bits, little-endian) and the value.

use bytes::Bytes;
use inlet_core::fault::{Fault, Result};
use inlet_core::key::KeyHash;
use inlet_core::ports::{Change, Entry};

/// Four fit a page. A larger value has a leaf to itself.
const LEAF_BYTES: usize = 4000;
const ENTRY_HEADER: usize = 20;

pub fn entries(leaf: &Bytes) -> Result<Vec<Entry>> {
    let take_entry = |rest: &mut &[u8]| {
        let (key, behind) = rest.split_first_chunk()?;
        let (length, behind) = behind.split_first_chunk()?;
        let value;
        (value, *rest) = behind.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(Entry { key: KeyHash::from_bytes(*key), value: leaf.slice_ref(value) })
    };
    let (mut entries, mut rest) = (Vec::with_capacity(16), &leaf[..]);
    while !rest.is_empty() {
        entries.push(take_entry(&mut rest).ok_or_else(|| Fault::permanent("an entry in .inlet/ledger.db is damaged"))?);
    }
    Ok(entries)
}

/// Gives `store` the leaves that take the place of `old` after `changes`, each with its last key. Both are in order.
pub fn rewrite<E>(
    old: &[Entry],
    changes: &[Change],
    mut store: impl FnMut(KeyHash, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let kept = old.iter().filter(|entry| changes.binary_search_by_key(&entry.key, |change| change.key).is_err());
    let added = changes.iter().filter_map(|change| Some((change.key, change.value.as_ref()?)));
    let mut entries: Vec<_> = kept.map(|entry| (entry.key, &entry.value)).chain(added).collect();
    entries.sort_by_key(|(key, _)| *key);

    // Leaves of even size, or each entry that is added to a full one would split off a tiny one.
    let size: usize = entries.iter().map(|(_, value)| ENTRY_HEADER + value.len()).sum();
    let even = size / size.div_ceil(LEAF_BYTES).max(1);
    let mut leaf = Vec::with_capacity(LEAF_BYTES);
    for (position, (key, value)) in entries.iter().enumerate() {
        leaf.extend_from_slice(&key.to_bytes());
        leaf.extend_from_slice(&(value.len() as u32).to_le_bytes());
        leaf.extend_from_slice(value);
        let next = entries.get(position + 1).map(|(_, value)| ENTRY_HEADER + value.len());
        if next.is_none_or(|next| leaf.len() >= even || leaf.len() + next > LEAF_BYTES) {
            store(*key, &leaf)?;
            leaf.clear();
        }
    }
    Ok(())
}

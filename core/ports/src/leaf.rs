//! A leaf of the ledger: entries in key order, with prefix-compressed values. Each entry is its key, the length of the
//! prefix that its value shares with the previous one, the length of the rest (both 32 bits, little-endian), and that
//! rest.

use bytes::Bytes;
use inlet_value::format::{damaged, shared_start};
use inlet_value::{KeyHash, Result};

use crate::{Change, Entry};

const ENTRY_HEADER: usize = 24;

/// The keys of a leaf.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Keys {
    pub first: KeyHash,
    pub last: KeyHash,
    pub count: usize,
}

/// Takes the next entry off `rest`: its key, the length of the prefix that its value shares, and the other bytes.
fn take_entry<'a>(rest: &mut &'a [u8], previous_length: usize) -> Result<(KeyHash, usize, &'a [u8])> {
    let mut take = || {
        let (key, behind) = rest.split_first_chunk()?;
        let (shared, behind) = behind.split_first_chunk()?;
        let (length, behind) = behind.split_first_chunk()?;
        let shared = Some(u32::from_le_bytes(*shared) as usize).filter(|shared| *shared <= previous_length)?;
        let own;
        (own, *rest) = behind.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some((KeyHash::from_bytes(*key), shared, own))
    };
    take().ok_or_else(|| damaged("an entry of the ledger"))
}

pub fn entries(mut leaf: &[u8]) -> Result<Vec<Entry>> {
    let (mut values, mut last, mut places) = (Vec::with_capacity(2 * leaf.len()), 0..0, Vec::with_capacity(32));
    while !leaf.is_empty() {
        let (key, shared, own) = take_entry(&mut leaf, last.len())?;
        values.extend_from_within(last.start..last.start + shared);
        values.extend_from_slice(own);
        last = last.end..values.len();
        places.push((key, last.clone()));
    }
    let values = Bytes::from(values);
    Ok(places.into_iter().map(|(key, place)| Entry { key, value: values.slice(place) }).collect())
}

/// Passes each key and value to `see`, until that returns false. For a few keys, it is quicker than [`entries`].
pub fn visit(mut leaf: &[u8], mut see: impl FnMut(KeyHash, &[u8]) -> bool) -> Result<()> {
    let mut value = Vec::with_capacity(512);
    while !leaf.is_empty() {
        let (key, shared, own) = take_entry(&mut leaf, value.len())?;
        value.truncate(shared);
        value.extend_from_slice(own);
        if !see(key, &value) {
            break;
        }
    }
    Ok(())
}

/// Applies `changes` to `old`, and passes each resulting leaf to `store` with its entries' keys. Both inputs are in
/// key order. A value of more than `leaf_bytes` has a leaf to itself.
pub fn rewrite<E>(
    old: &[Entry],
    changes: &[Change],
    leaf_bytes: usize,
    mut store: impl FnMut(Keys, &[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let kept = old.iter().filter(|entry| changes.binary_search_by_key(&entry.key, |change| change.key).is_err());
    let added = changes.iter().filter_map(|change| Some((change.key, &change.value.as_ref()?[..])));
    let mut entries: Vec<_> = kept.map(|entry| (entry.key, &entry.value[..])).chain(added).collect();
    entries.sort_by_key(|(key, _)| *key);
    let shared: Vec<_> =
        [0].into_iter().chain(entries.array_windows().map(|[(_, a), (_, b)]| shared_start(a, b))).collect();
    let size_of = |position: usize| Some(ENTRY_HEADER + entries.get(position)?.1.len() - shared[position]);

    // Split into leaves of even size. Otherwise each entry added to a full leaf would split off a tiny one.
    let size: usize = (0..).map_while(size_of).sum();
    let even = size / size.div_ceil(leaf_bytes).max(1);
    let (mut leaf, mut filled, mut start) = (Vec::with_capacity(leaf_bytes), 0, 0);
    for (position, (key, value)) in entries.iter().enumerate() {
        let shared = if leaf.is_empty() { 0 } else { shared[position] };
        leaf.extend_from_slice(&key.to_bytes());
        leaf.extend_from_slice(&(shared as u32).to_le_bytes());
        leaf.extend_from_slice(&((value.len() - shared) as u32).to_le_bytes());
        leaf.extend_from_slice(&value[shared..]);
        filled += size_of(position).unwrap_or(0);
        if size_of(position + 1).is_none_or(|next| filled >= even || leaf.len() + next > leaf_bytes) {
            store(Keys { first: entries[start].0, last: *key, count: position + 1 - start }, &leaf)?;
            leaf.clear();
            (filled, start) = (0, position + 1);
        }
    }
    Ok(())
}

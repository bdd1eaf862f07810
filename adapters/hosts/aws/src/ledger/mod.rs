//! The ledger on AWS, in two layers. Many neighbouring entries that are written together go into a page in the bucket,
//! which costs as much as eight items. Scattered ones are each an item in DynamoDB, which hides a page's entry for the
//! same key. So a first load writes pages, and a small delta rewrites none.
//!
//! A step owns its keys, but not their pages. A page is never changed: its successor gets a new name, and takes its
//! place by a conditional write of the directory.
//!
//! An entry moves into a page before its item is removed, and readers ask for items first. So no reader misses it.

mod items;
mod pages;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_ports::{Change, Entry, Ledger, State};
use inlet_value::{Fault, KeyHash, KeyRange, Result};

pub(crate) use items::LedgerItems;
pub use pages::PageStore;
use pages::{Directory, PageRef, Pages};

use crate::staging::LARGE_VALUE;

const PAGES_AT_ONCE: usize = 32;
const DIRECTORIES_AT_ONCE: usize = 8;
/// How often a call starts over because another step has replaced a page.
const ATTEMPTS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Packing {
    /// The fewest changes for which a page is written.
    pub min_changes: usize,
    pub page_bytes: usize,
    /// A value of this size is never an item.
    pub large_value: usize,
    /// How many leading bits of a key's hash choose its directory. Stored ledgers depend on it.
    pub shard_bits: u32,
}

impl Packing {
    pub const STACK: Self = Self { min_changes: 32, page_bytes: 64 << 10, large_value: LARGE_VALUE, shard_bits: 6 };
}

pub struct PackedLedger {
    items: Arc<dyn Ledger>,
    pages: Pages,
    packing: Packing,
}

/// How neighbouring changes are stored.
#[derive(Default)]
struct Placement {
    in_page: Vec<Change>,
    in_items: Vec<Change>,
}

impl PackedLedger {
    pub fn new(items: Arc<dyn Ledger>, state: Arc<dyn State>, store: Arc<dyn PageStore>, packing: Packing) -> Self {
        Self { items, pages: Pages::new(state, store, packing), packing }
    }

    /// Fills in the values that pages have. `wanted` is in order. Returns false if a page has just been replaced.
    async fn look_up(&self, keyspace: &str, wanted: &[KeyHash], found: &mut BTreeMap<KeyHash, Bytes>) -> Result<bool> {
        let shards = wanted.iter().map(|key| self.pages.shard_of(*key)).collect();
        let directories = self.pages.directories(keyspace, shards).await?;
        let keys_in = |page: &PageRef| {
            &wanted[wanted.partition_point(|key| *key < page.keys.first)
                ..wanted.partition_point(|key| *key <= page.keys.last)]
        };
        let pages = directories.into_values().flat_map(|directory| directory.pages);
        let pages: Vec<_> = pages.filter(|page| !keys_in(page).is_empty()).collect();
        let load = async |page: PageRef| self.pages.load(keyspace, page).await.map(|entries| (page, entries));
        let mut loaded = stream::iter(pages).map(load).buffer_unordered(PAGES_AT_ONCE);
        while let Some((page, entries)) = loaded.try_next().await? {
            let Some(entries) = entries else { return Ok(false) };
            let asked = entries.iter().filter(|entry| keys_in(&page).binary_search(&entry.key).is_ok());
            // A slice would keep its whole page in memory.
            found.extend(asked.map(|entry| (entry.key, Bytes::copy_from_slice(&entry.value))));
        }
        Ok(true)
    }

    async fn scan_both(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        for _ in 0..ATTEMPTS {
            if let Some(entries) = self.try_scan(keyspace, range, limit).await? {
                return Ok(entries);
            }
        }
        Err(unsettled())
    }

    /// `None` if a page has just been replaced.
    async fn try_scan(&self, keyspace: &str, mut range: KeyRange, limit: usize) -> Result<Option<Vec<Entry>>> {
        let items = self.items.scan(keyspace, range, limit).await?;
        range.last = items.last().filter(|_| items.len() == limit).map_or(range.last, |last| last.key);
        let pages = self.pages.covering(keyspace, range, limit).await?;
        let mut loaded = stream::iter(pages).map(|page| self.pages.load(keyspace, page)).buffered(PAGES_AT_ONCE);
        let is_visible = |entry: &Entry| {
            range.contains(entry.key) && items.binary_search_by_key(&entry.key, |item| item.key).is_err()
        };
        let mut entries = items.clone();
        while let Some(page) = loaded.try_next().await? {
            let Some(page) = page else { return Ok(None) };
            entries.extend(page.into_iter().filter(is_visible));
        }
        entries.sort_by_key(|entry| entry.key);
        entries.truncate(limit);
        Ok(Some(entries))
    }

    fn is_large(&self, change: &Change) -> bool {
        change.value.as_ref().is_some_and(|value| value.len() >= self.packing.large_value)
    }

    fn may_touch_pages(&self, changes: &[Change]) -> bool {
        changes.len() >= self.packing.min_changes || changes.iter().any(|it| it.value.is_none() || self.is_large(it))
    }

    /// `changes` all lie within one page, or all between the same two.
    async fn place(&self, keyspace: &str, changes: &[Change]) -> Result<Placement> {
        let removal = |key| Change { key, value: None };
        if changes.len() >= self.packing.min_changes {
            // Removing an item costs as much as writing it, so a page gains nothing where most keys have one.
            let (range, most) =
                (KeyRange { first: changes[0].key, last: changes[changes.len() - 1].key }, changes.len().div_ceil(2));
            let items = self.items.scan(keyspace, range, most).await?;
            if items.len() < most {
                let is_own = |key: &KeyHash| changes.binary_search_by_key(key, |change| change.key).is_ok();
                let in_items = items.iter().map(|item| item.key).filter(is_own).map(removal).collect();
                return Ok(Placement { in_page: changes.to_vec(), in_items });
            }
        }
        let mut placement = Placement::default();
        for change in changes {
            let is_for_page = change.value.is_none() || self.is_large(change);
            placement.in_page.extend(is_for_page.then(|| change.clone()));
            placement.in_items.push(if is_for_page { removal(change.key) } else { change.clone() });
        }
        Ok(placement)
    }

    /// Writes one shard's pages, and returns the changes to items that have to follow. `None` if another step has
    /// changed the directory.
    async fn try_write(
        &self,
        keyspace: &str,
        directory: &Directory,
        changes: &[Change],
    ) -> Result<Option<Vec<Change>>> {
        let (mut in_items, mut replaced, mut added) = (Vec::new(), Vec::new(), Vec::new());
        let groups = changes.chunk_by(|a, b| directory.place_of(a.key) == directory.place_of(b.key));
        let groups: Vec<_> = groups.map(|group| self.write_group(keyspace, directory, group)).collect();
        let written: Vec<_> = stream::iter(groups).buffered(DIRECTORIES_AT_ONCE).try_collect().await?;
        let is_current = written.iter().all(Option::is_some);
        for group in written.into_iter().flatten() {
            in_items.extend(group.in_items);
            replaced.extend(group.replaced);
            added.extend(group.added);
        }
        if !is_current || !self.pages.replace(keyspace, directory, &replaced, &added).await? {
            self.pages.discard(keyspace, &added).await;
            return Ok(None);
        }
        self.pages.discard(keyspace, &replaced).await;
        Ok(Some(in_items))
    }

    async fn write_group(
        &self,
        keyspace: &str,
        directory: &Directory,
        changes: &[Change],
    ) -> Result<Option<WrittenGroup>> {
        let Placement { in_page, in_items } = self.place(keyspace, changes).await?;
        let page = directory.place_of(changes[0].key).ok().map(|position| directory.pages[position]);
        let old = match page.filter(|_| !in_page.is_empty()) {
            Some(page) => self.pages.load(keyspace, page).await?,
            None => Some(Vec::new()),
        };
        let Some(old) = old else { return Ok(None) };
        let has_effect = |it: &Change| it.value.is_some() || old.binary_search_by_key(&it.key, |old| old.key).is_ok();
        if !in_page.iter().any(has_effect) {
            return Ok(Some(WrittenGroup { in_items, replaced: None, added: Vec::new() }));
        }
        Ok(Some(WrittenGroup { in_items, replaced: page, added: self.pages.store(keyspace, &old, &in_page).await? }))
    }

    async fn write_shard(&self, keyspace: &str, mut directory: Directory, changes: &[Change]) -> Result<Vec<Change>> {
        for _ in 0..ATTEMPTS {
            if let Some(in_items) = self.try_write(keyspace, &directory, changes).await? {
                return Ok(in_items);
            }
            directory = self.pages.directory(keyspace, directory.shard).await?;
        }
        Err(unsettled())
    }
}

struct WrittenGroup {
    in_items: Vec<Change>,
    replaced: Option<PageRef>,
    added: Vec<PageRef>,
}

fn unsettled() -> Fault {
    Fault::transient("a page of the ledger keeps being replaced, or is gone from the bucket")
        .remedy("If objects under values/ were deleted, `inlet restore` brings them back.")
}

#[async_trait]
impl Ledger for PackedLedger {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let items = keys.iter().zip(self.items.get(keyspace, keys).await?);
        let mut found: BTreeMap<_, _> = items.filter_map(|(key, value)| Some((*key, value?))).collect();
        for _ in 0..ATTEMPTS {
            let wanted: BTreeSet<_> = keys.iter().copied().filter(|key| !found.contains_key(key)).collect();
            if self.look_up(keyspace, &Vec::from_iter(wanted), &mut found).await? {
                return Ok(keys.iter().map(|key| found.get(key).cloned()).collect());
            }
        }
        Err(unsettled())
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        // Each part of the items takes a query even if it is empty, and the pages beside the first often have enough.
        let first = KeyRange { last: range.last.min(items::end_of_part(range.first)), ..range };
        let mut entries = self.scan_both(keyspace, first, limit).await?;
        if let Some(rest) = range.after(first.last).filter(|_| entries.len() < limit) {
            entries.extend(self.scan_both(keyspace, rest, limit - entries.len()).await?);
        }
        Ok(entries)
    }

    async fn write(&self, keyspace: &str, mut changes: Vec<Change>) -> Result<()> {
        changes.sort_by_key(|change| change.key);
        let shard_of = |change: &Change| self.pages.shard_of(change.key);
        let by_shard = changes.chunk_by(|a, b| shard_of(a) == shard_of(b));
        let (paged, scattered): (Vec<_>, Vec<_>) = by_shard.partition(|changes| self.may_touch_pages(changes));
        let shards = paged.iter().map(|changes| shard_of(&changes[0])).collect();
        let directories = self.pages.directories(keyspace, shards).await?.into_values();
        let writes: Vec<_> =
            directories.zip(paged).map(|(it, changes)| self.write_shard(keyspace, it, changes)).collect();
        let mut in_items: Vec<_> = stream::iter(writes).buffered(DIRECTORIES_AT_ONCE).try_concat().await?;
        in_items.extend(scattered.concat());
        if in_items.is_empty() { Ok(()) } else { self.items.write(keyspace, in_items).await }
    }
}

//! The ledger's pages and their directories. A page is a format number and a [`leaf`]. A directory is a document of the
//! state that lists the pages of one shard of a keyspace, in order. No two pages overlap.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_ports::{Change, Document, Entry, ListOptions, Revision, State, leaf};
use inlet_value::{KeyHash, KeyRange, Result, format};
use lru::LruCache;
use serde::{Deserialize, Serialize};

use super::{PAGES_AT_ONCE, Packing};

const PAGE: &str = "a page of the ledger";
const DIRECTORY: &str = "a directory of the ledger";
/// 16 MB at most.
const CACHED_PAGES: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// What pages need beyond the [`State`] port.
#[async_trait]
pub trait PageStore: Send + Sync {
    async fn put_page(&self, name: &str, body: Bytes) -> Result<()>;

    async fn get_page(&self, name: &str) -> Result<Option<Bytes>>;

    async fn remove_pages(&self, names: &[String]) -> Result<()>;

    /// Deletes a document of the state. Returns false if it isn't at this revision.
    async fn delete_at(&self, folder: &str, name: &str, revision: Revision) -> Result<bool>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageRef {
    pub keys: leaf::Keys,
    id: u64,
}

pub struct Directory {
    pub shard: u8,
    pub pages: Vec<PageRef>,
    revision: Option<Revision>,
}

impl Directory {
    fn empty(shard: u8) -> Self {
        Self { shard, pages: Vec::new(), revision: None }
    }

    fn of(Document { name, revision, body }: Document) -> Result<Self> {
        let shard = u8::from_str_radix(&name, 16).map_err(|_| format::damaged(DIRECTORY))?;
        Ok(Self { shard, pages: format::from_binary(DIRECTORY, &body)?, revision: Some(revision) })
    }

    /// The position of the page whose range holds `key`, or else the position that a page for it would get.
    pub fn place_of(&self, key: KeyHash) -> Result<usize, usize> {
        let position = self.pages.partition_point(|page| page.keys.last < key);
        if self.pages.get(position).is_some_and(|page| page.keys.first <= key) { Ok(position) } else { Err(position) }
    }
}

/// The folder of a keyspace's directories. No package's key has a colon.
fn folder(keyspace: &str) -> String {
    format!("ledger:{keyspace}")
}

fn directory_name(shard: u8) -> String {
    format!("{shard:02x}")
}

/// Where a keyspace's objects lie in the bucket.
pub fn object_folder(keyspace: &str) -> String {
    format!("values/ledger/{}", hex::encode(KeyHash::of([keyspace]).to_bytes()))
}

fn page_name(keyspace: &str, page: PageRef) -> String {
    format!("{}/{:016x}.page", object_folder(keyspace), page.id)
}

pub struct Pages {
    state: Arc<dyn State>,
    store: Arc<dyn PageStore>,
    packing: Packing,
    cache: Mutex<LruCache<u64, Bytes>>,
}

impl Pages {
    pub fn new(state: Arc<dyn State>, store: Arc<dyn PageStore>, packing: Packing) -> Self {
        Self { state, store, packing, cache: Mutex::new(LruCache::new(CACHED_PAGES)) }
    }

    pub fn shard_of(&self, key: KeyHash) -> u8 {
        key.to_bytes()[0].unbounded_shr(u8::BITS - self.packing.shard_bits)
    }

    pub async fn directory(&self, keyspace: &str, shard: u8) -> Result<Directory> {
        let stored = self.state.get(&folder(keyspace), &directory_name(shard)).await?;
        stored.map_or(Ok(Directory::empty(shard)), Directory::of)
    }

    /// One for each of `shards`. A keyspace without pages costs one request.
    pub async fn directories(&self, keyspace: &str, shards: BTreeSet<u8>) -> Result<BTreeMap<u8, Directory>> {
        let mut directories: BTreeMap<_, _> = shards.iter().map(|&shard| (shard, Directory::empty(shard))).collect();
        let Some(&lowest) = shards.first() else { return Ok(directories) };
        let Some(first) = self.first_from(keyspace, lowest).await? else { return Ok(directories) };
        let later = shards.iter().filter(|shard| **shard > first.shard).map(|&shard| self.directory(keyspace, shard));
        let found = try_join_all(later).await?.into_iter().chain([first]);
        directories.extend(found.filter(|it| shards.contains(&it.shard)).map(|it| (it.shard, it)));
        Ok(directories)
    }

    async fn first_from(&self, keyspace: &str, shard: u8) -> Result<Option<Directory>> {
        let after = shard.checked_sub(1).map(directory_name);
        let listing = ListOptions { after: after.as_deref(), limit: 1, ..ListOptions::ALL };
        self.state.list(&folder(keyspace), listing).await?.pop().map(Directory::of).transpose()
    }

    /// The pages that hold the first `limit` entries of `range`, in order.
    pub async fn covering(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<PageRef>> {
        let (mut pages, mut count, mut next) = (Vec::new(), 0, Some(self.shard_of(range.first)));
        while let Some(shard) = next.filter(|shard| *shard <= self.shard_of(range.last) && count < limit) {
            let Some(directory) = self.first_from(keyspace, shard).await? else { break };
            for page in directory.pages {
                if page.keys.last >= range.first && page.keys.first <= range.last && count < limit {
                    count += if page.keys.first < range.first { 0 } else { page.keys.count };
                    pages.push(page);
                }
            }
            next = directory.shard.checked_add(1);
        }
        Ok(pages)
    }

    /// `None` if the page is gone.
    pub async fn load(&self, keyspace: &str, page: PageRef) -> Result<Option<Vec<Entry>>> {
        let mut body = self.cache().get(&page.id).cloned();
        if body.is_none() {
            body = self.store.get_page(&page_name(keyspace, page)).await?;
        }
        let Some(body) = body else { return Ok(None) };
        let (&number, leaf) = body.split_first().ok_or_else(|| format::damaged(PAGE))?;
        format::check(PAGE, number.into())?;
        if leaf.len() <= self.packing.page_bytes {
            self.cache().put(page.id, body.clone());
        }
        leaf::entries(leaf).map(Some)
    }

    /// Stores new pages with what `changes` make of `old`. No directory lists them yet.
    pub async fn store(&self, keyspace: &str, old: &[Entry], changes: &[Change]) -> Result<Vec<PageRef>> {
        let mut pages = Vec::new();
        let Ok(()) = leaf::rewrite::<Infallible>(old, changes, self.packing.page_bytes, |keys, leaf| {
            pages.push((PageRef { keys, id: fastrand::u64(..) }, Bytes::from([&[format::FORMAT], leaf].concat())));
            Ok(())
        });
        let put = async |(page, body)| self.store.put_page(&page_name(keyspace, page), body).await.map(|()| page);
        stream::iter(pages).map(put).buffered(PAGES_AT_ONCE).try_collect().await
    }

    /// Returns false if the directory has changed since it was read.
    pub async fn replace(
        &self,
        keyspace: &str,
        directory: &Directory,
        old: &[PageRef],
        new: &[PageRef],
    ) -> Result<bool> {
        if old.is_empty() && new.is_empty() {
            return Ok(true);
        }
        let mut pages: Vec<_> = directory.pages.iter().filter(|page| !old.contains(page)).chain(new).collect();
        pages.sort_by_key(|page| page.keys.first);
        let (folder, name) = (folder(keyspace), directory_name(directory.shard));
        match directory.revision.filter(|_| pages.is_empty()) {
            Some(revision) => self.store.delete_at(&folder, &name, revision).await,
            None => Ok(self.state.put(&folder, &name, format::to_binary(&pages), directory.revision).await?.is_some()),
        }
    }

    /// A failure here is not an error, since a page that no directory lists does no harm.
    pub async fn discard(&self, keyspace: &str, pages: &[PageRef]) {
        let names: Vec<_> = pages.iter().map(|page| page_name(keyspace, *page)).collect();
        if !names.is_empty()
            && let Err(fault) = self.store.remove_pages(&names).await
        {
            tracing::warn!(%fault, "an unused page stays in the bucket");
        }
    }

    fn cache(&self) -> MutexGuard<'_, LruCache<u64, Bytes>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

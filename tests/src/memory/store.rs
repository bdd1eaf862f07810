use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use inlet_core::fault::Result;
use inlet_core::key::{KeyHash, KeyRange};
use inlet_core::ports::{Change, Document, Entry, Ledger, Listing, Revision, Staging, State};

/// State, ledger and staging.
#[derive(Default)]
pub struct MemoryStore {
    pub folders: Mutex<HashMap<String, BTreeMap<String, Document>>>,
    pub books: Mutex<HashMap<String, BTreeMap<KeyHash, Bytes>>>,
    pub objects: Mutex<BTreeMap<String, Bytes>>,
    revisions: AtomicU64,
}

#[async_trait]
impl State for MemoryStore {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>> {
        Ok(self.folders.lock().unwrap().get(folder).and_then(|documents| documents.get(name)).cloned())
    }

    async fn list(&self, folder: &str, listing: Listing<'_>) -> Result<Vec<Document>> {
        let folders = self.folders.lock().unwrap();
        let mut documents: Vec<_> = folders.get(folder).into_iter().flat_map(BTreeMap::values).collect();
        if listing.descending {
            documents.reverse();
        }
        let is_behind =
            |name: &str| listing.after.is_none_or(|after| if listing.descending { name < after } else { name > after });
        documents.retain(|document| document.name.starts_with(listing.prefix) && is_behind(&document.name));
        Ok(documents.into_iter().take(listing.limit).cloned().collect())
    }

    async fn put(&self, folder: &str, name: &str, body: Bytes, expected: Option<Revision>) -> Result<Option<Revision>> {
        let mut folders = self.folders.lock().unwrap();
        let documents = folders.entry(folder.to_owned()).or_default();
        if documents.get(name).map(|document| document.revision) != expected {
            return Ok(None);
        }
        let revision = Revision(self.revisions.fetch_add(1, Ordering::Relaxed));
        documents.insert(name.to_owned(), Document { name: name.to_owned(), revision, body });
        Ok(Some(revision))
    }

    async fn delete(&self, folder: &str, names: &[String]) -> Result<()> {
        if let Some(documents) = self.folders.lock().unwrap().get_mut(folder) {
            documents.retain(|name, _| !names.contains(name));
        }
        Ok(())
    }
}

#[async_trait]
impl Ledger for MemoryStore {
    async fn get(&self, book: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let books = self.books.lock().unwrap();
        Ok(keys.iter().map(|key| books.get(book)?.get(key).cloned()).collect())
    }

    async fn scan(&self, book: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let books = self.books.lock().unwrap();
        let entries = books.get(book).into_iter().flat_map(|entries| entries.range(range.first..=range.last));
        Ok(entries.take(limit).map(|(key, value)| Entry { key: *key, value: value.clone() }).collect())
    }

    async fn write(&self, book: &str, changes: Vec<Change>) -> Result<()> {
        let keys: std::collections::HashSet<_> = changes.iter().map(|change| change.key).collect();
        assert_eq!(keys.len(), changes.len(), "a key repeats in one write to {book}");
        let mut books = self.books.lock().unwrap();
        let entries = books.entry(book.to_owned()).or_default();
        for Change { key, value } in changes {
            match value {
                Some(value) => entries.insert(key, value),
                None => entries.remove(&key),
            };
        }
        Ok(())
    }
}

#[async_trait]
impl Staging for MemoryStore {
    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        self.objects.lock().unwrap().insert(name.to_owned(), body);
        Ok(())
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.objects.lock().unwrap().get(name).cloned())
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        Ok(self.objects.lock().unwrap().get(name).map(|body| body.slice(range.start as usize..range.end as usize)))
    }

    async fn clear(&self, folder: &str) -> Result<()> {
        let prefix = format!("{folder}/");
        self.objects.lock().unwrap().retain(|name, _| !name.starts_with(&prefix));
        Ok(())
    }
}

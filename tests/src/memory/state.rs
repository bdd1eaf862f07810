use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Document, ListOptions, Revision, State};
use inlet_value::Result;

#[derive(Default)]
pub struct MemoryState {
    pub folders: Mutex<HashMap<String, BTreeMap<String, Document>>>,
    revisions: AtomicU64,
    /// A listing counts as one more than it gives.
    pub documents_read: AtomicU64,
}

#[async_trait]
impl State for MemoryState {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>> {
        self.documents_read.fetch_add(1, Ordering::Relaxed);
        Ok(self.folders.lock().unwrap().get(folder).and_then(|documents| documents.get(name)).cloned())
    }

    async fn list(&self, folder: &str, listing: ListOptions<'_>) -> Result<Vec<Document>> {
        let folders = self.folders.lock().unwrap();
        let mut documents: Vec<_> = folders.get(folder).into_iter().flat_map(BTreeMap::values).collect();
        if listing.descending {
            documents.reverse();
        }
        let is_behind =
            |name: &str| listing.after.is_none_or(|after| if listing.descending { name < after } else { name > after });
        documents.retain(|document| document.name.starts_with(listing.prefix) && is_behind(&document.name));
        self.documents_read.fetch_add(1 + documents.len().min(listing.limit) as u64, Ordering::Relaxed);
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

//! The ledger of a seed: plain, or packed into pages as on a stack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_aws::{PackedLedger, Packing, PageStore};
use inlet_ports::{Entry, Ports, Revision};
use inlet_tests::memory::Memory;
use inlet_value::{KeyRange, Result};

use crate::domain::Domain;
use crate::scheduler::Scheduler;

const DIRECTORIES: &str = "ledger:";

/// The ledger of `ports` becomes the layer of single entries.
pub fn packed(ports: Ports, pages: Arc<dyn PageStore>, packing: Option<Packing>) -> Ports {
    let Some(packing) = packing else { return ports };
    Ports { ledger: Arc::new(PackedLedger::new(ports.ledger.clone(), ports.state.clone(), pages, packing)), ..ports }
}

pub struct MemoryPages(pub Memory);

#[async_trait]
impl PageStore for MemoryPages {
    async fn put_page(&self, name: &str, body: Bytes) -> Result<()> {
        self.0.store.objects().insert(name.to_owned(), body);
        Ok(())
    }

    async fn get_page(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.0.store.objects().get(name).cloned())
    }

    async fn remove_pages(&self, names: &[String]) -> Result<()> {
        self.0.store.objects().retain(|name, _| !names.contains(name));
        Ok(())
    }

    async fn delete_at(&self, folder: &str, name: &str, revision: Revision) -> Result<bool> {
        let mut folders = self.0.state.folders.lock().unwrap();
        let documents = folders.entry(folder.to_owned()).or_default();
        Ok(documents.get(name).is_some_and(|it| it.revision == revision) && documents.remove(name).is_some())
    }
}

impl<D: Domain> Scheduler<D> {
    /// The keyspaces that have entries.
    pub async fn ledger(&self) -> BTreeMap<String, Vec<Entry>> {
        let mut names: BTreeSet<_> = self.memory.store.keyspaces().keys().cloned().collect();
        let folders: Vec<_> = self.memory.state.folders.lock().unwrap().keys().cloned().collect();
        names.extend(folders.iter().filter_map(|folder| folder.strip_prefix(DIRECTORIES)).map(str::to_owned));
        let mut keyspaces = BTreeMap::new();
        for name in names {
            let entries = self.observer.ports().ledger.scan(&name, KeyRange::ALL, usize::MAX).await.unwrap();
            keyspaces.extend((!entries.is_empty()).then_some((name, entries)));
        }
        keyspaces
    }

    pub fn lose_ledger(&self) {
        self.memory.store.keyspaces().clear();
        self.memory.state.folders.lock().unwrap().retain(|folder, _| !folder.starts_with(DIRECTORIES));
    }
}

//! A ledger and a staging area in memory, for work that must leave no trace.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Change, Entry, Ledger, Staging};
use inlet_value::{KeyHash, KeyRange, Result};

#[derive(Default)]
pub struct MemoryStorage {
    keyspaces: Mutex<HashMap<String, BTreeMap<KeyHash, Bytes>>>,
    objects: Mutex<BTreeMap<String, Bytes>>,
}

impl MemoryStorage {
    pub fn keyspaces(&self) -> MutexGuard<'_, HashMap<String, BTreeMap<KeyHash, Bytes>>> {
        self.keyspaces.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn objects(&self) -> MutexGuard<'_, BTreeMap<String, Bytes>> {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl Ledger for MemoryStorage {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let keyspaces = self.keyspaces();
        Ok(keys.iter().map(|key| keyspaces.get(keyspace)?.get(key).cloned()).collect())
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let keyspaces = self.keyspaces();
        let entries = keyspaces.get(keyspace).into_iter().flat_map(|entries| entries.range(range.first..=range.last));
        Ok(entries.take(limit).map(|(key, value)| Entry { key: *key, value: value.clone() }).collect())
    }

    async fn write(&self, keyspace: &str, changes: Vec<Change>) -> Result<()> {
        let mut keyspaces = self.keyspaces();
        let entries = keyspaces.entry(keyspace.to_owned()).or_default();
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
impl Staging for MemoryStorage {
    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        self.objects().insert(name.to_owned(), body);
        Ok(())
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.objects().get(name).cloned())
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        Ok(self.objects().get(name).map(|body| body.slice(range.start as usize..range.end as usize)))
    }

    async fn names(&self, folder: &str) -> Result<Vec<String>> {
        let prefix = format!("{folder}/");
        Ok(self.objects().keys().filter(|name| name.starts_with(&prefix)).cloned().collect())
    }

    async fn clear(&self, folder: &str) -> Result<()> {
        let prefix = format!("{folder}/");
        self.objects().retain(|name, _| !name.starts_with(&prefix));
        Ok(())
    }
}

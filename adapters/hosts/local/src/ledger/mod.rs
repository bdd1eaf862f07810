//! The ledger, in a file of its own so that a large batch doesn't hold up the state.

mod buffer;
mod leaves;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Change, Entry, Ledger};
use inlet_sqlite::{SqliteDatabase, StateFolder};
use inlet_value::{KeyHash, KeyRange, Result};
use rusqlite::TransactionBehavior;

use buffer::KeyspaceBuffers;

pub struct SqliteLedger(SqliteDatabase<KeyspaceBuffers>);

impl SqliteLedger {
    pub fn new(folder: &StateFolder) -> Self {
        Self(SqliteDatabase::of_inlet(folder, "ledger.db", leaves::SCHEMA))
    }
}

#[async_trait]
impl Ledger for SqliteLedger {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let found = self.0.reading(|connection, buffers| {
            let transaction = connection.transaction()?;
            let mut values = leaves::look_up(&transaction, keyspace, keys)?;
            if let Some(buffer) = buffers.current(&transaction, keyspace)? {
                let newer =
                    values.iter_mut().zip(keys).filter_map(|(value, key)| Some((value, buffer.changes.get(key)?)));
                newer.for_each(|(value, newer)| value.clone_from(newer));
            }
            Ok(values)
        });
        Ok(found?.unwrap_or_else(|| vec![None; keys.len()]))
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let found = self.0.reading(|connection, buffers| {
            let transaction = connection.transaction()?;
            let Some(buffer) = buffers.current(&transaction, keyspace)? else {
                return leaves::scan(&transaction, (keyspace, range), limit, |_| true);
            };
            let mut found =
                leaves::scan(&transaction, (keyspace, range), limit, |key| !buffer.changes.contains_key(&key))?;
            let newer = buffer.changes.range(range.first..).take_while(|(key, _)| **key <= range.last);
            found.extend(newer.filter_map(|(&key, value)| Some(Entry { key, value: value.clone()? })).take(limit));
            found.sort_by_key(|entry| entry.key);
            found.truncate(limit);
            Ok(found)
        });
        Ok(found?.unwrap_or_default())
    }

    async fn write(&self, keyspace: &str, mut changes: Vec<Change>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        changes.sort_by_key(|change| change.key);
        self.0.creating(|connection, buffers| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            buffers.write(&transaction, keyspace, changes)?;
            Ok(transaction.commit()?)
        })
    }
}

//! The ledger, in a file of its own so that a large batch doesn't hold up the state.
//!
//! A row of the table is a leaf: neighbouring entries of one keyspace, under the last one's key. Runs go through
//! keyspaces in order, and with a row per entry most of their time in SQLite would be spent seeking.

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Change, Entry, Ledger, leaf};
use inlet_sqlite::{SqliteDatabase, SqliteResult, StateFolder};
use inlet_value::{KeyHash, KeyRange, Result};
use rusqlite::{Connection, Row, TransactionBehavior};

/// Four leaves fit in a database page.
const LEAF_BYTES: usize = 4000;

const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS leaves (
        number INTEGER PRIMARY KEY, book TEXT NOT NULL, last BLOB NOT NULL, entries BLOB NOT NULL, UNIQUE (book, last)
    )";

const LEAVES_FROM: &str = "SELECT number, entries FROM leaves WHERE book = ? AND last >= ? ORDER BY last";

pub struct SqliteLedger(SqliteDatabase);

impl SqliteLedger {
    pub fn new(folder: &StateFolder) -> Self {
        Self(SqliteDatabase::of_inlet(folder, "ledger.db", SCHEMA))
    }
}

fn numbered_leaf(row: &Row<'_>) -> SqliteResult<(i64, Vec<Entry>)> {
    Ok((row.get(0)?, leaf::entries(row.get_ref(1)?.as_blob().map_err(rusqlite::Error::from)?)?))
}

/// The number and the entries of the leaf that `key` belongs in. `None` if `key` is past the keyspace's last key.
fn leaf_for(connection: &Connection, keyspace: &str, key: KeyHash) -> SqliteResult<Option<(i64, Vec<Entry>)>> {
    connection
        .prepare_cached(LEAVES_FROM)?
        .query_and_then((keyspace, key.to_bytes()), numbered_leaf)?
        .next()
        .transpose()
}

fn look_up(connection: &Connection, keyspace: &str, keys: &[KeyHash]) -> SqliteResult<Vec<Option<Bytes>>> {
    let mut order: Vec<_> = keys.iter().zip(0..).collect();
    order.sort();
    let (mut values, mut leaf) = (vec![None; keys.len()], Vec::<Entry>::new());
    for (key, position) in order {
        if leaf.last().is_none_or(|last| last.key < *key) {
            let Some((_, next)) = leaf_for(connection, keyspace, *key)? else { break };
            leaf = next;
        }
        // Copy the value. A slice would keep its whole leaf in memory, and scattered keys would keep many leaves.
        let found = leaf.binary_search_by_key(key, |entry| entry.key).ok();
        values[position] = found.map(|found| Bytes::copy_from_slice(&leaf[found].value));
    }
    Ok(values)
}

/// `changes` are in order.
fn apply(connection: &Connection, keyspace: &str, mut changes: &[Change]) -> SqliteResult<()> {
    let mut remove = connection.prepare_cached("DELETE FROM leaves WHERE number = ?")?;
    let mut add = connection.prepare_cached("INSERT INTO leaves VALUES (?, ?, ?, ?)")?;
    while let Some(first) = changes.first() {
        let (mut number, old) = leaf_for(connection, keyspace, first.key)?.unzip();
        let old = old.unwrap_or_default();
        let last = old.last().map_or(KeyHash::MAX, |last| last.key);
        let own;
        (own, changes) = changes.split_at(changes.partition_point(|change| change.key <= last));
        remove.execute([number])?;
        // The first new leaf reuses the old one's number, and so its place in the file.
        leaf::rewrite(&old, own, LEAF_BYTES, |keys, bytes| {
            add.execute((number.take(), keyspace, keys.last.to_bytes(), bytes)).map(drop)
        })?;
    }
    Ok(())
}

#[async_trait]
impl Ledger for SqliteLedger {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let found = self.0.reading(|connection, ()| look_up(&*connection.transaction()?, keyspace, keys));
        Ok(found?.unwrap_or_else(|| vec![None; keys.len()]))
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let found = self.0.reading(|connection, ()| {
            let (mut found, mut select) = (Vec::new(), connection.prepare_cached(LEAVES_FROM)?);
            for row in select.query_and_then((keyspace, range.first.to_bytes()), numbered_leaf)? {
                let (_, entries) = row?;
                let is_last = entries.last().is_some_and(|last| last.key >= range.last);
                found.extend(entries.into_iter().filter(|entry| range.contains(entry.key)));
                if is_last || found.len() >= limit {
                    break;
                }
            }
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
        self.0.creating(|connection, ()| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            apply(&transaction, keyspace, &changes)?;
            Ok(transaction.commit()?)
        })
    }
}

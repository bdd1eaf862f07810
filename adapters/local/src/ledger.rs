use async_trait::async_trait;
use bytes::Bytes;
use inlet_core::fault::Result;
use inlet_core::key::{KeyHash, KeyRange};
use inlet_core::ports::{Change, Entry, Ledger};
use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use crate::database::Database;
use crate::folder::StateFolder;

/// Entries lie in the order of their keys, which is the order in which a run reads and writes them.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS books (number INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE IF NOT EXISTS entries (
        book INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (book, key)
    ) WITHOUT ROWID";

/// In a file of its own, so that a large batch doesn't hold up the state.
pub struct SqliteLedger(Database);

impl SqliteLedger {
    pub fn new(folder: &StateFolder) -> Self {
        Self(Database::of_inlet(folder, "ledger.db", SCHEMA))
    }
}

fn book_number(connection: &Connection, book: &str) -> rusqlite::Result<Option<i64>> {
    connection.prepare_cached("SELECT number FROM books WHERE name = ?")?.query_row([book], |row| row.get(0)).optional()
}

fn value(row: &Row<'_>) -> rusqlite::Result<Bytes> {
    row.get::<_, Vec<u8>>(0).map(Bytes::from)
}

fn apply(connection: &Connection, book: &str, changes: &[Change]) -> rusqlite::Result<()> {
    connection.prepare_cached("INSERT INTO books (name) VALUES (?) ON CONFLICT DO NOTHING")?.execute([book])?;
    let book = book_number(connection, book)?;
    let mut put = connection.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)")?;
    let mut remove = connection.prepare_cached("DELETE FROM entries WHERE book = ? AND key = ?")?;
    for change in changes {
        match &change.value {
            Some(value) => put.execute((book, change.key.to_bytes(), &**value))?,
            None => remove.execute((book, change.key.to_bytes()))?,
        };
    }
    Ok(())
}

#[async_trait]
impl Ledger for SqliteLedger {
    async fn get(&self, book: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let found = self.0.if_present(|connection, ()| {
            let snapshot = connection.transaction()?;
            let Some(book) = book_number(&snapshot, book)? else { return Ok(None) };
            let mut select = snapshot.prepare_cached("SELECT value FROM entries WHERE book = ? AND key = ?")?;
            let values = keys.iter().map(|key| select.query_row((book, key.to_bytes()), value).optional());
            Ok(Some(values.collect::<Result<_, _>>()?))
        });
        Ok(found?.flatten().unwrap_or_else(|| vec![None; keys.len()]))
    }

    async fn scan(&self, book: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let found = self.0.if_present(|connection, ()| {
            let book = book_number(connection, book)?;
            let mut select = connection
                .prepare_cached("SELECT value, key FROM entries WHERE book = ? AND key BETWEEN ? AND ? ORDER BY key")?;
            let entries = select.query_map((book, range.first.to_bytes(), range.last.to_bytes()), |row| {
                Ok(Entry { key: KeyHash::from_bytes(row.get(1)?), value: value(row)? })
            })?;
            Ok(entries.take(limit).collect::<Result<_, _>>()?)
        });
        Ok(found?.unwrap_or_default())
    }

    async fn write(&self, book: &str, changes: Vec<Change>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.0.creating(|connection, ()| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            apply(&transaction, book, &changes)?;
            Ok(transaction.commit()?)
        })
    }
}

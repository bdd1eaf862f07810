//! Changes that haven't reached their leaves yet. A batch whose keys are scattered over a large keyspace, as the ids of an
//! application's table are, would rewrite a page for each key. So it is stored as one row, and merged later with many others.

use std::collections::{BTreeMap, HashMap};

use bytes::Bytes;
use inlet_ports::Change;
use inlet_sqlite::SqliteResult;
use inlet_value::{KeyHash, KeyRange, format};
use rusqlite::Connection;

use super::leaves;

/// The first format that has the table. A file gets both only when it needs them.
const FORMAT: u32 = 2;

const SCHEMA: &str = "
    CREATE TABLE buffered (number INTEGER PRIMARY KEY AUTOINCREMENT, book TEXT NOT NULL, changes BLOB NOT NULL);
    CREATE INDEX buffered_by_book ON buffered (book)";

/// Changes are scattered if there are this many, and at least one leaf for every few of them.
const MANY_CHANGES: usize = 500;
const CHANGES_PER_LEAF: usize = 8;

/// In memory, for one keyspace. All together may take twice as much.
const MAX_BYTES: usize = 12 << 20;
const CHANGE_BYTES: usize = 100;

/// What this connection has read of the table, by keyspace.
#[derive(Default)]
pub struct KeyspaceBuffers(HashMap<String, Buffer>);

#[derive(Default)]
pub struct Buffer {
    pub changes: BTreeMap<KeyHash, Option<Bytes>>,
    bytes: usize,
    /// The numbers of the first and the last row that were read. A merge removes all rows, and no number is used again.
    rows: Option<(i64, i64)>,
    /// This process has added to it.
    is_own: bool,
}

fn has_table(connection: &Connection) -> SqliteResult<bool> {
    Ok(connection.prepare_cached("PRAGMA user_version")?.query_one([], |row| row.get::<_, u32>(0))? >= FORMAT)
}

impl KeyspaceBuffers {
    /// The keyspace's buffer as the open transaction sees it, if it has any changes.
    pub fn current(&mut self, connection: &Connection, keyspace: &str) -> SqliteResult<Option<&Buffer>> {
        let sql = "SELECT min(number) FROM buffered WHERE book = ?";
        let first =
            has_table(connection)?.then(|| connection.prepare_cached(sql)?.query_one([keyspace], |row| row.get(0)));
        let Some(first) = first.transpose()?.flatten() else {
            self.0.remove(keyspace);
            return Ok(None);
        };
        if self.0.values().map(|buffer| buffer.bytes).sum::<usize>() > 2 * MAX_BYTES {
            self.0.retain(|other, _| other == keyspace);
        }
        let buffer = self.0.entry(keyspace.to_owned()).or_default();
        if buffer.rows.is_some_and(|(known, _)| known != first) {
            *buffer = Buffer::default();
        }
        let sql = "SELECT number, changes FROM buffered WHERE book = ? AND number > ? ORDER BY number";
        let mut select = connection.prepare_cached(sql)?;
        let mut rows = select.query((keyspace, buffer.rows.map_or(0, |(_, last)| last)))?;
        while let Some(row) = rows.next()? {
            for Change { key, value } in format::from_binary::<Vec<Change>>("the ledger", leaves::blob(row, 1)?)? {
                buffer.bytes += CHANGE_BYTES + value.as_ref().map_or(0, Bytes::len);
                buffer.changes.insert(key, value);
            }
            buffer.rows = Some((first, row.get(0)?));
        }
        Ok(Some(buffer))
    }

    /// `changes` are in order, and not empty.
    pub fn write(&mut self, connection: &Connection, keyspace: &str, changes: Vec<Change>) -> SqliteResult<()> {
        let is_scattered = || {
            let keys = KeyRange { first: changes[0].key, last: changes[changes.len() - 1].key };
            leaves::has_at_least(connection, (keyspace, keys), (changes.len() / CHANGES_PER_LEAF) as u32)
        };
        let is_buffered = match self.current(connection, keyspace)? {
            // What another process has left is merged at once, or each later one would have to read it.
            Some(buffer) if !buffer.is_own || buffer.bytes >= MAX_BYTES => false,
            // A pass over the keyspace in order would only be slowed down.
            Some(_) => changes.len() < MANY_CHANGES || is_scattered()?,
            None => changes.len() >= MANY_CHANGES && is_scattered()?,
        };
        if is_buffered {
            if !has_table(connection)? {
                connection.execute_batch(&format!("{SCHEMA}; PRAGMA user_version = {FORMAT}"))?;
            }
            let mut add = connection.prepare_cached("INSERT INTO buffered (book, changes) VALUES (?, ?)")?;
            add.execute((keyspace, &*format::to_binary(&changes)))?;
            self.0.entry(keyspace.to_owned()).or_default().is_own = true;
            return Ok(());
        }
        let Some(Buffer { changes: mut all, .. }) = self.0.remove(keyspace) else {
            return leaves::apply(connection, keyspace, &changes);
        };
        all.extend(changes.into_iter().map(|change| (change.key, change.value)));
        connection.execute("DELETE FROM buffered WHERE book = ?", [keyspace])?;
        leaves::apply(connection, keyspace, &Vec::from_iter(all.into_iter().map(|(key, value)| Change { key, value })))
    }
}

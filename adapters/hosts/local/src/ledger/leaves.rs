//! A row of the table is a leaf: neighbouring entries of one keyspace, under the last one's key. Runs go through
//! keyspaces in order, and with a row per entry most of their time in SQLite would be spent seeking.

use bytes::Bytes;
use inlet_ports::{Change, Entry, leaf};
use inlet_sqlite::SqliteResult;
use inlet_value::{KeyHash, KeyRange};
use rusqlite::{Connection, Row};

/// Four leaves fit in a database page.
const LEAF_BYTES: usize = 4000;

pub const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS leaves (
        number INTEGER PRIMARY KEY, book TEXT NOT NULL, last BLOB NOT NULL, entries BLOB NOT NULL, UNIQUE (book, last)
    )";

const LEAVES_FROM: &str = "SELECT number, entries, last FROM leaves WHERE book = ? AND last >= ? ORDER BY last";

pub fn blob<'a>(row: &'a Row<'_>, column: usize) -> rusqlite::Result<&'a [u8]> {
    Ok(row.get_ref(column)?.as_blob()?)
}

fn numbered_leaf(row: &Row<'_>) -> SqliteResult<(i64, Vec<Entry>)> {
    Ok((row.get(0)?, leaf::entries(blob(row, 1)?)?))
}

/// The number and the entries of the leaf that `key` belongs in. `None` if `key` is past the keyspace's last key.
fn leaf_for(connection: &Connection, keyspace: &str, key: KeyHash) -> SqliteResult<Option<(i64, Vec<Entry>)>> {
    connection
        .prepare_cached(LEAVES_FROM)?
        .query_and_then((keyspace, key.to_bytes()), numbered_leaf)?
        .next()
        .transpose()
}

pub fn look_up(connection: &Connection, keyspace: &str, keys: &[KeyHash]) -> SqliteResult<Vec<Option<Bytes>>> {
    let mut order: Vec<_> = keys.iter().copied().zip(0..).collect();
    order.sort();
    let (mut values, mut open, mut select) =
        (vec![None; keys.len()], &order[..], connection.prepare_cached(LEAVES_FROM)?);
    while let Some((first, _)) = open.first() {
        let mut rows = select.query((keyspace, first.to_bytes()))?;
        let Some(row) = rows.next()? else { break };
        let (last, mut own) = (KeyHash::from_bytes(row.get(2)?), open);
        (own, open) = own.split_at(own.partition_point(|(key, _)| *key <= last));
        leaf::visit(blob(row, 1)?, |key, value| {
            while let Some((wanted, position)) = own.first().filter(|(wanted, _)| *wanted <= key) {
                (values[*position], own) = ((*wanted == key).then(|| Bytes::copy_from_slice(value)), &own[1..]);
            }
            !own.is_empty()
        })?;
    }
    Ok(values)
}

/// The first entries of `range` that are wanted.
pub fn scan(
    connection: &Connection,
    (keyspace, range): (&str, KeyRange),
    limit: usize,
    is_wanted: impl Fn(KeyHash) -> bool,
) -> SqliteResult<Vec<Entry>> {
    let (mut found, mut select) = (Vec::new(), connection.prepare_cached(LEAVES_FROM)?);
    for row in select.query_and_then((keyspace, range.first.to_bytes()), numbered_leaf)? {
        let (_, entries) = row?;
        let is_last = entries.last().is_some_and(|last| last.key >= range.last);
        found.extend(entries.into_iter().filter(|entry| range.contains(entry.key) && is_wanted(entry.key)));
        if is_last || found.len() >= limit {
            break;
        }
    }
    found.truncate(limit);
    Ok(found)
}

/// Whether at least `count` leaves end in `range`.
pub fn has_at_least(connection: &Connection, (keyspace, range): (&str, KeyRange), count: u32) -> SqliteResult<bool> {
    let sql = "SELECT 1 FROM leaves WHERE book = ? AND last BETWEEN ? AND ? LIMIT 1 OFFSET ? - 1";
    Ok(connection.prepare_cached(sql)?.exists((keyspace, range.first.to_bytes(), range.last.to_bytes(), count))?)
}

/// `changes` are in order.
pub fn apply(connection: &Connection, keyspace: &str, mut changes: &[Change]) -> SqliteResult<()> {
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

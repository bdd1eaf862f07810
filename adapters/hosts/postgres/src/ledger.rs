//! A row per entry. Its keyspace is a hash of the name, which would otherwise fill most of the index.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Change, Entry, Ledger};
use inlet_value::{KeyHash, KeyRange, Result, format};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::database::HostDatabase;

const WRITE: &str = "
    WITH removed AS (DELETE FROM inlet_ledger WHERE keyspace = $1 AND key = ANY ($2))
    INSERT INTO inlet_ledger SELECT $1, unnest($3), unnest($4) ON CONFLICT (keyspace, key) DO UPDATE SET value = excluded.value";

pub struct PostgresLedger(pub Arc<HostDatabase>);

fn hashed(keyspace: &str) -> [u8; 16] {
    KeyHash::of([keyspace]).to_bytes()
}

fn entry(row: &Row) -> Result<Entry> {
    let key = row.get::<_, &[u8]>(0).try_into().map_err(|_| format::damaged("an entry of the ledger"))?;
    Ok(Entry { key: KeyHash::from_bytes(key), value: Bytes::copy_from_slice(row.get(1)) })
}

#[async_trait]
impl Ledger for PostgresLedger {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let asked: Vec<_> = keys.iter().map(|key| key.to_bytes()).collect();
        let asked: Vec<_> = asked.iter().map(|key| &key[..]).collect();
        let sql = "SELECT key, value FROM inlet_ledger WHERE keyspace = $1 AND key = ANY ($2)";
        let rows = self.0.read(sql, &[(&&hashed(keyspace)[..], Type::BYTEA), (&asked, Type::BYTEA_ARRAY)]).await?;
        let found =
            rows.iter().map(|row| entry(row).map(|it| (it.key, it.value))).collect::<Result<HashMap<_, _>>>()?;
        Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let sql =
            "SELECT key, value FROM inlet_ledger WHERE keyspace = $1 AND key BETWEEN $2 AND $3 ORDER BY key LIMIT $4";
        let [keyspace, first, last] = [hashed(keyspace), range.first.to_bytes(), range.last.to_bytes()];
        let limit = i64::try_from(limit).unwrap_or(i64::MAX);
        let rows = self
            .0
            .read(
                sql,
                &[
                    (&&keyspace[..], Type::BYTEA),
                    (&&first[..], Type::BYTEA),
                    (&&last[..], Type::BYTEA),
                    (&limit, Type::INT8),
                ],
            )
            .await?;
        rows.iter().map(entry).collect()
    }

    async fn write(&self, keyspace: &str, mut changes: Vec<Change>) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        changes.sort_by_key(|change| change.key);
        let hashes: Vec<_> = changes.iter().map(|change| change.key.to_bytes()).collect();
        let (mut removed, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for (key, change) in hashes.iter().zip(&changes) {
            if change.value.is_some() { &mut keys } else { &mut removed }.push(&key[..]);
            values.extend(change.value.as_deref());
        }
        let keyspace = &hashed(keyspace)[..];
        self.0
            .write(
                WRITE,
                &[
                    (&keyspace, Type::BYTEA),
                    (&removed, Type::BYTEA_ARRAY),
                    (&keys, Type::BYTEA_ARRAY),
                    (&values, Type::BYTEA_ARRAY),
                ],
            )
            .await
            .map(drop)
    }
}

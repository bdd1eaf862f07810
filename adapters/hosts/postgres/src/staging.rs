//! A row per object. Its body is stored uncompressed, which lets the server read a part of it alone.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::Staging;
use inlet_value::Result;
use tokio_postgres::types::Type;

use crate::database::Database;
use crate::starting_with;

pub struct PostgresStaging(pub Arc<Database>);

#[async_trait]
impl Staging for PostgresStaging {
    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        let sql = "INSERT INTO inlet_objects VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = excluded.body";
        self.0.write(sql, &[(&name, Type::TEXT), (&&body[..], Type::BYTEA)]).await.map(drop)
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        let rows = self.0.read("SELECT body FROM inlet_objects WHERE name = $1", &[(&name, Type::TEXT)]).await?;
        Ok(rows.first().map(|row| Bytes::copy_from_slice(row.get(0))))
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let sql = "SELECT substring(body FROM $2::int + 1 FOR ($3 - $2)::int) FROM inlet_objects WHERE name = $1";
        let rows = self
            .0
            .read(
                sql,
                &[
                    (&name, Type::TEXT),
                    (&range.start.cast_signed(), Type::INT8),
                    (&range.end.cast_signed(), Type::INT8),
                ],
            )
            .await?;
        Ok(rows.first().map(|row| Bytes::copy_from_slice(row.get(0))))
    }

    async fn names(&self, folder: &str) -> Result<Vec<String>> {
        let pattern = starting_with(&format!("{folder}/"));
        let rows = self.0.read("SELECT name FROM inlet_objects WHERE name LIKE $1", &[(&pattern, Type::TEXT)]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// A few at a time, so that no statement outlasts its timeout.
    async fn clear(&self, folder: &str) -> Result<()> {
        for names in self.names(folder).await?.chunks(32) {
            self.0.write("DELETE FROM inlet_objects WHERE name = ANY ($1)", &[(&names, Type::TEXT_ARRAY)]).await?;
        }
        Ok(())
    }
}

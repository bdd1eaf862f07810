//! A row per object. Its body is a series of LZ4 blocks, each behind its length, and `starts` says where each begins and
//! the last ends. The server doesn't compress the body again, and so can read a few blocks alone.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::Staging;
use inlet_value::{Result, format};
use tokio_postgres::types::Type;

use crate::database::HostDatabase;
use crate::starting_with;

/// Part of the stored format.
const BLOCK_BYTES: usize = 32 << 10;

pub struct PostgresStaging(pub Arc<HostDatabase>);

fn pack(body: &[u8]) -> (Vec<i32>, Vec<u8>) {
    let (mut starts, mut packed) = (vec![0], Vec::with_capacity(body.len() / 2));
    for block in body.chunks(BLOCK_BYTES).map(lz4_flex::compress) {
        packed.extend_from_slice(&(block.len() as u32).to_le_bytes());
        packed.extend_from_slice(&block);
        starts.push(packed.len() as i32);
    }
    (starts, packed)
}

fn unpack(mut packed: &[u8]) -> Result<Bytes> {
    let mut body = Vec::new();
    while let Some((length, rest)) = packed.split_first_chunk() {
        let (block, behind) = rest.split_at_checked(u32::from_le_bytes(*length) as usize).unwrap_or_default();
        body.extend(lz4_flex::decompress(block, BLOCK_BYTES).map_err(|_| format::damaged("a staged object"))?);
        packed = behind;
    }
    Ok(body.into())
}

#[async_trait]
impl Staging for PostgresStaging {
    async fn put(&self, name: &str, body: Bytes) -> Result<()> {
        let sql =
            "INSERT INTO inlet_objects VALUES ($1, $2, $3) ON CONFLICT (name) DO UPDATE SET starts = $2, body = $3";
        let (starts, packed) = pack(&body);
        self.0.write(sql, &[(&name, Type::TEXT), (&starts, Type::INT4_ARRAY), (&packed, Type::BYTEA)]).await.map(drop)
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        let rows = self.0.read("SELECT body FROM inlet_objects WHERE name = $1", &[(&name, Type::TEXT)]).await?;
        rows.first().map(|row| unpack(row.get(0))).transpose()
    }

    async fn get_range(&self, name: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let sql = "SELECT coalesce(substring(body FROM starts[$2 + 1] + 1 FOR starts[$3 + 1] - starts[$2 + 1]), '')
            FROM inlet_objects WHERE name = $1";
        let (start, end) = (range.start as usize, range.end as usize);
        let (first, behind) = ((start / BLOCK_BYTES) as i32, end.div_ceil(BLOCK_BYTES) as i32);
        let rows = self.0.read(sql, &[(&name, Type::TEXT), (&first, Type::INT4), (&behind, Type::INT4)]).await?;
        let Some(blocks) = rows.first().map(|row| unpack(row.get(0))).transpose()? else { return Ok(None) };
        // A copy, since a slice of a few bytes would keep its whole block in memory.
        let wanted = blocks.get(start % BLOCK_BYTES..).and_then(|rest| rest.get(..end - start));
        wanted.map(|it| Some(Bytes::copy_from_slice(it))).ok_or_else(|| format::damaged("a staged object"))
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

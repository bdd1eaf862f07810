//! A chunk is blocks of entries followed by an index of the blocks, so that a write step fetches only its own slice.
//! An entry is the key's hash, the lengths of the two parts that follow, the operation, and the raw row.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Op, Section};
use crate::fault::{Fault, Result};
use crate::format;
use crate::key::{KeyHash, KeyRange};
use crate::ports::Staging;

const BLOCK_BYTES: usize = 16 * 1024;
const ENTRY_HEADER: usize = 24;
const PARALLEL_READS: usize = 16;

/// A committed chunk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkRef {
    pub section: Section,
    /// Within the run's folder.
    pub name: String,
    /// Where the index starts and ends. Its end is the chunk's size.
    pub index: (u64, u64),
}

#[derive(Serialize, Deserialize)]
struct Block {
    last: KeyHash,
    end: u64,
    checksum: u64,
}

#[derive(Default)]
pub struct ChunkWriter {
    entries: Vec<u8>,
    places: Vec<(KeyHash, Range<usize>)>,
}

impl ChunkWriter {
    pub fn push(&mut self, hash: KeyHash, op: &Op) {
        let start = self.entries.len();
        self.entries.extend_from_slice(&hash.to_bytes());
        self.entries.extend_from_slice(&[0; 8]);
        format::append(op, &mut self.entries);
        let op_length = self.entries.len() - start - ENTRY_HEADER;
        self.entries[start + 16..start + 20].copy_from_slice(&(op_length as u32).to_le_bytes());
        self.entries[start + 20..start + 24].copy_from_slice(&(op.raw.len() as u32).to_le_bytes());
        self.entries.extend_from_slice(&op.raw);
        self.places.push((hash, start..self.entries.len()));
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    /// Stores what was pushed, under a name that no other attempt uses, and starts afresh.
    pub async fn store(&mut self, staging: &dyn Staging, folder: &str, section: Section) -> Result<ChunkRef> {
        // Stable, so that operations on one key stay in the source's order.
        self.places.sort_by_key(|(hash, _)| *hash);
        let mut body = Vec::with_capacity(self.entries.len() + self.entries.len() / 256 + 64);
        let mut blocks = Vec::new();
        let mut block_start = 0;
        let count = self.places.len();
        for (position, (hash, place)) in self.places.drain(..).enumerate() {
            body.extend_from_slice(&self.entries[place]);
            if body.len() - block_start >= BLOCK_BYTES || position + 1 == count {
                blocks.push(Block { last: hash, end: body.len() as u64, checksum: xxh3_64(&body[block_start..]) });
                block_start = body.len();
            }
        }
        self.entries.clear();
        body.extend_from_slice(&format::to_binary(&blocks));
        let index = (block_start as u64, body.len() as u64);
        let name = format!("{:016x}", fastrand::u64(..));
        staging.put(&format!("{folder}/{name}"), body.into()).await?;
        Ok(ChunkRef { section, name, index })
    }
}

/// The operations of one key range from any number of chunks, in the order of their hashes.
#[derive(Default)]
pub struct Slices {
    slices: Vec<Bytes>,
    /// The hash, slice and offset of each entry.
    entries: Vec<(KeyHash, u32, usize)>,
    taken: usize,
}

impl Slices {
    pub async fn load(staging: &dyn Staging, folder: &str, chunks: &[ChunkRef], range: KeyRange) -> Result<Self> {
        let reads: Vec<_> = chunks.iter().map(|chunk| read_slice(staging, folder, chunk, range)).collect();
        let (mut reads, mut slices) = (stream::iter(reads).buffered(PARALLEL_READS), Self::default());
        while let Some(blocks) = reads.try_next().await? {
            slices.add(&blocks, range)?;
        }
        slices.entries.sort_by_key(|(hash, ..)| *hash);
        Ok(slices)
    }

    fn add(&mut self, blocks: &Bytes, range: KeyRange) -> Result<()> {
        let (mut start, mut end) = (0, 0);
        while end < blocks.len() {
            let (hash, _, raw) = entry_at(blocks, end)?;
            if hash > range.last {
                break;
            } else if hash < range.first {
                start = raw.end;
            } else {
                self.entries.push((hash, self.slices.len() as u32, end - start));
            }
            end = raw.end;
        }
        // In a large run a range has little of each chunk, and the other ranges' parts of its blocks would add up.
        let is_small_part = end - start < blocks.len() - blocks.len() / 8;
        self.slices.push(if is_small_part {
            Bytes::copy_from_slice(&blocks[start..end])
        } else {
            blocks.slice(start..end)
        });
        Ok(())
    }

    /// The hash of the operation `count` places on, if there are more than that.
    pub fn hash_ahead(&self, count: usize) -> Option<KeyHash> {
        self.entries.get(self.taken + count).map(|(hash, ..)| *hash)
    }

    /// Takes the operations up to `last`, by key.
    pub fn take_through(&mut self, last: KeyHash) -> Result<Vec<(KeyHash, Vec<Op>)>> {
        let rest = &self.entries[self.taken..];
        let taken = &rest[..rest.partition_point(|(hash, ..)| *hash <= last)];
        self.taken += taken.len();
        let decode = |&(_, slice, offset): &(KeyHash, u32, usize)| {
            let slice = &self.slices[slice as usize];
            let (_, op, raw) = entry_at(slice, offset)?;
            let op: Op = postcard::from_bytes(&slice[op]).map_err(|error| lost().caused_by(error))?;
            Ok(Op { raw: slice.slice(raw), ..op })
        };
        let keys = taken.chunk_by(|a, b| a.0 == b.0);
        let mut by_key = Vec::with_capacity(taken.len());
        for entries in keys {
            // Collecting would make room for four, and nearly every key has one.
            let mut ops = Vec::with_capacity(entries.len());
            for entry in entries {
                ops.push(decode(entry)?);
            }
            by_key.push((entries[0].0, ops));
        }
        Ok(by_key)
    }
}

fn entry_at(slice: &[u8], offset: usize) -> Result<(KeyHash, Range<usize>, Range<usize>)> {
    let parse = || {
        let (hash, rest) = slice.get(offset..)?.split_first_chunk()?;
        let (op_length, rest) = rest.split_first_chunk()?;
        let op_start = offset + ENTRY_HEADER;
        let raw_start = op_start + u32::from_le_bytes(*op_length) as usize;
        let raw_end = raw_start + u32::from_le_bytes(*rest.first_chunk()?) as usize;
        (raw_end <= slice.len()).then(|| (KeyHash::from_bytes(*hash), op_start..raw_start, raw_start..raw_end))
    };
    parse().ok_or_else(lost)
}

/// The blocks of a chunk that may hold keys of `range`.
async fn read_slice(staging: &dyn Staging, folder: &str, chunk: &ChunkRef, range: KeyRange) -> Result<Bytes> {
    let name = format!("{folder}/{}", chunk.name);
    let index = staging.get_range(&name, chunk.index.0..chunk.index.1).await?.ok_or_else(lost)?;
    let blocks: Vec<Block> = format::from_binary("a staged chunk", &index)?;
    if blocks.last().map(|block| block.end) != Some(chunk.index.0) {
        return Err(lost());
    }
    let first = blocks.partition_point(|block| block.last < range.first);
    let beyond = (blocks.partition_point(|block| block.last <= range.last) + 1).min(blocks.len());
    if first == blocks.len() {
        return Ok(Bytes::new());
    }
    let start = first.checked_sub(1).map_or(0, |previous| blocks[previous].end);
    let slice = staging.get_range(&name, start..blocks[beyond - 1].end).await?.ok_or_else(lost)?;
    let mut offset = 0;
    for block in &blocks[first..beyond] {
        let end = block.end.saturating_sub(start) as usize;
        if slice.get(offset..end).map(xxh3_64) != Some(block.checksum) {
            return Err(lost());
        }
        offset = end;
    }
    Ok(slice)
}

fn lost() -> Fault {
    Fault::permanent("rows that this run had staged are missing or damaged").remedy("A new run reads them again.")
}

//! A chunk is entries in the order of their hashes, and then an index, so that a write step fetches only its own slice.
//!
//! An entry is the key's hash, the lengths of the two parts that follow, the operation, and the raw row. The hashes
//! are divided evenly among blocks, which tells a reader the lines of the index that it needs. A line is the format
//! number, the end of a block and its checksum, and the first line stands for an empty block at the start.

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

const BLOCK_BYTES: usize = 4096;
const LINE_BYTES: usize = 17;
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

/// A chunk that is yet to be stored.
pub struct Chunk {
    reference: ChunkRef,
    body: Bytes,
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

    /// Gives what was pushed, under a name that no other attempt uses, and starts afresh.
    pub fn seal(&mut self, section: Section) -> Chunk {
        // Stable, so that operations on one key stay in the source's order.
        self.places.sort_by_key(|(hash, _)| *hash);
        let blocks = self.entries.len().div_ceil(BLOCK_BYTES) as u64;
        let mut index = Vec::with_capacity((blocks as usize + 1) * LINE_BYTES);
        let mut body = Vec::with_capacity(self.entries.len() + index.capacity());
        let mut places = self.places.drain(..).peekable();
        for line in 0..=blocks {
            let start = body.len();
            while let Some((_, place)) = places.next_if(|(hash, _)| block_of(*hash, blocks) < line) {
                body.extend_from_slice(&self.entries[place]);
            }
            index.push(format::FORMAT);
            index.extend_from_slice(&(body.len() as u64).to_le_bytes());
            index.extend_from_slice(&xxh3_64(&body[start..]).to_le_bytes());
        }
        self.entries.clear();
        let bounds = (body.len() as u64, (body.len() + index.len()) as u64);
        body.append(&mut index);
        let name = format!("{:016x}", fastrand::u64(..));
        Chunk { reference: ChunkRef { section, name, index: bounds }, body: body.into() }
    }
}

impl Chunk {
    pub async fn store_all(chunks: Vec<Self>, staging: &dyn Staging, folder: &str) -> Result<Vec<ChunkRef>> {
        let mut stored = Vec::new();
        for Self { reference, body } in chunks {
            staging.put(&format!("{folder}/{}", reference.name), body).await?;
            stored.push(reference);
        }
        Ok(stored)
    }
}

fn block_of(hash: KeyHash, blocks: u64) -> u64 {
    (((u128::from_be_bytes(hash.to_bytes()) >> 64) * u128::from(blocks)) >> 64) as u64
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
        let slices: Vec<Bytes> = stream::iter(reads).buffered(PARALLEL_READS).try_collect().await?;
        let mut entries = Vec::new();
        for (number, slice) in slices.iter().enumerate() {
            let mut offset = 0;
            while offset < slice.len() {
                let (hash, _, raw) = entry_at(slice, offset)?;
                if range.contains(hash) {
                    entries.push((hash, number as u32, offset));
                }
                offset = raw.end;
            }
        }
        entries.sort_by_key(|(hash, ..)| *hash);
        Ok(Self { slices, entries, taken: 0 })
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
    let blocks = ((chunk.index.1 - chunk.index.0) / LINE_BYTES as u64).saturating_sub(1);
    let line = |number: u64| chunk.index.0 + number * LINE_BYTES as u64;
    let wanted = line(block_of(range.first, blocks))..line(block_of(range.last, blocks) + 2);
    let index = read_exactly(staging, &name, wanted).await?;
    let mut lines = Vec::new();
    for [format, line @ ..] in index.as_chunks::<LINE_BYTES>().0 {
        format::check("a staged chunk", (*format).into())?;
        let line = u128::from_le_bytes(*line);
        lines.push((line as u64, (line >> 64) as u64));
    }
    let [(start, _), .., (end, _)] = lines[..] else { return Err(lost()) };
    if end > chunk.index.0 || !lines.is_sorted_by_key(|(end, _)| *end) {
        return Err(lost());
    }
    let slice = if start < end { read_exactly(staging, &name, start..end).await? } else { Bytes::new() };
    let is_intact = |[(from, _), (to, checksum)]: &[(u64, u64); 2]| {
        xxh3_64(&slice[(from - start) as usize..(to - start) as usize]) == *checksum
    };
    if lines.array_windows().all(is_intact) { Ok(slice) } else { Err(lost()) }
}

async fn read_exactly(staging: &dyn Staging, name: &str, range: Range<u64>) -> Result<Bytes> {
    let length = range.end - range.start;
    staging.get_range(name, range).await?.filter(|bytes| bytes.len() as u64 == length).ok_or_else(lost)
}

fn lost() -> Fault {
    Fault::permanent("rows that this run had staged are missing or damaged").remedy("A new run reads them again.")
}

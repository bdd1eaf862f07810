//! The operations of one key range from any number of chunks, in the order of their hashes.

use std::collections::HashMap;
use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_ports::Staging;
use inlet_value::{Fault, KeyHash, KeyRange, Result, format, memory};
use xxhash_rust::xxh3::xxh3_64;

use super::layout::{ChunkEntry, ChunkWriter, LINE_BYTES, RawPlace, raw_checksum};
use super::{Band, ChunkRef, Op, Raw, Section};

const PARALLEL_READS: usize = 16;
/// Entries of up to this size are fetched whole, in one request with their index.
const SMALL_CHUNK: u64 = 64 << 10;

/// The least memory that a row takes while its key is worked on.
const OP_BYTES: u64 = 800;

pub struct Slices<'a> {
    staging: &'a dyn Staging,
    folder: String,
    slices: Vec<Slice>,
    /// The hash, slice and offset of each entry.
    entries: Vec<(KeyHash, u32, usize)>,
    taken: usize,
}

/// The entries that were read from one chunk.
struct Slice {
    /// See [`ChunkEntry::take`].
    chunk: Option<u64>,
    bytes: Bytes,
}

impl<'a> Slices<'a> {
    pub async fn load(staging: &'a dyn Staging, folder: &str, chunks: &[ChunkRef], range: KeyRange) -> Result<Self> {
        let chunks = chunks.iter().filter(|chunk| chunk.overlaps(range));
        let reads: Vec<_> = chunks.map(|chunk| read_slice(staging, folder, chunk, range)).collect();
        let slices: Vec<_> = stream::iter(reads).buffered(PARALLEL_READS).try_collect().await?;
        let mut entries = Vec::new();
        for (number, slice) in slices.iter().enumerate() {
            let mut rest = &slice.bytes[..];
            while !rest.is_empty() {
                let offset = slice.bytes.len() - rest.len();
                let ChunkEntry { hash, .. } = ChunkEntry::take(&mut rest, slice.chunk).ok_or_else(lost)?;
                entries.extend(range.contains(hash).then_some((hash, number as u32, offset)));
            }
        }
        entries.sort_by_key(|(hash, ..)| *hash);
        Ok(Self { staging, folder: folder.to_owned(), slices, entries, taken: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The last hash of the next batch, when the remaining entries are split evenly into batches of at most `most`.
    /// `None` for the last batch.
    pub fn end_of_batch(&self, most: usize) -> Option<KeyHash> {
        let rest = &self.entries[self.taken..];
        let batches = rest.len().div_ceil(most);
        (batches > 1).then(|| rest[rest.len().div_ceil(batches) - 1].0)
    }

    /// Takes the operations up to `last`, by key.
    pub fn take_through(&mut self, last: KeyHash) -> Result<Vec<(KeyHash, Vec<Op>)>> {
        let start = self.taken;
        self.taken += self.entries[start..].partition_point(|(hash, ..)| *hash <= last);
        let taken = &self.entries[start..self.taken];
        let mut by_key = Vec::with_capacity(taken.len());
        for entries in taken.chunk_by(|a, b| a.0 == b.0) {
            memory::require_or(
                entries.len() as u64 * OP_BYTES,
                "the rows of one group or parent",
                "spread them over several",
            )?;
            // `collect` would allocate room for four operations, and nearly every key has only one.
            let mut ops = Vec::with_capacity(entries.len());
            for &(_, slice, offset) in entries {
                let ChunkEntry { op, raw, .. } = self.entry_at(slice, offset)?;
                let raw = if raw.length == 0 { Raw::None } else { Raw::Staged(raw) };
                ops.push(Op { raw, ..postcard::from_bytes(op).map_err(|error| lost().caused_by(error))? });
            }
            by_key.push((entries[0].0, ops));
        }
        Ok(by_key)
    }

    /// Stores all entries as one chunk of `band`. Their raw rows stay where they are.
    pub async fn store_as(&self, section: Section, band: Band) -> Result<ChunkRef> {
        let bytes = self.slices.iter().map(|slice| slice.bytes.len()).sum();
        let mut writer = ChunkWriter::new(Vec::new(), bytes, band, true);
        for &(_, slice, offset) in &self.entries {
            writer.add(&self.entry_at(slice, offset)?);
        }
        let (chunk, body) = writer.finish(section, fastrand::u64(..));
        self.staging.put(&format!("{}/{}", self.folder, chunk.name), body).await.map(|()| chunk)
    }

    pub async fn read_raws(&self, raws: Vec<&Raw>) -> Result<Vec<Bytes>> {
        let mut by_place: Vec<_> =
            raws.iter().filter_map(|raw| if let Raw::Staged(place) = raw { Some(*place) } else { None }).collect();
        by_place.sort_by_key(|place| (place.chunk, place.start));
        let blocks = by_place.chunk_by(|a, b| (a.chunk, a.start) == (b.chunk, b.start));
        let reads: Vec<_> = blocks.map(|places| self.read_block(places)).collect();
        let rows: Vec<_> = stream::iter(reads).buffered(PARALLEL_READS).try_concat().await?;
        let id = |place: &RawPlace| (place.chunk, place.start, place.within);
        let rows: HashMap<_, _> = by_place.iter().map(id).zip(rows).collect();
        let text = |raw: &Raw| match raw {
            Raw::None => Bytes::new(),
            Raw::Text(text) => text.clone(),
            Raw::Staged(place) => rows[&id(place)].clone(),
        };
        Ok(raws.into_iter().map(text).collect())
    }

    /// The rows at `places`, which all name the same stored bytes.
    async fn read_block(&self, places: &[RawPlace]) -> Result<Vec<Bytes>> {
        let RawPlace { chunk, start, length, within, .. } = places[0];
        let (name, start) = (format!("{}/{chunk:016x}", self.folder), u64::from(start));
        let stored = read_exactly(self.staging, &name, start..start + u64::from(length)).await?;
        let block = if within.1 == 0 { None } else { Some(expand(&stored)?) };
        let row = |&RawPlace { within: (start, length), checksum, .. }: &RawPlace| {
            let row = match &block {
                Some(block) => Bytes::copy_from_slice(block.get(start as usize..)?.get(..length as usize)?),
                None => stored.clone(),
            };
            (raw_checksum(&row) == checksum).then_some(row)
        };
        places.iter().map(row).collect::<Option<_>>().ok_or_else(lost)
    }

    fn entry_at(&self, slice: u32, offset: usize) -> Result<ChunkEntry<'_>> {
        let Slice { chunk, bytes } = &self.slices[slice as usize];
        ChunkEntry::take(&mut &bytes[offset..], *chunk).ok_or_else(lost)
    }
}

/// A chunk's blocks that may hold keys of `range`.
async fn read_slice(staging: &dyn Staging, folder: &str, chunk: &ChunkRef, range: KeyRange) -> Result<Slice> {
    let name = format!("{folder}/{}", chunk.name);
    let is_read_whole = range == KeyRange::ALL || chunk.index.1 - chunk.entries <= SMALL_CHUNK;
    let whole =
        if is_read_whole { Some(read_exactly(staging, &name, chunk.entries..chunk.index.1).await?) } else { None };
    let read = async |Range { start, end }| match &whole {
        _ if start == end => Ok(Bytes::new()),
        Some(whole) => Ok(whole.slice((start - chunk.entries) as usize..(end - chunk.entries) as usize)),
        None => read_exactly(staging, &name, start..end).await,
    };
    let blocks = ((chunk.index.1 - chunk.index.0) / LINE_BYTES as u64).saturating_sub(1);
    let line = |hash, further| chunk.index.0 + (chunk.band.block_of(hash, blocks) + further) * LINE_BYTES as u64;
    let mut lines = Vec::new();
    for [format, line @ ..] in read(line(range.first, 0)..line(range.last, 2)).await?.as_chunks::<LINE_BYTES>().0 {
        format::check("a staged chunk", (*format).into())?;
        let line = u128::from_le_bytes(*line);
        lines.push((line as u64, (line >> 64) as u64));
    }
    let [(start, _), .., (end, _)] = lines[..] else { return Err(lost()) };
    if start < chunk.entries || end > chunk.index.0 || !lines.is_sorted_by_key(|(end, _)| *end) {
        return Err(lost());
    }
    let (stored, mut expanded) = (read(start..end).await?, Vec::new());
    for [(from, _), (to, checksum)] in lines.array_windows() {
        let block = &stored[(from - start) as usize..(to - start) as usize];
        if xxh3_64(block) != *checksum {
            return Err(lost());
        }
        if chunk.expanded.is_some() && !block.is_empty() {
            expanded.push(expand(block)?);
        }
    }
    Ok(match chunk.expanded {
        Some(_) => Slice { chunk: None, bytes: expanded.concat().into() },
        None => Slice { chunk: Some(u64::from_str_radix(&chunk.name, 16).map_err(|_| lost())?), bytes: stored },
    })
}

fn expand(block: &[u8]) -> Result<Vec<u8>> {
    lz4_flex::decompress_size_prepended(block).map_err(|error| lost().caused_by(error))
}

async fn read_exactly(staging: &dyn Staging, name: &str, range: Range<u64>) -> Result<Bytes> {
    let length = range.end - range.start;
    staging.get_range(name, range).await?.filter(|bytes| bytes.len() as u64 == length).ok_or_else(lost)
}

fn lost() -> Fault {
    Fault::permanent("rows that this run had staged are missing or damaged").remedy("A new run reads them again.")
}

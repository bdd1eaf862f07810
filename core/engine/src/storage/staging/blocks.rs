//! Finds and reads the blocks of chunks that may hold the keys of one range.

use std::ops::Range;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_ports::Staging;
use inlet_value::{Fault, KeyHash, KeyRange, Result, format};
use xxhash_rust::xxh3::xxh3_64;

use super::ChunkRef;
use super::layout::{ChunkEntry, LINE_BYTES};

pub(super) const PARALLEL_READS: usize = 16;
/// Entries of up to this size are fetched whole, in one request with their index.
const SMALL_CHUNK: u64 = 64 << 10;

/// Where a range's entries lie. Of a large chunk, only the index has been read.
pub struct Blocks<'a> {
    pub(super) staging: &'a dyn Staging,
    pub(super) folder: String,
    pub(super) range: KeyRange,
    chunks: Vec<ChunkBlocks>,
}

struct ChunkBlocks {
    chunk: ChunkRef,
    name: String,
    /// The entries and the index, if they were fetched together.
    whole: Option<Bytes>,
    /// The end and checksum of each block, after those of the block before the first.
    lines: Vec<(u64, u64)>,
}

/// The entries that were read from one chunk.
pub(super) struct Slice {
    /// See [`ChunkEntry::take`].
    pub chunk: Option<u64>,
    pub bytes: Bytes,
}

impl<'a> Blocks<'a> {
    pub async fn find(staging: &'a dyn Staging, folder: &str, chunks: &[ChunkRef], range: KeyRange) -> Result<Self> {
        let chunks = chunks.iter().filter(|chunk| chunk.overlaps(range));
        let reads: Vec<_> = chunks.map(|chunk| ChunkBlocks::find(staging, folder, chunk, range)).collect();
        let chunks = stream::iter(reads).buffered(PARALLEL_READS).try_collect().await?;
        Ok(Self { staging, folder: folder.to_owned(), range, chunks })
    }

    /// About the memory that the entries take.
    pub fn bytes(&self) -> u64 {
        let share = |it: &ChunkBlocks| {
            let Range { start, end } = it.extent();
            (end - start) * it.chunk.bytes() / (it.chunk.index.1 - it.chunk.entries)
        };
        self.chunks.iter().map(share).sum()
    }

    /// A slice per chunk, in the order in which they were staged.
    pub(super) fn read(&self, at_once: usize) -> BoxStream<'_, Result<Slice>> {
        let reads: Vec<_> = self.chunks.iter().map(|chunk| chunk.read(self.staging)).collect();
        stream::iter(reads).buffered(at_once).boxed()
    }
}

impl ChunkBlocks {
    async fn find(staging: &dyn Staging, folder: &str, chunk: &ChunkRef, range: KeyRange) -> Result<Self> {
        let name = format!("{folder}/{}", chunk.name);
        let mut found = Self { chunk: chunk.clone(), name, whole: None, lines: Vec::new() };
        if range == KeyRange::ALL || chunk.index.1 - chunk.entries <= SMALL_CHUNK {
            found.whole = Some(found.bytes_at(staging, chunk.entries..chunk.index.1).await?);
        }
        let blocks = ((chunk.index.1 - chunk.index.0) / LINE_BYTES as u64).saturating_sub(1);
        let line = |hash, further| chunk.index.0 + (chunk.band.block_of(hash, blocks) + further) * LINE_BYTES as u64;
        let index = found.bytes_at(staging, line(range.first, 0)..line(range.last, 2)).await?;
        for [format, line @ ..] in index.as_chunks::<LINE_BYTES>().0 {
            format::check("a staged chunk", (*format).into())?;
            let line = u128::from_le_bytes(*line);
            found.lines.push((line as u64, (line >> 64) as u64));
        }
        let [(start, _), .., (end, _)] = found.lines[..] else { return Err(lost()) };
        if start < chunk.entries || end > chunk.index.0 || !found.lines.is_sorted_by_key(|(end, _)| *end) {
            return Err(lost());
        }
        Ok(found)
    }

    fn extent(&self) -> Range<u64> {
        self.lines[0].0..self.lines[self.lines.len() - 1].0
    }

    async fn bytes_at(&self, staging: &dyn Staging, Range { start, end }: Range<u64>) -> Result<Bytes> {
        let entries = self.chunk.entries;
        match &self.whole {
            _ if start == end => Ok(Bytes::new()),
            Some(whole) => Ok(whole.slice((start - entries) as usize..(end - entries) as usize)),
            None => read_exactly(staging, &self.name, start..end).await,
        }
    }

    async fn read(&self, staging: &dyn Staging) -> Result<Slice> {
        let (chunk, start) = (&self.chunk, self.extent().start);
        let (stored, mut expanded) = (self.bytes_at(staging, self.extent()).await?, Vec::new());
        for [(from, _), (to, checksum)] in self.lines.array_windows() {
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
}

impl Slice {
    /// Visits the hash and the extent of each entry in `range`.
    pub fn visit(&self, range: KeyRange, mut visit: impl FnMut(KeyHash, Range<usize>) -> Result<()>) -> Result<()> {
        let mut rest = &self.bytes[..];
        while !rest.is_empty() {
            let start = self.bytes.len() - rest.len();
            let ChunkEntry { hash, .. } = ChunkEntry::take(&mut rest, self.chunk).ok_or_else(lost)?;
            if range.contains(hash) {
                visit(hash, start..self.bytes.len() - rest.len())?;
            }
        }
        Ok(())
    }

    pub fn entry_at(&self, offset: usize) -> Result<ChunkEntry<'_>> {
        ChunkEntry::take(&mut &self.bytes[offset..], self.chunk).ok_or_else(lost)
    }
}

pub(super) fn expand(block: &[u8]) -> Result<Vec<u8>> {
    lz4_flex::decompress_size_prepended(block).map_err(|error| lost().caused_by(error))
}

pub(super) async fn read_exactly(staging: &dyn Staging, name: &str, range: Range<u64>) -> Result<Bytes> {
    let length = range.end - range.start;
    staging.get_range(name, range).await?.filter(|bytes| bytes.len() as u64 == length).ok_or_else(lost)
}

pub(super) fn lost() -> Fault {
    Fault::permanent("rows that this run had staged are missing or damaged").remedy("A new run reads them again.")
}

//! A chunk consists of the raw rows as they came, the entries sorted by hash, and an index, so that a write step
//! fetches only its own slice of the entries.
//!
//! An entry holds the key's hash, the operation's length, the raw row's start, length and checksum, and the operation.
//! The chunk's band is divided evenly among blocks, so a reader can compute which lines of the index it needs. A line
//! holds the format number, a block's end and its checksum. The first line describes an empty block before the first
//! real one.
//!
//! In a compressed chunk each block is compressed by itself, and so is each block of raw rows. An entry's start and
//! length are then those of its row's block, and it ends with the name of the chunk that has that block, and the row's
//! start and length within it.

use std::ops::Range;

use bytes::Bytes;
use inlet_value::{KeyHash, KeyRange, format};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Section;

const BLOCK_BYTES: usize = 4096;
pub(super) const COMPRESSED_BLOCK_BYTES: usize = 32 << 10;
pub(super) const LINE_BYTES: usize = 17;
pub(super) const ENTRY_HEADER: usize = 32;
pub(super) const ENTRY_TRAILER: usize = 16;

/// A committed chunk.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChunkRef {
    pub section: Section,
    /// The chunk's name within the run's folder: a number in hexadecimal.
    pub name: String,
    /// Where the entries start.
    pub entries: u64,
    /// Where the index starts and ends.
    pub index: (u64, u64),
    /// For a compressed chunk, the size of its entries before that.
    #[serde(default)]
    pub expanded: Option<u64>,
    #[serde(default)]
    pub band: Band,
}

/// The hashes whose first `bits` spell `number`. By default, all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Band {
    pub bits: u32,
    pub number: u32,
}

/// Where a raw row lies.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RawPlace {
    pub(super) chunk: u64,
    pub(super) start: u32,
    pub(super) length: u32,
    /// Of the row itself.
    pub(super) checksum: u32,
    /// If those bytes are a compressed block, the row's start and length in it. Otherwise zeros.
    pub(super) within: (u32, u32),
}

pub(super) struct ChunkEntry<'a> {
    pub hash: KeyHash,
    pub op: &'a [u8],
    pub raw: RawPlace,
}

impl ChunkRef {
    /// The memory that write steps need for all of it.
    pub fn bytes(&self) -> u64 {
        self.expanded.unwrap_or(self.index.1 - self.entries)
    }

    pub fn overlaps(&self, range: KeyRange) -> bool {
        let own = self.band.range();
        own.first <= range.last && range.first <= own.last
    }
}

impl RawPlace {
    pub(super) fn is_compressed(&self) -> bool {
        self.within.1 > 0
    }

    pub(super) fn extent(&self) -> Range<u64> {
        u64::from(self.start)..u64::from(self.start) + u64::from(self.length)
    }
}

impl Band {
    pub fn range(self) -> KeyRange {
        let first = u128::from(self.number).unbounded_shl(u128::BITS - self.bits);
        let hash = |number: u128| KeyHash::from_bytes(number.to_be_bytes());
        KeyRange { first: hash(first), last: hash(first | u128::MAX >> self.bits) }
    }

    /// A hash outside the band counts as its nearest.
    pub(super) fn block_of(self, hash: KeyHash, blocks: u64) -> u64 {
        let KeyRange { first, last } = self.range();
        let within = u128::from_be_bytes(hash.clamp(first, last).to_bytes()) << self.bits;
        (((within >> 64) * u128::from(blocks)) >> 64) as u64
    }
}

impl<'a> ChunkEntry<'a> {
    /// Reads the entry at the start of `bytes`, and moves them past it. `chunk` is the name of an uncompressed chunk.
    pub fn take(bytes: &mut &'a [u8], chunk: Option<u64>) -> Option<Self> {
        let (hash, rest) = bytes.split_first_chunk()?;
        let (numbers, rest) = rest.split_at_checked(ENTRY_HEADER - hash.len())?;
        let [op_length, start, length, checksum] = numbers.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
        let (op, mut rest) = rest.split_at_checked(op_length as usize)?;
        let mut raw = RawPlace { chunk: chunk.unwrap_or(0), start, length, checksum, within: (0, 0) };
        if chunk.is_none() {
            let trailer;
            (trailer, rest) = rest.split_first_chunk::<ENTRY_TRAILER>()?;
            let trailer = u128::from_le_bytes(*trailer);
            (raw.chunk, raw.within) = (trailer as u64, ((trailer >> 64) as u32, (trailer >> 96) as u32));
        }
        *bytes = rest;
        Some(Self { hash: KeyHash::from_bytes(*hash), op, raw })
    }
}

/// Takes entries in the order of their hashes, and makes blocks and an index of them.
pub(super) struct ChunkWriter {
    body: Vec<u8>,
    entries: usize,
    index: Vec<u8>,
    blocks: u64,
    band: Band,
    /// Where the open block starts in `body`.
    block: usize,
    expanded: Option<u64>,
}

impl ChunkWriter {
    /// `body` holds the raw rows. `bytes` is about the size of the entries.
    pub fn new(mut body: Vec<u8>, bytes: usize, band: Band, is_compressed: bool) -> Self {
        let blocks = bytes.div_ceil(if is_compressed { COMPRESSED_BLOCK_BYTES } else { BLOCK_BYTES }).max(1);
        let (entries, index) = (body.len(), Vec::with_capacity((blocks + 1) * LINE_BYTES));
        body.reserve(bytes + index.capacity());
        Self { body, entries, index, blocks: blocks as u64, band, block: entries, expanded: is_compressed.then_some(0) }
    }

    pub fn add(&mut self, &ChunkEntry { hash, op, raw }: &ChunkEntry<'_>) {
        self.close_blocks_before(self.band.block_of(hash, self.blocks));
        self.body.extend_from_slice(&hash.to_bytes());
        for number in [op.len() as u32, raw.start, raw.length, raw.checksum] {
            self.body.extend_from_slice(&number.to_le_bytes());
        }
        self.body.extend_from_slice(op);
        if self.expanded.is_some() {
            self.body.extend_from_slice(&raw.chunk.to_le_bytes());
            self.body.extend([raw.within.0, raw.within.1].into_iter().flat_map(u32::to_le_bytes));
        }
    }

    pub fn finish(mut self, section: Section, name: u64) -> (ChunkRef, Bytes) {
        self.close_blocks_before(self.blocks);
        let Self { mut body, entries, index, band, expanded, .. } = self;
        let (name, bounds) = (format!("{name:016x}"), (body.len() as u64, (body.len() + index.len()) as u64));
        body.extend_from_slice(&index);
        (ChunkRef { section, name, entries: entries as u64, index: bounds, expanded, band }, body.into())
    }

    fn close_blocks_before(&mut self, block: u64) {
        while self.index.len() <= block as usize * LINE_BYTES {
            if let Some(expanded) = self.expanded.as_mut().filter(|_| self.block < self.body.len()) {
                *expanded += (self.body.len() - self.block) as u64;
                let compressed = lz4_flex::compress_prepend_size(&self.body[self.block..]);
                self.body.splice(self.block.., compressed);
            }
            self.index.push(format::FORMAT);
            self.index.extend_from_slice(&(self.body.len() as u64).to_le_bytes());
            self.index.extend_from_slice(&xxh3_64(&self.body[self.block..]).to_le_bytes());
            self.block = self.body.len();
        }
    }
}

pub(super) fn raw_checksum(raw: &[u8]) -> u32 {
    xxh3_64(raw) as u32
}

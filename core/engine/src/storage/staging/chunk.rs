//! Collects operations, and stores them as chunks.

use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use inlet_ports::Staging;
use inlet_value::{KeyHash, Result, format};

use super::layout::{COMPRESSED_BLOCK_BYTES, ChunkEntry, ChunkWriter, ENTRY_HEADER, RawPlace, raw_checksum};
use super::{Band, ChunkRef, Op, Raw, Section, Staged};

/// Collects a chunk per section.
#[derive(Default)]
pub struct Chunks(BTreeMap<Section, (Buffers, Spare)>);

/// Chunks that are yet to be sorted and stored, which another thread can do.
pub struct SealedChunks(Vec<(Section, Buffers, Spare)>);

/// The buffers of a stored chunk are reused for a later one, since allocating memory costs more than filling it.
type Spare = Arc<Mutex<Buffers>>;

#[derive(Default)]
struct Buffers {
    /// The raw rows so far.
    body: Vec<u8>,
    ops: Vec<u8>,
    places: Vec<Place>,
}

/// Where an entry's parts lie in the buffers.
struct Place {
    hash: KeyHash,
    op: Range<u32>,
    raw: Range<u32>,
    checksum: u32,
    /// See [`Op::counts_once`].
    counts_once: bool,
}

impl Chunks {
    pub fn push(&mut self, Staged { section, hash, op }: &Staged) {
        match self.0.get_mut(section) {
            Some((chunk, _)) => chunk.push(*hash, op),
            None => self.0.entry(section.clone()).or_default().0.push(*hash, op),
        }
    }

    pub fn size(&self) -> usize {
        self.0.values().map(|(chunk, _)| chunk.body.len() + chunk.entry_bytes()).sum()
    }

    /// Takes everything that was pushed, and starts new chunks.
    pub fn seal(&mut self) -> SealedChunks {
        let filled = self.0.iter_mut().filter(|(_, (chunk, _))| !chunk.places.is_empty());
        let sealed = filled.map(|(section, (chunk, spare))| {
            let next = take(&mut *spare.lock().unwrap_or_else(PoisonError::into_inner));
            (section.clone(), replace(chunk, next), spare.clone())
        });
        SealedChunks(sealed.collect())
    }
}

impl SealedChunks {
    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    pub async fn store(self, staging: &dyn Staging, folder: &str) -> Result<Vec<ChunkRef>> {
        let mut stored = Vec::new();
        for (section, mut chunk, spare) in self.0 {
            let (reference, body) = chunk.drain(section, staging.wants_compressed_chunks());
            staging.put(&format!("{folder}/{}", reference.name), body.clone()).await?;
            stored.push(reference);
            if chunk.body.capacity() == 0 {
                chunk.body = body.try_into_mut().map(Vec::from).unwrap_or_default();
            }
            chunk.body.clear();
            *spare.lock().unwrap_or_else(PoisonError::into_inner) = chunk;
        }
        Ok(stored)
    }
}

impl Buffers {
    fn entry_bytes(&self) -> usize {
        self.ops.len() + self.places.len() * ENTRY_HEADER
    }

    fn push(&mut self, hash: KeyHash, op: &Op) {
        let text = if let Raw::Text(text) = &op.raw { &text[..] } else { &[] };
        let counts_once = op.counts_once();
        let starts = (self.ops.len() as u32, self.body.len() as u32);
        format::append(op, &mut self.ops);
        self.body.extend_from_slice(text);
        let (op, raw) = (starts.0..self.ops.len() as u32, starts.1..self.body.len() as u32);
        self.places.push(Place { hash, op, raw, checksum: raw_checksum(text), counts_once });
    }

    /// The raw rows in compressed blocks, and per block where it started before and where it lies now.
    fn compress_rows(&self) -> (Vec<u8>, Vec<(u32, Range<u32>)>) {
        let (mut body, mut blocks) = (Vec::new(), Vec::new());
        let block_of = |place: &Place| place.raw.start as usize / COMPRESSED_BLOCK_BYTES;
        for rows in self.places.chunk_by(|a, b| block_of(a) == block_of(b)) {
            let (from, to, start) = (rows[0].raw.start, rows[rows.len() - 1].raw.end, body.len() as u32);
            body.extend(lz4_flex::compress_prepend_size(&self.body[from as usize..to as usize]));
            blocks.push((from, start..body.len() as u32));
        }
        (body, blocks)
    }

    fn drain(&mut self, section: Section, compresses: bool) -> (ChunkRef, Bytes) {
        // A name that no other attempt uses.
        let chunk = fastrand::u64(..);
        let (body, blocks) = if compresses { self.compress_rows() } else { (take(&mut self.body), Vec::new()) };
        let mut writer = ChunkWriter::new(body, self.entry_bytes(), Band::default(), compresses);
        // Operations on one key stay in the source's order.
        self.places.sort_unstable_by_key(|place| (place.hash, place.op.start));
        let bytes = |place: &Place| &self.ops[place.op.start as usize..place.op.end as usize];
        self.places.dedup_by(|next, kept| next.counts_once && next.hash == kept.hash && bytes(next) == bytes(kept));
        for Place { hash, op, raw, checksum, .. } in self.places.drain(..) {
            let block = blocks[..blocks.partition_point(|(from, _)| *from <= raw.start)].last();
            let (stored, within) = match block.filter(|_| !raw.is_empty()) {
                Some((from, block)) => (block, (raw.start - from, raw.end - raw.start)),
                None => (&raw, (0, 0)),
            };
            let raw = RawPlace { chunk, start: stored.start, length: stored.end - stored.start, checksum, within };
            writer.add(&ChunkEntry { hash, op: &self.ops[op.start as usize..op.end as usize], raw });
        }
        self.ops.clear();
        writer.finish(section, chunk)
    }
}

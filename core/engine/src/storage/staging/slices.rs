//! The operations of one key range from any number of chunks, in the order of their hashes.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use inlet_ports::Staging;
use inlet_value::{KeyHash, KeyRange, Result, memory};

use super::blocks::{Blocks, PARALLEL_READS, Slice, expand, lost, read_exactly};
use super::layout::{ChunkEntry, ChunkWriter, RawPlace, raw_checksum};
use super::{Band, ChunkRef, Op, Raw, Section};

/// The least memory that a row takes while its key is worked on.
pub const OP_BYTES: u64 = 800;
/// Where a range is too large to load, one slice may be most of its chunk.
const LARGE_READS: usize = 2;

/// Enough to make opening a chunk cheap, and few enough for a batch's reads to run side by side.
const ROWS_PER_READ: usize = 128;

pub struct Slices<'a> {
    staging: &'a dyn Staging,
    folder: String,
    slices: Vec<Slice>,
    /// The hash, slice and offset of each entry.
    entries: Vec<(KeyHash, u32, usize)>,
    /// See [`Blocks::load_diverting`].
    diverted: BTreeMap<KeyHash, Vec<Op>>,
    taken: usize,
}

impl<'a> Blocks<'a> {
    pub async fn load(&self) -> Result<Slices<'a>> {
        self.sorted(self.read(PARALLEL_READS).try_collect().await?)
    }

    /// Visits each operation in the order of staging, without keeping any.
    pub async fn visit(&self, mut visit: impl FnMut(KeyHash, Op) -> Result<()>) -> Result<()> {
        let mut reads = self.read(LARGE_READS);
        while let Some(slice) = reads.try_next().await? {
            slice.visit(self.range, |hash, extent| visit(hash, decode(&slice, extent.start)?))?;
        }
        Ok(())
    }

    /// Hands the operations of some keys to `divert`. Each such key keeps one entry as a placeholder for what
    /// [`Slices::with_diverted`] gives it.
    pub async fn load_diverting(
        &self,
        is_diverted: impl Fn(KeyHash) -> bool,
        mut divert: impl FnMut(KeyHash, Op) -> Result<()>,
    ) -> Result<Slices<'a>> {
        let (mut reads, mut slices, mut placed) = (self.read(LARGE_READS), Vec::new(), HashSet::new());
        while let Some(slice) = reads.try_next().await? {
            let mut kept = Vec::new();
            slice.visit(self.range, |hash, extent| {
                if is_diverted(hash) {
                    divert(hash, decode(&slice, extent.start)?)?;
                }
                if !is_diverted(hash) || placed.insert(hash) {
                    kept.extend_from_slice(&slice.bytes[extent]);
                }
                Ok(())
            })?;
            slices.push(Slice { bytes: kept.into(), ..slice });
        }
        self.sorted(slices)
    }

    fn sorted(&self, slices: Vec<Slice>) -> Result<Slices<'a>> {
        let mut entries = Vec::new();
        for (slice, number) in slices.iter().zip(0..) {
            slice.visit(self.range, |hash, extent| {
                entries.push((hash, number, extent.start));
                Ok(())
            })?;
        }
        entries.sort_by_key(|(hash, ..)| *hash);
        let (staging, folder) = (self.staging, self.folder.clone());
        Ok(Slices { staging, folder, slices, entries, diverted: BTreeMap::new(), taken: 0 })
    }
}

fn decode(slice: &Slice, offset: usize) -> Result<Op> {
    let ChunkEntry { op, raw, .. } = slice.entry_at(offset)?;
    let raw = if raw.length == 0 { Raw::None } else { Raw::Staged(raw) };
    Ok(Op { raw, ..postcard::from_bytes(op).map_err(|error| lost().caused_by(error))? })
}

impl<'a> Slices<'a> {
    pub async fn load(staging: &'a dyn Staging, folder: &str, chunks: &[ChunkRef], range: KeyRange) -> Result<Self> {
        Blocks::find(staging, folder, chunks, range).await?.load().await
    }

    #[must_use]
    pub fn with_diverted(self, diverted: BTreeMap<KeyHash, Vec<Op>>) -> Self {
        Self { diverted, ..self }
    }

    pub fn most_per_key(&self) -> usize {
        self.entries.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len).max().unwrap_or(0)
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
            if let Some(diverted) = self.diverted.remove_entry(&entries[0].0) {
                by_key.push(diverted);
                continue;
            }
            let (what, remedy) = ("the rows of one key or parent", "spread them over several");
            memory::require_or(entries.len() as u64 * OP_BYTES, what, remedy)?;
            // `collect` would allocate room for four operations, and nearly every key has only one.
            let mut ops = Vec::with_capacity(entries.len());
            for &(_, slice, offset) in entries {
                ops.push(decode(&self.slices[slice as usize], offset)?);
            }
            by_key.push((entries[0].0, ops));
        }
        if self.taken == self.entries.len() {
            // The operations are copies, and the writes that follow can use this memory.
            self.slices = Vec::new();
        }
        Ok(by_key)
    }

    /// Stores all entries, of which none may have been taken, as one chunk of `band`. Their raw rows stay where they are.
    pub async fn store_as(&self, section: Section, band: Band) -> Result<ChunkRef> {
        let bytes = self.slices.iter().map(|slice| slice.bytes.len()).sum();
        let mut writer = ChunkWriter::new(Vec::new(), bytes, band, true);
        for &(_, slice, offset) in &self.entries {
            writer.add(&self.slices[slice as usize].entry_at(offset)?);
        }
        let (chunk, body) = writer.finish(section, fastrand::u64(..));
        self.staging.put(&format!("{}/{}", self.folder, chunk.name), body).await.map(|()| chunk)
    }

    pub async fn read_raws(&self, raws: Vec<&Raw>) -> Result<Vec<Bytes>> {
        let mut by_place: Vec<_> =
            raws.iter().filter_map(|raw| if let Raw::Staged(place) = raw { Some(*place) } else { None }).collect();
        by_place.sort_by_key(|place| (place.chunk, place.start));
        let together = by_place.chunk_by(|a, b| a.chunk == b.chunk && (!a.is_compressed() || a.start == b.start));
        let reads: Vec<_> =
            together.flat_map(|places| places.chunks(ROWS_PER_READ)).map(|it| self.read_rows(it)).collect();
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

    /// The rows at `places`, which lie in one compressed block, or uncompressed in one chunk.
    async fn read_rows(&self, places: &[RawPlace]) -> Result<Vec<Bytes>> {
        let name = format!("{}/{:016x}", self.folder, places[0].chunk);
        let rows = if places[0].is_compressed() {
            let block = expand(&read_exactly(self.staging, &name, places[0].extent()).await?)?;
            let row = |&RawPlace { within: (start, length), .. }: &RawPlace| {
                Some(Bytes::copy_from_slice(block.get(start as usize..)?.get(..length as usize)?))
            };
            places.iter().map(row).collect()
        } else {
            self.staging.get_ranges(&name, &places.iter().map(RawPlace::extent).collect::<Vec<_>>()).await?
        };
        let are_intact =
            |rows: &Vec<Bytes>| rows.iter().map(|row| raw_checksum(row)).eq(places.iter().map(|it| it.checksum));
        rows.filter(are_intact).ok_or_else(lost)
    }
}

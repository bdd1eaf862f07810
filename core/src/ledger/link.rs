use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::key::{KeyHash, RecordId, RowKey};
use crate::message::RunId;
use crate::ownership::Baseline;
use crate::value::{Digest, Stamp, Text, Value};

/// Ties a key to its record. A link whose record is gone means that the record was deleted here.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub key: RowKey,
    pub entity: Text,
    pub id: RecordId,
    pub standing: Standing,
    /// The run that created or adopted the record. A record that is deleted and comes back has a new one.
    pub born: RunId,
    pub created_by_inlet: bool,
    /// Only a seed has given the record values so far.
    pub seeded: bool,
    /// Only kept up for mappings with tombstones, which are weighed against it.
    pub stamp: Option<Stamp>,
    /// The source has listed the row beside a tombstone without a stamp, which therefore is an old one.
    pub outlived_tombstone: bool,
    #[serde(with = "packed")]
    pub fields: Vec<FieldMark>,
    /// The runs that [`FieldMark::writer`] points at, after `born`.
    pub writers: SmallVec<[RunId; 1]>,
    /// What the fields without a baseline held at linking, unless it was null, by tag.
    pub unmapped: Vec<(u32, Digest)>,
    /// See [`crate::staging::Mapped::aliases`].
    pub aliases: Vec<(Text, KeyHash)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    Linked,
    /// Inlet deleted the record, and it comes back when the source lists it again.
    Deleted,
    /// Inlet marked the record as deleted. These are the values that the marks replaced.
    SoftDeleted(Vec<(Text, Value)>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldMark {
    /// [`Digest::tag`] of the field's name.
    pub tag: u32,
    pub baseline: Baseline,
    /// 0 if no run has written the field, 1 for `born`, and from 2 on a position in `writers`.
    writer: u16,
}

impl Link {
    pub fn new(key: RowKey, entity: &str, id: RecordId, born: RunId) -> Self {
        Self {
            key,
            entity: entity.into(),
            id,
            standing: Standing::Linked,
            born,
            created_by_inlet: false,
            seeded: false,
            stamp: None,
            outlived_tombstone: false,
            fields: Vec::new(),
            writers: SmallVec::new(),
            unmapped: Vec::new(),
            aliases: Vec::new(),
        }
    }

    pub fn is_linked(&self) -> bool {
        self.standing == Standing::Linked
    }

    pub fn baseline(&self, tag: u32) -> Option<Baseline> {
        self.mark(tag).map(|mark| mark.baseline)
    }

    pub fn writer(&self, tag: u32) -> Option<&RunId> {
        match self.mark(tag)?.writer {
            0 => None,
            1 => Some(&self.born),
            later => self.writers.get(usize::from(later) - 2),
        }
    }

    /// Sets a field's baseline, and its last writer if there is a new one.
    pub fn set(&mut self, tag: u32, baseline: Baseline, writer: Option<&RunId>) {
        let writer = writer.map(|run| self.number_of(run));
        self.put(tag, baseline, writer);
    }

    /// For a field that is written as the record is created.
    pub fn set_at_birth(&mut self, tag: u32, digest: Digest) {
        self.put(tag, Baseline::new(digest, digest), Some(1));
    }

    fn put(&mut self, tag: u32, baseline: Baseline, writer: Option<u16>) {
        match self.fields.iter_mut().find(|mark| mark.tag == tag) {
            Some(mark) => *mark = FieldMark { tag, baseline, writer: writer.unwrap_or(mark.writer) },
            None => self.fields.push(FieldMark { tag, baseline, writer: writer.unwrap_or(0) }),
        }
    }

    pub fn set_unmapped(&mut self, tag: u32, digest: Digest) {
        self.unmapped.retain(|(other, _)| *other != tag);
        if digest != Digest::NULL {
            let position = self.unmapped.partition_point(|(other, _)| *other < tag);
            self.unmapped.insert(position, (tag, digest));
        }
    }

    pub fn forget(&mut self, tag: u32) {
        self.fields.retain(|mark| mark.tag != tag);
    }

    /// What the field held when Inlet last wrote it or, if it never has, when the record was linked.
    pub fn last_known(&self, tag: u32) -> Digest {
        let unmapped = || self.unmapped.iter().find(|(other, _)| *other == tag).map(|(_, digest)| *digest);
        self.baseline(tag).map(Baseline::stored).or_else(unmapped).unwrap_or(Digest::NULL)
    }

    fn mark(&self, tag: u32) -> Option<&FieldMark> {
        self.fields.iter().find(|mark| mark.tag == tag)
    }

    /// Takes the place of a run that no field points at any more, so that the list never outgrows the fields.
    fn number_of(&mut self, run: &RunId) -> u16 {
        if *run == self.born {
            return 1;
        }
        let is_free = |position: &usize| self.fields.iter().all(|mark| usize::from(mark.writer) != position + 2);
        let position = self.writers.iter().position(|writer| writer == run);
        let position = position.or_else(|| (0..self.writers.len()).find(is_free)).unwrap_or(self.writers.len());
        match self.writers.get_mut(position) {
            Some(writer) => writer.clone_from(run),
            None => self.writers.push(run.clone()),
        }
        position as u16 + 2
    }
}

/// Marks are most of the ledger and the journal, and serde would take them a byte at a time. Each is its tag, the
/// source's digest and its writer, little-endian, and then the stored digest if the writer's top bit is set.
mod packed {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    use super::{Baseline, Digest, FieldMark};

    const IS_SPELLED: u16 = 1 << 15;
    const MARK_BYTES: usize = 14;

    pub fn serialize<S: Serializer>(marks: &[FieldMark], serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::with_capacity(marks.len() * MARK_BYTES);
        for FieldMark { tag, baseline, writer } in marks {
            let is_spelled = baseline.stored() != baseline.source;
            bytes.extend_from_slice(&tag.to_le_bytes());
            bytes.extend_from_slice(&baseline.source.to_bytes());
            bytes.extend_from_slice(&(writer | if is_spelled { IS_SPELLED } else { 0 }).to_le_bytes());
            if is_spelled {
                bytes.extend_from_slice(&baseline.stored().to_bytes());
            }
        }
        serializer.serialize_bytes(&bytes)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<FieldMark>, D::Error> {
        let mut bytes = <&[u8]>::deserialize(deserializer)?;
        let mut marks = Vec::with_capacity(bytes.len() / MARK_BYTES);
        while !bytes.is_empty() {
            marks.push(take_mark(&mut bytes).ok_or_else(|| D::Error::custom("a field's mark is cut off"))?);
        }
        Ok(marks)
    }

    fn take_mark(bytes: &mut &[u8]) -> Option<FieldMark> {
        let (tag, source) = (u32::from_le_bytes(take(bytes)?), Digest::from_bytes(take(bytes)?));
        let writer = u16::from_le_bytes(take(bytes)?);
        let stored = if writer & IS_SPELLED == 0 { source } else { Digest::from_bytes(take(bytes)?) };
        Some(FieldMark { tag, baseline: Baseline::new(source, stored), writer: writer & !IS_SPELLED })
    }

    fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
        let (taken, rest) = bytes.split_first_chunk()?;
        *bytes = rest;
        Some(*taken)
    }
}

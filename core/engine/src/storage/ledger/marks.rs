//! What a link remembers about each field, kept in memory in its stored encoding. These marks make up most of the
//! ledger and the journal, and a full run would otherwise spend much of its time converting them.

use inlet_value::Digest;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const HEAD_BYTES: usize = 6;
const MARK_BYTES: usize = HEAD_BYTES + 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FieldMark {
    /// [`Digest::tag`] of the field's name.
    pub tag: u32,
    /// What the source last said.
    pub source: Digest,
    /// 0 if no run has written the field, 1 for the link's `linked_by`, and from 2 on a position in its `writers`.
    pub writer: u16,
}

/// The tag and writer of every mark, which most links have in common, followed by the digest of every mark. All numbers
/// are little-endian.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldMarks(Vec<u8>);

impl FieldMarks {
    /// The marks must have distinct tags.
    pub fn of(marks: impl ExactSizeIterator<Item = FieldMark>) -> Self {
        let mut all = Self(vec![0; marks.len() * MARK_BYTES]);
        marks.enumerate().for_each(|(position, mark)| all.write(position, mark));
        all
    }

    pub fn get(&self, tag: u32) -> Option<FieldMark> {
        self.position(tag).map(|position| self.read(position))
    }

    pub fn put(&mut self, mark: FieldMark) {
        let position = self.position(mark.tag).unwrap_or_else(|| {
            let (position, sources) = (self.len(), self.len() * HEAD_BYTES);
            self.0.extend_from_slice(&[0; MARK_BYTES]);
            self.0.copy_within(sources..position * MARK_BYTES, sources + HEAD_BYTES);
            position
        });
        self.write(position, mark);
    }

    pub fn remove(&mut self, tag: u32) {
        let Some(position) = self.position(tag) else { return };
        let source = self.len() * HEAD_BYTES + position * (MARK_BYTES - HEAD_BYTES);
        self.0.drain(source..source + MARK_BYTES - HEAD_BYTES);
        self.0.drain(position * HEAD_BYTES..(position + 1) * HEAD_BYTES);
    }

    pub fn digest(&self) -> Digest {
        Digest::of_bytes(&self.0)
    }

    /// Of both, the marks that differ or that are `wanted`. `None` unless they have the same tags in the same order.
    pub fn differences(&self, other: &Self, wanted: &[u32]) -> Option<[Self; 2]> {
        let pairs = || self.iter().zip(other.iter());
        if self.len() != other.len() || pairs().any(|(own, other)| own.tag != other.tag) {
            return None;
        }
        let (own, others): (Vec<_>, Vec<_>) =
            pairs().filter(|(own, other)| own != other || wanted.contains(&own.tag)).unzip();
        Some([own, others].map(|marks| Self::of(marks.into_iter())))
    }

    /// These marks, and for all other fields those of `base`.
    pub fn over(&self, base: &Self) -> Self {
        let mut all = base.clone();
        self.iter().for_each(|mark| all.put(mark));
        all
    }

    pub fn has_writer(&self, writer: u16) -> bool {
        self.iter().any(|mark| mark.writer == writer)
    }

    fn len(&self) -> usize {
        self.0.len() / MARK_BYTES
    }

    fn iter(&self) -> impl Iterator<Item = FieldMark> {
        (0..self.len()).map(|position| self.read(position))
    }

    fn columns(&self) -> (&[[u8; HEAD_BYTES]], &[[u8; 8]]) {
        let (heads, sources) = self.0.split_at(self.len() * HEAD_BYTES);
        (heads.as_chunks().0, sources.as_chunks().0)
    }

    fn position(&self, tag: u32) -> Option<usize> {
        self.columns().0.iter().position(|[own @ .., _, _]| *own == tag.to_le_bytes())
    }

    fn read(&self, position: usize) -> FieldMark {
        let (heads, sources) = self.columns();
        let [tag @ .., low, high] = heads[position];
        let (source, writer) = (Digest::from_bytes(sources[position]), u16::from_le_bytes([low, high]));
        FieldMark { tag: u32::from_le_bytes(tag), source, writer }
    }

    fn write(&mut self, position: usize, FieldMark { tag, source, writer }: FieldMark) {
        let sources = self.len() * HEAD_BYTES;
        let (heads, sources) = self.0.split_at_mut(sources);
        let ([a, b, c, d], [low, high]) = (tag.to_le_bytes(), writer.to_le_bytes());
        heads.as_chunks_mut().0[position] = [a, b, c, d, low, high];
        sources.as_chunks_mut().0[position] = source.to_bytes();
    }
}

impl Serialize for FieldMarks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for FieldMarks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&[u8]>::deserialize(deserializer)? {
            marks if marks.len().is_multiple_of(MARK_BYTES) => Ok(Self(marks.to_vec())),
            _ => Err(D::Error::custom("a field's mark is cut off")),
        }
    }
}

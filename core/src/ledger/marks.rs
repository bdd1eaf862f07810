//! What a link knows of each field, in memory as it is stored. Marks are most of the ledger and the journal, and a full
//! run would otherwise spend much of its time on converting them.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::value::Digest;

const MARK_BYTES: usize = 14;

#[derive(Debug, Clone, Copy)]
pub struct Mark {
    /// [`Digest::tag`] of the field's name.
    pub tag: u32,
    /// What the source last said.
    pub source: Digest,
    /// 0 if no run has written the field, 1 for the link's `born`, and from 2 on a position in its `writers`.
    pub writer: u16,
}

/// Each is a [`Mark`]'s fields, little-endian.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Marks(Vec<[u8; MARK_BYTES]>);

impl Marks {
    pub fn get(&self, tag: u32) -> Option<Mark> {
        self.position(tag).map(|position| Mark::unpack(&self.0[position]))
    }

    pub fn put(&mut self, mark: Mark) {
        let position = self.position(mark.tag).unwrap_or_else(|| {
            self.0.push([0; MARK_BYTES]);
            self.0.len() - 1
        });
        mark.pack_into(&mut self.0[position]);
    }

    pub fn remove(&mut self, tag: u32) {
        self.0.retain(|packed| Mark::unpack(packed).tag != tag);
    }

    pub fn has_writer(&self, writer: u16) -> bool {
        self.0.iter().any(|packed| Mark::unpack(packed).writer == writer)
    }

    pub fn reserve(&mut self, count: usize) {
        self.0.reserve(count);
    }

    fn position(&self, tag: u32) -> Option<usize> {
        self.0.iter().position(|packed| Mark::unpack(packed).tag == tag)
    }
}

impl Mark {
    fn pack_into(self, packed: &mut [u8; MARK_BYTES]) {
        packed[..4].copy_from_slice(&self.tag.to_le_bytes());
        packed[4..12].copy_from_slice(&self.source.to_bytes());
        packed[12..].copy_from_slice(&self.writer.to_le_bytes());
    }

    fn unpack(&[a, b, c, d, source @ .., y, z]: &[u8; MARK_BYTES]) -> Self {
        Self {
            tag: u32::from_le_bytes([a, b, c, d]),
            source: Digest::from_bytes(source),
            writer: u16::from_le_bytes([y, z]),
        }
    }
}

impl Serialize for Marks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0.as_flattened())
    }
}

impl<'de> Deserialize<'de> for Marks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match <&[u8]>::deserialize(deserializer)?.as_chunks() {
            (marks, []) => Ok(Self(marks.to_vec())),
            _ => Err(D::Error::custom("a field's mark is cut off")),
        }
    }
}

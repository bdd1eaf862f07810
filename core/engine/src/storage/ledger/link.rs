//! The link between a key and its record, with what it remembers about each field.

use inlet_ports::RunId;
use inlet_value::{Digest, KeyHash, RecordId, RowKey, Stamp, Text, UuidStyle, Value};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::marks::{FieldMark, FieldMarks};
use crate::write::ownership::Baseline;

/// Ties a key to its record. A link whose record is gone means that the record was deleted here.
///
/// The fields that most links have in common come first, for prefix compression by
/// [`inlet_value::format::shared_start`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub entity: Text,
    pub state: LinkState,
    /// The run that created or adopted the record. It changes when a deleted record comes back.
    pub linked_by: RunId,
    pub created_by_inlet: bool,
    /// Only a seed has given the record values so far.
    pub seeded: bool,
    /// The source has listed the row together with a tombstone that has no stamp, so that tombstone is an old one.
    pub outlived_tombstone: bool,
    pub fields: FieldMarks,
    pub key: RowKey,
    pub id: RecordId,
    /// The row's change timestamp. Only kept if the mapping [needs it](inlet_plan::Mapping::keeps_stamps).
    pub stamp: Option<Stamp>,
    /// By tag, the digest of what the target stored, for the fields where that differs from what the source said.
    pub spelled: Vec<(u32, Digest)>,
    /// The runs that [`FieldMark::writer`] refers to, other than `linked_by`.
    pub writers: SmallVec<[RunId; 1]>,
    /// By tag, what the fields without a baseline held when the record was linked. Nulls are left out.
    pub unmapped: Vec<(u32, Digest)>,
    /// See [`crate::storage::staging::Mapped::aliases`].
    pub aliases: Vec<(Text, KeyHash)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum LinkState {
    Linked,
    /// Inlet deleted the record, and it comes back when the source lists it again.
    Deleted,
    /// Inlet marked the record as deleted. Holds the values that the delete marks replaced.
    SoftDeleted(Vec<(Text, Value)>),
    /// The key has no record, and any mapping may create one: someone has given up a record with other match values, or
    /// an undo has removed the one that a run had created. After an undo, [`Link::linked_by`] is the undo's id, which
    /// makes the other mappings' links outdated. See also [`Link::has_passed_on`].
    Undone,
}

impl Link {
    pub fn new(key: RowKey, entity: &str, id: RecordId, linked_by: RunId) -> Self {
        Self {
            key,
            entity: entity.into(),
            id,
            state: LinkState::Linked,
            linked_by,
            created_by_inlet: false,
            seeded: false,
            stamp: None,
            outlived_tombstone: false,
            fields: FieldMarks::default(),
            spelled: Vec::new(),
            writers: SmallVec::new(),
            unmapped: Vec::new(),
            aliases: Vec::new(),
        }
    }

    /// The link as a new key takes it over, without what it remembers of the former key's row.
    #[must_use]
    pub fn rekeyed(self, key: RowKey) -> Self {
        Self { key, stamp: None, outlived_tombstone: false, ..self }
    }

    pub fn is_linked(&self) -> bool {
        self.state == LinkState::Linked
    }

    /// Whether Inlet has removed the record from the target.
    pub fn is_removed(&self) -> bool {
        matches!(self.state, LinkState::Deleted | LinkState::Undone)
    }

    /// Whether the key's record has passed to a new key. The link then has that key and names no record. Like that of an
    /// undone create, it outdates the other mappings' links for this key, so that none of them deletes the record.
    pub fn has_passed_on(&self) -> bool {
        self.state == LinkState::Undone && self.id.as_str().is_empty()
    }

    pub fn was_created_by(&self, run: &RunId) -> bool {
        self.created_by_inlet && self.linked_by == *run
    }

    pub fn baseline(&self, tag: u32) -> Option<Baseline> {
        self.fields
            .get(tag)
            .map(|FieldMark { source, .. }| Baseline::new(source, look_up(&self.spelled, tag).unwrap_or(source)))
    }

    pub fn writer(&self, tag: u32) -> Option<&RunId> {
        match self.fields.get(tag)?.writer {
            0 => None,
            1 => Some(&self.linked_by),
            later => self.writers.get(usize::from(later) - 2),
        }
    }

    /// Sets a field's baseline, and its last writer if there is a new one.
    pub fn set(&mut self, tag: u32, baseline: Baseline, writer: Option<&RunId>) {
        let writer = writer.map(|run| self.number_of(run)).or_else(|| Some(self.fields.get(tag)?.writer));
        self.fields.put(FieldMark { tag, source: baseline.source, writer: writer.unwrap_or(0) });
        replace(&mut self.spelled, tag, Some(baseline.stored()).filter(|stored| *stored != baseline.source));
    }

    /// Sets the fields that are written as the record is created, by tag.
    pub fn set_at_birth(&mut self, fields: impl ExactSizeIterator<Item = (u32, Digest)>) {
        self.fields = FieldMarks::of(fields.map(|(tag, source)| FieldMark { tag, source, writer: 1 }));
    }

    pub fn set_unmapped(&mut self, tag: u32, digest: Digest) {
        replace(&mut self.unmapped, tag, Some(digest).filter(|digest| *digest != Digest::NULL));
    }

    pub fn forget(&mut self, tag: u32) {
        self.fields.remove(tag);
        replace(&mut self.spelled, tag, None);
    }

    /// What the field held when Inlet last wrote it or, if it never has, when the record was linked.
    pub fn last_known(&self, tag: u32) -> Digest {
        self.baseline(tag).map(Baseline::stored).or_else(|| look_up(&self.unmapped, tag)).unwrap_or(Digest::NULL)
    }

    /// Whether the field holds what it held, in any spelling that Inlet has read it in: a UUID may have lost its hyphens
    /// since, and an epoch time was a number until its column's spelling was known.
    pub fn knows(&self, tag: u32, value: &Value) -> bool {
        let former = || match value {
            Value::Text(text) => UuidStyle::Hyphenated.respell(text).map(Value::Text),
            Value::Instant(instant) => Some(instant.timestamp_millis().into()),
            _ => None,
        };
        let known = self.last_known(tag);
        value.digest() == known || former().is_some_and(|former| former.digest() == known)
    }

    /// Takes over the present spelling of a value that it [knows](Self::knows).
    pub fn follow_spelling(&mut self, tag: u32, value: &Value) {
        let digest = value.digest();
        match self.baseline(tag) {
            _ if digest == self.last_known(tag) || !self.knows(tag, value) => {}
            Some(last) if last.source == last.stored() => self.set(tag, Baseline::new(digest, digest), None),
            Some(last) => self.set(tag, Baseline::new(last.source, digest), None),
            None => self.set_unmapped(tag, digest),
        }
    }

    /// The run's number for [`FieldMark::writer`]. A new run reuses the position of one that no field refers to any
    /// more, so that `writers` never outgrows the fields.
    fn number_of(&mut self, run: &RunId) -> u16 {
        if *run == self.linked_by {
            return 1;
        }
        let is_free = |position: &usize| !self.fields.has_writer(*position as u16 + 2);
        let position = self.writers.iter().position(|writer| writer == run);
        let position = position.or_else(|| (0..self.writers.len()).find(is_free)).unwrap_or(self.writers.len());
        match self.writers.get_mut(position) {
            Some(writer) => writer.clone_from(run),
            None => self.writers.push(run.clone()),
        }
        position as u16 + 2
    }
}

fn look_up(by_tag: &[(u32, Digest)], tag: u32) -> Option<Digest> {
    by_tag.iter().find(|(other, _)| *other == tag).map(|(_, digest)| *digest)
}

/// Sets or removes a digest. Keeps the list sorted, so that links with the same content compare equal.
fn replace(by_tag: &mut Vec<(u32, Digest)>, tag: u32, digest: Option<Digest>) {
    by_tag.retain(|(other, _)| *other != tag);
    if let Some(digest) = digest {
        by_tag.insert(by_tag.partition_point(|(other, _)| *other < tag), (tag, digest));
    }
}

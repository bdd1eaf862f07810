//! What a write is meant to do, and what became of it.

use inlet_plan::{Entity, Field};
use inlet_ports::{Record, Write};
use inlet_value::{Digest, KeyHash, Text, Value};
use serde::{Deserialize, Serialize};

use crate::storage::ledger::{Counted, KeyIssues, Link};
use crate::write::ownership::Baseline;

const MAX_ABRIDGED: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub struct Intent {
    pub hash: KeyHash,
    pub action: IntendedWrite,
    pub counted: Counted,
    pub before: Option<Box<Link>>,
    /// The link to store if the write takes effect. It also identifies the record.
    pub after: Link,
    /// The key's open items before the write. An undo restores them, since the source may not send the row again.
    pub issues: Option<Box<KeyIssues>>,
    /// The write is part of an undo, so its values are not the source's.
    pub reverts: bool,
    pub marks: Marks,
}

/// What the journal needs of the marks in an intent's links. Most of an update's are the same before and after, and
/// would make up most of its journal.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Marks {
    All,
    /// The ledger has the marks of `before`, so the journal leaves out those that stay.
    Changed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum IntendedWrite {
    /// Where the target assigns the id, `found_by` has the match values that find the record if the answer is lost.
    Create {
        found_by: Vec<(Text, Value)>,
    },
    Update(Vec<FieldChange>),
    Delete {
        image: Value,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FieldChange {
    pub field: Text,
    pub before: Value,
    pub after: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum WriteResult {
    Applied,
    /// The target assigned the id or stored other values than it was sent. This link replaces the intended one.
    AppliedAs(Box<Link>),
    Stale,
    Refused(String),
}

impl Intent {
    /// `before` and `after` as the journal stores them, if that is without some marks.
    pub(super) fn abridged(&self) -> Option<[Link; 2]> {
        let (Marks::Changed, IntendedWrite::Update(changes), Some(before)) = (self.marks, &self.action, &self.before)
        else {
            return None;
        };
        let stays = before.is_linked() && self.after.is_linked() && before.id == self.after.id;
        // With many changes there is little to leave out.
        let tags: Vec<_> = changes.iter().map(|change| Digest::tag(&change.field)).take(MAX_ABRIDGED + 1).collect();
        let marks = (stays && tags.len() <= MAX_ABRIDGED).then(|| before.fields.differences(&self.after.fields, &tags));
        let [old, new] = marks.flatten()?;
        Some([Link { fields: old, ..Link::clone(before) }, Link { fields: new, ..self.after.clone() }])
    }

    pub(super) fn link_after<'a>(&'a self, write_result: &'a WriteResult) -> Option<&'a Link> {
        match write_result {
            WriteResult::Applied => Some(&self.after),
            WriteResult::AppliedAs(link) => Some(link),
            WriteResult::Stale | WriteResult::Refused(_) => None,
        }
    }

    pub(super) fn found_by(&self) -> &[(Text, Value)] {
        match &self.action {
            IntendedWrite::Create { found_by } => found_by,
            _ => &[],
        }
    }

    /// Records in the link what the target actually stored, so that a difference isn't mistaken for a local edit.
    pub(super) fn as_stored(&self, entity: &Entity, write: &Write, stored: &Record) -> WriteResult {
        let mut link = Link { id: stored.id.clone(), ..self.after.clone() };
        for (position, field) in
            entity.fields.iter().enumerate().filter(|(at, _)| !self.reverts && !entity.is_bookkeeping(*at))
        {
            let tag = Digest::tag(&field.name);
            if let Write::Update { seen, set } = write {
                let was_written = set.iter().any(|(written, _)| *written == position);
                if !was_written && seen.values[position].digest() != link.last_known(tag) {
                    continue;
                }
            }
            let digest = stored.values[position].digest();
            match link.baseline(tag) {
                Some(baseline) => link.set(tag, Baseline::new(baseline.source, digest), None),
                None => link.set_unmapped(tag, digest),
            }
        }
        match write {
            Write::Create { .. } => stored.unlisted.iter().for_each(|column| link.note_unlisted(column)),
            Write::Update { .. } => stored.unlisted.iter().for_each(|column| link.note_side_effect(column)),
            Write::Delete { .. } | Write::Restore { .. } => {}
        }
        if link == self.after { WriteResult::Applied } else { WriteResult::AppliedAs(Box::new(link)) }
    }

    /// Whether a write whose answer was lost took effect, judging by the record as it is now. An update in doubt counts
    /// as not applied: deciding it again writes what is missing, and at worst opens a conflict.
    pub(super) fn write_result_given(&self, entity: &Entity, record: Option<Record>) -> WriteResult {
        match (&self.action, record) {
            (IntendedWrite::Create { .. }, Some(record)) if !self.is_another_steps(entity, &record) => {
                let mut link = Link { id: record.id, ..self.after.clone() };
                // Only computed columns are noted. Any other may hold an edit that was made since the create.
                let filled = record.unlisted.iter().filter(|it| it.is_computed && !self.reverts);
                filled.for_each(|column| link.note_unlisted(column));
                // The record may still be another writer's, so a value that it lacks is written, as in any adoption.
                let lacking =
                    entity.fields.iter().zip(&record.values).filter(|(_, value)| value.is_null() && !self.reverts);
                for tag in lacking.map(|(field, _)| Digest::tag(&field.name)) {
                    if link.baseline(tag).is_some_and(|sent| sent.source != Digest::NULL) {
                        link.forget(tag);
                    }
                }
                WriteResult::AppliedAs(Box::new(link))
            }
            (IntendedWrite::Delete { .. }, None) => WriteResult::Applied,
            (IntendedWrite::Delete { .. }, Some(record)) if self.has_passed_on(entity, &record) => WriteResult::Applied,
            (IntendedWrite::Update(changes), Some(record)) => {
                let now =
                    |change: &FieldChange| entity.position(&change.field).map(|field| record.values[field].digest());
                let some_arrived = changes.iter().any(|change| now(change) == Some(change.after.digest()));
                let some_missing = changes.iter().any(|change| now(change) == Some(change.before.digest()));
                if some_arrived && !some_missing { WriteResult::Applied } else { WriteResult::Stale }
            }
            _ => WriteResult::Stale,
        }
    }

    /// Whether another writer has created the record for the same key: the record lacks some values of this create, and
    /// shares none with it but the key. Neither an edit nor the target would explain that: edits leave values behind,
    /// and a target that respells or drops some values keeps others.
    fn is_another_steps(&self, entity: &Entity, record: &Record) -> bool {
        let is_key = |field: &Field, value: &Value| match self.found_by() {
            [] => self.after.key.parts().any(|part| part == value.to_key_text()),
            found_by => found_by.iter().any(|(name, _)| *name == field.name),
        };
        let fields = entity.fields.iter().zip(&record.values).filter(|(field, value)| !is_key(field, value));
        let sent =
            fields.filter_map(|(field, value)| Some((self.after.baseline(Digest::tag(&field.name))?.source, value)));
        let sent: Vec<_> = sent.filter(|(sent, _)| *sent != Digest::NULL).collect();
        !self.reverts
            && sent.iter().any(|(_, value)| value.is_null())
            && sent.iter().all(|(sent, value)| *sent != value.digest())
    }

    /// Whether the deleted record's id now belongs to another record, whose match values differ and don't contain the
    /// key.
    fn has_passed_on(&self, entity: &Entity, record: &Record) -> bool {
        let (link, looked_up) = (&self.after, || entity.lookups.iter().flatten().copied());
        let is_other =
            |field: usize| record.values[field].digest() != link.last_known(Digest::tag(&entity.fields[field].name));
        let has_part = |part: &str| looked_up().any(|field| record.values[field].to_key_text() == part);
        record.id.derived_from() != Some(self.hash) && looked_up().any(is_other) && !link.key.parts().all(has_part)
    }
}

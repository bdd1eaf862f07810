//! What a mapping takes from its own connector, and the entities that it names.

use std::sync::Arc;

use inlet_plan::{Importer, Stream};
use inlet_value::Digest;

use super::composite::{CompositeType, MAX_NESTING};
use super::{Missing, WrittenMapping};
use crate::entity::CheckedEntity;
use crate::names::Declared;
use crate::report::{Report, listing};
use crate::stream::CheckedStream;

/// What a mapping can refer to. Entities outlive the check of its connector.
pub struct Surroundings<'a, 'connector> {
    pub entities: &'a Declared<CheckedEntity<'a>>,
    pub streams: &'connector Declared<CheckedStream<'connector>>,
    pub importers: &'connector Declared<Option<Importer>>,
    /// The connector's mappings.
    pub mappings: &'connector [&'a WrittenMapping],
}

pub struct MappingOutline<'a> {
    pub written: &'a WrittenMapping,
    pub(super) importer: Option<Importer>,
    pub(super) reading: Option<OutlinedStream>,
    pub(super) tombstones: Option<OutlinedStream>,
    /// Its `entity`, then the entities that it routes to. Empty for a composite, or if a mistake leaves one unknown.
    pub(super) entities: Vec<&'a CheckedEntity<'a>>,
    pub(super) declared_entities: &'a Declared<CheckedEntity<'a>>,
}

/// A stream as one mapping reads it.
pub(super) struct OutlinedStream {
    pub stream: Arc<Stream>,
    pub digest: Digest,
    pub scope: Digest,
}

impl WrittenMapping {
    pub fn outline<'a>(&'a self, around: &Surroundings<'a, '_>, report: &mut Report) -> MappingOutline<'a> {
        let importer = self.find_importer(around.importers, report).cloned();
        let reading = self.reading(around, 0, report);
        if reading.as_ref().is_some_and(|own| own.stream.is_log()) {
            let problem = "needs every row, which `files: new` never gives";
            self.group.refuse(problem, "Use `files: all`.", report);
            if self.missing.get() == Some(&Missing::Delete) && !self.composite.is_given() {
                self.missing.refuse(problem, "Use `deletes.marker`, or `files: newest` for whole lists.", report);
            }
        }
        let tombstones = self.tombstone().and_then(|tombstone| {
            let checked = around.streams.find(&tombstone.stream, report)?;
            let stream = checked.plan(tombstone.stream.at, report)?;
            if reading.as_ref().is_some_and(|own| own.stream.key == stream.key) {
                let help = "Every row would be deleted. Tell the deleted ones apart with `marker` instead.";
                report.add(tombstone.stream.at, "the tombstones are the mapping's own rows", help);
            }
            // A token brings each tombstone once, so one that wrongly loses against its row would never come again.
            let is_stamped = |stream: &Stream| stream.incremental.as_ref().is_some_and(|it| it.field.is_some());
            let has_token = stream.incremental.as_ref().is_some_and(|incremental| incremental.kind.is_token());
            if has_token && reading.as_ref().is_some_and(|own| !(is_stamped(&own.stream) && is_stamped(&stream))) {
                let help = "Name the change timestamps of both streams as `incremental.field`.";
                report.add(tombstone.stream.at, "nothing says whether a tombstone or its row is newer", help);
            }
            Some(OutlinedStream { stream, digest: checked.digest(), scope: checked.scope() })
        });
        let entities = self.find_entities(around.entities, report).unwrap_or_default();
        MappingOutline { written: self, importer, reading, tombstones, entities, declared_entities: around.entities }
    }

    fn find_importer<'a>(
        &self,
        importers: &'a Declared<Option<Importer>>,
        report: &mut Report,
    ) -> Option<&'a Importer> {
        if self.importer.is_given() {
            return importers.find(&self.importer, report)?.as_ref();
        }
        if importers.values().nth(1).is_some() {
            if !self.origin.is_doubtful {
                let keys = listing(importers.iter().map(|(key, _)| key), "or");
                report.add(
                    self.key.at,
                    "a mapping needs `importer`",
                    format!("The connector has several. Name {keys}."),
                );
            }
            return None;
        }
        importers.values().next()?.as_ref()
    }

    /// A child may be read over its parent's rows, and that one over its own parent's.
    fn reading(&self, around: &Surroundings, depth: usize, report: &mut Report) -> Option<OutlinedStream> {
        let checked = around.streams.find_or_namesake(&self.stream, &self.key, self.origin.is_doubtful, report)?;
        if self.timestamp_is_change.get() == Some(&false) && checked.lacks_stamp() {
            let help = "Name the stamp with `incremental: { field: … }` on the stream.";
            report.add(self.timestamp_is_change.name_at, "the stream's rows have no change stamp to ignore", help);
        }
        let at = self.stream.or(&self.key).at;
        let (digest, scope) = (checked.digest(), checked.scope());
        let on_its_own =
            |report: &mut Report| Some(OutlinedStream { stream: checked.plan(at, report)?, digest, scope });
        let Some(composite) = self.composite.get().filter(|_| checked.needs_parents()) else {
            return on_its_own(report);
        };
        let name = composite.parent().text().filter(|_| depth < MAX_NESTING)?;
        let Some(parent) = around.mappings.iter().find(|mapping| mapping.name() == name) else {
            return on_its_own(report);
        };
        let parents = parent.reading(around, depth + 1, report)?;
        let key = match composite.parent_key.get() {
            Some(key) => key.parts.clone(),
            None => parent.key_exprs(report)?.into_iter().filter(|part| !part.is_connection_key()).collect(),
        };
        Some(OutlinedStream {
            stream: checked.plan_under(Some((&parents.stream, &key)), at, report)?,
            digest: digest.then(parents.digest),
            scope: scope.then(parents.scope),
        })
    }

    fn find_entities<'a>(
        &self,
        entities: &'a Declared<CheckedEntity<'a>>,
        report: &mut Report,
    ) -> Option<Vec<&'a CheckedEntity<'a>>> {
        if self.composite.is_given() {
            return None;
        }
        let own = entities.find_or_namesake(&self.entity, &self.key, self.origin.is_doubtful, report);
        let routed = self.route.entities(entities, report);
        let mut all = vec![own?];
        for entity in routed? {
            if !all.iter().any(|known| std::ptr::eq(*known, entity)) {
                all.push(entity);
            }
        }
        Some(all)
    }
}

/// All the package's mappings.
pub(super) type MappingOutlines<'a> = Declared<MappingOutline<'a>>;

impl<'a> MappingOutline<'a> {
    pub(super) fn key(&self) -> &'a str {
        self.written.name()
    }

    pub(super) fn is(&self, kind: CompositeType) -> bool {
        self.written.composite.get().is_some_and(|composite| composite.kind.get() == Some(&kind))
    }

    pub(super) fn parent<'all>(&self, all: &'all MappingOutlines<'a>) -> Option<&'all Self> {
        all.get(self.written.composite.get()?.parent().text()?)
    }

    /// Itself, its parent, and so on. It ends early in a cycle.
    pub(super) fn lineage<'all>(&'all self, all: &'all MappingOutlines<'a>) -> impl Iterator<Item = &'all Self> {
        std::iter::successors(Some(self), |outline| outline.parent(all)).take(MAX_NESTING + 1)
    }

    /// The mapping whose records its rows end up in.
    pub(super) fn owner<'all>(&'all self, all: &'all MappingOutlines<'a>) -> Option<&'all Self> {
        self.lineage(all).find(|outline| !outline.written.composite.is_given())
    }

    pub(super) fn composites<'all>(&self, all: &'all MappingOutlines<'a>) -> impl Iterator<Item = &'all Self> {
        let key = self.written.key.text();
        all.values().filter(move |other| other.written.composite.get().is_some_and(|it| it.parent().text() == key))
    }

    /// Also false if a mistake leaves the answer unknown.
    pub(super) fn runs_apart_from(&self, other: &Self) -> bool {
        self.importer.as_ref().zip(other.importer.as_ref()).is_some_and(|(own, other)| own.key != other.key)
    }

    /// A digest of what its links are keyed by.
    pub(super) fn identity(&self) -> Digest {
        let entity = self.entities.first().map_or(Digest::NULL, |entity| entity.digest([]));
        self.written.key_parts.digest.then(entity)
    }
}

//! Turns the outlines of all a package's mappings into their part of the plan.

use std::collections::HashMap;
use std::sync::Arc;

use inlet_plan::{AbsentField, Entity, Importer, Mapping, WatermarkKind};
use inlet_value::Digest;

use super::composite::CompositeType;
use super::fields::ListedFields;
use super::isolation::isolate;
use super::order::run_order;
use super::outline::{MappingOutline, MappingOutlines};
use super::sharing::{FieldWriter, check_entity, lookups};
use crate::defaults;
use crate::entity::CheckedEntity;
use crate::names::Declared;
use crate::report::Report;

/// Keys that don't affect what is read or written, or whose effect enters the fingerprint separately.
const NOT_IN_FINGERPRINT: &[&str] = &[
    "key",
    "was",
    "importer",
    "stream",
    "entity",
    "fullEveryMinutes",
    "dependsOn",
    "deleteGuard",
    "stopOnSchemaChange",
    "health",
];

/// The importers and mappings are in run order.
pub struct Planned {
    pub entities: Vec<Arc<Entity>>,
    pub importers: Vec<Importer>,
    pub mappings: Vec<Arc<Mapping>>,
}

/// `is_whole` says that `outlines` has all the mappings that were written.
pub fn plan_mappings<'a>(
    outlines: Vec<MappingOutline<'a>>,
    is_whole: bool,
    entities: &Declared<CheckedEntity>,
    importers: &[Importer],
    target: Digest,
    report: &mut Report,
) -> Option<Planned> {
    let mut all = MappingOutlines::new("mapping", is_whole);
    for outline in outlines {
        let written = outline.written;
        all.declare(&written.key, outline, report);
    }
    let listed: HashMap<_, _> =
        all.values().filter_map(|outline| Some((outline.key(), outline.list_fields(&all, report)?))).collect();
    check_writers(&all, &listed, entities, report);
    let order = run_order(&all, importers, report);
    let mappings: Vec<_> =
        all.values().map(|outline| outline.plan(listed.get(outline.key()), &all, target, report)).collect();
    let mut mappings: Vec<Mapping> = mappings.into_iter().collect::<Option<_>>()?;
    isolate(&mut mappings, &all, report);

    let with_lookups = |entity: &CheckedEntity| {
        Arc::new(Entity { lookups: lookups(&entity.plan, &mappings), ..Entity::clone(&entity.plan) })
    };
    let entities: Vec<_> = entities.values().map(with_lookups).collect();
    mappings.iter_mut().for_each(|mapping| adopt_entities(mapping, &entities));
    let mappings: Vec<_> = mappings.into_iter().map(Arc::new).collect();
    Some(Planned {
        entities,
        importers: order.importers.iter().map(|position| importers[*position].clone()).collect(),
        mappings: order.mappings.iter().map(|position| mappings[*position].clone()).collect(),
    })
}

pub fn adopt_entities(mapping: &mut Mapping, entities: &[Arc<Entity>]) {
    if let Some(entity) = entities.iter().find(|entity| entity.key == mapping.entity.key && !mapping.is_child()) {
        mapping.entity = entity.clone();
    }
    for destination in mapping.route.iter_mut().flat_map(|route| &mut route.destinations) {
        adopt_entities(destination, entities);
    }
}

fn check_writers<'a>(
    all: &MappingOutlines<'a>,
    listed: &HashMap<&str, ListedFields<'a>>,
    entities: &Declared<CheckedEntity>,
    report: &mut Report,
) {
    let mut writers = Vec::new();
    for outline in all.values().filter(|outline| !outline.is(CompositeType::Merge)) {
        let mut writer = FieldWriter { outline, fields: Vec::new(), is_whole: true };
        let merges = outline.composites(all).filter(|composite| composite.is(CompositeType::Merge));
        for part in [outline].into_iter().chain(merges) {
            let own = listed.get(part.key());
            writer.is_whole &= own.is_some_and(|own| own.is_whole);
            let places = own.into_iter().flat_map(|own| own.names().filter_map(|name| Some((name, own.place(name)?))));
            writer.fields.extend(places.map(|(name, at)| (name.to_owned(), part.key(), at)));
        }
        for (child, array) in outline.composites(all).filter_map(|child| Some((child, child.array()?))) {
            writer.is_whole &= array.get().is_some_and(|name| outline.entities.iter().any(|entity| entity.has(name)));
            writer.fields.extend(array.cloned().map(|name| (name, child.key(), array.at)));
        }
        writer.check_parts_differ(report);
        writer.check_can_create(all, report);
        writers.push(writer);
    }
    let has_all = all.is_whole() && all.values().all(|it| it.owner(all).is_some_and(|it| !it.entities.is_empty()));
    for entity in entities.values() {
        let writes_it =
            |writer: &&FieldWriter| writer.outline.entities.iter().any(|other| other.plan.key == entity.plan.key);
        check_entity(entity, &writers.iter().filter(writes_it).collect::<Vec<_>>(), has_all, report);
    }
}

impl<'a> MappingOutline<'a> {
    /// `None` if its entity is unknown.
    fn list_fields(&self, all: &MappingOutlines<'a>, report: &mut Report) -> Option<ListedFields<'a>> {
        if self.is(CompositeType::Child) {
            return Some(ListedFields::new(self, &[], report));
        }
        let owner = if self.is(CompositeType::Merge) { self.parent(all)? } else { self };
        let own = owner.entities.first()?;
        for rule in self.written.fields.values() {
            rule.kind.refuse("is only for the fields of a child", "The entity gives this field's type.", report);
        }
        if !self.is(CompositeType::Merge) {
            return Some(ListedFields::new(self, &self.entities, report));
        }
        let mut listed = ListedFields::new(self, &[own], report);
        // Only the base mapping writes the base's key fields.
        let is_base_key =
            |name: &str| owner.written.key_parts.values().any(|it| it.field.get().is_some_and(|it| it == name));
        listed.matched.retain(|name, _| !is_base_key(name));
        listed.mapped.retain(|name, _| !is_base_key(name));
        for (name, at) in listed.names().filter_map(|name| Some((name, listed.place(name)?))) {
            let kind = |entity: &CheckedEntity| Some(entity.plan.field(name)?.kind.clone());
            if let Some(other) = owner.entities.iter().find(|other| kind(other).is_some() && kind(other) != kind(own)) {
                let message = format!("`{name}` has another type in `{}` than in `{}`", other.plan.key, own.plan.key);
                report.add(at, message, "Give a merged field one type in all the entities that its base routes to.");
            }
        }
        Some(listed)
    }

    fn plan(
        &self,
        listed: Option<&ListedFields>,
        all: &MappingOutlines<'a>,
        target: Digest,
        report: &mut Report,
    ) -> Option<Mapping> {
        let written = self.written;
        written.check_has_key(report);
        let composite = self.plan_composite(all, report);
        let derive = written.plan_derive(report);
        let group = written.group.get().and_then(|group| group.plan(report));
        let deletes = self.plan_deletes(composite.as_ref().map(|composite| &composite.link[..]), report);
        let health =
            written.health.over(self.importer.as_ref().map(|importer| importer.health).unwrap_or_default(), report);

        let listed = listed?;
        if written.route.get().is_some_and(|route| !route.check_size(self.entities.len(), report)) {
            return None;
        }
        let entities = match written.composite.get().and_then(|composite| composite.kind.get()) {
            None => self.entities.iter().map(|entity| entity.plan.clone()).collect(),
            Some(CompositeType::Merge) => vec![self.parent(all)?.entities.first()?.plan.clone()],
            Some(CompositeType::Child) => vec![Arc::new(self.synthetic_entity(listed, all, report))],
        };
        let shapes: Vec<_> = (entities.into_iter())
            .map(|entity| (listed.rules(self, &entity, all, report), listed.candidates(&entity, report), entity))
            .collect();

        let (importer, reading) = (self.importer.as_ref()?, self.reading.as_ref()?);
        let fingerprint = self.fingerprint(listed, reading.digest, target, all).to_string();
        let mut destinations = shapes.into_iter().map(|((key_parts, rules), candidates, entity)| Mapping {
            key: self.key().into(),
            origin: self.key().into(),
            was: written.was.text().map(Into::into),
            former_matches: Vec::new(),
            importer: importer.key.clone(),
            connector: importer.connector.clone(),
            stream: reading.stream.clone(),
            entity,
            key_parts,
            rules,
            condition: written.condition.cloned(),
            write: written.write.cloned().unwrap_or(defaults::WRITE),
            absent_field: written.absent_field.cloned().unwrap_or(
                if reading.stream.has_watermark_of(&WatermarkKind::DeltaLink) && reading.stream.parents().is_none()
                    || reading.stream.joins_tables()
                {
                    AbsentField::Keep
                } else {
                    defaults::ABSENT_FIELD
                },
            ),
            timestamp_is_change: written.timestamp_is_change.cloned().unwrap_or(defaults::TIMESTAMP_IS_CHANGE),
            full_every: self.full_every(&reading.stream),
            fingerprint: fingerprint.clone(),
            scope: reading.scope.to_string(),
            candidates,
            derive: derive.clone(),
            group: group.clone(),
            seeds: Vec::new(),
            route: None,
            composite: composite.clone(),
            deletes: deletes.clone(),
            stop_on_schema_change: written.stop_on_schema_change.cloned().unwrap_or(defaults::STOP_ON_SCHEMA_CHANGE),
            health,
        });
        let mut mapping = destinations.next()?;
        mapping.route = written.route.get().and_then(|route| route.plan(destinations.collect(), report));
        let references = listed.mapped.iter().filter(|(_, rule)| rule.refers());
        let has_all_rules = listed.is_whole
            && written.key_length() == Some(mapping.key_parts.len())
            && references
                .filter_map(|(name, _)| mapping.entity.position(name))
                .all(|field| mapping.rules.iter().any(|rule| rule.field == field && rule.reference.is_some()));
        if has_all_rules && !written.composite.is_given() {
            mapping.seeds = written.plan_seeds(&mapping, report);
        }
        Some(mapping)
    }

    fn fingerprint(&self, listed: &ListedFields, stream: Digest, target: Digest, all: &MappingOutlines<'a>) -> Digest {
        let written = self.written;
        let touched = |entity: &&CheckedEntity| match written.is_replace() {
            true => entity.digest(entity.fields.iter().map(|field| field.written.name.as_str())),
            false => entity.digest(listed.names()),
        };
        let array = self.array().and_then(|array| array.cloned());
        let entities: Vec<_> = match self.parent(all) {
            None => self.entities.iter().map(touched).collect(),
            Some(base) if self.is(CompositeType::Merge) => base.entities.iter().map(touched).collect(),
            Some(parent) => parent.entities.iter().map(|entity| entity.digest(array.as_deref())).collect(),
        };
        // Referenced ids and child sets depend on the keys of these mappings.
        let referents = written.fields.values().filter_map(|rule| rule.referent(all));
        let neighbours = self.parent(all).into_iter().chain(referents).map(MappingOutline::identity);
        let attachments = self.parent(all).map(|_| self).into_iter().chain(self.composites(all));
        [stream]
            .into_iter()
            .chain(entities)
            .chain([target])
            .chain(self.tombstones.as_ref().map(|tombstones| tombstones.digest))
            .chain(neighbours)
            .chain(attachments.map(|composite| composite.attachment(all)))
            .fold(written.origin.digest_without(NOT_IN_FINGERPRINT), Digest::then)
    }
}

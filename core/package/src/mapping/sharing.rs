//! The checks that span the mappings of one entity.

use std::collections::{BTreeSet, HashMap, HashSet};

use inlet_plan::{Entity, Mapping};

use super::outline::{MappingOutline, MappingOutlines};
use crate::entity::CheckedEntity;
use crate::report::{Report, TextSpan, listing};

/// A mapping together with its composites.
pub(super) struct FieldWriter<'all, 'a> {
    pub outline: &'all MappingOutline<'a>,
    /// Each field, with the mapping that writes it and the position of that rule.
    pub fields: Vec<(String, &'a str, TextSpan)>,
    /// False if a mistake leaves it unknown which fields are written.
    pub is_whole: bool,
}

impl<'a> FieldWriter<'_, 'a> {
    /// Within one write, a field can only have one value.
    pub fn check_parts_differ(&self, report: &mut Report) {
        let mut writers = HashMap::new();
        for (field, mapping, at) in &self.fields {
            if let Some(first) = writers.insert(field, mapping) {
                report.add(*at, format!("`{first}` writes the field `{field}` already"), "Keep it in one of the two.");
            }
        }
    }

    pub fn check_can_create(&self, all: &MappingOutlines<'a>, report: &mut Report) {
        let is_patch = |part: &MappingOutline<'a>| part.written.composite.is_given() && !part.is_embedded(all);
        for (field, _, at) in self.fields.iter().filter(|(_, mapping, _)| all.get(mapping).is_some_and(is_patch)) {
            if self.outline.entities.iter().any(|entity| entity.requires(field)) {
                let message = format!("`{field}` is required, but is patched in only after the record is created");
                report.add(*at, message, "Remove `required`, or embed the rows within the parent's importer.");
            }
        }
    }

    fn names<'b>(&'b self, entity: &'b CheckedEntity) -> impl Iterator<Item = &'b str> {
        self.fields.iter().map(|(name, ..)| name.as_str()).filter(|name| entity.has(name))
    }
}

/// `has_all` says that no mapping that might write the entity is missing from `writers`.
pub(super) fn check_entity(entity: &CheckedEntity, writers: &[&FieldWriter], has_all: bool, report: &mut Report) {
    let written: BTreeSet<_> = writers.iter().flat_map(|writer| writer.names(entity)).collect();
    check_replacing(entity, writers, &written, report);
    check_delete_marks(entity, writers, report);
    check_bookkeeping(entity, writers, report);
    if has_all && !report.is_unfinished && !writers.is_empty() && writers.iter().all(|writer| writer.is_whole) {
        check_required(entity, &written, report);
    }
}

fn check_required(entity: &CheckedEntity, written: &BTreeSet<&str>, report: &mut Report) {
    let is_set = |name: &str| entity.plan.set_on_create().any(|(field, _)| entity.plan.fields[*field].name == name);
    for field in &entity.fields {
        if field
            .plan
            .as_ref()
            .is_some_and(|field| field.required && !written.contains(&*field.name) && !is_set(&field.name))
        {
            let message = format!("no mapping writes the required field `{}`", field.written.name);
            let help = "No record could be created. Map the field, with a `default` if need be, or remove `required`.";
            report.add(field.written.name_at, message, help);
        }
    }
}

/// Reports `write: replace` where two mappings would undo each other's work in every run.
fn check_replacing(entity: &CheckedEntity, writers: &[&FieldWriter], written: &BTreeSet<&str>, report: &mut Report) {
    for writer in writers.iter().filter(|writer| writer.is_whole && writer.outline.written.is_replace()) {
        let own = writer.names(entity).collect();
        let cleared: Vec<_> = written.difference(&own).copied().collect();
        if !cleared.is_empty() {
            let message = format!("`replace` would clear {}, which another mapping writes", listing(cleared, "and"));
            report.add(writer.outline.written.write.at, message, "Use `write: patch`, or map the same fields in both.");
        }
    }
}

/// No mapping may write a soft-delete field: its record would count as deleted, and be skipped from then on.
fn check_delete_marks(entity: &CheckedEntity, writers: &[&FieldWriter], report: &mut Report) {
    let is_mark = |name: &str| entity.plan.on_delete.iter().any(|(field, _)| entity.plan.fields[*field].name == name);
    for (name, _, at) in writers.iter().flat_map(|writer| &writer.fields).filter(|(name, ..)| is_mark(name)) {
        let message =
            format!("`{name}` marks the deleted records of `{}`, so no mapping can write it", entity.plan.key);
        report.add(*at, message, "Use `deletes: { marker: … }` for rows that the source has deleted.");
    }
}

fn check_bookkeeping(entity: &CheckedEntity, writers: &[&FieldWriter], report: &mut Report) {
    let is_set = |name: &str| entity.plan.position(name).is_some_and(|field| entity.plan.is_bookkeeping(field));
    for (name, _, at) in writers.iter().flat_map(|writer| &writer.fields).filter(|(name, ..)| is_set(name)) {
        let message =
            format!("`onCreate` or `onUpdate` of `{}` sets `{name}`, so no mapping can write it", entity.plan.key);
        report.add(*at, message, "Keep it in one of the two.");
    }
}

/// Each set of match fields, each candidate and each `by` of a `lookup` once, in the order of its first use.
pub(super) fn lookups(entity: &Entity, mappings: &[Mapping]) -> Vec<Vec<usize>> {
    let mut seen = HashSet::new();
    let owners = mappings.iter().filter(|mapping| mapping.composite.is_none()).flat_map(Mapping::destinations);
    let looked_up = mappings.iter().flat_map(Mapping::lookups).filter(|lookup| lookup.entity == entity.key);
    owners
        .filter(|mapping| mapping.entity.key == entity.key)
        .flat_map(|mapping| {
            // With the tenant first, the index also finds a connection's records.
            let (mut matched, tenant) = (mapping.match_fields(), mapping.tenant_part().unwrap_or(0));
            matched.get_mut(..=tenant).into_iter().for_each(|fields| fields.rotate_right(1));
            [matched].into_iter().chain(mapping.candidates.iter().map(|it| mapping.candidate_fields(it.field)))
        })
        .chain(looked_up.filter_map(|lookup| lookup.fields().map(|name| entity.position(name)).collect()))
        .filter(|fields| seen.insert(fields.iter().copied().collect::<BTreeSet<_>>()))
        .collect()
}

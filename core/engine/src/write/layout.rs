//! How the package's mappings divide an entity's fields among them.

use std::sync::Arc;

use inlet_plan::{Entity, MappedField, Mapping, Plan, Policy};
use inlet_ports::{Record, TableRules};
use inlet_value::{Digest, Instant, Result, Value};

use super::bookkeeping::value_of;
use crate::storage::ledger::Link;

pub struct EntityLayout {
    pub entity: Arc<Entity>,
    /// Per field.
    pub tags: Vec<u32>,
    /// Per field, each mapping that writes it, and by which policy.
    pub writers: Vec<Vec<(String, Policy)>>,
    /// What a soft delete sets, and whether that is the time of the delete.
    pub delete_marks: Vec<(usize, Value, bool)>,
}

impl EntityLayout {
    pub fn new(plan: &Plan, entity: &Arc<Entity>, now: Instant) -> Result<Self> {
        Self::in_table(plan, entity, &TableRules::default(), now)
    }

    /// With the delete marks as their columns hold them.
    pub fn in_table(plan: &Plan, entity: &Arc<Entity>, rules: &TableRules, now: Instant) -> Result<Self> {
        let mut writers = vec![Vec::new(); entity.fields.len()];
        for MappedField { field, mapping, policy } in plan.writers_of(entity) {
            writers[field].push((mapping.key.clone(), policy));
        }
        let mark = |it: &(usize, inlet_expr::Expr)| Ok((it.0, value_of(entity, rules, it, now)?, it.1.reads_clock()));
        Ok(Self {
            entity: entity.clone(),
            tags: entity.fields.iter().map(|field| Digest::tag(&field.name)).collect(),
            writers,
            delete_marks: entity.on_delete.iter().map(mark).collect::<Result<_>>()?,
        })
    }

    /// The fields that Inlet never writes, which belong to the application.
    pub fn unmapped(&self) -> impl Iterator<Item = usize> {
        let is_set = |field: usize| self.entity.is_delete_mark(field) || self.entity.is_bookkeeping(field);
        (0..self.tags.len()).filter(move |field| self.writers[*field].is_empty() && !is_set(*field))
    }

    /// The record's values in the fields that only the link's mapping writes, each with what that has stored there.
    pub fn exclusive_values<'a>(
        &'a self,
        link: &'a Link,
        record: &'a Record,
    ) -> impl Iterator<Item = (Digest, &'a Value)> {
        let fields =
            self.tags.iter().zip(&self.writers).zip(&record.values).filter(|((_, writers), _)| writers.len() == 1);
        fields.filter_map(|((tag, _), value)| Some((link.baseline(*tag)?.stored(), value)))
    }

    /// Whether the record bears the marks of a soft delete, whoever made it.
    pub fn is_marked_deleted(&self, record: &Record) -> bool {
        let is_set = |(field, value, is_time): &(usize, Value, bool)| match is_time {
            true => !record.values[*field].is_empty(),
            false => record.values[*field] == *value,
        };
        !self.delete_marks.is_empty() && self.delete_marks.iter().all(is_set)
    }
}

/// Per rule, whether a difference in its field is no reason to write: a bare `now()`, which differs on every run,
/// and the change stamp under `timestampIsChange: false`.
pub fn passive_rules(mapping: &Mapping) -> Vec<bool> {
    let stamp = mapping.stream.incremental.as_ref().and_then(|incremental| incremental.field.as_ref());
    let stamp = stamp.filter(|_| !mapping.timestamp_is_change).map(|stamp| stamp.paths());
    let is_passive = |expr: &inlet_expr::Expr| match expr.paths() {
        paths if paths.is_empty() => expr.reads_clock(),
        paths => Some(paths) == stamp,
    };
    mapping.rules.iter().map(|rule| rule.expr.as_ref().is_some_and(is_passive)).collect()
}

//! Seed records, which are listed in the package itself.

use std::collections::HashSet;

use inlet_plan::{Mapping, Reference, Rule, Seed};
use inlet_value::{FieldType, Value, staged_key};

use super::WrittenMapping;
use super::parts::{KeyEntry, KeyLiteral, KeyParts, KeyShape, count_of_parts, row_key};
use super::rule::{fit_constant, fit_either_way};
use crate::config_field::{ConfigField, Named};
use crate::grammar::{Written, keys};
use crate::report::Report;
use crate::tree::Node;

keys! {
    pub struct WrittenSeed is "a seed" {
        /// The record's key, as a row would give it; a list for several parts.
        Required "key" => key: KeyParts<KeyLiteral>,
        /// The values of the mapping's fields, by name. For a reference, give the key that it refers to.
        Optional "fields" => fields: Named<Node>,
    }
}

impl WrittenMapping {
    /// `mapping` has all its rules.
    pub(super) fn plan_seeds(&self, mapping: &Mapping, report: &mut Report) -> Vec<Seed> {
        let mut seen = HashSet::new();
        let mut seeds = Vec::new();
        for written in self.seeds.values() {
            let Some(seed) = written.plan(mapping, report) else { continue };
            if !seen.insert(seed.key.clone()) {
                report.add(written.key.at, format!("the key `{}` is seeded twice", seed.key), "Keep one of them.");
            }
            seeds.push(seed);
        }
        seeds
    }
}

impl WrittenSeed {
    fn plan(&self, mapping: &Mapping, report: &mut Report) -> Option<Seed> {
        let shape = KeyShape { length: mapping.key_parts.len(), tenant: mapping.tenant_part() };
        let parts = self.key.counted(Some(shape), "`match`", report)?;
        let before = report.count();
        let mut values: Vec<_> = mapping.rules.iter().map(default_of).collect();
        for (part, KeyLiteral(literal)) in mapping.key_parts.iter().zip(&parts) {
            let rule = &mapping.rules[part.rule];
            values[part.rule] = match part.expr.is_connection_key() && rule.reference.is_none() {
                true => literal.clone(),
                false => self.key_value(mapping, rule, literal, report).unwrap_or_default(),
            };
        }
        let names = || mapping.rules.iter().map(|rule| mapping.field_of(rule).name.as_str());
        for given in self.fields.entries() {
            let Some(position) = names().position(|name| name == given.name) else {
                unmapped(given, mapping, report);
                continue;
            };
            if mapping.tenant_rule() == Some(position) {
                given.refuse("is always the connection's own", "Remove it.", report);
            }
            let rule = &mapping.rules[position];
            let value = match &rule.reference {
                Some(reference) => referred(given, reference, report),
                None => fit_constant(given, mapping.field_of(rule), &rule.reading, report),
            };
            values[position] = value.unwrap_or_default();
        }
        let fields = mapping.rules.iter().map(|rule| mapping.field_of(rule)).zip(&values);
        let is_sound = report.count() == before && !self.fields.is_broken() && !self.origin.is_doubtful;
        for (field, _) in fields.filter(|(field, value)| is_sound && field.required && value.is_empty()) {
            let message = format!("the seed has no value for the required field `{}`", field.name);
            report.add(self.origin.at, message, "Add it under the seed's `fields`.");
        }
        Some(Seed { key: row_key(&parts), values })
    }

    fn key_value(&self, mapping: &Mapping, rule: &Rule, literal: &Value, report: &mut Report) -> Option<Value> {
        let field = mapping.field_of(rule);
        let text = literal.to_key_text();
        let translated = rule.map.iter().find(|(from, _)| *from == text).map(|(_, to)| to);
        if let Some(reference) = &rule.reference {
            return Some(single_key(reference, translated.unwrap_or(literal)));
        }
        let value = if field.kind == FieldType::Text { Value::from(&*text) } else { literal.clone() };
        match translated.cloned().map_or_else(|| fit_either_way(&rule.reading, &field.kind, value), Ok) {
            Ok(value) => return Some(value),
            Err(value_error) => {
                let message = format!("the seed's key doesn't fit the field `{}`: {}", field.name, value_error.cause);
                report.add(self.key.at, message, "Change the key, or the field's type.");
            }
        }
        None
    }
}

/// The key for a reference that is given by one value.
fn single_key(reference: &Reference, value: &Value) -> Value {
    let mut parts = vec![KeyLiteral(value.clone())];
    if let Some(tenant) = KeyShape::of(&reference.key).tenant.filter(|_| reference.key.len() == 2) {
        parts.insert(tenant, KeyLiteral::connection_key());
    }
    staged_key(&row_key(&parts))
}

fn default_of(rule: &Rule) -> Value {
    match (&rule.default, &rule.reference) {
        (Some(default), Some(reference)) if !default.is_empty() => single_key(reference, default),
        (Some(default), None) => default.clone(),
        _ => Value::Null,
    }
}

fn unmapped(given: &ConfigField<Node>, mapping: &Mapping, report: &mut Report) {
    let name = &given.name;
    if mapping.entity.position(name).is_none() {
        let names = mapping.rules.iter().map(|rule| mapping.field_of(rule).name.as_str());
        return report.unknown(given.name_at, "field", name, names);
    }
    let help = format!("Add `{{ target: {name}, default: null, policy: create }}` to the mapping's `fields`.");
    report.add(given.name_at, format!("a seed can't set `{name}`, which the mapping doesn't write"), help);
}

/// If the referenced key has several parts, a list is the parts of one key. Otherwise it is a list of keys.
fn referred(given: &ConfigField<Node>, reference: &Reference, report: &mut Report) -> Option<Value> {
    let node = given.get().filter(|node| !node.is_null())?;
    let shape = KeyShape::of(&reference.key);
    let length = shape.own_length();
    let mut key = |node: &Node| {
        let parts = shape.complete(KeyParts::<KeyLiteral>::read(node, report)?.parts, node.at, report);
        if parts.len() != shape.length {
            let message = format!("the key of `{}` has {}", reference.to.key(), count_of_parts(length));
            report.add(node.at, message, "Give a list with one entry for each part, in the order of `match`.");
        }
        Some(staged_key(&row_key(&parts)))
    };
    match node.items() {
        Some([]) => None,
        Some(items) if length == 1 || items[0].items().is_some() => {
            items.iter().map(&mut key).collect::<Option<_>>().map(Value::List)
        }
        _ => key(node),
    }
}

//! Where a stream's rows go.

use std::sync::Arc;

use indexmap::IndexMap;

use super::entity::CheckedEntity;
use super::grammar::{Choice, keys};
use super::names::{Declared, Key};
use super::report::{Report, Span, listing};
use super::rule::{WrittenRule, property};
use super::scalars::Minutes;
use super::slot::{List, Slot};
use super::stream::CheckedStream;
use crate::expr::Expr;
use crate::fit::Reading;
use crate::plan::{AbsentField, Connector, FieldType, Importer, KeyPart, Mapping, Policy, Rule, WriteMode};
use crate::value::Digest;

keys! {
    pub struct WrittenMapping is "a mapping" {
        /// Names the mapping. Its links to records are kept under this key, which is unique in the package.
        Required "key" => key: Key,
        /// The importer that runs it. Needed if the connector has several.
        Optional "importer" => importer: Key,
        /// The stream or action that is read. Default: the mapping's key.
        Optional "stream" => stream: Key,
        /// The entity that is written. Default: the mapping's key.
        Optional "entity" => entity: Key,
        /// The fields that together identify a row's record, as in `[{ field: number, expr: id }]`.
        Required "match" => key_parts: List<WrittenKeyPart>,
        /// The other fields that are written.
        Optional "fields" => fields: List<WrittenRule>,
        /// An expression that rows must meet. Others are skipped.
        Optional "where" => condition: Expr,
        /// When the source may write a field. Default: `protected`, or `source` with `write: replace`.
        Optional "policy" => policy: Policy,
        /// `patch` (default) touches mapped fields only. `replace` also clears the others.
        Optional "write" => write: WriteMode,
        /// What a property missing from a row does to its field. Default: `clear`.
        Optional "absentField" => absent_field: AbsentField,
        /// False skips the write when only the change stamp differs. Default: true.
        Optional "timestampIsChange" => timestamp_is_change: bool,
        /// Reads an incremental stream in full at this interval.
        Optional "fullEveryMinutes" => full_every: Minutes<1>,
        /// What happens to records that the source no longer lists. Default: `keep`.
        Optional "missing" => missing: Missing,
    }
    not built: [
        "candidates", "derive", "group", "seed", "route", "dependsOn", "stopOnSchemaChange", "composite", "deletes",
        "deleteGuard", "health",
    ]
}

/// The keys that say nothing about what is read or written, or whose subject is in the fingerprint by itself.
const NOT_IN_FINGERPRINT: &[&str] = &["key", "importer", "stream", "entity", "fullEveryMinutes"];

keys! {
    pub struct WrittenKeyPart is "an entry of `match`" {
        /// The entity's field that holds this part of the key.
        Required "field" => field: String,
        /// The part's value, as an expression over the row. Default: the property named like the field.
        Optional "expr" => expr: Expr,
    }
}

impl Choice for WriteMode {
    const WHAT: &str = "write mode";
    const WORDS: &[(&str, Self)] = &[("patch", Self::Patch), ("replace", Self::Replace)];
}

impl Choice for AbsentField {
    const WHAT: &str = "`absentField` setting";
    const WORDS: &[(&str, Self)] = &[("clear", Self::Clear), ("keep", Self::Keep)];
}

#[derive(Clone, Copy)]
pub enum Missing {
    Keep,
}

impl Choice for Missing {
    const WHAT: &str = "`missing` setting";
    const WORDS: &[(&str, Self)] = &[("keep", Self::Keep)];
    const NOT_BUILT: &[&str] = &["delete"];
}

/// What a mapping can refer to. Entities outlive the check of its connector.
pub struct Surroundings<'a, 'connector> {
    pub entities: &'a Declared<CheckedEntity<'a>>,
    pub target: Digest,
    pub connector: Option<&'connector Arc<Connector>>,
    pub streams: &'connector Declared<CheckedStream<'connector>>,
    pub importers: &'connector Declared<Option<Importer>>,
}

pub struct CheckedMapping<'a> {
    pub written: &'a WrittenMapping,
    pub entity: Option<&'a CheckedEntity<'a>>,
    /// The positions of the fields that it writes, unless a mistake leaves them open.
    pub writes: Option<Vec<usize>>,
    pub plan: Option<Mapping>,
}

/// The entries of `match` or of `fields`, by the position of their field.
type ByField<'a, T> = IndexMap<usize, &'a T>;

impl WrittenMapping {
    pub fn check<'a>(&'a self, around: &Surroundings<'a, '_>, report: &mut Report) -> CheckedMapping<'a> {
        let is_doubtful = self.origin.is_doubtful;
        let importer = self.find_importer(around.importers, report);
        let stream = around.streams.find_or_namesake(&self.stream, &self.key, is_doubtful, report);
        let stream_plan = stream.and_then(|stream| stream.plan(self.stream.or(&self.key).at, report));
        if self.timestamp_is_change.get() == Some(&false) && stream.is_some_and(CheckedStream::lacks_stamp) {
            let help = "Name the stamp with `incremental: { field: … }` on the stream.";
            report.add(self.timestamp_is_change.name_at, "the stream's rows have no change stamp to ignore", help);
        }
        if self.key_parts.get().is_some_and(|parts| parts.0.is_empty()) {
            let help = "Name the field that identifies a record, as in `[{ field: number, expr: id }]`.";
            report.add(self.key_parts.at, "`match` is empty", help);
        }
        let Some(entity) = around.entities.find_or_namesake(&self.entity, &self.key, is_doubtful, report) else {
            return CheckedMapping { written: self, entity: None, writes: None, plan: None };
        };

        let matched = by_field(&self.key_parts, |part| &part.field, entity, report);
        let mapped = by_field(&self.fields, |rule| &rule.target, entity, report);
        let (key_parts, rules) = self.rules(&matched, &mapped, entity, report);
        let writes: Vec<_> =
            matched.keys().filter(|field| !mapped.contains_key(*field)).chain(mapped.keys()).copied().collect();
        let is_whole =
            !is_doubtful && !matched.is_empty() && has_all(&matched, &self.key_parts) && has_all(&mapped, &self.fields);

        let (None | Some(Missing::Keep)) = self.missing.get();
        let touched = if self.is_replace() { (0..entity.fields.len()).collect() } else { writes.clone() };
        let plan = (|| {
            let digests = [stream?.digest(), entity.digest(touched), around.target];
            let fingerprint = digests.into_iter().fold(self.origin.digest_without(NOT_IN_FINGERPRINT), Digest::then);
            Some(Mapping {
                key: self.key.text()?.into(),
                importer: importer?.key.clone(),
                connector: around.connector?.clone(),
                stream: stream_plan?,
                entity: entity.plan.clone(),
                key_parts,
                rules,
                condition: self.condition.cloned(),
                write: self.write.cloned().unwrap_or(WriteMode::Patch),
                absent_field: self.absent_field.cloned().unwrap_or(AbsentField::Clear),
                timestamp_is_change: self.timestamp_is_change.cloned().unwrap_or(true),
                full_every: self.full_every.get().map(Minutes::duration),
                fingerprint: fingerprint.to_string(),
                scope: stream?.digest().to_string(),
                candidates: Vec::new(),
                derive: Vec::new(),
                group: None,
                seeds: Vec::new(),
                route: None,
                composite: None,
                deletes: Default::default(),
                stop_on_schema_change: true,
                health: importer?.health,
            })
        })();
        CheckedMapping { written: self, entity: Some(entity), writes: is_whole.then_some(writes), plan }
    }

    pub fn is_replace(&self) -> bool {
        self.write.get() == Some(&WriteMode::Replace)
    }

    fn find_importer<'a>(
        &self,
        importers: &'a Declared<Option<Importer>>,
        report: &mut Report,
    ) -> Option<&'a Importer> {
        if self.importer.is_given() {
            return importers.find(&self.importer, report)?.as_ref();
        }
        if importers.values().nth(1).is_some() && !self.origin.is_doubtful {
            let help =
                format!("The connector has several. Name {}.", listing(importers.iter().map(|(key, _)| key), "or"));
            report.add(self.key.at, "a mapping needs `importer`", help);
        }
        importers.values().next()?.as_ref()
    }

    /// The rules of the match fields come first, in their order.
    fn rules(
        &self,
        matched: &ByField<WrittenKeyPart>,
        mapped: &ByField<WrittenRule>,
        entity: &CheckedEntity,
        report: &mut Report,
    ) -> (Vec<KeyPart>, Vec<Rule>) {
        let policy = self.policy.cloned().unwrap_or(if self.is_replace() { Policy::Source } else { Policy::Protected });
        let mut key_parts = Vec::new();
        let mut rules = Vec::new();
        for (&position, part) in matched {
            let Some(field) = &entity.fields[position].plan else { continue };
            let listed = mapped.get(&position);
            let expr = part.expr.or(listed.map_or(&part.expr, |rule| &rule.expr));
            let at = if expr.is_given() { expr.at } else { part.field.at };
            let expr = if expr.is_given() { expr.cloned() } else { property(&field.name, at, report) };
            check_key_part(part, &field.kind, expr.as_ref(), at, report);
            key_parts.extend(expr.clone().map(|expr| KeyPart { expr, rule: rules.len() }));
            rules.push(match listed {
                Some(rule) => rule.check(position, field, expr.as_ref(), policy, report),
                None => Rule {
                    field: position,
                    expr,
                    map: Vec::new(),
                    default: None,
                    reading: Reading::default(),
                    policy,
                    reference: None,
                },
            });
        }
        for (&position, rule) in mapped.iter().filter(|(position, _)| !matched.contains_key(*position)) {
            let Some(field) = &entity.fields[position].plan else { continue };
            rules.push(rule.check(position, field, None, policy, report));
        }
        (key_parts, rules)
    }
}

fn check_key_part(part: &WrittenKeyPart, kind: &FieldType, expr: Option<&Expr>, expr_at: Span, report: &mut Report) {
    if matches!(kind, FieldType::Json | FieldType::Array) {
        let help = "Match on a field that holds a single value, such as a `text` or an `integer`.";
        report.add(part.field.at, "a `json` or `array` field can't identify a record", help);
    }
    if expr.is_some_and(Expr::reads_clock) {
        let help = "Every run would create the records anew. Use only the row's properties.";
        report.add(expr_at, "a key can't depend on `now()`", help);
    }
}

fn by_field<'a, T>(
    list: &'a Slot<List<T>>,
    name: fn(&T) -> &Slot<String>,
    entity: &CheckedEntity,
    report: &mut Report,
) -> ByField<'a, T> {
    let mut entries = ByField::new();
    for entry in list.values() {
        let Some(position) = entity.find(name(entry), report) else { continue };
        let Some(first) = entries.get(&position) else {
            entries.insert(position, entry);
            continue;
        };
        let at = name(entry).at;
        let help = format!("The first is on {}. Keep one of them.", report.place(name(first).at, at));
        report.add(at, format!("the field `{}` is written twice", entity.fields[position].written.name), help);
    }
    entries
}

fn has_all<T>(entries: &ByField<T>, list: &Slot<List<T>>) -> bool {
    !list.is_broken() && entries.len() == list.items().len()
}

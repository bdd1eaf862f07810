//! The fields that a mapping finds its records by, and those that it writes.

use indexmap::IndexMap;
use inlet_expr::Expr;
use inlet_plan::{Api, Candidate, Entity, Field, KeyPart, Rule};
use inlet_value::{FieldType, ParseOptions};

use super::WrittenMapping;
use super::composite::CompositeType;
use super::outline::{MappingOutline, MappingOutlines};
use super::parts::KeyShape;
use super::rule::{WrittenRule, property};
use crate::config_field::{ConfigField, List};
use crate::entity::CheckedEntity;
use crate::grammar::keys;
use crate::report::{Report, TextSpan};

keys! {
    pub struct WrittenKeyPart is "an entry of `match`" {
        /// The entity's field that holds this part of the key.
        Required "field" => field: String,
        /// The part's value, as an expression over the row. Default: the property named like the field.
        Optional "expr" => expr: Expr,
    }
}

/// The entries of `match`, `fields` and `candidates` that name a known field, by that name.
pub(super) struct ListedFields<'a> {
    pub matched: IndexMap<&'a str, &'a WrittenKeyPart>,
    pub mapped: IndexMap<&'a str, &'a WrittenRule>,
    candidates: Vec<(&'a str, &'a WrittenKeyPart)>,
    /// False if a mistake leaves it unknown which fields are written.
    pub is_whole: bool,
}

impl<'a> ListedFields<'a> {
    /// A field must be in one of `entities`, and a match field in all. If `entities` is empty, any name is accepted.
    pub fn new(outline: &MappingOutline<'a>, entities: &[&CheckedEntity], report: &mut Report) -> Self {
        let written = outline.written;
        let in_all = |name: &ConfigField<String>, report: &mut Report| match entities.split_first() {
            Some((own, routed)) => own.find(name, report) && routed.iter().all(|other| has_key(other, name, report)),
            None => true,
        };
        let in_any = |name: &ConfigField<String>, report: &mut Report| {
            entities.iter().any(|entity| name.get().is_some_and(|name| entity.has(name)))
                || entities.first().is_none_or(|own| own.find(name, report))
        };
        let matched = by_field(&written.key_parts, |part| &part.field, in_all, report);
        let mapped = by_field(&written.fields, |rule| &rule.target, in_any, report);
        let candidates = written.candidates.values().filter(|candidate| in_any(&candidate.field, report));
        let candidates = candidates.filter_map(|it| Some((it.field.get()?.as_str(), it))).collect();
        let is_whole = !written.origin.is_doubtful
            && (!matched.is_empty() || outline.is(CompositeType::Merge))
            && has_all(&matched, &written.key_parts)
            && has_all(&mapped, &written.fields);
        Self { matched, mapped, candidates, is_whole }
    }

    /// The match fields come first, in their order.
    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.matched.keys().chain(self.mapped.keys().filter(|name| !self.matched.contains_key(*name))).copied()
    }

    pub fn place(&self, name: &str) -> Option<TextSpan> {
        self.mapped.get(name).map(|rule| rule.target.at).or_else(|| Some(self.matched.get(name)?.field.at))
    }

    /// For the fields that `entity` has.
    pub fn rules(
        &self,
        outline: &MappingOutline,
        entity: &Entity,
        all: &MappingOutlines,
        report: &mut Report,
    ) -> (Vec<KeyPart>, Vec<Rule>) {
        let written = outline.written;
        let policy = written.default_policy();
        let (mut key_parts, mut rules) = (Vec::new(), Vec::new());
        for (name, position) in self.names().filter_map(|name| Some((name, entity.position(name)?))) {
            let (field, listed) = (&entity.fields[position], self.mapped.get(name).copied());
            let part = self.matched.get(name);
            let key = part.and_then(|part| part.key_expr(listed, report));
            if let Some(part) = part.filter(|_| !outline.is(CompositeType::Merge)) {
                if !outline.is(CompositeType::Child) {
                    part.check_can_identify(field, report);
                }
                key_parts.extend(key.clone().map(|(expr, at)| {
                    written.check_key(&expr, at, report);
                    outline.check_is_no_clock_field(&expr, at, report);
                    KeyPart { expr, rule: rules.len() }
                }));
            }
            let expr = key.map(|(expr, _)| expr);
            rules.push(match listed {
                Some(rule) => rule.check(position, field, expr, policy, all, report),
                None => {
                    let (map, default, reading) = (Vec::new(), None, ParseOptions::default());
                    Rule { field: position, expr, map, default, reading, policy, reference: None }
                }
            });
        }
        for rule in written.fields.values().filter(|_| entity.is_undescribed()) {
            rule.check_target(None, all, report);
        }
        (key_parts, rules)
    }

    pub fn candidates(&self, entity: &Entity, report: &mut Report) -> Vec<Candidate> {
        let candidate = |(name, written): &(&str, &WrittenKeyPart)| {
            let (field, listed) = (entity.position(name)?, self.mapped.get(name).copied());
            written.check_can_identify(&entity.fields[field], report);
            if listed.is_some_and(|rule| rule.refers()) {
                let help = "Find the record by a field that holds a value of the source's.";
                report.add(written.field.at, "a reference can't be a candidate", help);
                return None;
            }
            Some(Candidate { field, expr: written.key_expr(listed, report)?.0 })
        };
        self.candidates.iter().filter_map(candidate).collect()
    }
}

impl WrittenKeyPart {
    /// Its own expression, or else that of the field's entry under `fields`, or else the property of that name.
    fn key_expr(&self, listed: Option<&WrittenRule>, report: &mut Report) -> Option<(Expr, TextSpan)> {
        if self.expr.is_given() {
            return Some((self.expr.cloned()?, self.expr.at));
        }
        let Some(exprs) = listed.map(|rule| &rule.expr).filter(|exprs| exprs.is_given()) else {
            return Some((property(self.field.get()?, self.field.at, report)?, self.field.at));
        };
        if let [only] = &exprs.get()?.parts[..] {
            return Some((only.clone(), exprs.at));
        }
        let help = "Add an `expr` that joins the parts into one value, with `concat` and a separator.";
        report.add(self.field.at, "this part of the key has several expressions under `fields`", help);
        None
    }

    fn check_can_identify(&self, field: &Field, report: &mut Report) {
        if matches!(field.kind, FieldType::Json | FieldType::Array) {
            let help = "Match on a field that holds a single value, such as a `text` or an `integer`.";
            report.add(self.field.at, "a `json` or `array` field can't identify a record", help);
        }
    }
}

impl WrittenMapping {
    /// How many parts its key has. `None` if a mistake leaves that unknown.
    pub(super) fn key_length(&self) -> Option<usize> {
        Some(self.key_parts.items().len()).filter(|length| *length > 0)
    }

    pub(super) fn key_shape(&self) -> Option<KeyShape> {
        let exprs = self.key_exprs(&mut Report::default()).filter(|exprs| Some(exprs.len()) == self.key_length());
        exprs.map(|exprs| KeyShape::of(&exprs)).or(self.key_length().map(KeyShape::plain))
    }

    pub(super) fn key_exprs(&self, report: &mut Report) -> Option<Vec<Expr>> {
        let listed = |part: &WrittenKeyPart| self.fields.values().find(|rule| rule.target.get() == part.field.get());
        self.key_length()?;
        self.key_parts.values().map(|part| Some(part.key_expr(listed(part), report)?.0)).collect()
    }

    pub(super) fn check_has_key(&self, report: &mut Report) {
        let help = "Name the field that identifies a record, as in `match: [{ field: number, expr: id }]`.";
        if self.key_parts.get().is_some_and(|parts| parts.0.is_empty()) {
            report.add(self.key_parts.at, "`match` is empty", help);
        }
        let may_be_merge = |kind: Option<&CompositeType>| kind != Some(&CompositeType::Child);
        let is_excused = self.composite.is_given() && may_be_merge(self.composite.get().and_then(|it| it.kind.get()));
        if !self.key_parts.is_given() && !is_excused {
            self.origin.report_missing("a mapping needs `match`", help, report);
        }
    }

    pub(super) fn check_key(&self, expr: &Expr, at: TextSpan, report: &mut Report) {
        if expr.reads_clock() {
            let help = "Every run would create the records anew. Use only the row's properties.";
            report.add(at, "a key can't depend on `now()`", help);
        }
        self.check_is_same_throughout_group(expr, at, report);
    }
}

impl MappingOutline<'_> {
    fn check_is_no_clock_field(&self, key: &Expr, at: TextSpan, report: &mut Report) -> Option<()> {
        let Api::Airbyte { stream, .. } = &self.reading.as_ref()?.stream.query()?.action.api else { return None };
        let (stream, paths) = (self.importer.as_ref()?.connector.manifest()?.stream(stream).ok()?, key.row_paths());
        let field = stream.selector.clock_fields().find(|field| paths.iter().any(|path| path.touches(field)))?;
        let message = format!("a key can't depend on `{}`, which the manifest takes from the clock", field.join("."));
        report.add(at, message, "Every run would create the records anew. Use properties that the source gives.");
        Some(())
    }
}

fn has_key(routed: &CheckedEntity, name: &ConfigField<String>, report: &mut Report) -> bool {
    let Some(missing) = name.get().filter(|name| routed.lacks(name)) else { return true };
    let message = format!("the entity `{}`, which rows are routed to, has no field `{missing}`", routed.plan.key);
    report.add(name.at, message, "Declare the match fields in each entity of the route.");
    false
}

fn by_field<'a, T>(
    list: &'a ConfigField<List<T>>,
    name: fn(&T) -> &ConfigField<String>,
    is_known: impl Fn(&ConfigField<String>, &mut Report) -> bool,
    report: &mut Report,
) -> IndexMap<&'a str, &'a T> {
    let mut entries = IndexMap::<&str, &T>::new();
    for entry in list.values() {
        let Some(field) = name(entry).get().filter(|_| is_known(name(entry), report)) else { continue };
        let Some(first) = entries.get(field.as_str()) else {
            entries.insert(field, entry);
            continue;
        };
        let at = name(entry).at;
        let help = format!("The first is on {}. Keep one of them.", report.place(name(first).at, at));
        report.add(at, format!("the field `{field}` is written twice"), help);
    }
    entries
}

fn has_all<T>(entries: &IndexMap<&str, &T>, list: &ConfigField<List<T>>) -> bool {
    !list.is_broken() && entries.len() == list.items().len()
}

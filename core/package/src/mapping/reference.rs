//! Fields that hold the id of another record.

use inlet_expr::Expr;
use inlet_plan::{Field, Reference, ReferenceTarget};
use inlet_value::FieldType;

use super::composite::CompositeType;
use super::outline::{MappingOutline, MappingOutlines};
use super::parts::{KeyShape, count_of_parts, row_key};
use super::rule::WrittenRule;
use crate::report::{Report, listing};

impl WrittenRule {
    pub(super) fn refers(&self) -> bool {
        self.reference.is_given() || self.lookup.is_given()
    }

    /// The mapping whose records it refers to, which for a merge is its base.
    pub(super) fn referent<'all, 'a>(&self, all: &'all MappingOutlines<'a>) -> Option<&'all MappingOutline<'a>> {
        let named = all.get(self.reference.text()?)?;
        if named.is(CompositeType::Child) { None } else { named.owner(all) }
    }

    /// `implied` is the key where the rule has no `expr`.
    pub(super) fn check_reference(
        &self,
        field: &Field,
        implied: Option<Expr>,
        all: &MappingOutlines,
        report: &mut Report,
    ) -> Option<Reference> {
        let (to, shape) = self.check_target(Some(field), all, report)?;
        if !matches!(
            field.kind,
            FieldType::Ref(_) | FieldType::Array | FieldType::Text | FieldType::Integer | FieldType::Json
        ) {
            let help = "Make it a `ref`, or else a `text`, `integer`, `array` or `json` field.";
            let at = if self.lookup.is_given() { self.lookup.name_at } else { self.reference.name_at };
            report.add(at, format!("the field `{}` can't hold a record's id", field.name), help);
        }
        let (whose, order, at) = match &to {
            ReferenceTarget::Mapping(key) => (format!("the key of `{key}`"), "match", self.reference.at),
            ReferenceTarget::Lookup(_) => ("`by`".to_owned(), "by", self.lookup.at),
        };
        let fallback = self.fallback.counted(shape, &whose, report).map(|parts| row_key(&parts));
        if let Some(length) = shape.map(KeyShape::own_length).filter(|length| *length > 1) {
            let problem = format!("gives single values, but {whose} has {}", count_of_parts(length));
            self.map.refuse(&problem, "Translate the parts in `expr`.", report);
            self.default.refuse(&problem, "Use `coalesce` in `expr`, or `refElse`.", report);
            if !self.expr.is_given() {
                let help = format!("Add `expr` as a list with one entry for each part, in the order of `{order}`.");
                report.add(at, format!("{whose} has {}", count_of_parts(length)), help);
            }
        }
        let key = if self.expr.is_given() {
            self.expr.counted(shape, &whose, report)?
        } else {
            shape.unwrap_or(KeyShape::plain(1)).complete(vec![implied?], at, report)
        };
        Some(Reference { to, key, fallback })
    }

    /// What it refers to, and how many parts that key has. `field` is `None` while its table hasn't been described.
    pub(super) fn check_target(
        &self,
        field: Option<&Field>,
        all: &MappingOutlines,
        report: &mut Report,
    ) -> Option<(ReferenceTarget, Option<KeyShape>)> {
        self.reference.excludes(&self.lookup, report);
        if self.lookup.is_given() {
            let lookup = self.lookup.get()?.plan(field, all, report)?;
            let shape = KeyShape::plain(lookup.by.len());
            return Some((ReferenceTarget::Lookup(lookup), Some(shape)));
        }
        if all.find(&self.reference, report)?.is(CompositeType::Child) {
            let message = "a child's rows are no records, so nothing can refer to them";
            report.add(self.reference.at, message, "Refer to its parent, or give the rows an entity of their own.");
        }
        let referent = self.referent(all)?;
        field.inspect(|field| self.check_field_holds(field, referent, report));
        Some((ReferenceTarget::Mapping(referent.key().into()), referent.written.key_shape()))
    }

    fn check_field_holds(&self, field: &Field, referent: &MappingOutline, report: &mut Report) {
        let (name, written) = (&field.name, || referent.entities.iter().map(|entity| entity.plan.key.as_str()));
        match &field.kind {
            // Its mistake is reported already.
            FieldType::Ref(entity) if referent.declared_entities.get(entity).is_none() => {}
            FieldType::Ref(entity) if written().next().is_some() && !written().any(|other| other == entity) => {
                let writes = listing(written(), "and");
                let message = format!("`{name}` refers to `{entity}`, but `{}` writes {writes}", referent.key());
                report.add(
                    self.reference.at,
                    message,
                    "Name a mapping of that entity, or change the field's `entity`.",
                );
            }
            _ => {}
        }
    }

    /// A `ref` field needs a `ref` rule. Otherwise it would silently store the source's key, which is no record's id.
    pub(super) fn check_needs_no_reference(&self, field: &Field, all: &MappingOutlines, report: &mut Report) {
        self.fallback.needs(&self.reference, "Add `ref`, or use `default`.", report);
        let FieldType::Ref(entity) = &field.kind else { return };
        let writes_it = |other: &&MappingOutline| other.entities.iter().any(|written| written.plan.key == *entity);
        if let Some(other) = all.values().find(writes_it).filter(|_| !self.is_constant() && !self.origin.is_doubtful) {
            let help = format!("Add `ref: {}`, which turns the source's key into the record's id.", other.key());
            report.add(self.target.at, format!("`{}` is a reference, but has no `ref`", field.name), help);
        }
    }
}

//! Fields that hold the id of a record which is found by its own fields.

use inlet_plan::{Field, Lookup};
use inlet_value::FieldType;

use super::outline::{MappingOutline, MappingOutlines};
use super::parts::KeyParts;
use crate::grammar::keys;
use crate::names::PackageKey;
use crate::report::Report;

keys! {
    pub struct WrittenLookup is "`lookup`" {
        /// The entity in which the record is looked up. No mapping has to write it.
        Required "entity" => entity: PackageKey,
        /// The field that has the value; a list for several.
        Required "by" => by: KeyParts<String>,
    }
}

impl WrittenLookup {
    /// The mappings that have records in the entity.
    pub(super) fn writers<'all, 'a>(
        &self,
        all: &'all MappingOutlines<'a>,
    ) -> impl Iterator<Item = &'all MappingOutline<'a>> {
        all.values().filter(|other| other.entities.iter().any(|entity| Some(&*entity.plan.key) == self.entity.text()))
    }

    /// `field` is `None` while its table hasn't been described.
    pub(super) fn plan(&self, field: Option<&Field>, all: &MappingOutlines, report: &mut Report) -> Option<Lookup> {
        let entity = all.values().next()?.declared_entities.find(&self.entity, report)?;
        let (key, by) = (&entity.plan.key, self.by.get()?.parts.clone());
        for (position, name) in by.iter().enumerate() {
            let kind = entity.plan.field(name).map(|field| &field.kind);
            if *name == entity.plan.id_field {
                let help = "A value that is the id already needs no `lookup`. Remove it.";
                report.add(self.by.at, format!("`{name}` is the id of `{key}`"), help);
            } else if entity.lacks(name) {
                report.unknown(self.by.at, "field", name, entity.plan.fields.iter().map(|field| field.name.as_str()));
            } else if matches!(kind, Some(FieldType::Json | FieldType::Array)) {
                report.add(
                    self.by.at,
                    "a `json` or `array` field can't identify a record",
                    "Name a field with a single value.",
                );
            } else if by[..position].contains(name) {
                report.add(self.by.at, format!("`{name}` is listed twice"), "Keep one of them.");
            }
        }
        if let Some(Field { name, kind: FieldType::Ref(other), .. }) = field
            && other != key
        {
            let message = format!("`{name}` refers to `{other}`, but is looked up in `{key}`");
            report.add(self.entity.at, message, "Change one of the two.");
        }
        Some(Lookup {
            entity: key.clone(),
            by,
            tenant: None,
            writers: self.writers(all).map(|writer| writer.key().into()).collect(),
        })
    }
}

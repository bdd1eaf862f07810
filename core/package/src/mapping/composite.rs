//! Mappings whose rows become part of another mapping's records.

use inlet_expr::Expr;
use inlet_plan::{Composite, CompositeKind, Entity, Field};
use inlet_value::{Digest, FieldType};

use super::fields::ListedFields;
use super::outline::{MappingOutline, MappingOutlines};
use super::parts::{KeyParts, KeyShape};
use super::rule::WrittenRule;
use crate::config_field::ConfigField;
use crate::defaults;
use crate::entity::TypeName;
use crate::grammar::{Choice, keys};
use crate::names::PackageKey;
use crate::report::{Report, listing};

/// How deeply children may be nested. Each level takes two of the 32 nesting levels that a DynamoDB item may have.
pub const MAX_NESTING: usize = 8;

keys! {
    pub struct WrittenComposite is "`composite`" {
        /// `child` embeds the rows as an array in the parent's record. `merge` adds fields to the base's record.
        Required "type" => kind: CompositeType,
        /// The mapping whose records hold the array.
        Required "parent" for ["child"] => parent: PackageKey,
        /// The mapping whose records get the fields.
        Required "base" for ["merge"] => base: PackageKey,
        /// The key of the parent or base, as an expression over this mapping's row; a list for several parts.
        Required "link" => link: KeyParts<Expr>,
        /// What `link` is compared with, as an expression over the parent's row. Default: the parent's key.
        Optional "parentKey" => parent_key: KeyParts<Expr>,
        /// The parent's `array` or `json` field that holds the children. Default: the mapping's key.
        Optional "as" for ["child"] => field: String,
        /// `embed` (default) writes each parent once, with its children. `patch` updates parents that exist already.
        Optional "strategy" for ["child"] => strategy: ChildStrategy,
        /// `true` says that a key under another parent is the same child, which has moved, and `false` that keys start again in each parent. Default: a complete read settles it.
        Optional "uniqueKeys" for ["child"] => unique_keys: bool,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CompositeType {
    Child,
    Merge,
}

impl Choice for CompositeType {
    const WHAT: &str = "composite type";
    const WORDS: &[(&str, Self)] = &[("child", Self::Child), ("merge", Self::Merge)];
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChildStrategy {
    Embed,
    Patch,
}

impl Choice for ChildStrategy {
    const WHAT: &str = "strategy";
    const WORDS: &[(&str, Self)] = &[("embed", Self::Embed), ("patch", Self::Patch)];
}

impl WrittenComposite {
    pub fn parent(&self) -> &ConfigField<PackageKey> {
        self.parent.or(&self.base)
    }
}

impl<'a> MappingOutline<'a> {
    /// Whether its rows are written as part of the parent's write.
    pub(super) fn is_embedded(&self, all: &MappingOutlines<'a>) -> bool {
        let strategy = self.written.composite.get().and_then(|it| it.strategy.cloned()).unwrap_or(defaults::STRATEGY);
        self.parent(all).is_some_and(|parent| strategy == ChildStrategy::Embed && !self.runs_apart_from(parent))
    }

    /// For a child, the name of its array.
    pub(super) fn array(&self) -> Option<ConfigField<String>> {
        let field = &self.written.composite.get().filter(|_| self.is(CompositeType::Child))?.field;
        Some(if field.is_given() { field.map(String::clone) } else { self.written.key.map(|key| key.0.clone()) })
    }

    /// A digest of how it attaches to its parent.
    pub(super) fn attachment(&self, all: &MappingOutlines<'a>) -> Digest {
        let way = Digest::of_text(if self.is_embedded(all) { "embed" } else { "patch" });
        [self.written.composite.digest, self.written.policy.digest, way]
            .into_iter()
            .fold(self.written.key.digest, Digest::then)
    }

    pub(super) fn plan_composite(&self, all: &MappingOutlines<'a>, report: &mut Report) -> Option<Composite> {
        let (written, composite) = (self.written, self.written.composite.get()?);
        self.refuse_keys_for_records(report);
        let parent = all.find(composite.parent(), report)?;
        self.check_lineage(composite, parent, all, report)?;
        self.check_entity(all, report);

        let parent_key = composite.parent_key.get().map(|key| key.parts.clone());
        let link = match &parent_key {
            Some(key) => composite.link.counted(Some(KeyShape::of(key)), "`parentKey`", report)?,
            None if composite.parent_key.is_broken() => return None,
            None => {
                composite.link.counted(parent.written.key_shape(), &format!("the key of `{}`", parent.key()), report)?
            }
        };
        link.iter().for_each(|expr| written.check_key(expr, composite.link.at, report));
        parent_key.iter().flatten().for_each(|expr| parent.written.check_key(expr, composite.parent_key.at, report));
        let kind = match composite.kind.get()? {
            CompositeType::Merge => CompositeKind::Merge,
            CompositeType::Child => CompositeKind::Child {
                field: self.check_array(parent, report)?,
                policy: written.policy.cloned().unwrap_or(parent.written.default_policy()),
                unique_keys: composite.unique_keys.cloned(),
            },
        };
        Some(Composite { kind, parent: parent.key().into(), link, parent_key, embedded: self.is_embedded(all) })
    }

    fn refuse_keys_for_records(&self, report: &mut Report) {
        let written = self.written;
        let (problem, help) = ("can't be used with `composite`", "Set it on the mapping that has the records.");
        written.candidates.refuse(problem, help, report);
        written.seeds.refuse(problem, help, report);
        written.route.refuse(problem, help, report);
        if written.is_replace() {
            report.add(written.write.at, format!("`write: replace` {problem}"), help);
        }
        for rule in written.fields.values().filter(|_| self.is(CompositeType::Child)) {
            let help = "The array is owned as a whole. Set `policy` on the mapping.";
            rule.policy.refuse("can't be set for one field of a child", help, report);
        }
    }

    fn check_lineage(
        &self,
        composite: &WrittenComposite,
        parent: &Self,
        all: &MappingOutlines<'a>,
        report: &mut Report,
    ) -> Option<()> {
        let (at, name) = (composite.parent().at, parent.key());
        let (message, help) = if parent.lineage(all).any(|ancestor| std::ptr::eq(ancestor, self)) {
            (format!("`{}` would be a part of itself", self.key()), "For a tree of records, use `ref` instead.")
        } else if parent.is(CompositeType::Merge) {
            (format!("`{name}` is a merge, and has no records of its own"), "Name its base.")
        } else if parent.is(CompositeType::Child) && self.is(CompositeType::Merge) {
            (
                format!("`{name}` is a child, which nothing can be merged into"),
                "Use `enrich` on its stream, or a child.",
            )
        } else if self.owner(all).is_none() && self.lineage(all).count() > MAX_NESTING {
            (format!("children are nested deeper than the limit of {MAX_NESTING}"), "Give one level its own entity.")
        } else {
            self.check_strategy(composite, parent, report);
            return Some(());
        };
        report.add(at, message, help);
        None
    }

    fn check_strategy(&self, composite: &WrittenComposite, parent: &Self, report: &mut Report) {
        let (is_nested, strategy) = (parent.is(CompositeType::Child), composite.strategy.get());
        if is_nested {
            let help = "Set it on the outermost child.";
            self.written.policy.refuse("has no effect on the child of a child", help, report);
            if strategy == Some(&ChildStrategy::Patch) {
                report.add(composite.strategy.at, "the child of a child is always embedded", help);
            }
        }
        if !self.runs_apart_from(parent) {
            return;
        }
        let problem = format!("needs `{}` in the same importer", parent.key());
        composite.parent_key.refuse(&problem, "Move one of the two, or link to the parent's own key.", report);
        if is_nested {
            report.add(composite.parent.at, format!("the child of a child {problem}"), "Move one of the two.");
        } else if strategy == Some(&ChildStrategy::Embed) {
            report.add(composite.strategy.at, format!("`embed` {problem}"), "Move one of the two, or use `patch`.");
        }
    }

    fn check_entity(&self, all: &MappingOutlines<'a>, report: &mut Report) {
        let (Some(named), Some(owner)) = (self.written.entity.text(), self.owner(all)) else { return };
        let written = || owner.entities.iter().map(|entity| entity.plan.key.as_str());
        if written().next().is_some() && !written().any(|entity| entity == named) {
            let message = format!("the rows go into the records of {}, not `{named}`", listing(written(), "and"));
            report.add(self.written.entity.at, message, "Remove `entity`: a composite writes its parent's.");
        }
    }

    fn check_array(&self, parent: &Self, report: &mut Report) -> Option<String> {
        let array = self.array()?;
        let name = array.get()?;
        if let Some(own) = parent.entities.first().filter(|_| !parent.entities.iter().any(|entity| entity.has(name))) {
            own.find(&array, report);
        }
        let mut fields = parent.entities.iter().filter_map(|it| it.plan.field(name));
        if fields.any(|field| !matches!(field.kind, FieldType::Array | FieldType::Json)) {
            report.add(array.at, format!("the field `{name}` can't hold a list of children"), "Make it an `array`.");
        }
        Some(name.clone())
    }

    /// A synthetic entity that describes the items in a child's array.
    pub(super) fn synthetic_entity(
        &self,
        listed: &ListedFields,
        all: &MappingOutlines<'a>,
        report: &mut Report,
    ) -> Entity {
        let own = listed.names().map(|name| {
            let kind = listed.mapped.get(name).and_then(|rule| rule.declared_type(all, report));
            (name.to_owned(), kind.unwrap_or(FieldType::Json))
        });
        let arrays = self.composites(all).filter_map(|child| Some((child.array()?.cloned()?, FieldType::Array)));
        Entity {
            key: self.key().into(),
            fields: own.chain(arrays).map(|(name, kind)| Field { name, kind, required: false }).collect(),
            ..Entity::default()
        }
    }
}

impl WrittenRule {
    fn declared_type(&self, all: &MappingOutlines, report: &mut Report) -> Option<FieldType> {
        match self.kind.get() {
            None | Some(TypeName::Ref) if self.lookup.is_given() => {
                Some(FieldType::Ref(self.lookup.get()?.entity.text()?.to_owned()))
            }
            None | Some(TypeName::Ref) if self.reference.is_given() => {
                Some(FieldType::Ref(self.referent(all)?.entities.first()?.plan.key.clone()))
            }
            Some(TypeName::Ref) => {
                report.add(self.kind.at, "the type `ref` needs `ref`", "Name the mapping that it refers to.");
                None
            }
            Some(TypeName::Enum) => {
                report.add(self.kind.at, "a child's field can't be an `enum`", "Use `text`, with a `map`.");
                None
            }
            other => other?.plain(),
        }
    }
}

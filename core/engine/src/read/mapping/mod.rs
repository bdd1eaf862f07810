//! Turns source rows into staged operations. Nothing here does I/O.

mod alone;
mod echo;
mod former;
mod group;
mod identity;
mod lines;
mod partial;
mod paths;
mod properties;
mod values;

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use inlet_expr::{Expr, RowPath, Scope};
use inlet_plan::{Composite, CompositeKind, Mapping, Plan};
use inlet_ports::RowKind;
use inlet_value::{Instant, KeyHash, Result, RowKey, Stamp, Value, ValueError, annotation};

use super::cut_lists::cut_lists;
use crate::storage::staging::{Channel, Mapped, Op, OpKind, Raw, Section, Staged};
pub use group::fold_groups;
pub use identity::{Identity, alias_hash, candidate_hash};
pub use lines::LineStager;
pub use paths::{checked_paths, of_mapping as paths_of_mapping, source_paths};
use properties::Properties;
pub use values::referred_keys;

/// The row that a mapper is given.
#[derive(Clone, Copy)]
pub struct InputRow<'a> {
    pub value: &'a Value,
    pub raw: &'a Bytes,
    pub stamp: Option<Stamp>,
    pub pass: u8,
}

/// A mapping, with what it needs to know about its parent and its composites.
pub struct Mapper {
    pub mapping: Arc<Mapping>,
    pub identity: Identity,
    /// For a composite, the parent mapping and its identity.
    parent: Option<(Arc<Mapping>, Identity)>,
    /// The children and merges whose parent is this mapping.
    composites: Vec<Arc<Mapping>>,
    /// Per destination.
    properties: Vec<Properties>,
    /// For a group, the properties of a row that are still read after grouping.
    grouped_properties: Vec<String>,
    /// The paths that the mapping's expressions read in the source's rows.
    pub paths: Vec<RowPath>,
    keeps_parent_index: bool,
    now: Instant,
}

impl Mapper {
    pub fn new(plan: &Plan, mapping: &Arc<Mapping>, now: Instant) -> Result<Self> {
        let parent = mapping.composite.as_ref().map(|composite| plan.mapping_named(&composite.parent)).transpose()?;
        Ok(Self {
            mapping: mapping.clone(),
            identity: Identity::of(mapping),
            parent: parent.map(|parent| (parent.clone(), Identity::of(parent))),
            composites: plan.composites_of(&mapping.key).map(|(mapping, _)| mapping.clone()).collect(),
            properties: mapping.destinations().map(Properties::of).collect(),
            grouped_properties: group::properties_read(plan, mapping),
            paths: paths::of_mapping(plan, mapping),
            keeps_parent_index: mapping.keeps_parent_index(),
            now,
        })
    }

    /// Stages a row of the mapping's own stream.
    pub fn stage(&self, input: InputRow<'_>, staged: &mut Vec<Staged>) {
        let op = |key, kind, raw| Op { key, stamp: input.stamp, pass: input.pass, kind, raw };
        let (row, derived) = self.derive(input.value);
        let scope = Scope { row: &row, source: input.value, now: self.now };
        let treatment = match RowKind::of(input.value) == RowKind::Removed {
            true => Ok(Treatment::Marked),
            false => self.check_lists(input.value).and(derived).and_then(|()| self.treatment(scope)),
        };
        let grouped = self.mapping.group.as_ref().map(|group| self.grouped(group, scope));
        let group_row = grouped.as_ref().and_then(|grouped| self.group_row(grouped.as_ref().ok()?));
        let scope = group_row.as_ref().map_or(scope, |row| Scope::new(row, self.now));

        let key = self.key(scope);
        let link = self.mapping.composite.as_ref().map(|composite| evaluate_key(&composite.link, scope, "`link`"));
        if let (Ok(key), Ok(treatment), Some(Err(_))) = (&key, &treatment, &link)
            && let Some(kind) = treatment.left_out().filter(|_| self.keeps_parent_index)
        {
            // A child that is deleted, or was removed from its parent, often comes without its `link` value.
            return staged.push(self.place(
                Channel::ParentIndex,
                self.identity.hash(key),
                op(key.clone(), kind, Raw::None),
            ));
        }
        let (key, link) = match (key, link.transpose()) {
            (Ok(key), Ok(link)) => (key, link),
            (Err(value_error), _) | (_, Err(value_error)) => {
                let (kind, raw) = match treatment {
                    Ok(Treatment::Skipped) => (OpKind::Skipped, Raw::None),
                    Ok(Treatment::Marked) if self.mapping.group.is_some() => (OpKind::Skipped, Raw::None),
                    Ok(_) => (OpKind::Rejected(value_error), Raw::Text(input.raw.clone())),
                    Err(value_error) => (OpKind::Rejected(value_error), Raw::Text(input.raw.clone())),
                };
                return staged.push(self.place(
                    Channel::Rows,
                    self.keyless_hash(input),
                    op(RowKey::default(), kind, raw),
                ));
            }
        };
        let hash = link.as_ref().map_or_else(|| self.identity.hash(&key), |link| self.link_hash(link));
        let kind = treatment.and_then(|treatment| match (treatment.left_out(), grouped) {
            (Some(kind), _) => Ok(kind),
            (None, Some(grouped)) => Ok(OpKind::Grouped(Box::new(grouped?))),
            (None, None) => Ok(OpKind::Row(Mapped { link: link.unwrap_or_default(), ..self.map(scope)? })),
        });
        let kind = kind.unwrap_or_else(OpKind::Rejected);
        self.stage_claims(scope, &key, hash, staged);
        if matches!(kind, OpKind::Marked) {
            self.stage_parent_deleted(&key, Op::bare(OpKind::ParentDeleted { by_marker: true }), staged);
        } else if self.mapping.composite.is_none() {
            let twins = key.near_twins().into_iter().map(|twin| self.identity.hash(&twin));
            staged.extend(twins.map(|twin| self.place(Channel::Rows, twin, Op::bare(OpKind::NearTwin(hash)))));
        }
        if let Some(index) =
            self.keeps_parent_index.then(|| self.identity.hash(&key)).or_else(|| self.candidate_hash(&kind))
        {
            staged.push(self.place(Channel::ParentIndex, index, op(key.clone(), OpKind::ParentEntry(hash), Raw::None)));
        }
        let raw =
            if matches!(kind, OpKind::Row(_) | OpKind::Rejected(_)) { Raw::Text(input.raw.clone()) } else { Raw::None };
        staged.push(self.place(Channel::Rows, hash, op(key, kind, raw)));
    }

    /// Stages a row of the mapping's tombstone stream.
    pub fn stage_tombstone(&self, input: InputRow<'_>, staged: &mut Vec<Staged>) -> Result<(), ValueError> {
        let exprs = self.mapping.deletes.tombstone.as_ref().map_or(&[][..], |tombstone| &tombstone.key);
        let skip_with = "a key that no record has, as in `coalesce(trim(id), 'none')`";
        let key = key_or_advice(exprs, Scope::new(input.value, self.now), "`deletes.tombstone`", skip_with)?;
        let (channel, hash) = match self.mapping.composite.as_ref().map(|composite| &composite.kind) {
            None => (Channel::Rows, self.identity.hash(&key)),
            Some(CompositeKind::Merge) => (Channel::Rows, self.link_hash(&key)),
            Some(CompositeKind::Child { .. }) => (Channel::ParentIndex, self.identity.hash(&key)),
        };
        let stamped = |op| Op { stamp: input.stamp, ..op };
        self.stage_parent_deleted(&key, stamped(Op::bare(OpKind::ParentDeleted { by_marker: false })), staged);
        staged.push(self.place(channel, hash, stamped(Op::about(&key, OpKind::Tombstone))));
        Ok(())
    }

    /// Stages that all children of a row of the parent's stream have been read.
    pub fn stage_listed(&self, parent_row: &Value, parent_mapper: &Self, pass: u8) -> Option<Staged> {
        let (row, derived) = parent_mapper.derive(parent_row);
        derived.ok()?;
        let scope = Scope { row: &row, source: parent_row, now: self.now };
        let link = match &self.mapping.composite.as_ref()?.parent_key {
            Some(parent_key) => evaluate_key(parent_key, scope, "`parentKey`"),
            None => parent_mapper.key(scope),
        };
        Some(self.place(Channel::Rows, self.link_hash(&link.ok()?), Op { pass, ..Op::bare(OpKind::Listed) }))
    }

    /// The hash under which a row without a key is staged. It comes from the row's key in the stream, so that a
    /// corrected row closes its item.
    pub fn keyless_hash(&self, InputRow { value: row, raw, .. }: InputRow<'_>) -> KeyHash {
        match evaluate_key(&self.mapping.stream.primary_key, Scope::new(row, self.now), "`primaryKey`") {
            Ok(key) => KeyHash::of(["keyless"].into_iter().chain(key.parts())),
            Err(_) => {
                // Two such rows may differ only in what nothing reads.
                let whole = annotation::has_unread(row).then(|| inlet_value::json::parse(raw).ok()).flatten();
                KeyHash::of(["anonymous", &annotation::stripped(whole.as_ref().unwrap_or(row)).to_string()])
            }
        }
    }

    pub fn section(&self, channel: Channel) -> Section {
        Section { mapping: self.mapping.key.as_str().into(), channel }
    }

    /// The parent, for a composite.
    pub fn parent(&self) -> Option<&Arc<Mapping>> {
        self.parent.as_ref().map(|(parent, _)| parent)
    }

    /// Whether the source is asked for the children of each row of the parent mapping.
    pub fn is_read_per_parent(&self) -> bool {
        let parents = self.mapping.stream.parents().zip(self.parent());
        parents.is_some_and(|(stream, parent)| stream.key == parent.stream.key && parent.group.is_none())
    }

    fn candidate_hash(&self, kind: &OpKind) -> Option<KeyHash> {
        let OpKind::Row(Mapped { candidate: Some((field, value)), destination, .. }) = kind else { return None };
        let entity = &self.mapping.destination(usize::from(*destination)).entity;
        Some(candidate_hash(entity, usize::from(*field), value))
    }

    pub fn place(&self, channel: Channel, hash: KeyHash, op: Op) -> Staged {
        Staged { section: self.section(channel), hash, op }
    }

    /// The row with as many derived columns as could be worked out.
    fn derive<'a>(&self, source: &'a Value) -> (Cow<'a, Value>, Result<(), ValueError>) {
        let mut row = Cow::Borrowed(source);
        for (name, expr) in &self.mapping.derive {
            let value = match expr.evaluate(Scope { row: &row, source, now: self.now }) {
                Ok(value) => value.into_owned(),
                Err(value_error) => return (row, Err(value_error.at(name))),
            };
            if let Value::Object(columns) = row.to_mut() {
                columns.insert(name, value);
            }
        }
        (row, Ok(()))
    }

    /// Rejects a row in which the source has cut short a list that the mapping reads, since the list would be stored or
    /// summed incomplete.
    fn check_lists(&self, row: &Value) -> Result<(), ValueError> {
        let mut cut = cut_lists(&self.mapping.stream, row).into_iter();
        match cut.find(|(list, _)| self.paths.iter().any(|path| path.touches(list))) {
            Some((list, hint)) => {
                Err(ValueError::new(format!("the source has cut the list `{}`", list.join(".")), hint))
            }
            None => Ok(()),
        }
    }

    /// The marker comes first, since a deleted row often lacks what `where` asks for.
    fn treatment(&self, scope: Scope<'_>) -> Result<Treatment, ValueError> {
        let holds = |expr: &Option<Expr>, place| {
            expr.as_ref().map(|expr| expr.holds(scope).map_err(|value_error| value_error.at(place))).transpose()
        };
        if holds(&self.mapping.deletes.marker, "`deletes.marker`")? == Some(true) {
            return Ok(Treatment::Marked);
        }
        Ok(if holds(&self.mapping.condition, "`where`")? == Some(false) {
            Treatment::Skipped
        } else {
            Treatment::Taken
        })
    }

    fn key(&self, scope: Scope<'_>) -> Result<RowKey, ValueError> {
        match &self.mapping.composite {
            Some(Composite { kind: CompositeKind::Merge, link, .. }) => evaluate_key(link, scope, "`link`"),
            _ => evaluate_key(self.mapping.key_parts.iter().map(|part| &part.expr), scope, "`match`"),
        }
    }

    fn link_hash(&self, link: &RowKey) -> KeyHash {
        match (&self.mapping.composite, &self.parent) {
            (Some(Composite { parent_key: None, .. }), Some((_, identity))) => identity.hash(link),
            _ => alias_hash(link),
        }
    }

    fn aliases(&self, scope: Scope<'_>) -> impl Iterator<Item = (&Mapping, KeyHash)> {
        self.composites.iter().filter_map(move |mapping| {
            let parent_key = mapping.composite.as_ref()?.parent_key.as_ref()?;
            Some((&**mapping, alias_hash(&evaluate_key(parent_key, scope, "`parentKey`").ok()?)))
        })
    }

    /// Tells the composites that their parent is deleted. Its children usually vanish with it, which the guard needn't
    /// count as a loss.
    fn stage_parent_deleted(&self, key: &RowKey, op: Op, staged: &mut Vec<Staged>) {
        for mapping in self.composites.iter().filter(|mapping| mapping.importer == self.mapping.importer) {
            if mapping.deletes.missing && mapping.composite.as_ref().is_some_and(|it| it.parent_key.is_none()) {
                let section = Section { mapping: mapping.key.as_str().into(), channel: Channel::Rows };
                staged.push(Staged { section, hash: self.identity.hash(key), op: op.clone() });
            }
        }
    }

    /// Stages the parent's claims to its child sets. A skipped or rejected parent claims its children too, since they
    /// are no orphans, and any open item belongs to the parent.
    fn stage_claims(&self, scope: Scope<'_>, key: &RowKey, filed_under: KeyHash, staged: &mut Vec<Staged>) {
        let by_key = self
            .composites
            .iter()
            .filter(|mapping| mapping.composite.as_ref().is_some_and(|composite| composite.parent_key.is_none()));
        for (mapping, hash) in by_key.map(|mapping| (&**mapping, self.identity.hash(key))).chain(self.aliases(scope)) {
            if mapping.importer == self.mapping.importer {
                let section = Section { mapping: mapping.key.as_str().into(), channel: Channel::Rows };
                staged.push(Staged { section, hash, op: Op::bare(OpKind::Claim(filed_under)) });
            }
        }
    }
}

enum Treatment {
    Taken,
    Skipped,
    Marked,
}

impl Treatment {
    /// The operation for a row that isn't taken.
    fn left_out(&self) -> Option<OpKind> {
        match self {
            Self::Taken => None,
            Self::Skipped => Some(OpKind::Skipped),
            Self::Marked => Some(OpKind::Marked),
        }
    }
}

fn evaluate_key<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    scope: Scope<'_>,
    place: &str,
) -> Result<RowKey, ValueError> {
    key_or_advice(exprs, scope, place, "`where`")
}

/// Evaluates a key. For the error message, `skip_with` names the way to leave out a row that has no key.
fn key_or_advice<'a>(
    exprs: impl IntoIterator<Item = &'a Expr>,
    scope: Scope<'_>,
    place: &str,
    skip_with: &str,
) -> Result<RowKey, ValueError> {
    let part = |expr: &Expr| {
        let value = expr.evaluate(scope).map_err(|value_error| value_error.at(place))?;
        let text = value.to_key_text();
        if matches!(*value, Value::List(_) | Value::Object(_)) {
            let detail = format!("`{}` gives {}. Name one property of it.", expr.text(), value.excerpt());
            return Err(ValueError { cause: format!("{place} is not a single value"), detail });
        }
        if text.trim().is_empty() {
            let (path, row) = (expr.text(), scope.source.excerpt());
            let detail = match expr.rests_on_absent(scope) {
                true => {
                    format!("`{path}` finds nothing in {row}. Check its spelling, or skip the row with {skip_with}.")
                }
                false => format!("`{path}` is empty in {row}. Correct the row, or skip it with {skip_with}."),
            };
            return Err(ValueError { cause: format!("the key in {place} is empty"), detail });
        }
        Ok(text.into())
    };
    exprs.into_iter().map(part).collect::<Result<_, _>>().map(RowKey)
}

//! Decides and applies the change to one child of a child set. Nothing here does I/O.

use inlet_plan::AbsentField;
use inlet_value::{Object, RowKey, Value, ValueError};

use super::JobContext;
use super::batch::BatchOutput;
use super::child_sets::ChildSetWork;
use super::choose::{Chosen, LastKnown, RowChoice};
use super::classify::{Class, Coverage, Facts, RowSignal, classify};
use super::issue_tracker::IssueTracker;
use super::references::Resolved;
use crate::run::JobCounts;
use crate::storage::ledger::{Child, Counted, KeyIssues, OpenItem, OpenItemKind};
use crate::storage::staging::{Mapped, Op, OpKind};

pub struct ChildWork {
    pub key: RowKey,
    pub chosen: Chosen,
    /// The key is unique, and was seen under another parent.
    pub has_moved: bool,
    /// See [`OpKind::Displaced`].
    pub is_displaced: bool,
    /// The row's resolved references, if the mapping has any.
    pub resolution: Option<Result<Resolved, ValueError>>,
    pub notes: IssueTracker,
}

impl ChildWork {
    pub fn classify(&self, context: &JobContext, child: Option<&Child>, listing: Coverage) -> (Class, Facts) {
        let mut facts = self.chosen.facts(context, child.map(LastKnown::from), &self.notes.old, listing);
        facts.said = if self.has_moved { RowSignal::Deleted } else { facts.said };
        (classify(facts), facts)
    }

    /// Applies the row to its child set and counts it. Returns what stays unfinished for the key.
    pub fn settle(
        mut self,
        context: &JobContext,
        child_set: &mut ChildSetWork,
        passive: &[bool],
        output: &mut BatchOutput,
    ) -> KeyIssues {
        let counts = &mut output.counts;
        counts.read += self.chosen.read;
        counts.skipped += self.chosen.read - self.chosen.used;
        let mut child = child_set.children.remove(&self.key);
        let counted = self.carry_out(context, &mut child, child_set, passive, counts);
        let is_held = self.notes.new.open_item(&self.key, OpenItemKind::HeldDelete).is_some();
        let is_orphan = child_set.parents.is_empty() && child.is_some() && !is_held;
        let is_open = is_orphan && self.notes.raise(context, orphan(context, &self.key, &child_set.link)).is_none();
        self.notes.count(context, &self.key, counted.filter(|_| !is_open), counts);
        self.notes.report_held(context, &self.key, output);
        child_set.children.extend(child.map(|child| (self.key, child)));
        self.notes.new
    }

    fn carry_out(
        &mut self,
        context: &JobContext,
        child: &mut Option<Child>,
        child_set: &ChildSetWork,
        passive: &[bool],
        counts: &mut JobCounts,
    ) -> Option<Counted> {
        let (mut class, facts) = self.classify(context, child.as_ref(), child_set.listing);
        if matches!((class, &self.chosen.choice), (Class::Missing { .. }, RowChoice::Row(_)))
            && facts.is_held
            && self.notes.has_decided_field(context)
        {
            self.notes.new.open_items.extend(self.notes.old.open_item(&self.key, OpenItemKind::HeldDelete).cloned());
            class = Class::Upsert;
        }
        let (key, choice) = (&self.key, std::mem::replace(&mut self.chosen.choice, RowChoice::Nothing));
        let skipped = (self.chosen.read > 0).then_some(Counted::Skipped);
        // The guard isn't needed where nothing is lost: no record shows the children of a deleted parent, and a child
        // that has moved counts as new under its present parent.
        let is_unguarded = child.is_none() || child_set.is_of_deleted_parent || self.has_moved;
        // The item names the parent, since a key alone may not identify the child.
        let parent = context.mapper.parent().map_or("", |parent| &parent.key);
        let within = |held| OpenItem { detail: format!("It belongs to `{}` of `{parent}`.", child_set.link), ..held };
        match (class, choice, self.resolution.take()) {
            (Class::Delete, RowChoice::Delete(delete), _) => {
                let is_fresh = self.chosen.is_fresh_delete;
                let leaves = is_unguarded || self.notes.marked(context, within(context.held_marker(key)), is_fresh);
                if !leaves {
                    self.notes.keep(context, &delete);
                }
                child.take_if(|_| leaves).map(|_| Counted::Deleted).or(skipped)
            }
            // A row of a delta that `where` leaves out is guarded together with the markers, but its item is the one
            // that a full read would open.
            (Class::Delete, ..) => {
                let unseen = context.absence(false, false, false);
                let leaves = is_unguarded
                    || !context.job.holds_marked()
                    || self.notes.missing(context, within(context.held_delete(key)), unseen);
                child.take_if(|_| leaves).map(|_| Counted::Deleted).or(skipped)
            }
            (Class::Missing { is_seen }, ..) => {
                let absence = context.absence(is_seen, self.chosen.is_confirmed, child_set.is_listed_again);
                let has_left = self.is_displaced
                    && context.job.first_pass().is_some_and(|pass| pass.frees_displaced)
                    && absence.is_confirmed;
                counts.displaced += i64::from(has_left);
                let leaves =
                    is_unguarded || has_left || self.notes.missing(context, within(context.held_delete(key)), absence);
                if !leaves && self.notes.old.open_item(key, OpenItemKind::HeldClear).is_some() {
                    self.notes.carry_over(key);
                    self.notes.close_if_kept(key);
                }
                child.take_if(|_| leaves).map(|_| Counted::Deleted).or(skipped)
            }
            (Class::Reject, RowChoice::Rejected(value_error, rows), _) => {
                context.reject(&mut self.notes, key, value_error, &rows).and(skipped)
            }
            (Class::Upsert, _, Some(Err(_))) if facts.is_gone() => None,
            (Class::Upsert, RowChoice::Row(row), Some(Err(value_error))) => {
                counts.unresolved += 1;
                context.reject(&mut self.notes, key, value_error, &[row]).and(skipped)
            }
            (Class::Upsert, RowChoice::Row(row), resolution) => {
                let resolved = resolution.and_then(Result::ok).unwrap_or_default();
                let counted = self.put(context, child, &row, &resolved, passive);
                context.note_waiting(&mut self.notes, &self.key, &resolved, counts);
                if !self.notes.new.open_items.is_empty() {
                    self.notes.keep(context, &row);
                }
                Some(counted).filter(|counted| self.chosen.read > 0 || *counted != Counted::Unchanged)
            }
            (Class::Wait, ..) => {
                self.notes.carry_over(key);
                skipped
            }
            _ => skipped,
        }
    }

    fn put(
        &mut self,
        context: &JobContext,
        child: &mut Option<Child>,
        row: &Op,
        resolved: &Resolved,
        passive: &[bool],
    ) -> Counted {
        let OpKind::Row(mapped) = &row.kind else { return Counted::Skipped };
        let mapping = context.mapping();
        let old = child.take();
        let values = self.values(context, old.as_ref(), mapped, resolved);
        let outlived_tombstone =
            self.chosen.outlived_tombstone || old.as_ref().is_some_and(|old| old.outlived_tombstone);
        let is_same = |old: &Object| {
            let mut active = mapping.rules.iter().zip(passive).filter(|(_, is_passive)| !**is_passive);
            *old == values
                || old.iter().map(|(name, _)| name).eq(values.iter().map(|(name, _)| name))
                    && active.all(|(rule, _)| {
                        old.get(&mapping.field_of(rule).name) == values.get(&mapping.field_of(rule).name)
                    })
        };
        let (counted, values) = match old {
            None => (Counted::Created, values),
            Some(old) if is_same(&old.values) => (Counted::Unchanged, old.values),
            Some(_) => (Counted::Updated, values),
        };
        let stamp = row.stamp.filter(|_| mapping.keeps_stamps());
        *child =
            Some(Child { key: row.key.clone(), stamp, outlived_tombstone, values, aliases: mapped.aliases.clone() });
        counted
    }

    /// The values to store. A child has every property, while a merge omits those that its row says nothing about.
    fn values(&mut self, context: &JobContext, old: Option<&Child>, mapped: &Mapped, resolved: &Resolved) -> Object {
        let mapping = context.mapping();
        let mut properties = Vec::with_capacity(mapping.rules.len());
        for (position, (rule, staged)) in mapping.rules.iter().zip(mapped.values.iter()).enumerate() {
            let staged = staged.to_value();
            let is_null = staged.is_null();
            let name = &mapping.field_of(rule).name;
            let before = || old.and_then(|child| child.values.get(name)).cloned();
            let value = match resolved.values.iter().find(|(rule, _)| *rule == position) {
                Some((_, id)) => id.clone().or_else(before),
                None => Some(staged),
            };
            let is_absent = mapped.absent.contains(&(position as u16));
            let is_kept = is_absent && mapping.absent_field == AbsentField::Keep;
            let value = match (is_absent || value.as_ref().is_some_and(Value::is_empty)).then(before) {
                _ if mapped.unknown.contains(&(position as u16)) => before(),
                Some(Some(before)) if is_kept => Some(before),
                Some(None) if is_kept && is_null => None,
                Some(Some(before)) if !before.is_empty() && value.as_ref() != Some(&before) => {
                    let open_item = context.held_clear(&self.key, name, before.clone(), is_absent);
                    let may_clear =
                        self.notes.clearing(context, open_item, self.chosen.read > 0, self.chosen.is_confirmed);
                    if may_clear { value } else { Some(before) }
                }
                _ => value,
            };
            properties.extend(value.or(mapping.is_child().then_some(Value::Null)).map(|value| (name.into(), value)));
        }
        Object::from(properties)
    }
}

fn orphan(context: &JobContext, key: &RowKey, link: &RowKey) -> OpenItem {
    let parent = context.mapper.parent().map_or("", |parent| &parent.key);
    let detail = format!("`{parent}` has had no row for `{link}`. This row joins it as soon as it has.");
    context.rejection(key, ValueError { cause: format!("its parent in `{parent}` is unknown"), detail })
}

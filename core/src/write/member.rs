//! Decides what becomes of one member of a family. Nothing here does I/O.

use std::collections::BTreeMap;

use super::Context;
use super::choose::{Choice, Chosen, is_outdated};
use super::notes::Notes;
use super::references::Resolved;
use crate::fit::Misfit;
use crate::key::RowKey;
use crate::ledger::{Counted, Member, Problem, ProblemKind, Trouble};
use crate::plan::AbsentField;
use crate::run::Tally;
use crate::staging::{Mapped, Op, OpKind};
use crate::value::{Object, Value};

/// What it means that a run's read didn't list a member of a family.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// Nothing, as in a delta.
    Partial,
    /// The member is missing.
    Whole,
    /// The source no longer lists the parent, or wasn't asked for its children. The array shares the record's fate.
    Unasked,
    /// The member is missing, and no record holds it.
    OfDeletedParent,
}

pub struct MemberWork {
    pub key: RowKey,
    pub chosen: Chosen,
    /// For a row of a mapping that has references.
    pub resolution: Option<Result<Resolved, Misfit>>,
    pub notes: Notes,
}

impl MemberWork {
    /// Gives what stays unfinished. `missing_parent` is the family's link, if no parent is known for it.
    pub fn settle(
        mut self,
        context: &Context,
        members: &mut BTreeMap<RowKey, Member>,
        listing: Listing,
        missing_parent: Option<&RowKey>,
        passive: &[bool],
        tally: &mut Tally,
    ) -> Trouble {
        tally.read += self.chosen.read;
        tally.skipped += self.chosen.read - self.chosen.used;
        let mut member = members.remove(&self.key);
        let counted = self.decide(context, &mut member, listing, passive, tally);
        let is_held = self.notes.new.problem(&self.key, ProblemKind::HeldDelete).is_some();
        let is_open_orphan = missing_parent
            .filter(|_| member.is_some() && !is_held)
            .is_some_and(|link| self.notes.raise(context, orphan(context, &self.key, link)).is_none());
        self.notes.count(context, &self.key, counted.filter(|_| !is_open_orphan), tally);
        members.extend(member.map(|member| (self.key, member)));
        self.notes.new
    }

    fn decide(
        &mut self,
        context: &Context,
        member: &mut Option<Member>,
        listing: Listing,
        passive: &[bool],
        tally: &mut Tally,
    ) -> Option<Counted> {
        let (mapping, key, is_fresh) = (context.mapping(), &self.key, self.chosen.read > 0);
        let choice = std::mem::replace(&mut self.chosen.choice, Choice::Nothing);
        // A row that `where` no longer takes leaves its array as an absent one does, under the same guard.
        let is_taken = is_fresh && !matches!(choice, Choice::Skipped);
        let is_unlisted = listing != Listing::Partial && !is_taken;
        let is_gone = is_unlisted && context.findings().rows > 0;
        let was_held = !is_taken && self.notes.old.problem(key, ProblemKind::HeldDelete).is_some();
        let may_leave = mapping.deletes.missing && member.is_some() && listing != Listing::Unasked;
        let skipped = is_fresh.then_some(Counted::Skipped);
        match (choice, self.resolution.take()) {
            (Choice::Delete(delete), _) if member.as_ref().is_none_or(|it| deletes(&delete, it, is_unlisted)) => {
                // The family that it has moved to counts it as new.
                member.take().map(|_| Counted::Deleted).or(skipped)
            }
            _ if may_leave && (is_unlisted || was_held) => {
                let leaves = listing == Listing::OfDeletedParent
                    || self.notes.missing(context, context.held_delete(key), is_unlisted);
                member.take_if(|_| leaves).map(|_| Counted::Deleted).or(skipped)
            }
            (Choice::Row(_) | Choice::Rejected(..), _) if is_gone && member.is_none() => None,
            (Choice::Rejected(..), _) | (Choice::Row(_), Some(Err(_))) if is_gone => None,
            (Choice::Rejected(misfit, rows), _) => context.reject(&mut self.notes, key, misfit, &rows).and(skipped),
            (Choice::Row(row), Some(Err(misfit))) => {
                tally.unresolved += 1;
                context.reject(&mut self.notes, key, misfit, &[row]).and(skipped)
            }
            (Choice::Row(_), _) if member.is_some() && context.has_partial_totals() => skipped,
            (Choice::Row(row), resolution) => {
                let resolved = resolution.and_then(Result::ok).unwrap_or_default();
                let counted = self.put(context, member, &row, &resolved, passive);
                context.note_waiting(&mut self.notes, &self.key, &resolved, tally);
                if !self.notes.new.problems.is_empty() {
                    self.notes.keep(context, &row);
                }
                Some(counted).filter(|counted| is_fresh || *counted != Counted::Unchanged)
            }
            (Choice::Skipped, _) => member.take_if(|_| may_leave).map(|_| Counted::Deleted).or(skipped),
            (Choice::Delete(_) | Choice::Nothing, _) => {
                if self.chosen.stranded && !is_unlisted {
                    self.notes.carry_over(key);
                }
                None
            }
        }
    }

    fn put(
        &mut self,
        context: &Context,
        member: &mut Option<Member>,
        row: &Op,
        resolved: &Resolved,
        passive: &[bool],
    ) -> Counted {
        let OpKind::Row(mapped) = &row.kind else { return Counted::Skipped };
        let mapping = context.mapping();
        let old = member.take();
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
        let stamp = row.stamp.filter(|_| mapping.deletes.tombstone.is_some());
        *member =
            Some(Member { key: row.key.clone(), stamp, outlived_tombstone, values, aliases: mapped.aliases.clone() });
        counted
    }

    /// A child has every property. A merge lacks those that it says nothing about.
    fn values(&mut self, context: &Context, old: Option<&Member>, mapped: &Mapped, resolved: &Resolved) -> Object {
        let mapping = context.mapping();
        let mut properties = Vec::with_capacity(mapping.rules.len());
        for (position, (rule, staged)) in mapping.rules.iter().zip(mapped.values.iter()).enumerate() {
            let staged = staged.to_value();
            let is_null = staged.is_null();
            let name = &mapping.field_of(rule).name;
            let before = || old.and_then(|member| member.values.get(name)).cloned();
            let value = match resolved.values.iter().find(|(rule, _)| *rule == position) {
                Some((_, id)) => id.clone().or_else(before),
                None => Some(staged),
            };
            let value = match mapped.absent.contains(&(position as u16)).then(before) {
                _ if mapped.unknown.contains(&(position as u16)) => before(),
                Some(Some(before)) if mapping.absent_field == AbsentField::Keep => Some(before),
                Some(None) if mapping.absent_field == AbsentField::Keep && is_null => None,
                Some(Some(before)) if !before.is_empty() && value.as_ref() != Some(&before) => {
                    let problem = context.held_clear(&self.key, name, before.clone());
                    if self.notes.clearing(context, problem, self.chosen.read > 0) { value } else { Some(before) }
                }
                _ => value,
            };
            properties.extend(value.or(mapping.is_child().then_some(Value::Null)).map(|value| (name.into(), value)));
        }
        Object::from(properties)
    }
}

/// A tombstone without a stamp may be listed for ever, so it doesn't count against a row that came back after it.
fn deletes(delete: &Op, member: &Member, is_unlisted: bool) -> bool {
    let is_outlived = delete.kind == OpKind::Tombstone && delete.stamp.is_none() && member.outlived_tombstone;
    !is_outdated(delete, member.stamp) && (is_unlisted || !is_outlived)
}

fn orphan(context: &Context, key: &RowKey, link: &RowKey) -> Problem {
    let parent = context.mapper.parent().map_or("", |parent| &parent.key);
    let detail = format!("`{parent}` has had no row for `{link}`. This row joins it as soon as it has.");
    context.rejection(key, Misfit { cause: format!("its parent in `{parent}` is unknown"), detail })
}

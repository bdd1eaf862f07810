//! Keeps a composite's families as the source has them, and tells the parents of those that were read.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use super::batch::{self, Gathered, Output, Sources};
use super::choose::{Choice, Chosen, choose, is_outdated};
use super::notes::Notes;
use super::references::{self, Referrer, Resolved};
use crate::fault::Result;
use crate::fit::Misfit;
use crate::key::{KeyHash, KeyRange, RowKey};
use crate::ledger::{self, Books, Counted, Family, Link, Member, Problem, ProblemKind};
use crate::plan::{AbsentField, CompositeKind};
use crate::run::Tally;
use crate::staging::{Channel, Mapped, Op, OpKind, Section, Slices, Staged};
use crate::value::{Object, Value};

/// One family while its batch is worked on.
struct Work {
    old: Option<Family>,
    link: RowKey,
    parents: BTreeSet<KeyHash>,
    /// The parents whose own rows were read, and which therefore look at their families anyway.
    claimants: BTreeSet<KeyHash>,
    members: BTreeMap<RowKey, Member>,
    rows: Vec<(RowKey, Chosen)>,
    /// Every member that the source has was read.
    is_listed: bool,
    /// The parents are to look at the family again.
    is_touched: bool,
    notes: Notes,
}

pub async fn run(context: &Context, slices: &mut Slices, range: KeyRange) -> Result<Output> {
    let books = &context.books;
    let whole_book = context.findings().lists_everything();
    let sources = Sources { book: &books.families, whole_book, items: Some(&books.family_items), extra: &[] };
    let batch = batch::gather::<Family>(context, slices, range, sources).await?;
    let mut output = Output::new(batch.through);
    let mut works: Vec<_> = batch.keys.into_iter().map(|key| begin(context, key, &mut output.tally)).collect();
    find_earlier_parents(context, &mut works).await?;
    let mut resolutions = resolve(context, &works).await?.into_iter();

    let (mut families, mut items) = (Vec::new(), Vec::new());
    let touched = touched_section(context);
    for mut work in works {
        for (key, chosen) in std::mem::take(&mut work.rows) {
            let resolution = matches!(chosen.choice, Choice::Row(_)).then(|| resolutions.next()).flatten();
            settle_member(context, &mut work, &key, chosen, resolution, &mut output.tally);
        }
        let is_embedded = touched.channel == Channel::Rows;
        let parents = work.parents.iter().filter(|parent| match work.claimants.contains(parent) {
            true => !is_embedded,
            false => work.is_touched,
        });
        output.staged.extend(parents.map(|&hash| Staged {
            section: touched.clone(),
            hash,
            op: Op::bare(OpKind::Touch),
        }));

        let mut members: Vec<_> = work.members.into_values().collect();
        members.sort_by_cached_key(|member| member.key.natural_order());
        let family = Family { link: work.link, parents: work.parents.into_iter().collect(), members };
        let family = Some(family).filter(|family| !family.members.is_empty() || !family.parents.is_empty());
        if family != work.old {
            families.push(ledger::change(work.notes.hash, family.as_ref()));
        }
        items.extend(work.notes.close(context, &mut output.tally));
    }
    output.change(&books.families, families);
    output.change(&books.family_items, items);
    Ok(output)
}

fn touched_section(context: &Context) -> Section {
    match &context.mapping().composite {
        Some(composite) if composite.embedded => {
            Section { mapping: composite.parent.as_str().into(), channel: Channel::Rows }
        }
        _ => context.mapper.section(Channel::Patches),
    }
}

fn begin(context: &Context, gathered: Gathered<Family>, tally: &mut Tally) -> Work {
    let Gathered { hash, ops, entry: old, trouble } = gathered;
    let Family { link, parents, members } = old.clone().unwrap_or_default();
    let findings = context.findings();
    let has_all_parents = context.mapper.parent().is_some_and(|parent| {
        findings.lists_everything()
            && context.survey.findings.get(&parent.key).is_some_and(|parent| parent.lists_everything())
    });
    tally.live += members.len() as i64;
    let mut work = Work {
        old,
        link,
        parents: parents.into_iter().filter(|_| !has_all_parents).collect(),
        claimants: BTreeSet::new(),
        members: members.into_iter().map(|member| (member.key.clone(), member)).collect(),
        rows: Vec::new(),
        is_listed: findings.lists_everything(),
        is_touched: findings.lists_everything() || !trouble.problems.is_empty(),
        notes: Notes::new(hash, trouble),
    };
    let mut by_key: BTreeMap<RowKey, Vec<Op>> = BTreeMap::new();
    for op in ops {
        work.is_touched |= !matches!(op.kind, OpKind::Claim(_));
        match op.kind {
            OpKind::Claim(parent) => drop(work.claimants.insert(parent)),
            OpKind::Listed => work.is_listed |= findings.is_complete,
            OpKind::Touch => {}
            // A key that repeats under other parents says nothing about this family.
            OpKind::Moved | OpKind::Tombstone if context.job.keys_repeat => {}
            _ => by_key.entry(op.key.clone()).or_default().push(op),
        }
    }
    work.parents.extend(&work.claimants);
    let troubled = work.notes.old.problems.iter().map(|problem| &problem.key);
    for key in troubled.chain(work.members.keys().filter(|_| work.is_listed || work.parents.is_empty())) {
        if !by_key.contains_key(key) {
            by_key.insert(key.clone(), Vec::new());
        }
    }
    for (key, ops) in by_key {
        let has_moved = ops.iter().any(|op| op.kind == OpKind::Moved);
        let mut chosen = choose(context, hash, ops, work.notes.old.rows.iter().filter(|row| row.op.key == key));
        if has_moved {
            chosen.choice = Choice::Delete(Op { key: key.clone(), ..Op::bare(OpKind::Moved) });
        }
        work.rows.push((key, chosen));
    }
    work
}

/// A parent that was read before the composite existed, or by another importer, has made no claim.
async fn find_earlier_parents(context: &Context, works: &mut [Work]) -> Result<()> {
    let links_by_key = context.mapping().composite.as_ref().is_some_and(|composite| composite.parent_key.is_none());
    let Some(parent) = context.mapper.parent().filter(|parent| links_by_key && parent.composite.is_none()) else {
        return Ok(());
    };
    let unclaimed: Vec<_> = works.iter_mut().filter(|work| work.parents.is_empty()).collect();
    let hashes: Vec<_> = unclaimed.iter().map(|work| work.notes.hash).collect();
    let links = ledger::get::<Link>(&*context.ledger, &Books::of(&context.plan, parent).links, &hashes).await?;
    for (work, _) in unclaimed.into_iter().zip(links).filter(|(_, link)| link.is_some()) {
        work.parents.insert(work.notes.hash);
        work.is_touched = true;
    }
    Ok(())
}

/// One resolution per chosen row, in order; none if the mapping has no references.
async fn resolve(context: &Context, works: &[Work]) -> Result<Vec<Result<Resolved, Misfit>>> {
    let mapping = context.mapping();
    if mapping.referents().next().is_none() {
        return Ok(Vec::new());
    }
    let mut rows = Vec::new();
    for work in works {
        for (key, chosen) in &work.rows {
            if let Choice::Row(Op { kind: OpKind::Row(mapped), .. }) = &chosen.choice {
                let stored = |rule| Some(work.members.get(key)?.values.get(&mapping.field_of(rule).name)?.digest());
                rows.push(Referrer {
                    mapping,
                    values: &mapped.values,
                    previous: mapping.rules.iter().map(stored).collect(),
                });
            }
        }
    }
    references::resolve(context, &rows).await
}

fn settle_member(
    context: &Context,
    work: &mut Work,
    key: &RowKey,
    chosen: Chosen,
    resolution: Option<Result<Resolved, Misfit>>,
    tally: &mut Tally,
) {
    let is_fresh = chosen.read > 0;
    let is_unlisted = work.is_listed && !is_fresh;
    tally.read += chosen.read;
    tally.skipped += chosen.read - chosen.used;
    let was_held = !is_fresh && work.notes.old.problem(key, ProblemKind::HeldDelete).is_some();
    let is_missing = context.mapping().deletes.missing && (is_unlisted || was_held) && work.members.contains_key(key);
    let first_problem = work.notes.new.problems.len();
    let counted = match (chosen.choice, resolution) {
        (Choice::Delete(delete), _)
            if !work.members.get(key).is_some_and(|member| is_outdated(&delete, member.stamp)) =>
        {
            let was_there = work.members.remove(key).is_some();
            if was_there && delete.kind != OpKind::Moved {
                Some(Counted::Deleted)
            } else {
                is_fresh.then_some(Counted::Skipped)
            }
        }
        _ if is_missing => {
            let may_delete = work.notes.missing(context, context.held_delete(key), is_unlisted);
            may_delete.then(|| work.members.remove(key)).map(|_| Counted::Deleted)
        }
        (Choice::Row(_) | Choice::Rejected(..), _)
            if is_unlisted && context.findings().rows > 0 && !work.members.contains_key(key) =>
        {
            None
        }
        (Choice::Rejected(misfit, rows), _) => context.reject(&mut work.notes, key, misfit, &rows).filter(|_| is_fresh),
        (Choice::Row(row), Some(Err(misfit))) => {
            tally.unresolved += 1;
            context.reject(&mut work.notes, key, misfit, &[row]).filter(|_| is_fresh)
        }
        (Choice::Row(row), resolution) => {
            let counted =
                put_member(context, work, &row, resolution.and_then(Result::ok).unwrap_or_default(), is_fresh, tally);
            if work.notes.new.problems.len() > first_problem {
                work.notes.keep(context, &row);
            }
            Some(counted).filter(|counted| is_fresh || *counted != Counted::Unchanged)
        }
        // Listed, but no longer one of the rows that `where` takes.
        (Choice::Skipped, _) if context.mapping().deletes.missing && work.members.remove(key).is_some() => {
            Some(Counted::Deleted)
        }
        (Choice::Skipped, _) => is_fresh.then_some(Counted::Skipped),
        (Choice::Delete(_) | Choice::Nothing, _) => {
            if chosen.stranded && !is_unlisted {
                work.notes.carry_over(key);
            }
            None
        }
    };
    let is_orphan = work.parents.is_empty() && work.members.contains_key(key) && !is_missing;
    let is_open = is_orphan && work.notes.raise(context, orphan(context, key, &work.link)).is_none();
    work.notes.count(context, key, counted.filter(|_| !is_open), tally);
}

fn put_member(
    context: &Context,
    work: &mut Work,
    row: &Op,
    resolved: Resolved,
    is_fresh: bool,
    tally: &mut Tally,
) -> Counted {
    let OpKind::Row(Mapped { values, absent, aliases, link, .. }) = &row.kind else { return Counted::Skipped };
    let mapping = context.mapping();
    let is_child =
        matches!(mapping.composite.as_ref().map(|composite| &composite.kind), Some(CompositeKind::Child { .. }));
    let old = work.members.get(&row.key);
    let mut properties = Vec::with_capacity(values.len());
    for (position, (rule, staged)) in mapping.rules.iter().zip(values).enumerate() {
        let name = &mapping.field_of(rule).name;
        let before = || old.and_then(|member| member.values.get(name)).cloned();
        let value = match resolved.values.iter().find(|(rule, _)| *rule == position) {
            Some((_, id)) => id.clone().or_else(before),
            None => Some(staged.clone()),
        };
        let value = match absent.contains(&(position as u16)).then(before) {
            Some(Some(before)) if mapping.absent_field == AbsentField::Keep => Some(before),
            Some(None) if mapping.absent_field == AbsentField::Keep && staged.is_null() => None,
            Some(Some(before)) if !before.is_empty() && value.as_ref() != Some(&before) => {
                let problem = context.held_clear(&row.key, name, before.clone());
                if work.notes.clearing(context, problem, is_fresh) { value } else { Some(before) }
            }
            _ => value,
        };
        properties.extend(value.or(is_child.then_some(Value::Null)).map(|value| (name.into(), value)));
    }
    context.note_waiting(&mut work.notes, &row.key, &resolved, tally);
    let stamp = row.stamp.filter(|_| mapping.deletes.tombstone.is_some());
    let member = Member { key: row.key.clone(), stamp, values: Object::from(properties), aliases: aliases.clone() };
    let counted = match old {
        None => Counted::Created,
        Some(old) if old.values == member.values => Counted::Unchanged,
        Some(_) => Counted::Updated,
    };
    work.link.clone_from(link);
    work.members.insert(row.key.clone(), member);
    counted
}

fn orphan(context: &Context, key: &RowKey, link: &RowKey) -> Problem {
    let parent = context.mapper.parent().map_or("", |parent| &parent.key);
    let detail = format!("`{parent}` has had no row for `{link}`. This row joins it as soon as it has.");
    context.rejection(key, Misfit { cause: format!("its parent in `{parent}` is unknown"), detail })
}

//! Keeps a composite's families as the source has them, and tells the parents of those that were read.

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use super::batch::{self, Gathered, Output, Sources};
use super::choose::{Choice, choose};
use super::layout::passive_rules;
use super::member::{Listing, MemberWork};
use super::moves;
use super::notes::{self, Notes};
use super::references::{self, Referrer, Resolved};
use crate::fault::Result;
use crate::fit::Misfit;
use crate::key::{KeyHash, KeyRange, RowKey};
use crate::ledger::{self, Books, Family, Link, Member, Trouble};
use crate::run::Tally;
use crate::staging::{Channel, Op, OpKind, Section, Sighting, Slices, Staged};

/// One family while its batch is worked on.
struct Work {
    old: Option<Family>,
    link: RowKey,
    parents: BTreeSet<KeyHash>,
    /// The parents whose own rows were read, and which therefore look at their families anyway.
    claimants: BTreeSet<KeyHash>,
    members: BTreeMap<RowKey, Member>,
    rows: Vec<MemberWork>,
    has_rows: bool,
    listing: Listing,
    went_with_parent: bool,
    /// The parents are to look at the family again.
    is_touched: bool,
    notes: Notes,
}

pub async fn run(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let books = &context.books;
    let whole_book = context.findings().lists_everything();
    let sources = Sources { book: &books.families, whole_book, items: Some(&books.family_items), extra: &[] };
    let batch = batch::gather::<Family>(context, slices, range, sources).await?;
    let mut output = Output::new(batch.through);
    let mut works: Vec<_> = batch.keys.into_iter().map(|key| begin(context, key, &mut output.tally)).collect();
    ask_after_parents(context, &mut works).await?;
    let mut resolutions = resolve(context, &works).await?.into_iter();

    let (mut families, mut notes) = (Vec::new(), Vec::with_capacity(works.len()));
    let (touched, passive) = (touched_section(context), passive_rules(context.mapping()));
    for mut work in works {
        for mut row in std::mem::take(&mut work.rows) {
            if let Choice::Row(Op { kind: OpKind::Row(mapped), .. }) = &row.chosen.choice {
                work.link.clone_from(&mapped.link);
                row.resolution = resolutions.next();
            }
            let missing_parent = work.parents.is_empty().then_some(&work.link);
            let stranger =
                (context.job.notes_arrivals && !work.members.contains_key(&row.key)).then(|| row.key.clone());
            let Trouble { problems, rows, counted, .. } =
                row.settle(context, &mut work.members, work.listing, missing_parent, &passive, &mut output.tally);
            if let Some(key) = stranger.filter(|key| work.members.contains_key(key)) {
                output.staged.push(moves::sight(context, &key, work.notes.hash, Sighting::Arrived));
            }
            work.notes.new.problems.extend(problems);
            work.notes.new.rows.extend(rows);
            work.notes.new.counted.extend(counted);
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
        output.tally.families += i64::from(work.has_rows && !members.is_empty());
        let (parents, went_with_parent) = (work.parents.into_iter().collect(), work.went_with_parent);
        let family = Family { link: work.link, parents, went_with_parent, members };
        let family = Some(family).filter(|family| !family.members.is_empty() || !family.parents.is_empty());
        if family != work.old {
            families.push(ledger::change(work.notes.hash, family.as_ref()));
        }
        notes.push(work.notes);
    }
    let items = notes::close(context, slices, notes.iter_mut().collect(), &mut output.tally).await?;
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
    let Family { link, parents, went_with_parent, members } = old.clone().unwrap_or_default();
    let findings = context.findings();
    let mut is_touched = findings.lists_everything() || !trouble.problems.is_empty();
    let (mut claimants, mut was_asked_for, mut has_rows) = (BTreeSet::new(), false, false);
    let mut by_key = troubles_by_key(&trouble);
    for op in ops {
        is_touched |= !matches!(op.kind, OpKind::Claim(_));
        has_rows |= op.is_row();
        match op.kind {
            OpKind::Claim(parent) => drop(claimants.insert(parent)),
            OpKind::Listed => was_asked_for = true,
            OpKind::Touch => {}
            // A key that repeats under other parents says nothing about this family.
            OpKind::Moved | OpKind::Tombstone if context.job.keys_repeat && !op.key.is_empty() => {}
            _ => by_key.entry(op.key.clone()).or_default().0.push(op),
        }
    }

    let has_all_parents = findings.lists_everything()
        && (context.mapper.parent().and_then(|parent| context.survey.findings.get(&parent.key)))
            .is_some_and(|parent| parent.lists_everything());
    let went_with_parent =
        (has_all_parents || went_with_parent) && claimants.is_empty() && !has_rows && !parents.is_empty();
    let listing = if was_asked_for && findings.is_complete {
        Listing::Whole
    } else if !findings.lists_everything() {
        Listing::Partial
    } else if went_with_parent || context.mapper.is_read_per_parent() && !has_rows {
        Listing::Unasked
    } else {
        Listing::Whole
    };
    let earlier_parents = parents.into_iter().filter(|_| !has_all_parents || went_with_parent);
    let parents: BTreeSet<_> = earlier_parents.chain(claimants.iter().copied()).collect();
    for member in members.iter().filter(|_| listing != Listing::Partial || parents.is_empty()) {
        if !by_key.contains_key(&member.key) {
            by_key.insert(member.key.clone(), Default::default());
        }
    }
    tally.live += members.len() as i64;
    Work {
        old,
        link,
        parents,
        claimants,
        members: members.into_iter().map(|member| (member.key.clone(), member)).collect(),
        rows: by_key.into_iter().map(|(key, (ops, trouble))| begin_member(context, hash, key, ops, trouble)).collect(),
        has_rows,
        listing,
        went_with_parent,
        is_touched,
        notes: Notes::new(hash, trouble),
    }
}

/// With room for each key's operations. A family of orphans has an item per member, too many to search for each.
fn troubles_by_key(family: &Trouble) -> BTreeMap<RowKey, (Vec<Op>, Trouble)> {
    let mut by_key: BTreeMap<RowKey, (Vec<Op>, Trouble)> = BTreeMap::new();
    for problem in &family.problems {
        by_key.entry(problem.key.clone()).or_default().1.problems.push(problem.clone());
    }
    for row in &family.rows {
        by_key.entry(row.op.key.clone()).or_default().1.rows.push(row.clone());
    }
    for counted in &family.counted {
        by_key.entry(counted.1.clone()).or_default().1.counted.push(counted.clone());
    }
    by_key
}

fn begin_member(context: &Context, hash: KeyHash, key: RowKey, ops: Vec<Op>, trouble: Trouble) -> MemberWork {
    let has_moved = ops.iter().any(|op| op.kind == OpKind::Moved);
    let mut chosen = choose(context, hash, ops, trouble.rows.iter());
    if has_moved {
        chosen.choice = Choice::Delete(Op { key: key.clone(), ..Op::bare(OpKind::Moved) });
    }
    MemberWork { key, chosen, resolution: None, notes: Notes::new(hash, trouble) }
}

/// A parent that was read before the composite existed, or by another importer, has made no claim. And one whose
/// record Inlet has deleted has no array left to guard.
async fn ask_after_parents(context: &Context, works: &mut [Work]) -> Result<()> {
    let links_by_key = context.mapping().composite.as_ref().is_some_and(|composite| composite.parent_key.is_none());
    let Some(parent) = context.mapper.parent().filter(|parent| links_by_key && parent.composite.is_none()) else {
        return Ok(());
    };
    let lacks_rows = |work: &Work| work.listing != Listing::Partial && work.rows.iter().any(|row| row.chosen.read == 0);
    let asking: Vec<_> = works.iter_mut().filter(|work| work.parents.is_empty() || lacks_rows(work)).collect();
    let hashes: Vec<_> = asking.iter().map(|work| work.notes.hash).collect();
    let links = ledger::get::<Link>(&*context.ledger, &Books::of(&context.plan, parent).links, &hashes).await?;
    for (work, link) in asking.into_iter().zip(links).filter_map(|(work, link)| Some((work, link?))) {
        work.is_touched |= work.parents.insert(work.notes.hash);
        if work.listing != Listing::Partial && link.is_removed() {
            work.listing = Listing::OfDeletedParent;
        }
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
        for MemberWork { key, chosen, .. } in &work.rows {
            if let Choice::Row(Op { kind: OpKind::Row(mapped), .. }) = &chosen.choice {
                let stored = |rule| Some(work.members.get(key)?.values.get(&mapping.field_of(rule).name)?.digest());
                rows.push(Referrer {
                    mapping,
                    values: mapped.values.unpack(),
                    previous: mapping.rules.iter().map(stored).collect(),
                });
            }
        }
    }
    references::resolve(context, &rows).await
}

//! Keeps a composite's child sets in step with the source, and notifies the parents of the sets that were read.

use std::collections::{BTreeMap, BTreeSet};

use inlet_value::{KeyHash, KeyRange, Result, RowKey, Text, Value, ValueError, memory};

use super::batch::{self, BatchInputs, BatchOutput, Gathered};
use super::child::ChildWork;
use super::choose::{LastKnown, RowChoice, choose};
use super::classify::{Coverage, RowSignal};
use super::issue_tracker::{self, IssueTracker};
use super::layout::passive_rules;
use super::references::{self, Referrer, Resolved};
use super::{JobContext, push_tightly, twins};
use crate::run::JobCounts;
use crate::storage::ledger::{self, Child, ChildSet, KeyIssues};
use crate::storage::staging::{Channel, OP_BYTES, Op, OpKind, Section, Slices, Staged};

/// A parent's update holds its array this often: as assembled, read, wanted, journaled before and after, and reread.
const ARRAY_COPIES: u64 = 6;

/// One child set while its batch is processed.
pub struct ChildSetWork {
    /// The digest of the set as the ledger has it.
    old: Option<u128>,
    pub link: RowKey,
    pub parents: BTreeSet<KeyHash>,
    /// The parents whose own rows were read, and which therefore look at their child sets anyway.
    claimants: BTreeSet<KeyHash>,
    pub children: BTreeMap<RowKey, Child>,
    pub rows: Vec<ChildWork>,
    has_rows: bool,
    pub listing: Coverage,
    /// If the run has read the stream a second time, that read covered this child set too.
    pub is_listed_again: bool,
    /// The marker or tombstone that this run has read for the parent.
    parent_delete: Option<Op>,
    /// Inlet has deleted the parent's record.
    pub is_of_deleted_parent: bool,
    went_with_parent: bool,
    /// The parents have to look at the child set again.
    is_touched: bool,
    notes: IssueTracker,
}

/// Gathers the next batch, and starts its output.
pub async fn gather(
    context: &JobContext,
    slices: &mut Slices<'_>,
    range: KeyRange,
) -> Result<(Vec<ChildSetWork>, BatchOutput)> {
    let keyspaces = &context.keyspaces;
    let whole_keyspace = context.findings().lists_everything();
    let inputs = BatchInputs::child_sets(keyspaces, whole_keyspace);
    let batch = batch::gather::<ChildSet>(context, slices, range, inputs).await?;
    batch.keys.iter().try_for_each(|child_set| require_room(context, child_set))?;
    let mut output = BatchOutput::new(batch.through);
    let mut works: Vec<_> = batch.keys.into_iter().map(|key| begin(context, key, &mut output.counts)).collect();
    load_parent_links(context, &mut works).await?;
    // The source no longer has the parent that these orphans wait for, so it will never be asked for them again.
    for work in works.iter_mut().filter(|work| work.listing == Coverage::Unasked && work.parents.is_empty()) {
        (work.listing, work.is_of_deleted_parent) = (Coverage::Whole, true);
    }
    for work in works.iter().filter(|work| !work.parents.is_empty()) {
        let is_new = |row: &&ChildWork| row.chosen.read > 0 && !work.children.contains_key(&row.key);
        let arrivals = work.rows.iter().filter(is_new).filter(|row| matches!(row.chosen.choice, RowChoice::Row(_)));
        output.counts.arrived += arrivals.count() as i64;
    }
    Ok((works, output))
}

pub async fn run(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let keyspaces = &context.keyspaces;
    let (works, mut output) = gather(context, slices, range).await?;
    let mut resolutions = resolve(context, &works).await?.into_iter();

    let (mut child_sets, mut notes) = (Vec::new(), Vec::with_capacity(works.len()));
    let (touched, passive) = (touched_section(context), passive_rules(context.mapping()));
    for mut work in works {
        for mut row in std::mem::take(&mut work.rows) {
            if let RowChoice::Row(Op { kind: OpKind::Row(mapped), .. }) = &row.chosen.choice {
                work.link.clone_from(&mapped.link);
                row.resolution = resolutions.next();
            }
            let KeyIssues { open_items, rows, run_notes } = row.settle(context, &mut work, &passive, &mut output);
            work.notes.new.open_items.extend(open_items);
            work.notes.new.rows.extend(rows);
            work.notes.new.run_notes.counted.extend(run_notes.counted);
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

        let mut children: Vec<_> = work.children.into_values().collect();
        children.sort_by_cached_key(|child| child.key.natural_order());
        let (parents, went_with_parent) = (work.parents.into_iter().collect(), work.went_with_parent);
        output.counts.kept_sets += i64::from(went_with_parent && !children.is_empty());
        let child_set = ChildSet { link: work.link, parents, went_with_parent, children };
        let child_set =
            Some(child_set).filter(|child_set| !child_set.children.is_empty() || !child_set.parents.is_empty());
        if child_set.as_ref().map(ChildSet::digest) != work.old {
            child_sets.push(ledger::change(work.notes.hash, child_set.as_ref()));
        }
        notes.push(work.notes);
    }
    let items = issue_tracker::close(context, slices, notes.iter_mut().collect(), &mut output.counts).await?;
    output.change(&keyspaces.child_sets, child_sets);
    output.change(&keyspaces.child_set_items, items);
    Ok(output)
}

/// Refuses a child set whose parent this host couldn't write.
fn require_room(context: &JobContext, Gathered { ops, entry, .. }: &Gathered<ChildSet>) -> Result<()> {
    let sizes = ops
        .iter()
        .filter_map(|op| if let OpKind::Row(row) = &op.kind { Some((op.pass, row.values.bytes())) } else { None });
    let last_pass = sizes.clone().map(|(pass, _)| pass).max();
    let (read, bytes) = sizes
        .filter(|(pass, _)| Some(*pass) == last_pass)
        .fold((0, 0), |(rows, all), (_, bytes)| (rows + 1, all + bytes));
    let stored = entry.as_ref().map_or(0, |child_set| child_set.children.len());
    let children = if context.findings().lists_everything() { read.max(stored) } else { read + stored };
    let copy = context.mapping().rules.len() * size_of::<(Text, Value)>() + bytes / read.max(1);
    let needed = children as u64 * (OP_BYTES + ARRAY_COPIES * copy as u64);
    memory::require_or(needed, "the children of one parent", "import them as records of their own")
}

fn touched_section(context: &JobContext) -> Section {
    match &context.mapping().composite {
        Some(composite) if composite.embedded => {
            Section { mapping: composite.parent.as_str().into(), channel: Channel::Rows }
        }
        _ => context.mapper.section(Channel::Patches),
    }
}

fn begin(context: &JobContext, gathered: Gathered<ChildSet>, counts: &mut JobCounts) -> ChildSetWork {
    let Gathered { hash, ops, entry, issues } = gathered;
    let old = entry.as_ref().map(ChildSet::digest);
    let ChildSet { link, parents, went_with_parent, children } = entry.unwrap_or_default();
    let findings = context.findings();
    let mut is_touched = findings.lists_everything() || !issues.open_items.is_empty();
    let (mut claimants, mut asked_in_passes, mut has_rows) = (BTreeSet::new(), BTreeSet::new(), false);
    let (mut by_key, mut parent_delete) = (issues_by_key(&issues), None::<Op>);
    for op in ops {
        is_touched |= !matches!(op.kind, OpKind::Claim(_) | OpKind::ParentDeleted { .. });
        has_rows |= op.is_row();
        match op.kind {
            OpKind::Claim(parent) => drop(claimants.insert(parent)),
            OpKind::Listed => drop(asked_in_passes.insert(op.pass)),
            OpKind::ParentDeleted { .. } => {
                parent_delete = parent_delete.into_iter().chain([op]).max_by_key(|op| op.stamp)
            }
            OpKind::Touch => {}
            _ => push_tightly(&mut by_key.entry(op.key.clone()).or_default().0, op),
        }
    }

    let has_all_parents = findings.lists_everything()
        && context.mapper.parent().is_some_and(|parent| context.preflight.about(&parent.key).lists_everything());
    let was_kept = went_with_parent && !children.is_empty();
    let went_with_parent =
        (has_all_parents || went_with_parent) && claimants.is_empty() && !has_rows && !parents.is_empty();
    let listing = if !asked_in_passes.is_empty() && findings.is_complete {
        Coverage::Whole
    } else if !findings.lists_everything() {
        Coverage::Partial
    } else if went_with_parent || context.mapper.is_read_per_parent() && !has_rows {
        Coverage::Unasked
    } else {
        Coverage::Whole
    };
    // A row with a delete marker claims its children too.
    let is_marked = parent_delete.as_ref().is_some_and(|op| op.kind == OpKind::ParentDeleted { by_marker: true });
    let is_reclaimed = was_kept && !claimants.is_empty() && !is_marked && listing == Coverage::Partial;
    let went_with_parent = went_with_parent || was_kept && is_marked && !has_rows && listing == Coverage::Partial;
    counts.reclaimed_sets += i64::from(is_reclaimed && findings.may_settle(context.mapping()));
    let earlier_parents = parents.into_iter().filter(|_| !has_all_parents || went_with_parent);
    let parents: BTreeSet<_> = earlier_parents.chain(claimants.iter().copied()).collect();
    for child in children.iter().filter(|_| listing != Coverage::Partial || parents.is_empty()) {
        if !by_key.contains_key(&child.key) {
            by_key.insert(child.key.clone(), Default::default());
        }
    }
    counts.live += children.len() as i64;
    let children: BTreeMap<_, _> = children.into_iter().map(|child| (child.key.clone(), child)).collect();
    let mut rows: Vec<_> =
        by_key.into_iter().map(|(key, (ops, issues))| begin_child(context, hash, key, ops, issues)).collect();
    reject_near_twins(&mut rows, &children);
    ChildSetWork {
        old,
        link,
        parents,
        claimants,
        children,
        rows,
        has_rows,
        listing,
        is_listed_again: asked_in_passes.len() != 1,
        parent_delete,
        is_of_deleted_parent: false,
        went_with_parent,
        is_touched,
        notes: IssueTracker::new(hash, issues),
    }
}

/// Splits a child set's issues by child key, each with an empty list for the key's operations. A set of orphans has an
/// item per child, which is too many to search once per key.
fn issues_by_key(issues: &KeyIssues) -> BTreeMap<RowKey, (Vec<Op>, KeyIssues)> {
    let mut by_key: BTreeMap<RowKey, (Vec<Op>, KeyIssues)> = BTreeMap::new();
    for open_item in &issues.open_items {
        by_key.entry(open_item.key.clone()).or_default().1.open_items.push(open_item.clone());
    }
    for row in &issues.rows {
        by_key.entry(row.op.key.clone()).or_default().1.rows.push(row.clone());
    }
    for counted in &issues.run_notes.counted {
        by_key.entry(counted.key.clone()).or_default().1.run_notes.counted.push(counted.clone());
    }
    by_key
}

fn begin_child(context: &JobContext, hash: KeyHash, key: RowKey, ops: Vec<Op>, issues: KeyIssues) -> ChildWork {
    let last_pass = |is_wanted: fn(&Op) -> bool| ops.iter().filter(|op| is_wanted(op)).map(|op| op.pass).max();
    let has_moved =
        last_pass(|op| matches!(op.kind, OpKind::Moved)).is_some_and(|moved| Some(moved) >= last_pass(Op::is_row));
    let is_displaced = ops.iter().any(|op| op.kind == OpKind::Displaced);
    let chosen = choose(context, hash, ops, &issues);
    ChildWork { key, chosen, has_moved, is_displaced, resolution: None, notes: IssueTracker::new(hash, issues) }
}

/// Rejects a new child whose key is a near twin of a stored child that wasn't read. `rows` must be sorted by key.
fn reject_near_twins(rows: &mut [ChildWork], children: &BTreeMap<RowKey, Child>) {
    for position in 0..rows.len() {
        let row = &rows[position];
        if children.is_empty() || children.contains_key(&row.key) || !twins::is_in_question(row.chosen.read, &row.notes)
        {
            continue;
        }
        let find = |key: &RowKey| rows.binary_search_by(|row| row.key.cmp(key)).ok();
        let is_unlisted =
            |twin: &RowKey| children.contains_key(twin) && find(twin).is_none_or(|at| rows[at].chosen.read == 0);
        let Some(twin) = row.key.near_twins().into_iter().find(is_unlisted) else { continue };
        let (value_error, linked) = (twins::value_error(&row.key, &twin), find(&twin));
        if let RowChoice::Row(op) = &row.chosen.choice {
            let is_listed = row.chosen.read > 0;
            rows[position].chosen.choice = RowChoice::Rejected(value_error, vec![op.clone()]);
            linked.into_iter().for_each(|linked| rows[linked].chosen.exists |= is_listed);
        }
    }
}

/// Looks up the parents' links, for three cases. A parent that was read before the composite existed, or by another
/// importer, has made no claim. A parent whose record Inlet has deleted has no array left to guard. A parent that the
/// source deletes takes its children with it.
async fn load_parent_links(context: &JobContext, works: &mut [ChildSetWork]) -> Result<()> {
    let links_by_key = context.mapping().composite.as_ref().is_some_and(|composite| composite.parent_key.is_none());
    let Some(parent) = context.mapper.parent().filter(|parent| links_by_key && parent.composite.is_none()) else {
        return Ok(());
    };
    let lacks_rows = |work: &ChildSetWork| match work.listing {
        Coverage::Partial => work.parent_delete.is_some(),
        _ => work.rows.iter().any(|row| row.chosen.read == 0),
    };
    let asking: Vec<_> = works.iter_mut().filter(|work| work.parents.is_empty() || lacks_rows(work)).collect();
    let hashes: Vec<_> = asking.iter().map(|work| work.notes.hash).collect();
    let links = context.links_of(parent, &hashes).await?;
    for (work, link) in asking.into_iter().zip(links).filter_map(|(work, link)| Some((work, link?))) {
        work.is_touched |= work.parents.insert(work.notes.hash);
        let deletes = |delete: &Op| match delete.kind {
            OpKind::ParentDeleted { by_marker: true } => true,
            _ => work.claimants.is_empty() && LastKnown::from(&link).weigh(delete.stamp) == RowSignal::Deleted,
        };
        let goes_with_parent = !work.has_rows && work.parent_delete.as_ref().is_some_and(deletes);
        match work.listing {
            Coverage::Partial => work.went_with_parent |= goes_with_parent && link.is_linked(),
            _ if link.is_removed() => (work.listing, work.is_of_deleted_parent) = (Coverage::Whole, true),
            _ if goes_with_parent => (work.listing, work.went_with_parent) = (Coverage::Unasked, true),
            Coverage::Whole | Coverage::Unasked => {}
        }
    }
    Ok(())
}

/// One resolution per chosen row, in order; none if the mapping has no references.
async fn resolve(context: &JobContext, works: &[ChildSetWork]) -> Result<Vec<Result<Resolved, ValueError>>> {
    let mapping = context.mapping();
    if mapping.references().next().is_none() {
        return Ok(Vec::new());
    }
    let mut rows = Vec::new();
    for work in works {
        for ChildWork { key, chosen, .. } in &work.rows {
            if let RowChoice::Row(Op { kind: OpKind::Row(mapped), .. }) = &chosen.choice {
                let stored = |rule| Some(work.children.get(key)?.values.get(&mapping.field_of(rule).name)?.digest());
                rows.push(Referrer::new(mapping, mapped, |rule| stored(&mapping.rules[rule])));
            }
        }
    }
    references::resolve(context, &rows).await
}

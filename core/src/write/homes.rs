//! Finds a child's family by the child's own key, for moves and for deletes that name no parent.

use std::collections::BTreeSet;

use super::Context;
use super::batch::{self, Output, Sources};
use crate::fault::Result;
use crate::key::{KeyHash, KeyRange};
use crate::ledger::{self, Home};
use crate::staging::{Channel, Op, OpKind, Slices, Staged};
use crate::value::Stamp;

const FORMER_HOMES: usize = 8;

pub async fn run(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let sources = Sources { book: &context.books.homes, whole_book: false, items: None, extra: &[] };
    let batch = batch::gather::<Home>(context, slices, range, sources).await?;
    let mut output = Output::new(batch.through);
    let mut changes = Vec::new();
    let section = context.mapper.section(Channel::Rows);
    for key in batch.keys {
        let family = |op: &Op| if let OpKind::Home(family) = op.kind { Some(family) } else { None };
        let (sightings, deletes): (Vec<_>, Vec<_>) = key.ops.into_iter().partition(|op| family(op).is_some());
        let mut home = key.entry.clone();
        if let Some((newest, now)) =
            sightings.iter().max_by_key(|op| (op.pass, op.stamp)).and_then(|op| Some((op, family(op)?)))
        {
            let rivals: Vec<_> =
                sightings.iter().filter(|op| op.pass == newest.pass && family(op) != Some(now)).collect();
            // One read shows a move only if it happened during that read.
            let is_move = newest.stamp >= Some(Stamp(context.now))
                && rivals.iter().all(|rival| rival.stamp.is_some() && rival.stamp < newest.stamp);
            let rival_families: BTreeSet<_> = rivals.into_iter().filter_map(family).collect();
            output.tally.repeats += rival_families.len() as i64 * if is_move { 1 } else { 2 };

            let is_ambiguous = context.job.keys_repeat || !is_move && !rival_families.is_empty();
            let earlier =
                key.entry.iter().flat_map(|home| [home.family].into_iter().chain(home.former.iter().copied()));
            let mut seen = BTreeSet::from([now]);
            let former: Vec<KeyHash> = sightings
                .iter()
                .filter_map(family)
                .chain(earlier)
                .filter(|family| !is_ambiguous && seen.insert(*family))
                .take(FORMER_HOMES)
                .collect();
            let moved = Op { key: newest.key.clone(), ..Op::bare(OpKind::Moved) };
            output.staged.extend(former.iter().map(|&hash| Staged {
                section: section.clone(),
                hash,
                op: moved.clone(),
            }));
            let has_other_family = !rival_families.is_empty() || key.entry.iter().any(|home| home.family != now);
            let is_shared = is_ambiguous && has_other_family || key.entry.iter().any(|home| home.is_shared);
            home = Some(Home { family: now, former, is_shared });
        }
        for delete in deletes {
            // Where everything was read, a skipped row is missing from its family, and goes under the guard.
            let removes = delete.kind != OpKind::Skipped
                || context.mapping().deletes.missing && !context.findings().lists_everything();
            let family = home.as_ref().filter(|home| removes && !home.is_shared).map(|home| home.family);
            let is_read = delete.is_row() && delete.pass == 0;
            output.tally.read += i64::from(is_read);
            output.tally.skipped += i64::from(is_read && family.is_none());
            // As a tombstone, it is known to name no parent, and is passed over where keys repeat.
            let op = Op { kind: OpKind::Tombstone, ..delete };
            output.staged.extend(family.map(|hash| Staged { section: section.clone(), hash, op }));
        }
        if home != key.entry {
            changes.push(ledger::change(key.hash, home.as_ref()));
        }
    }
    output.change(&context.books.homes, changes);
    Ok(output)
}

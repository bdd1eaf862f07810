//! Finds a child's family by the child's own key, for moves and for deletes that name no parent.

use std::collections::BTreeSet;

use super::Context;
use super::batch::{self, Output, Sources};
use crate::fault::Result;
use crate::key::{KeyHash, KeyRange};
use crate::ledger::{self, Home};
use crate::staging::{Channel, Op, OpKind, Slices, Staged};

const FORMER_HOMES: usize = 8;

pub async fn run(context: &Context, slices: &mut Slices, range: KeyRange) -> Result<Output> {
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
            let is_move = rivals.iter().all(|rival| rival.stamp.is_some() && rival.stamp < newest.stamp);
            let rival_families: BTreeSet<_> = rivals.into_iter().filter_map(family).collect();
            output.tally.repeats += rival_families.len() as i64 * if is_move { 1 } else { 2 };

            let earlier =
                key.entry.iter().flat_map(|home| [home.family].into_iter().chain(home.former.iter().copied()));
            let mut seen = BTreeSet::from([now]);
            let former: Vec<KeyHash> = sightings
                .iter()
                .filter_map(family)
                .chain(earlier)
                .filter(|family| seen.insert(*family))
                .take(FORMER_HOMES)
                .collect();
            let moved = Op { key: newest.key.clone(), ..Op::bare(OpKind::Moved) };
            output.staged.extend(former.iter().map(|&hash| Staged {
                section: section.clone(),
                hash,
                op: moved.clone(),
            }));
            home = Some(Home { family: now, former });
        }
        match &home {
            Some(home) => output.staged.extend(deletes.into_iter().map(|op| Staged {
                section: section.clone(),
                hash: home.family,
                op,
            })),
            None => {
                let rows = deletes.iter().filter(|op| op.is_row() && op.pass == 0).count() as i64;
                output.tally.read += rows;
                output.tally.skipped += rows;
            }
        }
        if home != key.entry {
            changes.push(ledger::change(key.hash, home.as_ref()));
        }
    }
    output.change(&context.books.homes, changes);
    Ok(output)
}

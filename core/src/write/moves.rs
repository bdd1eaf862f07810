//! Tells moved children from missing ones among the deletes that the guard holds, for children that have no homes.
//!
//! To their old family the two look alike, and the difference matters only while the guard holds. So a run goes through
//! all stored children just then, and no entry per child is kept.

use std::collections::BTreeSet;

use super::Context;
use super::batch::{self, Output, Sources};
use crate::fault::Result;
use crate::key::{KeyHash, KeyRange, RowKey};
use crate::ledger::{Family, Problem, ProblemKind};
use crate::staging::{Channel, Op, OpKind, Sighting, Slices, Staged};

/// Files under a child's own key that it was seen in `family`.
pub fn sight(context: &Context, key: &RowKey, family: KeyHash, sighting: Sighting) -> Staged {
    Staged {
        section: context.mapper.section(Channel::Homes),
        hash: context.mapper.identity.hash(key),
        op: Op { key: key.clone(), ..Op::bare(OpKind::Sighted(family, sighting)) },
    }
}

pub async fn census(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let books = &context.books;
    let sources = Sources { book: &books.families, whole_book: true, items: Some(&books.family_items), extra: &[] };
    let batch = batch::gather::<Family>(context, slices, range, sources).await?;
    let mut output = Output::new(batch.through);
    for family in batch.keys {
        let is_held = |problem: &&Problem| problem.kind == ProblemKind::HeldDelete && problem.is_open();
        let held: BTreeSet<_> = family.trouble.problems.iter().filter(is_held).map(|problem| &problem.key).collect();
        for member in family.entry.iter().flat_map(|entry| &entry.members) {
            let sighting = if held.contains(&member.key) { Sighting::Held } else { Sighting::Stored };
            output.staged.push(sight(context, &member.key, family.hash, sighting));
        }
    }
    Ok(output)
}

/// A child has moved if one family has just gained it, one misses it, and no other has its key.
pub fn pair(context: &Context, slices: &mut Slices<'_>, range: KeyRange) -> Result<Output> {
    let mut output = Output::new(slices.end_of_batch(context.batch_keys).unwrap_or(range.last));
    let section = context.mapper.section(Channel::Rows);
    for (_, ops) in slices.take_through(output.through)? {
        let families = |wanted: Sighting| {
            let family = |op: &Op| match op.kind {
                OpKind::Sighted(family, sighting) if sighting == wanted => Some(family),
                _ => None,
            };
            ops.iter().filter_map(family).collect::<Vec<_>>()
        };
        let (held, stored) = (families(Sighting::Held), families(Sighting::Stored));
        if let ([hash], [_]) = (&held[..], &stored[..])
            && families(Sighting::Arrived) == stored
        {
            let op = Op { key: ops[0].key.clone(), ..Op::bare(OpKind::Moved) };
            output.staged.push(Staged { section: section.clone(), hash: *hash, op });
        } else if held.len() + stored.len() > 1 {
            output.tally.repeats += (held.len() + stored.len()) as i64;
        }
    }
    Ok(output)
}

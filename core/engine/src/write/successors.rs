//! A record that Inlet has soft-deleted passes to a row that has the record's candidate value under a new key.

use inlet_value::{Digest, Result, ValueError};

use super::JobContext;
use super::locate::Location;
use super::reconcile::Reconciler;
use super::verify::link_matches;
use super::work::RecordWork;
use crate::storage::ledger::{self, Link, LinkState};

/// Gives such a row the link under which the record was deleted. The record is then revived as it would be for the old
/// key's own row: with its local edits, and only if Inlet set its delete marks.
pub async fn inherit(
    context: &JobContext,
    reconciler: &Reconciler<'_>,
    works: &mut [&mut RecordWork],
    locations: &mut [Location],
) -> Result<()> {
    for mapping in
        context.mapping().destinations().filter(|it| !it.candidates.is_empty() && !it.entity.on_delete.is_empty())
    {
        let entity = &mapping.entity;
        let is_asking = |work: &RecordWork| {
            reconciler.destination(work).is_some_and(|it| it.entity.key == entity.key)
                && !work.link.as_ref().is_some_and(Link::is_linked)
        };
        let asking =
            works.iter().zip(locations.iter()).enumerate().filter_map(|(at, (work, location))| match location {
                Location::Linked(record) | Location::Found(record) if is_asking(work) => Some((at, record.clone())),
                _ => None,
            });
        let asking: Vec<_> = asking.collect();
        let ids: Vec<_> = asking.iter().map(|(_, record)| (&*entity.key, &record.id)).collect();
        let owners = ledger::links_of_records(&*context.ledger, &context.keyspaces, &ids).await?;
        for ((at, record), owner) in asking.into_iter().zip(owners) {
            let work = &mut *works[at];
            let Some((_, link)) = owner.filter(|(hash, link)| {
                *hash != work.notes.hash && link_matches(mapping, entity, (*hash, link), &record)
            }) else {
                continue;
            };
            match link.state {
                LinkState::SoftDeleted(_) => {
                    work.former_id.get_or_insert(Digest::of_text(link.id.as_str()));
                    work.link = Some(link.rekeyed(work.key.clone()));
                    locations[at] = Location::Linked(record);
                }
                // The key under which the record was deleted is back, and its link still leads to the record.
                LinkState::Linked => {
                    let detail =
                        format!("Record {} has passed to `{}` since this row was deleted.", record.id, link.key);
                    let cause = format!("its former record of {} belongs to another key", entity.name());
                    locations[at] = Location::Unclear(ValueError::new(cause, detail));
                }
                LinkState::Deleted | LinkState::Undone => {}
            }
        }
    }
    Ok(())
}

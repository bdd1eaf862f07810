//! Hands baselines over when a composite changes between embedded and patched. While it is embedded, its fields are
//! written through its parent's link, and while it is a patch, through its own. After a change, the link that wrote a
//! field last knows what the record should hold.

use inlet_plan::Mapping;
use inlet_value::{Digest, Result};

use super::JobContext;
use super::locate::Location;
use super::reconcile::Reconciler;
use super::work::RecordWork;
use crate::storage::ledger::Link;

pub async fn take_baselines(
    context: &JobContext,
    reconciler: &Reconciler<'_>,
    works: &mut [&mut RecordWork],
    locations: &[Location],
) -> Result<()> {
    let mapping = context.mapping();
    if mapping.composite.is_some() {
        for work in works {
            if let Some(parent) = work.neighbours.first().cloned() {
                take_over(work, &parent, tags(mapping));
            }
        }
        return Ok(());
    }
    for (part, composite) in context.plan.composites_of(&mapping.key) {
        // The patch's link is read only where a field looks edited, so that an ordinary run needs no such read.
        let seems_edited = |work: &RecordWork, location: &Location| {
            let (Some(link), Location::Linked(record)) = (&work.link, location) else { return false };
            let Some(layout) = reconciler.layout(&link.entity) else { return false };
            part.written_fields().filter_map(|field| layout.entity.position(field)).any(|field| {
                let baseline = link.baseline(layout.tags[field]);
                baseline.map_or(composite.embedded, |it| it.stored() != record.values[field].digest())
            })
        };
        let doubtful: Vec<_> = works.iter_mut().zip(locations).filter(|(work, it)| seems_edited(work, it)).collect();
        let hashes: Vec<_> = doubtful.iter().map(|(work, _)| work.notes.hash).collect();
        let patches = context.links_of(part, &hashes).await?;
        for ((work, _), patch) in doubtful.into_iter().zip(patches) {
            // A patch's link that is older than the record says nothing about that record.
            if let Some(patch) =
                patch.filter(|patch| work.link.as_ref().is_some_and(|link| link.linked_by <= patch.linked_by))
            {
                take_over(work, &patch, tags(part));
            }
        }
    }
    Ok(())
}

fn tags(composite: &Mapping) -> impl Iterator<Item = u32> {
    composite.written_fields().map(Digest::tag)
}

fn take_over(work: &mut RecordWork, other: &Link, tags: impl Iterator<Item = u32>) {
    let Some(link) = work.link.as_mut().filter(|link| link.id == other.id && link.entity == other.entity) else {
        return;
    };
    for tag in tags {
        let is_newer = link.baseline(tag).is_none() || other.writer(tag) > link.writer(tag);
        if let Some(baseline) = other.baseline(tag).filter(|_| is_newer) {
            link.set(tag, baseline, other.writer(tag));
            work.link_is_dirty = true;
        }
    }
}

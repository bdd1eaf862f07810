//! A key's neighbours are the links that other mappings have under the same hash.

use std::collections::BTreeMap;

use inlet_ports::Record;
use inlet_value::Result;

use super::JobContext;
use super::layout::EntityLayout;
use super::reconcile::Reconciler;
use super::work::RecordWork;
use crate::storage::ledger::{Link, LinkState};

/// Loads the other mappings' links for the same keys, since all mappings that write a record must agree on whether
/// it exists.
pub async fn load(context: &JobContext, reconciler: &Reconciler<'_>, works: &mut [RecordWork]) -> Result<()> {
    let mapper = &context.mapper;
    let parent = mapper.parent().map(|parent| &**parent);
    for neighbour in parent.into_iter().chain(context.plan.neighbours(&mapper.mapping).filter(|_| parent.is_none())) {
        let open: Vec<_> = works.iter_mut().filter(|work| !work.is_done()).collect();
        let hashes: Vec<_> = open.iter().map(|work| work.notes.hash).collect();
        let links = context.links_of(neighbour, &hashes).await?;
        for (work, link) in open.into_iter().zip(links) {
            work.neighbours.extend(link);
        }
    }
    // The parent's link is out of date until the parent's mapping has seen the record that another mapping has
    // created again.
    for other in parent.into_iter().flat_map(|parent| context.plan.neighbours(parent)) {
        let hashes: Vec<_> = works.iter().map(|work| work.notes.hash).collect();
        let links = context.links_of(other, &hashes).await?;
        for (base, link) in works.iter_mut().zip(links).filter_map(|(work, link)| work.neighbours.first_mut().zip(link))
        {
            if link.is_linked() && link.created_by_inlet && link.linked_by > base.linked_by {
                *base = Link { aliases: std::mem::take(&mut base.aliases), ..link };
            }
        }
    }
    drop_outdated_links(context, reconciler, works).await
}

/// Drops a link whose record was created again since. What this mapping wrote into the old record says nothing
/// about the new one.
async fn drop_outdated_links(
    context: &JobContext,
    reconciler: &Reconciler<'_>,
    works: &mut [RecordWork],
) -> Result<()> {
    let mut doubtful: BTreeMap<&str, Vec<(&mut Option<Link>, &Link)>> = BTreeMap::new();
    for RecordWork { key, link, neighbours, .. } in works {
        let Some(newest) = neighbours.iter().max_by_key(|link| &link.linked_by) else { continue };
        if key.is_empty() {
            key.clone_from(&newest.key);
        }
        let is_anew = newest.created_by_inlet || context.mapper.parent().is_some();
        let Some(own) = link.as_ref().filter(|own| newest.linked_by > own.linked_by) else { continue };
        let is_same = (&own.entity, &own.id) == (&newest.entity, &newest.id);
        // Another mapping has revived the record. If it is gone now, it was deleted here, and not by this mapping.
        let is_revived = !is_anew && newest.is_linked() && matches!(own.state, LinkState::SoftDeleted(_));
        // Runs of two connectors overlap, so the earlier one may have adopted what the later one created.
        if is_same && (is_revived || is_anew && own.is_linked()) {
            doubtful.entry(&newest.entity).or_default().push((link, newest));
        } else if is_anew {
            *link = None;
        }
    }
    for (entity, links) in doubtful {
        let Some(layout) = reconciler.layout(entity) else { continue };
        let ids: Vec<_> = links.iter().map(|(_, newest)| newest.id.clone()).collect();
        for ((link, newest), record) in links.into_iter().zip(context.target.read(&layout.entity, &ids).await?) {
            link.take_if(|own| {
                record.is_none_or(|record| own.is_linked() && looks_recreated(layout, &record, own, newest))
            });
        }
    }
    Ok(())
}

/// Whether the record seems to have been created again since `own` was stored: some field differs from what `own`
/// remembers, and holds what `newest` remembers. A soft delete changes its marks in just that way, so they don't count.
fn looks_recreated(layout: &EntityLayout, record: &Record, own: &Link, newest: &Link) -> bool {
    let fields = layout.tags.iter().zip(&record.values).enumerate();
    fields.filter(|(field, _)| !layout.entity.is_delete_mark(*field)).any(|(_, (&tag, value))| {
        let is_only_in_newest = own.baseline(tag).is_none() && newest.baseline(tag).is_some();
        !is_only_in_newest && value.digest() != own.last_known(tag) && value.digest() == newest.last_known(tag)
    })
}

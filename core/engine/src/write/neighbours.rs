//! A key's neighbours are the links that other mappings have under the same hash.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use inlet_ports::Record;
use inlet_value::{RecordId, Result, Text};

use super::JobContext;
use super::layout::EntityLayout;
use super::reconcile::Reconciler;
use super::work::RecordWork;
use crate::storage::ledger::Link;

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

/// Why a neighbour's link may describe a later record than the mapping's own does. Run ids order only the runs' starts,
/// and runs of two connectors overlap, so the records have to settle each of these.
#[derive(Clone, Copy)]
enum Doubt {
    /// The mapping has deleted the record, and a later run has linked one with the same id.
    Revived,
    /// A later run has created a record with the same id. The mapping may have adopted just that one.
    CreatedLater,
    /// An earlier run has created a record with the same id as the mapping has, perhaps after it.
    CreatedEarlier,
    /// A later run has created a record with another id, perhaps before the mapping linked its own.
    Replaced,
}

/// Drops a link whose record was created again since. What this mapping wrote into the old record says nothing
/// about the new one.
async fn drop_outdated_links(
    context: &JobContext,
    reconciler: &Reconciler<'_>,
    works: &mut [RecordWork],
) -> Result<()> {
    let is_composite = context.mapper.parent().is_some();
    let mut doubtful = Vec::new();
    for RecordWork { key, link, neighbours, notes, .. } in works {
        let Some(newest) = neighbours.iter().max_by_key(|link| &link.linked_by) else { continue };
        if key.is_empty() {
            key.clone_from(&newest.key);
        }
        let Some(own) = link.as_ref() else { continue };
        let is_same = |other: &Link| (&own.entity, &own.id) == (&other.entity, &other.id);
        if newest.linked_by <= own.linked_by {
            let is_creator = |link: &Link| link.created_by_inlet && link.is_linked();
            let rival = neighbours.iter().find(|other| is_creator(own) && is_creator(other) && is_same(other));
            doubtful.extend(rival.map(|rival| (link, notes.hash, rival, Doubt::CreatedEarlier)));
            continue;
        }
        let is_anew = newest.created_by_inlet || is_composite;
        let doubt = match (own.is_linked(), is_same(newest)) {
            (true, _) if !is_anew => continue,
            (false, _) if !is_anew && !newest.is_linked() => continue,
            (true, true) => Doubt::CreatedLater,
            (true, false) if newest.is_linked() && !is_composite => Doubt::Replaced,
            (false, true) if !is_anew => Doubt::Revived,
            _ => {
                *link = None;
                continue;
            }
        };
        doubtful.push((link, notes.hash, newest, doubt));
    }
    let links = doubtful.iter().flat_map(|(own, _, other, _)| own.iter().chain([*other]));
    let records = read_records(context, reconciler, links.collect()).await?;
    for (link, hash, other, doubt) in doubtful {
        let Some(layout) = reconciler.layout(&other.entity) else { continue };
        let record = |link: &Link| records.get(&(link.entity.clone(), link.id.clone()));
        let has_record = |link: &Link| record(link).is_some_and(|record| reconciler.is_record_of((hash, link), record));
        link.take_if(|own| match doubt {
            // If the record is gone now, it was deleted here, and not by this mapping.
            Doubt::Revived => !has_record(other),
            Doubt::CreatedLater => record(own).is_none_or(|record| looks_recreated(layout, record, own, other)),
            Doubt::CreatedEarlier => record(own).is_some_and(|record| {
                layout.exclusive_values(own, record).all(|(_, value)| value.is_empty())
                    && layout.exclusive_values(other, record).any(|(_, value)| !value.is_empty())
                    && looks_recreated(layout, record, own, other)
            }),
            Doubt::Replaced => has_record(other) || !has_record(own),
        });
    }
    Ok(())
}

async fn read_records(
    context: &JobContext,
    reconciler: &Reconciler<'_>,
    links: Vec<&Link>,
) -> Result<HashMap<(Text, RecordId), Record>> {
    let mut ids: BTreeMap<&Text, BTreeSet<&RecordId>> = BTreeMap::new();
    for link in links {
        ids.entry(&link.entity).or_default().insert(&link.id);
    }
    let mut records = HashMap::new();
    for (entity, ids) in ids {
        let Some(layout) = reconciler.layout(entity) else { continue };
        let ids: Vec<_> = ids.into_iter().cloned().collect();
        let found = context.target.read(&layout.entity, &ids).await?;
        records.extend(ids.into_iter().zip(found).filter_map(|(id, record)| Some(((entity.clone(), id), record?))));
    }
    Ok(records)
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

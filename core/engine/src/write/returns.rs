//! Records that come back: which keys get a record again, and which links are older than their record.

use inlet_plan::{Mapping, Policy};
use inlet_ports::{IdSource, Record};
use inlet_value::{Digest, Result};

use super::batch::Gathered;
use super::layout::EntityLayout;
use super::locate::Location;
use super::reconcile::Reconciler;
use super::work::{RecordTask, RecordWork};
use super::{JobContext, co_writers, record_batch};
use crate::run::{JobCounts, Returns};
use crate::storage::ledger::{Counted, Link, OpenItemKind};

/// Of the given keys, which once had a record and have none now, counts those whose row will bring the record back.
pub fn foresee(context: &JobContext, keys: impl Iterator<Item = Gathered<Link>>) -> Returns {
    let mut returns = Returns::default();
    // Rejected rows are left out, since one that stays rejected would cost a full read on every run.
    let is_rejected = |key: &Gathered<Link>| key.issues.open_items.iter().any(|it| it.kind == OpenItemKind::Rejected);
    for key in keys.filter(|key| !key.ops.is_empty() && !is_rejected(key)) {
        let work = record_batch::begin(context, None, key, &mut JobCounts::default());
        if let (RecordTask::Row { .. }, Some(link)) = (&work.task, &work.link) {
            let is_derived = context.preflight.ids(&link.entity) == IdSource::Given
                && link.id.derived_from() == Some(work.notes.hash);
            returns.add(Returns { records: 1, ids: (link.is_removed() && !is_derived).into() });
        }
    }
    returns
}

/// Whether the job has brought the key's record back or given it a new id. Call this after the work on the key has
/// ended.
pub fn count(context: &JobContext, work: &RecordWork) -> Returns {
    let link = work.link.as_ref().filter(|link| link.is_linked());
    let had_record = work.former_id.is_some() || !work.neighbours.is_empty();
    // A move to another entity counts as an update, so only the link shows that it created a record.
    let is_anew = |link: &Link| link.was_created_by(&context.run);
    let is_back = had_record && work.counted == Some(Counted::Created) || work.was_older && link.is_some_and(is_anew);
    let has_new_id = work.former_id.zip(link).is_some_and(|(former, link)| former != Digest::of_text(link.id.as_str()));
    // The application has entered the record again, and no other mapping has met it yet.
    let is_reentered = has_new_id && link.is_some_and(|link| work.neighbours.iter().all(|other| other.id != link.id));
    Returns { records: (is_back || is_reentered).into(), ids: has_new_id.into() }
}

/// Marks the links whose record was created again by a mapping with another `match`. The new record may have the old
/// one's id and match values, but none of what this mapping wrote.
pub async fn find_outdated(context: &JobContext, works: &mut [RecordWork]) -> Result<()> {
    let mapping = context.mapping();
    // A link that a neighbour's link made outdated has been dropped already.
    for work in works.iter_mut().filter(|_| mapping.composite.is_none()) {
        work.is_outdated = work.link.is_none() && work.former_id.is_some();
    }
    let is_unrelated =
        |other: &Mapping| other.composite.is_none() && context.plan.neighbours(mapping).all(|it| it.key != other.key);
    for entity in mapping.destinations().filter(|it| it.composite.is_none()).map(|it| &it.entity.key) {
        let others = co_writers::of(context, entity).filter(|other| is_unrelated(other)).collect::<Vec<_>>();
        if others.is_empty() {
            continue;
        }
        let linked = works.iter_mut().filter(|work| work.mapped().is_some()).filter_map(|work| {
            let link = work.link.as_ref().filter(|link| link.is_linked() && link.entity == *entity)?;
            Some((&link.id, (&link.linked_by, &mut work.is_outdated)))
        });
        let (ids, linked): (Vec<_>, Vec<_>) = linked.unzip();
        for ((linked_by, is_outdated), others) in
            linked.into_iter().zip(co_writers::links(context, others, entity, &ids).await?)
        {
            *is_outdated =
                others.iter().any(|other| other.is_linked() && other.created_by_inlet && other.linked_by > *linked_by);
        }
    }
    Ok(())
}

/// Has the record of each outdated link adopted afresh, unless it still holds a value that only this mapping writes.
/// That test is needed because the order of two runs' ids proves nothing if the runs overlapped.
pub fn renew_outdated(reconciler: &Reconciler<'_>, works: &mut [&mut RecordWork], locations: &mut [Location]) {
    for (work, location) in works.iter_mut().zip(locations).filter(|(work, _)| work.is_outdated) {
        if let (Some(link), Location::Linked(record)) = (&work.link, &*location)
            && reconciler.layout(&link.entity).is_some_and(|layout| !has_own_value(layout, link, record))
        {
            *location = Location::Found(record.clone());
        }
        // Fill in what this mapping would have written when creating the record, including the patches from other
        // importers.
        if matches!(location, Location::Found(_)) {
            work.parts
                .iter_mut()
                .filter(|part| part.policy == Policy::Create)
                .for_each(|part| part.policy = Policy::Empty);
        }
    }
}

fn has_own_value(layout: &EntityLayout, link: &Link, record: &Record) -> bool {
    layout.exclusive_values(link, record).any(|(stored, value)| !value.is_empty() && stored == value.digest())
}

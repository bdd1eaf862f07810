//! Finishes the unchanged rows without reading their records. On a full sync these are nearly all rows.

use inlet_plan::Mapping;
use inlet_ports::{IdSource, listed_digest};
use inlet_value::{Digest, Result};

use super::JobContext;
use super::reconcile::Reconciler;
use super::work::RecordWork;
use crate::storage::ledger::{Counted, Link};

pub async fn pass(context: &JobContext, reconciler: &Reconciler<'_>, works: &mut [RecordWork]) -> Result<()> {
    for mapping in context.mapping().destinations() {
        let entity = &mapping.entity;
        let is_listed = context.findings().is_full && context.target.capabilities().is_cheaper_to_list;
        // Where ids are used again, a record with the link's id may be another one.
        let ids_suffice = context.preflight.ids(&entity.key) != IdSource::Recycled;
        if !is_listed && !ids_suffice {
            continue;
        }
        let links = works.iter().enumerate().filter_map(|(position, work)| Some((position, reconciler.settled(work)?)));
        let (mut open, mut found): (Vec<_>, _) =
            (links.filter(|(_, link)| link.entity == entity.key).collect(), Vec::new());
        if is_listed && !open.is_empty() {
            let mut answers = are_listed(context, mapping, &open).await?.into_iter();
            found.extend(open.extract_if(.., |_| answers.next() == Some(true)).map(|(position, _)| position));
        }
        if ids_suffice && !open.is_empty() {
            let ids: Vec<_> = open.iter().map(|(_, link)| link.id.clone()).collect();
            let answers = open.iter().zip(context.target.has(entity, &ids).await?);
            found.extend(answers.filter(|(_, exists)| *exists).map(|((position, _), _)| *position));
        }
        for position in found {
            works[position].count(Counted::Unchanged);
            works[position].finish(context);
        }
    }
    Ok(())
}

/// Whether the target's list has each link's record, with the match values that it was linked with.
async fn are_listed(context: &JobContext, mapping: &Mapping, links: &[(usize, &Link)]) -> Result<Vec<bool>> {
    let fields = mapping.match_fields();
    let tags: Vec<_> = fields.iter().map(|field| Digest::tag(&mapping.entity.fields[*field].name)).collect();
    let records = links.iter().map(|(_, link)| listed_digest(&link.id, tags.iter().map(|tag| link.last_known(*tag))));
    context.target.lists(&mapping.entity, &context.run, &fields, &records.collect::<Vec<_>>()).await
}

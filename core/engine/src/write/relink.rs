//! In a relink, points each link at the record that has its key, before any decision uses the link.

use inlet_plan::Mapping;
use inlet_value::{ParseOptions, RecordId, Result, RowKey, Value};

use super::JobContext;
use super::batch::Gathered;
use super::verify::link_matches;
use crate::storage::ledger::{Link, LinkState};

/// A link keeps its baselines, so whatever differs in the record that it finds counts as changed here.
pub async fn find_by_key(context: &JobContext, keys: &mut [Gathered<Link>]) -> Result<()> {
    if context.relink.is_none() || context.mapping().composite.is_some() {
        return Ok(());
    }
    for mapping in context.mapping().destinations() {
        let links = keys.iter_mut().filter_map(|key| Some((key.hash, key.entry.as_mut()?)));
        let links: Vec<_> =
            links.filter(|(_, link)| link.entity == mapping.entity.key && !link.has_passed_on()).collect();
        if links.is_empty() {
            continue;
        }
        let ids: Vec<_> = links.iter().map(|(_, link)| link.id.clone()).collect();
        let records = context.target.read(&mapping.entity, &ids).await?;
        let mut lost = Vec::new();
        for ((hash, link), record) in links.into_iter().zip(records) {
            let is_own = record.as_ref().is_some_and(|it| link_matches(mapping, &mapping.entity, (hash, link), it));
            match link.state {
                // Restoring a backup has brought the deleted record back.
                LinkState::Deleted if is_own => link.state = LinkState::Linked,
                LinkState::Linked if !is_own => {
                    // No record has the id that is derived from the key, so with that id the link counts as deleted
                    // here.
                    if record.is_some() {
                        link.id = RecordId::derived(hash);
                    }
                    lost.push((values_of_key(context, mapping, &link.key), link));
                }
                _ => {}
            }
        }
        let values: Vec<_> = lost.iter().filter_map(|(values, ..)| values.clone()).collect();
        let mut hits = context.target.find(&mapping.entity, &mapping.match_fields(), &values).await?.into_iter();
        for (values, link) in lost {
            if let Some([record]) = values.and_then(|_| hits.next()).as_deref() {
                (link.id, link.linked_by, link.created_by_inlet) = (record.id.clone(), context.run.clone(), false);
            }
        }
    }
    Ok(())
}

/// The values that the match fields hold for `key`. `None` if they can't be recovered from the key, in which case only
/// the row can find its record.
pub fn values_of_key(context: &JobContext, mapping: &Mapping, key: &RowKey) -> Option<Vec<Value>> {
    let values = mapping.key_parts.iter().zip(key.parts()).map(|(part, text)| {
        let rule = &mapping.rules[part.rule];
        let is_plain = rule.reference.is_none() && rule.map.is_empty();
        mapping.field_of(rule).kind.fit(text.into(), &ParseOptions::default()).ok().filter(|_| is_plain)
    });
    Some(context.stored_key(&mapping.entity, &mapping.match_fields(), values.collect::<Option<_>>()?))
}

//! A key that is gone, and a new one with the same candidate value, are one record under a new key.
//!
//! The link moves before anything is written, in steps that each leave the ledger sound: the departed keys are found,
//! paired with new ones by their candidate value, filed under those, and then unlinked.

use std::collections::BTreeSet;

use inlet_plan::Mapping;
use inlet_ports::Record;
use inlet_value::{KeyHash, KeyRange, Result, RowKey, format};

use super::batch::{self, BatchInputs, BatchOutput};
use super::layout::EntityLayout;
use super::verify::read_linked;
use super::work::RecordTask;
use super::{JobContext, record_batch, relink};
use crate::read::mapping::{Identity, candidate_hash};
use crate::run::JobCounts;
use crate::storage::ledger::{self, KeyIssues, Link, LinkState};
use crate::storage::staging::{Carried, Channel, Op, OpKind, Slices, Staged};

/// A departed key, and the rows that have its record's candidate value, in the order of their keys.
pub struct Succession {
    pub departed: KeyHash,
    pub rows: Vec<(KeyHash, RowKey)>,
}

pub async fn find_departures(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let (batch, seeds) = (record_batch::gather(context, slices, range).await?, record_batch::seeds(context));
    let mut output = BatchOutput::new(batch.through);
    // A relink finds the records by their keys, and a list that ends at a usual cap may have been cut off.
    let (is_relink, trusts_absence) = (context.relink.is_some(), context.findings().cap.is_none());
    let doubtful =
        batch.keys.into_iter().filter(|key| !is_relink && !key.is_plain_row() && !seeds.contains_key(&key.hash));
    let departed = doubtful.filter_map(|key| {
        let work = record_batch::begin(context, None, key, &mut JobCounts::default());
        let has_departed = work.is_gone && trusts_absence || matches!(work.task, RecordTask::Delete(_));
        Some((work.notes.hash, work.link.filter(|link| has_departed && link.is_linked())?))
    });
    let mut departed: Vec<_> = departed.collect();
    let following = follow_references(context, &departed).await?;
    pair(context, &following, &mut output).await?;
    let following: BTreeSet<_> = following.iter().map(|succession| succession.departed).collect();
    departed.retain(|(hash, _)| !following.contains(hash));
    for mapping in context.mapping().destinations() {
        let (entity, layout) = (&mapping.entity, EntityLayout::new(&context.plan, &mapping.entity, context.now)?);
        let (hashes, links): (Vec<_>, Vec<_>) =
            departed.iter().filter(|(_, link)| link.entity == entity.key).map(|(hash, link)| (*hash, link)).unzip();
        if links.is_empty() {
            continue;
        }
        let ids: Vec<_> = links.iter().map(|link| (&*entity.key, &link.id)).collect();
        let owners = ledger::links_of_records(&*context.ledger, &context.keyspaces, &ids).await?;
        let records = read_linked(&*context.target, mapping, entity, &links).await?;
        for ((hash, owner), record) in hashes.into_iter().zip(owners).zip(records) {
            let Some(record) = record.filter(|record| !layout.is_marked_deleted(record)) else { continue };
            // A run that ended early may have filed the link under the new key, and not unlinked the old one.
            if let Some((_, link)) = owner.filter(|(owner, link)| *owner != hash && link.is_linked()) {
                output.staged.push(unlinking(context, hash, &link.key));
            } else if let Some(candidate) = first_candidate(mapping, &record) {
                output.staged.push(context.mapper.place(
                    Channel::ParentIndex,
                    candidate,
                    Op::bare(OpKind::Departed(hash)),
                ));
            }
        }
    }
    Ok(output)
}

/// A key that holds another mapping's key, as in a many-to-many table, changes with that.
async fn follow_references(context: &JobContext, departed: &[(KeyHash, Link)]) -> Result<Vec<Succession>> {
    let mapping = context.mapping();
    let mut keys: Vec<_> = departed.iter().map(|(_, link)| link.key.clone()).collect();
    for (parts, referent) in mapping.references_in_key() {
        let referent = context.plan.mapping_named(referent)?;
        let identity = Identity::of(referent);
        // The part holds the other key without its connection.
        let tenant = referent.tenant_part().filter(|_| referent.key_parts.len() > parts.len());
        let referred = |key: &RowKey| {
            let mut referred = RowKey(key.0.get(parts.clone()).unwrap_or_default().iter().cloned().collect());
            if let Some((at, connection)) =
                tenant.zip(context.plan.connection.as_deref()).filter(|(at, _)| *at <= referred.0.len())
            {
                referred.0.insert(at, connection.into());
            }
            referred
        };
        let hashes: Vec<_> = keys.iter().map(|key| identity.hash(&referred(key))).collect();
        for (key, link) in keys.iter_mut().zip(context.links_of(referent, &hashes).await?) {
            let successor = link.filter(Link::has_passed_on).into_iter().flat_map(|link| link.key.0);
            let successor = successor.enumerate().filter(|(at, _)| Some(*at) != tenant).map(|(_, part)| part);
            key.0.iter_mut().skip(parts.start).zip(successor).for_each(|(part, new)| *part = new);
        }
    }
    let identity = Identity::of(mapping);
    let changed = departed.iter().zip(keys).filter(|((_, link), key)| link.key != *key);
    Ok(changed.map(|((hash, _), key)| Succession { departed: *hash, rows: vec![(identity.hash(&key), key)] }).collect())
}

fn first_candidate(mapping: &Mapping, record: &Record) -> Option<KeyHash> {
    let field = mapping
        .candidates
        .iter()
        .map(|it| it.field)
        .find(|field| !record.values[*field].to_text().trim().is_empty())?;
    Some(candidate_hash(&mapping.entity, field, &record.values[field]))
}

/// Stages the link of each departed key for the first of the rows that has no record of its own.
pub async fn pair(context: &JobContext, successions: &[Succession], output: &mut BatchOutput) -> Result<()> {
    let hashes =
        successions.iter().flat_map(|it| [it.departed].into_iter().chain(it.rows.iter().map(|(hash, _)| *hash)));
    let mut links = context.own_links(&hashes.collect::<Vec<_>>()).await?.into_iter();
    let mut pairs = Vec::new();
    for Succession { departed, rows } in successions {
        let (old, own) = (links.next().flatten(), links.by_ref().take(rows.len()).collect::<Vec<_>>());
        let Some(old) = old else { continue };
        let is_free = |own: &Option<Link>| {
            own.as_ref().is_none_or(|own| own.is_removed() || !own.is_linked() && own.id == old.id)
        };
        if let Some(((hash, key), _)) = rows.iter().zip(own).find(|(_, own)| is_free(own)) {
            pairs.push((*departed, *hash, old.rekeyed(key.clone())));
        }
    }
    for mapping in context.mapping().destinations() {
        let here = pairs.iter().filter(|(.., link)| link.entity == mapping.entity.key);
        let here: Vec<_> = here.map(|pair| (pair, relink::values_of_key(context, mapping, &pair.2.key))).collect();
        let keys: Vec<_> = here.iter().filter_map(|(_, values)| values.clone()).collect();
        let mut hits = match keys.is_empty() {
            true => Vec::new().into_iter(),
            false => context.target.find(&mapping.entity, &mapping.match_fields(), &keys).await?.into_iter(),
        };
        for ((departed, hash, link), values) in here {
            // A record with the row's match values goes before one that only has its candidate value.
            if values.and_then(|_| hits.next()).is_some_and(|hits| hits.iter().any(|hit| !hit.id.is_same(&link.id))) {
                continue;
            }
            let owner = Some(ledger::owner_key(&link.entity, &link.id));
            let carried = Carried {
                rank: Carried::REKEYED,
                link: Some(format::to_binary(link)),
                items: None,
                owner,
                parked_at: None,
            };
            let op = Op::about(&link.key, OpKind::Carried(Box::new(carried)));
            output.staged.push(context.mapper.place(Channel::Carried, *hash, op));
            output.staged.push(unlinking(context, *departed, &link.key));
        }
    }
    Ok(())
}

pub(super) fn unlinking(context: &JobContext, hash: KeyHash, successor: &RowKey) -> Staged {
    context.mapper.place(Channel::Unlinks, hash, Op::about(successor, OpKind::Unlink))
}

/// Closes the old keys' items, and leaves each a link that [has passed its record on](Link::has_passed_on).
pub async fn unlink(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let keyspaces = &context.keyspaces;
    let inputs = BatchInputs::without_items(&keyspaces.links, false);
    let batch = batch::gather::<Link>(context, slices, range, inputs).await?;
    let (mut output, mut links, mut items) = (BatchOutput::new(batch.through), Vec::new(), Vec::new());
    for (hash, old, op) in batch.keys.into_iter().filter_map(|mut key| Some((key.hash, key.entry?, key.ops.pop()?))) {
        let ended = Link {
            state: LinkState::Undone,
            created_by_inlet: true,
            ..Link::new(op.key, &old.entity, "".into(), context.run.clone())
        };
        links.push(ledger::change(hash, Some(&ended)));
        items.push(ledger::change(hash, None::<&KeyIssues>));
        output.counts.rekeyed += 1;
    }
    output.change(&keyspaces.record_items, items);
    output.change(&keyspaces.links, links);
    Ok(output)
}

/// Drops the links whose record another mapping has since passed to a new key.
pub async fn drop_passed_on(context: &JobContext, links: &mut [Option<(KeyHash, Link)>]) -> Result<()> {
    for other in context.plan.neighbours(context.mapping()).filter(|other| !other.candidates.is_empty()) {
        let hashes: Vec<_> = links.iter().flatten().map(|(hash, _)| *hash).collect();
        let theirs = context.links_of(other, &hashes).await?;
        for (own, theirs) in links.iter_mut().filter(|own| own.is_some()).zip(theirs) {
            own.take_if(|(_, own)| theirs.is_some_and(|it| it.has_passed_on() && it.linked_by > own.linked_by));
        }
    }
    Ok(())
}

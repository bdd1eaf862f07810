//! Carries links and open items over from a former `match`. This takes two jobs, since each key has only one writer:
//! the first goes through the former keys and finds each link's row, and the second stores the link under that row's
//! present key.
//!
//! A link whose row isn't listed has no present key. If it may have to be deleted, it is parked under a hash that no
//! row has, where it is found missing like any other. It leaves that place when its row comes back.

use std::collections::BTreeMap;

use inlet_plan::FormerMatch;
use inlet_ports::Change;
use inlet_value::{KeyHash, KeyRange, Result, RowKey, format};

use super::JobContext;
use super::batch::{self, BatchInputs, BatchOutput, Gathered};
use super::rekey::unlinking;
use crate::read::mapping::Identity;
use crate::storage::ledger::{self, KeyIssues, Keyspaces, Link};
use crate::storage::staging::{Carried, Channel, LinkClaim, Op, OpKind, Slices};

pub async fn find_claims(
    context: &JobContext,
    slices: &mut Slices<'_>,
    range: KeyRange,
    generation: u32,
) -> Result<BatchOutput> {
    let (mapping, ledger) = (context.mapping(), &*context.ledger);
    let former = &mapping.former_matches[generation as usize];
    let keyspaces = Keyspaces::of_former(&context.plan, mapping, generation);
    let seeds = seeds(context, former, generation);
    let extra: Vec<_> = seeds.keys().copied().collect();
    let whole_keyspace = context.findings().lists_everything();
    let inputs = BatchInputs { extra: &extra, ..BatchInputs::records(&keyspaces, whole_keyspace) };
    let batch = batch::gather::<Link>(context, slices, range, inputs).await?;

    let links = batch.keys.iter().filter_map(|key| key.entry.as_ref());
    let records: Vec<_> = links.map(|link| (&*link.entity, &link.id)).collect();
    let mut owners = ledger::links_of_records(ledger, &keyspaces, &records).await?.into_iter();
    let mut later = ledger::links_of_records(ledger, &context.keyspaces, &records).await?.into_iter();
    let parked = parked_links(context, &batch.keys, generation).await?;
    let mut output = BatchOutput::new(batch.through);
    for (mut key, parked) in batch.keys.into_iter().zip(parked) {
        let is_owner = key.entry.is_some() && owners.next().flatten().is_some_and(|(hash, _)| hash == key.hash);
        let present = key.entry.as_ref().and_then(|_| later.next().flatten()).filter(|_| is_owner);
        let parked_at = parked.as_ref().map(|(hash, _)| *hash);
        if let Some((_, link)) = present.filter(|(hash, _)| Some(*hash) != parked_at) {
            // A run that ended early may have filed the link under its row's key, and not unlinked the parked one.
            output.staged.extend(parked_at.map(|hash| unlinking(context, hash, &link.key)));
            output.counts.carried += 1;
            continue;
        }
        if let Some((_, link)) = parked {
            output.counts.parked += i64::from(link.is_linked());
            // Its items were about the row's absence.
            (key.entry, key.issues) = (Some(link), KeyIssues::default());
        }
        key.ops.extend(seeds.get(&key.hash).cloned());
        let claims = key.ops.iter().filter_map(|op| match &op.kind {
            OpKind::LinkClaim(claim) if claim.generation == generation => Some((&op.key, &**claim)),
            _ => None,
        });
        let claims: Vec<_> = claims.collect();
        let ranked =
            claims.iter().filter_map(|(row, claim)| Some((rank(claim, key.entry.as_ref())?, *row, claim.hash)));
        let is_linked = key.entry.as_ref().is_some_and(Link::is_linked);
        let place = match ranked.filter(|(_, row, _)| !row.is_empty()).max() {
            Some((rank, row, hash)) => {
                output.counts.carried += i64::from(key.entry.is_some());
                Some((hash, row.clone(), rank))
            }
            None if whole_keyspace && parked_at.is_none() => {
                // The link's row lacks a part of the new key, and may get it later.
                let waits = claims.iter().any(|(row, _)| row.is_empty());
                let place = place_without_row(context, former, &key, !claims.is_empty()).filter(|_| !waits);
                output.counts.unclaimed += i64::from(is_linked);
                output.counts.uncarried += i64::from(is_linked && place.is_none());
                output.counts.parked += i64::from(place.as_ref().is_some_and(|(hash, _)| *hash != key.hash));
                place.map(|(hash, key)| (hash, key, 0))
            }
            None => None,
        };
        if let Some((hash, row, rank)) = place.filter(|_| key.entry.is_some() || !key.issues.open_items.is_empty()) {
            let carried = OpKind::Carried(Box::new(carried(key, &row, hash, rank, is_owner, parked_at)));
            output.staged.push(context.mapper.place(Channel::Carried, hash, Op::about(&row, carried)));
        }
    }
    Ok(output)
}

fn parking_place(former: KeyHash) -> KeyHash {
    KeyHash::of(["former", &hex::encode(former.to_bytes())])
}

/// Per former key, its parked link. Each further change of `match` has parked that link again.
async fn parked_links(
    context: &JobContext,
    keys: &[Gathered<Link>],
    generation: u32,
) -> Result<Vec<Option<(KeyHash, Link)>>> {
    let (mut places, mut parked) = (Vec::from_iter(keys.iter().map(|key| key.hash)), vec![None; keys.len()]);
    for _ in context.mapping().formers_from(generation) {
        places.iter_mut().for_each(|place| *place = parking_place(*place));
        let links = context.own_links(&places).await?;
        for ((parked, place), link) in parked.iter_mut().zip(&places).zip(links) {
            *parked = parked.take().or(link.filter(|link| !link.has_passed_on()).map(|link| (*place, link)));
        }
    }
    Ok(parked)
}

/// Stores the carried links under their new keys. A link that an earlier run has stored there stays, since it is newer.
pub async fn refile(context: &JobContext, slices: &mut Slices<'_>, range: KeyRange) -> Result<BatchOutput> {
    let keyspaces = &context.keyspaces;
    let inputs = BatchInputs::records(keyspaces, false);
    let batch = batch::gather::<Link>(context, slices, range, inputs).await?;
    let mut output = BatchOutput::new(batch.through);
    let (mut links, mut owners, mut items) = (Vec::new(), BTreeMap::new(), Vec::new());
    for Gathered { hash, ops, entry, issues } in batch.keys {
        let row = ops.first().map(|op| op.key.clone()).unwrap_or_default();
        let carried = ops.into_iter().filter_map(|op| if let OpKind::Carried(it) = op.kind { Some(it) } else { None });
        let mut carried: Vec<_> = carried.collect();
        carried.sort_by_key(|carried| (carried.link.is_some(), carried.rank));
        if let Some(best) =
            carried.pop_if(|best| entry.as_ref().is_none_or(|it| best.rank == Carried::REKEYED && !it.is_linked()))
        {
            let change = |value| Change { key: hash, value: Some(value) };
            output.staged.extend(best.parked_at.map(|parked| unlinking(context, parked, &row)));
            links.extend(best.link.map(change));
            items.extend(best.items.filter(|_| issues == KeyIssues::default()).map(change));
            owners.extend(best.owner.map(|owner| (owner, ledger::change(owner, Some(&hash)))));
        }
        // Two records now have the same key. The loser's link stays in the former keyspace, for a later `match` that
        // tells them apart.
        output.counts.uncarried += carried.iter().filter(|other| other.owner.is_some()).count() as i64;
    }
    // Links are written last, since a key that has a link counts as done.
    output.change(&keyspaces.record_items, items);
    output.change(&keyspaces.owners, owners.into_values().collect());
    output.change(&keyspaces.links, links);
    Ok(output)
}

/// Ranks a row's claim. Of several rows with a link's former key, the one with most of the link's last source values
/// wins. `None` if the row has another possible link, and no value in common with this one.
fn rank(claim: &LinkClaim, link: Option<&Link>) -> Option<u32> {
    let compared = claim.values.iter().filter_map(|(tag, value)| Some(link?.baseline(*tag)?.source == *value));
    let (count, same) = compared.fold((0, 0), |(count, same), is_same| (count + 1, same + u32::from(is_same)));
    (!claim.is_ambiguous || same > 0 || count < 2).then_some(1 + 2 * same + u32::from(claim.keeps_key))
}

/// The new hash and key for a link whose row the source no longer lists. `None` leaves the link in the former keyspace,
/// in case the row comes back.
fn place_without_row(
    context: &JobContext,
    former: &FormerMatch,
    old: &Gathered<Link>,
    is_contested: bool,
) -> Option<(KeyHash, RowKey)> {
    let (mapping, link) = (context.mapping(), old.entry.as_ref()?);
    let part = |(field, _): (&str, _)| {
        let position = former.parts.iter().position(|(other, _)| other == field);
        position.and_then(|position| link.key.0.get(position).cloned()).unwrap_or_default()
    };
    let key = RowKey(mapping.match_parts().map(part).collect());
    if !is_contested && Identity::of_former(former).digest() == context.mapper.identity.digest() {
        return Some((old.hash, key));
    }
    let is_due = link.is_linked() && (mapping.deletes.missing || !old.issues.open_items.is_empty());
    (is_due && !context.doubts_links).then(|| (parking_place(old.hash), key))
}

fn carried(
    old: Gathered<Link>,
    key: &RowKey,
    hash: KeyHash,
    rank: u32,
    is_owner: bool,
    parked_at: Option<KeyHash>,
) -> Carried {
    let Gathered { entry, mut issues, .. } = old;
    issues.open_items.iter_mut().for_each(|open_item| open_item.key.clone_from(key));
    issues.rows.iter_mut().for_each(|row| row.op.key.clone_from(key));
    let needs_owner =
        |link: &&Link| is_owner && (parked_at.is_some() || link.is_linked() && link.id.derived_from() != Some(hash));
    Carried {
        rank,
        parked_at,
        owner: entry.as_ref().filter(needs_owner).map(|link| ledger::owner_key(&link.entity, &link.id)),
        link: entry.map(|link| format::to_binary(&Link { key: key.clone(), ..link })),
        items: (!issues.open_items.is_empty()).then(|| format::to_binary(&issues)),
    }
}

/// The link claims of the seeds, which have no staged row to make one. They are keyed by the hash of the former key. A
/// seed whose present key lacks a part of the former one makes no claim.
fn seeds(context: &JobContext, former: &FormerMatch, generation: u32) -> BTreeMap<KeyHash, Op> {
    let seeds = context.mapping().seeds.iter().filter_map(|seed| {
        let key = RowKey(context.mapper.parts_in(former, &seed.key).into_iter().collect::<Option<_>>()?);
        let hash = context.mapper.identity.hash(&seed.key);
        let claim = LinkClaim { generation, hash, keeps_key: true, is_ambiguous: false, values: Vec::new() };
        Some((Identity::of_former(former).hash(&key), Op::about(&seed.key, OpKind::LinkClaim(Box::new(claim)))))
    });
    seeds.collect()
}

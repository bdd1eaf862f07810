//! Checks whether a link still leads to its row's record. An id alone proves nothing, since it may have passed to
//! another record.

use inlet_plan::{Entity, Mapping};
use inlet_ports::{Ledger, Record, Target};
use inlet_value::{Digest, KeyHash, Result, RowKey, Value};

use crate::read::mapping::Identity;
use crate::storage::ledger::{self, Keyspaces, Link};

/// Whether the record is the link's: its id is derived from the key, or it has the match values that it was linked
/// with. `mapping` is the mapping that owns the records.
pub fn link_matches(mapping: &Mapping, entity: &Entity, (hash, link): (KeyHash, &Link), record: &Record) -> bool {
    let values = || match_values(mapping, entity, record);
    // Once the application has given a record to another tenant, this connection's data must stay out of it.
    let has_its_tenant = || {
        let tenant = mapping.tenant_rule().map(|rule| mapping.field_of(&mapping.rules[rule]).name.as_str());
        values().filter(|(name, _)| Some(*name) == tenant).all(|(name, value)| link.knows(Digest::tag(name), value))
    };
    values().all(|(name, value)| link.knows(Digest::tag(name), value))
        || link.id.derived_from() == Some(hash) && has_its_tenant()
        // Compare with the key itself too, since the link has no mark for a match field that was renamed.
        || RowKey::of(&values().map(|(_, value)| value.clone()).collect::<Vec<_>>()) == link.key
}

/// The record's match fields with their values. Fields are looked up by name, since an undo combines the mapping of an
/// earlier version with the current entity.
pub(super) fn match_values<'a>(
    mapping: &'a Mapping,
    entity: &'a Entity,
    record: &'a Record,
) -> impl Iterator<Item = (&'a str, &'a Value)> {
    mapping.key_parts.iter().filter_map(|part| {
        let name = &mapping.field_of(&mapping.rules[part.rule]).name;
        Some((name.as_str(), &record.values[entity.position(name)?]))
    })
}

/// The record of each link. `None` if it is gone, or if the id now belongs to another record.
pub async fn read_linked(
    target: &dyn Target,
    mapping: &Mapping,
    entity: &Entity,
    links: &[&Link],
) -> Result<Vec<Option<Record>>> {
    let ids: Vec<_> = links.iter().map(|link| link.id.clone()).collect();
    let (identity, records) = (Identity::of(mapping), target.read(entity, &ids).await?);
    let verified = |(link, record): (&&Link, Option<Record>)| {
        record.filter(|record| link_matches(mapping, entity, (identity.hash(&link.key), link), record))
    };
    Ok(links.iter().zip(records).map(verified).collect())
}

/// Whether [`read_linked`] would find each link's record. A derived id needs no look at the record's values.
pub async fn has_linked(target: &dyn Target, mapping: &Mapping, entity: &Entity, links: &[&Link]) -> Result<Vec<bool>> {
    let identity = Identity::of(mapping);
    if mapping.tenant_rule().is_none()
        && links.iter().all(|link| link.id.derived_from() == Some(identity.hash(&link.key)))
    {
        return target.has(entity, &links.iter().map(|link| link.id.clone()).collect::<Vec<_>>()).await;
    }
    Ok(read_linked(target, mapping, entity, links).await?.iter().map(Option::is_some).collect())
}

/// Whether each record belongs to another key of the same mapping, which proves that its id was recycled.
pub async fn are_recycled(
    ledger: &dyn Ledger,
    keyspaces: &Keyspaces,
    mapping: &Mapping,
    entity: &Entity,
    records: &[&Record],
) -> Result<Vec<bool>> {
    let ids: Vec<_> = records.iter().map(|record| (&*entity.key, &record.id)).collect();
    let owners = ledger::links_of_records(ledger, keyspaces, &ids).await?;
    let is_owned = |(record, owner): (&&Record, Option<(KeyHash, Link)>)| {
        owner.is_some_and(|(hash, link)| link_matches(mapping, entity, (hash, &link), record))
    };
    Ok(records.iter().zip(owners).map(is_owned).collect())
}

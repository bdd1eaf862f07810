//! What Inlet remembers per key, and the keyspaces of the ledger that hold it.

mod children;
mod issues;
mod link;
mod marks;
mod unlisted;

use inlet_plan::{Mapping, Plan};
use inlet_ports::{Change, Entry, Ledger};
use inlet_value::{KeyHash, KeyRange, RecordId, Result, format};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::read::mapping::Identity;
pub use children::{Child, ChildSet, LineParents, ParentEntry};
pub use issues::{Counted, CountedRow, KeptRow, KeyIssues, OpenItem, OpenItemKind, RunNotes};
pub use link::{Link, LinkState};

const ENTRY: &str = "a ledger entry";
const PAGE: usize = 1000;

/// The names of one mapping's keyspaces.
#[derive(Debug, Clone)]
pub struct Keyspaces {
    /// A [`Link`] per record. For a composite that is patched in, per record that it patches.
    pub links: String,
    /// A [`KeyIssues`] per record, under the same hashes as `links`.
    pub record_items: String,
    /// The hash of the key that owns a record, by [`owner_key`]. Only for records whose id isn't derived from that
    /// hash.
    pub owners: String,
    /// A composite's [`ChildSet`] per `link` value. For a line table, the hashes of its lines per parent.
    pub child_sets: String,
    /// A [`KeyIssues`] per child set, under the same hashes as `child_sets`.
    pub child_set_items: String,
    /// A child's [`ParentEntry`] per key, or a line table's [`LineParents`].
    pub parent_index: String,
}

impl Keyspaces {
    /// A mapping gets new keyspaces when the meaning of its keys changes. In the old ones, every record would look as
    /// if the source no longer listed it.
    pub fn of(plan: &Plan, mapping: &Mapping) -> Self {
        let parent = mapping.composite.as_ref().and_then(|composite| plan.mapping(&composite.parent));
        let identity: String = parent
            .map(|parent| &**parent)
            .into_iter()
            .chain([mapping])
            .map(|mapping| Identity::of(mapping).digest())
            .collect();
        Self::named(plan, mapping, &identity, plan.generation(mapping))
    }

    /// The keyspaces that the mapping had under a former `match`.
    pub fn of_former(plan: &Plan, mapping: &Mapping, generation: u32) -> Self {
        let identity = Identity::of_former(&mapping.former_matches[generation as usize]);
        Self::named(plan, mapping, &identity.digest(), generation)
    }

    /// Only the keyspaces about records depend on the generation: when the expression for a parent's key changes, a
    /// composite's rows stay valid, but no link to a record does.
    fn named(plan: &Plan, mapping: &Mapping, identity: &str, generation: u32) -> Self {
        let partition = plan.partition_of(&mapping.connector);
        let keyspace = |kind| format!("{partition}/{}/{identity}/{kind}", mapping.origin);
        let of_records =
            |kind| if generation == 0 { keyspace(kind) } else { format!("{}-{generation}", keyspace(kind)) };
        Self {
            links: of_records("links"),
            record_items: of_records("items"),
            owners: of_records("owners"),
            child_sets: keyspace("families"),
            child_set_items: keyspace("family-items"),
            parent_index: keyspace("homes"),
        }
    }

    pub fn all(&self) -> [&str; 6] {
        [&self.links, &self.record_items, &self.owners, &self.child_sets, &self.child_set_items, &self.parent_index]
    }

    /// The keyspaces that may hold the mapping's open items.
    pub fn items(&self, mapping: &Mapping) -> Vec<&str> {
        match &mapping.composite {
            None => vec![&self.record_items],
            Some(composite) if composite.embedded => vec![&self.child_set_items],
            Some(_) => vec![&self.child_set_items, &self.record_items],
        }
    }
}

pub fn owner_key(entity: &str, id: &RecordId) -> KeyHash {
    KeyHash::of([entity, id.as_str()])
}

pub async fn get<T: DeserializeOwned>(ledger: &dyn Ledger, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<T>>> {
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let values = ledger.get(keyspace, keys).await?;
    values.into_iter().map(|value| value.map(|value| format::from_binary(ENTRY, &value)).transpose()).collect()
}

pub async fn scan<T: DeserializeOwned>(
    ledger: &dyn Ledger,
    keyspace: &str,
    range: KeyRange,
    limit: usize,
) -> Result<Vec<(KeyHash, T)>> {
    decode(ledger.scan(keyspace, range, limit).await?)
}

pub async fn is_empty(ledger: &dyn Ledger, keyspace: &str) -> Result<bool> {
    Ok(ledger.scan(keyspace, KeyRange::ALL, 1).await?.is_empty())
}

fn decode<T: DeserializeOwned>(entries: Vec<Entry>) -> Result<Vec<(KeyHash, T)>> {
    let mut decoded = Vec::with_capacity(entries.len());
    for entry in entries {
        decoded.push((entry.key, format::from_binary(ENTRY, &entry.value)?));
    }
    Ok(decoded)
}

/// Reads the next page of `rest`, and narrows `rest` to the keys after it. Returns `None` at the end. A page may be
/// empty.
pub async fn next_page<T: DeserializeOwned>(
    ledger: &dyn Ledger,
    keyspace: &str,
    rest: &mut Option<KeyRange>,
) -> Result<Option<Vec<(KeyHash, T)>>> {
    next_raw_page(ledger, keyspace, rest).await?.map(decode).transpose()
}

pub async fn next_raw_page(
    ledger: &dyn Ledger,
    keyspace: &str,
    rest: &mut Option<KeyRange>,
) -> Result<Option<Vec<Entry>>> {
    let Some(range) = *rest else { return Ok(None) };
    let entries = ledger.scan(keyspace, range, PAGE).await?;
    *rest = entries.get(PAGE - 1).and_then(|last| range.after(last.key));
    Ok(Some(entries))
}

/// Empties a keyspace, unless `must_stop` says so after a page. Returns whether it got to the end.
pub async fn clear(ledger: &dyn Ledger, keyspace: &str, must_stop: impl Fn() -> bool) -> Result<bool> {
    let mut rest = Some(KeyRange::ALL);
    while let Some(entries) = next_raw_page(ledger, keyspace, &mut rest).await?.filter(|entries| !entries.is_empty()) {
        ledger
            .write(keyspace, entries.into_iter().map(|entry| Change { key: entry.key, value: None }).collect())
            .await?;
        if must_stop() {
            return Ok(false);
        }
    }
    Ok(true)
}

pub fn change(key: KeyHash, value: Option<&impl Serialize>) -> Change {
    Change { key, value: value.map(format::to_binary) }
}

/// For each record, the hash and link of the key that owns it, or `None` if the mapping hasn't linked the record.
pub async fn links_of_records(
    ledger: &dyn Ledger,
    keyspaces: &Keyspaces,
    records: &[(&str, &RecordId)],
) -> Result<Vec<Option<(KeyHash, Link)>>> {
    let keys: Vec<_> = records.iter().map(|(entity, id)| owner_key(entity, id)).collect();
    let owners = get::<KeyHash>(ledger, &keyspaces.owners, &keys).await?;
    let owners: Vec<_> =
        owners.into_iter().zip(records).map(|(owner, (_, id))| owner.or_else(|| id.derived_from())).collect();
    let known: Vec<_> = owners.iter().flatten().copied().collect();
    let mut links = get::<Link>(ledger, &keyspaces.links, &known).await?.into_iter();
    let linked = owners.into_iter().zip(records).map(|(owner, (entity, id))| {
        let (owner, link) = (owner?, links.next()??);
        (link.id.is_same(id) && link.entity == *entity).then_some((owner, link))
    });
    Ok(linked.collect())
}

//! Lets the real steps run while the ledger and the target stay as they are: writes go to scratch keyspaces, and reads
//! look there first. Dry runs and previews are therefore exact.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_plan::{Entity, Plan};
use inlet_ports::{
    Capabilities, Change, Entry, Ledger, Outcome, Probe, Record, RecordPage, RunId, Target, Unlisted, Write,
};
use inlet_value::{Digest, KeyHash, KeyRange, RecordId, Result, Value};

use crate::storage::ledger::{self, Keyspaces, owner_key};

/// Marks a removed entry in a scratch keyspace. No real entry begins with format 0.
const REMOVED: Bytes = Bytes::from_static(&[0]);

pub struct DryRun {
    pub ledger: Arc<dyn Ledger>,
    pub target: Arc<dyn Target>,
    pub scratch: Arc<dyn Ledger>,
    /// The prefix of the scratch keyspaces' names.
    pub name: String,
}

impl DryRun {
    /// Every scratch keyspace that a dry run of `plan` may have written.
    pub fn keyspaces(name: &str, plan: &Plan) -> Vec<String> {
        let keyspaces = plan.mappings.iter().flat_map(|mapping| Keyspaces::of(plan, mapping).all().map(str::to_owned));
        let records = plan.entities.iter().flat_map(|entity| [records_keyspace(entity), lookups_keyspace(entity)]);
        keyspaces.chain(records).map(|keyspace| format!("{name}/{keyspace}")).collect()
    }

    fn keyspace(&self, keyspace: &str) -> String {
        format!("{}/{keyspace}", self.name)
    }

    /// Per id: `None` if the dry run hasn't touched the record, `Some(None)` if it deleted it, and else its values.
    async fn scratch_records(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Option<Vec<Value>>>>> {
        let keys: Vec<_> = ids.iter().map(|id| record_key(entity, id)).collect();
        ledger::get(&*self.scratch, &self.keyspace(&records_keyspace(entity)), &keys).await
    }
}

/// The ids that only the real target can answer for.
fn untouched<T>(ids: &[RecordId], scratch: &[Option<T>]) -> Vec<RecordId> {
    ids.iter().zip(scratch).filter(|(_, it)| it.is_none()).map(|(id, _)| id.clone()).collect()
}

/// A batch's derived ids are neighbours, and keys that are neighbours too are quicker to store.
fn record_key(entity: &Entity, id: &RecordId) -> KeyHash {
    id.derived_from().unwrap_or_else(|| owner_key(&entity.key, id))
}

fn records_keyspace(entity: &Entity) -> String {
    format!("records/{}", entity.key)
}

fn lookups_keyspace(entity: &Entity) -> String {
    format!("lookups/{}", entity.key)
}

fn lookup_key<'a>(fields: &[usize], values: impl Iterator<Item = &'a Value>) -> KeyHash {
    let texts: Vec<_> = values.map(Value::to_key_text).collect();
    KeyHash::of([&*format!("{fields:?}")].into_iter().chain(texts.iter().map(|text| &**text)))
}

#[async_trait]
impl Ledger for DryRun {
    async fn get(&self, keyspace: &str, keys: &[KeyHash]) -> Result<Vec<Option<Bytes>>> {
        let (real, scratch) =
            (self.ledger.get(keyspace, keys).await?, self.scratch.get(&self.keyspace(keyspace), keys).await?);
        Ok(real
            .into_iter()
            .zip(scratch)
            .map(|(real, scratch)| scratch.or(real).filter(|value| *value != REMOVED))
            .collect())
    }

    async fn scan(&self, keyspace: &str, range: KeyRange, limit: usize) -> Result<Vec<Entry>> {
        let (mut entries, mut rest) = (Vec::new(), Some(range));
        while let Some(range) = rest.filter(|_| entries.len() < limit) {
            let layers = [
                self.ledger.scan(keyspace, range, limit).await?,
                self.scratch.scan(&self.keyspace(keyspace), range, limit).await?,
            ];
            let known_through = layers
                .iter()
                .filter_map(|layer| layer.get(limit - 1))
                .map(|entry| entry.key)
                .min()
                .unwrap_or(range.last);
            let merged: BTreeMap<_, _> = layers.into_iter().flatten().map(|entry| (entry.key, entry.value)).collect();
            let merged = merged.into_iter().filter(|(key, value)| *key <= known_through && *value != REMOVED);
            entries.extend(merged.map(|(key, value)| Entry { key, value }));
            rest = range.after(known_through);
        }
        entries.truncate(limit);
        Ok(entries)
    }

    async fn write(&self, keyspace: &str, changes: Vec<Change>) -> Result<()> {
        let changes = changes.into_iter().map(|change| Change { value: change.value.or(Some(REMOVED)), ..change });
        self.scratch.write(&self.keyspace(keyspace), changes.collect()).await
    }
}

#[async_trait]
impl Target for DryRun {
    fn capabilities(&self) -> Capabilities {
        self.target.capabilities()
    }

    async fn prepare(&self, _: &Entity) -> Result<()> {
        Ok(())
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        self.target.probe(entity).await
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        let scratch = self.scratch_records(entity, ids).await?;
        let mut real = self.target.read(entity, &untouched(ids, &scratch)).await?.into_iter();
        let records = scratch.into_iter().zip(ids).map(|(scratch, id)| match scratch {
            Some(values) => values.map(|values| Record::new(id.clone(), values)),
            None => real.next().flatten(),
        });
        Ok(records.collect())
    }

    async fn has(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<bool>> {
        let scratch = self.scratch_records(entity, ids).await?;
        let mut real = self.target.has(entity, &untouched(ids, &scratch)).await?.into_iter();
        Ok(scratch.iter().map(|it| it.as_ref().map_or_else(|| real.next() == Some(true), Option::is_some)).collect())
    }

    async fn lists(&self, entity: &Entity, run: &RunId, fields: &[usize], records: &[Digest]) -> Result<Vec<bool>> {
        match ledger::is_empty(&*self.scratch, &self.keyspace(&records_keyspace(entity))).await? {
            true => self.target.lists(entity, run, fields, records).await,
            false => Ok(vec![false; records.len()]),
        }
    }

    async fn unlisted(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Vec<Unlisted>>> {
        self.target.unlisted(entity, ids).await
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        let hashes: Vec<_> = keys.iter().map(|key| lookup_key(fields, key.iter())).collect();
        let scratch =
            ledger::get::<RecordId>(&*self.scratch, &self.keyspace(&lookups_keyspace(entity)), &hashes).await?;
        let real = self.target.find(entity, fields, keys).await?;
        let ids: Vec<Vec<RecordId>> = real
            .into_iter()
            .zip(scratch)
            .map(|(real, scratch)| {
                let scratch = scratch.filter(|id| real.iter().all(|record| record.id != *id));
                real.into_iter().map(|record| record.id).chain(scratch).collect()
            })
            .collect();
        let mut records = self.read(entity, &ids.concat()).await?.into_iter();
        let hits = ids.iter().zip(keys).map(|(ids, key)| {
            let matches = |record: &Record| fields.iter().map(|field| &record.values[*field]).eq(key);
            records.by_ref().take(ids.len()).flatten().filter(matches).collect()
        });
        Ok(hits.collect())
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        let (mut records, mut lookups, mut outcomes) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let blank = |id: &RecordId| Record::new(id.clone(), vec![Value::Null; entity.fields.len()]);
        for write in writes {
            let (mut record, set) = match write {
                Write::Create { id: Some(id), set, .. } => (blank(id), &set[..]),
                Write::Create { id: None, set, .. } => {
                    // It fits a reference in an integer field, and is no id that a target would count to.
                    (blank(&fastrand::i64(i64::MIN..-(1 << 53)).to_string().as_str().into()), &set[..])
                }
                Write::Update { seen, set } => (seen.clone(), &set[..]),
                Write::Restore { id, .. } => (blank(id), &[][..]),
                Write::Delete { seen } => (seen.clone(), &[][..]),
            };
            set.iter().for_each(|(field, value)| record.values[*field] = value.clone());
            let values = (!matches!(write, Write::Delete { .. })).then_some(&record.values);
            let key = record_key(entity, &record.id);
            records.insert(key, ledger::change(key, Some(&values)));
            let is_update = matches!(write, Write::Update { .. } | Write::Delete { .. });
            let changes = |fields: &&Vec<usize>| !is_update || set.iter().any(|(field, _)| fields.contains(field));
            for fields in entity.lookups.iter().filter(changes) {
                let key = lookup_key(fields, fields.iter().map(|field| &record.values[*field]));
                lookups.insert(key, ledger::change(key, Some(&record.id)));
            }
            outcomes.push(if matches!(write, Write::Create { id: None, .. }) {
                Outcome::Stored(record)
            } else {
                Outcome::Done
            });
        }
        self.scratch.write(&self.keyspace(&records_keyspace(entity)), records.into_values().collect()).await?;
        self.scratch.write(&self.keyspace(&lookups_keyspace(entity)), lookups.into_values().collect()).await?;
        Ok(outcomes)
    }

    async fn images(&self, _: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        Ok(vec![None; ids.len()])
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        self.target.list(entity, from, limit).await
    }
}

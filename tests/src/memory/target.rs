use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use inlet_plan::{Entity, Plan};
use inlet_ports::{
    Capabilities, IdSource, Outcome, Precondition, Probe, Record, RecordPage, Target, Targets, UniqueCreates, Write,
};
use inlet_value::{Object, RecordId, Result, Value};

type Table = BTreeMap<RecordId, Object>;

/// Records without a schema, by entity key.
#[derive(Clone, Default)]
pub struct MemoryTarget {
    pub tables: Arc<Mutex<HashMap<String, Table>>>,
    /// The last id that was assigned. `None` for a target that takes the ids it is given.
    pub last_id: Arc<Mutex<Option<u64>>>,
}

fn record(entity: &Entity, id: &RecordId, stored: &Object) -> Record {
    let values = entity.fields.iter().map(|field| stored.get(&field.name).cloned().unwrap_or_default());
    Record::new(id.clone(), values.collect())
}

fn has_twin(entity: &Entity, table: &Table, create: &Write) -> bool {
    UniqueCreates::among(std::slice::from_ref(create)).iter().any(|UniqueCreates { fields, keys, .. }| {
        let has = |stored: &Object, field: usize| stored.get(&entity.fields[field].name).cloned().unwrap_or_default();
        table.values().any(|stored| fields.iter().zip(&keys[0]).all(|(field, value)| has(stored, *field) == *value))
    })
}

impl MemoryTarget {
    fn with_table<T>(&self, entity: &Entity, work: impl FnOnce(&mut Table) -> T) -> Result<T> {
        Ok(work(self.tables.lock().unwrap().entry(entity.key.clone()).or_default()))
    }

    fn assign_id(&self) -> RecordId {
        let mut last_id = self.last_id.lock().unwrap();
        let id = last_id.as_mut().expect("a create without an id, on a target that assigns none");
        *id += 1;
        RecordId(id.to_string().into())
    }

    fn apply(&self, entity: &Entity, table: &mut Table, write: &Write) -> Outcome {
        let current = |id| table.get(id).map(|stored| record(entity, id, stored));
        let (id, set) = match write {
            Write::Create { id: Some(id), .. } if table.contains_key(id) => return Outcome::Stale,
            Write::Create { .. } if has_twin(entity, table, write) => return Outcome::Stale,
            Write::Create { id, set, .. } => (id.clone().unwrap_or_else(|| self.assign_id()), set),
            Write::Update { seen, set } => match current(&seen.id) {
                Some(now) if Precondition::of_update(entity, seen, set).holds_for(&now) => (now.id, set),
                _ => return Outcome::Stale,
            },
            Write::Delete { seen }
                if current(&seen.id).is_some_and(|now| Precondition::of_delete(seen).holds_for(&now)) =>
            {
                table.remove(&seen.id);
                return Outcome::Done;
            }
            Write::Restore { id, image: Value::Object(image) } if !table.contains_key(id) => {
                table.insert(id.clone(), image.clone());
                return Outcome::Done;
            }
            Write::Delete { .. } | Write::Restore { .. } => return Outcome::Stale,
        };
        let stored = table.entry(id.clone()).or_default();
        for (field, value) in set {
            stored.insert(&entity.fields[*field].name, value.clone());
        }
        match write {
            Write::Create { id: None, .. } => Outcome::Stored(record(entity, &id, stored)),
            _ => Outcome::Done,
        }
    }
}

impl Targets for MemoryTarget {
    fn open(&self, _: &Plan) -> Result<Arc<dyn Target>> {
        Ok(Arc::new(self.clone()))
    }
}

#[async_trait]
impl Target for MemoryTarget {
    fn capabilities(&self) -> Capabilities {
        Capabilities {
            may_create_duplicates: false,
            max_batch_keys: None,
            has_schema: false,
            has_lagging_indexes: false,
            is_cheaper_to_list: false,
        }
    }

    async fn prepare(&self, entity: &Entity) -> Result<()> {
        self.with_table(entity, |_| ())
    }

    async fn probe(&self, entity: &Entity) -> Result<Probe> {
        let ids = if self.last_id.lock().unwrap().is_some() { IdSource::Assigned } else { IdSource::Given };
        self.with_table(entity, |table| Probe {
            rules: Default::default(),
            is_empty: table.is_empty(),
            ids,
            columns: vec![None; entity.fields.len()],
        })
    }

    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>> {
        self.with_table(entity, |table| ids.iter().map(|id| Some(record(entity, id, table.get(id)?))).collect())
    }

    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>> {
        self.with_table(entity, |table| ids.iter().map(|id| table.get(id).cloned().map(Value::Object)).collect())
    }

    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>> {
        self.with_table(entity, |table| {
            let records: Vec<_> = table.iter().map(|(id, stored)| record(entity, id, stored)).collect();
            let matching = |key: &Vec<Value>| {
                let matches = |record: &&Record| fields.iter().map(|&field| &record.values[field]).eq(key);
                records.iter().filter(matches).cloned().collect()
            };
            keys.iter().map(matching).collect()
        })
    }

    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>> {
        self.with_table(entity, |table| writes.iter().map(|write| self.apply(entity, table, write)).collect())
    }

    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        self.with_table(entity, |table| {
            let rest = table.iter().filter(|(id, _)| from.is_none_or(|from| id.as_str() > from));
            let records: Vec<_> = rest.take(limit).map(|(id, stored)| record(entity, id, stored)).collect();
            let next = records.last().filter(|_| records.len() == limit).map(|last| last.id.to_string());
            RecordPage { records, next }
        })
    }
}

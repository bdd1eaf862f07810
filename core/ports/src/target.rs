use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use inlet_plan::{Entity, Field, Plan};
use inlet_value::{Digest, Fault, Instant, RecordId, Result, RowKey, Value};

use crate::{Capabilities, RecordFilter, RunId, TableRules};

/// How long [`Target::find`] may go on missing a record after it was written.
pub const INDEX_LAG: Duration = Duration::from_secs(2);

/// See [`Target::lists`].
pub fn listed_digest(id: &RecordId, values: impl Iterator<Item = Digest>) -> Digest {
    values.fold(Digest::of_text(id.as_str()), Digest::then)
}

pub trait Targets: Send + Sync {
    /// Opens the package's target. It must be cheap, since every step calls it: connections are made on first use and
    /// kept. Fails for a kind of target that this host can't reach.
    fn open(&self, plan: &Plan) -> Result<Arc<dyn Target>>;
}

/// The application's records, which it edits and deletes at any time without telling Inlet.
///
/// Fields are addressed by their position in [`Entity::fields`]. Values that are written fit their field's type. Values
/// that are read are converted to that type where possible, and are otherwise returned as stored. A table that doesn't
/// exist reads as empty, and no reading call creates anything.
#[async_trait]
pub trait Target: Send + Sync {
    /// Makes no request, and gives the same answer every time. A wrapper forwards it.
    fn capabilities(&self) -> Capabilities;

    /// Creates the entity's table if it is Inlet's to create, and adds missing fields and an index for each of
    /// [`Entity::lookups`] to a table that Inlet created. Never alters another table. Cheap when all is in place.
    /// An index on an empty table may be put off: the engine calls again after a run that wrote.
    async fn prepare(&self, entity: &Entity) -> Result<()>;

    /// Fails, naming the cause, if the application's table is missing or can't hold the entity.
    async fn probe(&self, entity: &Entity) -> Result<Probe>;

    /// A field for each writable column of the entity's table, except the id and binary columns.
    async fn describe(&self, entity: &Entity) -> Result<Vec<Field>> {
        Err(Fault::usage(format!("the target has no columns to take the fields of `{}` from", entity.key))
            .remedy("List the entity's `fields`."))
    }

    /// One answer per id, in the order asked, as of now. Ids may repeat.
    async fn read(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Record>>>;

    /// Whether each record exists. A target overrides this if it can tell with less work than [`Self::read`].
    async fn has(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<bool>> {
        Ok(self.read(entity, ids).await?.iter().map(Option::is_some).collect())
    }

    /// For a target that is cheaper to list than to ask record by record: whether a listing made during `run` shows
    /// each record, given as the [`listed_digest`] of its id and its `fields`. `false` says nothing.
    async fn lists(&self, _: &Entity, _run: &RunId, _fields: &[usize], records: &[Digest]) -> Result<Vec<bool>> {
        Ok(vec![false; records.len()])
    }

    /// Per id, the stored columns of its record that are neither its id nor a field of the entity. Empty where the
    /// record is gone, and always empty for a target that can't tell its own bookkeeping from the application's data.
    async fn unlisted(&self, _: &Entity, ids: &[RecordId]) -> Result<Vec<Vec<Unlisted>>> {
        Ok(vec![Vec::new(); ids.len()])
    }

    /// For each key, the records whose `fields` equal its values. It may stop at [`Entity::enough_hits`].
    /// `fields` is one of [`Entity::lookups`]. A record written within [`INDEX_LAG`] may be missed, but each one
    /// returned is current and does match. The table is never scanned once per key.
    async fn find(&self, entity: &Entity, fields: &[usize], keys: &[Vec<Value>]) -> Result<Vec<Vec<Record>>>;

    /// One outcome per write, in order. Each write is atomic and independent: a refused one doesn't affect the others.
    /// A target that reports [`Self::constraints`] must accept a write once earlier writes of the call have cleared its
    /// way.
    async fn write(&self, entity: &Entity, writes: &[Write]) -> Result<Vec<Outcome>>;

    /// As [`Self::write`], but once `write_deadline` has passed it lets no further write take effect, and fails with a
    /// transient fault. A target whose writes can take long overrides this, since another step may own their keys by
    /// then.
    async fn write_until(&self, entity: &Entity, writes: &[Write], _write_deadline: Instant) -> Result<Vec<Outcome>> {
        self.write(entity, writes).await
    }

    /// The constraints from which the engine works out an order in which writes don't block each other. It asks only
    /// after a write was refused, and during an undo.
    async fn constraints(&self, _: &Entity) -> Result<Constraints> {
        Ok(Constraints::default())
    }

    /// As [`Self::write_until`], but in one transaction: all the writes take effect or none does, and nobody sees a
    /// state in between. A record may be written several times. Deferrable constraints are checked at the end. If one
    /// write is stale or refused, all get that outcome. A target that reports [`Self::constraints`] overrides this.
    async fn write_together(&self, _: &Entity, writes: &[Write], _write_deadline: Instant) -> Result<Vec<Outcome>> {
        Ok(vec![Outcome::Refused("it has no transactions".to_owned()); writes.len()])
    }

    /// A complete copy of each record, including what it holds beyond the entity's fields. The format is the adapter's
    /// own, and [`Write::Restore`] must accept it in every later release. `None` where the record is gone.
    async fn images(&self, entity: &Entity, ids: &[RecordId]) -> Result<Vec<Option<Value>>>;

    /// All records, in the target's own order. `from` is the previous page's `next`.
    async fn list(&self, entity: &Entity, from: Option<&str>, limit: usize) -> Result<RecordPage>;

    /// As [`Self::list`], but it may leave out records that don't meet the filter, and have another order.
    async fn search(&self, entity: &Entity, _: &RecordFilter, from: Option<&str>, limit: usize) -> Result<RecordPage> {
        self.list(entity, from, limit).await
    }

    /// Rewrites the records' values in their columns' present spelling. Apart from the style of a UUID, nothing that
    /// is read changes, and the old ids go on working. Only for a target that reports [`TableRules::spelling`].
    async fn respell(&self, _: &Entity, _: &[RecordId]) -> Result<()> {
        Ok(())
    }
}

/// Fills in each record's [`Record::unlisted`].
pub async fn read_unlisted(target: &dyn Target, entity: &Entity, records: Vec<&mut Record>) -> Result<()> {
    if !records.is_empty() {
        let ids: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
        records
            .into_iter()
            .zip(target.unlisted(entity, &ids).await?)
            .for_each(|(record, columns)| record.unlisted = columns);
    }
    Ok(())
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Probe {
    pub is_empty: bool,
    pub ids: IdSource,
    /// Per field, how the target declares it, or `None` where it has no schema or no such column yet.
    pub columns: Vec<Option<String>>,
    pub rules: TableRules,
}

impl Probe {
    /// For a table that declares nothing, or doesn't exist yet.
    pub fn without_schema(entity: &Entity, is_empty: bool, ids: IdSource) -> Self {
        Self { is_empty, ids, columns: vec![None; entity.fields.len()], rules: TableRules::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IdSource {
    /// The target takes the id that a create brings.
    Given,
    /// The target assigns ids.
    Assigned,
    /// The target assigns ids, and may give a deleted record's id to a new one.
    Recycled,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub id: RecordId,
    /// One per field of the entity; null where the record has none.
    pub values: Vec<Value>,
    /// Empty in a record that was read. Filled for [`Outcome::Stored`] and [`Write::Delete`].
    pub unlisted: Vec<Unlisted>,
}

/// A column of a record that its entity doesn't list.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Unlisted {
    pub name: String,
    /// Read as the field type that suits the column.
    pub value: Value,
    /// The value is the column's constant default, or the constant that existing rows got when the column was added.
    pub is_default: bool,
    /// The column has a default that is no constant, such as the time.
    pub is_computed: bool,
}

/// Columns are named as in [`Target::images`]. A target with constraints makes each image an object of its columns.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Constraints {
    /// Per unique index, the columns that it is made from.
    pub unique: Vec<Vec<String>>,
    /// Per foreign key from the table to itself, each column with the one that it refers to.
    pub self_references: Vec<Vec<(String, String)>>,
    /// The columns that take null, and that no foreign key refers to.
    pub nullable: Vec<String>,
}

impl Record {
    pub fn new(id: RecordId, values: Vec<Value>) -> Self {
        Self { id, values, unlisted: Vec::new() }
    }

    /// Turns the record after an update into what [`Outcome::Stored`] holds. `before` is the record just before the
    /// write. It includes any edit that the application made since `seen`, which must not be attributed to the write.
    pub fn keep_only_changes(&mut self, before: &Self, seen: &Self) {
        for ((after, before), seen) in self.values.iter_mut().zip(&before.values).zip(&seen.values) {
            if after == before {
                after.clone_from(seen);
            }
        }
        self.unlisted.retain(|column| !before.unlisted.contains(column));
    }

    /// Its `id` and its fields, by name.
    pub fn into_object(self, entity: &Entity) -> Value {
        let fields = entity.fields.iter().map(|field| field.name.as_str()).zip(self.values);
        Value::Object([("id", Value::Text(self.id.0))].into_iter().chain(fields).collect())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Write {
    /// `id` is `None` where the target is to assign one. Fields that aren't set get the target's defaults.
    ///
    /// With an `id`, takes effect only while no record has that id, and `unique_by` is empty. Without one, takes effect
    /// only while no record has the new one's values in all the fields of `unique_by`, which is one of
    /// [`Entity::lookups`], or empty for no condition. The target checks this under a lock, so that of two concurrent
    /// creates, from any processes, one is stale. The check may miss what the application writes meanwhile, and never
    /// counts a record that [`Target::find`] would keep missing.
    ///
    /// A target without a lock derives the id from those values if it can, and else ignores `unique_by`.
    Create { id: Option<RecordId>, set: Vec<(usize, Value)>, unique_by: Vec<usize> },
    /// Takes effect only while the record exists and [`Precondition::of_update`](crate::Precondition::of_update) holds.
    /// Fields that aren't set, and whatever else the record holds, stay as they are.
    Update { seen: Record, set: Vec<(usize, Value)> },
    /// Takes effect only while the record exists and [`Precondition::of_delete`](crate::Precondition::of_delete) holds.
    /// Refused where a foreign key would delete or change other rows with it, since an undo couldn't restore those.
    Delete { seen: Record },
    /// Creates a deleted record again from its image, under its old id wherever the target allows.
    Restore { id: RecordId, image: Value },
}

/// The creates among some writes that are unique by the same fields.
pub struct UniqueCreates<'a> {
    pub fields: &'a [usize],
    /// The creates' positions among the writes.
    pub positions: Vec<usize>,
    /// Per position, its values in `fields`.
    pub keys: Vec<Vec<Value>>,
}

impl<'a> UniqueCreates<'a> {
    pub fn among(writes: &'a [Write]) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for (position, write) in writes.iter().enumerate() {
            if let Write::Create { set, unique_by: fields, .. } = write
                && !fields.is_empty()
            {
                let new = || Self { fields, positions: Vec::new(), keys: Vec::new() };
                let value = |field: &usize| set.iter().find(|(set, _)| set == field).map(|(_, value)| value.clone());
                let group = groups.entry(fields).or_insert_with(new);
                group.positions.push(position);
                group.keys.push(fields.iter().map(|field| value(field).unwrap_or_default()).collect());
            }
        }
        groups.into_values().collect()
    }

    /// The positions of the stale creates: those whose key `is_taken` by a record, and those that repeat an earlier
    /// key.
    pub fn stale(&self, is_taken: impl IntoIterator<Item = bool>) -> impl Iterator<Item = usize> {
        let mut met = HashSet::with_capacity(self.keys.len());
        let creates = self.positions.iter().zip(&self.keys).zip(is_taken);
        creates.filter_map(move |((position, key), is_taken)| {
            (is_taken || !met.insert(RowKey::of(key))).then_some(*position)
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// The write took effect, and the target holds exactly what was sent.
    Done,
    /// A create or update took effect, and this is the record now. For targets that assign ids, fill in defaults or
    /// rewrite values. After an update it is `seen` plus only the changes that this write caused, because the engine
    /// attributes every difference to the target. After a create, [`Record::unlisted`] has all unlisted columns if the
    /// target may have filled any. After an update it has those that the write changed.
    Stored(Record),
    /// The precondition failed, or a create's id or key is taken. Nothing was written by this call. An adapter that
    /// retries a call must not report its own earlier write as stale: it returns `Done` or a transient error.
    Stale,
    /// The target won't take this record, because of a constraint or a limit. The cause names that and quotes no value,
    /// so that rows refused for the same reason are grouped together.
    Refused(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecordPage {
    pub records: Vec<Record>,
    pub next: Option<String>,
}

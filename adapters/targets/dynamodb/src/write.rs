//! One conditional write.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use aws_sdk_dynamodb::types::{AttributeValue, ConsumedCapacity, ReturnConsumedCapacity};
use inlet_plan::Entity;
use inlet_ports::{Clock, Outcome, Precondition, Record, SystemClock, UniqueCreates, Write};
use inlet_value::{Digest, Fault, Instant, RecordId, Result, Value};

use super::table::DynamoTable;
use super::{attribute, image};
use crate::call::CallFailure;
use crate::dynamo::{CONDITION_FAILED, Dynamo, DynamoItem, item_size};

const MAX_ITEM_BYTES: usize = 400 * 1024;
const TOO_LARGE: &str = "the record is past DynamoDB's limit of 400 KB";

/// An expression may have 300 operators and functions. Each field takes two, and the id one.
const MAX_GUARDED_FIELDS: usize = 149;
const TOO_WIDE: &str = "the write has to check more fields for local edits than fit in one condition of DynamoDB";

/// The range for numeric ids: high enough not to collide with the application's own, low enough for JavaScript.
const NUMERIC_IDS: std::ops::Range<u64> = 1 << 48..1 << 53;

fn numeric_id(seed: u64) -> RecordId {
    (NUMERIC_IDS.start + seed % (NUMERIC_IDS.end - NUMERIC_IDS.start)).to_string().as_str().into()
}

/// Per field, its attribute, or `None` for no attribute.
type Attributes = Vec<(usize, Option<AttributeValue>)>;

pub struct DynamoWriter<'a> {
    pub dynamo: &'a Dynamo,
    pub table: &'a DynamoTable,
    pub entity: &'a Entity,
    pub write_deadline: Instant,
}

enum WriteAnswer {
    Written,
    ConditionFailed { follows_doubt: bool },
    Refused(String),
}

impl DynamoWriter<'_> {
    pub async fn apply(&self, write: &Write) -> Result<Outcome> {
        match write {
            Write::Create { id: Some(id), set, .. } => self.create(id.clone(), true, set).await,
            Write::Create { id: None, set, .. } => match UniqueCreates::among(std::slice::from_ref(write)).pop() {
                Some(UniqueCreates { fields, keys, .. }) => self.create_once(fields, &keys[0], set).await,
                None => self.create(numeric_id(fastrand::u64(..)), false, set).await,
            },
            Write::Update { seen, set } => {
                self.change(Precondition::of_update(self.entity, seen, set), Some(set)).await
            }
            Write::Delete { seen } => self.change(Precondition::of_delete(seen), None).await,
            Write::Restore { id, image } => self.restore(id, image).await,
        }
    }

    /// DynamoDB has no lock, so the id is derived from the key, and two creates for one key compete for one item. If a
    /// record with another key has that id, both creates move on to the same next id.
    async fn create_once(&self, fields: &[usize], key: &[Value], set: &[(usize, Value)]) -> Result<Outcome> {
        let parts: BTreeMap<_, _> = fields.iter().map(|field| self.name(*field)).zip(key).collect();
        let mut digest =
            parts.values().map(|part| Digest::of_text(&part.to_key_text())).fold(Digest::NULL, Digest::then);
        loop {
            let id = numeric_id(u64::from_le_bytes(digest.to_bytes()));
            let outcome = self.create(id.clone(), false, set).await?;
            if outcome != Outcome::Stale {
                return Ok(outcome);
            }
            let holder = self.read(&id).await?;
            let has_key = |holder: Record| fields.iter().map(|field| &holder.values[*field]).eq(key);
            if holder.is_none_or(|holder| has_key(attribute::record(self.entity, &holder))) {
                return Ok(Outcome::Stale);
            }
            digest = digest.then(Digest::NULL);
        }
    }

    async fn create(&self, id: RecordId, is_given: bool, set: &[(usize, Value)]) -> Result<Outcome> {
        let Some(key) = self.table.key(&id) else {
            return Ok(Outcome::Refused("the id doesn't have the type of the table's key".into()));
        };
        let attributes = match self.encode(set) {
            Ok(attributes) => attributes,
            Err(cause) => return Ok(Outcome::Refused(cause)),
        };
        let mut item = key;
        item.extend(attributes.into_iter().filter_map(|(field, value)| Some((self.name(field).to_owned(), value?))));
        match self.put_new(&id, item).await? {
            Outcome::Done if !is_given || self.drops_any(set) => {
                Ok(self.stored(Record::new(id, vec![Value::Null; self.entity.fields.len()]), set))
            }
            outcome => Ok(outcome),
        }
    }

    async fn restore(&self, id: &RecordId, image: &Value) -> Result<Outcome> {
        match image::item(image) {
            Some(item) => self.put_new(id, item).await,
            None => Ok(Outcome::Refused("the record was deleted from another kind of target".into())),
        }
    }

    async fn put_new(&self, id: &RecordId, item: DynamoItem) -> Result<Outcome> {
        if item_size(&item) > MAX_ITEM_BYTES {
            return Ok(Outcome::Refused(TOO_LARGE.into()));
        }
        self.check_time()?;
        let put = (self.dynamo.client.put_item().table_name(&self.table.name).set_item(Some(item)))
            .condition_expression("attribute_not_exists(#id)")
            .expression_attribute_names("#id", &self.entity.id_field)
            .return_consumed_capacity(ReturnConsumedCapacity::Total);
        let sent = self
            .dynamo
            .meter
            .call_until("dynamodb:PutItem", &self.table.name, self.write_deadline, || put.clone().send())
            .await;
        match self.answer(sent.map(|output| output.consumed_capacity))? {
            WriteAnswer::Written => Ok(Outcome::Done),
            WriteAnswer::Refused(cause) => Ok(Outcome::Refused(cause)),
            WriteAnswer::ConditionFailed { follows_doubt: false } => Ok(Outcome::Stale),
            WriteAnswer::ConditionFailed { follows_doubt: true } => {
                let now = self.read(id).await?;
                let record = |item: &Option<DynamoItem>| item.as_ref().map(|item| attribute::record(self.entity, item));
                if record(&now) == record(put.get_item()) { Ok(Outcome::Done) } else { Err(self.lost_answer()) }
            }
        }
    }

    /// An update, or without `set` a delete.
    async fn change(&self, precondition: Precondition<'_>, set: Option<&[(usize, Value)]>) -> Result<Outcome> {
        let seen = precondition.seen();
        let Some(key) = self.table.key(&seen.id) else { return Ok(Outcome::Stale) };
        let mut changes = match set.map(|set| self.encode(set)).transpose() {
            Ok(changes) => changes,
            Err(cause) => return Ok(Outcome::Refused(cause)),
        };
        let as_inlet_writes = |(field, value)| (field, self.attribute(field, value).ok().flatten());
        let mut expected: Attributes = precondition.expected().map(as_inlet_writes).collect();
        // What was sent, with each list that became a set in the order in which it is read.
        let mut sent = set.map(Cow::Borrowed);
        // The application may hold an equal value in another spelling, so a second try expects the item's own.
        for is_second_try in [false, true] {
            let follows_doubt = match self.send_change(&key, &expected, changes.as_ref()).await? {
                WriteAnswer::Written => break,
                WriteAnswer::Refused(cause) => return Ok(Outcome::Refused(cause)),
                WriteAnswer::ConditionFailed { follows_doubt } => follows_doubt,
            };
            let item = self.dynamo.get(&self.table.name, &key).await?;
            let holds = |item: &&DynamoItem| precondition.holds_for_fields(&attribute::record(self.entity, item));
            match item.as_ref().filter(holds).filter(|_| !is_second_try) {
                Some(item) => {
                    for (field, value) in &mut expected {
                        *value = item.get(self.name(*field)).cloned();
                    }
                    for (position, (field, new)) in changes.iter_mut().flatten().enumerate() {
                        let as_set = item.get(self.name(*field)).zip(new.as_ref());
                        let as_set = as_set.and_then(|(old, new)| attribute::as_set_like(old, new));
                        if let Some((as_set, sent)) = as_set.zip(sent.as_mut()) {
                            sent.to_mut()[position].1 = attribute::decode(&as_set);
                            *new = Some(as_set);
                        }
                    }
                }
                None if follows_doubt => {
                    self.confirm(item.as_ref(), sent.as_deref())?;
                    break;
                }
                None => return Ok(Outcome::Stale),
            }
        }
        let differing = sent.filter(|sent| Some(&**sent) != set || self.drops_any(sent));
        Ok(differing.map_or(Outcome::Done, |sent| self.stored(seen.clone(), &sent)))
    }

    async fn send_change(
        &self,
        key: &DynamoItem,
        expected: &Attributes,
        changes: Option<&Attributes>,
    ) -> Result<WriteAnswer> {
        self.check_time()?;
        if expected.len() > MAX_GUARDED_FIELDS {
            return Ok(WriteAnswer::Refused(TOO_WIDE.into()));
        }
        // Placeholders are short because an expression may have 4 KB.
        let mut names = HashMap::from([("#id".to_owned(), self.entity.id_field.clone())]);
        let mut values = DynamoItem::new();
        let mut condition = "attribute_exists(#id)".to_owned();
        let fields = expected.iter().chain(changes.into_iter().flatten());
        names.extend(fields.map(|(field, _)| (format!("#{field:x}"), self.name(*field).to_owned())));
        for (field, value) in expected {
            condition += &match value {
                Some(_) => format!(" AND #{field:x}=:s{field:x}"),
                None => format!(" AND attribute_not_exists(#{field:x})"),
            };
            values.extend(value.clone().map(|value| (format!(":s{field:x}"), value)));
        }
        values.extend(
            changes.into_iter().flatten().filter_map(|(field, value)| Some((format!(":{field:x}"), value.clone()?))),
        );
        let values = Some(values).filter(|values| !values.is_empty());
        let (Dynamo { client, meter }, table) = (self.dynamo, &self.table.name);
        let Some(changes) = changes else {
            let delete = (client.delete_item().table_name(table).set_key(Some(key.clone())))
                .condition_expression(condition)
                .set_expression_attribute_names(Some(names))
                .set_expression_attribute_values(values)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            let sent =
                meter.call_until("dynamodb:DeleteItem", table, self.write_deadline, || delete.clone().send()).await;
            return self.answer(sent.map(|output| output.consumed_capacity));
        };
        let update = (client.update_item().table_name(table).set_key(Some(key.clone())))
            .set_update_expression(update_expression(changes))
            .condition_expression(condition)
            .set_expression_attribute_names(Some(names))
            .set_expression_attribute_values(values)
            .return_consumed_capacity(ReturnConsumedCapacity::Total);
        let sent = meter.call_until("dynamodb:UpdateItem", table, self.write_deadline, || update.clone().send()).await;
        self.answer(sent.map(|output| output.consumed_capacity))
    }

    async fn read(&self, id: &RecordId) -> Result<Option<DynamoItem>> {
        Ok(self.dynamo.get(&self.table.name, &self.table.key(id).unwrap_or_default()).await?)
    }

    fn check_time(&self) -> Result<()> {
        if SystemClock.now() > self.write_deadline {
            return Err(Fault::transient("a step ran out of time while the target took its writes"));
        }
        Ok(())
    }

    fn answer(&self, sent: Result<Option<ConsumedCapacity>, CallFailure>) -> Result<WriteAnswer> {
        match sent {
            Ok(capacity) => {
                self.dynamo.count_write(capacity.as_ref());
                Ok(WriteAnswer::Written)
            }
            Err(failure) if failure.is(CONDITION_FAILED) => {
                self.dynamo.count_write(None);
                Ok(WriteAnswer::ConditionFailed { follows_doubt: failure.follows_doubt })
            }
            Err(failure) if failure.is("ValidationException") => Ok(WriteAnswer::Refused(refusal(&failure.message))),
            Err(failure) => Err(failure.into()),
        }
    }

    /// After a lost answer, the item can prove that the write took effect, but never that it didn't. So anything else
    /// is a transient fault.
    fn confirm(&self, item: Option<&DynamoItem>, set: Option<&[(usize, Value)]>) -> Result<()> {
        let is_applied = match (item.map(|item| attribute::record(self.entity, item)), set) {
            (Some(now), Some(set)) => set.iter().all(|(field, value)| now.values[*field] == *self.kept(*field, value)),
            (now, set) => now.is_none() && set.is_none(),
        };
        if is_applied { Ok(()) } else { Err(self.lost_answer()) }
    }

    fn lost_answer(&self) -> Fault {
        Fault::transient(format!("the answer to a write to the table `{}` was lost", self.table.name))
    }

    fn name(&self, field: usize) -> &str {
        &self.entity.fields[field].name
    }

    /// The key of an index can't be empty text, so such an attribute is left out.
    fn kept<'v>(&self, field: usize, value: &'v Value) -> &'v Value {
        if value.as_str() == Some("") && self.table.is_indexed(self.name(field)) { &Value::Null } else { value }
    }

    fn drops_any(&self, set: &[(usize, Value)]) -> bool {
        set.iter().any(|(field, value)| self.kept(*field, value).is_null() != value.is_null())
    }

    fn stored(&self, mut record: Record, set: &[(usize, Value)]) -> Outcome {
        for (field, value) in set {
            record.values[*field] = self.kept(*field, value).clone();
        }
        Outcome::Stored(record)
    }

    fn attribute(&self, field: usize, value: &Value) -> Result<Option<AttributeValue>, String> {
        let value = Some(self.kept(field, value)).filter(|value| !value.is_null());
        let past = |limit| format!("`{}` is past DynamoDB's limit of {limit}", self.name(field));
        value.map(attribute::encode).transpose().map_err(past)
    }

    /// The error is why the record is refused.
    fn encode(&self, set: &[(usize, Value)]) -> Result<Attributes, String> {
        set.iter().map(|(field, value)| Ok((*field, self.attribute(*field, value)?))).collect()
    }
}

fn update_expression(changes: &Attributes) -> Option<String> {
    let (set, removed): (Vec<_>, Vec<_>) = changes.iter().partition(|(_, value)| value.is_some());
    let set: Vec<_> = set.iter().map(|(field, _)| format!("#{field:x}=:{field:x}")).collect();
    let removed: Vec<_> = removed.iter().map(|(field, _)| format!("#{field:x}")).collect();
    let clauses = [("SET", set), ("REMOVE", removed)].into_iter().filter(|(_, parts)| !parts.is_empty());
    let clauses: Vec<_> = clauses.map(|(verb, parts)| format!("{verb} {}", parts.join(","))).collect();
    (!clauses.is_empty()).then(|| clauses.join(" "))
}

/// DynamoDB's own message may quote a record's size, which would keep rows refused for the same reason from being
/// grouped.
fn refusal(message: &str) -> String {
    if message.contains("Item size") {
        TOO_LARGE.into()
    } else if message.contains("Expression size") {
        TOO_WIDE.into()
    } else if message.to_ascii_lowercase().contains("size") && message.to_ascii_lowercase().contains("key") {
        "a match field is past DynamoDB's limit of 2,048 bytes for the key of an index".into()
    } else {
        format!("DynamoDB refused the record: {message}")
    }
}

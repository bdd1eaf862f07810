//! Short ways to write entities, values and writes.

use std::sync::Arc;

use inlet_package::PackageFiles;
use inlet_plan::{Entity, Field, Plan, TargetKind};
use inlet_ports::{Outcome, Ports, Record, Target, Write};
use inlet_value::{FieldType, Value, json};

pub fn plan(target: Option<TargetKind>) -> Plan {
    Plan {
        connection: None,
        key: "shop".into(),
        target,
        alerts: vec![],
        entities: vec![],
        connectors: vec![],
        importers: vec![],
        mappings: vec![],
    }
}

/// From a package's `target`.
pub fn target_kind(written: &str) -> TargetKind {
    let text = format!("key: shop\ntarget: {written}");
    let plan = PackageFiles { name: "inlet.yaml".into(), text, catalog: Default::default() }.check();
    plan.unwrap_or_else(|mistakes| panic!("{mistakes}")).target.unwrap()
}

pub fn target(ports: &Ports) -> Arc<dyn Target> {
    ports.targets.open(&plan(None)).unwrap()
}

/// Found by its first field.
pub fn entity(fields: &[(&str, FieldType)]) -> Entity {
    let fields = fields.iter().map(|(name, kind)| Field { name: (*name).into(), kind: kind.clone(), required: false });
    Entity {
        key: "item".into(),
        table: None,
        id_field: "id".into(),
        fields: fields.collect(),
        lookups: vec![vec![0]],
        ..Entity::default()
    }
}

pub fn customer() -> Entity {
    entity(&[("number", FieldType::Integer), ("name", FieldType::Text)])
}

pub fn value(text: &str) -> Value {
    json::parse(text.as_bytes()).unwrap()
}

/// From a JSON list.
pub fn values(list: &str) -> Vec<Value> {
    let Value::List(values) = value(list) else { panic!("{list} is not a list") };
    values
}

pub fn record(id: &str, list: &str) -> Record {
    Record::new(id.into(), values(list))
}

/// An empty `id` leaves it to the target.
pub fn create(id: &str, list: &str) -> Write {
    Write::Create {
        id: (!id.is_empty()).then(|| id.into()),
        set: values(list).into_iter().enumerate().collect(),
        unique_by: Vec::new(),
    }
}

/// With an id of the target's, unless a record has its values in the entity's first lookup.
pub fn create_once(entity: &Entity, list: &str) -> Write {
    let set = values(list).into_iter().enumerate().collect();
    Write::Create { id: None, set, unique_by: entity.lookups[0].clone() }
}

pub fn update(seen: Record, field: usize, to: &str) -> Write {
    Write::Update { seen, set: vec![(field, value(to))] }
}

pub async fn read(target: &dyn Target, entity: &Entity, id: &str) -> Option<Record> {
    target.read(entity, &[id.into()]).await.unwrap().remove(0)
}

/// Sorted ids of the records that the entity's first lookup finds.
pub async fn find(target: &dyn Target, entity: &Entity, key: &str) -> Vec<String> {
    let found = target.find(entity, &entity.lookups[0], &[values(key)]).await.unwrap().remove(0);
    let mut ids: Vec<_> = found.iter().map(|record| record.id.to_string()).collect();
    ids.sort();
    ids
}

/// `Done` and `Stored` alike are "written", and a refusal is its cause.
pub async fn write(target: &dyn Target, entity: &Entity, writes: &[Write]) -> Vec<String> {
    let word = |outcome| match outcome {
        Outcome::Done | Outcome::Stored(_) => "written".to_owned(),
        Outcome::Stale => "stale".to_owned(),
        Outcome::Refused(cause) => cause,
    };
    target.write(entity, writes).await.unwrap().into_iter().map(word).collect()
}

/// Deletes a record, and gives the write that brings it back.
pub async fn delete_for_restoring(target: &dyn Target, entity: &Entity, id: &str) -> Write {
    let image = target.images(entity, &[id.into()]).await.unwrap().remove(0).unwrap();
    let seen = read(target, entity, id).await.unwrap();
    assert_eq!(write(target, entity, &[Write::Delete { seen }]).await, ["written"]);
    Write::Restore { id: id.into(), image }
}

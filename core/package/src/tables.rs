//! Fills in the `fields` of entities that omit them from their tables' columns, as if the package listed them.

use std::collections::BTreeMap;
use std::rc::Rc;

use inlet_plan::Field;
use inlet_value::FieldType;

use super::report::TextSpan;
use super::tree::{Content, MapEntry, Node};

/// By entity, the fields that its table has.
pub type Tables = BTreeMap<String, Vec<Field>>;

pub fn take_in(mut root: Node, tables: &Tables) -> Node {
    if let Content::Map(entries) = &mut root.content
        && let Some(entry) = Rc::make_mut(entries).iter_mut().find(|entry| &*entry.key == "entities")
        && let Content::List(entities) = &mut entry.value.content
    {
        Rc::make_mut(entities).iter_mut().for_each(|entity| add_fields(entity, tables));
    }
    root
}

fn add_fields(entity: &mut Node, tables: &Tables) {
    let fields = entity.get("key").and_then(Node::text).and_then(|key| tables.get(key));
    let is_left_out = entity.get("fields").is_none_or(Node::is_null);
    let (Some(fields), Content::Map(entries), true) = (fields, &mut entity.content, is_left_out) else { return };
    let Some(at) = entries.iter().find(|entry| &*entry.key == "table").map(|table| table.key_at) else { return };
    let fields = fields.iter().map(|field| entry(&field.name, written(&field.kind, at), at)).collect();
    let entries = Rc::make_mut(entries);
    entries.retain(|entry| &*entry.key != "fields");
    entries.push(entry("fields", Content::Map(Rc::new(fields)), at));
}

fn written(kind: &FieldType, at: TextSpan) -> Content {
    let text = |text: &str| Content::Scalar { text: text.into(), is_plain: false };
    match kind {
        // A package can't declare an enum with a blank value or no values, so those become text. The column still
        // checks its values.
        FieldType::Enum(values) if !values.is_empty() && values.iter().all(|value| !value.trim().is_empty()) => {
            let values = values.iter().map(|value| Node { at, content: text(value), size: 1 }).collect();
            let entries = vec![entry("type", text("enum"), at), entry("values", Content::List(Rc::new(values)), at)];
            Content::Map(Rc::new(entries))
        }
        FieldType::Enum(_) | FieldType::Ref(_) => text("text"),
        plain => text(plain.name()),
    }
}

fn entry(key: &str, content: Content, at: TextSpan) -> MapEntry {
    MapEntry { key: key.into(), key_at: at, value: Node { at, content, size: 1 } }
}

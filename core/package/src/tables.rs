//! Fills in the `fields` of entities that omit them from their tables' columns, as if the package listed them.

use std::collections::BTreeMap;
use std::rc::Rc;

use inlet_plan::Field;
use inlet_value::FieldType;

use super::report::TextSpan;
use super::tree::{Content, MapEntry, Node};

/// By entity, the fields that its table has.
pub type Tables = BTreeMap<String, Vec<Field>>;

pub fn imply_fields(root: &mut Node, tables: &Tables) {
    root.items_at_mut("entities").iter_mut().for_each(|entity| _ = add_fields(entity, tables));
}

fn add_fields(entity: &mut Node, tables: &Tables) -> Option<()> {
    let is_left_out = entity.get("fields").is_none_or(Node::is_null);
    let fields = tables.get(entity.text_at("key")?).filter(|_| is_left_out)?;
    let at = entity.entries()?.iter().find(|entry| &*entry.key == "table")?.key_at;
    let fields = fields.iter().map(|field| MapEntry::implied(&field.name, written(&field.kind, at), at)).collect();
    entity.set(MapEntry::implied("fields", Content::Map(Rc::new(fields)), at));
    Some(())
}

fn written(kind: &FieldType, at: TextSpan) -> Content {
    match kind {
        // A package can't declare an enum with a blank value or no values, so those become text. The column still
        // checks its values.
        FieldType::Enum(values) if !values.is_empty() && values.iter().all(|value| !value.trim().is_empty()) => {
            let values = values.iter().map(|value| Node::implied(Content::quoted(value), at)).collect();
            let entries = vec![
                MapEntry::implied("type", Content::quoted("enum"), at),
                MapEntry::implied("values", Content::List(Rc::new(values)), at),
            ];
            Content::Map(Rc::new(entries))
        }
        FieldType::Enum(_) | FieldType::Ref(_) => Content::quoted("text"),
        plain => Content::quoted(plain.name()),
    }
}

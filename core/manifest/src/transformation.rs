//! What a stream changes in each record.

use std::sync::Arc;

use inlet_value::path::find;
use inlet_value::{Result, Value};

use crate::component::{Component, texts_of};
use crate::stream::reads_clock;
use crate::template::{JinjaTemplate, steps};
use crate::{Compiled, Context};

pub enum Transformation {
    Add {
        fields: Vec<AddedField>,
        condition: Option<JinjaTemplate>,
    },
    /// A step of a path may be `*`, or `**` for any number of steps.
    Remove {
        paths: Vec<Vec<String>>,
        condition: Option<JinjaTemplate>,
    },
    KeysToLower,
    KeysReplace {
        old: JinjaTemplate,
        new: JinjaTemplate,
    },
    Flatten {
        path: Vec<JinjaTemplate>,
        removes_origin: bool,
        replaces_record: bool,
    },
}

pub struct AddedField {
    path: Vec<String>,
    value: JinjaTemplate,
    is_text: bool,
}

impl Transformation {
    pub fn compile(own: &Component<'_>) -> Compiled<Self> {
        Ok(match own.kind() {
            "AddFields" => {
                let field = |field: &Component<'_>| {
                    let value = field.template_or("value", "")?;
                    let is_text = field.text("value_type")?.as_deref() == Some("string");
                    Ok(AddedField { path: field.texts("path")?, value, is_text })
                };
                let fields =
                    own.children("fields", "AddedFieldDefinition")?.iter().map(field).collect::<Compiled<_>>()?;
                Self::Add { fields, condition: own.template("condition")? }
            }
            "RemoveFields" => Self::Remove {
                paths: own.list("field_pointers")?.iter().map(texts_of).collect(),
                condition: own.template("condition")?,
            },
            "KeysToLower" => Self::KeysToLower,
            "KeysReplace" => {
                Self::KeysReplace { old: own.needed("old", Component::template)?, new: own.template_or("new", "")? }
            }
            "DpathFlattenFields" => {
                own.expect("DpathFlattenFields", &["key_transformation"])?;
                let (removes_origin, replaces_record) = (own.flag("delete_origin_value")?, own.flag("replace_record")?);
                Self::Flatten { path: own.path("field_path")?, removes_origin, replaces_record }
            }
            _ => return own.unknown(),
        })
    }

    pub fn clock_fields(&self) -> impl Iterator<Item = &[String]> {
        let fields = if let Self::Add { fields, .. } = self { &fields[..] } else { &[] };
        fields.iter().filter(|field| reads_clock(&field.value)).map(|field| &field.path[..])
    }

    /// Templates share the record only while they run, so changing it copies nothing.
    pub fn apply(&self, record: &mut Arc<Value>, context: &Context) -> Result<()> {
        match self {
            Self::Add { fields, condition } => {
                for AddedField { path, value, is_text } in fields {
                    let context = context.with("record", record.clone());
                    if !condition.as_ref().map_or(Ok(true), |condition| condition.holds(&context))? {
                        continue;
                    }
                    let value = value.added(&context, *is_text)?;
                    drop(context);
                    Arc::make_mut(record).set_nested(&path.iter().map(String::as_str).collect::<Vec<_>>(), value);
                }
            }
            Self::Remove { paths, condition } => {
                let is_unwanted = |value: &Value| {
                    let holds = |condition: &JinjaTemplate| condition.holds(&context.with("property", value.clone()));
                    condition.as_ref().is_none_or(|condition| holds(condition).unwrap_or(false))
                };
                paths.iter().for_each(|path| remove(Arc::make_mut(record), path, &is_unwanted));
            }
            Self::KeysToLower => rename(Arc::make_mut(record), false, &str::to_lowercase),
            Self::KeysReplace { old, new } => {
                let (old, new) = (old.spelled(context)?, new.spelled(context)?);
                rename(Arc::make_mut(record), true, &|name| name.replace(&old, &new));
            }
            Self::Flatten { path, removes_origin, replaces_record } => {
                let (path, record) = (steps(path, context)?, Arc::make_mut(record));
                let Some(Value::Object(inner)) = find(record, &path).cloned() else { return Ok(()) };
                if *replaces_record && !inner.is_empty() {
                    *record = Value::Object(inner);
                } else if inner.iter().all(|(name, _)| record.get(name).is_none()) {
                    remove(record, &path, &|_| *removes_origin);
                    inner.into_iter().for_each(|(name, value)| record.set_nested(&[&name], value));
                }
            }
        }
        Ok(())
    }
}

fn remove(holder: &mut Value, path: &[String], is_unwanted: &dyn Fn(&Value) -> bool) {
    let Some((step, rest)) = path.split_first() else { return };
    if step == "**" {
        remove(holder, rest, is_unwanted);
    }
    let is_kept = |name: &str, value: &mut Value| {
        let is_meant = step == name || step == "*" || step == "**";
        if is_meant {
            remove(value, if step == "**" { path } else { rest }, is_unwanted);
        }
        !(is_meant && rest.is_empty() && is_unwanted(value))
    };
    match holder {
        Value::Object(object) => object.retain(is_kept),
        // The other items keep their positions.
        Value::List(all) => {
            for (position, item) in all.iter_mut().enumerate() {
                if !is_kept(&position.to_string(), item) {
                    *item = Value::Null;
                }
            }
        }
        _ => {}
    }
}

fn rename(value: &mut Value, is_deep: bool, new_name: &dyn Fn(&str) -> String) {
    let Value::Object(object) = value else { return };
    for (name, mut value) in std::mem::take(object) {
        if is_deep {
            rename(&mut value, is_deep, new_name);
        }
        object.insert(&new_name(&name), value);
    }
}

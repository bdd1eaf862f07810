//! Paths into a row.

use std::borrow::Cow;
use std::fmt;

use inlet_value::{Text, Value};

use super::Scope;

static NULL: Value = Value::Null;

pub const SOURCE: &str = "_source";

/// Words that begin a path to a property only in backticks.
pub const RESERVED: [&str; 9] = ["null", "true", "false", SOURCE, "NULL", "TRUE", "FALSE", "True", "False"];

#[derive(Debug, Clone)]
pub enum PathStep {
    Name(Text),
    /// From the end if negative.
    Index(i64),
    /// `[]`.
    Each,
}

impl PathStep {
    pub fn name(&self) -> Option<&str> {
        if let Self::Name(name) = self { Some(name) } else { None }
    }
}

/// A path as an expression has it.
#[derive(Debug, Clone)]
pub struct RowPath {
    pub(super) from_source: bool,
    pub(super) steps: Vec<PathStep>,
}

impl RowPath {
    /// Whether the row has the path's last property, even as null. A null or an empty list on the way doesn't count as
    /// having it.
    pub fn is_in(&self, scope: Scope<'_>) -> bool {
        let start = scope.start(self.from_source);
        let Some(last) = self.steps.iter().rposition(|step| matches!(step, PathStep::Name(_))) else { return true };
        follow(start, &self.steps[..=last]).is_some()
            && follow(start, &self.steps[..last]).is_some_and(|holder| !holder.is_empty())
    }

    /// The names of the properties along it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(PathStep::name)
    }

    /// Whether the path begins at a column of this name. A path from `_source` never does.
    pub fn begins_at_column(&self, column: &str) -> bool {
        !self.from_source && self.steps.first().and_then(PathStep::name) == Some(column)
    }

    /// Whether the path leads to the value under these names, into that value, or to an object that holds it. List
    /// indexes are ignored.
    pub fn touches(&self, names: &[String]) -> bool {
        let names = names.iter().skip_while(|name| self.from_source && *name == SOURCE);
        self.names().zip(names).all(|(own, name)| own == name)
    }
}

impl fmt::Display for RowPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.from_source, spell(&self.steps)) {
            (false, spelled) => f.write_str(&spelled),
            (true, spelled) if spelled.is_empty() || spelled.starts_with('[') => write!(f, "{SOURCE}{spelled}"),
            (true, spelled) => write!(f, "{SOURCE}.{spelled}"),
        }
    }
}

/// `None` if a property on the way is absent. Past a null or the end of a list, there is null.
pub fn follow<'a>(mut value: &'a Value, steps: &[PathStep]) -> Option<Cow<'a, Value>> {
    for (position, step) in steps.iter().enumerate() {
        value = match (step, value) {
            (PathStep::Name(name), Value::Object(object)) => object.get(name)?,
            (_, Value::Null) => break,
            (_, Value::Text(text)) if text.is_empty() => &NULL,
            (PathStep::Name(name), Value::List(items)) => items.get(name.parse::<usize>().ok()?).unwrap_or(&NULL),
            (PathStep::Name(_), _) => return None,
            (PathStep::Index(index), _) => item(items_of(value), *index).unwrap_or(&NULL),
            (PathStep::Each, _) => return project(items_of(value), &steps[position + 1..]).map(Cow::Owned),
        };
    }
    Some(Cow::Borrowed(value))
}

/// A single value counts as a list of one, since XML and some APIs drop the list around a lone item.
pub fn items_of(value: &Value) -> &[Value] {
    inlet_value::path::items(Some(value))
}

fn item(items: &[Value], index: i64) -> Option<&Value> {
    let distance = usize::try_from(index.unsigned_abs()).ok()?;
    items.get(if index < 0 { items.len().checked_sub(distance)? } else { distance })
}

fn project(items: &[Value], steps: &[PathStep]) -> Option<Value> {
    let flattens = steps.iter().any(|step| matches!(step, PathStep::Each));
    let mut is_present = items.is_empty();
    let mut results = Vec::new();
    for found in items.iter().filter_map(|item| follow(item, steps)) {
        is_present = true;
        match found.into_owned() {
            Value::Null => {}
            Value::List(inner) if flattens => results.extend(inner),
            other => results.push(other),
        }
    }
    is_present.then_some(Value::List(results))
}

pub fn starts_name(character: char) -> bool {
    unicode_ident::is_xid_start(character) || matches!(character, '_' | '$' | '@')
}

pub fn continues_name(character: char) -> bool {
    unicode_ident::is_xid_continue(character) || matches!(character, '$' | '@')
}

pub fn spell(steps: &[PathStep]) -> String {
    let mut spelled = String::new();
    for step in steps {
        match step {
            PathStep::Name(name) => {
                let is_first = spelled.is_empty();
                let is_reserved = is_first && RESERVED.contains(&name.as_str());
                if !is_first {
                    spelled.push('.');
                }
                if name.starts_with(starts_name) && name.chars().all(continues_name) && !is_reserved {
                    spelled.push_str(name);
                } else {
                    spelled.push_str(&format!("`{}`", name.replace('`', "``")));
                }
            }
            PathStep::Index(index) => spelled.push_str(&format!("[{index}]")),
            PathStep::Each => spelled.push_str("[]"),
        }
    }
    spelled
}

//! Reads and edits a package as plain data, without checking it.

use inlet_package::PackageFiles;
use inlet_value::{Fault, Result, Value};

pub fn data(package: &str) -> Result<Value> {
    let files = PackageFiles { name: "inlet.yaml".to_owned(), text: package.to_owned(), catalog: Default::default() };
    files.data().map_err(|mistakes| Fault::permanent(mistakes.to_string()))
}

pub fn list<'a>(holder: &'a Value, name: &str) -> &'a [Value] {
    holder.get(name).map_or(&[], |value| if let Value::List(items) = value { items } else { &[] })
}

pub fn child_mut<'a>(holder: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    if let Value::Object(entries) = holder { entries.get_mut(name) } else { None }
}

pub fn list_mut<'a>(holder: &'a mut Value, name: &str) -> &'a mut [Value] {
    if let Some(Value::List(items)) = child_mut(holder, name) { items } else { &mut [] }
}

pub fn mappings(connector: &Value) -> &[Value] {
    connector.get("imports").map_or(&[], |imports| list(imports, "mappings"))
}

pub fn mappings_mut(package: &mut Value) -> &mut [Value] {
    child_mut(&mut list_mut(package, "connectors")[0], "imports")
        .map_or(&mut [], |imports| list_mut(imports, "mappings"))
}

/// The actions and the streams, which share their keys.
pub fn streams_mut(package: &mut Value) -> Vec<&mut [Value]> {
    let Value::Object(entries) = &mut list_mut(package, "connectors")[0] else { return Vec::new() };
    entries
        .values_mut()
        .filter_map(|value| if let Value::List(items) = value { Some(&mut items[..]) } else { None })
        .collect()
}

pub fn text(holder: &Value, name: &str) -> Option<String> {
    holder.get(name).filter(|value| !value.is_null()).map(|value| value.to_text().into_owned())
}

pub fn keys<'a>(items: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    items.into_iter().filter_map(|item| text(item, "key")).collect()
}

pub fn named<'a>(items: &'a [Value], key: &str) -> Option<&'a Value> {
    items.iter().find(|item| text(item, "key").as_deref() == Some(key))
}

pub fn set(holder: &mut Value, name: &str, value: Value) {
    if let Value::Object(entries) = holder {
        entries.insert(name, value);
    }
}

//! Dotted paths into values, as `records` and `unnest.path` give them.

use crate::value::Value;

/// The value at a dotted path. A name may itself hold dots, as `@odata.count` does.
pub fn find<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    let Some((first, rest)) = path.split_first() else { return Some(value) };
    if let Value::List(items) = value {
        return find(items.get(first.parse::<usize>().ok()?)?, rest);
    }
    (1..=path.len()).find_map(|length| find(value.get(&path[..length].join("."))?, &path[length..]))
}

/// What is left of `path` after the property `name`. A dot in the name may lie within one step of the path or between
/// two.
pub fn behind<'a>(name: &str, path: &'a [String]) -> Option<&'a [String]> {
    let (step, rest) = path.split_first()?;
    match name.strip_prefix(step.as_str())? {
        "" => Some(rest),
        more => behind(more.strip_prefix('.')?, rest),
    }
}

/// A list's items. Anything else is a list of one, since XML can't tell those apart, or of none if it is empty.
#[inline]
pub fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::List(items)) => items,
        Some(value) if !value.is_empty() => std::slice::from_ref(value),
        _ => &[],
    }
}

/// The dotted paths of the lists in `value` that could be rows.
pub fn lists_in(value: &Value) -> Vec<String> {
    let Value::Object(object) = value else { return Vec::new() };
    let paths = object.iter().flat_map(|(name, value)| match value {
        Value::List(items) if items.iter().all(|item| matches!(item, Value::Object(_))) => vec![name.to_owned()],
        _ => lists_in(value).iter().map(|path| format!("{name}.{path}")).collect(),
    });
    paths.collect()
}

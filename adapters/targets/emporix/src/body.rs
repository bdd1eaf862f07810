//! Reading and building the JSON of instances.

use inlet_value::{Object, Value};

pub fn property_at<'a>(body: &'a Value, path: &[&str]) -> Option<&'a Value> {
    path.iter().try_fold(body, |value, name| value.get(name))
}

pub fn object<const COUNT: usize>(properties: [(&str, Value); COUNT]) -> Value {
    Value::Object(properties.into_iter().collect())
}

/// Sets the property at `path`. A null removes it, since an attribute takes nulls only if its schema says so.
pub fn put(body: &mut Value, path: &[&str], value: Value) {
    let Some((name, rest)) = path.split_first() else { return *body = value };
    let mut properties =
        if let Value::Object(properties) = std::mem::take(body) { properties } else { Object::default() };
    let mut inner = properties.get_mut(name).map(std::mem::take).unwrap_or_default();
    put(&mut inner, rest, value);
    properties.insert(name, inner);
    *body = Value::Object(properties.into_iter().filter(|(key, value)| key != name || !value.is_null()).collect());
}

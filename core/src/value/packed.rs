//! A row's values as they are staged. Most are only ever compared by digest or written once, so they stay encoded.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Digest, Value};
use crate::format;

/// What the stored form of [`Value::Text`] begins with.
const TEXT: u8 = 3;

/// Values in their stored form, one behind the other.
#[derive(Clone, Default)]
pub struct Packed(Vec<u8>);

/// A value whose text hasn't been copied.
#[derive(Debug, Clone)]
pub enum Lent<'a> {
    Text(&'a str),
    Other(Cow<'a, Value>),
}

impl Packed {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, value: &Value) {
        format::append(value, &mut self.0);
    }

    pub fn iter(&self) -> impl Iterator<Item = Lent<'_>> {
        const SOUND: &str = "values were packed by `push`, and what stores them tells if they are damaged";
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            Some(if let (&TEXT, behind) = rest.split_first()? {
                let text;
                (text, rest) = postcard::take_from_bytes(behind).expect(SOUND);
                Lent::Text(text)
            } else {
                let value;
                (value, rest) = postcard::take_from_bytes(rest).expect(SOUND);
                Lent::Other(Cow::Owned(value))
            })
        })
    }

    pub fn unpack(&self) -> Vec<Value> {
        self.iter().map(Lent::into_value).collect()
    }
}

impl Lent<'_> {
    pub fn digest(&self) -> Digest {
        match self {
            Self::Text(text) => Digest::of_text(text),
            Self::Other(value) => value.digest(),
        }
    }

    pub fn into_value(self) -> Value {
        match self {
            Self::Text(text) => text.into(),
            Self::Other(value) => value.into_owned(),
        }
    }
}

impl<'a> From<&'a Value> for Lent<'a> {
    fn from(value: &'a Value) -> Self {
        Self::Other(Cow::Borrowed(value))
    }
}

impl<'a> FromIterator<&'a Value> for Packed {
    fn from_iter<I: IntoIterator<Item = &'a Value>>(values: I) -> Self {
        let mut packed = Self::default();
        values.into_iter().for_each(|value| packed.push(value));
        packed
    }
}

/// By value, as for [`Value`].
impl PartialEq for Packed {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 || self.unpack() == other.unpack()
    }
}

impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.unpack().fmt(f)
    }
}

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&[u8]>::deserialize(deserializer).map(|bytes| Self(bytes.to_vec()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::json;

    fn values(text: &str) -> Vec<Value> {
        let Ok(Value::List(values)) = json::parse(text.as_bytes()) else { panic!("{text} is no list") };
        values
    }

    #[test]
    fn values_come_back_whole_and_with_their_digests() {
        let mut values = values(r#"[null, true, 1.50, 1e40, "", "Grüße", [3, "a"], {"b": "c"}]"#);
        values.push(Value::Instant("2030-01-02T03:04:05.678Z".parse().unwrap()));
        let packed: Packed = values.iter().collect();
        assert_eq!(Value::List(packed.unpack()).to_string(), Value::List(values.clone()).to_string());
        assert!(packed.iter().map(|value| value.digest()).eq(values.iter().map(Value::digest)));
        assert_eq!(packed.iter().filter(|value| matches!(value, Lent::Text(_))).count(), 2);
    }

    #[test]
    fn rows_are_equal_however_their_values_are_spelled() {
        let packed = |text| values(text).iter().collect::<Packed>();
        assert_eq!(packed(r#"[1.50, {"a": 1, "b": 2}]"#), packed(r#"[1.5, {"b": 2, "a": 1}]"#));
        assert_ne!(packed("[1.5]"), packed("[1.5, null]"));
    }
}

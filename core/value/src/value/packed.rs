//! A row's values as they are staged. Most are only ever compared by digest or written once, so they stay encoded.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Digest, Value};
use crate::format;

/// What the stored forms of [`Value::Number`], [`Value::Text`] and [`Value::Instant`] begin with.
const NUMBER: u8 = 2;
const TEXT: u8 = 3;
const INSTANT: u8 = 5;

/// A length byte which says that the real length follows in 32 bits.
const LONG: u8 = u8::MAX;

const INTACT: &str = "values are packed by `push`, and what stores them tells if they are damaged";

/// Each value is stored as its length in one byte, followed by its stored form. Text omits the length that its stored
/// form would repeat.
#[derive(Clone, Default)]
pub struct Packed(Vec<u8>);

/// A value that is decoded or copied only on demand.
#[derive(Clone, Copy)]
pub enum BorrowedValue<'a> {
    Packed(&'a [u8]),
    Plain(&'a Value),
}

impl Packed {
    pub fn with_capacity(bytes: usize) -> Self {
        Self(Vec::with_capacity(bytes))
    }

    pub fn push(&mut self, value: &Value) {
        self.0.push(LONG);
        let start = self.0.len();
        if let Value::Text(text) = value {
            self.0.push(TEXT);
            self.0.extend_from_slice(text.as_bytes());
        } else {
            format::append(value, &mut self.0);
        }
        match self.0.len() - start {
            length if length < LONG.into() => self.0[start - 1] = length as u8,
            length => drop(self.0.splice(start..start, (length as u32).to_le_bytes())),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = BorrowedValue<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (length, behind) = match *rest {
                [] => return None,
                [LONG, a, b, c, d, ref behind @ ..] => (u32::from_le_bytes([a, b, c, d]) as usize, behind),
                [length, ref behind @ ..] => (length.into(), behind),
            };
            let value;
            (value, rest) = behind.split_at_checked(length).expect(INTACT);
            Some(BorrowedValue::Packed(value))
        })
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn unpack(&self) -> Vec<Value> {
        self.iter().map(BorrowedValue::to_value).collect()
    }
}

impl BorrowedValue<'_> {
    pub fn digest(self) -> Digest {
        match self {
            Self::Packed([TEXT, text @ ..]) => Digest::of_bytes(text),
            Self::Packed([NUMBER, number @ ..]) => Digest::of_number(&postcard::from_bytes(number).expect(INTACT)),
            Self::Packed([INSTANT, time @ ..]) => Digest::of_instant(postcard::from_bytes(time).expect(INTACT)),
            Self::Packed(_) => self.to_value().digest(),
            Self::Plain(value) => value.digest(),
        }
    }

    pub fn is_empty(self) -> bool {
        match self {
            Self::Packed([TEXT, text @ ..]) => text.is_empty(),
            // Null and the empty list take at most two bytes.
            Self::Packed(stored) => stored.len() <= 2 && self.to_value().is_empty(),
            Self::Plain(value) => value.is_empty(),
        }
    }

    #[inline]
    pub fn to_value(self) -> Value {
        match self {
            Self::Packed([TEXT, text @ ..]) => Value::Text(str::from_utf8(text).expect(INTACT).into()),
            Self::Packed(stored) => postcard::from_bytes(stored).expect(INTACT),
            Self::Plain(value) => value.clone(),
        }
    }
}

impl<'a> FromIterator<&'a Value> for Packed {
    fn from_iter<I: IntoIterator<Item = &'a Value>>(values: I) -> Self {
        let mut packed = Self::default();
        values.into_iter().for_each(|value| packed.push(value));
        packed
    }
}

/// Compares by value, as [`Value`] does.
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
        let mut values = values(r#"[null, true, 1.50, 1e40, "", "Grüße", [], [3, "a"], {"b": "c"}]"#);
        values.push(Value::Instant("2030-01-02T03:04:05.678Z".parse().unwrap()));
        values.extend((252..258).map(|length| Value::from("x".repeat(length))));
        let packed: Packed = values.iter().collect();
        assert_eq!(Value::List(packed.unpack()).to_string(), Value::List(values.clone()).to_string());
        assert!(packed.iter().map(BorrowedValue::digest).eq(values.iter().map(Value::digest)));
        assert!(packed.iter().map(BorrowedValue::is_empty).eq(values.iter().map(Value::is_empty)));
        assert_eq!(format::to_binary(&Value::from(""))[1], TEXT);
    }

    #[test]
    fn rows_are_equal_however_their_values_are_spelled() {
        let packed = |text| values(text).iter().collect::<Packed>();
        assert_eq!(packed(r#"[1.50, {"a": 1, "b": 2}]"#), packed(r#"[1.5, {"b": 2, "a": 1}]"#));
        assert_ne!(packed("[1.5]"), packed("[1.5, null]"));
    }
}

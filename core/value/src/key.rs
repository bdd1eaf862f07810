//! A row's key, the hash that orders it, and the ids of records.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use unicode_normalization::UnicodeNormalization;

use crate::uuid_style::UuidStyle;
use crate::value::{Number, Text, Value};

/// The parts of a row's key, each as [`crate::value::Value::to_key_text`] spells it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowKey(pub SmallVec<[Text; 1]>);

impl RowKey {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Self {
        Self(parts.into_iter().map(|part| part.to_key_text().into()).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(Text::as_str)
    }

    /// The other keys that this one becomes when it is trimmed, put in Unicode's composed form or stripped of a zero
    /// fraction. An export that has passed through a spreadsheet or another system often spells its keys so.
    pub fn near_twins(&self) -> Vec<Self> {
        const TIDYINGS: [fn(&str) -> Text; 3] =
            [|part| part.trim().into(), |part| part.nfc().collect(), |part| without_zero_fraction(part).into()];
        let is_tidy = |part: &str| part.is_ascii() && without_zero_fraction(part.trim()).len() == part.len();
        if self.parts().all(is_tidy) {
            return Vec::new();
        }
        let mut keys = vec![self.clone()];
        for tidy in TIDYINGS {
            for position in 0..keys.len() {
                let key = Self(keys[position].parts().map(tidy).collect());
                keys.extend((!keys.contains(&key)).then_some(key));
            }
        }
        keys.split_off(1)
    }

    /// Sorts as people expect: numbers by value, and before other text.
    pub fn natural_order(&self) -> Vec<(Result<Number, ()>, Text)> {
        self.0.iter().map(|part| (part.parse().map_err(drop), part.clone())).collect()
    }
}

fn without_zero_fraction(part: &str) -> &str {
    let Some(whole) = part.trim_end_matches('0').strip_suffix('.').filter(|_| part.ends_with('0')) else { return part };
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) { whole } else { part }
}

impl fmt::Display for RowKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(", "))
    }
}

/// Orders staged rows and the ledger, and spreads both evenly over ranges.
///
/// The hash is cryptographic because sources choose the keys, and two keys with one hash would be one record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyHash(u128);

impl Serialize for KeyHash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        uuid::Uuid::from_u128(self.0).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KeyHash {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        uuid::Uuid::deserialize(deserializer).map(|uuid| Self(uuid.as_u128()))
    }
}

impl KeyHash {
    pub const MIN: Self = Self(0);
    pub const MAX: Self = Self(u128::MAX);

    /// Each part is framed by its length, so (`a1`, `2`) and (`a`, `12`) differ.
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        let mut framed = SmallVec::<[u8; 128]>::new();
        for part in parts {
            framed.extend_from_slice(&(part.len() as u32).to_le_bytes());
            framed.extend_from_slice(part.as_bytes());
        }
        let mut bytes = [0; 16];
        bytes.copy_from_slice(&blake3::hash(&framed).as_bytes()[..16]);
        // With the version bits of a UUID set, the hash is its record's id, and the id gives the hash back.
        Self(uuid::Builder::from_custom_bytes(bytes).into_uuid().as_u128())
    }

    /// Big-endian, so that bytes sort as hashes do.
    pub fn to_bytes(self) -> [u8; 16] {
        self.0.to_be_bytes()
    }

    pub fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(u128::from_be_bytes(bytes))
    }

    pub fn next(self) -> Option<Self> {
        self.0.checked_add(1).map(Self)
    }
}

/// A range of hashes, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    pub first: KeyHash,
    pub last: KeyHash,
}

impl KeyRange {
    pub const ALL: Self = Self { first: KeyHash::MIN, last: KeyHash::MAX };

    /// Range `index` of `count` even ranges, which together hold every hash once.
    pub fn nth(index: u32, count: u32) -> Self {
        let width = u128::MAX / u128::from(count);
        let last = if index + 1 == count { u128::MAX } else { width * u128::from(index + 1) - 1 };
        Self { first: KeyHash(width * u128::from(index)), last: KeyHash(last) }
    }

    pub fn contains(self, hash: KeyHash) -> bool {
        (self.first..=self.last).contains(&hash)
    }

    /// The hashes that are in both.
    pub fn within(self, other: Self) -> Option<Self> {
        Some(Self { first: self.first.max(other.first), last: self.last.min(other.last) })
            .filter(|it| it.first <= it.last)
    }

    /// What is left of the range after `hash`.
    pub fn after(self, hash: KeyHash) -> Option<Self> {
        hash.next().filter(|first| *first <= self.last).map(|first| Self { first, ..self })
    }
}

/// A record's id in its target, as text even where the target counts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RecordId(pub Text);

impl RecordId {
    /// The id of a record that Inlet creates: a UUID derived from the key, so that a repeated create can't make a
    /// second record.
    pub fn derived(hash: KeyHash) -> Self {
        Self::derived_as(hash, UuidStyle::Hyphenated)
    }

    pub fn derived_as(hash: KeyHash, style: UuidStyle) -> Self {
        Self(style.write(uuid::Uuid::from_u128(hash.0)))
    }

    /// Whether both name one record. A derived id stays the same in every style.
    pub fn is_same(&self, other: &Self) -> bool {
        self == other || self.derived_from().is_some_and(|hash| other.derived_from() == Some(hash))
    }

    /// The hash that this id would have been derived from.
    pub fn derived_from(&self) -> Option<KeyHash> {
        let uuid = uuid::Uuid::try_parse(&self.0).ok()?;
        (uuid.get_version() == Some(uuid::Version::Custom)).then(|| KeyHash(uuid.as_u128()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for RecordId {
    fn from(id: &str) -> Self {
        Self(id.into())
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A key as a value: a list of its parts' text.
pub fn staged_key(key: &RowKey) -> Value {
    Value::List(key.parts().map(Value::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_leave_no_gap_and_do_not_overlap() {
        for count in [1, 2, 3, 7, 1000] {
            let ranges: Vec<_> = (0..count).map(|index| KeyRange::nth(index, count)).collect();
            assert_eq!((ranges[0].first, ranges[count as usize - 1].last), (KeyHash::MIN, KeyHash::MAX));
            assert!(ranges.windows(2).all(|pair| pair[0].last.next() == Some(pair[1].first)));
        }
    }

    #[test]
    fn a_key_has_near_twins_only_where_its_spelling_can_be_tidied() {
        let twins = |key: &str| -> Vec<String> {
            RowKey::of([&Value::from(key)]).near_twins().iter().map(ToString::to_string).collect()
        };
        assert_eq!(twins("-101.00"), ["-101"]);
        assert_eq!(twins("SKU1\u{a0}"), ["SKU1"]);
        assert_eq!(twins("Jose\u{301}"), ["Jos\u{e9}"]);
        assert_eq!(twins(" 7.0"), ["7.0", "7"]);
        for key in ["100", "1.50", "1.", ".0", "v1.0", "1.2.0", "a b", "Jos\u{e9}"] {
            assert_eq!(twins(key), [""; 0], "{key}");
        }
    }

    #[test]
    fn a_derived_id_gives_its_hash_back() {
        let hash = KeyHash::of(["customer", "number", "7"]);
        assert_eq!(RecordId::derived(hash).derived_from(), Some(hash));
        assert_eq!(RecordId::from("7").derived_from(), None);
    }
}

//! Exact values: what sources send, expressions compute and targets store.

mod arithmetic;
mod digest;
pub mod json;
mod number;
mod object;
mod packed;

use std::borrow::Cow;
use std::fmt;

use chrono::{Datelike, NaiveDate, SecondsFormat, Timelike};
use compact_str::ToCompactString;
use serde::{Deserialize, Serialize};

pub use compact_str::CompactString as Text;
pub use digest::Digest;
pub use number::{Number, NumberError};
pub use object::Object;
pub use packed::{BorrowedValue, Packed};

pub type Instant = chrono::DateTime<chrono::Utc>;

/// Equality is by value: `1.50` equals `1.5`, and the order of an object's properties doesn't count.
///
/// The serde form is the stored, binary one. For JSON, see [`json`].
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
// A word-sized tag makes the type no larger than a one-byte tag would. Values are then moved in whole words, which the
// processor can forward from store to load.
#[repr(u64)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    Text(Text),
    Date(NaiveDate),
    Instant(#[serde(with = "stored_instant")] Instant),
    List(Vec<Value>),
    Object(Object),
}

impl Value {
    /// Null, text without characters, or a list without items.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            _ => false,
        }
    }

    /// Puts `value` at the end of these names, making objects on the way.
    pub fn set_nested(&mut self, names: &[&str], value: Self) {
        const MAX_PADDED_INDEX: usize = 100;
        let Some((name, rest)) = names.split_first() else { return *self = value };
        if let Self::List(items) = self
            && let Some(index) = name.parse::<usize>().ok().filter(|index| *index <= items.len().max(MAX_PADDED_INDEX))
        {
            items.resize(items.len().max(index + 1), Self::Null);
            return items[index].set_nested(rest, value);
        }
        let mut object = if let Self::Object(object) = std::mem::take(self) { object } else { Object::default() };
        let mut inner = object.get_mut(name).map(std::mem::take).unwrap_or_default();
        inner.set_nested(rest, value);
        object.insert(name, inner);
        *self = Self::Object(object);
    }

    /// Stands for what a source has in place of a value, such as `NaN` in JSON or `#N/A` in a sheet.
    pub fn malformed_as(spelled: &str) -> Self {
        Self::Object([(json::MALFORMED, spelled.into())].into_iter().collect())
    }

    /// Fails if it is or holds a value that the source has sent in a form which JSON doesn't allow, or an error cell.
    pub fn refuse_malformed(&self) -> Result<(), crate::ValueError> {
        let Some(spelled) = self.malformed() else { return Ok(()) };
        if let Some(error) = spelled.as_str().filter(|text| text.starts_with('#')) {
            let detail = format!("The cell has {error} in place of a value. Correct it, and save the workbook.");
            return Err(crate::ValueError::new("a cell holds an error", detail));
        }
        let detail = format!("It sends {}, which JSON doesn't allow or Inlet can't hold.", spelled.excerpt());
        Err(crate::ValueError::new("the source's value is malformed", detail))
    }

    fn malformed(&self) -> Option<&Self> {
        match self {
            Self::List(items) => items.iter().find_map(Self::malformed),
            Self::Object(object) => {
                object.get(json::MALFORMED).or_else(|| object.iter().find_map(|it| it.1.malformed()))
            }
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// A property of an object.
    pub fn get(&self, name: &str) -> Option<&Value> {
        match self {
            Self::Object(object) => object.get(name),
            _ => None,
        }
    }

    /// The value as plain text: nothing for null, RFC 3339 in UTC for an instant, JSON for a list or an object.
    pub fn to_text(&self) -> Cow<'_, str> {
        match self {
            Self::Null => Cow::Borrowed(""),
            Self::Bool(flag) => Cow::Borrowed(if *flag { "true" } else { "false" }),
            Self::Number(number) => Cow::Owned(number.to_string()),
            Self::Text(text) => Cow::Borrowed(text),
            Self::Date(date) => Cow::Owned(date.to_string()),
            Self::Instant(instant) => Cow::Owned(instant.to_rfc3339_opts(SecondsFormat::AutoSi, true)),
            Self::List(_) | Self::Object(_) => Cow::Owned(self.to_string()),
        }
    }

    /// [`Self::to_text`] without an allocation for a number or an instant in whole seconds.
    pub fn spelled(&self) -> Text {
        match self {
            Self::Number(number) => number.to_compact_string(),
            Self::Instant(instant) if instant.timestamp_subsec_nanos() == 0 && (0..=9999).contains(&instant.year()) => {
                let (time, mut text) = (instant.naive_utc(), *b"0000-00-00T00:00:00Z");
                let year = time.year().unsigned_abs();
                let pairs =
                    [year / 100, year % 100, time.month(), time.day(), time.hour(), time.minute(), time.second()];
                for (pair, at) in pairs.into_iter().zip([0, 2, 5, 8, 11, 14, 17]) {
                    (text[at], text[at + 1]) = (b'0' + pair as u8 / 10, b'0' + pair as u8 % 10);
                }
                str::from_utf8(&text).unwrap_or_default().into()
            }
            other => other.to_text().into(),
        }
    }

    /// The text by which keys are compared: `7`, `7.0` and `"7"` give the same, `"007"` another.
    pub fn to_key_text(&self) -> Cow<'_, str> {
        match self {
            Self::Number(number) => Cow::Owned(number.normalized().to_string()),
            other => other.to_text(),
        }
    }

    /// The value as JSON, cut to a length that suits a message.
    pub fn excerpt(&self) -> String {
        const LENGTH: usize = 80;
        let mut text = self.to_string();
        if let Some((end, _)) = text.char_indices().nth(LENGTH) {
            text.truncate(end);
            text.push('…');
        }
        text
    }

    /// What the value is, for messages.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Text(_) => "text",
            Self::Date(_) => "a date",
            Self::Instant(_) => "an instant",
            Self::List(_) => "a list",
            Self::Object(_) => "an object",
        }
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        json::write(self, &mut text);
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<i64> for Value {
    fn from(integer: i64) -> Self {
        Self::Number(integer.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

/// Seconds and nanoseconds, which are shorter and quicker to read than chrono's text form.
pub(crate) mod stored_instant {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use super::Instant;

    pub fn serialize<S: Serializer>(instant: &Instant, serializer: S) -> Result<S::Ok, S::Error> {
        (instant.timestamp(), instant.timestamp_subsec_nanos()).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Instant, D::Error> {
        let (seconds, nanos) = Deserialize::deserialize(deserializer)?;
        Instant::from_timestamp(seconds, nanos).ok_or_else(|| D::Error::custom("an instant is out of range"))
    }
}

/// A row's change stamp.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stamp(#[serde(with = "stored_instant")] pub Instant);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_is_spelled_as_its_text() {
        for text in ["0000-01-01T00:00:00Z", "0987-10-09T23:08:59Z", "9999-12-31T01:02:03.040Z"] {
            let instant = Value::Instant(text.parse().unwrap());
            assert_eq!((instant.spelled().as_str(), &*instant.to_text()), (text, text));
        }
    }
}

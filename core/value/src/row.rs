//! A row as a source sent it.

use std::borrow::Cow;

use bytes::Bytes;
use encoding_rs::Encoding;

use crate::fault::{Fault, Result};
use crate::redact::Redactor;
use crate::value::{Value, json};

#[derive(Debug, Clone)]
pub struct Row {
    /// It may have [`crate::annotation::UNREAD`] in place of a property that `json` has in full.
    pub value: Value,
    /// `value` as JSON in UTF-8: a slice of the answer where possible.
    pub json: Bytes,
}

impl Row {
    pub fn of(value: Value) -> Self {
        Self::with_room(value, 0)
    }

    /// As [`Self::of`], for JSON of about this many bytes.
    pub fn with_room(value: Value, bytes: usize) -> Self {
        let mut text = Vec::with_capacity(bytes);
        json::write(&value, &mut text);
        Self { json: text.into(), value }
    }

    /// For showing to people.
    pub fn redacted(&self, redactor: &Redactor) -> Value {
        match redactor.redact(&String::from_utf8_lossy(&self.json)) {
            Cow::Borrowed(_) => self.value.clone(),
            Cow::Owned(redacted) => json::parse(redacted.as_bytes()).unwrap_or_default(),
        }
    }
}

pub fn not_in_charset(encoding: &'static Encoding) -> Fault {
    Fault::permanent(format!("the answer isn't valid {}", encoding.name()))
        .remedy("Set the action's `charset`, such as `windows-1252`.")
}

/// `bytes` in UTF-8, read by their byte-order mark or else by `charset`. They are copied only if they change.
pub fn to_utf8(bytes: &Bytes, charset: Option<&'static Encoding>) -> Result<Bytes> {
    match charset.unwrap_or(encoding_rs::UTF_8).decode(bytes) {
        (Cow::Borrowed(text), _, false) => Ok(bytes.slice_ref(text.as_bytes())),
        (Cow::Owned(text), _, false) => Ok(text.into()),
        (_, encoding, true) => Err(not_in_charset(encoding)),
    }
}

//! The two stored encodings, each with its format number: JSON for what people may read, and binary for what is stored
//! in bulk.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fault::{Fault, Result};

/// The format number of documents, messages, ledger entries, chunks and journals alike.
pub const FORMAT: u8 = 2;

pub fn to_json(body: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct WithFormat<T> {
        format: u8,
        #[serde(flatten)]
        body: T,
    }
    serde_json::to_string(&WithFormat { format: FORMAT, body }).expect("stored types are structs with text keys")
}

pub fn from_json<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct FormatOnly {
        format: u32,
    }
    // What this release wrote starts with this prefix, and needs no separate pass to check its format.
    if !bytes.starts_with(format!(r#"{{"format":{FORMAT},"#).as_bytes()) {
        let FormatOnly { format } = serde_json::from_slice(bytes).map_err(|error| damaged(what).caused_by(error))?;
        check(what, format)?;
    }
    serde_json::from_slice(bytes).map_err(|error| damaged(what).caused_by(error))
}

pub fn to_binary(body: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(384);
    bytes.push(FORMAT);
    append(body, &mut bytes);
    bytes.into()
}

pub fn from_binary<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let (&format, body) = bytes.split_first().ok_or_else(|| damaged(what))?;
    check(what, format.into())?;
    postcard::from_bytes(body).map_err(|error| damaged(what).caused_by(error))
}

/// Encodes a part of something that carries the format number for all its parts.
pub fn append(body: &impl Serialize, bytes: &mut Vec<u8>) {
    postcard::to_io(body, bytes).expect("stored types have known lengths, and memory takes every write");
}

/// Decodes such a part, and moves `bytes` past it.
pub fn take<'a, T: Deserialize<'a>>(what: &str, bytes: &mut &'a [u8]) -> Result<T> {
    let part;
    (part, *bytes) = postcard::take_from_bytes(bytes).map_err(|error| damaged(what).caused_by(error))?;
    Ok(part)
}

/// The length of the common prefix in bytes, rounded down to whole 8-byte words. It is used to prefix-compress values
/// that are stored in sequence.
pub fn shared_start(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0);
    8 * words.take_while(|(a, b)| a == b).count()
}

pub fn damaged(what: &str) -> Fault {
    Fault::permanent(format!("{what} is damaged"))
}

pub fn check(what: &str, format: u32) -> Result<()> {
    if format > FORMAT.into() {
        return Err(Fault::newer_format(what, format, FORMAT.into()));
    }
    Ok(())
}

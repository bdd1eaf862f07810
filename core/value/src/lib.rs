//! Exact values and what every other crate needs to handle them: time, fitting to a type, keys, faults, redaction and
//! the stored encodings. It knows nothing about packages, and does no I/O.

pub mod annotation;
pub mod envelope;
mod error;
mod fault;
mod fit;
pub mod format;
mod key;
pub mod memory;
pub mod path;
mod redact;
mod row;
mod spelling;
pub mod time;
mod uuid_style;
mod value;

pub use error::ValueError;
pub use fault::{Fault, FaultKind, Result};
pub use fit::{FieldType, ParseOptions, scalar};
pub use key::{KeyHash, KeyRange, RecordId, RowKey, staged_key};
pub use redact::{Redactor, SEGMENT, SealedText, encode_segment, names_a_credential, names_a_refresh_token};
pub use row::{Row, not_in_charset, to_utf8};
pub use spelling::closest;
pub use uuid_style::UuidStyle;
pub use value::{BorrowedValue, Digest, Instant, Number, NumberError, Object, Packed, Stamp, Text, Value, json};

//! The pages and positions that a reader returns.

use std::time::Duration;

use inlet_expr::{Expr, Scope};
use inlet_value::{Digest, Fault, Instant, Row, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{End, Watermark};

pub enum Sent<T> {
    Answered(T),
    /// The next attempt is due after a pause that is too long to sleep through.
    Later(Duration),
}

#[derive(Debug, Default)]
pub struct SourcePage {
    /// May be empty. A step holds several pages in memory, so a page should stay below a few megabytes. Numbers keep
    /// the source's digits, and binary data is text.
    pub rows: Vec<Row>,
    /// The page was asked for by its number or offset and is not the first, so an edit at the source may have moved
    /// a row past the read.
    pub may_have_shifted: bool,
    /// The row count at which the list ended, if it is a common cap and no total confirms it.
    pub ends_at_cap: Option<u64>,
    /// What the user should know. The same notice may come more than once.
    pub notices: Vec<String>,
    /// Set on the last page.
    pub end: Option<End>,
    /// Only meaningful on the last page.
    pub extent: Extent,
    /// On the last page, where the next delta begins, if the source says so itself. The engine keeps it once the
    /// read is complete and written. It holds no secret, and only a list of one slice may give one.
    pub watermark: Option<Watermark>,
    /// The answer was one value, not a list.
    pub is_single: bool,
    /// The source wants no further list of this stream to be read.
    pub ends_read: bool,
}

/// Which rows a list has. Only the source can know: it may answer a watermark that has expired with everything, or
/// keep a cursor of its own. Nothing is deleted for being absent unless the source has said `Full`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    /// Every row that the query selects.
    Full,
    /// Only the rows that have changed. If the list was asked for without a watermark, it then counts as incomplete.
    #[default]
    Delta,
}

impl Extent {
    pub fn delta_if(is_delta: bool) -> Self {
        if is_delta { Self::Delta } else { Self::Full }
    }
}

impl<T> Sent<T> {
    /// For a caller that can't wait.
    pub fn answered(self) -> inlet_value::Result<T> {
        match self {
            Self::Answered(answer) => Ok(answer),
            Self::Later(_) => Err(Fault::transient("the source asks for a pause").remedy("Try again later.")),
        }
    }
}

impl SourcePage {
    pub fn ended(end: End) -> Self {
        Self { end: Some(end), ..Self::default() }
    }
}

/// Where a reader resumes. Only its adapter knows what is in it. It is stored as JSON, stays small, and holds no
/// secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(serde_json::Map<String, serde_json::Value>);

impl Position {
    /// `state` must serialize as a struct.
    pub fn of(state: &impl Serialize) -> Self {
        serde_json::to_value(state).and_then(serde_json::from_value).expect("a position is a struct of plain data")
    }

    /// The default position has no fields, so every field of `T` needs a default.
    pub fn read<T: DeserializeOwned>(self) -> inlet_value::Result<T> {
        serde_json::from_value(self.0.into()).map_err(|error| super::SpillStore::damaged().caused_by(error))
    }
}

/// The digest of a row's key. `None` if a part of the key is empty.
pub fn key_digest(key: &[Expr], row: &Value, now: Instant) -> Option<Digest> {
    key.iter().try_fold(Digest::NULL, |key, part| {
        let part = part.evaluate(Scope::new(row, now)).ok().filter(|part| !part.is_empty())?;
        Some(key.then(Digest::of_text(&part.to_key_text())))
    })
}

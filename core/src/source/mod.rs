//! Reads a stream from its source, a page at a time, from a position that can be stored.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::fault::Result;
use crate::plan::{Connector, Stream};
use crate::ports::Ports;
use crate::value::{Instant, Value};

/// What reads share for as long as their process lives: connections and access tokens.
#[derive(Clone)]
pub struct Client {}

impl Client {
    pub fn new(_ports: &Ports) -> Self {
        todo!()
    }

    /// Looks up the connector's secrets and settings. Sends nothing yet.
    pub async fn open(&self, _read: Read) -> Result<Reader> {
        todo!()
    }
}

#[derive(Debug, Clone)]
pub struct Read {
    pub package: String,
    pub connector: Arc<Connector>,
    pub stream: Arc<Stream>,
    /// The watermark less the lookback; `None` on a full read.
    pub since: Option<Instant>,
    /// The run's start.
    pub now: Instant,
    /// `Position::default()` is the beginning.
    pub position: Position,
    /// No wait is sat out that would end after this; the reader gives [`Fetched::Wait`] instead.
    pub deadline: Instant,
}

/// Where a read goes on. It is stored as JSON, stays small, and holds no secret.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {}

pub struct Reader {}

impl Reader {
    /// Not to be called again after a page that has an `end`, or after a wait. Faults are redacted already, and
    /// permanent where the retries are used up.
    pub async fn next(&mut self) -> Result<Fetched> {
        todo!()
    }

    /// The requests that this reader has sent, redacted, one line each: the first few.
    pub fn requests(&self) -> &[String] {
        todo!()
    }

    pub fn redactor(&self) -> Redactor {
        todo!()
    }
}

#[derive(Debug)]
pub enum Fetched {
    Page(Page),
    /// The source asks for a pause too long to sit out. The read goes on from `position` after it.
    Wait {
        delay: Duration,
        position: Position,
    },
}

#[derive(Debug)]
pub struct Page {
    /// May be empty.
    pub rows: Vec<Row>,
    /// Behind this page.
    pub position: Position,
    /// The page was asked for by its number or offset and is not the first, so an edit at the source may have moved
    /// a row past the read.
    pub may_have_shifted: bool,
    /// Set on the last page.
    pub end: Option<End>,
}

#[derive(Debug, Clone)]
pub struct Row {
    pub value: Value,
    /// `value` as JSON in UTF-8: a slice of the answer where possible.
    pub json: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    /// The source's end was reached with nothing dropped.
    Complete,
    /// Why not, such as "maxRecords (100) was reached".
    Incomplete(String),
}

/// Hides the secrets that a reader has used so far, in their encoded forms too. Clones share what they know.
#[derive(Debug, Clone, Default)]
pub struct Redactor {}

impl Redactor {
    pub fn redact<'a>(&self, _text: &'a str) -> std::borrow::Cow<'a, str> {
        todo!()
    }
}

impl Stream {
    /// Whether a delta read tells the source its bound. If not, the engine filters.
    pub fn sends_watermark(&self) -> bool {
        todo!()
    }
}

//! Reads a stream from its source, a page at a time, from a position that can be stored.

pub mod decode;
mod listing;
mod paging;
mod progress;
mod request;
mod signs;
pub mod template;
mod watermark;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use crate::http::Redactor;

use crate::fault::Result;
use crate::http::{self, Sent, Service};
use crate::plan::{Connector, Stream};
use crate::ports::Ports;
use crate::value::{Instant, Value};
use listing::{Listed, Listing, Place};
use request::Prepared;
use template::Arguments;

/// What reads share for as long as their process lives: connections and access tokens.
#[derive(Clone)]
pub struct Client {
    http: http::Client,
}

impl Client {
    pub fn new(ports: &Ports) -> Self {
        Self { http: http::Client::over(ports) }
    }

    /// Looks up the connector's secrets and settings. Sends nothing yet.
    pub async fn open(&self, read: Read) -> Result<Reader> {
        let Read { connector, stream, since, now, position, deadline, .. } = read;
        let session = Arc::new(self.http.connect(connector.service()).await?);
        let prepared = Prepared::new(stream.action.clone(), &session).await?;
        let listing = Listing { session, prepared, primary_key: stream.primary_key.clone(), now, deadline };
        let arguments = watermark::arguments(&stream, since);
        Ok(Reader { stream, listing, arguments, position, requests: Vec::new() })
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
#[serde(default)]
pub struct Position {
    /// Rows handed out so far.
    rows: u64,
    place: Place,
}

pub struct Reader {
    stream: Arc<Stream>,
    listing: Listing,
    arguments: Arguments,
    position: Position,
    requests: Vec<String>,
}

impl Reader {
    /// Not to be called again after a page that has an `end`, or after a wait. Faults are redacted already, and
    /// permanent where the retries are used up.
    pub async fn next(&mut self) -> Result<Fetched> {
        let sent = self.listing.page(&self.arguments, &mut self.position.place).await;
        self.requests = self.listing.session.requests();
        let Listed { mut rows, may_have_shifted, mut end } =
            match sent.map_err(|it| self.redactor().redact_fault(it))? {
                Sent::Answered(listed) => listed,
                Sent::Later(delay) => return Ok(Fetched::Wait { delay, position: self.position.clone() }),
            };
        if let Some(most) = self.stream.max_records
            && self.position.rows + rows.len() as u64 >= most
        {
            rows.truncate(most.saturating_sub(self.position.rows) as usize);
            end = Some(End::Incomplete(format!("maxRecords ({most}) was reached")));
        }
        self.position.rows += rows.len() as u64;
        Ok(Fetched::Page(Page { rows, position: self.position.clone(), may_have_shifted, end }))
    }

    /// The requests that this reader has sent, redacted, one line each: the first few.
    pub fn requests(&self) -> &[String] {
        &self.requests
    }

    pub fn redactor(&self) -> Redactor {
        self.listing.session.redactor().clone()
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

impl Row {
    pub fn of(value: Value) -> Self {
        Self { json: value.to_string().into(), value }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    /// The source's end was reached with nothing dropped.
    Complete,
    /// Why not, such as "maxRecords (100) was reached".
    Incomplete(String),
}

impl Connector {
    pub fn service(&self) -> Service<'_> {
        Service { base_url: &self.base_url, auth: &self.auth, timeout: self.timeout, retries: self.retries }
    }
}

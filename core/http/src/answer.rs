//! An HTTP response: receiving it within size limits, and reading its body and headers.

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::time::Duration;

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use inlet_value::{Fault, FaultKind, Result, Value, json, memory};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use url::Url;

use super::link;

/// The most that an answer may hold after decompression.
pub const MAX_ANSWER_BYTES: u64 = 256 << 20;

/// The same limit for an answer that is read as a stream.
const MAX_STREAMED_BYTES: u64 = 1024 << 20;

/// Of a streamed answer, about this much is held in memory.
const STREAMED_START_BYTES: usize = 8 << 20;

/// A whole answer, of any status. It has no `Debug`, since it may echo secrets.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// The URL that answered, after redirects.
    pub url: Url,
    /// For a large streamed answer this is only the start, and `file` has all of it.
    pub body: Bytes,
    pub file: Option<File>,
}

impl Answer {
    pub fn new(status: StatusCode, headers: HeaderMap, url: Url, body: Bytes) -> Self {
        Self { status, headers, url, body, file: None }
    }

    pub(super) async fn receive(mut response: reqwest::Response, is_streamed: bool, timeout: Duration) -> Result<Self> {
        let limit = if is_streamed { MAX_STREAMED_BYTES } else { MAX_ANSWER_BYTES };
        let room = if is_streamed { STREAMED_START_BYTES } else { usize::MAX };
        let announced = response.content_length().unwrap_or(0);
        let require_room = |length: u64| match length {
            _ if length > limit => Err(too_large(limit)),
            _ if is_streamed => Ok(()),
            _ => memory::require(length, "an answer of this size"),
        };
        require_room(announced)?;
        let (mut body, mut file, mut length) = (Vec::with_capacity(room.min(announced as usize)), None, 0);
        while let Some(chunk) = response.chunk().await.map_err(|error| network_fault(error, timeout))? {
            length += chunk.len() as u64;
            require_room(length)?;
            match &mut file {
                None if body.len() < room => body.extend_from_slice(&chunk),
                None => {
                    let file = file.insert(tempfile::tempfile().map_err(Fault::temporary_file)?);
                    file.write_all(&body).and_then(|()| file.write_all(&chunk)).map_err(Fault::temporary_file)?;
                }
                Some(file) => file.write_all(&chunk).map_err(Fault::temporary_file)?,
            }
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Self { status: response.status(), headers, url: response.url().clone(), body: body.into(), file })
    }

    /// An answer made from a saved body, without a real URL or headers.
    pub fn saved(body: Bytes) -> Self {
        let url = Url::parse("about:blank").expect("a valid URL");
        Self::new(StatusCode::OK, HeaderMap::new(), url, body)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.headers.get(name)?.as_bytes()).ok().map(str::trim)
    }

    /// The next page according to the `Link` headers, as written.
    pub fn next_link(&self) -> Option<&str> {
        self.headers.get_all("link").iter().find_map(|value| link::next(str::from_utf8(value.as_bytes()).ok()?))
    }

    pub fn declared_encoding(&self) -> Option<&'static Encoding> {
        let content_type: mime::Mime = self.header("content-type")?.parse().ok()?;
        Encoding::for_label(content_type.get_param(mime::CHARSET)?.as_str().as_bytes())
    }

    /// The body in UTF-8, decoded by its byte-order mark, or else by `charset`, or else by the charset that it
    /// declares. It is copied only if it changes.
    pub fn utf8(&self, charset: Option<&'static Encoding>) -> Result<Bytes> {
        inlet_value::to_utf8(&self.body, charset.or_else(|| self.declared_encoding()))
    }

    /// The body as text, with a replacement character for whatever can't be read.
    pub fn lossy_text(&self) -> Cow<'_, str> {
        self.declared_encoding().unwrap_or(UTF_8).decode(&self.body).0
    }

    /// `None` if the body isn't JSON.
    pub fn json(&self) -> Option<Value> {
        json::parse(&self.utf8(None).ok()?).ok()
    }

    /// Whether the status says that the same request may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.status.as_u16(), 408 | 500..=599) || self.is_throttled()
    }

    /// The kind of the fault that this answer stands for, if it is a refusal.
    pub fn fault_kind(&self) -> FaultKind {
        if self.is_retryable() { FaultKind::Transient } else { FaultKind::Permanent }
    }

    /// What the service says about a failure, not yet redacted: an error's message, a page's title, or the body.
    pub fn explanation(&self) -> String {
        let error = self.json().and_then(|body| {
            let message = body.get("error")?.get("message")?;
            message.get("value").unwrap_or(message).as_str().map(str::to_owned)
        });
        let text = self.lossy_text();
        let title = || Some(text.split_once("<title>")?.1.split_once("</title>")?.0.to_owned());
        error.or_else(title).unwrap_or_else(|| text.into_owned())
    }
}

fn too_large(limit: u64) -> Fault {
    Fault::permanent(format!("the answer is larger than the limit of {} MB after decompression", limit >> 20))
        .remedy("Ask for less at a time, with `pagination` or a smaller page size.")
}

pub(super) fn network_fault(error: reqwest::Error, timeout: Duration) -> Fault {
    if error.is_timeout() {
        return Fault::transient(format!("no whole answer came within {} s", timeout.as_secs_f64()))
            .remedy("Raise `timeoutSeconds`, or ask for smaller pages.");
    }
    // The layers above the root cause only repeat that a request failed.
    let chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    let cause = chain.last().map(ToString::to_string).unwrap_or_default();
    if cause.contains("invalid peer certificate") {
        return Fault::permanent(format!("can't connect: {cause}"))
            .remedy("Check the address. If a private CA has signed the server's certificate, set `ca`.");
    }
    if cause.contains("received fatal alert") && ["Certificate", "UnknownCA"].iter().any(|it| cause.contains(it)) {
        return Fault::permanent(format!("the server refuses the connection: {cause}"))
            .remedy("Check `clientCertificate`.");
    }
    if error.is_connect() {
        return Fault::transient(format!("can't connect: {cause}"))
            .remedy("Check the address, and that the server is running and can be reached from here.");
    }
    Fault::transient(format!("the answer was cut off: {cause}"))
        .remedy("Check the server and the network, then run again.")
}

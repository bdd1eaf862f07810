//! What the stand-ins share: tables of numbered rows, credentials, one throttled answer, and ways to cut pages.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::{DateTime, NaiveDateTime, SecondsFormat, TimeDelta, Utc};
use inlet_tests::source::{Answer, Request, TestSource};
use serde_json::{Value, json};

/// The value of every secret.
pub const SECRET: &str = "stand-in-secret";
const ACCESS_TOKEN: &str = "stand-in-access-token";

pub type At = DateTime<Utc>;
/// An error is the vendor's refusal.
pub type Reply<T = Answer> = Result<T, Answer>;
/// A name, the number of rows, and how the vendor writes one.
pub type Table = (&'static str, usize, fn(&Row) -> Value);

pub struct Vendor {
    pub key: &'static str,
    pub credentials: Credentials,
    pub tables: &'static [Table],
    pub answer: fn(&Call) -> Reply,
    pub throttled: fn() -> Answer,
    /// The first request that has one of these texts gets that answer. They pick a later page of a list that
    /// only one stream reads, since the same request from another would pass for the retry.
    pub throttles_at: &'static [&'static str],
    /// Whether the throttled answer asks for a second's pause.
    pub names_pause: bool,
}

pub enum Credentials {
    /// The whole `Authorization` header.
    Header(&'static str),
    /// The client credentials grant. The access token is a bearer token, unless it has a `header` of its own.
    OAuth { path: &'static str, scope: Option<&'static str>, header: Option<&'static str> },
}

pub const BEARER: Credentials = Credentials::Header("Bearer stand-in-secret");

pub fn retry_after() -> Answer {
    Answer::json(json!({ "message": "Too many requests" })).with_status(429).header("retry-after", 1)
}

pub struct Row {
    /// From 1.
    pub n: usize,
    /// The last change. Rows begin an hour apart.
    pub at: At,
    pub is_deleted: bool,
    /// Values by their JSON pointers.
    pub edits: Vec<(String, Value)>,
}

impl Row {
    fn written(&self, write: fn(&Row) -> Value) -> Value {
        let mut value = write(self);
        for (pointer, new) in &self.edits {
            *value.pointer_mut(pointer).expect("the edited property exists") = new.clone();
        }
        value
    }

    pub fn stamp(&self) -> String {
        self.at.to_rfc3339_opts(SecondsFormat::Secs, true)
    }

    pub fn name(&self, kind: &str) -> String {
        format!("{kind} {}", self.n)
    }
}

#[derive(Default)]
pub struct State {
    pub tables: BTreeMap<&'static str, Vec<Row>>,
    /// Each table that was listed, and whether the request left out any rows for being unchanged.
    pub reads: Vec<(&'static str, bool)>,
    /// For a vendor that remembers requests.
    pub jobs: Vec<Value>,
    /// How long it took until the throttled request came again.
    pub pause: Option<Duration>,
    throttled: Option<(String, Instant)>,
}

pub async fn serve(vendor: &'static Vendor) -> (TestSource, Arc<Mutex<State>>) {
    let start: At = "2024-01-01T00:00:00Z".parse().unwrap();
    let row = |n| Row { n, at: start + TimeDelta::hours(n as i64), is_deleted: false, edits: Vec::new() };
    let tables = vendor.tables.iter().map(|(name, count, _)| (*name, (1..=*count).map(row).collect())).collect();
    let (source, state) = (TestSource::start().await, Arc::new(Mutex::new(State { tables, ..State::default() })));
    let (origin, shared) = (source.url().to_owned(), state.clone());
    source.route("/*", move |request| {
        let call = Call { request, origin: &origin, vendor, state: &shared };
        call.check_credentials()
            .and_then(|()| call.throttle())
            .and_then(|()| (vendor.answer)(&call))
            .unwrap_or_else(|it| it)
    });
    (source, state)
}

pub struct Call<'a> {
    request: &'a Request,
    pub origin: &'a str,
    vendor: &'static Vendor,
    pub state: &'a Mutex<State>,
}

impl Deref for Call<'_> {
    type Target = Request;

    fn deref(&self) -> &Request {
        self.request
    }
}

impl Call<'_> {
    fn check_credentials(&self) -> Reply<()> {
        let is_known = match self.vendor.credentials {
            Credentials::Header(value) => self.header("authorization") == Some(value),
            Credentials::OAuth { path, scope, .. } if self.path == path => {
                let field = |name| self.form_field(name).unwrap_or_default();
                ensure(field("grant_type") == "client_credentials", "unsupported_grant_type")?;
                ensure(
                    field("client_id").ends_with("client-id") && field("client_secret") == SECRET,
                    "invalid_client",
                )?;
                ensure(self.form_field("scope").as_deref() == scope, "invalid_scope")?;
                return Err(Answer::json(json!({ "access_token": ACCESS_TOKEN, "expires_in": 3599 })));
            }
            Credentials::OAuth { header: Some(name), .. } => self.header(name) == Some(ACCESS_TOKEN),
            Credentials::OAuth { .. } => self.header("authorization") == Some(&format!("Bearer {ACCESS_TOKEN}")),
        };
        if is_known { Ok(()) } else { Err(Answer::status(401)) }
    }

    fn throttle(&self) -> Reply<()> {
        let mut state = self.state.lock().unwrap();
        let text = self.target() + &String::from_utf8_lossy(&self.body);
        match &state.throttled {
            None if self.vendor.throttles_at.iter().any(|part| text.contains(part)) => {
                state.throttled = Some((text, Instant::now()));
                return Err((self.vendor.throttled)());
            }
            Some((first, at)) if *first == text => state.pause = state.pause.or(Some(at.elapsed())),
            _ => {}
        }
        Ok(())
    }

    /// The path's segments after `prefix`.
    pub fn below(&self, prefix: &str) -> Reply<Vec<&str>> {
        Ok(self.path.strip_prefix(prefix).ok_or_else(not_found)?.split('/').collect())
    }

    fn table(&self, name: &str) -> Reply<&'static Table> {
        self.vendor.tables.iter().find(|it| it.0 == name).ok_or_else(not_found)
    }

    /// The rows that have changed at or after `since`, with the deleted ones, and when each did.
    pub fn history(&self, table: &str, since: Option<At>) -> Reply<Vec<(At, bool, Value)>> {
        let (name, _, write) = self.table(table)?;
        let mut state = self.state.lock().unwrap();
        let all = &state.tables[name];
        let changed =
            all.iter().filter(|row| Some(row.at) >= since).map(|row| (row.at, row.is_deleted, row.written(*write)));
        let changed: Vec<_> = changed.collect();
        let is_delta = changed.len() < all.len();
        state.reads.push((name, is_delta));
        Ok(changed)
    }

    /// Like [`Self::history`], without the deleted rows.
    pub fn rows(&self, table: &str, since: Option<At>) -> Reply<Vec<Value>> {
        Ok(self.history(table, since)?.into_iter().filter(|it| !it.1).map(|it| it.2).collect())
    }

    pub fn row(&self, table: &str, id: &str) -> Reply<Value> {
        let (name, _, write) = self.table(table)?;
        let state = self.state.lock().unwrap();
        let mut rows = state.tables[name].iter().filter(|row| !row.is_deleted).map(|row| row.written(*write));
        rows.find(|row| row["id"] == id).ok_or_else(not_found)
    }

    pub fn number(&self, name: &str, default: usize) -> Reply<usize> {
        self.param(name).map_or(Ok(default), |text| text.parse().map_err(|_| refusal(name)))
    }

    /// This request's address, with another value for one parameter.
    pub fn link(&self, name: &str, value: impl ToString) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(url::form_urlencoded::parse(self.query.as_bytes()).filter(|pair| pair.0 != name));
        format!("{}{}?{}", self.origin, self.path, query.append_pair(name, &value.to_string()).finish())
    }
}

pub fn ok(body: Value) -> Reply {
    Ok(Answer::json(body))
}

pub fn not_found() -> Answer {
    Answer::status(404)
}

pub fn refusal(reason: &str) -> Answer {
    Answer::json(json!({ "message": format!("refused: {reason}") })).with_status(400)
}

pub fn ensure(holds: bool, reason: &str) -> Reply<()> {
    if holds { Ok(()) } else { Err(refusal(reason)) }
}

/// The rows of one page, and the offset of the next if there is one.
pub fn page(rows: &[Value], offset: usize, size: usize) -> (Vec<Value>, Option<usize>) {
    (rows.iter().skip(offset).take(size).cloned().collect(), Some(offset + size).filter(|next| *next < rows.len()))
}

pub fn cursor(offset: Option<usize>) -> Option<String> {
    offset.map(|offset| format!("c{offset}"))
}

pub fn offset_of(cursor: Option<&str>) -> Reply<usize> {
    cursor.map_or(Ok(0), |it| it.strip_prefix('c').and_then(|it| it.parse().ok()).ok_or_else(|| refusal("cursor")))
}

/// Only the properties that were asked for.
pub fn pick(row: &Value, is_asked: impl Fn(&str) -> bool) -> Value {
    let properties = row.as_object().unwrap().iter().filter(|(name, _)| is_asked(name));
    Value::Object(properties.map(|(name, value)| (name.clone(), value.clone())).collect())
}

/// What is left of `text` without this start and end.
pub fn within<'a>(text: &'a str, start: &str, end: &str) -> Reply<&'a str> {
    text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)).ok_or_else(|| refusal(text))
}

pub fn iso(text: &str) -> Reply<At> {
    DateTime::parse_from_rfc3339(text).map(At::from).map_err(|_| refusal(text))
}

pub fn in_utc(text: &str, format: &str) -> Reply<At> {
    NaiveDateTime::parse_from_str(text, format).map(|it| it.and_utc()).map_err(|_| refusal(text))
}

pub fn millis(text: &str) -> Reply<At> {
    text.parse().ok().and_then(At::from_timestamp_millis).ok_or_else(|| refusal(text))
}

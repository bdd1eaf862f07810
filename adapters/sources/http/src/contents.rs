//! Finds the rows in an action's answer, and tells an empty list from an answer that holds no list.

use std::sync::Arc;

use inlet_expr::Expr;
use inlet_formats::{Decoding, Envelope, Input, Sink, xml};
use inlet_http::{Answer, StatusCode};
use inlet_plan::{Action, Api, Format, NextCursor, ODataVersion, Pagination};
use inlet_ports::{ColumnsRead, key_digest};
use inlet_value::{Digest, Fault, Instant, Redactor, Result, Row, Value, path};

use super::paging::PageToken;

/// Decoding more than this would keep other tasks off the thread for too long.
const INLINE_BYTES: usize = 4 << 20;

const MESSAGES: [&str; 8] = ["message", "msg", "detail", "title", "reason", "fault", "note", "information"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExpectedShape {
    Rows,
    /// The rows of one parent. A single row may come without a list around it.
    Children,
    /// Whatever is at `records`.
    Anything,
}

pub struct AnswerReader {
    pub action: Arc<Action>,
    pub primary_key: Vec<Expr>,
    pub columns: Arc<ColumnsRead>,
    pub wanted: ExpectedShape,
    pub now: Instant,
    pub redactor: Redactor,
}

pub struct Contents {
    /// What error rules look at. It is present even if the answer isn't in the action's format.
    pub envelope: Value,
    /// What was found at `records`, or why the answer can't be read.
    pub found: Result<FoundRows>,
    pub sink: Sink,
}

/// What there is at `records`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FoundRows {
    List,
    /// A format that has no way to spell an empty list shows no rows. That is trusted once an earlier page has
    /// proved the settings right.
    NoRows,
    NoList,
}

/// The body as one value, if it is JSON or XML.
pub fn whole_body(answer: &Answer) -> Option<Value> {
    answer.json().or_else(|| xml::parse(&answer.body).ok())
}

impl AnswerReader {
    pub async fn contents(self: &Arc<Self>, answer: &Arc<Answer>) -> Contents {
        if answer.body.len() <= INLINE_BYTES && !matches!(self.action.format, Format::Excel(_)) {
            return self.decode(answer);
        }
        let (reading, answer) = (self.clone(), answer.clone());
        tokio::task::spawn_blocking(move || reading.decode(&answer)).await.unwrap_or_else(|error| {
            let found = Err(Fault::transient("reading the answer was cut short").caused_by(error));
            Contents { envelope: Value::Null, found, sink: Sink::default() }
        })
    }

    fn decode(&self, answer: &Answer) -> Contents {
        let mut sink = Sink::default();
        if answer.status == StatusCode::NO_CONTENT {
            return Contents { envelope: Value::Null, found: Ok(FoundRows::List), sink };
        }
        let records = self.records();
        let layout = Decoding {
            charset: self.action.charset,
            records: &records,
            key_as: self.action.key_as.as_deref(),
            columns: &self.columns.names,
            only: self.only_properties(),
            ..Decoding::of(&self.action.format)
        };
        let decoded =
            Input::new(answer.body.clone(), answer.file.as_ref(), answer.declared_encoding()).and_then(|input| {
                inlet_formats::decode(&input, layout, || self.redactor.excerpt(&answer.explanation()), &mut |row| {
                    sink.push(row)
                })
            });
        match decoded {
            Ok(envelope) if !envelope.has_list && self.is_odata(ODataVersion::V2) => {
                // OData V1, which V2 services still speak on occasion, has its list directly under `d`.
                let rows = if let Some(Value::List(rows)) = envelope.value.get("d") { Some(rows) } else { None };
                let pushed = rows.into_iter().flatten().try_for_each(|row| sink.push(Row::of(row.clone())));
                Contents {
                    found: pushed.map(|()| if rows.is_some() { FoundRows::List } else { FoundRows::NoList }),
                    envelope: envelope.value,
                    sink,
                }
            }
            Ok(envelope) => {
                let found = match envelope {
                    Envelope { has_list: true, .. } => FoundRows::List,
                    _ if answer.body.trim_ascii().is_empty() && self.action.may_lack_records => FoundRows::List,
                    Envelope { has_holder: true, .. } => FoundRows::NoRows,
                    _ if answer.body.trim_ascii().is_empty() => FoundRows::NoRows,
                    _ if self.lacks_records(&envelope.value) && !self.action.may_have_header() => FoundRows::List,
                    _ => FoundRows::NoList,
                };
                sink.notices = envelope.notices;
                Contents { envelope: envelope.value, found: Ok(found), sink }
            }
            Err(fault) => {
                let envelope =
                    (answer.body.len() <= INLINE_BYTES).then(|| whole_body(answer)).flatten().unwrap_or_default();
                Contents { envelope, found: Err(fault), sink: Sink::default() }
            }
        }
    }

    /// See [`Decoding::only`]. OData's rows are written anew from their values, and a cursor may come from any property.
    pub fn only_properties(&self) -> Option<&[String]> {
        let reads_more = matches!(self.action.api, Api::OData { .. })
            || matches!(self.action.pagination, Some(Pagination::Cursor { next: NextCursor::LastRow(_), .. }));
        self.columns.only.as_deref().filter(|_| self.wanted == ExpectedShape::Rows && !reads_more)
    }

    /// Whether `absentRecords: empty` applies. An answer that leaves the list out isn't empty if it has rows in another
    /// place, or a message, as errors do.
    fn lacks_records(&self, envelope: &Value) -> bool {
        let records = self.records();
        let holder = records.strip_suffix(&[xml::ANY.to_owned()]).unwrap_or(&records);
        let has_rows = |list: &String| {
            let names: Vec<_> = list.split('.').map(str::to_owned).collect();
            path::find(envelope, &names).is_some_and(|rows| !rows.is_empty())
        };
        let is_message = |(name, value): (&str, &Value)| {
            MESSAGES.iter().any(|known| name.eq_ignore_ascii_case(known)) && !value.is_empty()
        };
        let has_message = matches!(envelope, Value::Object(object) if object.iter().any(is_message));
        let is_bare = || !has_message && !path::lists_in(envelope).iter().any(has_rows);
        self.action.may_lack_records && path::find(envelope, holder).map_or_else(is_bare, Value::is_null)
    }

    pub fn records(&self) -> Vec<String> {
        let names: &[&str] = match self.action.api {
            _ if !self.action.records.is_empty() => return self.action.records.clone(),
            Api::OData { version: ODataVersion::V2, .. } => &["d", "results"],
            Api::OData { version: ODataVersion::V4, .. } => &["value"],
            _ if self.action.format == Format::Xml && self.wanted == ExpectedShape::Anything => &[xml::ANY],
            _ => &[],
        };
        names.iter().map(|name| (*name).to_owned()).collect()
    }

    /// Whether the action uses this version of OData and doesn't set `records`.
    fn is_odata(&self, wanted: ODataVersion) -> bool {
        self.action.records.is_empty() && matches!(self.action.api, Api::OData { version, .. } if version == wanted)
    }

    /// Reads the value that an answer has in place of a list. An object is a row if it has a key. What can't be a row
    /// is a fault, so that nothing is mistaken for an empty list.
    pub fn single_row(&self, answer: &Answer, envelope: &Value) -> Result<Option<Row>> {
        let records = self.records();
        let is_entity =
            envelope.get("@odata.context").and_then(Value::as_str).is_some_and(|it| it.ends_with("$entity"));
        let found = match path::find(envelope, &records) {
            _ if self.is_odata(ODataVersion::V4) && is_entity => Some(envelope),
            None if self.is_odata(ODataVersion::V4) => Some(envelope),
            None if self.is_odata(ODataVersion::V2) => envelope.get("d"),
            found => found.filter(|_| self.action.format == Format::Json),
        };
        let lists = path::lists_in(envelope);
        match (found, self.wanted) {
            (Some(Value::Null), ExpectedShape::Anything) => return Ok(None),
            (Some(value), ExpectedShape::Anything) => return Ok(Some(Row::of(value.clone()))),
            (Some(row @ Value::Object(object)), wanted) => {
                let is_plain = !object.is_empty() && lists.is_empty() && row.get("error").is_none();
                if self.key(row).is_some() || is_entity || (wanted == ExpectedShape::Children && is_plain) {
                    return Ok(Some(Row::of(row.clone())));
                }
            }
            _ => {}
        }
        let cause = match found {
            _ if answer.body.trim_ascii().is_empty() => "the answer is empty".to_owned(),
            _ if self.action.may_have_header() => "the answer is no table".to_owned(),
            Some(found) if records.is_empty() => format!("the answer is {}, not a list of rows", found.kind()),
            Some(found) => format!("the answer has {} at `{}`, not a list of rows", found.kind(), records.join(".")),
            None => format!("the answer has nothing at `{}`", records.join(".")),
        };
        Err(match lists.first() {
            Some(list) => Fault::permanent(cause).remedy(format!(
                "If the list at `{0}` holds the rows, set `records: {0}`.",
                self.redactor.excerpt(list)
            )),
            None => {
                let said = format!("{cause}: {}", self.redactor.excerpt(&answer.explanation()));
                let way = match self.action.may_lack_records {
                    true => "add an error rule with `then: empty`",
                    false => "set `absentRecords: empty`",
                };
                let key = &self.action.key;
                Fault::permanent(said.trim_end_matches([':', ' '])).remedy(format!(
                    "Check `path` and `records` of the action `{key}`. If this means a page without rows, {way}."
                ))
            }
        })
    }

    /// A digest that identifies a page. It uses the rows' keys where possible, which works even if each answer gives
    /// its rows new timestamps.
    pub fn digest(&self, sink: &Sink, page_token: Option<&PageToken>, is_ignored: bool) -> Digest {
        let (Some(first), Some(last), false) = (sink.rows.first(), sink.last_row(), is_ignored) else {
            return match page_token {
                Some(PageToken::Number(_)) if !is_ignored => Digest::NULL,
                _ => Digest::of_text(&format!("{page_token:?}")),
            };
        };
        match (self.key(&first.value), self.key(last)) {
            (Some(first), Some(last)) if first != last => first.then(last),
            _ => sink.rows.iter().fold(Digest::NULL, |all, row| all.then(Digest::of_bytes(&row.json))),
        }
    }

    /// A digest that identifies a row.
    pub fn identity(&self, row: &Row) -> Digest {
        self.key(&row.value).unwrap_or_else(|| Digest::of_bytes(&row.json))
    }

    fn key(&self, row: &Value) -> Option<Digest> {
        key_digest(&self.primary_key, row, self.now)
    }
}

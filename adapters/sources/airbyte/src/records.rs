//! Takes the records out of an answer.

use bytes::Bytes;
use inlet_formats::{Decoding, Input, Sink};
use inlet_http::{Answer, StatusCode, link};
use inlet_manifest::{AnswerFormat, Context, Selected, Selector};
use inlet_plan::{CsvSettings, Format, TableLayout};
use inlet_source_http::whole_body;
use inlet_value::{Digest, Fault, Object, Result, Row, Value, path};

use crate::paging::StreamPages;

pub struct DecodedAnswer {
    /// The answer without its list of records.
    pub envelope: Value,
    /// With the answer as `response` and `headers`.
    pub context: Context,
    /// To the records, up to the first `*`.
    pub path: Vec<String>,
    pub found: Result<FoundRecords>,
    pub records: Records,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FoundRecords {
    List,
    /// An object stands in place of the list.
    Single,
    Nothing,
}

#[derive(Default)]
pub struct Records {
    /// The records that pass the filters, after their transformations.
    pub sink: Sink,
    /// All records, also those that were filtered out.
    pub count: u64,
    /// Of the first record and the last.
    pub digest: Option<Digest>,
    /// A record lies before the window's start.
    pub has_older: bool,
    /// See [`Selected::Undecided`].
    pub has_undecided: bool,
}

impl StreamPages<'_> {
    pub fn contents(&self, answer: &Answer) -> Result<DecodedAnswer> {
        let is_list = answer.body.trim_ascii_start().starts_with(b"[");
        let (path, rest) = self.stream.selector.path(&self.context, is_list)?;
        let (mut records, mut envelope) = (Records::default(), Value::Null);
        let found = self.decode(answer, (&path, rest.as_deref()), &mut records, &mut envelope);
        let is_whole = found.is_err() || self.stream.reads_records_in_response(&path);
        let whole = is_whole.then(|| whole_body(answer)).flatten();
        let response = whole.or_else(|| Some(envelope.clone()).filter(|it| !it.is_null()));
        let context = self.context.with("response", response.unwrap_or(Value::Object(Object::default())));
        Ok(DecodedAnswer { envelope, context: context.with_headers(headers(answer)), path, found, records })
    }

    fn decode(
        &self,
        answer: &Answer,
        (path, rest): (&[String], Option<&[String]>),
        records: &mut Records,
        envelope: &mut Value,
    ) -> Result<FoundRecords> {
        if answer.status == StatusCode::NO_CONTENT {
            return Ok(FoundRecords::List);
        }
        let (format, charset) = match &self.stream.selector.decoder {
            AnswerFormat::Json => (Format::Json, None),
            AnswerFormat::JsonLines => (Format::JsonLines, None),
            AnswerFormat::Xml => (Format::Xml, None),
            AnswerFormat::Csv { delimiter, encoding } => {
                let layout = TableLayout { has_header: Some(true), ..TableLayout::default() };
                let charset = encoding.as_ref().and_then(|label| encoding_rs::Encoding::for_label(label.as_bytes()));
                (Format::Csv(CsvSettings { delimiter: Some(*delimiter), layout }), charset)
            }
        };
        if answer.body.trim_ascii().is_empty() {
            return Ok(if matches!(format, Format::JsonLines | Format::Csv(_)) {
                FoundRecords::List
            } else {
                FoundRecords::Nothing
            });
        }
        let (mut ends, mut items, mut has_place) = (None, 0, false);
        let mut take = |row: Row| match rest {
            None => self.keep(row, records, &mut ends),
            Some(rest) => {
                let mut found = Vec::new();
                items += 1;
                // Below the top, a list may well be left out where it is empty.
                has_place |= !path.is_empty() || rest.first().is_none_or(|it| it == "*" || row.value.get(it).is_some());
                Selector::extract(&row.value, rest, &mut found);
                found.into_iter().try_for_each(|record| self.keep(Row::of(record.clone()), records, &mut ends))
            }
        };
        let input = Input::new(answer.body.clone(), answer.file.as_ref(), answer.declared_encoding())?;
        let explain = || self.session.redactor().excerpt(&answer.explanation());
        let decoded = inlet_formats::decode(
            &input,
            Decoding { charset, records: path, ..Decoding::of(&format) },
            explain,
            &mut take,
        );
        let remedy =
            "If it is a login page, check the credentials under `config`. Otherwise check the addresses there.";
        let decoded = decoded.map_err(|fault| {
            if records.count == 0 { Fault::permanent(fault.without_remedy()).remedy(remedy) } else { fault }
        })?;
        // Items that all lack the rest of the path are no empty list.
        let lacks_path = items > 0 && records.count == 0 && !has_place;
        let (mut found, mut single) = (if lacks_path { FoundRecords::Nothing } else { FoundRecords::List }, Vec::new());
        match (path::find(&decoded.value, path), rest) {
            _ if decoded.has_list => {}
            (Some(Value::Object(all)), Some(rest)) => {
                all.iter().for_each(|(_, it)| Selector::extract(it, rest, &mut single))
            }
            (Some(record @ Value::Object(all)), None) if !all.is_empty() => {
                (found, single) = (FoundRecords::Single, vec![record])
            }
            _ => found = FoundRecords::Nothing,
        }
        single.into_iter().try_for_each(|record| self.keep(Row::of(record.clone()), records, &mut ends))?;
        records.digest = ends.map(|(first, last): (Digest, Bytes)| first.then(Digest::of_bytes(&last)));
        *envelope = decoded.value;
        Ok(found)
    }

    /// `ends` has the digest of the first record, and the last one.
    fn keep(&self, Row { value, json }: Row, records: &mut Records, ends: &mut Option<(Digest, Bytes)>) -> Result<()> {
        records.count += 1;
        *ends = Some((ends.as_ref().map_or_else(|| Digest::of_bytes(&json), |(first, _)| *first), json.clone()));
        let selector = &self.stream.selector;
        let selected = selector.select(value, &self.context)?;
        records.has_undecided |= matches!(selected, Selected::Undecided);
        let Selected::Kept(value) = selected else { return Ok(()) };
        let cursor = self.stream.cursor.as_ref().filter(|cursor| cursor.filters()).zip(self.window.as_ref());
        if cursor.is_some_and(|(cursor, window)| cursor.is_before(&value, window)) {
            records.has_older = true;
            return Ok(());
        }
        records.sink.push(if selector.changes_nothing() {
            Row { value, json }
        } else {
            Row::with_room(value, json.len() * 9 / 8)
        })
    }
}

/// As in Airbyte, `link` maps each relation to its `url` and parameters.
fn headers(answer: &Answer) -> Object {
    let (mut headers, mut links) = (Object::default(), Object::default());
    for name in answer.headers.keys() {
        let values = answer.headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        headers.push(name.as_str(), values.collect::<Vec<_>>().join(", ").into());
    }
    for (target, parameters) in link::all(headers.get("link").and_then(Value::as_str).unwrap_or_default()) {
        let relation = parameters.iter().find(|(name, _)| name == "rel").map_or(target, |(_, relation)| relation);
        let entries = parameters.iter().map(|(name, value)| (name.as_str(), Value::from(*value)));
        links.insert(relation, Value::Object([("url", target.into())].into_iter().chain(entries).collect()));
    }
    headers.insert("link", Value::Object(links));
    headers
}

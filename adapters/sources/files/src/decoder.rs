//! Decodes one file on a thread of its own, a page ahead of its reader.

use std::fs::File;
use std::sync::Arc;

use bytes::Bytes;
use inlet_formats::{Decoding, Envelope, Input, LongLists};
use inlet_plan::Format;
use inlet_ports::{ReadPurpose, SourcePage};
use inlet_value::{Fault, Result, Row, Value, annotation, path};
use tokio::sync::mpsc;

use crate::FileList;

const PAGE_BYTES: usize = 512 << 10;

/// What a row takes in memory beside its JSON.
const ROW_WEIGHT: usize = 160;

const EXCERPT_BYTES: u64 = 200;

/// Dropping it ends the decoding.
pub struct FileDecoder(mpsc::Receiver<Result<(SourcePage, Option<Value>)>>);

pub struct OpenFile {
    pub name: String,
    pub file: File,
    pub version: String,
}

impl FileDecoder {
    pub fn start(list: Arc<FileList>, file: OpenFile, rows_done: u64) -> Self {
        let (sender, pages) = mpsc::channel(1);
        tokio::task::spawn_blocking(move || {
            let (mut rows, mut weight) = (Vec::new(), 0);
            let outcome = decode(&list, &file, rows_done, &mut |row: Row| {
                if weight >= PAGE_BYTES {
                    let room = Vec::with_capacity(rows.len());
                    let page = SourcePage { rows: std::mem::replace(&mut rows, room), ..SourcePage::default() };
                    sender.blocking_send(Ok((page, None))).map_err(|_| Fault::transient("the read has ended"))?;
                    weight = 0;
                }
                weight += row.json.len() + ROW_WEIGHT;
                rows.push(row);
                Ok(())
            });
            let outcome =
                if list.shared.store.is_unchanged(&file.file, &file.version) { outcome } else { Err(changed()) };
            let last = |(mut page, envelope): (SourcePage, Value)| {
                page.rows.append(&mut rows);
                page.notices.iter_mut().for_each(|notice| *notice = format!("{}: {notice}", file.name));
                (page, Some(envelope))
            };
            _ = sender.blocking_send(outcome.map(last).map_err(|fault| about_file(fault, &file.name)));
        });
        Self(pages)
    }

    /// The next page. The file's last comes with what surrounds its list of rows.
    pub async fn next(&mut self) -> Result<(SourcePage, Option<Value>)> {
        self.0.recv().await.unwrap_or_else(|| Err(Fault::permanent("the file can't be decoded, and may be damaged")))
    }
}

pub fn changed() -> Fault {
    Fault::permanent("the file has changed while it was read").remedy("Start a new run.")
}

/// Rewords a decoder's fault, which says "the answer", and names the file.
pub fn about_file(fault: Fault, name: &str) -> Fault {
    fault
        .reworded(|text| {
            text.replace("the answer", "the file").replace("run again, or ask for smaller pages", "have it sent again")
        })
        .within(name)
}

impl FileList {
    pub fn format_of(&self, name: &str) -> Result<Format> {
        let unknown = || {
            Fault::permanent("its ending names no format").remedy("Set the action's `format`, or narrow its `path`.")
        };
        self.files.format_of(name, &self.action.format).ok_or_else(unknown)
    }

    pub fn decode(
        &self,
        input: &Input<'_>,
        decoding: Decoding<'_>,
        take: &mut dyn FnMut(Row) -> Result<()>,
    ) -> Result<Envelope> {
        let start = input.first(EXCERPT_BYTES)?;
        let explain = || self.shared.redactor.excerpt(&String::from_utf8_lossy(&start));
        inlet_formats::decode(input, Decoding { charset: self.action.charset, ..decoding }, explain, take)
    }
}

/// Returns what the file has apart from the rows that `take` got.
fn decode(
    list: &FileList,
    file: &OpenFile,
    rows_done: u64,
    take: &mut dyn FnMut(Row) -> Result<()>,
) -> Result<(SourcePage, Value)> {
    let (action, format) = (&list.action, list.format_of(&file.name)?);
    let input = Input::new(Bytes::new(), Some(&file.file), None)?;
    if input.first(EXCERPT_BYTES)?.is_empty() {
        let fault = Fault::permanent("the file is empty")
            .remedy("If that means a list without rows, set `absentRecords: empty`.");
        return if action.may_lack_records { Ok(Default::default()) } else { Err(fault) };
    }
    let decoding = Decoding {
        records: &action.records,
        key_as: action.key_as.as_deref(),
        columns: &list.shared.scope.columns.names,
        only: list.shared.scope.columns.only.as_deref(),
        long_lists: LongLists::CutBesideRows,
        file: Some(&file.name),
        rows_done,
        ..Decoding::of(&format)
    };
    let Envelope { value, has_list, notices, .. } = list.decode(&input, decoding, take)?;
    let (found, lists) = (path::find(&value, &action.records), path::lists_in(&value));
    let is_one_row = matches!(list.purpose, ReadPurpose::Value | ReadPurpose::OneRow)
        || lists.is_empty()
        || value.get("id").is_some();
    match (found, &format) {
        _ if has_list => Ok((SourcePage { notices, ..SourcePage::default() }, value)),
        (Some(Value::Object(object)), Format::Json) if is_one_row && !object.is_empty() => {
            let mut row = object.clone();
            row.push(annotation::FILE, file.name.as_str().into());
            row.push(annotation::LINE, 1.into());
            let rows = vec![Row::of(Value::Object(row))];
            Ok((SourcePage { rows, is_single: true, ..SourcePage::default() }, Value::Null))
        }
        (_, Format::Csv(_) | Format::Excel(_)) => Err(Fault::permanent("the file holds no table")),
        (None | Some(Value::Null), _) if action.may_lack_records && lists.is_empty() => {
            Ok((SourcePage::default(), value))
        }
        _ => {
            Err(Fault::permanent("the file has no list of rows where the action's `records` says").remedy(match lists
                .first()
            {
                Some(list) => format!("If the list at `{list}` holds the rows, set `records: {list}`."),
                None => "If that means a list without rows, set `absentRecords: empty`.".to_owned(),
            }))
        }
    }
}

//! Turns the bytes of a file or an answer into rows, and the envelope around them. This crate doesn't know where the
//! bytes come from.

mod csv;
mod input;
mod json;
mod lines;
mod malformed;
pub mod odata;
mod output;
mod sink;
mod table;
mod text;
mod workbook;
pub mod xml;

use bytes::Bytes;
use encoding_rs::Encoding;
use inlet_plan::Format;
use inlet_value::{Fault, Result, Row, Value};

pub use input::{Input, MAX_FILE_BYTES};
pub use json::beginnings;
use output::RowOutput;
pub use sink::{Overflow, Sink};
pub use workbook::sheets_of;

/// How to read a file or an answer.
#[derive(Debug, Clone, Copy)]
pub struct Decoding<'a> {
    pub format: &'a Format,
    /// Overrides the charset that the answer declares.
    pub charset: Option<&'static Encoding>,
    pub records: &'a [String],
    /// If `records` ends in `*`, the property that gets each row's key.
    pub key_as: Option<&'a str>,
    /// The names that are read from the rows. A table's header is found by them, and takes their spelling.
    pub columns: &'a [String],
    /// If set, nothing reads other properties of a row than these. A large one of the others is then checked and kept
    /// in the row's JSON, and the row's value has [`inlet_value::annotation::UNREAD`] in its place.
    pub only: Option<&'a [String]>,
    pub long_lists: LongLists,
    /// The file's name. With it, each row carries its place.
    pub file: Option<&'a str>,
    /// How many rows an earlier pass has taken already.
    pub rows_done: u64,
}

/// What becomes of the lists in a JSON envelope, which is held in memory. One that is cut keeps its first megabyte.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LongLists {
    Kept,
    /// A value that stands at `records` in place of a list stays whole, since it may be the only row.
    CutBesideRows,
    Cut,
}

/// An answer without its rows.
#[derive(Debug, Default)]
pub struct Envelope {
    /// Null for formats that have nothing but rows.
    pub value: Value,
    /// Whether there is a list of rows at `records`, even an empty one.
    pub has_list: bool,
    /// In XML, the element that would hold the rows is there, with other children.
    pub has_holder: bool,
    /// What was left out as being no row.
    pub notices: Vec<String>,
}

impl<'a> Decoding<'a> {
    pub fn of(format: &'a Format) -> Self {
        Self {
            format,
            charset: None,
            records: &[],
            key_as: None,
            columns: &[],
            only: None,
            long_lists: LongLists::Kept,
            file: None,
            rows_done: 0,
        }
    }
}

/// Hands each row to `take`. Where the input is in another format altogether, the fault quotes what `explain` gives.
pub fn decode(
    input: &Input<'_>,
    decoding: Decoding<'_>,
    explain: impl FnOnce() -> String,
    take: &mut dyn FnMut(Row) -> Result<()>,
) -> Result<Envelope> {
    let (output, start) = (&mut RowOutput::new(decoding, take), input.first_characters());
    let expected = decoding.format.name();
    let is_html = start.starts_with("<!doctype html") || start.starts_with("<html");
    let found = match (decoding.format, start.chars().next()) {
        (Format::Excel(settings), _) if input.is_workbook() => {
            return workbook::decode(input, settings, decoding, output);
        }
        _ if input.is_workbook() => {
            return Err(Fault::permanent(format!(
                "the answer is a workbook or a ZIP archive, where {expected} was expected"
            ))
            .remedy("For a workbook, set `format: excel`. Unpack an archive, or compress with gzip."));
        }
        _ if is_html => "HTML",
        (Format::Json | Format::Xml | Format::Excel(_), None) => {
            return Err(Fault::permanent(format!("the answer is empty, where {expected} was expected"))
                .remedy("Check the action's `path`."));
        }
        (Format::Json | Format::JsonLines | Format::Excel(_), Some('<')) => "HTML or XML",
        (Format::Csv(_), _) if start.starts_with("<?xml") => "XML",
        (Format::Csv(_) | Format::Xml | Format::Excel(_), Some('{' | '[')) if input.is_json() => "JSON",
        (Format::Excel(_), _) => "text or another kind of data",
        (Format::Json, _) => return json::decode(input, decoding, json::Sizes::default(), output),
        (Format::JsonLines, _) => return lines::decode(text::Metered::of(input, decoding)?, decoding.records, output),
        (Format::Csv(settings), _) => return csv::decode(input, settings, decoding, output),
        (Format::Xml, _) => return xml::decode(text::Metered::of(input, decoding)?, decoding.records, output),
    };
    let said = explain();
    Err(Fault::permanent(format!("the answer is {found}, where {expected} was expected: {said}")).remedy(
        match decoding.file {
            Some(_) => "Set the action's `format`, or save the file in the format that its ending names.",
            None => {
                "If it is a login page, check `auth`. Otherwise check `baseUrl`, and the action's `path` and `format`."
            }
        },
    ))
}

/// The rows of a JSON list in UTF-8, however many.
pub fn rows_of_list(list: &Bytes) -> Result<Vec<Row>> {
    rows_of_list_reading(list, None)
}

/// As [`rows_of_list`], with [`Decoding::only`].
pub fn rows_of_list_reading(list: &Bytes, only: Option<&[String]>) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    let mut take = |row| {
        rows.push(row);
        Ok(())
    };
    let (input, decoding) = (Input::new(list.clone(), None, None)?, Decoding { only, ..Decoding::of(&Format::Json) });
    json::decode(&input, decoding, json::Sizes::default(), &mut RowOutput::new(decoding, &mut take))?;
    Ok(rows)
}

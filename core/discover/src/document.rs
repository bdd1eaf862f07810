//! Finds the format of an answer that no package describes yet, and the lists in it that could be rows.

use bytes::Bytes;
use encoding_rs::{Encoding, UTF_8};
use inlet_formats::{Decoding, Input, LongLists, Sink, beginnings, xml};
use inlet_http::Answer;
use inlet_http::hints::{self, PagingHint};
use inlet_plan::{CsvSettings, ExcelSettings, Format, TableLayout};
use inlet_value::path::{self, items};
use inlet_value::{Fault, Object, Redactor, Result, Value, annotation, scalar};

use super::draft::{DraftAction, advice_to_pick};
use super::profile::ProfileHints;
use super::spooled::{self, START_BYTES};
use super::yaml::YamlNode;
use super::{DiscoverOptions, words};

/// Names of lists that many APIs send in addition to the rows.
pub const NON_ROW_LISTS: &str = "errors warnings messages links _links facets columns fields headers cols";

/// Generic root names, which say nothing about their rows.
pub const GENERIC_NAMES: &str = "d data item items result results record records row rows value values content list entry entries \
    element elements hits docs nodes edges objects response root";

/// Where Atom and RSS have their items, which are no list if there is only one.
const FEED_ITEMS: [&[&str]; 3] = [&["feed", "entry"], &["rss", "channel", "item"], &["RDF", "item"]];

/// Enough for any list of column names.
const LIST_ITEMS: usize = 2000;

pub struct SampleDocument {
    pub answer: Answer,
    pub format: Format,
    charset: Option<&'static Encoding>,
    /// Null for formats without an envelope. Long lists of JSON are cut.
    pub value: Value,
    /// A workbook's roots.
    sheets: Vec<String>,
}

/// The rows at one root.
pub struct FoundList {
    /// Only the first rows, if the answer is large.
    pub rows: Vec<Value>,
    /// Hints that the answer is one of several pages.
    pub paging: Vec<PagingHint>,
    pub envelope: Value,
    pub hints: ProfileHints,
}

impl SampleDocument {
    pub fn read(mut answer: Answer, options: &DiscoverOptions) -> Result<Self> {
        let unknown =
            |label| Fault::usage(format!("`{label}` is no charset")).remedy("Name one such as `windows-1252`.");
        let charset =
            options.charset.as_ref().map(|label| Encoding::for_label(label.as_bytes()).ok_or_else(|| unknown(label)));
        let charset = charset.transpose()?;
        let input = Input::new(answer.body.clone(), answer.file.as_ref(), answer.declared_encoding())?;
        let layout = TableLayout { footer_rows: options.footer_rows, ..TableLayout::default() };
        if input.is_workbook() {
            let (format, sheets) =
                (Format::Excel(ExcelSettings { sheet: None, layout }), inlet_formats::sheets_of(&input)?);
            return Ok(Self { answer, format, charset: None, value: Value::Null, sheets });
        }
        let first_bytes = input.first(START_BYTES)?;
        let text = answer.declared_encoding().unwrap_or(UTF_8).decode(&first_bytes).0;
        let start = text.trim_start();
        let is_html = ["<!doctype html", "<html"]
            .iter()
            .any(|tag| start.get(..tag.len()).is_some_and(|it| it.eq_ignore_ascii_case(tag)));
        let has_json_lines = start.split_once('\n').is_some_and(|(first, rest)| {
            let line = || Input::new(Bytes::copy_from_slice(first.as_bytes()), None, None);
            rest.trim_start().starts_with(['{', '[']) && line().and_then(|line| beginnings(&line, None, 0)).is_ok()
        });
        let (format, value) = match start.chars().next() {
            None => return Err(Fault::permanent("there is nothing to read").remedy("Give an answer that holds rows.")),
            _ if is_html => {
                return Err(Fault::permanent("this is a web page, not data").remedy(
                    "Give the address of a list in JSON, CSV or XML. If it asks you to log in, add credentials.",
                ));
            }
            Some('{' | '[') if has_json_lines => (Format::JsonLines, Value::Null),
            Some('{' | '[') => (Format::Json, beginnings(&input, charset, LIST_ITEMS)?),
            Some('<') => {
                (answer.body, answer.file) = (spooled::whole(&input)?, None);
                // Only its structure is looked at here, which no charset changes.
                (Format::Xml, xml::parse(answer.lossy_text().as_bytes())?)
            }
            _ => (Format::Csv(CsvSettings { delimiter: None, layout }), Value::Null),
        };
        Ok(Self { answer, format, charset, value, sheets: Vec::new() })
    }

    /// The possible values of `records`. The empty one means the answer itself.
    pub fn roots(&self) -> Vec<String> {
        if !self.sheets.is_empty() {
            return self.sheets.clone();
        }
        let has_items = |names: &&[&str]| names.iter().try_fold(&self.value, |value, name| value.get(name)).is_some();
        if let Some(names) = FEED_ITEMS.into_iter().find(has_items).filter(|_| self.format == Format::Xml) {
            return vec![names.join(".")];
        }
        let is_record =
            self.format == Format::Json && self.value.get("id").is_some() && self.value.get("data").is_none();
        let mut roots = Vec::new();
        self.collect_roots(&self.value, "", &mut roots);
        let is_aside = |root: &String| root.split('.').any(|name| words::is_among(name, NON_ROW_LISTS));
        if !roots.iter().all(is_aside) {
            roots.retain(|root| !is_aside(root));
        }
        if is_record || !roots.iter().all(|root| root.ends_with('*')) {
            roots.retain(|root| !root.ends_with('*'));
        }
        if roots.is_empty() || (is_record && roots.len() == 1) { [vec![String::new()], roots].concat() } else { roots }
    }

    fn collect_roots(&self, value: &Value, path: &str, roots: &mut Vec<String>) {
        let Value::Object(object) = value else { return };
        if self.format == Format::Json && is_keyed_by_id(object) {
            return roots.push(if path.is_empty() { "*".to_owned() } else { format!("{path}.*") });
        }
        let one_of_holder = words::singular(&words::split(path.rsplit('.').next().unwrap_or_default()));
        for (name, value) in object.iter() {
            let path = if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") };
            let is_root = match value {
                Value::List(rows) => matches!(rows.first(), Some(Value::Object(_) | Value::List(_))),
                Value::Object(_) => self.format == Format::Xml && words::split(name) == one_of_holder,
                _ => false,
            };
            if is_root { roots.push(path) } else { self.collect_roots(value, &path, roots) }
        }
    }

    /// The roots that the user has picked, or the only one.
    pub fn chosen_roots(&self, picked: &[String]) -> Result<Vec<String>> {
        let roots = self.roots();
        let spelled = |root: &String| if root.is_empty() { ".".to_owned() } else { root.clone() };
        let choice = || advice_to_pick(roots.iter().map(spelled));
        if picked.is_empty() && roots.len() > 1 && self.sheets.is_empty() {
            return Err(Fault::usage("there are several lists that could be the rows").remedy(choice()));
        }
        let picked: Vec<_> = picked.iter().map(|root| root.trim_matches('.').to_owned()).collect();
        match picked.iter().find(|root| self.listing(root).is_err() && !roots.contains(root)) {
            Some(root) => Err(Fault::usage(format!("there are no rows at `{root}`")).remedy(choice())),
            None => Ok(if picked.is_empty() { roots } else { picked }),
        }
    }

    pub fn listing(&self, root: &str) -> Result<FoundList> {
        let records: Vec<_> = root.split(['.', '[', ']']).filter(|name| !name.is_empty()).map(str::to_owned).collect();
        let (mut sink, mut count) = (Sink::default(), 0);
        let format = match &self.format {
            Format::Excel(settings) => &Format::Excel(ExcelSettings { sheet: Some(root.to_owned()), ..*settings }),
            other => other,
        };
        let layout = Decoding {
            charset: self.charset,
            records: &records,
            key_as: self.key_as(root),
            long_lists: LongLists::CutBesideRows,
            ..Decoding::of(format)
        };
        let input = Input::new(self.answer.body.clone(), self.answer.file.as_ref(), self.answer.declared_encoding())?;
        let explain = || Redactor::default().excerpt(&self.answer.explanation());
        let envelope = inlet_formats::decode(&input, layout, explain, &mut |row| {
            count += 1;
            if sink.is_page_full() { Ok(()) } else { sink.push(row) }
        })?;
        let mut rows: Vec<_> = sink.rows.into_iter().map(|row| row.value).collect();
        rows.extend(path::find(&envelope.value, &records).filter(|row| row.get("id").is_some()).cloned());
        if !rows.iter().any(|row| matches!(row, Value::Object(_) | Value::List(_))) {
            return Err(Fault::permanent(format!(
                "the {} holds no rows to learn from",
                self.format.name().trim_start_matches("a ")
            ))
            .remedy("Give a list that has at least one object or line of values in it."));
        }
        let holder = records.split_last().and_then(|(_, above)| path::find(&self.value, above));
        let headers = ["columns", "fields", "headers", "cols"].iter().find_map(|name| holder?.get(name));
        let headers = items(headers).iter().map(|header| header.get("name").unwrap_or(header).to_text().into_owned());
        let mut headers: Vec<_> = headers.filter(|_| matches!(rows[0], Value::List(_))).collect();
        let has_header_row = headers.is_empty() && begins_with_headers(&rows);
        if has_header_row {
            headers = items(rows.first()).iter().map(|header| header.to_text().into_owned()).collect();
        }
        let hints = ProfileHints {
            name: records
                .iter()
                .rfind(|name| *name != "*" && !words::is_among(&name.to_lowercase(), GENERIC_NAMES))
                .cloned()
                .unwrap_or_default(),
            headers,
            has_header_row,
            ..ProfileHints::of_format(&self.format)
        };
        let envelope = if envelope.has_list { envelope.value } else { Value::Null };
        Ok(FoundList { paging: hints::of_more(&self.answer, &envelope, &records, count), rows, envelope, hints })
    }

    /// For rows that are an object's values and have no `id`, the property that gets their key.
    fn key_as(&self, root: &str) -> Option<&'static str> {
        let holder = root.strip_suffix('*')?.split_terminator('.').try_fold(&self.value, |value, name| value.get(name));
        let Value::Object(rows) = holder? else { return None };
        rows.iter().all(|(_, row)| row.get("id").is_none()).then_some("id")
    }

    /// The format's name in a package.
    pub fn format_name(&self) -> &'static str {
        match self.format {
            Format::Json => "json",
            Format::JsonLines => "jsonl",
            Format::Csv(_) => "csv",
            Format::Xml => "xml",
            Format::Excel(_) => "excel",
        }
    }

    /// Sets the keys that `action` needs to read answers like this one.
    pub fn describe(&self, root: &str, rows: &[Value], action: &mut DraftAction) {
        action.settings.extend((self.format != Format::Json).then(|| ("format", self.format_name().into())));
        action.settings.extend(self.charset.map(|charset| ("charset", charset.name().into())));
        if let Format::Csv(CsvSettings { layout, .. }) | Format::Excel(ExcelSettings { layout, .. }) = &self.format {
            action.settings.extend(table_layout(&self.format, layout.footer_rows, rows));
        }
        let key = if self.sheets.is_empty() { "records" } else { "sheet" };
        action.settings.extend((!root.is_empty()).then(|| (key, root.into())));
        action.settings.extend(self.key_as(root).map(|name| ("keyAs", name.into())));
    }
}

/// The `csv` or `excel` key for a table with these rows, if it needs one.
pub fn table_layout(format: &Format, footer_rows: Option<u64>, rows: &[Value]) -> Option<(&'static str, YamlNode)> {
    let is_numbered = |row: &Value| match &*annotation::stripped(row) {
        Value::Object(cells) => cells.iter().zip(1..).all(|((name, _), number)| name == format!("column{number}")),
        _ => false,
    };
    let header = rows.first().is_some_and(is_numbered).then_some(("header", YamlNode::Flag(false)));
    let note = header.as_ref().map(|_| "the first row looks like data");
    let entries: Vec<_> =
        header.into_iter().chain(footer_rows.map(|rows| ("footerRows", YamlNode::Number(rows)))).collect();
    let key = if matches!(format, Format::Excel(_)) { "excel" } else { "csv" };
    (!entries.is_empty()).then(|| (key, YamlNode::map(entries).inline().noted(note)))
}

/// Whether an object's values are rows: objects under names with digits, or several flat ones of the same shape.
fn is_keyed_by_id(object: &Object) -> bool {
    fn flat_names(row: &Value) -> Option<Vec<&str>> {
        let Value::Object(row) = row else { return None };
        row.iter().map(|(name, value)| (!matches!(value, Value::List(_) | Value::Object(_))).then_some(name)).collect()
    }
    let has_ids = object.iter().all(|(name, _)| name.contains(|letter: char| letter.is_ascii_digit()));
    let first = object.iter().next().and_then(|(_, row)| flat_names(row));
    let is_uniform =
        object.iter().len() > 2 && first.is_some() && object.iter().all(|(_, row)| flat_names(row) == first);
    object.iter().len() > 1 && object.iter().all(|(_, row)| matches!(row, Value::Object(_))) && (has_ids || is_uniform)
}

/// Whether the rows are lists, and the first has words where all others have numbers.
fn begins_with_headers(rows: &[Value]) -> bool {
    let [Value::List(first), others @ ..] = rows else { return false };
    let is_word = |cell: &Value| {
        cell.as_str().is_some_and(|text| text.starts_with(char::is_alphabetic) && !text.contains(['\'', '\\']))
    };
    let has_number = |row, column: usize| items(Some(row)).get(column).is_some_and(|cell| scalar::number(cell).is_ok());
    !others.is_empty()
        && first.iter().all(is_word)
        && (0..first.len()).any(|column| others.iter().all(|row| has_number(row, column)))
}

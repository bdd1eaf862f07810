//! OpenDocument sheets, as a stream. The parser for Excel's formats would hold all of them in memory, and knows
//! neither their merged cells nor the text that a cell shows.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Seek};

use inlet_value::{Result, Value};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use zip::ZipArchive;

use super::{MAX_COLUMNS, Workbook, cell, damaged, too_large};
use crate::table::{GridRow, Merge, ScanFlow};
use crate::xml::resolve;

/// A few bytes can say that a cell is repeated millions of times.
const MAX_CELLS: u64 = 50_000_000;
const MAX_BLANKS: u64 = 1000;

struct Ods<R>(ZipArchive<R>);

pub fn open<'a>(reader: impl Read + Seek + 'a) -> Result<Box<dyn Workbook + 'a>> {
    Ok(Box::new(Ods(ZipArchive::new(reader).map_err(damaged)?)))
}

impl<R: Read + Seek> Ods<R> {
    fn content(&mut self) -> Result<Reader<impl BufRead>> {
        let mut reader = Reader::from_reader(BufReader::new(self.0.by_name("content.xml").map_err(damaged)?));
        reader.config_mut().expand_empty_elements = true;
        Ok(reader)
    }
}

impl<R: Read + Seek> Workbook for Ods<R> {
    fn sheets(&mut self) -> Result<Vec<(String, bool)>> {
        let (mut content, mut buffer) = (self.content()?, Vec::new());
        let (mut sheets, mut style, mut hiding_styles) = (Vec::new(), None, HashSet::new());
        loop {
            buffer.clear();
            let element = match content.read_event_into(&mut buffer).map_err(damaged)? {
                Event::Start(element) => element,
                Event::Eof => return Ok(sheets),
                _ => continue,
            };
            match element.name().as_ref() {
                "style:style" => style = attribute(&element, "style:name"),
                "style:table-properties" if attribute(&element, "table:display").is_some_and(|it| it == "false") => {
                    hiding_styles.extend(style.take());
                }
                "table:table" => {
                    let is_hidden =
                        attribute(&element, "table:style-name").is_some_and(|it| hiding_styles.contains(&it));
                    sheets.extend(attribute(&element, "table:name").map(|name| (name, !is_hidden)));
                }
                _ => {}
            }
        }
    }

    fn scan(&mut self, sheet: &str, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()> {
        let (mut content, mut buffer) = (self.content()?, Vec::new());
        let (mut row, mut is_on_sheet) = (GridRow { line: 1, ..GridRow::default() }, false);
        let (mut column, mut repeats, mut cells) = (0u64, 1, 0u64);
        loop {
            buffer.clear();
            match content.read_event_into(&mut buffer).map_err(damaged)? {
                Event::Start(element) => match element.name().as_ref() {
                    "table:table" => is_on_sheet |= attribute(&element, "table:name").is_some_and(|name| name == sheet),
                    "table:table-row" => (column, repeats) = (0, count(&element, "table:number-rows-repeated")),
                    name @ ("table:table-cell" | "table:covered-table-cell") if is_on_sheet => {
                        let value = value_of(&element, shown_text(&mut content)?);
                        let first = column;
                        column = column.saturating_add(count(&element, "table:number-columns-repeated"));
                        if value.is_empty() || name != "table:table-cell" {
                            continue;
                        }
                        if column > u64::from(MAX_COLUMNS) {
                            return Err(too_large(format!("{MAX_COLUMNS} columns")));
                        }
                        (first..column).for_each(|column| row.set(column as usize, value.clone()));
                        let [columns, rows] =
                            ["table:number-columns-spanned", "table:number-rows-spanned"].map(|it| count(&element, it));
                        let merge = Merge { column: first as usize, columns: columns as usize, rows };
                        row.merges.extend((columns > 1 || rows > 1).then_some(merge));
                    }
                    _ => {}
                },
                Event::End(end) if is_on_sheet && end.name().as_ref() == "table:table-row" => {
                    cells += repeats * row.cells.len() as u64;
                    if cells > MAX_CELLS {
                        return Err(too_large(format!("{MAX_CELLS} cells on a sheet")));
                    }
                    let lines = row.line..row.line + repeats;
                    for line in lines.clone().take_while(|_| !row.cells.is_empty()) {
                        if visit(GridRow { line, ..row.clone() })? == ScanFlow::Stop {
                            return Ok(());
                        }
                    }
                    row = GridRow { line: lines.end, ..GridRow::default() };
                }
                Event::End(end) if is_on_sheet && end.name().as_ref() == "table:table" => return Ok(()),
                Event::Eof => return Err(damaged("its content ends within a sheet")),
                _ => {}
            }
        }
    }
}

fn attribute(element: &BytesStart<'_>, name: &str) -> Option<String> {
    Some(element.try_get_attribute(name).ok()??.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
}

fn count(element: &BytesStart<'_>, name: &str) -> u64 {
    attribute(element, name).and_then(|count| count.parse::<u32>().ok()).unwrap_or(1).into()
}

/// Reads a cell to its end. Only its own paragraphs count, not those of a comment or a drawing on it.
fn shown_text(content: &mut Reader<impl BufRead>) -> Result<String> {
    let (mut buffer, mut paragraphs) = (Vec::new(), Vec::<String>::new());
    let (mut depth, mut is_in_paragraph) = (0, false);
    loop {
        buffer.clear();
        let more = match content.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(element) => {
                depth += 1;
                if depth == 1 {
                    is_in_paragraph = element.name().as_ref() == "text:p";
                    paragraphs.extend(is_in_paragraph.then(String::new));
                }
                match element.name().as_ref() {
                    "text:s" => " ".repeat(count(&element, "text:c").min(MAX_BLANKS) as usize),
                    "text:tab" => "\t".to_owned(),
                    "text:line-break" => "\n".to_owned(),
                    _ => continue,
                }
            }
            Event::End(_) | Event::Eof if depth == 0 => return Ok(paragraphs.join("\n")),
            Event::End(_) | Event::Eof => {
                depth -= 1;
                continue;
            }
            Event::Text(text) => text.xml10_content().into_owned(),
            Event::GeneralRef(name) => resolve(&name).map_err(damaged)?,
            _ => continue,
        };
        if let Some(paragraph) = paragraphs.last_mut().filter(|_| is_in_paragraph && depth > 0) {
            paragraph.push_str(&more);
        }
    }
}

fn value_of(element: &BytesStart<'_>, shown: String) -> Value {
    let own = |name: &str| attribute(element, name).unwrap_or_default();
    let has_leading_zero = matches!(shown.as_bytes(), [b'0', b'0'..=b'9', ..]) && !shown.contains(['.', ',', '%']);
    match own("office:value-type").as_str() {
        kind if kind == "error" || own("calcext:value-type") == "error" => cell::error_cell(&shown),
        "float" | "percentage" | "currency" if !has_leading_zero => {
            own("office:value").parse().map_or_else(|_| shown.into(), cell::number)
        }
        "date" => cell::iso_date(&own("office:date-value")),
        "time" => millis_of(&own("office:time-value")).map_or(shown, cell::clock).into(),
        "boolean" => (own("office:boolean-value") == "true").into(),
        _ if shown.is_empty() => Value::Null,
        _ => shown.into(),
    }
}

/// Reads a duration such as `PT10H30M00S`.
fn millis_of(duration: &str) -> Option<i64> {
    let (sign, parts) = duration.split_once("PT")?;
    let parts =
        parts.split_terminator(['H', 'M', 'S']).map(|part| part.parse::<f64>().ok()).collect::<Option<Vec<_>>>()?;
    let [hours, minutes, seconds] = parts[..] else { return None };
    Some((((hours * 60.0 + minutes) * 60.0 + seconds) * 1000.0).round() as i64 * if sign == "-" { -1 } else { 1 })
}

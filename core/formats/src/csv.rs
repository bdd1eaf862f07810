//! Splits CSV into a grid of text.

use std::io::{BufRead, Cursor, Read};

use csv::{ByteRecord, ReaderBuilder, StringRecord};
use inlet_plan::CsvSettings;
use inlet_value::{Fault, Result, Value};

use super::table::{self, Grid, GridKind, GridRow, ScanFlow};
use super::text::{Metered, line_breaks, not_utf8};
use super::{Decoding, Envelope, Input, RowOutput};

const DELIMITERS: [u8; 4] = *b",;\t|";

const SAMPLE_BYTES: u64 = 256 << 10;

const SAMPLE_ROWS: usize = 50;

/// A sentinel row that is appended to every answer. The parser accepts a quote that never closes, which then swallows
/// this row along with the real ones after it.
const END: &str = "\u{0}end";

pub fn decode(
    input: &Input<'_>,
    settings: &CsvSettings,
    decoding: Decoding<'_>,
    output: &mut RowOutput<'_>,
) -> Result<Envelope> {
    let mut sample = Vec::new();
    Metered::of(input, decoding)?.take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(unreadable)?;
    let mut csv = Csv {
        input,
        decoding,
        skipped_lines: settings.layout.skip_rows.unwrap_or(0),
        delimiter: b',',
        first_ending: LineEnding::of(&sample),
        ending: LineEnding::Lf,
    };
    if csv.skipped_lines > 0 {
        sample.clear();
        csv.text()?.take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(unreadable)?;
    }
    let announced = take_announced_delimiter(&mut sample);
    csv.skipped_lines += u64::from(announced.is_some());
    csv.delimiter = settings.delimiter.or(announced).unwrap_or_else(|| likeliest_delimiter(&sample));
    csv.ending = LineEnding::of(&sample);
    table::read(&mut csv, settings.layout, decoding.columns, output)
}

struct Csv<'a> {
    input: &'a Input<'a>,
    decoding: Decoding<'a>,
    skipped_lines: u64,
    delimiter: u8,
    /// The skipped lines may end otherwise than the table's.
    first_ending: LineEnding,
    ending: LineEnding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineEnding {
    Lf,
    CrLf,
    Cr,
}

impl LineEnding {
    fn of(sample: &[u8]) -> Self {
        match sample.iter().position(|byte| b"\r\n".contains(byte)).map(|first| &sample[first..]) {
            Some([b'\r', b'\n', ..]) => Self::CrLf,
            Some([b'\r', ..]) => Self::Cr,
            _ => Self::Lf,
        }
    }
}

impl Csv<'_> {
    fn text(&self) -> Result<std::io::BufReader<Metered<'_>>> {
        let mut text = Metered::of(self.input, self.decoding)?;
        for _ in 0..self.skipped_lines {
            if text.skip_until(if self.first_ending == LineEnding::Cr { b'\r' } else { b'\n' }).map_err(unreadable)?
                == 0
            {
                break;
            }
        }
        Ok(text)
    }
}

impl Grid for Csv<'_> {
    fn kind(&self) -> GridKind {
        GridKind::Csv { delimiter: self.delimiter.into() }
    }

    fn scan(&mut self, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()> {
        let ending = if self.ending == LineEnding::CrLf { "\r\n" } else { "\n" };
        let mut reader = builder(self.delimiter).from_reader(self.text()?.chain(Cursor::new(format!("{ending}{END}"))));
        let (mut record, mut line) = (StringRecord::new(), self.skipped_lines);
        loop {
            let outcome = reader.read_record(&mut record);
            let is_last = record.as_slice().ends_with(END);
            // The parser has counted line feeds up to the row's end, but not yet the one behind a carriage return.
            let after = self.skipped_lines + reader.position().line();
            let last_line = after - u64::from(self.ending == LineEnding::Lf && !is_last);
            line = (line + 1).max(last_line.saturating_sub(line_breaks(record.as_byte_record().as_slice())));
            match outcome {
                Err(error) if error.is_io_error() => return Err(unreadable(error)),
                Err(_) => return Err(not_utf8(&format!("line {line}"))),
                Ok(_) if is_last && record.len() == 1 && &record[0] == END => return Ok(()),
                Ok(has_row) if is_last || !has_row => {
                    return Err(Fault::permanent(format!("a quote that opens in the row at line {line} never closes"))
                        .remedy("If the answer was cut off, run again. Otherwise have the source double the quotes in values."));
                }
                Ok(_) if memchr::memchr(0, record.as_byte_record().as_slice()).is_some() => {
                    return Err(Fault::permanent(format!(
                        "line {line} has zero bytes, so the answer is damaged or no text"
                    ))
                    .remedy("If it is UTF-16 without a byte-order mark, set `charset: utf-16le`."));
                }
                Ok(_) => reader.get_mut().get_mut().0.get_mut().end_row(),
            }
            let row = GridRow { line, cells: record.iter().map(Value::from).collect(), merges: Vec::new() };
            if row.extent() > 0 && visit(row)? == ScanFlow::Stop {
                return Ok(());
            }
        }
    }
}

/// Spreadsheets write and obey a first line such as `sep=;`.
fn take_announced_delimiter(sample: &mut Vec<u8>) -> Option<u8> {
    let (&delimiter, rest) = sample.strip_prefix(b"sep=")?.split_first()?;
    let length = sample.len() - [&b"\r\n"[..], b"\n", b"\r"].into_iter().find_map(|end| rest.strip_prefix(end))?.len();
    sample.drain(..length);
    Some(delimiter)
}

/// The delimiter that splits the most rows into the same number of values. Of two that do, a comma may be the decimal
/// mark, so it wins only if it isn't between digits everywhere.
fn likeliest_delimiter(sample: &[u8]) -> u8 {
    let is_mark = |around: &[u8]| around[1] != b',' || around[0].is_ascii_digit() && around[2].is_ascii_digit();
    let has_only_decimal_commas = sample.windows(3).all(is_mark);
    let evenness = |delimiter: &u8| {
        let rows = builder(*delimiter).from_reader(sample).into_byte_records().flatten();
        let has_text = |row: &ByteRecord| !row.as_slice().trim_ascii().is_empty();
        let lengths: Vec<_> = rows.filter(has_text).take(SAMPLE_ROWS).map(|row| row.len()).collect();
        let width = table::commonest(&lengths);
        let is_doubtful = *delimiter == b',' && has_only_decimal_commas;
        (width > 1).then(|| (lengths.iter().filter(|length| **length == width).count(), !is_doubtful, width))
    };
    DELIMITERS.into_iter().rev().max_by_key(evenness).unwrap_or(b',')
}

fn builder(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(64 << 10);
    builder
}

fn unreadable(error: impl ToString) -> Fault {
    Fault::permanent(format!("the answer can't be read as CSV: {}", error.to_string()))
        .remedy("Check that it is whole, and has no quote that never closes.")
}

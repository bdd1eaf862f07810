//! Decides each column's decimal mark from all of its values.

use inlet_value::annotation::has_two_readings;
use inlet_value::{Result, scalar};

use super::{Grid, GridKind, ScanFlow};

/// The most characters of a unit or a currency on either side of a number.
const MAX_AFFIX: usize = 5;

/// The marks that a column's values show.
#[derive(Clone, Copy, Default)]
struct MarksSeen {
    point: bool,
    comma: bool,
}

pub struct DecimalMarks {
    by_column: Vec<MarksSeen>,
    /// For a column whose own values show none.
    fallback: Option<char>,
    /// Nothing suggests a decimal comma, so `1.340` is read as in JSON.
    is_point_usual: bool,
}

/// The unsigned number in a cell such as `-1.340,50 €`.
pub fn numeral_in(text: &str) -> Option<&str> {
    let is_digit = |byte: &u8| byte.is_ascii_digit();
    let first = text.as_bytes().iter().take(MAX_AFFIX + 1).position(is_digit)?;
    let behind = text.as_bytes().iter().rev().take(MAX_AFFIX + 1).position(is_digit)?;
    let numeral = &text[first..text.len() - behind];
    numeral
        .chars()
        .all(|letter| letter.is_ascii_digit() || scalar::DIGIT_SEPARATORS.contains(letter))
        .then_some(numeral)
}

/// The cell's numeral, if it has two readings.
pub fn ambiguous_in(text: &str) -> Option<&str> {
    let may_be = (5..=7 + 2 * MAX_AFFIX).contains(&text.len()) && text.bytes().any(|byte| matches!(byte, b'.' | b','));
    may_be.then(|| numeral_in(text)).flatten().filter(|numeral| has_two_readings(numeral))
}

impl DecimalMarks {
    /// From the rows below `header_line`.
    pub fn of(grid: &mut dyn Grid, header_line: u64) -> Result<Self> {
        let (mut by_column, mut anywhere) = (Vec::new(), MarksSeen::default());
        grid.scan(&mut |row| {
            by_column.resize(by_column.len().max(row.cells.len()), MarksSeen::default());
            for (cell, shown) in row.cells.iter().zip(&mut by_column).filter(|_| row.line > header_line) {
                let Some(numeral) = cell.as_str().and_then(numeral_in).filter(|it| it.contains(['.', ','])) else {
                    continue;
                };
                let [point, comma] = ['.', ','].map(|mark| scalar::with_decimal_mark(numeral, mark).is_some());
                shown.note(point && !comma, comma && !point);
                // Digits that are only grouped may be something else, such as an IP address.
                anywhere.note(point && !comma && numeral.contains('.'), comma && !point && numeral.contains(','));
            }
            Ok(ScanFlow::Continue)
        })?;
        // Spreadsheets separate by semicolons where the comma is the decimal mark.
        let may_use_commas = matches!(grid.kind(), GridKind::Csv { delimiter: ';' } | GridKind::Sheet);
        let fallback = match (anywhere.point, anywhere.comma) {
            // A point in another column may be that of a chapter or a version.
            (true, false) if !may_use_commas => Some('.'),
            (false, true) if may_use_commas => Some(','),
            _ => None,
        };
        Ok(Self { by_column, fallback, is_point_usual: !may_use_commas && !anywhere.comma })
    }

    /// The mark by which to read a numeral that has two readings. `None` if the table doesn't show it.
    pub fn for_numeral(&self, column: usize, numeral: &str) -> Option<char> {
        match self.by_column.get(column).copied().unwrap_or_default() {
            MarksSeen { point: true, comma: true } => None,
            MarksSeen { point: true, .. } => Some('.'),
            MarksSeen { comma: true, .. } => Some(','),
            _ => self.fallback.or((self.is_point_usual && numeral.contains('.')).then_some('.')),
        }
    }
}

impl MarksSeen {
    fn note(&mut self, point: bool, comma: bool) {
        (self.point, self.comma) = (self.point || point, self.comma || comma);
    }
}

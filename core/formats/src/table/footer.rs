//! Tells totals and notes below a table from its last rows.

use inlet_value::scalar;

use super::GridRow;
use super::header::Header;

/// How many rows are held back, in case they turn out to be the footer.
pub const MAX_ROWS: usize = 6;

const LABELS: [&str; 14] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "zwischensumme",
    "totaal",
    "subtotaal",
    "totale",
    "total général",
    "sous-total",
];

pub fn has_label_of_totals(row: &GridRow) -> bool {
    let label = row.values().next().map(|cell| cell.to_text().trim().trim_end_matches(':').to_lowercase());
    label.is_some_and(|label| LABELS.contains(&label.as_str()))
}

/// Totals have a label, and leave a column blank that the rows fill.
pub fn is_totals(row: &GridRow, header: &Header) -> bool {
    let mut columns = header.is_always_filled.iter().enumerate();
    columns.any(|(column, is_filled)| *is_filled && scalar::is_blank(row.cell(column))) && has_label_of_totals(row)
}

/// How many of the last rows are surely no data. A note is one cell with several words. It is set off from the rows by an
/// empty line or the totals, or has three words and lacks two values that the rows have. `above` is the line before
/// `last`.
pub fn length(last: &[GridRow], above: u64, header: &Header) -> usize {
    let is_totals = |row: &GridRow| is_totals(row, header);
    let words = |row: &GridRow| row.values().map(|cell| cell.to_text().split_whitespace().count()).sum::<usize>();
    let is_note = |row: &GridRow| header.width() > 2 && row.filled() == 1 && words(row) > 1;
    let is_prose = |row: &GridRow| words(row) > 2 && header.is_always_filled.iter().filter(|it| **it).count() > 2;
    let begins_footer = |at: &usize| {
        let is_set_off = last[*at].line > 1 + at.checked_sub(1).map_or(above, |before| last[before].line);
        (is_set_off || is_totals(&last[*at]) || is_prose(&last[*at]))
            && last[*at..].iter().all(|row| is_totals(row) || is_note(row))
    };
    (0..last.len()).find(begins_footer).map_or(0, |first| last.len() - first)
}

//! Tells totals and notes below a table from its last rows.

use inlet_value::scalar;

use super::GridRow;
use super::header::Header;

/// How many rows are held back, in case they turn out to be the footer.
pub const MAX_ROWS: usize = 6;

const LABELS: [&str; 10] =
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "gesamtsumme", "totaal", "totale", "total général"];

pub fn has_label_of_totals(row: &GridRow) -> bool {
    let label = row.values().next().map(|cell| cell.to_text().trim().trim_end_matches(':').to_lowercase());
    label.is_some_and(|label| LABELS.contains(&label.as_str()))
}

/// How many of the last rows are surely no data. Totals leave a column blank that the rows fill. A note is one cell
/// with several words, set off from the rows by an empty line or the totals. `above` is the line before `last`.
pub fn length(last: &[GridRow], above: u64, header: &Header) -> usize {
    let is_totals = |row: &GridRow| {
        let mut columns = header.is_always_filled.iter().enumerate();
        has_label_of_totals(row) && columns.any(|(column, is_filled)| *is_filled && scalar::is_blank(row.cell(column)))
    };
    let is_note = |row: &GridRow| {
        header.width() > 2 && row.filled() == 1 && row.values().any(|cell| cell.to_text().trim().contains(' '))
    };
    let begins_footer = |at: &usize| {
        let is_set_off = last[*at].line > 1 + at.checked_sub(1).map_or(above, |before| last[before].line);
        (is_set_off || is_totals(&last[*at])) && last[*at..].iter().all(|row| is_totals(row) || is_note(row))
    };
    (0..last.len()).find(begins_footer).map_or(0, |first| last.len() - first)
}

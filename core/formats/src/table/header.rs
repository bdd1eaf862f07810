//! Tells a table's header from the titles above it, and from a first row of data.

use std::collections::HashSet;
use std::sync::LazyLock;

use inlet_plan::TableLayout;
use inlet_value::{Fault, Result, Text, Value, scalar};
use regex::Regex;

use super::decimal_marks::numeral_in;
use super::{GridKind, GridRow, commonest, footer};

/// The most rows that merged cells can join into one header.
const MAX_HEADER_ROWS: u64 = 3;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\d{1,4}([./-]\d{1,2}[./-]|[ -][A-Za-z]{3}[ -])\d{2,4}($|[ T,])").expect("a valid pattern")
});

#[derive(Default)]
pub struct Header {
    /// The header's cells, by which a repeat is known. Empty if the table has no header.
    pub cells: Vec<Value>,
    /// Per column, its names: one, unless the mappings spell it in several ways. None if the header gives none.
    pub names: Vec<Vec<Text>>,
    /// The rows begin below this line.
    pub last_line: u64,
    /// The header has a blank after each delimiter, so blanks around a value are padding too.
    pub is_padded: bool,
    /// Per column, whether all of the first rows have a value in it.
    pub is_always_filled: Vec<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum CellKind {
    Text,
    Number,
    Date,
}

impl Header {
    pub fn find(head: &[GridRow], kind: GridKind, layout: TableLayout, columns: &[String]) -> Self {
        let (head, last_lines) = with_stacked_header_joined(head);
        let Some((at, is_header)) = first_row(&head, kind, layout, columns) else { return Self::default() };
        let (row, body) = (&head[at], &head[at + usize::from(is_header)..]);
        let numbered = || (0..row.cells.len()).map(|column| spellings(&unnamed(column), columns, |_| false)).collect();
        let above_last = &body[..body.len().saturating_sub(1).max(1).min(body.len())];
        let is_data = |row: &&GridRow| row.filled() > 1 && !footer::has_label_of_totals(row);
        let is_merged_into = |row: &GridRow, column| {
            let reaches = |above: &GridRow| {
                above.merges.iter().any(|merge| merge.column == column && above.line + merge.rows > row.line)
            };
            body.iter().take_while(|above| above.line < row.line).any(reaches)
        };
        let is_filled = |column| {
            let mut first_rows = above_last.iter().take(10).filter(is_data);
            first_rows.all(|row| !scalar::is_blank(row.cell(column)) || is_merged_into(row, column))
        };
        let is_padding = |cell: &Value| cell.as_str().is_some_and(|text| text.starts_with(' '));
        Self {
            cells: if is_header { row.cells.clone() } else { Vec::new() },
            names: if is_header { names_of(row, columns) } else { numbered() },
            last_line: if is_header { last_lines[at] } else { row.line - 1 },
            is_padded: kind != GridKind::Sheet && row.cells.len() > 1 && row.cells[1..].iter().all(is_padding),
            is_always_filled: (0..row.cells.len()).map(is_filled).collect(),
        }
    }

    /// Fails for the same names in another order, since the rows below it would go into the wrong fields.
    pub fn is_repeated_by(&self, row: &GridRow) -> Result<bool> {
        let is_name = |cell: &Value| {
            let text = cell.as_str().unwrap_or_default().trim();
            self.cells.iter().any(|name| name.as_str().is_some_and(|name| name.trim().eq_ignore_ascii_case(text)))
        };
        if row.cells == self.cells || !row.values().all(is_name) {
            return Ok(row.cells == self.cells);
        }
        let folded = |cells: &[Value]| {
            cells.iter().map(|cell| fold(&cell.to_text())).filter(|it| !it.is_empty()).collect::<Vec<_>>()
        };
        let (own, other) = (folded(&self.cells), folded(&row.cells));
        if own != other && own.len() == other.len() && own.iter().all(|name| other.contains(name)) {
            return Err(Fault::permanent(format!("line {} repeats the header in another order", row.line))
                .remedy("Give each table a file or a sheet of its own."));
        }
        Ok(own == other)
    }

    /// The number of columns up to the last that has a name.
    pub fn width(&self) -> usize {
        self.names.iter().rposition(|names| !names.is_empty()).map_or(0, |last| last + 1)
    }
}

pub fn unnamed(column: usize) -> String {
    format!("column{}", column + 1)
}

/// The form in which names are compared: without letter case and blanks.
pub fn fold(name: &str) -> String {
    name.chars().filter(|letter| !letter.is_whitespace()).flat_map(char::to_lowercase).collect()
}

/// The most of `columns` that one of these rows has.
pub fn mapped_names_in(head: &[GridRow], columns: &[String]) -> usize {
    let columns = columns.iter().map(|name| fold(name)).collect();
    with_stacked_header_joined(head).0.iter().map(|row| count_among(row, &columns)).max().unwrap_or(0)
}

fn count_among(row: &GridRow, folded: &HashSet<String>) -> usize {
    let names: HashSet<_> = row.values().map(|cell| fold(name_in(cell).as_str())).collect();
    names.intersection(folded).count()
}

/// The position of the table's first row, and whether that is a header.
fn first_row(head: &[GridRow], kind: GridKind, layout: TableLayout, columns: &[String]) -> Option<(usize, bool)> {
    head.first()?;
    let folded = columns.iter().map(|name| fold(name)).collect();
    let is_header = |at: usize| {
        layout.has_header.unwrap_or_else(|| count_among(&head[at], &folded) > 0 || !is_data(&head[at], &head[at + 1..]))
    };
    if layout.skip_rows.is_some() {
        return Some((0, is_header(0)));
    }
    let length = commonest(&head.iter().map(|row| row.cells.len()).collect::<Vec<_>>());
    let width = head.iter().map(GridRow::extent).max()?.min(length);
    let fullest = head.iter().map(GridRow::filled).max()?;
    let is_short = |row: &GridRow| kind != GridKind::Sheet && row.cells.len() < width;
    let is_title = |row: &GridRow| {
        is_short(row) || row.filled() <= 2 && row.extent() < width || fullest >= 4 && row.filled() * 2 <= fullest
    };
    let below_titles = head.iter().position(|row| !is_title(row)).unwrap_or(0);
    let without_header = || {
        let is_no_row = |row: &&GridRow| {
            is_short(row) || row.values().all(|cell| kind_of(cell) == CellKind::Text) && row.filled() == 1
        };
        (head[..below_titles].iter().take_while(is_no_row).count(), false)
    };
    if layout.has_header == Some(false) {
        return Some(without_header());
    }
    // A header has the names that are read. A single one may be chance, such as a title `Price`.
    let (hits, named) = (0..head.len()).rev().map(|at| (count_among(&head[at], &folded), at)).max_by_key(|it| it.0)?;
    if hits > 1 && hits > count_among(&head[below_titles], &folded) {
        return Some((named, true));
    }
    let (row, below) = (&head[below_titles], &head[below_titles + 1..]);
    let lacks_last_names = below_titles.checked_sub(1).is_some_and(|above| {
        let above = &head[above];
        let is_name = |cell: &Value| kind_of(cell) == CellKind::Text && !cell.to_text().trim_end().ends_with(':');
        let is_adjacent = above.line + 1 == row.line && above.filled() >= 2 && above.values().all(is_name);
        is_adjacent
            && (is_data(row, below) || !is_short(above) && above.filled() * 2 > fullest && !names_columns(row, below))
    });
    Some(match () {
        () if lacks_last_names && count_among(row, &folded) == 0 => (below_titles - 1, true),
        () if is_header(below_titles) => (below_titles, true),
        () => without_header(),
    })
}

fn kind_of(cell: &Value) -> CellKind {
    match cell.as_str().map(str::trim) {
        Some(text) if DATE.is_match(text) => CellKind::Date,
        Some(text) if numeral_in(text).is_some() && !text.contains(char::is_alphabetic) => CellKind::Number,
        None if matches!(cell, Value::Number(_)) => CellKind::Number,
        _ => CellKind::Text,
    }
}

/// The kind that all values of a column have.
fn column_kind(rows: &[GridRow], column: usize) -> Option<CellKind> {
    let mut kinds = rows.iter().map(|row| row.cell(column)).filter(|cell| !scalar::is_blank(cell)).map(kind_of);
    kinds.next().filter(|first| kinds.all(|kind| kind == *first))
}

/// Whether the row has a word above a column of numbers or dates.
fn names_columns(row: &GridRow, below: &[GridRow]) -> bool {
    row.cells.iter().enumerate().any(|(column, cell)| {
        let is_word = !scalar::is_blank(cell) && kind_of(cell) == CellKind::Text;
        is_word && column_kind(below, column).is_some_and(|kind| kind != CellKind::Text)
    })
}

/// Whether the row has a number or a date where the rows below it have them too. Years make common headers.
fn is_data(row: &GridRow, below: &[GridRow]) -> bool {
    let is_year = |cell: &Value| scalar::integer(cell).is_ok_and(|year| (1900..2100).contains(&year));
    let is_like_its_column = |(column, cell): (usize, &Value)| {
        let kind = kind_of(cell);
        kind != CellKind::Text && !is_year(cell) && (below.is_empty() || column_kind(below, column) == Some(kind))
    };
    row.cells.iter().enumerate().any(is_like_its_column) && !names_columns(row, below)
}

/// Joins a header that merged cells spread over several rows: `Price` above `net` and `gross` gives `Price net` and
/// `Price gross`. Returns the rows, and the last line of each.
fn with_stacked_header_joined(head: &[GridRow]) -> (Vec<GridRow>, Vec<u64>) {
    let (mut rows, mut last_lines) = (head.to_vec(), head.iter().map(|row| row.line).collect::<Vec<_>>());
    let is_stacked = |row: &GridRow| {
        let has_group = row.merges.iter().any(|merge| merge.columns > 1 && merge.rows == 1);
        row.filled() > 1 && has_group && row.merges.iter().any(|merge| (2..=MAX_HEADER_ROWS).contains(&merge.rows))
    };
    if let Some(top) = head.iter().position(is_stacked) {
        last_lines[top] += head[top].merges.iter().map(|merge| merge.rows).max().unwrap_or(1) - 1;
        let levels = top..top + head[top..].iter().take_while(|row| row.line <= last_lines[top]).count();
        let name_at = |row: &GridRow, column: usize| {
            let merge = row.merges.iter().find(|merge| (merge.column..merge.column + merge.columns).contains(&column));
            name_in(row.cell(merge.map_or(column, |merge| merge.column)))
        };
        let joined = |column| {
            let names = head[levels.clone()].iter().map(|row| name_at(row, column)).filter(|name| !name.is_empty());
            Value::from(names.collect::<Vec<_>>().join(" "))
        };
        rows[top].cells =
            (0..head[levels.clone()].iter().map(GridRow::extent).max().unwrap_or(0)).map(joined).collect();
        rows.drain(top + 1..levels.end);
        last_lines.drain(top + 1..levels.end);
    }
    (rows, last_lines)
}

/// A cell's text without padding, and without the quotes that follow padding.
fn name_in(cell: &Value) -> Text {
    let text = cell.to_text();
    let text = text.trim();
    text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(text).into()
}

/// A name that is taken gets the column's number: `name_3`.
fn names_of(header: &GridRow, columns: &[String]) -> Vec<Vec<Text>> {
    let own: Vec<_> = header.cells.iter().map(name_in).collect();
    let mut taken = HashSet::new();
    let names = own.iter().enumerate().map(|(column, name)| {
        let is_claimed = |spelling: &str| own.iter().any(|other| other == spelling && other != name);
        match name.as_str() {
            "" => columns.iter().filter(|read| fold(read) == unnamed(column)).map(Text::from).collect(),
            _ if taken.insert(name) => spellings(name, columns, is_claimed),
            _ => spellings(&format!("{name}_{}", column + 1), columns, is_claimed),
        }
    });
    names.collect()
}

/// How `columns` spell this name, or else the name itself.
fn spellings(name: &str, columns: &[String], is_claimed: impl Fn(&str) -> bool) -> Vec<Text> {
    let folded = fold(name);
    let read = columns.iter().filter(|read| fold(read) == folded && !is_claimed(read));
    Some(read.map(Text::from).collect::<Vec<_>>()).filter(|read| !read.is_empty()).unwrap_or_else(|| vec![name.into()])
}

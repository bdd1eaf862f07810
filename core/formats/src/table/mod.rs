//! Finds the table in a grid of cells, from CSV or a sheet: its header, its rows, and what is neither.

mod body;
mod decimal_marks;
mod footer;
mod header;

use inlet_plan::TableLayout;
use inlet_value::{Result, Value, scalar};

use super::{Envelope, RowOutput};
use body::TableBody;
use decimal_marks::DecimalMarks;
use header::Header;
pub use header::{fold, mapped_names_in};

/// How many rows are looked at to find the header.
const HEAD_ROWS: usize = 50;

pub trait Grid {
    fn kind(&self) -> GridKind;

    /// Visits the rows that aren't blank, from the first one below `skipRows`. It may be called again.
    fn scan(&mut self, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()>;

    fn head(&mut self) -> Result<Vec<GridRow>> {
        let mut head = Vec::new();
        self.scan(&mut |row| {
            head.push(row);
            Ok(if head.len() < HEAD_ROWS { ScanFlow::Continue } else { ScanFlow::Stop })
        })?;
        Ok(head)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GridKind {
    /// Every row has all its cells.
    Csv { delimiter: char },
    /// A row ends with its last value.
    Sheet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScanFlow {
    Continue,
    Stop,
}

#[derive(Debug, Clone, Default)]
pub struct GridRow {
    /// Counted from 1, as an editor or a spreadsheet shows it.
    pub line: u64,
    pub cells: Vec<Value>,
    /// The merged cells that begin in this row.
    pub merges: Vec<Merge>,
}

#[derive(Debug, Clone, Copy)]
pub struct Merge {
    pub column: usize,
    pub columns: usize,
    pub rows: u64,
}

impl GridKind {
    /// The action's key that has the table's settings.
    fn key(self) -> &'static str {
        if self == Self::Sheet { "excel" } else { "csv" }
    }
}

impl GridRow {
    /// The number of cells up to the last that isn't blank.
    pub fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !scalar::is_blank(cell)).map_or(0, |last| last + 1)
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.cells.iter().filter(|cell| !scalar::is_blank(cell))
    }

    pub fn filled(&self) -> usize {
        self.values().count()
    }

    fn cell(&self, column: usize) -> &Value {
        self.cells.get(column).unwrap_or(&Value::Null)
    }

    pub fn set(&mut self, column: usize, value: Value) {
        if self.cells.len() <= column {
            self.cells.resize(column + 1, Value::Null);
        }
        self.cells[column] = value;
    }
}

/// `columns` are the names that are read from the rows.
pub fn read(
    grid: &mut dyn Grid,
    layout: TableLayout,
    columns: &[String],
    output: &mut RowOutput<'_>,
) -> Result<Envelope> {
    let header = Header::find(&grid.head()?, grid.kind(), layout, columns);
    // Few tables have a numeral with two readings, and only those take a pass to find their decimal marks.
    let mut marks = None;
    loop {
        let mut body = TableBody::new(&header, grid.kind(), layout, marks.as_ref(), columns, output);
        grid.scan(&mut |row| body.add(row))?;
        if let Some(notices) = body.end()? {
            // Without this test, a line of prose, such as an error message, would look like a header with no rows.
            let has_list = output.count > 0 || header.width() > 1;
            return Ok(Envelope { has_list, notices, ..Envelope::default() });
        }
        marks = Some(DecimalMarks::of(grid, header.last_line)?);
        output.rewind();
    }
}

/// Of several that are equally common, the largest.
pub fn commonest(numbers: &[usize]) -> usize {
    let count = |number: &usize| (numbers.iter().filter(|other| *other == number).count(), *number);
    numbers.iter().copied().max_by_key(count).unwrap_or(0)
}

//! Turns the lines below a header into rows.

use std::collections::{HashMap, VecDeque};

use inlet_plan::TableLayout;
use inlet_value::annotation::{DECIMAL_MARKS, OCCURRENCE};
use inlet_value::{Digest, Fault, Object, Result, Value, scalar};

use super::decimal_marks::{DecimalMarks, ambiguous_in};
use super::header::{Header, unnamed};
use super::{GridKind, GridRow, ScanFlow, footer};
use crate::RowOutput;

/// The most lines that one notice names.
const MAX_NOTICED_LINES: usize = 5;

pub struct TableBody<'a, 'o> {
    header: &'a Header,
    kind: GridKind,
    layout: TableLayout,
    marks: Option<&'a DecimalMarks>,
    output: &'a mut RowOutput<'o>,
    /// A numeral with two readings has come up, and the decimal marks aren't known yet.
    needs_marks: bool,
    /// The last rows, which may be the footer.
    held: VecDeque<GridRow>,
    /// The last line before those.
    line: u64,
    /// The merged cells that reach below their row: their column, last line and value.
    merged: Vec<(usize, u64, Value)>,
    /// How often each row has come, if `_occurrence` is read.
    occurrences: Option<HashMap<Digest, u32>>,
    /// The lines of the first few headings between the rows.
    headings: Vec<u64>,
    /// The same for totals.
    subtotals: Vec<u64>,
}

impl<'a, 'o> TableBody<'a, 'o> {
    pub fn new(
        header: &'a Header,
        kind: GridKind,
        layout: TableLayout,
        marks: Option<&'a DecimalMarks>,
        columns: &[String],
        output: &'a mut RowOutput<'o>,
    ) -> Self {
        Self {
            header,
            kind,
            layout,
            marks,
            output,
            needs_marks: false,
            held: VecDeque::new(),
            line: header.last_line,
            merged: Vec::new(),
            occurrences: columns.iter().any(|name| name == OCCURRENCE).then(HashMap::new),
            headings: Vec::new(),
            subtotals: Vec::new(),
        }
    }

    pub fn add(&mut self, row: GridRow) -> Result<ScanFlow> {
        if row.line > self.header.last_line && !self.header.is_repeated_by(&row)? {
            self.held.push_back(row);
        }
        self.release(self.layout.footer_rows.map_or(footer::MAX_ROWS, |rows| rows as usize))?;
        Ok(if self.needs_marks { ScanFlow::Stop } else { ScanFlow::Continue })
    }

    /// Returns the notices, or `None` if the table has to be read again with its decimal marks.
    pub fn end(mut self) -> Result<Option<Vec<String>>> {
        let (mut notices, key) = (Vec::new(), self.kind.key());
        if self.layout.footer_rows.is_none() && !self.needs_marks {
            let rows = self.held.len() - footer::length(self.held.make_contiguous(), self.line, self.header);
            notices.extend(self.held.drain(rows..).next().map(|first| {
                format!(
                    "from line {} on there are totals or notes, which are left out. `{key}.footerRows: 0` takes them.",
                    first.line
                )
            }));
            let has_others = self.output.count > 0 || rows > 1;
            if let Some(last) = self.held.back().filter(|last| has_others && footer::has_label_of_totals(last)) {
                return Err(Fault::permanent(format!("line {} looks like totals, not like a row", last.line))
                    .remedy(format!("Set `{key}.footerRows` on the action: 1 to drop it, or 0 to import it.")));
            }
            self.release(0)?;
        }
        for (what, lines) in [
            ("headings that are merged across the table", &self.headings),
            ("totals between the rows", &self.subtotals),
        ] {
            let lines: Vec<_> = lines.iter().map(u64::to_string).collect();
            notices
                .extend((!lines.is_empty()).then(|| format!("{what} are left out, as in line {}.", lines.join(", "))));
        }
        Ok((!self.needs_marks).then_some(notices))
    }

    /// Takes all but the last `keep` rows.
    fn release(&mut self, keep: usize) -> Result<()> {
        while self.held.len() > keep
            && !self.needs_marks
            && let Some(row) = self.held.pop_front()
        {
            self.take(row)?;
        }
        Ok(())
    }

    fn take(&mut self, mut row: GridRow) -> Result<()> {
        let (header, line) = (self.header, row.line);
        self.line = line;
        if let GridKind::Csv { delimiter } = self.kind {
            self.check_length(&row, delimiter)?;
        } else if row.filled() == 1 && row.merges.iter().any(|merge| merge.columns >= header.width().clamp(2, 3)) {
            self.headings.extend((self.headings.len() < MAX_NOTICED_LINES).then_some(line));
            return Ok(());
        }
        self.fill_merged(&mut row);
        if self.layout.footer_rows != Some(0) && footer::is_totals(&row, header) {
            self.subtotals.extend((self.subtotals.len() < MAX_NOTICED_LINES).then_some(line));
            return Ok(());
        }
        let blank = if self.kind == GridKind::Sheet { Value::Null } else { "".into() };
        row.cells.resize(row.cells.len().max(header.width()), blank);
        let (mut properties, mut marks) = (Vec::with_capacity(row.cells.len() + 2), Object::default());
        for (column, cell) in row.cells.into_iter().enumerate() {
            let cell = if header.is_padded { unpadded(&cell.to_text()) } else { cell };
            if let Some(numeral) = cell.as_str().and_then(ambiguous_in) {
                let Some(decided) = self.marks else {
                    self.needs_marks = true;
                    return Ok(());
                };
                let mark = decided.for_numeral(column, numeral).map(|mark| mark.to_string().into()).unwrap_or_default();
                let is_contested = marks.get(numeral).is_some_and(|other| *other != mark);
                marks.insert(numeral, if is_contested { Value::Null } else { mark });
            }
            match header.names.get(column).and_then(|names| names.split_last()) {
                Some((last, others)) => {
                    properties.extend(others.iter().map(|name| (name.clone(), cell.clone())));
                    properties.push((last.clone(), cell));
                }
                None if scalar::is_blank(&cell) => {}
                None => properties.push((unnamed(column).into(), cell)),
            }
        }
        let mut object = Object::from(properties);
        if let Some(occurrences) = &mut self.occurrences {
            let digest = object.iter().fold(Digest::NULL, |all, (_, cell)| all.then(cell.digest()));
            let count = occurrences.entry(digest).and_modify(|count| *count += 1).or_insert(1);
            object.push(OCCURRENCE, i64::from(*count).into());
        }
        if !marks.is_empty() {
            object.push(DECIMAL_MARKS, Value::Object(marks));
        }
        self.output.push(Value::Object(object), None, line)
    }

    fn check_length(&self, row: &GridRow, delimiter: char) -> Result<()> {
        let (cells, columns) = (row.cells.len(), self.header.names.len());
        if cells == columns
            || row.extent() <= columns && (cells >= self.header.width() || self.layout.allows_short_rows)
        {
            return Ok(());
        }
        let first = if self.header.cells.is_empty() { "first row" } else { "header" };
        let cause =
            format!("line {} splits at {delimiter:?} into {cells}, and the {first} into {columns} values", row.line);
        let keys = if cells < columns { "`csv.shortRows`, `csv.skipRows`" } else { "`csv.delimiter`, `csv.skipRows`" };
        let remedy = format!("Check that line, which may be cut off, or set {keys} or `csv.footerRows` on the action.");
        Err(Fault::permanent(cause).remedy(remedy))
    }

    /// A cell that is merged over several rows has its value in each.
    fn fill_merged(&mut self, row: &mut GridRow) {
        self.merged.retain(|(_, last_line, _)| *last_line >= row.line);
        self.merged.iter().for_each(|(column, _, value)| row.set(*column, value.clone()));
        let tall = row.merges.iter().filter(|merge| merge.rows > 1);
        self.merged.extend(tall.map(|merge| (merge.column, row.line + merge.rows - 1, row.cell(merge.column).clone())));
    }
}

/// Strips the padding, and the quotes too, since the parser treats quotes after a blank as text.
fn unpadded(cell: &str) -> Value {
    let cell = cell.trim_matches(' ');
    let quoted = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or_else(|| cell.into(), |inside| inside.replace("\"\"", "\"").into())
}

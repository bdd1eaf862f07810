//! Excel's own formats. An xlsx sheet is read as a stream, and an xls workbook is held in memory.

use std::collections::{HashMap, HashSet};
use std::io::{Read, Seek, SeekFrom};

use calamine::{
    Data, DataRef, Dimensions, Reader, SheetType, SheetVisible, Xls, XlsError, XlsOptions, Xlsx, XlsxError,
};
use inlet_value::{Fault, Result, Value};

use super::archive::XlsxFeatures;
use super::{MAX_COLUMNS, Workbook, cell, damaged, encrypted, too_large};
use crate::table::{GridRow, Merge, ScanFlow};

const MAX_XLS_BYTES: u64 = 128 << 20;
const MAX_XLS_CELLS: usize = 1 << 24;

/// By row, counted from 0.
type Merges = HashMap<u32, Vec<Merge>>;

struct XlsxWorkbook<R> {
    workbook: Xlsx<R>,
    features: XlsxFeatures,
    /// Of the sheet that was read last.
    details: Option<SheetDetails>,
}

struct SheetDetails {
    sheet: String,
    merges: Merges,
    /// The formulas that were saved without their value.
    bare_formulas: HashSet<(u32, u32)>,
}

pub fn open_xlsx<'a>(reader: impl Read + Seek + 'a, features: XlsxFeatures) -> Result<Box<dyn Workbook + 'a>> {
    Ok(Box::new(XlsxWorkbook { workbook: Xlsx::new(reader).map_err(damaged)?, features, details: None }))
}

pub fn open_xls<'a>(mut reader: impl Read + Seek + 'a) -> Result<Box<dyn Workbook + 'a>> {
    if reader.seek(SeekFrom::End(0)).map_err(damaged)? > MAX_XLS_BYTES {
        return Err(too_large(format!("{} MB for xls", MAX_XLS_BYTES >> 20)));
    }
    reader.rewind().map_err(damaged)?;
    if let Err(XlsxError::Password) = Xlsx::new(&mut reader) {
        return Err(encrypted());
    }
    reader.rewind().map_err(damaged)?;
    let mut options = XlsOptions::default();
    options.max_cells = MAX_XLS_CELLS;
    Ok(Box::new(Xls::new_with_options(reader, options).map_err(xls_fault)?))
}

fn xls_fault(error: XlsError) -> Fault {
    match error {
        XlsError::Password => encrypted(),
        XlsError::CellLimitExceeded { max, .. } => too_large(format!("{max} cells for xls")),
        other => damaged(other),
    }
}

fn sheets(sheets: &[calamine::Sheet]) -> Vec<(String, bool)> {
    let with_cells = sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    with_cells.map(|sheet| (sheet.name.clone(), sheet.visible == SheetVisible::Visible)).collect()
}

fn by_row(merged: Vec<Dimensions>) -> Merges {
    let mut merges = Merges::new();
    for Dimensions { start, end } in merged {
        let (rows, columns) = (end.0.saturating_sub(start.0), end.1.saturating_sub(start.1));
        let merge = Merge { column: start.1 as usize, columns: columns as usize + 1, rows: u64::from(rows) + 1 };
        merges.entry(start.0).or_default().extend((start.1 < MAX_COLUMNS).then_some(merge));
    }
    merges
}

fn row_at(row: u32, cells: Vec<Value>, merges: &Merges) -> GridRow {
    GridRow { line: u64::from(row) + 1, cells, merges: merges.get(&row).cloned().unwrap_or_default() }
}

impl<R: Read + Seek> XlsxWorkbook<R> {
    fn read_details(&mut self, sheet: &str) -> Result<SheetDetails, XlsxError> {
        let merged =
            if self.features.has_merges { self.workbook.merge_cells_by_sheet_name(sheet)? } else { Vec::new() };
        let mut bare_formulas = HashSet::new();
        if self.features.has_bare_formulas {
            let mut cells = self.workbook.worksheet_cells_reader(sheet)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata()? {
                bare_formulas.extend((cell.formula.is_some() && cell.value == DataRef::Empty).then_some(cell.pos));
            }
        }
        Ok(SheetDetails { sheet: sheet.to_owned(), merges: by_row(merged), bare_formulas })
    }
}

impl<R: Read + Seek> Workbook for XlsxWorkbook<R> {
    fn sheets(&mut self) -> Result<Vec<(String, bool)>> {
        Ok(sheets(self.workbook.sheets_metadata()))
    }

    fn scan(&mut self, sheet: &str, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()> {
        let details = self.details.take().filter(|details| details.sheet == sheet);
        let details = details.map_or_else(|| self.read_details(sheet), Ok).map_err(damaged)?;
        let SheetDetails { merges, bare_formulas, .. } = self.details.insert(details);
        let mut cells = self.workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
        let mut row = GridRow::default();
        while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
            let (at, column) = cell.get_position();
            if column >= MAX_COLUMNS {
                return Err(too_large(format!("{MAX_COLUMNS} columns")));
            }
            if u64::from(at) + 1 != row.line {
                let next = row_at(at, Vec::with_capacity(row.cells.len()), merges);
                if visit(std::mem::replace(&mut row, next))? == ScanFlow::Stop {
                    return Ok(());
                }
            }
            let format = cells.styles().get(style).and_then(|style| style.number_format.as_ref());
            match cell::value(cell.get_value().clone(), format.map(|format| &*format.format_code)) {
                Value::Null if bare_formulas.contains(&(at, column)) => {
                    row.set(
                        column as usize,
                        cell::error_cell("UNCALCULATED (a formula that was saved without its result)"),
                    );
                }
                Value::Null => {}
                value => row.set(column as usize, value),
            }
        }
        visit(row).map(drop)
    }
}

impl<R: Read + Seek> Workbook for Xls<R> {
    fn sheets(&mut self) -> Result<Vec<(String, bool)>> {
        Ok(sheets(self.sheets_metadata()))
    }

    fn scan(&mut self, sheet: &str, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()> {
        let merges = by_row(self.merge_cells_by_sheet_name(sheet).map_err(xls_fault)?);
        let range = self.worksheet_range(sheet).map_err(xls_fault)?;
        let (first_row, first_column) = range.start().unwrap_or_default();
        for (cells, at) in range.rows().zip(first_row..) {
            let values =
                (0..first_column).map(|_| Value::Null).chain(cells.iter().map(|it| cell::value(borrowed(it), None)));
            if visit(row_at(at, values.collect(), &merges))? == ScanFlow::Stop {
                break;
            }
        }
        Ok(())
    }
}

fn borrowed(data: &Data) -> DataRef<'_> {
    match data {
        Data::Empty => DataRef::Empty,
        Data::Int(integer) => DataRef::Int(*integer),
        Data::Float(float) => DataRef::Float(*float),
        Data::Bool(flag) => DataRef::Bool(*flag),
        Data::DateTime(time) => DataRef::DateTime(*time),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
    }
}

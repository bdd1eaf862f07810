//! Workbooks: picks the sheet, and reads it as a grid.

mod archive;
mod cell;
mod excel;
mod ods;

use inlet_plan::ExcelSettings;
use inlet_value::{Fault, Result};

use super::table::{self, Grid, GridKind, GridRow, ScanFlow, fold};
use super::{Decoding, Envelope, Input, RowOutput};
use crate::input::ZIP;

const MAX_COLUMNS: u32 = 1 << 14;

trait Workbook {
    /// Each sheet's name, and whether it is visible.
    fn sheets(&mut self) -> Result<Vec<(String, bool)>>;

    /// Visits the sheet's rows in order. It may leave out blank ones.
    fn scan(&mut self, sheet: &str, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()>;
}

struct Sheet<'a> {
    workbook: &'a mut dyn Workbook,
    name: &'a str,
    skip_rows: u64,
}

impl Grid for Sheet<'_> {
    fn kind(&self) -> GridKind {
        GridKind::Sheet
    }

    fn scan(&mut self, visit: &mut dyn FnMut(GridRow) -> Result<ScanFlow>) -> Result<()> {
        self.workbook.scan(self.name, &mut |mut row| {
            row.cells.truncate(row.extent());
            if row.cells.is_empty() || row.line <= self.skip_rows { Ok(ScanFlow::Continue) } else { visit(row) }
        })
    }
}

pub fn decode(
    input: &Input<'_>,
    settings: &ExcelSettings,
    decoding: Decoding<'_>,
    output: &mut RowOutput<'_>,
) -> Result<Envelope> {
    let mut workbook = open(input)?;
    let name = match &settings.sheet {
        Some(name) => named_sheet(&mut *workbook, name)?,
        None => likeliest_sheet(&mut *workbook, decoding.columns)?,
    };
    let mut sheet = Sheet { workbook: &mut *workbook, name: &name, skip_rows: settings.layout.skip_rows.unwrap_or(0) };
    table::read(&mut sheet, settings.layout, decoding.columns, output)
        .map_err(|it| it.within(format_args!("sheet `{name}`")))
}

/// The visible sheets that hold a table.
pub fn sheets_of(input: &Input<'_>) -> Result<Vec<String>> {
    Ok(heads(&mut *open(input)?)?.into_iter().map(|(name, _)| name).collect())
}

fn open<'a>(input: &Input<'a>) -> Result<Box<dyn Workbook + 'a>> {
    let mut reader = input.seekable()?;
    if !input.start.starts_with(ZIP) {
        return excel::open_xls(reader);
    }
    match archive::inspect(&mut reader)? {
        archive::ArchiveKind::Xlsx(features) => excel::open_xlsx(reader, features),
        archive::ArchiveKind::Ods => ods::open(reader),
    }
}

fn named_sheet(workbook: &mut dyn Workbook, wanted: &str) -> Result<String> {
    let names: Vec<_> = workbook.sheets()?.into_iter().map(|(name, _)| name).collect();
    let found =
        names.iter().find(|name| *name == wanted).or_else(|| names.iter().find(|name| fold(name) == fold(wanted)));
    found.cloned().ok_or_else(|| {
        Fault::permanent(format!("the workbook has no sheet `{wanted}`"))
            .remedy(format!("It has: {}.", names.join(", ")))
    })
}

/// The only sheet with a table, or the one whose header has over twice as many of the names that are read as any other.
/// A narrower lead could come from a renamed column, and give last year's sheet.
fn likeliest_sheet(workbook: &mut dyn Workbook, columns: &[String]) -> Result<String> {
    let mut heads = heads(workbook)?;
    let most = heads.iter().map(|(_, head)| table::mapped_names_in(head, columns)).max().unwrap_or(0);
    heads.retain(|(_, head)| 2 * table::mapped_names_in(head, columns) >= most);
    let names: Vec<_> = heads.into_iter().map(|(name, _)| name).collect();
    match names.as_slice() {
        [only] => Ok(only.clone()),
        [] => Err(Fault::permanent("no visible sheet of the workbook has anything on it")),
        _ => {
            Err(Fault::permanent(format!("the workbook has several sheets that could be meant: {}", names.join(", ")))
                .remedy("Name one as the action's `sheet`."))
        }
    }
}

/// The first rows of each visible sheet that has any. Sheets of a single column count only if there are no others,
/// since they are mostly notes.
fn heads(workbook: &mut dyn Workbook) -> Result<Vec<(String, Vec<GridRow>)>> {
    let mut heads = Vec::new();
    for (name, _) in workbook.sheets()?.into_iter().filter(|(_, is_visible)| *is_visible) {
        let head = Sheet { workbook, name: &name, skip_rows: 0 }.head()?;
        heads.extend((!head.is_empty()).then_some((name, head)));
    }
    let is_table = |(_, head): &(String, Vec<GridRow>)| head.iter().any(|row| row.filled() > 1);
    if heads.iter().any(is_table) {
        heads.retain(is_table);
    }
    Ok(heads)
}

fn damaged(cause: impl ToString) -> Fault {
    Fault::permanent(format!("the workbook is cut off or damaged: {}", cause.to_string()))
        .remedy("If it is still being copied, run again. Otherwise have it saved again.")
}

fn encrypted() -> Fault {
    Fault::permanent("the workbook is encrypted").remedy("Have it saved without a password.")
}

fn too_large(limit: String) -> Fault {
    Fault::permanent(format!("the workbook is past the limit of {limit}")).remedy("Have it split, or saved as CSV.")
}

//! An action's format, and the keys that go with it.

use inlet_plan::{ConnectorKind, CsvSettings, ExcelSettings, Format};

use crate::action::CheckedAction;
use crate::answer::{FormatName, WrittenCsv, WrittenExcel};
use crate::defaults;
use crate::report::Report;

impl CheckedAction<'_> {
    /// `None` for files whose pattern leaves their ending open.
    pub fn format(&self) -> Option<Format> {
        match (self.written.format.cloned(), self.kind()) {
            (None, ConnectorKind::Files) => Format::of_file(&self.written.path.get()?.0.content),
            (named, _) => Some(self.with_settings(named.unwrap_or(defaults::FORMAT))),
        }
    }

    pub fn with_settings(&self, format: FormatName) -> Format {
        match format {
            FormatName::Json => Format::Json,
            FormatName::JsonLines => Format::JsonLines,
            FormatName::Csv => Format::Csv(self.csv()),
            FormatName::Xml => Format::Xml,
            FormatName::Excel => Format::Excel(self.excel()),
        }
    }

    pub fn csv(&self) -> CsvSettings {
        self.written.csv.get().map(WrittenCsv::plan).unwrap_or_default()
    }

    pub fn excel(&self) -> ExcelSettings {
        let layout = self.written.excel.get().map(WrittenExcel::plan).unwrap_or_default();
        ExcelSettings { sheet: self.written.sheet.cloned(), layout }
    }

    pub fn check_format(&self, report: &mut Report) {
        let (own, format) = (self.written, self.format());
        let is_json = format.as_ref().is_none_or(|format| *format == Format::Json);
        let takes_values = is_json && own.records.get().and_then(|path| path.0.last()).is_some_and(|it| it == "*");
        if !takes_values && !own.records.is_broken() {
            own.key_as.refuse("is for the values of a JSON object", "End `records` in `*`, as in `data.*`.", report);
        }
        let Some(format) = format.filter(|_| !own.format.is_broken() && !own.origin.is_doubtful) else { return };
        if matches!(format, Format::Csv(_) | Format::Excel(_)) {
            own.records.refuse(&format!("has no effect on {}", format.name()), "Remove it.", report);
        }
        if !matches!(format, Format::Csv(_)) {
            let help = match format {
                Format::Excel(_) => "A sheet's layout goes under `excel`.",
                _ => "Add that, or remove `csv`.",
            };
            own.csv.refuse("has no effect without `format: csv`", help, report);
        }
        if matches!(format, Format::Excel(_)) {
            own.charset.refuse("has no effect on a workbook", "Remove it.", report);
        } else {
            own.sheet.refuse("has no effect without `format: excel`", "Add that, or remove `sheet`.", report);
            own.excel.refuse("has no effect without `format: excel`", "Add that, or remove `excel`.", report);
        }
    }
}

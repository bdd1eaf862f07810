//! How the bytes of a file or an answer are laid out.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Format {
    Json,
    JsonLines,
    Csv(CsvSettings),
    Xml,
    Excel(ExcelSettings),
}

/// Settings that are absent are detected from the first rows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CsvSettings {
    pub delimiter: Option<u8>,
    pub layout: TableLayout,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ExcelSettings {
    pub sheet: Option<String>,
    pub layout: TableLayout,
}

/// Where the rows are in CSV or on a sheet. Settings that are absent are detected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct TableLayout {
    /// Lines above the header.
    pub skip_rows: Option<u64>,
    /// Rows below the table.
    pub footer_rows: Option<u64>,
    pub has_header: Option<bool>,
    /// In CSV, a row may end before the last column.
    pub allows_short_rows: bool,
}

impl Format {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Json => "JSON",
            Self::JsonLines => "JSON Lines",
            Self::Csv(_) => "CSV",
            Self::Xml => "XML",
            Self::Excel(_) => "a workbook",
        }
    }

    /// The format that a file's ending names, with its default settings.
    pub fn of_file(name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        Some(match name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1 {
            "csv" | "tsv" | "txt" => Self::Csv(CsvSettings::default()),
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "xml" => Self::Xml,
            "xlsx" | "xlsm" | "xls" | "ods" => Self::Excel(ExcelSettings::default()),
            _ => return None,
        })
    }
}

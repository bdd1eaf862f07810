//! Rejected rows as CSV, to send back to whoever can correct them.

use indexmap::IndexSet;
use inlet_plan::Plan;
use inlet_value::{Fault, Packed, Result, Text, Value, annotation, json, scalar};

use super::items::ItemKind;
use crate::Engine;

const OWN_COLUMNS: [&str; 4] = ["file", "line", "cause", "detail"];

/// Without it, Excel reads the file in the system's charset.
const BYTE_ORDER_MARK: &str = "\u{feff}";

impl Engine {
    /// In the order of their files and lines. `id` narrows them to an item or a group. They are sorted in memory, so
    /// more than `max_bytes` of them are refused.
    pub async fn rejected_rows(
        &self,
        plan: &Plan,
        mapping: Option<&str>,
        id: Option<&str>,
        max_bytes: usize,
    ) -> Result<Vec<u8>> {
        let (mut cursor, mut bytes) = (self.items(plan, mapping), 0);
        let (mut columns, mut lines) = (IndexSet::<Text>::new(), Vec::new());
        while let Some(items) = cursor.next().await? {
            for item in
                items.iter().filter(|item| item.kind == ItemKind::Rejected && id.is_none_or(|id| item.is_named_by(id)))
            {
                for row in [&item.row].into_iter().chain(&item.other_rows) {
                    let (file, line) = annotation::place(row).unwrap_or_default();
                    let number = if line > 0 { line.into() } else { Value::Null };
                    let mut cells = vec![file.into(), number, item.cause.as_str().into(), item.detail.as_str().into()];
                    let own = if let Value::Object(own) = row { Some(own) } else { None };
                    for (name, value) in
                        own.into_iter().flat_map(|own| own.iter()).filter(|(name, _)| !annotation::is_annotation(name))
                    {
                        let column = OWN_COLUMNS.len() + columns.insert_full(name.into()).0;
                        cells.resize(cells.len().max(column + 1), Value::Null);
                        cells[column] = value.get(json::MALFORMED).unwrap_or(value).clone();
                    }
                    let mut packed = Packed::default();
                    cells.iter().for_each(|cell| packed.push(cell));
                    bytes += cells.iter().map(|cell| cell.to_text().len() + 3).sum::<usize>();
                    lines.push(((item.mapping.clone(), Text::from(file), line), packed));
                }
            }
            if bytes > max_bytes {
                return Err(Fault::usage(format!(
                    "the rejected rows take more than the limit of {} MB",
                    max_bytes >> 20
                ))
                .remedy("Export one mapping or one group at a time."));
            }
        }
        lines.sort_by(|(a, _), (b, _)| a.cmp(b));
        let header: Vec<_> = OWN_COLUMNS.into_iter().chain(columns.iter().map(Text::as_str)).map(Value::from).collect();
        let (width, mut csv) = (header.len(), csv::Writer::from_writer(BYTE_ORDER_MARK.as_bytes().to_vec()));
        let unwritten = |error: &dyn std::error::Error| Fault::permanent(format!("the CSV can't be written: {error}"));
        for mut cells in [header].into_iter().chain(lines.into_iter().map(|(_, packed)| packed.unpack())) {
            cells.resize(width, Value::Null);
            csv.write_record(cells.iter().map(inert)).map_err(|error| unwritten(&error))?;
        }
        csv.into_inner().map_err(|error| unwritten(&error))
    }
}

/// A spreadsheet would run a cell that begins like a formula. One that splits at semicolons would also run what follows
/// a semicolon, a tab or a line break.
fn inert(cell: &Value) -> String {
    let text = cell.to_text();
    if scalar::number(cell).is_ok() || annotation::has_two_readings(text.trim_start_matches('-')) {
        return text.into_owned();
    }
    let guarded = |part: &str| {
        let is_formula =
            part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@', '\t', '\r', '＝', '＋', '－', '＠']);
        format!("{}{part}", if is_formula { "'" } else { "" })
    };
    text.split_inclusive([';', '\t', '\n', '\r']).map(guarded).collect()
}

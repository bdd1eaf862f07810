//! Results go to standard output, as text for people or as JSON lines. Everything else goes to standard error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use comfy_table::{CellAlignment, ContentArrangement, Table, presets};
use inlet_package::Mistakes;
use inlet_value::{Instant, Value};
use serde::Serialize;

use crate::arguments::Global;

#[derive(Debug, Clone, Copy)]
pub struct Output {
    pub is_json: bool,
}

impl From<&Global> for Output {
    fn from(global: &Global) -> Self {
        Self { is_json: global.json }
    }
}

impl Output {
    /// Prints `value` as JSON with `--json`, and otherwise as `text` formats it.
    pub fn show<T: Serialize>(self, value: &T, text: impl FnOnce(&T) -> String) -> io::Result<()> {
        if self.is_json { json([value]) } else { print(text(value)) }
    }

    /// Prints one JSON line per value with `--json`, and otherwise all values as `text` formats them.
    pub fn show_all<T: Serialize>(self, values: &[T], text: impl FnOnce(&[T]) -> String) -> io::Result<()> {
        if self.is_json { json(values) } else { print(text(values)) }
    }
}

pub fn json<T: Serialize>(values: impl IntoIterator<Item = T>) -> io::Result<()> {
    let mut stdout = io::BufWriter::new(io::stdout().lock());
    for value in values {
        serde_json::to_writer(&mut stdout, &value)?;
        stdout.write_all(b"\n")?;
    }
    stdout.flush()
}

pub fn print(text: impl Display) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", harmless(&text.to_string(), &['\n']))
}

/// Keeps standard error to the log's JSON lines.
static NOTES_GO_TO_LOG: AtomicBool = AtomicBool::new(false);

pub fn send_notes_to_log() {
    NOTES_GO_TO_LOG.store(true, Ordering::Relaxed);
}

pub fn note(text: impl Display) {
    let text = text.to_string();
    match text.strip_prefix("error: ") {
        _ if !NOTES_GO_TO_LOG.load(Ordering::Relaxed) => eprintln!("{}", harmless(&text, &['\n'])),
        Some(error) => tracing::error!("{error}"),
        None => tracing::warn!("{text}"),
    }
}

pub fn mistakes(mistakes: &Mistakes) {
    if NOTES_GO_TO_LOG.load(Ordering::Relaxed) {
        tracing::error!("{mistakes}");
    } else {
        eprintln!("{}", if has_colour() { mistakes.coloured() } else { mistakes.to_string() });
    }
}

pub fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Aligns numeric columns to the right, and fits the table to the terminal's width.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    wide_table(&header, rows.into_iter().map(Vec::from))
}

pub fn wide_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic).set_header(header);
    let mut is_numeric = vec![true; header.len()];
    for row in rows {
        is_numeric
            .iter_mut()
            .zip(&row)
            .for_each(|(is_numeric, cell)| *is_numeric &= cell.is_empty() || cell.parse::<f64>().is_ok());
        table.add_row(row.iter().map(|cell| harmless(cell, &[])));
    }
    for (column, is_numeric) in table.column_iter_mut().zip(is_numeric) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if is_numeric { CellAlignment::Right } else { CellAlignment::Left });
    }
    table.trim_fmt()
}

/// Formats a value for a table cell. A long list or object is shortened, or it would crowd out the other columns.
pub fn cell(value: &Value) -> String {
    // A table pads each row to its longest cell.
    const LONGEST: usize = 1000;
    let is_long = value.as_str().is_some_and(|text| text.len() > LONGEST);
    if is_long || matches!(value, Value::List(_) | Value::Object(_)) {
        value.excerpt()
    } else {
        value.to_text().into_owned()
    }
}

pub fn time(instant: Option<Instant>) -> String {
    instant.map(|instant| instant.format("%F %TZ").to_string()).unwrap_or_default()
}

/// A variant's name in JSON.
pub fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|word| word.as_str().map(str::to_owned)).unwrap_or_default()
}

pub fn count(number: impl Display, one: &str, many: &str) -> String {
    let number = number.to_string();
    format!("{number} {}", if number == "1" { one } else { many })
}

/// What follows the name of an importer or a mapping, if it is that of one connection.
pub fn of_connection(key: Option<&str>) -> String {
    key.map(|key| format!(" of {key}")).unwrap_or_default()
}

/// Much of the output is source data, whose control characters must not reach the terminal.
fn harmless(text: &str, allowed: &[char]) -> String {
    let reorders = |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut harmless = String::with_capacity(text.len());
    for character in text.chars() {
        match (character.is_control() || reorders(character)) && !allowed.contains(&character) {
            true => harmless.extend(character.escape_default()),
            false => harmless.push(character),
        }
    }
    harmless
}

//! Turns a result's cells into rows, in bounded memory.

use std::sync::Arc;

use inlet_formats::Sink;
use inlet_value::{Result, Row, Value};

use crate::column::SourceColumn;

#[derive(Default)]
pub struct Collector {
    /// `None` keeps the cells as they are.
    columns: Option<Arc<[SourceColumn]>>,
    pub cells: Vec<Vec<Value>>,
    pub sink: Sink,
    /// The cells of the last row that lie behind `columns`.
    pub last_extra: Vec<Value>,
    pub bytes: usize,
    room: usize,
    /// Rows were left out for want of room.
    pub is_cut: bool,
}

impl Collector {
    pub fn of_cells() -> Self {
        Self::default()
    }

    /// Takes rows until their JSON has filled `room`.
    pub fn of_rows(columns: &Arc<[SourceColumn]>, room: usize) -> Self {
        Self { columns: Some(columns.clone()), room, ..Self::default() }
    }

    pub fn push(&mut self, mut cells: impl Iterator<Item = Value>) -> Result<()> {
        let Some(columns) = &self.columns else {
            self.cells.push(cells.collect());
            return Ok(());
        };
        self.is_cut = self.bytes >= self.room;
        if self.is_cut {
            return Ok(());
        }
        let mut properties = Vec::with_capacity(columns.len());
        properties
            .extend(columns.iter().zip(&mut cells).map(|(column, cell)| (column.name.clone(), column.typed(cell))));
        let usual = self.sink.rows.last().map_or(0, |row| row.json.len().min(4096));
        let row = Row::with_room(Value::Object(properties.into()), usual * 9 / 8);
        self.last_extra.clear();
        self.last_extra.extend(cells);
        self.bytes += row.json.len();
        self.sink.push(row)
    }
}

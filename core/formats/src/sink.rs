//! Collects an answer's rows in bounded memory.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use bytes::Bytes;
use inlet_value::{Fault, Result, Row, Value};

/// A row's weight is the size of its JSON plus this much, which its values take in memory however short they are.
const ROW_WEIGHT: usize = 160;

const PAGE_WEIGHT: usize = 8 << 20;

/// Later pages are lighter than the first, which should hold all of any ordinary answer.
const LATER_PAGE_WEIGHT: usize = 3 << 20;

const WRITE_BYTES: usize = 256 << 10;

/// Keeps a page of rows in memory, and the rest in a temporary file.
#[derive(Debug)]
pub struct Sink {
    pub rows: Vec<Row>,
    /// The number of all rows, including the overflow.
    pub count: u64,
    /// See [`crate::Envelope::notices`].
    pub notices: Vec<String>,
    room: usize,
    overflow: Option<Overflow>,
}

/// The pages after the first, each a JSON list.
#[derive(Debug)]
pub struct Overflow {
    file: BufWriter<File>,
    lengths: Vec<usize>,
    open_length: usize,
    open_weight: usize,
    last_row: Value,
}

impl Default for Sink {
    fn default() -> Self {
        Self { rows: Vec::new(), count: 0, notices: Vec::new(), room: PAGE_WEIGHT, overflow: None }
    }
}

impl Sink {
    pub fn push(&mut self, row: Row) -> Result<()> {
        self.count += 1;
        if self.room > 0 {
            self.room = self.room.saturating_sub(row.json.len() + ROW_WEIGHT);
            self.rows.push(row);
            return Ok(());
        }
        let overflow = match &mut self.overflow {
            Some(overflow) => overflow,
            none => none.insert(Overflow::new().map_err(Fault::temporary_file)?),
        };
        overflow.push(row).map_err(Fault::temporary_file)
    }

    /// Whether the next row would go to the temporary file.
    pub fn is_page_full(&self) -> bool {
        self.room == 0
    }

    pub fn last_row(&self) -> Option<&Value> {
        self.overflow.as_ref().map(|overflow| &overflow.last_row).or(self.rows.last().map(|row| &row.value))
    }

    pub fn take_overflow(&mut self) -> Option<Overflow> {
        self.overflow.take()
    }
}

impl Overflow {
    fn new() -> io::Result<Self> {
        let file = BufWriter::with_capacity(WRITE_BYTES, tempfile::tempfile()?);
        Ok(Self { file, lengths: Vec::new(), open_length: 0, open_weight: 0, last_row: Value::Null })
    }

    fn push(&mut self, row: Row) -> io::Result<()> {
        if self.open_weight >= LATER_PAGE_WEIGHT {
            self.close_page()?;
        }
        self.file.write_all(if self.open_length == 0 { b"[" } else { b"," })?;
        self.file.write_all(&row.json)?;
        self.open_length += 1 + row.json.len();
        self.open_weight += row.json.len() + ROW_WEIGHT;
        self.last_row = row.value;
        Ok(())
    }

    fn close_page(&mut self) -> io::Result<()> {
        self.file.write_all(b"]")?;
        self.lengths.push(self.open_length + 1);
        (self.open_length, self.open_weight) = (0, 0);
        Ok(())
    }

    pub fn into_pages(mut self) -> Result<impl Iterator<Item = Result<Bytes, Fault>>> {
        self.close_page().and_then(|()| self.file.rewind()).map_err(Fault::temporary_file)?;
        Ok(self.lengths.into_iter().map(move |length| {
            let mut page = vec![0; length];
            self.file.get_mut().read_exact(&mut page).map_err(Fault::temporary_file)?;
            Ok(page.into())
        }))
    }
}

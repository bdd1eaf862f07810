//! Where decoders put their rows.

use bytes::Bytes;
use inlet_value::annotation::{FILE, LINE};
use inlet_value::{Result, Row, Value, json};

use super::Decoding;

/// More than the JSON of a row's place takes, apart from the file's name.
const PLACE_BYTES: usize = 40;

pub struct RowOutput<'a> {
    take: &'a mut dyn FnMut(Row) -> Result<()>,
    file: Option<Value>,
    /// The number of rows in this pass.
    pub count: u64,
    /// The number of rows that `take` has had, in this pass or an earlier one.
    done: u64,
    last_length: usize,
}

impl<'a> RowOutput<'a> {
    pub fn new(decoding: Decoding<'_>, take: &'a mut dyn FnMut(Row) -> Result<()>) -> Self {
        Self { take, file: decoding.file.map(Value::from), count: 0, done: decoding.rows_done, last_length: 0 }
    }

    /// Begins another pass, which must come to the same rows. Those that were handed on are not handed on again.
    pub fn rewind(&mut self) {
        (self.done, self.count) = (self.done.max(self.count), 0);
    }

    pub fn wants_lines(&self) -> bool {
        self.file.is_some()
    }

    /// `text` is the row's JSON, if the input has it.
    pub fn push(&mut self, mut value: Value, text: Option<Bytes>, line: u64) -> Result<()> {
        self.count += 1;
        if self.count <= self.done {
            return Ok(());
        }
        let mut text = text;
        if let (Some(file), Value::Object(object)) = (&self.file, &mut value) {
            let place = [(FILE, file.clone()), (LINE, Value::from(line as i64))];
            text = text.map(|text| {
                let mut longer = Vec::with_capacity(text.len() + PLACE_BYTES + file.to_text().len());
                longer.extend_from_slice(text[..text.len() - 1].trim_ascii_end());
                place.iter().for_each(|(name, value)| json::write_property(name, value, &mut longer));
                longer.push(b'}');
                longer.into()
            });
            place.into_iter().for_each(|(name, value)| object.push(name, value));
        }
        let row = match text {
            Some(json) => Row { value, json },
            None => Row::with_room(value, self.last_length.min(4096) * 9 / 8),
        };
        self.last_length = row.json.len();
        (self.take)(row)
    }
}

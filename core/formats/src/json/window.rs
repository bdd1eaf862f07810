//! Runs the parser, which needs its text in one piece, over a window that slides along the document.
//!
//! The parser has no state but its position, so each step starts a new one where the last has ended. A step that comes
//! near the window's end may have seen half a token, and is repeated once the window has moved on.

use std::mem::{replace, take};

use bytes::Bytes;
use inlet_value::Fault;
use inlet_value::json::JsonError;
use jiter::{Jiter, LinePosition};

use super::room::{Load, Room};
use super::stream::TextStream;
use crate::text::line_breaks;

/// More than the parser looks ahead of the place that it reports. A surrogate pair's escapes take 12 bytes.
const LOOKAHEAD_BYTES: usize = 16;

#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    /// How far the window moves at a time.
    pub window: usize,
    /// A value of up to this size is parsed in one step, and fits into what a host has in reserve. At least 1.
    pub small_value: usize,
    /// The most that may be held at once on any host: a row, together with the envelope.
    pub most_held: usize,
}

impl Default for Sizes {
    fn default() -> Self {
        Self { window: 1 << 20, small_value: 1 << 20, most_held: 256 << 20 }
    }
}

pub enum Stop {
    Json(Box<Misread>),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// An error, placed in the whole document.
pub struct Misread {
    pub error: JsonError,
    pub position: LinePosition,
    pub is_at_end: bool,
}

pub enum Buffer<'a> {
    Whole(Bytes),
    Sliding(Vec<u8>, Box<TextStream<'a>>),
}

impl Buffer<'_> {
    fn text(&self) -> &[u8] {
        match self {
            Self::Whole(text) => text,
            Self::Sliding(text, _) => text,
        }
    }
}

/// Offsets count from the document's beginning.
pub struct Window<'a> {
    buffer: Buffer<'a>,
    pub sizes: Sizes,
    /// The offset of the buffer's first byte.
    base: usize,
    /// The offset of the next step.
    offset: usize,
    /// The offset of a row whose text has to stay in the buffer.
    row_start: Option<usize>,
    /// How much of the text before `offset` has left no value in memory.
    released: usize,
    room: Room,
    /// The offset up to which lines are counted, the line that it is on, and that line's offset.
    counted: usize,
    line: u64,
    line_start: usize,
    /// The parser's room for strings with escapes.
    tape: Vec<u8>,
}

impl<'a> Window<'a> {
    pub fn new(buffer: Buffer<'a>, sizes: Sizes) -> Self {
        let tape = Vec::new();
        Self {
            buffer,
            sizes,
            base: 0,
            offset: 0,
            row_start: None,
            released: 0,
            room: Room::default(),
            counted: 0,
            line: 1,
            line_start: 0,
            tape,
        }
    }

    /// Takes a step, however much text it needs.
    pub fn step<T, E>(&mut self, parse: impl Fn(&mut Jiter<'_>) -> Result<T, E>) -> Result<T, Stop>
    where
        E: Into<JsonError>,
    {
        Ok(self.step_within(usize::MAX, parse)?.expect("no text is longer than that"))
    }

    /// Takes a step unless it needs more than a small value's text. That doesn't depend on where the window stands.
    pub fn small_step<T, E>(&mut self, parse: impl Fn(&mut Jiter<'_>) -> Result<T, E>) -> Result<Option<T>, Stop>
    where
        E: Into<JsonError>,
    {
        self.step_within(self.sizes.small_value, parse)
    }

    #[inline]
    fn step_within<T, E: Into<JsonError>>(
        &mut self,
        most: usize,
        parse: impl Fn(&mut Jiter<'_>) -> Result<T, E>,
    ) -> Result<Option<T>, Stop> {
        loop {
            let rest = &self.buffer.text()[self.offset - self.base..];
            let shown = &rest[..rest.len().min(most)];
            let mut parser = Jiter::with_tape(shown, take(&mut self.tape));
            let outcome = parse(&mut parser).map_err(Into::into);
            let length = parser.current_index();
            self.tape = parser.into_tape();
            let reached = if let Err(JsonError::Syntax(error)) = &outcome { error.index.max(length) } else { length };
            if reached + LOOKAHEAD_BYTES > shown.len() {
                if shown.len() < rest.len() {
                    return Ok(None);
                }
                if matches!(&self.buffer, Buffer::Sliding(_, stream) if !stream.has_ended()) {
                    drop(outcome);
                    self.slide()?;
                    continue;
                }
            }
            let value = outcome.map_err(|error| self.misread(error))?;
            self.offset += length;
            return Ok(Some(value));
        }
    }

    fn slide(&mut self) -> Result<(), Fault> {
        self.line();
        let Buffer::Sliding(text, stream) = &self.buffer else { return Ok(()) };
        let unfinished = self.base + text.len() - self.offset + stream.held_back();
        self.require_room_with(unfinished)?;
        if let Buffer::Sliding(text, stream) = &mut self.buffer {
            let first = self.row_start.unwrap_or(self.offset);
            text.drain(..first - replace(&mut self.base, first));
            // Growing by a share keeps the repeats of a step over a long string in proportion to its length.
            stream.append_to(text, self.sizes.window.max(unfinished / 2))?;
        }
        Ok(())
    }

    #[cold]
    fn misread(&mut self, mut error: JsonError) -> Stop {
        let line = self.line() as usize;
        let rest = &self.buffer.text()[self.offset - self.base..];
        let index = match &mut error {
            JsonError::Syntax(error) => {
                error.index += self.offset;
                error.index - self.offset
            }
            _ => 0,
        };
        let position = match LinePosition::find(rest, index) {
            LinePosition { line: 1, column } => LinePosition::new(line, self.offset - self.line_start + column),
            further => LinePosition::new(line + further.line - 1, further.column),
        };
        Stop::Json(Box::new(Misread { error, position, is_at_end: index + 1 >= rest.len() }))
    }

    /// See [`TextStream::check_rest`].
    pub fn check_rest(&mut self) -> Result<(), Fault> {
        if let Buffer::Sliding(_, stream) = &mut self.buffer { stream.check_rest() } else { Ok(()) }
    }

    /// The line on which the next step begins.
    pub fn line(&mut self) -> u64 {
        let from = replace(&mut self.counted, self.offset);
        let passed = &self.buffer.text()[from - self.base..self.offset - self.base];
        if let Some(last) = memchr::memrchr(b'\n', passed) {
            self.line += line_breaks(&passed[..=last]);
            self.line_start = from + last + 1;
        }
        self.line
    }

    /// Keeps the text from here on for [`Self::end_row`].
    pub fn begin_row(&mut self) {
        self.row_start = Some(self.offset);
    }

    pub fn end_row(&mut self) -> Bytes {
        let row = self.row_start.take().unwrap_or(self.offset) - self.base..self.offset - self.base;
        if row.len() > self.sizes.small_value {
            self.line();
        }
        match &mut self.buffer {
            Buffer::Whole(text) => text.slice(row),
            // A slice would keep a whole window alive for as long as any of its rows.
            Buffer::Sliding(text, _) if row.len() <= self.sizes.small_value => Bytes::copy_from_slice(&text[row]),
            // A large row takes the buffer with it.
            Buffer::Sliding(text, _) => {
                let rest = text.split_off(row.end);
                text.shrink_to_fit();
                self.base = self.offset;
                Bytes::from(replace(text, rest)).slice(row)
            }
        }
    }

    /// The size of the text whose values are still in memory.
    pub fn held(&self) -> usize {
        self.offset - self.released
    }

    /// Notes that all values have been dropped or handed on that were read since [`Self::held`] gave this.
    pub fn release_to(&mut self, held: usize) {
        self.released = self.offset - held;
    }

    /// As [`Self::release_to`], for a row that is handed on.
    #[inline]
    pub fn release_row(&mut self, envelope: usize) {
        let length = self.row_start.map_or(self.held() - envelope, |start| self.offset - start);
        if length > self.sizes.small_value {
            self.room.note_large_row(self.offset - length..self.offset);
        }
        self.release_to(envelope);
    }

    /// Fails if what has been read so far is too much to hold.
    pub fn require_room(&self) -> Result<(), Fault> {
        self.require_room_with(0)
    }

    fn require_room_with(&self, unfinished: usize) -> Result<(), Fault> {
        let held = self.held();
        let text = self.row_start.map_or(0, |start| self.offset - start).max(held) + unfinished;
        if text > self.sizes.most_held {
            let limit = self.sizes.most_held >> 20;
            return Err(Fault::permanent(format!("a row or list is larger than the limit of {limit} MB"))
                .remedy("If it holds the rows, point `records` at them. Otherwise have its nested lists sent apart."));
        }
        if text <= self.sizes.small_value {
            return Ok(());
        }
        let buffer = if let Buffer::Whole(whole) = &self.buffer { whole.len() } else { text };
        self.room.require(Load { start: self.offset + unfinished - text, text, parsed: held, buffer })
    }
}

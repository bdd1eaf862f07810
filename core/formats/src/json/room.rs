//! Estimates the memory that large JSON takes on its way into a chunk, and refuses what the host can't hold.

use std::collections::VecDeque;
use std::ops::Range;

use inlet_value::{Result, memory};

/// A row's text is there this many times while it is staged, in addition to the window.
const TEXT_COPIES: u64 = 2;
/// What is parsed takes about this many times its text's size on top of that.
const VALUE_FACTOR: u64 = 2;

/// A large row is a page of its own, and this many pages may wait between a decoder and their chunk.
const WAITING_ROWS: usize = 5;
/// This much text of small rows fills as many pages, so that no earlier row is waiting any more.
const WAITING_BYTES: usize = 4 << 20;
/// A waiting row has its text, and a value that is at least as large.
const WAITING_FACTOR: u64 = 2;

/// What is being read, in bytes of text.
pub struct Load {
    /// The offset at which it begins.
    pub start: usize,
    pub text: usize,
    /// How much of `text` has become values.
    pub parsed: usize,
    /// The window's size.
    pub buffer: usize,
}

/// The latest large rows, which may still be in memory.
#[derive(Default)]
pub struct Room {
    waiting: VecDeque<usize>,
    /// The offset behind the last of them.
    end: usize,
}

impl Room {
    pub fn note_large_row(&mut self, row: Range<usize>) {
        self.waiting.truncate(if self.waiting_at(row.start) == 0 { 0 } else { WAITING_ROWS - 1 });
        self.waiting.push_front(row.len());
        self.end = row.end;
    }

    fn waiting_at(&self, offset: usize) -> usize {
        if offset.saturating_sub(self.end) > WAITING_BYTES { 0 } else { self.waiting.iter().sum() }
    }

    pub fn require(&self, Load { start, text, parsed, buffer }: Load) -> Result<()> {
        let own = buffer as u64 + TEXT_COPIES * text as u64 + VALUE_FACTOR * parsed as u64;
        let all = own + WAITING_FACTOR * self.waiting_at(start) as u64;
        if all <= memory::room() {
            return Ok(());
        }
        let what = match own > memory::room() {
            true => format!("a row or list of {} MB or more", text >> 20),
            false => format!("several rows of up to {} MB", self.waiting.iter().fold(text, |a, b| a.max(*b)) >> 20),
        };
        memory::require_or(all, &what, "have nested lists sent apart")
    }
}

//! What [`Source::requests`](super::Source::requests) shows.

use std::sync::{Mutex, PoisonError};

/// The first few requests, statements or files of a source, one line each.
pub struct RequestLog {
    limit: usize,
    lines: Mutex<Vec<String>>,
}

impl RequestLog {
    pub fn new(limit: usize) -> Self {
        Self { limit, lines: Mutex::default() }
    }

    /// `redacted_line` is called only while there is room.
    pub fn note(&self, redacted_line: impl FnOnce() -> String) {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() < self.limit {
            lines.push(redacted_line());
        }
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

//! Reading and writing dates and instants.

use chrono_tz::Tz;

use crate::value::{Instant, Value};

/// A Joda pattern.
#[derive(Debug, Clone)]
pub struct Pattern {}

impl Pattern {
    /// The error says what is wrong with the pattern.
    pub fn parse(_text: &str) -> Result<Self, String> {
        todo!()
    }
}

/// How a source spells a point in time.
#[derive(Debug, Clone, Default)]
pub enum StampFormat {
    #[default]
    Iso,
    EpochSeconds,
    EpochMillis,
    Pattern(Pattern),
}

impl StampFormat {
    /// Takes `iso`, `epochSeconds`, `epochMillis` or a Joda pattern. The error says what is wrong with it.
    pub fn parse(_text: &str) -> Result<Self, String> {
        todo!()
    }

    /// A stamp without a zone is read in `zone`.
    pub fn read(&self, _stamp: &Value, _zone: Tz) -> Result<Instant, crate::fit::Misfit> {
        todo!()
    }

    /// A lower bound for a source, rounded down (ISO to seconds) and written in `zone`: a number for the epoch
    /// formats, else text. With `zoneless`, ISO text gets no offset.
    pub fn write_bound(&self, _bound: Instant, _zone: Tz, _zoneless: bool) -> Value {
        todo!()
    }
}

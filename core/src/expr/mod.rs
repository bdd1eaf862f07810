//! The expression language.

use std::borrow::Cow;
use std::ops::Range;

use crate::value::{Instant, Value};

#[derive(Debug, Clone)]
pub struct Expr {}

/// What an expression is evaluated against.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    /// The row, with its derived columns.
    pub row: &'a Value,
    /// The row as the source sent it, for `_source`.
    pub source: &'a Value,
    /// The run's start.
    pub now: Instant,
}

impl<'a> Scope<'a> {
    pub fn new(row: &'a Value, now: Instant) -> Self {
        Self { row, source: row, now }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub message: String,
    pub help: Option<String>,
    /// Bytes of the expression's text.
    pub span: Range<usize>,
}

impl Expr {
    pub fn parse(_text: &str) -> Result<Self, SyntaxError> {
        todo!()
    }

    /// As written.
    pub fn text(&self) -> &str {
        todo!()
    }

    /// A path that leads nowhere gives null.
    pub fn evaluate<'a>(&'a self, _scope: Scope<'a>) -> Result<Cow<'a, Value>, crate::fit::Misfit> {
        todo!()
    }

    /// Evaluates a condition.
    pub fn holds(&self, _scope: Scope<'_>) -> Result<bool, crate::fit::Misfit> {
        todo!()
    }

    /// Whether the result rests on a property that the row doesn't have, as opposed to one that is null.
    /// `coalesce` rests only on the argument it gives (on all, if it gives none), and `?:` on its condition and
    /// the branch it takes.
    pub fn rests_on_absent(&self, _scope: Scope<'_>) -> bool {
        todo!()
    }

    /// The paths it reads, each once, in one spelling (`company.name`, `teams[].name`) and without `_source.`.
    pub fn paths(&self) -> Vec<String> {
        todo!()
    }

    /// Whether it calls `now()`.
    pub fn reads_clock(&self) -> bool {
        todo!()
    }
}

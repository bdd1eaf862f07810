//! The expression language.

mod check;
mod evaluate;
mod functions;
mod inputs;
mod item_paths;
mod operators;
mod parser;
mod path;
#[cfg(test)]
mod tests;
mod tree;

use std::borrow::Cow;
use std::ops::Range;

use inlet_value::{Instant, Value, ValueError};

use evaluate::Evaluator;
use path::PathStep;
pub use path::{RowPath, SOURCE};
use tree::ExprNode;

#[derive(Debug, Clone)]
pub struct Expr {
    text: Box<str>,
    root: ExprNode,
}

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

    /// The value at which a path begins. A row's own `_source` property, as search engines send it, takes precedence
    /// over the keyword.
    fn start(self, from_source: bool) -> &'a Value {
        if from_source { self.source.get(SOURCE).unwrap_or(self.source) } else { self.row }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub message: String,
    pub help: Option<String>,
    /// Bytes of the expression's text.
    pub span: Range<usize>,
}

impl SyntaxError {
    fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), help: None, span }
    }

    fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// The text of the expression that follows these properties, whatever characters their names contain.
pub fn path_of(names: &[String]) -> String {
    path::spell(&names.iter().map(|name| PathStep::Name(name.into())).collect::<Vec<_>>())
}

/// Each function's signature and what it gives, for editors.
pub fn function_reference() -> impl Iterator<Item = (String, &'static str)> {
    functions::FUNCTIONS.iter().map(|function| (function.signature(), function.summary))
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        Ok(Self { root: parser::parse(text)?, text: text.into() })
    }

    /// As written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// A path that leads nowhere gives null.
    pub fn evaluate<'a>(&'a self, scope: Scope<'a>) -> Result<Cow<'a, Value>, ValueError> {
        Evaluator::new(scope).evaluate(&self.root)
    }

    /// The property's name, if the expression is just the name of one of the row's properties.
    pub fn property_name(&self) -> Option<&str> {
        match &self.root {
            ExprNode::Path { from_source: false, steps } if let [PathStep::Name(name)] = &steps[..] => Some(name),
            _ => None,
        }
    }

    /// The names, if the expression is just a path of names.
    pub fn property_path(&self) -> Option<Vec<&str>> {
        let ExprNode::Path { from_source, steps } = &self.root else { return None };
        let names = steps.iter().map(PathStep::name);
        from_source.then_some(Some(SOURCE)).into_iter().chain(names).collect()
    }

    /// Like [`Self::evaluate`], and also sets `is_absent` if the result [rests on an absent](Self::rests_on_absent)
    /// property.
    pub fn evaluate_noting<'a>(&'a self, scope: Scope<'a>, is_absent: &mut bool) -> Result<Cow<'a, Value>, ValueError> {
        let mut evaluator = Evaluator::new(scope);
        let value = evaluator.evaluate(&self.root);
        *is_absent |= evaluator.met_absent;
        value
    }

    /// Evaluates a condition.
    pub fn holds(&self, scope: Scope<'_>) -> Result<bool, ValueError> {
        Evaluator::new(scope).holds(&self.root)
    }

    /// Whether the result rests on a property that the row doesn't have, as opposed to one that is null.
    /// `coalesce` rests only on the argument it gives (on all, if it gives none), and `?:` on its condition and
    /// the branch it takes.
    pub fn rests_on_absent(&self, scope: Scope<'_>) -> bool {
        let mut is_absent = false;
        let _ = self.evaluate_noting(scope, &mut is_absent);
        is_absent
    }

    /// The paths it reads, each once, in one spelling (`company.name`, `teams[].name`) and without `_source.`.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        self.root.visit(&mut |node| {
            if let ExprNode::Path { steps, .. } = node {
                let spelled = path::spell(steps);
                if !spelled.is_empty() && !paths.contains(&spelled) {
                    paths.push(spelled);
                }
            }
        });
        paths
    }

    /// Each path that it reads, to be looked for in rows.
    pub fn row_paths(&self) -> Vec<RowPath> {
        let mut paths = Vec::new();
        self.root.visit(&mut |node| {
            if let ExprNode::Path { from_source, steps } = node {
                paths.push(RowPath { from_source: *from_source, steps: steps.clone() });
            }
        });
        paths
    }

    /// The paths whose spelling the rows can confirm: [`Self::row_paths`], and those that it reads in the items of the
    /// row's lists.
    pub fn checked_paths(&self) -> Vec<RowPath> {
        [self.row_paths(), item_paths::of(&self.root)].concat()
    }

    /// Whether one of its paths begins with this property of the row.
    pub fn reads(&self, property: &str) -> bool {
        let mut found = false;
        self.root.visit(&mut |node| {
            if let ExprNode::Path { steps, .. } = node {
                found |= steps.first().and_then(PathStep::name) == Some(property);
            }
        });
        found
    }

    /// Whether it calls `now()`.
    pub fn reads_clock(&self) -> bool {
        let mut found = false;
        self.root.visit(&mut |node| found |= matches!(node, ExprNode::Call(call) if call.function.reads_clock()));
        found
    }
}

//! SQL text with its parameters.

use std::fmt;

use inlet_plan::{DatabaseKind, placeholders};
use inlet_value::{Fault, Result, Value};

use crate::column::SourceColumn;

#[derive(Debug, Clone)]
pub struct Statement {
    pub kind: DatabaseKind,
    pub text: String,
    pub parameters: Vec<Value>,
    /// It sees the changes of open transactions. Only MySQL can.
    pub is_dirty: bool,
}

impl Statement {
    pub fn new(kind: DatabaseKind, text: &str) -> Self {
        Self { kind, text: text.to_owned(), parameters: Vec::new(), is_dirty: false }
    }

    /// For text that has the database's own marks for these parameters.
    pub fn with(kind: DatabaseKind, text: &str, parameters: impl IntoIterator<Item = Value>) -> Self {
        Self { parameters: parameters.into_iter().collect(), ..Self::new(kind, text) }
    }

    pub fn sql(&mut self, text: &str) -> &mut Self {
        self.text.push_str(text);
        self
    }

    /// A name, with the names that qualify it before it.
    pub fn name<'a>(&mut self, parts: impl IntoIterator<Item = &'a str>) -> &mut Self {
        let name = quoted(self.kind, parts);
        self.sql(&name)
    }

    /// A list gives a parameter for each item, with commas between them.
    pub fn bind(&mut self, value: &Value) -> &mut Self {
        let values = match value {
            Value::List(items) if items.is_empty() => &[Value::Null],
            Value::List(items) => items.as_slice(),
            single => std::slice::from_ref(single),
        };
        for (position, value) in values.iter().enumerate() {
            self.parameters.push(value.clone());
            let mark =
                if self.kind == DatabaseKind::Postgres { format!("${}", self.parameters.len()) } else { "?".into() };
            self.sql(if position > 0 { ", " } else { "" }).sql(&mark);
        }
        self
    }

    /// Binds a value in the form in which it is read from this column.
    pub fn bind_for(&mut self, column: &SourceColumn, value: &Value) -> &mut Self {
        let (before, behind) = column.parameter_wrapping(self.kind);
        self.sql(before).bind(value).sql(behind)
    }

    /// The package's own SQL, in parentheses. Each placeholder is a parameter, whether or not it stands in quotes.
    pub fn written(&mut self, text: &str, value_of: impl Fn(&str) -> Option<Value>) -> Result<&mut Self> {
        let (text, mut done) = (text.trim_end().trim_end_matches(';'), 0);
        self.sql("(");
        for found in placeholders(text) {
            let (start, end) = (found.bytes.start, found.bytes.end);
            if found.is_doubled {
                self.sql(&text[done..start - 1]).sql(&text[start..end]);
                done = end + 1;
                continue;
            }
            let is_in_quotes = text[..start].matches('\'').count() % 2 == 1;
            let is_whole = text[..start].ends_with('\'') && text[end..].starts_with('\'');
            let value = value_of(found.name).filter(|_| is_whole || !is_in_quotes).ok_or_else(|| {
                Fault::permanent(format!("`{{{}}}` can't be a parameter of the SQL where it stands", found.name))
                    .remedy("Let it stand alone, and join it to other text in SQL. For braces as text, double them.")
            })?;
            let quotes = usize::from(is_in_quotes && is_whole);
            self.sql(&text[done..start - quotes]).bind(&value);
            done = end + quotes;
        }
        // The line break ends a comment.
        Ok(self.sql(&text[done..]).sql("\n)"))
    }
}

pub fn quoted<'a>(kind: DatabaseKind, parts: impl IntoIterator<Item = &'a str>) -> String {
    // SQLite takes an unknown name in double quotes for text.
    let quote = if kind == DatabaseKind::Postgres { "\"" } else { "`" };
    let parts = parts.into_iter().map(|part| format!("{quote}{}{quote}", part.replace(quote, &quote.repeat(2))));
    parts.collect::<Vec<_>>().join(".")
}

/// On one line, with the parameters behind it.
impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text.split_whitespace().collect::<Vec<_>>().join(" "))?;
        if self.parameters.is_empty() { Ok(()) } else { write!(f, " -- {}", Value::List(self.parameters.clone())) }
    }
}

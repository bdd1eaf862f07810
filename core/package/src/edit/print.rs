//! Spells data as YAML in the manner of the file that it goes into.

use std::fmt::Write;

use inlet_value::Value;

/// A longer list or map is spread over lines.
const WIDTH: usize = 100;

pub struct Printer {
    pub is_json: bool,
    /// The width of one level.
    indent: usize,
    newline: &'static str,
}

impl Printer {
    pub fn like(text: &str) -> Self {
        let depth = |line: &str| line.len() - line.trim_start().len();
        let lines: Vec<_> =
            text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#')).collect();
        let nested =
            lines.windows(2).filter(|pair| pair[0].ends_with(':') && depth(pair[0]) == 0).map(|pair| depth(pair[1]));
        Self {
            is_json: text.trim_start().starts_with('{'),
            indent: nested.into_iter().find(|depth| *depth > 0).unwrap_or(2),
            newline: if text.contains("\r\n") { "\r\n" } else { "\n" },
        }
    }

    pub fn line(&self, column: usize) -> String {
        format!("{}{:column$}", self.newline, "")
    }

    pub fn flow(&self, value: &Value) -> String {
        match value {
            Value::Text(text) => self.text(text),
            Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(|item| self.flow(item))).join(", ")),
            Value::Object(entries) if entries.is_empty() => "{}".to_owned(),
            Value::Object(entries) => format!(
                "{{ {} }}",
                Vec::from_iter(entries.iter().map(|(name, value)| self.entry(name, value, None))).join(", ")
            ),
            other => other.to_string(),
        }
    }

    /// `column` is that of the key or the dash, here and below, and `None` between brackets.
    pub fn entry(&self, name: &str, value: &Value, column: Option<usize>) -> String {
        format!("{}:{}", self.text(name), self.behind_key(value, column))
    }

    pub fn behind_key(&self, value: &Value, column: Option<usize>) -> String {
        let Some(inner) = column.map(|column| column + self.indent) else { return format!(" {}", self.flow(value)) };
        match value {
            Value::Text(text) if is_literal(text) => {
                let line = |line: &str| self.line(if line.is_empty() { 0 } else { inner }) + line;
                format!(
                    " |{}{}",
                    if text.ends_with('\n') { "" } else { "-" },
                    String::from_iter(text.lines().map(line))
                )
            }
            _ if self.is_long(value) => self.line(inner) + &self.block(value, inner),
            _ => format!(" {}", self.flow(value)),
        }
    }

    /// An item, without its dash.
    pub fn item(&self, value: &Value, column: Option<usize>) -> String {
        column.filter(|_| self.is_long(value)).map_or_else(|| self.flow(value), |column| self.block(value, column + 2))
    }

    fn block(&self, value: &Value, column: usize) -> String {
        let lines = match value {
            Value::Object(entries) => {
                Vec::from_iter(entries.iter().map(|(name, value)| self.entry(name, value, Some(column))))
            }
            Value::List(items) => items.iter().map(|item| format!("- {}", self.item(item, Some(column)))).collect(),
            other => vec![self.flow(other)],
        };
        lines.join(&self.line(column))
    }

    fn is_long(&self, value: &Value) -> bool {
        let flow = self.flow(value);
        matches!(value, Value::List(_) | Value::Object(_)) && (flow.len() > WIDTH || flow.contains("\\n"))
    }

    fn text(&self, text: &str) -> String {
        let is_plain = !self.is_json
            && text.starts_with(|letter: char| letter.is_alphanumeric() || "_/$".contains(letter))
            && text.chars().all(|letter| letter.is_alphanumeric() || "_-./$:() +*=<>'@".contains(letter))
            && !text.ends_with([':', ' '])
            && !text.contains(": ")
            && !["null", "true", "false"].contains(&&*text.to_lowercase())
            && inlet_value::json::parse(text.as_bytes()).is_err();
        if is_plain { text.to_owned() } else { quoted(text) }
    }
}

fn is_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.strip_suffix('\n').unwrap_or(text).ends_with(char::is_whitespace)
        && text.chars().all(|letter| letter == '\n' || is_visible(letter))
}

/// In double quotes, as both YAML and JSON read it.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for letter in text.chars() {
        let _ = match letter {
            '"' | '\\' => write!(quoted, "\\{letter}"),
            '\n' => write!(quoted, "\\n"),
            _ if is_visible(letter) => write!(quoted, "{letter}"),
            _ => write!(quoted, "\\u{:04x}", u32::from(letter)),
        };
    }
    quoted + "\""
}

/// False for characters that YAML refuses or reads as a line break, and for terminal control characters.
pub fn is_visible(letter: char) -> bool {
    !letter.is_control()
        && !matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

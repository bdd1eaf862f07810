//! Fills `{name}` placeholders, so that a value stays one value wherever it lands.

use std::borrow::Cow;
use std::ops::Range;

use crate::plan::Template;
use crate::value::Value;

/// What a placeholder stands for in one request.
#[derive(Debug, Clone, PartialEq)]
pub enum Filling {
    /// Whatever holds the placeholder isn't sent.
    LeftOut,
    /// From the package, and written as it is.
    Own(Value),
    /// From a source's row, and escaped where it stands between quotes.
    Data(Value),
}

/// Placeholders' names and what they stand for. Of two with one name the last counts.
#[derive(Debug, Clone, Default)]
pub struct Arguments(pub Vec<(String, Filling)>);

impl Arguments {
    pub fn set(&mut self, name: &str, filling: Filling) {
        self.0.retain(|(found, _)| found != name);
        self.0.push((name.to_owned(), filling));
    }

    pub fn get(&self, name: &str) -> Option<&Filling> {
        self.0.iter().rfind(|(found, _)| found == name).map(|(_, filling)| filling)
    }

    /// Text that is one placeholder and nothing else becomes the value itself, with its type.
    pub fn fill_value(&self, text: &str) -> Option<Value> {
        match text.strip_prefix('{').and_then(|rest| self.get(rest.strip_suffix('}')?)) {
            Some(Filling::LeftOut) => None,
            Some(Filling::Own(value) | Filling::Data(value)) => Some(value.clone()),
            None => self.fill(text, str::to_owned).map(Value::from),
        }
    }

    /// `None` if the text is left out. Braces around any other name stay as they are.
    pub fn fill(&self, text: &str, encode: impl Fn(&str) -> String) -> Option<String> {
        let (mut filled, mut done) = (String::new(), 0);
        for (span, name) in placeholders(text) {
            let Some(filling) = self.get(name) else { continue };
            filled.push_str(&text[done..span.start]);
            done = span.end;
            filled.push_str(&match filling {
                Filling::LeftOut => return None,
                Filling::Own(value) => encode(&value.to_text()),
                Filling::Data(value) => {
                    let quote = quote_around(text, &span);
                    let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
                    let items = items.iter().map(|item| encode(&escape(item.to_text(), quote)));
                    items.collect::<Vec<_>>().join(&quote.map_or(",".to_owned(), |quote| format!("{quote},{quote}")))
                }
            });
        }
        Some(filled + &text[done..])
    }
}

/// Every `{name}` in `text`, with the bytes that it takes.
pub fn placeholders(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.match_indices('{').filter_map(|(start, _)| {
        let rest = &text[start + 1..];
        let length = rest.find(|c: char| !c.is_alphanumeric() && !"_-.$".contains(c))?;
        (length > 0 && rest[length..].starts_with('}')).then(|| (start..start + length + 2, &rest[..length]))
    })
}

/// The quote character of the literal in which `span` stands.
fn quote_around(text: &str, span: &Range<usize>) -> Option<char> {
    let open = text[..span.start].chars().fold(None, |open, character| match (open, character) {
        (None, '\'' | '"') => Some(character),
        (Some(quote), _) if quote == character => None,
        _ => open,
    });
    open.filter(|quote| text[span.end..].contains(*quote))
}

/// Single quotes are those of SQL and OData, double quotes those of JSON.
fn escape(text: Cow<'_, str>, quote: Option<char>) -> Cow<'_, str> {
    match quote {
        Some('\'') => text.replace('\'', "''").into(),
        Some(_) => {
            let quoted = Value::from(&*text).to_string();
            quoted[1..quoted.len() - 1].to_owned().into()
        }
        None => text,
    }
}

impl Template {
    /// Calls `visit` with each scalar, setting and secret, and the name under which it stands.
    pub(crate) fn leaves<'a>(&'a self, name: &'a str, visit: &mut impl FnMut(&'a str, &'a Self)) {
        match self {
            Self::List(items) => items.iter().for_each(|item| item.leaves(name, visit)),
            Self::Object(properties) => properties.iter().for_each(|(name, value)| value.leaves(name, visit)),
            leaf => visit(name, leaf),
        }
    }
}

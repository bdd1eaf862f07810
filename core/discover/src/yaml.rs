//! Writes YAML with comments. No text can break out of its scalar or comment.

use inlet_package::{is_visible, quoted};
use inlet_value::Value;

#[derive(Debug, Clone)]
pub enum YamlNode {
    Text(String),
    Number(u64),
    Flag(bool),
    /// A number or null, as JSON spells it.
    Literal(String),
    /// Multi-line text that Inlet generated itself.
    Lines(String),
    List(Vec<YamlNode>),
    Map(Vec<(String, YamlNode)>),
    /// A list or a map on one line.
    Inline(Box<YamlNode>),
    Noted(Box<YamlNode>, String),
}

impl YamlNode {
    pub fn map<N: Into<String>>(entries: impl IntoIterator<Item = (N, Self)>) -> Self {
        Self::Map(entries.into_iter().map(|(name, node)| (name.into(), node)).collect())
    }

    pub fn of(value: &Value) -> Self {
        match value {
            Value::Text(text) => Self::Text(text.to_string()),
            Value::List(items) => Self::List(items.iter().map(Self::of).collect()),
            Value::Object(all) => {
                let map = Self::map(all.iter().map(|(name, value)| (name, Self::of(value))));
                if all.iter().all(|(name, _)| ["secret", "env"].contains(&name)) { map.inline() } else { map }
            }
            other => Self::Literal(other.to_string()),
        }
    }

    /// A map of texts on one line.
    pub fn pairs<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self::map(entries.into_iter().map(|(name, text)| (name, text.into()))).inline()
    }

    /// Writes a single item without a list around it.
    pub fn one_or_list(mut items: Vec<Self>) -> Self {
        if items.len() == 1 { items.remove(0) } else { Self::List(items).inline() }
    }

    pub fn inline(self) -> Self {
        Self::Inline(Box::new(self))
    }

    pub fn noted(self, note: Option<impl Into<String>>) -> Self {
        match note {
            Some(note) => Self::Noted(Box::new(self), note.into()),
            None => self,
        }
    }

    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Map(entries) => {
                entries.iter().flat_map(|(name, node)| node.behind(&format!("{}:", scalar(name)))).collect()
            }
            Self::List(items) => items.iter().flat_map(Self::as_item).collect(),
            Self::Lines(text) => text.lines().map(str::to_owned).collect(),
            other => vec![other.one_line()],
        }
    }

    fn as_item(&self) -> Vec<String> {
        let Self::Map(_) = self else { return self.behind("-") };
        let marks = std::iter::once("- ").chain(std::iter::repeat("  "));
        marks.zip(self.lines()).map(|(mark, line)| format!("{mark}{line}")).collect()
    }

    fn behind(&self, lead: &str) -> Vec<String> {
        let below =
            |lead: String| [lead].into_iter().chain(self.lines().iter().map(|line| format!("  {line}"))).collect();
        match self {
            Self::Noted(node, note) => {
                let mut lines = node.behind(lead);
                lines[0] = format!("{} {}", lines[0], comment(note));
                lines
            }
            Self::Map(entries) if !entries.is_empty() => below(lead.to_owned()),
            Self::List(items) if !items.is_empty() => below(lead.to_owned()),
            Self::Lines(_) => below(format!("{lead} |")),
            other => vec![format!("{lead} {}", other.one_line())],
        }
    }

    fn one_line(&self) -> String {
        match self {
            Self::Text(text) | Self::Lines(text) => scalar(text),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
            Self::Literal(text) => text.clone(),
            Self::List(items) => format!("[{}]", items.iter().map(Self::one_line).collect::<Vec<_>>().join(", ")),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(name, node)| format!("{}: {}", scalar(name), node.one_line()));
                format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
            }
            Self::Inline(node) | Self::Noted(node, _) => node.one_line(),
        }
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for YamlNode {
    fn from(text: &T) -> Self {
        Self::Text(text.as_ref().to_owned())
    }
}

pub fn comment(text: &str) -> String {
    format!("# {}", text.replace(|letter| !is_visible(letter), " "))
}

fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|letter: char| letter.is_alphabetic() || "_/$".contains(letter))
        && text.chars().all(|letter| letter.is_alphanumeric() || "_-./$:".contains(letter))
        && !text.ends_with(':')
        && !["null", "true", "false"].contains(&text.to_lowercase().as_str());
    if is_plain {
        return text.to_owned();
    }
    quoted(text)
}

//! Python's spelling of values.

use inlet_value::{Number, Value, json};

/// As Python's `str` gives it.
pub fn to_python(value: &Value) -> String {
    let inner = |value: &Value| value.as_str().map_or_else(|| to_python(value), quoted);
    match value {
        Value::Null => "None".to_owned(),
        Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
        Value::List(items) => format!("[{}]", items.iter().map(inner).collect::<Vec<_>>().join(", ")),
        Value::Object(object) => {
            let entries = object.iter().map(|(name, value)| format!("{}: {}", quoted(name), inner(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_text().into_owned(),
    }
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let escaped = text.chars().map(|letter| match letter {
        '\\' | '\n' | '\r' | '\t' => letter.escape_default().to_string(),
        _ if letter == quote => format!("\\{quote}"),
        _ if letter.is_control() => format!("\\x{:02x}", u32::from(letter)),
        _ => letter.to_string(),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}

pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Bool(flag) => *flag,
        Value::Number(number) => *number != Number::from(0),
        Value::Object(object) => !object.is_empty(),
        other => !other.is_empty(),
    }
}

/// `None` if the text is no literal. Neither is a number that wouldn't be spelled the same again, such as `12e3`,
/// since that is more often a code.
pub fn parse(text: &str) -> Option<Value> {
    let mut parser = LiteralParser(text);
    parser.value(0).filter(|_| parser.0.trim().is_empty())
}

struct LiteralParser<'a>(&'a str);

impl LiteralParser<'_> {
    fn takes(&mut self, sign: char) -> bool {
        self.0.trim_start().strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth > json::MAX_DEPTH {
            return None;
        }
        if self.takes('[') {
            return self.items(']', |parser| parser.value(depth + 1)).map(Value::List);
        }
        if self.takes('{') {
            let entries = self.items('}', |parser| {
                let name = parser.value(depth + 1).filter(|_| parser.takes(':'))?;
                Some((to_python(&name), parser.value(depth + 1)?))
            });
            return Some(Value::Object(entries?.into_iter().collect()));
        }
        if let Some(quote) = ['\'', '"'].into_iter().find(|quote| self.takes(*quote)) {
            return self.text(quote).map(Value::from);
        }
        let text = self.0.trim_start();
        let word = text.split(|letter: char| letter.is_whitespace() || ",:]}".contains(letter)).next()?;
        self.0 = &text[word.len()..];
        match word {
            "None" => Some(Value::Null),
            "True" | "False" => Some((word == "True").into()),
            _ => Number::from_ascii(word.as_bytes())
                .ok()
                .filter(|number| depth > 0 || number.to_string() == word)
                .map(Value::Number),
        }
    }

    fn items<T>(&mut self, end: char, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.takes(end) {
            items.push(item(self)?);
            if !self.takes(',') {
                return self.takes(end).then_some(items);
            }
        }
        Some(items)
    }

    fn text(&mut self, quote: char) -> Option<String> {
        let (mut text, mut letters) = (String::new(), self.0.chars());
        loop {
            match letters.next().filter(|letter| *letter != '\n')? {
                letter if letter == quote => break,
                '\\' => match letters.next()? {
                    'n' => text.push('\n'),
                    'r' => text.push('\r'),
                    't' => text.push('\t'),
                    same @ ('\\' | '\'' | '"') => text.push(same),
                    kind @ ('x' | 'u') => {
                        let digits: String = letters.by_ref().take(if kind == 'x' { 2 } else { 4 }).collect();
                        text.push(char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?);
                    }
                    other => text.extend(['\\', other]),
                },
                letter => text.push(letter),
            }
        }
        self.0 = letters.as_str();
        Some(text)
    }
}

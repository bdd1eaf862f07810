//! Marks the values that JSON forbids, such as `NaN`, so that each costs only its row.

use std::sync::LazyLock;

use inlet_value::Value;
use inlet_value::json::{self, MALFORMED};
use regex::bytes::Regex;

/// A string, which the text's end may have cut off, or a bare word that is meant as a number.
static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*(?:"|\\?\z)|[-+]?(?:Infinity|NaN|nan|inf)\b|-?[0-9][-+.0-9eE]*"#)
        .expect("a valid pattern")
});

/// A word may begin this close to the end without matching yet.
const LONGEST_WORD: usize = "-Infinity".len();

/// The text with a [`MALFORMED`] object in place of each such value. `None` if it has none.
pub fn marked(text: &[u8]) -> Option<Vec<u8>> {
    let mut marked = Vec::new();
    append_marked(text, true, &mut marked);
    (marked != text).then_some(marked)
}

/// As [`marked`], for as much of `text` as doesn't depend on what follows it. Returns how much that is.
pub fn append_marked(text: &[u8], is_last: bool, marked: &mut Vec<u8>) -> usize {
    let (mut done, mut end) = (0, if is_last { text.len() } else { text.len().saturating_sub(LONGEST_WORD) });
    for found in SCALAR.find_iter(text) {
        let after = text[found.end()..].trim_ascii_start();
        if found.end() > end || (after.is_empty() && !is_last) {
            end = end.min(found.start());
            break;
        }
        let found_text = found.as_bytes();
        if json::parse(found_text).is_ok() {
            continue;
        }
        let inner = match found_text {
            [b'"', inner @ .., b'"'] if inner.iter().rev().take_while(|it| **it == b'\\').count() % 2 == 0 => {
                Some(inner)
            }
            [b'"', ..] => continue,
            _ => None,
        };
        let spelled = Value::from(&*String::from_utf8_lossy(inner.unwrap_or(found_text)));
        let is_name = inner.is_some() && after.starts_with(b":");
        let replacement = if is_name { spelled.to_string() } else { format!(r#"{{"{MALFORMED}":{spelled}}}"#) };
        marked.extend_from_slice(&text[done..found.start()]);
        marked.extend_from_slice(replacement.as_bytes());
        done = found.end();
    }
    marked.extend_from_slice(&text[done..end]);
    end
}

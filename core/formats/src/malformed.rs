//! Marks the values that JSON forbids, such as `NaN`, so that each costs only its row.

use std::sync::LazyLock;

use inlet_value::Value;
use inlet_value::json::{self, MALFORMED};
use regex::bytes::Regex;

/// A string, or a bare word that is meant as a number.
static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"|[-+]?(?:Infinity|NaN|nan|inf)\b|-?[0-9][-+.0-9eE]*"#)
        .expect("a valid pattern")
});

/// The text with a [`MALFORMED`] object in place of each such value. `None` if it has none.
pub fn marked(text: &[u8]) -> Option<Vec<u8>> {
    let (mut marked, mut done) = (Vec::new(), 0);
    for found in SCALAR.find_iter(text).filter(|found| json::parse(found.as_bytes()).is_err()) {
        let inner = found.as_bytes().strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
        let spelled = Value::from(&*String::from_utf8_lossy(inner.unwrap_or(found.as_bytes())));
        let is_name = inner.is_some() && text[found.end()..].trim_ascii_start().starts_with(b":");
        let replacement = if is_name { spelled.to_string() } else { format!(r#"{{"{MALFORMED}":{spelled}}}"#) };
        marked.extend_from_slice(&text[done..found.start()]);
        marked.extend_from_slice(replacement.as_bytes());
        done = found.end();
    }
    (done > 0).then(|| [&marked, &text[done..]].concat())
}

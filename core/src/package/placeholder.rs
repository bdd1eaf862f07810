//! `{name}` in the text of a request.

use std::ops::Range;

pub const DELTA_SINCE: &str = "deltaSince";

pub struct Placeholder<'a> {
    pub name: &'a str,
    /// With its braces.
    pub bytes: Range<usize>,
    /// `{{name}}`, which stands for the text `{name}`.
    pub is_doubled: bool,
}

/// Braces round anything but a name, as in JSON text, are no placeholder.
pub fn placeholders(text: &str) -> impl Iterator<Item = Placeholder<'_>> {
    text.match_indices('{').filter_map(|(start, _)| {
        let rest = &text[start + 1..];
        let (name, behind) =
            rest.split_at(rest.find(|letter: char| !letter.is_alphanumeric() && !"_.-".contains(letter))?);
        if !behind.starts_with('}') || !name.starts_with(|letter: char| letter.is_alphabetic() || letter == '_') {
            return None;
        }
        let is_doubled = text[..start].ends_with('{') && behind.starts_with("}}");
        Some(Placeholder { name, bytes: start..start + name.len() + 2, is_doubled })
    })
}

/// The text with each `{{name}}` as `{name}`.
pub fn undoubled(text: &str) -> String {
    let mut plain = String::new();
    let mut copied = 0;
    for Placeholder { bytes, .. } in placeholders(text).filter(|placeholder| placeholder.is_doubled) {
        plain.push_str(&text[copied..bytes.start - 1]);
        plain.push_str(&text[bytes.clone()]);
        copied = bytes.end + 1;
    }
    plain + &text[copied..]
}

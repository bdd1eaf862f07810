//! The `{name}` placeholders in the texts of a request.

use std::ops::Range;

pub const DELTA_SINCE: &str = "deltaSince";

pub const PARENT_KEYS: &str = "parentKeys";

/// A stream's `filter`, `deltaFilter` and watermark condition, joined.
pub const CONDITIONS: &str = "conditions";

pub const MAX_RECORDS: &str = "maxRecords";

pub const JOB_ID: &str = "jobId";

/// The part of a job's result that is being read.
pub const PART: &str = "part";

/// What the placeholders for a secret and for a setting begin with.
pub const SECRET: &str = "secret.";
pub const ENV: &str = "env.";

/// What the placeholder for an input of a connection begins with.
pub const CONNECTION: &str = "connection.";

/// What the placeholder for a parent's attribute begins with.
pub const PARENT: &str = "parent.";

pub struct Placeholder<'a> {
    pub name: &'a str,
    /// Its range in the text, braces included.
    pub bytes: Range<usize>,
    /// `{{name}}`, which stands for the text `{name}`.
    pub is_doubled: bool,
}

/// Braces around anything but a name, as in JSON text, are not a placeholder.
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

/// The names that `text` needs values for.
pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    placeholders(text).filter(|found| !found.is_doubled).map(|found| found.name)
}

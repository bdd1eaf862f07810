//! Collects mistakes while a package is checked.

use std::ops::Range;

use indexmap::IndexMap;
use inlet_value::closest;

use super::connections::DeclaredInputs;
use super::edit::Syntax;
use super::mask::Mask;
use super::mistakes::{Excerpt, Mistake, Mistakes};

/// More mistakes than anyone reads. The limit bounds the time to check a file that is full of them.
const MAX_MISTAKES: usize = 200;
const MAX_SHOWN_LINE_BYTES: usize = 4096;
const MAX_MESSAGE_CHARS: usize = 400;

/// A byte range in one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TextSpan {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

#[derive(Default)]
pub struct Report {
    /// Required fields needn't be mapped yet.
    pub is_unfinished: bool,
    /// Set while a connector with a connection is being read.
    pub inputs: Option<DeclaredInputs>,
    pub manifests: crate::manifests::Manifests,
    files: Vec<ReportedFile>,
    /// The mistakes with their help. A map, so that text which several aliases repeat is reported once.
    found: IndexMap<(TextSpan, String), Option<String>>,
}

struct ReportedFile {
    name: String,
    text: String,
}

impl Report {
    pub fn add_file(&mut self, name: &str, text: &str) -> usize {
        self.files.push(ReportedFile { name: name.into(), text: text.into() });
        self.files.len() - 1
    }

    /// `help` is made of full sentences.
    pub fn add(&mut self, at: TextSpan, message: impl AsRef<str>, help: impl AsRef<str>) {
        if self.is_full() {
            return;
        }
        let help = Some(help.as_ref().to_owned()).filter(|help| !help.is_empty());
        self.found.insert((at, message.as_ref().to_owned()), help);
    }

    /// The first sentence is the message, and the others are the help.
    pub fn add_sentences(&mut self, at: TextSpan, text: &str) {
        let is_outside_backticks = |end: &usize| text[..*end].matches('`').count().is_multiple_of(2);
        match text.match_indices(". ").take(20).map(|(end, _)| end).find(is_outside_backticks) {
            Some(end) => self.add(at, &text[..end], &text[end + 2..]),
            None => self.add(at, text.trim_end_matches('.'), ""),
        }
    }

    /// `what` is the kind of thing that `name` should have been, such as "entity".
    pub fn unknown<'a>(&mut self, at: TextSpan, what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) {
        if !self.is_full() {
            self.add(at, format!("unknown {what} `{name}`"), suggestion(name, known));
        }
    }

    pub fn count(&self) -> usize {
        self.found.len()
    }

    pub fn is_full(&self) -> bool {
        self.count() > MAX_MISTAKES
    }

    /// Discards all but the first `count` mistakes.
    pub fn truncate(&mut self, count: usize) {
        self.found.truncate(count);
    }

    /// Names the place of `at` for a mistake that is shown at `seen_from`.
    pub fn place(&self, at: TextSpan, seen_from: TextSpan) -> String {
        if self.is_full() {
            return String::new();
        }
        let file = &self.files[at.file];
        let line = line_number(&file.text, at.start);
        if at.file == seen_from.file { format!("line {line}") } else { format!("line {line} of {}", file.name) }
    }

    /// Finds `part` of a scalar's `value` in the file, where quotes, escapes and folded lines shift its position.
    pub fn narrow(&self, scalar: TextSpan, value: &str, part: Range<usize>) -> TextSpan {
        let written = self.files[scalar.file].text.get(scalar.start..scalar.end).unwrap_or_default();
        let mut cursor = usize::from(written.starts_with(['"', '\'']));
        let mut start = None;
        for (index, letter) in value.char_indices().filter(|(_, letter)| !letter.is_whitespace()) {
            if index >= part.end && start.is_some() {
                break;
            }
            let Some(distance) = written[cursor..].find(letter) else { return scalar };
            if index >= part.start {
                start.get_or_insert(cursor + distance);
            }
            cursor += distance + letter.len_utf8();
        }
        TextSpan { start: scalar.start + start.unwrap_or(cursor), end: scalar.start + cursor, ..scalar }
    }

    /// Sorts the mistakes by position, and masks their credentials.
    pub fn into_mistakes(mut self) -> Mistakes {
        let is_cut = self.is_full();
        self.found.sort_by(|(first, _), _, (second, _), _| first.cmp(second));
        let masks: Vec<_> = self.files.iter().map(|file| Mask::of(&file.text)).collect();
        let root = self.files.first().filter(|_| self.count() > 0).and_then(|file| Syntax::parse(&file.text));
        let mut mistakes = Vec::new();
        for ((at, message), help) in self.found {
            let ReportedFile { name, text } = &self.files[at.file];
            let start = text.floor_char_boundary(at.start);
            let line_start = text[..start].rfind('\n').map_or(0, |index| index + 1);
            let line = text[line_start..].lines().next().unwrap_or_default();
            let first = line.floor_char_boundary(start - line_start);
            let last = line.floor_char_boundary(at.end.max(start) - line_start);
            let mask = &masks[at.file];
            let shown = |text: String| printable(&mask.reword(&text, at.start..at.end));
            let quoted = |bytes: usize| mask.quote(line_start..line_start + bytes);
            mistakes.push(Mistake {
                file: name.clone(),
                line: line_number(text, start),
                column: line[..first].chars().count() + 1,
                path: root
                    .as_ref()
                    .filter(|_| at.file == 0)
                    .map(|root| root.path_to(&(at.start..at.end), &|key| mask.quote(key.clone()) == text[key]))
                    .unwrap_or_default(),
                message: shown(message),
                help: help.map(shown),
                excerpt: (line.len() <= MAX_SHOWN_LINE_BYTES)
                    .then(|| Excerpt { line: quoted(line.len()), marked: quoted(first).len()..quoted(last).len() }),
            });
        }
        if is_cut && let Some(last) = mistakes.last_mut() {
            last.message = format!("there are more than {MAX_MISTAKES} mistakes");
            last.help = Some("Correct those above to see the rest.".into());
        }
        Mistakes(mistakes)
    }
}

/// The likeliest of the `known` names, or else all of them if they are few.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(name, known.iter().copied()) {
        Some(meant) => format!("Did you mean `{meant}`?"),
        None if known.is_empty() => "None is declared.".into(),
        None if known.len() <= 24 => format!("Use {}.", listing(known, "or")),
        None => String::new(),
    }
}

/// "`a`, `b` or `c`".
pub fn listing<'a>(names: impl IntoIterator<Item = &'a str>, conjunction: &str) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} {conjunction} {last}", names.join(", ")) }
}

fn line_number(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1
}

/// Messages quote the package, whose control characters must not reach a terminal.
fn printable(text: &str) -> String {
    let mut shown = String::new();
    for (count, letter) in text.chars().enumerate() {
        if count == MAX_MESSAGE_CHARS {
            shown.push('…');
            break;
        }
        if letter.is_control() { shown.extend(letter.escape_default()) } else { shown.push(letter) }
    }
    shown
}

//! Finds the keys and values of a file that may not be valid YAML, by its indentation and brackets. It never fails,
//! and every word of the file ends up in a key or a value.

use std::ops::Range;

pub struct Piece<'a> {
    /// The position of the piece that this one seems to be part of.
    pub parent: Option<usize>,
    /// `None` for a list item, a comment, or the rest of a value after punctuation or a line break.
    pub key: Option<&'a str>,
    /// As written, with quotes, tag and anchor.
    pub value: Range<usize>,
}

/// A piece that may be the parent of later pieces.
struct OpenPiece {
    piece: usize,
    column: usize,
    brackets: usize,
}

#[derive(Default)]
struct Skimmer<'a> {
    text: &'a str,
    pieces: Vec<Piece<'a>>,
    open: Vec<OpenPiece>,
    brackets: usize,
    /// The indentation of the line on which the outermost bracket opened.
    bracket_indent: usize,
    /// The column of the key whose `|` or `>` text is being read.
    block: Option<usize>,
}

/// In the order of the file.
pub fn skim(text: &str) -> Vec<Piece<'_>> {
    let (mut skimmer, mut start) = (Skimmer { text, ..Skimmer::default() }, 0);
    for line in text.split_inclusive(['\n', '\r']) {
        skimmer.line(start..start + line.trim_end().len());
        start += line.len();
    }
    skimmer.pieces
}

impl<'a> Skimmer<'a> {
    fn line(&mut self, line: Range<usize>) {
        let content = self.text[line.clone()].trim_start();
        let indent = line.len() - content.len();
        if content.is_empty() {
            return;
        }
        self.block.take_if(|column| indent <= *column);
        if let Some((_, piece)) = self.block.zip(self.pieces.last_mut()) {
            piece.value.end = line.end;
            return;
        }
        // An unclosed bracket must not swallow the rest of the file.
        if indent <= self.bracket_indent && !content.starts_with('#') {
            self.brackets = 0;
        }
        let mut at = line.start + indent;
        while let Some(letter) = self.text[at..line.end].chars().next() {
            match letter {
                '{' | '[' => {
                    self.bracket_indent = if self.brackets == 0 { indent } else { self.bracket_indent };
                    self.brackets += 1;
                }
                '}' | ']' => self.brackets = self.brackets.saturating_sub(1),
                '-' if self.text[at + 1..line.end].chars().next().is_none_or(char::is_whitespace) => {}
                _ if letter == ',' || letter.is_whitespace() || is_stray_punctuation(&self.text[at..line.end]) => {}
                '#' => return self.pieces.push(Piece { parent: None, key: None, value: at..line.end }),
                _ => {
                    at = self.piece(at..line.end, at - line.start);
                    continue;
                }
            }
            at += letter.len_utf8();
        }
    }

    /// Consumes the first piece in the `rest` of a line, and returns its end.
    fn piece(&mut self, rest: Range<usize>, column: usize) -> usize {
        let (text, brackets) = (&self.text[rest.clone()], self.brackets);
        // `a,b:c` may be a single value.
        let is_apart = |behind: &str| {
            !self.text[..rest.start].ends_with(',') || text.starts_with(['"', '\'']) || behind.starts_with(' ')
        };
        let key = split_key(text).filter(|(_, behind)| is_apart(behind));
        let value = key.map_or(text, |(_, behind)| behind.trim_start());
        let start = rest.end - value.len();
        let value = value[..value_length(value, brackets > 0)].trim_end();

        // A list's dashes may be in the same column as its key, but the items' columns are after the dash.
        let is_over = |open: &mut OpenPiece| match open.brackets {
            0 if brackets == 0 => open.column >= column,
            theirs => theirs >= brackets,
        };
        while self.open.pop_if(is_over).is_some() {}
        let parent = self.open.last().map(|open| open.piece);
        if key.is_some() {
            self.open.push(OpenPiece { piece: self.pieces.len(), column, brackets });
            let is_block = |word: &str| word.starts_with(['|', '>']) && word.len() <= 3;
            self.block = value.rsplit(' ').next().is_some_and(is_block).then_some(column);
        }
        self.pieces.push(Piece { parent, key: key.map(|(key, _)| key), value: start..start + value.len() });
        start + value.len()
    }
}

/// Whether `text` begins with punctuation that may be the mistake, and that would hide the keys after it.
fn is_stray_punctuation(text: &str) -> bool {
    match text.split_at_checked(1) {
        Some(("\"" | "'", _)) => quoted_length(text).is_none(),
        Some((_, rest)) => {
            rest.starts_with(char::is_alphabetic) && split_key(text).is_none() && split_key(rest).is_some()
        }
        None => false,
    }
}

/// The key that `text` begins with, and what follows its colon.
fn split_key(text: &str) -> Option<(&str, &str)> {
    let (key, rest) = match quoted_length(text) {
        Some(length) => (&text[1..length - 1], &text[length..]),
        None => text.split_at(text.find(|letter: char| !letter.is_alphanumeric() && !"-_.$<".contains(letter))?),
    };
    if key.is_empty() {
        return None;
    }
    let behind = rest.trim_start().strip_prefix(':')?;
    (!behind.starts_with("//")).then_some((key, behind))
}

/// A value ends at a comment, at punctuation that starts or ends a YAML collection, or at a collection's key.
fn value_length(text: &str, is_in_brackets: bool) -> usize {
    let ends = |at: usize| text[at..].starts_with(['{', '[']);
    if ends(0) {
        return 0;
    }
    if text.starts_with('&')
        && let Some(blank) =
            text.find([' ', ',', '{', '}', '[', ']']).filter(|at| text[*at..].starts_with(' ') && ends(at + 1))
    {
        return blank;
    }
    let from = match quoted_length(text) {
        None if text.starts_with(['"', '\'']) => return text.len(),
        length => length.unwrap_or_default(),
    };
    let is_end = |(at, letter): &(usize, char)| {
        let (before, rest) = text.split_at(from + at);
        let names_map = || split_key(rest).is_some_and(|(_, behind)| behind.starts_with(" {"));
        match letter {
            ',' | '{' | '}' | '[' | ']' if is_in_brackets => true,
            '{' | ',' => split_key(rest[1..].trim_start()).is_some_and(|(_, behind)| behind.starts_with(' ')),
            _ => before.ends_with(' ') && (*letter == '#' || names_map()),
        }
    };
    text[from..].char_indices().find(is_end).map_or(text.len(), |(at, _)| from + at)
}

/// The length including the quotes. `None` if `text` doesn't begin with a quote, or the quote isn't closed.
fn quoted_length(text: &str) -> Option<usize> {
    let mut letters = text.char_indices().peekable();
    let (_, quote) = letters.next().filter(|(_, letter)| matches!(letter, '"' | '\''))?;
    while let Some((at, letter)) = letters.next() {
        let is_escape = match quote {
            '"' => letter == '\\',
            _ => letter == quote && letters.peek().is_some_and(|(_, next)| *next == quote),
        };
        if is_escape {
            letters.next();
        } else if letter == quote {
            return Some(at + 1);
        }
    }
    None
}

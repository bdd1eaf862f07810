//! Splits names into words, and builds names from words.

use std::collections::HashMap;

const LONGEST_NAME: usize = 56;

/// In lower case: `billingZIPCode` and `Billing zip-code` both give `billing`, `zip`, `code`.
pub fn split(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for run in name.split(|letter: char| !letter.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let letters: Vec<_> = run.chars().collect();
        let ends_acronym =
            |at: usize| matches!(letters[at + 1..], [next, ..] if next.is_lowercase() && letters[at + 1..] != ['s']);
        let word_starts =
            |at: &usize| letters[*at].is_uppercase() && (!letters[at - 1].is_uppercase() || ends_acronym(*at));
        let mut start = 0;
        for end in (1..letters.len()).filter(word_starts).chain([letters.len()]) {
            words.push(String::from_iter(&letters[start..end]).to_lowercase());
            start = end;
        }
    }
    words
}

pub fn camel_case(words: &[String]) -> String {
    let mut name = words.first().cloned().unwrap_or_default();
    for word in words.iter().skip(1) {
        let mut letters = word.chars();
        name.extend(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters));
    }
    name.chars().take(LONGEST_NAME).collect()
}

/// A name that can be the key of a package's part.
pub fn key(words: &[String], fallback: &str) -> String {
    let key: String = deunicode::deunicode(&camel_case(words))
        .chars()
        .filter(char::is_ascii_alphanumeric)
        .take(LONGEST_NAME)
        .collect();
    if key.is_empty() { fallback.to_owned() } else { key }
}

/// A name for a secret or a setting.
pub fn variable(name: &str) -> String {
    let words = split(name).join("_").to_uppercase();
    let name = words.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if name.starts_with(|letter: char| letter.is_ascii_alphabetic()) { name } else { format!("SOURCE_{name}") }
}

/// Makes the last word singular, by the regular rules of English.
pub fn singular(words: &[String]) -> Vec<String> {
    const ENDINGS: [(&str, &str); 12] = [
        ("series", "series"),
        ("movies", "movie"),
        ("news", "news"),
        ("statuses", "status"),
        ("ies", "y"),
        ("sses", "ss"),
        ("xes", "x"),
        ("ches", "ch"),
        ("ss", "ss"),
        ("us", "us"),
        ("is", "is"),
        ("s", ""),
    ];
    let mut words = words.to_vec();
    if let Some(last) = words.last_mut().filter(|last| last.len() > 2)
        && let Some(one) = ENDINGS.iter().find_map(|(many, one)| Some(format!("{}{one}", last.strip_suffix(many)?)))
    {
        *last = one;
    }
    words
}

/// `list` is separated by spaces.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

pub fn has_any(words: &[String], list: &str) -> bool {
    words.iter().any(|word| is_among(word, list))
}

pub fn ends_in(words: &[String], list: &str) -> bool {
    words.last().is_some_and(|word| is_among(word, list))
}

/// Hands out names that differ by more than letter case.
#[derive(Default)]
pub struct Names(HashMap<String, usize>);

impl Names {
    pub fn is_taken(&self, name: &str) -> bool {
        self.0.contains_key(&name.to_lowercase())
    }

    pub fn claim(&mut self, name: &str) -> String {
        let uses = self.0.entry(name.to_lowercase()).or_default();
        *uses += 1;
        match *uses {
            1 => name.to_owned(),
            number => self.claim(&format!("{name}{number}")),
        }
    }
}

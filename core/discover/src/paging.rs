//! Guesses how a source pages, and keeps the guess that leads to a second page.

use std::collections::HashSet;

use inlet_http::hints::SuggestedPaging;
use inlet_value::{Digest, Value};

use super::draft::DraftAction;
use super::explorer::Explorer;
use super::sample::SampleSize;
use super::words;
use super::yaml::YamlNode;

pub const PAGES: [&str; 5] = ["page", "_page", "pageNumber", "page_number", "page[number]"];
pub const OFFSETS: [&str; 8] =
    ["offset", "$offset", "skip", "_start", "startAt", "startIndex", "start", "page[offset]"];
pub const CURSORS: [&str; 6] = ["cursor", "after", "pageToken", "page_token", "page[cursor]", "continuationToken"];
pub const LAST_IDS: [&str; 3] = ["starting_after", "after", "since_id"];
const SIZES: &str = "limit size pagesize perpage count maxresults take top first pagelimit";

/// What the first answer showed.
pub struct FirstPage<'a> {
    pub rows: &'a [Value],
    pub envelope: &'a Value,
    pub leads: Vec<SuggestedPaging>,
    /// The paging parameter that the pasted URL had.
    pub page_param: Option<&'a str>,
}

pub struct Guess {
    pub pagination: YamlNode,
    /// For offset paging, the same guess with `start: 1`.
    from_one: Option<YamlNode>,
}

impl From<YamlNode> for Guess {
    fn from(pagination: YamlNode) -> Self {
        Self { pagination, from_one: None }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PagingTrial {
    Refused,
    LeadsNowhere,
    /// The second page begins with the last row of the first.
    Overlaps,
    Works {
        begins_alike: bool,
    },
}

/// Whether the parameter selects a page. An import starts at the first page, whichever page the pasted URL showed.
pub fn picks_a_page(name: &str, value: &str) -> bool {
    let is_numbered = PAGES.contains(&name) || OFFSETS.contains(&name) || ["$skip", "_end"].contains(&name);
    let is_year = name == "start" && value.len() >= 4;
    (is_numbered && !is_year && value.parse::<u32>().is_ok())
        || (CURSORS.contains(&name) && name != "after")
        || ["_next", "$skiptoken", "starting_after"].contains(&name)
}

pub fn is_usual_page(rows: usize) -> bool {
    (50..=10_000).contains(&rows) && rows.is_multiple_of(50)
}

pub fn is_size(name: &str) -> bool {
    words::is_among(&words::split(name).concat(), SIZES)
}

impl FirstPage<'_> {
    /// The first guess that works, if there is reason to look for a second page.
    pub async fn verified(&self, explorer: &Explorer, action: &DraftAction) -> Option<YamlNode> {
        let rows = self.rows.len();
        // A source without paging hints may still be paged. A round number of rows suggests that it is.
        let is_cut = ((10..100).contains(&rows) && rows.is_multiple_of(5))
            || is_usual_page(rows)
            || action.params.iter().any(|(name, value)| is_size(name) && value.parse() == Ok(rows));
        if self.leads.is_empty() && self.page_param.is_none() && !is_cut {
            return None;
        }
        for Guess { pagination, from_one } in self.guesses() {
            let trial = self.trial(explorer, action, &pagination).await;
            // A source that numbers its rows from 1 refuses offset 0, or treats it as 1 and then repeats a row.
            if let (Some(from_one), PagingTrial::Refused | PagingTrial::Overlaps) = (from_one, trial)
                && self.trial(explorer, action, &from_one).await == (PagingTrial::Works { begins_alike: true })
            {
                return Some(from_one);
            }
            if let PagingTrial::Works { .. } | PagingTrial::Overlaps = trial {
                return Some(pagination);
            }
        }
        None
    }

    async fn trial(&self, explorer: &Explorer, action: &DraftAction, pagination: &YamlNode) -> PagingTrial {
        let known: HashSet<_> = self.rows.iter().map(identity).collect();
        let is_known = |row: &Value| known.contains(&identity(row));
        let Ok(sample) = explorer.read(&action.paged(pagination.clone()), SampleSize::TWO_PAGES).await else {
            return PagingTrial::Refused;
        };
        let (first, second) = sample.rows.split_at(sample.first_page);
        let overlaps = second.len() > 1 && second.first().map(identity) == first.last().map(identity);
        let second = &second[usize::from(overlaps)..];
        let is_new = second.iter().filter(|row| !is_known(row)).count() * 2 > second.len();
        match first.first() {
            None => PagingTrial::Refused,
            Some(row) if !is_known(row) || !is_new => PagingTrial::LeadsNowhere,
            Some(_) if overlaps => PagingTrial::Overlaps,
            Some(row) => PagingTrial::Works { begins_alike: self.rows.first().map(identity) == Some(identity(row)) },
        }
    }

    /// Likeliest first.
    pub fn guesses(&self) -> Vec<Guess> {
        let (mut has_more, mut total) = (None, None);
        for lead in &self.leads {
            match lead {
                SuggestedPaging::IsLast(path) => {
                    has_more = has_more.or(Some(("isLastPath", path.as_str())));
                }
                SuggestedPaging::HasMore(path) => has_more = has_more.or(Some(("hasMorePath", path.as_str()))),
                SuggestedPaging::Total(path) => total = total.or(Some(("totalPath", path.as_str()))),
                SuggestedPaging::TotalHeader(name) => total = total.or(Some(("totalHeader", name.as_str()))),
                _ => {}
            }
        }
        let is_last = has_more.filter(|(key, _)| *key == "isLastPath");
        let by_cursor = |place: (&str, &str), params: Vec<String>| -> Vec<_> {
            let guess = |param: &String| {
                YamlNode::pairs([("type", "cursor"), ("param", param), place].into_iter().chain(has_more))
            };
            params.iter().map(guess).collect()
        };
        let mut guesses = Vec::new();
        for lead in &self.leads {
            match lead {
                SuggestedPaging::Link => guesses.push(YamlNode::pairs([("type", "linkHeader")])),
                SuggestedPaging::Url(path) => {
                    guesses.push(YamlNode::pairs([("type", "nextUrl"), ("urlPath", path)].into_iter().chain(is_last)));
                }
                SuggestedPaging::Cursor(path) => {
                    guesses.extend(by_cursor(("cursorPath", path), self.cursor_params(path)))
                }
                SuggestedPaging::CursorHeader(name) => {
                    guesses.extend(by_cursor(("cursorHeader", name), self.cursor_params(name)))
                }
                _ => {}
            }
        }
        if let Some(path) = cursor_in(self.envelope) {
            guesses.extend(by_cursor(("cursorPath", &path), self.cursor_params(&path)));
        }
        for param in self.pasted_first(&PAGES) {
            let page = [("type", "page".into()), ("param", param.into())];
            for start in [None, Some(("start", YamlNode::Number(0)))] {
                let total = total.or(is_last).map(|(key, place)| (key, place.into()));
                guesses.push(YamlNode::map(page.iter().cloned().chain(start).chain(total)).inline());
            }
        }
        let mut guesses: Vec<_> = guesses.into_iter().map(Guess::from).collect();
        let by_offset = |param: &str| {
            let from = |start: Option<(&'static str, YamlNode)>| {
                let total = total.or(is_last).map(|(key, place)| (key, place.into()));
                YamlNode::map(
                    [("type", "offset".into()), ("param", param.into())].into_iter().chain(start).chain(total),
                )
                .inline()
            };
            Guess { pagination: from(None), from_one: Some(from(Some(("start", YamlNode::Number(1))))) }
        };
        guesses.extend(self.pasted_first(&OFFSETS).into_iter().map(by_offset));
        if has_more.is_some() || self.page_param == Some(LAST_IDS[0]) {
            guesses.extend(
                by_cursor(("cursorField", "id"), LAST_IDS.map(str::to_owned).into()).into_iter().map(Guess::from),
            );
        }
        guesses
    }

    fn pasted_first(&self, params: &[&'static str]) -> Vec<&'static str> {
        let mut params = params.to_vec();
        params.sort_by_key(|param| Some(*param) != self.page_param);
        params
    }

    /// `nextPageToken` is mostly sent back as `pageToken`, and `next_cursor` as `cursor`.
    fn cursor_params(&self, place: &str) -> Vec<String> {
        let name = place.rsplit('.').next().unwrap_or(place);
        let stem: Vec<_> = words::split(name).into_iter().filter(|word| !words::is_among(word, "x next end")).collect();
        let stem = if name.contains('_') { stem.join("_") } else { words::camel_case(&stem) };
        let usual = CURSORS.into_iter().chain(["page", "_page", "offset", "_next"]);
        let mut seen = HashSet::new();
        let params = self.page_param.into_iter().chain([stem.as_str()]).chain(usual).chain([name]);
        params.filter(|param| !param.is_empty() && seen.insert(*param)).map(str::to_owned).collect()
    }
}

/// The path of a cursor whose name doesn't mark it as the next one.
fn cursor_in(envelope: &Value) -> Option<String> {
    let Value::Object(object) = envelope else { return None };
    object.iter().find_map(|(name, value)| match value {
        Value::Text(text)
            if !text.is_empty() && words::is_among(&words::split(name).concat(), "cursor endcursor after offset") =>
        {
            Some(name.to_owned())
        }
        _ => Some(format!("{name}.{}", cursor_in(value)?)),
    })
}

pub fn identity(row: &Value) -> Digest {
    row.get("id").unwrap_or(row).digest()
}

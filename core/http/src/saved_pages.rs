//! Judges a series of files, each of which is a list by itself or a saved page of a longer one.

use inlet_plan::Overrule;
use inlet_ports::{End, Shortfall};
use inlet_value::Value;
use inlet_value::envelope::{count, facts, flag};
use serde::{Deserialize, Serialize};

use crate::completeness::{USUAL_CAPS, incomplete};
use crate::hints::PagingHints;
use crate::unpaged::{UnpagedEvidence, hints_in};

const PAGE_NUMBERS: [&str; 3] = ["page", "currentpage", "pagenumber"];
const PREVIOUS: [&str; 8] =
    ["prev", "previous", "prevpage", "previouspage", "prevurl", "prevpageurl", "prevcursor", "previouscursor"];

/// Each list has to add up by itself, or the rows of one would make up for those that another lacks.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SavedPages {
    earlier: Shortfall,
    /// Of all files.
    rows: u64,
    list: SavedList,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SavedList {
    evidence: UnpagedEvidence,
    /// The hint that announced a number of pages, and that number.
    pages: Option<(String, u64)>,
    /// The latest file that had a hint.
    file: String,
    files: u64,
    rows: u64,
    /// The rows among them that an earlier file has too.
    repeats: u64,
    /// The hint that numbers the pages, with the lowest and the highest number.
    numbers: Option<(String, u64, u64)>,
    /// The hint by which the first file says that a page comes before it.
    previous: Option<String>,
    /// One of the files doesn't say that more follows.
    may_have_last_page: bool,
}

impl SavedPages {
    /// Takes the files oldest first. `records` is where the envelope had its rows.
    pub fn note(&mut self, (file, rows): (&str, u64), envelope: &Value, records: &[String], overrule: &Overrule) {
        let hints = hints_in(envelope, records, overrule);
        if !self.list.goes_on_with(&hints, rows) {
            self.earlier.note(std::mem::take(&mut self.list).end());
        }
        self.rows += rows;
        let list = &mut self.list;
        // A file that is silent about the hint may be any file, so it doesn't show that the list has ended.
        let has_hint = |name: &String| facts(envelope, records).iter().any(|fact| fact.path == *name);
        list.evidence.more.take_if(|name| hints.says_no_more || has_hint(name));
        list.evidence.note(&hints);
        let mut own = UnpagedEvidence::default();
        own.note(&hints);
        let has_hints = own != UnpagedEvidence::default() || hints.pages.is_some();
        if has_hints || list.files == 0 {
            file.clone_into(&mut list.file);
        }
        let is_page = list.files > 0 || has_hints || hints.says_no_more;
        for fact in facts(envelope, records).into_iter().filter(|it| !it.is_of_record && !overrule.covers(&it.path)) {
            if let Some(number) = count(fact.value).filter(|_| is_page && PAGE_NUMBERS.contains(&&*fact.name)) {
                let (_, first, last) = list.numbers.get_or_insert((fact.path, number, number));
                (*first, *last) = (number.min(*first), number.max(*last));
            } else if PREVIOUS.contains(&&*fact.name) && list.files == 0 && is_link(fact.value) {
                list.previous = Some(fact.path);
            }
        }
        (list.files, list.rows) = (list.files + 1, list.rows + rows);
        list.may_have_last_page |= own.more.is_none();
        list.pages = hints.pages.or(list.pages.take());
        if list.may_have_last_page && list.adds_up() {
            list.evidence.more = None;
        }
    }

    /// How many files the latest list has, if it is judged by a number of rows or pages.
    pub fn counted_files(&self) -> Option<u64> {
        (self.list.total().is_some() || self.list.pages.is_some()).then_some(self.list.files)
    }

    /// Whether the latest list has reached that number with several files, unless they have rows in common.
    pub fn rests_on_distinct_rows(&self) -> bool {
        let list = &self.list;
        let has_pages = list.pages.is_some() && list.missing_pages().is_none();
        list.files > 1 && (has_pages || list.total().is_some_and(|total| total <= list.distinct_rows()))
    }

    /// How many of the latest list's rows an earlier one of its files has too.
    pub fn note_repeats(&mut self, repeats: u64) {
        self.list.repeats = repeats;
    }

    /// The number of all rows, if exports are often cut off at it and no total confirms it.
    pub fn ends_at_cap(&self) -> Option<u64> {
        Some(self.rows).filter(|rows| USUAL_CAPS.contains(rows) && self.list.total() != Some(self.list.rows))
    }

    pub fn end(&self) -> End {
        self.earlier.end().and(self.list.end())
    }
}

fn is_link(value: &Value) -> bool {
    matches!(value, Value::Text(_) | Value::Number(_)) && !value.is_empty() && flag(value) != Some(false)
}

impl SavedList {
    fn distinct_rows(&self) -> u64 {
        self.rows.saturating_sub(self.repeats)
    }

    /// Whether a file with these hints and this many rows is a further page.
    fn goes_on_with(&self, hints: &PagingHints, rows: u64) -> bool {
        let total = hints.total().filter(|total| !total.may_count_page || total.rows > rows).map(|total| total.rows);
        let is_whole = rows > 0 && total.is_some_and(|total| total <= rows);
        let has_same_total = total.is_some() && total == self.total();
        let has_same_pages = hints.pages.is_some() && hints.pages == self.pages;
        let is_awaited = self.evidence.more.is_some()
            || has_same_total && total > Some(self.distinct_rows())
            || has_same_pages && self.missing_pages().is_some();
        // Paging often ends with an empty page.
        is_awaited && !is_whole || rows == 0 && (has_same_total || has_same_pages)
    }

    fn total(&self) -> Option<u64> {
        self.evidence.total.as_ref().map(|(total, _)| *total)
    }

    fn missing_pages(&self) -> Option<&(String, u64)> {
        self.pages.as_ref().filter(|(_, pages)| *pages > self.files)
    }

    /// Whether the announced rows or pages are all there.
    fn adds_up(&self) -> bool {
        self.total() == Some(self.distinct_rows())
            || self.repeats == 0 && self.pages.as_ref().is_some_and(|(_, pages)| *pages == self.files)
    }

    fn end(&self) -> End {
        let whose = format!("in {}, the file's", self.file);
        let gap = self.gap().filter(|_| !self.adds_up());
        let by_pages = gap.map_or(End::Complete, |(hint, gap)| incomplete(hint, &format!("{whose} `{hint}` {gap}")));
        let by_rows = match &self.evidence.total {
            Some((total, hint)) if self.repeats > 0 && *total > self.distinct_rows() => incomplete(
                hint,
                &format!("{whose} `{hint}` counts {total} rows, and there are {} distinct ones", self.distinct_rows()),
            ),
            _ => self.evidence.end(self.rows, &whose),
        };
        by_rows.and(by_pages)
    }

    /// The hint which shows that a page is missing, and what it says.
    fn gap(&self) -> Option<(&str, String)> {
        let Self { files, repeats, .. } = *self;
        Some(match (&self.pages, &self.numbers, &self.previous) {
            (Some((hint, pages)), ..) if *pages > files => {
                (hint, format!("counts {pages} pages, and there are {files}"))
            }
            (Some((hint, pages)), ..) if repeats > 0 => {
                (hint, format!("counts {pages} pages, and {repeats} of their rows are repeats"))
            }
            (_, Some((hint, first, last)), _) if *first > 1 || last - first >= files => {
                (hint, format!("numbers pages up to {last}, and there are {files}"))
            }
            (.., Some(hint)) => (hint, "leads to a page before the first that is there".to_owned()),
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_ends_only_where_a_file_says_so_or_its_total_is_reached() {
        // Each file's rows and what it has beside them, and the file and hint that leave a doubt.
        let table: [(&[(u64, &str)], &str); 26] = [
            (&[(2, ""), (3, "")], ""),
            (&[(2, "has_more: true"), (2, "has_more: false")], ""),
            (&[(2, "next: 7"), (2, "next: null"), (1, "")], ""),
            (&[(2, "has_more: true"), (2, "")], "0 has_more"),
            (&[(2, ""), (2, "next: 7")], "1 next"),
            (&[(2, "next: 7"), (2, "next: null"), (2, "next: 9")], "2 next"),
            (&[(2, "next: 7, total: 3"), (1, "")], ""),
            (&[(1, "total: 3"), (2, "next: 7, total: 3")], ""),
            (&[(2, "next: 7, total: 2")], "0 next"),
            (&[(2, "next: 7, count: 2"), (1, "next: null, count: 1")], ""),
            (&[(2, "total: 4"), (2, "total: 4"), (0, "total: 4")], ""),
            (&[(5, "total: 6"), (3, "")], "0 total"),
            (&[(5, "total: 6"), (6, "total: 6")], "0 total"),
            (&[(6, "total: 6"), (5, "total: 6")], "1 total"),
            (&[(5, "total: 6"), (7, "total: 9")], "0 total"),
            (&[(4, "has_more: true, total: 6"), (3, "has_more: false, total: 3")], "0 total"),
            (&[(2, "total_pages: 2"), (2, "total_pages: 2")], ""),
            (&[(2, "total_pages: 2, next: 7"), (2, "")], ""),
            (&[(2, "total_pages: 2"), (2, "")], "0 total_pages"),
            (&[(2, "page: 1, next: 7"), (2, "page: 2, next: null, previous: 1")], ""),
            (&[(2, "page: 0, has_more: true"), (2, "page: 1, has_more: false")], ""),
            (&[(2, "page: 7")], ""),
            (&[(2, "page: 1, has_more: true"), (2, "page: 3, has_more: false")], "0 page"),
            (&[(2, "page: 2, has_more: true"), (2, "page: 3, has_more: false")], "0 page"),
            (&[(2, "previous: 5, next: 7"), (2, "next: null")], "0 previous"),
            (&[(2, "success: false"), (2, "success: true")], "0 success"),
        ];
        for (files, expected) in table {
            let mut pages = SavedPages::default();
            for (number, (rows, beside)) in files.iter().enumerate() {
                let entries = beside.split(", ").filter_map(|entry| entry.split_once(": "));
                let entries = entries.map(|(name, value)| (name, inlet_value::json::parse(value.as_bytes()).unwrap()));
                let envelope = Value::Object(entries.collect());
                pages.note((&number.to_string(), *rows), &envelope, &["data".to_owned()], &Overrule::default());
            }
            let doubt = match pages.end() {
                End::Incomplete(why) => format!("{} {}", &why["in ".len()..][..1], why.split('`').nth(1).unwrap()),
                _ => String::new(),
            };
            assert_eq!(doubt, expected, "{files:?}");
        }
    }
}
